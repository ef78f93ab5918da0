//! A step's `draw`: what is drawn, and into what.

use std::ops::Range;

use super::document::{Fields, Parsed, Value};
use super::fixed_function::{self, DepthSpec, StencilSpec};
use super::step::BindSpec;
use crate::gpu::vocabulary::{BlendState, ColorWrites, PrimitiveState, VertexFormat, VertexStepMode};
use crate::source::{At, Span};

/// The keys that a step may have only if it draws.
pub(super) const KEYS: &[&str] = &[
    "vertex",
    "fragment",
    "attributes",
    "color",
    "depth",
    "stencil",
    "clear",
    "blend",
    "cull",
    "front_face",
    "polygon",
    "flip_y",
    "viewport",
    "scissor",
    "size",
];

#[derive(Clone, Debug)]
pub(crate) struct DrawSpec {
    pub span: Span,
    pub is_fullscreen: bool,
    /// The step only clears or resolves.
    pub is_nothing: bool,
    /// Vertices, or with an index buffer indices. Absent means all of that buffer.
    pub count: Option<u32>,
    pub first: u32,
    pub instances: Range<u32>,
    pub index: Option<At<String>>,
    pub base_vertex: i32,
    pub attributes: Vec<AttributeSpec>,
    pub vertex: Option<Value>,
    pub fragment: Option<Value>,
    pub colors: Vec<ColorSpec>,
    pub depth: Option<DepthSpec>,
    pub stencil: Option<At<StencilSpec>>,
    pub clear: Option<Value>,
    pub blend_constant: [f64; 4],
    pub primitive: PrimitiveState,
    pub flip_y: bool,
    /// x, y, width, height, and the range of depths.
    pub viewport: Option<[f32; 6]>,
    pub scissor: Option<At<[u32; 4]>>,
    /// For a draw with no attachment.
    pub size: Option<At<[u32; 2]>>,
}

#[derive(Clone, Debug)]
pub(crate) struct AttributeSpec {
    pub location: At<u32>,
    pub buffer: At<String>,
    pub format: VertexFormat,
    pub offset: u32,
    pub stride: Option<u32>,
    pub step: VertexStepMode,
}

#[derive(Clone, Debug)]
pub(crate) struct ColorSpec {
    pub target: BindSpec,
    pub resolve: Option<BindSpec>,
    pub clear: Option<Value>,
    pub blend: Option<BlendState>,
    pub write_mask: ColorWrites,
}

impl DrawSpec {
    pub fn parse(draw: &Value, step: &Fields) -> Parsed<Self> {
        let is_fullscreen = !draw.is_table();
        if is_fullscreen {
            draw.choice("draw", &[("fullscreen", ()), ("nothing", ())])?;
            if let Some((key, value)) = step.at_most_one(&["vertex"])?.or(step.at_most_one(&["attributes"])?) {
                return Err(value.problem(format!("a full-screen draw has its own vertices, and takes no `{key}`")));
            }
        }
        let none = draw.with(super::document::Kind::Table(Vec::new()));
        let keys = [
            "vertices",
            "instances",
            "topology",
            "index",
            "first_vertex",
            "first_instance",
            "base_vertex",
            "attributes",
        ];
        let own = if is_fullscreen { &none } else { draw }.fields(&keys)?;
        let index = own.read("index", Value::text)?;
        if index.is_none() && !is_fullscreen {
            own.required("vertices")?;
        }
        if let (None, Some(base)) = (&index, own.get("base_vertex")) {
            return Err(base.problem("`base_vertex` is added to indices, so it needs `index`"));
        }
        let number = |key, default| Ok(own.read(key, |value| value.integer(0..=i32::MAX as u32))?.unwrap_or(default));
        let first_instance = number("first_instance", 0)?;
        let (blend, blend_constant) = step.read("blend", fixed_function::blend)?.unwrap_or_default();
        let colors = step.get("color").map_or(&[][..], Value::one_or_many);
        Ok(Self {
            span: draw.span.clone(),
            is_fullscreen,
            is_nothing: draw.is_text("nothing"),
            count: if is_fullscreen {
                Some(3)
            } else {
                own.get("vertices").map(|_| number("vertices", 0)).transpose()?
            },
            first: number("first_vertex", 0)?,
            instances: first_instance..first_instance + number("instances", 1)?,
            index,
            base_vertex: own.read("base_vertex", |value| value.integer(i32::MIN..=i32::MAX))?.unwrap_or(0),
            attributes: [own.each_item("attributes", attribute)?, step.each_item("attributes", attribute)?].concat(),
            vertex: step.get("vertex").cloned(),
            fragment: step.get("fragment").cloned(),
            colors: colors.iter().map(|value| color(value, blend)).collect::<Parsed<_>>()?,
            depth: step.read("depth", DepthSpec::parse)?,
            stencil: step.read("stencil", |value| Ok(value.with(StencilSpec::parse(value)?)))?,
            clear: step.get("clear").cloned(),
            blend_constant,
            primitive: fixed_function::primitive(step, own.get("topology"))?,
            flip_y: step.flag("flip_y")?,
            viewport: step.read("viewport", viewport)?,
            scissor: step.read("scissor", |value| Ok(value.with(value.u32s(4, 0)?)))?,
            size: step.read("size", |value| Ok(value.with(value.u32s(2, 1)?)))?,
        })
    }
}

fn attribute(value: &Value) -> Parsed<AttributeSpec> {
    let fields = value.fields(&["location", "buffer", "format", "offset", "stride", "step"])?;
    let location = fields.required("location")?;
    Ok(AttributeSpec {
        location: location.with(location.u32()?),
        buffer: fields.required("buffer")?.text()?,
        format: fields.required("format")?.spelt("vertex format")?,
        offset: fields.read("offset", Value::u32)?.unwrap_or(0),
        stride: fields.read("stride", Value::u32)?,
        step: fields.read("step", |value| value.spelt("step"))?.unwrap_or_default(),
    })
}

fn color(value: &Value, blend: Option<BlendState>) -> Parsed<ColorSpec> {
    if !value.is_table() {
        return Ok(ColorSpec {
            target: BindSpec::whole(value.text()?),
            resolve: None,
            clear: None,
            blend,
            write_mask: ColorWrites::ALL,
        });
    }
    let fields = value.fields(&["texture", "mip", "layer", "resolve", "clear", "blend", "write_mask"])?;
    Ok(ColorSpec {
        target: BindSpec::texture(&fields)?,
        resolve: fields.read("resolve", Value::text)?.map(BindSpec::whole),
        clear: fields.get("clear").cloned(),
        blend: fields.read("blend", fixed_function::blend)?.map_or(blend, |own| own.0),
        write_mask: fields.read("write_mask", fixed_function::write_mask)?.unwrap_or(ColorWrites::ALL),
    })
}

fn viewport(value: &Value) -> Parsed<[f32; 6]> {
    let is_depth = |depth: f32| (0.0..=1.0).contains(&depth);
    match value.numbers()?[..] {
        [x, y, width, height] if width.min(height) > 0.0 => Ok([x, y, width, height, 0.0, 1.0]),
        [x, y, width, height, near, far]
            if width.min(height) > 0.0 && is_depth(near) && is_depth(far) && near <= far =>
        {
            Ok([x, y, width, height, near, far])
        }
        _ => Err(value.problem(
            "`viewport` is x, y, a positive width and height, and perhaps two rising depths; see also `flip_y`",
        )),
    }
}
