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
    test: Test,
    /// Where the settings are, if those name the folder.
    named_in: Option<PathBuf>,
}

pub(crate) struct GoldenFile {
    /// Where it is read from.
    pub stored: PathBuf,
    /// Where `--bless` writes it if it differs.
    pub new: PathBuf,
}

impl GoldenPaths {
    pub(crate) fn new(test: &Test, settings: &Settings) -> Self {
        let named_in = settings.expected.as_ref().map(|_| settings.folder.clone());
        Self { folder: settings.expected_folder(&test.root), test: test.clone(), named_in }
    }

    /// The folder of the golden files of `test`'s suite, and the name of that suite's own subfolder in it.
    /// Absent if a suite beside it is likely to have the same folder.
    pub fn folder_of(test: &Test) -> Option<(PathBuf, String)> {
        let settings = Settings::find(&test.path).ok()?;
        let is_its_own = test.root.ends_with("cases") || settings.expected.is_some();
        let paths = is_its_own.then(|| Self::new(test, &settings))?;
        Some((paths.folder.clone(), paths.subfolder()))
    }

    /// A golden file's name has the case's and at least two more parts.
    pub fn has_such_a_name(path: &Path) -> bool {
        path.file_name().is_some_and(|name| name.to_string_lossy().matches('.').count() >= 2)
    }

    /// `parts` follow the test's name, each after a dot.
    pub(crate) fn file(&self, parts: &[&str], is_blessing: bool) -> GoldenFile {
        let own = Stem::new(&self.folder.join(self.subfolder()), &self.test).with(parts);
        let stored = if own.exists() { own.clone() } else { Stem::new(&self.folder, &self.test).with(parts) };
        let may_clash = is_blessing && (self.is_open_to_any_suite() || self.has_namesake());
        GoldenFile { new: if may_clash { own } else { stored.clone() }, stored }
    }

    pub(crate) fn to_read(&self, parts: &[&str]) -> PathBuf {
        self.file(parts, false).stored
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

    /// Whether the folder is named by settings above the suite's root, or lies so far off that others may name it too.
    fn is_open_to_any_suite(&self) -> bool {
        let is_far_off = || self.path_from_common_folder().components().count() > 1;
        self.named_in.as_ref().is_some_and(|settings| *settings != self.test.root || is_far_off())
    }

    /// The way to the suite's root from the nearest folder that also holds its golden files.
    fn path_from_common_folder(&self) -> PathBuf {
        let [root, folder] = [&self.test.root, &self.folder].map(|it| resolved(it).unwrap_or_else(|_| it.clone()));
        root.components().skip(root.components().zip(folder.components()).take_while(|(a, b)| a == b).count()).collect()
    }

    /// No case's path starts with `@`, since that is escaped.
    fn subfolder(&self) -> String {
        let name = self.path_from_common_folder().to_string_lossy().replace('\\', "/");
        format!("@{}", escaped(name.chars(), "._-"))
    }
}
