//! Counts the executions of each block that has a line, and of each arm of each branch.

use std::collections::BTreeSet;

use crate::ir::spirv::Op;
use crate::ir::{Id, Instruction, LineTracker, Module, Operand, targets};
use crate::model::{Counted, Location, Result};
use crate::record::Builder;
use crate::rewrite::{Progress, Work, walk};

pub(crate) fn run(work: &mut Work) -> Result<Progress> {
    let reached: BTreeSet<Id> = work.functions().into_iter().map(|function| function.id).collect();
    let mut tracker = LineTracker::new(&work.module);
    let mut never = BTreeSet::new();
    for inst in work
        .module
        .functions
        .iter()
        .filter(|function| !reached.contains(&function.id))
        .flat_map(|function| &function.body)
    {
        tracker.advance(&work.module, inst);
        never.extend(line_of(&work.module, inst, &tracker));
    }
    if !never.is_empty() {
        work.recorder.add_counters(1, Counted::Lines(never.into_iter().collect()));
    }
    let mut lines = BTreeSet::new();
    walk::rewrite(work, |code, place| {
        let inst = place.inst;
        let next = place.scope.body.get(place.position + 1);
        lines.extend(line_of(code.module, inst, place.lines));
        // Nothing may stand between a merge instruction and its branch.
        let ends_block = inst.is_merge() || next.is_none_or(|next| next.op() == Op::Label);
        let Some(terminator) = place.next_to_run().filter(|_| ends_block) else { return Ok(Progress::Unchanged) };
        if !lines.is_empty() {
            let word = code.recorder.add_counters(1, Counted::Lines(std::mem::take(&mut lines).into_iter().collect()));
            let word = code.uint(word);
            code.count_in_record(word)?;
        }
        if let (Some(location), 2..) = (place.lines.latest_location(), targets(terminator).len()) {
            count_arm(code, terminator, location)?;
        }
        Ok(Progress::Unchanged)
    })
}

/// The line of an instruction that does something.
fn line_of(module: &Module, inst: &Instruction, tracker: &LineTracker) -> Option<Location> {
    let is_idle = matches!(inst.op(), Op::Variable | Op::Unreachable)
        || module.is_line_marker(inst)
        || module.is_debug_info(inst);
    tracker.location().filter(|_| !is_idle).map(|location| Location { column: 0, ..location })
}

fn count_arm(code: &mut Builder, terminator: &Instruction, location: Location) -> Result<()> {
    let selector = terminator.id(0);
    // A condition's true arm comes first, and a switch's default last.
    let mut conditions = vec![];
    match terminator.op() {
        Op::BranchConditional => conditions.push(selector),
        _ => {
            for literal in terminator
                .operands
                .iter()
                .filter(|operand| matches!(operand, Operand::LiteralBit32(_) | Operand::LiteralBit64(_)))
            {
                let case = code.module.declare(Op::Constant, Some(code.module.type_of(selector)?), [literal.clone()]);
                conditions.push(code.test(Op::IEqual, &[selector, case]));
            }
        }
    }
    let arms = conditions.len() as u32 + 1;
    let first = code.recorder.add_counters(arms, Counted::Arms(location));
    let mut word = code.uint(first + 2 * (arms - 1));
    for (arm, condition) in (0..).zip(conditions) {
        let own = code.uint(first + 2 * arm);
        word = code.word(Op::Select, &[condition, own, word]);
    }
    code.count_in_record(word)
}
