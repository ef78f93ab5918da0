//! Emitting code that takes numbers apart, and small loops over words.

use super::spirv::{LoopControl, Op, Scope};
use super::{Emitter, Id, Module, Operand, Type, malformed};
use crate::model::{Error, Result};

/// What [`Emitter::words_of`] gives for the 16-bit float with these bits.
pub(crate) fn widened_half(bits: u32) -> u32 {
    half::f16::from_bits(bits as u16).to_f32().to_bits()
}

impl Module {
    /// What a vector or a matrix is made of, or else the type itself.
    pub(crate) fn scalar_type(&self, ty: Id) -> Result<Type> {
        match self.ty(ty)? {
            Type::Vector { component: inner, .. } | Type::Matrix { column: inner, .. } => self.scalar_type(inner),
            other => Ok(other),
        }
    }

    fn holds_address(&self, ty: Id) -> bool {
        match self.ty(ty) {
            Ok(Type::Struct { members }) => members.into_iter().any(|member| self.holds_address(member)),
            Ok(Type::Array { element, .. }) => self.holds_address(element),
            _ => self.is_address_type(ty),
        }
    }

    /// 1 for a value that is not a vector.
    pub(crate) fn components_of(&self, id: Id) -> usize {
        if let Ok(Type::Vector { count, .. }) = self.value_type(id) { count as usize } else { 1 }
    }

    /// A constant of an integer type with the low bits of `value`.
    pub(crate) fn integer(&mut self, ty: Id, value: i64) -> Result<Id> {
        let literal = match self.ty(ty)? {
            Type::Int { width: 64, .. } => Operand::LiteralBit64(value.cast_unsigned()),
            Type::Int { signed: true, .. } => Operand::LiteralBit32(value as u32),
            Type::Int { width: width @ 1..=32, .. } => Operand::LiteralBit32(value as u32 & (u32::MAX >> (32 - width))),
            _ => return Err(malformed(format!("%{ty} is not an integer type"))),
        };
        Ok(self.declare(Op::Constant, Some(ty), [literal]))
    }

    pub(crate) fn boolean(&mut self, value: bool) -> Id {
        let ty = self.bool_type();
        self.declare(if value { Op::ConstantTrue } else { Op::ConstantFalse }, Some(ty), vec![])
    }
}

impl<R> Emitter<'_, R> {
    /// The zero of any type. One that holds an address has no constant, and is made of its parts.
    pub fn zero(&mut self, ty: Id) -> Result<Id> {
        if !self.module.holds_address(ty) {
            return Ok(self.module.zero(ty));
        }
        let parts = match self.module.ty(ty)? {
            Type::Struct { members } => members.into_iter().map(|member| self.zero(member)).collect::<Result<_>>()?,
            Type::Array { element, length } => {
                let count = length.and_then(|length| self.module.value(length)).filter(|&count| count < 0xfff0);
                let count = count.ok_or_else(|| Error::Limit("an array of addresses is too long to copy".into()))?;
                vec![self.zero(element)?; count as usize]
            }
            _ => {
                let pair = self.module.uint_vector_type(2);
                let words = self.module.zero(pair);
                self.module.generated.reads_addresses = true;
                return Ok(self.value(Op::Bitcast, ty, &[words]));
            }
        };
        Ok(self.value(Op::CompositeConstruct, ty, &parts))
    }

    /// The components of a vector or a matrix, or else the value itself.
    pub fn scalars(&mut self, value: Id) -> Result<Vec<Id>> {
        match self.module.value_type(value)? {
            Type::Vector { component: inner, count: count @ 1..=16 }
            | Type::Matrix { column: inner, count: count @ 1..=16 } => {
                let mut scalars = Vec::new();
                for which in 0..count {
                    let part = self.value_with(Op::CompositeExtract, inner, [value.operand(), which.into()]);
                    scalars.extend(self.scalars(part)?);
                }
                Ok(scalars)
            }
            _ => Ok(vec![value]),
        }
    }

    /// `value` if `condition` holds, and otherwise zero, with no branch. It is a scalar, a vector or a struct of those.
    pub fn value_or_zero(&mut self, condition: Id, value: Id) -> Result<Id> {
        let ty = self.module.type_of(value)?;
        let parts = match self.module.ty(ty)? {
            Type::Struct { members } => members.to_vec(),
            Type::Vector { component, count } => vec![component; count.min(16) as usize],
            _ => {
                let zero = self.zero(ty)?;
                return Ok(self.value(Op::Select, ty, &[condition, value, zero]));
            }
        };
        let mut chosen = Vec::new();
        for (which, part_type) in (0_u32..).zip(parts) {
            let part = self.value_with(Op::CompositeExtract, part_type, [value.operand(), which.into()]);
            chosen.push(self.value_or_zero(condition, part)?);
        }
        Ok(self.value(Op::CompositeConstruct, ty, &chosen))
    }

    pub fn any(&mut self, booleans: &[Id]) -> Id {
        let any = booleans.iter().copied().reduce(|any, one| self.test(Op::LogicalOr, &[any, one]));
        any.unwrap_or_else(|| self.module.boolean(false))
    }

    pub fn all(&mut self, booleans: &[Id]) -> Id {
        let all = booleans.iter().copied().reduce(|all, one| self.test(Op::LogicalAnd, &[all, one]));
        all.unwrap_or_else(|| self.module.boolean(true))
    }

    /// The one of `words` that `index` picks, or 0 if there is none.
    pub fn choose_by_index(&mut self, index: Id, words: &[Id]) -> Id {
        let none = self.uint(0);
        (0..).zip(words).fold(none, |others, (position, &own)| {
            let is_picked = self.test_with(Op::IEqual, index, position);
            self.word(Op::Select, &[is_picked, own, others])
        })
    }

    /// A ballot of the subgroup's active lanes.
    pub fn active_lanes(&mut self) -> Id {
        let always = self.module.boolean(true);
        self.ballot(always)
    }

    pub fn ballot(&mut self, condition: Id) -> Id {
        self.module.generated.takes_ballots = true;
        let ty = self.module.uint_vector_type(4);
        let scope = self.uint(Scope::Subgroup as u32);
        self.value(Op::GroupNonUniformBallot, ty, &[scope, condition])
    }

    /// The bits of a ballot for the `count` lanes that `lane` is grouped with. `count` is a power of two below 32.
    pub fn ballot_bits(&mut self, ballot: Id, lane: Id, count: u32) -> Result<Id> {
        let words = self.scalars(ballot)?;
        let index = self.word_with(Op::ShiftRightLogical, lane, u32::BITS.ilog2());
        let word = self.choose_by_index(index, &words);
        let first = self.word_with(Op::BitwiseAnd, lane, u32::BITS - count);
        let shifted = self.word(Op::ShiftRightLogical, &[word, first]);
        Ok(self.word_with(Op::BitwiseAnd, shifted, (1 << count) - 1))
    }

    /// Applies `op` to a word and a constant.
    pub fn word_with(&mut self, op: Op, word: Id, constant: u32) -> Id {
        let constant = self.uint(constant);
        self.word(op, &[word, constant])
    }

    /// Compares a word with a constant.
    pub fn test_with(&mut self, op: Op, word: Id, constant: u32) -> Id {
        let constant = self.uint(constant);
        self.test(op, &[word, constant])
    }

    /// A hash of `hash` and `word`. No two words give the same with one `hash`.
    pub fn mixed(&mut self, hash: Id, word: Id) -> Id {
        const ODD: u32 = 0x9e37_79b1;
        let both = self.word(Op::BitwiseXor, &[hash, word]);
        let spread = self.word_with(Op::IMul, both, ODD);
        let high = self.word_with(Op::ShiftRightLogical, spread, 15);
        self.word(Op::BitwiseXor, &[spread, high])
    }

    /// `base + index * stride`.
    pub fn step(&mut self, base: Id, index: Id, stride: u32) -> Id {
        let distance = if stride == 1 { index } else { self.word_with(Op::IMul, index, stride) };
        self.word(Op::IAdd, &[base, distance])
    }

    /// `a + b`, or the greatest word if that overflows.
    pub fn saturating_sum(&mut self, a: Id, b: Id) -> Id {
        let sum = self.word(Op::IAdd, &[a, b]);
        let has_wrapped = self.test(Op::ULessThan, &[sum, a]);
        let greatest = self.uint(u32::MAX);
        self.word(Op::Select, &[has_wrapped, greatest, sum])
    }

    /// `a * b`, or the greatest word if that overflows.
    pub fn saturating_product(&mut self, a: Id, b: Id) -> Id {
        let (greatest, divisor) = (self.uint(u32::MAX), self.at_least_one(b));
        let room = self.word(Op::UDiv, &[greatest, divisor]);
        let overflows = self.test(Op::UGreaterThan, &[a, room]);
        let product = self.word(Op::IMul, &[a, b]);
        self.word(Op::Select, &[overflows, greatest, product])
    }

    pub fn at_least_one(&mut self, word: Id) -> Id {
        let (is_zero, one) = (self.test_with(Op::IEqual, word, 0), self.uint(1));
        self.word(Op::Select, &[is_zero, one, word])
    }

    pub fn quotient_rounded_up(&mut self, word: Id, divisor: u32) -> Id {
        let padded = self.plus(word, divisor - 1);
        self.word_with(Op::UDiv, padded, divisor)
    }

    /// A narrow float as one of 32 bits, and any other as it is.
    pub fn widened(&mut self, float: Id) -> Result<Id> {
        if !matches!(self.module.value_type(float)?, Type::Float { width: 16 } | Type::EncodedFloat { .. }) {
            return Ok(float);
        }
        let ty = self.module.declare(Op::TypeFloat, None, [32u32.into()]);
        Ok(self.value(Op::FConvert, ty, &[float]))
    }

    /// The words of a scalar, low first. A narrow one is widened to one.
    pub fn words_of(&mut self, scalar: Id) -> Result<Vec<Id>> {
        match self.module.value_type(scalar)? {
            Type::Bool => {
                let one = self.uint(1);
                let zero = self.uint(0);
                Ok(vec![self.word(Op::Select, &[scalar, one, zero])])
            }
            Type::Int { width: 64, .. } | Type::Float { width: 64 } => {
                let pair = self.module.uint_vector_type(2);
                let halves = self.value(Op::Bitcast, pair, &[scalar]);
                self.scalars(halves)
            }
            Type::Float { .. } | Type::EncodedFloat { .. } => {
                let wide = self.widened(scalar)?;
                Ok(vec![self.word(Op::Bitcast, &[wide])])
            }
            _ => Ok(vec![self.low_word(scalar)?]),
        }
    }

    /// Each scalar of `value`, as its type and [its words](Self::words_of). An address has none.
    pub fn scalar_words(&mut self, value: Id) -> Result<Vec<(Type, Vec<Id>)>> {
        let ty = self.module.type_of(value)?;
        let scalars = match self.module.ty(ty)? {
            pointer @ (Type::Pointer { .. } | Type::UntypedPointer { .. }) => return Ok(vec![(pointer, Vec::new())]),
            // A module that may only load and store narrow numbers cannot take their vectors apart.
            Type::Vector { component, count } if self.module.scalar_bytes(ty).is_some_and(|bytes| bytes < 4) => {
                let (op, wide) = match self.module.ty(component)? {
                    Type::Int { .. } => (Op::UConvert, self.module.uint_type()),
                    _ => (Op::FConvert, self.module.declare(Op::TypeFloat, None, [32u32.into()])),
                };
                let wide = self.module.vector_type(wide, count);
                let widened = self.value(op, wide, &[value]);
                self.scalars(widened)?
            }
            _ => match self.parts(value)? {
                Some(parts) => {
                    return Ok(parts.into_iter().map(|it| self.scalar_words(it)).collect::<Result<Vec<_>>>()?.concat());
                }
                None => vec![value],
            },
        };
        scalars.into_iter().map(|scalar| Ok((self.module.scalar_type(ty)?, self.words_of(scalar)?))).collect()
    }

    /// Whether a float is a NaN, and whether it is not finite. By its bits, since a driver may
    /// assume that `OpIsNan` is false.
    pub fn classify(&mut self, float: Id) -> Result<(Id, Id)> {
        let words = self.words_of(float)?;
        let infinity = if words.len() == 2 { 0x7ff0_0000 } else { 0x7f80_0000 };
        let magnitude = self.word_with(Op::BitwiseAnd, words[words.len() - 1], u32::MAX >> 1);
        Ok((
            self.test_with(Op::UGreaterThan, magnitude, infinity),
            self.test_with(Op::UGreaterThanEqual, magnitude, infinity),
        ))
    }

    /// Carries a word through `count` rounds of `body`, which gets the round and the word so far.
    /// Only for generated functions.
    pub fn fold(&mut self, count: u32, first: Id, mut body: impl FnMut(&mut Self, Id, Id) -> Result<Id>) -> Result<Id> {
        const MAX_UNROLLED: u32 = 128;
        if count == 1 || (self.module.loops_may_be_cut && count <= MAX_UNROLLED) {
            return (0..count).try_fold(first, |so_far, round| {
                let round = self.uint(round);
                body(self, round, so_far)
            });
        }
        let count = self.uint(count);
        self.fold_up_to(count, first, body)
    }

    /// The same for a count that is known only when the shader runs.
    pub fn fold_up_to(
        &mut self,
        count: Id,
        first: Id,
        mut body: impl FnMut(&mut Self, Id, Id) -> Result<Id>,
    ) -> Result<Id> {
        let [header, inside, latch, merge, round, next_round, carried, next] = [(); 8].map(|()| self.module.fresh_id());
        let before = self.block;
        let uint = self.module.uint_type();
        let zero = self.uint(0);
        self.effect(Op::Branch, &[header]);
        self.open_block(header);
        self.define(round, Op::Phi, uint, &[zero, before, next_round, latch]);
        self.define(carried, Op::Phi, uint, &[first, before, next, latch]);
        let more = self.test(Op::ULessThan, &[round, count]);
        self.emit(Op::LoopMerge, [None; 2], [merge.operand(), latch.operand(), LoopControl::DONT_UNROLL.into()]);
        self.effect(Op::BranchConditional, &[more, inside, merge]);
        self.open_block(inside);
        let result = body(self, round, carried)?;
        let one = self.uint(1);
        self.effect(Op::Branch, &[latch]);
        self.open_block(latch);
        self.define(next, Op::CopyObject, uint, &[result]);
        self.define(next_round, Op::IAdd, uint, &[round, one]);
        self.effect(Op::Branch, &[header]);
        self.open_block(merge);
        Ok(carried)
    }

    /// Runs `body` for each round below `count`. Only for generated functions.
    pub fn for_each_below(&mut self, count: Id, mut body: impl FnMut(&mut Self, Id) -> Result<()>) -> Result<()> {
        let nothing = self.uint(0);
        self.fold_up_to(count, nothing, |code, round, _| body(code, round).map(|()| nothing)).map(drop)
    }

    /// Returns from `function`, with any value if it has a result.
    pub fn leave(&mut self, function: Id) -> Result<()> {
        let ty = self.module.type_of(function)?;
        if self.module.ty(ty)? == Type::Void {
            self.effect(Op::Return, &[]);
        } else {
            let nothing = self.module.declare(Op::Undef, Some(ty), []);
            self.effect(Op::ReturnValue, &[nothing]);
        }
        Ok(())
    }
}
