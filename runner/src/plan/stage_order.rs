//! Whether each stage of a draw gets what it takes from the one before it. A driver may crash where one does not.

use crate::base::{Named, Parsed, Problem};
use crate::case::DrawSpec;
use crate::data::NumberKind;
use crate::shader::{Interface, Kernel, Varying};
use crate::vocabulary::Stage;
use crate::vocabulary::graphics::{ColorTargetState, Topology, spelling};

/// What the full-screen vertex stage gives: `uv`.
const FULLSCREEN_OUTPUTS: &[Varying] =
    &[Varying { location: 0, kind: NumberKind::Float, components: 2, is_per_primitive: false }];

fn interface_of<'a>(kernels: &[&'a Kernel], stage: Stage) -> Option<&'a Interface> {
    kernels.iter().find(|kernel| kernel.stage == stage).map(|kernel| &kernel.interface)
}

/// The step's own, or else the one that its stages imply.
pub(super) fn topology(spec: &DrawSpec, kernels: &[&Kernel]) -> Parsed<Topology> {
    if let Some(mesh) = kernels.iter().find_map(|kernel| kernel.interface.mesh) {
        return Ok(mesh.topology);
    }
    let [has_control, has_evaluation] =
        [Stage::TessellationControl, Stage::TessellationEvaluation].map(|stage| interface_of(kernels, stage).is_some());
    let topology = spec.topology.unwrap_or(if has_control { Topology::PatchList } else { Topology::TriangleList });
    let taken = kernels.iter().find_map(|kernel| kernel.interface.geometry).map(|geometry| geometry.corners);
    let tessellated = kernels.iter().filter_map(|kernel| kernel.interface.tessellated_corners).min();
    let objection = match taken.zip(topology.corners().or(tessellated)) {
        _ if has_control != has_evaluation => {
            "tessellation takes both a control stage and an evaluation stage".to_owned()
        }
        _ if has_control != (topology == Topology::PatchList) => {
            "a draw has tessellation stages if, and only if, its topology is \"patch-list\"".to_owned()
        }
        _ if spec.patch_vertices.is_some() && !has_control => {
            "`patch_vertices` is for a draw with tessellation stages".to_owned()
        }
        Some((taken, given)) if taken != given => {
            format!("the geometry stage takes primitives of {taken} vertices, but is given those of {given}")
        }
        _ => return Ok(topology),
    };
    Err(Problem::new(&spec.span, objection))
}

/// `kernels` are in the order of their stages.
pub(super) fn require_matching_stages(spec: &DrawSpec, kernels: &[&Kernel]) -> Parsed<()> {
    // Missing components of an attribute are filled in.
    let fed = spec.attributes.iter().map(|attribute| Varying {
        location: attribute.location.value,
        kind: NumberKind::of_format(&spelling(attribute.format)),
        components: 4,
        is_per_primitive: false,
    });
    let fed: Vec<_> = fed.collect();
    let (mut given, mut giver) = match spec.is_fullscreen {
        true => (FULLSCREEN_OUTPUTS, "the vertex stage".to_owned()),
        false => (&fed[..], "`attributes`".to_owned()),
    };
    for Kernel { stage, interface, .. } in kernels {
        require_given(spec, (&interface.inputs, &format!("the {} shader", stage.name())), (given, &giver))?;
        let is_by_vertex = |it: &&Varying| !it.is_per_primitive && *stage == Stage::TessellationEvaluation;
        let is_given_by_patch =
            |it: &&Varying| given.iter().any(|own| own.location == it.location && own.is_per_primitive);
        if let Some(Varying { location, .. }) = interface.inputs.iter().filter(is_by_vertex).find(is_given_by_patch) {
            let message = format!(
                "at location {location}, {giver} gives a value for the patch, and the next takes one for each vertex"
            );
            return Err(Problem::new(&spec.span, message));
        }
        (given, giver) = (&interface.outputs, format!("the {} stage", stage.name()));
    }
    require_matching_payload(spec, kernels)
}

pub(super) fn require_fed_targets(
    spec: &DrawSpec,
    fragment: &Interface,
    (targets, blends_second_source): (&[ColorTargetState], bool),
    allow_unused: bool,
) -> Parsed<()> {
    if blends_second_source && fragment.second_source.is_none() {
        let message = "the blend reads `src1`, but the fragment shader has no second source; declare one at location 0 \
                       with `index = 1` (GLSL), `[[vk::index(1)]]` (HLSL, Slang) or `@blend_src(1)` (WGSL)";
        return Err(Problem::new(&spec.span, message));
    }
    for (target, color) in targets.iter().zip(&spec.colors) {
        let kind = NumberKind::of_format(&spelling(target.format));
        if target.blend.is_some() && kind != NumberKind::Float {
            return Err(color.target.resource.problem("this texture holds integers, which cannot be blended"));
        }
        if !target.write_mask.is_empty() && !allow_unused {
            let reader = format!("the texture `{}`", color.target.resource.value);
            let components =
                (u32::BITS - target.write_mask.bits().leading_zeros()).min(target.format.components().into());
            let needed = Varying { location: color.location, kind, components, is_per_primitive: false };
            require_given(spec, (&[needed], &reader), (&fragment.outputs, "the fragment shader"))?;
        }
    }
    Ok(())
}

fn require_given(
    spec: &DrawSpec,
    (needed, reader): (&[Varying], &str),
    (given, giver): (&[Varying], &str),
) -> Parsed<()> {
    for Varying { location, kind, components, is_per_primitive } in needed {
        let what = match given.iter().find(|varying| varying.location == *location) {
            None => "nothing".to_owned(),
            Some(it) if it.kind != *kind || it.components < *components => {
                format!("{} {}", it.components, it.kind.name())
            }
            // Not the other way round, since compilers of HLSL do not mark a fragment's input.
            Some(it) if *is_per_primitive && !it.is_per_primitive => "them by vertex, and not by primitive".to_owned(),
            Some(_) => continue,
        };
        let message =
            format!("at location {location}, {reader} takes {components} {}, but {giver} gives {what}", kind.name());
        return Err(Problem::new(&spec.span, message));
    }
    Ok(())
}

fn require_matching_payload(spec: &DrawSpec, kernels: &[&Kernel]) -> Parsed<()> {
    let payload = |stage| interface_of(kernels, stage).map(|interface| interface.payload_bytes);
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
