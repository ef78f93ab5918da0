//! From the ranges that operations use to a case's buffers.
//!
//! What a shader may write is *shared*: it is one buffer together with all that overlaps it. Any other range gets a buffer of
//! its own, with what it held at that moment, so the program's copies between such ranges need no steps.

use std::collections::HashMap;

use itertools::Itertools;
use shadecheck_layer::spool::{self, Range, Work};

use super::buffer_uses::{Form, Route, Use, bound_use, declaration, form_of, is_listed, listed, scalar_of, uses_of};
use super::prepared::Prepared;
use super::region::Region;
use super::span::{Contents, Span, format_of};
use super::written::RecordedCase;
use crate::base::At;
use crate::data::Layout;
use crate::format::{self, Bind, BufferRange, ByName, Expectation, OneOrMany, Reference};
use crate::shader::Resource;
use crate::vocabulary::Scalar;

/// The most that any device asks of a binding's offset.
const BINDING_ALIGNMENT: u64 = 256;

#[derive(Default)]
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
        Self { regions, reached: reached.unique().collect(), ..Self::default() }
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

/// All that decides how a case's values for them are read.
pub(super) fn spelt(layouts: &impl std::fmt::Debug) -> String {
    format!("{layouts:?}")
}
