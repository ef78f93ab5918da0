//! `expect.TARGET`: a reference, and how closely to match it.

use std::path::{Path, PathBuf};

use super::buffer::scalar;
use super::document::{Parsed, Value};
use super::path;
use super::target::Target;
use crate::data::Scalar;
use crate::source::At;
use crate::verdict::{Overall, Relation, Rule, Tolerance};

const KEYS: &[&str] =
    &["equals", "all", "same_as", "unchanged", "file", "golden", "within", "unordered", "bits", "type", "is"];

#[derive(Clone, Debug)]
pub(crate) struct ExpectationSpec {
    pub target: Target,
    pub reference: ReferenceSpec,
    pub rule: Rule,
    pub scalar: Option<Scalar>,
}

#[derive(Clone, Debug)]
pub(crate) enum ReferenceSpec {
    Equals(Value),
    All(Value),
    SameAs(Target),
    Unchanged,
    File(At<PathBuf>),
    Golden,
}

impl ExpectationSpec {
    pub fn parse(target: &At<String>, value: &Value, folder: &Path) -> Parsed<Self> {
        if !value.is_table() {
            return Err(value.problem(format!("expected a table such as `{} = {{ equals = ... }}`", target.value)));
        }
        if let Some((part, _)) = value
            .entries()?
            .iter()
            .find(|(key, inner)| !KEYS.contains(&&*key.value) && inner.is_table() && inner.fields(KEYS).is_ok())
        {
            let (target, member) = (&target.value, &part.value);
            return Err(part.problem(format!(
                "unknown key `{member}`; a part of a target goes in quotes: `expect.\"{target}.{member}\"`"
            )));
        }
        let fields = value.fields(KEYS)?;
        let reference = match fields.exactly_one(&KEYS[..6])? {
            ("equals", value) => ReferenceSpec::Equals(value.clone()),
            ("all", value) => ReferenceSpec::All(value.clone()),
            ("same_as", value) => ReferenceSpec::SameAs(Target::parse(&value.text()?)?),
            ("unchanged", value) => value.only_true().map(|()| ReferenceSpec::Unchanged)?,
            ("file", value) => ReferenceSpec::File(path(value, folder)?),
            (_, value) => value.only_true().map(|()| ReferenceSpec::Golden)?,
        };
        let overall = fields.read("within", overall)?.flatten();
        let within = if overall.is_some() { None } else { fields.read("within", tolerance)? };
        let relation =
            fields.read("is", |value| value.named("relation", Relation::ALL, Relation::name))?.unwrap_or_default();
        if relation != Relation::Equal {
            fields.at_most_one(&["is", "unordered", "golden"])?;
        }
        if overall.is_some() || !matches!(relation, Relation::Equal | Relation::Different) {
            fields.at_most_one(&["within", "is", "unordered", "bits"])?;
        }
        let bits = fields.flag("bits")?;
        if bits {
            fields.at_most_one(&["bits", "within"])?;
        }
        // Turning a zero's sign or a NaN's payload is a change.
        let bits = bits || (matches!(reference, ReferenceSpec::Unchanged) && within.is_none());
        Ok(Self {
            target: Target::parse(target)?,
            reference,
            rule: Rule {
                within,
                bits,
                unordered: fields.flag("unordered")?,
                spares_integers: false,
                relation,
                overall,
            },
            scalar: fields.read("type", scalar)?,
        })
    }
}

const BOUNDS: &[&str] = &["ulp", "abs", "rel", "rmse", "histogram"];

fn bound(value: &Value) -> Parsed<f64> {
    Some(value.number()?).filter(|&bound| bound >= 0.0).ok_or_else(|| value.problem("a tolerance cannot be negative"))
}

fn overall(value: &Value) -> Parsed<Option<Overall>> {
    let fields = value.fields(BOUNDS)?;
    let overall =
        fields.read("rmse", bound)?.map(Overall::Rmse).or(fields.read("histogram", bound)?.map(Overall::Histogram));
    if overall.is_some() {
        fields.at_most_one(BOUNDS)?;
    }
    Ok(overall)
}

fn tolerance(value: &Value) -> Parsed<Tolerance> {
    let fields = value.fields(BOUNDS)?;
    let tolerance = Tolerance {
        ulp: fields.read("ulp", Value::u64)?,
        abs: fields.read("abs", bound)?,
        rel: fields.read("rel", bound)?,
    };
    if tolerance == Tolerance::default() {
        return Err(value.problem("`within` needs `ulp`, `abs` or `rel`"));
    }
    Ok(tolerance)
}
