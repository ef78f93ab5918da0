//! Counting submitted dispatches, and taking as many as the options allow.

use super::dispatch::{Dispatch, total_is_reached};
use crate::layer::commands::Workgroups;
use crate::layer::session;
use crate::spool::Listed;

/// Counts one submission of a dispatch, and gives its number.
pub(crate) fn count(dispatch: &Dispatch) -> u64 {
    let session = session::current();
    session.tally(|session::Tally { summary, .. }| {
        if session.settings.only_lists {
            let workgroups = match dispatch.workgroups {
                Workgroups::Direct(counts) | Workgroups::FromABase(counts) => Some(counts),
                Workgroups::Indirect(..) => None,
            };
            summary
                .listed
                .entry(dispatch.position)
                .or_insert_with(|| Listed { name: dispatch.pipeline.name.to_string(), workgroups, submissions: 0 })
                .submissions += 1;
        }
        summary.dispatches += 1;
        summary.dispatches
    })
}

pub(crate) fn refuse_if_wanted(dispatch: &Dispatch, why: &str) {
    let session = session::current();
    session.tally(|tally| {
        if tally.taken_of(dispatch.pipeline.identity()) < session.settings.each {
            tally.refuse(&dispatch.pipeline.name, &why.to_owned());
        }
    });
}

/// Whether its copies are to be saved this time.
pub(crate) fn take(dispatch: &Dispatch) -> bool {
    let session = session::current();
    let size = match &dispatch.copies {
        None => return false,
        Some(Err(why)) => {
            refuse_if_wanted(dispatch, why);
            return false;
        }
        Some(Ok(staging)) => staging.bytes().len() as u64,
    };
    session.tally(|tally| {
        let is_wanted = tally.taken_of(dispatch.pipeline.identity()) < session.settings.each;
        let fits = tally.taken_bytes + size <= session.settings.max_total_bytes;
        if is_wanted && fits {
            *tally.taken.entry(dispatch.pipeline.identity()).or_default() += 1;
            tally.taken_bytes += size;
            tally.summary.taken += 1;
        } else if is_wanted {
            tally.refuse(&dispatch.pipeline.name, &total_is_reached());
        }
        is_wanted && fits
    })
}
