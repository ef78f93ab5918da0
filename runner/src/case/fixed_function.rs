//! A draw's state between and after its shaders, in WebGPU's words.

use super::BindSpec;
use crate::base::{At, Value};
use crate::format::{
    Bias, Blend, BlendPart, BlendPreset, Cull, Depth, LineMode, ProvokingVertex, ShortOr, Stencil, StencilFace,
};
use crate::vocabulary::graphics::{
    BlendComponent, BlendFactor, BlendOperation, BlendState, CompareFunction, DepthBiasState, Face, StencilFaceState,
    StencilOperation, StencilState,
};

#[derive(Clone, Debug)]
pub(crate) struct DepthSpec {
    pub target: BindSpec,
    pub compare: CompareFunction,
    pub write: bool,
    pub bias: DepthBiasState,
    /// Clamps depths to the viewport's range in place of clipping.
    pub clamp: bool,
    /// Present if that is not the opposite of `clamp`.
    pub clip: Option<bool>,
    pub resolve: Option<BindSpec>,
    pub clear: Option<Value>,
}

/// How primitives become samples, beyond their topology and their faces.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Rasterization {
    pub clips_from_minus_one: bool,
    /// Present if that is not the opposite of clamping.
    pub clips_depth: Option<bool>,
    pub provoking_vertex: ProvokingVertex,
    pub line_width: f32,
    pub line_mode: Option<LineMode>,
    pub alpha_to_coverage: bool,
    pub sample_mask: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct StencilSpec {
    pub state: StencilState,
    pub reference: u8,
}

#[derive(Default)]
pub(super) struct BlendSpec {
    pub state: Option<BlendState>,
    /// For the factors that name it.
    pub constant: Option<[f64; 4]>,
}

impl DepthSpec {
    pub(super) fn new(depth: ShortOr<At<String>, Depth>) -> Self {
        let Depth { view, compare, write, bias, clamp, clip, resolve, clear } = match depth {
            ShortOr::Short(name) => Depth { view: name.into(), ..Depth::default() },
            ShortOr::Table(table) => table,
        };
        let Bias { constant, slope, clamp: greatest_bias } = bias.unwrap_or_default();
        let bias = DepthBiasState {
            constant: constant.unwrap_or(0),
            slope_scale: slope.unwrap_or(0.0),
            clamp: greatest_bias.unwrap_or(0.0),
        };
        let compare = compare.unwrap_or(CompareFunction::Less);
        let (clip, resolve) = (clip.filter(|&clip| clip == clamp), resolve.map(BindSpec::whole));
        Self { target: view.into(), compare, write: write.unwrap_or(true), bias, clamp, clip, resolve, clear }
    }
}

impl StencilSpec {
    pub(super) fn new(&Stencil { front, reference, read_mask, write_mask, back }: &Stencil) -> Self {
        let state = StencilState {
            front: stencil_face(front),
            back: stencil_face(back.unwrap_or(front)),
            read_mask: read_mask.unwrap_or(u8::MAX).into(),
            write_mask: write_mask.unwrap_or(u8::MAX).into(),
        };
        Self { state, reference: reference.unwrap_or(0) }
    }
}

fn stencil_face(StencilFace { compare, pass, fail, depth_fail }: StencilFace) -> StencilFaceState {
    StencilFaceState {
        compare: compare.unwrap_or(CompareFunction::Always),
        fail_op: fail.unwrap_or(StencilOperation::Keep),
        depth_fail_op: depth_fail.unwrap_or(StencilOperation::Keep),
        pass_op: pass.unwrap_or(StencilOperation::Keep),
    }
}

pub(super) fn cull_mode(cull: Cull) -> Option<Face> {
    match cull {
        Cull::None => None,
        Cull::Front => Some(Face::Front),
        Cull::Back => Some(Face::Back),
    }
}

impl BlendSpec {
    pub fn new(blend: ShortOr<BlendPreset, Blend>) -> Self {
        match blend {
            ShortOr::Short(preset) => Self { state: preset_state(preset), ..Self::default() },
            ShortOr::Table(Blend { color, alpha, constant }) => Self {
                state: Some(BlendState { color: blend_part(color), alpha: blend_part(alpha.unwrap_or(color)) }),
                constant: constant.map(|channels| channels.map(f64::from)),
            },
        }
    }
}

fn preset_state(preset: BlendPreset) -> Option<BlendState> {
    let sum = blend_part(BlendPart { dst: Some(BlendFactor::One), ..BlendPart::default() });
    match preset {
        BlendPreset::None => None,
        BlendPreset::Alpha => Some(BlendState::ALPHA_BLENDING),
        BlendPreset::Premultiplied => Some(BlendState::PREMULTIPLIED_ALPHA_BLENDING),
        BlendPreset::Add => Some(BlendState { color: sum, alpha: sum }),
    }
}

fn blend_part(BlendPart { src, dst, op }: BlendPart) -> BlendComponent {
    let operation = op.unwrap_or(BlendOperation::Add);
    // The least and the greatest of two colours take no factors.
    let takes_factors = !matches!(operation, BlendOperation::Min | BlendOperation::Max);
    let dst_factor = dst.unwrap_or(if takes_factors { BlendFactor::Zero } else { BlendFactor::One });
    BlendComponent { src_factor: src.unwrap_or(BlendFactor::One), dst_factor, operation }
}
