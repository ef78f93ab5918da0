//! Reading a step's targets back and holding them to their references.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use super::expect_large::{self, Compared};
use super::{Context, pictures};
use crate::base::{FailedExpectation, Failure, Source, Symptom};
use crate::data::{Expected, Layout, Png, fits_png, poisoned, to_png, to_rgba};
use crate::gpu::Memory;
use crate::plan::{Expectation, PlannedStep, Reference, Region, Storage, View};
use crate::verdict::{Comparison, Difference, buffer_text, is_never_written};

fn read(view: &View, memory: &Memory) -> Result<Vec<u8>, Failure> {
    match &view.storage {
        Storage::Buffer { buffer, offset } => memory.read(*buffer, *offset..offset + view.layout.extent()),
        Storage::Texture(region) => memory.read_region(region),
    }
}

/// For each expectation, its target before the step if it is to stay unchanged.
pub(super) fn snapshots(step: &PlannedStep, memory: &Memory) -> Result<Vec<Vec<u8>>, Failure> {
    let snapshot = |expectation: &Expectation| {
        if matches!(expectation.reference, Reference::Unchanged) {
            read(&expectation.view, memory)
        } else {
            Ok(Vec::new())
        }
    };
    step.expectations.iter().map(snapshot).collect()
}

/// Judges all of a step's expectations, so that one failure shows everything that differs.
pub(super) fn judge_expectations(
    step: &PlannedStep,
    number: usize,
    before: Vec<Vec<u8>>,
    memory: &Memory,
    draws_pictures: bool,
    context: &mut Context,
) -> Result<(), Failure> {
    let mut all: Option<Failure> = None;
    for (position, (expectation, before)) in step.expectations.iter().zip(before).enumerate() {
        let name = [number.to_string(), expectation.text.clone()];
        let pictures = context.pictures.as_ref().filter(|_| draws_pictures).map(|stem| stem.with(&name));
        let judge = Judge { expectation, number, actual: Vec::new(), case: context.source, pictures };
        let named = |failure| {
            let target = expectation.text.clone();
            let position = step.expectations[..position].iter().filter(|earlier| earlier.text == target).count();
            Failure { expectation: Some(Box::new(FailedExpectation { target, position })), ..failure }
        };
        match (judge.judge(before, memory, context).map_err(named), &mut all) {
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
    number: usize,
    actual: Vec<u8>,
    case: &'a Source,
    /// What the paths of any pictures start with.
    pictures: Option<PathBuf>,
}

impl Judge<'_> {
    fn judge(mut self, before: Vec<u8>, memory: &Memory, context: &mut Context) -> Result<(), Failure> {
        const VACUOUS: &str = "it would equal anything else that was not";
        let Expectation { view, reference, .. } = self.expectation;
        let origin = match reference {
            Reference::Unchanged => " from what it held before".to_owned(),
            Reference::SameAs(other) => format!(" from `{}`", other.name),
            _ => String::new(),
        };
        if let Some(Compared { tally, was_written }) = expect_large::compare(self.expectation, &before, memory)? {
            if matches!(reference, Reference::SameAs(_)) && !was_written {
                return Err(self.unwritten(VACUOUS));
            }
            return tally.difference().map_or(Ok(()), |difference| Err(self.mismatch(difference, &origin)));
        }
        self.actual = read(view, memory)?;
        let expected = match reference {
            Reference::Values(expected) => Cow::Borrowed(expected),
            Reference::Unchanged => Cow::Owned(Expected::exactly(before)),
            Reference::SameAs(other) => {
                self.require_written(VACUOUS)?;
                Cow::Owned(rearranged(read(other, memory)?, other, view))
            }
            Reference::Golden => return self.judge_golden(context),
        };
        self.compare(&expected, &origin)
    }

    fn judge_golden(&self, context: &mut Context) -> Result<(), Failure> {
        let view = &self.expectation.view;
        let picture = view.region().filter(|region| fits_png(region.form));
        let path = context.goldens.path(&[
            &self.number.to_string(),
            &self.expectation.text,
            if picture.is_some() { "png" } else { "txt" },
        ]);
        let judge = |bytes| {
            self.compare(&read_golden(&path, bytes, &view.layout, picture)?, &format!(" from {}", path.display()))
        };
        let render = || {
            self.require_written("there is nothing to bless")?;
            let Some(region) = picture else { return Ok(buffer_text::write(&view.layout, &self.actual).into_bytes()) };
            let pixels = self.actual.chunks(region.form.size()).map(|texel| to_rgba(region.form, texel));
            to_png(pixels, region.size[0]).map_err(|error| Failure::new(Symptom::Invalid, error.to_string()))
        };
        context.goldens.check(&path, judge, render)
    }

    /// Where the target starts in the pattern of the poison.
    fn poison_offset(&self) -> usize {
        match &self.expectation.view.storage {
            Storage::Buffer { offset, .. } => *offset,
            Storage::Texture(region) => region.origin[0] as usize * region.form.size(),
        }
    }

    fn require_written(&self, so: &str) -> Result<(), Failure> {
        let view = &self.expectation.view;
        let is_blank = view.region().map_or_else(
            || {
                // A header may have been given a value.
                let (start, last) = view.layout.trailing_array().unwrap_or((0, &view.layout));
                is_never_written(last, &self.actual[start..], self.poison_offset() + start)
            },
            |region| is_blank(region, &self.actual),
        );
        if is_blank { Err(self.unwritten(so)) } else { Ok(()) }
    }

    fn unwritten(&self, so: &str) -> Failure {
        self.failure(format!("`{}` was never written by step {}, so {so}", self.expectation.text, self.number), &[])
    }

    fn mismatch(&self, Difference { summary, details, values }: Difference, origin: &str) -> Failure {
        Failure {
            differences: values,
            ..self.failure(format!("{summary}{origin} after step {}", self.number), &details)
        }
    }

    fn compare(&self, expected: &Expected, origin: &str) -> Result<(), Failure> {
        let Expectation { view, rule, .. } = self.expectation;
        let (start, layout) = view.compared_layout(rule.unordered);
        let blank = view.region().map(|region| region.form.to_written(poisoned(4 * region.form.stored_size())));
        let is_poison = |at: usize, size: usize| match (view.region(), &blank) {
            (Some(region), Some(blank)) => {
                let texel = &self.actual[at - at % region.form.size()..][..region.form.size()];
                region.form.size() >= 4 && blank.starts_with(texel)
            }
            _ => crate::data::is_poison_around(&self.actual, at, size, self.poison_offset()),
        };
        let comparison = Comparison {
            name: &view.name,
            layout: &layout,
            start,
            rule,
            expected,
            actual: &self.actual,
            is_poison: &is_poison,
        };
        let Some(difference) = comparison.difference() else { return Ok(()) };
        let mut failure = self.mismatch(difference, origin);
        if let Some((region, stem)) = view.region().zip(self.pictures.as_ref()) {
            pictures::write(stem, region, (rule, expected, &self.actual), &mut failure);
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

/// Whether every texel is one that a texture with no contents has. A narrow format has several.
fn is_blank(region: &Region, texels: &[u8]) -> bool {
    let blank = match region.form.format {
        format if format.has_color_aspect() => region.form.to_written(poisoned(4 * region.form.stored_size())),
        _ if !region.starts_blank => Vec::new(),
        format if format.has_depth_aspect() => 1f32.to_le_bytes().to_vec(),
        _ => vec![0],
    };
    let is_blank = |texel: &[u8]| blank.chunks(texel.len()).any(|unwritten| unwritten == texel);
    texels.chunks(region.form.size()).all(is_blank)
}

fn read_golden(path: &Path, bytes: Vec<u8>, layout: &Layout, picture: Option<&Region>) -> Result<Expected, Failure> {
    let unfit =
        |why: String| Failure::new(Symptom::Invalid, format!("the golden file {} will not do: {why}", path.display()));
    match picture {
        Some(region) => {
            Png::open(bytes).and_then(|png| png.texels(region.form, region.size)).map(Expected::exactly).map_err(unfit)
        }
        None => buffer_text::read(&Source::from_bytes(path, bytes).map_err(|error| unfit(error.to_string()))?, layout),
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
