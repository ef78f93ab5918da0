//! Other tools' tests as cases. A test that cannot be carried over whole is refused: no
//! expectation is ever dropped or loosened.

mod amber;
mod draft;
mod slang;

use std::io::Read;
use std::path::Path;

pub use self::draft::Draft;

/// The largest test, and the largest file that one reads.
const MAX_FILE_BYTES: u64 = 64 << 20;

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

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

/// `stem` is the case's file name without `.toml`, which its other files' names start with.
pub fn convert(path: &Path, stem: &str) -> Imported<Draft> {
    let (text, mut draft) = (read_text(path, 1)?, Draft::new(stem));
    draft.set("about", draft::quoted(&format!("imported from {}", path.file_name().unwrap_or_default().display())));
    draft.set("allow_unused", "true");
    if has_extension(path, "amber") {
        amber::convert(&text, path, &mut draft)
    } else {
        slang::convert(&text, path, &mut draft)
    }?;
    Ok(draft)
}

/// `line` is that of the test which names the file.
fn read_bytes(path: &Path, line: usize) -> Imported<Vec<u8>> {
    // Opening a pipe would wait for ever.
    if path.metadata().is_ok_and(|it| !it.is_file()) {
        return refuse(line, format!("{} is not a plain file", path.display()));
    }
    let mut bytes = Vec::new();
    match std::fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)) {
        Ok(size) if size as u64 <= MAX_FILE_BYTES => Ok(bytes),
        Ok(_) => refuse(line, format!("{} is larger than {} MiB", path.display(), MAX_FILE_BYTES >> 20)),
        Err(error) => refuse(line, format!("cannot read {}: {error}", path.display())),
    }
}

fn read_text(path: &Path, line: usize) -> Imported<String> {
    match String::from_utf8(read_bytes(path, line)?) {
        Ok(text) => Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n")),
        Err(_) => refuse(line, format!("{} is not UTF-8 text", path.display())),
    }
}
