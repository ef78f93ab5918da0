//! Which lanes of its subgroup an invocation has met at subgroup barriers. One in a branch orders only the lanes that take it.

use crate::ir::spirv::{GroupOperation, Op, Scope, StorageClass};
use crate::ir::{Id, Module};
use crate::model::Result;
use crate::record::Builder;

/// An invocation's own variables.
pub(super) struct Meetings {
    /// The ballot with which it began.
    all_lanes: Id,
    /// The time after the latest barrier that all of those came to.
    all_met_at: Id,
    /// A ballot of the lanes that it has met since, and of those that they had met before.
    met_since: Id,
}

impl Meetings {
    pub fn new(module: &mut Module) -> Self {
        let ballot = module.uint_vector_type(4);
        let none = module.zero(ballot);
        let [all_lanes, met_since] = [(); 2].map(|()| module.variable(StorageClass::Private, ballot, Some(none)));
        Self { all_lanes, all_met_at: module.private_word(), met_since }
    }

    pub fn start(&self, code: &mut Builder) {
        let all = code.active_lanes();
        code.effect(Op::Store, &[self.all_lanes, all]);
    }

    /// Emits what follows a subgroup barrier, after which it is `time`.
    pub fn meet(&self, code: &mut Builder, time: Id) -> Result<()> {
        let (here, all, met) = (code.active_lanes(), code.load(self.all_lanes)?, code.load(self.met_since)?);
        let ty = code.module.type_of(here)?;
        let own = code.value(Op::BitwiseOr, ty, &[here, met]);
        let scope = code.uint(Scope::Subgroup as u32);
        code.module.generated.reduces_over_subgroups = true;
        let operands = [scope.operand(), GroupOperation::Reduce.into(), own.operand()];
        let shared = code.value_with(Op::GroupNonUniformBitwiseOr, ty, operands);

        let words = code.scalars(here)?.into_iter().zip(code.scalars(all)?);
        let differences: Vec<Id> = words.map(|(here, all)| code.test(Op::INotEqual, &[here, all])).collect();
        let lacks_some = code.any(&differences);
        let (met, earlier) = (code.value_or_zero(lacks_some, shared)?, code.load(self.all_met_at)?);
        let all_met_at = code.word(Op::Select, &[lacks_some, earlier, time]);
        code.effect(Op::Store, &[self.met_since, met]);
        code.effect(Op::Store, &[self.all_met_at, all_met_at]);
        Ok(())
    }

    /// A boolean: whether a barrier with `lane` can have come after the access that left the stamp `old`.
    pub fn include(&self, code: &mut Builder, lane: Id, old: Id) -> Result<Id> {
        let (all_met_at, met) = (code.load(self.all_met_at)?, code.load(self.met_since)?);
        let bit = code.ballot_bits(met, lane, 1)?;
        let reasons = [code.test(Op::ULessThan, &[old, all_met_at]), code.test_with(Op::INotEqual, bit, 0)];
        Ok(code.any(&reasons))
    }

    /// Emits what follows a workgroup barrier.
    pub fn forget(&self, code: &mut Builder) -> Result<()> {
        let none = code.module.zero(code.module.pointee(self.met_since)?.1);
        code.effect(Op::Store, &[self.met_since, none]);
        Ok(())
    }
}
