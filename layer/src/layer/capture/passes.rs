//! A render pass as plain commands: its clears, its resolves and its changes of layout.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use ash::vk::{self, AttachmentLoadOp as Load, AttachmentStoreOp as Store, ImageAspectFlags as Aspect};

use super::log::Command;
use crate::layer::objects::{RenderPass, Subpass};
use crate::layer::vulkan::aspects_of;
use crate::spool::{ClearValue, Targets, View, Work};

/// What happens as the pass begins, between its subpasses and as it ends. `attached` has each attachment's view and clear value.
pub(crate) fn boundaries(
    pass: &RenderPass,
    attached: &[(Option<View>, ClearValue)],
    (area, layers): ([u32; 4], u32),
) -> VecDeque<Vec<Command>> {
    let layers_of =
        |subpass: &Subpass| if subpass.view_mask == 0 { layers } else { u32::BITS - subpass.view_mask.leading_zeros() };
    // Whichever aspects its view names, an attachment has all. Of its layers it has only the first so many.
    let attachment_view = |nth: usize, count: u32| {
        let view = attached.get(nth)?.0.clone()?;
        let layers = view.layers.start..view.layers.end.min(view.layers.start + count);
        Some(View { aspects: aspects_of(view.format).as_raw(), layers, ..view })
    };
    let whole = |nth: usize| attachment_view(nth, pass.subpasses.iter().map(layers_of).max()?);
    let mut all = VecDeque::from([Vec::new()]);
    let mut loaded = BTreeSet::new();
    for subpass @ Subpass { colors, depth, inputs, resolves, view_mask } in &pass.subpasses {
        let drawn = |nth: usize| attachment_view(nth, layers_of(subpass));
        let mut commands = all.pop_back().unwrap_or_default();
        let used = colors.iter().flatten().chain(depth).chain(inputs).chain(resolves.iter().map(|[_, to]| to));
        for (nth, view) in used.filter(|&&nth| loaded.insert(nth)).filter_map(|&nth| Some((nth, drawn(nth)?))) {
            let (attachment, mut cleared) = (pass.attachments[nth], 0);
            for (which, aspect) in by_aspect(&view) {
                if attachment.layouts.is_some_and(|layouts| layouts[which][0] == vk::ImageLayout::UNDEFINED) {
                    commands.push(Command::Discard(aspect.clone(), None));
                } else if attachment.loads[which] == Load::DONT_CARE {
                    commands.push(Command::Discard(aspect.clone(), Some(area)));
                }
                cleared |= if attachment.loads[which] == Load::CLEAR { aspect.aspects } else { 0 };
            }
            let clear =
                Work::Clear { view: View { aspects: cleared, ..view }, area: Some(area), value: attached[nth].1 };
            commands.extend((cleared != 0).then(|| Command::Other("clear", Arc::new(clear))));
        }
        let colors = colors.iter().map(|color| color.and_then(drawn)).collect();
        commands.push(Command::Subpass(Arc::new(Targets {
            colors,
            depth: depth.and_then(drawn),
            area,
            view_mask: *view_mask,
        })));
        let resolve = |&[from, to]: &[usize; 2]| Some(Work::Resolve { from: drawn(from)?, to: drawn(to)?, area });
        let resolving = resolves.iter().filter_map(resolve).map(|work| Command::Other("resolve", Arc::new(work)));
        all.extend([commands, resolving.collect()]);
    }
    let mut ending = all.pop_back().unwrap_or_default();
    for (attachment, view) in pass.attachments.iter().enumerate().filter_map(|(nth, it)| Some((it, whole(nth)?))) {
        for (which, aspect) in by_aspect(&view) {
            ending.extend(attachment.layouts.map(|layouts| Command::Transition(aspect.clone(), layouts[which][1])));
            ending
                .extend((attachment.stores[which] == Store::DONT_CARE).then_some(Command::Discard(aspect, Some(area))));
        }
    }
    all.push_back(ending);
    all
}

/// Its colour or its depth as 0, and its stencil as 1.
fn by_aspect(view: &View) -> impl Iterator<Item = (usize, View)> {
    let masks = [!Aspect::STENCIL.as_raw(), Aspect::STENCIL.as_raw()].into_iter().enumerate();
    masks
        .map(|(which, mask)| (which, View { aspects: view.aspects & mask, ..view.clone() }))
        .filter(|(_, it)| it.aspects != 0)
}
