//! Following unset values through one instruction at a time, and making a site of each use.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::final_stores::FinalStores;
use super::loop_locals::LoopLocals;
use super::marks::Marked;
use super::mesh::MeshCheck;
use super::outputs::{Output, Role};
use super::patch::marked_patch_outputs;
use super::variables::{MAX_VALUE_SCALARS, RULES, Unset, can_be_unset, is_out_argument, is_undefined};
use crate::analysis::{Effect, Kind, Place, is_move, only_affects_its_result, scalars_in};
use crate::ir::spirv::{ExecutionModel, Op};
use crate::ir::{Id, Instruction, Module};
use crate::model::{Access, Check, Result};
use crate::record::{Builder, Recorder, SiteId};
use crate::rewrite::{Progress, Work, outline_effect};
use crate::taint::{
    DeferredFaults, Sinks, Taint, Tracker, is_any_tainted, is_tainted, label_for, lanes_kept, tainted_copy,
};

pub(super) struct Checker {
    pub tracker: Tracker,
    pub marked: BTreeMap<Id, Marked>,
    pub outputs: Vec<Output>,
    pub patch_outputs: Vec<Id>,
    pub final_stores: FinalStores,
    pub mesh: Option<MeshCheck>,
    /// The variable that each tainted value has come from, if that has a name.
    pub origins: HashMap<Id, String>,
    /// Operands of the present instruction, each with the copy that is to take its place.
    pub replacements: Vec<(Id, Id)>,
    /// The variables that have no shadow though they may be unset, each with the reason.
    untracked: HashMap<Id, String>,
    from_workgroup_memory: HashSet<Id>,
    loop_locals: LoopLocals,
    faults: DeferredFaults,
    /// The function whose return hands the outputs on.
    entry: Option<Id>,
}

/// The taint of `value` if it is an `OpUndef` that is small enough to follow.
fn taint_of_undefined(code: &mut Builder, place: &Place, value: Id) -> Result<Option<Taint>> {
    if !is_undefined(code.module, place.scope, value) {
        return Ok(None);
    }
    let count = scalars_in(code.module, value)?;
    Ok((count <= MAX_VALUE_SCALARS).then(|| vec![Some(code.uint(1)); count as usize]))
}

pub(super) fn is_wholly_unset(code: &mut Builder, taint: &Taint) -> Id {
    let scalars: Vec<Id> = taint.iter().map(|&label| is_tainted(code, label)).collect();
    code.all(&scalars)
}

/// A value with nothing set is reported where it leaves its function. Only a partly set one is followed further.
pub(super) fn unless_wholly_unset(code: &mut Builder, taint: &Taint) -> Result<Taint> {
    let is_reported = is_wholly_unset(code, taint);
    let is_followed = code.test(Op::LogicalNot, &[is_reported]);
    let kept = |label: &Option<Id>| {
        label.filter(|_| taint.len() > 1).map(|it| code.value_or_zero(is_followed, it)).transpose()
    };
    taint.iter().map(kept).collect()
}

fn add_site(recorder: &mut Recorder, place: &Place) -> SiteId {
    let site = recorder.add_site(Check::UninitializedRead, Some(Access::Read), place);
    recorder.site(site).location = place.lines.latest_location();
    site
}

impl Checker {
    pub fn new(work: &mut Work, unset: Unset, outputs: Vec<Output>) -> Result<Self> {
        let Unset { tracked, untracked, from_workgroup_memory, marked } = unset;
        let loop_locals = LoopLocals::of(work, &tracked);
        let mut tracker = Tracker::new(work, RULES, tracked)?;
        let is_mesh = work.is_stage(ExecutionModel::MeshEXT) && !outputs.is_empty();
        Ok(Self {
            mesh: is_mesh.then(|| MeshCheck::new(work, &outputs, &mut tracker.shadows)).transpose()?,
            final_stores: FinalStores::of(work)?,
            patch_outputs: marked_patch_outputs(work),
            entry: work.entries.first().filter(|it| it.model != ExecutionModel::Geometry).map(|entry| entry.function),
            tracker,
            marked,
            outputs,
            untracked,
            from_workgroup_memory,
            loop_locals,
            faults: DeferredFaults::default(),
            origins: HashMap::default(),
            replacements: Vec::new(),
        })
    }

    pub fn visit(&mut self, code: &mut Builder, place: &Place) -> Result<Progress> {
        let inst = place.inst;
        let mut sinks = self.tracker.cross_edges(code, place)?;
        self.faults.advance(code, place)?;
        let effect = place.effect(code.module)?;
        let undefined = self.taint_undefined_operands(code, place)?;
        self.note_untracked(code.module, code.recorder, place, &effect);
        self.at_landmark(code, place)?;
        let mut progress = Progress::Unchanged;
        match &effect {
            Effect::Tracked(access) if access.kind == Kind::Write => self.store(code, place, access)?,
            Effect::Tracked(access) => progress = self.load(code, place, access)?,
            _ if !undefined.is_empty() && (inst.is_merge() || inst.op() == Op::BranchConditional) => {
                sinks.extend(&undefined)
            }
            _ if is_move(inst) => sinks.extend(self.rearrange(code, place)?),
            _ if matches!(inst.op(), Op::FunctionCall | Op::ReturnValue) => {
                sinks.extend(self.leave_function(code, place, &effect)?)
            }
            _ => sinks.extend(self.tracker.advance(code, place, &effect)?),
        }
        self.check_uses(code, place, &sinks)?;
        undefined.into_iter().for_each(|value| self.tracker.set_taint(value, Taint::new()));

        // After a branch on an undefined value, a driver may drop the code that writes the record.
        if matches!(inst.op(), Op::BranchConditional | Op::Switch) && is_undefined(code.module, place.scope, inst.id(0))
        {
            let ty = code.module.type_of(inst.id(0))?;
            self.replacements.push((inst.id(0), code.module.zero(ty)));
        }
        let is_call = inst.op() == Op::FunctionCall;
        if self.replacements.is_empty() && !is_call {
            return Ok(progress);
        }
        self.emit(code, inst);
        if is_call {
            self.tracker.return_from(code, inst)?;
        }
        Ok(Progress::Changed)
    }

    /// Emits the present instruction, with its operands replaced.
    pub fn emit(&mut self, code: &mut Builder, inst: &Instruction) {
        let replacements = std::mem::take(&mut self.replacements);
        let mut changed = inst.clone();
        changed.replace_ids(|id| replacements.iter().find(|&&(own, _)| own == id).map_or(id, |&(_, copy)| copy));
        code.push(changed);
    }

    /// Emits what belongs at the top of a loop, at a mesh's counts, at an emitted vertex, and at the end of an invocation.
    fn at_landmark(&mut self, code: &mut Builder, place: &Place) -> Result<()> {
        let (here, shadows) = ((place.scope.id, place.position), &self.tracker.shadows);
        match (place.inst.op(), &mut self.mesh) {
            (Op::LoopMerge, _) if self.loop_locals.uncertain.contains(&here) => {
                let reason =
                    "with no source, a variable that the loop declares keeps its value from one iteration to the next";
                code.recorder.add_unchecked(Check::UninitializedRead, place, reason);
                Ok(())
            }
            (Op::LoopMerge, _) => {
                let mut declared = self.loop_locals.declared.get(&here).into_iter().flatten();
                declared.try_for_each(|&variable| shadows.fill(code, variable, true))
            }
            (Op::SetMeshOutputsEXT, Some(mesh)) => mesh.note_counts(code, place, shadows),
            (Op::EmitVertex, _) => {
                self.check_outputs(code, place)?;
                // They have no values for the next vertex.
                self.outputs.iter().try_for_each(|output| self.tracker.shadows.fill(code, output.variable, true))
            }
            (Op::Return, None) if self.entry == Some(place.scope.id) => self.check_outputs(code, place),
            _ => Ok(()),
        }
    }

    fn check_outputs(&self, code: &mut Builder, place: &Place) -> Result<()> {
        let shadows = &self.tracker.shadows;
        for output in self.outputs.iter().filter(|output| shadows.has(output.variable) && !output.scalars.is_empty()) {
            if output.role == Role::Varying {
                outline_effect(code, [], |code, _| output.mark_unset_scalars(code, shadows, None))?;
                continue;
            }
            let site = add_site(code.recorder, place);
            code.recorder.site(site).variable = output.name(code.module);
            code.recorder.site(site).is_unset_output = true;
            let is_unset = output.is_unset(code, shadows, None)?;
            code.report_if(is_unset, site)?;
        }
        Ok(())
    }

    /// Taints the `OpUndef`s that the instruction at `place` uses, and gives them. slangc puts one in place of a variable
    /// that is never set, and compilers return one from a function that comes to its end without a value.
    fn taint_undefined_operands(&mut self, code: &mut Builder, place: &Place) -> Result<Vec<Id>> {
        // Optimisers start a composite from one, and fill it in.
        let Some(user) = place.next_to_run().filter(|user| user.op() != Op::Phi && !is_move(user)) else {
            return Ok(Vec::new());
        };
        let is_undefined_data =
            |&id: &Id| is_undefined(code.module, place.scope, id) && scalars_in(code.module, id).is_ok();
        let undefined: Vec<Id> = user.ids().filter(is_undefined_data).collect();
        let is_reached = || place.scope.dominators().dominates(0, place.scope.flow().block_at(place.position));
        if undefined.is_empty() || !is_reached() {
            return Ok(Vec::new());
        }
        for &value in &undefined {
            self.tracker.set_taint(value, taint_of_undefined(code, place, value)?.unwrap_or_default());
        }
        Ok(self.tracker.tainted(undefined))
    }

    /// For a call or a return. It gives the tainted values that are passed.
    fn leave_function(&mut self, code: &mut Builder, place: &Place, effect: &Effect) -> Result<Sinks> {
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
        self.tracker.advance(code, place, effect)?;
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

    /// Passes taint through a copy, a swizzle or the like.
    fn rearrange(&mut self, code: &mut Builder, place: &Place) -> Result<Sinks> {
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
    pub fn check_uses(&mut self, code: &mut Builder, place: &Place, used: &[Id]) -> Result<()> {
        // They have sites of their own, since a race explains only the values from workgroup memory.
        let (shared, own): (Vec<Id>, Vec<Id>) = used.iter().partition(|id| self.from_workgroup_memory.contains(id));
        [own, shared].iter().filter(|used| !used.is_empty()).try_for_each(|used| self.add_use(code, place, used))
    }

    fn add_use(&mut self, code: &mut Builder, place: &Place, used: &[Id]) -> Result<()> {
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
                conditions.push(code.is_first_in_workgroup()?);
            }
            faults.push(code.all(&conditions));
        }
        let happened = code.any(&faults);
        let site = self.raise(code, place, happened)?;
        self.require_observable_effect(code, place, site, used)
    }

    pub fn raise(&mut self, code: &mut Builder, place: &Place, happened: Id) -> Result<SiteId> {
        let site = add_site(code.recorder, place);
        self.faults.raise(code, place, site, &[happened]).map(|()| site)
    }

    /// Notes that the site's value may have come from there.
    pub fn note_workgroup_memory(&self, recorder: &mut Recorder, site: SiteId) {
        recorder.site(site).may_read_workgroup_memory = true;
        recorder.site(site).is_approximate = self.marked.values().any(|&marked| marked == Marked::WorkgroupMemory);
    }

    /// Makes the site count only if the unset scalars of `used` have an observable effect.
    pub fn require_observable_effect(
        &mut self,
        code: &mut Builder,
        place: &Place,
        site: SiteId,
        used: &[Id],
    ) -> Result<()> {
        if used.iter().any(|id| self.from_workgroup_memory.contains(id)) {
            self.note_workgroup_memory(code.recorder, site);
        }
        let mut names = used.iter().map(|value| self.origins.get(value));
        code.recorder.site(site).variable =
            names.next().flatten().filter(|&first| names.all(|name| name == Some(first))).cloned();
        let passes_on = only_affects_its_result(code.module, place.inst)
            || matches!(
                place.inst.op(),
                Op::Store | Op::CooperativeMatrixStoreKHR | Op::ImageWrite | Op::FunctionCall | Op::ReturnValue
            );
        if !passes_on || used.iter().any(|&value| code.module.storage_class(value).is_some()) {
            return Ok(());
        }
        let Some(label) = label_for(code, place, site) else { return Ok(()) };
        for (value, taint) in used.iter().filter_map(|&id| Some((id, self.tracker.taint_of(id)?))) {
            if self.replacements.iter().all(|&(own, _)| own != value) {
                let lanes: Vec<Id> = taint.iter().map(|&scalar| is_tainted(code, scalar)).collect();
                let copy = code.module.fresh_id();
                code.module.copy_annotations(value, copy);
                tainted_copy(code, [value, copy], &lanes, label)?;
                self.replacements.push((value, copy));
            }
        }
        Ok(())
    }
}
