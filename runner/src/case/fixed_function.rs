//! A draw's state between and after its shaders, in WebGPU's words.

use super::document::{Fields, Parsed, Value};
use super::step::BindSpec;
use crate::gpu::vocabulary::{
    BlendComponent, BlendFactor, BlendOperation, BlendState, ColorWrites, CompareFunction, DepthBiasState, Face,
    PrimitiveState, StencilFaceState, StencilOperation, StencilState,
};

#[derive(Clone, Debug)]
pub(crate) struct DepthSpec {
    pub target: BindSpec,
    pub compare: CompareFunction,
    pub write: bool,
    pub bias: DepthBiasState,
    /// Clamps depths to the viewport's range in place of clipping.
    pub clamp: bool,
    pub clear: Option<Value>,
}

#[derive(Clone, Debug)]
pub(crate) struct StencilSpec {
    pub state: StencilState,
    pub reference: u8,
}

impl DepthSpec {
    pub fn parse(value: &Value) -> Parsed<Self> {
        let defaults = |target| Self {
            target,
            compare: CompareFunction::Less,
            write: true,
            bias: DepthBiasState::default(),
            clamp: false,
            clear: None,
        };
        if !value.is_table() {
            return Ok(defaults(BindSpec::whole(value.text()?)));
        }
        let fields = value.fields(&["texture", "mip", "layer", "compare", "write", "bias", "clamp", "clear"])?;
        let spec = defaults(BindSpec::texture(&fields)?);
        Ok(Self {
            compare: fields.read("compare", |value| value.spelt("comparison"))?.unwrap_or(spec.compare),
            write: fields.read("write", Value::boolean)?.unwrap_or(spec.write),
            bias: fields.read("bias", bias)?.unwrap_or_default(),
            clamp: fields.flag("clamp")?,
            clear: fields.get("clear").cloned(),
            ..spec
        })
    }
}

fn bias(value: &Value) -> Parsed<DepthBiasState> {
    let fields = value.fields(&["constant", "slope", "clamp"])?;
    let float = |key| Ok(fields.read(key, Value::number)?.unwrap_or(0.0) as f32);
    let constant = fields.read("constant", |value| value.integer(i32::MIN..=i32::MAX))?.unwrap_or(0);
    Ok(DepthBiasState { constant, slope_scale: float("slope")?, clamp: float("clamp")? })
}

impl StencilSpec {
    pub fn parse(value: &Value) -> Parsed<Self> {
        let keys = ["compare", "pass", "fail", "depth_fail", "reference", "read_mask", "write_mask", "back"];
        let fields = value.fields(&keys)?;
        let byte = |key, default| Ok(fields.read(key, |value| value.integer(0..=u8::MAX))?.unwrap_or(default));
        let front = stencil_face(&fields)?;
        let back = fields.read("back", |value| stencil_face(&value.fields(&keys[..4])?))?.unwrap_or(front);
        let state = StencilState {
            front,
            back,
            read_mask: byte("read_mask", 0xff)?.into(),
            write_mask: byte("write_mask", 0xff)?.into(),
        };
        Ok(Self { state, reference: byte("reference", 0)? })
    }
}

fn stencil_face(fields: &Fields) -> Parsed<StencilFaceState> {
    let operation =
        |key| Ok(fields.read(key, |value| value.spelt("stencil operation"))?.unwrap_or(StencilOperation::Keep));
    Ok(StencilFaceState {
        compare: fields.read("compare", |value| value.spelt("comparison"))?.unwrap_or(CompareFunction::Always),
        fail_op: operation("fail")?,
        depth_fail_op: operation("depth_fail")?,
        pass_op: operation("pass")?,
    })
}

pub(super) fn primitive(step: &Fields, topology: Option<&Value>) -> Parsed<PrimitiveState> {
    let faces = [("none", None), ("front", Some(Face::Front)), ("back", Some(Face::Back))];
    Ok(PrimitiveState {
        topology: topology.map(|value| value.spelt("topology")).transpose()?.unwrap_or_default(),
        front_face: step.read("front_face", |value| value.spelt("winding"))?.unwrap_or_default(),
        cull_mode: step.read("cull", |value| value.choice("face", &faces))?.flatten(),
        polygon_mode: step.read("polygon", |value| value.spelt("polygon mode"))?.unwrap_or_default(),
        ..PrimitiveState::default()
    })
}

/// The state, and the constant that its factors can name.
pub(super) fn blend(value: &Value) -> Parsed<(Option<BlendState>, [f64; 4])> {
    if !value.is_table() {
        let sum = BlendComponent {
            src_factor: BlendFactor::One,
            dst_factor: BlendFactor::One,
            operation: BlendOperation::Add,
        };
        let named = [
            ("none", None),
            ("alpha", Some(BlendState::ALPHA_BLENDING)),
            ("premultiplied", Some(BlendState::PREMULTIPLIED_ALPHA_BLENDING)),
            ("add", Some(BlendState { color: sum, alpha: sum })),
        ];
        return Ok((value.choice("blend", &named)?, [0.0; 4]));
    }
    let fields = value.fields(&["color", "alpha", "constant"])?;
    let color = blend_component(fields.required("color")?)?;
    let constant = fields
        .read("constant", |value| value.numbers()?.try_into().map_err(|_| value.problem("give r, g, b and a")))?;
    let state = BlendState { color, alpha: fields.read("alpha", blend_component)?.unwrap_or(color) };
    Ok((Some(state), constant.unwrap_or([0f32; 4]).map(f64::from)))
}

fn blend_component(value: &Value) -> Parsed<BlendComponent> {
    let fields = value.fields(&["src", "dst", "op"])?;
    let operation = fields.read("op", |value| value.spelt("blend operation"))?.unwrap_or(BlendOperation::Add);
    let factor = |key, default| Ok(fields.read(key, |value| value.spelt("blend factor"))?.unwrap_or(default));
    // The least and the greatest of two colours take no factors.
    let takes_factors = !matches!(operation, BlendOperation::Min | BlendOperation::Max);
    let dst_factor = factor("dst", if takes_factors { BlendFactor::Zero } else { BlendFactor::One })?;
    Ok(BlendComponent { src_factor: factor("src", BlendFactor::One)?, dst_factor, operation })
}

pub(super) fn write_mask(value: &Value) -> Parsed<ColorWrites> {
    let bits = value.string()?.chars().try_fold(0, |bits, letter| Some(bits | 1 << "rgba".find(letter)?));
    bits.and_then(ColorWrites::from_bits)
        .ok_or_else(|| value.problem("`write_mask` is some of the letters of \"rgba\""))
}
