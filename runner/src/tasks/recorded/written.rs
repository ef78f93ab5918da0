//! A case as it is being written, with its files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::base::{At, Kind, Value, parse_toml};
use crate::data::{Layout, to_toml};
use crate::format::{self, Form};

/// A case, and the files that go in its folder. A file is named after its contents.
#[derive(Default)]
#[allow(missing_docs)]
pub struct RecordedCase {
    pub case: format::Case,
    pub files: BTreeMap<PathBuf, Vec<u8>>,
    /// Whether anything that is expected has changed by more than its tolerance.
    pub has_an_effect: bool,
    /// Whether floats are among the bytes of a target that has no one type, and so no tolerance.
    pub has_floats_as_bytes: bool,
    /// The relative tolerance of floats, if one was asked for.
    pub(super) tolerance: Option<f64>,
    names: BTreeSet<String>,
}

impl RecordedCase {
    pub(super) fn new(case: format::Case, tolerance: Option<f64>) -> Self {
        Self { case, tolerance, ..Self::default() }
    }

    /// With the keys that the steps of a pass share given once.
    pub fn text(&self) -> String {
        let mut value = self.case.write();
        format::factor_passes(&mut value);
        format::to_text(&value)
    }

    /// One that nothing in the case has, as near to `wanted` as will do anywhere.
    pub(super) fn new_name(&mut self, wanted: &str) -> At<String> {
        unused_name(wanted, &mut self.names).into()
    }

    pub(super) fn drop_unnamed_files(&mut self) {
        let mut named = BTreeSet::new();
        self.case.visit_paths(&mut |path| _ = named.insert(path.clone()));
        self.files.retain(|path, _| named.contains(path));
    }

    pub(super) fn file(&mut self, folder: &str, extension: &str, bytes: Vec<u8>) -> At<PathBuf> {
        let path = PathBuf::from(format!("{folder}/{}.{extension}", &blake3::hash(&bytes).to_hex()[..16]));
        self.files.insert(path.clone(), bytes);
        path.into()
    }
}

/// `wanted` in letters that any file or key can have, with a number if it is among `taken`, to which it is added.
pub fn unused_name(wanted: &str, taken: &mut BTreeSet<String>) -> String {
    const MAX_LETTERS: usize = 60;
    let words =
        wanted.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').filter(|word| !word.is_empty());
    let plain: String = words.collect::<Vec<_>>().join("-").chars().take(MAX_LETTERS).collect();
    let plain = if plain.is_empty() { "unnamed".to_owned() } else { plain };
    let numbered = (2..).map(|number| format!("{plain}-{number}"));
    // Some file systems take capitals for small letters.
    [plain.clone()].into_iter().chain(numbered).find(|name| taken.insert(name.to_lowercase())).unwrap_or_default()
}

pub(super) fn value_of(layout: &Layout, bytes: &[u8], offset: usize) -> Value {
    let document = parse_toml(&format!("value = {}", to_toml(layout, bytes, offset))).ok();
    document.and_then(|document| document.get("value").cloned()).unwrap_or_else(|| Kind::Table(Vec::new()).into())
}

/// What a case means by `name`.
pub(super) fn named<T: Form>(name: &str) -> Result<T, String> {
    T::read(&Kind::Text(name.to_owned()).into()).map_err(|problem| problem.message)
}
