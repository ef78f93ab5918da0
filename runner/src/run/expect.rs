//! Reading a step's targets back and holding them to their references.

use std::borrow::Cow;

use super::Context;
use crate::data::Expected;
use crate::gpu::Memory;
use crate::plan::{Expectation, PlannedStep, Reference, View};
use crate::source::Source;
use crate::verdict::{Comparison, Failure, Symptom, buffer_text, is_never_written};

fn read(view: &View, memory: &Memory) -> Result<Vec<u8>, Failure> {
    memory.read(view.buffer, view.offset..view.offset + view.layout.extent())
}

/// For each expectation, its target before the step if it is to stay unchanged.
pub(super) fn snapshots(step: &PlannedStep, memory: &Memory) -> Result<Vec<Vec<u8>>, Failure> {
    let snapshot = |it: &Expectation| {
        if matches!(it.reference, Reference::Unchanged) { read(&it.view, memory) } else { Ok(Vec::new()) }
    };
    step.expectations.iter().map(snapshot).collect()
}

/// Judges all of a step's expectations, so that one failure shows everything that differs.
pub(super) fn judge_expectations(
    step: &PlannedStep,
    number: usize,
    before: Vec<Vec<u8>>,
    memory: &Memory,
    context: &mut Context,
) -> Result<(), Failure> {
    let mut all: Option<Failure> = None;
    for (expectation, before) in step.expectations.iter().zip(before) {
        let judge = Judge { expectation, number, actual: read(&expectation.view, memory)?, case: context.source };
        match (judge.judge(before, memory, context), &mut all) {
            (Err(failure), _) if failure.symptom != Symptom::Mismatch => return Err(failure),
            (Err(failure), Some(all)) => all.note(&failure.message),
            (result, all) => *all = all.take().or(result.err()),
        }
    }
    all.map_or(Ok(()), Err)
}

struct Judge<'a> {
    expectation: &'a Expectation,
    number: usize,
    actual: Vec<u8>,
    case: &'a Source,
}

impl Judge<'_> {
    fn judge(&self, before: Vec<u8>, memory: &Memory, context: &mut Context) -> Result<(), Failure> {
        let view = &self.expectation.view;
        let (expected, origin) = match &self.expectation.reference {
            Reference::Values(expected) => (Cow::Borrowed(expected), String::new()),
            Reference::Unchanged => (Cow::Owned(Expected::exactly(before)), " from what it held before".to_owned()),
            Reference::SameAs(other) => {
                self.require_written("it would equal anything else that was not")?;
                (Cow::Owned(rearranged(read(other, memory)?, other, view)), format!(" from `{}`", other.name))
            }
            Reference::Golden => return self.judge_golden(context),
        };
        self.compare(&expected, &origin)
    }

    fn judge_golden(&self, context: &mut Context) -> Result<(), Failure> {
        let layout = &self.expectation.view.layout;
        let path = context.goldens.path(&[&self.number.to_string(), &self.expectation.text, "txt"]);
        let judge = |bytes| {
            let file = Source::from_bytes(&path, bytes)
                .map_err(|error| Failure::new(Symptom::Invalid, format!("{}: {error}", path.display())))?;
            self.compare(&buffer_text::read(&file, layout)?, &format!(" from {}", path.display()))
        };
        let render = || {
            self.require_written("there is nothing to bless")
                .map(|()| buffer_text::write(layout, &self.actual).into_bytes())
        };
        context.goldens.check(&path, judge, render)
    }

    fn require_written(&self, so: &str) -> Result<(), Failure> {
        let Expectation { view, text, .. } = self.expectation;
        if is_never_written(&view.layout, &self.actual, view.offset) {
            return Err(self.failure(format!("`{text}` was never written by step {}, so {so}", self.number), &[]));
        }
        Ok(())
    }

    fn compare(&self, expected: &Expected, origin: &str) -> Result<(), Failure> {
        let Expectation { view, rule, .. } = self.expectation;
        let (inner, layout) = view.layout.unwrapped();
        let comparison = Comparison {
            name: &view.name,
            layout,
            start: inner,
            rule,
            expected,
            actual: &self.actual,
            offset: view.offset,
        };
        match comparison.difference() {
            Some(it) => Err(self.failure(format!("{}{origin} after step {}", it.summary, self.number), &it.details)),
            None => Ok(()),
        }
    }

    fn failure(&self, headline: String, details: &[String]) -> Failure {
        let mut failure = Failure::new(Symptom::Mismatch, headline);
        details.iter().for_each(|line| failure.note(line));
        failure.note(&format!(" --> {}:{}", self.case.path.display(), self.case.line_of(self.expectation.span.start)));
        failure
    }
}

/// The values of `from`, laid out as those of `to` are.
fn rearranged(bytes: Vec<u8>, from: &View, to: &View) -> Expected {
    if from.layout == to.layout {
        return Expected::exactly(bytes);
    }
    let mut moved = vec![0; to.layout.extent()];
    for ((source, scalar), (target, _)) in from.layout.scalars().into_iter().zip(to.layout.scalars()) {
        scalar.write(&mut moved, target, scalar.read(&bytes, source));
    }
    Expected::exactly(moved)
}
