//! Faults that belong to a value, and count only if the value does.
//!
//! Compilers turn `b != 0 ? a / b : 0` and `is_set && x > 0` into code that works out both sides
//! and drops one. A fault in a value that can only reach such choices travels with it, lane by
//! lane, and is recorded after the last.

use foldhash::HashMap;

use super::Place;
use crate::Result;
use crate::ir::spirv::Op;
use crate::ir::{Emitter, Id, Instruction, Module, Type};
use crate::recorder::{Recorder, SiteId};

/// A value that passes through more instructions than this is taken to be used.
const MAX_FOLLOWED: usize = 64;

#[derive(Clone)]
struct Fault {
    site: SiteId,
    /// A boolean for each component of the value, or one for all of it.
    lanes: Vec<Id>,
}

#[derive(Default)]
pub(super) struct Faults(HashMap<Id, Vec<Fault>>);

/// Why arithmetic on a value that fails [`is_made_of_numbers`] is not checked.
pub(super) const NOT_LOOKED_INTO: &str = "the elements of a cooperative matrix or a long vector are not looked at";

/// Whether `value` is a number, or a vector or a matrix that can be taken apart into numbers.
pub(super) fn is_made_of_numbers(module: &Module, value: Id) -> bool {
    let scalar = module.type_of(value).and_then(|ty| module.scalar_type(ty));
    module.components_of(value) <= 16
        && matches!(scalar, Ok(Type::Int { .. } | Type::Float { .. } | Type::EncodedFloat { .. }))
}

/// Whether `inst` only makes a value of other values.
pub(super) fn is_pure(module: &Module, inst: &Instruction) -> bool {
    let ranges = [Op::VectorExtractDynamic as u32..=Op::Transpose as u32, Op::ConvertFToU as u32..=Op::BitCount as u32];
    ranges.iter().any(|range| range.contains(&(inst.op() as u32)))
        || module.instruction_set(inst) == Some("GLSL.std.450")
}

pub(super) fn is_by_lane(inst: &Instruction) -> bool {
    let mixes = Op::VectorTimesMatrix as u32..=Op::Dot as u32;
    match inst.op() {
        // All but the inverse of a matrix, and the packing and the geometric functions.
        Op::ExtInst => inst.literal(1).is_some_and(|function| !matches!(function, 34 | 54..=72)),
        op => op as u32 >= Op::ConvertFToU as u32 && !mixes.contains(&(op as u32)),
    }
}

/// If `inst` may drop its operand `id`: the condition, and the value that it has when it does not.
pub(super) fn gate(inst: &Instruction, id: Id) -> Option<(Id, bool)> {
    match inst.op() {
        _ if inst.id(0) == id => None,
        Op::Select if inst.id(1) != inst.id(2) => Some((inst.id(0), inst.id(1) == id)),
        Op::LogicalAnd => Some((inst.id(0), true)),
        Op::LogicalOr => Some((inst.id(0), false)),
        _ => None,
    }
}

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

impl Faults {
    /// Notes that the instruction at `place` faults in the `lanes` that are true.
    pub fn raise(
        &mut self,
        code: &mut Emitter,
        recorder: &mut Recorder,
        place: &Place,
        site: SiteId,
        lanes: Vec<Id>,
    ) -> Result<()> {
        match place
            .inst
            .result_id
            .filter(|&id| is_pure(code.module, place.inst) && reaches_only_choices(code.module, place, id))
        {
            Some(result) => self.0.entry(result).or_default().push(Fault { site, lanes }),
            None => report(code, recorder, &Fault { site, lanes })?,
        }
        Ok(())
    }

    /// The `lanes` of the operand `id` that the instruction at `place` does not drop.
    pub fn kept(code: &mut Emitter, place: &Place, id: Id, lanes: Vec<Id>) -> Result<Vec<Id>> {
        let Some((condition, keeps_when)) = gate(place.inst, id) else { return Ok(lanes) };
        let conditions = code.scalars(condition)?;
        let kept = (0..lanes.len().max(conditions.len())).map(|lane| {
            let condition = conditions[lane % conditions.len()];
            let is_kept = if keeps_when { condition } else { code.test(Op::LogicalNot, &[condition]) };
            code.test(Op::LogicalAnd, &[lanes[lane % lanes.len()], is_kept])
        });
        Ok(kept.collect())
    }

    /// Carries faults through the instruction at `place`. Call it for each, before emitting that.
    pub fn follow(&mut self, code: &mut Emitter, recorder: &mut Recorder, place: &Place) -> Result<()> {
        let inst = place.inst;
        for id in inst.ids() {
            for Fault { site, lanes } in self.0.get(&id).cloned().unwrap_or_default() {
                let Some(result) = inst.result_id.filter(|_| is_pure(code.module, inst)) else {
                    for load in reloads(code.module, place, place.position).unwrap_or_default() {
                        self.0.entry(load).or_default().push(Fault { site, lanes: lanes.clone() });
                    }
                    continue;
                };
                let picked = inst
                    .literal(1)
                    .filter(|_| inst.op() == Op::CompositeExtract)
                    .and_then(|lane| lanes.get(lane as usize));
                let lanes = match picked {
                    Some(&lane) => vec![lane],
                    None if inst.op() == Op::VectorShuffle && inst.id(0) == inst.id(1) && lanes.len() > 1 => {
                        (2..inst.operands.len())
                            .map(|operand| lanes[inst.literal(operand).unwrap_or(0) as usize % lanes.len()])
                            .collect()
                    }
                    None if is_by_lane(inst) && code.module.components_of(result) == lanes.len() => lanes,
                    None => vec![code.any(&lanes)],
                };
                if gate(inst, id).is_some() {
                    let lanes = Self::kept(code, place, id, lanes)?;
                    self.raise(code, recorder, place, site, lanes)?;
                } else {
                    self.0.entry(result).or_default().push(Fault { site, lanes });
                }
            }
        }
        Ok(())
    }
}

fn report(code: &mut Emitter, recorder: &mut Recorder, fault: &Fault) -> Result<()> {
    let happened = code.any(&fault.lanes);
    recorder.report_if(code, happened, fault.site)
}
