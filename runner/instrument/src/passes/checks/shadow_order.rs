//! Makes whatever orders workgroup memory order its shadows too, which are in a storage buffer.

use crate::ir::spirv::{MemorySemantics, Op};
use crate::ir::{Instruction, Operand};
use crate::model::{Check, Input, Result};
use crate::rewrite::{Progress, Work, walk};

pub(crate) fn run(work: &mut Work) -> Result<Progress> {
    let is_such_shadow = |input: Input| match input {
        Input::Shadow { check, .. } => check != Check::StorageRace,
        _ => matches!(input, Input::TaintShadow { .. }),
    };
    if !work.recorder.table.inputs.iter().any(|&(_, input)| is_such_shadow(input)) {
        return Ok(Progress::Unchanged);
    }
    walk::rewrite(work, |code, place| {
        let mut widened = place.inst.clone();
        for &position in semantics_operands(place.inst) {
            let bits = code.module.value(place.inst.id(position)).unwrap_or(0) as u32;
            let own = MemorySemantics::from_bits_retain(bits);
            if own.contains(MemorySemantics::WORKGROUP_MEMORY) && !own.contains(MemorySemantics::UNIFORM_MEMORY) {
                let both = code.uint((own | MemorySemantics::UNIFORM_MEMORY).bits());
                widened.operands[position] = Operand::IdMemorySemantics(both.0);
            }
        }
        if widened == *place.inst {
            return Ok(Progress::Unchanged);
        }
        code.push(widened);
        Ok(Progress::Changed)
    })
}

fn semantics_operands(inst: &Instruction) -> &'static [usize] {
    match inst.op() {
        Op::MemoryBarrier => &[1],
        Op::ControlBarrier => &[2],
        Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => &[2, 3],
        _ if inst.is_atomic() => &[2],
        _ => &[],
    }
}
