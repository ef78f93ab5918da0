//! Which of a shader's inputs it takes for addresses. Where those fit in 32 bits, an ordinary integer can look like one.

use std::collections::{BTreeSet, HashMap, HashSet};

use shadecheck_instrument::Slot;
use shadecheck_instrument::ir::spirv::{Op, StorageClass};
use shadecheck_instrument::ir::{Id, Instruction, Module};

/// The memory whose values can become pointers, with nothing but an offset added.
#[derive(Default)]
pub(super) struct AddressSources {
    /// Members of the push constants, by their positions. `None` stands for all.
    push_members: BTreeSet<Option<u64>>,
    pub buffers: BTreeSet<Slot>,
    /// Whether any lie behind another pointer.
    pub has_indirect_ones: bool,
}

impl AddressSources {
    /// Goes backwards from each pointer that is made, whatever the order of the instructions.
    pub fn of(module: &Module) -> Self {
        let functions = module.reachable(module.entries().map(|entry| entry.function));
        let code = || functions.iter().flat_map(|function| &function.body);
        let definitions: HashMap<Id, &Instruction> = code().filter_map(|inst| Some((inst.result_id?, inst))).collect();
        let is_chain =
            |inst: &&&Instruction| matches!(inst.op(), Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain);
        let outermost_chain = |pointer: Id| {
            std::iter::successors(definitions.get(&pointer).filter(is_chain), |it| {
                definitions.get(&it.id(0)).filter(is_chain)
            })
            .last()
        };
        let root = |pointer: Id| outermost_chain(pointer).map_or(pointer, |chain| chain.id(0));
        // By id, the values that it may get other than as its operands.
        let mut inflow: HashMap<Id, Vec<Id>> = HashMap::new();
        let mut add = |to: Id, from: Id| inflow.entry(to).or_default().push(from);
        for function in &functions {
            for inst in &function.body {
                match inst.op() {
                    Op::Store | Op::CopyMemory => add(root(inst.id(0)), inst.id(1)),
                    Op::ReturnValue => add(function.id, inst.id(0)),
                    Op::FunctionCall => {
                        let callees = functions.iter().filter(|callee| callee.id == inst.id(0));
                        for (parameter, argument) in
                            callees.flat_map(|it| &it.parameters).filter_map(|it| it.result_id).zip(inst.ids().skip(1))
                        {
                            add(parameter, argument);
                            add(root(argument), parameter);
                        }
                    }
                    _ => {}
                }
            }
        }
        let makes_a_pointer = |inst: &&Instruction| {
            matches!(inst.op(), Op::ConvertUToPtr | Op::Bitcast | Op::Load | Op::CompositeExtract)
                && inst.result_type.is_some_and(|ty| module.is_address_type(ty))
        };
        let mut waiting: Vec<Id> = code().filter(makes_a_pointer).filter_map(|inst| inst.result_id).collect();
        let (mut sources, mut seen) = (Self::default(), HashSet::new());
        while let Some(id) = waiting.pop() {
            if !seen.insert(id) {
                continue;
            }
            waiting.extend(inflow.get(&id).into_iter().flatten());
            let Some(inst) = definitions.get(&id) else { continue };
            match inst.op() {
                Op::Load => match module.storage_class(inst.id(0)) {
                    Some(StorageClass::PushConstant) => {
                        let member = outermost_chain(inst.id(0)).and_then(|chain| module.value(chain.ids().nth(1)?));
                        sources.push_members.insert(member);
                    }
                    Some(StorageClass::PhysicalStorageBuffer) => sources.has_indirect_ones = true,
                    Some(StorageClass::Uniform | StorageClass::StorageBuffer) => {
                        sources.buffers.extend(module.slot(root(inst.id(0))))
                    }
                    _ => waiting.push(root(inst.id(0))),
                },
                Op::FunctionCall => waiting.push(inst.id(0)),
                op if keeps_an_address(op) => waiting.extend(inst.ids()),
                _ => {}
            }
        }
        sources
    }

    pub fn has_push_member(&self, position: usize) -> bool {
        self.push_members.contains(&None) || self.push_members.contains(&Some(position as u64))
    }
}

fn keeps_an_address(op: Op) -> bool {
    matches!(
        op,
        Op::ConvertUToPtr | Op::ConvertPtrToU | Op::Bitcast | Op::CopyObject | Op::CopyLogical | Op::Phi | Op::Select
    ) || matches!(op, Op::IAdd | Op::IAddCarry | Op::ISub | Op::BitwiseAnd | Op::BitwiseOr | Op::ExtInst | Op::UConvert)
        || matches!(op, Op::CompositeConstruct | Op::CompositeExtract | Op::CompositeInsert | Op::VectorShuffle)
}
