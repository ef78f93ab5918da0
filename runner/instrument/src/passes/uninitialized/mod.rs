//! Finds uses of local variables, workgroup variables and payloads that nothing has given a value.
//!
//! A loaded value carries a mask with a bit for each of its scalars that is unset. Copies and
//! swizzles pass the mask on, and it is looked at where the value is used.

mod locals;
mod payload;
mod position;
mod shadow;

use foldhash::HashMap;

pub(super) use self::locals::obstacles_of_globals;
use self::locals::{Unset, can_be_unset, is_move, is_out_argument, is_undefined, possibly_unset};
use self::payload::is_payload;
pub(super) use self::payload::mark_payloads;
use self::shadow::Shadows;

use super::cells::{Grain, Part, scalar_count, scalars_in};
use super::effect::{Effect, Kind, MemoryAccess};
use super::faults::Faults;
use super::follow::{Seeds, only_computes};
use super::{Place, Progress, Work, walk};
use crate::ir::spirv::{Op, StorageClass};
use crate::ir::{Emitter, Id, Instruction, Module};
use crate::recorder::{Recorder, SiteId};
use crate::{Access, Check, Result};

/// The most scalars that a mask covers. A larger value counts as set.
const MASK_BITS: u32 = 32;

fn ones(count: u32) -> u32 {
    u32::MAX.checked_shr(MASK_BITS.saturating_sub(count)).unwrap_or(0)
}

/// Some bits of an operand's mask, and where they go in the result's.
struct Piece {
    operand: Id,
    from: u32,
    count: u32,
    to: u32,
}

struct Tracker {
    shadows: Shadows,
    /// The variables that have no shadow though they may be unset, each with the reason.
    given_up: HashMap<Id, String>,
    masks: HashMap<Id, Id>,
    faults: Faults,
    /// The variable that each masked value has come from, if that has a name.
    origins: HashMap<Id, String>,
    /// The operands of the present instruction that are followed, each with the copy that is to take its place.
    copies: Vec<(Id, Id)>,
}

pub(super) fn run(work: &mut Work) -> Result<Progress> {
    if work.options.variables_start_at_zero {
        return Ok(Progress::Unchanged);
    }
    let Unset { tracked, given_up } = possibly_unset(work)?;
    let has_undefined = work.module.globals().iter().chain(work.instructions()).any(|inst| inst.op() == Op::Undef);
    if tracked.is_empty() && given_up.is_empty() && !has_undefined {
        return Ok(Progress::Unchanged);
    }
    let parameters: HashMap<Id, Vec<Id>> = work
        .functions()
        .into_iter()
        .map(|function| (function.id, function.parameters.iter().filter_map(|parameter| parameter.result_id).collect()))
        .collect();
    let mut tracker = Tracker {
        shadows: Shadows::new(&mut work.module, &tracked)?,
        given_up,
        masks: HashMap::default(),
        faults: Faults::default(),
        origins: HashMap::default(),
        copies: Vec::new(),
    };
    let progress = walk::rewrite(work, |code, recorder, place| {
        tracker.faults.follow(code, recorder, place)?;
        match place.inst.op() {
            _ if code.module.is_debug_info(place.inst) => {}
            Op::FunctionCall => {
                return tracker.call(code, recorder, place, parameters.get(&place.inst.id(0)).map_or(&[], |own| own));
            }
            _ => tracker.visit(code, recorder, place)?,
        }
        if tracker.copies.is_empty() {
            return Ok(Progress::Unchanged);
        }
        code.push(tracker.with_copies(place.inst));
        Ok(Progress::Changed)
    })?;
    let locals = |function: &crate::ir::Function| {
        function.body.iter().filter(|inst| inst.op() == Op::Variable).cloned().collect::<Vec<_>>()
    };
    for (function, locals) in
        work.functions().into_iter().map(|function| (function.id, locals(function))).collect::<Vec<_>>()
    {
        work.prepend(function, |code, _| {
            locals.iter().try_for_each(|local| {
                tracker.shadows.reset(code, local.result_id.unwrap_or(Id::NONE), local.operands.len() < 2)
            })
        })?;
    }
    Ok(progress)
}

impl Tracker {
    fn visit(&mut self, code: &mut Emitter, recorder: &mut Recorder, place: &Place) -> Result<()> {
        let inst = place.inst;
        let touches_variables = inst.ids().any(|id| can_be_unset(code.module, id));
        let is_of_memory = touches_variables || matches!(inst.op(), Op::Store | Op::CooperativeMatrixStoreKHR);
        let effect = if is_of_memory { place.effect(code.module)? } else { Effect::None };
        self.name_what_is_given_up(code.module, recorder, place, &effect);
        let tracked = if let Effect::Tracked(access) = &effect { Some(access) } else { None };
        match tracked {
            Some(access) if access.kind == Kind::Write => self.store(code, recorder, place, access),
            Some(access) => self.load(code, recorder, place, access),
            None if inst.op() == Op::Phi => {
                self.open_phi(code, place);
                Ok(())
            }
            None if inst.op() == Op::ReturnValue && is_undefined(code.module, place.scope, inst.id(0)) => {
                self.fall_off(code, recorder, place)
            }
            None if !inst.ids().any(|id| self.masks.contains_key(&id)) => Ok(()),
            None if is_move(inst) => self.rearrange(code, recorder, place),
            // A branch's code has to stand before its merge instruction.
            None if matches!(inst.op(), Op::BranchConditional | Op::Switch)
                && place.position > 0
                && place.scope.body[place.position - 1].is_merge() =>
            {
                Ok(())
            }
            None => self.use_operands(code, recorder, place, inst.ids()),
        }?;
        match place.scope.body.get(place.position + 1).filter(|_| inst.is_merge()) {
            Some(branch) => self.use_operands(code, recorder, place, branch.ids()),
            None => Ok(()),
        }
    }

    fn with_copies(&mut self, inst: &Instruction) -> Instruction {
        let copies = std::mem::take(&mut self.copies);
        let mut inst = inst.clone();
        inst.replace_ids(|id| copies.iter().find(|&&(own, _)| own == id).map_or(id, |&(_, copy)| copy));
        inst
    }

    /// Compilers return an undefined value from a function that comes to its end without one.
    fn fall_off(&mut self, code: &mut Emitter, recorder: &mut Recorder, place: &Place) -> Result<()> {
        let value = place.inst.id(0);
        let count = scalars_in(code.module, value)?;
        let flow = place.scope.flow();
        let is_reached = place.scope.dominators().dominates(0, flow.block_at(place.position));
        if is_reached && count <= MASK_BITS {
            self.masks.insert(value, code.uint(ones(count)));
            self.use_operands(code, recorder, place, [value].into_iter())?;
            self.masks.remove(&value);
        }
        Ok(())
    }

    fn name_what_is_given_up(&self, module: &Module, recorder: &mut Recorder, place: &Place, effect: &Effect) {
        let reason = match effect {
            Effect::Tracked(access) => self.given_up.get(&access.pointer.root).cloned(),
            Effect::Untracked(untracked) => {
                let is_given_up = |&operand: &Id| match place.pointers.resolve(module, operand) {
                    Ok(pointer) => self.given_up.contains_key(&pointer.root),
                    Err(_) => can_be_unset(module, operand),
                };
                untracked.operands.iter().any(is_given_up).then(|| untracked.reason())
            }
            Effect::None => None,
        };
        reason.iter().for_each(|reason| recorder.add_unchecked(Check::UninitializedRead, place, reason));
    }

    /// For a load or an atomic.
    fn load(
        &mut self,
        code: &mut Emitter,
        recorder: &mut Recorder,
        place: &Place,
        access: &MemoryAccess,
    ) -> Result<()> {
        let inst = place.inst;
        self.use_operands(code, recorder, place, inst.ids())?;
        if let Some(result) = inst.result_id
            && let Some(mask) = self.read_mask(code, recorder, place, access)?
        {
            if access.kind == Kind::Read {
                self.masks.insert(result, mask);
                self.origins.extend(access.pointer.variable_name(code.module).map(|name| (result, name)));
            } else if inst.op() != Op::AtomicExchange || !place.scope.users(code.module, result).is_empty() {
                let lanes = vec![code.test_with(Op::INotEqual, mask, 0)];
                let site = self.raise(code, recorder, place, lanes)?;
                recorder.site(site).variable = access.pointer.variable_name(code.module);
            }
        }
        if access.kind == Kind::AtomicWrite {
            self.shadows.write(code, recorder, place, access, None)?;
        }
        Ok(())
    }

    fn read_mask(
        &self,
        code: &mut Emitter,
        recorder: &mut Recorder,
        place: &Place,
        access: &MemoryAccess,
    ) -> Result<Option<Id>> {
        match is_payload(code.module, access.operand) {
            true => payload::read_mask(code, recorder, place, access),
            false => self.shadows.read(code, recorder, place, access),
        }
    }

    /// Chooses among the masks as a phi does among its values. One from a later block has none yet.
    fn open_phi(&mut self, code: &mut Emitter, place: &Place) {
        let inst = place.inst;
        if !inst.ids().any(|id| self.masks.contains_key(&id)) {
            return;
        }
        let uint = code.module.uint_type();
        let set = code.uint(0);
        let ids = inst.ids().collect::<Vec<_>>();
        let incoming: Vec<Id> = ids
            .as_chunks()
            .0
            .iter()
            .flat_map(|&[value, from]| [self.masks.get(&value).copied().unwrap_or(set), from])
            .collect();
        self.masks.insert(inst.result_id.unwrap_or(Id::NONE), code.value(Op::Phi, uint, &incoming));
    }

    fn store(
        &mut self,
        code: &mut Emitter,
        recorder: &mut Recorder,
        place: &Place,
        access: &MemoryAccess,
    ) -> Result<()> {
        let value = place.inst.id(1);
        let pointer = &access.pointer;
        // An address or a stride is used as an index is.
        let placing = [access.operand].into_iter().chain(access.matrix.map(|matrix| matrix.stride));
        self.use_operands(code, recorder, place, placing)?;
        let count = scalars_in(code.module, value)?;
        let mut mask = self.masks.get(&value).copied();
        let is_to_payload = is_payload(code.module, access.operand);
        if is_undefined(code.module, place.scope, value)
            && count <= MASK_BITS
            && (pointer.class == StorageClass::Function || is_to_payload)
        {
            mask = Some(code.uint(ones(count)));
        }
        let is_copied = place.scope.is_made_by(value, Op::Load) || place.scope.is_made_by(value, Op::CopyLogical);
        if is_to_payload && is_copied && count > MASK_BITS {
            recorder.add_unchecked(Check::UninitializedRead, place, "over 32 scalars are copied to a payload at once");
        }
        if let Some(mask) = mask.filter(|_| is_to_payload && place.inst.op() == Op::Store) {
            self.copies.push((value, payload::with_marks(code, value, mask, &mut 0)?));
            return Ok(());
        }
        if let Some(mask) = mask.filter(|_| pointer.class != StorageClass::Function) {
            // Beyond the function the mask is lost. Only a value with nothing set is surely a fault, or a position with anything unset.
            let lanes = vec![match position::is_set_for_good(code.module, place)? {
                true => code.test_with(Op::INotEqual, mask, 0),
                false => code.test_with(Op::IEqual, mask, ones(count)),
            }];
            let site = self.raise(code, recorder, place, lanes)?;
            self.follow(code, recorder, place, site, &[(value, mask)])?;
        }
        self.shadows.write(code, recorder, place, access, mask)
    }

    fn raise(&mut self, code: &mut Emitter, recorder: &mut Recorder, place: &Place, lanes: Vec<Id>) -> Result<SiteId> {
        let site = recorder.add_site(Check::UninitializedRead, Some(Access::Read), place);
        recorder.site(site).location = place.lines.latest_location();
        self.faults.raise(code, recorder, place, site, lanes).map(|()| site)
    }

    /// Makes the site count only if something comes of the unset scalars of `used`, which are values with their masks.
    fn follow(
        &mut self,
        code: &mut Emitter,
        recorder: &mut Recorder,
        place: &Place,
        site: SiteId,
        used: &[(Id, Id)],
    ) -> Result<()> {
        let mut names = used.iter().map(|(value, _)| self.origins.get(value));
        recorder.site(site).variable =
            names.next().flatten().filter(|&first| names.all(|name| name == Some(first))).cloned();
        let passes_on = only_computes(code.module, place.inst)
            || matches!(
                place.inst.op(),
                Op::Store | Op::CooperativeMatrixStoreKHR | Op::ImageWrite | Op::FunctionCall | Op::ReturnValue
            );
        if !passes_on || used.iter().any(|&(value, _)| code.module.storage_class(value).is_some()) {
            return Ok(());
        }
        let Some(bit) = Seeds::bit_for(code, recorder, place, site) else { return Ok(()) };
        for &(value, mask) in used {
            if self.copies.iter().any(|&(own, _)| own == value) {
                continue;
            }
            let count = scalars_in(code.module, value)?.min(MASK_BITS);
            let is_unset = |scalar: u32| {
                let own = code.word_with(Op::BitwiseAnd, mask, 1 << scalar);
                code.test_with(Op::INotEqual, own, 0)
            };
            let lanes: Vec<Id> = (0..count).map(is_unset).collect();
            let copy = code.module.fresh_id();
            code.module.copy_annotations(value, copy);
            recorder.seeds.sow(code, value, copy, bit, &lanes)?;
            self.copies.push((value, copy));
        }
        Ok(())
    }

    fn use_operands(
        &mut self,
        code: &mut Emitter,
        recorder: &mut Recorder,
        place: &Place,
        ids: impl Iterator<Item = Id>,
    ) -> Result<()> {
        let mut lanes = Vec::new();
        let used: Vec<(Id, Id)> = ids.filter_map(|id| Some((id, *self.masks.get(&id)?))).collect();
        for &(id, mask) in &used {
            let count = scalars_in(code.module, id)?;
            let unset = match place.inst.op() {
                // These copy a composite to where its mask is lost.
                Op::FunctionCall
                | Op::ReturnValue
                | Op::Select
                | Op::VectorExtractDynamic
                | Op::VectorInsertDynamic => code.test_with(Op::IEqual, mask, ones(count)),
                _ => code.test_with(Op::INotEqual, mask, 0),
            };
            lanes.extend(Faults::kept(code, place, id, vec![unset])?);
        }
        if lanes.is_empty() {
            return Ok(());
        }
        let lanes = vec![code.any(&lanes)];
        let site = self.raise(code, recorder, place, lanes)?;
        self.follow(code, recorder, place, site, &used)
    }

    /// Gives the result of a copy, a swizzle or the like the bits of its operands' masks.
    fn rearrange(&mut self, code: &mut Emitter, recorder: &mut Recorder, place: &Place) -> Result<()> {
        let inst = place.inst;
        let module = &*code.module;
        let result = inst.result_id.unwrap_or(Id::NONE);
        let ty = inst.result_type.unwrap_or(Id::NONE);
        let total = scalar_count(module, ty)?;
        let literals = (0..inst.operands.len()).filter_map(|operand| inst.literal(operand));
        let mut pieces = Vec::new();
        let mut used = Vec::new();
        match inst.op() {
            _ if total > MASK_BITS => return Ok(()),
            Op::CompositeExtract => {
                let (from, _) = Grain::Scalars.pick(module, Part::whole(module.type_of(inst.id(0))?), literals)?;
                pieces.push(Piece { operand: inst.id(0), from, count: total, to: 0 });
            }
            Op::CompositeInsert => {
                let start = Grain::Scalars.pick(module, Part::whole(ty), literals)?.0.min(total);
                let count = scalars_in(module, inst.id(0))?;
                let end = start.saturating_add(count).min(total);
                pieces.extend([
                    Piece { operand: inst.id(1), from: 0, count: start, to: 0 },
                    Piece { operand: inst.id(0), from: 0, count, to: start },
                    Piece { operand: inst.id(1), from: end, count: total - end, to: end },
                ]);
            }
            Op::VectorShuffle => {
                let first = scalars_in(module, inst.id(0))?;
                pieces.extend(literals.zip(0..).map(|(from, to)| {
                    let (operand, from) = if from < first { (inst.id(0), from) } else { (inst.id(1), from - first) };
                    Piece { operand, from, count: 1, to }
                }));
            }
            _ => {
                let mut next = 0_u32;
                for id in inst.ids() {
                    let count = scalars_in(module, id)?;
                    // Building a vector of a variable uses it; of another vector's parts, it swizzles.
                    if inst.op() == Op::CompositeConstruct
                        && module.components_of(result) > 1
                        && count == 1
                        && place.scope.is_made_by(id, Op::Load)
                    {
                        used.push(id);
                    } else {
                        pieces.push(Piece { operand: id, from: 0, count, to: next });
                    }
                    next = next.saturating_add(count);
                }
            }
        }
        let mut combined = None;
        for Piece { operand, from, count, to } in pieces {
            let Some(&mask) = self.masks.get(&operand).filter(|_| count > 0 && from.max(to) < MASK_BITS) else {
                continue;
            };
            let low = code.word_with(Op::ShiftRightLogical, mask, from);
            let bits = code.word_with(Op::BitwiseAnd, low, ones(count));
            let placed = code.word_with(Op::ShiftLeftLogical, bits, to);
            combined = Some(combined.map_or(placed, |others| code.word(Op::BitwiseOr, &[others, placed])));
        }
        self.masks.extend(combined.map(|mask| (result, mask)));
        let origin = inst.ids().find_map(|id| self.origins.get(&id)).cloned();
        self.origins.extend(origin.map(|name| (result, name)));
        self.use_operands(code, recorder, place, used.into_iter())
    }

    /// A pointer parameter has a shadow of its own, which is copied in and out.
    fn call(
        &mut self,
        code: &mut Emitter,
        recorder: &mut Recorder,
        place: &Place,
        parameters: &[Id],
    ) -> Result<Progress> {
        self.use_operands(code, recorder, place, place.inst.ids())?;
        let pairs: Vec<(Id, Id)> = place.inst.ids().skip(1).zip(parameters.iter().copied()).collect();
        for &(argument, parameter) in &pairs {
            if is_out_argument(code.module, place.scope, argument) {
                self.shadows.reset(code, argument, true)?;
            }
            self.shadows.copy(code, argument, parameter)?;
        }
        code.push(self.with_copies(place.inst));
        pairs.iter().try_for_each(|&(argument, parameter)| self.shadows.copy(code, parameter, argument))?;
        Ok(Progress::Changed)
    }
}
