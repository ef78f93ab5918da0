//! Carrying taint through a shader, one instruction at a time.

use foldhash::{HashMap, HashSet};

use super::graph::{Rules, parameters_of};
use super::shadows::{Shadows, is_shadowed_variable};
use super::transfer::{Taint, lane_selectors, transfer};
use crate::analysis::{Effect, Kind, Place, is_shader_variable};
use crate::ir::spirv::{ExecutionModel, Op};
use crate::ir::{Id, Instruction, targets};
use crate::model::Result;
use crate::record::Builder;
use crate::rewrite::Work;

/// The tainted operands whose taint goes no further than one instruction.
pub(crate) type Sinks = Vec<Id>;

/// For each instruction, a pass calls [`Self::cross_edges`] and then [`Self::advance`]. After a call it also
/// calls [`Self::return_from`].
pub(crate) struct Tracker {
    pub shadows: Shadows,
    /// By value. Each has a label for at least one scalar.
    taints: HashMap<Id, Taint>,
    rules: Rules,
    reached: HashSet<Id>,
    parameters: HashMap<Id, Vec<Id>>,
    /// Phis and parameters, whose taint can be loaded only after a block's last phi or variable.
    arriving: Vec<Id>,
}

impl Tracker {
    /// `reached` is what the [graph](super::graph::Graph) leads to.
    pub fn new(work: &mut Work, rules: Rules, reached: HashSet<Id>) -> Result<Self> {
        let module = &work.module;
        let mut owners: Vec<Id> =
            module.variables().map(|(id, _)| id).filter(|&id| is_shadowed_variable(module, id)).collect();
        for function in work.functions() {
            let in_body = function.body.iter().filter(|inst| matches!(inst.op(), Op::Variable | Op::Phi));
            owners.extend(in_body.chain(&function.parameters).filter_map(|inst| inst.result_id).chain([function.id]));
        }
        owners.retain(|id| reached.contains(id));
        let shares_outputs = work.is_stage(ExecutionModel::MeshEXT);
        Ok(Self {
            shadows: Shadows::new(&mut work.module, rules.label, owners, shares_outputs)?,
            taints: HashMap::default(),
            rules,
            reached,
            parameters: parameters_of(work),
            arriving: Vec::new(),
        })
    }

    pub fn taint_of(&self, value: Id) -> Option<&Taint> {
        self.taints.get(&value)
    }

    pub fn set_taint(&mut self, value: Id, taint: Taint) {
        match taint.iter().any(Option::is_some) {
            true => self.taints.insert(value, taint),
            false => self.taints.remove(&value),
        };
    }

    pub fn tainted(&self, values: impl IntoIterator<Item = Id>) -> Sinks {
        values.into_iter().filter(|value| self.taints.contains_key(value)).collect()
    }

    /// Takes up the taint of phis and parameters at the start of a block, and hands it over at the end.
    /// A branch's condition is a sink, at its merge instruction if it has one, since no code may stand between the two.
    pub fn cross_edges(&mut self, code: &mut Builder, place: &Place) -> Result<Sinks> {
        let (inst, body) = (place.inst, place.scope.body);
        if place.position == 0 {
            let parameters = self.parameters[&place.scope.id].iter().copied();
            self.arriving = parameters.filter(|&id| !is_shader_variable(code.module, id)).collect();
        }
        match inst.op() {
            Op::Phi => self.arriving.extend(inst.result_id),
            Op::Label | Op::Variable => {}
            _ if self.arriving.is_empty() || code.module.is_line_marker(inst) || code.module.is_debug_info(inst) => {}
            _ => {
                for id in std::mem::take(&mut self.arriving) {
                    self.taints.extend(self.shadows.read_whole(code, id)?.map(|taint| (id, taint)));
                }
            }
        }

        let Some(branch) = place.next_to_run().filter(|inst| !targets(inst).is_empty()) else {
            return Ok(Sinks::new());
        };
        let mut sinks = self.tainted([branch.id(0)]);
        let flow = place.scope.flow();
        let here = flow.blocks.get(flow.block_at(place.position)).map_or(Id::NONE, |block| block.label);
        for next in targets(branch).into_iter().filter_map(|label| flow.number(label)) {
            for phi in body[flow.blocks[next].code.clone()].iter().filter(|inst| inst.op() == Op::Phi) {
                if let Some(from_here) = (0..phi.operands.len()).step_by(2).find(|&at| phi.id(at + 1) == here) {
                    sinks.extend(self.hand_over(code, phi.id(from_here), phi.result_id.unwrap_or(Id::NONE))?);
                }
            }
        }
        Ok(sinks)
    }

    fn hand_over(&self, code: &mut Builder, value: Id, receiver: Id) -> Result<Sinks> {
        self.shadows.write_whole(code, receiver, self.taints.get(&value))?;
        Ok(self.tainted((!self.shadows.has(receiver)).then_some(value)))
    }

    /// Carries taint through the instruction at `place`, which has `effect`.
    pub fn advance(&mut self, code: &mut Builder, place: &Place, effect: &Effect) -> Result<Sinks> {
        let inst = place.inst;
        let result = inst.result_id.unwrap_or(Id::NONE);
        Ok(match (inst.op(), effect) {
            (Op::Phi | Op::BranchConditional | Op::Switch, _) => Sinks::new(),
            (Op::FunctionCall, _) => self.call(code, inst)?,
            (Op::ReturnValue, _) => self.hand_over(code, inst.id(0), place.scope.id)?,
            (_, Effect::Tracked(access)) if self.shadows.covers(access) && access.kind == Kind::Write => {
                self.shadows.write(code, place, access, self.taints.get(&inst.id(1)))?;
                self.tainted(inst.ids().filter(|&id| id != inst.id(1)))
            }
            (_, Effect::Tracked(access)) if self.shadows.covers(access) && inst.result_id.is_some() => {
                let taint = self.shadows.read(code, place, access)?;
                self.set_taint(result, taint);
                self.tainted(inst.ids().chain((!self.reached.contains(&result)).then_some(result)))
            }
            _ if !inst.ids().any(|id| self.taints.contains_key(&id)) || code.module.is_debug_info(inst) => Sinks::new(),
            (_, Effect::None) if self.reached.contains(&result) && (self.rules.passes_through)(code.module, inst) => {
                self.pass_on(code, inst, &[])?;
                self.tainted(lane_selectors(inst))
            }
            _ => self.tainted(inst.ids()),
        })
    }

    /// Gives the result of `inst` the taint of its operands, but for `left_out`.
    pub fn pass_on(&mut self, code: &mut Builder, inst: &Instruction, left_out: &[Id]) -> Result<()> {
        let taint = transfer(code, inst, |id| self.taints.get(&id).filter(|_| !left_out.contains(&id)))?;
        self.set_taint(inst.result_id.unwrap_or(Id::NONE), taint);
        Ok(())
    }

    /// Each argument of `call`, beside its parameter.
    fn arguments(&self, call: &Instruction) -> impl Iterator<Item = (Id, Id)> {
        call.ids().skip(1).zip(self.parameters.get(&call.id(0)).into_iter().flatten().copied())
    }

    /// A pointer parameter has a shadow of its own, which is copied in and out.
    fn call(&self, code: &mut Builder, call: &Instruction) -> Result<Sinks> {
        let mut sinks = Sinks::new();
        for (argument, parameter) in self.arguments(call) {
            match is_shader_variable(code.module, argument) {
                true => self.shadows.copy(code, argument, parameter)?,
                false => sinks.extend(self.hand_over(code, argument, parameter)?),
            }
        }
        Ok(sinks)
    }

    /// Emits what has to follow `call`.
    pub fn return_from(&mut self, code: &mut Builder, call: &Instruction) -> Result<()> {
        for (argument, parameter) in self.arguments(call) {
            if is_shader_variable(code.module, argument) {
                self.shadows.copy(code, parameter, argument)?;
            }
        }
        self.taints.extend(call.result_id.zip(self.shadows.read_whole(code, call.id(0))?));
        Ok(())
    }
}
