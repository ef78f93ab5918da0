//! Checks that all of a quad comes to each derivative, and to each sample that works its level out from one.
//!
//! A ballot tells who is there. Some drivers leave helper lanes out of it, so it is held against the
//! ballot with which the shader began.

use crate::ir::spirv::{ExecutionModel, Op};
use crate::ir::{Emitter, Id, Instruction};
use crate::model::{Check, Result};
use crate::record::Recorder;
use crate::rewrite::{Progress, Work, walk};

fn needs_its_quad(inst: &Instruction) -> bool {
    (Op::DPdx as u32..=Op::FwidthCoarse as u32).contains(&(inst.op() as u32))
        || matches!(
            inst.op(),
            Op::ImageSampleImplicitLod
                | Op::ImageSampleDrefImplicitLod
                | Op::ImageSampleProjImplicitLod
                | Op::ImageSampleProjDrefImplicitLod
                | Op::ImageSparseSampleImplicitLod
                | Op::ImageSparseSampleDrefImplicitLod
                | Op::ImageQueryLod
        )
}

pub(crate) fn run(work: &mut Work) -> Result<Progress> {
    if !work.instructions().any(needs_its_quad) {
        return Ok(Progress::Unchanged);
    }
    // WGSL's `discard` only demotes, though naga writes it as `OpKill`.
    let demotes = |inst: &Instruction| {
        inst.op() == Op::DemoteToHelperInvocation || (inst.op() == Op::Kill && work.options.follows_wgsl)
    };
    let obstacle = match work.entries.iter().all(|entry| entry.model == ExecutionModel::Fragment) {
        false => Some("only fragment shaders are checked"),
        true => {
            work.instructions().any(demotes).then_some("a lane that is demoted cannot be told from one that is absent")
        }
    };
    let at_start = Emitter::new(&mut work.module).private_word();
    let progress = walk::rewrite(work, |code, recorder, place| {
        match obstacle {
            _ if !needs_its_quad(place.inst) => {}
            Some(reason) => recorder.add_unchecked(Check::DivergentDerivative, place, reason),
            None => {
                let site = recorder.add_site(Check::DivergentDerivative, None, place);
                let all = code.load(at_start)?;
                let here = own_quad(code, recorder)?;
                let absent = code.word(Op::Not, &[here]);
                let missing = code.word(Op::BitwiseAnd, &[all, absent]);
                let is_incomplete = code.test_with(Op::INotEqual, missing, 0);
                recorder.report_if(code, is_incomplete, site)?;
            }
        }
        Ok(Progress::Unchanged)
    })?;
    for entry in work.entries.clone().into_iter().filter(|_| obstacle.is_none()) {
        work.prepend(entry.function, |code, recorder| {
            let all = own_quad(code, recorder)?;
            code.effect(Op::Store, &[at_start, all]);
            Ok(())
        })?;
    }
    Ok(progress)
}

/// A bit for each lane of this invocation's quad that is active.
fn own_quad(code: &mut Emitter, recorder: &mut Recorder) -> Result<Id> {
    let lane = recorder.identity.lane(code)?;
    let word = code.active_lanes_around(lane)?;
    let first = code.word_with(Op::BitwiseAnd, lane, 28);
    let shifted = code.word(Op::ShiftRightLogical, &[word, first]);
    Ok(code.word_with(Op::BitwiseAnd, shifted, 15))
}
