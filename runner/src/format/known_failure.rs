//! `[[known_failure]]`.

use super::form::form;
use super::readers::{in_range, search_text};
use super::{ByName, Form, OneOrMany, Written};
use crate::base::{At, Parsed, Symptom, Value};
use crate::vocabulary::{Backend, Tool, VersionRange};

table! {
    pub struct KnownFailure {
        /// Conditions that must all hold
        on: Option<Conditions>,
        /// How it fails
        symptom: OneOrMany<Symptom> = any_of(Symptom::read),
        /// The steps that fail so, counted from 1; by default the first that does
        step: Option<OneOrMany<u32>> = any_of(in_range(1..=u32::MAX)),
        /// Why it fails
        reason: Option<String>,
        /// Accepts a pass too
        flaky: bool,
        written as flattened: Written,
    }
}

table! {
    /// One in `shadecheck.toml`.
    pub struct SuiteKnownFailure {
        /// Tests' names, in which * is any text
        test: OneOrMany<String> = any_of(search_text),
        failure as flattened: KnownFailure,
    }
}

table! {
    #[derive(Default)]
    pub struct Conditions {
        /// The driver's name, such as llvmpipe or nvidia
        driver: Option<OneOrMany<String>> = any_of(search_text),
        /// The driver's versions, such as ">=23.1, <24"
        version: Option<OneOrMany<VersionRange>> = any_of(VersionRange::read),
        /// The graphics API
        backend: Option<OneOrMany<Backend>> = any_of(Backend::read),
        /// The device's maker
        vendor: Option<OneOrMany<String>> = any_of(search_text),
        /// A part of the adapter's name
        adapter: Option<OneOrMany<String>> = any_of(search_text),
        /// The case's variant
        variant: Option<OneOrMany<At<String>>> = any_of(Value::text),
        /// Values of the case's sweep, by name
        sweep: ByName<OneOrMany<Value>>,
        /// A program that is installed
        tool: Option<Tool>,
        /// That program's versions
        tool_version: Option<OneOrMany<VersionRange>> = any_of(VersionRange::read),
        written as flattened: Written,
    }
}

form!(VersionRange,
    schema: String::schema(),
    read: |value| {
        let advice = "write versions like \"<25\", \">=23.1, <24\" or \"22.3.6\"";
        Self::from_text(&value.string()?).ok_or_else(|| value.problem(advice))
    },
    write: |range| range.text.write(),
);

/// One value, or a list of alternatives.
fn any_of<T>(reader: impl Fn(&Value) -> Parsed<T>) -> impl Fn(&Value) -> Parsed<OneOrMany<T>> {
    move |value| match value.one_or_many() {
        [] => Err(value.problem("an empty list would match nothing")),
        alternatives => alternatives.iter().map(&reader).collect::<Parsed<_>>().map(OneOrMany),
    }
}
