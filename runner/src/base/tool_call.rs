//! One run of a compiler or of another tool, in enough detail to repeat it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// A program with its arguments.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// The tool's name, or that of a compiler in the suite's settings.
    pub name: String,
    /// The first line of what the program says of its version.
    pub version: Option<String>,
    /// The program's path.
    pub program: PathBuf,
    /// Among them are `input` and `output`.
    pub arguments: Vec<String>,
    /// The working folder, unless that is a temporary one.
    pub folder: Option<PathBuf>,
    /// What it reads.
    pub input: PathBuf,
    /// What it writes, if that is a file.
    pub output: Option<PathBuf>,
}

impl ToolCall {
    /// The same call on another input, and with its output elsewhere.
    pub fn with_files(&self, input: &Path, output: &Path) -> Self {
        let replaced = |argument: &String, old: &Path, new: &Path| {
            let old = old.to_string_lossy();
            argument.contains(&*old).then(|| argument.replace(&*old, &new.to_string_lossy()))
        };
        let arguments = self.arguments.iter().map(|argument| {
            let as_output = self.output.as_ref().and_then(|old| replaced(argument, old, output));
            as_output.or_else(|| replaced(argument, &self.input, input)).unwrap_or_else(|| argument.clone())
        });
        let output = self.output.as_ref().map(|_| output.to_owned());
        Self { arguments: arguments.collect(), input: input.to_owned(), output, ..self.clone() }
    }

    /// As a POSIX shell takes it.
    pub fn command_line(&self) -> String {
        let program = self.program.to_string_lossy();
        shlex::try_join([&*program].into_iter().chain(self.arguments.iter().map(String::as_str))).unwrap_or_default()
    }
}
