//! Where a case belongs: its suite's root, its name, and the names of its files.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::SETTINGS_FILE;
use crate::base::absolute;

/// One test: a case file, or one of its variants, with one of its sweep's combinations.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Test {
    /// The case file, as the user would name it.
    pub path: PathBuf,
    /// The suite's root, as an absolute path.
    pub root: PathBuf,
    /// The case's path below the root, with `/` between folders and without `.toml`.
    pub case: String,
    /// The variant, for a case that has them.
    pub variant: Option<String>,
    /// The sweep's values, such as `N=63,T=half`, for a case that has one.
    #[serde(default)]
    pub sweep: Option<String>,
}

impl Test {
    /// The tests of the case file at `path`, which was found in `folder`.
    pub fn all_in(path: &Path, folder: &Path) -> std::io::Result<Vec<Self>> {
        let absolute = absolute(path)?;
        let root = Self::root_of(path, folder)?;
        let below = absolute.strip_prefix(&root).unwrap_or(&absolute).with_extension("");
        let case = below.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/");
        let (variants, sweeps) = crate::case::test_names(path);
        let or_none =
            |names: Vec<String>| if names.is_empty() { vec![None] } else { names.into_iter().map(Some).collect() };
        let test =
            |(variant, sweep)| Self { path: path.to_owned(), root: root.clone(), case: case.clone(), variant, sweep };
        Ok(itertools::iproduct!(or_none(variants), or_none(sweeps)).map(test).collect())
    }

    /// The nearest folder above `path` that is named `cases` or holds settings, or else `folder`.
    pub fn root_of(path: &Path, folder: &Path) -> std::io::Result<PathBuf> {
        let is_root = |folder: &&Path| folder.ends_with("cases") || folder.join(SETTINGS_FILE).is_file();
        absolute(path)?.ancestors().skip(1).find(is_root).map_or_else(|| absolute(folder), |root| Ok(root.to_owned()))
    }

    /// `CASE`, then any `::VARIANT`, then any `::N=63,T=half`.
    pub fn name(&self) -> String {
        self.names().pop().unwrap_or_default()
    }

    /// Each start of its name that ends before a `::`, and the whole.
    pub fn names(&self) -> Vec<String> {
        let mut names = vec![self.case.clone()];
        for part in self.variant.iter().chain(&self.sweep) {
            names.push(format!("{}::{part}", names[names.len() - 1]));
        }
        names
    }
}

/// What the paths of one test's files in a folder start with.
pub(crate) struct Stem(PathBuf);

impl Stem {
    pub fn new(folder: &Path, test: &Test) -> Self {
        let variant = test.variant.as_ref().map(|variant| format!("@{variant}")).unwrap_or_default();
        let sweep =
            test.sweep.as_ref().map(|label| format!("@{}", escaped(label.chars(), "._-+,="))).unwrap_or_default();
        Self(crate::base::shortened(
            &folder.join(format!("{}{variant}{sweep}", test.case.replace('%', "%25").replace('@', "%40"))),
        ))
    }

    /// Adds each of `parts` after a dot.
    pub fn with(&self, parts: &[impl AsRef<str>]) -> PathBuf {
        let letters = parts
            .iter()
            .flat_map(|part| ['.'].into_iter().chain(part.as_ref().chars().filter(|letter| *letter != ' ')));
        let mut path = self.0.clone().into_os_string();
        path.push(escaped(letters, "._-[],"));
        path.into()
    }
}

/// Nothing in a name may lead out of the folder, or be refused by a file system.
pub(super) fn escaped(letters: impl Iterator<Item = char>, safe_signs: &str) -> String {
    let is_safe = |letter: char| letter.is_alphanumeric() || safe_signs.contains(letter);
    letters
        .map(|letter| if is_safe(letter) { letter.to_string() } else { format!("%{:02X}", u32::from(letter)) })
        .collect()
}
