//! Which sites a screening run records in full.
//!
//! A driver inlines the code of a full record at each site that has it, and takes long over many. So
//! only the sites that have fired have it, and those that the case foresees.

use std::collections::{BTreeSet, HashMap};

use shadecheck_instrument::{Check, Options, Site};

use crate::format::{ListedRecord, SiteChoice, Waiver};
use crate::shader::{Kernel, KernelId};
use crate::verdict::SourceSite;

/// Recording more sites than this on a guess costs more than the run that it may save.
const MAX_FORESEEN: usize = 16;

/// The sites that screening has seen fault so far, by kernel.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Fired(HashMap<KernelId, BTreeSet<usize>>);

impl Fired {
    pub fn add(&mut self, kernel: &Kernel, sites: impl Iterator<Item = usize>) {
        sites.for_each(|site| _ = self.0.entry(kernel.id()).or_default().insert(site));
    }

    pub fn of(&self, kernel: &Kernel) -> BTreeSet<usize> {
        self.0.get(&kernel.id()).cloned().unwrap_or_default()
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
        let required =
            self.listed.iter().filter(|spec| !spec.optional).map(|spec| chosen(spec.kind.value, &spec.sites));
        let waived = self.waivers.iter().map(|waiver| chosen(waiver.kind.value, &waiver.sites));
        if options.screening {
            options.recorded_sites.extend(required.chain(waived).filter(|sites| sites.len() <= MAX_FORESEEN).flatten());
        }
        let of_unset = self.listed.iter().filter(|spec| spec.kind.value == Check::UninitializedRead);
        let is_recorded = |site: &usize| !options.screening || options.recorded_sites.contains(site);
        options.every_use_sites =
            of_unset.flat_map(|spec| chosen(spec.kind.value, &spec.sites)).filter(is_recorded).collect();
    }

    /// Whether every runaway has to run to the limit: for its count or its witness, or for another loop to be seen.
    pub fn needs_every_runaway(&self) -> bool {
        let runaways = self.listed.iter().filter(|spec| spec.kind.value == Check::RunawayLoop);
        runaways.clone().count() > 1
            || runaways.clone().any(|spec| spec.count.is_some() || !spec.witness.entries().is_empty())
    }
}
