//! The grid of a dispatch, or of a draw of meshes.

use crate::base::{Parsed, Problem, Span};
use crate::format::Workgroups;

/// The most that any device takes along one axis.
const MAX_WORKGROUPS: u128 = (1 << 31) - 1;

pub(super) fn workgroup_counts(Workgroups(given): &Workgroups, span: &Span) -> Parsed<[u32; 3]> {
    let counts = [0, 1, 2].map(|axis| given.get(axis).copied().unwrap_or(1));
    if counts.map(u128::from).iter().product::<u128>() > MAX_WORKGROUPS {
        let message = format!("this is past the limit of {MAX_WORKGROUPS} workgroups in a dispatch");
        return Err(Problem::new(span, message));
    }
    Ok(counts)
}
