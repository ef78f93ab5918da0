//! Branches that only choose between two values, as glslang compiles most of `?:`.
//!
//! Such a branch has no effect but its value, which takes on the taint of the condition.

use foldhash::HashMap;

use crate::analysis::is_pure;
use crate::ir::spirv::{Op, StorageClass};
use crate::ir::{Flow, Function, Id, Instruction, Pointers};
use crate::rewrite::Work;

#[derive(Clone, Copy)]
pub(super) struct Choice {
    pub condition: Id,
    /// The local variable that each side stores its value to.
    pub variable: Id,
}

/// Each choice by its function and the position of its branch, and again by that of each of its two stores.
pub(super) type Choices = HashMap<(Id, usize), Choice>;

pub(super) fn all_in(work: &Work) -> Choices {
    let mut choices = Choices::default();
    for function in work.functions() {
        let flow = Flow::of(&function.body);
        for position in 0..function.body.len() {
            if let Some((choice, [first, second])) = choice_at(work, function, &flow, position) {
                choices.extend([position + 1, first, second].map(|own| ((function.id, own), choice)));
            }
        }
    }
    choices
}

/// `position` is that of the merge instruction. It gives those of the stores too.
fn choice_at(work: &Work, function: &Function, flow: &Flow, position: usize) -> Option<(Choice, [usize; 2])> {
    let body = &function.body;
    let merge = flow.number(Some(&body[position]).filter(|inst| inst.op() == Op::SelectionMerge)?.id(0))?;
    let branch = body.get(position + 1).filter(|inst| inst.op() == Op::BranchConditional)?;
    let only_store = |label: Id| {
        let side = &flow.blocks[flow.number(label)?];
        let mut effects = side.code.clone().filter(|&at| has_an_effect(work, &body[at]));
        let store = effects.next().filter(|&at| body[at].op() == Op::Store)?;
        (effects.next().is_none() && side.successors[..] == [merge] && side.predecessors.len() == 1).then_some(store)
    };
    let stores = [only_store(branch.id(1))?, only_store(branch.id(2))?];
    let variable = body[stores[0]].id(0);
    let has_phi = body[flow.blocks[merge].code.clone()].iter().any(|inst| inst.op() == Op::Phi);
    let is_variable =
        || body[flow.blocks[0].code.clone()].iter().any(|inst| inst.is_variable() && inst.result_id == Some(variable));
    let is_local = work.module.storage_class(variable) == Some(StorageClass::Function);
    (body[stores[1]].id(0) == variable && is_local && !has_phi && is_variable())
        .then_some((Choice { condition: branch.id(0), variable }, stores))
}

fn has_an_effect(work: &Work, inst: &Instruction) -> bool {
    let module = &work.module;
    let is_harmless = matches!(inst.op(), Op::Label | Op::Branch | Op::Load)
        || Pointers::is_link(inst)
        || is_pure(module, inst)
        || module.is_line_marker(inst)
        || module.is_debug_info(inst);
    work.is_the_shaders_own(inst) && !is_harmless
}
