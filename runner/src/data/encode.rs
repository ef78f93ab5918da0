//! A case's lists and tables, written into bytes by a layout.

use std::ops::Range;

use super::{Layout, Member, Pointee, Sequence, Shape, WrittenAddress};
use crate::base::{Parsed, Value, quoted_list};

/// Reference values, laid out like their target.
#[derive(Clone, Debug, Default)]
pub(crate) struct Expected {
    pub bytes: Vec<u8>,
    /// Whether the scalar at each offset is left out. Empty when none is.
    ignored: Vec<bool>,
    /// The part of `bytes` that goes on repeating, if they are shorter than the target.
    period: Option<Range<usize>>,
}

impl Expected {
    /// A larger buffer is compared in pieces of this size, which cuts no scalar and fits in a cache.
    pub const PIECE_BYTES: usize = 2 << 20;

    pub fn exactly(bytes: Vec<u8>) -> Self {
        Self { bytes, ..Self::default() }
    }

    /// Runs `encode`, which may leave scalars out, and refuses a result that compares nothing.
    pub fn encode(layout: &Layout, value: &Value, encode: impl FnOnce(&mut Encoder) -> Parsed<()>) -> Parsed<Self> {
        let mut bytes = vec![0; layout.extent()];
        let mut ignored = Vec::new();
        encode(&mut Encoder::of_reference(&mut bytes, &mut ignored))?;
        let expected = Self { bytes, ignored, period: None };
        let mut compares_something = expected.compares_everything();
        if !compares_something {
            layout.for_each_scalar(0, &mut |offset, _| compares_something |= expected.compares(offset));
        }
        if compares_something { Ok(expected) } else { Err(value.problem("this expectation compares nothing")) }
    }

    /// One value for every element of a long runtime-sized array, kept for only some. Such a
    /// reference can be read only through [`Self::piece`].
    pub fn repeating(layout: &Layout, value: &Value) -> Parsed<Option<Self>> {
        const KEPT_BYTES: usize = 64 << 10;
        let Some((start, array)) = layout.runtime_array().filter(|_| layout.extent() > Self::PIECE_BYTES) else {
            return Ok(None);
        };
        let len = KEPT_BYTES.div_ceil(array.stride.max(1));
        let short = layout.clone().with_runtime_len(len);
        let end = start + len * array.stride;
        let mut kept = Self::encode(&short, value, |to| to.repeated(&short, value))?;
        kept.bytes.resize(end, 0);
        if !kept.compares_everything() {
            kept.ignored.resize(end, false);
        }
        Ok(Some(Self { period: Some(start..end), ..kept }))
    }

    pub fn piece(&self, range: Range<usize>) -> Self {
        let mut piece = Self::exactly(Vec::with_capacity(range.len()));
        let mut at = range.start;
        while at < range.end {
            let period = self.period.as_ref().filter(|period| at >= period.end);
            let from = period.map_or(at, |period| period.start + (at - period.start) % period.len());
            let part = from..self.bytes.len().min(from + range.end - at);
            if !self.compares_everything() {
                piece.ignored.extend(part.clone().map(|at| !self.compares(at)));
            }
            at += part.len();
            piece.bytes.extend_from_slice(&self.bytes[part]);
        }
        piece
    }

    pub fn compares(&self, offset: usize) -> bool {
        self.ignored.get(offset) != Some(&true)
    }

    pub fn compares_everything(&self) -> bool {
        self.ignored.is_empty()
    }
}

pub(crate) struct Encoder<'a> {
    bytes: &'a mut [u8],
    /// Present for a reference, where `"any"` is allowed.
    ignored: Option<&'a mut Vec<bool>>,
    /// Present where addresses are allowed. Their bytes are left as they are.
    addresses: Option<&'a mut Vec<WrittenAddress>>,
    /// That of the member being written.
    pointee: Option<Pointee>,
    only_finds_addresses: bool,
}

/// Whether `value` spells out the table of a struct whose only member is `member`.
fn names_member(value: &Value, member: &Member) -> bool {
    let Ok(entries) = value.entries() else { return false };
    if WrittenAddress::buffer_in(value).is_some() && !entries.iter().any(|(key, _)| key.value == member.name) {
        return false;
    }
    let inner_is_table = matches!(member.layout, Layout::Struct { .. });
    !inner_is_table || matches!(entries, [(key, inner)] if key.value == member.name && inner.is_table())
}

/// The part of `value` that gives the elements of `layout`'s runtime-sized array.
pub(crate) fn runtime_len_of<'a>(layout: &Layout, value: &'a Value) -> Option<&'a Value> {
    match layout {
        Layout::Sequence(Sequence { shape: Shape::RuntimeArray, .. }) => Some(value),
        Layout::Struct { members, .. } => {
            let last = members.last()?;
            let inner = match (layout.only_member(), value.entries()) {
                (Some(only), _) if !names_member(value, only) => value,
                (_, Ok(entries)) => &entries.iter().find(|entry| entry.0.value == last.name)?.1,
                (_, Err(_)) => value.list().ok()?.get(members.len() - 1)?,
            };
            runtime_len_of(&last.layout, inner)
        }
        _ => None,
    }
}

impl<'a> Encoder<'a> {
    pub fn new(bytes: &'a mut [u8]) -> Self {
        Self { bytes, ignored: None, addresses: None, pointee: None, only_finds_addresses: false }
    }

    /// `ignored` stays empty unless something is left out.
    pub fn of_reference(bytes: &'a mut [u8], ignored: &'a mut Vec<bool>) -> Self {
        Self { ignored: Some(ignored), ..Self::new(bytes) }
    }

    pub fn with_addresses(bytes: &'a mut [u8], addresses: &'a mut Vec<WrittenAddress>) -> Self {
        Self { addresses: Some(addresses), ..Self::new(bytes) }
    }

    /// The addresses that [`Self::whole`] would meet, before there is any memory to write to.
    pub fn addresses_in(layout: &Layout, value: &Value) -> Parsed<Vec<WrittenAddress>> {
        let mut addresses = Vec::new();
        Encoder { only_finds_addresses: true, ..Encoder::with_addresses(&mut [], &mut addresses) }
            .whole(layout, 0, value)?;
        Ok(addresses)
    }

    /// Writes one member of the struct that starts at `offset`.
    pub fn member(&mut self, member: &Member, offset: usize, value: &Value) -> Parsed<()> {
        self.pointee.clone_from(&member.pointee);
        self.value(&member.layout, offset + member.offset, value)
    }

    fn address(&mut self, layout: &Layout, offset: usize, value: &Value) -> Parsed<()> {
        let address = WrittenAddress::read(value, layout, offset, self.pointee.clone())?;
        let elsewhere = || value.problem("an address can stand only in a buffer's `data`, or in `push`");
        self.addresses.as_mut().ok_or_else(elsewhere)?.push(address);
        Ok(())
    }

    /// Writes a whole resource or target, where a struct of one member may stand as that member.
    pub fn whole(&mut self, layout: &Layout, offset: usize, value: &Value) -> Parsed<()> {
        match layout.only_member() {
            Some(only) if !names_member(value, only) => {
                self.pointee.clone_from(&only.pointee);
                self.whole(&only.layout, offset + only.offset, value)
            }
            _ => self.value(layout, offset, value),
        }
    }

    /// Writes one number to every scalar, or one list or table to every element.
    pub fn repeated(&mut self, layout: &Layout, value: &Value) -> Parsed<()> {
        let is_number = !value.is_list() && !value.is_table();
        match layout.main_sequence() {
            _ if is_number => self.every_scalar(layout, 0, value),
            Some((_, Sequence { shape: Shape::Axis, .. })) => {
                let texel = layout.within_axes();
                (0..layout.size()).step_by(texel.size()).try_for_each(|offset| self.value(texel, offset, value))
            }
            Some((offset, sequence)) if !matches!(*sequence.element, Layout::Scalar(_)) || sequence.is_array() => {
                self.leave_out_before(layout, offset);
                (0..sequence.len).try_for_each(|i| self.value(&sequence.element, offset + i * sequence.stride, value))
            }
            _ => self.whole(layout, 0, value),
        }
    }

    fn every_scalar(&mut self, layout: &Layout, offset: usize, value: &Value) -> Parsed<()> {
        match layout {
            Layout::Scalar(_) => self.value(layout, offset, value),
            Layout::Struct { members, .. } => {
                members.iter().try_for_each(|member| self.every_scalar(&member.layout, offset + member.offset, value))
            }
            Layout::Sequence(it) => match *it.element {
                Layout::Scalar(scalar) if !value.is_text("any") => {
                    let bits = scalar.parse(value)?;
                    // With no padding to keep, the first few are copied over the rest.
                    let first = if it.stride == scalar.size() { it.len.min(1024) } else { it.len };
                    (0..first).for_each(|i| scalar.write(self.bytes, offset + i * it.stride, bits));
                    for done in (first..it.len).step_by(first.max(1)) {
                        let bytes = first.min(it.len - done) * it.stride;
                        self.bytes.copy_within(offset..offset + bytes, offset + done * it.stride);
                    }
                    Ok(())
                }
                _ => (0..it.len).try_for_each(|i| self.every_scalar(&it.element, offset + i * it.stride, value)),
            },
        }
    }

    pub fn value(&mut self, layout: &Layout, offset: usize, value: &Value) -> Parsed<()> {
        match layout {
            _ if value.is_text("any") && self.ignored.is_some() => self.leave_out(layout, offset),
            _ if WrittenAddress::is_meant(value, layout) => match layout.only_member() {
                Some(only) => self.member(only, offset, value)?,
                None => self.address(layout, offset, value)?,
            },
            Layout::Scalar(_) if self.only_finds_addresses => {}
            Layout::Scalar(scalar) => scalar.write(self.bytes, offset, scalar.parse(value)?),
            Layout::Sequence(sequence) => {
                let what = match sequence.shape {
                    Shape::Matrix => "columns",
                    Shape::Texel => "channels",
                    Shape::Axis if *sequence.element == *layout.within_axes() => "texels",
                    Shape::Axis => "rows or layers",
                    _ => "values",
                };
                for (i, item) in list_of(value, sequence.len, what)?.iter().enumerate() {
                    self.value(&sequence.element, offset + i * sequence.stride, item)?;
                }
            }
            // Members that the module does not name are numbered, and may be listed in order.
            Layout::Struct { members, .. }
                if value.is_list() && members.first().is_some_and(|first| first.name == "0") =>
            {
                for (member, item) in members.iter().zip(list_of(value, members.len(), "members")?) {
                    self.member(member, offset, item)?;
                }
            }
            Layout::Struct { members, .. } => self.table(members, offset, value)?,
        }
        Ok(())
    }

    fn table(&mut self, members: &[Member], offset: usize, value: &Value) -> Parsed<()> {
        let names = || members.iter().map(|member| &member.name);
        let entries = value.entries().map_err(|_| value.expected(&format!("a table of {}", quoted_list(names()))))?;
        entries.iter().try_for_each(|(key, _)| key.require_among("member", names()))?;
        for member in members {
            match entries.iter().find(|entry| entry.0.value == member.name) {
                Some((_, value)) => self.member(member, offset, value)?,
                None => self.leave_out(&member.layout, offset + member.offset),
            }
        }
        Ok(())
    }

    fn leave_out(&mut self, layout: &Layout, offset: usize) {
        if let Some(ignored) = &mut self.ignored {
            ignored.resize(self.bytes.len(), false);
            layout.for_each_scalar(offset, &mut |at, _| ignored[at] = true);
        }
    }

    /// Leaves out the header that precedes an array at `end`.
    fn leave_out_before(&mut self, layout: &Layout, end: usize) {
        if end > 0 {
            self.leave_out(&layout.clone().with_runtime_len(0), 0);
            self.ignored.iter_mut().for_each(|ignored| ignored.truncate(end));
        }
    }
}

fn list_of<'a>(value: &'a Value, len: usize, what: &str) -> Parsed<&'a [Value]> {
    let items = value.list().map_err(|_| value.expected(&format!("a list of {len} {what}")))?;
    if items.len() == len {
        return Ok(items);
    }
    Err(value.problem(format!("wrong length: expected {len} {what}, found {}", items.len())))
}
