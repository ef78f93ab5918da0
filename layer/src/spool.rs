//! What the command and the layer tell each other. Each process has a folder of its own in the spool.
#![allow(missing_docs)]

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub const LAYER_NAME: &str = "VK_LAYER_SHADECHECK_record";
/// Holds [`Settings`] as JSON.
pub const SETTINGS_VARIABLE: &str = "SHADECHECK_RECORDING";
pub const SUMMARY_FILE: &str = "summary.json";
/// A [`Capture`]'s file ends so. Beside it is one that ends in [`DATA`], with the bytes that it points into.
pub const CAPTURE: &str = "capture";
pub const DATA: &str = "data";
/// A module is in the file of its [`Pipeline::module`], with this ending.
pub const MODULE: &str = "spv";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Settings {
    pub spool: PathBuf,
    /// Parts of pipelines' names. None takes any.
    pub names: Vec<String>,
    /// The same for dispatches' positions.
    pub positions: Vec<RangeInclusive<u64>>,
    /// How many dispatches to take of each pipeline.
    pub each: u64,
    /// Takes none, and lists all.
    pub only_lists: bool,
    pub max_case_bytes: u64,
    pub max_total_bytes: u64,
}

/// What one process did, besides its captures.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub dispatches: u64,
    /// Commands that draw or trace rays, as often as they were put into command buffers.
    pub draws: u64,
    /// By pipeline and then by reason, the dispatches that were wanted and could not be taken.
    pub refused: BTreeMap<String, BTreeMap<String, u64>>,
    /// By position.
    pub listed: BTreeMap<u64, Listed>,
    /// Those that were taken, whether or not they came to an end.
    pub taken: u64,
    /// By module, how many pipelines the driver is compiling of it.
    pub compiling: BTreeMap<String, u32>,
    pub lost_its_device: bool,
    /// Errors in the layer itself.
    pub errors: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Listed {
    pub name: String,
    /// None for an indirect dispatch.
    pub workgroups: Option<[u32; 3]>,
    pub submissions: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pipeline {
    pub module: String,
    pub entry: String,
    /// The bytes of each, by id.
    pub constants: BTreeMap<u32, Vec<u8>>,
    /// The size that it asks for, or else the device's if it works with subgroups.
    pub subgroup_size: Option<u32>,
    /// Whether it computes with 16-bit floats.
    pub has_halves: bool,
    pub has_atomics: bool,
}

/// One execution of one dispatch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Capture {
    pub name: String,
    /// Counted from 1, in the order in which dispatches were put into command buffers.
    pub position: u64,
    /// In the order of submission.
    pub order: u64,
    pub adapter: String,
    pub pipeline: Pipeline,
    pub push: Vec<u8>,
    pub resources: Resources,
    pub state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    Finished,
    /// It did not end, and there is only what came before it.
    InFlight,
    /// The same for one that was not taken: its resources are as they were found later, or zeros.
    InFlightUntaken,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resources {
    pub workgroups: Workgroups,
    pub bindings: Vec<Binding>,
    pub addresses: Vec<Address>,
    /// The addresses of all buffers that have any, if the module uses addresses.
    pub addressable: Vec<RangeInclusive<u64>>,
    pub ranges: Vec<Range>,
    pub images: Vec<Image>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Workgroups {
    Direct([u32; 3]),
    /// The position of their range.
    Indirect(usize),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Binding {
    pub set: u32,
    pub binding: u32,
    pub items: Vec<Item>,
}

/// One descriptor. Numbers are positions in [`Resources`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Item {
    Buffer(usize),
    Image(usize, Option<Sampler>),
    Sampler(Sampler),
}

/// Eight bytes of the push constants that point into a buffer.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Address {
    pub at: usize,
    pub range: usize,
    pub offset: u64,
}

/// Part of a buffer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Range {
    /// Ranges can overlap only if this is the same, whichever buffers they were bound through.
    pub memory: u64,
    pub start: u64,
    pub contents: Contents,
}

/// All that one view shows. Names are WebGPU's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Image {
    /// The same for views that show the same.
    pub identity: String,
    pub format: String,
    pub dimension: String,
    pub size: [u32; 3],
    pub levels: Vec<Contents>,
}

/// Where some bytes are in a capture's data.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Contents {
    pub size: u64,
    pub before: u64,
    /// Absent for what the dispatch cannot write.
    pub after: Option<u64>,
}

/// Names are those of a case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sampler {
    /// For magnifying, for minifying, and between levels.
    pub is_linear: [bool; 3],
    pub address: [String; 3],
    pub border: String,
    pub lod: [f32; 2],
    pub compare: Option<String>,
}
