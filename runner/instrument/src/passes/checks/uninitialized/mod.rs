//! Finds uses of variables, outputs and payloads that nothing has given a value.
//!
//! Their scalars are tainted until they are written. Copies and swizzles pass that taint on, and any other use is a site.

mod accesses;
mod checker;
mod final_stores;
mod loop_locals;
mod marks;
mod mesh;
mod outputs;
mod patch;
mod payload;
mod variables;

use self::checker::Checker;
use self::marks::Marked;
use self::outputs::outputs_of;
pub(crate) use self::patch::mark_patches;
pub(crate) use self::payload::mark_payloads;
use self::variables::possibly_unset;
use crate::ir::spirv::Op;
use crate::ir::{Function, Id, Instruction};
use crate::model::Result;
use crate::rewrite::{Progress, Work, walk};

pub(crate) fn run(work: &mut Work) -> Result<Progress> {
    if work.options.variables_start_at_zero {
        return Ok(Progress::Unchanged);
    }
    let outputs = outputs_of(work)?;
    let unset = possibly_unset(work, &outputs)?;
    let has_undefined = work.module.globals().iter().chain(work.instructions()).any(|inst| inst.op() == Op::Undef);
    if unset.tracked.is_empty() && unset.untracked.is_empty() && unset.marked.is_empty() && !has_undefined {
        return Ok(Progress::Unchanged);
    }
    let mut checker = Checker::new(work, unset, outputs)?;
    let progress = walk::rewrite(work, |code, place| checker.visit(code, place))?;
    let shadows = &checker.tracker.shadows;
    checker.mesh.iter().try_for_each(|mesh| mesh.finish(work, shadows))?;

    let variables_in = |code: &[Instruction]| -> Vec<(Id, bool)> {
        let variables = code.iter().filter(|inst| inst.op() == Op::Variable);
        variables.filter_map(|inst| Some((inst.result_id?, inst.lacks_initializer()))).collect()
    };
    let of_function = |function: &Function| (function.id, variables_in(&function.body));
    let of_entries = work.entries.iter().map(|entry| (entry.function, variables_in(work.module.globals())));
    for (function, variables) in work.functions().into_iter().map(of_function).chain(of_entries).collect::<Vec<_>>() {
        work.prepend(function, |code| {
            variables.into_iter().try_for_each(|(variable, starts_unset)| shadows.fill(code, variable, starts_unset))
        })?;
    }
    let in_workgroup_memory = checker.marked.iter().filter(|&(_, &marked)| marked == Marked::WorkgroupMemory);
    let to_mark: Vec<Id> = in_workgroup_memory.map(|(&variable, _)| variable).collect();
    for entry in work.entries.clone().iter().filter(|_| !to_mark.is_empty()) {
        work.prepend(entry.function, |code| Marked::WorkgroupMemory.fill(code, entry, &to_mark))?;
    }
    Ok(progress)
}
