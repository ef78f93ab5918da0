//! A record as a person or a report sees it: on a line of their own source.

use std::collections::HashMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Number;
use shadecheck_instrument::{Access, Check, Detail, Location, Message, NearbyBuffer, Operation, Record, Site, Texel};

use crate::base::Named;
use crate::format::{Coordinates, SiteChoice, Witness};
use crate::shader::{Kernel, SourceLine};
use crate::vocabulary::Stage;

/// The faults of one kind at one place, in one step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ReportedRecord {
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
    /// For `undefined-argument`, the built-in function.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    /// The variable that was accessed, if the module names it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variable: Option<String>,
    /// In a helper function, the calls that led the witness there, the innermost first. Each is `FILE:LINE`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<String>,
    /// For a race, the line of the other access.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub other_line: Option<u32>,
    /// How many executions faulted.
    pub count: u64,
    /// The first fault of the lowest invocation to have one, under the keys that a case lists.
    #[serde(flatten)]
    pub witness: Witness,
    /// For a print, the witness's message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

/// Records that an `[[allow]]` has waived.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WaivedRecord {
    /// What was found.
    #[serde(flatten)]
    pub record: ReportedRecord,
    /// The waiver's reason.
    pub why: String,
}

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

/// A site in the user's source.
#[derive(Clone, Debug)]
pub(crate) struct SourceSite {
    pub source: Option<SourceLine>,
    pub line: Option<u32>,
    pub access: Option<Access>,
    operation: Option<Operation>,
    function: Option<String>,
    instruction: String,
}

impl SourceSite {
    pub fn of(kernel: &Kernel, site: &Site) -> Self {
        let source = site
            .location
            .as_ref()
            .map(|location| kernel.shader.sources.line_with_access(location, site.variable.as_deref()));
        Self {
            source,
            line: site.location.as_ref().map(|location| location.line),
            access: site.access,
            operation: site.operation,
            function: site.function.clone(),
            instruction: site.instruction.clone(),
        }
    }

    /// Whether the keys of `choice` select it, in the shader named `shader`. Of a race it is one side.
    pub fn is_chosen(&self, choice: &SiteChoice, shader: &str) -> bool {
        let SiteChoice { shader: in_shader, file, at, line, other_line: _, access, operation, function } = choice;
        let source = self.source.as_ref();
        let is_on_line =
            |text: &String| source.and_then(|source| source.text.as_ref()).is_some_and(|line| line.contains(text));
        in_shader.as_ref().is_none_or(|name| name.value == shader)
            && file.as_ref().is_none_or(|name| source.is_some_and(|source| source.is_in(name)))
            && at.as_ref().is_none_or(is_on_line)
            && line.is_none_or(|line| Some(line) == self.line)
            && access.is_none_or(|access| Some(access) == self.access)
            && operation.is_none_or(|operation| Some(operation) == self.operation)
            && function.as_ref().is_none_or(|name| Some(name) == self.function.as_ref())
    }

    pub fn excerpt(&self) -> String {
        self.source.as_ref().map_or_else(
            || format!(" --> {} (the module has no line for it)", self.instruction),
            |source| source.excerpt.clone(),
        )
    }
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
            record.conflicts.iter().map(|&rival| SourceSite::of(kernel, &sites[rival])).collect();
        let text = record.messages.first().map(|message| message.text.clone());
        let mut witness = identity(kernel.stage, record.invocation);
        let what = match (&text, site.operation, &record.witness) {
            (Some(text), ..) => format!("{text:?}"),
            (_, Some(operation), _) => undefined(operation).to_owned(),
            _ if site.function.as_deref() == Some(Site::RAY_FUNCTION) => {
                "the ray is not finite, its range is negative or inverted, or its flags conflict".to_owned()
            }
            (_, None, _) if let Some(function) = &site.function => {
                format!("`{function}` has no defined result for these arguments")
            }
            (.., Some(first)) => explain(&first.detail, buffers, &mut witness),
            (.., None) => String::new(),
        };
        let sources = &kernel.shader.sources;
        let call = |location: &Location| {
            let (file, lines_before) = sources.origin(&location.file);
            format!(
                "{}:{}",
                file.unwrap_or_else(|| location.file.clone().into()).display(),
                location.line.saturating_add(lines_before)
            )
        };
        let reported = ReportedRecord {
            kind: site.kind,
            function: site.function.clone(),
            variable: site.variable.clone(),
            calls: record.witness.iter().flat_map(|witness| &witness.calls).map(call).collect(),
            step,
            shader: kernel.shader.name.clone(),
            file: origin.source.as_ref().map(|source| source.file.clone()),
            line: origin.line,
            file_line: site
                .location
                .as_ref()
                .map(|location| location.line.saturating_add(kernel.shader.sources.origin(&location.file).1)),
            access: site.access,
            operation: site.operation,
            other_line: conflicts.first().and_then(|rival| rival.line),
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
            what,
            order,
        }
    }

    /// A print is the one record that is no fault.
    pub fn is_fault(&self) -> bool {
        self.reported.kind != Check::Print
    }

    /// An invocation of this stage, in words.
    pub fn name_of(&self, [x, y, z]: [u32; 3]) -> String {
        match self.order.stage {
            Stage::Compute => format!("invocation [{x}, {y}, {z}]"),
            stage @ (Stage::Task | Stage::Mesh) => format!("{} invocation [{x}, {y}, {z}]", stage.name()),
            Stage::Vertex => format!("vertex {x} of instance {y}"),
            Stage::Fragment => format!("pixel [{x}, {y}]"),
        }
    }

    /// Adds the faults of `other`, and takes its witness if that comes first.
    pub fn absorb(&mut self, other: &Self) {
        let mut other = other.clone();
        if other.order < self.order {
            std::mem::swap(self, &mut other);
        }
        self.reported.count = self.reported.count.saturating_add(other.reported.count);
        self.is_screened |= other.is_screened;
        self.conflicts.append(&mut other.conflicts);
        self.messages.append(&mut other.messages);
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
            .filter(|_| !kind.needs_observable_effect())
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
        if let Some(rival) = self.conflicts.first() {
            let access = rival.access.map_or("access", Access::name);
            text = format!("{text}\nnothing orders it with this {access} by another invocation\n{}", rival.excerpt());
        }
        text
    }
}

fn identity(stage: Stage, [x, y, z]: [u32; 3]) -> Witness {
    match stage {
        Stage::Compute | Stage::Task | Stage::Mesh => Witness { invocation: Some([x, y, z]), ..Witness::default() },
        Stage::Vertex => Witness { vertex: Some(x.into()), instance: Some(y.into()), ..Witness::default() },
        Stage::Fragment => Witness { pixel: Some([x, y]), ..Witness::default() },
    }
}

fn undefined(operation: Operation) -> &'static str {
    match operation {
        Operation::Divide => "a division by zero, or of the least integer by -1",
        Operation::Shift => "a shift by the value's width or more",
        Operation::Convert => "a float that the integer cannot hold",
        _ => "",
    }
}

/// A fault's values in words. Those that a case can list are added to `witness`.
fn explain(detail: &Detail, buffers: &[&str], witness: &mut Witness) -> String {
    match *detail {
        Detail::Index { index, length } => {
            witness.index = Number::from_i128(index);
            witness.length = Some(length.into());
            format!("index {index}, length {length}")
        }
        Detail::Divergent { index } => {
            witness.index = Some(index.into());
            format!("index {index} is not that of the whole subgroup")
        }
        Detail::Texel(Texel {
            ref coordinate,
            ref size,
            is_layered,
            level: (mip, mips),
            sample: (sample, samples),
            ..
        }) => {
            witness.coordinate = Some(Coordinates(coordinate.iter().copied().map(Number::from).collect()));
            witness.size = Some(Coordinates(size.iter().copied().map(Number::from).collect()));
            witness.mip = Some(mip.into());
            witness.sample = Some(sample.into());
            witness.layer = coordinate.last().filter(|_| is_layered).map(|&layer| layer.into());
            let mut text = format!("coordinate {coordinate:?}, size {size:?}");
            for (name, which, count) in [("mip", mip, mips), ("sample", sample, samples)] {
                if (which, count) != (0, 1) {
                    text = format!("{text}, {name} {which} of {count}");
                }
            }
            text
        }
        Detail::Address { bytes, nearest: Some(NearbyBuffer { buffer, offset, .. }), .. } => {
            let name = buffers.get(buffer.identity).unwrap_or(&"?");
            format!("{bytes} bytes at offset {offset} of `{name}`, which has {}", buffer.bytes)
        }
        Detail::Address { address, bytes, nearest: None } => {
            format!("{bytes} bytes at the address {address:#x}, which is near no buffer")
        }
        Detail::Barrier { arrived, invocations } => {
            format!("{arrived} of {invocations} invocations came here when the rest did not")
        }
        _ => String::new(),
    }
}

#[cfg(test)]
impl LocatedRecord {
    /// One fault in the first step, at a site that has no line.
    pub fn of_kind(kind: Check) -> Self {
        let reported = serde_json::json!({ "kind": kind, "step": 1, "shader": "main", "count": 1 });
        Self {
            reported: serde_json::from_value(reported).unwrap(),
            origin: SourceSite {
                source: None,
                line: None,
                access: None,
                operation: None,
                function: None,
                instruction: "OpLoad".into(),
            },
            conflicts: Vec::new(),
            messages: Vec::new(),
            is_screened: false,
            is_foreseen: false,
            what: String::new(),
            order: Order { stage: Stage::Compute, z_y_x: [0; 3], sequence: 0 },
        }
    }
}
