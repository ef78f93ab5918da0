//! The golden file of an expectation: which it is, and the values in it.

use std::io::Cursor;
use std::path::Path;

use crate::base::{Failure, Source, Symptom};
use crate::data::{Expected, NpyFile, Png, fits_png, is_npy};
use crate::plan::{Expectation, Region, View};
use crate::suite::GoldenFile;
use crate::verdict::{Goldens, golden_text};

/// A new golden file of more values than this is a NumPy array, if they have one type.
const MAX_GOLDEN_TEXT_VALUES: usize = 1 << 14;

/// Present if the file is a picture.
pub(super) fn picture_of(view: &View) -> Option<&Region> {
    view.region().filter(|region| fits_png(region.form))
}

pub(crate) fn golden_file(goldens: &Goldens, step: usize, Expectation { text, view, .. }: &Expectation) -> GoldenFile {
    let file = |extension| goldens.file(&[&step.to_string(), text, extension]);
    let is_large = view.layout.scalar_count() > MAX_GOLDEN_TEXT_VALUES && view.layout.only_scalar().is_some();
    match file("txt") {
        _ if picture_of(view).is_some() => file("png"),
        text if is_large && !text.stored.exists() => file("npy"),
        text => text,
    }
}

/// `bytes` need not be on disk yet: `path` only gives the format, and the name for messages.
pub(crate) fn read_golden(path: &Path, bytes: Vec<u8>, view: &View) -> Result<Expected, Failure> {
    let layout = &view.layout;
    let unfit =
        |why: String| Failure::new(Symptom::Invalid, format!("the golden file {} will not do: {why}", path.display()));
    match picture_of(view) {
        Some(region) => {
            Png::open(bytes).and_then(|png| png.texels(region.form, region.size)).map(Expected::exactly).map_err(unfit)
        }
        None if is_npy(path) => {
            let mut values = vec![0; layout.extent()];
            let array = NpyFile::new(bytes.len() as u64, Cursor::new(bytes))
                .and_then(|file| file.read(layout.size()))
                .map_err(|error| unfit(error.to_string()))?;
            array.write(layout, &mut values).map_err(unfit)?;
            Ok(Expected::exactly(values))
        }
        None => golden_text::read(&Source::from_bytes(path, bytes).map_err(|error| unfit(error.to_string()))?, layout),
    }
}
