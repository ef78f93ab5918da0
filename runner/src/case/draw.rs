//! A step's `draw`: what is drawn, and into what.

use std::ops::Range;

use itertools::Itertools;

use super::BindSpec;
use super::fixed_function::{BlendSpec, DepthSpec, Rasterization, StencilSpec, cull_mode};
use super::workgroups::workgroup_counts;
use crate::base::{At, Named, Parsed, Problem, Span, Value};
use crate::format::{
    Attribute, Color, ColorSlot, Draw, DrawPreset, DrawState, Indirect, LineMode, OptionalStage, ShortOr, Written, keys,
};
use crate::vocabulary::Stage;
use crate::vocabulary::graphics::{BlendState, ColorWrites, PrimitiveState, Topology};

#[derive(Clone, Debug)]
pub(crate) struct DrawSpec {
    pub span: Span,
    /// It has no vertex stage of the case's own.
    pub is_fullscreen: bool,
    /// The step only clears or resolves.
    pub is_nothing: bool,
    pub drawn: Drawn,
    /// Vertices, or with an index buffer indices. Absent means all of that buffer.
    pub count: Option<u32>,
    pub first: u32,
    pub instances: Range<u32>,
    pub index: Option<At<String>>,
    pub base_vertex: i32,
    pub attributes: Vec<Attribute>,
    /// What the step says of each stage that can follow a vertex stage, in their order.
    pub after_vertices: [(Stage, Option<OptionalStage>); 3],
    pub colors: Vec<ColorSpec>,
    pub depth: Option<DepthSpec>,
    pub stencil: Option<At<StencilSpec>>,
    pub blend_constant: [f64; 4],
    /// Its default depends on the stages.
    pub topology: Option<Topology>,
    pub patch_vertices: Option<u32>,
    /// But for the topology.
    pub primitive: PrimitiveState,
    pub rasterization: Rasterization,
    /// The step's own keys, for those that no field above stands for.
    pub given: DrawState,
}

/// Where a draw's counts come from.
#[derive(Clone, Debug)]
pub(crate) enum Drawn {
    /// The draw's own keys.
    Vertices,
    VerticesIndirect(Indirect),
    Meshes([u32; 3]),
    MeshesIndirect(Indirect),
}

#[derive(Clone, Debug)]
pub(crate) struct ColorSpec {
    pub location: u32,
    pub target: BindSpec,
    pub resolve: Option<BindSpec>,
    pub clear: Option<Value>,
    pub blend: Option<BlendState>,
    pub write_mask: ColorWrites,
}

impl DrawSpec {
    pub(super) fn new(draw: At<ShortOr<DrawPreset, Draw>>, state: DrawState, step: &Written) -> Parsed<Self> {
        let DrawState {
            vertex,
            task,
            mesh,
            geometry,
            tessellation_control,
            tessellation_evaluation,
            fragment,
            attributes,
            color,
            depth,
            stencil,
            clear: _,
            blend,
            cull,
            front_face,
            polygon,
            clip_depth,
            provoking_vertex,
            line_width,
            line_mode,
            alpha_to_coverage,
            sample_mask,
            view_mask: _,
            flip_y: _,
            viewport: _,
            scissor: _,
            area: _,
            size: _,
        } = state.clone();
        let (preset, table) = match draw.value {
            ShortOr::Short(preset) => (Some(preset), Draw { vertices: Some(3), ..Draw::default() }),
            ShortOr::Table(table) => (None, table),
        };
        if let Some(key) = step.first_of(&keys![vertex, attributes]).filter(|_| preset.is_some()) {
            return Err(key.problem(format!("a full-screen draw has its own vertices, and takes no `{}`", key.value)));
        }
        let Draw {
            vertices,
            instances,
            topology,
            patch_vertices,
            index,
            first_vertex,
            first_instance,
            base_vertex,
            attributes: own_attributes,
            indirect,
            offset,
            mesh: meshes,
            written,
        } = table;
        let only_one_of =
            |own: &str, others: &[&str]| others.iter().try_for_each(|other| written.at_most_one(&[own, other]));
        let counts = keys![vertices, instances, first_vertex, first_instance, base_vertex];
        only_one_of("indirect", &counts)?;
        only_one_of("mesh", &[counts, keys![topology, patch_vertices, index, attributes, indirect]].concat())?;
        if offset.is_some() {
            written.require(&keys![indirect])?;
        }
        let drawn = match (meshes, indirect) {
            (Some(At { value: ShortOr::Short(counts), span }), _) => Drawn::Meshes(workgroup_counts(&counts, &span)?),
            (Some(At { value: ShortOr::Table(indirect), .. }), _) => Drawn::MeshesIndirect(indirect),
            (None, Some(buffer)) => Drawn::VerticesIndirect(Indirect { buffer, offset }),
            (None, None) if index.is_none() && vertices.is_none() => {
                return Err(written.none_of(&["vertices", "index", "indirect", "mesh"]));
            }
            (None, None) => Drawn::Vertices,
        };
        let (foreign, why) = match drawn.is_of_meshes() {
            true => (keys![vertex, attributes], "a draw of meshes has no vertex stage"),
            false => (keys![task, mesh], "only `draw.mesh` has task and mesh stages"),
        };
        if let Some(key) = step.first_of(&foreign) {
            return Err(key.problem(format!("{why}, so this takes no `{}`", key.value)));
        }
        if let (Some(OptionalStage::LeftOut), Some(key)) = (&fragment, step.first_of(&keys![fragment]))
            && (preset.is_some() || color.as_ref().is_some_and(|all| !all.0.is_empty()))
        {
            return Err(key.problem(if preset.is_some() {
                "only a draw with vertices or meshes can do without a fragment stage"
            } else {
                "a draw with no fragment stage has no `color`"
            }));
        }
        if let (None, Some(base)) = (&index, &base_vertex) {
            return Err(base.problem("`base_vertex` is added to indices, so it needs `index`"));
        }
        let first_instance = first_instance.unwrap_or(0);
        let blend = blend.map(BlendSpec::new).unwrap_or_default();
        let blend_constant = blend_constant(color.iter().flat_map(|all| &all.0), &blend, &draw.span)?;
        let colors = (0..).zip(color.into_iter().flat_map(|all| all.0)).filter_map(|(location, slot)| match slot {
            ColorSlot::Gap => None,
            ColorSlot::Attached(color) => Some(ColorSpec::new(location, *color, blend.state)),
        });
        let after_vertices = [
            (Stage::TessellationControl, tessellation_control),
            (Stage::TessellationEvaluation, tessellation_evaluation),
            (Stage::Geometry, geometry),
        ];
        let is_chosen = |(_, key): &&(Stage, Option<OptionalStage>)| matches!(key, Some(OptionalStage::Chosen(_)));
        if let Some((stage, _)) =
            after_vertices.iter().find(is_chosen).filter(|_| preset.is_some() || drawn.is_of_meshes())
        {
            return Err(Problem::new(
                &draw.span,
                format!("only a draw with a vertex shader has a {} stage", stage.name()),
            ));
        }
        if line_mode.is_some_and(|mode| mode != LineMode::Rectangular) && alpha_to_coverage {
            step.at_most_one(&["line_mode", "alpha_to_coverage"])?;
        }
        let depth = depth.map(DepthSpec::new);
        let rasterization = Rasterization {
            clips_from_minus_one: clip_depth.is_some_and(|[near, _]| near < 0),
            clips_depth: depth.as_ref().and_then(|depth| depth.clip),
            provoking_vertex: provoking_vertex.unwrap_or_default(),
            line_width: line_width.unwrap_or(1.0),
            line_mode,
            alpha_to_coverage,
            sample_mask: sample_mask.unwrap_or(u32::MAX),
        };
        Ok(Self {
            span: draw.span,
            is_fullscreen: preset.is_some(),
            is_nothing: preset == Some(DrawPreset::Nothing),
            drawn,
            count: vertices,
            first: first_vertex.unwrap_or(0),
            instances: first_instance..first_instance + instances.unwrap_or(1),
            index,
            base_vertex: base_vertex.map_or(0, |base| base.value),
            attributes: [own_attributes, attributes].concat(),
            after_vertices,
            colors: colors.collect(),
            depth,
            stencil: stencil.map(|stencil| stencil.with(StencilSpec::new(&stencil.value))),
            blend_constant,
            topology,
            patch_vertices,
            rasterization,
            primitive: PrimitiveState {
                front_face: front_face.unwrap_or_default(),
                cull_mode: cull.and_then(cull_mode),
                polygon_mode: polygon.unwrap_or_default(),
                ..PrimitiveState::default()
            },
            given: state,
        })
    }
}

/// A device has one for all attachments.
fn blend_constant<'a>(
    slots: impl Iterator<Item = &'a ColorSlot>,
    of_step: &BlendSpec,
    span: &Span,
) -> Parsed<[f64; 4]> {
    let own = slots.filter_map(|slot| match slot {
        ColorSlot::Attached(color) if let ShortOr::Table(Color { blend: Some(blend), .. }) = &**color => {
            BlendSpec::new(blend.clone()).constant
        }
        _ => None,
    });
    match own.chain(of_step.constant).all_equal_value() {
        Err(Some(_)) => Err(Problem::new(span, "all blends of one draw must have the same `constant`")),
        only => Ok(only.unwrap_or_default()),
    }
}

impl Drawn {
    pub fn is_of_meshes(&self) -> bool {
        matches!(self, Self::Meshes(_) | Self::MeshesIndirect(_))
    }
}

impl ColorSpec {
    fn new(location: u32, color: ShortOr<At<String>, Color>, blend_of_step: Option<BlendState>) -> Self {
        let Color { view, resolve, clear, blend, write_mask } = match color {
            ShortOr::Short(name) => Color { view: name.into(), ..Color::default() },
            ShortOr::Table(table) => table,
        };
        Self {
            location,
            target: view.into(),
            resolve: resolve.map(BindSpec::whole),
            clear,
            blend: blend.map_or(blend_of_step, |own| BlendSpec::new(own).state),
            write_mask: write_mask.unwrap_or(ColorWrites::ALL),
        }
    }
}
