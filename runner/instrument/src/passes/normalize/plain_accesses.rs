//! Turns instructions that reach memory in passing into loads and stores, so that checks see
//! one access at a time: a copy faults on either side alone, and `modf` has a result to keep.

use crate::ir::spirv::{MemoryAccess, Op};
use crate::ir::{Instruction, Module, Operand};
use crate::model::Result;
use crate::record::Builder;
use crate::rewrite::{Progress, Work, walk};

const MODF: u32 = 35;
const FREXP: u32 = 51;

pub(crate) fn run(work: &mut Work) -> Result<Progress> {
    if !work.instructions().any(|inst| is_typed_copy(&work.module, inst) || stores_a_result(&work.module, inst)) {
        return Ok(Progress::Unchanged);
    }
    walk::rewrite(work, |code, place| {
        match place.inst {
            inst if is_typed_copy(code.module, inst) => split_copy(code, inst)?,
            inst if stores_a_result(code.module, inst) => store_through_scratch(code, inst)?,
            _ => return Ok(Progress::Unchanged),
        }
        Ok(Progress::Changed)
    })
}

fn is_typed_copy(module: &Module, inst: &Instruction) -> bool {
    inst.op() == Op::CopyMemory && module.is_pointer(inst.id(1))
}

fn stores_a_result(module: &Module, inst: &Instruction) -> bool {
    module.instruction_set(inst) == Some("GLSL.std.450")
        && matches!(inst.literal(1), Some(MODF | FREXP))
        && module.is_pointer(inst.id(3))
}

/// Memory operands without `flag` and its scope, which are for the other side of a copy.
fn without(flag: MemoryAccess, operands: &[Operand]) -> Vec<Operand> {
    let mut kept = operands.to_vec();
    if let Some(&Operand::MemoryAccess(mask)) = operands.first()
        && mask.contains(flag)
    {
        // The arguments follow the mask in the order of its bits.
        let taking_one = MemoryAccess::ALIGNED | MemoryAccess::MAKE_POINTER_AVAILABLE;
        let earlier = (mask & taking_one).bits() & (flag.bits() - 1);
        kept[0] = Operand::MemoryAccess(mask - flag);
        kept.remove(1 + earlier.count_ones() as usize);
    }
    kept
}

fn split_copy(code: &mut Builder, copy: &Instruction) -> Result<()> {
    // One set of memory operands applies to both sides; a second is the source's.
    let memory = &copy.operands[2..];
    let second = memory.iter().rposition(|operand| matches!(operand, Operand::MemoryAccess(_))).unwrap_or(0);
    let (writing, reading) = if second == 0 { (memory, memory) } else { memory.split_at(second) };
    let writing = &without(MemoryAccess::MAKE_POINTER_VISIBLE, writing)[..];
    let reading = &without(MemoryAccess::MAKE_POINTER_AVAILABLE, reading)[..];
    let (_, ty) = code.module.pointee(copy.id(1))?;
    let value = code.value_with(Op::Load, ty, [&copy.operands[1..2], reading].concat());
    let operands = [&[copy.id(0).operand(), value.operand()], writing].concat();
    code.push(Instruction::new(Op::Store, None, None, operands));
    Ok(())
}

fn store_through_scratch(code: &mut Builder, inst: &Instruction) -> Result<()> {
    let target = inst.id(3);
    let (_, ty) = code.module.pointee(target)?;
    let scratch = code.local_variable(ty);
    // The checks do not know that the instruction sets it.
    let zero = code.module.zero(ty);
    code.effect(Op::Store, &[scratch, zero]);
    let mut redirected = inst.clone();
    redirected.operands[3] = scratch.operand();
    code.push(redirected);
    let value = code.load(scratch)?;
    code.effect(Op::Store, &[target, value]);
    Ok(())
}
