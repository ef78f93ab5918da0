//! Finding the buffers that a case takes the address of.

use super::addresses::Targets;
use super::buffer_layouts::Users;
use super::names::{BufferId, Class};
use super::parameters::encode_push;
use crate::base::{Kind, Parsed, Value};
use crate::case::Case;
use crate::data::{Encoder, WrittenAddress};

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
