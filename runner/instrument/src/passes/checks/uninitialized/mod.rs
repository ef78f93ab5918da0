//! Finds uses of variables, outputs and payloads that nothing has given a value.
//!
//! Their scalars are tainted until they are written. Copies and swizzles pass that taint on, and any other use is a site.

mod outputs;
mod payload;
mod variables;

use foldhash::{HashMap, HashSet};

use self::outputs::FinalStores;
use self::payload::is_payload;
pub(crate) use self::payload::mark_payloads;
use self::variables::{
    MAX_VALUE_SCALARS, RULES, Unset, can_be_unset, is_local, is_out_argument, is_undefined, large_copy, possibly_unset,
};
use crate::analysis::{Effect, Kind, MemoryAccess, Place, is_move, only_computes, scalars_in};
use crate::ir::spirv::{Op, StorageClass};
use crate::ir::{Emitter, Function, Id, Instruction, Module};
use crate::model::{Access, Check, Result};
use crate::record::{Recorder, SiteId};
use crate::rewrite::{Progress, Work, walk};
use crate::taint::{
    DeferredFaults, Sinks, Taint, Tracker, is_any_tainted, is_tainted, label_for, lanes_kept, tainted_copy,
};

struct Checker {
    tracker: Tracker,
    /// The variables that have no shadow though they may be unset, each with the reason.
    untracked: HashMap<Id, String>,
    from_workgroup_memory: HashSet<Id>,
    final_stores: FinalStores,
    faults: DeferredFaults,
    /// The variable that each tainted value has come from, if that has a name.
    origins: HashMap<Id, String>,
    /// Operands of the present instruction, each with the copy that is to take its place.
    replacements: Vec<(Id, Id)>,
}

pub(crate) fn run(work: &mut Work) -> Result<Progress> {
    if work.options.variables_start_at_zero {
        return Ok(Progress::Unchanged);
    }
    let Unset { tracked, untracked, from_workgroup_memory } = possibly_unset(work)?;
    let has_undefined = work.module.globals().iter().chain(work.instructions()).any(|inst| inst.op() == Op::Undef);
    if tracked.is_empty() && untracked.is_empty() && !has_undefined {
        return Ok(Progress::Unchanged);
    }
    let globals: Vec<Id> = work.module.variables().map(|(id, _)| id).filter(|id| tracked.contains(id)).collect();
    let mut checker = Checker {
        final_stores: FinalStores::of(work)?,
        tracker: Tracker::new(work, RULES, tracked)?,
        untracked,
        from_workgroup_memory,
        faults: DeferredFaults::default(),
        origins: HashMap::default(),
        replacements: Vec::new(),
    };
    let progress = walk::rewrite(work, |code, recorder, place| checker.visit(code, recorder, place))?;
    let locals_of = |function: &Function| {
        let variables = function.body.iter().filter(|inst| inst.op() == Op::Variable);
        variables.filter_map(|inst| Some((inst.result_id?, inst.lacks_initializer()))).collect::<Vec<_>>()
    };
    for (function, locals) in work.functions().into_iter().map(|it| (it.id, locals_of(it))).collect::<Vec<_>>() {
        work.prepend(function, |code, _| {
            locals
                .into_iter()
                .try_for_each(|(local, starts_unset)| checker.tracker.shadows.fill(code, local, starts_unset))
        })?;
    }
    for entry in work.entries.clone() {
        work.prepend(entry.function, |code, _| {
            globals.iter().try_for_each(|&global| {
                let starts_unset = code.module.global(global).is_some_and(Instruction::lacks_initializer);
                checker.tracker.shadows.fill(code, global, starts_unset)
            })
        })?;
    }
    Ok(progress)
}

/// The taint of `value` if it is an `OpUndef` that is small enough to follow.
fn taint_of_undefined(code: &mut Emitter, place: &Place, value: Id) -> Result<Option<Taint>> {
    if !is_undefined(code.module, place.scope, value) {
        return Ok(None);
    }
    let count = scalars_in(code.module, value)?;
    Ok((count <= MAX_VALUE_SCALARS).then(|| vec![Some(code.uint(1)); count as usize]))
}

fn is_wholly_unset(code: &mut Emitter, taint: &Taint) -> Id {
    let scalars: Vec<Id> = taint.iter().map(|&label| is_tainted(code, label)).collect();
    code.all(&scalars)
}

/// A value with nothing set is reported where it leaves its function. Only a partly set one is followed further.
fn unless_wholly_unset(code: &mut Emitter, taint: &Taint) -> Result<Taint> {
    let is_reported = is_wholly_unset(code, taint);
    let is_followed = code.test(Op::LogicalNot, &[is_reported]);
    let kept = |label: &Option<Id>| {
        label.filter(|_| taint.len() > 1).map(|it| code.value_or_zero(is_followed, it)).transpose()
    };
    taint.iter().map(kept).collect()
}

impl Checker {
    fn visit(&mut self, code: &mut Emitter, recorder: &mut Recorder, place: &Place) -> Result<Progress> {
        let inst = place.inst;
        let mut sinks = self.tracker.cross_edges(code, place)?;
        self.faults.advance(code, recorder, place)?;
        let effect = place.effect(code.module)?;
        let undefined = self.taint_undefined_operands(code, place)?;
        self.note_untracked(code.module, recorder, place, &effect);
        match &effect {
            Effect::Tracked(access) if access.kind == Kind::Write => self.store(code, recorder, place, access)?,
            Effect::Tracked(access) => self.load(code, recorder, place, access)?,
            _ if !undefined.is_empty() && (inst.is_merge() || inst.op() == Op::BranchConditional) => {
                sinks.extend(&undefined)
            }
            _ if is_move(inst) => sinks.extend(self.rearrange(code, place)?),
            _ if matches!(inst.op(), Op::FunctionCall | Op::ReturnValue) => {
                sinks.extend(self.leave_function(code, recorder, place, &effect)?)
            }
            _ => sinks.extend(self.tracker.advance(code, recorder, place, &effect)?),
        }
        self.check_uses(code, recorder, place, &sinks)?;
        undefined.into_iter().for_each(|value| self.tracker.set_taint(value, Taint::new()));

        // After a branch on an undefined value, a driver may drop the code that writes the record.
        if matches!(inst.op(), Op::BranchConditional | Op::Switch) && is_undefined(code.module, place.scope, inst.id(0))
        {
            let ty = code.module.type_of(inst.id(0))?;
            self.replacements.push((inst.id(0), code.module.zero(ty)));
        }
        let is_call = inst.op() == Op::FunctionCall;
        if self.replacements.is_empty() && !is_call {
            return Ok(Progress::Unchanged);
        }
        let replacements = std::mem::take(&mut self.replacements);
        let mut changed = inst.clone();
        changed.replace_ids(|id| replacements.iter().find(|&&(own, _)| own == id).map_or(id, |&(_, copy)| copy));
        code.push(changed);
        if is_call {
            self.tracker.return_from(code, inst)?;
        }
        Ok(Progress::Changed)
    }

    /// Taints the `OpUndef`s that the instruction at `place` uses, and gives them. slangc puts one in place of a variable
    /// that is never set, and compilers return one from a function that comes to its end without a value.
    fn taint_undefined_operands(&mut self, code: &mut Emitter, place: &Place) -> Result<Vec<Id>> {
        let (body, position) = (place.scope.body, place.position);
        // No code may stand between a merge instruction and its branch.
        let follows_a_merge = position.checked_sub(1).is_some_and(|before| body[before].is_merge());
        let user = body.get(position + 1).filter(|_| place.inst.is_merge()).unwrap_or(place.inst);
        // Optimisers start a composite from one, and fill it in.
        let only_copies = user.op() == Op::Phi || is_move(user);
        let is_undefined_data =
            |&id: &Id| is_undefined(code.module, place.scope, id) && scalars_in(code.module, id).is_ok();
        let undefined: Vec<Id> = user.ids().filter(is_undefined_data).collect();
        let is_reached = || place.scope.dominators().dominates(0, place.scope.flow().block_at(position));
        if undefined.is_empty() || follows_a_merge || only_copies || !is_reached() {
            return Ok(Vec::new());
        }
        for &value in &undefined {
            self.tracker.set_taint(value, taint_of_undefined(code, place, value)?.unwrap_or_default());
        }
        Ok(self.tracker.tainted(undefined))
    }

    /// For a call or a return. It gives the tainted values that are passed.
    fn leave_function(
        &mut self,
        code: &mut Emitter,
        recorder: &mut Recorder,
        place: &Place,
        effect: &Effect,
    ) -> Result<Sinks> {
        for argument in place.inst.ids().filter(|_| place.inst.op() == Op::FunctionCall) {
            if is_out_argument(code.module, place.scope, argument) {
                self.tracker.shadows.fill(code, argument, true)?;
            }
        }
        let passed = self.tracker.tainted(place.inst.ids());
        let own: Vec<(Id, Taint)> =
            passed.iter().filter_map(|&id| Some((id, self.tracker.taint_of(id)?.clone()))).collect();
        for (id, taint) in &own {
            self.tracker.set_taint(*id, unless_wholly_unset(code, taint)?);
        }
        self.tracker.advance(code, recorder, place, effect)?;
        own.into_iter().for_each(|(id, taint)| self.tracker.set_taint(id, taint));
        Ok(passed)
    }

    fn note_untracked(&self, module: &Module, recorder: &mut Recorder, place: &Place, effect: &Effect) {
        let reason = match effect {
            Effect::Tracked(access) => self.untracked.get(&access.pointer.root).cloned(),
            Effect::Untracked(access) => {
                let may_be_unset = |&operand: &Id| match place.pointers.resolve(module, operand) {
                    Ok(pointer) => self.untracked.contains_key(&pointer.root),
                    Err(_) => can_be_unset(module, operand),
                };
                access.operands.iter().any(may_be_unset).then(|| access.reason())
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
        self.check_uses(code, recorder, place, &self.tracker.tainted(inst.ids()))?;
        let has_shadow = self.tracker.shadows.covers(access);
        if let Some(result) = inst.result_id {
            let taint = if is_payload(code.module, access.operand) {
                payload::read_taint(code, recorder, place, access)?
            } else if has_shadow && scalars_in(code.module, result)? <= MAX_VALUE_SCALARS {
                Some(self.tracker.shadows.read(code, recorder, place, access)?)
            } else {
                None
            };
            let name = taint.as_ref().and_then(|_| access.pointer.variable_name(code.module));
            match taint {
                Some(taint) if access.kind == Kind::Read => {
                    self.tracker.set_taint(result, taint);
                    self.origins.extend(name.map(|name| (result, name)));
                }
                Some(taint)
                    if inst.op() != Op::AtomicExchange || !place.scope.users(code.module, result).is_empty() =>
                {
                    let happened = is_any_tainted(code, &taint);
                    let site = self.raise(code, recorder, place, happened)?;
                    recorder.site(site).variable = name;
                    recorder.site(site).may_read_workgroup_memory = true;
                }
                _ => {}
            }
        }
        if has_shadow && access.kind == Kind::AtomicWrite {
            self.tracker.shadows.write(code, recorder, place, access, None)?;
        }
        Ok(())
    }

    fn store(
        &mut self,
        code: &mut Emitter,
        recorder: &mut Recorder,
        place: &Place,
        access: &MemoryAccess,
    ) -> Result<()> {
        let value = place.inst.id(1);
        // An address or a stride is used as an index is.
        let placing = [access.operand].into_iter().chain(access.matrix.map(|matrix| matrix.stride));
        self.check_uses(code, recorder, place, &self.tracker.tainted(placing))?;
        let (is_to_local, is_to_payload) =
            (is_local(code.module, access.operand), is_payload(code.module, access.operand));
        let undefined = taint_of_undefined(code, place, value)?.filter(|_| is_to_local || is_to_payload);
        let taint = undefined.or_else(|| self.tracker.taint_of(value).cloned());
        let is_copied = || [Op::Load, Op::CopyLogical].into_iter().any(|op| place.scope.is_made_by(value, op));
        if is_to_payload && is_copied() && scalars_in(code.module, value)? > MAX_VALUE_SCALARS {
            recorder.add_unchecked(Check::UninitializedRead, place, "over 32 scalars are copied to a payload at once");
        }
        let mut followed = taint.clone().filter(|_| is_to_local);
        match &taint {
            Some(taint) if is_to_payload && place.inst.op() == Op::Store => {
                self.replacements.push((value, payload::with_marks(code, value, &mut taint.iter())?));
            }
            Some(taint) if !is_to_local => {
                let is_final = match access.pointer.class {
                    StorageClass::Output => self.final_stores.has(code.module, place, access),
                    class => !matches!(class, StorageClass::Private | StorageClass::Workgroup),
                };
                let happened = if is_final { is_any_tainted(code, taint) } else { is_wholly_unset(code, taint) };
                // What a later use would report again is not followed.
                followed = (!is_final).then(|| unless_wholly_unset(code, taint)).transpose()?;
                let site = self.raise(code, recorder, place, happened)?;
                self.require_observable_effect(code, recorder, place, site, &[value])?;
            }
            _ => {}
        }
        if let Some((source, target)) = large_copy(code.module, place.scope, place.position) {
            self.tracker.shadows.copy(code, source, target)?;
        } else if self.tracker.shadows.covers(access) {
            self.tracker.shadows.write(code, recorder, place, access, followed.as_ref())?;
        }
        Ok(())
    }

    /// Passes taint through a copy, a swizzle or the like.
    fn rearrange(&mut self, code: &mut Emitter, place: &Place) -> Result<Sinks> {
        let inst = place.inst;
        let result = inst.result_id.unwrap_or(Id::NONE);
        let mut used = self.tracker.tainted(inst.ids());
        if used.is_empty() || scalars_in(code.module, result)? > MAX_VALUE_SCALARS {
            return Ok(Sinks::new());
        }
        let origin = used.iter().find_map(|id| self.origins.get(id)).cloned();
        self.origins.extend(origin.map(|name| (result, name)));
        // Building a vector of a variable uses it; of another vector's parts, it swizzles.
        let builds_a_vector = inst.op() == Op::CompositeConstruct && code.module.components_of(result) > 1;
        used.retain(|&id| {
            builds_a_vector && code.module.components_of(id) == 1 && place.scope.is_made_by(id, Op::Load)
        });
        self.tracker.pass_on(code, inst, &used).map(|()| used)
    }

    /// Makes the instruction at `place` a site, if it uses any tainted value.
    fn check_uses(&mut self, code: &mut Emitter, recorder: &mut Recorder, place: &Place, used: &[Id]) -> Result<()> {
        // They have sites of their own, since a race explains only the values from workgroup memory.
        let (shared, own): (Vec<Id>, Vec<Id>) = used.iter().partition(|id| self.from_workgroup_memory.contains(id));
        [own, shared]
            .iter()
            .filter(|used| !used.is_empty())
            .try_for_each(|used| self.add_use(code, recorder, place, used))
    }

    fn add_use(&mut self, code: &mut Emitter, recorder: &mut Recorder, place: &Place, used: &[Id]) -> Result<()> {
        let mut faults = Vec::new();
        for (id, taint) in used.iter().filter_map(|&id| Some((id, self.tracker.taint_of(id)?))) {
            let mut conditions = vec![match place.inst.op() {
                // These only copy a composite.
                Op::FunctionCall
                | Op::ReturnValue
                | Op::Select
                | Op::VectorExtractDynamic
                | Op::VectorInsertDynamic => is_wholly_unset(code, taint),
                _ => is_any_tainted(code, taint),
            }];
            conditions.extend(lanes_kept(code, place.inst, id)?.map(|lanes| code.any(&lanes)));
            if matches!(place.inst.op(), Op::SetMeshOutputsEXT | Op::EmitMeshTasksEXT) {
                conditions.push(recorder.is_first_in_workgroup(code)?);
            }
            faults.push(code.all(&conditions));
        }
        let happened = code.any(&faults);
        let site = self.raise(code, recorder, place, happened)?;
        self.require_observable_effect(code, recorder, place, site, used)
    }

    fn raise(&mut self, code: &mut Emitter, recorder: &mut Recorder, place: &Place, happened: Id) -> Result<SiteId> {
        let site = recorder.add_site(Check::UninitializedRead, Some(Access::Read), place);
        recorder.site(site).location = place.lines.latest_location();
        self.faults.raise(code, recorder, place, site, &[happened]).map(|()| site)
    }

    /// Makes the site count only if the unset scalars of `used` have an observable effect.
    fn require_observable_effect(
        &mut self,
        code: &mut Emitter,
        recorder: &mut Recorder,
        place: &Place,
        site: SiteId,
        used: &[Id],
    ) -> Result<()> {
        recorder.site(site).may_read_workgroup_memory = used.iter().any(|id| self.from_workgroup_memory.contains(id));
        let mut names = used.iter().map(|value| self.origins.get(value));
        recorder.site(site).variable =
            names.next().flatten().filter(|&first| names.all(|name| name == Some(first))).cloned();
        let passes_on = only_computes(code.module, place.inst)
            || matches!(
                place.inst.op(),
                Op::Store | Op::CooperativeMatrixStoreKHR | Op::ImageWrite | Op::FunctionCall | Op::ReturnValue
            );
        if !passes_on || used.iter().any(|&value| code.module.storage_class(value).is_some()) {
            return Ok(());
        }
        let Some(label) = label_for(code, recorder, place, site) else { return Ok(()) };
        for (value, taint) in used.iter().filter_map(|&id| Some((id, self.tracker.taint_of(id)?))) {
            if self.replacements.iter().all(|&(own, _)| own != value) {
                let lanes: Vec<Id> = taint.iter().map(|&scalar| is_tainted(code, scalar)).collect();
                let copy = code.module.fresh_id();
                code.module.copy_annotations(value, copy);
                tainted_copy(code, recorder, [value, copy], &lanes, label)?;
                self.replacements.push((value, copy));
            }
        }
        Ok(())
    }
}
