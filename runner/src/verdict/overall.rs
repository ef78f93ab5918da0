//! Bounds on the error of a whole target, for pictures that may differ a little everywhere.

use super::Comparison;
use super::compare::Difference;
use crate::data::Overall;
use crate::vocabulary::Number;

impl Overall {
    pub(super) fn difference(self, comparison: &Comparison) -> Option<Difference> {
        let Comparison { layout, start, rule, expected, actual, .. } = *comparison;
        let channels = layout.within_axes().scalar_count().max(1);
        let channels = if channels == layout.scalar_count() && channels > 4 { 1 } else { channels };
        let mut nth = 0;
        let mut count = 0.0;
        let mut squares = 0.0;
        let mut surplus = vec![[0.0; 256]; channels];
        layout.for_each_scalar(start, &mut |at, scalar| {
            let [wanted, found] = [&expected.bytes[..], actual].map(|bytes| scalar.read(bytes, at));
            if expected.compares(at) && (scalar.is_float() || !rule.spares_integers) {
                let value = |bits| match scalar.number(bits) {
                    Number::Integer(value) => value as f64,
                    Number::Float(value) => value,
                };
                count += 1.0;
                // The difference of two infinities or NaNs is no number, though they are the same.
                if rule.key(scalar, wanted) != rule.key(scalar, found) {
                    squares += (value(wanted) - value(found)).powi(2);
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
            Self::Histogram(bound) => (
                "histogram distance",
                surplus.iter().map(moved).fold(0.0, f64::max) * channels as f64 / count / 256.0,
                bound,
            ),
        };
        (error > bound || error.is_nan()).then(|| Difference {
            summary: format!("`{}` has a {name} of {error:.4}, above {bound:?},", comparison.name),
            details: Vec::new(),
            values: Vec::new(),
        })
    }
}
