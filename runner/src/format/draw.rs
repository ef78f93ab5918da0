//! A step's `draw`, and the keys that go with it. The words are WebGPU's.

use super::form::form;
use super::readers::in_range;
use super::{Form, Indirect, OneOrMany, ShortOr, View, Workgroups, Written, schema};
use crate::base::{At, Kind, Parsed, Value};
use crate::vocabulary::graphics::{
    BlendFactor, BlendOperation, ColorWrites, CompareFunction, FrontFace, PolygonMode, PrimitiveTopology,
    StencilOperation, VertexFormat, VertexStepMode,
};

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
        /// triangle-list by default
        topology: Option<PrimitiveTopology>,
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
        /// false draws without the geometry stage that a shader has
        geometry: Option<False>,
        /// false draws without the tessellation control stage that a shader has
        tessellation_control: Option<False>,
        /// false draws without the tessellation evaluation stage that a shader has
        tessellation_evaluation: Option<False>,
        /// The fragment shader or entry point, where there is a choice; false for none
        fragment: Option<OptionalStage>,
        /// Vertex inputs
        attributes: Vec<Attribute>,
        /// Colour attachments
        color: Option<OneOrMany<ShortOr<At<String>, Color>>>,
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
        /// Makes clip-space Y point down, as in raw Vulkan
        flip_y: bool,
        /// x, y, width, height, and perhaps two depths
        viewport: Option<[f32; 6]> = viewport,
        /// x, y, width and height
        scissor: Option<At<[u32; 4]>>,
        /// Width and height, for a draw with no attachment
        size: Option<At<[u32; 2]>>,
    }
}

/// The short form is the name of a shader, or else of an entry point.
pub type StageChoice = ShortOr<At<String>, EntryPoint>;

/// For a stage that wgpu cannot run, and that a draw can therefore only leave out.
#[derive(Clone, Copy, Debug)]
pub struct False;

form!(False,
    schema: schema::one_of([false]),
    read: |value| match value.value {
        Kind::Bool(false) => Ok(Self),
        Kind::Table(_) => Err(value.problem("a step's stage can only be `false`; declare a geometry above the first `[[step]]`")),
        _ => Err(value.problem("wgpu cannot run this stage, so it can only be left out, with `false`")),
    },
    write: |_false| false.write(),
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
        /// In WebGPU's spelling
        format: VertexFormat,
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
    pub fn new(location: u32, buffer: &str, format: VertexFormat) -> Self {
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
        [x, y, width, height, near, far] if width.min(height) > 0.0 && 0.0 <= near && near <= far && far <= 1.0 => {
            Ok([x, y, width, height, near, far])
        }
        _ => Err(value.problem(
            "`viewport` is x, y, a positive width and height, and perhaps two rising depths; see also `flip_y`",
        )),
    }
}
