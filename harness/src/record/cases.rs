//! Writing a case for each dispatch that the layer has saved.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use shadecheck_layer::spool::{Capture, State};
use shadecheck_runner::{MAX_TOML_BYTES, RecordedCase, format, unused_name};

use super::replay::{Replay, Replayer};
use super::spool::Process;
use super::summary::{Tally, tell};
use crate::interrupt;
use crate::outputs::OutputFolder;

pub struct CaseWriter<'a> {
    pub output: &'a mut OutputFolder,
    /// Absent if cases are not to be run.
    pub replayer: Option<Replayer>,
    pub program: &'a Path,
    pub tolerance: Option<f64>,
    /// Whether consecutive dispatches become the steps of one case.
    pub chains: bool,
    /// Those that no further case may have.
    pub names: BTreeSet<String>,
    pub tally: Tally,
}

impl CaseWriter<'_> {
    pub fn write_all(&mut self, process: &Process) -> Result<(), String> {
        let (summary, chains) = (&process.summary, self.chains);
        let are_chained =
            |a: &Capture, b: &Capture| chains && a.adapter == b.adapter && [a.state, b.state] == [State::Finished; 2];
        for captures in process.captures.chunk_by(are_chained) {
            if let Err(why) = self.write_case(process, captures)? {
                self.tally.refuse(&captures[0].name, &why, captures.len() as u64);
            }
        }
        for (name, reasons) in &summary.refused {
            reasons.iter().for_each(|(why, &count)| self.tally.refuse(name, why, count));
        }
        let saved = process.captures.iter().filter(|capture| capture.state != State::InFlightUntaken).count();
        if let unfinished @ 1.. = summary.taken.saturating_sub(saved as u64) {
            self.tally.refuse("any pipeline", "they had not run when the program ended", unfinished);
        }
        for module in summary.compiling.keys() {
            let name = format!("modules/{module}.spv");
            self.output.write(&name, &std::fs::read(process.module(module)).map_err(|error| error.to_string())?)?;
            let path = self.output.path().join(name);
            tell(format!("shadecheck: the program ended while the driver was compiling {}", path.display()));
        }
        if summary.lost_its_device {
            tell("shadecheck: the program lost its device");
        }
        Ok(())
    }

    /// The outer error ends the command, and the inner one says why these dispatches make no case.
    fn write_case(&mut self, process: &Process, captures: &[Capture]) -> Result<Result<(), String>, String> {
        let recorded = captures
            .iter()
            .map(|capture| process.load(capture))
            .collect::<Result<Vec<_>, _>>()
            .map_err(|error| error.to_string());
        let mut made =
            match recorded.and_then(|recorded| RecordedCase::of(&recorded, self.tolerance, self.output.path())) {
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
        let new_files: Vec<&String> = files.keys().filter(|name| !self.output.has_written(name)).collect();
        // The case last, so that none is ever there without its files.
        files.iter().try_for_each(|(name, bytes)| self.output.write(name, bytes))?;
        let file = loop {
            let file = format!("{}.toml", unused_name(&name, &mut self.names));
            if self.output.try_write(&file, text.as_bytes())? {
                break file;
            }
        };
        let path = self.output.path().join(&file);
        let has_atomics = captures.iter().any(|capture| capture.pipeline.has_atomics);
        // A dispatch that was interrupted would most likely hang again.
        let may_hang = first.state != State::Finished && interrupt::is_interrupted();
        let replay =
            self.replayer.as_mut().filter(|_| !may_hang).map(|it| it.replay(&path, &first.adapter, has_atomics));
        let remark = match (replay, first.state) {
            (Some(Replay::Invalid(why)), _) => {
                new_files.into_iter().chain([&file]).for_each(|name| self.output.remove(name));
                return Ok(Err(why));
            }
            (Some(Replay::NotRun(why)), _) => format!(": it could not be replayed: {why}"),
            (Some(Replay::Fails(how)), State::Finished) => {
                self.tally.differing += 1;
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
        self.tally.cases += 1;
        tell(format!("shadecheck: wrote {}{remark}", path.display()));
        Ok(Ok(()))
    }

    fn about(&self, captures: &[Capture]) -> String {
        let program = self.program.file_name().unwrap_or_default().display();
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
