//! A target beside its reference: whether one value differs, and saying how.

use super::{Origin, Unwritten};
use crate::base::ValueDifference;
use crate::data::{Expected, Layout, Rule};
use crate::plan::Expectation;
use crate::vocabulary::{Relation, Scalar};

/// How many differing values a failure lists.
pub(super) const SHOWN: usize = 8;

/// One target beside its reference. Both start at the target's first byte.
pub(crate) struct Comparison<'a> {
    /// The path of the target, which those of its values start with.
    pub name: &'a str,
    pub layout: Layout,
    /// Where `layout` starts in both.
    pub start: usize,
    pub rule: &'a Rule,
    pub expected: &'a Expected,
    pub actual: &'a [u8],
    /// Of the whole target.
    pub unwritten: &'a Unwritten,
    /// Where `actual` starts in the target, if it is only a piece.
    pub piece_start: usize,
}

/// How a target differs from its reference.
pub(crate) struct Difference {
    /// Such as `1 of 128 values differs`.
    pub summary: String,
    /// How many values, or unordered elements, differ.
    pub count: usize,
    pub details: Vec<String>,
    pub values: Vec<ValueDifference>,
    /// The value that differs most.
    pub worst: Option<ValueDifference>,
}

pub(super) fn remark_on(origin: &Origin) -> String {
    match origin {
        Origin::NeverWritten => "never written".to_owned(),
        Origin::TakenFrom(_) => format!("it {}", origin.predicate()),
    }
}

impl<'a> Comparison<'a> {
    /// For the whole target of `expectation`.
    pub fn of(
        expectation: &'a Expectation,
        expected: &'a Expected,
        actual: &'a [u8],
        unwritten: &'a Unwritten,
    ) -> Self {
        let Expectation { view, rule, .. } = expectation;
        let (start, layout) = view.compared_layout(rule.unordered);
        Self { name: &view.name, layout, start, rule, expected, actual, unwritten, piece_start: 0 }
    }

    /// Why the value at this place in `actual` is the poison, if no step gave it.
    pub(super) fn origin(&self, at: usize) -> Option<&Origin> {
        self.unwritten.origin(self.piece_start + at)
    }

    pub(super) fn differs(&self, at: usize, scalar: Scalar) -> bool {
        // The poison is greater than, or different from, most things.
        let passes_unwritten = self.rule.relation != Relation::Equal && self.origin(at).is_some();
        passes_unwritten
            || !self.rule.matches(scalar, scalar.read(&self.expected.bytes, at), scalar.read(self.actual, at))
    }

    pub(super) fn describe(&self, nth: usize, at: usize, scalar: Scalar) -> ValueDifference {
        let expected = scalar.read(&self.expected.bytes, at);
        let actual = scalar.read(self.actual, at);
        let both = |bits| format!("{} ({})", scalar.decimal_text(bits), scalar.hex_text(bits));
        let origin = self.origin(at);
        let never_written = origin == Some(&Origin::NeverWritten);
        let remark = origin.map(remark_on).or_else(|| self.rule.describe_distance(scalar, expected, actual));
        let remark = remark.map(|remark| format!(": {remark}")).unwrap_or_default();
        ValueDifference {
            at: format!("{}{}", self.name, self.layout.path_to(nth)),
            expected: format!("{}{}{}", self.rule.relation.words(), both(expected), self.rule.describe()),
            actual: both(actual) + &remark,
            never_written,
            bytes: self.piece_start + at..self.piece_start + at + scalar.size(),
        }
    }
}
