//! Which variables can be unset where they are read. Most cannot, and get no shadow.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use crate::Result;
use crate::ir::spirv::{Op, StorageClass};
use crate::ir::{Id, Instruction, Module, Pointers};
use crate::passes::Work;
use crate::passes::cells::scalar_count;
use crate::passes::effect::{Effect, Kind, is_workgroup_block};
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

/// glslang gives each argument a variable named so, and stores to it first unless the parameter is `out`.
/// What one call leaves there is no value for the next.
pub(super) fn is_out_argument(module: &Module, scope: &Scope, argument: Id) -> bool {
    let only_receives = || {
        let uses = scope.users(module, argument).iter().map(|&position| scope.body[position].op());
        uses.filter(|&op| op != Op::Load).eq([Op::FunctionCall])
    };
    module.name(argument, None) == Some("param") && scope.is_made_by(argument, Op::Variable) && only_receives()
}

/// Variables and pointer parameters.
#[derive(Default)]
pub(super) struct Unset {
    pub tracked: BTreeSet<Id>,
    /// Those that may be unset but cannot be followed, each with the reason.
    pub given_up: HashMap<Id, String>,
}

pub(super) fn possibly_unset(work: &Work) -> Result<Unset> {
    let module = &work.module;
    let functions = work.functions();
    let parameters: HashMap<Id, &[Instruction]> =
        functions.iter().map(|function| (function.id, &function.parameters[..])).collect();
    // From each variable or value to those that it can make unset.
    let mut edges: Vec<(Id, Id)> = Vec::new();
    let mut obstacles = obstacles_of_globals(work);
    let mut pending = Vec::new();
    let mut variables = HashSet::default();
    for function in functions {
        let scope = Scope::new(module, function.id, &function.body);
        let pointers = Pointers::of(module, function);
        for inst in &function.body {
            let result = inst.result_id.unwrap_or(Id::NONE);
            let effect = match inst.ids().any(|id| can_be_unset(module, id)) {
                true => Effect::of(module, &pointers, inst)?,
                false => Effect::None,
            };
            match (effect, inst.op()) {
                (Effect::Tracked(access), _) if access.kind == Kind::Write => {
                    let local = Some(access.pointer.root).filter(|_| access.pointer.class == StorageClass::Function);
                    edges.extend(local.map(|local| (inst.id(1), local)));
                    pending.extend(local.filter(|_| is_undefined(module, &scope, inst.id(1))));
                }
                (Effect::Tracked(access), _) => {
                    let variable = access.pointer.root;
                    edges.push((variable, result));
                    pending.extend(
                        module.global(variable).filter(|declaration| declaration.operands.len() < 2).map(|_| variable),
                    );
                }
                (Effect::Untracked(untracked), _) => {
                    for &operand in &untracked.operands {
                        let root = pointers.resolve(module, operand).map_or(operand, |pointer| pointer.root);
                        obstacles.entry(root).or_insert_with(|| untracked.reason());
                        pending.extend(module.global(root).filter(|_| can_be_unset(module, root)).map(|_| root));
                    }
                }
                (_, Op::Variable) if inst.operands.len() < 2 && may_be_read_first(module, &scope, result) => {
                    pending.push(result)
                }
                (_, Op::FunctionCall) => {
                    let own = parameters
                        .get(&inst.id(0))
                        .into_iter()
                        .flat_map(|all| all.iter().filter_map(|parameter| parameter.result_id));
                    edges.extend(inst.ids().skip(1).zip(own).filter(|&(_, parameter)| can_be_unset(module, parameter)));
                }
                (_, op) if op == Op::Phi || is_move(inst) => edges.extend(inst.ids().map(|id| (id, result))),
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
    let mut unset = Unset::default();
    for id in
        reached.into_iter().filter(|&id| (variables.contains(&id) || module.is_global(id)) && can_be_unset(module, id))
    {
        let scalars = module.pointee(id).and_then(|(_, ty)| scalar_count(module, ty)).unwrap_or(u32::MAX);
        match obstacles.remove(&id) {
            Some(reason) => _ = unset.given_up.insert(id, reason),
            None if scalars > MAX_SCALARS => _ = unset.given_up.insert(id, "the variable's size is not known".into()),
            None => _ = unset.tracked.insert(id),
        }
    }
    Ok(unset)
}

/// Whether `id` points to memory that starts with no value.
pub(super) fn can_be_unset(module: &Module, id: Id) -> bool {
    use StorageClass::{Function, TaskPayloadWorkgroupEXT, Workgroup};
    matches!(module.storage_class(id), Some(Function | Workgroup | TaskPayloadWorkgroupEXT))
}

/// The global variables that can get a value with no tracked write to them, each with the reason.
pub(in crate::passes) fn obstacles_of_globals(work: &Work) -> HashMap<Id, String> {
    let module = &work.module;
    let mut obstacles = HashMap::default();
    let blocks: Vec<Id> = module.variables().map(|(id, _)| id).filter(|&id| is_workgroup_block(module, id)).collect();
    if blocks.len() > 1 {
        obstacles.extend(blocks.into_iter().map(|id| (id, "blocks of workgroup memory lie over one another".into())));
    }
    for callback in work.instructions().flat_map(|inst| module.callbacks_in(inst)) {
        let used = module.variables_used_by(callback).into_iter();
        obstacles.extend(used.map(|id| (id, "a function that the driver calls uses the variable".into())));
    }
    obstacles
}

/// More than any device gives an invocation or a workgroup.
const MAX_SCALARS: u32 = 1 << 20;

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
