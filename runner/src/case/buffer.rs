//! `buffer.NAME`: a buffer's size and first contents.

use std::path::{Path, PathBuf};

use super::document::{Parsed, Value};
use super::path;
use crate::data::{Generator, Scalar};
use crate::source::At;

#[derive(Clone, Debug)]
pub(crate) struct BufferSpec {
    pub name: At<String>,
    /// Replaces the layout that reflection gives.
    pub scalar: Option<Scalar>,
    pub len: Option<At<u64>>,
    pub data: Option<Value>,
    pub generator: Option<At<Generator>>,
    pub file: Option<At<PathBuf>>,
}

impl BufferSpec {
    pub fn parse(name: &At<String>, value: &Value, folder: &Path) -> Parsed<Self> {
        let fields = value.fields(&["data", "len", "fill", "series", "random", "file", "type"])?;
        require_plain_name(name)?;
        let data = fields.get("data");
        // A table can give a header while a generator fills the array behind it.
        if !data.is_some_and(Value::is_table) {
            fields.at_most_one(&["data", "fill", "series", "random"])?;
        }
        fields.at_most_one(&["data", "file"])?;
        let generator = match fields.at_most_one(&["fill", "series", "random", "file"])? {
            Some(("fill", value)) => Some(value.with(Generator::Fill(value.clone()))),
            Some(("series", value)) => {
                let fields = value.fields(&["start", "step"])?;
                let [start, step] = ["start", "step"].map(|key| fields.get(key).cloned());
                Some(value.with(Generator::Series { start, step }))
            }
            Some(("random", value)) => {
                let fields = value.fields(&["seed", "min", "max"])?;
                let [min, max] = ["min", "max"].map(|key| fields.get(key).cloned());
                Some(value.with(Generator::Random { seed: fields.read("seed", Value::u64)?.unwrap_or(0), min, max }))
            }
            _ => None,
        };
        Ok(Self {
            name: name.clone(),
            scalar: fields.read("type", scalar)?,
            len: fields.read("len", |value| Ok(value.with(value.u64()?)))?,
            data: data.cloned(),
            generator,
            file: fields.read("file", |value| path(value, folder))?,
        })
    }
}

pub(super) fn scalar(value: &Value) -> Parsed<Scalar> {
    value.named("type", Scalar::ALL, Scalar::name)
}

/// These characters name a part of a resource in an expectation.
pub(super) fn require_plain_name(name: &At<String>) -> Parsed<()> {
    if name.value.is_empty() || name.value.contains(['.', '[', ']']) {
        return Err(name.problem("a resource's name cannot be empty, or hold `.`, `[` or `]`"));
    }
    Ok(())
}
