//! Paths, and writing files so that none is ever half written.

use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use tempfile::NamedTempFile;

/// Without `.` or `..`. Links are not resolved: a linked case belongs to the suite that links it.
pub fn absolute(path: &Path) -> io::Result<PathBuf> {
    without_dots(path, |so_far| so_far)
}

/// Where a file at `path` is, or would be made. Each `..` starts from where the part before it leads.
pub fn resolved(path: &Path) -> io::Result<PathBuf> {
    without_dots(path, |so_far| so_far.canonicalize().unwrap_or(so_far))
}

/// `follow` says where the path leads after each part.
fn without_dots(path: &Path, follow: fn(PathBuf) -> PathBuf) -> io::Result<PathBuf> {
    let mut clean = PathBuf::new();
    for part in std::path::absolute(Path::new(".").join(path))?.components() {
        match part {
            Component::ParentDir => _ = clean.pop(),
            part => clean.push(part),
        }
        clean = follow(clean);
    }
    Ok(clean)
}

/// Refuses a `path` that a link or a `..` leads out of `folder`.
pub fn require_inside(folder: &Path, path: &Path) -> io::Result<()> {
    match resolved(path)?.starts_with(resolved(folder)?) {
        true => Ok(()),
        false => Err(io::Error::other(format!("a link leads out of {}", folder.display()))),
    }
}

/// Relative to the working folder, if it lies below it.
pub fn shortened(path: &Path) -> PathBuf {
    let below = || Some(absolute(path).ok()?.strip_prefix(std::env::current_dir().ok()?).ok()?.to_owned());
    below().unwrap_or_else(|| path.to_owned())
}

/// In capitals or not.
pub fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

/// Such a path leads to a plain file when the stream is redirected to one.
pub fn is_a_stream(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|name| path.starts_with(name))
}

/// Replaces the file at `path` in one step, making its folder if need be.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Renaming would replace a device or a pipe, such as `/dev/stdout`, with a file.
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) || is_a_stream(path) {
        return std::fs::OpenOptions::new().append(true).open(path)?.write_all(bytes);
    }
    let path = resolved(path)?;
    synced(written_beside(&path, bytes)?)?.persist(&path).map(drop).map_err(|error| error.error)
}

/// The same without waiting for the disk, for a file that ends with the run or has a checksum.
pub(crate) fn write_cache_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    written_beside(path, bytes)?.persist(path).map(drop).map_err(|error| error.error)
}

/// Makes a new file in one step. If another has the name, even since a moment ago, the error is `AlreadyExists`.
pub fn create_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = resolved(path)?;
    synced(written_beside(&path, bytes)?)?.persist_noclobber(&path).map(drop).map_err(|error| error.error)
}

fn written_beside(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder)?;
    // Made as any other file is, since a temporary file's own permissions are its owner's alone.
    let mut file = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
    file.write_all(bytes).map(|()| file)
}

fn synced(file: NamedTempFile) -> io::Result<NamedTempFile> {
    file.as_file().sync_all().map(|()| file)
}
