//! Where a case belongs: its suite's root, its name, and the suite's `shadecheck.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::absolute;
use crate::case::document::{self, Parsed, Value};
use crate::case::known_failure::KnownFailureSpec;
use crate::case::refuse_later_format;
use crate::shader::Tool;
use crate::source::{Problem, Source};
use crate::verdict::{Failure, Symptom};

/// The name of the file that holds a suite's settings.
pub const SETTINGS_FILE: &str = "shadecheck.toml";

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
        let (absolute, root) = (absolute(path)?, Self::root_of(path, folder)?);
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
        Self(crate::shortened(&folder.join(format!("{}{variant}", test.case))))
    }

    /// Adds each of `parts` after a dot.
    pub fn with(&self, parts: &[impl AsRef<str>]) -> PathBuf {
        let mut path = self.0.clone().into_os_string();
        for letter in
            parts.iter().flat_map(|part| ['.'].into_iter().chain(part.as_ref().chars().filter(|it| *it != ' ')))
        {
            // Nothing in a name may lead out of the folder, or be refused by a file system.
            let is_safe = letter.is_alphanumeric() || "._-[],".contains(letter);
            path.push(if is_safe { letter.to_string() } else { format!("%{:02X}", u32::from(letter)) });
        }
        path.into()
    }
}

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
            Source::read(&path).map_err(|error| invalid(format!("cannot read {}: {error}", path.display())))?;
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
        Ok(Self {
            folder: folder.to_owned(),
            expected: fields.read("expected", Value::string)?.map(|path| folder.join(path)),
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
