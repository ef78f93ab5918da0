//! Reading a step's targets back and holding them to their references.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use super::expect_large::{self, Compared};
use super::reference::read_inputs;
use super::sequence::RunKind;
use super::unwritten::Unwritten;
use super::{Context, pictures};
use crate::base::{FailedExpectation, Failure, Problem, Run, Source, Symptom};
use crate::data::{Array, Expected, Layout, Png, fits_png, to_png, to_rgba};
use crate::gpu::Memory;
use crate::plan::{Expectation, PlannedStep, Reference, Region, View};
use crate::verdict::{Comparison, Difference, golden_text, is_only_rounding};

/// What an expectation needs besides its target as the step left it. Each is empty where it is not needed.
#[derive(Default)]
pub(super) struct Readings {
    /// The target before the step.
    pub before: Vec<u8>,
    /// The target, and its `same_as`, after a run with the poison inverted.
    pub inverted: Vec<u8>,
    pub reference_inverted: Vec<u8>,
    /// What a reference is computed from, and then that reference.
    pub inputs: Vec<Arc<Array>>,
    pub computed: Rc<Expected>,
}

/// One expectation's target in one of the two runs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct TargetInRun {
    run: Run,
    step: usize,
    position: usize,
}

/// For each expectation, what has to be read before its step.
pub(super) fn read_before(step: &PlannedStep, memory: &Memory) -> Result<Vec<Readings>, Failure> {
    let read = |expectation: &Expectation| match expectation.reference {
        Reference::Unchanged => Ok(Readings { before: memory.read_view(&expectation.view)?, ..Readings::default() }),
        Reference::Computed(ref computed) => {
            Ok(Readings { inputs: read_inputs(computed, memory)?, ..Readings::default() })
        }
        Reference::Values(_) | Reference::SameAs(_) | Reference::Golden => Ok(Readings::default()),
    };
    step.expectations.iter().map(read).collect()
}

/// Judges all of a step's expectations, so that one failure shows everything that differs.
pub(super) fn judge_expectations(
    step: &PlannedStep,
    number: usize,
    readings: Vec<Readings>,
    kind: RunKind,
    memory: &Memory,
    context: &mut Context,
) -> Result<(), Failure> {
    let mut all: Option<Failure> = None;
    for (position, (expectation, readings)) in step.expectations.iter().zip(readings).enumerate() {
        let name = [number.to_string(), expectation.text.clone()];
        // The pictures of the failure that is being looked into must stay.
        let pictures = context.pictures.as_ref().filter(|_| !matches!(kind, RunKind::PlainAsFarAs(_)));
        let judge = Judge {
            expectation,
            target: TargetInRun { run: kind.run(), step: number, position },
            keeps_values: kind == RunKind::PlainAsFarAs(number),
            readings,
            actual: Vec::new(),
            case: context.source,
            pictures: pictures.map(|stem| stem.with(&name)),
        };
        let named = |failure| {
            let target = expectation.text.clone();
            let position = step.expectations[..position].iter().filter(|earlier| earlier.text == target).count();
            Failure { expectation: Some(Box::new(FailedExpectation { target, position })), ..failure }
        };
        match (judge.judge(memory, context).map_err(named), &mut all) {
            (Err(failure), _) if failure.symptom != Symptom::Mismatch => return Err(failure),
            (Err(mut failure), Some(all)) => {
                all.note(&failure.message);
                all.pictures.append(&mut failure.pictures);
                all.differences.append(&mut failure.differences);
            }
            (result, all) => *all = all.take().or(result.err()),
        }
    }
    all.map_or(Ok(()), Err)
}

struct Judge<'a> {
    expectation: &'a Expectation,
    target: TargetInRun,
    /// Whether a checked run is to be held to this one's values.
    keeps_values: bool,
    readings: Readings,
    actual: Vec<u8>,
    case: &'a Source,
    /// What the paths of any pictures start with.
    pictures: Option<PathBuf>,
}

impl Judge<'_> {
    /// The plain run defines the values. A checked run that only rounds them differently passes.
    fn judge(mut self, memory: &Memory, context: &mut Context) -> Result<(), Failure> {
        let view = &self.expectation.view;
        let of_plain_run = TargetInRun { run: Run::Plain, ..self.target };
        if let Some(plain) = context.values.get(&of_plain_run).filter(|_| self.target.run == Run::Checked)
            && self.is_only_rounding(plain, &memory.read_view(view)?)
        {
            return Ok(());
        }
        self.compare_with_reference(memory, context)?;
        if self.keeps_values && view.layout.holds_floats() {
            context.values.insert(self.target, memory.read_view(view)?);
        }
        Ok(())
    }

    fn is_only_rounding(&self, plain: &[u8], checked: &[u8]) -> bool {
        let view = &self.expectation.view;
        let unwritten = Unwritten::new(view, plain, &[]);
        is_only_rounding(&view.layout, plain, checked, |at, size| unwritten.has(at, size))
    }

    fn compare_with_reference(&mut self, memory: &Memory, context: &mut Context) -> Result<(), Failure> {
        const VACUOUS: &str = "it would equal anything else that was not";
        let Expectation { view, reference, rule, .. } = self.expectation;
        let origin = match reference {
            Reference::Unchanged => " from what it held before".to_owned(),
            Reference::SameAs(other) => format!(" from `{}`", other.name),
            Reference::Values(_) | Reference::Computed(_) | Reference::Golden => String::new(),
        };
        if let Some(Compared { tally, was_written }) = expect_large::compare(self.expectation, &self.readings, memory)?
        {
            if matches!(reference, Reference::SameAs(_) | Reference::Computed(_)) && !was_written {
                return Err(self.never_written(&self.expectation.text, VACUOUS));
            }
            return tally.difference().map_or(Ok(()), |difference| Err(self.mismatch(difference, &origin)));
        }
        self.actual = memory.read_view(view)?;
        let expected = match reference {
            Reference::Values(expected) => Cow::Borrowed(expected),
            Reference::Computed(_) => {
                self.require_written(VACUOUS)?;
                Cow::Borrowed(&*self.readings.computed)
            }
            Reference::Unchanged => Cow::Owned(Expected::exactly(std::mem::take(&mut self.readings.before))),
            Reference::SameAs(other) => {
                self.require_written(VACUOUS)?;
                let bytes = memory.read_view(other)?;
                if rule.could_pass_the_poison()
                    && let Some(path) = Unwritten::new(other, &bytes, &self.readings.reference_inverted).first()
                {
                    return Err(self.never_written(&path, "nothing can be compared with it"));
                }
                Cow::Owned(rearranged(bytes, other, view))
            }
            Reference::Golden => return self.judge_golden(context),
        };
        self.compare(&expected, &origin)
    }

    fn judge_golden(&self, context: &mut Context) -> Result<(), Failure> {
        let view = &self.expectation.view;
        let picture = view.region().filter(|region| fits_png(region.form));
        let extension = if picture.is_some() { "png" } else { "txt" };
        let path = context.goldens.path(&[&self.target.step.to_string(), &self.expectation.text, extension]);
        if context.goldens.bless && view.layout.holds_floats() {
            self.let_the_plain_run_settle(&path, context);
        }
        let judge = |bytes| {
            self.compare(&read_golden(&path, bytes, &view.layout, picture)?, &format!(" from {}", path.display()))
        };
        let render = || {
            self.require_written("there is nothing to bless")?;
            self.mostly_unwritten().iter().for_each(|problem| context.tools.warn(self.case.describe(problem)));
            let Some(region) = picture else { return Ok(golden_text::write(&view.layout, &self.actual).into_bytes()) };
            let pixels = self.actual.chunks(region.form.size()).map(|texel| to_rgba(region.form, texel));
            to_png(pixels, region.size[0]).map_err(|error| Failure::new(Symptom::Invalid, error.to_string()))
        };
        context.goldens.check(&path, judge, render)
    }

    /// The checked run comes first, and settles a golden file in case no plain run follows.
    fn let_the_plain_run_settle(&self, path: &Path, context: &mut Context) {
        let of_checked_run = TargetInRun { run: Run::Checked, ..self.target };
        match self.target.run {
            Run::Checked if context.goldens.is_settled(path) => {}
            Run::Checked => _ = context.values.insert(of_checked_run, self.actual.clone()),
            Run::Plain => {
                if context
                    .values
                    .remove(&of_checked_run)
                    .is_some_and(|checked| self.is_only_rounding(&self.actual, &checked))
                {
                    context.goldens.unsettle(path);
                }
            }
        }
    }

    fn mostly_unwritten(&self) -> Option<Problem> {
        let Expectation { view, text, span, .. } = self.expectation;
        let count = self.unwritten().count_of_possible();
        let total = view.layout.scalar_count();
        let message =
            format!("{count} of the {total} values of `{text}` look never written, and its golden file holds them so");
        (count > total / 2).then(|| Problem::new(span, message))
    }

    fn unwritten(&self) -> Unwritten<'_> {
        Unwritten::new(&self.expectation.view, &self.actual, &self.readings.inverted)
    }

    fn require_written(&self, so: &str) -> Result<(), Failure> {
        if self.unwritten().is_everything() { Err(self.never_written(&self.expectation.text, so)) } else { Ok(()) }
    }

    fn never_written(&self, name: &str, so: &str) -> Failure {
        self.failure(format!("`{name}` was never written by step {}, so {so}", self.target.step), &[])
    }

    fn mismatch(&self, Difference { summary, details, values, worst }: Difference, origin: &str) -> Failure {
        let headline = format!("{summary}{origin} after step {}", self.target.step);
        Failure { differences: values, worst: worst.map(Into::into), ..self.failure(headline, &details) }
    }

    fn compare(&self, expected: &Expected, origin: &str) -> Result<(), Failure> {
        let Expectation { view, rule, .. } = self.expectation;
        let (start, layout) = view.compared_layout(rule.unordered);
        let unwritten = self.unwritten();
        let is_poison = |at, size| unwritten.has(at, size);
        let actual = &self.actual;
        let comparison =
            Comparison { name: &view.name, layout: &layout, start, rule, expected, actual, is_poison: &is_poison };
        let Some(difference) = comparison.difference() else { return Ok(()) };
        let mut failure = self.mismatch(difference, origin);
        if let Some((region, stem)) = view.region().zip(self.pictures.as_ref()) {
            pictures::write(stem, region, (rule, expected, actual), &mut failure);
        }
        Err(failure)
    }

    fn failure(&self, headline: String, details: &[String]) -> Failure {
        let mut failure = Failure::new(Symptom::Mismatch, headline);
        details.iter().for_each(|line| failure.note(line));
        failure.note(&format!(" --> {}:{}", self.case.path.display(), self.case.line_of(self.expectation.span.start)));
        failure
    }
}

fn read_golden(path: &Path, bytes: Vec<u8>, layout: &Layout, picture: Option<&Region>) -> Result<Expected, Failure> {
    let unfit =
        |why: String| Failure::new(Symptom::Invalid, format!("the golden file {} will not do: {why}", path.display()));
    match picture {
        Some(region) => {
            Png::open(bytes).and_then(|png| png.texels(region.form, region.size)).map(Expected::exactly).map_err(unfit)
        }
        None => golden_text::read(&Source::from_bytes(path, bytes).map_err(|error| unfit(error.to_string()))?, layout),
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
