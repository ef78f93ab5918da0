//! From the ranges that dispatches bind to a case's buffers. Ranges that overlap stay in one buffer.

use shadecheck_layer::spool::{self, Item, Range};

use super::{RecordedCase, Step, name_of};
use crate::base::{At, Kind, Value, parse_toml};
use crate::data::{Layout, to_toml};
use crate::format::{self, Bind, BufferRange, ByName, Expectation, OneOrMany, Reference};
use crate::shader::{BufferKind, ResourceKind};
use crate::vocabulary::Scalar;

/// More values than this go in a file.
const MAX_LISTED: usize = 32;
/// wgpu binds a range only at a multiple of this, though a driver may allow less.
const BINDING_ALIGNMENT: u64 = 32;

/// One way in which a step reaches a range.
struct Use<'a> {
    range: &'a Range,
    name: String,
    /// Those of each block, if all are known.
    layouts: Option<Vec<Layout>>,
    is_written: bool,
    is_by_address: bool,
}

/// Part of the program's memory that becomes one buffer.
struct Region {
    grid: Grid,
    start: u64,
    /// As the case has left it so far.
    bytes: Vec<u8>,
    form: Form,
    uses: usize,
    /// That of its latest buffer. It gets another where the program changed it between two dispatches.
    name: Option<At<String>>,
}

enum Form {
    /// Every use sees all of it, and in this way.
    AsDeclared(Layout),
    Packed(Scalar),
}

/// A memory, and the remainder of a range's start. Only ranges on one grid can be bound from one buffer.
type Grid = (u64, u64);

fn grid_of(range: &Range) -> Grid {
    (range.memory, range.start % BINDING_ALIGNMENT)
}

pub(super) struct Regions(Vec<Region>);

fn uses_of<'a>(step: &Step<'a>) -> Vec<Use<'a>> {
    let ranges = &step.recorded.capture.resources.ranges;
    let mut all = Vec::new();
    for (resource, items) in step.bound().unwrap_or_default() {
        let ResourceKind::Buffer { kind, .. } = resource.kind else { continue };
        let layouts: Option<Vec<Layout>> = resource.used_blocks().into_iter().map(|block| block.layout.ok()).collect();
        for item in items {
            let Item::Buffer(range) = item else { continue };
            all.push(Use {
                range: &ranges[*range],
                name: name_of(resource),
                layouts: layouts.clone(),
                is_written: kind == BufferKind::ReadWrite,
                is_by_address: false,
            });
        }
    }
    all.extend(step.pointers.iter().map(|pointer| Use {
        range: &ranges[pointer.address.range],
        name: pointer.member.clone(),
        layouts: pointer.layout.clone().map(|layout| vec![layout]),
        is_written: true,
        is_by_address: true,
    }));
    all
}

/// The one type of all that `uses` see in `size` bytes, or else bytes.
fn scalar_of<'a>(uses: impl IntoIterator<Item = &'a Use<'a>>, size: usize) -> Scalar {
    let mut scalars = uses
        .into_iter()
        .flat_map(|it| it.layouts.as_ref().map_or(vec![None], |all| all.iter().map(Layout::only_scalar).collect()));
    let first = scalars
        .next()
        .flatten()
        .filter(|&first| scalars.all(|other| other == Some(first)) && size.is_multiple_of(first.size()));
    first.unwrap_or(Scalar::U8)
}

fn form_of(uses: &[(&Step, Use)], size: usize) -> Form {
    let declared = || {
        let first = uses[0].1.layouts.as_ref()?.first()?;
        let sees_all_so = |it: &Use| {
            !it.is_by_address
                && it.range.contents.size == size as u64
                && it.layouts.as_ref().is_some_and(|all| all.iter().all(|own| own.is_like(first)))
        };
        let layout = first.fitted_to(size);
        let fits = layout.extent() <= size && (size <= layout.size() || layout.runtime_array().is_none());
        (uses.iter().all(|(_, it)| sees_all_so(it)) && fits && layout.scalar_count() > 0).then_some(layout)
    };
    declared().map_or_else(|| Form::Packed(scalar_of(uses.iter().map(|(_, it)| it), size)), Form::AsDeclared)
}

impl Regions {
    pub fn of(steps: &[Step]) -> Result<Self, String> {
        let mut uses: Vec<(usize, Use)> = steps
            .iter()
            .enumerate()
            .flat_map(|(nth, step)| uses_of(step).into_iter().map(move |it| (nth, it)))
            .collect();
        uses.iter().try_for_each(|(nth, it)| require_no_addresses(&steps[*nth], it))?;
        steps.iter().try_for_each(require_overlaps_on_one_grid)?;
        uses.sort_by_key(|(_, it)| (grid_of(it.range), it.range.start));
        let mut regions = Vec::new();
        let mut rest = uses.into_iter().peekable();
        while let Some(first) = rest.next() {
            let &Range { start, contents, .. } = first.1.range;
            let grid = grid_of(first.1.range);
            let mut end = start + contents.size;
            let mut group = vec![first];
            while let Some(next) = rest.next_if(|(_, it)| grid_of(it.range) == grid && it.range.start < end) {
                end = end.max(next.1.range.start + next.1.range.contents.size);
                group.push(next);
            }
            group.sort_by_key(|(nth, _)| *nth);
            let group: Vec<(&Step, Use)> = group.into_iter().map(|(nth, it)| (&steps[nth], it)).collect();
            let size = (end - start) as usize;
            let mut region = Region {
                grid,
                start,
                bytes: vec![0; size],
                form: form_of(&group, size),
                uses: group.len(),
                name: None,
            };
            // Each byte starts as the first step to reach it found it.
            group
                .iter()
                .rev()
                .for_each(|(step, it)| _ = region.set(it.range, step.recorded.before(&it.range.contents)));
            regions.push(region);
        }
        Ok(Self(regions))
    }

    fn position(&self, range: &Range) -> usize {
        self.0.partition_point(|region| (region.grid, region.start) <= (grid_of(range), range.start)) - 1
    }

    /// Declares the buffers that `step` is the first to use, or finds otherwise than the step before left them.
    pub fn declare_for(&mut self, step: &Step, draft: &mut RecordedCase) {
        let uses = uses_of(step);
        for it in &uses {
            let position = self.position(it.range);
            if self.0[position].set(it.range, step.recorded.before(&it.range.contents)) {
                self.0[position].name = None;
            }
        }
        for it in &uses {
            let position = self.position(it.range);
            let region = &mut self.0[position];
            if region.name.is_none() {
                let name = region.name.insert(draft.new_name(&it.name)).clone();
                let buffer = region.declaration(draft);
                draft.case.buffers.push((name, buffer));
            }
        }
    }

    pub fn bind(&self, step: &Step, range: usize) -> Bind {
        let range = &step.recorded.capture.resources.ranges[range];
        let region = &self.0[self.position(range)];
        let buffer = region.name.clone().unwrap_or_default();
        match range.contents.size == region.bytes.len() as u64 {
            true => Bind::Whole(buffer),
            false => Bind::Range(BufferRange {
                format: None,
                buffer,
                offset: Some(range.start - region.start),
                size: Some(range.contents.size),
            }),
        }
    }

    pub fn address(&self, step: &Step, address: &spool::Address) -> format::Address {
        let range = &step.recorded.capture.resources.ranges[address.range];
        let region = &self.0[self.position(range)];
        let offset = range.start - region.start + address.offset;
        format::Address { address_of: region.name.clone().unwrap_or_default(), offset: (offset > 0).then_some(offset) }
    }

    /// What the step left in each range that it may write.
    pub fn expect(&mut self, step: &Step, draft: &mut RecordedCase) -> ByName<OneOrMany<Expectation>> {
        let uses = uses_of(step);
        let mut all: ByName<OneOrMany<Expectation>> = Vec::new();
        for it in uses.iter().filter(|it| it.is_written) {
            let Some(after) = step.recorded.after(&it.range.contents) else { continue };
            let position = self.position(it.range);
            let region = &mut self.0[position];
            region.set(it.range, after);
            let alike = uses.iter().filter(|other| other.is_written && std::ptr::eq(other.range, it.range));
            let (target, layout, scalar) = region.target(it.range, scalar_of(alike, after.len()));
            if all.iter().any(|(known, _)| known.value == target) {
                continue;
            }
            draft.has_floats_as_bytes |=
                !layout.holds_floats() && it.layouts.iter().flatten().any(Layout::holds_floats);
            let within = draft.tolerance_for(step, &layout, step.recorded.before(&it.range.contents), after);
            let reference = match region.is_listed(&layout) {
                true => Reference::Equals(listed(&layout, after)),
                false => Reference::File(draft.file("data", "bin", after[..layout.size().min(after.len())].to_vec())),
            };
            all.push((target.into(), Expectation { within, scalar, ..reference.into() }.into()));
        }
        all
    }
}

impl Region {
    /// Whether that changed it.
    fn set(&mut self, range: &Range, bytes: &[u8]) -> bool {
        let own = &mut self.bytes[(range.start - self.start) as usize..][..bytes.len()];
        let differs = own != bytes;
        own.copy_from_slice(bytes);
        differs
    }

    /// Several shaders may call the members of one layout by different names.
    fn is_listed(&self, layout: &Layout) -> bool {
        layout.scalar_count() <= MAX_LISTED && (self.uses == 1 || !has_members(layout.unwrapped().1))
    }

    fn declaration(&self, draft: &mut RecordedCase) -> format::Buffer {
        let (layout, scalar) = match &self.form {
            Form::AsDeclared(layout) => (layout.clone(), None),
            Form::Packed(scalar) => (Layout::packed(*scalar).fitted_to(self.bytes.len()), Some(*scalar)),
        };
        let bytes = &self.bytes[..layout.size().min(self.bytes.len())];
        match self.is_listed(&layout) {
            true => format::Buffer { scalar, data: Some(listed(&layout, bytes)), ..Default::default() },
            false => {
                format::Buffer { scalar, file: Some(draft.file("data", "bin", bytes.to_vec())), ..Default::default() }
            }
        }
    }

    /// The target for `range`, its layout, and the `type` that it needs. `scalar` is what the shader has there.
    fn target(&self, range: &Range, scalar: Scalar) -> (String, Layout, Option<Scalar>) {
        let name = self.name.clone().unwrap_or_default().value;
        let [offset, size] = [range.start - self.start, range.contents.size].map(|bytes| bytes as usize);
        let own = match &self.form {
            Form::AsDeclared(layout) => return (name, layout.clone(), None),
            Form::Packed(own) => *own,
        };
        let scalar = if offset.is_multiple_of(scalar.size()) { scalar } else { Scalar::U8 };
        let [first, end] = [offset, offset + size].map(|bytes| bytes / scalar.size());
        let target = if size == self.bytes.len() { name } else { format!("{name}[{first}..{end}]") };
        (target, Layout::packed(scalar).fitted_to(size), (scalar != own).then_some(scalar))
    }
}

fn has_members(layout: &Layout) -> bool {
    match layout {
        Layout::Scalar(_) => false,
        Layout::Sequence(it) => has_members(&it.element),
        Layout::Struct { .. } => true,
    }
}

fn listed(layout: &Layout, bytes: &[u8]) -> Value {
    match layout.unwrapped() {
        // A table would not show how many structs of one member lie around it.
        (_, Layout::Struct { .. }) => value_of(layout, bytes, 0),
        (offset, inner) => value_of(inner, bytes, offset),
    }
}

/// They would be in separate buffers, so that a write through one would not show in the other.
fn require_overlaps_on_one_grid(step: &Step) -> Result<(), String> {
    let uses = uses_of(step);
    let clash = |a: &Range, b: &Range| {
        a.memory == b.memory
            && grid_of(a) != grid_of(b)
            && a.start < b.start + b.contents.size
            && b.start < a.start + a.contents.size
    };
    match uses.iter().find(|it| it.is_written && uses.iter().any(|other| clash(it.range, other.range))) {
        Some(it) => Err(format!(
            "its buffer `{}` overlaps another at a distance that is no multiple of {BINDING_ALIGNMENT} bytes",
            it.name
        )),
        None => Ok(()),
    }
}

/// They would point nowhere when the case is run.
fn require_no_addresses(step: &Step, it: &Use) -> Result<(), String> {
    let mut spans = step.recorded.capture.resources.addressable.clone();
    spans.sort_by_key(|span| *span.start());
    let is_an_address = |bytes: &[u8; 8]| {
        let number = u64::from_le_bytes(*bytes);
        spans[..spans.partition_point(|span| *span.start() <= number)].last().is_some_and(|span| span.contains(&number))
    };
    match !spans.is_empty() && step.recorded.before(&it.range.contents).array_windows().step_by(4).any(is_an_address) {
        true => Err(format!("its buffer `{}` holds addresses, which are followed only in push constants", it.name)),
        false => Ok(()),
    }
}

pub(super) fn value_of(layout: &Layout, bytes: &[u8], offset: usize) -> Value {
    let document = parse_toml(&format!("value = {}", to_toml(layout, bytes, offset))).ok();
    document.and_then(|document| document.get("value").cloned()).unwrap_or_else(|| Kind::Table(Vec::new()).into())
}
