//! How far another driver's floats may be from the recorded ones.

use shadecheck_layer::spool::{Capture, Item};

use super::{RecordedCase, Step};
use crate::data::Layout;
use crate::format::Within;
use crate::vocabulary::Scalar;

const USUAL: f64 = 1e-3;
/// For 16-bit floats, and for what the texture units compute.
const COARSE: f64 = 1e-2;
/// About eight steps of a 32-bit float, and two of a 16-bit one.
const FINEST: f64 = 1e-6;
const FINEST_OF_HALVES: f64 = 2e-3;

impl RecordedCase {
    /// For the floats of a target, if it has any.
    pub(super) fn tolerance_for(
        &mut self,
        step: &Step,
        layout: &Layout,
        before: &[u8],
        after: &[u8],
    ) -> Option<Within> {
        let capture = &step.recorded.capture;
        let mut has_halves = capture.pipeline.has_halves;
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
            let usual = if has_halves || filters_texels(capture) { COARSE } else { USUAL };
            below_the_change(&floats).clamp(if has_halves { FINEST_OF_HALVES } else { FINEST }, usual)
        });
        let abs = rounded(rel * small_size(&floats));
        let is_unnoticed = |&[before, after]: &[f64; 2]| (after - before).abs() <= abs + rel * after.abs();
        self.has_an_effect |= !floats.iter().all(is_unnoticed);
        let within = Within { abs: (abs > 0.0).then_some(abs), rel: Some(rel), ..Within::default() };
        (layout.holds_floats() && rel > 0.0).then_some(within)
    }
}

fn filters_texels(capture: &Capture) -> bool {
    let mut items = capture.resources.bindings.iter().flat_map(|binding| &binding.items);
    items.any(|item| matches!(item, Item::Sampler(_) | Item::Image(_, Some(_))))
        || capture.resources.images.iter().any(|image| image.format.ends_with("srgb"))
}

fn rounded(number: f64) -> f64 {
    format!("{number:.1e}").parse().unwrap_or(number)
}

/// A tenth of the median relative change, so that a small update in place is still judged. Each pair is before and after.
fn below_the_change(floats: &[[f64; 2]]) -> f64 {
    let changed = floats.iter().filter(|[before, after]| before != after);
    let mut changes: Vec<f64> = changed.map(|[before, after]| ((after - before) / after).abs()).collect();
    changes.sort_by(f64::total_cmp);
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
