//! What lies outside the invocations that are replayed.

use crate::evaluate::{Kind, Number};
use crate::model::Slot;
use crate::trace::Port;

/// Where a scalar starts in a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Spot {
    Buffer { buffer: usize, offset: u64 },
    Texel { texture: usize, level: u32, at: [u32; 3], channel: u32 },
    Push { offset: u64 },
}

/// Where an access goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// In a variable, by its position in the program.
    Own {
        variable: usize,
        offset: usize,
    },
    Shared {
        variable: usize,
        offset: usize,
    },
    Given {
        variable: usize,
        port: Option<Port>,
    },
    Outside(Spot),
    /// An index was out of range.
    Nowhere,
}

pub enum Content {
    Number(Number),
    /// It is part of a buffer's address, which two sides need not agree on.
    Address,
    Unknown,
}

/// One side's resources, as they are when the step begins.
pub trait World {
    /// Absent if `kind` does not fit in what is bound.
    fn in_buffer(&self, slot: Slot, descriptor: u64, offset: u64, kind: Kind) -> Option<Spot>;
    fn at_address(&self, address: u64, bytes: u64) -> Option<Spot>;
    fn texel(&self, image: (Slot, u64), coordinate: &[Number], level: u64, channel: usize) -> Option<Spot>;
    /// A texel near `coordinate` and `offset` texels on: with two sides, one in which they differ.
    fn sampled(&self, image: (Slot, u64), coordinate: &[Number], offset: [i64; 3], channel: usize) -> Option<Spot>;
    /// Whether nothing in the step can write there.
    fn is_read_only(&self, spot: Spot) -> bool;
    fn content(&self, spot: Spot, kind: Kind) -> Content;
}
