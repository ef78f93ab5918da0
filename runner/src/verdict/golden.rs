//! Golden files. They change only under `--bless`, and only once the whole test has passed.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use crate::base::{Failure, MAX_FILE_BYTES, Problem, Source, Symptom, parse_toml, toml_key, write_atomically};
use crate::data::{Expected, Layout, to_toml};
use crate::format::{Form, GoldenFile};
use crate::suite::{Stem, Test};

/// The golden files of one test.
pub(crate) struct Goldens {
    folder: PathBuf,
    stem: Stem,
    pub bless: bool,
    /// What the first run made of each file that it may rewrite. Later runs must agree with it.
    settled: BTreeMap<PathBuf, Option<Vec<u8>>>,
}

impl Goldens {
    pub fn new(folder: &Path, test: &Test, bless: bool) -> Self {
        Self { folder: folder.to_owned(), stem: Stem::new(folder, test), bless, settled: BTreeMap::new() }
    }

    pub fn path(&self, parts: &[&str]) -> PathBuf {
        self.stem.with(parts)
    }

    /// Judges a result against a file, or under `--bless` takes it as the file's new contents.
    ///
    /// `judge` sees the file's contents and gives any failure; `render` gives what would pass.
    pub fn check(
        &mut self,
        path: &Path,
        judge: impl FnOnce(Vec<u8>) -> Result<(), Failure>,
        render: impl FnOnce() -> Result<Vec<u8>, Failure>,
    ) -> Result<(), Failure> {
        let stored = match self.settled.get(path) {
            Some(Some(new)) => Ok(new.clone()),
            _ => read(path),
        };
        if !self.bless || self.settled.contains_key(path) {
            return stored.and_then(judge);
        }
        let new = render()?;
        if new.len() as u64 > MAX_FILE_BYTES {
            let limit = MAX_FILE_BYTES >> 20;
            return Err(Failure::new(
                Symptom::Invalid,
                format!("{} would be over {limit} MiB; compare a part", path.display()),
            ));
        }
        self.settled.insert(path.to_owned(), stored.and_then(judge).is_err().then_some(new));
        Ok(())
    }

    /// Writes the files that changed, and gives their paths.
    pub fn save(self) -> Result<Vec<PathBuf>, Failure> {
        let write = |(path, contents): (PathBuf, Vec<u8>)| match require_inside(&self.folder, &path)
            .and_then(|()| write_atomically(&path, &contents))
        {
            Ok(()) => Ok(path),
            Err(error) => Err(Failure::new(Symptom::Invalid, format!("cannot write {}: {error}", path.display()))),
        };
        self.settled.into_iter().filter_map(|(path, contents)| Some((path, contents?))).map(write).collect()
    }
}

fn require_inside(folder: &Path, path: &Path) -> std::io::Result<()> {
    std::fs::create_dir_all(folder)?;
    let folder = folder.canonicalize()?;
    match crate::base::resolved(path)?.starts_with(&folder) {
        true => Ok(()),
        false => Err(std::io::Error::other(format!("a link leads out of {}", folder.display()))),
    }
}

fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    crate::base::read_bytes(path, MAX_FILE_BYTES).map_err(|error| {
        let message = match error.kind() {
            std::io::ErrorKind::NotFound => {
                format!("there is no golden file {}; write it with --bless", path.display())
            }
            _ => format!("cannot read {}: {error}", path.display()),
        };
        Failure::new(Symptom::Invalid, message)
    })
}

/// A buffer's golden file: the `equals` that would say the same in a case.
pub(crate) mod buffer_text {
    use super::*;

    const SCALARS_PER_LINE: usize = 8;

    pub fn write(layout: &Layout, bytes: &[u8]) -> String {
        let (offset, layout) = layout.unwrapped();
        let mut text = String::new();
        write_key(&mut text, "equals", layout, bytes, offset);
        text
    }

    fn write_key(text: &mut String, key: &str, layout: &Layout, bytes: &[u8], offset: usize) {
        match layout {
            Layout::Struct { members, .. } => members.iter().for_each(|member| {
                write_key(
                    text,
                    &format!("{key}.{}", toml_key(&member.name)),
                    &member.layout,
                    bytes,
                    offset + member.offset,
                );
            }),
            Layout::Sequence(array) if array.is_array() => {
                let per_line = if matches!(*array.element, Layout::Scalar(_)) { SCALARS_PER_LINE } else { 1 };
                _ = write!(text, "{key} = [");
                for index in 0..array.len {
                    let before = if index % per_line == 0 { "\n  " } else { " " };
                    _ = write!(text, "{before}{},", to_toml(&array.element, bytes, offset + index * array.stride));
                }
                text.push_str("\n]\n");
            }
            _ => _ = writeln!(text, "{key} = {}", to_toml(layout, bytes, offset)),
        }
    }

    pub fn read(file: &Source, layout: &Layout) -> Result<Expected, Failure> {
        let parse = || {
            let GoldenFile { equals: value } = &GoldenFile::read(&parse_toml(&file.text)?)?;
            let expected = Expected::encode(layout, value, |encoder| encoder.whole(layout, 0, value))?;
            // Otherwise a member that the shader gains later would never be compared.
            if expected.compares_everything() { Ok(expected) } else { Err(value.problem("some values are left out")) }
        };
        let unfit = |problem: Problem| format!("the golden file does not fit its target: {}", file.describe(&problem));
        parse().map_err(|problem| Failure::new(Symptom::Invalid, unfit(problem)))
    }
}
