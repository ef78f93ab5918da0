//! Counts how often each invocation comes to each workgroup barrier.
//!
//! The host compares the counts. A driver may never resume an invocation that waits at a barrier
//! which others have missed, so no shader code can be trusted to notice.
//!
//! A barrier in a helper is another barrier for each call of that. So where a helper has several calls, each
//! invocation also adds up a number for the calls by which it came, and the host compares those sums.

use foldhash::HashSet;

use crate::analysis::{callees_first, calls, is_barrier};
use crate::ir::spirv::{ExecutionModel, Op, Scope};
use crate::ir::{Emitter, EntryPoint, Id, Instruction, Module};
use crate::model::{Check, Input, Result};
use crate::record::{InWorkgroup, Recorder};
use crate::rewrite::{Progress, Work, outline_effect, walk};

/// Odd, so that multiplying by it loses nothing.
const HASH_MULTIPLIER: u32 = 0x9e37_79b1;

/// All of a task workgroup has to launch its meshes together.
fn is_a_meeting(module: &Module, inst: &Instruction) -> bool {
    is_barrier(module, inst, Scope::Workgroup) || inst.op() == Op::EmitMeshTasksEXT
}

pub(crate) fn run(work: &mut Work) -> Result<Progress> {
    let is_alone = |entry: &EntryPoint| {
        entry.model == ExecutionModel::TaskEXT && work.module.fixed_workgroup_size(entry) == Some([1; 3])
    };
    if work.entries.iter().all(is_alone) {
        return Ok(Progress::Unchanged);
    }
    let barriers = work.instructions().filter(|inst| is_a_meeting(&work.module, inst)).count() as u32;
    if barriers == 0 {
        return Ok(Progress::Unchanged);
    }
    let helpers = helpers_with_barriers(work);
    let path = (!helpers.is_empty()).then(|| Emitter::new(&mut work.module).private_word());
    let mut next = 0;
    walk::rewrite(work, |code, recorder, place| {
        let inst = place.inst;
        if let Some(path) = path.filter(|_| inst.op() == Op::FunctionCall && helpers.contains(&inst.id(0))) {
            return call_with_longer_path(code, inst, path).map(|()| Progress::Changed);
        }
        if !is_a_meeting(code.module, inst) {
            return Ok(Progress::Unchanged);
        }
        recorder.add_site(Check::DivergentBarrier, None, place);
        outline_effect(code, [], |code, _| {
            let one = code.uint(1);
            add_to_own_word(code, recorder, Input::Arrivals { barriers }, (next, barriers), one)?;
            let Some(path) = path.filter(|_| helpers.contains(&place.scope.id)) else { return Ok(()) };
            let taken = code.load(path)?;
            add_to_own_word(code, recorder, Input::ArrivalPaths { barriers }, (next, barriers), taken)
        })?;
        next += 1;
        Ok(Progress::Unchanged)
    })
}

/// The functions that lead to a barrier, unless each has just one call.
fn helpers_with_barriers(work: &Work) -> HashSet<Id> {
    let mut helpers = HashSet::default();
    let mut calls_of_helpers = Vec::new();
    for function in callees_first(&work.functions()).unwrap_or_default() {
        let earlier = calls_of_helpers.len();
        calls_of_helpers.extend(calls(function).map(|(_, callee)| callee).filter(|callee| helpers.contains(callee)));
        if calls_of_helpers.len() > earlier || function.body.iter().any(|inst| is_a_meeting(&work.module, inst)) {
            helpers.insert(function.id);
        }
    }
    let called: HashSet<Id> = calls_of_helpers.iter().copied().collect();
    if called.len() < calls_of_helpers.len() { called } else { HashSet::default() }
}

/// `path` is a variable with a hash of the calls in progress.
fn call_with_longer_path(code: &mut Emitter, call: &Instruction, path: Id) -> Result<()> {
    let of_caller = code.load(path)?;
    let mixed = code.word_with(Op::BitwiseXor, of_caller, call.result_id.unwrap_or(Id::NONE).0);
    let of_callee = code.word_with(Op::IMul, mixed, HASH_MULTIPLIER);
    code.effect(Op::Store, &[path, of_callee]);
    code.push(call.clone());
    code.effect(Op::Store, &[path, of_caller]);
    Ok(())
}

/// `table` has a word for each of `barriers` for each invocation.
fn add_to_own_word(
    code: &mut Emitter,
    recorder: &mut Recorder,
    table: Input,
    (barrier, barriers): (u32, u32),
    amount: Id,
) -> Result<()> {
    let table = recorder.input(code, table)?;
    let has_room = code.test_with(Op::INotEqual, table, 0);
    code.when(has_room, |code| {
        let InWorkgroup { group, local } = recorder.workgroup(code)?;
        let size = recorder.input(code, Input::WorkgroupSize)?;
        let first = code.word(Op::IMul, &[group, size]);
        let invocation = code.word(Op::IAdd, &[first, local]);
        let row = code.step(table, invocation, barriers);
        let word = code.plus(row, barrier);
        let before = recorder.read(code, word)?;
        let now = code.word(Op::IAdd, &[before, amount]);
        recorder.write(code, word, now);
        Ok(())
    })
}
