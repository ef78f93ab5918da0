//! A record as a person or a report sees it: on a line of their own source.

use std::collections::HashMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Number, Value, json};
use shadecheck_instrument::{Access, Check, Detail, Record, Site, Texel};

use crate::shader::{Kernel, SourceLine, Stage};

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
    /// The first fault of the lowest invocation to have one, under the keys that a case lists.
    #[serde(flatten)]
    pub witness: Map<String, Value>,
}

/// A finding, with what it takes to select, merge and show it.
#[derive(Clone, Debug)]
pub(crate) struct Found {
    pub finding: Finding,
    pub source: Option<SourceLine>,
    instruction: String,
    who: String,
    what: String,
    /// Lower for a witness that comes first.
    order: (Stage, [u32; 3], u32),
}

impl Found {
    /// One for each place. A compiler may make several instructions of one expression.
    pub fn all(kernel: &Kernel, sites: &[Site], records: &[Record], step: usize) -> Vec<Self> {
        let (mut all, mut positions): (Vec<Self>, _) = (Vec::new(), HashMap::new());
        for record in records {
            let site = &sites[record.site];
            let found = Self::new(kernel, site, record, step);
            let place = (site.kind, site.access, site.location.as_ref().ok_or(record.site));
            let position = *positions.entry(place).or_insert(all.len());
            match all.get_mut(position) {
                Some(known) => known.absorb(&found),
                None => all.push(found),
            }
        }
        all
    }

    fn new(kernel: &Kernel, site: &Site, record: &Record, step: usize) -> Self {
        let source = site.location.as_ref().map(|location| kernel.shader.sources.line(location));
        let [x, y, z] = record.invocation;
        let (who, identity) = match kernel.stage {
            Stage::Compute => (format!("invocation [{x}, {y}, {z}]"), json!({ "invocation": [x, y, z] })),
            Stage::Vertex => (format!("vertex {x} of instance {y}"), json!({ "vertex": x, "instance": y })),
            Stage::Fragment => (format!("pixel [{x}, {y}]"), json!({ "pixel": [x, y] })),
        };
        let (what, values) = record.witness.as_ref().map(|witness| explain(&witness.detail)).unwrap_or_default();
        let finding = Finding {
            kind: site.kind,
            step,
            shader: kernel.shader.name.clone(),
            file: source.as_ref().map(|source| source.file.clone()),
            line: site.location.as_ref().map(|location| location.line),
            access: site.access,
            count: record.count,
            witness: [identity, values].iter().filter_map(Value::as_object).flat_map(Map::clone).collect(),
        };
        let order = (kernel.stage, [z, y, x], record.witness.as_ref().map_or(u32::MAX, |witness| witness.sequence));
        Self { finding, source, instruction: site.instruction.clone(), who, what, order }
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
        let Self { finding: Finding { kind, access, count, .. }, who, what, .. } = self;
        let access = access.map(|access| format!(" {}", access.name())).unwrap_or_default();
        let when = if *count == 1 { format!("once, at {who}") } else { format!("{count} times; first at {who}") };
        let place = match &self.source {
            Some(source) => source.excerpt.clone(),
            None => format!(" --> {} (the module has no line for it)", self.instruction),
        };
        format!("{kind}{access}{}{what} ({when})\n{place}", if what.is_empty() { "" } else { ": " })
    }
}

/// A fault's values, in words and by key.
fn explain(detail: &Detail) -> (String, Value) {
    match detail {
        Detail::Index { index, length } => {
            (format!("index {index}, length {length}"), json!({ "index": Number::from_i128(*index), "length": length }))
        }
        Detail::Divergent { index } => {
            (format!("index {index} is not that of the whole subgroup"), json!({ "index": index }))
        }
        Detail::Texel(Texel {
            coordinate, size, is_layered, level: (mip, mips), sample: (sample, samples), ..
        }) => {
            let mut text = format!("coordinate {coordinate:?}, size {size:?}");
            for (name, which, count) in [("mip", mip, mips), ("sample", sample, samples)] {
                if (*which, *count) != (0, 1) {
                    text = format!("{text}, {name} {which} of {count}");
                }
            }
            let mut values = json!({ "coordinate": coordinate, "size": size, "mip": mip, "sample": sample });
            if *is_layered {
                values["layer"] = json!(coordinate.last());
            }
            (text, values)
        }
        _ => Default::default(),
    }
}
