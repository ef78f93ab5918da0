//! `shadecheck bisect-step`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;

use super::say;
use crate::bisect::TrialOptions;
use crate::discover::tests_of;
use crate::interrupt;
use crate::system::shell;

const CANNOT_TELL: u8 = 125;
pub const ABORT: u8 = 128;

#[derive(Args)]
pub struct BisectStep {
    #[command(flatten)]
    options: TrialOptions,
    /// The manifest of the driver to judge, which the build may write
    #[arg(long, value_name = "ICD.json")]
    driver: PathBuf,
    /// A shell command to run first; if it fails, this commit cannot tell
    #[arg(long, value_name = "COMMAND")]
    build: Option<String>,
    /// Look for a fix: exit with 0 while the case fails, and with 1 once it passes
    #[arg(long)]
    find_fix: bool,
}

impl BisectStep {
    pub fn run(self) -> Result<ExitCode, String> {
        let tests = tests_of(&self.options.case)?;
        if let Some(build) = &self.build {
            let status = shell(build).status().map_err(|error| format!("cannot start the build: {error}"))?;
            if !status.success() {
                say(format!("cannot tell: the build failed ({status})"));
                return Ok(CANNOT_TELL.into());
            }
        }
        // Not before, so that a signal still ends this process while it waits for a long build.
        interrupt::watch(|| {});
        let trial = self.options.try_on(&self.driver, &tests)?;
        trial.blame_on_the_shader().into_iter().chain([trial.describe(&self.driver)]).for_each(say);
        Ok(trial.is_bad().map_or(CANNOT_TELL, |is_bad| u8::from(is_bad != self.find_fix)).into())
    }
}
