//! `[[step.record]]`: a fault that the checked run must find.

use serde_json::{Number, json};
use shadecheck_instrument::{Access, Check, Operation};

use super::check;
use super::document::{Fields, Parsed, Value};
use super::shader::search_text;
use crate::source::{At, Span};

const SELECTORS: &[&str] =
    &["kind", "optional", "shader", "file", "at", "line", "other_line", "access", "operation", "count", "text"];
/// The keys of a witness that hold one integer.
const NUMBERS: &[&str] = &["vertex", "instance", "index", "length", "mip", "layer", "sample"];
/// Those that hold one for each axis.
const VECTORS: &[&str] = &["invocation", "pixel", "coordinate", "size"];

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
    pub other_line: Option<u32>,
    pub access: Option<Access>,
    pub operation: Option<Operation>,
    // These are asserted of the selected sites together.
    pub count: Option<u64>,
    pub text: Option<String>,
    pub witness: Vec<(&'static str, serde_json::Value)>,
}

impl RecordSpec {
    pub fn parse(value: &Value) -> Parsed<Self> {
        let keys = [SELECTORS, NUMBERS, VECTORS].concat();
        let fields = value.fields(&keys)?;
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
            other_line: fields.read("other_line", |value| value.integer(1..=u32::MAX))?,
            operation: fields.read("operation", |value| value.named("operation", Operation::ALL, Operation::name))?,
            text: fields.read("text", Value::string)?,
            count: fields.read("count", |value| value.integer(1..=u64::MAX))?,
            witness: witness(&fields)?,
        })
    }
}

fn witness(fields: &Fields) -> Parsed<Vec<(&'static str, serde_json::Value)>> {
    let number = |value: &Value| Ok(json!(Number::from_i128(value.integer(i64::MIN.into()..=i128::from(u64::MAX))?)));
    let vector = |key: &str, value: &Value| match key {
        "invocation" => Ok(json!(value.u32s::<3>(1, 0)?)),
        "pixel" => Ok(json!(value.u32s::<2>(2, 0)?)),
        _ if value.one_or_many().is_empty() => Err(value.problem("an empty list asserts nothing")),
        _ => value.one_or_many().iter().map(number).collect(),
    };
    let mut asserted = Vec::new();
    for &key in NUMBERS.iter().chain(VECTORS) {
        let read = |value| if NUMBERS.contains(&key) { number(value) } else { vector(key, value) };
        asserted.extend(fields.read(key, read)?.map(|value| (key, value)));
    }
    Ok(asserted)
}
