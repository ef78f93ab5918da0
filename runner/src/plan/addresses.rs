//! The buffers that a case takes the address of, and the layouts that pointers give them.

use std::collections::BTreeMap;

use super::BufferId;
use super::buffers::Users;
use super::parameters::encode_push;
use super::resources::Class;
use crate::base::{Kind, Parsed, Value};
use crate::case::{BufferSpec, Case};
use crate::data::{Encoder, Layout, PointedTo, Pointee, Shape, WrittenAddress};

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

/// Fills in `users.targets`. A buffer that is only pointed to may hold pointers in its turn.
pub(super) fn find_targets(users: &mut Users) -> Parsed<()> {
    let case = users.case;
    let mut holders = Vec::new();
    for (id, spec) in case.buffers.iter().enumerate() {
        if let Some(data) = spec.data.as_ref().filter(|data| note_names(case, data, &mut users.targets)) {
            holders.push((BufferId(id), data));
        }
    }
    for (step, kernels) in case.steps.iter().zip(users.kernels) {
        if step.push.as_ref().is_some_and(|push| note_names(case, push, &mut users.targets)) {
            note_types(case, encode_push(step, kernels, crate::data::Poison::Usual)?.1, &mut users.targets)?;
        }
    }
    while let Some(next) = holders.iter().position(|&(id, _)| users.knows_layout_of(id)) {
        let (id, data) = holders.remove(next);
        note_types(case, Encoder::addresses_in(&users.layout(id)?, data)?, &mut users.targets)?;
    }
    Ok(())
}

/// Notes each buffer that `value` takes the address of, and says whether it holds any address.
fn note_names(case: &Case, value: &Value, targets: &mut Targets) -> bool {
    let name = WrittenAddress::buffer_in(value);
    if let Some(id) = name.and_then(|name| Class::Buffer.position(case, &name.string().ok()?)) {
        targets.entry(BufferId(id)).or_default();
    }
    let mut holds_any = name.is_some();
    match &value.value {
        Kind::List(items) => items.iter().for_each(|item| holds_any |= note_names(case, item, targets)),
        Kind::Table(entries) => entries.iter().for_each(|(_, inner)| holds_any |= note_names(case, inner, targets)),
        _ => {}
    }
    holds_any
}

fn note_types(case: &Case, written: Vec<WrittenAddress>, targets: &mut Targets) -> Parsed<()> {
    for address in written {
        let known = targets.entry(BufferId::named(case, &address.buffer)?).or_default();
        *known = known.take().or(address.pointee);
    }
    Ok(())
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
