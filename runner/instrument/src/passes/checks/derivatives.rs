//! Checks that all of a quad comes to each derivative, and to each sample that works its level out from one.
//!
//! A ballot tells who is there, and is held against the ballot with which the shader began. A driver may leave helper
//! lanes out of any ballot. So a missing one counts only where another of its quad has voted, or on a driver that is known
//! to treat them always alike.

use crate::analysis::Place;
use crate::ir::spirv::{ExecutionModel, Op};
use crate::ir::{Id, Instruction};
use crate::model::{Check, Result};
use crate::record::Builder;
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
    let obstacle = match work.is_stage(ExecutionModel::Fragment) {
        false => Some("only fragment shaders are checked"),
        true => {
            work.instructions().any(demotes).then_some("a lane that is demoted cannot be told from one that is absent")
        }
    };
    let [at_start, helpers] = [(); 2].map(|()| work.module.private_word());
    let progress = walk::rewrite(work, |code, place| {
        match obstacle {
            _ if !needs_its_quad(place.inst) => {}
            Some(reason) => code.recorder.add_unchecked(Check::DivergentDerivative, place, reason),
            None => {
                let site = code.recorder.add_site(Check::DivergentDerivative, None, place);
                if is_in_a_branch(place) {
                    let reason = "a branch in which only helper lanes differ is not seen if the driver leaves those out of ballots";
                    code.recorder.add_unchecked(Check::DivergentDerivative, place, reason);
                }
                let (mut all, active) = (code.load(at_start)?, code.active_lanes());
                let here = own_quad(code, active)?;
                if place.options.helpers_may_stop_voting {
                    let helpers = code.load(helpers)?;
                    let voting = code.word(Op::BitwiseAnd, &[helpers, here]);
                    let are_left_out = code.test_with(Op::IEqual, voting, 0);
                    let excused = code.value_or_zero(are_left_out, helpers)?;
                    all = code.word(Op::BitwiseXor, &[all, excused]);
                }
                let absent = code.word(Op::Not, &[here]);
                let missing = code.word(Op::BitwiseAnd, &[all, absent]);
                let is_incomplete = code.test_with(Op::INotEqual, missing, 0);
                code.report_if(is_incomplete, site)?;
            }
        }
        Ok(Progress::Unchanged)
    })?;
    let notes_helpers = work.options.helpers_may_stop_voting;
    for entry in work.entries.clone().into_iter().filter(|_| obstacle.is_none()) {
        work.prepend(entry.function, |code| {
            let mut ballots = vec![(at_start, code.active_lanes())];
            if notes_helpers {
                let is_real = code.is_not_helper()?;
                let is_helper = code.test(Op::LogicalNot, &[is_real]);
                ballots.push((helpers, code.ballot(is_helper)));
            }
            for (variable, ballot) in ballots {
                let lanes = own_quad(code, ballot)?;
                code.effect(Op::Store, &[variable, lanes]);
            }
            Ok(())
        })?;
    }
    Ok(progress)
}

fn is_in_a_branch(place: &Place) -> bool {
    let returns =
        place.scope.body.iter().enumerate().filter(|(_, inst)| matches!(inst.op(), Op::Return | Op::ReturnValue));
    let dominators = place.scope.dominators();
    let mut reached = returns.filter(|&(position, _)| dominators.dominates(0, place.scope.flow().block_at(position)));
    reached.any(|(position, _)| !place.scope.dominates(place.position, position))
}

/// The four bits of `ballot` that belong to this invocation's quad.
fn own_quad(code: &mut Builder, ballot: Id) -> Result<Id> {
    let lane = code.lane()?;
    code.ballot_bits(ballot, lane, 4)
}
