//! How each instruction passes doubt on, and so which values and variables can come to have any.

use foldhash::{HashMap, HashSet};

use super::choices::Choices;
use crate::Result;
use crate::ir::spirv::{Op, StorageClass};
use crate::ir::{Id, Instruction, Module, Pointers};
use crate::passes::Work;
use crate::passes::cells::scalar_count;
use crate::passes::effect::{Effect, Kind};
use crate::passes::faults::is_pure;
use crate::passes::uninitialized::obstacles_of_globals;

/// A value with more scalars than this counts as used.
pub(super) const MAX_SCALARS: u32 = 64;
/// So does one that is stored in a larger variable.
const MAX_VARIABLE_SCALARS: u32 = 1 << 16;

/// Whether `inst` only makes a value of other values, here or in other lanes.
/// A derivative or a product of cooperative matrices mixes lanes in ways that are not followed.
pub(in crate::passes) fn only_computes(module: &Module, inst: &Instruction) -> bool {
    let is_index = matches!(inst.op(), Op::VectorExtractDynamic | Op::VectorInsertDynamic);
    let is_other = matches!(inst.op(), Op::CopyLogical | Op::FmaKHR);
    (is_pure(module, inst) && !is_index) || is_other || moves_between_lanes(inst) || combines_lanes(inst)
}

/// Its operands are a scope, the value, and perhaps what picks the lane.
pub(super) fn moves_between_lanes(inst: &Instruction) -> bool {
    (Op::GroupNonUniformShuffle as u32..=Op::GroupNonUniformShuffleDown as u32).contains(&(inst.op() as u32))
        || matches!(
            inst.op(),
            Op::GroupNonUniformBroadcast
                | Op::GroupNonUniformBroadcastFirst
                | Op::GroupNonUniformQuadBroadcast
                | Op::GroupNonUniformQuadSwap
                | Op::GroupNonUniformRotateKHR
        )
}

/// Its operands are a scope, the kind of reduction, and the value.
pub(super) fn combines_lanes(inst: &Instruction) -> bool {
    (Op::GroupNonUniformIAdd as u32..=Op::GroupNonUniformLogicalXor as u32).contains(&(inst.op() as u32))
}

/// The values, variables and functions' results that the seeds can reach.
pub(super) fn from_seeds(work: &Work, choices: &Choices) -> Result<HashSet<Id>> {
    let module = &work.module;
    let functions = work.functions();
    let parameters: HashMap<Id, &[Instruction]> =
        functions.iter().map(|function| (function.id, &function.parameters[..])).collect();
    let mut edges: HashMap<Id, Vec<Id>> = HashMap::default();
    choices.values().for_each(|choice| edges.entry(choice.condition).or_default().push(choice.variable));
    let mut barred: HashSet<Id> = obstacles_of_globals(work).into_keys().collect();
    for function in functions {
        let pointers = Pointers::of(module, function);
        for inst in function.body.iter().filter(|inst| work.is_the_shaders_own(inst)) {
            let result = inst.result_id.unwrap_or(Id::NONE);
            let mut link = |from: Id, to: Id| edges.entry(from).or_default().push(to);
            match (Effect::of(module, &pointers, inst)?, inst.op()) {
                (Effect::Tracked(access), _) if access.kind == Kind::Write => link(inst.id(1), access.pointer.root),
                (Effect::Tracked(access), _) => link(access.pointer.root, result),
                (Effect::Untracked(untracked), _) => {
                    barred.extend(
                        untracked
                            .operands
                            .iter()
                            .map(|&id| pointers.resolve(module, id).map_or(id, |pointer| pointer.root)),
                    );
                }
                (_, Op::ReturnValue) => link(inst.id(0), function.id),
                (_, Op::FunctionCall) => {
                    link(inst.id(0), result);
                    let own =
                        parameters.get(&inst.id(0)).copied().unwrap_or_default().iter().filter_map(|own| own.result_id);
                    for (argument, parameter) in inst.ids().skip(1).zip(own) {
                        link(argument, parameter);
                        if module.is_pointer(parameter) {
                            link(parameter, argument);
                        }
                    }
                }
                (_, op) if op == Op::Phi || only_computes(module, inst) => inst.ids().for_each(|id| link(id, result)),
                _ => {}
            }
        }
    }
    // A variable whose pointer escapes in a callee is as lost as one whose pointer does so here.
    let mut lost: Vec<Id> = barred.iter().copied().collect();
    while let Some(pointer) = lost.pop() {
        lost.extend(
            edges
                .get(&pointer)
                .into_iter()
                .flatten()
                .filter(|&&other| module.is_pointer(other) && barred.insert(other)),
        );
    }

    let can_hold_doubt = |id: Id| {
        let scalars = |ty| scalar_count(module, ty).unwrap_or(u32::MAX);
        match module.pointee(id) {
            Ok((StorageClass::Function | StorageClass::Private | StorageClass::Workgroup, ty)) => {
                !barred.contains(&id) && scalars(ty) <= MAX_VARIABLE_SCALARS
            }
            Ok(_) => false,
            Err(_) => module.type_of(id).is_ok_and(|ty| scalars(ty) <= MAX_SCALARS),
        }
    };
    let mut reached = HashSet::default();
    let mut pending: Vec<Id> = work.recorder.seeds.doubts.keys().copied().collect();
    while let Some(id) = pending.pop() {
        if reached.insert(id) {
            pending.extend(edges.get(&id).into_iter().flatten().filter(|&&next| can_hold_doubt(next)));
        }
    }
    Ok(reached)
}
