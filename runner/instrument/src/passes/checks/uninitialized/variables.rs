//! Which variables can be unset where they are read. Most cannot, and get no shadow.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::marks::Marked;
use super::outputs::{Output, Role, not_always_written};
use crate::analysis::{Scope, is_move, is_workgroup_block, scalar_count, scalars_in};
use crate::ir::spirv::{ExecutionModel, Op, StorageClass};
use crate::ir::{Id, Instruction, Module, Pointers, targets};
use crate::model::{Check, Result};
use crate::rewrite::Work;
use crate::taint::{Graph, Label, Rules};

/// Copying an unset value is no use of it.
pub(super) const RULES: Rules = Rules {
    label: Label::Unset,
    passes_through: |_, inst| is_move(inst),
    crosses_calls: true,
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
    /// Those of `tracked` that can get their taint from workgroup memory.
    pub from_workgroup_memory: HashSet<Id>,
    /// The variables that hold marks, and need no shadow. They are not among `tracked`.
    pub marked: BTreeMap<Id, Marked>,
}

pub(super) fn possibly_unset(work: &Work, outputs: &[Output]) -> Result<Unset> {
    let module = &work.module;
    let mut graph = Graph::of(work, RULES)?;
    let set_at_once = globals_set_at_once(work);
    // Other stages share their outputs between invocations.
    let owns_outputs = work
        .entries
        .iter()
        .all(|it| !matches!(it.model, ExecutionModel::MeshEXT | ExecutionModel::TessellationControl));
    let starts_unset = |&id: &Id| {
        let is_data = || module.pointee(id).and_then(|(_, ty)| scalar_count(module, ty)).is_ok();
        module.global(id).is_some_and(Instruction::lacks_initializer)
            && match module.storage_class(id) {
                Some(StorageClass::Private) => is_data() && !set_at_once.contains(&id),
                Some(StorageClass::Output) => is_data() && !set_at_once.contains(&id) && owns_outputs,
                Some(StorageClass::Input) => is_marked_input(work, id),
                _ => can_be_unset(module, id),
            }
    };
    let read = graph.edges.iter().map(|&(from, _)| from);
    let mut sources: Vec<Id> = read.chain(graph.untracked.keys().copied()).filter(starts_unset).collect();
    sources.extend(not_always_written(work, outputs)?);
    let observed = outputs.iter().filter(|output| !matches!(output.role, Role::Unread | Role::Culling));
    let globals: HashSet<Id> = sources.iter().copied().chain(observed.map(|output| output.variable)).collect();
    // A lone scalar that is passed or returned is used there.
    let mut passed_scalars = HashSet::default();
    for function in work.functions() {
        let scope = Scope::new(module, function.id, &function.body);
        let pointers = Pointers::of(module, function);
        let passed = function.parameters.iter().filter_map(|parameter| parameter.result_id).chain([function.id]);
        passed_scalars.extend(
            passed.filter(|&id| !module.is_pointer(id) && scalars_in(module, id).is_ok_and(|count| count == 1)),
        );
        for (position, inst) in function.body.iter().enumerate() {
            graph.edges.extend(large_copy(module, &scope, position));
            match (inst.op(), inst.result_id) {
                (Op::Variable, Some(id)) if inst.lacks_initializer() && may_be_read_first(module, &scope, id) => {
                    sources.push(id)
                }
                (Op::Store, _) if is_local(module, inst.id(0)) && is_undefined(module, &scope, inst.id(1)) => {
                    sources.push(pointers.resolve(module, inst.id(0))?.root)
                }
                _ => {}
            }
        }
    }
    // What is stored in a buffer, or in an output that nothing reads, counts as set.
    let can_hold = |id: Id| match module.storage_class(id) {
        None | Some(StorageClass::PhysicalStorageBuffer) => {
            scalars_in(module, id).is_ok_and(|count| count <= MAX_VALUE_SCALARS) && !passed_scalars.contains(&id)
        }
        Some(StorageClass::Function | StorageClass::Private) => true,
        Some(_) => globals.contains(&id),
    };
    let is_shared = |&id: &Id| can_be_unset(module, id) && !is_local(module, id);
    let from_workgroup_memory = graph.reach(globals.iter().copied().filter(is_shared).collect(), can_hold);
    let tracked = graph.reach(sources, can_hold);
    let mut unset = Unset { tracked, untracked: HashMap::default(), from_workgroup_memory, marked: BTreeMap::new() };
    unset.tracked.retain(|&id| {
        let is_too_large = || {
            let scalars = module.pointee(id).and_then(|(_, ty)| scalar_count(module, ty));
            (scalars.unwrap_or(u32::MAX) > MAX_VARIABLE_SCALARS).then(|| "the variable's size is not known".to_owned())
        };
        let obstacle = (can_be_unset(module, id) || module.is_global(id))
            .then(|| graph.untracked.remove(&id).or_else(is_too_large))
            .flatten();
        obstacle.map(|reason| unset.untracked.insert(id, reason)).is_none()
    });
    unset.marked = marked_variables(work, &unset.tracked)?;
    unset.tracked.retain(|id| !unset.marked.contains_key(id));
    Ok(unset)
}

fn is_marked_input(work: &Work, variable: Id) -> bool {
    let element = work.module.type_for_one_vertex(variable).filter(|_| !work.is_stage(ExecutionModel::Fragment));
    let locations = work.module.pointee(variable).map(|(_, ty)| work.module.locations(variable, element.unwrap_or(ty)));
    locations.unwrap_or_default().iter().any(|location| work.options.marked_inputs.contains(location))
}

fn marked_variables(work: &Work, tracked: &HashSet<Id>) -> Result<BTreeMap<Id, Marked>> {
    let module = &work.module;
    // What a cooperative matrix loads cannot be looked at.
    let loads_matrices = || work.instructions().any(|inst| inst.op() == Op::CooperativeMatrixLoadKHR);
    let marks_workgroup_memory =
        work.options.approximates(Check::UninitializedRead) && work.entries.len() == 1 && !loads_matrices();
    let mut marked = BTreeMap::new();
    for (variable, class) in module.variables().filter(|(variable, _)| tracked.contains(variable)) {
        let fits =
            Marked::WorkgroupMemory.fits(module, module.pointee(variable)?.1) && !is_workgroup_block(module, variable);
        match class {
            StorageClass::Input => marked.insert(variable, Marked::Varyings),
            StorageClass::Workgroup if marks_workgroup_memory && fits => {
                marked.insert(variable, Marked::WorkgroupMemory)
            }
            _ => None,
        };
    }
    Ok(marked)
}

/// The global variables that the one entry point gives a value before anything else can use them. Compilers put a
/// global's initializer there.
fn globals_set_at_once(work: &Work) -> HashSet<Id> {
    let (mut set, mut used) = (HashSet::default(), HashSet::default());
    let [entry] = &work.entries[..] else { return set };
    let code = work.functions().into_iter().filter(|function| function.id == entry.function).flat_map(|it| &it.body);
    let goes_straight_on = |inst: &&Instruction| {
        targets(inst).is_empty() && (inst.op() != Op::FunctionCall || work.module.generated.has(inst.id(0)))
    };
    for inst in code.take_while(goes_straight_on).filter(|inst| !work.module.is_debug_info(inst)) {
        if inst.op() == Op::Store && !used.contains(&inst.id(0)) {
            set.insert(inst.id(0));
        }
        used.extend(inst.ids());
    }
    set
}

/// If the instruction at `position` stores what was just loaded from one whole local variable in another, and that is
/// too large to follow as a value: the source and the target.
pub(super) fn large_copy(module: &Module, scope: &Scope, position: usize) -> Option<(Id, Id)> {
    let store = Some(&scope.body[position]).filter(|inst| inst.op() == Op::Store)?;
    scalars_in(module, store.id(1)).ok().filter(|&count| count > MAX_VALUE_SCALARS)?;
    let is_code = |inst: &&Instruction| !module.is_line_marker(inst) && !module.is_debug_info(inst);
    let load = scope.body[..position].iter().rfind(is_code)?;
    let is_whole_local =
        |id: Id| is_local(module, id) && (scope.is_made_by(id, Op::Variable) || scope.definition(id).is_none());
    let is_such = load.op() == Op::Load && load.result_id == Some(store.id(1));
    (is_such && is_whole_local(load.id(0)) && is_whole_local(store.id(0))).then(|| (load.id(0), store.id(0)))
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
