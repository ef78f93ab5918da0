//! Taking out the records that `[[allow]]` waives.

use shadecheck_instrument::Check;

use super::listed::{covers, selects};
use super::{LocatedRecord, WaivedRecord};
use crate::format::{ListedRecord, Waiver};

/// Removes the waived ones from `found` and gives them. One that the step lists stays, to be held to its keys.
pub(crate) fn waive(waivers: &[Waiver], listed: &[ListedRecord], found: &mut Vec<LocatedRecord>) -> Vec<WaivedRecord> {
    let mut waived = Vec::new();
    found.retain_mut(|found| {
        let is_listed = listed.iter().any(|spec| selects(spec.kind.value, &spec.sites, found));
        let waiver = waivers.iter().find(|waiver| selects(waiver.kind.value, &waiver.sites, found));
        // A screened race has no conflicting accesses yet, and it may be one of those that the case names.
        let kind = found.reported.kind;
        let mut named = listed.iter().map(|spec| spec.kind.value).chain(waivers.iter().map(|waiver| waiver.kind.value));
        let may_be_named = found.is_screened
            && matches!(kind, Check::WorkgroupRace | Check::StorageRace)
            && named.any(|own| own == kind);
        found.is_foreseen = is_listed || waiver.is_some() || may_be_named;
        let is_covered = covers(waivers.iter().map(|waiver| (waiver.kind.value, &waiver.sites)), found);
        let waiver = waiver.filter(|_| is_covered && !is_listed && !found.is_screened);
        waived.extend(waiver.map(|waiver| WaivedRecord { record: found.reported.clone(), why: waiver.why.clone() }));
        waiver.is_none()
    });
    waived
}
