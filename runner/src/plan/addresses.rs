//! Addresses in a case's data, and the layouts that pointers give their buffers.

use std::collections::BTreeMap;

use super::BufferId;
use crate::base::{Parsed, Value};
use crate::case::{BufferSpec, Case};
use crate::data::{Layout, PointedTo, Pointee, Shape, WrittenAddress};

/// A place in some bytes that is to hold an address.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Address {
    pub at: usize,
    pub target: BufferId,
    pub offset: u64,
}

/// Each buffer that is pointed to, with the type of the first pointer to it that has one.
pub(super) type Targets = BTreeMap<BufferId, Option<Pointee>>;

pub(super) fn resolve(case: &Case, written: &[WrittenAddress]) -> Parsed<Vec<Address>> {
    let resolve = |address: &WrittenAddress| {
        Ok(Address { at: address.at, target: BufferId::named(case, &address.buffer)?, offset: address.offset })
    };
    written.iter().map(resolve).collect()
}

/// A pointer to one value is also a pointer to many. The case shows which by what it gives.
pub(super) fn layout_behind(pointee: Option<&Pointee>, spec: &BufferSpec) -> Result<Layout, String> {
    let PointedTo { layout, stride } =
        pointee.ok_or("its address goes where the shader has a number, not a pointer")?.0()?;
    let (start, inner) = layout.unwrapped();
    let holds_an_array = layout.runtime_array().is_some() || matches!(inner, Layout::Sequence(it) if it.is_array());
    let lists_several = spec.data.as_ref().is_some_and(|data| lists_several(inner, data));
    if holds_an_array || !(lists_several || spec.len.is_some() || spec.file.is_some()) {
        return Ok(layout);
    }
    let alignment = layout.scalars().iter().map(|(_, scalar)| scalar.size()).max().unwrap_or(1);
    let stride = stride.unwrap_or(layout.size().next_multiple_of(alignment));
    // A block of one member can be written as that member.
    let is_in_tables = spec.data.as_ref().and_then(|data| data.list().ok()?.first()).is_some_and(Value::is_table);
    let element = if start == 0 && !is_in_tables { inner.clone() } else { layout };
    Ok(Layout::sequence(Shape::RuntimeArray, element, 0, stride))
}

/// Whether `value` is a list of what `layout` describes, and not one of them.
fn lists_several(layout: &Layout, value: &Value) -> bool {
    let Some(first) = value.list().ok().and_then(<[Value]>::first) else { return false };
    match layout {
        Layout::Scalar(_) => true,
        Layout::Sequence(sequence) => first.is_table() || lists_several(&sequence.element, first),
        // Members that have no names are listed in order.
        Layout::Struct { members, .. } => match members.first().filter(|member| member.name == "0") {
            Some(member) => lists_several(&member.layout, first),
            None => true,
        },
    }
}
