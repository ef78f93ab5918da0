//! Where a case belongs: its suite's root, its name, and the names of its files.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{SETTINGS_FILE, Settings};
use crate::base::absolute;

/// One test: a case file, or one of its variants.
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
}

impl Test {
    /// The tests of the case file at `path`, which was found in `folder`.
    pub fn all_in(path: &Path, folder: &Path) -> std::io::Result<Vec<Self>> {
        let absolute = absolute(path)?;
        let root = Self::root_of(path, folder)?;
        let below = absolute.strip_prefix(&root).unwrap_or(&absolute).with_extension("");
        let case = below.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/");
        let test = |variant| Self { path: path.to_owned(), root: root.clone(), case: case.clone(), variant };
        let variants = crate::case::variant_names(path);
        Ok(if variants.is_empty() { vec![test(None)] } else { variants.into_iter().map(Some).map(test).collect() })
    }

    /// The nearest folder above `path` that is named `cases` or holds settings, or else `folder`.
    pub fn root_of(path: &Path, folder: &Path) -> std::io::Result<PathBuf> {
        let is_root = |folder: &&Path| folder.ends_with("cases") || folder.join(SETTINGS_FILE).is_file();
        absolute(path)?.ancestors().skip(1).find(is_root).map_or_else(|| absolute(folder), |root| Ok(root.to_owned()))
    }

    /// The folder of the suite's golden files, unless a suite beside this one may have the same.
    pub fn own_expected_folder(&self) -> Option<PathBuf> {
        let settings = Settings::find(&self.path).ok()?;
        (self.root.ends_with("cases") || settings.expected.is_some()).then(|| settings.expected_folder(&self.root))
    }

    /// `CASE`, or `CASE::VARIANT`.
    pub fn name(&self) -> String {
        self.variant.as_ref().map_or_else(|| self.case.clone(), |variant| format!("{}::{variant}", self.case))
    }
}

/// What the paths of one test's files in a folder start with.
pub(crate) struct Stem(PathBuf);

impl Stem {
    pub fn new(folder: &Path, test: &Test) -> Self {
        let variant = test.variant.as_ref().map(|variant| format!("@{variant}")).unwrap_or_default();
        Self(crate::base::shortened(
            &folder.join(format!("{}{variant}", test.case.replace('%', "%25").replace('@', "%40"))),
        ))
    }

    /// Adds each of `parts` after a dot.
    pub fn with(&self, parts: &[impl AsRef<str>]) -> PathBuf {
        let mut path = self.0.clone().into_os_string();
        for letter in
            parts.iter().flat_map(|part| ['.'].into_iter().chain(part.as_ref().chars().filter(|letter| *letter != ' ')))
        {
            // Nothing in a name may lead out of the folder, or be refused by a file system.
            let is_safe = letter.is_alphanumeric() || "._-[],".contains(letter);
            path.push(if is_safe { letter.to_string() } else { format!("%{:02X}", u32::from(letter)) });
        }
        path.into()
    }
}
