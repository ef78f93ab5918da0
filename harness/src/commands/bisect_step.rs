//! `shadecheck bisect-step`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use shadecheck_runner::Test;

use super::say;
use crate::bisect::{Candidate, Comparison, SpeedOptions, TrialOptions, Untimed};
use crate::discover::tests_of;
use crate::interrupt;
use crate::options::folder;
use crate::system::shell;

const CANNOT_TELL: u8 = 125;
pub const ABORT: u8 = 128;

#[derive(Args)]
pub struct BisectStep {
    #[command(flatten)]
    options: TrialOptions,
    /// The manifest of the driver to judge, which the build may write
    #[arg(long, value_name = "ICD.json", required_unless_present = "tools")]
    driver: Option<PathBuf>,
    /// The folder of the compiler to judge, which the build may write
    #[arg(long, env = "SHADECHECK_TOOLS", value_name = "FOLDER")]
    tools: Option<PathBuf>,
    /// With `--symptom slower`: a driver that is fast, to compare with
    #[arg(long, value_name = "ICD.json")]
    good: Option<PathBuf>,
    /// The same for a compiler
    #[arg(long, value_name = "FOLDER", value_parser = folder)]
    good_tools: Option<PathBuf>,
    #[command(flatten)]
    speed: SpeedOptions,
    /// A shell command to run first; if it fails, this commit cannot tell
    #[arg(long, value_name = "COMMAND")]
    build: Option<String>,
    /// Look for a fix: exit with 0 while the case fails, and with 1 once it passes
    #[arg(long)]
    find_fix: bool,
}

impl BisectStep {
    pub fn run(self) -> Result<ExitCode, String> {
        let (candidate, good) = self.sides()?;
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
        let is_bad = match good {
            Some(good) => self.is_slower([&good, &candidate], &tests)?,
            None => {
                let trial = self.options.try_on(&candidate, &tests)?;
                trial.blame_on_the_shader().into_iter().chain([trial.describe(&candidate)]).for_each(say);
                trial.is_bad()
            }
        };
        Ok(is_bad.map_or(CANNOT_TELL, |is_bad| u8::from(is_bad != self.find_fix)).into())
    }

    /// The one to judge, and for a slowdown the one to compare it with.
    fn sides(&self) -> Result<(Candidate, Option<Candidate>), String> {
        let Self { driver, tools, good, good_tools, .. } = self;
        let candidate = match (driver.as_ref().filter(|_| good_tools.is_none() || good.is_some()), tools) {
            (Some(driver), _) => Candidate::of_driver(driver, tools.as_ref()),
            (None, Some(tools)) => Candidate::of_tools(tools, driver.as_ref()),
            (None, None) => return Err("--good-tools is compared with --tools, so give that too".to_owned()),
        };
        let good = match (good, good_tools) {
            (Some(good), _) => Some(Candidate::of_driver(good, good_tools.as_ref().or(tools.as_ref()))),
            (None, Some(good_tools)) => Some(Candidate::of_tools(good_tools, driver.as_ref())),
            (None, None) => None,
        };
        match (self.options.looks_for_slowness()?, &good) {
            (true, None) => {
                Err("`--symptom slower` needs a side to compare with: give --good or --good-tools".to_owned())
            }
            (false, Some(_)) => Err("--good and --good-tools go with `--symptom slower`".to_owned()),
            (false, None) => self.speed.require_unused().map(|()| (candidate, good)),
            (true, Some(_)) => Ok((candidate, good)),
        }
    }

    fn is_slower(&self, sides @ [good, candidate]: [&Candidate; 2], tests: &[Test]) -> Result<Option<bool>, String> {
        let (parts, limit) = (self.speed.parts(candidate), self.speed.limit());
        let is_bad = |so_far: &Comparison| so_far.is_slower(&parts, limit);
        match self.options.compare(sides, tests, |so_far| is_bad(so_far).is_some())? {
            Ok(comparison) => {
                say(comparison.verdict(is_bad(&comparison), sides, &parts));
                Ok(is_bad(&comparison))
            }
            Err(Untimed { is_the_reference: true, why }) => Err(format!("{} cannot be timed: {why}", good.name)),
            Err(untimed) => {
                say(untimed.describe(candidate));
                Ok(None)
            }
        }
    }
}
