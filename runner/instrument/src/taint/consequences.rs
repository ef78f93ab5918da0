//! Finds out whether a recorded value, such as an unset one, has an observable effect.
//!
//! It has one if it, or anything computed from it, decides a branch, an index or an address, or reaches a buffer, a
//! texture or an output. The bits of its label then go to the host, which drops the records of all other tainting sites.
//! Whatever cannot be followed further counts as observed.

use foldhash::HashSet;

use super::choices::Choices;
use super::graph::{Graph, Rules};
use super::shadows::Label;
use super::tracker::{Sinks, Tracker};
use super::transfer::union;
use super::{choices, unwritten_copies};
use crate::analysis::{
    Effect, Kind, MemoryAccess, Place, is_shader_variable, only_affects_its_result, scalar_count, scalars_in,
};
use crate::ir::spirv::{Decoration, ImageFormat, Op, StorageClass};
use crate::ir::{Id, Module, Operand};
use crate::model::Result;
use crate::record::Builder;
use crate::rewrite::{Progress, Work, walk};

const RULES: Rules = Rules {
    label: Label::Sites,
    passes_through: only_affects_its_result,
    crosses_calls: true,
    covers_added_code: false,
};
/// A value with more scalars than this counts as observed.
const MAX_VALUE_SCALARS: u32 = 64;
/// So does one that is stored in a larger variable.
const MAX_VARIABLE_SCALARS: u32 = 1 << 16;
const ALL_CHANNELS: u32 = u32::MAX;

struct Follower {
    tracker: Tracker,
    choices: Choices,
    /// Then even a channel that the attachment lacks can be observed.
    reads_its_outputs: bool,
}

pub(crate) fn follow_to_observable_effects(work: &mut Work) -> Result<Progress> {
    if work.recorder.taint_sources.copies.is_empty() {
        return Ok(Progress::Unchanged);
    }
    let choices = choices::all_in(work);
    let reached = reach(work, &choices)?;
    let own: HashSet<(Id, usize)> = (work.functions().into_iter())
        .flat_map(|function| function.body.iter().enumerate().map(|(position, inst)| (function.id, position, inst)))
        .filter_map(|(function, position, inst)| work.is_the_shaders_own(inst).then_some((function, position)))
        .collect();
    let reads_its_outputs = work
        .instructions()
        .any(|inst| inst.op() == Op::Load && work.module.storage_class(inst.id(0)) == Some(StorageClass::Output));
    let mut follower = Follower { tracker: Tracker::new(work, RULES, reached)?, choices, reads_its_outputs };
    walk::rewrite(work, |code, place| {
        let sinks = follower.tracker.cross_edges(code, place)?;
        let choice = follower.choices.get(&(place.scope.id, place.position + 1)).filter(|_| place.inst.is_merge());
        if !choice.is_some_and(|choice| follower.tracker.shadows.has(choice.variable)) {
            follower.mark_observed(code, sinks, ALL_CHANNELS)?;
        }
        match own.contains(&(place.scope.id, place.position)) {
            true => follower.visit(code, place),
            false => Ok(Progress::Unchanged),
        }
    })
}

fn reach(work: &Work, choices: &Choices) -> Result<HashSet<Id>> {
    let module = &work.module;
    let mut graph = Graph::of(work, RULES)?;
    graph.edges.extend(choices.values().map(|choice| (choice.condition, choice.variable)));
    // A variable whose pointer escapes in a callee is as untracked as one whose pointer does so here.
    let untracked = graph.reach(graph.untracked.keys().copied().collect(), |id| module.is_pointer(id));
    let scalars = |ty| scalar_count(module, ty).unwrap_or(u32::MAX);
    let can_hold = |id: Id| match module.pointee(id) {
        Ok((_, ty)) => {
            is_shader_variable(module, id) && !untracked.contains(&id) && scalars(ty) <= MAX_VARIABLE_SCALARS
        }
        Err(_) => module.type_of(id).is_ok_and(|ty| scalars(ty) <= MAX_VALUE_SCALARS),
    };
    Ok(graph.reach(work.recorder.taint_sources.copies.keys().copied().collect(), can_hold))
}

impl Follower {
    /// Of each value, only the scalars in the mask `channels` count, and any past its bits.
    fn mark_observed(&self, code: &mut Builder, values: Sinks, channels: u32) -> Result<()> {
        let labels =
            values.into_iter().filter_map(|value| self.tracker.taint_of(value)).flat_map(|it| it.iter().zip(0..));
        let kept = labels.filter(|&(_, channel)| channels.checked_shr(channel).is_none_or(|bits| bits & 1 == 1));
        union(code, kept.map(|(&label, _)| label)).map_or(Ok(()), |bits| code.mark_taint_observed(bits))
    }

    fn visit(&mut self, code: &mut Builder, place: &Place) -> Result<Progress> {
        let inst = place.inst;
        let effect = place.effect(code.module)?;
        let choice = self.choices.get(&(place.scope.id, place.position));
        let mut sinks = match (&effect, choice) {
            (Effect::Tracked(access), Some(choice)) if self.tracker.shadows.covers(access) => {
                let of_condition = self.tracker.taint_of(choice.condition).and_then(|taint| taint[0]);
                let clean = vec![None; scalars_in(code.module, inst.id(1))? as usize];
                let own = self.tracker.taint_of(inst.id(1)).unwrap_or(&clean);
                let taint = own.iter().map(|&label| union(code, [label, of_condition])).collect();
                self.tracker.shadows.write(code, place, access, Some(&taint)).map(|()| Sinks::new())?
            }
            _ => self.tracker.advance(code, place, &effect)?,
        };
        if let Some((result, taint)) = inst.result_id.and_then(|id| Some((id, self.tracker.taint_of(id)?))) {
            let taint = unwritten_copies::after_computing(code, place, taint)?;
            self.tracker.set_taint(result, taint);
        }
        if let (Effect::Tracked(access), Some(taint)) = (&effect, self.tracker.taint_of(inst.id(1)))
            && let Some(observed) = unwritten_copies::observed_part(code, place, access, taint)?
        {
            sinks.retain(|&id| id != inst.id(1));
            union(code, observed).map_or(Ok(()), |bits| code.mark_taint_observed(bits))?;
        }
        let colour = match &effect {
            _ if sinks.is_empty() => None,
            _ if inst.op() == Op::ImageWrite => Some((inst.id(2), image_channels(code.module, inst.id(0)))),
            Effect::Tracked(access) if access.kind == Kind::Write && !self.reads_its_outputs => {
                Some((inst.id(1), output_channels(code.module, place, access)))
            }
            _ => None,
        };
        if let Some((colour, channels)) = colour {
            let colours = sinks.extract_if(.., |&mut id| id == colour).collect();
            self.mark_observed(code, colours, channels)?;
        }
        self.mark_observed(code, sinks, ALL_CHANNELS)?;

        if let Some((result, own)) =
            inst.result_id.and_then(|id| Some((id, code.recorder.taint_sources.copies.get(&id)?.clone())))
        {
            let earlier = |scalar: usize| *self.tracker.taint_of(result)?.get(scalar)?;
            let taint = own.iter().enumerate().map(|(scalar, &own)| union(code, [own, earlier(scalar)])).collect();
            self.tracker.set_taint(result, taint);
        }
        if inst.op() != Op::FunctionCall {
            return Ok(Progress::Unchanged);
        }
        code.push(inst.clone());
        self.tracker.return_from(code, inst).map(|()| Progress::Changed)
    }
}

/// A mask of the channels that a storage image's format has.
fn image_channels(module: &Module, image: Id) -> u32 {
    let format = module.type_of(image).ok().and_then(|ty| module.global(ty)?.operands.get(6));
    let Some(&Operand::ImageFormat(format)) = format.filter(|format| **format != ImageFormat::Unknown.into()) else {
        return ALL_CHANNELS;
    };
    let letters = format!("{format:?}").to_lowercase();
    (1 << "rgba".chars().filter(|&channel| letters.contains(channel)).count()) - 1
}

/// The same for the scalars of a store, which has them all unless it is to a colour attachment.
fn output_channels(module: &Module, place: &Place, access: &MemoryAccess) -> u32 {
    let pointer = &access.pointer;
    let number = |decoration| module.decoration_value(pointer.root, None, decoration);
    let is_one_colour = pointer.class == StorageClass::Output
        && number(Decoration::Component).is_none()
        && module.pointee(pointer.root).is_ok_and(|(_, ty)| module.scalar_bytes(ty).is_some());
    let kept = || {
        let channels = *place.options.output_channels.get(&number(Decoration::Location).filter(|_| is_one_colour)?)?;
        let first = pointer.steps.first().map_or(Some(0), |step| module.fixed_value(step.index))?;
        channels.checked_shr(first.try_into().ok()?)
    };
    kept().unwrap_or(ALL_CHANNELS)
}
