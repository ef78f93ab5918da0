//! Counts how often each invocation comes to each workgroup barrier.
//!
//! The host compares the counts. A driver may never resume an invocation that waits at a barrier
//! which others have missed, so no shader code can be trusted to notice.
//!
//! A barrier is another barrier for each call of its function, and in each iteration of a loop around it. So where a
//! helper has several calls, or a loop can go round without the barrier, each invocation also adds up a hash of the calls
//! and the iterations in which it came. The host compares those sums.

use foldhash::{HashMap, HashSet};

use crate::analysis::{Place, Scope, callees_first, is_barrier};
use crate::ir::spirv::{self, ExecutionModel, Op};
use crate::ir::{EntryPoint, Id, Instruction, Module};
use crate::model::{Check, Input, Result};
use crate::record::{Builder, InWorkgroup};
use crate::rewrite::{Progress, Work, outline_effect, walk};

/// All of a task workgroup has to launch its meshes together.
fn is_a_meeting(module: &Module, inst: &Instruction) -> bool {
    is_barrier(module, inst, spirv::Scope::Workgroup) || inst.op() == Op::EmitMeshTasksEXT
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
    let mut ways = Ways::of(work);
    let path = (!ways.helpers.is_empty()).then(|| work.module.private_word());
    let mut next = 0;
    walk::rewrite(work, |code, place| {
        let inst = place.inst;
        if let Some(path) = path.filter(|_| inst.op() == Op::FunctionCall && ways.helpers.contains(&inst.id(0))) {
            let of_caller = code.load(path)?;
            let call = code.uint(inst.result_id.unwrap_or(Id::NONE).0);
            let of_callee =
                ways.iterations_at(place).chain([call]).fold(of_caller, |hash, word| code.mixed(hash, word));
            code.effect(Op::Store, &[path, of_callee]);
            code.push(inst.clone());
            code.effect(Op::Store, &[path, of_caller]);
            return Ok(Progress::Changed);
        }
        if !is_a_meeting(code.module, inst) {
            return Ok(ways.count_iterations(code, place));
        }
        code.recorder.add_site(Check::DivergentBarrier, None, place);
        let of_calls =
            path.filter(|_| ways.helpers.contains(&place.scope.id)).map(|path| code.load(path)).transpose()?;
        let one = code.uint(1);
        let words = of_calls.into_iter().chain(ways.iterations_at(place));
        let hash = words.fold(None, |hash, word| Some(code.mixed(hash.unwrap_or(one), word)));
        outline_effect(code, hash, |code, inside| {
            add_to_own_word(code, Input::Arrivals { barriers }, (next, barriers), one)?;
            let Some(hash) = hash else { return Ok(()) };
            add_to_own_word(code, Input::ArrivalPaths { barriers }, (next, barriers), inside.get(hash))
        })?;
        next += 1;
        Ok(Progress::Unchanged)
    })
}

/// What tells the ways to the barriers apart. Places are a function and a position in it.
#[derive(Default)]
struct Ways {
    /// The functions that lead to a barrier, unless there is only one way to each.
    helpers: HashSet<Id>,
    /// For a barrier, or a call that leads to one, the headers of the loops that can go round without it.
    loops_around: HashMap<(Id, usize), Vec<Id>>,
    /// By the label of such a header, its iterations before this one and with it. They are there once its label has been seen.
    iterations: HashMap<Id, Option<[Id; 2]>>,
}

impl Ways {
    fn of(work: &Work) -> Self {
        let module = &work.module;
        let (mut ways, mut leading, mut calls) = (Self::default(), HashSet::default(), Vec::new());
        let mut is_any_call_skipped = false;
        for function in callees_first(&work.functions()).unwrap_or_default() {
            let scope = Scope::new(module, function.id, &function.body);
            let merges: Vec<usize> =
                (0..function.body.len()).filter(|&at| function.body[at].op() == Op::LoopMerge).collect();
            for (position, inst) in function.body.iter().enumerate() {
                let is_call = inst.op() == Op::FunctionCall && leading.contains(&inst.id(0));
                if is_call || is_a_meeting(module, inst) {
                    let headers: Vec<Id> =
                        merges.iter().filter_map(|&merge| header_if_skipped(&scope, merge, position)).collect();
                    leading.insert(function.id);
                    calls.extend(is_call.then(|| inst.id(0)));
                    is_any_call_skipped |= is_call && !headers.is_empty();
                    ways.iterations.extend(headers.iter().map(|&header| (header, None)));
                    ways.loops_around.insert((function.id, position), headers);
                }
            }
        }
        ways.helpers.extend(&calls);
        if ways.helpers.len() == calls.len() && !is_any_call_skipped {
            ways.helpers.clear();
        }
        ways
    }

    fn iterations_at(&self, place: &Place) -> impl Iterator<Item = Id> {
        let headers = self.loops_around.get(&(place.scope.id, place.position)).into_iter().flatten();
        headers.filter_map(|header| Some(self.iterations[header]?[0]))
    }

    /// Gives a loop's header a phi that is 0 on entering the loop, and one more each time round.
    fn count_iterations(&mut self, code: &mut Builder, place: &Place) -> Progress {
        if self.iterations.is_empty() || !matches!(place.inst.op(), Op::Label | Op::LoopMerge) {
            return Progress::Unchanged;
        }
        let (flow, uint) = (place.scope.flow(), code.module.uint_type());
        let header = flow.block_at(place.position);
        let Some(own) = self.iterations.get_mut(&flow.blocks[header].label) else { return Progress::Unchanged };
        let [earlier, with_this] = *own.get_or_insert_with(|| [(); 2].map(|()| code.module.fresh_id()));
        let [zero, one] = [0, 1].map(|number| code.uint(number));
        if place.inst.op() == Op::LoopMerge {
            code.define(with_this, Op::IAdd, uint, &[earlier, one]);
            return Progress::Unchanged;
        }
        let edge = |&from: &usize| [if from >= header { with_this } else { zero }, flow.blocks[from].label];
        let edges: Vec<Id> = flow.blocks[header].predecessors.iter().flat_map(edge).collect();
        code.push(place.inst.clone());
        code.define(earlier, Op::Phi, uint, &edges);
        Progress::Changed
    }
}

/// The header of the loop whose merge instruction is at `merge`, if that holds `position` and can go round without it.
fn header_if_skipped(scope: &Scope, merge: usize, position: usize) -> Option<Id> {
    let (flow, dominators) = (scope.flow(), scope.dominators());
    let [header, own] = [merge, position].map(|position| flow.block_at(position));
    let is_inside =
        dominators.dominates(header, own) && !dominators.dominates(flow.number(scope.body[merge].id(0))?, own);
    let mut latches = flow.blocks[header].predecessors.iter().filter(|&&from| dominators.dominates(header, from));
    (is_inside && latches.any(|&latch| !dominators.dominates(own, latch))).then_some(flow.blocks[header].label)
}

/// `table` has a word for each of `barriers` for each invocation.
fn add_to_own_word(code: &mut Builder, table: Input, (barrier, barriers): (u32, u32), amount: Id) -> Result<()> {
    let table = code.input(table)?;
    let has_room = code.test_with(Op::INotEqual, table, 0);
    code.when(has_room, |code| {
        let InWorkgroup { group, local } = code.workgroup()?;
        let size = code.input(Input::WorkgroupSize)?;
        let first = code.word(Op::IMul, &[group, size]);
        let invocation = code.word(Op::IAdd, &[first, local]);
        let row = code.step(table, invocation, barriers);
        let word = code.plus(row, barrier);
        let before = code.read_record(word)?;
        let now = code.word(Op::IAdd, &[before, amount]);
        code.write_record(word, now);
        Ok(())
    })
}
