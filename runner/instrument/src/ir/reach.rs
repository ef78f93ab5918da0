//! Walking a graph.

use std::hash::Hash;

use foldhash::HashSet;

/// `starts`, and all that `next` leads to from them in any number of steps.
pub(crate) fn reach<T: Copy + Eq + Hash, Next: IntoIterator<Item = T>>(
    starts: impl IntoIterator<Item = T>,
    next: impl Fn(T) -> Next,
) -> HashSet<T> {
    let mut seen = HashSet::default();
    let mut pending = Vec::from_iter(starts);
    while let Some(node) = pending.pop() {
        if seen.insert(node) {
            pending.extend(next(node));
        }
    }
    seen
}
