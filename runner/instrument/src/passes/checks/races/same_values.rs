//! Telling writes that race with equal values, which is no fault, from those with different ones.
//!
//! A cell has a word with a hash of what was written there, which becomes all ones once two values differ. Where a barrier
//! can order two writes, the round stands above the hash, so that each round starts afresh. No barrier orders two
//! workgroups, so a second word says whether any two rounds have had different values.

use super::clock::Clock;
use crate::analysis::can_be_taken_apart;
use crate::ir::Id;
use crate::ir::spirv::Op;
use crate::model::Result;
use crate::record::{Builder, least};

pub(super) const VALUE_WORDS: u32 = 2;
/// A larger value counts as different from any other.
const MAX_SCALARS: u32 = 64;
const HASH_BITS_BESIDE_A_ROUND: u32 = 20;
/// Any number that is no common value.
const SEED: u32 = 0x85eb_ca6b;

/// What a write is compared by.
#[derive(Clone, Copy)]
pub(super) struct Fingerprint<'a> {
    /// Absent if the write races with any other, whatever its value.
    pub hash: Option<Id>,
    /// The sites, as stamps number them, for which that holds.
    pub strict_sites: &'a [u32],
}

pub(super) fn hash_of(code: &mut Builder, value: Id) -> Result<Option<Id>> {
    if !can_be_taken_apart(code.module, code.module.type_of(value)?, MAX_SCALARS) {
        return Ok(None);
    }
    let scalars = code.scalar_words(value)?;
    if scalars.iter().any(|(_, words)| words.is_empty()) {
        return Ok(None);
    }
    let seed = code.uint(SEED);
    Ok(Some(scalars.into_iter().flat_map(|(_, words)| words).fold(seed, |hash, word| code.mixed(hash, word))))
}

/// A cell's word, once one write has been added to it.
pub(super) struct SeenValues<'a> {
    word: Id,
    fingerprint: Fingerprint<'a>,
    hash_mask: u32,
    /// This write's hash as the word holds it.
    own: Id,
    /// A boolean: whether the word held another value, of this round or of an earlier one.
    had_another: Id,
    /// The second word, if there are rounds.
    ever_mixed: Option<Id>,
}

impl<'a> SeenValues<'a> {
    /// It has to come before the write's stamp, so that whoever sees that sees the value too.
    pub fn add(
        code: &mut Builder,
        clock: &Clock,
        (word, happens): (Id, Id),
        fingerprint: Fingerprint<'a>,
    ) -> Result<Self> {
        let round = clock.round_number(code)?;
        let hash_mask = if round.is_some() { (1 << HASH_BITS_BESIDE_A_ROUND) - 1 } else { u32::MAX };
        let zero = code.uint(0);
        let own = match fingerprint.hash {
            // Neither 0 nor all ones.
            Some(hash) => {
                let below_mask = code.word_with(Op::UMod, hash, hash_mask - 1);
                code.plus(below_mask, 1)
            }
            None => code.uint(hash_mask),
        };
        let this_round = round.map_or(zero, |round| {
            let last = code.uint(u32::MAX >> HASH_BITS_BESIDE_A_ROUND);
            let round = least(code, round, last);
            code.word_with(Op::ShiftLeftLogical, round, HASH_BITS_BESIDE_A_ROUND)
        });
        let entry = code.word(Op::BitwiseOr, &[this_round, own]);
        let add = |code: &mut Builder| Ok(Some(code.record_atomic(Op::AtomicUMax, word, entry)));
        let old = code.if_else(happens, add, |_| Ok(Some(zero)))?.unwrap_or(zero);

        let old_hash = code.word_with(Op::BitwiseAnd, old, hash_mask);
        let tests = [code.test(Op::INotEqual, &[old, zero]), code.test(Op::INotEqual, &[old_hash, own])];
        let had_another = code.all(&tests);
        let tests = [had_another, code.test(Op::UGreaterThanEqual, &[old, this_round])];
        let is_mixed = code.all(&tests);
        let mixed = code.word_with(Op::BitwiseOr, old, hash_mask);
        code.when(is_mixed, |code| code.update_record(Op::AtomicUMax, word, mixed))?;
        let ever_mixed = round.map(|_| code.plus(word, 1));
        if let Some(flag) = ever_mixed {
            clock.write_if(code, had_another, flag, own)?;
        }
        Ok(Self { word, fingerprint, hash_mask, own, had_another, ever_mixed })
    }

    /// A boolean: whether it is a fault if the write that left the stamp `old` races with this one.
    pub fn make_it_a_fault(&self, code: &mut Builder, clock: &Clock, [old, stamp]: [Id; 2]) -> Result<Id> {
        if self.fingerprint.hash.is_none() {
            return Ok(code.module.boolean(true));
        }
        let now = clock.read(code, self.word);
        let hash = code.word_with(Op::BitwiseAnd, now, self.hash_mask);
        let mut reasons = vec![code.test(Op::INotEqual, &[hash, self.own])];
        if let Some(flag) = self.ever_mixed {
            let flag = clock.read(code, flag);
            let across_rounds = [code.test_with(Op::INotEqual, flag, 0), clock.is_foreign(code, old, stamp)?];
            reasons.push(code.all(&across_rounds));
        }
        if let Some(is_earlier) = clock.is_from_earlier_round(code, old)? {
            reasons.push(code.all(&[is_earlier, self.had_another]));
        }
        let other_site = clock.site_of(code, old);
        reasons.extend(self.fingerprint.strict_sites.iter().map(|&site| code.test_with(Op::IEqual, other_site, site)));
        Ok(code.any(&reasons))
    }
}
