//! Writes out the bits that an invocation has collected: one for each screened site that faulted, and the observed taint.
//!
//! Drivers inline the recording code at every site, and then take long to compile and to run it. So
//! a site that is only screened sets a bit in a variable, and those are written out where the invocation may end.
//!
//! A driver may never resume an invocation that waits at a barrier which others miss. So before each barrier one word of
//! its bits is stored as well, beside the word that they are added to at the end. That much fails the test, and costs one store.

use crate::ir::Id;
use crate::ir::spirv::{Op, Scope};
use crate::model::Result;
use crate::record::Builder;
use crate::rewrite::{Progress, Work, walk};

pub(crate) fn write_out_on_leaving(work: &mut Work) -> Result<()> {
    let (words, variables): (Vec<u32>, Vec<Id>) = work.recorder.site_bits.iter().unzip();
    if variables.is_empty() {
        return Ok(());
    }
    let first_word = work.recorder.allocate(2 * (1 + (work.recorder.table.sites.len() as u32).div_ceil(u32::BITS)));
    work.recorder.table.site_bits = Some(first_word);
    let mut procedure = |is_final: bool| {
        work.builder().procedure(0, |code, _| {
            let none = code.uint(0);
            let values = variables.iter().map(|&variable| code.load(variable)).collect::<Result<Vec<_>>>()?;
            let position = |word: &u32| code.uint(first_word + 2 * word + u32::from(!is_final));
            let positions: Vec<Id> = words.iter().map(position).collect();
            let any = values.iter().fold(none, |all, &bits| code.word(Op::BitwiseOr, &[all, bits]));
            let has_any = code.test_with(Op::INotEqual, any, 0);
            if is_final {
                let add_one = |code: &mut Builder, round: Id, _| {
                    let [bits, word] = [&values, &positions].map(|all| code.choose_by_index(round, all));
                    Ok(code.record_atomic(Op::AtomicOr, word, bits))
                };
                return code.when(has_any, |code| code.fold(values.len() as u32, none, add_one).map(drop));
            }
            let [mut bits, mut word] = [none, positions[0]];
            for (&own, &position) in values.iter().zip(&positions) {
                let has_some = code.test_with(Op::INotEqual, own, 0);
                [bits, word] =
                    [[own, bits], [position, word]].map(|[new, old]| code.word(Op::Select, &[has_some, new, old]));
            }
            code.when(has_any, |code| {
                code.write_record_atomically(word, bits, Scope::Device);
                Ok(())
            })
        })
    };
    let (write_out, write_some) = (procedure(true)?, procedure(false)?);
    _ = walk::rewrite(work, |code, place| {
        match place.inst.op() {
            Op::ControlBarrier => _ = code.call(write_some, &[])?,
            Op::Unreachable | Op::Kill | Op::TerminateInvocation | Op::DemoteToHelperInvocation => {
                code.call(write_out, &[])?;
            }
            _ => {}
        }
        Ok(Progress::Unchanged)
    })?;
    work.on_return.push(write_out);
    Ok(())
}
