//! What a program's commands do. Formats, flags and the like have Vulkan's own numbers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::resources::{Image, Item, Part, Range, TexelBox, View};

/// One execution of one command.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Operation {
    /// That of its pipeline, or else what it does.
    pub name: String,
    /// Draws and dispatches are counted from 1, in the order in which they were put into command buffers.
    pub position: Option<u64>,
    /// In the order of submission.
    pub order: u64,
    /// The others are there only since a chosen one depends on them.
    pub is_chosen: bool,
    /// The debug labels around it, the outermost first.
    pub labels: Vec<String>,
    pub work: Work,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Work {
    Dispatch(Program, Counts),
    Draw(Box<Draw>),
    /// With an area, only of its x, y, width and height.
    Clear {
        view: View,
        area: Option<[u32; 4]>,
        value: ClearValue,
    },
    Resolve {
        from: View,
        to: View,
        area: [u32; 4],
    },
    Blit {
        from: TexelBox,
        to: TexelBox,
        is_linear: bool,
    },
    CopyTexels {
        from: TexelBox,
        to: TexelBox,
    },
    /// `pitch` is the texels in a row of the buffer, and its rows in a slice.
    Upload {
        from: Range,
        pitch: [u32; 2],
        to: TexelBox,
    },
    CopyBytes {
        from: Range,
        to: Range,
    },
    /// The pattern repeats.
    SetBytes {
        pattern: Vec<u8>,
        to: Range,
    },
    /// No case can do it. It matters if it is chosen, or if something reads what it writes.
    Unsupported {
        why: String,
        to: Option<Range>,
    },
}

/// The bits of a colour, or of a depth and a stencil.
pub type ClearValue = [u32; 4];

/// Shaders, with all that they are given.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Program {
    pub stages: Vec<Stage>,
    pub push: Vec<u8>,
    pub bindings: Vec<Binding>,
    pub addresses: Vec<Address>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stage {
    /// Its bit of `VkShaderStageFlags`.
    pub kind: u32,
    pub module: String,
    pub entry: String,
    /// The bytes of each, by id.
    pub constants: BTreeMap<u32, Vec<u8>>,
    /// The size that the program asks for.
    pub subgroup_size: Option<u32>,
    /// Whether it computes with 16-bit floats.
    pub has_halves: bool,
    pub has_atomics: bool,
    pub reads_draw_index: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Binding {
    pub set: u32,
    pub binding: u32,
    pub items: Vec<Item>,
}

/// Eight bytes of the push constants whose value lies within a buffer's addresses.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Address {
    pub at: usize,
    pub range: Range,
    pub offset: u64,
}

/// The arguments of a draw or a dispatch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Counts {
    /// In the order that they would have in a buffer.
    Direct(Vec<u32>),
    /// For `most` draws, or as many as a word in `count` says.
    Indirect { range: Range, stride: u32, most: u32, count: Option<Range> },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Draw {
    pub program: Program,
    pub targets: Targets,
    /// Whether static or dynamic, each has the words of the arguments that would set it.
    pub states: Vec<(StateKey, Vec<u32>)>,
    /// By binding.
    pub vertex_buffers: BTreeMap<u32, Range>,
    /// With the bytes of one index.
    pub indices: Option<(Range, u32)>,
    pub counts: Counts,
    /// Its number among those of a multi-draw.
    pub draw_index: u32,
}

/// A `VkDynamicState`, and the attachment, the vertex binding or the face that it is for.
pub type StateKey = (i32, u32);
/// It has no dynamic state, and so no number of Vulkan's.
pub const SAMPLE_SHADING: i32 = -1;

/// The attachments of a subpass.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Targets {
    pub colors: Vec<Option<View>>,
    pub depth: Option<View>,
    /// x, y, width and height.
    pub area: [u32; 4],
    pub view_mask: u32,
}

impl Draw {
    /// Its vertex buffers and its index buffer.
    pub fn fetched_from(&self) -> impl Iterator<Item = &Range> {
        self.vertex_buffers.values().chain(self.indices.iter().map(|(range, _)| range))
    }
}

impl Targets {
    pub fn views(&self) -> impl Iterator<Item = &View> {
        self.colors.iter().flatten().chain(&self.depth)
    }
}

impl Work {
    pub fn program(&self) -> Option<&Program> {
        match self {
            Self::Dispatch(program, _) => Some(program),
            Self::Draw(draw) => Some(&draw.program),
            _ => None,
        }
    }

    /// All that it uses, each with whether it may write there.
    pub fn parts(&self) -> Vec<(Part<'_>, bool)> {
        use Part::{Bytes, Texels};
        match self {
            Self::Dispatch(program, counts) => [program.parts(), counts.parts()].concat(),
            Self::Draw(draw) => {
                let fetched = draw.fetched_from().map(|range| (Bytes(range), false));
                let own = fetched.chain(draw.targets.views().map(|it| (Texels(it), true)));
                own.chain(draw.program.parts()).chain(draw.counts.parts()).collect()
            }
            Self::Clear { view, .. } => vec![(Texels(view), true)],
            Self::Resolve { from, to, .. } => vec![(Texels(from), false), (Texels(to), true)],
            Self::Blit { from, to, .. } | Self::CopyTexels { from, to } => {
                vec![(Texels(&from.view), false), (Texels(&to.view), true)]
            }
            Self::Upload { from, to, .. } => vec![(Bytes(from), false), (Texels(&to.view), true)],
            Self::CopyBytes { from, to } => vec![(Bytes(from), false), (Bytes(to), true)],
            Self::SetBytes { to, .. } => vec![(Bytes(to), true)],
            Self::Unsupported { to, .. } => to.iter().map(|to| (Bytes(to), true)).collect(),
        }
    }

    /// What it leaves nothing of the earlier contents in.
    pub fn replaces<'a>(&self, image_of: impl Fn(u64) -> Option<&'a Image>) -> Option<&View> {
        let (view, size) = match self {
            Self::Resolve { to, area, .. } => (to, Some([area[2], area[3], 1])),
            Self::Clear { view, area, .. } => (view, area.map(|[.., width, height]| [width, height, 1])),
            Self::Blit { to, .. } | Self::CopyTexels { to, .. } | Self::Upload { to, .. } => {
                (&to.view, Some(to.size()))
            }
            _ => return None,
        };
        let whole = image_of(view.image)?.level_size(view.levels.start);
        size.is_none_or(|size| size == whole).then_some(view)
    }
}

impl Program {
    fn parts(&self) -> Vec<(Part<'_>, bool)> {
        let bound = self.bindings.iter().flat_map(|binding| &binding.items).filter_map(|item| match item {
            Item::Buffer { range, is_storage, .. } => Some((Part::Bytes(range), *is_storage)),
            Item::Image { view, is_storage, .. } => Some((Part::Texels(view), *is_storage)),
            Item::Sampler(_) => None,
        });
        bound.chain(self.addresses.iter().map(|address| (Part::Bytes(&address.range), true))).collect()
    }
}

impl Counts {
    fn parts(&self) -> Vec<(Part<'_>, bool)> {
        let Self::Indirect { range, count, .. } = self else { return Vec::new() };
        [range].into_iter().chain(count).map(|range| (Part::Bytes(range), false)).collect()
    }
}
