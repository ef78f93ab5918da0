//! A record as a person or a report sees it: on a line of their own source.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use shadecheck_instrument::{Access, Check, Detail, Record, Site};

use crate::shader::{Kernel, SourceLine};

/// The faults of one kind at one place, in one step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// The check that found them.
    pub kind: Check,
    /// The step, counted from 1.
    pub step: usize,
    /// The shader's name in the case.
    pub shader: String,
    /// The source file, or for an inline shader the case.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<PathBuf>,
    /// Counted from 1 within the shader's text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// What the instruction does to memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub access: Option<Access>,
    /// How many executions faulted.
    pub count: u64,
    /// The lowest invocation that faulted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub invocation: Option<[u32; 3]>,
    /// The index of that invocation's first fault.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index: Option<serde_json::Number>,
    /// What that index had to stay below.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub length: Option<u32>,
}

/// A finding, with what it takes to select, merge and show it.
#[derive(Clone, Debug)]
pub(crate) struct Found {
    pub finding: Finding,
    pub source: Option<SourceLine>,
    instruction: String,
    /// Lower for a witness that comes first.
    order: ([u32; 3], u32),
}

impl Found {
    /// One for each place. A compiler may make several instructions of one expression.
    pub fn all(kernel: &Kernel, sites: &[Site], records: &[Record], step: usize) -> Vec<Self> {
        let mut all: Vec<(&Site, Self)> = Vec::new();
        for record in records {
            let site = &sites[record.site];
            let found = Self::new(kernel, site, record, step);
            let is_same_place = |it: &Site| {
                it.location.is_some() && (it.kind, it.access, &it.location) == (site.kind, site.access, &site.location)
            };
            match all.iter_mut().find(|(known, _)| is_same_place(known)) {
                Some((_, known)) => known.absorb(&found),
                None => all.push((site, found)),
            }
        }
        all.into_iter().map(|(_, found)| found).collect()
    }

    fn new(kernel: &Kernel, site: &Site, record: &Record, step: usize) -> Self {
        let source = site.location.as_ref().map(|location| kernel.shader.sources.line(location));
        let mut finding = Finding {
            kind: site.kind,
            step,
            shader: kernel.shader.name.clone(),
            file: source.as_ref().map(|source| source.file.clone()),
            line: site.location.as_ref().map(|location| location.line),
            access: site.access,
            count: record.count,
            invocation: Some(record.invocation),
            index: None,
            length: None,
        };
        if let Some(Detail::Index { index, length }) = record.witness.as_ref().map(|witness| &witness.detail) {
            (finding.index, finding.length) = (serde_json::Number::from_i128(*index), Some(*length));
        }
        let [x, y, z] = record.invocation;
        let order = ([z, y, x], record.witness.as_ref().map_or(u32::MAX, |witness| witness.sequence));
        Self { finding, source, instruction: site.instruction.clone(), order }
    }

    /// Adds the count of `other`, and takes its witness if that comes first.
    pub fn absorb(&mut self, other: &Self) {
        let count = self.finding.count.saturating_add(other.finding.count);
        if other.order < self.order {
            self.clone_from(other);
        }
        self.finding.count = count;
    }

    /// What happened, then the source line.
    pub fn describe(&self) -> String {
        let Finding { kind, access, count, invocation, index, length, .. } = &self.finding;
        let access = access.map(|access| format!(" {}", access.name())).unwrap_or_default();
        let values = index.as_ref().zip(*length).map(|(index, length)| format!(": index {index}, length {length}"));
        let who = invocation.map(|id| format!("invocation {id:?}")).unwrap_or_default();
        let when = if *count == 1 { format!("once, at {who}") } else { format!("{count} times; first at {who}") };
        let place = match &self.source {
            Some(source) => source.excerpt.clone(),
            None => format!(" --> {} (the module has no line for it)", self.instruction),
        };
        format!("{kind}{access}{} ({when})\n{place}", values.unwrap_or_default())
    }
}
