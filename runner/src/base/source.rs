//! Text files, and pointing at a place in one.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use itertools::Itertools;

/// The largest shader, golden file or test to import.
pub const MAX_FILE_BYTES: u64 = 64 << 20;
/// The largest case or settings file. A list of small numbers takes a hundred times its size to read.
pub const MAX_TOML_BYTES: u64 = 8 << 20;
/// Longer names are not compared, or shown whole.
const MAX_NAME_BYTES: usize = 200;

/// A byte range in a text.
pub(crate) type Span = Range<usize>;

/// A value and where it was written.
#[derive(Clone, Debug, Default, PartialEq)]
#[allow(missing_docs)]
pub struct At<T> {
    pub value: T,
    pub span: Span,
}

/// A value that a program has made, and that is written nowhere yet.
impl<T> From<T> for At<T> {
    fn from(value: T) -> Self {
        Self { value, span: 0..0 }
    }
}

impl From<&str> for At<String> {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl<T> At<T> {
    pub(crate) fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::new(&self.span, message)
    }

    /// `value`, at this one's place.
    pub(crate) fn with<U>(&self, value: U) -> At<U> {
        At { value, span: self.span.clone() }
    }
}

impl At<String> {
    /// This name is not among `known`.
    pub(crate) fn unknown(&self, what: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Problem {
        Problem::unknown(&self.span, what, &self.value, known)
    }

    /// Refuses this name unless it is among `known`.
    pub(crate) fn require_among(
        &self,
        what: &str,
        known: impl IntoIterator<Item = impl AsRef<str>> + Clone,
    ) -> Result<(), Problem> {
        let is_known = known.clone().into_iter().any(|name| name.as_ref() == self.value);
        if is_known { Ok(()) } else { Err(self.unknown(what, known)) }
    }
}

impl At<PathBuf> {
    pub(crate) fn unreadable(&self, error: io::Error) -> Problem {
        self.problem(format!("cannot read {}: {error}", self.value.display()))
    }
}

/// A mistake at a place in the file being read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Problem {
    pub message: String,
    pub span: Span,
}

impl Problem {
    pub(crate) fn new(span: &Span, message: impl Into<String>) -> Self {
        Self { message: message.into(), span: span.clone() }
    }

    /// `name` is not among `known`. Names the nearest, or failing that lists them.
    pub(crate) fn unknown(
        span: &Span,
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        let name = &name[..name.floor_char_boundary(MAX_NAME_BYTES)];
        Self::new(span, format!("unknown {what} `{name}`; {}", suggestion(name, known)))
    }
}

/// What to tell someone who wrote `name` where only `known` will do.
pub(crate) fn suggestion(name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let known: Vec<String> = known.into_iter().map(|name| name.as_ref().to_owned()).unique().collect();
    let distance = |candidate: &&String| strsim::damerau_levenshtein(&name.to_lowercase(), &candidate.to_lowercase());
    match known.iter().min_by_key(distance) {
        None => "there are none".to_owned(),
        Some(nearest) if distance(&nearest) <= 2 || known.len() == 1 => format!("did you mean `{nearest}`?"),
        Some(nearest) => format!("the nearest is `{nearest}`, of {}", quoted_list(&known)),
    }
}

pub(crate) fn quoted_list(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    names.into_iter().map(|name| format!("`{}`", name.as_ref())).collect::<Vec<_>>().join(", ")
}

/// Refuses a folder, and a pipe, which might never end.
pub(crate) fn size_of_file(path: &Path) -> io::Result<u64> {
    let metadata = std::fs::metadata(path)?;
    if metadata.is_file() { Ok(metadata.len()) } else { Err(io::Error::other("it is not a file")) }
}

/// Reads a file, refusing one over `limit` bytes before loading it.
pub fn read_bytes(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    if size_of_file(path)? > limit {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB", limit >> 20)));
    }
    std::fs::read(path)
}

/// Reads UTF-8, without a byte-order mark or carriage returns.
pub fn read_text(path: &Path) -> io::Result<String> {
    Ok(Source::read(path)?.text)
}

/// A text, with the path to show for it.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    pub path: PathBuf,
    pub text: String,
}

impl Source {
    pub fn read(path: &Path) -> io::Result<Self> {
        Self::from_bytes(path, read_bytes(path, MAX_FILE_BYTES)?)
    }

    pub fn read_toml(path: &Path) -> io::Result<Self> {
        Self::from_bytes(path, read_bytes(path, MAX_TOML_BYTES)?)
    }

    pub fn from_bytes(path: &Path, bytes: Vec<u8>) -> io::Result<Self> {
        let text = String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8 text; save it as UTF-8"))?;
        Ok(Self { path: path.to_owned(), text: text.trim_start_matches('\u{feff}').replace("\r\n", "\n") })
    }

    /// The line, counted from 1, that holds a byte.
    pub fn line_of(&self, offset: usize) -> usize {
        1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
    }

    /// The bytes of a line counted from 1, without its end.
    pub fn line_span(&self, line: usize) -> Option<Span> {
        let start: usize = self.text.split_inclusive('\n').take(line.checked_sub(1)?).map(str::len).sum();
        Some(start..start + self.text[start..].lines().next()?.len())
    }

    /// The first line of `span` with its file, its number and carets.
    pub fn excerpt(&self, span: &Span) -> String {
        let start = self.text.floor_char_boundary(span.start);
        let line = self.line_of(start);
        let bounds = self.line_span(line).unwrap_or(start..start);
        let end = self.text.floor_char_boundary(span.end.clamp(start, bounds.end.max(start)));
        let path = self.path.display().to_string();
        let snippet = Snippet::source(&self.text[bounds.clone()])
            .line_start(line)
            .path(&*path)
            .annotation(AnnotationKind::Primary.span(start - bounds.start..end - bounds.start));
        Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)])
    }

    /// The message of `problem`, then the line that it is about.
    pub fn describe(&self, problem: &Problem) -> String {
        format!("{}\n{}", problem.message, self.excerpt(&problem.span))
    }
}
