//! An operation beside what its shaders declare.

use std::rc::Rc;

use itertools::Itertools;
use shadecheck_instrument::Slot;
use shadecheck_layer::spool::{Item, Operation, Range, View, Work};

use super::shaders::{RecordedStage, Shaders};
use super::span::Span;
use super::values::{self, Pointer};
use crate::shader::{ArrayLength, BufferKind, ImageUse, Resource, ResourceKind, Toolbox};
use crate::vocabulary::Stage;
use crate::vocabulary::graphics::StorageTextureAccess;

pub(super) struct Prepared<'a> {
    pub span: &'a Span,
    pub operation: &'a Operation,
    pub stages: Vec<Rc<RecordedStage>>,
    /// Each variable that a stage uses, with its descriptors. Several stages may have one slot.
    pub bound: Vec<(Resource, &'a [Item])>,
    pub pointers: Vec<Pointer>,
}

impl<'a> Prepared<'a> {
    pub fn new(
        span: &'a Span,
        operation: &'a Operation,
        shaders: &mut Shaders,
        tools: &Toolbox,
    ) -> Result<Self, String> {
        let mut own = Self { span, operation, stages: Vec::new(), bound: Vec::new(), pointers: Vec::new() };
        let Some(program) = operation.work.program() else { return Ok(own) };
        own.stages =
            program.stages.iter().map(|stage| shaders.stage(stage, &span.setting.folder, tools)).try_collect()?;
        for resource in own.stages.iter().flat_map(|stage| stage.kernel.interface.used()) {
            let Resource { slot: Slot { set, binding }, array, .. } = *resource;
            let given = program.bindings.iter().find(|it| (it.set, it.binding) == (set, binding));
            let items =
                &given.ok_or_else(|| format!("the layer did not see that it uses the binding {set}.{binding}"))?.items;
            let room = match array {
                None => 1,
                Some(ArrayLength::Sized(count)) => count as usize,
                Some(ArrayLength::Unsized) => usize::MAX,
            };
            own.bound.push((resource.clone(), &items[..items.len().min(room)]));
        }
        own.pointers = own
            .stages
            .iter()
            .flat_map(|it| values::pointers(it, &program.addresses))
            .unique_by(|it| it.address.at)
            .collect();
        own.require_no_stored_addresses().map(|()| own)
    }

    pub fn stage(&self, wanted: Stage) -> Option<&RecordedStage> {
        self.stages.iter().map(|stage| &**stage).find(|stage| stage.kernel.stage == wanted)
    }

    /// Each buffer that is bound, with its variable and any format of its texels.
    pub fn buffers(&self) -> impl Iterator<Item = (&Resource, &'a Range, Option<i32>)> {
        self.items().filter_map(|(resource, item)| match item {
            Item::Buffer { range, format, .. } => Some((resource, range, *format)),
            _ => None,
        })
    }

    /// The images that it may store to.
    pub fn stored_images(&self) -> impl Iterator<Item = &'a View> {
        self.items().filter_map(|(resource, item)| match item {
            Item::Image { view, .. } if is_written(resource) => Some(view),
            _ => None,
        })
    }

    pub fn filters_texels(&self) -> bool {
        matches!(self.operation.work, Work::Draw(_))
            || self.items().any(|(_, item)| matches!(item, Item::Sampler(_) | Item::Image { sampler: Some(_), .. }))
    }

    fn items(&self) -> impl Iterator<Item = (&Resource, &'a Item)> {
        self.bound.iter().flat_map(|(resource, items)| items.iter().map(move |item| (resource, item)))
    }

    /// They would point nowhere when the case is run.
    fn require_no_stored_addresses(&self) -> Result<(), String> {
        let sources = || self.stages.iter().map(|stage| &stage.module.address_sources);
        let bound = self.buffers().filter(|(resource, ..)| sources().any(|it| it.buffers.contains(&resource.slot)));
        let behind_pointers = self.pointers.iter().filter(|_| sources().any(|it| it.has_indirect_ones));
        let mut suspects = bound
            .map(|(resource, range, _)| (name_of(resource), range))
            .chain(behind_pointers.map(|pointer| (pointer.member.clone(), &pointer.address.range)));
        let spans = self.span.setting.addressable.iter().sorted_by_key(|span| span.start()).collect_vec();
        let is_an_address = |bytes: &[u8; 8]| {
            let number = u64::from_le_bytes(*bytes);
            spans[..spans.partition_point(|span| *span.start() <= number)]
                .last()
                .is_some_and(|span| span.contains(&number))
        };
        let holds_one =
            |range| self.span.before.get(range).unwrap_or_default().array_windows().step_by(4).any(is_an_address);
        match suspects.find(|(_, range)| holds_one(range)) {
            Some((name, _)) => {
                Err(format!("its buffer `{name}` holds addresses, which are followed only in push constants"))
            }
            None => Ok(()),
        }
    }
}

pub(super) fn is_written(resource: &Resource) -> bool {
    match resource.kind {
        ResourceKind::Buffer { kind, .. } => kind == BufferKind::ReadWrite,
        ResourceKind::TexelBuffer { access: Some(access), .. } => access != StorageTextureAccess::ReadOnly,
        ResourceKind::Image(image) => {
            matches!(image.usage, ImageUse::Storage { access, .. } if access != StorageTextureAccess::ReadOnly)
        }
        _ => false,
    }
}

/// What a resource is to be called: its variable's name, or else its slot.
pub(super) fn name_of(resource: &Resource) -> String {
    let name = resource.names.iter().find(|name| !name.is_empty());
    name.cloned().unwrap_or_else(|| format!("binding-{}", resource.slot_name()))
}
