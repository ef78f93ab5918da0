//! `expect.TARGET`.

use std::path::PathBuf;

use super::readers::data_file;
use super::table::refuse_other_keys;
use super::{ByName, Form, Keys, OneOrMany, Target, True, Written};
use crate::base::{At, Parsed, Value};
use crate::vocabulary::{Relation, Scalar};

table! {
    #[derive(Default)]
    pub struct Expectation {
        reference as flattened: Option<Reference>,
        /// Bounds, of which any one suffices
        within: Option<Within>,
        /// How many values, or texels, may miss
        outliers: Option<At<u64>>,
        /// The elements may come in any order
        unordered: bool,
        /// Compares bit for bit
        bits: bool,
        /// Views the buffer as a packed array of this type
        scalar as "type": Option<Scalar>,
        /// How each value must stand to its reference
        is: Option<Relation>,
        written as flattened: Written,
    }
}

impl From<Reference> for Expectation {
    fn from(reference: Reference) -> Self {
        Self { reference: Some(reference), ..Self::default() }
    }
}

one_of! {
    pub enum Reference {
        /// The values, shaped like `data`; "any" matches anything
        equals => Equals(Value),
        /// One value for every scalar or element, or a formula in i
        all => All(Value),
        /// Another target
        same_as => SameAs(Target),
        /// What it held when the step began
        unchanged => Unchanged(True),
        /// A file of raw bytes, a PNG or a NumPy array
        file => File(At<PathBuf>) = data_file,
        /// A command that reads {inputs} and writes {output}
        program => Program(At<Vec<String>>),
        /// A Rust function that the test target registers
        function => Function(At<String>),
        /// A file that --bless writes
        golden => Golden(True),
    }
}

table! {
    #[derive(Default)]
    pub struct Within {
        /// Units in the last place
        ulp: Option<u64>,
        /// The difference
        abs: Option<f64> = bound,
        /// The difference, relative to the expected value
        rel: Option<f64> = bound,
        /// In a texture: by how many texels an edge, or any other change of value, may have moved
        edges: Option<u32> = super::readers::in_range(1..=4_u32),
        /// The root of the mean squared difference, over the whole target
        rmse: Option<f64> = bound,
        /// The sum of squared differences, over the sum of the reference's squares
        nmse: Option<f64> = bound,
        /// The earth mover's distance between each channel's histograms
        histogram: Option<f64> = bound,
        written as flattened: Written,
    }
}

table! {
    /// A buffer's golden file.
    pub struct GoldenFile {
        /// The values, as a case would list them
        equals: Value,
    }
}

fn bound(value: &Value) -> Parsed<f64> {
    let bound = value.number()?;
    if bound >= 0.0 { Ok(bound) } else { Err(value.problem("a tolerance cannot be negative")) }
}

pub(super) fn expectations(value: &Value) -> Parsed<ByName<OneOrMany<Expectation>>> {
    let of_target = |(target, value): &(At<String>, Value)| {
        let has_tables = value.one_or_many().first().is_some_and(Value::is_table);
        let all = if has_tables { value.one_or_many() } else { std::slice::from_ref(value) };
        let all = all.iter().map(|one| expectation(&target.value, one)).collect::<Parsed<_>>()?;
        Ok((target.clone(), OneOrMany(all)))
    };
    value.entries()?.iter().map(of_target).collect()
}

fn expectation(target: &str, value: &Value) -> Parsed<Expectation> {
    let no_table = |_| value.problem(format!("expected a table such as `{target} = {{ equals = ... }}`"));
    let known = Expectation::names();
    let is_a_part =
        |(key, inner): &&(At<String>, Value)| !known.contains(&&*key.value) && refuse_other_keys(inner, known).is_ok();
    if let Some((part, _)) = value.entries().map_err(no_table)?.iter().find(is_a_part) {
        let advice = format!("a part of a target goes in quotes: `expect.\"{target}.{}\"`", part.value);
        return Err(part.problem(format!("unknown key `{}`; {advice}", part.value)));
    }
    Expectation::read(value)
}
