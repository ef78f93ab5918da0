//! Follows what comes of a doubtful value, such as an unset one, to see whether it ever matters.
//!
//! A check records each use as usual, and makes the value a seed, with a bit for its site. Every scalar
//! that is made of a seed then has a word of such bits beside it, its doubt. It matters once it decides a
//! branch, an index or an address, or reaches a buffer, a texture or an output. Its bits then go to the
//! host, which drops the records of all other seeds' sites.
//!
//! Whatever cannot be followed further is taken to matter.

mod choices;
mod reach;
mod seeds;
mod store;

use foldhash::{HashMap, HashSet};

use self::choices::Choices;
pub(super) use self::reach::only_computes;
use self::reach::{combines_lanes, moves_between_lanes};
pub(crate) use self::seeds::Seeds;
pub(super) use self::seeds::emit_doubtful;
use self::store::Store;
use super::cells::{Grain, Part, scalar_count, scalars_in};
use super::effect::{Effect, Kind, MemoryAccess};
use super::faults::{gate, is_by_lane};
use super::{Place, Progress, Work, walk};
use crate::Result;
use crate::ir::spirv::{Decoration, ImageFormat, Op, StorageClass};
use crate::ir::{Emitter, Id, Instruction, Module, Operand, targets};
use crate::recorder::Recorder;

/// A word for each scalar of a value, or none for one that is known to have no doubt.
pub(crate) type Doubt = Vec<Option<Id>>;

struct Follower {
    reached: HashSet<Id>,
    store: Store,
    choices: Choices,
    parameters: HashMap<Id, Vec<Id>>,
    doubts: HashMap<Id, Doubt>,
    /// Phis and parameters, whose doubt can be loaded only once all phis and variables have been passed.
    arriving: Vec<Id>,
    /// Then even a channel that the attachment lacks can come to matter.
    reads_its_outputs: bool,
}

pub(super) fn run(work: &mut Work) -> Result<Progress> {
    if work.recorder.seeds.doubts.is_empty() {
        return Ok(Progress::Unchanged);
    }
    let choices = choices::all_in(work);
    let reached = reach::from_seeds(work, &choices)?;
    let mut kept: Vec<Id> = work.module.variables().map(|(id, _)| id).collect();
    let mut parameters = HashMap::default();
    for function in work.functions() {
        let own: Vec<Id> = function.parameters.iter().filter_map(|parameter| parameter.result_id).collect();
        let holders = function.body.iter().filter(|inst| matches!(inst.op(), Op::Variable | Op::Phi));
        kept.extend(holders.filter_map(|inst| inst.result_id).chain(own.iter().copied()).chain([function.id]));
        parameters.insert(function.id, own);
    }
    let mut store = Store::default();
    kept.into_iter().filter(|id| reached.contains(id)).try_for_each(|id| store.add(&mut work.module, id))?;

    let own: HashSet<(Id, usize)> = (work.functions().into_iter())
        .flat_map(|function| function.body.iter().enumerate().map(|(position, inst)| (function.id, position, inst)))
        .filter_map(|(function, position, inst)| work.is_the_shaders_own(inst).then_some((function, position)))
        .collect();
    let reads_its_outputs = work
        .instructions()
        .any(|inst| inst.op() == Op::Load && work.module.storage_class(inst.id(0)) == Some(StorageClass::Output));
    let mut follower = Follower {
        reads_its_outputs,
        reached,
        choices,
        store,
        parameters,
        doubts: HashMap::default(),
        arriving: Vec::new(),
    };
    walk::rewrite(work, |code, recorder, place| {
        follower.at_edges(code, recorder, place)?;
        if own.contains(&(place.scope.id, place.position)) {
            follower.visit(code, recorder, place)
        } else {
            Ok(Progress::Unchanged)
        }
    })
}

fn union(code: &mut Emitter, words: impl IntoIterator<Item = Option<Id>>) -> Option<Id> {
    let mut words: Vec<Id> = words.into_iter().flatten().collect();
    words.dedup();
    words.into_iter().reduce(|all, one| code.word(Op::BitwiseOr, &[all, one]))
}

impl Follower {
    /// Hands doubt from the end of one block to the phis of the next, and takes it up there.
    fn at_edges(&mut self, code: &mut Emitter, recorder: &mut Recorder, place: &Place) -> Result<()> {
        let inst = place.inst;
        let body = place.scope.body;
        if place.position == 0 {
            self.arriving =
                self.parameters[&place.scope.id].iter().copied().filter(|&id| !code.module.is_pointer(id)).collect();
        }
        match inst.op() {
            Op::Phi => self.arriving.extend(inst.result_id),
            Op::Label | Op::Variable => {}
            _ if code.module.is_line_marker(inst) || code.module.is_debug_info(inst) => {}
            _ => {
                for id in std::mem::take(&mut self.arriving) {
                    self.doubts.extend(self.store.read_whole(code, id)?.map(|doubt| (id, doubt)));
                }
            }
        }

        // Nothing may stand between a merge instruction and its branch.

        let branch = if inst.is_merge() { body.get(place.position + 1).unwrap_or(inst) } else { inst };
        let successors = targets(branch);
        if successors.is_empty() || place.position.checked_sub(1).is_some_and(|before| body[before].is_merge()) {
            return Ok(());
        }
        let choice = self.choices.get(&(place.scope.id, place.position + 1)).filter(|_| inst.is_merge());
        if !choice.is_some_and(|choice| self.store.has(choice.variable)) {
            self.matter(code, recorder, [branch.id(0)])?;
        }
        let flow = place.scope.flow();
        let here = flow.blocks.get(flow.block_at(place.position)).map_or(Id::NONE, |block| block.label);
        let following = successors
            .into_iter()
            .filter_map(|label| flow.number(label))
            .flat_map(|next| &body[flow.blocks[next].code.clone()]);
        for phi in following.filter(|inst| inst.op() == Op::Phi) {
            let Some(value) =
                (0..phi.operands.len()).step_by(2).find(|&at| phi.id(at + 1) == here).map(|at| phi.id(at))
            else {
                continue;
            };
            self.hand_over(code, recorder, value, phi.result_id.unwrap_or(Id::NONE))?;
        }
        Ok(())
    }

    fn hand_over(&self, code: &mut Emitter, recorder: &mut Recorder, value: Id, holder: Id) -> Result<()> {
        self.store.write_whole(code, holder, self.doubts.get(&value));
        self.matter(code, recorder, (!self.store.has(holder)).then_some(value))
    }

    fn matter(&self, code: &mut Emitter, recorder: &mut Recorder, values: impl IntoIterator<Item = Id>) -> Result<()> {
        let words = values.into_iter().filter_map(|value| self.doubts.get(&value)).flatten().copied();
        union(code, words).map_or(Ok(()), |bits| recorder.note_what_matters(code, bits))
    }

    /// For a colour, of which only the channels in the mask `channels` are kept.
    fn matter_in(&self, code: &mut Emitter, recorder: &mut Recorder, value: Id, channels: u32) -> Result<()> {
        let words = self.doubts.get(&value).into_iter().flatten().zip(0..);
        let kept = words.filter(|&(_, channel)| channels.checked_shr(channel).is_none_or(|bits| bits & 1 == 1));
        union(code, kept.map(|(&word, _)| word)).map_or(Ok(()), |bits| recorder.note_what_matters(code, bits))
    }

    fn visit(&mut self, code: &mut Emitter, recorder: &mut Recorder, place: &Place) -> Result<Progress> {
        let inst = place.inst;
        let result = inst.result_id.unwrap_or(Id::NONE);
        match inst.op() {
            Op::Phi | Op::BranchConditional | Op::Switch => {}
            _ if code.module.is_debug_info(inst) => {}
            Op::FunctionCall => return self.call(code, recorder, place).map(|()| Progress::Changed),
            Op::ReturnValue => self.hand_over(code, recorder, inst.id(0), place.scope.id)?,
            Op::ImageWrite => {
                self.matter_in(code, recorder, inst.id(2), image_channels(code.module, inst.id(0)))?;
                self.matter(code, recorder, inst.ids().filter(|&id| id != inst.id(2)))?;
            }
            _ if let Effect::Tracked(access) = place.effect(code.module)? => {
                self.access(code, recorder, place, &access)?
            }
            _ if !inst.ids().any(|id| self.doubts.contains_key(&id)) => {}
            _ if self.reached.contains(&result) && only_computes(code.module, inst) => {
                let doubt = self.compute(code, recorder, inst)?;
                self.doubts.insert(result, doubt);
            }
            _ => self.matter(code, recorder, inst.ids())?,
        }
        if let Some(own) = recorder.seeds.doubts.get(&result) {
            let earlier = self.of(code.module, result)?;
            self.doubts
                .insert(result, own.iter().zip(earlier).map(|(&own, earlier)| union(code, [own, earlier])).collect());
        }
        Ok(Progress::Unchanged)
    }

    fn access(
        &mut self,
        code: &mut Emitter,
        recorder: &mut Recorder,
        place: &Place,
        access: &MemoryAccess,
    ) -> Result<()> {
        let inst = place.inst;
        let root = access.pointer.root;
        let stored = (access.kind == Kind::Write).then(|| inst.id(1));
        self.matter(code, recorder, inst.ids().filter(|&id| Some(id) != stored))?;
        let is_whole = access.pointer.steps.is_empty() && access.pointer.class != StorageClass::Workgroup;
        match (stored, inst.result_id) {
            (Some(value), _) if !self.store.has(root) => {
                let channels =
                    if self.reads_its_outputs { u32::MAX } else { output_channels(code.module, place, access) };
                self.matter_in(code, recorder, value, channels)?;
            }
            _ if !self.store.has(root) => {}
            (Some(value), _) => {
                let count = scalars_in(code.module, value)?;
                let mut doubt = self.doubts.get(&value).cloned().unwrap_or_else(|| vec![None; count as usize]);
                if let Some(choice) = self.choices.get(&(place.scope.id, place.position)) {
                    let of_condition = self.of(code.module, choice.condition)?.pop().flatten();
                    doubt.iter_mut().for_each(|word| *word = union(code, [*word, of_condition]));
                }
                match is_whole && count <= reach::MAX_SCALARS {
                    true => self.store.write_whole(code, root, Some(&doubt)),
                    false => self.store.write(code, recorder, place, access, &doubt)?,
                }
            }
            (None, Some(result)) => {
                let count = scalars_in(code.module, result)?;
                let doubt = match is_whole {
                    true => self.store.read_whole(code, root)?.unwrap_or_default(),
                    false => self.store.read(code, recorder, place, access, count)?,
                };
                self.doubts.insert(result, doubt);
                self.matter(code, recorder, (!self.reached.contains(&result)).then_some(result))?;
            }
            (None, None) => {}
        }
        Ok(())
    }

    fn call(&mut self, code: &mut Emitter, recorder: &mut Recorder, place: &Place) -> Result<()> {
        let inst = place.inst;
        let parameters = self.parameters.get(&inst.id(0)).cloned().unwrap_or_default();
        let pairs = || inst.ids().skip(1).zip(parameters.iter().copied());
        for (argument, parameter) in pairs() {
            match code.module.is_pointer(argument) && !self.doubts.contains_key(&argument) {
                true => self.store.copy(code, argument, parameter)?,
                false => self.hand_over(code, recorder, argument, parameter)?,
            }
        }
        code.push(inst.clone());
        for (argument, parameter) in pairs() {
            if code.module.is_pointer(argument) {
                self.store.copy(code, parameter, argument)?;
            }
        }
        self.doubts.extend(inst.result_id.zip(self.store.read_whole(code, inst.id(0))?));
        Ok(())
    }

    fn of(&self, module: &Module, value: Id) -> Result<Doubt> {
        Ok(self
            .doubts
            .get(&value)
            .cloned()
            .unwrap_or(vec![None; scalars_in(module, value)?.min(reach::MAX_SCALARS) as usize]))
    }

    fn compute(&self, code: &mut Emitter, recorder: &mut Recorder, inst: &Instruction) -> Result<Doubt> {
        let module = &*code.module;
        let ty = inst.result_type.unwrap_or(Id::NONE);
        let count = scalar_count(module, ty)? as usize;
        let literals = || (0..inst.operands.len()).filter_map(|operand| inst.literal(operand));
        let joined =
            || Ok::<_, crate::Error>(inst.ids().map(|id| self.of(module, id)).collect::<Result<Vec<_>>>()?.concat());
        let mut doubt: Doubt = match inst.op() {
            Op::CopyObject | Op::CopyLogical | Op::CompositeConstruct => joined()?,
            Op::VectorShuffle => {
                let both = joined()?;
                literals().map(|from| *both.get(from as usize)?).collect()
            }
            Op::CompositeExtract => {
                let (start, _) = Grain::Scalars.pick(module, Part::whole(module.type_of(inst.id(0))?), literals())?;
                self.of(module, inst.id(0))?.into_iter().skip(start as usize).collect()
            }
            Op::CompositeInsert if count > 1 => {
                let (start, _) = Grain::Scalars.pick(module, Part::whole(ty), literals())?;
                let mut whole = self.of(module, inst.id(1))?;
                whole
                    .iter_mut()
                    .skip(start as usize)
                    .zip(self.of(module, inst.id(0))?)
                    .for_each(|(word, new)| *word = new);
                whole
            }
            _ if moves_between_lanes(inst) || combines_lanes(inst) => self.across_lanes(code, recorder, inst)?,
            _ => self.lane_by_lane(code, inst, count)?,
        };
        doubt.resize(count, None);
        Ok(doubt)
    }

    /// Doubt goes from lane to lane just as its value does.
    fn across_lanes(&self, code: &mut Emitter, recorder: &mut Recorder, inst: &Instruction) -> Result<Doubt> {
        let (op, position) = if combines_lanes(inst) { (Op::GroupNonUniformBitwiseOr, 2) } else { (inst.op(), 1) };
        self.matter(code, recorder, (position + 1..inst.operands.len()).map(|operand| inst.id(operand)))?;
        let uint = code.module.uint_type();
        let doubt = self.of(code.module, inst.id(position))?;
        let mut moved = |word: Id| {
            let mut operands = inst.operands.clone();
            operands[position] = word.operand();
            code.value_with(op, uint, operands)
        };
        Ok(doubt.into_iter().map(|word| word.map(&mut moved)).collect())
    }

    fn lane_by_lane(&self, code: &mut Emitter, inst: &Instruction, count: usize) -> Result<Doubt> {
        let mut all = vec![None; count];
        for (id, doubt) in inst.ids().filter_map(|id| Some((id, self.doubts.get(&id)?))) {
            let keeps_lanes = is_by_lane(inst) && doubt.len() == count;
            let mut own = if keeps_lanes { doubt.clone() } else { vec![union(code, doubt.iter().copied()); count] };
            if let Some((condition, keeps_when)) = gate(inst, id) {
                let conditions = code.scalars(condition)?;
                let none = code.uint(0);
                for (word, &condition) in own.iter_mut().zip(conditions.iter().cycle()) {
                    let sides = |word| if keeps_when { [condition, word, none] } else { [condition, none, word] };
                    *word = word.map(|word| code.word(Op::Select, &sides(word)));
                }
            }
            all = all.into_iter().zip(own).map(|(a, b)| union(code, [a, b])).collect();
        }
        Ok(all)
    }
}

/// A mask of the channels that a storage image's format has.
fn image_channels(module: &Module, image: Id) -> u32 {
    let format = module.type_of(image).ok().and_then(|ty| module.global(ty)?.operands.get(6));
    let Some(&Operand::ImageFormat(format)) = format.filter(|format| **format != ImageFormat::Unknown.into()) else {
        return u32::MAX;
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
    kept().unwrap_or(u32::MAX)
}
