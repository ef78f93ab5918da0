//! Which variables can be unset where they are read. Most cannot, and get no shadow.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use crate::Result;
use crate::ir::spirv::{Op, StorageClass};
use crate::ir::{Id, Instruction, Module, Pointers};
use crate::passes::Work;
use crate::passes::cells::scalar_count;
use crate::passes::walk::Scope;

/// Whether `inst` only rearranges its operands' scalars.
pub(super) fn is_move(inst: &Instruction) -> bool {
    use Op::{CompositeConstruct, CompositeExtract, CompositeInsert, CopyLogical, CopyObject, VectorShuffle};
    matches!(
        inst.op(),
        CompositeConstruct | CompositeExtract | CompositeInsert | CopyLogical | CopyObject | VectorShuffle
    )
}

pub(super) fn is_undefined(module: &Module, scope: &Scope, value: Id) -> bool {
    module.global(value).is_some_and(|inst| inst.op() == Op::Undef) || scope.is_made_by(value, Op::Undef)
}

/// Variables and pointer parameters.
pub(super) fn tracked_variables(work: &Work) -> Result<BTreeSet<Id>> {
    let module = &work.module;
    let functions = work.functions();
    let parameters: HashMap<Id, &[Instruction]> = functions.iter().map(|it| (it.id, &it.parameters[..])).collect();
    // From each variable or value to those that it can make unset.
    let mut edges: Vec<(Id, Id)> = Vec::new();
    let (mut pending, mut variables) = (Vec::new(), HashSet::default());
    for function in functions {
        let (scope, pointers) = (Scope::new(module, function.id, &function.body), Pointers::of(module, function));
        let root = |id: Id| {
            if !matches!(module.pointee(id)?.0, StorageClass::Function | StorageClass::Workgroup) {
                return Ok(None);
            }
            pointers.resolve(module, id).map(|pointer| pointer.root_is_declared.then_some(pointer.root))
        };
        for inst in &function.body {
            let result = inst.result_id.unwrap_or(0);
            match inst.op() {
                Op::Variable if inst.operands.len() < 2 && may_be_read_first(module, &scope, result) => {
                    pending.push(result)
                }
                Op::Store => {
                    let local = root(inst.id(0))?.filter(|&variable| !module.is_global(variable));
                    edges.extend(local.map(|local| (inst.id(1), local)));
                    pending.extend(local.filter(|_| is_undefined(module, &scope, inst.id(1))));
                }
                op if op == Op::Load || inst.is_atomic() => {
                    let Some(variable) = root(inst.id(0))? else { continue };
                    edges.push((variable, result));
                    pending.extend(module.global(variable).filter(|it| it.operands.len() < 2).map(|_| variable));
                }
                Op::FunctionCall => {
                    let own = parameters
                        .get(&inst.id(0))
                        .into_iter()
                        .flat_map(|all| all.iter().filter_map(|it| it.result_id));
                    edges.extend(inst.ids().skip(1).zip(own).filter(|it| module.is_pointer(it.1)));
                }
                op if op == Op::Phi || is_move(inst) => edges.extend(inst.ids().map(|id| (id, result))),
                _ => {}
            }
        }
        let declared = function.parameters.iter().chain(function.body.iter().filter(|inst| inst.op() == Op::Variable));
        variables.extend(declared.filter_map(|inst| inst.result_id));
    }
    edges.sort_unstable_by_key(|edge| edge.0);
    let mut reached = HashSet::default();
    while let Some(id) = pending.pop() {
        if reached.insert(id) {
            let later = edges[edges.partition_point(|edge| edge.0 < id)..].iter();
            pending.extend(later.take_while(|edge| edge.0 == id).map(|edge| edge.1));
        }
    }
    let is_followed = |id: Id| -> Result<bool> { Ok(scalar_count(module, module.pointee(id)?.1)? <= MAX_SCALARS) };
    let is_variable = |id: Id| variables.contains(&id) || module.is_global(id);
    Ok(reached.into_iter().filter(|&id| is_variable(id) && is_followed(id).unwrap_or(false)).collect())
}

/// More than any device gives an invocation or a workgroup.
const MAX_SCALARS: u32 = 1 << 20;

/// Whether some path comes to a use of `variable` without a store to all of it.
fn may_be_read_first(module: &Module, scope: &Scope, variable: Id) -> bool {
    let flow = scope.flow();
    let (mut storing, mut pending) = (HashSet::default(), Vec::new());
    for &position in scope.users(module, variable) {
        let block = flow.block_at(position);
        if scope.body[position].op() == Op::Store {
            storing.insert(block);
        } else if !storing.contains(&block) {
            pending.push(block);
        }
    }
    // Saying yes is always safe, and spares a walk back to the entry for each variable.
    let first_store = storing.iter().min().copied().unwrap_or(usize::MAX);
    let mut seen = storing;
    while let Some(block) = pending.pop() {
        if block == 0 || block < first_store {
            return true;
        }
        let before = flow.blocks.get(block).into_iter().flat_map(|it| &it.predecessors).copied();
        pending.extend(before.filter(|&it| seen.insert(it)));
    }
    false
}
