//! Which variables can be unset where they are read. Most cannot, and get no shadow.

use foldhash::{HashMap, HashSet};

use crate::analysis::{Scope, is_move, scalar_count, scalars_in};
use crate::ir::spirv::{Op, StorageClass};
use crate::ir::{Id, Module, Pointers};
use crate::model::Result;
use crate::rewrite::Work;
use crate::taint::{Graph, Label, Rules};

/// Copying an unset value is no use of it.
pub(super) const RULES: Rules = Rules {
    label: Label::Unset,
    passes_through: |_, inst| is_move(inst),
    crosses_calls: false,
    covers_added_code: true,
};
/// A value with more scalars than this counts as set.
pub(super) const MAX_VALUE_SCALARS: u32 = 32;
/// More than any device gives an invocation or a workgroup.
const MAX_VARIABLE_SCALARS: u32 = 1 << 20;

pub(super) fn is_undefined(module: &Module, scope: &Scope, value: Id) -> bool {
    module.global(value).is_some_and(|inst| inst.op() == Op::Undef) || scope.is_made_by(value, Op::Undef)
}

/// glslang gives each argument a variable named so, and stores to it first unless the parameter is `out`.
/// What one call leaves there is no value for the next.
pub(super) fn is_out_argument(module: &Module, scope: &Scope, argument: Id) -> bool {
    let only_receives = || {
        let uses = scope.users(module, argument).iter().map(|&position| scope.body[position].op());
        uses.filter(|&op| op != Op::Load).eq([Op::FunctionCall])
    };
    module.name(argument, None) == Some("param") && scope.is_made_by(argument, Op::Variable) && only_receives()
}

pub(super) struct Unset {
    /// The values, variables and pointer parameters that may be unset.
    pub tracked: HashSet<Id>,
    /// The variables that may be unset but cannot be followed, each with the reason.
    pub untracked: HashMap<Id, String>,
}

pub(super) fn possibly_unset(work: &Work) -> Result<Unset> {
    let module = &work.module;
    let mut graph = Graph::of(work, RULES)?;
    let is_global_memory = |&id: &Id| module.is_global(id) && can_be_unset(module, id);
    let has_no_initializer = |&id: &Id| module.global(id).is_some_and(|declaration| declaration.operands.len() < 2);
    let read = graph.edges.iter().map(|&(from, _)| from).filter(is_global_memory).filter(has_no_initializer);
    let mut sources: Vec<Id> = read.chain(graph.untracked.keys().copied().filter(is_global_memory)).collect();
    for function in work.functions() {
        let scope = Scope::new(module, function.id, &function.body);
        let pointers = Pointers::of(module, function);
        for inst in &function.body {
            match (inst.op(), inst.result_id) {
                (Op::Variable, Some(id)) if inst.operands.len() < 2 && may_be_read_first(module, &scope, id) => {
                    sources.push(id)
                }
                (Op::Store, _) if is_local(module, inst.id(0)) && is_undefined(module, &scope, inst.id(1)) => {
                    sources.push(pointers.resolve(module, inst.id(0))?.root)
                }
                _ => {}
            }
        }
    }
    // What is stored anywhere but in a local variable counts as set.
    let can_hold = |id: Id| match module.storage_class(id) {
        None | Some(StorageClass::PhysicalStorageBuffer) => {
            scalars_in(module, id).is_ok_and(|count| count <= MAX_VALUE_SCALARS)
        }
        Some(_) => is_local(module, id),
    };
    let mut unset = Unset { tracked: graph.reach(sources, can_hold), untracked: HashMap::default() };
    unset.tracked.retain(|&id| {
        let is_too_large = || {
            let scalars = module.pointee(id).and_then(|(_, ty)| scalar_count(module, ty));
            (scalars.unwrap_or(u32::MAX) > MAX_VARIABLE_SCALARS).then(|| "the variable's size is not known".to_owned())
        };
        let obstacle = can_be_unset(module, id).then(|| graph.untracked.remove(&id).or_else(is_too_large)).flatten();
        obstacle.map(|reason| unset.untracked.insert(id, reason)).is_none()
    });
    Ok(unset)
}

pub(super) fn is_local(module: &Module, pointer: Id) -> bool {
    module.storage_class(pointer) == Some(StorageClass::Function)
}

/// Whether `id` points to memory that starts with no value.
pub(super) fn can_be_unset(module: &Module, id: Id) -> bool {
    use StorageClass::{Function, TaskPayloadWorkgroupEXT, Workgroup};
    matches!(module.storage_class(id), Some(Function | Workgroup | TaskPayloadWorkgroupEXT))
}

/// Whether some path comes to a use of `variable` without a store to all of it.
fn may_be_read_first(module: &Module, scope: &Scope, variable: Id) -> bool {
    let flow = scope.flow();
    let mut storing = HashSet::default();
    let mut pending = Vec::new();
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
        let before = flow.blocks.get(block).into_iter().flat_map(|block| &block.predecessors).copied();
        pending.extend(before.filter(|&earlier| seen.insert(earlier)));
    }
    false
}
