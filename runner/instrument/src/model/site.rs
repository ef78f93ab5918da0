//! The description of an instrumented module that its host needs.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::check::{Access, Check, Operation};
use super::printf::Format;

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
    /// For `undefined-arithmetic`, what it works out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operation: Option<Operation>,
    /// For `undefined-argument`, the built-in function.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    /// The variable that it accesses, if the module names it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variable: Option<String>,
    /// For `address-out-of-bounds`, the alignment that the access promises, in bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alignment: Option<u32>,
    /// For `uninitialized-read`, whether the value may have come from workgroup memory.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_read_workgroup_memory: bool,
    /// For `uninitialized-read`, whether it looks at an output as the invocation ends.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unset_output: bool,
    /// Whether it can fire with no fault. See [`Options::approximated`](crate::Options::approximated).
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_approximate: bool,
    /// Absent when the module has no line for the instruction.
    pub location: Option<Location>,
    /// The instruction and its function, for modules without lines.
    pub instruction: String,
    /// Where the site's counters start in the record buffer, in words.
    #[doc(hidden)]
    pub word: u32,
    /// For a race, where a mask starts that has a bit for each site of the same check.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub conflicts: Option<u32>,
    /// If its records count only once the value has an observable effect: its bit in the word of observed taint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub taint_bit: Option<u32>,
    /// For a print, what it prints.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<Format>,
}

impl Site {
    /// Whether it is a fault only if the value has an observable effect, which screening cannot tell.
    pub fn needs_observable_effect(&self) -> bool {
        match self.kind {
            // A bad division is undefined behaviour. The rest only give an undefined value.
            Check::UndefinedArithmetic => self.operation != Some(Operation::Divide),
            kind => matches!(kind, Check::UninitializedRead | Check::UndefinedArgument | Check::UnwrittenRead),
        }
    }

    /// The `function` of a site that checks a ray, in every language.
    pub const RAY_FUNCTION: &str = "rayQueryInitialize";
}

/// Counts of executions, for coverage. Each takes two words, low first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counter {
    /// Where the first starts.
    #[doc(hidden)]
    pub word: u32,
    /// How many there are.
    pub len: u32,
    /// What they count.
    pub counts: Counted,
}

/// What a [`Counter`] counts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Counted {
    /// One block, which has code of these lines.
    Lines(Vec<Location>),
    /// Each arm of the branch here: true before false, or a switch's cases and then its default.
    Arms(Location),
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
#[doc(hidden)]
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
    /// A run-time 0, which keeps a compiler from seeing that two addresses are the same.
    Zero,
    /// A run-time 2, so that the loop which detects a driver's limit is not folded.
    Two,
    /// What is added to the loop limit.
    ExtraIterations,
    /// The site whose NaNs are replaced, counted from 1. It is 0 for none, and the greatest word for all.
    NanSite,
    /// The 32-bit float that replaces them.
    NanReplacement,
    /// The invocations in a workgroup.
    WorkgroupSize,
    /// The bits that it takes to number the invocations of a workgroup.
    LocalBits,
    /// The bits that it takes to number the workgroups.
    WorkgroupBits,
    /// The position of a table for a mesh stage: how many workgroups have room, and then zeros. Those are their count, the
    /// widest grid along x, y and z, and perhaps the id of each.
    MeshWorkgroups {
        /// Whether it has three words for the id of each.
        keeps_ids: bool,
    },
    /// The position of a stream for prints: its cursor, its end, and zeros.
    Messages,
    /// The position of a zeroed count for each barrier of each invocation, or 0 to leave the check out.
    Arrivals {
        /// The sites of `divergent-barrier`.
        barriers: u32,
    },
    /// The position of as many zeroed words again, for sums that tell the ways to a barrier apart, or 0 to do without.
    ArrivalPaths {
        /// The sites of `divergent-barrier`.
        barriers: u32,
    },
    /// The position of zeroed shadow memory for each workgroup, or 0 to leave the check out.
    Shadow {
        /// The check that uses it.
        check: Check,
        /// How much each workgroup needs.
        words_per_workgroup: u32,
        /// For a race check, the bits of a word that are not left to name an invocation.
        stamp_bits: u32,
    },
    /// How many workgroups, from the first, have room in the shadows of workgroup memory. If all have, it is 0.
    ShadowedWorkgroups,
    /// How many bytes of each buffer, from the start of its binding, have room in the shadows. A texel counts as four.
    /// If all have, it is 0.
    ShadowedBytes,
    /// The position of a zeroed word for the taint of each tracked scalar of each workgroup's memory, or 0 if there is no room.
    TaintShadow {
        /// How much each workgroup needs.
        words_per_workgroup: u32,
    },
    /// The position of a table with the position of each bound texture's zeroed shadow.
    TextureShadows {
        /// The binding.
        slot: Slot,
        /// The words for one texel.
        cell_words: u32,
    },
    /// The position of a table with the position of each bound buffer's zeroed shadow.
    BufferShadows {
        /// The binding.
        slot: Slot,
        /// The bytes of a buffer that one cell stands for.
        cell_bytes: u32,
        /// The words in a cell.
        cell_words: u32,
    },
    /// The position of a table of the buffers that addresses may point into, or 0 to leave their check
    /// out. It has their number, and then for each the low and the high word of its address, and its size.
    Addresses,
    /// The position of a table with the position of each such buffer's zeroed shadow.
    AddressShadows {
        /// The bytes of a buffer that one cell stands for.
        cell_bytes: u32,
        /// The words in a cell.
        cell_words: u32,
    },
    /// The position of a table. For each bound buffer it has the position, in bits, of a bit for each byte that is set once
    /// that byte has been written; or 0 if all have been.
    WrittenBytes {
        /// The binding.
        slot: Slot,
    },
    /// The same for the buffers that addresses may point into.
    WrittenAddressedBytes,
    /// The same for the push constants, as a table of one.
    WrittenPushBytes,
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

/// What was checked in a module, and the layout of its record buffer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SiteTable {
    /// Where the record buffer is bound. Absent when there is no site.
    pub record_buffer: Option<Slot>,
    /// The words taken by the header, the inputs and the sites' counters.
    #[doc(hidden)]
    pub fixed_words: u32,
    /// The words that the host fills, by position.
    #[doc(hidden)]
    pub inputs: Vec<(u32, Input)>,
    /// The checked instructions.
    pub sites: Vec<Site>,
    /// The instructions that could not be checked.
    pub unchecked: Vec<UncheckedSite>,
    /// The counts of coverage, if it was asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub counters: Vec<Counter>,
    /// For each check that may have to stop early, the word that the shader then sets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[doc(hidden)]
    pub overruns: Vec<(u32, Check)>,
    /// The word that a dispatch sets to prove that it ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub proof: Option<u32>,
    /// Where the bits start that invocations collect: a word of observed taint, then a bit for each site that was screened.
    /// Each word is there twice: as invocations left it when they ended, and as one left it at a barrier.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub site_bits: Option<u32>,
    /// Each chain of calls that leads to a function, the innermost first. If there are any, each entry of the
    /// stream ends with the number of its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[doc(hidden)]
    pub paths: Vec<Vec<Location>>,
    /// The locations of the outputs that may be left unset. See [`Options::next_stage_inputs`](crate::Options::next_stage_inputs).
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub marked_outputs: BTreeSet<u32>,
    /// Facts about the module that was returned.
    pub flags: Flags,
}

impl SiteTable {
    /// Whether the module does anything for a check, or for a later stage's or step's.
    pub fn serves_any_check(&self) -> bool {
        let notes_writes =
            |(_, input): &(u32, Input)| matches!(input, Input::WrittenBytes { .. } | Input::WrittenAddressedBytes);
        let records = !self.sites.is_empty() || !self.counters.is_empty() || self.proof.is_some();
        (records && self.record_buffer.is_some())
            || self.inputs.iter().any(notes_writes)
            || !self.marked_outputs.is_empty()
    }
}
