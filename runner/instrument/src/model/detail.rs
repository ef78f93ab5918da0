//! What each check tells of a fault, and the words in which it does.

use super::check::Check;

/// An address that is further than this from a buffer is not told in its terms.
const NEARBY_BYTES: u64 = 1 << 26;

/// A buffer that a shader can reach through its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct AddressedBuffer {
    /// The number that it has as a [`Descriptor::Buffer`](crate::Descriptor::Buffer), or else one of its own.
    pub identity: usize,
    /// The address of its first byte.
    pub address: u64,
    /// Its size.
    pub bytes: u32,
}

/// The values involved in a fault.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Detail {
    /// An index was not below a length.
    Index {
        /// Negative only if the index's type is signed.
        index: i128,
        /// The number of elements.
        length: u32,
    },
    /// An image has no such texel.
    Texel(Texel),
    /// This invocation's descriptor index, which others of its subgroup did not share.
    Divergent {
        /// The index's low word.
        index: u32,
    },
    /// Not all of a workgroup came to a barrier equally often.
    Barrier {
        /// How many came more often than some other.
        arrived: u32,
        /// How many the workgroup has.
        invocations: u32,
    },
    /// The site says it all.
    None,
    /// No buffer holds all the bytes that were accessed through an address.
    Address {
        /// That of the first.
        address: u64,
        /// How many they are.
        bytes: u32,
        /// The buffer that was likely meant. Unlike the address, it is the same in every run.
        nearest: Option<NearbyBuffer>,
    },
}

/// Where an address lies, seen from a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NearbyBuffer {
    /// The buffer.
    pub buffer: AddressedBuffer,
    /// The bytes from its start to the address.
    pub offset: i64,
}

impl NearbyBuffer {
    fn of(address: u64, buffers: &[AddressedBuffer]) -> Option<Self> {
        let distance = |buffer: &&AddressedBuffer| {
            address.abs_diff(address.clamp(buffer.address, buffer.address.saturating_add(buffer.bytes.into())))
        };
        let &buffer = buffers.iter().min_by_key(distance).filter(|buffer| distance(buffer) <= NEARBY_BYTES)?;
        Some(Self { buffer, offset: address.wrapping_sub(buffer.address).cast_signed() })
    }
}

/// A texel that was named, beside what its image has.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Texel {
    /// One number for each axis, with any offset added.
    pub coordinate: Vec<i32>,
    /// The size of the level, or of the first if there is no such level.
    pub size: Vec<u32>,
    /// Whether the last axis counts layers.
    pub is_layered: bool,
    /// The mip level, and how many there are.
    pub level: (i32, u32),
    /// The sample, and how many there are.
    pub sample: (i32, u32),
}

impl Detail {
    pub(crate) fn fields(kind: Check) -> &'static [&'static str] {
        match kind {
            Check::OutOfBounds | Check::DescriptorOutOfBounds => {
                &["index-low", "index-high", "index-is-signed", "length"]
            }
            Check::TexelOutOfBounds => &[
                "axes",
                "is-layered",
                "x",
                "y",
                "z",
                "width",
                "height",
                "depth",
                "level",
                "levels",
                "sample",
                "samples",
            ],
            Check::AddressOutOfBounds => &["address-low", "address-high", "bytes"],
            Check::NonUniformIndex => &["index"],
            Check::WorkgroupRace | Check::StorageRace => &["other-site"],
            _ => &[],
        }
    }

    pub(crate) fn words(kind: Check) -> usize {
        Self::fields(kind).len()
    }

    pub(crate) fn decode(kind: Check, words: &[u32], addressed: &[AddressedBuffer]) -> Self {
        match kind {
            Check::OutOfBounds | Check::DescriptorOutOfBounds => {
                let bits = u64::from(words[0]) | u64::from(words[1]) << 32;
                let index = if words[2] == 0 { bits.into() } else { bits.cast_signed().into() };
                Self::Index { index, length: words[3] }
            }
            Check::TexelOutOfBounds => {
                let axes = words[0].min(3) as usize;
                Self::Texel(Texel {
                    coordinate: words[2..2 + axes].iter().map(|word| word.cast_signed()).collect(),
                    size: words[5..5 + axes].to_vec(),
                    is_layered: words[1] != 0,
                    level: (words[8].cast_signed(), words[9]),
                    sample: (words[10].cast_signed(), words[11]),
                })
            }
            Check::AddressOutOfBounds => {
                let address = u64::from(words[0]) | u64::from(words[1]) << 32;
                Self::Address { address, bytes: words[2], nearest: NearbyBuffer::of(address, addressed) }
            }
            Check::NonUniformIndex => Self::Divergent { index: words[0] },
            _ => Self::None,
        }
    }
}
