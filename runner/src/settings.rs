//! A suite's `shadecheck.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::absolute;
use crate::case::document::{self, Parsed, Value};
use crate::case::known_failure::KnownFailureSpec;
use crate::case::refuse_later_format;
use crate::shader::Tool;
use crate::source::{Problem, Source};
use crate::verdict::{Failure, Symptom};

/// The name of the file that holds a suite's settings.
pub const SETTINGS_FILE: &str = "shadecheck.toml";

/// The contents of a `shadecheck.toml`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    /// Where the file is. Custom compilers run there.
    pub folder: PathBuf,
    pub expected: Option<PathBuf>,
    pub tools: BTreeMap<Tool, PathBuf>,
    /// Each compiler's commands, each a program and its arguments.
    pub compilers: BTreeMap<String, Vec<Vec<String>>>,
    pub known_failures: Vec<KnownFailureSpec>,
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
        let document = document::parse(&source.text)?;
        refuse_later_format(&document)?;
        let fields = document.fields(&["format", "expected", "tools", "compilers", "known_failure"])?;
        let tools = fields.each_entry("tools", |name, path| {
            let tool = Tool::ALL.iter().copied().find(|tool| tool.name() == name.value);
            let unknown = || Problem::unknown(&name.span, "tool", &name.value, Tool::ALL.iter().map(|it| it.name()));
            Ok((tool.ok_or_else(unknown)?, program_path(folder, &path.string()?)))
        })?;
        let compilers = fields.each_entry("compilers", |name, value| {
            if crate::shader::BUILT_IN_COMPILERS.contains(&&*name.value) {
                return Err(name.problem("this name is a built-in compiler's; give its path under `[tools]`"));
            }
            Ok((name.value.clone(), commands(value)?))
        })?;
        // `..` starts from where a link leads.
        let real_folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        Ok(Self {
            folder: folder.to_owned(),
            expected: fields.read("expected", Value::string)?.map(|path| real_folder.join(path)),
            tools: tools.into_iter().collect(),
            compilers: compilers.into_iter().collect(),
            known_failures: KnownFailureSpec::parse_all(&fields, source, true)?,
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

fn commands(value: &Value) -> Parsed<Vec<Vec<String>>> {
    let command = |value: &Value| match value.strings() {
        Ok(words) if !words.is_empty() => Ok(words),
        _ => Err(value.problem("a command is a list: the program, then each argument")),
    };
    let commands: Vec<Vec<String>> = value.list()?.iter().map(command).collect::<Parsed<_>>()?;
    if !commands.iter().flatten().any(|word| word.contains("{output}")) {
        return Err(value.problem("no command of this compiler writes `{output}`"));
    }
    Ok(commands)
}
