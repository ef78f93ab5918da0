//! What the command and the layer tell each other. Each process has a folder of its own in the spool.
#![allow(missing_docs)]

mod resources;
mod work;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use self::resources::{
    DEPTH_ASPECT, Image, Item, Part, Range, STENCIL_ASPECT, Sampler, Subresource, TexelBox, View,
};
pub use self::work::{
    Address, Binding, ClearValue, Counts, Draw, Operation, Program, SAMPLE_SHADING, Stage, StateKey, Targets, Work,
};

pub const LAYER_NAME: &str = "VK_LAYER_SHADECHECK_record";
/// Holds [`Settings`] as JSON.
pub const SETTINGS_VARIABLE: &str = "SHADECHECK_RECORDING";
pub const SUMMARY_FILE: &str = "summary.json";
/// The command puts this file in the spool, and a layer that cannot write removes it. That works on a full disk too.
pub const INTACT_FILE: &str = "intact";
/// A [`Capture`]'s file ends so. Beside it is one that ends in [`DATA`], with the bytes that it points into.
pub const CAPTURE: &str = "capture";
pub const DATA: &str = "data";
/// A module is in the file of its [`Stage::module`], with this ending.
pub const MODULE: &str = "spv";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Settings {
    pub spool: PathBuf,
    /// Parts of pipelines' names. None takes any.
    pub names: Vec<String>,
    /// The same for positions.
    pub positions: Vec<RangeInclusive<u64>>,
    /// How many draws or dispatches to take of each pipeline.
    pub each: u64,
    /// Takes all of this frame, in place of that.
    pub frame: Option<u64>,
    /// Takes none, and lists all.
    pub only_lists: bool,
    pub max_case_bytes: u64,
    pub max_total_bytes: u64,
}

/// What one process did, besides its captures.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    /// As often as they were submitted.
    pub dispatches: u64,
    pub draws: u64,
    pub presents: u64,
    /// The images with which the frame that was asked for has ended.
    pub presented: Vec<u64>,
    /// By pipeline and then by reason, the work that was wanted and could not be taken.
    pub refused: BTreeMap<String, BTreeMap<String, u64>>,
    /// By position.
    pub listed: BTreeMap<u64, Listed>,
    /// The operations that were taken, whether or not they came to an end.
    pub taken: u64,
    /// By module, how many pipelines the driver is compiling of it.
    pub compiling: BTreeMap<String, u32>,
    pub lost_its_device: bool,
    /// Errors in the layer itself.
    pub errors: Vec<String>,
}

/// A draw or a dispatch, as it was first submitted.
#[derive(Debug, Serialize, Deserialize)]
pub struct Listed {
    pub name: String,
    /// Its counts, in words.
    pub work: String,
    pub frame: u64,
    /// For a draw: the number of its pass in the frame, and what it draws to.
    pub pass: Option<(u64, String)>,
    pub labels: Vec<String>,
    pub submissions: u64,
}

/// Operations that ran one after another, with what their resources held before the first and after the last.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Capture {
    pub adapter: String,
    /// Whether the program has enabled robust buffer access.
    pub is_robust: bool,
    pub state: State,
    /// There is at least one.
    pub operations: Vec<Operation>,
    /// By identity.
    pub images: BTreeMap<u64, Image>,
    /// The addresses of all buffers that have any, if a module uses addresses.
    pub addressable: Vec<RangeInclusive<u64>>,
    /// What had no defined contents, or cannot be copied, is in neither.
    pub before: Vec<Piece>,
    pub after: Vec<Piece>,
}

impl Capture {
    /// What its files are named by. An earlier operation may also be a capture of its own.
    pub fn order(&self) -> u64 {
        self.operations[self.operations.len() - 1].order
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    Finished,
    /// It did not end, and there is only what came before it.
    InFlight,
    /// The same for a dispatch that was not taken: its buffers are as they were found later, or zeros.
    InFlightUntaken,
}

/// Where the contents of something are in a capture's data.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Piece {
    pub of: Held,
    pub at: u64,
    pub size: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Held {
    Bytes { memory: u64, start: u64 },
    Texels(Subresource),
}
