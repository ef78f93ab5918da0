//! Accesses such as `tile[side][x]`, whose index turns between even and odd in step with the rounds.
//!
//! That is how a double buffer works. If in any one round the writes have even indices and the reads odd ones, or
//! the other way about, they never meet.

use foldhash::HashMap;

use super::rounds::{Passage, Schedule};
use crate::analysis::{Place, Scope};
use crate::ir::spirv::Op;
use crate::ir::{Id, Module, Pointer};

/// An index that has come through more operations than this is not followed.
const MAX_OPERATIONS: usize = 16;

/// For each index of a pointer, where that is known: whether it and the round add up to an odd number.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Sides(Vec<Option<bool>>);

impl Sides {
    pub fn differ_from(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).any(|(own, its)| own.zip(*its).is_some_and(|(own, its)| own != its))
    }
}

/// A local variable that is set to a constant in one place, and otherwise only to values that come of itself.
struct Toggle {
    /// The barriers and the flips between even and odd, counted together.
    changes: Passage,
    /// Whether the variable, the function's own barriers so far and `changes` add up to an odd number. They always do, or never.
    is_odd: bool,
    set_at: usize,
}

/// A value that is odd just when a loaded one is, or just when it is not.
struct Parity {
    variable: Id,
    load: usize,
    is_flipped: bool,
}

#[derive(Default)]
pub(super) struct Toggles(HashMap<Id, Option<Toggle>>);

impl Toggles {
    pub fn sides(&mut self, module: &Module, place: &Place, schedule: &Schedule, pointer: &Pointer) -> Sides {
        Sides(pointer.steps.iter().map(|step| self.side(module, place, schedule, step.index)).collect())
    }

    fn side(&mut self, module: &Module, place: &Place, schedule: &Schedule, index: Id) -> Option<bool> {
        let scope = place.scope;
        let (rounds, on_entry) = schedule.of_function(scope.id)?;
        let Parity { variable, load, is_flipped } = Parity::of(module, scope, index)?;
        let toggle = self.0.entry(variable).or_insert_with(|| Toggle::of(module, scope, rounds, variable)).as_ref()?;
        let is_in_the_round_of_its_load =
            in_one_block(scope, load, place.position) && !rounds.stops_in(load..place.position);
        let side = toggle.is_odd ^ toggle.changes.before(load).are_odd()? ^ on_entry.are_odd()? ^ is_flipped;
        (is_in_the_round_of_its_load && scope.dominates(toggle.set_at, load)).then_some(side)
    }
}

impl Toggle {
    fn of(module: &Module, scope: &Scope, rounds: &Passage, variable: Id) -> Option<Self> {
        let declaration = scope.definition(variable).filter(|&at| scope.body[at].op() == Op::Variable)?;
        let stores: Vec<usize> =
            scope.users(module, variable).iter().copied().filter(|&at| scope.body[at].op() != Op::Load).collect();
        let mut settings: Vec<(usize, Id)> = scope.body[declaration].ids().map(|value| (declaration, value)).collect();
        let mut flips = Vec::new();
        for &at in &stores {
            let store = Some(&scope.body[at]).filter(|inst| inst.op() == Op::Store && inst.id(0) == variable)?;
            match Parity::of(module, scope, store.id(1)) {
                Some(old) => {
                    let is_current =
                        in_one_block(scope, old.load, at) && !stores.iter().any(|other| (old.load..at).contains(other));
                    if old.variable != variable || !is_current {
                        return None;
                    }
                    flips.extend(old.is_flipped.then_some(at));
                }
                None => settings.push((at, store.id(1))),
            }
        }
        // Compilers give a variable a zero where it is declared, and its own value later.
        let &(set_at, value) =
            settings.last().filter(|_| settings.iter().rev().skip(1).all(|&(at, _)| at == declaration))?;
        let changes = rounds.with_more_barriers(scope.body, &flips);
        let is_odd = is_odd(module, value)? ^ rounds.before(set_at).are_odd()? ^ changes.before(set_at).are_odd()?;
        Some(Self { changes, is_odd, set_at })
    }
}

impl Parity {
    fn of(module: &Module, scope: &Scope, mut value: Id) -> Option<Self> {
        let mut is_flipped = false;
        for _ in 0..MAX_OPERATIONS {
            let position = scope.definition(value)?;
            let inst = &scope.body[position];
            // The operand that varies, and whether the other is odd.
            let with_constant = || {
                [(0, 1), (1, 0)]
                    .into_iter()
                    .find_map(|(own, other)| Some((inst.id(own), is_odd(module, inst.id(other))?)))
            };
            value = match inst.op() {
                Op::Load => return Some(Self { variable: inst.id(0), load: position, is_flipped }),
                Op::CopyObject => inst.id(0),
                Op::Bitcast if module.components_of(inst.id(0)) == 1 => inst.id(0),
                Op::IAdd | Op::ISub | Op::BitwiseXor => {
                    let (operand, flips) = with_constant()?;
                    is_flipped ^= flips;
                    operand
                }
                Op::BitwiseAnd => with_constant().filter(|&(_, keeps_low_bit)| keeps_low_bit)?.0,
                Op::UMod | Op::SMod | Op::SRem if module.fixed_value(inst.id(1)) == Some(2) => inst.id(0),
                _ => return None,
            };
        }
        None
    }
}

fn is_odd(module: &Module, constant: Id) -> Option<bool> {
    module.fixed_value(constant).map(|value| value & 1 == 1)
}

fn in_one_block(scope: &Scope, earlier: usize, later: usize) -> bool {
    scope.flow().block_at(earlier) == scope.flow().block_at(later)
}
