//! What a step does that a check applies to and does not see, where only the plan can tell.

use shadecheck_instrument::Check;

use crate::plan::{Action, Binding, BindingKind, BoundKernel, Copying, Plan, PlannedStep, TextureView};
use crate::shader::Interface;
use crate::vocabulary::Stage;
use crate::vocabulary::graphics::{StorageTextureAccess, Topology};

const UNIFORM_TEXELS: BindingKind = BindingKind::TexelBuffer { access: None };

/// For step `number`, each with the reason.
pub(super) fn blind_spots(plan: &Plan, number: usize) -> Vec<(Check, String)> {
    let step = &plan.steps[number - 1];
    let mut all = Vec::new();
    if step.stages.iter().any(|stage| stage.kernel.shader.hides_unset_variables()) {
        all.push((Check::UninitializedRead, "naga zeroes the variables of GLSL".to_owned()));
    }
    for name in step.stages.iter().filter_map(|stage| stage.kernel.unset_local_without_variable()).take(1) {
        let reason =
            format!("slangc keeps no variable for `{name}`, and may have given it a value where the source gives none");
        all.push((Check::UninitializedRead, reason));
    }
    if draws_points(step)
        && step
            .stages
            .iter()
            .any(|it| it.kernel.stage != Stage::Fragment && !it.kernel.shader.starts_variables_at_zero())
    {
        all.push((Check::UninitializedRead, "a point's size is not looked at".to_owned()));
    }
    for binding in step.bindings().filter(|binding| is_shared_between_stages(step, binding)).take(1) {
        all.push((
            Check::StorageRace,
            format!("two stages use `{}`, and a race between them is not looked for", binding.label),
        ));
    }
    if step.has_stage(Stage::TessellationControl) {
        let reason = "a tessellation control stage's levels and positions are not looked at";
        all.push((Check::UninitializedRead, reason.to_owned()));
    }
    let texel_buffers = || step.bindings().filter(|binding| matches!(binding.kind, BindingKind::TexelBuffer { .. }));
    for Binding { label, .. } in texel_buffers().filter(|own| is_seen_otherwise(step, own)).take(1) {
        let reason = format!(
            "the buffer of `{label}` is bound in another way too, and a race between the two is not looked for"
        );
        all.push((Check::StorageRace, reason));
    }
    for Binding { label, .. } in step.bindings().filter(|binding| is_drawn_to(step, binding)).take(1) {
        all.push((
            Check::StorageRace,
            format!("`{label}` is drawn to too, and a pixel with several fragments is not looked for"),
        ));
    }
    let attributes = step.draw().into_iter().flat_map(|draw| &draw.state.attributes).map(|attribute| attribute.buffer);
    let blank_buffers = attributes
        .chain(texel_buffers().flat_map(Binding::buffers))
        .map(|id| &plan.resources.buffers[id.0])
        .filter(|buffer| !buffer.is_fully_initialized);
    let blank_textures = step.bindings().flat_map(textures_read).filter(|view| may_be_blank(plan, number, view));
    let names = blank_buffers
        .map(|it| &it.name)
        .chain(blank_textures.map(|view| &plan.resources.textures[view.texture.0].name));
    for name in names.take(1) {
        let reason = format!(
            "the case does not give all of `{name}`, and textures, texel buffers and vertex attributes are not looked at"
        );
        all.push((Check::UnwrittenRead, reason));
    }
    all
}

fn draws_points(step: &PlannedStep) -> bool {
    let makes_points = |stage: &BoundKernel| {
        let Interface { geometry, tessellated_corners, .. } = &stage.kernel.interface;
        geometry.map(|geometry| geometry.emits_points).or(tessellated_corners.map(|corners| corners == 1))
    };
    let is_point_list = step.draw().is_some_and(|draw| draw.state.topology == Topology::PointList);
    step.stages.iter().rev().find_map(makes_points).unwrap_or(is_point_list)
}

/// Whether a descriptor of the texel buffer `own` has bytes in common with one that has another shadow, or none.
fn is_seen_otherwise(step: &PlannedStep, own: &Binding) -> bool {
    let others = step.bindings().filter(|other| other.kind.is_writable() || own.kind.is_writable());
    let mut others = others.flat_map(|other| other.items.iter().map(move |item| (other.kind, item)));
    others.any(|(kind, its)| own.items.iter().any(|item| item.overlaps(its) && (item != its || kind == UNIFORM_TEXELS)))
}

fn is_drawn_to(step: &PlannedStep, binding: &Binding) -> bool {
    let mut colors = step.draw().into_iter().flat_map(|draw| &draw.attachments.colors);
    colors.any(|color| binding.views().any(|view| view.overlaps(&color.view)))
}

fn is_shared_between_stages(step: &PlannedStep, binding: &Binding) -> bool {
    let users = step.stages.iter().filter(|stage| stage.bindings.iter().any(|other| other.overlaps(binding)));
    binding.kind.is_writable() && users.count() > 1
}

fn textures_read(binding: &Binding) -> impl Iterator<Item = &TextureView> {
    let is_read = !matches!(binding.kind, BindingKind::StorageTexture { access: StorageTextureAccess::WriteOnly, .. });
    binding.views().filter(move |_| is_read)
}

/// Whether its first level has no contents, and no step before step `number` clears it or copies to it.
fn may_be_blank(plan: &Plan, number: usize, view: &TextureView) -> bool {
    let fills_it = |step: &PlannedStep| match &step.action {
        Action::Copy(Copying::Textures([_, to]) | Copying::Blit([_, to], _)) => {
            (to.texture, to.level, to.size)
                == (view.texture, view.levels.start, plan.resources.textures[to.texture.0].level_size(to.level))
        }
        Action::Draw(draw)
            if draw.area()[2..] != plan.resources.textures[view.texture.0].level_size(view.levels.start)[..2] =>
        {
            false
        }
        Action::Draw(draw) => draw.attachments.colors.iter().any(|color| {
            (color.clear.is_some() && color.view.overlaps(view))
                || color.resolve.as_ref().is_some_and(|it| it.overlaps(view))
        }),
        _ => false,
    };
    let id = view.texture.0;
    plan.resources.textures[id].lacks_contents(&plan.case.textures[id], view.levels.start)
        && !plan.steps[..number - 1].iter().any(fills_it)
}
