//! Pairing the elements of two sequences in any order.
//!
//! With a tolerance or `"any"`, one element can match several, and taking the first that fits
//! can leave another with none. So pairs found by sorting are then rearranged as needed.

use std::collections::{BTreeSet, HashMap, VecDeque};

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
    let mut open = None;
    for index in demanding {
        if pairs.of_expected[index].is_some() {
            continue;
        }
        if !(is_ambiguous && pairs.make_room_for(index, open.get_or_insert_with(|| Open::new(&elements, sequence.len))))
        {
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

    fn scalar(&self, index: usize, column: usize) -> (usize, Scalar) {
        let (offset, scalar) = self.scalars[column];
        (self.start + index * self.stride + offset, scalar)
    }

    fn key_at(&self, bytes: &[u8], index: usize, column: usize) -> i128 {
        let (at, scalar) = self.scalar(index, column);
        self.comparison.rule.key(scalar, scalar.read(bytes, at))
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

/// The actual elements that a search may still come to, in order of one of their scalars. Those
/// that are within a bound of a value then lie side by side.
struct Open<'a> {
    elements: &'a Elements<'a>,
    /// The scalar's place in an element.
    column: usize,
    sorted: Vec<usize>,
    /// Positions in `sorted`.
    positions: BTreeSet<usize>,
}

impl<'a> Open<'a> {
    /// Goes by the scalar that tells most expected elements apart.
    fn new(elements: &'a Elements<'a>, len: usize) -> Self {
        let Comparison { expected, actual, .. } = elements.comparison;
        let variety = |&column: &usize| {
            let compared = (0..len).filter(|&index| expected.compares(elements.scalar(index, column).0));
            compared.map(|index| elements.key_at(&expected.bytes, index, column)).collect::<BTreeSet<_>>().len()
        };
        let column = (0..elements.scalars.len()).max_by_key(variety).unwrap_or(0);
        let mut sorted: Vec<usize> = (0..len).collect();
        sorted.sort_by_cached_key(|&index| elements.key_at(actual, index, column));
        Self { elements, column, sorted, positions: (0..len).collect() }
    }

    /// The positions of those that fit the expected element `index`.
    fn fitting(&self, index: usize) -> impl Iterator<Item = usize> {
        let Self { elements, column, sorted, positions } = self;
        let Comparison { rule, expected, actual, .. } = elements.comparison;
        let (at, scalar) = elements.scalar(index, *column);
        let key = elements.key_at(&expected.bytes, index, *column);
        let middle = sorted.partition_point(|&other| elements.key_at(actual, other, *column) < key);
        let is_near = move |position: &&usize| {
            let value = scalar.read(actual, elements.scalar(sorted[**position], *column).0);
            !expected.compares(at) || rule.matches(scalar, scalar.read(&expected.bytes, at), value)
        };
        let near =
            positions.range(middle..).take_while(is_near).chain(positions.range(..middle).rev().take_while(is_near));
        near.copied().filter(move |&position| elements.fit(index, sorted[position]))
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
    /// What a search that fails has come to leads to no free one, now or later, and so stays closed.
    fn make_room_for(&mut self, newcomer: usize, open: &mut Open) -> bool {
        let mut wanted_by = HashMap::new();
        let mut closed = Vec::new();
        let mut displaced = VecDeque::from([newcomer]);
        while let Some(expected) = displaced.pop_front() {
            let earlier = closed.len();
            let mut freed = None;
            for position in open.fitting(expected) {
                let actual = open.sorted[position];
                closed.push(position);
                wanted_by.insert(actual, expected);
                displaced.extend(self.of_actual[actual]);
                if self.of_actual[actual].is_none() {
                    freed = Some(actual);
                    break;
                }
            }
            if freed.is_some() {
                while let Some(actual) = freed {
                    freed = self.join(wanted_by[&actual], actual);
                }
                open.positions.extend(closed);
                return true;
            }
            closed[earlier..].iter().for_each(|position| _ = open.positions.remove(position));
        }
        false
    }
}
