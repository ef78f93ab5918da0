//! Memory that tells by itself which of its scalars are unset: those hold a mark.
//!
//! No shadow could follow a payload or an output into the next stage. In workgroup memory a mark is only cheaper than a
//! shadow, and serves the approximate check.

use crate::ir::spirv::{BuiltIn, Op};
use crate::ir::{EntryPoint, Id, Module, Type, widened_half};
use crate::model::{Input, Result};
use crate::record::{Builder, built_in};
use crate::rewrite::outline_effect;
use crate::taint::{Taint, is_tainted};

/// It is finite as a float of either width, since a driver may change a NaN's bits.
const MARK: u32 = 0x7e5a_17c3;
const MARK_OF_A_HALF: u32 = 0x7b5a;
/// 2^90. Interpolation leaves more than this of a mark, which is above 2^125, even at the far edge of a triangle.
const LEAST_INTERPOLATED_MARK: u32 = (127 + 90) << 23;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Marked {
    Payload,
    WorkgroupMemory,
    /// What one stage of a draw hands to the next.
    Varyings,
}

impl Marked {
    /// A scalar of a byte or two would equal the mark by chance. The approximate check can bear that for a half.
    fn fits_scalar(self, scalar: &Type) -> bool {
        matches!(scalar, Type::Int { width: 32 | 64, .. } | Type::Float { width: 32 | 64 })
            || (self == Self::WorkgroupMemory && *scalar == Type::Float { width: 16 })
    }

    /// Whether every scalar of `ty` can hold the mark.
    pub fn fits(self, module: &Module, ty: Id) -> bool {
        match module.ty(ty) {
            Ok(Type::Struct { members }) => members.into_iter().all(|member| self.fits(module, member)),
            Ok(Type::Array { element, .. }) => self.fits(module, element),
            _ => module.scalar_type(ty).is_ok_and(|scalar| self.fits_scalar(&scalar)),
        }
    }

    /// Which scalars of `value` hold the mark.
    pub fn find(self, code: &mut Builder, value: Id) -> Result<Taint> {
        let one = code.uint(1);
        let mut taint = Taint::new();
        for (scalar, words) in code.scalar_words(value)? {
            let is_marked = |word: Id| match scalar {
                Type::Float { width: 16 } => code.test_with(Op::IEqual, word, widened_half(MARK_OF_A_HALF)),
                Type::Float { width: 32 } if self == Self::Varyings => {
                    let magnitude = code.word_with(Op::BitwiseAnd, word, u32::MAX >> 1);
                    code.test_with(Op::UGreaterThanEqual, magnitude, LEAST_INTERPOLATED_MARK)
                }
                _ => code.test_with(Op::IEqual, word, MARK),
            };
            let tests: Vec<Id> = words.into_iter().filter(|_| self.fits_scalar(&scalar)).map(is_marked).collect();
            let is_marked = (!tests.is_empty()).then(|| code.all(&tests));
            taint.push(is_marked.map(|is_marked| code.value_or_zero(is_marked, one)).transpose()?);
        }
        Ok(taint)
    }

    /// `value` with the mark in each scalar that is unset. It takes one of `labels` for each scalar.
    pub fn put_into(self, code: &mut Builder, value: Id, labels: &mut std::slice::Iter<Option<Id>>) -> Result<Id> {
        let ty = code.module.type_of(value)?;
        if let Some(parts) = code.parts(value)? {
            let parts = parts.into_iter().map(|part| self.put_into(code, part, labels)).collect::<Result<Vec<_>>>()?;
            return Ok(code.value(Op::CompositeConstruct, ty, &parts));
        }
        let label = labels.next().copied().flatten();
        if label.is_none() || !self.fits(code.module, ty) {
            return Ok(value);
        }
        let is_unset = is_tainted(code, label);
        let mark = mark(code, ty);
        Ok(code.value(Op::Select, ty, &[is_unset, mark, value]))
    }

    /// Emits code with which all of a workgroup marks `variables`, and then waits for each other.
    pub fn fill(self, code: &mut Builder, entry: &EntryPoint, variables: &[Id]) -> Result<()> {
        outline_effect(code, [], |code, _| {
            let local = built_in(code, entry, BuiltIn::LocalInvocationIndex)?[0];
            let invocations = match code.module.fixed_workgroup_size(entry) {
                Some(sides) => code.uint(sides.into_iter().fold(1, u32::saturating_mul)),
                None => code.input(Input::WorkgroupSize)?,
            };
            for &variable in variables {
                self.fill_together(code, [local, invocations], &[variable], code.module.pointee(variable)?.1)?;
            }
            code.workgroup_barrier();
            Ok(())
        })
    }

    /// `path` leads to a part of type `ty`. The invocations share the elements of its arrays among them.
    fn fill_together(self, code: &mut Builder, [local, invocations]: [Id; 2], path: &[Id], mut ty: Id) -> Result<()> {
        if let Type::Struct { members } = code.module.ty(ty)? {
            return (0..).zip(members).try_for_each(|(index, member)| {
                let path = [path, &[code.uint(index)]].concat();
                self.fill_together(code, [local, invocations], &path, member)
            });
        }
        let mut lengths = Vec::new();
        while let Type::Array { element, length: Some(length) } = code.module.ty(ty)? {
            lengths.push(code.low_word(length)?);
            ty = element;
        }
        let one = code.uint(1);
        let elements = lengths.iter().fold(one, |all, &length| code.word(Op::IMul, &[all, length]));
        let last = code.word(Op::ISub, &[elements, one]);
        let last_turn = code.word(Op::UDiv, &[last, invocations]);
        let turns = code.plus(last_turn, 1);
        code.for_each_below(turns, |code, turn| {
            let first = code.word(Op::IMul, &[turn, invocations]);
            let mut number = code.step(first, local, 1);
            let exists = code.test(Op::ULessThan, &[number, elements]);
            let mut path = path.to_vec();
            let outermost = path.len();
            for &length in lengths.iter().rev() {
                path.insert(outermost, code.word(Op::UMod, &[number, length]));
                number = code.word(Op::UDiv, &[number, length]);
            }
            code.when(exists, |code| self.fill_alone(code, &path, ty))
        })
    }

    /// The same by one invocation, for the part of type `ty` that `path` leads to.
    pub fn fill_alone(self, code: &mut Builder, path: &[Id], ty: Id) -> Result<()> {
        let fill_part = |code: &mut Builder, index: Id, ty: Id| self.fill_alone(code, &[path, &[index]].concat(), ty);
        match code.module.ty(ty)? {
            Type::Array { element, length: Some(length) } => {
                let count = code.low_word(length)?;
                code.for_each_below(count, |code, index| fill_part(code, index, element))
            }
            Type::Struct { .. } | Type::Matrix { .. } => {
                (0..).zip(code.module.part_types(ty)?.unwrap_or_default()).try_for_each(|(index, part)| {
                    let index = code.uint(index);
                    fill_part(code, index, part)
                })
            }
            _ if self.fits(code.module, ty) => store_mark(code, path, ty),
            _ => Ok(()),
        }
    }
}

/// `path` is a variable and the indices that lead from it to a scalar or a vector of type `ty`.
pub(super) fn store_mark(code: &mut Builder, path: &[Id], ty: Id) -> Result<()> {
    let pointer_type = code.module.pointer_type(code.module.pointee(path[0])?.0, ty);
    let pointer = if let [whole] = path { *whole } else { code.value(Op::AccessChain, pointer_type, path) };
    let mark = mark(code, ty);
    code.effect(Op::Store, &[pointer, mark]);
    Ok(())
}

fn mark(code: &mut Builder, ty: Id) -> Id {
    if let Ok(Type::Vector { component, count }) = code.module.ty(ty) {
        let components = vec![mark(code, component).operand(); count as usize];
        return code.module.declare(Op::ConstantComposite, Some(ty), components);
    }
    let bits = match code.module.scalar_bytes(ty) {
        Some(8) => (u64::from(MARK) << 32 | u64::from(MARK)).into(),
        Some(2) => MARK_OF_A_HALF.into(),
        _ => MARK.into(),
    };
    code.module.declare(Op::Constant, Some(ty), [bits])
}
