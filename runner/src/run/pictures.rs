//! Pictures of a texture that differs from its reference.

use std::path::Path;

use crate::base::{Failure, write_atomically};
use crate::data::{Expected, Rule, heat_map, to_png, to_rgba};
use crate::plan::Region;

/// Writes what was expected, what came and how far they differ, and names the files in `failure`.
pub(super) fn write(
    stem: &Path,
    region: &Region,
    (rule, expected, actual): (&Rule, &Expected, &[u8]),
    failure: &mut Failure,
) {
    let form = region.form;
    let scalar = region.grid.only_scalar().unwrap_or(form.scalar);
    let pixels = |bytes: &[u8]| bytes.chunks(form.size()).map(|texel| to_rgba(form, texel)).collect::<Vec<_>>();
    let differs =
        |at| expected.compares(at) && !rule.matches(scalar, scalar.read(&expected.bytes, at), scalar.read(actual, at));
    let difference = heat_map(form, [&expected.bytes, actual], differs);
    for (name, pixels) in
        [("expected", pixels(&expected.bytes)), ("actual", pixels(actual)), ("difference", difference)]
    {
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
