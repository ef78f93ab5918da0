//! A draw with its buffers and attachments found, and checked against its shaders.

use std::collections::BTreeMap;
use std::ops::Range;

use super::attachments::Attachments;
use super::stage_order::{require_fed_targets, require_matching_stages, topology};
use super::vertex_rows::stride_of;
use super::{BoundKernel, Buffer, BufferId, Resources};
use crate::base::{Parsed, Problem};
use crate::case::{Case, DrawSpec, Rasterization};
use crate::data::Layout;
use crate::format;
use crate::shader::Kernel;
use crate::vocabulary::AttributeFormat;
use crate::vocabulary::graphics::{
    BlendFactor, ColorTargetState, DepthStencilState, IndexFormat, PrimitiveState, Topology, VertexStepMode,
};
use crate::vocabulary::{Scalar, Stage};

/// What a render pipeline is made from, beside its shaders and bindings.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RenderState {
    pub attributes: Vec<Attribute>,
    pub topology: Topology,
    pub patch_vertices: u32,
    /// Its own topology does not count.
    pub primitive: PrimitiveState,
    pub rasterization: Rasterization,
    /// A bit for each layer that is a view. Zero without multiview.
    pub view_mask: u32,
    pub depth_stencil: Option<DepthStencilState>,
    pub samples: u32,
    pub targets: Vec<ColorTargetState>,
    /// One for each of `targets`, rising.
    pub locations: Vec<u32>,
}

impl RenderState {
    pub fn targets_by_location(&self) -> Vec<Option<ColorTargetState>> {
        let at = |location| Some(self.targets[self.locations.iter().position(|&own| own == location)?].clone());
        (0..self.locations.last().map_or(0, |last| last + 1)).map(at).collect()
    }

    /// Whether a blend factor reads the fragment stage's second source.
    pub fn blends_second_source(&self) -> bool {
        let blends = self.targets.iter().filter_map(|target| target.blend);
        let mut factors = blends.flat_map(|it| [it.color, it.alpha]).flat_map(|it| [it.src_factor, it.dst_factor]);
        factors.any(|factor| factor.uses_second_blend_source())
    }

    /// By location, a mask of the channels of a fragment's output that can change an attachment.
    pub fn kept_channels(&self) -> BTreeMap<u32, u32> {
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
        let mut masks: BTreeMap<u32, u32> = self.locations.iter().copied().zip(self.targets.iter().map(kept)).collect();
        if self.rasterization.alpha_to_coverage {
            *masks.entry(0).or_default() |= 8;
        }
        masks
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Attribute {
    pub location: u32,
    pub buffer: BufferId,
    pub format: AttributeFormat,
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

/// How much of a draw is drawn.
pub(crate) struct Extent {
    pub range: Range<u32>,
    pub instances: Range<u32>,
    pub scissor: [u32; 4],
}

impl Draw {
    /// All of it, or to warm a driver up its first primitive and no pixel.
    pub fn extent(&self, is_warm_up: bool) -> Extent {
        let (range, instances) = (self.range.clone(), self.spec.instances.clone());
        if !is_warm_up {
            return Extent { range, instances, scissor: self.scissor() };
        }
        let first = |all: Range<u32>, count: u32| all.start..all.end.min(all.start.saturating_add(count));
        let corners = self.state.topology.corners().unwrap_or(self.state.patch_vertices);
        let [x, y, ..] = self.scissor();
        Extent { range: first(range, corners), instances: first(instances, 1), scissor: [x, y, 0, 0] }
    }

    pub(super) fn new(case: &Case, spec: &DrawSpec, stages: &[BoundKernel], resources: &mut Resources) -> Parsed<Self> {
        let kernels: Vec<&Kernel> = stages.iter().map(|stage| &*stage.kernel).collect();
        let attachments = Attachments::new(case, spec, stages, resources)?;
        let (index, range) = indices(case, spec, &resources.buffers)?;
        let topology = topology(spec, &kernels)?;
        let strip_index_format = index.map(|(_, format)| format).filter(|_| topology.is_strip());
        let unclipped_depth = spec.depth.as_ref().is_some_and(|depth| depth.clamp);
        let state = RenderState {
            attributes: spec.attributes.iter().map(|table| attribute(case, spec, table)).collect::<Parsed<_>>()?,
            topology,
            patch_vertices: spec.patch_vertices.unwrap_or(3),
            rasterization: spec.rasterization,
            view_mask: view_mask(spec, &kernels, &attachments)?,
            locations: spec.colors.iter().map(|color| color.location).collect(),
            primitive: PrimitiveState { strip_index_format, unclipped_depth, ..spec.primitive },
            depth_stencil: attachments.depth_stencil_state(spec)?,
            samples: attachments.samples,
            targets: attachments.targets(spec),
        };
        require_matching_stages(spec, &kernels)?;
        if let Some(fragment) = kernels.iter().find(|kernel| kernel.stage == Stage::Fragment) {
            require_fed_targets(
                spec,
                &fragment.interface,
                (&state.targets, state.blends_second_source()),
                case.allow_unused,
            )?;
        }
        let draw = Self { spec: spec.clone(), state, attachments, index, range };
        let vertices = if index.is_some() { 0 } else { draw.range.end };
        draw.require_enough_data([vertices, spec.instances.end], &resources.buffers)
            .map_err(|message| Problem::new(&spec.span, message))?;
        Ok(draw)
    }

    /// x, y, width and height.
    pub fn area(&self) -> [u32; 4] {
        let [width, height] = self.attachments.size;
        self.spec.given.area.as_ref().map_or([0, 0, width, height], |area| area.value)
    }

    /// What of its area may be drawn to.
    pub fn scissor(&self) -> [u32; 4] {
        self.spec.given.scissor.as_ref().map_or(self.area(), |scissor| intersection(scissor.value, self.area()))
    }

    /// x, y, width, height, and the range of depths.
    pub fn viewport(&self) -> [f32; 6] {
        let [width, height] = self.attachments.size.map(|side| side as f32);
        self.spec.given.viewport.unwrap_or([0.0, 0.0, width, height, 0.0, 1.0])
    }

    /// Vulkan's y points down, and a case's up unless it says otherwise.
    pub fn vulkan_viewport(&self) -> [f32; 6] {
        let own @ [x, y, width, height, near, far] = self.viewport();
        if self.spec.given.flip_y && !self.spec.is_fullscreen {
            own
        } else {
            [x, y + height, width, -height, near, far]
        }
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
}

/// Of two rectangles, each an x, a y, a width and a height.
pub(crate) fn intersection(one: [u32; 4], other: [u32; 4]) -> [u32; 4] {
    let [(x, width), (y, height)] = [0, 1].map(|axis| {
        let end = one[axis].saturating_add(one[axis + 2]).min(other[axis].saturating_add(other[axis + 2]));
        let start = one[axis].max(other[axis]).min(end);
        (start, end - start)
    });
    [x, y, width, height]
}

/// A shader that reads the view index gets every layer as a view, unless the step names some.
fn view_mask(spec: &DrawSpec, kernels: &[&Kernel], attachments: &Attachments) -> Parsed<u32> {
    let layers = attachments.layers;
    let all = u32::MAX >> u32::BITS.saturating_sub(layers);
    let mask = match &spec.given.view_mask {
        Some(mask) if mask.value & !all != 0 && !attachments.views().is_empty() => {
            return Err(
                mask.problem(format!("this has a bit for a layer that an attachment lacks: they have {layers}"))
            );
        }
        Some(mask) => mask.value,
        None if layers > 1 && kernels.iter().any(|kernel| kernel.interface.reads_view_index) => all,
        None => 0,
    };
    if mask != 0 && kernels.iter().any(|kernel| kernel.interface.writes_layer) {
        return Err(Problem::new(
            &spec.span,
            "a draw to several views cannot choose its layer too; give it `view_mask = 0`",
        ));
    }
    Ok(mask)
}

fn attribute(case: &Case, draw: &DrawSpec, spec: &format::Attribute) -> Parsed<Attribute> {
    if draw.attributes.iter().filter(|other| other.location.value == spec.location.value).count() > 1 {
        return Err(spec.location.problem("two attributes have this location"));
    }
    let stride = stride_of(draw, spec);
    let offset = u64::from(spec.offset.unwrap_or(0));
    let size = spec.format.size();
    let format = spec.format.in_vulkan();
    let alignment = u64::from(format.channel_bits().map_or(format.bytes(), |bits| bits / 8)).min(4);
    if !stride.is_multiple_of(alignment) || !offset.is_multiple_of(alignment) || (1..size).contains(&stride) {
        let rule =
            format!("the stride must hold the attribute, and it and the offset must be multiples of {alignment}");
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
