//! A step's `draw`, and the keys that go with it. The words are WebGPU's.

use super::form::form;
use super::readers::in_range;
use super::{Form, Indirect, OneOrMany, ShortOr, View, Workgroups, Written, schema};
use crate::base::{At, Kind, Parsed, Value};
use crate::vocabulary::graphics::{
    BlendFactor, BlendOperation, ColorWrites, CompareFunction, FrontFace, PolygonMode, StencilOperation, Topology,
    VertexStepMode,
};
use crate::vocabulary::{AttributeFormat, Stage};

/// Twice what devices allow.
pub const MAX_PATCH_VERTICES: u32 = 64;
const COUNTS: std::ops::RangeInclusive<u32> = 0..=i32::MAX as u32;

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum DrawPreset {
    Fullscreen,
    /// The step only clears or resolves.
    Nothing,
}

table! {
    #[derive(Default)]
    pub struct Draw {
        /// How many vertices, or indices
        vertices: Option<u32> = in_range(COUNTS),
        /// 1 by default
        instances: Option<u32> = in_range(COUNTS),
        /// triangle-list by default, or with tessellation patch-list
        topology: Option<Topology>,
        /// The vertices in a patch; 3 by default
        patch_vertices: Option<u32> = in_range(1..=MAX_PATCH_VERTICES),
        /// A buffer of indices
        index: Option<At<String>>,
        /// The first vertex, or index
        first_vertex: Option<u32> = in_range(COUNTS),
        /// The first instance
        first_instance: Option<u32> = in_range(COUNTS),
        /// Added to each index
        base_vertex: Option<At<i32>>,
        /// Vertex inputs
        attributes: Vec<Attribute>,
        /// The buffer that holds the counts and where to start
        indirect: Option<At<String>>,
        /// Of those in their buffer, in bytes
        offset: Option<u64>,
        /// Workgroups along x, y and z, of the task stage or else of the mesh stage
        mesh: Option<At<ShortOr<Workgroups, Indirect>>>,
        written as flattened: Written,
    }
}

table! {
    /// The keys that a step may have only if it draws.
    #[derive(Default)]
    pub struct DrawState {
        /// The vertex shader or entry point, where there is a choice
        vertex: Option<StageChoice>,
        /// The task shader or entry point, where there is a choice; false for none
        task: Option<OptionalStage>,
        /// The mesh shader or entry point, where there is a choice
        mesh: Option<StageChoice>,
        /// The geometry shader or entry point, where there is a choice; false for none
        geometry: Option<OptionalStage>,
        /// The tessellation control shader or entry point, where there is a choice; false for none
        tessellation_control: Option<OptionalStage>,
        /// The tessellation evaluation shader or entry point, where there is a choice; false for none
        tessellation_evaluation: Option<OptionalStage>,
        /// The fragment shader or entry point, where there is a choice; false for none
        fragment: Option<OptionalStage>,
        /// Vertex inputs
        attributes: Vec<Attribute>,
        /// Colour attachments
        color: Option<OneOrMany<ColorSlot>>,
        /// The depth and stencil attachment
        depth: Option<ShortOr<At<String>, Depth>>,
        /// The stencil test
        stencil: Option<At<Stencil>>,
        /// What the attachments are cleared to
        clear: Option<Value>,
        /// For every colour attachment
        blend: Option<ShortOr<BlendPreset, Blend>>,
        /// The faces that are dropped
        cull: Option<Cull>,
        /// The winding of a front face
        front_face: Option<FrontFace>,
        /// How a triangle is drawn
        polygon: Option<PolygonMode>,
        /// The depths that clipping keeps: [0, 1] by default, or [-1, 1]
        clip_depth: Option<[i32; 2]> = clip_depth,
        /// The vertex that flat outputs come from; first by default
        provoking_vertex: Option<ProvokingVertex>,
        /// In pixels
        line_width: Option<f32> = line_width,
        /// How lines are rasterised; the driver's own way by default
        line_mode: Option<LineMode>,
        /// Makes the first colour's alpha decide how many samples are covered
        alpha_to_coverage: bool,
        /// A bit for each sample that may be written
        sample_mask: Option<u32>,
        /// A bit for each layer that is drawn to as a view
        view_mask: Option<At<u32>>,
        /// Makes clip-space Y point down, as in raw Vulkan
        flip_y: bool,
        /// x, y, width, height, and perhaps two depths
        viewport: Option<[f32; 6]> = viewport,
        /// x, y, width and height
        scissor: Option<At<[u32; 4]>>,
        /// x, y, width and height of all that is cleared, drawn and resolved
        area: Option<At<[u32; 4]>>,
        /// Width and height, for a draw with no attachment
        size: Option<At<[u32; 2]>>,
    }
}

/// The short form is the name of a shader, or else of an entry point.
pub type StageChoice = ShortOr<At<String>, EntryPoint>;

/// What a draw has at one location of `color`.
#[derive(Clone, Debug, derive_more::From)]
pub enum ColorSlot {
    Gap,
    #[from(ShortOr<At<String>, Color>)]
    Attached(Box<ShortOr<At<String>, Color>>),
}

form!(ColorSlot,
    schema: schema::either([schema::one_of([false]), ShortOr::<At<String>, Color>::schema()]),
    read: |value| match value.value {
        Kind::Bool(false) => Ok(Self::Gap),
        _ => ShortOr::read(value).map(Self::from),
    },
    write: |slot| if let Self::Attached(color) = slot { color.write() } else { false.write() },
);

/// For a stage that a draw can do without.
#[derive(Clone, Debug)]
pub enum OptionalStage {
    LeftOut,
    Chosen(StageChoice),
}

impl OptionalStage {
    pub fn choice(&self) -> Option<&StageChoice> {
        if let Self::Chosen(choice) = self { Some(choice) } else { None }
    }
}

form!(OptionalStage,
    schema: schema::either([schema::one_of([false]), StageChoice::schema()]),
    read: |value| match value.value {
        Kind::Bool(false) => Ok(Self::LeftOut),
        Kind::Bool(true) => Err(value.problem("name a shader or an entry point, or write `false` for none")),
        Kind::Table(_) if value.get("shader").or(value.get("entry")).is_none() => Err(value.problem(
            "a step's stage is a `shader` or an `entry`; declare a geometry of a scene above the first `[[step]]`",
        )),
        _ => StageChoice::read(value).map(Self::Chosen),
    },
    write: |stage| stage.choice().map_or(false.write(), Form::write),
);

table! {
    pub struct EntryPoint {
        /// Its name
        shader: Option<At<String>>,
        /// Its entry point
        entry: Option<At<String>>,
    }
}

table! {
    pub struct Attribute {
        /// The shader's input
        location: At<u32>,
        /// A buffer's name
        buffer: At<String>,
        /// In WebGPU's spelling, or in its style for one that only Vulkan has
        format: AttributeFormat,
        /// In bytes
        offset: Option<u32>,
        /// In bytes
        stride: Option<u32>,
        /// What moves it on
        step: Option<VertexStepMode>,
    }
}

impl Attribute {
    /// One that has a buffer to itself.
    pub fn new(location: u32, buffer: &str, format: impl Into<AttributeFormat>) -> Self {
        let format = format.into();
        Self { location: location.into(), buffer: buffer.into(), format, offset: None, stride: None, step: None }
    }
}

table! {
    #[derive(Default)]
    pub struct Color {
        view as flattened: View,
        /// The texture that its samples are resolved to
        resolve: Option<At<String>>,
        /// A texel
        clear: Option<Value>,
        /// For this attachment
        blend: Option<ShortOr<BlendPreset, Blend>>,
        /// Some of the letters of "rgba"
        write_mask: Option<ColorWrites>,
    }
}

table! {
    #[derive(Default)]
    pub struct Depth {
        view as flattened: View,
        /// less by default
        compare: Option<CompareFunction>,
        /// true by default
        write: Option<bool>,
        /// Added to each depth
        bias: Option<Bias>,
        /// Clamps depths in place of clipping
        clamp: bool,
        /// Whether depths are clipped, if not the opposite of `clamp`
        clip: Option<bool>,
        /// The texture that gets each texel's first sample
        resolve: Option<At<String>>,
        /// What it is cleared to
        clear: Option<Value>,
    }
}

table! {
    #[derive(Default)]
    pub struct Bias {
        /// In the format's least steps
        constant: Option<i32>,
        /// A factor of the slope
        slope: Option<f32>,
        /// The greatest bias
        clamp: Option<f32>,
    }
}

table! {
    #[derive(Default)]
    pub struct Stencil {
        front as flattened: StencilFace,
        /// The value to compare with
        reference: Option<u8>,
        /// 255 by default
        read_mask: Option<u8>,
        /// 255 by default
        write_mask: Option<u8>,
        /// For back faces, where they differ
        back: Option<StencilFace>,
    }
}

table! {
    #[derive(Copy, Default)]
    pub struct StencilFace {
        /// always by default
        compare: Option<CompareFunction>,
        /// When both tests pass
        pass: Option<StencilOperation>,
        /// When the stencil test fails
        fail: Option<StencilOperation>,
        /// When only the depth test fails
        depth_fail: Option<StencilOperation>,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum ProvokingVertex {
    #[default]
    First,
    Last,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum LineMode {
    Rectangular,
    Bresenham,
    Smooth,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Cull {
    None,
    Front,
    Back,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum BlendPreset {
    None,
    Alpha,
    Premultiplied,
    Add,
}

table! {
    pub struct Blend {
        /// For r, g and b
        color: BlendPart,
        /// As `color` by default
        alpha: Option<BlendPart>,
        /// r, g, b and a, for factors that name the constant
        constant: Option<[f32; 4]> = blend_constant,
    }
}

table! {
    #[derive(Copy, Default)]
    pub struct BlendPart {
        /// The new colour's factor
        src: Option<BlendFactor>,
        /// The old colour's factor
        dst: Option<BlendFactor>,
        /// add by default
        op: Option<BlendOperation>,
    }
}

const CHANNELS: &str = "rgba";

form!(ColorWrites,
    schema: String::schema(),
    read: |value| {
        let bits = value.string()?.chars().try_fold(0, |bits, letter| Some(bits | 1 << CHANNELS.find(letter)?));
        bits.and_then(Self::from_bits).ok_or_else(|| value.problem("`write_mask` is some of the letters of \"rgba\""))
    },
    write: |mask| Kind::Text(CHANNELS.char_indices().filter(|(bit, _)| mask.bits() >> bit & 1 == 1).map(|(_,letter)| letter).collect()),
);

fn blend_constant(value: &Value) -> Parsed<[f32; 4]> {
    Vec::<f32>::read(value)?.try_into().map_err(|_| value.problem("give r, g, b and a"))
}

fn viewport(value: &Value) -> Parsed<[f32; 6]> {
    let mut numbers = Vec::<f32>::read(value)?;
    if numbers.len() == 4 {
        numbers.extend([0.0, 1.0]);
    }
    match numbers[..] {
        [x, y, width, height, near, far]
            if width > 0.0 && height.abs() > 0.0 && [near, far].iter().all(|depth| (0.0..=1.0).contains(depth)) =>
        {
            Ok([x, y, width, height, near, far])
        }
        _ => Err(value.problem(
            "`viewport` is x, y, a positive width, a height that is not 0, and perhaps two depths from 0 to 1",
        )),
    }
}

fn clip_depth(value: &Value) -> Parsed<[i32; 2]> {
    match Vec::<f32>::read(value)?[..] {
        [near @ (0.0 | -1.0), 1.0] => Ok([near as i32, 1]),
        _ => Err(value.problem("`clip_depth` is [0, 1] or [-1, 1]")),
    }
}

fn line_width(value: &Value) -> Parsed<f32> {
    Some(f32::read(value)?).filter(|&width| width > 0.0).ok_or_else(|| value.problem("a line's width is positive"))
}

impl DrawState {
    /// Says what runs as `stage`. A draw has no key for a compute stage.
    pub fn choose_stage(&mut self, stage: Stage, choice: Option<StageChoice>) {
        match stage {
            Stage::Vertex => self.vertex = choice,
            Stage::Mesh => self.mesh = choice,
            _ => {
                if let Some(key) = self.optional_stage(stage) {
                    *key = choice.map(OptionalStage::Chosen);
                }
            }
        }
    }

    /// The key for a stage that a draw can do without.
    pub(crate) fn optional_stage(&mut self, stage: Stage) -> Option<&mut Option<OptionalStage>> {
        match stage {
            Stage::Task => Some(&mut self.task),
            Stage::TessellationControl => Some(&mut self.tessellation_control),
            Stage::TessellationEvaluation => Some(&mut self.tessellation_evaluation),
            Stage::Geometry => Some(&mut self.geometry),
            Stage::Fragment => Some(&mut self.fragment),
            Stage::Compute | Stage::Vertex | Stage::Mesh => None,
        }
    }
}
