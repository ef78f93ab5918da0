//! How far another driver's values may be from the recorded ones.

use std::ops::Range;

use itertools::Itertools;

use super::prepared::Prepared;
use super::written::RecordedCase;
use crate::data::{Layout, Rule, TexelForm, Tolerance};
use crate::format::{Expectation, Within};
use crate::verdict::{differing_texels, texels_beyond_edges};
use crate::vocabulary::Scalar;

const USUAL: f64 = 1e-3;
/// For 16-bit floats, and for what the texture units compute.
const COARSE: f64 = 1e-2;
/// About eight steps of a 32-bit float, and two of a 16-bit one.
const FINEST: f64 = 1e-6;
const FINEST_OF_HALVES: f64 = 2e-3;
/// Of a colour's whole range. Filtering and blending each round once.
const COLOR_STEPS: f64 = 2.0 / 255.0;
/// The share of a picture's changed texels that may be anything, as where two surfaces meet or a triangle is under a pixel wide.
const OUTLIER_SHARE: f64 = 0.02;
/// Less, since a frame has small objects beside large ones.
const OUTLIER_SHARE_OF_A_FRAME: f64 = 0.0025;

impl RecordedCase {
    /// For the floats of a target, if it has any.
    pub(super) fn tolerance_for(
        &mut self,
        step: &Prepared,
        layout: &Layout,
        before: &[u8],
        after: &[u8],
    ) -> Option<Within> {
        let mut has_halves =
            step.operation.work.program().iter().flat_map(|it| &it.stages).any(|stage| stage.has_halves);
        let mut floats = Vec::new();
        layout.for_each_scalar(0, &mut |at, scalar| {
            has_halves |= scalar == Scalar::F16;
            let bits = [before, after].map(|bytes| scalar.read(bytes, at));
            let values = bits.map(|bits| scalar.number(bits).as_float());
            match scalar.is_float() && values[1].is_finite() {
                true => floats.push(values),
                false => self.has_an_effect |= bits[0] != bits[1],
            }
        });
        let rel = self.tolerance.unwrap_or_else(|| {
            let usual = if has_halves || step.filters_texels() { COARSE } else { USUAL };
            below_the_change(&floats).clamp(if has_halves { FINEST_OF_HALVES } else { FINEST }, usual)
        });
        let abs = rounded(rel * small_size(&floats));
        let is_unnoticed = |&[before, after]: &[f64; 2]| (after - before).abs() <= abs + rel * after.abs();
        self.has_an_effect |= !floats.iter().all(is_unnoticed);
        let within = Within { abs: (abs > 0.0).then_some(abs), rel: Some(rel), ..Within::default() };
        (layout.holds_floats() && rel > 0.0).then_some(within)
    }

    /// For texels that a dispatch stores, as a case writes them.
    pub(super) fn for_stored_texels(
        &mut self,
        step: &Prepared,
        form: TexelForm,
        [before, after]: [&[u8]; 2],
    ) -> Expectation {
        let of_floats = self.tolerance_for(step, &Layout::packed(form.scalar).fitted_to(after.len()), before, after);
        // A driver may round to either of the two nearest steps.
        let is_rounded = form.unit(0).is_some() && self.tolerance != Some(0.0);
        Expectation {
            within: of_floats.or(is_rounded.then(|| Within { abs: Some(1.0), ..Within::default() })),
            ..Default::default()
        }
    }

    /// For texels that are drawn. In a frame's picture, those count as changed that differ from the commonest, which is the background.
    pub(super) fn for_a_picture(
        &mut self,
        (form, size): (TexelForm, [u32; 3]),
        [untouched, after]: [&[u8]; 2],
        is_of_a_frame: bool,
    ) -> Expectation {
        let texels = || after.chunks(form.size());
        let background =
            || texels().counts().into_iter().max_by_key(|&(texel, count)| (count, texel)).unwrap_or_default().0;
        let before = if is_of_a_frame { &background().repeat(texels().len()) } else { untouched };
        if self.tolerance == Some(0.0) {
            self.has_an_effect |= untouched != after;
            return Expectation::default();
        }
        let values =
            |own: Range<usize>| form.values(&before[own.clone()]).zip(form.values(&after[own])).map(<[f64; 2]>::from);
        let changed = differing_texels([before, after], (form, size)).flat_map(values).collect_vec();
        let floats = changed.iter().copied().filter(|[_, after]| after.is_finite()).collect_vec();
        let (abs, rel) = match form.unit(0) {
            Some(unit) => ((unit * COLOR_STEPS).round().max(1.0), 0.0),
            None if form.format.has_depth_aspect() => (
                form.depth_step().map_or(FINEST, |step| rounded(2.0 * step).max(FINEST)),
                below_the_change(&floats).min(USUAL),
            ),
            None if form.scalar.is_float() => {
                let sizes = floats.iter().map(|[_, after]| after.abs()).sorted_by(f64::total_cmp).collect_vec();
                (
                    rounded(COLOR_STEPS * sizes.get(sizes.len() / 2).map_or(0.0, |median| median.min(1.0))),
                    self.tolerance.unwrap_or(COARSE),
                )
            }
            None => (0.0, 0.0),
        };
        let is_noticed = |[before, after]: &[f64; 2]| (after - before).abs() > abs.max(rel * after.abs());
        let noticed = changed.chunks(form.channels).filter(|texel| texel.iter().any(is_noticed)).count();
        let [abs, rel] = [abs, rel].map(|bound| (bound > 0.0).then_some(bound));
        let rule = Rule { within: Some(Tolerance { abs, rel, ulp: None }), edges: 1, ..Rule::default() };
        let share = if is_of_a_frame { OUTLIER_SHARE_OF_A_FRAME } else { OUTLIER_SHARE };
        let most_outliers = (noticed as f64 * share) as usize;
        let missed_by_doing_nothing = texels_beyond_edges(after, untouched, (form, size), &rule, 2 * most_outliers + 1);
        self.has_an_effect |= missed_by_doing_nothing > 0;
        let outliers = most_outliers.min(missed_by_doing_nothing / 2);
        Expectation {
            within: Some(Within { abs, rel, edges: Some(1), ..Within::default() }),
            outliers: (outliers > 0).then(|| (outliers as u64).into()),
            ..Expectation::default()
        }
    }
}

fn rounded(number: f64) -> f64 {
    format!("{number:.1e}").parse().unwrap_or(number)
}

/// A tenth of the median relative change, so that a small update in place is still judged. Each pair is before and after.
fn below_the_change(floats: &[[f64; 2]]) -> f64 {
    let changed = floats.iter().filter(|[before, after]| before != after);
    let mut changes: Vec<f64> = changed.map(|[before, after]| ((after - before) / after).abs()).collect();
    changes.sort_unstable_by(f64::total_cmp);
    changes.get(changes.len() / 2).map_or(f64::INFINITY, |median| rounded(median.min(1.0) / 10.0))
}

/// The lower quartile of the distinct sizes that were written. A mask is huge and may be most values, but is one size.
fn small_size(floats: &[[f64; 2]]) -> f64 {
    let changes_any = floats.iter().any(|[before, after]| before != after);
    // A zero that was written over a zero cannot be told from one that was left.
    let written = floats.iter().filter(|[before, after]| before != after || *after == 0.0 || !changes_any);
    let mut sizes: Vec<f64> = written.map(|[_, after]| after.abs()).collect();
    sizes.sort_by(f64::total_cmp);
    sizes.dedup();
    sizes.get(sizes.len().saturating_sub(1) / 4).copied().unwrap_or(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mask_does_not_widen_the_tolerance() {
        let masked = [0.0, f64::from(f32::MIN)];
        assert_eq!(small_size(&[masked, masked, masked, [0.0, 0.5], masked]), 0.5);
        assert_eq!(small_size(&[masked, masked, masked, [0.0, 0.0]]), 0.0);
    }

    #[test]
    fn what_is_left_unwritten_does_not_either() {
        assert_eq!(small_size(&[[1e9; 2], [2e9; 2], [3e9; 2], [4e9; 2], [0.0, -2.0]]), 2.0);
    }

    #[test]
    fn a_small_update_is_ten_times_its_tolerance() {
        assert_eq!(below_the_change(&[[1.0001, 1.0], [2.0002, 2.0], [7.0, 7.0]]), 1e-5);
    }
}
