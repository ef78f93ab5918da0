//! Shaders, golden files and known failures that no case uses. Each is likely a test that was meant and is not made.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use shadecheck_runner::{GoldenPaths, Test, Uses, absolute, shortened};

use crate::discover::{files_in, is_case};
use crate::report::printable;
use crate::results::Results;

const MAX_SHOWN: usize = 20;

/// A search that goes on beside the run, since it reads every case.
#[derive(Default)]
pub struct Search(Mutex<Option<JoinHandle<Leftovers>>>);

#[derive(Default)]
pub struct Leftovers {
    /// Files.
    pub unused: Vec<String>,
    pub warnings: Vec<String>,
}

impl Search {
    /// `tests` are all those in `paths`. Only a suite that they hold whole is looked at.
    pub fn begin(paths: &[PathBuf], tests: &[Test]) -> Self {
        let paths = paths.to_vec();
        let tests = tests.to_vec();
        Self(Mutex::new(Some(thread::spawn(move || leftovers(&paths, &tests)))))
    }

    pub fn finish(&self) -> Leftovers {
        let search = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        search.map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))).unwrap_or_default()
    }
}

fn leftovers(paths: &[PathBuf], tests: &[Test]) -> Leftovers {
    let folders: Vec<PathBuf> = paths.iter().filter_map(|path| absolute(path).ok()).collect();
    let mut suites = BTreeMap::<&Path, Vec<&Test>>::new();
    for test in tests.iter().filter(|test| folders.iter().any(|folder| test.root.starts_with(folder))) {
        suites.entry(&test.root).or_default().push(test);
    }
    let warnings = suites.values().flat_map(|suite| Uses::idle_known_failures(suite)).collect();
    Leftovers { unused: unused_files(suites.values().map(|suite| suite[0]), tests), warnings }
}

/// `suites` has one test of each suite to look in.
fn unused_files<'a>(suites: impl Iterator<Item = &'a Test>, tests: &[Test]) -> Vec<String> {
    let mut sources = BTreeSet::new();
    let mut goldens = BTreeSet::new();
    for test in suites {
        // A shader may be included by way of a file of any name.
        sources.extend(files_in(&test.root, |file| file.is_file() && !is_case(file)).unwrap_or_default());
        goldens.extend(golden_files(test).unwrap_or_default());
    }
    let is_reported = |file: &PathBuf| Uses::is_shader(file) || goldens.contains(file);
    let files: Vec<PathBuf> = sources.union(&goldens).cloned().collect();
    let uses = files.iter().any(is_reported).then(|| Uses::of(tests)).filter(|uses| !uses.is_incomplete);
    let mut unused = uses.map(|uses| uses.unused(files)).unwrap_or_default();
    unused.retain(is_reported);
    unused.iter().map(|file| shortened(file).display().to_string()).collect()
}

/// Those of `test`'s suite, without the subfolders of other suites.
fn golden_files(test: &Test) -> Option<Vec<PathBuf>> {
    let (folder, own_subfolder) = GoldenPaths::folder_of(test)?;
    let is_another_suites = |file: &Path| {
        let first = file.strip_prefix(&folder).ok().and_then(|below| below.iter().next()).unwrap_or_default();
        first.as_encoded_bytes().starts_with(b"@") && *first != *own_subfolder
    };
    files_in(&folder, |file| file.is_file() && GoldenPaths::has_such_a_name(file) && !is_another_suites(file)).ok()
}

pub fn describe(results: &Results) -> impl Iterator<Item = String> {
    let warnings = results.warnings.iter().map(|warning| printable(&format!("warning: {warning}")));
    describe_files(&results.unused).into_iter().chain(warnings)
}

fn describe_files(files: &[String]) -> Option<String> {
    let mut lines: Vec<String> = files.iter().take(MAX_SHOWN).map(|file| format!("\n  {file}")).collect();
    lines.extend((files.len() > MAX_SHOWN).then(|| format!("\n  and {} more", files.len() - MAX_SHOWN)));
    (!files.is_empty()).then(|| printable(&format!("warning: no case uses these files:{}", lines.concat())))
}
