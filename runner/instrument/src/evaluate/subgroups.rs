//! Operations on the lanes of a subgroup.

use super::bounds::Bounds;
use super::integers::binary;
use super::number::Number;
use super::operation::{Expected, Operands};
use crate::ir::spirv::{GroupOperation, Op};

/// The operand that says who takes part: a ballot of four words, the subgroup's number and the lane's.
pub(crate) const LANES: usize = 0;
pub(crate) const LANE_WORDS: usize = 6;
/// The lane's own value.
pub(crate) const VALUE: usize = 1;
/// What picks another lane, or the size of a cluster.
const CHOICE: usize = 2;
/// Stands for the values of all lanes, one lane after another.
pub(crate) const PEERS: usize = usize::MAX;

/// The ballot, the subgroup and the lane.
pub(crate) fn membership(mut word: impl FnMut(usize) -> u64) -> (u128, u64, usize) {
    let ballot = (0..4).fold(0, |ballot, index| ballot | u128::from(word(index)) << (32 * index));
    (ballot, word(4), word(5) as usize)
}

pub(super) fn core(op: Op, of: &mut Operands) -> Option<Expected> {
    if !of.operation.code.is_of_a_subgroup() {
        return None;
    }
    let (ballot, _, own) = membership(|index| of.at(LANES, index).bits);
    let is_active = |lane: usize| lane < 128 && ballot >> lane & 1 == 1;
    let mut active = (0..128).filter(|&lane| is_active(lane));
    let (length, component) = (of.len(VALUE), of.component);
    let source = match op {
        Op::GroupNonUniformElect => return of.gives_bits((active.next() == Some(own)).into()),
        Op::GroupNonUniformAll | Op::GroupNonUniformAny => {
            let decides = op == Op::GroupNonUniformAny;
            let is_decided = active.any(|lane| (of.at(PEERS, lane).bits != 0) == decides);
            return of.gives_bits((is_decided == decides).into());
        }
        Op::GroupNonUniformBallot => {
            let in_word = active.filter(|lane| lane / 32 == component);
            let bits = in_word.fold(0, |bits, lane| bits | of.at(PEERS, lane).bits << (lane % 32));
            return of.gives_bits(bits);
        }
        Op::GroupNonUniformBroadcastFirst => active.next()?,
        Op::GroupNonUniformBroadcast | Op::GroupNonUniformShuffle => of.at(CHOICE, 0).bits as usize,
        Op::GroupNonUniformShuffleXor => own ^ of.at(CHOICE, 0).bits as usize,
        Op::GroupNonUniformShuffleUp => own.wrapping_sub(of.at(CHOICE, 0).bits as usize),
        Op::GroupNonUniformShuffleDown => own.saturating_add(of.at(CHOICE, 0).bits as usize),
        Op::GroupNonUniformQuadBroadcast => (own & !3).saturating_add(of.at(CHOICE, 0).bits as usize),
        Op::GroupNonUniformQuadSwap => own ^ (of.at(CHOICE, 0).bits as usize % 4 + 1),
        _ if op as u32 >= Op::GroupNonUniformIAdd as u32 => {
            let grouping = of.operation.grouping?;
            let cluster =
                if grouping == GroupOperation::ClusteredReduce { of.at(CHOICE, 0).bits as usize } else { 128 };
            let takes_part = |&lane: &usize| match grouping {
                GroupOperation::InclusiveScan => lane <= own,
                GroupOperation::ExclusiveScan => lane < own,
                _ => lane.checked_div(cluster) == own.checked_div(cluster),
            };
            let values: Vec<Number> =
                active.filter(takes_part).map(|lane| of.at(PEERS, lane * length + component)).collect();
            return combined(op, &values, of);
        }
        _ => return None,
    };
    if !is_active(source) {
        return Some(Expected::Undefined("a lane that is absent or inactive"));
    }
    let number = of.at(PEERS, source * length + component);
    of.gives_copy(number)
}

fn combined(op: Op, values: &[Number], of: &Operands) -> Option<Expected> {
    if values.is_empty() {
        return matches!(op, Op::GroupNonUniformIAdd | Op::GroupNonUniformFAdd).then_some(Expected::Exactly(0));
    }
    let floats = || values.iter().map(|&value| of.bounds(value));
    let pairwise = match op {
        Op::GroupNonUniformFAdd => return of.gives(Bounds::sum(&floats().collect::<Vec<_>>())),
        Op::GroupNonUniformFMul => return of.gives(floats().reduce(|a, b| a * b)?.within_ulps(values.len() as f64)),
        Op::GroupNonUniformFMin => return of.gives(floats().reduce(|a, b| a.combine(b, f64::min))?),
        Op::GroupNonUniformFMax => return of.gives(floats().reduce(|a, b| a.combine(b, f64::max))?),
        Op::GroupNonUniformSMin => return of.gives_bits(values.iter().min_by_key(|value| value.signed())?.bits),
        Op::GroupNonUniformSMax => return of.gives_bits(values.iter().max_by_key(|value| value.signed())?.bits),
        Op::GroupNonUniformUMin => return of.gives_bits(values.iter().map(|value| value.bits).min()?),
        Op::GroupNonUniformUMax => return of.gives_bits(values.iter().map(|value| value.bits).max()?),
        Op::GroupNonUniformIAdd => Op::IAdd,
        Op::GroupNonUniformIMul => Op::IMul,
        Op::GroupNonUniformBitwiseAnd | Op::GroupNonUniformLogicalAnd => Op::BitwiseAnd,
        Op::GroupNonUniformBitwiseOr | Op::GroupNonUniformLogicalOr => Op::BitwiseOr,
        _ => Op::BitwiseXor,
    };
    let add =
        |total: Number, &value: &Number| Some(Number { bits: binary(pairwise, total, value, false)?.ok()?, ..total });
    of.gives_bits(values[1..].iter().try_fold(values[0], add)?.bits)
}
