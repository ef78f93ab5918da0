//! `shadecheck record`. It prints to standard error, since standard output is the program's.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io::Write;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;
use shadecheck_layer::spool::{Capture, Settings, State};
use shadecheck_runner::{MAX_TOML_BYTES, RecordedCase, format, unused_name};

use crate::interrupt;
use crate::outputs::OutputFolder;
use crate::record::{Process, Replay, Replayer, exit_code, launch, processes};
use crate::report::printable;
use crate::session::scratch_folder;
use crate::worker::WorkerSetup;

#[derive(Args)]
pub struct Record {
    /// A new or empty folder for the cases
    #[arg(short, long, value_name = "FOLDER", required_unless_present = "list")]
    output: Option<PathBuf>,
    /// Only list the dispatches, with their positions and their pipelines' names
    #[arg(long, conflicts_with_all = ["output", "name", "at", "each", "chain"])]
    list: bool,
    /// Take only dispatches of pipelines whose name contains TEXT; may be repeated
    #[arg(long, value_name = "TEXT")]
    name: Vec<String>,
    /// Take the dispatches at these positions, such as 7 or 3-5,9
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = positions)]
    at: Vec<RangeInclusive<u64>>,
    /// How many dispatches to take of each pipeline [default: 1, or with --at or --chain all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    each: Option<u64>,
    /// Make one case, with a step for each dispatch that is taken
    #[arg(long)]
    chain: bool,
    /// The relative tolerance of floats; 0 for none [default: 0.001, or with 16-bit floats 0.01]
    #[arg(long, value_name = "FRACTION", value_parser = fraction)]
    tolerance: Option<f64>,
    /// The most that one dispatch may bind
    #[arg(long, value_name = "MIB", default_value_t = 64, value_parser = clap::value_parser!(u64).range(1..=1024))]
    max_case_mib: u64,
    /// The most that is copied from one process in all
    #[arg(long, value_name = "MIB", default_value_t = 1024, value_parser = clap::value_parser!(u64).range(1..=1 << 20))]
    max_total_mib: u64,
    /// Run the program, and the replay, on this Vulkan driver
    #[arg(long, value_name = "ICD.json")]
    driver: Option<PathBuf>,
    /// Write the cases without running them
    #[arg(long)]
    no_replay: bool,
    /// The program and its arguments, after `--`
    #[arg(last = true, required = true, value_name = "PROGRAM")]
    program: Vec<OsString>,
}

fn positions(text: &str) -> Result<RangeInclusive<u64>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let range = first.parse().ok().zip(last.parse().ok()).map(|(first, last)| first..=last);
    range.filter(|range| *range.start() > 0 && !range.is_empty()).ok_or("write it like 7 or 3-5, counting from 1")
}

fn fraction(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number| (0.0..1.0).contains(number)).ok_or("give a number from 0 up to 1")
}

fn tell(text: impl AsRef<str>) {
    _ = writeln!(std::io::stderr(), "{}", printable(text.as_ref()).replace('\n', "\n  "));
}

/// What has become of the dispatches so far.
#[derive(Default)]
struct Tally {
    names: BTreeSet<String>,
    cases: usize,
    differing: usize,
    /// By pipeline and reason.
    refused: BTreeMap<(String, String), u64>,
}

impl Record {
    pub fn run(self) -> Result<ExitCode, String> {
        WorkerSetup::of_driver(self.driver.as_deref(), None)?;
        let mut output = self.output.as_deref().map(OutputFolder::claim).transpose()?;
        let scratch = scratch_folder()?;
        let unusable = |error: std::io::Error| format!("cannot use the temporary folder: {error}");
        let folder = std::path::absolute(scratch.path()).map_err(unusable)?;
        let settings = self.settings(folder.join("spool"));
        std::fs::create_dir(&settings.spool).map_err(unusable)?;
        interrupt::watch(|| {});
        let status = launch(&self.program, &settings, self.driver.as_deref(), &folder)?;
        let processes = processes(&settings.spool).map_err(unusable)?;
        if !status.success() {
            tell(format!("shadecheck: the program failed ({status})"));
        }
        match &mut output {
            _ if processes.is_empty() => {
                tell("shadecheck: nothing was recorded, since the program loaded no Vulkan layer")
            }
            Some(output) => {
                self.write_cases(&processes, output, &mut Replayer::new(self.driver.as_deref(), &folder))?
            }
            None => processes.iter().for_each(list),
        }
        processes
            .iter()
            .flat_map(|process| &process.summary.errors)
            .for_each(|error| tell(format!("shadecheck: an error in the layer: {error}")));
        Ok(exit_code(status).into())
    }

    fn settings(&self, spool: PathBuf) -> Settings {
        Settings {
            spool,
            names: self.name.clone(),
            positions: self.at.clone(),
            each: self.each.unwrap_or(if self.chain || !self.at.is_empty() { u64::MAX } else { 1 }),
            only_lists: self.list,
            max_case_bytes: self.max_case_mib << 20,
            max_total_bytes: self.max_total_mib << 20,
        }
    }

    fn write_cases(
        &self,
        processes: &[Process],
        output: &mut OutputFolder,
        replayer: &mut Replayer,
    ) -> Result<(), String> {
        // No case may be named like these.
        let mut tally = Tally { names: ["shadecheck", "cargo"].map(str::to_owned).into(), ..Tally::default() };
        for process in processes {
            let summary = &process.summary;
            let are_chained = |a: &Capture, b: &Capture| {
                self.chain && a.adapter == b.adapter && [a.state, b.state] == [State::Finished; 2]
            };
            for captures in process.captures.chunk_by(are_chained) {
                if let Err(why) = self.write_case(process, captures, output, replayer, &mut tally)? {
                    *tally.refused.entry((captures[0].name.clone(), why)).or_default() += captures.len() as u64;
                }
            }
            for (name, reasons) in &summary.refused {
                reasons
                    .iter()
                    .for_each(|(why, count)| *tally.refused.entry((name.clone(), why.clone())).or_default() += count);
            }
            let saved = process.captures.iter().filter(|capture| capture.state != State::InFlightUntaken).count();
            if let unfinished @ 1.. = summary.taken.saturating_sub(saved as u64) {
                *tally
                    .refused
                    .entry(("any pipeline".to_owned(), "they had not run when the program ended".to_owned()))
                    .or_default() += unfinished;
            }
            for module in summary.compiling.keys() {
                let name = format!("modules/{module}.spv");
                output.write(&name, &std::fs::read(process.module(module)).map_err(|error| error.to_string())?)?;
                let path = output.path().join(name);
                tell(format!("shadecheck: the program ended while the driver was compiling {}", path.display()));
            }
            if summary.lost_its_device {
                tell("shadecheck: the program lost its device");
            }
        }
        conclude(processes, &tally, output.path());
        if tally.cases == 0 && tally.refused.is_empty() && !(self.name.is_empty() && self.at.is_empty()) {
            tell("shadecheck: no dispatch was chosen; --list shows their names and positions");
        }
        Ok(())
    }

    /// The outer error ends the command, and the inner one says why these dispatches make no case.
    fn write_case(
        &self,
        process: &Process,
        captures: &[Capture],
        output: &mut OutputFolder,
        replayer: &mut Replayer,
        tally: &mut Tally,
    ) -> Result<Result<(), String>, String> {
        let recorded = captures
            .iter()
            .map(|capture| process.load(capture))
            .collect::<Result<Vec<_>, _>>()
            .map_err(|error| error.to_string());
        let mut made = match recorded.and_then(|recorded| RecordedCase::of(&recorded, self.tolerance, output.path())) {
            Ok(made) => made,
            Err(why) => return Ok(Err(why)),
        };
        let first = &captures[0];
        made.case.about = Some(self.about(captures));
        let text = format::to_text(&made.case);
        if text.len() as u64 > MAX_TOML_BYTES {
            return Ok(Err(format!("its case would be larger than the limit of {} MiB", MAX_TOML_BYTES >> 20)));
        }
        let name = match (first.state, captures.len()) {
            (State::Finished, 1) => first.name.clone(),
            (State::Finished, _) => "chain".to_owned(),
            _ => format!("{}-in-flight", first.name),
        };
        let files: BTreeMap<String, Vec<u8>> = std::mem::take(&mut made.files)
            .into_iter()
            .map(|(name, bytes)| (name.display().to_string(), bytes))
            .collect();
        let new_files: Vec<&String> = files.keys().filter(|name| !output.has_written(name)).collect();
        // The case last, so that none is ever there without its files.
        files.iter().try_for_each(|(name, bytes)| output.write(name, bytes))?;
        let file = loop {
            let file = format!("{}.toml", unused_name(&name, &mut tally.names));
            if output.try_write(&file, text.as_bytes())? {
                break file;
            }
        };
        let path = output.path().join(&file);
        let has_atomics = captures.iter().any(|capture| capture.pipeline.has_atomics);
        // A dispatch that was interrupted would most likely hang again.
        let may_hang = first.state != State::Finished && interrupt::is_interrupted();
        let replay = (!self.no_replay && !may_hang).then(|| replayer.replay(&path, &first.adapter, has_atomics));
        let remark = match (replay, first.state) {
            (Some(Replay::Invalid(why)), _) => {
                new_files.into_iter().chain([&file]).for_each(|name| output.remove(name));
                return Ok(Err(why));
            }
            (Some(Replay::NotRun(why)), _) => format!(": it could not be replayed: {why}"),
            (Some(Replay::Fails(how)), State::Finished) => {
                tally.differing += 1;
                format!(": it does NOT give what the program got\n{how}")
            }
            (Some(Replay::Fails(how)), _) => format!(": it fails on its own too\n{how}"),
            (_, State::Finished) if !made.has_an_effect => {
                ": it changes nothing by more than its tolerance, so a driver that does nothing passes".to_owned()
            }
            (None | Some(Replay::Passes), State::Finished) if made.has_floats_as_bytes => {
                ": a buffer is seen in several types, so its floats must be equal to the bit".to_owned()
            }
            (None, _) | (_, State::Finished) => String::new(),
            (Some(Replay::Passes), _) => ": on its own it completes".to_owned(),
        };
        tally.cases += 1;
        tell(format!("shadecheck: wrote {}{remark}", path.display()));
        Ok(Ok(()))
    }

    fn about(&self, captures: &[Capture]) -> String {
        let program = Path::new(&self.program[0]).file_name().unwrap_or_default().display();
        let Capture { name, position, adapter, state, .. } = &captures[0];
        let what = match captures {
            [_, .., last] => format!("{} dispatches, from {position} to {},", captures.len(), last.position),
            _ => format!("`{name}`, dispatch {position}"),
        };
        let ending = match state {
            State::Finished => "",
            State::InFlight => ", which had not ended when the program did",
            State::InFlightUntaken => {
                ", which had not ended when the program did. Its buffers are as they were found then, or else zeros, as its images are"
            }
        };
        format!("{what} of {program} on {adapter}{ending}")
    }
}

fn list(process: &Process) {
    tell("position  submitted  workgroups        pipeline");
    for (position, it) in &process.summary.listed {
        let workgroups = it.workgroups.map_or("indirect".to_owned(), |counts| format!("{counts:?}"));
        tell(format!("{position:8}  {:9}  {workgroups:16}  {}", it.submissions, it.name));
    }
}

fn conclude(processes: &[Process], tally: &Tally, output: &Path) {
    for ((name, why), count) in &tally.refused {
        tell(format!("shadecheck: not recorded: {count} of {name}: {why}"));
    }
    let total = |count: fn(&Process) -> u64| processes.iter().map(count).sum::<u64>();
    if let draws @ 1.. = total(|process| process.summary.draws) {
        tell(format!("shadecheck: not recorded: {draws} commands that draw, trace rays or run generated commands"));
    }
    let differing =
        if tally.differing > 0 { format!("; not as the program got it: {}", tally.differing) } else { String::new() };
    tell(format!(
        "shadecheck: dispatches: {}; cases in {}: {}{differing}",
        total(|process| process.summary.dispatches),
        output.display(),
        tally.cases
    ));
}
