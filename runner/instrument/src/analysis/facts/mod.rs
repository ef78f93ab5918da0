//! What can be proved of the shader's indices and loops, before any check is added to it.
//!
//! What is proved needs no code. A wrong proof is a false pass, so anything uncertain is left unknown.

mod counted;
mod range;
mod values;

use foldhash::HashMap;

pub(crate) use self::range::{AXES, Range};
use self::values::{Body, Values};
use super::call_order::callees_first;
use super::scope::Scope;
use crate::ir::spirv::Op;
use crate::ir::{Bound, EntryPoint, Function, Id, Instruction, Module, Pointers, Step};
use crate::model::Options;

#[derive(Clone, Debug, Default)]
pub(crate) struct Facts {
    /// By value and component. It has indices, texels' coordinates, and what those are computed from.
    ranges: HashMap<(Id, u32), Range>,
    /// The comparisons that always have one result.
    comparisons: HashMap<Id, bool>,
    /// A workgroup's size, if it is the same for every entry point and cannot change. Then the number of workgroups along
    /// each axis, or zeros if that is not known.
    pub sides: Option<[u32; AXES]>,
    /// The most iterations of one invocation, over all its loops.
    pub all_iterations: Option<u64>,
}

impl Facts {
    pub fn range(&self, scalar: Id) -> Option<Range> {
        self.component_range(scalar, 0)
    }

    pub fn comparison(&self, result: Id) -> Option<bool> {
        self.comparisons.get(&result).copied()
    }

    pub fn component_range(&self, vector: Id, component: u32) -> Option<Range> {
        self.ranges.get(&(vector, component)).copied()
    }

    /// Whether an index into memory is in range whatever is bound.
    pub fn is_in_range(&self, module: &Module, step: &Step) -> bool {
        let length = match step.bound {
            Bound::Count(count) => Some(count.into()),
            Bound::Constant(length) => module.fixed_value(length),
            _ => None,
        };
        let is_proved =
            self.range(step.index).zip(length).is_some_and(|(range, length)| i128::from(range.greatest) < length);
        is_proved || step.is_always_in_range(module)
    }
}

/// `functions` are those that `entries` reach. None if nothing can be proved.
pub(crate) fn prove_facts(
    module: &Module,
    entries: &[EntryPoint],
    functions: &[&Function],
    options: &Options,
) -> Option<Facts> {
    let functions = callees_first(functions)?;
    let mut bodies: HashMap<Id, Body> = HashMap::default();
    for &function in &functions {
        let scope = Scope::new(module, function.id, &function.body);
        for (position, call) in function.body.iter().enumerate().filter(|(_, inst)| inst.op() == Op::FunctionCall) {
            bodies.entry(call.id(0)).and_modify(|callee| callee.calls.push((function.id, position)));
        }
        bodies
            .insert(function.id, Body { function, loops: counted::loops_of(module, &scope), scope, calls: Vec::new() });
    }
    // The driver calls those with arguments of its own.
    if functions.iter().flat_map(|function| &function.body).any(|inst| module.callbacks_in(inst).next().is_some()) {
        return None;
    }

    let mut sizes = entries.iter().map(|entry| module.fixed_workgroup_size(entry));
    let workgroup = sizes.next()?.filter(|&first| sizes.all(|other| other == Some(first)));
    let [columns, rows, layers] = options.workgroup_counts.unwrap_or_default();
    let sides = workgroup.map(|[width, height, depth]| [width, height, depth, columns, rows, layers]);
    let values = Values::new(module, bodies, sides, &options.push_words);
    let (mut in_function, mut comparisons) = (HashMap::default(), HashMap::default());
    for function in functions {
        let body = &values.bodies[&function.id];
        let indices = function.body.iter().filter(|inst| Pointers::is_link(inst)).flat_map(|chain| chain.ids().skip(1));
        let picks =
            function.body.iter().filter(|inst| matches!(inst.op(), Op::VectorExtractDynamic | Op::VectorInsertDynamic));
        let texels = function
            .body
            .iter()
            .filter(|inst| matches!(inst.op(), Op::ImageRead | Op::ImageWrite | Op::ImageTexelPointer));
        for value in indices.chain(picks.filter_map(|pick| pick.ids().last())).chain(texels.map(|inst| inst.id(1))) {
            (0..module.components_of(value) as u32).for_each(|component| _ = values.lane(body, value, component));
        }
        if options.specializes {
            comparisons.extend(function.body.iter().filter_map(|inst| decide(module, &values, body, inst)));
        }
        let all = count_iterations(&values, body, &in_function);
        in_function.insert(function.id, all);
    }
    let mut of_entries = entries.iter().map(|entry| *in_function.get(&entry.function)?);
    let all_iterations = of_entries.try_fold(0, |most, own| Some(own?.max(most)));
    Some(Facts { ranges: values.into_ranges(), comparisons, sides, all_iterations })
}

/// The result of `inst` and its value, if it is a comparison that always has that.
fn decide(module: &Module, values: &Values, body: &Body, inst: &Instruction) -> Option<(Id, bool)> {
    let result = inst.result_id.filter(|&result| module.components_of(result) == 1)?;
    let operands = || values.range(body, inst.id(0)).zip(values.range(body, inst.id(1)));
    Some((result, Range::of_comparison(inst.op(), operands)?))
}

/// The most iterations in one call of a function.
fn count_iterations(values: &Values, body: &Body, of_callees: &HashMap<Id, Option<u64>>) -> Option<u64> {
    let flow = body.scope.flow();
    let sum = |so_far: u64, more: Option<u64>| Some(so_far.saturating_add(more?));
    // What passing each block once can take. A generated function has no loop that counts.
    let in_calls = |block: &crate::ir::Block| {
        let calls = body.scope.body[block.code.clone()].iter().filter(|inst| inst.op() == Op::FunctionCall);
        calls.map(|call| of_callees.get(&call.id(0)).copied().unwrap_or(Some(0))).try_fold(0, sum)
    };
    let mut in_block: Vec<Option<u64>> = flow.blocks.iter().map(in_calls).collect();
    // Inner loops come later. Each is folded into its header.
    for own in body.loops.iter().rev() {
        let parts: Vec<Option<u64>> = own.blocks.iter().map(|&block| in_block[block].replace(0)).collect();
        let in_turn = parts.into_iter().try_fold(0, sum);
        // The last turn runs as far as the test, and is no iteration.
        let all = values
            .turns(body, own)
            .zip(in_turn)
            .map(|(turns, each)| each.saturating_mul(turns + 1).saturating_add(turns));

        in_block[own.header] = all;
    }
    in_block.into_iter().try_fold(0, sum)
}
