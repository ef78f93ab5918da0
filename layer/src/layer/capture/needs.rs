//! Which of a submission's operations the chosen ones depend on, and which contents have to be copied for those.

use std::collections::{BTreeSet, HashSet};

use ash::vk::ImageLayout;

use crate::layer::objects::Objects;
use crate::spool::{Operation, Part, Range, Subresource, View};

#[allow(clippy::large_enum_variant, reason = "nearly all are operations")]
pub(super) enum Event {
    Operation(Operation),
    /// The contents are no longer defined.
    Discard(View),
}

/// Some bytes and texels.
#[derive(Default)]
pub(super) struct Extent {
    pub ranges: HashSet<Range>,
    pub subresources: BTreeSet<Subresource>,
}

pub(super) struct Needs {
    pub operations: Vec<Operation>,
    /// What they depend on the earlier contents of.
    pub before: Extent,
    /// What they may write, and nothing overwrites or discards afterwards.
    pub after: Extent,
}

fn subresources(view: &View, objects: &Objects) -> Vec<Subresource> {
    objects.images.get(&view.image).map(|image| view.subresources(&image.described)).unwrap_or_default()
}

impl Extent {
    /// Why some of its texels cannot be copied though they are defined. Samples never can, which the replay shows.
    pub fn obstacle(&self, objects: &Objects) -> Option<&'static str> {
        self.subresources.iter().find_map(|&it| {
            let image = objects.images.get(&it.image).filter(|image| image.described.samples == 1)?;
            match image.layout(it) {
                ImageLayout::UNDEFINED => None,
                ImageLayout::PREINITIALIZED => {
                    Some("its submission first takes an image over from the host or another queue")
                }
                _ => (!image.can_be_copied)
                    .then_some("an image cannot be copied from: it is sparse, shared or transient"),
            }
        })
    }

    fn add(&mut self, part: Part, objects: &Objects) {
        match part {
            Part::Bytes(range) => self.ranges.extend((range.size > 0).then_some(*range)),
            Part::Texels(view) => self.subresources.extend(subresources(view, objects)),
        }
    }

    fn meets(&self, part: Part, objects: &Objects) -> bool {
        match part {
            Part::Bytes(range) => self.ranges.iter().any(|own| own.overlaps(range)),
            Part::Texels(view) => subresources(view, objects).iter().any(|it| self.subresources.contains(it)),
        }
    }

    fn forget(&mut self, view: &View, objects: &Objects) {
        subresources(view, objects).iter().for_each(|it| _ = self.subresources.remove(it));
    }
}

impl Needs {
    pub fn of(events: Vec<Event>, objects: &Objects) -> Self {
        let mut needs = Self { operations: Vec::new(), before: Extent::default(), after: Extent::default() };
        let mut spoiled = Extent::default();
        for event in events.into_iter().rev() {
            let operation = match event {
                Event::Operation(operation) => operation,
                Event::Discard(view) => {
                    needs.before.forget(&view, objects);
                    spoiled.add(Part::Texels(&view), objects);
                    continue;
                }
            };
            let parts = operation.work.parts();
            let written = || parts.iter().filter(|(_, is_written)| *is_written).map(|&(part, _)| part);
            if !operation.is_chosen && !written().any(|part| needs.before.meets(part, objects)) {
                written().for_each(|part| spoiled.add(part, objects));
                continue;
            }
            written().filter(|&part| !spoiled.meets(part, objects)).for_each(|part| needs.after.add(part, objects));
            let replaced = operation.work.replaces(|identity| objects.images.get(&identity).map(|it| &it.described));
            replaced.into_iter().for_each(|view| needs.before.forget(view, objects));
            let is_replaced =
                |part: Part| matches!(part, Part::Texels(view) if replaced.is_some_and(|it| std::ptr::eq(it, view)));
            for &(part, _) in parts.iter().filter(|&&(part, _)| !is_replaced(part)) {
                needs.before.add(part, objects);
            }
            needs.operations.push(operation);
        }
        needs.operations.reverse();
        needs
    }
}
