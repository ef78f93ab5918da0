//! Which values and variables taint can reach, worked out before the shader runs.

use foldhash::{HashMap, HashSet};

use super::shadows::Label;
use crate::analysis::{Effect, Kind, is_shader_variable, is_workgroup_block};
use crate::ir::spirv::Op;
use crate::ir::{Id, Instruction, Module, Pointers, reach};
use crate::model::Result;
use crate::rewrite::Work;

/// How far one kind of taint travels.
#[derive(Clone, Copy)]
pub(crate) struct Rules {
    pub label: Label,
    /// The instructions that pass it from their operands to their results.
    pub passes_through: fn(&Module, &Instruction) -> bool,
    /// Whether it goes with arguments and results. It always goes with a variable that is passed by pointer.
    pub crosses_calls: bool,
    /// Whether code that checks have added is looked at too.
    pub covers_added_code: bool,
}

/// Its nodes are values, variables, parameters, and functions, which stand for their results.
pub(crate) struct Graph {
    /// From each node to those that it passes taint to.
    pub edges: Vec<(Id, Id)>,
    /// The variables that can be accessed in ways that are not tracked, each with the reason.
    pub untracked: HashMap<Id, String>,
}

/// By function.
pub(crate) fn parameters_of(work: &Work) -> HashMap<Id, Vec<Id>> {
    let ids = |parameters: &[Instruction]| parameters.iter().filter_map(|parameter| parameter.result_id).collect();
    work.functions().into_iter().map(|function| (function.id, ids(&function.parameters))).collect()
}

impl Graph {
    pub fn of(work: &Work, rules: Rules) -> Result<Self> {
        let module = &work.module;
        let parameters = parameters_of(work);
        let mut edges = Vec::new();
        let mut untracked = untracked_globals(work);
        for function in work.functions() {
            let pointers = Pointers::of(module, function);
            for inst in function.body.iter().filter(|inst| rules.covers_added_code || work.is_the_shaders_own(inst)) {
                let result = inst.result_id.unwrap_or(Id::NONE);
                match (Effect::of(module, &pointers, inst)?, inst.op()) {
                    (Effect::Tracked(access), _) if access.kind == Kind::Write => {
                        edges.push((inst.id(1), access.pointer.root))
                    }
                    (Effect::Tracked(access), _) => edges.push((access.pointer.root, result)),
                    (Effect::Untracked(access), _) => {
                        for &operand in &access.operands {
                            let root = pointers.resolve(module, operand).map_or(operand, |pointer| pointer.root);
                            untracked.entry(root).or_insert_with(|| access.reason());
                        }
                    }
                    (_, Op::ReturnValue) if rules.crosses_calls => edges.push((inst.id(0), function.id)),
                    (_, Op::FunctionCall) => {
                        edges.push((inst.id(0), result));
                        for (argument, &own) in
                            inst.ids().skip(1).zip(parameters.get(&inst.id(0)).into_iter().flatten())
                        {
                            let is_variable = is_shader_variable(module, own);
                            edges.extend((rules.crosses_calls || is_variable).then_some((argument, own)));
                            edges.extend((rules.crosses_calls && is_variable).then_some((own, argument)));
                        }
                    }
                    (_, op) if op == Op::Phi || (rules.passes_through)(module, inst) => {
                        edges.extend(inst.ids().map(|id| (id, result)))
                    }
                    _ => {}
                }
            }
        }
        Ok(Self { edges, untracked })
    }

    /// `sources`, and all that they lead to by way of nodes that `can_hold` taint.
    pub fn reach(&mut self, sources: Vec<Id>, can_hold: impl Fn(Id) -> bool) -> HashSet<Id> {
        self.edges.sort_unstable_by_key(|&(from, _)| from);
        reach(sources, |id| {
            let later = self.edges[self.edges.partition_point(|&(from, _)| from < id)..].iter();
            later.take_while(move |&&(from, _)| from == id).map(|&(_, to)| to).filter(|&to| can_hold(to))
        })
    }
}

/// The global variables that can get a value with no tracked write to them.
fn untracked_globals(work: &Work) -> HashMap<Id, String> {
    let module = &work.module;
    let mut untracked = HashMap::default();
    let blocks: Vec<Id> = module.variables().map(|(id, _)| id).filter(|&id| is_workgroup_block(module, id)).collect();
    if blocks.len() > 1 {
        untracked.extend(blocks.into_iter().map(|id| (id, "blocks of workgroup memory lie over one another".into())));
    }
    for callback in work.instructions().flat_map(|inst| module.callbacks_in(inst)) {
        let used = module.variables_used_by(callback).into_iter();
        untracked.extend(used.map(|id| (id, "a function that the driver calls uses the variable".into())));
    }
    untracked
}
