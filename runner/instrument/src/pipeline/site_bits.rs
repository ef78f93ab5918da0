//! Writes out the bits that an invocation has collected: one for each screened site that faulted, and the observed taint.
//!
//! Drivers inline the recording code at every site, and then take long to compile and to run it. So
//! a site that is only screened sets a bit in a variable, and those are written out where the invocation may end.

use crate::ir::spirv::Op;
use crate::ir::{Emitter, Id};
use crate::model::Result;
use crate::rewrite::{Progress, Work, walk};

pub(crate) fn write_out_on_leaving(work: &mut Work) -> Result<()> {
    let (words, variables): (Vec<u32>, Vec<Id>) = work.recorder.site_bits.iter().unzip();
    if variables.is_empty() {
        return Ok(());
    }
    let first_word = work.recorder.allocate(1 + (work.recorder.table.sites.len() as u32).div_ceil(u32::BITS));
    work.recorder.table.site_bits = Some(first_word);
    let write_out = Emitter::new(&mut work.module).procedure(0, |code, _| {
        let none = code.uint(0);
        let values = variables.iter().map(|&variable| code.load(variable)).collect::<Result<Vec<_>>>()?;
        let positions: Vec<Id> = words.iter().map(|word| code.uint(first_word + word)).collect();
        let any = values.iter().fold(none, |all, &bits| code.word(Op::BitwiseOr, &[all, bits]));
        let has_any = code.test_with(Op::INotEqual, any, 0);
        // One atomic in a loop, since this is inlined at every barrier.
        let write_one = |code: &mut Emitter, round: Id, _| {
            let bits = code.choose_by_index(round, &values);
            let word = code.choose_by_index(round, &positions);
            Ok(work.recorder.atomic(code, Op::AtomicOr, word, bits))
        };
        code.when(has_any, |code| code.fold(values.len() as u32, none, write_one).map(drop))
    })?;
    _ = walk::rewrite(work, |code, _, place| {
        // A driver may never resume an invocation that waits at a barrier which others miss.
        let may_end = matches!(
            place.inst.op(),
            Op::ControlBarrier | Op::Unreachable | Op::Kill | Op::TerminateInvocation | Op::DemoteToHelperInvocation
        );
        if may_end {
            code.call(write_out, &[])?;
        }
        Ok(Progress::Unchanged)
    })?;
    work.on_return.push(write_out);
    Ok(())
}
