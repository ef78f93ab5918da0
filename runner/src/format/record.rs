//! `[[step.record]]`: a fault that the checked run must find.

use serde::{Deserialize, Serialize};
use serde_json::Number;
use shadecheck_instrument::{Access, Check, Operation};

use super::form::form;
use super::readers::{axes, in_range, search_text};
use super::{Form, Keys, OneOrMany, schema};
use crate::base::{At, Kind, Parsed, Value};

table! {
    pub struct ListedRecord {
        /// The check
        kind: At<Check>,
        /// Permits the record to be absent
        optional: bool,
        sites as flattened: SiteChoice,
        /// The number of faulting executions
        count: Option<u64> = in_range(1..=u64::MAX),
        /// One of the messages printed
        text: Option<String>,
        witness as flattened: Witness,
    }
}

impl ListedRecord {
    /// Permits any record of one kind.
    pub fn optional(kind: Check) -> Self {
        let (sites, witness) = Default::default();
        Self { kind: kind.into(), optional: true, sites, count: None, text: None, witness }
    }
}

table! {
    /// `[[allow]]`: records that fail nothing, and need not come.
    pub struct Waiver {
        /// The check
        kind: At<Check> = waivable,
        sites as flattened: SiteChoice,
        /// Why these records are no fault
        why: String = reason,
    }
}

fn waivable(value: &Value) -> Parsed<At<Check>> {
    let kind = At::<Check>::read(value)?;
    if kind.value.is_fatal() {
        return Err(value.problem("this record ends the test, so it cannot be waived; list it in its step"));
    }
    Ok(kind)
}

fn reason(value: &Value) -> Parsed<String> {
    let text = value.string()?;
    if text.trim().is_empty() { Err(value.problem("say why these records are no fault")) } else { Ok(text) }
}

table! {
    /// The keys that select sites. The others are asserted of the selected sites together.
    #[derive(Default)]
    pub struct SiteChoice {
        /// Selects sites in this shader
        shader: Option<At<String>>,
        /// Selects sites in the file whose path ends so
        file: Option<String> = search_text,
        /// Selects lines that contain this text
        at: Option<String> = search_text,
        /// Selects a line, from 1 within the shader's text
        line: Option<u32> = in_range(1..=u32::MAX),
        /// Selects the other side of a race
        other_line: Option<u32> = in_range(1..=u32::MAX),
        /// Selects a kind of access
        access: Option<Access>,
        /// Selects a kind of arithmetic
        operation: Option<Operation>,
        /// Selects a built-in function of `undefined-argument`
        function: Option<String> = search_text,
    }
}

table! {
    /// The first fault of the lowest invocation to have one. Cases and results have the same keys for it.
    #[derive(Default, PartialEq, Eq, Deserialize)]
    pub struct Witness {
        /// The witness's vertex
        vertex: Option<Number>,
        /// The witness's instance
        instance: Option<Number>,
        /// The witness's primitive, or its patch
        primitive: Option<Number>,
        /// The index that the witness used
        index: Option<Number>,
        /// The length that the index had to stay below
        length: Option<Number>,
        /// The level that the witness named
        mip: Option<Number>,
        /// The layer that the witness named
        layer: Option<Number>,
        /// The sample that the witness named
        sample: Option<Number>,
        /// The witness's global id
        invocation: Option<[u32; 3]> = invocation,
        /// The witness's pixel
        pixel: Option<[u32; 2]>,
        /// The texel that the witness named
        coordinate: Option<Coordinates>,
        /// The size of the level that the witness named
        size: Option<Coordinates>,
    }
}

/// With only the keys that it has.
impl Serialize for Witness {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.entries().into_iter().map(|(key, value)| (key, to_json(&value))))
    }
}

impl Witness {
    pub fn entries(&self) -> Vec<(String, Value)> {
        let mut entries = Vec::new();
        self.write_to(&mut entries);
        entries.into_iter().map(|(key, value)| (key.value, value)).collect()
    }
}

fn to_json(numbers: &Value) -> serde_json::Value {
    match numbers.list() {
        Ok(items) => items.iter().map(to_json).collect(),
        Err(_) => Number::read(numbers).ok().into(),
    }
}

/// A number for each axis of a texture.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Coordinates(pub Vec<Number>);

form!(Coordinates,
    schema: OneOrMany::<Number>::schema(),
    read: |value| match OneOrMany::read(value)? {
        OneOrMany(numbers) if numbers.is_empty() => Err(value.problem("an empty list asserts nothing")),
        OneOrMany(numbers) => Ok(Self(numbers)),
    },
    write: |coordinates| coordinates.0.write(),
);

// An integer of any of a shader's types.
form!(Number,
    schema: schema::integer(),
    read: |value| {
        let integer = value.integer(i64::MIN.into()..=i128::from(u64::MAX))?;
        Ok(Self::from_i128(integer).unwrap_or(0.into()))
    },
    write: |number| Kind::Integer(number.as_i128().unwrap_or(0)),
);

fn invocation(value: &Value) -> Parsed<[u32; 3]> {
    let given = axes(value)?;
    Ok([0, 1, 2].map(|axis| given.get(axis).copied().unwrap_or(0)))
}
