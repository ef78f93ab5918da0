//! Splits an access through a pointer that is chosen at run time into one access for each variable that it may lead to.
//!
//! `*(first ? &a[i] : &b[j])` becomes a call to a function that branches on `first`, so that the checks see two ordinary
//! accesses. For a phi, further phis carry which way was taken, and its indices.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use crate::ir::spirv::{Capability, FunctionControl, Op};
use crate::ir::{Emitter, Function, Id, Instruction, Module, Pointers};
use crate::model::Result;
use crate::rewrite::{Progress, Work};

/// A pointer that may be any of more than this is left as it is.
const MAX_ALTERNATIVES: usize = 16;
const MAX_DEPTH: usize = 32;

#[derive(Clone)]
enum Choice {
    /// A global variable, and the indices that lead on from it.
    Chain(Vec<Id>),
    /// A condition, and the pointer if it holds and if it does not.
    Either(Id, Box<[Choice; 2]>),
}

impl Choice {
    fn alternatives(&self) -> usize {
        if let Self::Either(_, sides) = self { sides.iter().map(Self::alternatives).sum() } else { 1 }
    }

    fn followed_by(self, indices: &[Id]) -> Self {
        match self {
            Self::Chain(parts) => Self::Chain([&parts[..], indices].concat()),
            Self::Either(condition, sides) => {
                Self::Either(condition, Box::new(sides.map(|it| it.followed_by(indices))))
            }
        }
    }

    fn replace_ids(&mut self, replacement: &mut impl FnMut(Id) -> Id) {
        match self {
            Self::Chain(parts) => parts.iter_mut().for_each(|id| *id = replacement(*id)),
            Self::Either(condition, sides) => {
                *condition = replacement(*condition);
                sides.iter_mut().for_each(|side| side.replace_ids(replacement));
            }
        }
    }
}

pub(crate) fn run(work: &mut Work) -> Result<Progress> {
    let allows_choices = |it| matches!(it, Capability::VariablePointers | Capability::VariablePointersStorageBuffer);
    if !work.module.declared_capabilities().any(allows_choices) {
        return Ok(Progress::Unchanged);
    }
    let reached: HashSet<Id> = work.functions().iter().map(|function| function.id).collect();
    work.reached.take();
    let module = &mut work.module;
    let count = module.functions.len();
    for number in (0..count).filter(|&number| reached.contains(&module.functions[number].id)).collect::<Vec<_>>() {
        let function = module.functions[number].clone();
        let earlier = module.functions.len();
        let body = split_accesses(module, &function)?;
        if module.functions.len() > earlier {
            module.functions[number].body = without_unused_pointers(module, body);
        }
    }
    Ok(if module.functions.len() > count { Progress::Changed } else { Progress::Unchanged })
}

fn split_accesses(module: &mut Module, function: &Function) -> Result<Vec<Instruction>> {
    let pointers = Pointers::of(module, function);
    let mut finder = Finder { pointers: &pointers, known: HashMap::default(), phis: BTreeMap::new() };
    let mut body = Vec::new();
    let mut line = None;
    for inst in &function.body {
        line = if module.is_line_marker(inst) { Some(inst) } else { line.filter(|_| inst.op() != Op::Label) };
        let is_access = inst.is_atomic() || matches!(inst.op(), Op::Load | Op::Store | Op::ArrayLength);
        let moves_a_pointer = inst.ids().skip(1).chain(inst.result_id).any(|id| module.storage_class(id).is_some());
        let choice = (is_access && !moves_a_pointer).then(|| finder.choice(module, inst.id(0), MAX_DEPTH)).flatten();
        body.push(match choice {
            Some(choice @ Choice::Either(..)) => call_for(module, inst, line, choice)?,
            _ => inst.clone(),
        });
    }
    let with_phis =
        |inst: Instruction| inst.result_id.and_then(|id| finder.phis.remove(&id)).into_iter().flatten().chain([inst]);
    Ok(body.into_iter().flat_map(with_phis).collect())
}

struct Finder<'a> {
    pointers: &'a Pointers<'a>,
    known: HashMap<Id, Option<Choice>>,
    /// The new phis, by the phi of pointers that they are to stand beside.
    phis: BTreeMap<Id, Vec<Instruction>>,
}

impl Finder<'_> {
    fn choice(&mut self, module: &mut Module, pointer: Id, depth_left: usize) -> Option<Choice> {
        let whole = module.is_pointer(pointer).then(|| self.pointers.resolve(module, pointer).ok()).flatten()?;
        let parts: Vec<Id> = whole.parts().collect();
        if module.is_global(whole.root) {
            return (whole.root_is_declared && !whole.non_uniform).then_some(Choice::Chain(parts));
        }
        if !self.known.contains_key(&whole.root) {
            // A pointer that a loop derives from itself then finds nothing.
            self.known.insert(whole.root, None);
            let own = self.chosen_by(module, self.pointers.definition(whole.root)?, depth_left.checked_sub(1)?);
            self.known.insert(whole.root, own.filter(|own| own.alternatives() <= MAX_ALTERNATIVES));
        }
        Some(self.known[&whole.root].clone()?.followed_by(&parts[1..]))
    }

    fn chosen_by(&mut self, module: &mut Module, inst: &Instruction, depth_left: usize) -> Option<Choice> {
        if inst.op() == Op::Select {
            let sides = [self.choice(module, inst.id(1), depth_left)?, self.choice(module, inst.id(2), depth_left)?];
            return Some(Choice::Either(inst.id(0), Box::new(sides)));
        }
        let phi = inst.result_id.filter(|_| inst.op() == Op::Phi)?;
        let edges: Vec<[Id; 2]> =
            (0..inst.operands.len()).step_by(2).map(|at| [inst.id(at), inst.id(at + 1)]).collect();
        let mut all = None;
        for &[pointer, block] in &edges {
            let mut own = self.choice(module, pointer, depth_left)?;
            // `value` if this edge was taken, and otherwise zero.
            let mut carried = |module: &mut Module, value: Id| {
                let ty = module.type_of(value).unwrap_or(Id::NONE);
                let zero = module.zero(ty);
                let operands = edges.iter().flat_map(|&[_, from]| [if from == block { value } else { zero }, from]);
                let mut code = Emitter::new(module);
                let id = code.value_with(Op::Phi, ty, operands.map(Id::operand));
                self.phis.entry(phi).or_default().append(&mut code.code);
                id
            };
            own.replace_ids(&mut |id| if module.is_global(id) { id } else { carried(module, id) });
            let yes = module.boolean(true);
            all = Some(match all {
                Some(others) => Choice::Either(carried(module, yes), Box::new([own, others])),
                None => own,
            });
        }
        all
    }
}

/// Adds the function that makes the access `inst`, and gives the call to it.
fn call_for(
    module: &mut Module,
    inst: &Instruction,
    line: Option<&Instruction>,
    mut choice: Choice,
) -> Result<Instruction> {
    let pointer_type = module.type_of(inst.id(0))?;
    let result_type = inst.result_type.unwrap_or_else(|| module.void_type());
    let mut code = Emitter::new(module);
    let mut passed: Vec<(Id, Id)> = Vec::new();
    let mut inner = |id: Id| match (code.module.type_of(id), passed.iter().find(|&&(own, _)| own == id)) {
        (_, Some(&(_, parameter))) => parameter,
        (Ok(ty), None) if id != inst.id(0) && !code.module.is_global(id) => {
            passed.push((id, code.parameter(ty)));
            passed[passed.len() - 1].1
        }
        _ => id,
    };
    let mut access = inst.clone();
    access.replace_ids(&mut inner);
    choice.replace_ids(&mut inner);
    let parameters = std::mem::take(&mut code.code);

    let first = code.module.fresh_id();
    code.open_block(first);
    match emit_access(&mut code, &choice, (&access, pointer_type), line)? {
        Some(value) => code.effect(Op::ReturnValue, &[value]),
        None => code.effect(Op::Return, &[]),
    }
    let body = code.into_body();
    let types: Vec<Id> = parameters.iter().filter_map(|parameter| parameter.result_type).collect();
    let (signature, id) = (module.function_type(result_type, &types), module.fresh_id());
    let header = Instruction::new(
        Op::Function,
        Some(result_type),
        Some(id),
        [FunctionControl::NONE.into(), signature.operand()],
    );
    module.functions.push(Function { id, header, parameters, body });
    let result = inst.result_id.unwrap_or_else(|| module.fresh_id());
    [id, result].into_iter().for_each(|id| module.note_result([Some(result_type), Some(id)]));
    let operands = [id].into_iter().chain(passed.into_iter().map(|(argument, _)| argument));
    Ok(Instruction::new(Op::FunctionCall, Some(result_type), Some(result), operands.map(Id::operand)))
}

fn emit_access(
    code: &mut Emitter,
    choice: &Choice,
    access: (&Instruction, Id),
    line: Option<&Instruction>,
) -> Result<Option<Id>> {
    let (inst, pointer_type) = access;
    let parts = match choice {
        Choice::Either(condition, sides) => {
            let side = |which: usize| move |code: &mut Emitter| emit_access(code, &sides[which], access, line);
            return code.if_else(*condition, side(0), side(1));
        }
        Choice::Chain(parts) => parts,
    };
    let repeat = |code: &mut Emitter, mut copy: Instruction| {
        copy.result_id = copy.result_id.map(|_| code.module.fresh_id());
        let result = copy.result_id;
        code.push(copy);
        result
    };
    line.into_iter().for_each(|line| _ = repeat(code, line.clone()));
    let mut copy = inst.clone();
    copy.operands[0] =
        if let [whole] = parts[..] { whole } else { code.value(Op::AccessChain, pointer_type, parts) }.operand();
    Ok(repeat(code, copy))
}

/// A choice that is left would count as a way for its variables to be reached unseen.
fn without_unused_pointers(module: &mut Module, mut body: Vec<Instruction>) -> Vec<Instruction> {
    let mut removed = HashSet::default();
    loop {
        let used: HashSet<Id> =
            body.iter().filter(|inst| !module.is_debug_info(inst)).flat_map(Instruction::ids).collect();
        let only_makes_one = |inst: &&Instruction| Pointers::is_link(inst) || matches!(inst.op(), Op::Select | Op::Phi);
        let made = body.iter().filter(only_makes_one).filter_map(|inst| inst.result_id);
        let unused: Vec<Id> = made.filter(|&id| module.is_pointer(id) && !used.contains(&id)).collect();
        if unused.is_empty() {
            module.forget(&removed);
            return body;
        }
        removed.extend(unused);
        body.retain(|inst| !inst.ids().chain(inst.result_id).any(|id| removed.contains(&id)));
    }
}
