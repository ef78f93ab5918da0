//! Steps that Vulkan allows and wgpu does not, whatever the adapter.

use crate::base::{Parsed, Problem, Stop};
use crate::data::NumberKind;
use crate::plan::{Binding, BindingKind, BoundKernel, Draw, Item, PlannedStep, Resources, TextureView};

pub(super) fn require_expressible(step: &PlannedStep, resources: &Resources) -> Result<(), Stop> {
    step.draw().map_or(Ok(()), |draw| require_one_layer(draw, &step.stages, resources))?;
    let attachments = step.draw().map(|draw| draw.attachments.views()).unwrap_or_default();
    require_exclusive_writes(&step.stages, &attachments, resources)?;
    Ok(step.stages.iter().try_for_each(|stage| require_filterable(stage, resources))?)
}

/// Skips a draw that is meant to reach several layers. wgpu would attach only the first.
fn require_one_layer(draw: &Draw, stages: &[BoundKernel], resources: &Resources) -> Result<(), Stop> {
    let Some(kernel) = stages.iter().map(|stage| &stage.kernel).find(|kernel| kernel.interface.is_layered) else {
        return Ok(());
    };
    let colors = draw.spec.colors.iter().zip(&draw.attachments.colors).map(|(spec, it)| (&spec.target, &it.view));
    let depth = draw.spec.depth.iter().zip(&draw.attachments.depth).map(|(spec, it)| (&spec.target, &it.view));
    let mut whole = colors.chain(depth).filter(|(spec, _)| spec.layer.is_none());
    match whole.find(|(_, view)| resources.textures[view.texture.0].size[2] > 1) {
        None => Ok(()),
        Some((spec, _)) => Err(Stop::Skip(format!(
            "the shader `{}` writes the layer or reads the view index, and a case cannot attach all layers of `{}` \
                 for layered rendering or multiview; to draw to one, give the attachment a `layer`",
            kernel.shader.name, spec.resource.value
        ))),
    }
}

/// wgpu lets a step write a texture only if it uses those texels in no other way.
fn require_exclusive_writes(stages: &[BoundKernel], attachments: &[&TextureView], resources: &Resources) -> Parsed<()> {
    let views = || {
        let bindings = stages.iter().flat_map(|stage| &stage.bindings);
        bindings.flat_map(|binding| {
            binding
                .items
                .iter()
                .filter_map(move |item| if let Item::Texture(view) = item { Some((binding, view)) } else { None })
        })
    };
    let access = |binding: &Binding| {
        if let BindingKind::StorageTexture { access, .. } = binding.kind { Some(access) } else { None }
    };
    for (binding, view) in views() {
        let conflicts =
            |&(other, its): &(&Binding, &TextureView)| access(other) != access(binding) && its.overlaps(view);
        let other =
            access(binding).and_then(|_| views().find(conflicts)).map(|(other, _)| format!("`{}`", other.label));
        if let Some(other) = other.or_else(|| {
            attachments.iter().any(|attachment| attachment.overlaps(view)).then(|| "an attachment".to_owned())
        }) {
            let name = &resources.textures[view.texture.0].name;
            let label = &binding.label;
            return Err(Problem::new(
                &binding.span,
                format!("one step cannot use the texture `{name}` as both `{label}` and {other}"),
            ));
        }
    }
    Ok(())
}

/// WebGPU lets no adapter filter a depth or an integer, but for a comparison.
fn require_filterable(stage: &BoundKernel, resources: &Resources) -> Parsed<()> {
    for binding in stage.filtered_textures() {
        for item in &binding.items {
            let Item::Texture(view) = item else { continue };
            let texture = &resources.textures[view.texture.0];
            let what = match binding.kind {
                BindingKind::Texture { is_depth: true, .. } => continue,
                _ if view.is_stencil || texture.form.kind() != NumberKind::Float => "integers",
                _ if texture.form.format.has_depth_aspect() => "depths",
                _ => continue,
            };
            let advice = "give its sampler `filter = \"nearest\"`";
            let message = format!("the texture `{}` holds {what}, which wgpu cannot filter; {advice}", texture.name);
            return Err(Problem::new(&binding.span, message));
        }
    }
    Ok(())
}
