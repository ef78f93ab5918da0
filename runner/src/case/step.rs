//! `[[step]]`: one dispatch, what it binds, and what must hold after it.

use std::path::Path;

use super::document::{Parsed, Value};
use super::expectation::ExpectationSpec;
use super::record::RecordSpec;
use crate::source::{At, Span};

pub(super) const KEYS: &[&str] =
    &["dispatch", "completes", "shader", "entry", "bind", "push", "constants", "expect", "record"];

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub span: Span,
    pub action: ActionSpec,
    pub completes: bool,
    pub shader: Option<At<String>>,
    pub entry: Option<At<String>>,
    pub binds: Vec<(At<String>, BindSpec)>,
    pub push: Option<Value>,
    pub constants: Vec<(At<String>, Value)>,
    pub expectations: Vec<ExpectationSpec>,
    pub records: Vec<RecordSpec>,
}

#[derive(Clone, Debug)]
pub(crate) enum ActionSpec {
    Dispatch(At<[u32; 3]>),
    DispatchIndirect { buffer: At<String>, offset: u64 },
}

/// What one descriptor refers to.
#[derive(Clone, Debug)]
pub(crate) struct BindSpec {
    pub resource: At<String>,
    pub offset: u64,
    pub size: Option<u64>,
}

impl Step {
    pub fn parse(value: &Value, folder: &Path) -> Parsed<Self> {
        let fields = value.fields(KEYS)?;
        Ok(Self {
            span: value.span.clone(),
            action: dispatch(fields.required("dispatch")?)?,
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

    pub fn asserts(&self) -> bool {
        self.completes || !self.expectations.is_empty() || self.records.iter().any(|record| !record.optional)
    }
}

fn dispatch(value: &Value) -> Parsed<ActionSpec> {
    if !value.is_table() {
        return Ok(ActionSpec::Dispatch(value.with(value.u32s(1, 1)?)));
    }
    let fields = value.fields(&["indirect", "offset"])?;
    let offset = fields.read("offset", Value::u64)?.unwrap_or(0);
    Ok(ActionSpec::DispatchIndirect { buffer: fields.required("indirect")?.text()?, offset })
}

fn binds(variable: &At<String>, value: &Value) -> Parsed<Vec<(At<String>, BindSpec)>> {
    // Without quotes, TOML reads `bind.0.1` as a table within a table.
    let is_number = |text: &str| text.parse::<u32>().is_ok();
    match value.entries() {
        Ok(bindings) if is_number(&variable.value) && !bindings.is_empty() => {
            let slot = |binding: &At<String>| At {
                value: format!("{}.{}", variable.value, binding.value),
                span: binding.span.clone(),
            };
            bindings.iter().map(|(binding, value)| Ok((slot(binding), BindSpec::parse(value)?))).collect()
        }
        _ => Ok(vec![(variable.clone(), BindSpec::parse(value)?)]),
    }
}

impl BindSpec {
    pub fn whole(resource: At<String>) -> Self {
        Self { resource, offset: 0, size: None }
    }

    fn parse(value: &Value) -> Parsed<Self> {
        if !value.is_table() {
            return Ok(Self::whole(value.text()?));
        }
        let fields = value.fields(&["buffer", "offset", "size"])?;
        Ok(Self {
            resource: fields.required("buffer")?.text()?,
            offset: fields.read("offset", Value::u64)?.unwrap_or(0),
            size: fields.read("size", Value::u64)?,
        })
    }
}
