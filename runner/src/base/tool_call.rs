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
        let [old_input, new_input, new_output] = [&*self.input, input, output].map(Path::to_string_lossy);
        // One path may start with the other, and a shell's command has both.
        let arguments = self.arguments.iter().map(|argument| {
            let parts = match &self.output {
                Some(old_output) => argument.split(&*old_output.to_string_lossy()).collect(),
                None => vec![argument.as_str()],
            };
            parts.iter().map(|part| part.replace(&*old_input, &new_input)).collect::<Vec<_>>().join(&new_output)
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
