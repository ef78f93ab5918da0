//! Comparing what a step recorded with what its case lists.

use serde_json::Value;
use shadecheck_instrument::Check;

use super::finding::Origin;
use super::{Failure, Found, Symptom};
use crate::case::record::RecordSpec;
use crate::source::Source;

/// How many records a failure shows. The results file has them all.
const SHOWN: usize = 10;

pub(crate) fn judge_records(listed: &[RecordSpec], found: &[Found], case: &Source) -> Result<(), Failure> {
    let is_listed = |found: &Found| listed.iter().any(|spec| selects(spec, found));
    let fatal: Vec<&Found> = found.iter().filter(|found| found.finding.kind.is_fatal()).collect();
    // One invocation's early end makes others miss barriers, and the rest follows from that.
    let is_moot = |kind: Check| !fatal.is_empty() && !kind.is_fatal();
    let has_race = found.iter().any(|found| found.finding.kind == Check::WorkgroupRace);
    let may_go_unlisted = |found: &Found| match found.finding.kind {
        Check::DivergentBarrier => fatal.iter().any(|found| is_listed(found)),
        // Each invocation is stopped once, in whichever loop it happens to be.
        kind if kind.is_fatal() => fatal.iter().any(|found| found.finding.kind == kind && is_listed(found)),
        // A read that wins its race finds nothing there yet, if the driver happens to run it first.
        kind => is_moot(kind) || kind == Check::Print || (kind == Check::UninitializedRead && has_race),
    };
    let mut unlisted: Vec<&Found> = found.iter().filter(|found| !is_listed(found) && !may_go_unlisted(found)).collect();
    unlisted.sort_by_key(|found| found.finding.kind == Check::DivergentBarrier);
    let mut complaints: Vec<(&str, String)> =
        unlisted.iter().map(|found| ("unexpected record", found.describe())).collect();
    for spec in listed.iter().filter(|spec| !is_moot(spec.kind)) {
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
    failure.unlisted = unlisted.first().map(|found| found.finding.kind);
    complaints.iter().take(SHOWN).for_each(|(_, text)| failure.note(text));
    if complaints.len() > SHOWN {
        failure.note(&format!("and {} more", complaints.len() - SHOWN));
    }
    Err(failure)
}

fn selects(spec: &RecordSpec, found: &Found) -> bool {
    let is_at = |origin: &Origin| {
        let source = origin.source.as_ref();
        let is_on_line =
            |text: &String| source.and_then(|source| source.text.as_ref()).is_some_and(|line| line.contains(text));
        spec.file.as_ref().is_none_or(|name| source.is_some_and(|source| source.is_in(name)))
            && spec.at.as_ref().is_none_or(is_on_line)
            && spec.line.is_none_or(|line| Some(line) == origin.line)
            && spec.access.is_none_or(|access| Some(access) == origin.access)
    };
    let fits = |one: &Origin, other: Option<&Origin>| {
        is_at(one) && spec.other_line.is_none_or(|line| Some(line) == other.and_then(|it| it.line))
    };
    // Which side of a race notices it depends on scheduling.
    let own = &found.origin;
    let is_placed =
        fits(own, None) || found.rivals.iter().any(|rival| fits(own, Some(rival)) || fits(rival, Some(own)));
    spec.kind == found.finding.kind
        && spec.shader.as_ref().is_none_or(|shader| shader.value == found.finding.shader)
        && spec.operation.is_none_or(|operation| Some(operation) == found.finding.operation)
        && is_placed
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
    let mut all: Vec<String> = count.into_iter().chain(witness).filter(differs).map(describe).collect();
    let is_printed =
        |wanted: &&String| found.messages.iter().any(|message| message.text.trim_end() == wanted.trim_end());
    if let Some(wanted) = spec.text.as_ref().filter(|wanted| !is_printed(wanted)) {
        let kept = found.messages.len() as u64;
        let among = if kept < finding.count {
            format!("of the {kept} messages that there was room for, none")
        } else {
            "no message".to_owned()
        };
        all.push(format!("{among} is {wanted:?}"));
    }
    all
}

/// Adds the first messages of a step's prints to its failure.
pub(crate) fn note_prints(failure: &mut Failure, found: &[Found]) {
    let mut messages: Vec<_> =
        found.iter().flat_map(|found| found.messages.iter().map(move |message| (found, message))).collect();
    messages.sort_by_key(|(_, message)| ([2, 1, 0].map(|axis| message.invocation[axis]), message.sequence));
    for (found, message) in messages.iter().take(2 * SHOWN) {
        let line = found.origin.line.map(|line| format!(", line {line}")).unwrap_or_default();
        failure.note(&format!("printed at {}{line}: {}", found.name_of(message.invocation).0, message.text.trim_end()));
    }
    let total: u64 =
        found.iter().filter(|found| found.finding.kind == Check::Print).map(|found| found.finding.count).sum();
    if let more @ 1.. = total.saturating_sub(messages.len().min(2 * SHOWN) as u64) {
        failure.note(&format!("and {more} more messages"));
    }
}
