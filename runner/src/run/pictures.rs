//! Pictures of a texture that differs from its reference.

use std::path::Path;

use crate::base::{Failure, write_atomically};
use crate::data::{Expected, Rule, to_png, to_rgba};
use crate::plan::Region;

const DIFFERING: [u8; 4] = [255, 0, 255, 255];

/// Writes what was expected, what came and where they differ, and names the files in `failure`.
pub(super) fn write(
    stem: &Path,
    region: &Region,
    (rule, expected, actual): (&Rule, &Expected, &[u8]),
    failure: &mut Failure,
) {
    let form = region.form;
    let channels = region.grid.within_axes().scalars();
    let pixels = |bytes: &[u8]| bytes.chunks(form.size()).map(|texel| to_rgba(form, texel)).collect::<Vec<_>>();
    let differs = |texel: usize| {
        channels.iter().map(|&(offset, scalar)| (texel * form.size() + offset, scalar)).any(|(at, scalar)| {
            expected.compares(at) && !rule.matches(scalar, scalar.read(&expected.bytes, at), scalar.read(actual, at))
        })
    };
    let dimmed = |[r, g, b, _]: [u8; 4]| [r / 8 + g / 8 + b / 8; 3];
    let mark = |(texel, &pixel): (usize, &[u8; 4])| {
        if differs(texel) { DIFFERING } else { [dimmed(pixel)[0], dimmed(pixel)[1], dimmed(pixel)[2], 255] }
    };
    let found = pixels(actual);
    let difference = found.iter().enumerate().map(mark).collect();
    for (name, pixels) in [("expected", pixels(&expected.bytes)), ("actual", found), ("difference", difference)] {
        let path = stem.with_added_extension(format!("{name}.png"));
        let png = to_png(pixels.into_iter(), region.size[0]).map_err(std::io::Error::other);
        match png.and_then(|png| write_atomically(&path, &png)) {
            Ok(()) => {
                failure.note(&format!("{name:10} {}", path.display()));
                failure.pictures.push(path);
            }
            Err(error) => {
                return failure.note(&format!(
                    "cannot write {}: {error}; choose another folder with --artifacts",
                    path.display()
                ));
            }
        }
    }
}
