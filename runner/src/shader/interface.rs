//! What an entry point needs from its host, whatever language it came from.

use shadecheck_instrument::Slot;

use super::needs::{MatrixNeed, Need};
use crate::data::{Layout, Member, NumberKind};
use crate::vocabulary::graphics::{StorageTextureAccess, TextureFormat, TextureViewDimension, Topology};
use crate::vocabulary::{Number, Scalar};

#[derive(Clone, Debug, Default)]
pub(crate) struct Interface {
    /// Every resource that the module declares.
    pub resources: Vec<Resource>,
    /// Always a struct.
    pub push: Option<Layout>,
    pub workgroup_size: [u32; 3],
    pub workgroup_bytes: u64,
    /// Of what a task stage hands to its mesh stage, with no padding.
    pub payload_bytes: u64,
    pub mesh: Option<MeshOutput>,
    pub inputs: Vec<Varying>,
    pub outputs: Vec<Varying>,
    /// The fragment output that dual-source blending reads as `src1`.
    pub second_source: Option<Varying>,
    pub geometry: Option<GeometryStage>,
    /// The vertices of the patches that a tessellation control stage makes, if this stage declares them.
    pub patch_vertices: Option<u32>,
    /// The vertices of each primitive that tessellation makes, if this stage says so.
    pub tessellated_corners: Option<u32>,
    /// Whether it chooses the layer to draw to.
    pub writes_layer: bool,
    pub reads_view_index: bool,
    /// In code that wgpu validates: how its input at location 0 is interpolated, as a WGSL attribute.
    pub first_interpolation: String,
    /// Those that its capabilities and extensions do not tell.
    pub needs: Vec<Need>,
    pub matrices: Vec<MatrixNeed>,
    /// In code that wgpu validates: each texture that is sampled, with the sampler.
    pub sampled: Vec<Sampling>,
}

/// The most that one workgroup of a mesh stage makes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MeshOutput {
    pub topology: Topology,
    pub vertices: u32,
    pub primitives: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct GeometryStage {
    /// The vertices of each primitive that it takes.
    pub corners: u32,
    pub invocations: u32,
    pub output_vertices: u32,
    pub emits_points: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Sampling {
    pub texture: Slot,
    pub sampler: Slot,
}

/// What a stage of a draw has at one location.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Varying {
    pub location: u32,
    pub kind: NumberKind,
    pub components: u32,
    /// Or for a whole patch.
    pub is_per_primitive: bool,
}

impl Interface {
    pub fn used(&self) -> impl Iterator<Item = &Resource> {
        self.resources.iter().filter(|resource| resource.used)
    }

    /// Adds a variable. Several may share a slot, to view one buffer as different types.
    pub(super) fn add(&mut self, mut resource: Resource) {
        let is_alias = |known: &&mut Resource| known.used && resource.used && known.shares_buffer_with(&resource);
        let Some(known) = self.resources.iter_mut().find(is_alias) else {
            return self.resources.push(resource);
        };
        if known.blocks.is_empty() {
            known.blocks.extend(known.block());
        }
        known.blocks.extend(resource.block());
        known.names.append(&mut resource.names);
        if let (ResourceKind::Buffer { kind, .. }, ResourceKind::Buffer { kind: other, .. }) =
            (&mut known.kind, resource.kind)
        {
            *kind = other.max(*kind);
        }
    }

    /// Sets the push constants. A lone value becomes the only member of a struct, under its name.
    pub(super) fn set_push(&mut self, name: Option<&str>, layout: Layout) {
        self.push = Some(match layout {
            Layout::Struct { .. } => layout,
            _ => {
                let name = name.unwrap_or("0").to_owned();
                Layout::Struct { size: layout.size(), members: vec![Member { name, offset: 0, layout, pointee: None }] }
            }
        });
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Resource {
    /// The variable's name, its block's and its only member's: those that it has, in that order.
    pub names: Vec<String>,
    pub slot: Slot,
    /// Whether the entry point uses it.
    pub used: bool,
    pub kind: ResourceKind,
    /// Present for an array of descriptors.
    pub array: Option<ArrayLength>,
    /// Where the entry point uses several blocks on this slot, all of them. `names` then has the
    /// names of each, and `kind` the layout of the first.
    pub blocks: Vec<Block>,
}

/// One way in which a shader sees a buffer.
#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub names: Vec<String>,
    pub layout: Result<Layout, String>,
    pub length_is_read: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ArrayLength {
    Sized(u32),
    Unsized,
}

impl Resource {
    /// Its first name, or failing that `SET.BINDING`.
    pub fn label(&self) -> String {
        self.names.first().cloned().unwrap_or_else(|| self.slot_name())
    }

    /// Whether both are storage buffers on one slot.
    pub fn shares_buffer_with(&self, other: &Self) -> bool {
        let is_storage =
            |resource: &Self| matches!(resource.kind, ResourceKind::Buffer { kind, .. } if kind != BufferKind::Uniform);
        (self.slot, self.array) == (other.slot, other.array) && is_storage(self) && is_storage(other)
    }

    /// The block that `kind` describes, if it is a buffer.
    pub fn block(&self) -> Option<Block> {
        let ResourceKind::Buffer { layout, length_is_read, .. } = &self.kind else { return None };
        Some(Block { names: self.names.clone(), layout: layout.clone(), length_is_read: *length_is_read })
    }

    /// Every block through which the entry point reaches the buffer.
    pub fn used_blocks(&self) -> Vec<Block> {
        if self.blocks.is_empty() { self.block().into_iter().collect() } else { self.blocks.clone() }
    }

    pub fn answers_to(&self, name: &str) -> bool {
        self.names.iter().any(|own| own == name) || self.slot_name() == name
    }

    pub fn slot_name(&self) -> String {
        format!("{}.{}", self.slot.set, self.slot.binding)
    }
}

#[derive(Clone, Debug)]
pub(crate) enum ResourceKind {
    Buffer {
        kind: BufferKind,
        /// Or why there is none, in which case the buffer needs a `type`.
        layout: Result<Layout, String>,
        /// The smallest binding that wgpu accepts for it.
        min_binding: usize,
        /// Whether the shader asks for the length of its runtime-sized array.
        length_is_read: bool,
    },
    Image(Image),
    TexelBuffer {
        kind: NumberKind,
        /// The format that the shader declares, if any.
        format: Option<TextureFormat>,
        /// Absent for a uniform texel buffer.
        access: Option<StorageTextureAccess>,
    },
    /// SPIR-V does not say whether a sampler compares.
    Sampler {
        compares: Option<bool>,
    },
    /// An acceleration structure.
    Scene {
        /// Whether WGSL asks it for the vertices of a hit.
        returns_vertices: bool,
    },
    /// Says what it is, such as "an external texture".
    Unsupported(&'static str),
}

impl ResourceKind {
    pub fn image(&self) -> Option<&Image> {
        if let Self::Image(image) = self { Some(image) } else { None }
    }

    pub fn is_combined(&self) -> bool {
        self.image().is_some_and(|image| matches!(image.usage, ImageUse::Combined { .. }))
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Image {
    pub dimension: TextureViewDimension,
    /// wgpu has no such dimension, so it counts as a 2d array of one row.
    pub is_1d_array: bool,
    pub kind: NumberKind,
    pub is_depth: bool,
    pub is_multisampled: bool,
    pub usage: ImageUse,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum ImageUse {
    Sampled,
    Combined {
        compares: bool,
    },
    InputAttachment {
        index: u32,
    },
    /// SPIR-V may leave the format open.
    Storage {
        format: Option<TextureFormat>,
        access: StorageTextureAccess,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum BufferKind {
    Uniform,
    ReadOnly,
    ReadWrite,
}

/// A WGSL override or a specialization constant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Constant {
    pub name: Option<String>,
    pub id: Option<u32>,
    /// Absent for a boolean.
    pub scalar: Option<Scalar>,
    pub has_default: bool,
}

impl Constant {
    /// The constant with the value 1, or true.
    pub fn with_one(self) -> (Self, u64) {
        let bits = self.scalar.and_then(|scalar| scalar.bits(Number::Integer(1)));
        (self, bits.unwrap_or(1))
    }

    /// The keys that a case can set it by.
    pub fn keys(&self) -> impl Iterator<Item = String> {
        self.name.clone().into_iter().chain(self.id.map(|id| id.to_string()))
    }
}
