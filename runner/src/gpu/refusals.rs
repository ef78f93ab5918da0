//! Uses of resources that are refused whatever the adapter.

use crate::base::{Parsed, Problem, Stop};
use crate::data::NumberKind;
use crate::plan::{Binding, BindingKind, BoundKernel, BufferRange, Item, PlannedStep, Resources, TextureView};

pub(super) fn require_expressible(step: &PlannedStep, is_native: bool, resources: &Resources) -> Result<(), Stop> {
    let read_only = step.draw().and_then(|draw| draw.attachments.depth.as_ref()).filter(|depth| depth.is_read_only);
    let mut attachments = step.draw().map(|draw| draw.attachments.views()).unwrap_or_default();
    attachments.retain(|view| read_only.is_none_or(|depth| depth.view != **view));
    require_exclusive_writes(step, &attachments, resources)?;
    step.bindings().try_for_each(|binding| require_true_length(binding, is_native))?;
    Ok(step.stages.iter().try_for_each(|stage| require_filterable(stage, resources))?)
}

fn require_true_length(Binding { label, span, items, .. }: &Binding, is_native: bool) -> Parsed<()> {
    for item in items {
        let &Item::Buffer(BufferRange { is_padding_visible: true, size, padded_size, .. }) = item else { continue };
        let why = match size {
            0 => "no binding can be empty",
            _ if is_native => continue,
            _ => "WebGPU binds whole words and at least one element; `native = true` binds any size",
        };
        let message =
            format!("the shader reads the length of `{label}`, and would see {padded_size} bytes, not {size}");
        return Err(Problem::new(span, format!("{message}: {why}")));
    }
    Ok(())
}

/// A step may write a texture only if it uses those texels in no other way.
fn require_exclusive_writes(step: &PlannedStep, attachments: &[&TextureView], resources: &Resources) -> Parsed<()> {
    let views = || step.bindings().flat_map(|binding| binding.views().map(move |view| (binding, view)));
    let access = |binding: &Binding| {
        if let BindingKind::StorageTexture { access, .. } = binding.kind { Some(access) } else { None }
    };
    for (binding, view) in views() {
        let conflicts =
            |&(other, its): &(&Binding, &TextureView)| access(other) != access(binding) && its.overlaps(view);
        let other =
            access(binding).and_then(|_| views().find(conflicts)).map(|(other, _)| format!("`{}`", other.label));
        if let Some(other) = other.or_else(|| {
            // A fragment may read its own pixel of an attachment as an input attachment.
            let is_input =
                matches!(binding.kind, BindingKind::InputAttachment { .. }) && view.format.has_color_aspect();
            let is_same =
                |it: &TextureView| (&it.levels, &it.layers, it.format) == (&view.levels, &view.layers, view.format);
            attachments
                .iter()
                .any(|it| it.overlaps(view) && !(is_input && is_same(it)))
                .then(|| "an attachment".to_owned())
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
        for view in binding.views() {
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
