//! The description of an instrumented module that its host needs.

use serde::{Deserialize, Serialize};

use crate::{Access, Check};

/// A descriptor set and a binding in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Slot {
    /// The descriptor set, which WGSL calls a group.
    pub set: u32,
    /// The binding within the set.
    pub binding: u32,
}

/// A place in a shader's source, as the module's debug information gives it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Location {
    /// The file's name as the compiler wrote it.
    pub file: String,
    /// Counted from 1.
    pub line: u32,
    /// Counted from 1; 0 when the compiler gave none.
    pub column: u32,
}

/// One checked instruction.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Site {
    /// The check made here.
    pub kind: Check,
    /// What the instruction does to memory.
    pub access: Option<Access>,
    /// Absent when the module has no line for the instruction.
    pub location: Option<Location>,
    /// The instruction and its function, for modules without lines.
    pub instruction: String,
    /// Where the site's counters start in the record buffer, in words.
    pub word: u32,
}

/// An instruction that a check applies to but cannot guard.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UncheckedSite {
    /// The check that was left out.
    pub kind: Check,
    /// Absent when the module has no line for the instruction.
    pub location: Option<Location>,
    /// The instruction and its function.
    pub instruction: String,
    /// Why it cannot be guarded.
    pub reason: String,
}

/// A word of the record buffer that the host fills before the shader runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "holds", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Input {
    /// The number of elements in a buffer's runtime-sized array.
    ///
    /// `OpArrayLength` would overstate it wherever the host has to round a binding's size up.
    ArrayLength {
        /// The buffer's binding.
        slot: Slot,
        /// Bytes before the first element.
        offset: u32,
        /// Bytes from one element to the next.
        stride: u32,
    },
    /// The position of a table that has such a length for each of an array of buffers.
    ArrayLengths {
        /// The array's binding.
        slot: Slot,
        /// Bytes before the first element.
        offset: u32,
        /// Bytes from one element to the next.
        stride: u32,
    },
    /// The number of descriptors that are bound to an unsized array.
    DescriptorCount {
        /// The array's binding.
        slot: Slot,
    },
    /// The position of a table that has five words for each texture bound: width, height, depth
    /// or layers, levels and samples.
    TextureSizes {
        /// The binding.
        slot: Slot,
    },
}

/// Facts about a whole module.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Flags {
    /// Such as `1.3`.
    pub spirv_version: String,
    /// The capabilities that the module declares.
    pub capabilities: Vec<String>,
    /// The extensions that the module declares.
    pub extensions: Vec<String>,
}

impl Flags {
    /// The flags of any module.
    pub fn of(words: &[u32]) -> Result<Self, crate::Error> {
        Ok(crate::derive::flags(&crate::ir::Module::parse(words)?))
    }
}

/// What was checked in a module, and the layout of its record buffer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SiteTable {
    /// Where the record buffer is bound. Absent when there is no site.
    pub record_buffer: Option<Slot>,
    /// The words taken by the header, the inputs and the sites' counters.
    pub fixed_words: u32,
    /// The words that the host fills, by position.
    pub inputs: Vec<(u32, Input)>,
    /// The checked instructions, in order of their `word`.
    pub sites: Vec<Site>,
    /// The instructions that could not be checked.
    pub unchecked: Vec<UncheckedSite>,
    /// Facts about the module that was returned.
    pub flags: Flags,
}
