//! Reading a step's targets back and holding them to their references.

use std::borrow::Cow;
use std::path::PathBuf;

use super::golden_values::{golden_file, picture_of, read_golden};
use super::poison::Search;
use super::probes::Probes;
use super::readings::Readings;
use super::rounding::may_round;
use super::vacuous::{describe_unwritten, first_floats, is_all_nan};
use super::{expect_large, pictures};
use crate::base::{Failure, Run, Source, Stop, Symptom};
use crate::data::{Expected, to_png, to_rgba};
use crate::gpu::Memory;
use crate::plan::{Expectation, PlannedStep, Reference, View};
use crate::verdict::{Comparison, Difference, Goldens, Unwritten, golden_text};

/// One expectation after its step.
pub(super) struct ExpectationJudge<'a> {
    pub expectation: &'a Expectation,
    pub run: Run,
    pub step: usize,
    /// The same, as a message refers to it.
    pub step_label: String,
    /// Those that have run.
    pub steps: &'a [PlannedStep<'a>],
    pub readings: Readings,
    pub memory: &'a Memory<'a>,
    pub case: &'a Source,
    /// What the paths of any pictures start with.
    pub pictures: Option<PathBuf>,
    pub probes: &'a mut Probes,
    pub goldens: &'a mut Goldens,
}

impl<'a> ExpectationJudge<'a> {
    /// The outer error ends the step at once.
    pub fn judge(&mut self) -> Result<Result<(), Failure>, Stop> {
        let Expectation { view, reference, rule, text, .. } = self.expectation;
        let is_golden = matches!(reference, Reference::Golden);
        if is_golden && self.goldens.cannot_exist(self.step, &golden_file(self.goldens, self.step, self.expectation)) {
            return Ok(Ok(()));
        }
        // The case states a literal, so the poison can equal that only on purpose. Other references can hold it unseen.
        let is_literal = matches!(reference, Reference::Values(_) | Reference::Unchanged);
        let searches_first = !is_literal || rule.could_pass_the_poison();
        let unwritten = if searches_first { self.unwritten(view, Search::EveryValue)? } else { Unwritten::default() };
        let lacking = describe_unwritten(view, text, &unwritten, &self.step_label).filter(|_| !is_literal);
        if let Reference::SameAs(other) = reference
            && let Some(what) =
                describe_unwritten(other, &other.name, &self.unwritten(other, Search::EveryValue)?, &self.step_label)
        {
            return Ok(Err(self.lacks_values(&what, "nothing can be compared with it")));
        }
        if let Some(what) = lacking {
            // A reference that has the right value shows the fault best.
            let has_reference = !is_golden || !self.goldens.blesses(self.step);
            let compared = has_reference.then(|| self.compare_with_reference(&unwritten).err()).flatten();
            let so =
                if is_golden { "a golden file cannot hold it" } else { "agreeing with its reference shows nothing" };
            return Ok(Err(compared
                .filter(|it| it.symptom == Symptom::Mismatch)
                .unwrap_or_else(|| self.lacks_values(&what, so))));
        }
        if let Some(failure) = self.all_nan()? {
            return Ok(Err(failure));
        }
        let result = self.compare_with_reference(&unwritten);
        if result.as_ref().is_err_and(|it| it.symptom == Symptom::Mismatch) && !searches_first {
            let unwritten = self.unwritten(view, Search::Words)?;
            if !unwritten.is_empty() {
                return Ok(self.compare_with_reference(&unwritten));
            }
        }
        Ok(result)
    }

    /// For a probe of the memory that `source` describes.
    pub fn require_same_as_blessed(&mut self, source: &str) -> Result<(), Failure> {
        self.pictures = None;
        self.compare_with_reference(&Unwritten::default()).map_err(|_| {
            let what = format!("`{}` after {} is computed from {source}", self.expectation.text, self.step_label);
            self.lacks_values(&what, "a golden file cannot hold it")
        })
    }

    fn unwritten(&mut self, view: &View, search: Search) -> Result<Unwritten, Failure> {
        self.probes.unwritten(self.step, view, search, self.memory)
    }

    /// Any two NaNs match, so two computations that both broke down would agree.
    fn all_nan(&self) -> Result<Option<Failure>, Failure> {
        let Expectation { view, reference, text, .. } = self.expectation;
        let is_given = |view: &View| first_floats(view, self.memory.resources).all(f64::is_nan);
        let is_partly_given = |view: &View| first_floats(view, self.memory.resources).any(|float| !float.is_finite());
        let is_vacuous = match reference {
            Reference::Values(_) | Reference::Unchanged => false,
            _ if !is_all_nan(view, self.memory)? => false,
            Reference::Golden => true,
            Reference::SameAs(other) => is_all_nan(other, self.memory)? && (!is_given(other) || is_given(view)),
            Reference::Computed(computed) => !computed.inputs.iter().any(is_partly_given),
        };
        let headline =
            format!("`{text}` is all NaN after {}, so agreeing with its reference would show nothing", self.step_label);
        Ok(is_vacuous.then(|| self.failure(headline, &["if that is the right result, write `all = nan`".to_owned()])))
    }

    fn compare_with_reference(&mut self, unwritten: &Unwritten) -> Result<(), Failure> {
        let Expectation { view, reference, .. } = self.expectation;
        let origin = match reference {
            Reference::Unchanged => " from what it held before".to_owned(),
            Reference::SameAs(other) => format!(" from `{}`", other.name),
            Reference::Values(_) | Reference::Computed(_) | Reference::Golden => String::new(),
        };
        if let Some(tally) = expect_large::compare(self.expectation, &self.readings, unwritten, self.memory)? {
            return tally.difference().map_or(Ok(()), |difference| Err(self.mismatch(difference, &origin)));
        }
        let actual = self.memory.read_view(view)?;
        let expected = match reference {
            Reference::Values(expected) => Cow::Borrowed(expected),
            Reference::Computed(_) => Cow::Borrowed(&*self.readings.computed),
            Reference::Unchanged => Cow::Owned(Expected::exactly(self.readings.before.clone())),
            Reference::SameAs(other) => Cow::Owned(rearranged(self.memory.read_view(other)?, other, view)),
            Reference::Golden => return self.judge_golden(&actual, unwritten),
        };
        self.compare(&expected, &actual, unwritten, &origin)
    }

    fn judge_golden(&mut self, actual: &[u8], unwritten: &Unwritten) -> Result<(), Failure> {
        let Expectation { view, text, .. } = self.expectation;
        let file = golden_file(self.goldens, self.step, self.expectation);
        let judge =
            |bytes, origin: &str| self.compare(&read_golden(&file.stored, bytes, view)?, actual, unwritten, origin);
        if let Some(of_checked_run) =
            self.goldens.provisional(&file).filter(|_| self.run == Run::Plain && !may_round(self.steps))
        {
            judge(of_checked_run.to_vec(), " from the checked run's")?;
        }
        let render = || {
            if self.readings.before == actual {
                let headline =
                    format!("{} drew nothing to `{text}`, so its golden file would show nothing", self.step_label);
                return Err(self.failure(headline, &["if that is meant, write `unchanged = true`".to_owned()]));
            }
            if crate::data::is_npy(&file.new) {
                return Ok(crate::data::Array::of_resource(&view.layout, actual).to_npy());
            }
            let Some(region) = picture_of(view) else {
                return Ok(golden_text::write(&view.layout, actual).into_bytes());
            };
            let pixels = actual.chunks(region.form.size()).map(|texel| to_rgba(region.form, texel));
            to_png(pixels, region.size[0]).map_err(|error| Failure::new(Symptom::Invalid, error.to_string()))
        };
        let origin = format!(" from {}", file.stored.display());
        let blessing = self.goldens.check(&file, (self.run, self.step), |bytes| judge(bytes, &origin), render)?;
        self.goldens.keep(blessing);
        Ok(())
    }

    fn lacks_values(&self, what: &str, so: &str) -> Failure {
        let fix = "compare only the part that is written, or give what is missing with `fill`, `clear` or `push`";
        self.failure(format!("{what}, so {so}"), &[fix.to_owned()])
    }

    fn mismatch(&self, Difference { summary, count, details, values, worst }: Difference, origin: &str) -> Failure {
        let headline = format!("{summary}{origin} after {}", self.step_label);
        let differing = count.try_into().unwrap_or(u32::MAX);
        Failure { differences: values, differing, worst: worst.map(Box::new), ..self.failure(headline, &details) }
    }

    fn compare(&self, expected: &Expected, actual: &[u8], unwritten: &Unwritten, origin: &str) -> Result<(), Failure> {
        let Expectation { view, rule, .. } = self.expectation;
        let mut comparison = Comparison::of(self.expectation, expected, actual, unwritten);
        let picture =
            view.region().zip(comparison.layout.only_scalar()).filter(|_| rule.edges > 0 && expected.bytes != actual);
        let moved = picture.map(|picture| crate::verdict::with_edges_moved(expected, actual, picture, rule, unwritten));
        comparison.expected = moved.as_ref().unwrap_or(expected);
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

/// The values of `from`, laid out as those of `to` are.
pub(crate) fn rearranged(bytes: Vec<u8>, from: &View, to: &View) -> Expected {
    if from.layout == to.layout {
        return Expected::exactly(bytes);
    }
    let mut moved = vec![0; to.layout.extent()];
    for ((source, scalar), (target, _)) in from.layout.scalars().into_iter().zip(to.layout.scalars()) {
        scalar.write(&mut moved, target, scalar.read(&bytes, source));
    }
    Expected::exactly(moved)
}
