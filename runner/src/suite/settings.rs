//! A suite's `shadecheck.toml`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::base::{Failure, Named, Parsed, Source, Symptom, absolute};
use crate::case::KnownFailureSpec;
use crate::format::{self, Compiler, ShortOr, SuiteKnownFailure};
use crate::vocabulary::{BUILT_IN_COMPILERS, Tool};

/// The name of the file that holds a suite's settings.
pub const SETTINGS_FILE: &str = "shadecheck.toml";

/// The contents of a `shadecheck.toml`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    /// Where the file is. Custom compilers run there.
    pub folder: PathBuf,
    pub expected: Option<PathBuf>,
    pub tools: BTreeMap<Tool, PathBuf>,
    /// Tools, compilers, or those compilers' programs.
    pub optional_tools: BTreeSet<String>,
    pub compilers: BTreeMap<String, Compiler>,
    pub known_failures: Vec<KnownFailureSpec>,
    /// The file's own keys, for those that no field above stands for.
    pub given: format::Settings,
}

impl Settings {
    /// The nearest settings at or above `start`, or the defaults.
    pub fn find(start: &Path) -> Result<Self, Failure> {
        let invalid = |message| Failure::new(Symptom::Invalid, message);
        let start = absolute(start).map_err(|error| invalid(error.to_string()))?;
        let Some(folder) = start.ancestors().find(|folder| folder.join(SETTINGS_FILE).is_file()) else {
            return Ok(Self::default());
        };
        let path = folder.join(SETTINGS_FILE);
        let source =
            Source::read_toml(&path).map_err(|error| invalid(format!("cannot read {}: {error}", path.display())))?;
        Self::parse(&source, folder).map_err(|problem| invalid(source.describe(&problem)))
    }

    pub fn parse(source: &Source, folder: &Path) -> Parsed<Self> {
        let given: format::Settings = format::from_text(&source.text)?;
        let format::Settings {
            format: _,
            expected,
            tools,
            optional_tools,
            compilers,
            also_checks: _,
            allow_unchecked: _,
            max_memory_mib: _,
            waivers: _,
            known_failures,
        } = given.clone();
        if let Some((name, _)) = compilers.iter().find(|(name, _)| BUILT_IN_COMPILERS.contains(&&*name.value)) {
            return Err(name.problem("this name is a built-in compiler's; give its path under `[tools]`"));
        }
        let in_full = |written| match written {
            ShortOr::Short(commands) => Compiler { commands, output: None },
            ShortOr::Table(table) => table,
        };
        let compilers: BTreeMap<_, _> = compilers.into_iter().map(|(name, it)| (name.value, in_full(it))).collect();
        let programs = compilers.values().flat_map(|compiler| &compiler.commands.0).map(|command| &command[0]);
        let known =
            Tool::ALL.iter().map(|tool| tool.name()).chain(compilers.keys().chain(programs).map(String::as_str));
        optional_tools.iter().try_for_each(|name| name.require_among("tool", known.clone()))?;
        let known_failure = |SuiteKnownFailure { test, failure }| KnownFailureSpec::new(failure, Some(test), source);
        // `..` starts from where a link leads.
        let real_folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        Ok(Self {
            folder: folder.to_owned(),
            expected: expected.map(|path| real_folder.join(path)),
            tools: tools.into_iter().map(|(tool, program)| (tool, program_path(folder, &program))).collect(),
            optional_tools: optional_tools.into_iter().map(|name| name.value).collect(),
            compilers,
            known_failures: known_failures.into_iter().map(known_failure).collect::<Parsed<_>>()?,
            given,
        })
    }

    /// The folder of golden files for the suite at `root`.
    pub fn expected_folder(&self, root: &Path) -> PathBuf {
        self.expected.clone().unwrap_or_else(|| root.parent().unwrap_or(root).join("expected"))
    }
}

/// A bare name is looked up on `PATH`; anything else is relative to the settings.
pub(crate) fn program_path(folder: &Path, program: &str) -> PathBuf {
    if Path::new(program).components().count() > 1 { folder.join(program) } else { program.into() }
}
