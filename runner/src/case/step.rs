//! `[[step]]`: one dispatch or draw, what it binds, and what must hold after it.

use std::path::Path;

use super::document::{Fields, Parsed, Value};
use super::draw::{self, DrawSpec};
use super::expectation::ExpectationSpec;
use super::record::RecordSpec;
use crate::source::{At, Span};

pub(super) const KEYS: &[&str] =
    &["dispatch", "draw", "completes", "shader", "entry", "bind", "push", "constants", "expect", "record"];

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub span: Span,
    pub action: ActionSpec,
    pub completes: bool,
    pub shader: Option<At<String>>,
    pub entry: Option<At<String>>,
    pub binds: Vec<(At<String>, Vec<BindSpec>)>,
    pub push: Option<Value>,
    pub constants: Vec<(At<String>, Value)>,
    pub expectations: Vec<ExpectationSpec>,
    pub records: Vec<RecordSpec>,
}

#[derive(Clone, Debug)]
pub(crate) enum ActionSpec {
    Dispatch(At<[u32; 3]>),
    DispatchIndirect { buffer: At<String>, offset: u64 },
    Draw(Box<DrawSpec>),
}

/// What one descriptor refers to.
#[derive(Clone, Debug)]
pub(crate) struct BindSpec {
    pub resource: At<String>,
    pub offset: u64,
    pub size: Option<u64>,
    pub mip: Option<u32>,
    pub layer: Option<u32>,
    /// For a combined image sampler.
    pub sampler: Option<At<String>>,
}

impl Step {
    pub fn parse(value: &Value, folder: &Path) -> Parsed<Self> {
        let keys = [KEYS, draw::KEYS].concat();
        let fields = value.fields(&keys)?;
        Ok(Self {
            span: value.span.clone(),
            action: action(&fields)?,
            completes: fields.flag("completes")?,
            shader: fields.read("shader", Value::text)?,
            entry: fields.read("entry", Value::text)?,
            binds: fields.each_entry("bind", binds)?.concat(),
            push: fields.get("push").cloned(),
            constants: fields.read("constants", Value::entries)?.unwrap_or_default().to_vec(),
            expectations: fields.each_entry("expect", |target, value| ExpectationSpec::parse(target, value, folder))?,
            records: match fields.get("record") {
                Some(record) if record.is_table() => {
                    return Err(record.problem("write each record as `[[step.record]]`, with two brackets"));
                }
                _ => fields.each_item("record", RecordSpec::parse)?,
            },
        })
    }

    pub fn draw(&self) -> Option<&DrawSpec> {
        if let ActionSpec::Draw(draw) = &self.action { Some(draw) } else { None }
    }

    pub fn asserts(&self) -> bool {
        self.completes || !self.expectations.is_empty() || self.records.iter().any(|record| !record.optional)
    }
}

fn action(step: &Fields) -> Parsed<ActionSpec> {
    let (key, value) = step.exactly_one(&["dispatch", "draw"])?;
    if key == "draw" {
        return Ok(ActionSpec::Draw(Box::new(DrawSpec::parse(value, step)?)));
    }
    draw::KEYS.iter().try_for_each(|other| step.at_most_one(&[key, other]).map(drop))?;
    dispatch(value)
}

fn dispatch(value: &Value) -> Parsed<ActionSpec> {
    if !value.is_table() {
        return Ok(ActionSpec::Dispatch(value.with(value.u32s(1, 1)?)));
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
        let (mip, layer) = (fields.read("mip", Value::u32)?, fields.read("layer", Value::u32)?);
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
