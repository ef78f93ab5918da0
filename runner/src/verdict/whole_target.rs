//! Comparing a whole target: in order, in any order, or by a bound on all its values together.

use super::Tally;
use super::compare::{Comparison, Difference, SHOWN, remark_on};
use super::unordered::unpaired;
use crate::data::to_toml;
use crate::vocabulary::Relation;

impl Comparison<'_> {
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
