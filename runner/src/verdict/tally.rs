//! A comparison value by value: how many miss, which is worst, and how far all are off.

use std::ops::Range;

use super::compare::{Comparison, Difference, SHOWN};
use crate::base::ValueDifference;
use crate::data::{Layout, Overall, ScalarRun, Shape};
use crate::vocabulary::Scalar;

/// By default it is quick, and skips over the values that surely match.
#[derive(Default)]
pub(crate) struct Tally {
    /// It measures the error of those too, as a failure's message needs.
    is_thorough: bool,
    passes_over_floats: bool,
    compared: usize,
    pub(super) differing: usize,
    /// Those that differ most, the worst first. Of equal ones the earlier comes first.
    worst: Vec<Miss<ValueDifference>>,
    /// In a texture, the texels with a value that differs, and the latest of them.
    texels: Option<(usize, usize)>,
    outliers_allowed: u64,
    /// Whether a value that differs is a NaN or was never written, or should be a NaN.
    has_no_number: bool,
    /// Says which is the first value that counts and that no step gave.
    pub(super) unwritten: Option<String>,
    /// Of the values that are written, and finite beside a finite reference.
    squared_errors: f64,
    measured: usize,
}

struct Miss<T> {
    error: f64,
    value: T,
}

fn keep_if_among_worst<T>(worst: &mut Vec<Miss<T>>, miss: Miss<T>) {
    worst.insert(worst.partition_point(|kept| kept.error >= miss.error), miss);
    worst.truncate(SHOWN);
}

impl Tally {
    pub fn thorough() -> Self {
        Self { is_thorough: true, ..Self::default() }
    }

    pub(super) fn of_integers() -> Self {
        Self { passes_over_floats: true, ..Self::thorough() }
    }

    pub(super) fn with(mut self, comparison: &Comparison, piece: Range<usize>) -> Self {
        self.add(comparison, piece);
        self
    }

    pub fn has_misses(&self) -> bool {
        self.differing > 0
    }

    /// Compares the values in `piece` of the target, which is where the comparison's bytes start.
    pub fn add(&mut self, comparison: &Comparison, piece: Range<usize>) {
        let Comparison { ref layout, start, rule, expected, actual, .. } = *comparison;
        self.outliers_allowed = rule.outliers;
        let is_texture = matches!(layout, Layout::Sequence(rows) if rows.shape == Shape::Axis);
        let channels = layout.within_axes().scalar_count();
        // The worst are described once for the piece, since each value may be worse than the last.
        let mut worst = Vec::new();
        layout.for_each_run(start, 0, &piece, &mut |ScalarRun { nth, scalar, bytes }| {
            if self.passes_over_floats && scalar.is_float() {
                return;
            }
            let own = bytes.start - piece.start..bytes.end - piece.start;
            if !self.is_thorough
                && expected.compares_everything()
                && rule.surely_matches(scalar, &expected.bytes[own.clone()], &actual[own.clone()])
            {
                self.compared += own.len() / scalar.size();
                return;
            }
            for (nth, at) in (nth..).zip(own.step_by(scalar.size())).filter(|&(_, at)| expected.compares(at)) {
                let Some(error) = self.add_value(comparison, nth, at, scalar) else { continue };
                keep_if_among_worst(&mut worst, Miss { error, value: (nth, at, scalar) });
                if is_texture && self.texels.is_none_or(|(_, latest)| latest != nth / channels) {
                    self.texels = Some((self.texels.map_or(1, |(count, _)| count + 1), nth / channels));
                }
            }
        });
        for Miss { error, value: (nth, at, scalar) } in worst {
            keep_if_among_worst(&mut self.worst, Miss { error, value: comparison.describe(nth, at, scalar) });
        }
    }

    /// Gives its error if it differs: infinite if it is no number.
    fn add_value(&mut self, comparison: &Comparison, nth: usize, at: usize, scalar: Scalar) -> Option<f64> {
        let [wanted, found] = [&comparison.expected.bytes[..], comparison.actual].map(|bytes| scalar.read(bytes, at));
        let error = scalar.distance(wanted, found);
        let differs = comparison.differs(at, scalar);
        // The poison is so large that in a reference it would excuse any error.
        let matters = differs || matches!(comparison.rule.overall, Some(Overall::Nmse(_)));
        let origin = comparison.origin(at).filter(|_| matters);
        let is_unwritten = origin.is_some();
        if let (Some(origin), None) = (origin, &self.unwritten) {
            self.unwritten = Some(format!("`{}` {}", comparison.describe(nth, at, scalar).at, origin.predicate()));
        }
        self.compared += 1;
        if error.is_finite() && !is_unwritten {
            self.squared_errors += error * error;
            self.measured += 1;
        }
        if !differs {
            return None;
        }
        self.differing += 1;
        let is_no_number = is_unwritten || error.is_nan();
        self.has_no_number |= is_no_number;
        Some(if is_no_number { f64::INFINITY } else { error })
    }

    fn count(&self) -> String {
        let noun = if self.compared == 1 { "value" } else { "values" };
        let verb = if self.differing == 1 { "differs" } else { "differ" };
        format!("{} of {} {noun} {verb}", self.differing, self.compared)
    }

    /// The figures by which a tolerance is chosen.
    fn figures(&self) -> Vec<String> {
        let worst = self.worst.first().map(|Miss { error, value }| {
            let by = if error.is_finite() && !value.actual.contains("off by") {
                format!(", off by {error:.3e}")
            } else {
                String::new()
            };
            format!("the worst is {}: got {}{by}", value.at, value.actual)
        });
        let part = if self.measured < self.compared {
            format!(" of the {} that are written and finite", self.measured)
        } else {
            String::new()
        };
        let rmse = (self.measured > 0)
            .then(|| format!("the RMSE{part} is {:.3e}", (self.squared_errors / self.measured as f64).sqrt()));
        let texels = self.texels.map(|(count, _)| format!("texels that differ: {count}"));
        texels.into_iter().chain(worst).chain(rmse).collect()
    }

    pub(super) fn worst(&self) -> Option<ValueDifference> {
        self.worst.first().map(|miss| miss.value.clone())
    }

    /// For a failed bound on the whole, which lists no values.
    pub(super) fn overview(&self) -> Vec<String> {
        [vec![self.count()], self.figures()].concat()
    }

    pub fn difference(self) -> Option<Difference> {
        let misses = self.texels.map_or(self.differing, |(count, _)| count) as u64;
        if misses <= self.outliers_allowed && !self.has_no_number {
            return None;
        }
        let rows: Vec<ValueDifference> = self.worst.iter().map(|miss| miss.value.clone()).collect();
        let width = rows.iter().map(|row| row.at.chars().count()).max()?;
        let line = |row: &ValueDifference| format!("{:width$}   expected {}, got {}", row.at, row.expected, row.actual);
        let mut details: Vec<String> = rows.iter().map(line).collect();
        details.extend((self.differing > SHOWN).then(|| format!("and {} more", self.differing - SHOWN)));
        details.extend(self.figures());
        match self.outliers_allowed {
            0 => {}
            _ if self.has_no_number => {
                details.push("a NaN, or a value that was never written, is no outlier".to_owned())
            }
            allowed => details.push(format!("`outliers` allows {allowed}")),
        }
        Some(Difference { summary: self.count(), count: self.differing, worst: self.worst(), details, values: rows })
    }
}
