//! Values as bytes: where each scalar lies, and what a case's text means there.

mod address;
mod array;
mod encode;
mod formula;
mod generate;
mod heat_map;
mod layout;
mod npy;
mod picture;
mod rule;
mod texel;
mod text;

pub(crate) use address::WrittenAddress;
pub(crate) use array::Array;
pub(crate) use encode::{Encoder, Expected, runtime_len_of};
pub(crate) use formula::ScalarFormula;
pub(crate) use heat_map::heat_map;
pub(crate) use layout::{Layout, Member, PointedTo, Pointee, ScalarRun, Sequence, Shape};
pub(crate) use npy::{NpyFile, is_npy};
pub(crate) use picture::{Png, fits_png, to_png, to_rgba};
pub(crate) use rule::{Overall, Rule, Tolerance};
pub(crate) use texel::{NumberKind, TexelForm};
pub(crate) use text::to_toml;

/// What bytes hold until something gives them a value, so that a kernel that never ran cannot
/// pass by reading back zeros.
const POISON: [u8; 4] = 0xDEAD_BEEF_u32.to_le_bytes();

/// The pattern in memory that has no contents. A second run with it inverted tells what was never written from a
/// result that only equals it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Poison {
    Usual,
    Inverted,
}

impl Poison {
    fn word(self) -> [u8; 4] {
        if self == Self::Usual { POISON } else { POISON.map(|byte| !byte) }
    }

    pub fn bytes(self, size: usize) -> Vec<u8> {
        let mut bytes = self.word().repeat(size.div_ceil(POISON.len()));
        bytes.truncate(size);
        bytes
    }

    /// Whether `bytes`, which lie at `offset` in their resource, equal it.
    pub fn fills(self, bytes: &[u8], offset: usize) -> bool {
        let word = self.word();
        bytes.iter().zip(offset..).all(|(&byte, at)| byte == word[at % word.len()])
    }
}
