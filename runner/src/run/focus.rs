//! Which sites a screening run records in full.
//!
//! A driver inlines the code of a full record at each site that has it, and takes long over many. So
//! only the sites that have fired have it, and those that the case foresees. Likewise three checks begin with a
//! cheaper test, which misses nothing but can fire with no fault, and become exact once it has.

use std::collections::{BTreeSet, HashMap, HashSet};

use shadecheck_instrument::{Check, Options, Site};

use crate::format::{ListedRecord, SiteChoice, Waiver};
use crate::shader::{Checked, Kernel, KernelId};
use crate::verdict::{LocatedRecord, SourceSite, is_listed};
use crate::vocabulary::Stage;

/// Recording more sites than this on a guess costs more than the run that it may save.
const MAX_FORESEEN: usize = 16;
/// So many places with unexpected faults are added for each run. The driver's time grows faster than their number.
const MAX_NEW_PLACES: usize = 32;

const APPROXIMATED: [Check; 3] = [Check::StorageRace, Check::UninitializedRead, Check::UnwrittenRead];

/// What has fired so far.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Fired {
    /// Those that screening has seen fault, by kernel.
    sites: HashMap<KernelId, BTreeSet<usize>>,
    /// The checks whose approximate test has.
    exact: HashSet<(KernelId, Check)>,
}

impl Fired {
    pub fn add(&mut self, kernel: &Kernel, site: usize) {
        self.sites.entry(kernel.id()).or_default().insert(site);
    }

    pub fn of(&self, kernel: &Kernel) -> BTreeSet<usize> {
        self.sites.get(&kernel.id()).cloned().unwrap_or_default()
    }

    pub fn make_exact(&mut self, kernel: &Kernel, check: Check) {
        self.exact.insert((kernel.id(), check));
    }

    pub fn is_exact_anywhere(&self, check: Check) -> bool {
        self.exact.iter().any(|&(_, own)| own == check)
    }

    /// For `unwritten-read` to be exact in one kernel, all have to note what they write.
    pub fn approximated(&self, kernel: &Kernel) -> BTreeSet<Check> {
        let is_exact = |check| {
            self.exact.contains(&(kernel.id(), check))
                || (check == Check::UnwrittenRead && self.is_exact_anywhere(check))
        };
        APPROXIMATED.into_iter().filter(|&check| !is_exact(check)).collect()
    }

    /// For a form that records every site.
    pub fn without_sites(&self) -> Self {
        Self { sites: HashMap::new(), exact: self.exact.clone() }
    }
}

/// Whether `storage-race` should be exact from the start. Writes of equal values are common, and in a large shader with
/// few writes the exact check adds far less than a second compilation would.
pub(super) fn is_worth_comparing_values(approximate: &Checked) -> bool {
    const WORDS_FOR_EACH_WRITE: usize = 10_000;
    let writes = approximate.table.sites.iter().filter(|site| site.kind == Check::StorageRace && site.is_approximate);
    (1..=approximate.words.len() / WORDS_FOR_EACH_WRITE).contains(&writes.count())
}

/// Whether the verdict may turn on a record's details, whatever else has been recorded.
fn is_decisive(record: &LocatedRecord) -> bool {
    record.is_foreseen || record.reported.kind.is_fatal()
}

/// Those of one step's screened sites that the next run is to record in full.
pub(super) fn sites_to_record(found: &[LocatedRecord]) -> impl Iterator<Item = (Stage, usize)> {
    let screened = |wanted| found.iter().filter(move |record| record.is_screened && is_decisive(record) == wanted);
    screened(true).chain(screened(false).take(MAX_NEW_PLACES)).flat_map(LocatedRecord::sites)
}

/// Once a step has more faults in full than a failure shows, takes the rest as they are: with no witness and no count.
pub(super) fn settle_if_enough(found: &mut Vec<LocatedRecord>) {
    let in_full = found.iter().filter(|record| record.is_fault() && !record.is_screened && !is_decisive(record));
    if in_full.count() < MAX_NEW_PLACES || found.iter().any(|record| record.is_screened && is_decisive(record)) {
        return;
    }
    found.retain(|record| !record.is_screened || !record.may_be_no_fault());
    found.sort_by_key(|record| record.is_screened);
    for record in found.iter_mut().filter(|record| record.is_screened) {
        (record.is_screened, record.reported.witness) = (false, Default::default());
    }
}

/// What a case says of one step's records.
pub(super) struct Foreseen<'a> {
    pub listed: &'a [ListedRecord],
    pub waivers: &'a [Waiver],
}

impl Foreseen<'_> {
    /// Fits `options` to the case. `sites` are those that they give `kernel`.
    pub fn fit(&self, options: &mut Options, kernel: &Kernel, sites: &[Site]) {
        let chosen = |kind: Check, choice: &SiteChoice| -> Vec<usize> {
            let is_chosen =
                |site: &Site| site.kind == kind && SourceSite::of(kernel, site).is_chosen(choice, &kernel.shader.name);
            (0..sites.len()).filter(|&position| is_chosen(&sites[position])).collect()
        };
        let waived: Vec<Vec<usize>> =
            self.waivers.iter().map(|waiver| chosen(waiver.kind.value, &waiver.sites)).collect();
        let listed: Vec<Vec<usize>> = self.listed.iter().map(|spec| chosen(spec.kind.value, &spec.sites)).collect();
        let is_followed = |&site: &usize| sites[site].needs_observable_effect();
        options.expected_sites = listed.iter().chain(&waived).flatten().copied().filter(is_followed).collect();
        if options.screening {
            let required = listed.iter().zip(self.listed).filter(|(_, spec)| !spec.optional).map(|(sites, _)| sites);
            options
                .recorded_sites
                .extend(required.chain(&waived).filter(|sites| sites.len() <= MAX_FORESEEN).flatten());
        }
        let is_recorded = |site: &usize| !options.screening || options.recorded_sites.contains(site);
        let counts_every_use = |site: &usize| match sites[*site].kind {
            Check::StorageRace => !options.approximated.contains(&Check::StorageRace),
            Check::UndefinedArgument => false,
            _ => is_followed(site) && is_recorded(site),
        };
        options.every_use_sites = listed.into_iter().flatten().filter(counts_every_use).collect();
    }

    /// Whether a record of an approximate test leaves the verdict open, so that its check has to become exact.
    /// A race that the case lists counts whatever values were written.
    pub fn needs_exact_check(&self, record: &LocatedRecord) -> bool {
        let is_settled = record.reported.kind == Check::StorageRace
            && if record.is_screened { record.is_foreseen } else { is_listed(self.listed, record) };
        record.is_approximate && !is_settled
    }

    /// Whether every runaway has to run to the limit: for its count or its witness, or for another loop to be seen.
    pub fn needs_every_runaway(&self) -> bool {
        let runaways = self.listed.iter().filter(|spec| spec.kind.value == Check::RunawayLoop);
        runaways.clone().count() > 1
            || runaways.clone().any(|spec| spec.count.is_some() || !spec.witness.entries().is_empty())
    }
}
