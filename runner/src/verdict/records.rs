//! Comparing what a step recorded with what its case lists.

use serde_json::Value;

use super::{Failure, Found, Symptom};
use crate::case::record::RecordSpec;
use crate::source::Source;

/// How many records a failure shows. The results file has them all.
const SHOWN: usize = 10;

pub(crate) fn judge_records(listed: &[RecordSpec], found: &[Found], case: &Source) -> Result<(), Failure> {
    let mut complaints: Vec<(&str, String)> = Vec::new();
    for unlisted in found.iter().filter(|found| !listed.iter().any(|spec| selects(spec, found))) {
        complaints.push(("unexpected record", unlisted.describe()));
    }
    for spec in listed {
        let mut selected = found.iter().filter(|found| selects(spec, found));
        let Some(mut together) = selected.next().cloned() else {
            let text = format!("no {} was recorded that this selects\n{}", spec.kind, case.excerpt(&spec.span));
            complaints.extend((!spec.optional).then_some(("missing record", text)));
            continue;
        };
        selected.for_each(|found| together.absorb(found));
        let differences = differences(spec, &together);
        if !differences.is_empty() {
            let text = format!("{}\n{}\n{}", together.describe(), differences.join("\n"), case.excerpt(&spec.span));
            complaints.push(("a record is not as listed", text));
        }
    }
    let Some(&(headline, _)) = complaints.first() else { return Ok(()) };
    let mut failure = Failure::new(Symptom::Record, headline);
    complaints.iter().take(SHOWN).for_each(|(_, text)| failure.note(text));
    if complaints.len() > SHOWN {
        failure.note(&format!("and {} more", complaints.len() - SHOWN));
    }
    Err(failure)
}

fn selects(spec: &RecordSpec, found: &Found) -> bool {
    let (finding, source) = (&found.finding, found.source.as_ref());
    let is_file = |name: &String| source.is_some_and(|source| source.is_in(name));
    let is_on_line =
        |text: &String| source.and_then(|source| source.text.as_ref()).is_some_and(|line| line.contains(text));
    spec.kind == finding.kind
        && spec.shader.as_ref().is_none_or(|shader| shader.value == finding.shader)
        && spec.file.as_ref().is_none_or(is_file)
        && spec.at.as_ref().is_none_or(is_on_line)
        && spec.line.is_none_or(|line| Some(line) == finding.line)
        && spec.access.is_none_or(|access| Some(access) == finding.access)
}

fn differences(spec: &RecordSpec, found: &Found) -> Vec<String> {
    let finding = &found.finding;
    let count = spec.count.map(|count| ("count", count.into(), Some(finding.count.into())));
    let witness = spec.witness.iter().map(|(key, listed)| (*key, listed.clone(), finding.witness.get(*key).cloned()));
    let differs = |(_, listed, actual): &(&str, Value, Option<Value>)| match (listed, actual) {
        // A layer may be listed on its own, or not at all.
        (Value::Array(listed), Some(Value::Array(actual))) if finding.witness.contains_key("layer") => {
            !actual.starts_with(listed) || listed.len() + 1 < actual.len()
        }
        _ => Some(listed) != actual.as_ref(),
    };
    let text = |value: Value| value.to_string().replace(',', ", ");
    let describe = |(key, listed, actual): (&str, Value, Option<Value>)| {
        format!("`{key}` is {}, but the case lists {}", actual.map_or_else(|| "none".to_owned(), text), text(listed))
    };
    count.into_iter().chain(witness).filter(differs).map(describe).collect()
}
