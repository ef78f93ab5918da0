//! A case being made, with the files that go beside it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use shadecheck_runner::Scalar;
use shadecheck_runner::format::{self, Action, At, Buffer, Expectation, Form, Generator, Kind, True, Value};

/// Contents with more values than this go in a file of their own.
const MAX_LISTED: usize = 4096;

pub struct Draft {
    stem: String,
    pub case: format::Case,
    /// By file name.
    pub files: BTreeMap<String, Vec<u8>>,
    pub warnings: Vec<Warning>,
    /// By step and target, its position in that step's `expect`.
    targets: BTreeMap<(usize, String), usize>,
}

/// Something in a test that its case may not do justice to.
pub struct Warning {
    pub line: usize,
    pub text: String,
}

/// A name that is safe for a resource and for a file. No two names give the same one.
pub fn plain(name: &str) -> String {
    let spell = |letter: char| {
        if letter.is_ascii_alphanumeric() || letter == '_' {
            letter.to_string()
        } else {
            format!("-{:x}-", u32::from(letter))
        }
    };
    name.chars().map(spell).collect()
}

pub fn integer(number: impl Into<i128>) -> Value {
    Kind::Integer(number.into()).into()
}

/// A word that is easier to know by its bits.
pub fn hexadecimal(word: u32) -> Value {
    Kind::Float(format!("{word:#x}")).into()
}

/// An expected value that matches anything.
pub fn any() -> Value {
    Kind::Text("any".to_owned()).into()
}

/// A texel of one channel is no list.
pub fn texel(mut channels: Vec<Value>) -> Value {
    if channels.len() == 1 { channels.remove(0) } else { Kind::List(channels).into() }
}

pub fn filled(scalar: Scalar, len: usize, value: Value) -> Buffer {
    let generator = Some(Generator::Fill(value));
    Buffer { scalar: Some(scalar), len: Some((len as u64).into()), generator, ..Buffer::default() }
}

impl Draft {
    pub fn new(stem: &str, case: format::Case) -> Self {
        Self { stem: stem.to_owned(), case, files: BTreeMap::new(), warnings: Vec::new(), targets: BTreeMap::new() }
    }

    /// Adds a file whose name ends in `ending`, and gives that name.
    pub fn file(&mut self, ending: &str, bytes: impl Into<Vec<u8>>) -> At<PathBuf> {
        let name = format!("{}.{ending}", self.stem);
        self.files.insert(name.clone(), bytes.into());
        PathBuf::from(name).into()
    }

    /// A buffer with these contents: as one value for all, as a list, or in a file. `value` spells one scalar's bytes.
    pub fn buffer(&mut self, name: &str, scalar: Scalar, bytes: &[u8], value: impl Fn(&[u8]) -> Value) -> Buffer {
        let each = || bytes.chunks(scalar.size());
        // Text would lose a NaN's payload.
        let is_exact = |bytes: &[u8]| value(bytes) != f32::NAN.write();
        let typed = Buffer { scalar: Some(scalar), ..Buffer::default() };
        match each().next().filter(|first| is_exact(first) && each().all(|bytes| bytes == *first)) {
            Some(only) => filled(scalar, each().len(), value(only)),
            None if each().len() <= MAX_LISTED && each().all(is_exact) => {
                Buffer { data: Some(each().map(&value).collect::<Vec<_>>().write()), ..typed }
            }
            None => Buffer { file: Some(self.file(&format!("{name}.bin"), bytes)), ..typed },
        }
    }

    /// Adds an expectation to the last step.
    pub fn expect(&mut self, target: &str, expectation: Expectation) {
        if self.case.steps.is_empty() {
            self.case.steps.push(Action::Idle(True).into());
        }
        let last = self.case.steps.len() - 1;
        let expect = &mut self.case.steps[last].expect;
        let position = *self.targets.entry((last, target.to_owned())).or_insert(expect.len());
        match expect.get_mut(position) {
            Some((_, earlier)) => earlier.0.push(expectation),
            None => expect.push((target.into(), expectation.into())),
        }
    }

    /// A test that expects nothing still asserts that it runs.
    pub fn finish(&mut self) {
        let asserts_nothing = self.targets.is_empty();
        self.case.steps.iter_mut().for_each(|step| step.completes = asserts_nothing);
    }

    pub fn text(&self) -> String {
        format::to_text(&self.case)
    }
}
