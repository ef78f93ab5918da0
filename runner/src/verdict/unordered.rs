//! Pairing the elements of two sequences in any order.
//!
//! With a tolerance or `"any"`, one element can match several, and taking the first that fits
//! can leave another with none. So pairs found by sorting are then rearranged as needed.

use std::collections::VecDeque;

use super::Comparison;
use crate::data::Sequence;
use crate::vocabulary::Scalar;

/// The indices of the expected elements and of the actual ones that have no partner. The
/// search ends at `enough` of the former, since each can take long.
pub(super) fn unpaired(
    comparison: &Comparison,
    start: usize,
    sequence: &Sequence,
    enough: usize,
) -> (Vec<usize>, Vec<usize>) {
    let elements = Elements { comparison, start, stride: sequence.stride, scalars: sequence.element.scalars() };
    let mut pairs = Pairs { of_expected: vec![None; sequence.len], of_actual: vec![None; sequence.len] };
    // An element that is all "any" takes whatever is left.
    let demanding: Vec<usize> = (0..sequence.len).filter(|&index| elements.demands_something(index)).collect();
    pairs.join_in_sorted_order(&elements, demanding.clone());
    let is_ambiguous = comparison.rule.within.is_some() || demanding.iter().any(|&index| !elements.demands_all(index));
    let mut missing = Vec::new();
    for index in demanding {
        if pairs.of_expected[index].is_none() && !(is_ambiguous && pairs.make_room_for(index, &elements)) {
            missing.push(index);
        }
        if missing.len() == enough {
            break;
        }
    }
    (missing, (0..sequence.len).filter(|&index| pairs.of_actual[index].is_none()).collect())
}

struct Elements<'a> {
    comparison: &'a Comparison<'a>,
    start: usize,
    stride: usize,
    scalars: Vec<(usize, Scalar)>,
}

impl Elements<'_> {
    fn scalars(&self, index: usize) -> impl Iterator<Item = (usize, Scalar)> {
        self.scalars.iter().map(move |&(offset, scalar)| (self.start + index * self.stride + offset, scalar))
    }

    fn demands_something(&self, index: usize) -> bool {
        self.scalars(index).any(|(at, _)| self.comparison.expected.compares(at))
    }

    fn demands_all(&self, index: usize) -> bool {
        self.scalars(index).all(|(at, _)| self.comparison.expected.compares(at))
    }

    fn key(&self, bytes: &[u8], index: usize) -> impl Iterator<Item = i128> {
        self.scalars(index).map(move |(at, scalar)| self.comparison.rule.key(scalar, scalar.read(bytes, at)))
    }

    fn fit(&self, expected_index: usize, actual_index: usize) -> bool {
        let Comparison { rule, expected, actual, .. } = self.comparison;
        self.scalars(expected_index).zip(self.scalars(actual_index)).all(|((at, scalar), (actual_at, _))| {
            !expected.compares(at)
                || rule.matches(scalar, scalar.read(&expected.bytes, at), scalar.read(actual, actual_at))
        })
    }
}

struct Pairs {
    of_expected: Vec<Option<usize>>,
    of_actual: Vec<Option<usize>>,
}

impl Pairs {
    /// Gives the actual element that `expected` had before.
    fn join(&mut self, expected: usize, actual: usize) -> Option<usize> {
        self.of_actual[actual] = Some(expected);
        self.of_expected[expected].replace(actual)
    }

    fn join_in_sorted_order(&mut self, elements: &Elements, mut expected: Vec<usize>) {
        let wanted = &elements.comparison.expected.bytes;
        let found = elements.comparison.actual;
        let mut actual: Vec<usize> = (0..self.of_actual.len()).collect();
        expected.sort_unstable_by(|&a, &b| elements.key(wanted, a).cmp(elements.key(wanted, b)));
        actual.sort_unstable_by(|&a, &b| elements.key(found, a).cmp(elements.key(found, b)));
        while let (Some(&left), Some(&right)) = (expected.last(), actual.last()) {
            if elements.fit(left, right) {
                self.join(left, right);
                expected.pop();
                actual.pop();
            } else if elements.key(wanted, left).gt(elements.key(found, right)) {
                expected.pop();
            } else {
                actual.pop();
            }
        }
    }

    /// Looks for a chain of elements that can each move to another partner, ending at a free one.
    fn make_room_for(&mut self, newcomer: usize, elements: &Elements) -> bool {
        let mut wanted_by: Vec<Option<usize>> = vec![None; self.of_actual.len()];
        let mut displaced = VecDeque::from([newcomer]);
        while let Some(expected) = displaced.pop_front() {
            for actual in 0..self.of_actual.len() {
                if wanted_by[actual].is_some() || !elements.fit(expected, actual) {
                    continue;
                }
                wanted_by[actual] = Some(expected);
                if let Some(holder) = self.of_actual[actual] {
                    displaced.push_back(holder);
                    continue;
                }
                let mut freed = Some(actual);
                while let Some((taker, actual)) = freed.and_then(|actual| Some((wanted_by[actual]?, actual))) {
                    freed = self.join(taker, actual);
                }
                return true;
            }
        }
        false
    }
}
