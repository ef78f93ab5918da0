//! Writing cases for the work that the layer has saved.

use std::collections::BTreeSet;
use std::path::Path;

use shadecheck_layer::spool::{Capture, State};
use shadecheck_runner::{Conversion, Converter, Cut, Expects, MAX_TOML_BYTES, RecordedCase, RecordedSpan, unused_name};

use super::grouping::{Group, Grouping};
use super::replay::Replayer;
use super::spool::Process;
use super::summary::{Tally, tell};
use super::written::WrittenCase;
use crate::interrupt;
use crate::outputs::OutputFolder;

pub struct CaseWriter<'a> {
    pub output: &'a mut OutputFolder,
    pub converter: Converter,
    pub replayer: Replayer,
    /// Whether each case is run once it is written.
    pub verifies: bool,
    pub program: &'a Path,
    pub grouping: Grouping,
    /// Those that no further case may have.
    pub names: BTreeSet<String>,
    /// Of the cases so far. A command buffer that is submitted again may give the same one.
    pub texts: BTreeSet<String>,
    pub tally: Tally,
    /// The latest case, while it is being replayed.
    pub latest: Option<WrittenCase>,
}

impl CaseWriter<'_> {
    pub fn write_all(&mut self, process: &Process) -> Result<(), String> {
        let (summary, grouping) = (&process.summary, self.grouping);
        let mut groups = process.captures.chunk_by(|one, next| grouping.joins(one, next));
        let written = groups.try_for_each(|captures| self.write_cases_of(captures, process));
        self.conclude_the_latest();
        written?;
        for (name, reasons) in &summary.refused {
            reasons.iter().for_each(|(why, &count)| self.tally.refuse(name, why, count));
        }
        let taken = process.captures.iter().filter(|capture| capture.state != State::InFlightUntaken);
        let saved = taken.flat_map(|capture| &capture.operations).filter(|operation| operation.is_chosen).count();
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

    /// Before the worker or the folder is needed again.
    fn conclude_the_latest(&mut self) {
        self.latest.take().into_iter().for_each(|case| case.conclude(self.output, &mut self.tally));
    }

    /// Those of one case, or else one capture.
    fn write_cases_of(&mut self, captures: &[Capture], process: &Process) -> Result<(), String> {
        let group = |spans, is_unfaithful| Group { spans, adapter: captures[0].adapter.clone(), is_unfaithful };
        let (mut whole, presented) = (group(Vec::new(), false), &process.summary.presented);
        for capture in captures {
            let span = process.load(capture)?;
            if matches!(self.grouping, Grouping::Frame(_)) || span.state != State::Finished || span.stands_alone() {
                whole.spans.push(span);
            } else if let Some(cut) = self.cut(&group(vec![span], false)) {
                whole.is_unfaithful |= !cut.is_faithful;
                match self.grouping {
                    Grouping::Single => cut.chosen().try_for_each(|own| {
                        self.write_or_refuse(
                            group(cut.spans_for(|it| it.order == own.order), !cut.is_faithful),
                            presented,
                        )
                    })?,
                    _ => whole.spans.extend(cut.spans_for(|operation| operation.is_chosen)),
                }
            }
        }
        whole.spans.sort_by_key(|span| span.operations[0].order);
        if whole.spans.is_empty() { Ok(()) } else { self.write_or_refuse(whole, presented) }
    }

    fn cut(&mut self, one: &Group) -> Option<Cut> {
        let whole = self.convert(one, Expects::Nothing)?;
        self.conclude_the_latest();
        let cut =
            self.replayer.play_back(whole.made(), &one.adapter, |test, side| whole.cut(&one.spans[0], test, side));
        cut.map_err(|why| self.refuse(one, &whole, &why)).ok()
    }

    /// Absent if that gives no step. What is left out is counted.
    fn convert(&mut self, group: &Group, expects: Expects) -> Option<Conversion> {
        let refuse_all = |why: String| group.chosen().for_each(|operation| self.tally.refuse(&operation.name, &why, 1));
        let conversion = self.converter.convert(&group.spans, expects).map_err(refuse_all).ok()?;
        conversion.refused.iter().for_each(|(operation, why)| self.tally.refuse(&operation.name, why, 1));
        let is_all_refused = group.chosen().all(|own| conversion.refused.iter().any(|(it, _)| it.order == own.order));
        (!is_all_refused && !conversion.made().case.steps.is_empty()).then_some(conversion)
    }

    /// Counts all that `conversion` has not already left out.
    fn refuse(&mut self, group: &Group, conversion: &Conversion, why: &str) {
        pipelines_in(group, conversion).iter().for_each(|name| self.tally.refuse(name, why, 1));
    }

    /// An error ends the command.
    fn write_or_refuse(&mut self, mut group: Group, presented: &[u64]) -> Result<(), String> {
        let expects = match self.grouping {
            _ if group.state() != State::Finished => Expects::Nothing,
            Grouping::Frame(_) => Expects::Presented(presented),
            _ => Expects::EachChosen,
        };
        let Some(mut conversion) = self.convert(&group, expects) else { return Ok(()) };
        let made = match conversion.has_addresses && group.state() == State::Finished {
            true => self.with_only_what_is_reached(&mut group.spans, &group.adapter, &conversion, expects),
            false => Ok(conversion.take()),
        };
        let written = made.map_or_else(|why| Ok(Err(why)), |made| self.write_case(&group, made, &conversion))?;
        written.unwrap_or_else(|why| self.refuse(&group, &conversion, &why));
        Ok(())
    }

    fn with_only_what_is_reached(
        &mut self,
        spans: &mut [RecordedSpan],
        adapter: &str,
        whole: &Conversion,
        expects: Expects,
    ) -> Result<RecordedCase, String> {
        self.conclude_the_latest();
        let reach = self.replayer.play_back(whole.made(), adapter, |test, side| whole.reach(test, side));
        let reach = reach.map_err(|why| format!("what its addresses lead to is not known, since {why}"))?;
        spans.iter_mut().for_each(|span| reach.trim(span));
        Ok(self.converter.convert(spans, expects)?.take())
    }

    /// The outer error ends the command, and the inner one says why this is no case.
    fn write_case(
        &mut self,
        group: &Group,
        mut made: RecordedCase,
        conversion: &Conversion,
    ) -> Result<Result<(), String>, String> {
        made.case.about =
            Some(group.about(self.grouping, &self.program.file_name().unwrap_or_default().to_string_lossy()));
        let (text, has_finished) = (made.text(), group.state() == State::Finished);
        if text.len() as u64 > MAX_TOML_BYTES {
            return Ok(Err(format!("its case would be larger than the limit of {} MiB", MAX_TOML_BYTES >> 20)));
        } else if !self.texts.insert(text.clone()) {
            return Ok(Ok(()));
        }
        self.conclude_the_latest();
        // A file is named after its contents. The case comes last, so that none is ever there without its files.
        let mut new_files = Vec::new();
        for (name, bytes) in made.files.iter().map(|(name, bytes)| (name.display().to_string(), bytes)) {
            if !self.output.has_written(&name) {
                self.output.write(&name, bytes)?;
                new_files.push(name);
            }
        }
        let file = loop {
            let file = format!("{}.toml", unused_name(&group.name(self.grouping), &mut self.names));
            if self.output.try_write(&file, text.as_bytes())? {
                break file;
            }
        };
        let path = self.output.path().join(&file);
        let has_atomics =
            group.chosen().filter_map(|it| it.work.program()).flat_map(|it| &it.stages).any(|it| it.has_atomics);
        // Work that was interrupted would most likely hang again.
        let may_hang = !has_finished && interrupt::is_interrupted();
        let replay =
            (self.verifies && !may_hang).then(|| self.replayer.start_replay(&path, &group.adapter, has_atomics));
        new_files.push(file);
        self.latest = Some(WrittenCase {
            path,
            new_files,
            pipelines: pipelines_in(group, conversion),
            replay,
            has_finished,
            is_unfaithful: group.is_unfaithful,
            has_an_effect: made.has_an_effect,
            has_floats_as_bytes: made.has_floats_as_bytes,
            has_addresses: conversion.has_addresses,
        });
        Ok(Ok(()))
    }
}

/// That of each chosen operation which `conversion` has not left out.
fn pipelines_in(group: &Group, conversion: &Conversion) -> Vec<String> {
    let kept = group.chosen().filter(|own| conversion.refused.iter().all(|(it, _)| it.order != own.order));
    kept.map(|operation| operation.name.clone()).collect()
}
