//! Telling of instructions that could not be checked. A large kernel can have hundreds with one cause.

use shadecheck_instrument::{Check, UncheckedSite};

/// The sites of one check that have one reason.
pub(crate) struct Reason<'a> {
    pub check: Check,
    pub reason: &'a str,
    first: &'a UncheckedSite,
    others: usize,
}

pub(crate) fn by_reason(sites: &[UncheckedSite]) -> Vec<Reason<'_>> {
    let mut reasons: Vec<Reason> = Vec::new();
    for site in sites {
        match reasons.iter_mut().find(|known| known.check == site.kind && known.reason == site.reason) {
            Some(known) => known.others += 1,
            None => reasons.push(Reason { check: site.kind, reason: &site.reason, first: site, others: 0 }),
        }
    }
    reasons
}

impl Reason<'_> {
    /// The first one's line, or failing that its instruction.
    pub fn first_place(&self) -> String {
        self.first
            .location
            .as_ref()
            .map_or_else(|| self.first.instruction.clone(), |location| format!("line {}", location.line))
    }

    /// Such as ` and 2 more places`, or nothing.
    pub fn other_places(&self) -> String {
        match self.others {
            0 => String::new(),
            1 => " and 1 more place".to_owned(),
            others => format!(" and {others} more places"),
        }
    }
}
