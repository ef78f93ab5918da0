//! The values of integer and boolean constants, which give array lengths and workgroup sizes.

use smallvec::{SmallVec, smallvec};

use super::spirv::{BuiltIn, Decoration, ExecutionMode, Op};
use super::{EntryPoint, Id, Instruction, Module, Operand, Type};

impl Module {
    /// The components of a constant, with specialization constants at their present values.
    pub fn components(&self, id: Id) -> Option<&[u64]> {
        self.index.values.get(&id).map(SmallVec::as_slice)
    }

    /// The bits of a scalar constant, with specialization constants at their present values.
    pub fn value(&self, id: Id) -> Option<u64> {
        match self.components(id)? {
            [value] => Some(*value),
            _ => None,
        }
    }

    /// The value of an integer constant that no specialization can change.
    pub(crate) fn fixed_value(&self, id: Id) -> Option<i128> {
        let inst = self
            .global(id)
            .filter(|inst| matches!(inst.op(), Op::Constant | Op::ConstantNull) || self.is_final(inst))?;
        match self.ty(inst.result_type?).ok()? {
            Type::Int { width, signed: true } => Some(sign_extend(self.value(id)?, width).into()),
            _ => Some(self.value(id)?.into()),
        }
    }

    /// The components of a constant that no specialization can change.
    pub(crate) fn fixed_components(&self, id: Id) -> Option<&[u64]> {
        self.global(id)
            .filter(|inst| matches!(inst.op(), Op::Constant | Op::ConstantComposite) || self.is_final(inst))
            .and(self.components(id))
    }

    fn is_final(&self, inst: &Instruction) -> bool {
        self.constants_are_final
            && matches!(inst.op(), Op::SpecConstant | Op::SpecConstantOp | Op::SpecConstantComposite)
    }

    /// The constant that is decorated as the workgroup's size. It overrides the execution mode.
    pub fn workgroup_size_constant(&self) -> Option<&Instruction> {
        let built_in = [Operand::BuiltIn(BuiltIn::WorkgroupSize)];
        let is_it = |id: Id| self.decoration(id, None, Decoration::BuiltIn) == Some(&built_in);
        self.globals().iter().find(|inst| inst.op() != Op::Variable && inst.result_id.is_some_and(is_it))
    }

    /// With specialization constants at their present values. `LocalSizeId` gives none.
    pub fn workgroup_size(&self, entry: &EntryPoint) -> Option<[u32; 3]> {
        if let Some(constant) = self.workgroup_size_constant() {
            let sizes = self.components(constant.result_id?)?.iter().map(|&size| size.try_into().ok());
            return sizes.collect::<Option<Vec<u32>>>()?.try_into().ok();
        }
        match *self.execution_mode(entry, ExecutionMode::LocalSize)? {
            [Operand::LiteralBit32(x), Operand::LiteralBit32(y), Operand::LiteralBit32(z)] => Some([x, y, z]),
            _ => None,
        }
    }

    /// The same, if no specialization can change it.
    pub(crate) fn fixed_workgroup_size(&self, entry: &EntryPoint) -> Option<[u32; 3]> {
        let is_fixed = |size: &Instruction| size.result_id.is_some_and(|id| self.fixed_components(id).is_some());
        self.workgroup_size(entry).filter(|_| self.workgroup_size_constant().is_none_or(is_fixed))
    }

    /// Whether a workgroup is one invocation long on `axis`, however the module is specialized.
    pub(crate) fn workgroup_is_flat(&self, entry: &EntryPoint, axis: usize) -> bool {
        let is_fixed = |size: &Instruction| {
            matches!(size.op(), Op::ConstantComposite | Op::SpecConstantComposite)
                && self.fixed_value(size.id(axis)).is_some()
        };
        self.workgroup_size_constant().is_none_or(is_fixed)
            && self.workgroup_size(entry).is_some_and(|size| size[axis] == 1)
    }

    /// Makes specialization constants ordinary, at their present values. Leaves the index stale.
    pub(crate) fn freeze_constants(&mut self) {
        let frozen = |inst: &Instruction| {
            let scalar = || Some((inst.result_id.and_then(|id| self.value(id))?, self.shape(inst.result_type?)?.0));
            let (op, operands) = match (inst.op(), scalar()) {
                (Op::SpecConstant, _) => (Op::Constant, inst.operands.to_vec()),
                (Op::SpecConstantComposite, _) => (Op::ConstantComposite, inst.operands.to_vec()),
                (Op::SpecConstantTrue | Op::SpecConstantFalse | Op::SpecConstantOp, Some((value, width))) => {
                    match (width, value) {
                        (1, 0) => (Op::ConstantFalse, vec![]),
                        (1, _) => (Op::ConstantTrue, vec![]),
                        (64, _) => (Op::Constant, vec![Operand::LiteralBit64(value)]),
                        _ => (Op::Constant, vec![Operand::LiteralBit32(value as u32)]),
                    }
                }
                _ => return inst.clone(),
            };
            Instruction::new(op, inst.result_type, inst.result_id, operands)
        };
        self.globals = self.globals.iter().map(frozen).collect();
        self.annotations.retain(|inst| inst.operands.get(1) != Some(&Decoration::SpecId.into()));
    }

    /// The width and the number of components of an integer or boolean type.
    fn shape(&self, ty: Id) -> Option<(u32, usize)> {
        match self.ty(ty).ok()? {
            Type::Bool => Some((1, 1)),
            Type::Int { width: width @ 1..=64, .. } => Some((width, 1)),
            Type::Vector { component, count: count @ ..=16 } => Some((self.shape(component)?.0, count as usize)),
            _ => None,
        }
    }

    pub(super) fn evaluate(&self, inst: &Instruction) -> Option<SmallVec<[u64; 1]>> {
        let (width, count) = self.shape(inst.result_type?)?;
        let values: SmallVec<[u64; 1]> = match (inst.op(), inst.operands.first()) {
            (Op::ConstantTrue | Op::SpecConstantTrue, _) => smallvec![1],
            (Op::ConstantFalse | Op::SpecConstantFalse | Op::ConstantNull | Op::Undef, _) => smallvec![0; count],
            (Op::Constant | Op::SpecConstant, Some(Operand::LiteralBit32(bits))) => smallvec![u64::from(*bits)],
            (Op::Constant | Op::SpecConstant, Some(Operand::LiteralBit64(bits))) => smallvec![*bits],
            (Op::ConstantComposite | Op::SpecConstantComposite, _) => {
                inst.ids().map(|id| self.value(id)).collect::<Option<_>>()?
            }
            (Op::ConstantCompositeReplicateEXT | Op::SpecConstantCompositeReplicateEXT, _) => {
                smallvec![self.value(inst.id(0))?; count]
            }
            (Op::SpecConstantOp, Some(Operand::LiteralSpecConstantOpInteger(op))) => {
                self.operate(*op, inst, count)?.into()
            }
            _ => return None,
        };
        Some(values.into_iter().map(|value| value & (u64::MAX >> (64 - width))).collect())
    }

    fn operate(&self, op: Op, inst: &Instruction, count: usize) -> Option<Vec<u64>> {
        let inputs: Vec<&[u64]> = inst.ids().map(|id| self.components(id)).collect::<Option<_>>()?;
        let (width, _) = self.shape(self.type_of(inst.id(1)).ok()?)?;
        let mut picks = (0..inst.operands.len()).filter_map(|operand| inst.literal(operand)).map(|pick| pick as usize);
        match op {
            Op::CompositeExtract | Op::VectorShuffle => {
                let joined = inputs.concat();
                picks.map(|pick| joined.get(pick).copied()).collect()
            }
            Op::CompositeInsert => {
                let mut vector = inputs.get(1)?.to_vec();
                *vector.get_mut(picks.next_back()?)? = *inputs.first()?.first()?;
                Some(vector)
            }
            _ => (0..count)
                .map(|lane| {
                    let input = |which: usize| inputs.get(which).and_then(|all| all.get(lane).or(all.first()));
                    scalar_operation(op, [0, 1, 2].map(|which| input(which).copied().unwrap_or(0)), width)
                })
                .collect(),
        }
    }
}

fn sign_extend(bits: u64, width: u32) -> i64 {
    let unused = 64 - width.clamp(1, 64);
    (bits << unused).cast_signed() >> unused
}

/// `width` is that of the first operand. The result may have stray bits above its own width.
/// None for any other operation, and where there is no result.
pub(crate) fn scalar_operation(op: Op, [a, b, c]: [u64; 3], width: u32) -> Option<u64> {
    let signed_a = sign_extend(a, width);
    let signed_b = sign_extend(b, width);
    let shift = || u32::try_from(b).ok().filter(|&shift| shift < width);
    Some(match op {
        Op::UConvert => a,
        Op::SConvert => signed_a.cast_unsigned(),
        Op::SNegate => a.wrapping_neg(),
        Op::Not | Op::LogicalNot => !a,
        Op::IAdd => a.wrapping_add(b),
        Op::ISub => a.wrapping_sub(b),
        Op::IMul => a.wrapping_mul(b),
        Op::UDiv => a.checked_div(b)?,
        Op::UMod => a.checked_rem(b)?,
        Op::SDiv => signed_a.checked_div(signed_b)?.cast_unsigned(),
        Op::SRem => signed_a.checked_rem(signed_b)?.cast_unsigned(),
        Op::SMod => match signed_a.checked_rem(signed_b)? {
            rest if rest != 0 && (rest < 0) != (signed_b < 0) => (rest + signed_b).cast_unsigned(),
            rest => rest.cast_unsigned(),
        },
        Op::ShiftLeftLogical => a << shift()?,
        Op::ShiftRightLogical => a >> shift()?,
        Op::ShiftRightArithmetic => (signed_a >> shift()?).cast_unsigned(),
        Op::BitwiseOr | Op::LogicalOr => a | b,
        Op::BitwiseAnd | Op::LogicalAnd => a & b,
        Op::BitwiseXor => a ^ b,
        Op::Select if a != 0 => b,
        Op::Select => c,
        _ => compare_integers(op, [a, b], [signed_a, signed_b])?.into(),
    })
}

/// None unless `op` is a comparison. It is given both operands as unsigned, and again as signed.
fn compare_integers(op: Op, [a, b]: [u64; 2], [signed_a, signed_b]: [i64; 2]) -> Option<bool> {
    Some(match op {
        Op::IEqual | Op::LogicalEqual => a == b,
        Op::INotEqual | Op::LogicalNotEqual => a != b,
        Op::ULessThan => a < b,
        Op::ULessThanEqual => a <= b,
        Op::UGreaterThan => a > b,
        Op::UGreaterThanEqual => a >= b,
        Op::SLessThan => signed_a < signed_b,
        Op::SLessThanEqual => signed_a <= signed_b,
        Op::SGreaterThan => signed_a > signed_b,
        Op::SGreaterThanEqual => signed_a >= signed_b,
        _ => return None,
    })
}
