//! Reading a step's targets back and holding them to their references.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use super::poison::Search;
use super::reference::read_inputs;
use super::vacuous::{describe_unwritten, is_all_nan, starts_as_nan};
use super::{expect_large, pictures};
use crate::base::{Failure, Run, Source, Stop, Symptom};
use crate::data::{Array, Expected, Layout, Png, fits_png, to_png, to_rgba};
use crate::gpu::Memory;
use crate::plan::{Expectation, PlannedStep, Reference, Region, Resources, View};
use crate::verdict::{Comparison, Difference, Goldens, Unwritten, golden_text};

/// What an expectation needs besides its target as the step left it. Each is empty where it is not needed.
#[derive(Default)]
pub(super) struct Readings {
    /// The target before the step.
    pub before: Vec<u8>,
    /// What a reference is computed from, and then that reference.
    pub inputs: Vec<Arc<Array>>,
    pub computed: Rc<Expected>,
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

/// What judging needs of the run that it is part of.
pub(super) trait RunInProgress {
    /// The values of `view` that no step so far has given.
    fn unwritten(&mut self, view: &View, search: Search) -> Result<Unwritten, Stop>;
    /// Whether the checks can have changed how the steps so far round.
    fn may_round(&self) -> bool;
    fn goldens(&mut self) -> &mut Goldens;
}

/// One expectation after its step.
pub(super) struct Judge<'a> {
    pub expectation: &'a Expectation,
    pub run: Run,
    pub step: usize,
    pub readings: Readings,
    pub memory: &'a Memory<'a>,
    pub resources: &'a Resources,
    pub case: &'a Source,
    /// What the paths of any pictures start with.
    pub pictures: Option<PathBuf>,
}

impl Judge<'_> {
    /// The outer error ends the step at once.
    pub fn judge(&self, run: &mut dyn RunInProgress) -> Result<Result<(), Failure>, Stop> {
        let Expectation { view, reference, rule, text, .. } = self.expectation;
        // The case states a literal, so the poison can equal that only on purpose. Other references can hold it unseen.
        let search = match reference {
            Reference::Golden | Reference::SameAs(_) => Some(Search::EveryValue),
            _ if rule.could_pass_the_poison() => Some(Search::EveryValue),
            Reference::Computed(_) => Some(Search::WholeTarget),
            Reference::Values(_) | Reference::Unchanged => None,
        };
        let unwritten = search.map(|search| run.unwritten(view, search)).transpose()?.unwrap_or_default();
        let lacking = describe_unwritten(view, text, &unwritten, self.step);
        match (reference, &lacking) {
            (Reference::Golden, Some(what)) => return Ok(Err(self.lacks_values(what, "a golden file cannot hold it"))),
            (Reference::Computed(_), Some(what)) if search == Some(Search::WholeTarget) => {
                return Ok(Err(self.lacks_values(what, "it would equal a reference that is computed from the same")));
            }
            (Reference::SameAs(other), _) => {
                let of_other = run.unwritten(other, Search::EveryValue)?;
                if let Some(what) = describe_unwritten(other, &other.name, &of_other, self.step) {
                    return Ok(Err(self.lacks_values(&what, "nothing can be compared with it")));
                }
            }
            _ => {}
        }
        if let Some(failure) = self.all_nan()? {
            return Ok(Err(failure));
        }
        let result = self.compare_with_reference(&unwritten, run);
        if result.as_ref().is_err_and(|it| it.symptom == Symptom::Mismatch) && search != Some(Search::EveryValue) {
            let unwritten = run.unwritten(view, Search::Words)?;
            if !unwritten.is_empty() {
                return Ok(self.compare_with_reference(&unwritten, run));
            }
        }
        Ok(match (result, reference, lacking) {
            // A tolerance can reach the poison.
            (Ok(()), Reference::SameAs(_), Some(what)) => {
                Err(self.lacks_values(&what, "it cannot agree with anything"))
            }
            (result, ..) => result,
        })
    }

    /// Any two NaNs match, so two computations that both broke down would agree.
    fn all_nan(&self) -> Result<Option<Failure>, Failure> {
        let Expectation { view, reference, text, .. } = self.expectation;
        let is_given = |view: &View| starts_as_nan(view, self.resources);
        let is_vacuous = match reference {
            Reference::Values(_) | Reference::Unchanged => false,
            _ if !is_all_nan(view, self.memory)? => false,
            Reference::Golden => true,
            Reference::SameAs(other) => is_all_nan(other, self.memory)? && !is_given(other),
            Reference::Computed(computed) => !computed.inputs.iter().any(|it| it.layout.holds_floats() && is_given(it)),
        };
        let headline =
            format!("`{text}` is all NaN after step {}, so agreeing with its reference would show nothing", self.step);
        Ok(is_vacuous.then(|| self.failure(headline, &["if that is the right result, write `all = nan`".to_owned()])))
    }

    fn compare_with_reference(&self, unwritten: &Unwritten, run: &mut dyn RunInProgress) -> Result<(), Failure> {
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
            Reference::Golden => return self.judge_golden(&actual, run),
        };
        self.compare(&expected, &actual, unwritten, &origin)
    }

    fn judge_golden(&self, actual: &[u8], run: &mut dyn RunInProgress) -> Result<(), Failure> {
        let view = &self.expectation.view;
        let picture = view.region().filter(|region| fits_png(region.form));
        let extension = if picture.is_some() { "png" } else { "txt" };
        let path = run.goldens().path(&[&self.step.to_string(), &self.expectation.text, extension]);
        let judge = |bytes, origin: &str| {
            self.compare(&read_golden(&path, bytes, &view.layout, picture)?, actual, &Unwritten::default(), origin)
        };
        if let Some(of_checked_run) = run.goldens().provisional(&path).map(<[u8]>::to_vec)
            && self.run == Run::Plain
            && !run.may_round()
        {
            judge(of_checked_run, " from the checked run's")?;
        }
        let render = || {
            let Some(region) = picture else { return Ok(golden_text::write(&view.layout, actual).into_bytes()) };
            let pixels = actual.chunks(region.form.size()).map(|texel| to_rgba(region.form, texel));
            to_png(pixels, region.size[0]).map_err(|error| Failure::new(Symptom::Invalid, error.to_string()))
        };
        run.goldens().check(&path, self.run, |bytes| judge(bytes, &format!(" from {}", path.display())), render)
    }

    fn lacks_values(&self, what: &str, so: &str) -> Failure {
        let fix = "if that is meant, compare only the part that is written, or give the resource contents with `fill`";
        self.failure(format!("{what}, so {so}"), &[fix.to_owned()])
    }

    fn mismatch(&self, Difference { summary, count, details, values, worst }: Difference, origin: &str) -> Failure {
        let headline = format!("{summary}{origin} after step {}", self.step);
        let differing = count.try_into().unwrap_or(u32::MAX);
        Failure { differences: values, differing, worst: worst.map(Into::into), ..self.failure(headline, &details) }
    }

    fn compare(&self, expected: &Expected, actual: &[u8], unwritten: &Unwritten, origin: &str) -> Result<(), Failure> {
        let Expectation { view, rule, .. } = self.expectation;
        let (start, layout) = view.compared_layout(rule.unordered);
        let comparison =
            Comparison { name: &view.name, layout: &layout, start, rule, expected, actual, unwritten, piece_start: 0 };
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
