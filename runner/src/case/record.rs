//! `[[step.record]]`: a fault that the checked run must find.

use shadecheck_instrument::{Access, Check};

use super::check;
use super::document::{Parsed, Value};
use super::shader::search_text;
use crate::source::{At, Span};

const KEYS: &[&str] =
    &["kind", "shader", "file", "at", "line", "access", "count", "invocation", "index", "length", "optional"];

#[derive(Clone, Debug)]
pub(crate) struct RecordSpec {
    pub span: Span,
    pub optional: bool,
    // These select sites.
    pub kind: Check,
    pub shader: Option<At<String>>,
    pub file: Option<String>,
    pub at: Option<String>,
    pub line: Option<u32>,
    pub access: Option<Access>,
    // These are asserted of the selected sites together.
    pub count: Option<u64>,
    pub invocation: Option<[u32; 3]>,
    pub index: Option<i128>,
    pub length: Option<u32>,
}

impl RecordSpec {
    pub fn parse(value: &Value) -> Parsed<Self> {
        let fields = value.fields(KEYS)?;
        let kind = fields.required("kind")?;
        Ok(Self {
            span: kind.span.clone(),
            optional: fields.flag("optional")?,
            kind: check(kind)?,
            shader: fields.read("shader", Value::text)?,
            file: fields.read("file", search_text)?.map(|file| file.value),
            at: fields.read("at", search_text)?.map(|text| text.value),
            line: fields.read("line", |value| value.integer(1..=u32::MAX))?,
            access: fields.read("access", |value| value.named("access", Access::ALL, Access::name))?,
            count: fields.read("count", |value| value.integer(1..=u64::MAX))?,
            invocation: fields.read("invocation", |value| value.u32s(1, 0))?,
            index: fields.read("index", |value| value.integer(i64::MIN.into()..=i128::from(u64::MAX)))?,
            length: fields.read("length", Value::u32)?,
        })
    }
}
