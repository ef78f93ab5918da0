//! From the ranges that operations use to a case's buffers.
//!
//! What a shader may write is *shared*: it is one buffer together with all that overlaps it. Any other range gets a buffer of
//! its own, with what it held at that moment, so the program's copies between such ranges need no steps.

use std::collections::HashMap;

use itertools::Itertools;
use shadecheck_layer::spool::{self, Counts, Range, Work};

use super::prepared::{Prepared, is_written, name_of};
use super::span::{Contents, Span, format_of};
use super::written::{RecordedCase, value_of};
use crate::base::{At, Value};
use crate::data::{Layout, TexelForm};
use crate::format::{self, Bind, BufferRange, ByName, Expectation, OneOrMany, Reference};
use crate::shader::Resource;
use crate::vocabulary::Scalar;

/// More values than this go in a file.
const MAX_LISTED: usize = 32;
/// The most that any device asks of a binding's offset.
const BINDING_ALIGNMENT: u64 = 256;

/// One way in which an operation reaches a range.
struct Use {
    range: Range,
    name: String,
    /// Those of each block, if all are known.
    layouts: Option<Vec<Layout>>,
    is_written: bool,
    route: Route,
}

#[derive(Clone, Copy, PartialEq)]
enum Route {
    Block,
    /// An address, or a texel buffer.
    Untyped,
    Indices,
    Vertices,
    /// A draw's counts, or an end of a copy.
    FixedFunction,
}

/// Shared memory that becomes one buffer.
struct Region {
    whole: Range,
    form: Form,
    uses: usize,
    /// As the case has left it so far, as far as that is known.
    bytes: Vec<u8>,
    /// That of its latest buffer. It gets another where the program changed it between two spans.
    name: Option<At<String>>,
    wanted_name: String,
}

enum Form {
    /// Every use sees all of it, and in this way.
    AsDeclared(Layout),
    Packed(Scalar),
}

pub(super) struct Buffers {
    /// In the order of their places.
    regions: Vec<Region>,
    /// What is not shared, as the operations so far have left it.
    pub host: Contents,
    /// All that is used other than as vertices or indices, and of those what is fetched from shared buffers.
    pub reached: Vec<Range>,
    /// By its declaration, the name of each buffer that is not shared.
    private: HashMap<String, At<String>>,
    /// The range and the first contents of each shared buffer, by its name.
    pub shared: HashMap<String, (Range, Vec<u8>)>,
}

fn layouts_of(resource: &Resource, texels: Option<i32>) -> Option<Vec<Layout>> {
    match texels {
        Some(format) => Some(vec![Layout::packed(TexelForm::of(format_of(format).ok()?).scalar)]),
        None => resource.used_blocks().into_iter().map(|block| block.layout.ok()).collect(),
    }
}

fn bound_use(resource: &Resource, range: &Range, texels: Option<i32>) -> Use {
    let route = if texels.is_some() { Route::Untyped } else { Route::Block };
    Use {
        range: *range,
        name: name_of(resource),
        layouts: layouts_of(resource, texels),
        is_written: is_written(resource),
        route,
    }
}

fn uses_of(step: &Prepared) -> Vec<Use> {
    let mut all = step.buffers().map(|(resource, range, texels)| bound_use(resource, range, texels)).collect_vec();
    all.extend(step.pointers.iter().map(|pointer| Use {
        range: pointer.address.range,
        name: pointer.member.clone(),
        layouts: pointer.layout.clone().map(|layout| vec![layout]),
        is_written: true,
        route: Route::Untyped,
    }));
    let plain = |&range: &Range| Use {
        range,
        name: "data".to_owned(),
        layouts: Some(Vec::new()),
        is_written: false,
        route: Route::FixedFunction,
    };
    let counted = |counts: &Counts| if let Counts::Indirect { range, .. } = counts { Some(plain(range)) } else { None };
    match &step.operation.work {
        Work::Dispatch(_, counts) => all.extend(counted(counts)),
        Work::Draw(draw) => {
            all.extend(
                draw.vertex_buffers
                    .values()
                    .map(|range| Use { route: Route::Vertices, ..plain(range) })
                    .chain(counted(&draw.counts)),
            );
            all.extend(draw.indices.iter().map(|(range, bytes)| Use {
                layouts: Scalar::integer(*bytes as usize, false).map(|scalar| vec![Layout::packed(scalar)]),
                route: Route::Indices,
                ..plain(range)
            }));
        }
        Work::CopyBytes { from, to } => all.extend([from, to].map(plain)),
        Work::SetBytes { to, .. } => all.push(plain(to)),
        _ => {}
    }
    all
}

/// The one type of all that `uses` see in `size` bytes, or else bytes.
fn scalar_of<'a>(uses: impl IntoIterator<Item = &'a Use>, size: usize) -> Scalar {
    let scalars = uses
        .into_iter()
        .flat_map(|it| it.layouts.as_ref().map_or(vec![None], |all| all.iter().map(Layout::only_scalar).collect()));
    let only = scalars.dedup().exactly_one().ok().flatten();
    only.filter(|only| size.is_multiple_of(only.size())).unwrap_or(Scalar::U8)
}

fn form_of(uses: &[&Use], size: usize) -> Form {
    let declared = || {
        let first = uses[0].layouts.as_ref()?.first()?;
        let sees_all_so = |it: &&Use| {
            (it.route, it.range.size) == (Route::Block, size as u64)
                && it.layouts.as_ref().is_some_and(|all| all.iter().all(|own| own.is_like(first)))
        };
        let layout = first.fitted_to(size);
        let fits = layout.extent() <= size && (size <= layout.size() || layout.runtime_array().is_none());
        (uses.iter().all(sees_all_so) && fits && layout.scalar_count() > 0).then_some(layout)
    };
    let has_indices = uses.iter().any(|it| it.route == Route::Indices);
    let deciding = uses.iter().copied().filter(|it| !has_indices || it.route == Route::Indices);
    declared().map_or_else(|| Form::Packed(scalar_of(deciding, size)), Form::AsDeclared)
}

impl Buffers {
    pub fn of(steps: &[Prepared]) -> Self {
        let uses = steps
            .iter()
            .enumerate()
            .flat_map(|(nth, step)| uses_of(step).into_iter().map(move |it| (nth, it)))
            .collect_vec();
        let mut written = uses.iter().filter(|(_, it)| it.is_written).map(|(_, it)| it.range).unique().collect_vec();
        for step in steps {
            if let Work::CopyBytes { from, to } = &step.operation.work
                && written.iter().any(|range| range.overlaps(from))
            {
                written.push(*to);
            }
        }
        let shared =
            uses.iter().filter(|(_, it)| written.iter().any(|range| range.overlaps(&it.range) || *range == it.range));
        let mut rest = shared.sorted_by_key(|(_, it)| (it.range.memory, it.range.start)).peekable();
        let mut regions = Vec::new();
        while let Some(first) = rest.next() {
            let (mut whole, mut group) = (first.1.range, vec![first]);
            while let Some(next) = rest.next_if(|(_, it)| it.range.overlaps(&whole) || it.range == whole) {
                whole.size = whole.end().max(next.1.range.end()) - whole.start;
                group.push(next);
            }
            let is_bound_there = |(_, it): &&(usize, Use)| {
                it.range.start == whole.start && matches!(it.route, Route::Block | Route::Untyped)
            };
            let padding = if group.iter().any(is_bound_there) { 0 } else { whole.start % BINDING_ALIGNMENT };
            group.sort_by_key(|(nth, _)| *nth);
            regions.push(Region::new(whole, padding, &group, steps));
        }
        let reached =
            uses.iter().filter(|(_, it)| !matches!(it.route, Route::Vertices | Route::Indices)).map(|(_, it)| it.range);
        Self {
            regions,
            reached: reached.unique().collect(),
            host: Contents::default(),
            private: HashMap::new(),
            shared: HashMap::new(),
        }
    }

    fn position(&self, range: &Range) -> Option<usize> {
        let has_it = |Region { whole, .. }: &Region| {
            whole.memory == range.memory && whole.start <= range.start && range.end() <= whole.end()
        };
        self.regions.iter().rposition(has_it)
    }

    pub fn is_shared(&self, range: &Range) -> bool {
        self.regions.iter().any(|region| region.whole.overlaps(range))
    }

    /// Takes in what the program has changed since the span before. `steps` are this one's. A buffer that has changed gets a
    /// successor, unless the case `keeps_buffers`: it is then given the ranges that steps have to write.
    pub fn begin(&mut self, span: &Span, steps: &[Prepared], keeps_buffers: bool) -> Vec<Range> {
        self.host = Contents { bytes: span.before.bytes.clone(), ..Contents::default() };
        let mut changed = Vec::new();
        for Use { range, .. } in steps.iter().flat_map(uses_of) {
            let Some((position, bytes)) = self.position(&range).zip(span.before.get(&range)) else { continue };
            let region = &mut self.regions[position];
            if keeps_buffers && region.name.is_some() {
                changed.extend(region.differences(&range, bytes));
            }
            if region.set(&range, bytes) && !keeps_buffers {
                region.name = None;
            }
        }
        changed
    }

    /// A vertex or an index buffer is bound to its end, and is shared if a shader writes anywhere in that.
    pub fn hide_the_unfetched(&self, draft: &mut RecordedCase) {
        for (name, (whole, bytes)) in &self.shared {
            let Some(region) = self.position(whole).map(|position| &self.regions[position]) else { continue };
            let mut kept = vec![0; bytes.len()];
            for own in self.reached.iter().filter(|own| own.overlaps(whole)) {
                let within = (own.start.max(whole.start) - whole.start) as usize
                    ..(own.end().min(whole.end()) - whole.start) as usize;
                kept[within.clone()].copy_from_slice(&bytes[within]);
            }
            let declared = (kept != *bytes).then(|| declaration(&region.form, &kept, region.uses, draft));
            let own = draft.case.buffers.iter_mut().find(|(own, _)| own.value == *name);
            own.zip(declared).into_iter().for_each(|((_, buffer), declared)| *buffer = declared);
        }
        draft.drop_unnamed_files();
    }

    /// The shared buffer that has `range`, and where in it that is. It is declared now if no step has used it.
    pub fn place(&mut self, range: &Range, draft: &mut RecordedCase) -> Option<(At<String>, u64)> {
        let position = self.position(range)?;
        let region = &mut self.regions[position];
        if region.name.is_none() {
            let (name, buffer) =
                (draft.new_name(&region.wanted_name), declaration(&region.form, &region.bytes, region.uses, draft));
            self.shared.insert(name.value.clone(), (region.whole, region.bytes.clone()));
            draft.case.buffers.push((name.clone(), buffer));
            region.name = Some(name);
        }
        self.declared_place(range)
    }

    pub fn declared_place(&self, range: &Range) -> Option<(At<String>, u64)> {
        let region = &self.regions[self.position(range)?];
        Some((region.name.clone()?, range.start - region.whole.start))
    }

    /// A buffer that nothing writes to.
    pub fn constant(
        &mut self,
        wanted_name: &str,
        scalar: Scalar,
        bytes: &[u8],
        draft: &mut RecordedCase,
    ) -> At<String> {
        self.declare_private(wanted_name, (&Form::Packed(scalar), String::new()), bytes, draft)
    }

    /// Buffers with the same contents are one, if they are also `seen` in the same way.
    fn declare_private(
        &mut self,
        wanted_name: &str,
        (form, seen): (&Form, String),
        bytes: &[u8],
        draft: &mut RecordedCase,
    ) -> At<String> {
        let buffer = declaration(form, bytes, 1, draft);
        let name = self.private.entry(seen + &format::to_text(&buffer)).or_insert_with(|| {
            let name = draft.new_name(wanted_name);
            draft.case.buffers.push((name.clone(), buffer));
            name
        });
        name.clone()
    }

    /// `variables` are those of the step's stages that have this descriptor.
    pub fn bind(
        &mut self,
        variables: &[&Resource],
        range: &Range,
        texels: Option<i32>,
        draft: &mut RecordedCase,
    ) -> Result<Bind, String> {
        let format = texels.map(format_of).transpose()?;
        let texel_bytes = format.and_then(|it| it.block_copy_size(None)).map_or(1, u64::from);
        let range = range.part(0, range.size / texel_bytes * texel_bytes);
        let (buffer, offset, size) = match self.place(&range, draft) {
            Some((name, offset)) => {
                let is_part = self.shared[&name.value].0.size != range.size;
                (name, is_part.then_some(offset), is_part.then_some(range.size))
            }
            None => (self.bound_alone(variables, &range, texels, draft), None, None),
        };
        Ok(match (format, size) {
            (None, None) => Bind::Whole(buffer),
            _ => Bind::Range(BufferRange { buffer, offset, size, format }),
        })
    }

    /// A block of a fixed size gets just that much, though a program may bind more or less.
    fn bound_alone(
        &mut self,
        variables: &[&Resource],
        range: &Range,
        texels: Option<i32>,
        draft: &mut RecordedCase,
    ) -> At<String> {
        let mut uses = variables.iter().map(|variable| bound_use(variable, range, texels)).collect_vec();
        let layouts: Option<Vec<Vec<Layout>>> = uses.iter().map(|it| it.layouts.clone()).collect();
        let fixed = layouts.map(|all| all.concat()).filter(|all| all.iter().all(|own| own.runtime_array().is_none()));
        let size = fixed.and_then(|all| all.iter().map(Layout::size).max()).unwrap_or(range.size as usize);
        let mut bytes = self.host.read(&range.part(0, size as u64));
        bytes.resize(size, 0);
        uses.iter_mut().for_each(|it| it.range.size = size as u64);
        // Stages may call the members of one layout by different names.
        let form = match form_of(&uses.iter().collect_vec(), size) {
            Form::AsDeclared(_) if !uses.iter().map(|it| spelt(&it.layouts)).all_equal() => {
                Form::Packed(scalar_of(&uses, size))
            }
            form => form,
        };
        self.declare_private(&uses[0].name, (&form, spelt(&uses[0].layouts)), &bytes, draft)
    }

    pub fn address(&mut self, address: &spool::Address, draft: &mut RecordedCase) -> format::Address {
        let (address_of, start) = self.place(&address.range, draft).unwrap_or_default();
        format::Address { address_of, offset: Some(start + address.offset).filter(|&offset| offset > 0) }
    }

    /// Does on the host what needs no step. That is not enough where a shared buffer has been declared for `to`.
    pub fn write(&mut self, to: &Range, bytes: &[u8]) {
        self.host.write(to, bytes);
        self.position(to).into_iter().for_each(|position| _ = self.regions[position].set(to, bytes));
    }

    /// Takes in what the steps of a span have left.
    pub fn end(&mut self, span: &Span, steps: &[Prepared]) {
        for Use { range, .. } in steps.iter().flat_map(uses_of) {
            if let Some((position, bytes)) = self.position(&range).zip(span.after.get(&range)) {
                self.regions[position].set(&range, bytes);
            }
        }
    }

    /// What `step` has left in each range that it may write.
    pub fn expect(&self, step: &Prepared, draft: &mut RecordedCase) -> ByName<OneOrMany<Expectation>> {
        let written = uses_of(step).into_iter().filter(|it| it.is_written && it.range.size > 0).collect_vec();
        let mut all = Vec::new();
        for it in written.iter().unique_by(|it| it.range) {
            let Some((position, after)) = self.position(&it.range).zip(step.span.after.get(&it.range)) else {
                continue;
            };
            let (region, alike) = (&self.regions[position], written.iter().filter(|other| other.range == it.range));
            let (target, layout, scalar) = region.target(&it.range, scalar_of(alike, after.len()));
            draft.has_floats_as_bytes |=
                !layout.holds_floats() && it.layouts.iter().flatten().any(Layout::holds_floats);
            let within = draft.tolerance_for(step, &layout, &step.span.before.read(&it.range), after);
            let reference = match is_listed(&layout, region.uses) {
                true => Reference::Equals(listed(&layout, after)),
                false => Reference::File(draft.file("data", "bin", after[..layout.size().min(after.len())].to_vec())),
            };
            all.push((At::from(target), Expectation { within, scalar, ..reference.into() }.into()));
        }
        all.into_iter().unique_by(|(target, _)| target.value.clone()).collect()
    }
}

impl Region {
    /// `uses` come in order, each with the position of its step. `padding` goes before them.
    fn new(used: Range, padding: u64, uses: &[&(usize, Use)], steps: &[Prepared]) -> Self {
        let whole = Range { start: used.start - padding, size: used.size + padding, ..used };
        let form = form_of(&uses.iter().map(|(_, it)| it).collect_vec(), whole.size as usize);
        let wanted_name = uses.iter().find(|(_, it)| it.is_written).unwrap_or(&uses[0]).1.name.clone();
        let mut region =
            Self { whole, form, uses: uses.len(), bytes: vec![0; whole.size as usize], name: None, wanted_name };
        // Each byte starts as the first span to reach it found it.
        uses.iter().rev().for_each(|(nth, it)| _ = region.set(&it.range, &steps[*nth].span.before.read(&it.range)));
        region
    }

    /// The runs of words in `range` that are not as in `bytes`. Many become one.
    fn differences(&self, range: &Range, bytes: &[u8]) -> Vec<Range> {
        const MAX_RUNS: usize = 64;
        let own = self.bytes[(range.start - self.whole.start) as usize..].chunks(4);
        let words = (0..)
            .zip(own.zip(bytes.chunks_exact(4)))
            .filter(|(_, (own, new))| own != new)
            .map(|(nth, _)| 4 * nth)
            .collect_vec();
        let is_scattered = words.chunk_by(|a, b| a + 4 == *b).count() > MAX_RUNS;
        words
            .chunk_by(|a, b| is_scattered || a + 4 == *b)
            .map(|run| range.part(run[0], run[run.len() - 1] + 4 - run[0]))
            .collect()
    }

    /// Whether that changed it.
    fn set(&mut self, range: &Range, bytes: &[u8]) -> bool {
        let own = &mut self.bytes[(range.start - self.whole.start) as usize..][..bytes.len()];
        let differs = own != bytes;
        own.copy_from_slice(bytes);
        differs
    }

    /// The target for `range`, its layout, and the `type` that it needs. `scalar` is what the shader has there.
    fn target(&self, range: &Range, scalar: Scalar) -> (String, Layout, Option<Scalar>) {
        let name = self.name.clone().unwrap_or_default().value;
        let [offset, size] = [range.start - self.whole.start, range.size].map(|bytes| bytes as usize);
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

/// All that decides how a case's values for them are read.
pub(super) fn spelt(layouts: &impl std::fmt::Debug) -> String {
    format!("{layouts:?}")
}

/// Several shaders may call the members of one layout by different names.
fn is_listed(layout: &Layout, uses: usize) -> bool {
    layout.scalar_count() <= MAX_LISTED && (uses == 1 || !has_members(layout.unwrapped().1))
}

fn declaration(form: &Form, bytes: &[u8], uses: usize, draft: &mut RecordedCase) -> format::Buffer {
    let (layout, scalar) = match form {
        Form::AsDeclared(layout) => (layout.clone(), None),
        Form::Packed(scalar) => (Layout::packed(*scalar).fitted_to(bytes.len()), Some(*scalar)),
    };
    let bytes = &bytes[..layout.size().min(bytes.len())];
    match is_listed(&layout, uses) {
        true => format::Buffer { scalar, data: Some(listed(&layout, bytes)), ..Default::default() },
        false => format::Buffer { scalar, file: Some(draft.file("data", "bin", bytes.to_vec())), ..Default::default() },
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
