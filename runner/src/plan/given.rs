//! Which bytes of a buffer, or of the push constants, a case gives a value.

use super::Address;
use crate::data::Layout;

/// A bit for each byte, the lowest first.
#[derive(Clone)]
pub(crate) struct GivenBytes(pub Vec<u32>);

const BITS: usize = u32::BITS as usize;

impl GivenBytes {
    pub fn all(bytes: usize) -> Self {
        Self(vec![u32::MAX; bytes.div_ceil(BITS)])
    }

    /// From the contents with the usual poison, and with that inverted. Addresses are filled in later, by each run.
    pub(super) fn of(usual: &[u8], inverted: &[u8], addresses: &[Address]) -> Self {
        let word = |(usual, inverted): (&[u8], &[u8])| {
            usual.iter().zip(inverted).zip(0..).map(|((a, b), bit)| u32::from(a == b) << bit).sum()
        };
        let mut words: Vec<u32> = usual.chunks(BITS).zip(inverted.chunks(BITS)).map(word).collect();
        for byte in addresses.iter().flat_map(|address| address.at..address.at + size_of::<u64>()) {
            words[byte / BITS] |= 1 << (byte % BITS);
        }
        Self(words)
    }

    /// Padding needs no value.
    pub(super) fn has_all_of(&self, layout: &Layout) -> bool {
        let mut has_all = true;
        layout.for_each_scalar(0, &mut |at, _| {
            has_all &= self.0.get(at / BITS).is_none_or(|word| word >> (at % BITS) & 1 == 1)
        });
        has_all
    }
}
