//! `[[step]]`: one dispatch or draw, what it binds, and what must hold after it.

use std::path::Path;

use super::document::{Fields, Parsed, Value};
use super::draw::{self, DrawSpec};
use super::expectation::{ExpectationSpec, ReferenceSpec};
use super::record::RecordSpec;
use crate::source::{At, Span};

/// The most that any device takes along one axis.
const MAX_WORKGROUPS: u128 = (1 << 31) - 1;

pub(super) const KEYS: &[&str] = &[
    "dispatch",
    "draw",
    "copy",
    "idle",
    "push_buffer",
    "completes",
    "shader",
    "entry",
    "bind",
    "push",
    "constants",
    "subgroup_size",
    "expect",
    "record",
];

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub span: Span,
    pub action: ActionSpec,
    pub completes: bool,
    pub shader: Option<At<String>>,
    pub entry: Option<At<String>>,
    pub binds: Vec<(At<String>, Vec<BindSpec>)>,
    pub push: Option<Value>,
    /// A buffer whose first contents are the push constants.
    pub push_buffer: Option<At<String>>,
    pub constants: Vec<(At<String>, Value)>,
    pub subgroup_size: Option<u32>,
    pub expectations: Vec<ExpectationSpec>,
    pub records: Vec<RecordSpec>,
}

#[derive(Clone, Debug)]
pub(crate) enum ActionSpec {
    Dispatch(At<[u32; 3]>),
    DispatchIndirect {
        buffer: At<String>,
        offset: u64,
    },
    Draw(Box<DrawSpec>),
    /// From the first to the second.
    Copy([At<String>; 2]),
    Idle,
}

/// What one descriptor refers to.
#[derive(Clone, Debug)]
pub(crate) struct BindSpec {
    pub resource: At<String>,
    pub offset: u64,
    pub size: Option<u64>,
    pub mip: Option<std::ops::Range<u32>>,
    pub layer: Option<u32>,
    /// For a combined image sampler.
    pub sampler: Option<At<String>>,
}

impl Step {
    pub fn parse(value: &Value, folder: &Path) -> Parsed<Self> {
        let keys = [KEYS, draw::KEYS].concat();
        let fields = value.fields(&keys)?;
        let step = Self {
            span: value.span.clone(),
            action: action(&fields)?,
            completes: fields.flag("completes")?,
            shader: fields.read("shader", Value::text)?,
            entry: fields.read("entry", Value::text)?,
            binds: fields.each_entry("bind", binds)?.concat(),
            push: fields.at_most_one(&["push", "push_buffer"]).and(Ok(fields.get("push").cloned()))?,
            push_buffer: fields.read("push_buffer", Value::text)?,
            constants: fields.read("constants", Value::entries)?.unwrap_or_default().to_vec(),
            subgroup_size: fields.read("subgroup_size", subgroup_size)?,
            expectations: fields.each_entry("expect", |target, value| expectations(target, value, folder))?.concat(),
            records: match fields.get("record") {
                Some(record) if record.is_table() => {
                    return Err(record.problem("write each record as `[[step.record]]`, with two brackets"));
                }
                _ => fields.each_item("record", RecordSpec::parse)?,
            },
        };
        match fields.get("subgroup_size").filter(|_| !step.runs_a_shader()) {
            Some(size) => Err(size.problem("this step runs no shader, so it has no subgroups")),
            None => Ok(step),
        }
    }

    pub fn draw(&self) -> Option<&DrawSpec> {
        if let ActionSpec::Draw(draw) = &self.action { Some(draw) } else { None }
    }

    pub fn dispatches_nothing(&self) -> bool {
        matches!(&self.action, ActionSpec::Dispatch(counts) if counts.value.contains(&0))
    }

    pub fn runs_a_shader(&self) -> bool {
        !matches!(self.action, ActionSpec::Copy(_) | ActionSpec::Idle)
            && !self.draw().is_some_and(|draw| draw.is_nothing)
    }

    pub fn asserts(&self) -> bool {
        self.completes || !self.expectations.is_empty() || self.records.iter().any(|record| !record.optional)
    }
}

fn action(step: &Fields) -> Parsed<ActionSpec> {
    let (key, value) = step.exactly_one(&["dispatch", "draw", "copy", "idle"])?;
    if key == "draw" {
        return Ok(ActionSpec::Draw(Box::new(DrawSpec::parse(value, step)?)));
    }
    draw::KEYS.iter().try_for_each(|other| step.at_most_one(&[key, other]).map(drop))?;
    match key {
        "dispatch" => dispatch(value),
        "idle" => value.only_true().map(|()| ActionSpec::Idle),
        _ => {
            let fields = value.fields(&["from", "to"])?;
            Ok(ActionSpec::Copy([fields.required("from")?.text()?, fields.required("to")?.text()?]))
        }
    }
}

fn subgroup_size(value: &Value) -> Parsed<u32> {
    let size = value.integer(1..=128_u32)?;
    if size.is_power_of_two() { Ok(size) } else { Err(value.problem("a subgroup's size is a power of two")) }
}

/// A target can have a list of them.
fn expectations(target: &At<String>, value: &Value, folder: &Path) -> Parsed<Vec<ExpectationSpec>> {
    let all = Some(value.one_or_many())
        .filter(|all| all.first().is_some_and(Value::is_table))
        .unwrap_or(std::slice::from_ref(value));
    let all = all.iter().map(|value| ExpectationSpec::parse(target, value, folder)).collect::<Parsed<Vec<_>>>()?;
    let mut types = all.iter().filter(|it| matches!(it.reference, ReferenceSpec::Golden)).map(|it| it.scalar);
    if types.next().is_some_and(|first| types.any(|other| other != first)) {
        return Err(target.problem("a target has one golden file in a step, and so one `type` for it"));
    }
    Ok(all)
}

/// One level, or the first and the one past the last.
fn levels(value: &Value) -> Parsed<std::ops::Range<u32>> {
    let [first, end] = if value.is_list() { value.u32s(2, 0)? } else { [value.u32()?, value.u32()?.saturating_add(1)] };
    Some(first..end).filter(|levels| !levels.is_empty()).ok_or_else(|| value.problem("this range of levels is empty"))
}

fn dispatch(value: &Value) -> Parsed<ActionSpec> {
    if !value.is_table() {
        let counts: [u32; 3] = value.u32s(1, 1)?;
        if counts.map(u128::from).iter().product::<u128>() > MAX_WORKGROUPS {
            return Err(value.problem(format!("this is past the limit of {MAX_WORKGROUPS} workgroups in a dispatch")));
        }
        return Ok(ActionSpec::Dispatch(value.with(counts)));
    }
    let fields = value.fields(&["indirect", "offset"])?;
    let offset = fields.read("offset", Value::u64)?.unwrap_or(0);
    Ok(ActionSpec::DispatchIndirect { buffer: fields.required("indirect")?.text()?, offset })
}

fn binds(variable: &At<String>, value: &Value) -> Parsed<Vec<(At<String>, Vec<BindSpec>)>> {
    // Without quotes, TOML reads `bind.0.1` as a table within a table.
    let is_number = |text: &str| text.parse::<u32>().is_ok();
    match value.entries() {
        Ok(bindings) if is_number(&variable.value) && !bindings.is_empty() => {
            let slot = |binding: &At<String>| At {
                value: format!("{}.{}", variable.value, binding.value),
                span: binding.span.clone(),
            };
            bindings.iter().map(|(binding, value)| Ok((slot(binding), BindSpec::parse_list(value)?))).collect()
        }
        _ => Ok(vec![(variable.clone(), BindSpec::parse_list(value)?)]),
    }
}

impl BindSpec {
    pub fn whole(resource: At<String>) -> Self {
        Self { resource, offset: 0, size: None, mip: None, layer: None, sampler: None }
    }

    /// From the keys `texture`, `mip` and `layer`.
    pub(super) fn texture(fields: &Fields) -> Parsed<Self> {
        let (mip, layer) = (fields.read("mip", levels)?, fields.read("layer", Value::u32)?);
        Ok(Self { mip, layer, ..Self::whole(fields.required("texture")?.text()?) })
    }

    fn parse_list(value: &Value) -> Parsed<Vec<Self>> {
        match value.one_or_many() {
            [] => Err(value.problem("an array needs at least one descriptor")),
            items => items.iter().map(Self::parse).collect(),
        }
    }

    fn parse(value: &Value) -> Parsed<Self> {
        if !value.is_table() {
            return Ok(Self::whole(value.text()?));
        }
        let keys = ["buffer", "offset", "size", "texture", "sampler", "mip", "layer"];
        if value.fields(&keys)?.exactly_one(&["buffer", "texture"])?.0 == "texture" {
            let fields = value.fields(&keys[3..])?;
            return Ok(Self { sampler: fields.read("sampler", Value::text)?, ..Self::texture(&fields)? });
        }
        let fields = value.fields(&keys[..3])?;
        let (offset, size) = (fields.read("offset", Value::u64)?.unwrap_or(0), fields.read("size", Value::u64)?);
        Ok(Self { offset, size, ..Self::whole(fields.required("buffer")?.text()?) })
    }
}
