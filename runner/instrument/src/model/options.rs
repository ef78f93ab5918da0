//! What to check, and what the host knows beforehand.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use smart_default::SmartDefault;

use super::check::Check;
use super::site::Slot;

/// The default of [`Options::loop_limit`].
pub const DEFAULT_LOOP_LIMIT: u32 = 1_000_000;
/// The most iterations that can be counted. A higher limit is taken for this one.
pub const MAX_LOOP_LIMIT: u32 = i32::MAX as u32;

/// A variable that is declared in the body of a loop, and so is a new one in each iteration. SPIR-V does not tell that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoopLocal {
    /// As the module names it.
    pub name: String,
    /// As the module's lines name it.
    pub file: String,
    /// From its declaration to the end of its block.
    pub scope: RangeInclusive<u32>,
    /// Those of the innermost loop around it.
    pub loop_lines: RangeInclusive<u32>,
}

/// What to check.
#[derive(Clone, Debug, PartialEq, Eq, SmartDefault)]
#[non_exhaustive]
pub struct Options {
    /// The checks to insert.
    #[default(Check::defaults())]
    pub checks: BTreeSet<Check>,
    /// Limits the work to the code that entry points of this name reach.
    pub entry: Option<String>,
    /// How many descriptors will be bound to each array, where that is not as many as it declares.
    pub descriptor_counts: BTreeMap<Slot, u32>,
    /// How many buffers [`Launch::addressed`](crate::Launch::addressed) will list. Knowing it makes their check quicker.
    pub addressed_buffers: Option<u32>,
    /// Bindings with different numbers here share no memory. Any other binding, and every address, has the number 0.
    pub memory_groups: BTreeMap<Slot, u32>,
    /// The workgroups that will be dispatched along each axis. Knowing them lets more be proved.
    pub workgroup_counts: Option<[u32; 3]>,
    /// The least size of the one buffer that will be bound to a slot, where that is known. An index that stays inside gets no check.
    pub buffer_bytes: BTreeMap<Slot, u64>,
    /// By their offsets, those 32-bit words of the push constants that are known.
    pub push_words: BTreeMap<u32, u32>,
    /// Puts constants in place of the comparisons that those three decide, so that a driver has less to compile. The device
    /// must then be able to preserve infinities and NaNs in floats of every width, and may round them otherwise.
    pub specializes: bool,
    /// The iterations, over all its loops, at which an invocation is stopped.
    #[default(DEFAULT_LOOP_LIMIT)]
    pub loop_limit: u32,
    /// Lets [`Launch::extra_iterations`](crate::Launch::extra_iterations) raise `loop_limit` with no new pipeline.
    pub loop_limit_can_grow: bool,
    /// Set it if the source language defines a shift by any amount, as HLSL and WGSL do.
    pub shifts_are_defined: bool,
    /// Set it if `%` has no defined result for a negative operand, as in GLSL and HLSL.
    pub negative_remainders_are_undefined: bool,
    /// Set it if the source language zeroes its variables, as WGSL does.
    pub variables_start_at_zero: bool,
    /// Counts the executions of lines and branches too.
    pub coverage: bool,
    /// Only finds out which sites fault, which costs far less. Each gives a record that
    /// [is screened](crate::Record::is_screened): run again with it in `recorded_sites` for the rest.
    pub screening: bool,
    /// The sites, by their places in [`SiteTable::sites`](crate::SiteTable::sites), that are recorded in full even when screening.
    /// Those places do not depend on this, on `every_use_sites` or on `screening`.
    pub recorded_sites: BTreeSet<usize>,
    /// The checks that use a cheaper test, which can also fire where there is no fault. Their sites say so in
    /// [`Site::is_approximate`](crate::Site::is_approximate), and keep their places. `unwritten-read` is among them by
    /// default, since it otherwise needs [`Launch::written`](crate::Launch::written).
    #[default(BTreeSet::from([Check::UnwrittenRead]))]
    pub approximated: BTreeSet<Check>,
    /// The sites at which a tainted value is a fault even if it has no observable effect, and two writes race even if
    /// their values are equal.
    pub every_use_sites: BTreeSet<usize>,
    /// The sites that are expected to fault. Their observable effects are never taken for those of any other site.
    pub expected_sites: BTreeSet<usize>,
    /// Fills in [`Witness::calls`](crate::Witness::calls), for one more word in each entry of the record buffer's stream.
    pub names_calls: bool,
    /// Invocations that start after one has run away stop at their first loop, and record nothing there.
    pub stops_after_runaway: bool,

    /// Set it if no pipeline will specialize the module further, so that more can be proved.
    pub constants_are_final: bool,
    /// Set it for a module made of WGSL, whose rules for races and `discard` differ from SPIR-V's.
    pub follows_wgsl: bool,
    /// Set it if the source language defines `clamp` and `smoothstep` with reversed bounds, as HLSL and WGSL do.
    pub takes_reversed_bounds: bool,
    /// By location, a mask of the channels of a fragment's output that are kept. All are where none is given.
    pub output_channels: BTreeMap<u32, u32>,
    /// Whether a depth that a fragment stage writes is tested or kept.
    #[default(true)]
    pub uses_depth: bool,
    /// For a tessellation stage, the vertices of the patch that it is given.
    pub patch_vertices: Option<u32>,
    /// For a stage that chooses a layer, how many are attached.
    pub attached_layers: Option<u32>,
    /// For a stage before the fragment stage, the locations that the next one reads. If they are given, an output may be left
    /// unset: it is then marked, and its location is among [`SiteTable::marked_outputs`](crate::SiteTable::marked_outputs).
    pub next_stage_inputs: Option<BTreeSet<u32>>,
    /// Those marked outputs of the stage before it.
    pub marked_inputs: BTreeSet<u32>,
    /// The variables that the source declares in loops. Absent if the source is not known.
    pub loop_locals: Option<Vec<LoopLocal>>,
    /// For `unwritten-read`, the word that the host leaves in the parts of a buffer that have no value.
    #[default(0xdead_beef)]
    pub poison: u32,
    /// For `unwritten-read`, the buffers that have no such part.
    pub fully_initialized_buffers: BTreeSet<Slot>,
    /// For `unwritten-read`, set it if the push constants have no such part.
    pub push_is_fully_initialized: bool,
    /// The same for the buffers that addresses may point into.
    pub addressed_are_fully_initialized: bool,
    /// Makes `non-finite` look only for NaNs, and lets [`Launch::nan_replacement`](crate::Launch::nan_replacement) replace them.
    pub can_replace_nans: bool,
    /// Lets [`SiteTable::has_run`](crate::SiteTable::has_run) tell a dispatch that ran from one that a driver dropped. A compute or
    /// a task shader then gets a record buffer even if it has nothing to check. A task shader that is left
    /// as it is does not tell its mesh stage which parts of the payload are unset.
    pub proves_dispatch: bool,
    /// Set it for a driver that ends long loops by itself, as lavapipe 22 does. Where it has,
    /// [`SiteTable::overrun`](crate::SiteTable::overrun) names `runaway-loop`.
    pub driver_cuts_loops: bool,
    /// Set it for a driver that runs on the CPU. There a workgroup has one thread.
    pub driver_is_software: bool,
    /// Set it for a GPU, which may count helper lanes in one ballot and not in the next. naga cannot translate the result.
    pub helpers_may_stop_voting: bool,
    /// The most mesh workgroups that one task may launch: in all, and along an axis. By default, what every device allows.
    #[default([1 << 22, 65_535])]
    pub max_mesh_workgroups: [u32; 2],
}

impl Options {
    /// Inserts `checks` into every entry point.
    pub fn new(checks: BTreeSet<Check>) -> Self {
        Self { checks, ..Self::default() }
    }

    pub(crate) fn approximates(&self, check: Check) -> bool {
        self.approximated.contains(&check)
    }
}
