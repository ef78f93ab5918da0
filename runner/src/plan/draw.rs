//! A draw with its buffers and attachments found, and checked against its shaders.

use std::ops::Range;
use std::rc::Rc;

use super::attachments::Attachments;
use super::vertex_rows::stride_of;
use super::{Buffer, BufferId, Resources};
use crate::base::{Parsed, Problem};
use crate::case::{Case, DrawSpec};
use crate::data::{Layout, NumberKind};
use crate::format;
use crate::shader::{Kernel, Varying};
use crate::vocabulary::graphics::{
    BlendFactor, ColorTargetState, DepthStencilState, IndexFormat, PrimitiveState, VertexFormat, VertexStepMode,
    spelling,
};
use crate::vocabulary::{Scalar, Stage};

/// What the full-screen vertex stage gives: `uv`.
const FULLSCREEN_OUTPUTS: &[Varying] =
    &[Varying { location: 0, kind: NumberKind::Float, components: 2, is_per_primitive: false }];

/// What a render pipeline is made from, beside its shaders and bindings.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RenderState {
    /// For a full-screen draw: how its `uv` is interpolated, as a WGSL attribute. wgpu wants both stages to agree.
    pub uv_interpolation: String,
    pub attributes: Vec<Attribute>,
    pub primitive: PrimitiveState,
    pub depth_stencil: Option<DepthStencilState>,
    pub samples: u32,
    pub targets: Vec<ColorTargetState>,
}

impl RenderState {
    /// Whether a blend factor reads the fragment stage's second source.
    pub fn blends_second_source(&self) -> bool {
        let blends = self.targets.iter().filter_map(|target| target.blend);
        let mut factors = blends.flat_map(|it| [it.color, it.alpha]).flat_map(|it| [it.src_factor, it.dst_factor]);
        factors.any(|factor| factor.uses_second_blend_source())
    }

    /// By location, a mask of the channels of a fragment's output that can change an attachment.
    pub fn kept_channels(&self) -> std::collections::BTreeMap<u32, u32> {
        use BlendFactor::{OneMinusSrcAlpha, SrcAlpha, SrcAlphaSaturated};
        let kept = |target: &ColorTargetState| {
            let stored = ((1 << target.format.components()) - 1) & target.write_mask.bits();
            // Blending may read alpha, even where it is not stored.
            let mut factors = target.blend.iter().flat_map(|blend| [blend.color.src_factor, blend.color.dst_factor]);
            let reads_alpha = factors.any(|factor| {
                matches!(factor, SrcAlpha | OneMinusSrcAlpha | SrcAlphaSaturated) || factor.uses_second_blend_source()
            });
            if reads_alpha && stored != 0 { stored | 8 } else { stored }
        };
        (0..).zip(self.targets.iter().map(kept)).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Attribute {
    pub location: u32,
    pub buffer: BufferId,
    pub format: VertexFormat,
    pub offset: u64,
    pub stride: u64,
    pub step: VertexStepMode,
}

type IndexBuffer = (BufferId, IndexFormat);

pub(crate) struct Draw {
    pub spec: DrawSpec,
    pub state: RenderState,
    pub attachments: Attachments,
    pub index: Option<IndexBuffer>,
    /// Vertices, or positions in the index buffer.
    pub range: Range<u32>,
}

impl Draw {
    pub(super) fn new(case: &Case, spec: &DrawSpec, kernels: &[Rc<Kernel>], resources: &mut Resources) -> Parsed<Self> {
        let attachments = Attachments::new(case, spec, resources)?;
        let (index, range) = indices(case, spec, &resources.buffers)?;
        let mesh = kernels.iter().find_map(|kernel| kernel.interface.mesh);
        let topology = mesh.map_or(spec.primitive.topology, |mesh| mesh.topology);
        let strip_index_format = index.map(|(_, format)| format).filter(|_| spec.primitive.topology.is_strip());
        let unclipped_depth = spec.depth.as_ref().is_some_and(|depth| depth.clamp);
        let state = RenderState {
            uv_interpolation: kernels
                .last()
                .map(|kernel| kernel.interface.first_interpolation.clone())
                .unwrap_or_default(),
            attributes: spec.attributes.iter().map(|table| attribute(case, spec, table)).collect::<Parsed<_>>()?,
            primitive: PrimitiveState { topology, strip_index_format, unclipped_depth, ..spec.primitive },
            depth_stencil: attachments.depth_stencil_state(spec, resources)?,
            samples: attachments.samples,
            targets: attachments.targets(spec, resources),
        };
        let draw = Self { spec: spec.clone(), state, attachments, index, range };
        draw.require_matching_stages(kernels, case.allow_unused)?;
        require_matching_payload(spec, kernels)?;
        let vertices = if index.is_some() { 0 } else { draw.range.end };
        draw.require_enough_data([vertices, spec.instances.end], &resources.buffers)
            .map_err(|message| Problem::new(&spec.span, message))?;
        Ok(draw)
    }

    /// Whether the attributes have values for this many vertices and instances.
    pub fn require_enough_data(&self, [vertices, instances]: [u32; 2], buffers: &[Buffer]) -> Result<(), String> {
        for attribute in &self.state.attributes {
            let (count, what) =
                if attribute.step == VertexStepMode::Vertex { (vertices, "vertex") } else { (instances, "instance") };
            let buffer = &buffers[attribute.buffer.0];
            let last = u64::from(count.max(1) - 1);
            let needed = attribute.offset + last * attribute.stride + attribute.format.size();
            if needed > buffer.bytes.len() as u64 {
                let name = &buffer.name;
                let size = buffer.bytes.len();
                let location = attribute.location;
                return Err(format!(
                    "location {location} of {what} {last} ends at byte {needed} of `{name}`, which has {size}"
                ));
            }
        }
        Ok(())
    }

    fn require_matching_stages(&self, kernels: &[Rc<Kernel>], allow_unused: bool) -> Parsed<()> {
        let interface = |stage| kernels.iter().find(|kernel| kernel.stage == stage).map(|kernel| &kernel.interface);
        let kind_of = |format: String| NumberKind::of_format(&format);
        let require = |needed: &[Varying], given: &[Varying], reader: &str, giver: &str| {
            for Varying { location, kind, components, is_per_primitive } in needed {
                let what = match given.iter().find(|varying| varying.location == *location) {
                    None => "nothing".to_owned(),
                    Some(it) if it.kind != *kind || it.components < *components => {
                        format!("{} {}", it.components, it.kind.name())
                    }
                    // Not the other way round, since compilers of HLSL do not mark a fragment's input.
                    Some(it) if *is_per_primitive && !it.is_per_primitive => {
                        "them by vertex, and not by primitive".to_owned()
                    }
                    Some(_) => continue,
                };
                let message = format!(
                    "at location {location}, {reader} takes {components} {}, but {giver} gives {what}",
                    kind.name()
                );
                return Err(Problem::new(&self.spec.span, message));
            }
            Ok(())
        };
        // Missing components of an attribute are filled in.
        let fed = self.state.attributes.iter().map(|attribute| Varying {
            location: attribute.location,
            kind: kind_of(spelling(attribute.format)),
            components: 4,
            is_per_primitive: false,
        });
        let vertex = interface(Stage::Vertex).or(interface(Stage::Mesh));
        let fragment = interface(Stage::Fragment);
        require(
            vertex.map_or(&[], |interface| &interface.inputs),
            &fed.collect::<Vec<_>>(),
            "the vertex shader",
            "`attributes`",
        )?;
        let Some(fragment) = fragment else { return Ok(()) };
        if self.state.blends_second_source() && fragment.second_source.is_none() {
            let message = "the blend reads `src1`, but the fragment shader has no second source; declare one at location 0 \
                           with `index = 1` (GLSL), `[[vk::index(1)]]` (HLSL, Slang) or `@blend_src(1)` (WGSL)";
            return Err(Problem::new(&self.spec.span, message));
        }
        require(
            &fragment.inputs,
            vertex.map_or(FULLSCREEN_OUTPUTS, |interface| &interface.outputs),
            "the fragment shader",
            if self.spec.drawn.is_of_meshes() { "the mesh stage" } else { "the vertex stage" },
        )?;
        for ((location, target), spec) in (0..).zip(&self.state.targets).zip(&self.spec.colors) {
            let kind = kind_of(spelling(target.format));
            if target.blend.is_some() && kind != NumberKind::Float {
                return Err(spec.target.resource.problem("this texture holds integers, which cannot be blended"));
            }
            if !target.write_mask.is_empty() && !allow_unused {
                let reader = format!("the texture `{}`", spec.target.resource.value);
                let components = target.format.components().into();
                let written = (u32::BITS - target.write_mask.bits().leading_zeros()).min(components);
                require(
                    &[Varying { location, kind, components: written, is_per_primitive: false }],
                    &fragment.outputs,
                    &reader,
                    "the fragment shader",
                )?;
            }
        }
        Ok(())
    }
}

/// wgpu checks this only for WGSL, and a driver may crash on it.
fn require_matching_payload(spec: &DrawSpec, kernels: &[Rc<Kernel>]) -> Parsed<()> {
    let payload =
        |stage| kernels.iter().find(|kernel| kernel.stage == stage).map(|kernel| kernel.interface.payload_bytes);
    let message = match (payload(Stage::Task), payload(Stage::Mesh).unwrap_or(0)) {
        (None, 1..) => {
            "the mesh stage reads a payload, but the step has no task stage; add a shader that has one".to_owned()
        }
        (Some(0), 1..) => {
            "the mesh stage reads a payload, but the task stage gives none; compilers drop one that it never writes"
                .to_owned()
        }
        (Some(given), taken @ 1..) if given != taken => {
            format!("the mesh stage reads a payload of {taken} bytes, but the task stage gives {given}")
        }
        _ => return Ok(()),
    };
    Err(Problem::new(&spec.span, message))
}

fn attribute(case: &Case, draw: &DrawSpec, spec: &format::Attribute) -> Parsed<Attribute> {
    if draw.attributes.iter().filter(|other| other.location.value == spec.location.value).count() > 1 {
        return Err(spec.location.problem("two attributes have this location"));
    }
    let stride = stride_of(draw, spec);
    let offset = u64::from(spec.offset.unwrap_or(0));
    let size = spec.format.size();
    if !stride.is_multiple_of(4) || !offset.is_multiple_of(size.min(4)) || (1..offset % 4 + size).contains(&stride) {
        let rule = "the stride must be a multiple of 4 that holds the attribute, and the offset must be aligned";
        return Err(spec.location.problem(format!("{rule}; they are {stride} and {offset}")));
    }
    Ok(Attribute {
        location: spec.location.value,
        buffer: BufferId::named(case, &spec.buffer)?,
        format: spec.format,
        offset,
        stride,
        step: spec.step.unwrap_or_default(),
    })
}

fn indices(case: &Case, spec: &DrawSpec, buffers: &[Buffer]) -> Parsed<(Option<IndexBuffer>, Range<u32>)> {
    let Some(name) = &spec.index else { return Ok((None, spec.first..spec.first + spec.count.unwrap_or(0))) };
    let id = BufferId::named(case, name)?;
    let buffer = &buffers[id.0];
    let format = match buffer.layout.main_sequence().map(|(_, sequence)| &*sequence.element) {
        Some(Layout::Scalar(Scalar::U16)) => IndexFormat::Uint16,
        Some(Layout::Scalar(Scalar::U32 | Scalar::I32)) => IndexFormat::Uint32,
        _ => return Err(name.problem("indices are a list of `u32` or `u16`")),
    };
    let available = (buffer.bytes.len() / format.byte_size() as usize) as u32;
    match spec.count.map_or(available, |count| spec.first + count) {
        end if spec.first <= end && end <= available => Ok((Some((id, format)), spec.first..end)),
        _ => Err(name.problem(format!("this buffer has only {available} indices"))),
    }
}
