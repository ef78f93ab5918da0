//! Comparing a target's values with their reference, and saying how they differ.

use std::ops::Range;

use super::unordered::unpaired;
use crate::base::ValueDifference;
use crate::data::{Expected, Layout, Rule, ScalarRun, to_toml};
use crate::vocabulary::{Relation, Scalar};

/// How many differing values a failure lists.
const SHOWN: usize = 8;

/// One target beside its reference. Both start at the target's first byte.
pub(crate) struct Comparison<'a> {
    /// The path of the target, which those of its values start with.
    pub name: &'a str,
    pub layout: &'a Layout,
    /// Where `layout` starts in both.
    pub start: usize,
    pub rule: &'a Rule,
    pub expected: &'a Expected,
    pub actual: &'a [u8],
    /// Whether this many bytes at this place in `actual` were never written.
    pub is_poison: &'a dyn Fn(usize, usize) -> bool,
}

/// How a target differs from its reference.
pub(crate) struct Difference {
    /// Such as `1 of 128 values differs`.
    pub summary: String,
    pub details: Vec<String>,
    pub values: Vec<ValueDifference>,
}

/// A comparison value by value, so far.
#[derive(Default)]
pub(crate) struct Tally {
    compared: usize,
    differing: usize,
    rows: Vec<ValueDifference>,
    passes_over_floats: bool,
}

impl Tally {
    /// Compares the values in `piece` of the target, which is where the comparison's bytes start.
    pub fn add(&mut self, comparison: &Comparison, piece: Range<usize>) {
        let Comparison { layout, start, rule, expected, actual, .. } = *comparison;
        layout.for_each_run(start, 0, &piece, &mut |ScalarRun { nth, scalar, bytes }| {
            if self.passes_over_floats && scalar.is_float() {
                return;
            }
            let own = bytes.start - piece.start..bytes.end - piece.start;
            if expected.compares_everything()
                && rule.surely_matches(scalar, &expected.bytes[own.clone()], &actual[own.clone()])
            {
                self.compared += own.len() / scalar.size();
                return;
            }
            for (nth, at) in (nth..).zip(own.step_by(scalar.size())).filter(|&(_, at)| expected.compares(at)) {
                self.compared += 1;
                if comparison.differs(at, scalar) {
                    self.differing += 1;
                    self.rows.extend((self.rows.len() < SHOWN).then(|| comparison.describe(nth, at, scalar)));
                }
            }
        });
    }

    pub fn difference(self) -> Option<Difference> {
        let Self { compared, differing, rows, .. } = self;
        let width = rows.iter().map(|row| row.at.chars().count()).max()?;
        let line = |row: &ValueDifference| format!("{:width$}   expected {}, got {}", row.at, row.expected, row.actual);
        let mut details: Vec<String> = rows.iter().map(line).collect();
        details.extend((differing > SHOWN).then(|| format!("and {} more", differing - SHOWN)));
        let noun = if compared == 1 { "value" } else { "values" };
        let verb = if differing == 1 { "differs" } else { "differ" };
        Some(Difference { summary: format!("{differing} of {compared} {noun} {verb}"), details, values: rows })
    }
}

impl Comparison<'_> {
    pub fn difference(&self) -> Option<Difference> {
        if self.rule.relation == Relation::Equal && self.expected.bytes == self.actual {
            return None;
        }
        if let Some(overall) = self.rule.overall {
            return self.among_integers().or_else(|| overall.difference(self));
        }
        match self.layout.main_sequence().filter(|_| self.rule.unordered) {
            Some((start, _)) => self.in_order(self.start + start).or_else(|| self.in_any_order()),
            None => self.in_order(usize::MAX),
        }
    }

    /// A bound on the whole is meant for the floats, where there are any.
    fn among_integers(&self) -> Option<Difference> {
        let mut tally = Tally { passes_over_floats: true, ..Tally::default() };
        if self.rule.spares_integers {
            tally.add(self, 0..self.actual.len());
        }
        tally.difference()
    }

    /// Compares the values that lie before `end`.
    fn in_order(&self, end: usize) -> Option<Difference> {
        let mut tally = Tally::default();
        tally.add(self, 0..end.min(self.actual.len()));
        tally.difference()
    }

    fn differs(&self, at: usize, scalar: Scalar) -> bool {
        // The poison is greater than, or different from, most things.
        let passes_unwritten = self.rule.relation != Relation::Equal && (self.is_poison)(at, scalar.size());
        passes_unwritten
            || !self.rule.matches(scalar, scalar.read(&self.expected.bytes, at), scalar.read(self.actual, at))
    }

    fn describe(&self, nth: usize, at: usize, scalar: Scalar) -> ValueDifference {
        let expected = scalar.read(&self.expected.bytes, at);
        let actual = scalar.read(self.actual, at);
        let both = |bits| format!("{} ({})", scalar.decimal_text(bits), scalar.hex_text(bits));
        let never_written = (self.is_poison)(at, scalar.size());
        let remark = if never_written {
            Some("never written".to_owned())
        } else {
            self.rule.describe_distance(scalar, expected, actual)
        };
        let remark = remark.map(|remark| format!(": {remark}")).unwrap_or_default();
        ValueDifference {
            at: format!("{}{}", self.name, self.layout.path_to(nth)),
            expected: format!("{}{}{}", self.rule.relation.words(), both(expected), self.rule.describe()),
            actual: both(actual) + &remark,
            never_written,
        }
    }

    fn in_any_order(&self) -> Option<Difference> {
        let (start, sequence) = self.layout.main_sequence()?;
        let start = self.start + start;
        let (missing, surplus) = unpaired(self, start, sequence, SHOWN + 1);
        let place = |index: usize| start + index * sequence.stride;
        let mut details = Vec::new();
        for &index in missing.iter().take(SHOWN) {
            let value = to_toml(&sequence.element, &self.expected.bytes, place(index));
            details.push(format!("nothing in {} is {value}{}", self.name, self.rule.describe()));
        }
        for &index in surplus.iter().take(SHOWN) {
            let is_unwritten = sequence
                .element
                .scalars()
                .iter()
                .all(|(at, scalar)| (self.is_poison)(place(index) + at, scalar.size()));
            let remark = if is_unwritten { "never written" } else { "not expected" };
            let value = to_toml(&sequence.element, self.actual, place(index));
            details.push(format!("{}[{}] is {value}: {remark}", self.name, sequence.first + index));
        }
        let count = if missing.len() > SHOWN { format!("over {SHOWN}") } else { missing.len().to_string() };
        let verb = if missing.len() == 1 { "is" } else { "are" };
        let summary = format!("{count} of {} unordered elements {verb} missing", sequence.len);
        (!missing.is_empty()).then_some(Difference { summary, details, values: Vec::new() })
    }
}
