//! Values as bytes: where each scalar lies, and what a case's text means there.

mod address;
mod array;
mod encode;
mod formula;
mod generate;
mod layout;
mod npy;
mod picture;
mod rule;
mod texel;
mod text;

pub(crate) use address::{PointedTo, Pointee, WrittenAddress};
pub(crate) use array::Array;
pub(crate) use encode::{Encoder, Expected, runtime_len_of};
pub(crate) use formula::ScalarFormula;
pub(crate) use layout::{Layout, Member, ScalarRun, Sequence, Shape};
pub(crate) use npy::{NpyFile, is_npy};
pub(crate) use picture::{Png, fits_png, to_png, to_rgba};
pub(crate) use rule::{Overall, Rule, Tolerance};
pub(crate) use texel::{NumberKind, TexelForm};
pub(crate) use text::to_toml;

/// What bytes hold until something gives them a value, so that a kernel that never ran cannot
/// pass by reading back zeros.
const POISON: [u8; 4] = 0xDEAD_BEEF_u32.to_le_bytes();

pub(crate) fn poisoned(size: usize) -> Vec<u8> {
    let mut bytes = POISON.repeat(size.div_ceil(POISON.len()));
    bytes.truncate(size);
    bytes
}

/// `bytes` with each bit turned in the words that hold the poison.
pub(crate) fn with_poison_inverted(bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    let unwritten = bytes.chunks_mut(POISON.len()).filter(|word| is_poison(word, 0));
    unwritten.flatten().for_each(|byte| *byte = !*byte);
    bytes
}

/// Whether `bytes`, which lie at `offset` in their resource, still hold the poison.
pub(crate) fn is_poison(bytes: &[u8], offset: usize) -> bool {
    bytes.iter().zip(offset..).all(|(&byte, at)| byte == POISON[at % POISON.len()])
}

/// The same for the `size` bytes at `at`. A byte or two can equal the poison by chance, so all of
/// their word that `bytes` holds must.
pub(crate) fn is_poison_around(bytes: &[u8], at: usize, size: usize, offset: usize) -> bool {
    let start = at.saturating_sub((offset + at) % POISON.len());
    let end = (start + size.max(POISON.len())).clamp(at + size, bytes.len());
    is_poison(&bytes[start..end], offset + start)
}
