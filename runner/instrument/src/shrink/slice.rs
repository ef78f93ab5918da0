//! The operations around the one at which a difference begins, as they were executed: through variables, calls and loops.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use crate::evaluate::{Expected, Kind, Number};
use crate::ir::spirv::Op;
use crate::ir::{Id, Instruction};
use crate::replay::{Finding, Hop, HopId, HopLog, Operands};
use crate::trace::{Action, Point, Program};

const MAX_EXECUTIONS: usize = 24;

pub(super) struct Slice<'a> {
    /// In order, each by the hop of its result's first scalar.
    pub executions: BTreeMap<HopId, Execution<'a>>,
    /// The scalar that is to be stored.
    pub result: &'a Hop,
    /// What Vulkan permits for that, if the slice has no other operation.
    pub permitted: Expected,
    history: &'a HopLog,
}

pub(super) struct Execution<'a> {
    pub point: &'a Point,
    pub instruction: &'a Instruction,
    pub operands: Rc<Operands>,
}

/// A scalar of the result of an execution.
pub(super) type Produced = (HopId, usize);

pub(super) fn produced_by(hop: &Hop) -> Produced {
    (hop.id - hop.component as HopId, hop.component)
}

impl<'a> Execution<'a> {
    /// None unless it is an instruction that a compute shader can repeat from its operands alone.
    fn of(program: &'a Program, hop: &Hop) -> Option<Self> {
        let point = &program.points[hop.point];
        let (instruction, operands) = (program.instructions_from(point).first()?, hop.operands.clone()?);
        let is_plain = |number: &Number| {
            number.is_known() && matches!(number.kind, Kind::Bool | Kind::Int { .. } | Kind::Float { .. })
        };
        let is_repeatable = matches!(point.action, Action::Compute(_))
            && !point.is_beyond_the_host()
            && !point.code.reads_its_quad()
            && point.id.is_some()
            && operands.iter().flatten().all(|(number, _)| is_plain(number));
        let execution = Self { point, instruction, operands };
        (is_repeatable && execution.operand_ids().count() == execution.operands.len()).then_some(execution)
    }

    pub fn operand_ids(&self) -> impl Iterator<Item = Id> + use<'a> {
        self.instruction.ids().skip(usize::from(self.instruction.op() == Op::ExtInst))
    }
}

impl<'a> Slice<'a> {
    /// With the operations up to `back` before the first of the finding's way, and the next `on` along it.
    pub fn around(
        program: &'a Program,
        finding: &'a Finding,
        history: &'a HopLog,
        (back, on): (usize, usize),
    ) -> Option<Self> {
        let first = history.computation_behind(finding.hops.first().filter(|_| !finding.is_cut)?.id)?;
        let later = finding.hops[1..].iter().filter(|hop| hop.operands.is_some() && hop.bad.kind != Kind::Pointer);
        let later = later.take_while(|hop| Execution::of(program, hop).is_some()).take(on);
        let way: Vec<&Hop> = [first].into_iter().chain(later).collect();
        Execution::of(program, first)?;

        let mut executions = BTreeMap::new();
        let mut pending: VecDeque<(&Hop, usize)> = way.iter().map(|&hop| (hop, back)).collect();
        while let Some((hop, back)) = pending.pop_front().filter(|_| executions.len() < MAX_EXECUTIONS) {
            let Some(execution) = Execution::of(program, hop).filter(|_| !executions.contains_key(&produced_by(hop).0))
            else {
                continue;
            };
            let producers = execution.operands.iter().flatten().filter_map(|&(_, hop)| history.computation_behind(hop));
            pending.extend(producers.filter_map(|hop| Some((hop, back.checked_sub(1)?))));
            executions.insert(produced_by(hop).0, execution);
        }
        let event = &finding.blame.as_ref()?.origin.event;
        let permitted =
            if executions.len() == 1 && event.point == first.point { event.expected } else { Expected::Unknown };
        Some(Self { executions, result: way.last()?, permitted, history })
    }

    /// None if the scalar that `hop` gave comes from outside the slice.
    pub fn source_of(&self, hop: HopId) -> Option<Produced> {
        self.history.computation_behind(hop).map(produced_by).filter(|(first, _)| self.executions.contains_key(first))
    }
}
