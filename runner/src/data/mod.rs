//! Values as bytes: where each scalar lies, and what a case's text means there.

mod encode;
mod generate;
mod layout;
mod scalar;
mod text;

pub(crate) use encode::{Encoder, Expected, runtime_len_of};
pub(crate) use generate::Generator;
pub(crate) use layout::{Layout, Member, Sequence, Shape};
pub(crate) use scalar::{Number, Scalar};
pub(crate) use text::{to_toml, toml_key};

/// What bytes hold until something gives them a value, so that a kernel that never ran cannot
/// pass by reading back zeros.
const POISON: [u8; 4] = 0xDEAD_BEEF_u32.to_le_bytes();

pub(crate) fn poisoned(size: usize) -> Vec<u8> {
    let mut bytes = POISON.repeat(size.div_ceil(POISON.len()));
    bytes.truncate(size);
    bytes
}

/// Whether `bytes`, which lie at `offset` in their resource, still hold the poison.
pub(crate) fn is_poison(bytes: &[u8], offset: usize) -> bool {
    bytes.iter().zip(offset..).all(|(&byte, at)| byte == POISON[at % POISON.len()])
}
