//! Each buffer's layout and length, from all that uses it.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::addresses::{Targets, layout_behind};
use super::buffers::with_length;
use super::names::BufferId;
use super::scenes::geometry_layout;
use super::vertex_rows::attribute_layout;
use super::wiring::Wire;
use crate::base::Parsed;
use crate::case::Case;
use crate::data::{Layout, TexelForm};
use crate::shader::{Kernel, Resource, ResourceKind};
use crate::vocabulary::Scalar;

/// By buffer, the layout with its length that calls have given it.
pub(super) type Implied = BTreeMap<BufferId, Layout>;

/// Everything that can tell what a buffer holds.
pub(super) struct Users<'a> {
    pub case: &'a Case,
    pub kernels: &'a [Vec<Rc<Kernel>>],
    pub wires: Vec<&'a Wire>,
    pub targets: Targets,
    pub implied: Implied,
}

impl Users<'_> {
    /// Every variable of every step's shaders.
    pub fn variables(&self) -> impl Iterator<Item = &Resource> {
        self.kernels.iter().flatten().flat_map(|kernel| &kernel.interface.resources)
    }

    /// False while a pointer to it may yet be found that has a type.
    pub fn knows_layout_of(&self, id: BufferId) -> bool {
        self.case.buffers[id.0].scalar.is_some() || matches!(self.reflected(id), Some(Ok(_)))
    }

    /// The layout, with its runtime-sized array as long as the case makes it.
    pub fn layout(&self, id: BufferId) -> Parsed<Layout> {
        let spec = &self.case.buffers[id.0];
        match (self.implied.get(&id), spec.scalar) {
            (Some(layout), None) => return Ok(layout.clone()),
            (Some(layout), Some(scalar)) => return Ok(Layout::packed(scalar).fitted_to(layout.size())),
            // No function returns anything.
            (None, _) if spec.is_implied => return Ok(Layout::packed(Scalar::U32)),
            (None, _) => {}
        }
        let reflected = self.reflected(id).or_else(|| self.compared_with(id).find_map(|other| self.reflected(other)));
        let Some(reflected) =
            reflected.or_else(|| self.is_only_observed(id).then(|| Err("no shader uses it".to_owned())))
        else {
            let names = self.variables().map(Resource::label);
            let mut problem = spec.name.unknown("shader variable", names);
            if self.case.steps.iter().any(|step| step.draw().is_some()) {
                problem.message.push_str("\nno `attributes` or `index` name this buffer either");
            }
            return Err(problem);
        };
        match (spec.scalar, reflected) {
            (Some(scalar), reflected) => {
                let fixed = reflected.ok().filter(|layout| layout.runtime_array().is_none());
                with_length(spec, Layout::packed(scalar), fixed.map(|layout| layout.size().div_ceil(scalar.size())))
            }
            (None, Ok(layout)) => with_length(spec, layout, self.indirect_words(id)),
            (None, Err(why)) => Err(spec.name.problem(format!("this buffer needs a `type`: {why}"))),
        }
    }

    fn reflected(&self, id: BufferId) -> Option<Result<Layout, String>> {
        let name = &self.case.buffers[id.0].name.value;
        let items = self.wires.iter().flat_map(|wire| wire.items.iter().map(move |item| (wire, item)));
        let own = items.filter(|(wire, item)| {
            item.resource.value == *name && matches!(wire.resource.kind, ResourceKind::Buffer { .. })
        });
        let wire = own.min_by_key(|(_, item)| item.offset > 0 || item.size.is_some()).map(|(wire, _)| wire);
        // An entry point may leave a variable unused in one variant and use it in another.
        let mut declared = self.kernels.iter().zip(&self.case.steps).flat_map(|(kernels, step)| {
            let bound_as = step
                .binds
                .iter()
                .filter(|(_, items)| items.iter().any(|item| item.resource.value == *name))
                .map(|(variable, _)| &variable.value);
            let keys: Vec<&String> = bound_as.chain([name]).collect();
            let resources = kernels.iter().flat_map(|kernel| &kernel.interface.resources);
            resources.filter(move |resource| keys.iter().any(|key| resource.answers_to(key)))
        });
        let behind_pointer = || Some(layout_behind(self.targets.get(&id)?.as_ref(), &self.case.buffers[id.0]));
        wire.and_then(|wire| wire.layout().cloned())
            .or_else(|| Some(declared.next()?.block()?.layout))
            .or_else(|| self.as_texels(name))
            .or_else(|| self.as_fixed_function_input(id))
            .or_else(behind_pointer)
    }

    /// The channels of a texel buffer, one after another.
    fn as_texels(&self, name: &str) -> Option<Result<Layout, String>> {
        let is_of_texels = |wire: &&&Wire| matches!(wire.resource.kind, ResourceKind::TexelBuffer { .. });
        let mut wires = self.wires.iter().filter(is_of_texels);
        let format =
            wires.find_map(|wire| Some(wire.texel_format(wire.items.iter().find(|it| it.resource.value == name)?)))?;
        let form = format.map(TexelForm::of).filter(|form| form.size() == form.stored_size());
        let why = "it is a texel buffer, and has no `format` whose channels are whole numbers of bytes";
        Some(form.map(|form| Layout::packed(form.scalar)).ok_or_else(|| why.to_owned()))
    }

    fn as_fixed_function_input(&self, id: BufferId) -> Option<Result<Layout, String>> {
        let spec = &self.case.buffers[id.0];
        if self.indirect_words(id).is_some()
            || self.case.draws().filter_map(|draw| draw.index.as_ref()).any(|index| index.value == spec.name.value)
        {
            return Some(Ok(Layout::packed(Scalar::U32)));
        }
        let row_len = spec.first_row().map(<[_]>::len);
        attribute_layout(self.case, spec).or_else(|| geometry_layout(self.case, &spec.name.value, row_len).map(Ok))
    }

    /// How many words of it any step reads its counts from.
    fn indirect_words(&self, id: BufferId) -> Option<usize> {
        let name = &self.case.buffers[id.0].name.value;
        let own = self
            .case
            .steps
            .iter()
            .filter_map(|step| step.indirect())
            .filter(|(indirect, _)| indirect.buffer.value == *name);
        own.map(|(_, words)| words as usize).max()
    }

    /// The targets that have this buffer as their `same_as`.
    fn compared_with(&self, id: BufferId) -> impl Iterator<Item = BufferId> {
        let targets = self.case.compared_with(&self.case.buffers[id.0].name.value);
        targets.filter_map(|target| BufferId::named(self.case, &target.resource).ok())
    }

    /// Whether it has a purpose that gives it no layout.
    fn is_only_observed(&self, id: BufferId) -> bool {
        let name = &self.case.buffers[id.0].name.value;
        self.case.allow_unused
            || self.case.pushes(name)
            || self.case.copies(name)
            || self.compared_with(id).next().is_some()
    }
}
