//! A record as a person or a report sees it: on a line of their own source.

use std::collections::HashMap;
use std::path::PathBuf;

use shadecheck_instrument::{Access, Check, Location, Message, Record, Site};

use super::reported::ReportedRecord;
use super::source_site::SourceSite;
use super::witness;
use crate::shader::Kernel;
use crate::vocabulary::Stage;

/// A record, with what it takes to select, merge and show it.
#[derive(Clone, Debug)]
pub(crate) struct LocatedRecord {
    pub reported: ReportedRecord,
    pub origin: SourceSite,
    /// The other sides of a race, the witness's first.
    pub conflicts: Vec<SourceSite>,
    pub messages: Vec<Message>,
    /// Its site was only screened, so it has no count and no witness yet.
    pub is_screened: bool,
    /// The case lists it or waives it.
    pub is_foreseen: bool,
    needs_observable_effect: bool,
    /// It comes of a test that can fire with no fault.
    pub is_approximate: bool,
    /// A race in workgroup memory may be its cause.
    pub may_follow_from_a_race: bool,
    /// Positions in its stage's table.
    sites: Vec<usize>,
    what: String,
    order: Order,
}

/// Lower for a witness that comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Order {
    stage: Stage,
    z_y_x: [u32; 3],
    sequence: u32,
}

impl LocatedRecord {
    /// One for each place: a compiler may make several instructions of one expression. `buffers` has the
    /// names of the case's.
    pub fn all(kernel: &Kernel, sites: &[Site], records: &[Record], step: usize, buffers: &[&str]) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        let mut positions = HashMap::new();
        for record in records {
            let site = &sites[record.site];
            let located = Self::new(kernel, sites, record, step, buffers);
            let place = (
                site.kind,
                site.access,
                site.operation,
                &site.function,
                &site.variable,
                site.location.as_ref().ok_or(record.site),
            );
            let position = *positions.entry(place).or_insert(all.len());
            match all.get_mut(position) {
                Some(known) => known.absorb(&located),
                None => all.push(located),
            }
        }
        all
    }

    fn new(kernel: &Kernel, sites: &[Site], record: &Record, step: usize, buffers: &[&str]) -> Self {
        let site = &sites[record.site];
        let origin = SourceSite::of(kernel, site);
        let conflicts: Vec<SourceSite> =
            record.conflicts.iter().map(|&conflict| SourceSite::of(kernel, &sites[conflict])).collect();
        let text = record.messages.first().map(|message| message.text.clone());
        let (what, witness) = witness::describe(kernel.stage, site, record, buffers);
        let sources = &kernel.shader.sources;
        let in_file = |location: &Location| {
            let (file, lines_before) = sources.origin(&location.file);
            (file.unwrap_or_else(|| location.file.clone().into()), location.line.saturating_add(lines_before))
        };
        let call = |(file, line): (PathBuf, u32)| format!("{}:{line}", file.display());
        let reported = ReportedRecord {
            kind: site.kind,
            function: site.function.clone(),
            variable: site.variable.clone(),
            calls: record.witness.iter().flat_map(|witness| &witness.calls).map(in_file).map(call).collect(),
            step,
            shader: kernel.shader.name.clone(),
            file: origin.source.as_ref().map(|source| source.file.clone()),
            line: origin.line,
            file_line: site.location.as_ref().map(|location| in_file(location).1),
            access: site.access,
            operation: site.operation,
            other_line: conflicts.first().and_then(|conflict| conflict.line),
            count: record.count,
            witness,
            text,
        };
        let [x, y, z] = record.invocation;
        let sequence = record.witness.as_ref().map_or(u32::MAX, |witness| witness.sequence);
        let order = Order { stage: kernel.stage, z_y_x: [z, y, x], sequence };
        Self {
            reported,
            origin,
            conflicts,
            messages: record.messages.clone(),
            is_screened: record.is_screened,
            is_foreseen: false,
            needs_observable_effect: site.needs_observable_effect(),
            is_approximate: site.is_approximate,
            may_follow_from_a_race: site.may_read_workgroup_memory,
            sites: vec![record.site],
            what,
            order,
        }
    }

    pub fn sites(&self) -> impl Iterator<Item = (Stage, usize)> {
        self.sites.iter().map(|&site| (self.order.stage, site))
    }

    /// A print is the one record that is no fault.
    pub fn is_fault(&self) -> bool {
        self.reported.kind != Check::Print
    }

    /// Whether a run with its details may yet find that nothing is wrong.
    pub fn may_be_no_fault(&self) -> bool {
        self.is_screened && (self.needs_observable_effect || self.is_approximate)
    }

    pub fn stage(&self) -> Stage {
        self.order.stage
    }

    /// An invocation of this stage, in words.
    pub fn name_of(&self, invocation: [u32; 3]) -> String {
        self.order.stage.invocation_name(invocation)
    }

    /// Adds the faults of `other`, and takes its witness if that comes first.
    pub fn absorb(&mut self, other: &Self) {
        let mut other = other.clone();
        if other.order < self.order {
            std::mem::swap(self, &mut other);
        }
        self.reported.count = self.reported.count.saturating_add(other.reported.count);
        self.is_screened |= other.is_screened;
        self.is_approximate |= other.is_approximate;
        self.may_follow_from_a_race &= other.may_follow_from_a_race;
        self.conflicts.append(&mut other.conflicts);
        self.messages.append(&mut other.messages);
        self.sites.append(&mut other.sites);
    }

    /// What happened, then the source line.
    pub fn describe(&self) -> String {
        let Self {
            reported: ReportedRecord { kind, access, count, variable, calls, .. },
            what,
            order: Order { z_y_x: [z, y, x], .. },
            ..
        } = self;
        let access = access
            .filter(|_| !self.needs_observable_effect)
            .map(|access| format!(" {}", access.name()))
            .unwrap_or_default();
        let variable = variable.as_ref().map(|name| format!(" of `{name}`")).unwrap_or_default();
        let who = self.name_of([*x, *y, *z]);
        let when = if *count == 1 { format!("once, at {who}") } else { format!("{count} times; first at {who}") };
        let mut text = format!(
            "{kind}{access}{variable}{}{what} ({when})\n{}",
            if what.is_empty() { "" } else { ": " },
            self.origin.excerpt()
        );
        for call in calls {
            text = format!("{text}\ncalled from {call}");
        }
        if let Some(conflict) = self.conflicts.first() {
            let access = conflict.access.map_or("access", Access::name);
            text =
                format!("{text}\nnothing orders it with this {access} by another invocation\n{}", conflict.excerpt());
        }
        text
    }
}

#[cfg(test)]
impl LocatedRecord {
    /// One fault in the first step, at a site that has no line.
    pub fn of_kind(kind: Check) -> Self {
        let reported = serde_json::json!({ "kind": kind, "step": 1, "shader": "main", "count": 1 });
        Self {
            reported: serde_json::from_value(reported).unwrap(),
            origin: SourceSite::default(),
            conflicts: Vec::new(),
            messages: Vec::new(),
            is_screened: false,
            is_foreseen: false,
            needs_observable_effect: kind == Check::UninitializedRead,
            is_approximate: false,
            may_follow_from_a_race: false,
            sites: Vec::new(),
            what: String::new(),
            order: Order { stage: Stage::Compute, z_y_x: [0; 3], sequence: 0 },
        }
    }
}
