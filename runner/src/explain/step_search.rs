//! Finding the step in which a difference begins, with no harmless difference carried along.
//!
//! The bad side runs the first steps and the good side the rest. Bisection finds the step that makes the value bad
//! when it too runs on the bad side.

use super::history::{History, read_pair};
use super::planned::Planned;
use super::target::Chosen;
use crate::base::Failure;

/// Two histories that differ only in the side that runs `step`.
pub(super) struct Split<'a> {
    pub step: usize,
    pub histories: [History<'a>; 2],
}

/// `natural` are the two sides' own runs. Absent if neither side can go on from the other's state.
pub(super) fn find_step<'a>(natural: &[History<'a>], chosen: Chosen) -> Result<Option<Split<'a>>, Failure> {
    let ([bad, good], Chosen { value, step: last }) = (natural, chosen) else { return Ok(None) };
    let (bad_side, good_side, planned) = (bad.side(1), good.side(1), bad.side(1).planned);
    if last > 1 && !can_exchange_states(planned, last) {
        return Ok(None);
    }
    let original = read_pair(natural, value, last)?;
    let is_bad = |history: &History| {
        Ok::<_, Failure>(planned.parts.differs_alike(value, [history.read(value, last)?, original[1]], original))
    };
    let (mut innocent, mut guilty) = ((0, good.clone()), (last, bad.clone()));
    while guilty.0 - innocent.0 > 1 {
        let middle = usize::midpoint(innocent.0, guilty.0);
        let Ok(mixed) = bad.continued(middle, good_side, last) else { return Ok(None) };
        let end = if is_bad(&mixed)? { &mut guilty } else { &mut innocent };
        *end = (middle, mixed);
    }
    let step = guilty.0;
    let alone = good.continued(step - 1, bad_side, step).and_then(|it| it.continued(step, good_side, last));
    let histories = match alone {
        Ok(alone) if is_bad(&alone)? => [alone, good.clone()],
        // It takes the bad side's inputs too.
        _ => [guilty.1, innocent.1],
    };
    Ok(Some(Split { step, histories }))
}

/// A shader may have stored an address, which means nothing to the other side.
fn can_exchange_states(planned: &Planned, last: usize) -> bool {
    let resources = &planned.plan.resources;
    let mut written = (1..last).flat_map(|step| planned.written_by(step));
    written.all(|part| {
        planned.parts.can_be_refilled(part, resources) && resources.buffers.get(part).is_none_or(|it| !it.is_addressed)
    })
}
