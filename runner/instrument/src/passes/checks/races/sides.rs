//! Accesses such as `tile[side][x]` or `tile[side * 256 + x]`, where `side` flips in step with the rounds.
//!
//! That is how a double buffer works. If in any one round the writes are on one side and the reads on the other,
//! they never meet.

use foldhash::HashMap;

use super::rounds::{Passage, Rounds, Schedule, Stops};
use crate::analysis::Place;
use crate::ir::spirv::Op;
use crate::ir::{Id, Module, Pointer};

/// An index that has come through more operations than this is not followed.
const MAX_OPERATIONS: usize = 16;
/// The same for the terms of a sum, both of which are looked into.
const MAX_TERMS: usize = 8;

/// What is known of each index of a pointer.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Sides(Vec<Side>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Side {
    is_odd_in_even_rounds: Option<bool>,
    halves: Option<Halves>,
}

/// The least and the greatest value of an index: in even rounds, and in odd ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Halves([[u64; 2]; 2]);

impl Halves {
    fn map(self, change: impl Fn([u64; 2]) -> [u64; 2]) -> Self {
        Self(self.0.map(change))
    }

    fn never_overlap(self, other: Self) -> bool {
        self.0.iter().zip(other.0).all(|(&[least, greatest], its)| greatest < its[0] || its[1] < least)
    }
}

impl Sides {
    pub fn differ_from(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).any(|(own, its)| {
            own.is_odd_in_even_rounds.zip(its.is_odd_in_even_rounds).is_some_and(|(own, its)| own != its)
                || own.halves.zip(its.halves).is_some_and(|(own, its)| own.never_overlap(its))
        })
    }
}

/// One bit of a value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Bit {
    of: Id,
    position: u32,
}

/// A bit of a local variable that is set to a constant in one place, and otherwise only to values that come of itself.
struct Toggle {
    /// The barriers and the bit's flips, counted together.
    changes: Passage,
    /// Whether the bit, the function's own barriers so far and `changes` add up to an odd number. They always do, or never.
    is_odd: bool,
    set_at: usize,
}

/// A bit that is a copy of a variable's, or its opposite.
struct Origin {
    variable: Bit,
    load: usize,
    is_flipped: bool,
}

#[derive(Default)]
pub(super) struct Toggles(HashMap<Bit, Option<Toggle>>);

/// Questions about the indices of one access.
struct Access<'a> {
    module: &'a Module,
    place: &'a Place<'a>,
    rounds: &'a Passage,
    on_entry: Rounds,
    toggles: &'a mut Toggles,
}

impl Toggles {
    pub fn sides(&mut self, module: &Module, place: &Place, schedule: &Schedule, pointer: &Pointer) -> Sides {
        let Some((rounds, on_entry)) = schedule.of_function(place.scope.id) else { return Sides::default() };
        let mut access = Access { module, place, rounds, on_entry, toggles: self };
        let mut side = |index: Id| Side {
            is_odd_in_even_rounds: access.is_set_in_even_rounds(Bit { of: index, position: 0 }),
            halves: access.halves(index, MAX_TERMS),
        };
        Sides(pointer.steps.iter().map(|step| side(step.index)).collect())
    }
}

impl Access<'_> {
    /// None unless the bit is set in just the even rounds of the access, or in just the odd ones.
    fn is_set_in_even_rounds(&mut self, bit: Bit) -> Option<bool> {
        let Self { module, place, rounds, .. } = *self;
        let Origin { variable, load, is_flipped } = Origin::of(module, place, bit)?;
        let toggle = self.toggles.0.entry(variable).or_insert_with(|| Toggle::of(module, place, rounds, variable));
        let toggle = toggle.as_ref().filter(|toggle| place.scope.dominates(toggle.set_at, load))?;
        let at_load = toggle.is_odd ^ toggle.changes.before(load).are_odd()? ^ self.on_entry.are_odd()?;
        Some(at_load ^ is_flipped ^ rounds.stops.between(place.scope, load, place.position).are_odd()?)
    }

    /// None unless `value` is a sum with a term that has one of two values, by the round.
    fn halves(&mut self, value: Id, terms_left: usize) -> Option<Halves> {
        let Self { module, place, .. } = *self;
        let (range, terms_left) = (place.facts.range(value)?, terms_left.checked_sub(1)?);
        let upper = range.greatest;
        if upper > 0
            && range.is_zero_or(upper)
            && let Some(is_set) = self.is_set_in_even_rounds(Bit { of: value, position: upper.trailing_zeros() })
        {
            return Some(Halves([is_set, !is_set].map(|is_upper| [u64::from(is_upper) * upper; 2])));
        }
        let inst = &place.scope.body[place.scope.definition(value)?];
        let mut with_operand = |own: usize| {
            let other = place.facts.range(inst.id(1 - own))?;
            let factor = match inst.op() {
                Op::IAdd => {
                    let add = |[least, greatest]: [u64; 2]| [least + other.least, greatest + other.greatest];
                    return Some(self.halves(inst.id(own), terms_left)?.map(add));
                }
                Op::IMul => other.constant()?,
                Op::ShiftLeftLogical if own == 0 => 1 << other.constant().filter(|&bits| bits < 31)?,
                _ => return None,
            };
            Some(self.halves(inst.id(own), terms_left)?.map(|ends| ends.map(|end| end * factor)))
        };
        match inst.op() {
            Op::Load => self.halves(place.scope.copied_value(module, value)?, terms_left),
            Op::CopyObject | Op::Bitcast => self.halves(inst.id(0), terms_left),
            _ => with_operand(0).or_else(|| with_operand(1)),
        }
    }
}

impl Toggle {
    fn of(module: &Module, place: &Place, rounds: &Passage, bit: Bit) -> Option<Self> {
        let (scope, variable) = (place.scope, bit.of);
        let declaration = scope.definition(variable).filter(|&at| scope.body[at].op() == Op::Variable)?;
        let stores: Vec<usize> =
            scope.users(module, variable).iter().copied().filter(|&at| scope.body[at].op() != Op::Load).collect();
        let mut settings: Vec<(usize, Id)> = scope.body[declaration].ids().map(|value| (declaration, value)).collect();
        let mut flips = Vec::new();
        let any_store = Stops::default().and(&stores);
        for &at in &stores {
            let store = Some(&scope.body[at]).filter(|inst| inst.op() == Op::Store && inst.id(0) == variable)?;
            match Origin::of(module, place, Bit { of: store.id(1), ..bit }) {
                Some(old) if old.variable != bit || any_store.between(scope, old.load, at) != Rounds::ZERO => {
                    return None;
                }
                Some(old) => flips.extend(old.is_flipped.then_some(at)),
                None => settings.push((at, store.id(1))),
            }
        }
        // Compilers give a variable a zero where it is declared, and its own value later.
        let &(set_at, value) =
            settings.last().filter(|_| settings.iter().rev().skip(1).all(|&(at, _)| at == declaration))?;
        let changes = Passage::since(0, scope.body, rounds.stops.clone().and(&flips));
        let is_set = module.fixed_value(value)? >> bit.position & 1 == 1;
        let is_odd = is_set ^ rounds.before(set_at).are_odd()? ^ changes.before(set_at).are_odd()?;
        Some(Self { changes, is_odd, set_at })
    }
}

impl Origin {
    fn of(module: &Module, place: &Place, mut bit: Bit) -> Option<Self> {
        let scope = place.scope;
        let mut is_flipped = false;
        for _ in 0..MAX_OPERATIONS {
            let load = scope.definition(bit.of).filter(|_| bit.position < u32::BITS)?;
            let inst = &scope.body[load];
            let unit = 1_i128 << bit.position;
            let constant = |operand| module.fixed_value(inst.id(operand));
            // The operand that varies, and the other's value.
            let with_constant =
                || [(0, 1), (1, 0)].into_iter().find_map(|(own, it)| Some((inst.id(own), constant(it)?)));
            let log_of_divisor = || Some(u32::try_from(constant(1)?).ok().filter(|it| it.is_power_of_two())?.ilog2());
            let range = |operand| place.facts.range(inst.id(operand));
            // A signed division rounds a negative number the other way.
            let is_unsigned = !matches!(inst.op(), Op::SDiv | Op::SRem) || range(0).is_some();
            bit.of = match inst.op() {
                Op::Load => match scope.copied_value(module, bit.of) {
                    Some(copied) => copied,
                    None => return Some(Self { variable: Bit { of: inst.id(0), ..bit }, load, is_flipped }),
                },
                Op::CopyObject => inst.id(0),
                Op::Bitcast if module.components_of(inst.id(0)) == 1 => inst.id(0),
                Op::IAdd | Op::ISub | Op::BitwiseXor => {
                    let (operand, other) = with_constant()?;
                    let is_subtracted = inst.op() == Op::ISub && operand == inst.id(1);
                    let may_borrow = is_subtracted && unit > 1 && !range(1)?.is_multiple_of(unit as u64);
                    if inst.op() != Op::BitwiseXor && (other % unit != 0 || may_borrow) {
                        return None;
                    }
                    is_flipped ^= other & unit != 0;
                    operand
                }
                Op::BitwiseAnd => with_constant().filter(|&(_, mask)| mask & unit != 0)?.0,
                Op::UMod | Op::SMod | Op::SRem if log_of_divisor()? > bit.position && (is_unsigned || unit == 1) => {
                    inst.id(0)
                }
                Op::UDiv | Op::SDiv if is_unsigned => {
                    bit.position += log_of_divisor()?;
                    inst.id(0)
                }
                Op::ShiftRightLogical | Op::ShiftRightArithmetic => {
                    bit.position += u32::try_from(constant(1)?).ok().filter(|&bits| bits < u32::BITS)?;
                    inst.id(0)
                }
                _ => return None,
            };
        }
        None
    }
}
