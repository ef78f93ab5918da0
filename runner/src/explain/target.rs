//! Choosing the value to explain.

use shadecheck_instrument::replay::Spot;

use super::history::{History, read_pair};
use super::parts::Value;
use super::planned::Planned;
use crate::base::{At, Failure, Symptom};
use crate::data::Poison;
use crate::format::{Part, Target};
use crate::plan::{Expectation, Storage, View};

/// An integer that differs at all counts as differing by this share of its range.
const LEAST_SHARE_OF_AN_INTEGER: f64 = 1e-3;

/// Up to this share of its range, a difference in a texture may be from filtering and blending.
const ROUNDING_SHARE: f64 = 1.0 / 32.0;

/// A value, as it is after a step.
#[derive(Clone, Copy)]
pub(super) struct Chosen {
    pub value: Value,
    pub step: usize,
}

/// What `--at` names: a part of a resource, or of each of its texels one channel.
pub(super) struct Selection {
    view: View,
    channel: Option<usize>,
}

impl Selection {
    pub fn parse(text: &str, planned: &Planned) -> Result<Self, Failure> {
        let invalid = |message: String| Failure::new(Symptom::Invalid, format!("--at {text}: {message}"));
        let mut target = Target::parse(&At { value: text.to_owned(), span: 0..0 }).map_err(|it| invalid(it.message))?;
        let is_a_texture = planned.plan.resources.textures.iter().any(|texture| texture.name == target.resource.value);
        let channel = match target.parts.last() {
            Some(Part::Member(name)) if is_a_texture => ["r", "g", "b", "a"].iter().position(|own| own == name),
            _ => None,
        };
        target.parts.truncate(target.parts.len() - usize::from(channel.is_some()));
        let view =
            View::of(planned.plan.case, &target, None, &planned.plan.resources).map_err(|it| invalid(it.message))?;
        match channel.zip(view.region()) {
            Some((channel, region)) if channel >= region.form.channels => {
                Err(invalid("the texture has no such channel".into()))
            }
            _ => Ok(Self { view, channel }),
        }
    }

    fn whole(view: &View) -> Self {
        Self { view: view.clone(), channel: None }
    }

    fn has(&self, byte: usize) -> bool {
        let channel_at = self.view.region().map(|region| byte % region.form.size() / region.form.scalar.size());
        self.channel.is_none_or(|channel| channel_at == Some(channel))
    }

    fn first(&self, planned: &Planned) -> Option<Value> {
        let mut first = None;
        self.view.layout.for_each_run(0, 0, &(0..self.view.layout.extent()), &mut |run| {
            first = first.or_else(|| run.bytes.step_by(run.scalar.size()).find(|&byte| self.has(byte)));
        });
        planned.parts.value_in(&self.view, first?)
    }

    /// Whether `value` is one of those selected.
    fn holds(&self, value: Value, planned: &Planned) -> bool {
        match (&self.view.storage, planned.parts.spot(value)) {
            (Storage::Buffer { buffer, offset }, _) => {
                buffer.0 == value.part && (*offset..offset + self.view.layout.extent()).contains(&value.offset)
            }
            (Storage::Texture(region), Spot::Texel { at, channel, .. }) => {
                self.first(planned).is_some_and(|first| first.part == value.part)
                    && (0..3)
                        .all(|axis| (region.origin[axis]..region.origin[axis] + region.size[axis]).contains(&at[axis]))
                    && self.channel.is_none_or(|own| own == channel as usize)
            }
            (Storage::Texture(_), _) => false,
        }
    }
}

/// The values that a test has found wrong.
pub(super) struct Failing<'a> {
    pub step: usize,
    view: &'a View,
    /// The worst first, each with what was expected.
    pub values: Vec<(Value, String)>,
    /// If so, any one of them may be among those that are allowed.
    pub has_outliers: bool,
}

impl<'a> Failing<'a> {
    pub fn of(failure: &Failure, planned: &Planned<'a>) -> Option<Self> {
        let failed = failure.expectation.as_deref().filter(|_| failure.symptom == Symptom::Mismatch)?;
        let mut alike = planned.step(failed.step).expectations.iter().filter(|it| it.text == failed.target);
        let Expectation { view, rule, .. } = alike.nth(failed.position)?;
        let listed = failed.wrong_bytes.iter().map(|bytes| bytes.start).zip(&failure.differences);
        let all = failed.worst_byte.zip(failure.worst.as_deref()).into_iter().chain(listed);
        let values =
            all.filter_map(|(byte, it)| Some((planned.parts.value_in(view, byte)?, it.expected.clone()))).collect();
        Some(Self { step: failed.step, view, values, has_outliers: rule.outliers > 0 })
    }
}

/// With two histories, a value in which they differ if there is one. Absent if nothing points to any value.
pub(super) fn choose(
    histories: &[History],
    last: usize,
    selection: Option<&Selection>,
    failing: Option<&Failing>,
) -> Result<Option<Chosen>, Failure> {
    let planned = histories[0].side(1).planned;
    let wrong = failing.iter().flat_map(|failing| &failing.values).map(|&(value, _)| value);
    let wrong: Vec<Value> = wrong.filter(|&value| selection.is_none_or(|it| it.holds(value, planned))).collect();
    let of_expectation = failing.map(|failing| Selection::whole(failing.view));
    let Some(selection) = selection.or(of_expectation.as_ref()) else { return worst_anywhere(histories, last) };
    let mut differing = None;
    for &value in wrong.iter().rev() {
        let [bad, good] = read_pair(histories, value, last)?;
        differing = (value.distance(bad, good) > 0.0).then_some(value).or(differing);
    }
    let first = selection.first(planned);
    if let (None, Some(first)) = (differing, first) {
        differing =
            worst_in(histories, last, first.part, &|value| selection.holds(value, planned))?.map(|(value, _)| value);
    }
    Ok(differing.or(wrong.first().copied()).or(first).map(|value| Chosen { value, step: last }))
}

/// The latest step after which anything differs, and at best what that step expects. A part that differs between two runs of the good side is the last resort.
fn worst_anywhere(histories: &[History], last: usize) -> Result<Option<Chosen>, Failure> {
    let [bad, good] = histories else { return Ok(None) };
    let Some(last_differing) = (1..=last).rfind(|&step| bad.states[step] != good.states[step]) else { return Ok(None) };
    let mut repeated = vec![good.states[0].clone()];
    for step in 1..=last_differing {
        repeated.push(good.side(step).repeat(&repeated[step - 1])?);
    }
    for step in (1..=last_differing).rev() {
        let mut found = Vec::new();
        for (&part, key) in
            good.states[step].contents.iter().filter(|&(part, key)| bad.states[step].contents.get(part) != Some(key))
        {
            let is_stable = repeated[step].contents.get(&part) == Some(key);
            let planned = good.side(step).planned;
            let mut targets =
                planned.step(step).expectations.iter().filter_map(|it| planned.parts.value_in(&it.view, 0));
            let is_expected = targets.any(|first| first.part == part);
            found.extend(
                worst_in(histories, step, part, &|_| true)?
                    .map(|(value, share)| ((is_stable, is_expected, share), value)),
            );
        }
        if let Some((_, value)) = found.into_iter().reduce(|best, other| if other.0 > best.0 { other } else { best }) {
            return Ok(Some(Chosen { value, step }));
        }
    }
    Ok(None)
}

/// Of what `step` may write, the value that differs most after it.
pub(super) fn worst_written_by(histories: &[History], step: usize) -> Result<Option<Chosen>, Failure> {
    let mut found = Vec::new();
    for part in histories[0].side(step).planned.written_by(step) {
        found.extend(worst_in(histories, step, part, &|_| true)?);
    }
    Ok(found.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(value, _)| Chosen { value, step }))
}

/// With its difference as a share of the part's largest value, so that noise near zero does not win.
fn worst_in(
    histories: &[History],
    step: usize,
    part: usize,
    is_selected: &dyn Fn(Value) -> bool,
) -> Result<Option<(Value, f64)>, Failure> {
    let [bad, good] = histories else { return Ok(None) };
    let planned = bad.side(1).planned;
    let [bad, good] = [planned.contents(&bad.states[step], part)?, planned.contents(&good.states[step], part)?];
    let (mut worst, mut worst_of_an_area, mut largest) = (None, None, f64::MIN_POSITIVE);
    let distance_of =
        |value: Value| value.distance(value.scalar.read(&bad, value.offset), value.scalar.read(&good, value.offset));
    planned.parts.views[part].layout.for_each_scalar(0, &mut |offset, scalar| {
        let value = Value { part, offset, scalar };
        let magnitude = scalar.number(scalar.read(&good, offset)).as_float().abs();
        if magnitude > largest && magnitude.is_finite() && !Poison::Usual.fills(&good[value.bytes()], offset) {
            largest = magnitude;
        }
        let distance = distance_of(value);
        let exceeds = |known: Option<(Value, f64)>, distance: f64| distance > known.map_or(0.0, |(_, known)| known);
        if exceeds(worst, distance) && is_selected(value) {
            worst = Some((value, distance));
        }
        if exceeds(worst_of_an_area, distance)
            && let Some(square) = square_from(value, planned).filter(|_| is_selected(value))
        {
            let least = square.map(distance_of).into_iter().fold(distance, f64::min);
            worst_of_an_area = if exceeds(worst_of_an_area, least) { Some((value, least)) } else { worst_of_an_area };
        }
    });
    // Right drivers differ most along edges, and hardly within an area.
    let is_telling =
        |&(value, distance): &(Value, f64)| distance > ROUNDING_SHARE * planned.parts.unit(value).unwrap_or(largest);
    let worst = worst_of_an_area.filter(is_telling).or(worst);
    Ok(worst.map(|(value, distance)| match planned.parts.unit(value) {
        Some(unit) => (value, distance / unit),
        None if value.scalar.is_float() => (value, distance / largest),
        None => (value, (distance / largest).max(LEAST_SHARE_OF_AN_INTEGER)),
    }))
}

/// The same channel of the three texels that make a square with this one, if it is of a texture and they are there.
fn square_from(value: Value, planned: &Planned) -> Option<[Value; 3]> {
    let Spot::Texel { at: [x, y, layer], channel, .. } = planned.parts.spot(value) else { return None };
    let beside = |across, down| planned.parts.channel(value.part, [x + across, y + down, layer], channel);
    Some([beside(1, 0)?, beside(0, 1)?, beside(1, 1)?])
}
