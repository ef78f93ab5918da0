//! The layout that each texture is in while a step runs.

use std::collections::BTreeMap;

use ash::vk::ImageLayout as Layout;

use crate::plan::{Action, BindingKind, Copying, PlannedStep};

/// By a texture's position in the case. One that has several kinds of use is in the general layout.
pub(super) fn image_layouts(step: &PlannedStep) -> BTreeMap<usize, Layout> {
    let mut uses = Vec::new();
    for binding in step.bindings() {
        let is_storage = matches!(binding.kind, BindingKind::StorageTexture { .. });
        let layout = if is_storage { Layout::GENERAL } else { Layout::SHADER_READ_ONLY_OPTIMAL };
        uses.extend(binding.views().map(|view| (view.texture, layout)));
    }
    match &step.action {
        Action::Draw(draw) => uses.extend(draw.attachments.views().into_iter().map(|view| {
            let layout = match &draw.attachments.depth {
                _ if view.format.has_color_aspect() => Layout::COLOR_ATTACHMENT_OPTIMAL,
                Some(depth) if depth.is_read_only && depth.view == *view => Layout::DEPTH_STENCIL_READ_ONLY_OPTIMAL,
                _ => Layout::DEPTH_STENCIL_ATTACHMENT_OPTIMAL,
            };
            (view.texture, layout)
        })),
        Action::Copy(Copying::Textures([from, to]) | Copying::Blit([from, to], _)) => {
            uses.extend([(from.texture, Layout::TRANSFER_SRC_OPTIMAL), (to.texture, Layout::TRANSFER_DST_OPTIMAL)]);
        }
        Action::Copy(Copying::Buffers(..)) | Action::Dispatch(_) | Action::DispatchIndirect | Action::Idle => {}
    }
    let mut layouts = BTreeMap::new();
    for (texture, layout) in uses {
        let known = layouts.entry(texture.0).or_insert(layout);
        *known = match (*known, layout) {
            (Layout::SHADER_READ_ONLY_OPTIMAL, Layout::DEPTH_STENCIL_READ_ONLY_OPTIMAL) => layout,
            (earlier, _) if earlier == layout => layout,
            _ => Layout::GENERAL,
        };
    }
    layouts
}
