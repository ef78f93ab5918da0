//! Where a test's golden files are.
//!
//! Suites beside each other share the folder `expected`, and two of their cases can have one name. Those
//! cases each write to a subfolder named `@SUITE`. A file there is read in preference to the shared one.

use std::path::{Path, PathBuf};

use super::test::escaped;
use super::{Settings, Stem, Test};
use crate::base::resolved;

/// The paths of one test's golden files.
pub struct GoldenPaths {
    pub(crate) folder: PathBuf,
    shared: Stem,
    own: Stem,
    test: Test,
    /// Whether the folder is named by settings above the suite's root, for any number of suites.
    is_inherited: bool,
}

impl GoldenPaths {
    pub(crate) fn new(test: &Test, settings: &Settings) -> Self {
        let folder = settings.expected_folder(&test.root);
        let own = Stem::new(&folder.join(subfolder(test, settings)), test);
        Self {
            shared: Stem::new(&folder, test),
            own,
            folder,
            test: test.clone(),
            is_inherited: is_inherited(test, settings),
        }
    }

    /// The folder of the golden files of `test`'s suite, and the name of that suite's own subfolder in it.
    /// Absent if a suite beside it is likely to have the same folder.
    pub fn folder_of(test: &Test) -> Option<(PathBuf, String)> {
        let settings = Settings::find(&test.path).ok()?;
        let is_its_own = test.root.ends_with("cases") || settings.expected.is_some();
        is_its_own.then(|| (settings.expected_folder(&test.root), subfolder(test, &settings)))
    }

    /// A golden file's name has the case's and at least two more parts.
    pub fn has_such_a_name(path: &Path) -> bool {
        path.file_name().is_some_and(|name| name.to_string_lossy().matches('.').count() >= 2)
    }

    /// `parts` follow the test's name, each after a dot.
    pub(crate) fn to_read(&self, parts: &[&str]) -> PathBuf {
        Some(self.own.with(parts)).filter(|own| own.exists()).unwrap_or_else(|| self.shared.with(parts))
    }

    pub(crate) fn to_write(&self, parts: &[&str]) -> PathBuf {
        if self.is_inherited || self.has_namesake() { self.own.with(parts) } else { self.to_read(parts) }
    }

    /// Whether a suite beside this one has a case of the same name, and the same folder of golden files.
    fn has_namesake(&self) -> bool {
        let Test { root, case, .. } = &self.test;
        let is_same = |a: &Path, b: &Path| resolved(a).ok() == resolved(b).ok();
        let siblings = root.parent().and_then(|parent| parent.read_dir().ok()).into_iter().flatten().flatten();
        siblings.map(|entry| entry.path()).any(|sibling| {
            let namesake = sibling.join(format!("{case}.toml"));
            namesake.is_file()
                && !is_same(&sibling, root)
                && Settings::find(&namesake).is_ok_and(|its| is_same(&its.expected_folder(&sibling), &self.folder))
        })
    }
}

fn is_inherited(test: &Test, settings: &Settings) -> bool {
    settings.expected.is_some() && settings.folder != test.root
}

/// No case's path starts with `@`, since that is escaped.
fn subfolder(test: &Test, settings: &Settings) -> String {
    let base = if is_inherited(test, settings) { Some(&*settings.folder) } else { test.root.parent() };
    let name = base.and_then(|base| test.root.strip_prefix(base).ok()).unwrap_or(&test.root);
    format!("@{}", escaped(name.to_string_lossy().replace('\\', "/").chars(), "._-"))
}
