//! Each buffer's layout, size and first contents.

use std::path::PathBuf;
use std::rc::Rc;

use super::BufferRange;
use super::addresses::{self, Address, Targets, layout_behind};
use super::scenes::geometry_layout;
use super::vertex_rows::attribute_layout;
use super::wiring::Wire;
use crate::base::{At, Parsed, Problem, read_bytes};
use crate::case::{BufferSpec, Case};
use crate::data::{Encoder, Layout, NpyFile, Poison, WrittenAddress, is_npy, runtime_len_of};
use crate::format;
use crate::shader::{Kernel, Resource, ResourceKind};
use crate::vocabulary::Scalar;

/// A buffer's position in its case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct BufferId(pub usize);

pub(crate) struct Buffer {
    pub name: String,
    pub bytes: Vec<u8>,
    /// The places in `bytes` that hold addresses.
    pub addresses: Vec<Address>,
    /// Whether the case takes its own address.
    pub is_addressed: bool,
    /// What the device must allocate for every binding to fit.
    pub padded_size: u64,
    /// How expectations view it: by its `type`, or as the latest step to bind all of it did.
    pub(super) layout: Layout,
    has_own_type: bool,
    /// The layout that its first contents go by.
    first_layout: Layout,
    is_filled: bool,
}

impl Buffer {
    pub(super) fn new(users: &Users, id: BufferId, layout: Layout) -> Parsed<Self> {
        let spec = &users.case.buffers[id.0];
        require_fitting_file(spec, &layout)?;
        let size = layout.size();
        Ok(Self {
            name: spec.name.value.clone(),
            // These take no memory until they are written.
            bytes: vec![0; size],
            addresses: Vec::new(),
            is_addressed: users.targets.contains_key(&id),
            padded_size: (size as u64).max(1).next_multiple_of(4),
            first_layout: layout.clone(),
            is_filled: false,
            layout,
            has_own_type: spec.scalar.is_some(),
        })
    }

    /// Gives it its first contents, unless it has them.
    pub(super) fn fill(&mut self, case: &Case, spec: &BufferSpec) -> Parsed<()> {
        if std::mem::replace(&mut self.is_filled, true) {
            return Ok(());
        }
        let mut written = Vec::new();
        self.bytes = contents(spec, &self.first_layout, Poison::Usual, &mut written)?;
        self.addresses = addresses::resolve(case, &written)?;
        Ok(())
    }

    /// Its first contents with the poison inverted. Absent if the case gives every byte.
    pub fn with_poison_inverted(&self, spec: &BufferSpec) -> Parsed<Option<Vec<u8>>> {
        let inverted = contents(spec, &self.first_layout, Poison::Inverted, &mut Vec::new())?;
        Ok(Some(inverted).filter(|inverted| *inverted != self.bytes))
    }

    /// The elements of its runtime-sized array.
    pub fn runtime_len(&self) -> Option<usize> {
        self.layout.fitted_to(self.bytes.len()).runtime_array().map(|(_, array)| array.len)
    }

    pub(super) fn note_binding(&mut self, range: BufferRange, layout: Option<&Layout>) {
        self.padded_size = self.padded_size.max(range.offset + range.padded_size);
        let whole = layout.map(|layout| layout.fitted_to(self.bytes.len()));
        // A view that leaves values out would let `all` and `unchanged` overlook them.
        let covers_all = |layout: &Layout| range.offset == 0 && layout.size() >= self.layout.extent();
        if let Some(layout) = whole.filter(|layout| !self.has_own_type && covers_all(layout)) {
            self.layout = layout;
        }
    }
}

/// Everything that can tell what a buffer holds.
pub(super) struct Users<'a> {
    pub case: &'a Case,
    pub kernels: &'a [Vec<Rc<Kernel>>],
    pub wires: Vec<&'a Wire>,
    pub targets: Targets,
    pub implied: super::call::Implied,
}

impl Users<'_> {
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
            let names =
                self.kernels.iter().flatten().flat_map(|kernel| &kernel.interface.resources).map(Resource::label);
            let mut problem = Problem::unknown(&spec.name.span, "shader variable", &spec.name.value, names);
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
            .or_else(|| self.as_fixed_function_input(id))
            .or_else(behind_pointer)
    }

    fn as_fixed_function_input(&self, id: BufferId) -> Option<Result<Layout, String>> {
        let spec = &self.case.buffers[id.0];
        let draws = || self.case.steps.iter().filter_map(|step| step.draw());
        if self.indirect_words(id).is_some()
            || draws().filter_map(|draw| draw.index.as_ref()).any(|index| index.value == spec.name.value)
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
        let name = &self.case.buffers[id.0].name.value;
        let expectations = self.case.steps.iter().flat_map(|step| &step.expectations);
        let users = expectations.filter(
            move |expectation| matches!(&expectation.reference, format::Reference::SameAs(other) if other.resource.value == *name),
        );
        users.filter_map(|expectation| BufferId::named(self.case, &expectation.target.resource).ok())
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

/// `bytes`, with the values of a NumPy file laid out in them.
pub(super) fn array_file(file: &At<PathBuf>, layout: &Layout, mut bytes: Vec<u8>) -> Parsed<Vec<u8>> {
    let array = NpyFile::open(&file.value)
        .and_then(|opened| opened.read(layout.size()))
        .map_err(|error| file.unreadable(error))?;
    array
        .write(layout, &mut bytes)
        .map_err(|why| file.problem(format!("{} will not do: {why}", file.value.display())))?;
    Ok(bytes)
}

/// How many elements of `layout`'s runtime-sized array a file has.
fn elements_in_file(spec: &BufferSpec, layout: &Layout) -> Parsed<Option<usize>> {
    let Some((start, array)) = layout.runtime_array() else { return Ok(None) };
    let in_bytes = |size: usize| size.saturating_sub(start) / array.stride.max(1);
    let Some(file) = spec.file.as_ref().filter(|file| is_npy(&file.value)) else {
        return Ok(file_size(spec)?.map(in_bytes));
    };
    let len = NpyFile::open(&file.value).map_err(|error| file.unreadable(error))?.len;
    let header = layout.clone().with_runtime_len(0).scalar_count();
    let in_scalars = len.saturating_sub(header).div_ceil(array.element.scalar_count().max(1));
    Ok(Some(if layout.only_scalar().is_some() { in_scalars } else { in_bytes(len) }))
}

/// Of a file of raw bytes.
fn file_size(spec: &BufferSpec) -> Parsed<Option<usize>> {
    let Some(file) = spec.file.as_ref().filter(|file| !is_npy(&file.value)) else { return Ok(None) };
    let metadata = file.value.metadata().map_err(|error| file.unreadable(error))?;
    Ok(Some(metadata.len().try_into().unwrap_or(usize::MAX)))
}

fn with_length(spec: &BufferSpec, layout: Layout, default: Option<usize>) -> Parsed<Layout> {
    let stated = spec.len.as_ref().map(|len| usize::try_from(len.value).unwrap_or(usize::MAX));
    if layout.runtime_array().is_none() {
        let fixed = layout.main_sequence().filter(|(_, it)| it.is_array()).map(|(_, it)| it.len);
        return match &spec.len {
            Some(len) if stated != fixed => {
                let size = fixed
                    .map_or_else(|| "no runtime-sized array".to_owned(), |fixed| format!("a fixed length of {fixed}"));
                Err(len.problem(format!("the shader gives this buffer {size}; leave `len` out, or give a `type`")))
            }
            _ => Ok(layout),
        };
    }
    let listed =
        spec.data.as_ref().and_then(|data| runtime_len_of(&layout, data)).map(|list| list.list()).transpose()?;
    let in_file = elements_in_file(spec, &layout)?;
    let len = stated.or(listed.map(<[_]>::len)).or(in_file).or(default);
    let missing = || spec.name.problem("this buffer has a runtime-sized array; give its `len`, or its `data`");
    Ok(layout.clone().with_runtime_len(len.ok_or_else(missing)?))
}

fn require_fitting_file(spec: &BufferSpec, layout: &Layout) -> Parsed<()> {
    match (&spec.file, file_size(spec)?) {
        (Some(file), Some(size)) if !(layout.extent()..=layout.size()).contains(&size) => {
            Err(file.problem(format!("this file has {size} bytes, where the buffer's layout takes {}", layout.size())))
        }
        _ => Ok(()),
    }
}

fn contents(
    spec: &BufferSpec,
    layout: &Layout,
    poison: Poison,
    addresses: &mut Vec<WrittenAddress>,
) -> Parsed<Vec<u8>> {
    let mut bytes = poison.bytes(layout.size());
    if let Some(file) = &spec.file {
        if is_npy(&file.value) {
            return array_file(file, layout, bytes);
        }
        let read = read_bytes(&file.value, bytes.len() as u64).map_err(|error| file.unreadable(error))?;
        bytes.iter_mut().zip(read).for_each(|(byte, read)| *byte = read);
    }
    if let Some(generator) = &spec.generator {
        // Beside a header in `data`, it fills only the array.
        match layout.runtime_array().filter(|_| spec.data.is_some()) {
            Some((start, array)) => generator.generate(&Layout::Sequence(array.clone()), &mut bytes[start..])?,
            None => generator.generate(layout, &mut bytes)?,
        }
    }
    if let Some(data) = &spec.data {
        Encoder::with_addresses(&mut bytes, addresses).whole(layout, 0, data)?;
    }
    Ok(bytes)
}
