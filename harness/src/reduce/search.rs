//! The two searches that all shrinking is made of.

use std::ops::Range;
use std::rc::Rc;

use super::halt::Halt;

/// A file that is being made smaller: a module, or a source.
pub(super) trait Shrinking {
    fn present(&self) -> Rc<[u8]>;

    /// Takes `smaller` in its place if that still shows the bug.
    fn offer(&mut self, smaller: Vec<u8>) -> Result<bool, Halt>;
}

/// Tries ever shorter runs of some changes. `list` gives those that can be made now, and `attempt` makes a run of them.
pub(super) fn in_halving_runs<S: ?Sized, L>(
    subject: &mut S,
    list: impl Fn(&mut S) -> (usize, L),
    attempt: impl Fn(&mut S, &L, Range<usize>) -> Result<bool, Halt>,
) -> Result<(), Halt> {
    let (mut count, mut changes) = list(subject);
    let mut length = count;
    while length > 0 {
        let mut start = 0;
        while start < count {
            match attempt(subject, &changes, start..count.min(start + length))? {
                true => (count, changes) = list(subject),
                false => start += length,
            }
        }
        length = if length == 1 { 0 } else { length.min(count).div_ceil(2) };
    }
    Ok(())
}

/// Finds the least count that keeps the symptom, if larger ones all do.
pub(super) fn least(mut good: u64, mut keeps: impl FnMut(u64) -> Result<bool, Halt>) -> Result<(), Halt> {
    let mut too_few = 0;
    while good > too_few + 1 {
        let count = if too_few == 0 { 1 } else { good.midpoint(too_few) };
        if keeps(count)? { good = count } else { too_few = count }
    }
    Ok(())
}
