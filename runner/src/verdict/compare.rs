//! Comparing a target's values with their reference, and saying how they differ.

use super::unordered::unpaired;
use super::{Origin, Tally, Unwritten};
use crate::base::ValueDifference;
use crate::data::{Expected, Layout, Rule, to_toml};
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

fn remark_on(origin: &Origin) -> String {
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

    pub fn difference(&self) -> Option<Difference> {
        let wants_equal_values = self.rule.relation == Relation::Equal && self.rule.overall.is_none();
        let equal_bytes_pass = !self.rule.could_pass_the_poison() || (wants_equal_values && self.unwritten.is_empty());
        if equal_bytes_pass && self.expected.bytes == self.actual {
            return None;
        }
        if let Some(overall) = self.rule.overall {
            return self.among_integers().or_else(|| {
                let tally = Tally::thorough().with(self, 0..self.actual.len());
                let summary = overall.objection(self, &tally)?;
                Some(Difference {
                    summary,
                    count: tally.differing,
                    details: tally.overview(),
                    values: Vec::new(),
                    worst: tally.worst(),
                })
            });
        }
        match self.layout.main_sequence().filter(|_| self.rule.unordered) {
            Some((start, _)) => self.in_order(self.start + start).or_else(|| self.in_any_order()),
            None => self.in_order(usize::MAX),
        }
    }

    /// A bound on the whole is meant for the floats, where there are any.
    fn among_integers(&self) -> Option<Difference> {
        self.rule.spares_integers.then(|| Tally::of_integers().with(self, 0..self.actual.len()).difference()).flatten()
    }

    /// Compares the values that lie before `end`.
    fn in_order(&self, end: usize) -> Option<Difference> {
        let all = 0..end.min(self.actual.len());
        if !Tally::default().with(self, all.clone()).has_misses() {
            return None;
        }
        Tally::thorough().with(self, all).difference()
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

    fn in_any_order(&self) -> Option<Difference> {
        let (start, sequence) = self.layout.main_sequence()?;
        let start = self.start + start;
        let (missing, surplus) = unpaired(self, start, sequence, SHOWN + 1);
        if missing.is_empty() {
            return None;
        }
        let place = |index: usize| start + index * sequence.stride;
        let mut details = Vec::new();
        for &index in missing.iter().take(SHOWN) {
            let value = to_toml(&sequence.element, &self.expected.bytes, place(index));
            details.push(format!("nothing in {} is {value}{}", self.name, self.rule.describe()));
        }
        for &index in surplus.iter().take(SHOWN) {
            let scalars = sequence.element.scalars();
            let origins: Option<Vec<_>> = scalars.iter().map(|(at, _)| self.origin(place(index) + at)).collect();
            let remark = origins.and_then(|all| all.first().copied()).map_or("not expected".to_owned(), remark_on);
            let value = to_toml(&sequence.element, self.actual, place(index));
            details.push(format!("{}[{}] is {value}: {remark}", self.name, sequence.first + index));
        }
        let count = if missing.len() > SHOWN { format!("over {SHOWN}") } else { missing.len().to_string() };
        let verb = if missing.len() == 1 { "is" } else { "are" };
        let summary = format!("{count} of {} unordered elements {verb} missing", sequence.len);
        Some(Difference { summary, count: missing.len(), details, values: Vec::new(), worst: None })
    }
}
