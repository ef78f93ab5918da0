//! How many rows a `call` has, and the lengths that follow for buffers which state none.

use super::BufferId;
use super::buffer_layouts::Users;
use super::wiring::Wire;
use crate::base::{At, Parsed};
use crate::case::RESULT;
use crate::data::Layout;
use crate::shader::call::{RETURNED, has_rows};
use crate::shader::{BufferKind, ResourceKind};
use crate::vocabulary::Scalar;

/// Every adapter takes this many workgroups along x.
const MAX_ROWS: usize = 65_535;

#[derive(Default)]
pub(super) struct Call {
    pub rows: u32,
    /// An undeclared `result`, and its layout after this call. The next may return another type.
    pub result: Option<(BufferId, Layout)>,
}

impl Call {
    /// `wires` are those of the step's caller.
    pub fn new(function: &At<String>, wires: &[Wire], users: &mut Users, is_first_step: bool) -> Parsed<Self> {
        let mut first: Option<(&At<String>, usize)> = None;
        let mut open = Vec::new();
        for wire in wires.iter().filter(|wire| has_rows(wire.resource.slot)) {
            let item = &wire.items[0];
            let id = BufferId::named(users.case, &item.resource)?;
            let spec = &users.case.buffers[id.0];
            let Some(Ok(layout)) = wire.layout() else {
                return Err(function.problem(format!("no buffer can hold the type of `{}`", wire.resource.label())));
            };
            let is_returned = wire.resource.answers_to(RETURNED);
            if (spec.is_implied && is_returned) || !(spec.states_its_length() || users.implied.contains_key(&id)) {
                open.push((id, layout, is_returned));
                continue;
            }
            let size =
                item.size.map_or(users.layout(id)?.size().saturating_sub(item.offset as usize), |size| size as usize);
            let fitted = layout.fitted_to(size);
            if fitted.size() != size {
                return Err(item.resource.problem(format!("its {size} bytes are no whole number of rows")));
            }
            let rows = fitted.runtime_array().map_or(0, |(_, array)| array.len);
            let name = &item.resource;
            let (other, its) = *first.get_or_insert((name, rows));
            if its != rows {
                return Err(name.problem(format!("`{}` has {rows} rows, and `{}` has {its}", name.value, other.value)));
            }
        }
        let rows = match (first, open.iter().find(|(.., is_returned)| !is_returned)) {
            (Some((name, 0)), _) => return Err(name.problem("this has no rows, so nothing would be called")),
            (Some((name, rows)), _) if rows > MAX_ROWS => {
                return Err(name.problem(format!("this has {rows} rows, past the limit of {MAX_ROWS}")));
            }
            (Some((_, rows)), _) => rows,
            (None, Some((id, ..))) => {
                return Err(users.case.buffers[id.0]
                    .name
                    .problem("give this buffer its `len` or its `data`, for the call's rows"));
            }
            (None, None) => 1,
        };
        require_arguments(wires, users, is_first_step)?;
        // What an earlier call returned is not this one's.
        let undeclared = users.case.buffers.iter().position(|spec| spec.is_implied);
        let mut result = undeclared.map(|id| (BufferId(id), Layout::packed(Scalar::U32)));
        for (id, layout, _) in open {
            let layout = layout.clone().with_runtime_len(rows);
            if users.implied.get(&id).is_none_or(|earlier| earlier.size() < layout.size()) {
                users.implied.insert(id, layout.clone());
            }
            if users.case.buffers[id.0].is_implied {
                result = Some((id, layout));
            }
        }
        Ok(Self { rows: rows as u32, result })
    }
}

/// A parameter that is only read needs values, and cannot have them where the function's result goes.
fn require_arguments(wires: &[Wire], users: &Users, is_first_step: bool) -> Parsed<()> {
    let returns = wires.iter().any(|wire| wire.resource.answers_to(RETURNED) && wire.items[0].resource.value == RESULT);
    for wire in wires.iter().filter(|wire| {
        has_rows(wire.resource.slot)
            && matches!(wire.resource.kind, ResourceKind::Buffer { kind: BufferKind::ReadOnly, .. })
    }) {
        let name = &wire.items[0].resource;
        let spec = &users.case.buffers[BufferId::named(users.case, name)?.0];
        if returns && name.value == RESULT {
            return Err(name.problem("this buffer takes what the function returns; `copy` it to another to pass it on"));
        }
        if is_first_step && spec.data.is_none() && spec.generator.is_none() && spec.file.is_none() {
            return Err(name.problem("the function reads this argument, and it has no values"));
        }
    }
    Ok(())
}
