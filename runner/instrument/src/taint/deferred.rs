//! Faults in a value that may yet be dropped.
//!
//! Compilers turn `b != 0 ? a / b : 0` and `is_set && x > 0` into code that computes both sides and drops one. A
//! fault in a value that can only reach such choices taints it, and is recorded after the last of them. That is decided
//! within one function, so it costs no further run, and the count leaves out the values that were dropped.

use foldhash::HashMap;

use super::transfer::{Taint, is_any_tainted, taint_where, transfer};
use crate::analysis::{Place, gate, is_pure, scalars_in};
use crate::ir::spirv::Op;
use crate::ir::{Id, Module};
use crate::model::Result;
use crate::record::{Builder, SiteId};

/// A value that passes through more instructions than this counts as used.
const MAX_FOLLOWED: usize = 64;
/// So does one that becomes part of a value with more scalars.
const MAX_SCALARS: u32 = 64;

/// By value, the sites whose faults it carries.
#[derive(Default)]
pub(crate) struct DeferredFaults(HashMap<Id, Vec<(SiteId, Taint)>>);

/// The loads that give back what the store at `position` wrote, if it is its variable's only one.
fn reloads(module: &Module, place: &Place, position: usize) -> Option<Vec<Id>> {
    let scope = place.scope;
    let variable = Some(&scope.body[position]).filter(|inst| inst.op() == Op::Store)?.id(0);
    place.pointers.definition(variable).filter(|inst| inst.op() == Op::Variable)?;
    let follows = |other: usize| scope.surely_precedes(position, other);
    let others = scope.users(module, variable).iter().filter(|&&other| other != position);
    others
        .map(|&other| scope.body[other].result_id.filter(|_| scope.body[other].op() == Op::Load && follows(other)))
        .collect()
}

fn reaches_only_choices(module: &Module, place: &Place, value: Id) -> bool {
    let mut pending = vec![value];
    let mut has_choice = false;
    for _ in 0..MAX_FOLLOWED {
        let Some(id) = pending.pop() else { return has_choice };
        for &position in place.scope.users(module, id) {
            let user = &place.scope.body[position];
            match user.result_id.filter(|_| is_pure(module, user)) {
                Some(result) if !scalars_in(module, result).is_ok_and(|count| count <= MAX_SCALARS) => return false,
                _ if gate(user, id).is_some() => has_choice = true,
                Some(result) => pending.push(result),
                None => match reloads(module, place, position) {
                    Some(loads) => pending.extend(loads),
                    None => return false,
                },
            }
        }
    }
    false
}

/// The result of the instruction at `place`, if a fault in it can wait.
fn droppable_result(module: &Module, place: &Place) -> Option<Id> {
    place.inst.result_id.filter(|&id| is_pure(module, place.inst) && reaches_only_choices(module, place, id))
}

impl DeferredFaults {
    /// Whether the result of the instruction at `place` reaches only choices that may drop it.
    pub fn can_defer(module: &Module, place: &Place) -> bool {
        droppable_result(module, place).is_some()
    }

    /// Notes that the instruction at `place` faults in the `lanes` that are true.
    pub fn raise(&mut self, code: &mut Builder, place: &Place, site: SiteId, lanes: &[Id]) -> Result<()> {
        let Some(result) = droppable_result(code.module, place) else {
            let happened = code.any(lanes);
            return code.report_if(happened, site);
        };
        let one = code.uint(1);
        self.0.entry(result).or_default().push((site, taint_where(code, result, lanes, one)?));
        Ok(())
    }

    /// Carries faults through the instruction at `place`. Call it for each, before emitting that.
    pub fn advance(&mut self, code: &mut Builder, place: &Place) -> Result<()> {
        let inst = place.inst;
        let mut sites: Vec<SiteId> =
            inst.ids().filter_map(|id| self.0.get(&id)).flatten().map(|&(site, _)| site).collect();
        sites.sort_by_key(|site| site.position);
        sites.dedup();
        for site in sites {
            let taint_of = |id: Id| Some(&self.0.get(&id)?.iter().find(|&&(own, _)| own == site)?.1);
            let (receivers, taint) = match inst.result_id.filter(|_| is_pure(code.module, inst)) {
                Some(result) => (vec![result], transfer(code, inst, taint_of)?),
                None => {
                    let loads = reloads(code.module, place, place.position).unwrap_or_default();
                    (loads, taint_of(inst.id(1)).cloned().unwrap_or_default())
                }
            };
            let is_a_choice = inst.ids().any(|id| taint_of(id).is_some() && gate(inst, id).is_some());
            if is_a_choice && droppable_result(code.module, place).is_none() {
                let happened = is_any_tainted(code, &taint);
                code.report_if(happened, site)?;
            } else {
                receivers.into_iter().for_each(|id| self.0.entry(id).or_default().push((site, taint.clone())));
            }
        }
        Ok(())
    }
}
