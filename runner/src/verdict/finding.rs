//! A record as a person or a report sees it: on a line of their own source.

use std::collections::HashMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Number, Value, json};
use shadecheck_instrument::{Access, Check, Detail, Message, NearbyBuffer, Operation, Record, Site, Texel};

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
    /// The same line, counted in `file`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file_line: Option<u32>,
    /// What the instruction does to memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub access: Option<Access>,
    /// For `undefined-arithmetic`, what was worked out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operation: Option<Operation>,
    /// For a race, the line of the other access.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub other_line: Option<u32>,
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
    pub origin: Origin,
    /// The other sides of a race, the witness's first.
    pub rivals: Vec<Origin>,
    pub messages: Vec<Message>,
    what: String,
    /// Lower for a witness that comes first.
    order: (Stage, [u32; 3], u32),
}

/// A site in the user's source.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub source: Option<SourceLine>,
    pub line: Option<u32>,
    pub access: Option<Access>,
    instruction: String,
}

impl Origin {
    fn of(kernel: &Kernel, site: &Site) -> Self {
        let source = site.location.as_ref().map(|location| kernel.shader.sources.line(location));
        Self {
            source,
            line: site.location.as_ref().map(|it| it.line),
            access: site.access,
            instruction: site.instruction.clone(),
        }
    }

    pub fn excerpt(&self) -> String {
        self.source.as_ref().map_or_else(
            || format!(" --> {} (the module has no line for it)", self.instruction),
            |it| it.excerpt.clone(),
        )
    }
}

impl Found {
    /// One for each place: a compiler may make several instructions of one expression. `buffers` has the
    /// names of the case's.
    pub fn all(kernel: &Kernel, sites: &[Site], records: &[Record], step: usize, buffers: &[&str]) -> Vec<Self> {
        let (mut all, mut positions): (Vec<Self>, _) = (Vec::new(), HashMap::new());
        for record in records {
            let site = &sites[record.site];
            let found = Self::new(kernel, sites, record, step, buffers);
            let place = (site.kind, site.access, site.operation, site.location.as_ref().ok_or(record.site));
            let position = *positions.entry(place).or_insert(all.len());
            match all.get_mut(position) {
                Some(known) => known.absorb(&found),
                None => all.push(found),
            }
        }
        all
    }

    fn new(kernel: &Kernel, sites: &[Site], record: &Record, step: usize, buffers: &[&str]) -> Self {
        let site = &sites[record.site];
        let (origin, [x, y, z]) = (Origin::of(kernel, site), record.invocation);
        let rivals: Vec<Origin> = record.rivals.iter().map(|&rival| Origin::of(kernel, &sites[rival])).collect();
        let (what, values) = match (record.messages.first(), site.operation, &record.witness) {
            (Some(message), ..) => (format!("{:?}", message.text), json!({ "text": message.text })),
            (_, Some(operation), _) => (UNDEFINED[operation as usize].to_owned(), Value::Null),
            (.., witness) => witness.as_ref().map(|witness| explain(&witness.detail, buffers)).unwrap_or_default(),
        };
        let finding = Finding {
            kind: site.kind,
            step,
            shader: kernel.shader.name.clone(),
            file: origin.source.as_ref().map(|source| source.file.clone()),
            line: origin.line,
            file_line: site
                .location
                .as_ref()
                .map(|it| it.line.saturating_add(kernel.shader.sources.origin(&it.file).1)),
            access: site.access,
            operation: site.operation,
            other_line: rivals.first().and_then(|rival| rival.line),
            count: record.count,
            witness: Map::new(),
        };
        let order = (kernel.stage, [z, y, x], record.witness.as_ref().map_or(u32::MAX, |witness| witness.sequence));
        let mut found = Self { finding, origin, rivals, messages: record.messages.clone(), what, order };
        found.finding.witness = [found.name_of(record.invocation).1, values]
            .iter()
            .filter_map(Value::as_object)
            .flat_map(Map::clone)
            .collect();
        found
    }

    /// An invocation of this stage, in words and by key.
    pub fn name_of(&self, [x, y, z]: [u32; 3]) -> (String, Value) {
        match self.order.0 {
            Stage::Compute => (format!("invocation [{x}, {y}, {z}]"), json!({ "invocation": [x, y, z] })),
            Stage::Vertex => (format!("vertex {x} of instance {y}"), json!({ "vertex": x, "instance": y })),
            Stage::Fragment => (format!("pixel [{x}, {y}]"), json!({ "pixel": [x, y] })),
        }
    }

    /// Adds the faults of `other`, and takes its witness if that comes first.
    pub fn absorb(&mut self, other: &Self) {
        let mut other = other.clone();
        if other.order < self.order {
            std::mem::swap(self, &mut other);
        }
        self.finding.count = self.finding.count.saturating_add(other.finding.count);
        self.rivals.append(&mut other.rivals);
        self.messages.append(&mut other.messages);
    }

    /// What happened, then the source line.
    pub fn describe(&self) -> String {
        let Self { finding: Finding { kind, access, count, .. }, what, order: (_, [z, y, x], _), .. } = self;
        let access = access
            .filter(|_| *kind != Check::UninitializedRead)
            .map(|access| format!(" {}", access.name()))
            .unwrap_or_default();
        let (who, _) = self.name_of([*x, *y, *z]);
        let when = if *count == 1 { format!("once, at {who}") } else { format!("{count} times; first at {who}") };
        let mut text = format!(
            "{kind}{access}{}{what} ({when})\n{}",
            if what.is_empty() { "" } else { ": " },
            self.origin.excerpt()
        );
        if let Some(rival) = self.rivals.first() {
            let access = rival.access.map_or("access", Access::name);
            text = format!("{text}\nnothing orders it with this {access} by another invocation\n{}", rival.excerpt());
        }
        text
    }
}

/// By operation.
const UNDEFINED: [&str; 3] = [
    "a division by zero, or of the least integer by -1",
    "a shift by the value's width or more",
    "a float that the integer cannot hold",
];

/// A fault's values, in words and by key.
fn explain(detail: &Detail, buffers: &[&str]) -> (String, Value) {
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
        Detail::Address { address, bytes, nearest } => {
            let place = match nearest {
                Some(NearbyBuffer { buffer, offset, .. }) => {
                    let name = buffers.get(buffer.identity).unwrap_or(&"?");
                    format!("offset {offset} of `{name}`, which has {}", buffer.bytes)
                }
                None => format!("the address {address:#x}, which is near no buffer"),
            };
            (format!("{bytes} bytes at {place}"), Value::Null)
        }
        Detail::Barrier { arrived, invocations } => {
            (format!("{arrived} of {invocations} invocations came here when the rest did not"), Value::Null)
        }
        _ => Default::default(),
    }
}
