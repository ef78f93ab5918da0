//! Bounds on the error of a whole target, for pictures that may differ a little everywhere.

use super::{Comparison, Tally};
use crate::data::Overall;

impl Overall {
    /// What is wrong, as the start of a sentence. `tally` is that of an exact comparison.
    pub(super) fn objection(self, comparison: &Comparison, tally: &Tally) -> Option<String> {
        if let (Self::Nmse(_), Some(unwritten)) = (self, &tally.unwritten) {
            return Some(format!("{unwritten},"));
        }
        let Comparison { ref layout, start, rule, expected, actual, .. } = *comparison;
        let channels = layout.within_axes().scalar_count().max(1);
        let channels = if channels == layout.scalar_count() && channels > 4 { 1 } else { channels };
        let mut nth = 0;
        let mut count = 0.0;
        let mut squares = 0.0;
        let mut reference_squares = 0.0;
        let mut surplus = vec![[0.0; 256]; channels];
        layout.for_each_scalar(start, &mut |at, scalar| {
            let [wanted, found] = [&expected.bytes[..], actual].map(|bytes| scalar.read(bytes, at));
            if expected.compares(at) && (scalar.is_float() || !rule.spares_integers) {
                let reference = scalar.number(wanted).as_float();
                // An infinite one would excuse any error.
                reference_squares += if reference.is_finite() { reference * reference } else { 0.0 };
                count += 1.0;
                // The difference of two infinities or NaNs is no number, though they are the same.
                if rule.key(scalar, wanted) != rule.key(scalar, found) {
                    squares += scalar.distance(wanted, found).powi(2);
                }
                surplus[nth % channels][wanted as usize % 256] += 1.0;
                surplus[nth % channels][found as usize % 256] -= 1.0;
            }
            nth += 1;
        });
        let moved = |bins: &[f64; 256]| {
            bins.iter().scan(0.0, |carried, bin| Some(std::mem::replace(carried, *carried + bin).abs())).sum::<f64>()
        };
        let (name, error, bound) = match self {
            Self::Rmse(bound) => ("root mean square error", f64::sqrt(squares / f64::max(count, 1.0)), bound),
            Self::Nmse(bound) => {
                let error: f64 = if squares == 0.0 { 0.0 } else { squares / reference_squares };
                let words = format!("`{}` has an NMSE of {error:.3e}, above {bound:?},", comparison.name);
                return (error > bound || error.is_nan() || (squares > 0.0 && reference_squares.is_infinite()))
                    .then_some(words);
            }
            Self::Histogram(bound) => (
                "histogram distance",
                surplus.iter().map(moved).fold(0.0, f64::max) * channels as f64 / count / 256.0,
                bound,
            ),
        };
        (error > bound || error.is_nan())
            .then(|| format!("`{}` has a {name} of {error:.4}, above {bound:?},", comparison.name))
    }
}
