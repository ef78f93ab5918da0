//! `shadecheck export`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use shadecheck_runner::{Options, amber_script};

use super::say;
use crate::discover::tests_of;
use crate::options::{OptimizeOption, ToolsOption};
use crate::outputs::{MayReplace, Outputs};
use crate::report::{amber_command, printable};
use crate::worker::on_a_large_stack;

#[derive(Args)]
pub struct Export {
    /// The case file, or one of its tests: FILE::VARIANT, FILE::N=63
    case: PathBuf,
    /// The script to write. Only an earlier export is replaced
    #[arg(short, long, value_name = "FILE.amber")]
    output: PathBuf,
    #[command(flatten)]
    optimize: OptimizeOption,
    #[command(flatten)]
    tools: ToolsOption,
}

impl Export {
    pub fn run(self) -> Result<ExitCode, String> {
        let tests = tests_of(&self.case)?;
        let [test] = &tests[..] else {
            let example = tests.first().map(|test| test.name()[test.case.len()..].to_owned()).unwrap_or_default();
            return Err(format!(
                "a script holds one test, and this case has {}; name one, such as FILE{example}",
                tests.len()
            ));
        };
        let output = Outputs::default().claim(&self.output, "the script", MayReplace::Export)?;
        let options = Options { optimize: self.optimize.level, tools: self.tools.folder, ..Options::default() };
        let script = on_a_large_stack(|| amber_script(test, &options).map_err(|failure| failure.message))?;
        output.write(script.text.as_bytes())?;
        script.notes.iter().for_each(|note| say(printable(&format!("note: {note}"))));
        say(printable(&format!("run it with: {}", amber_command(&script, &self.output))));
        Ok(ExitCode::SUCCESS)
    }
}
