//! Other tools' tests as cases. A test that cannot be carried over whole is refused: no
//! expectation is ever dropped or loosened.

mod amber;
mod draft;
mod slang;

use std::path::Path;

use shadecheck_runner::{MAX_FILE_BYTES, format, has_extension};

pub use self::draft::Draft;

/// Why a test cannot be imported.
#[derive(Debug)]
pub struct Refusal {
    pub line: usize,
    pub reason: String,
}

type Imported<T> = Result<T, Refusal>;

fn refuse<T>(line: usize, reason: impl Into<String>) -> Imported<T> {
    Err(Refusal { line, reason: reason.into() })
}

pub fn is_test(path: &Path) -> bool {
    has_extension(path, "amber") || has_extension(path, "slang")
}

/// `stem` is the case's file name without `.toml`, which its other files' names start with.
pub fn convert(path: &Path, stem: &str) -> Imported<Draft> {
    let text = read_text(path, 1)?;
    let about = Some(format!("imported from {}", path.file_name().unwrap_or_default().display()));
    let mut draft = Draft::new(stem, format::Case { about, allow_unused: true, ..Default::default() });
    if has_extension(path, "amber") {
        amber::convert(&text, path, &mut draft)
    } else {
        slang::convert(&text, path, &mut draft)
    }?;
    draft.finish();
    Ok(draft)
}

/// `line` is that of the test which names the file.
fn read_bytes(path: &Path, line: usize) -> Imported<Vec<u8>> {
    shadecheck_runner::read_bytes(path, MAX_FILE_BYTES).map_err(unreadable(path, line))
}

fn read_text(path: &Path, line: usize) -> Imported<String> {
    shadecheck_runner::read_text(path).map_err(unreadable(path, line))
}

fn unreadable(path: &Path, line: usize) -> impl FnOnce(std::io::Error) -> Refusal {
    move |error| Refusal { line, reason: format!("cannot read {}: {error}", path.display()) }
}
