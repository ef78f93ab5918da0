//! Shrinking the input on which a compiler, or `spirv-opt`, fails. No driver takes part.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::rc::Rc;
use std::time::{Duration, Instant};

use shadecheck_instrument::ir::words_from_bytes;
use shadecheck_instrument::shrink::KnownValues;
use shadecheck_runner::{MAX_FILE_BYTES, Named, Optimize, SETTINGS_FILE, Tool, ToolCall, means_a_crash, read_bytes};

use super::candidate::{CASE_FILE, settings};
use super::halt::{Halt, require_time, time_for_a_try};
use super::modules::{self, instruction_count};
use super::programs::{Ran, Toolkit, run};
use super::search::Shrinking;
use super::sources;
use super::workbench::Workbench;
use crate::interrupt::is_interrupted;

/// The strictest first. A module is held to the first that the original keeps.
const VALIDATION_RULES: [&[&str]; 3] = [
    &["--target-env", "vulkan1.3", "--scalar-block-layout"],
    &["--target-env", "vulkan1.2", "--scalar-block-layout"],
    &[],
];

/// What a tool makes of an input. Each text is the gist of its message.
#[derive(Clone, PartialEq)]
enum Ending {
    Fine,
    Crash(ExitStatus, String),
    Error(String),
    InvalidOutput(String),
    Timeout,
}

pub struct CompilerReducer<'a> {
    pub bad: ToolCall,
    pub good: Option<ToolCall>,
    pub(super) toolkit: &'a Toolkit,
    time_limit: Duration,
    /// Present if the input is a valid module.
    input_rules: Option<&'static [&'static str]>,
    original: Ending,
    pub best: Rc<[u8]>,
    /// What the tool prints for `best`, or what the validator does for its output.
    pub said: String,
    pub bench: &'a mut Workbench,
}

/// The first line that tells of trouble, without the paths, the places and the ids that change from one try to the next.
fn gist(said: &str, signs: &[&str]) -> String {
    let line =
        said.lines().find(|line| signs.iter().any(|sign| line.to_lowercase().contains(sign))).unwrap_or_default();
    let words = line.split_whitespace().filter(|word| !word.contains(['/', '\\', '%']));
    words.flat_map(str::chars).filter(|letter| !letter.is_ascii_digit()).collect()
}

pub(super) fn is_a_module(bytes: &[u8]) -> bool {
    words_from_bytes(bytes).is_ok()
}

impl<'a> CompilerReducer<'a> {
    /// `timeout` is the test's.
    pub fn new(
        bad: ToolCall,
        good: Option<ToolCall>,
        timeout: Duration,
        toolkit: &'a Toolkit,
        bench: &'a mut Workbench,
    ) -> Result<Self, String> {
        let input = read_bytes(&bad.input, MAX_FILE_BYTES)
            .map_err(|error| format!("cannot read what {} was given, {}: {error}", bad.name, bad.input.display()))?;
        let is_valid_by =
            |rules: &&[&str]| toolkit.run_on(Tool::SpirvVal, rules, &input).is_some_and(|ran| succeeded(&ran));
        let input_rules = VALIDATION_RULES.into_iter().filter(|_| is_a_module(&input)).find(is_valid_by);
        let best = match std::str::from_utf8(&input).ok().filter(|_| !is_a_module(&input)) {
            Some(text) => {
                sources::with_includes(text, bad.input.parent().unwrap_or(Path::new("")), &include_folders(&bad))
                    .into_bytes()
            }
            None => input,
        };
        let (original, said, best) = (Ending::Fine, String::new(), best.into());
        let mut this = Self { bad, good, toolkit, time_limit: timeout, input_rules, original, best, said, bench };

        let began = Instant::now();
        (this.original, _) = this.ending(&this.bad, &this.bad.input)?;
        let name = &this.bad.name;
        // A tool that was stopped for the budget has not hung.
        if is_interrupted() {
            return Err("interrupted".to_owned());
        }
        if this.bad.with_files(Path::new(""), Path::new("")).arguments
            == this.bad.with_files(&this.bad.input, Path::new("")).arguments
        {
            return Err(format!("no argument of {name} names its input, so it cannot be given a smaller one"));
        }
        match this.original {
            Ending::Fine => return Err(format!("{name} does not fail when it is run on its own")),
            Ending::Error(_) if this.good.is_none() && this.input_rules.is_none() => {
                return Err(format!(
                    "an error of {name} may be the shader's own, so it needs a version that takes it: give --good-tools FOLDER"
                ));
            }
            Ending::Timeout => {}
            _ => this.time_limit = time_for_a_try(began.elapsed()).min(timeout),
        }
        this.said = this
            .judge(&this.best)?
            .map_err(|why| format!("this cannot be reduced, since with a copy of its input {why}"))?;
        this.drop_arguments()?;
        this.save()?;
        Ok(this)
    }

    /// Folders and macros that the input does without.
    fn drop_arguments(&mut self) -> Result<(), String> {
        let is_optional = |it: &String| it.len() > 2 && (it.starts_with("-I") || it.starts_with("-D"));
        for argument in self.bad.arguments.clone().into_iter().filter(is_optional) {
            let before = (self.bad.clone(), self.good.clone());
            for call in self.good.iter_mut().chain([&mut self.bad]) {
                call.arguments.retain(|own| *own != argument);
            }
            if self.judge(&self.best)?.is_err() {
                (self.bad, self.good) = before;
            }
        }
        Ok(())
    }

    pub fn run(&mut self) -> Result<(), Halt> {
        if !is_a_module(&self.best) {
            return sources::shrink(self);
        }
        let toolkit = self.toolkit;
        loop {
            modules::shrink(self, toolkit, &KnownValues::default())?;
            let before = instruction_count(&self.best);
            modules::polish(self, toolkit)?;
            if instruction_count(&self.best) >= before {
                return Ok(());
            }
        }
    }

    pub fn input_name(&self) -> PathBuf {
        Path::new("input").with_extension(self.bad.input.extension().unwrap_or_default())
    }

    /// What the bad tool says, or why `input` will not do.
    fn judge(&self, input: &[u8]) -> Result<Result<String, String>, String> {
        let path = self.toolkit.scratch.join(self.input_name());
        std::fs::write(&path, input).map_err(|error| format!("cannot use the temporary folder: {error}"))?;
        let (ending, said) = self.ending(&self.bad, &path)?;
        let is_invalid = |rules| !self.toolkit.run_on(Tool::SpirvVal, rules, input).is_some_and(|ran| succeeded(&ran));
        Ok(match self.good.as_ref() {
            _ if ending != self.original => Err(format!("{} ends otherwise\n{said}", self.bad.name)),
            _ if self.input_rules.is_some_and(is_invalid) => Err("the module is invalid".to_owned()),
            Some(good)
                if let (ending, said) = self.ending(good, &path)?
                    && ending != Ending::Fine =>
            {
                Err(format!("the good side's {} fails too\n{said}", good.name))
            }
            _ => Ok(said.replace(&*path.to_string_lossy(), &self.input_name().to_string_lossy())),
        })
    }

    fn ending(&self, call: &ToolCall, input: &Path) -> Result<(Ending, String), String> {
        let scratch = &self.toolkit.scratch;
        let output = scratch.join(call.output.as_ref().and_then(|path| path.file_name()).unwrap_or("output".as_ref()));
        _ = std::fs::remove_file(&output);
        let mut command = Command::new(&call.program);
        command.args(call.with_files(input, &output).arguments).current_dir(call.folder.as_ref().unwrap_or(scratch));
        let Ran { status, said } =
            run(command, self.time_limit, scratch).map_err(|error| format!("cannot run {}: {error}", call.name))?;
        let expects_a_module = output.extension().is_some_and(|extension| extension == "spv");
        Ok(match status {
            None => (Ending::Timeout, said),
            Some(status) if status.code().is_none_or(means_a_crash) => {
                (Ending::Crash(status, gist(&said, &["assert"])), format!("{said}\n({status})").trim_start().to_owned())
            }
            Some(status) if !status.success() => (Ending::Error(gist(&said, &["error", "panicked"])), said),
            Some(_) if !expects_a_module => (Ending::Fine, said),
            Some(_) => {
                let rules = self.input_rules.unwrap_or(VALIDATION_RULES[0]);
                let made = std::fs::read(&output).unwrap_or_default();
                match self.toolkit.run_on(Tool::SpirvVal, rules, &made).filter(|ran| !succeeded(ran)) {
                    Some(Ran { said, .. }) => {
                        (Ending::InvalidOutput(gist(&said, &["error"])), format!("spirv-val, of its output: {said}"))
                    }
                    None => (Ending::Fine, said),
                }
            }
        })
    }

    fn save(&mut self) -> Result<(), String> {
        let name = self.input_name().to_string_lossy().into_owned();
        let mut files = BTreeMap::from([(name.clone(), self.best.to_vec())]);
        let is_given =
            |level: &&Optimize| level.flag().is_some_and(|flag| self.bad.arguments.iter().any(|own| own == flag));
        if let Some(level) = Optimize::ALL.iter().find(is_given).filter(|_| self.bad.name == Tool::SpirvOpt.name()) {
            let case = format!(
                "optimize = \"{}\"\nshader.main = {{ file = \"{name}\", output.spvasm.contains = [\"OpEntryPoint\"] }}\n",
                level.name()
            );
            files.extend([
                (CASE_FILE.to_owned(), case.into_bytes()),
                (SETTINGS_FILE.to_owned(), settings(&BTreeMap::new())),
            ]);
        }
        self.bench.save(files)
    }
}

fn succeeded(ran: &Ran) -> bool {
    ran.status.is_some_and(|status| status.success())
}

fn include_folders(call: &ToolCall) -> Vec<PathBuf> {
    let folder = call.folder.clone().unwrap_or_default();
    call.arguments.iter().filter_map(|argument| Some(folder.join(argument.strip_prefix("-I")?))).collect()
}

impl Shrinking for CompilerReducer<'_> {
    fn present(&self) -> Rc<[u8]> {
        self.best.clone()
    }

    fn offer(&mut self, smaller: Vec<u8>) -> Result<bool, Halt> {
        require_time()?;
        let said = self.judge(&smaller)?.ok();
        // A tool that was stopped for the budget has not hung.
        require_time()?;
        let is_kept = said.is_some();
        if let Some(said) = said {
            (self.best, self.said) = (smaller.into(), said);
            self.save()?;
        }
        let size = self.to_string();
        self.bench.count_try(&size);
        Ok(is_kept)
    }
}

impl fmt::Display for CompilerReducer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match is_a_module(&self.best) {
            true => write!(f, "instructions: {}", instruction_count(&self.best)),
            false => write!(f, "lines: {}, bytes: {}", self.best.split(|&byte| byte == b'\n').count(), self.best.len()),
        }
    }
}
