//! Comparing what a step recorded with what its case lists.

use shadecheck_instrument::Check;

use super::LocatedRecord;
use super::source_site::SourceSite;
use crate::base::{Failure, Source, Symptom, Value};
use crate::format::{Form, ListedRecord, SiteChoice};

/// How many records a failure shows. The results file has them all.
const SHOWN: usize = 10;

pub(crate) fn is_listed(listed: &[ListedRecord], found: &LocatedRecord) -> bool {
    covers(listed.iter().map(|spec| (spec.kind.value, &spec.sites)), found)
}

pub(crate) fn judge_records(listed: &[ListedRecord], found: &[LocatedRecord], case: &Source) -> Result<(), Failure> {
    let is_listed = |found: &LocatedRecord| is_listed(listed, found);
    let fatal: Vec<&LocatedRecord> = found.iter().filter(|found| found.reported.kind.is_fatal()).collect();
    // One invocation's early end makes others miss barriers, and the rest follows from that.
    let is_moot = |kind: Check| !fatal.is_empty() && !kind.is_fatal();
    let has_race = found.iter().any(|found| found.reported.kind == Check::WorkgroupRace);
    let may_go_unlisted = |found: &LocatedRecord| match found.reported.kind {
        Check::DivergentBarrier => fatal.iter().any(|found| is_listed(found)),
        // Each invocation is stopped once, in whichever loop it happens to be.
        kind if kind.is_fatal() => fatal.iter().any(|found| found.reported.kind == kind && is_listed(found)),
        // A read that wins its race finds nothing there yet, if the driver happens to run it first.
        kind => is_moot(kind) || kind == Check::Print || (found.may_follow_from_a_race && has_race),
    };
    let mut unlisted: Vec<&LocatedRecord> =
        found.iter().filter(|found| !is_listed(found) && !may_go_unlisted(found)).collect();
    unlisted.sort_by_key(|found| found.reported.kind == Check::DivergentBarrier);
    let mut complaints: Vec<(&str, String)> =
        unlisted.iter().map(|found| ("unexpected record", found.describe())).collect();
    for spec in listed.iter().filter(|spec| !is_moot(spec.kind.value)) {
        let mut selected = found.iter().filter(|found| selects(spec.kind.value, &spec.sites, found));
        let Some(mut together) = selected.next().cloned() else {
            let text =
                format!("no {} was recorded that this selects\n{}", spec.kind.value, case.excerpt(&spec.kind.span));
            complaints.extend((!spec.optional).then_some(("missing record", text)));
            continue;
        };
        selected.for_each(|found| together.absorb(found));
        let differences = differences(spec, &together);
        if !differences.is_empty() {
            let text =
                format!("{}\n{}\n{}", together.describe(), differences.join("\n"), case.excerpt(&spec.kind.span));
            complaints.push(("a record is not as listed", text));
        }
    }
    let Some(&(headline, _)) = complaints.first() else { return Ok(()) };
    let mut failure = Failure::new(Symptom::Record, headline);
    failure.unlisted = unlisted.first().map(|found| found.reported.kind);
    complaints.iter().take(SHOWN).for_each(|(_, text)| failure.note(text));
    if complaints.len() > SHOWN {
        failure.note(&format!("and {} more", complaints.len() - SHOWN));
    }
    Err(failure)
}

/// Whether `sites` selects the record, or for a race any one of its conflicts.
pub(super) fn selects(kind: Check, sites: &SiteChoice, found: &LocatedRecord) -> bool {
    conflicts_of(found).any(|conflict| selects_conflict(kind, sites, found, conflict))
}

/// Whether the choices together select the record, and for a race every one of its conflicts.
pub(super) fn covers<'a>(
    choices: impl Iterator<Item = (Check, &'a SiteChoice)> + Clone,
    found: &LocatedRecord,
) -> bool {
    conflicts_of(found)
        .all(|conflict| choices.clone().any(|(kind, sites)| selects_conflict(kind, sites, found, conflict)))
}

/// Each access that a race conflicts with. Any other record has one entry, which is none.
fn conflicts_of(found: &LocatedRecord) -> impl Iterator<Item = Option<&SourceSite>> {
    found.conflicts.iter().map(Some).chain(found.conflicts.is_empty().then_some(None))
}

fn selects_conflict(kind: Check, sites: &SiteChoice, found: &LocatedRecord, conflict: Option<&SourceSite>) -> bool {
    let fits = |one: &SourceSite, other: Option<&SourceSite>| {
        one.is_chosen(sites, &found.reported.shader)
            && sites.other_line.is_none_or(|line| Some(line) == other.and_then(|conflict| conflict.line))
    };
    // Which side of a race notices it depends on scheduling.
    kind == found.reported.kind
        && (fits(&found.origin, conflict) || conflict.is_some_and(|conflict| fits(conflict, Some(&found.origin))))
}

fn differences(spec: &ListedRecord, found: &LocatedRecord) -> Vec<String> {
    let reported = &found.reported;
    let mut actual = reported.witness.entries();
    actual.push(("count".to_owned(), reported.count.write()));
    let listed = spec.count.map(|count| ("count".to_owned(), count.write())).into_iter().chain(spec.witness.entries());
    let agree = |listed: &Value, actual: &Value| match (listed.list(), actual.list()) {
        // A layer may be listed on its own, or not at all.
        (Ok(listed), Ok(actual)) if reported.witness.layer.is_some() => {
            actual.starts_with(listed) && actual.len() <= listed.len() + 1
        }
        _ => listed == actual,
    };
    let mut all = Vec::new();
    for (key, listed) in listed {
        match actual.iter().find(|(own, _)| *own == key) {
            Some((_, actual)) if agree(&listed, actual) => {}
            Some((_, actual)) => all.push(format!("`{key}` is {actual}, but the case lists {listed}")),
            None => all.push(format!("`{key}` is none, but the case lists {listed}")),
        }
    }
    let is_printed =
        |wanted: &&String| found.messages.iter().any(|message| message.text.trim_end() == wanted.trim_end());
    if let Some(wanted) = spec.text.as_ref().filter(|wanted| !is_printed(wanted)) {
        let kept = found.messages.len() as u64;
        let among = if kept < reported.count {
            format!("of the {kept} messages that there was room for, none")
        } else {
            "no message".to_owned()
        };
        all.push(format!("{among} is {wanted:?}"));
    }
    all
}

/// Adds the first messages of a step's prints to its failure.
pub(crate) fn note_prints(failure: &mut Failure, found: &[LocatedRecord]) {
    let mut messages: Vec<_> =
        found.iter().flat_map(|found| found.messages.iter().map(move |message| (found, message))).collect();
    messages.sort_by_key(|(_, message)| ([2, 1, 0].map(|axis| message.invocation[axis]), message.sequence));
    for (found, message) in messages.iter().take(2 * SHOWN) {
        let line = found.origin.line.map(|line| format!(", line {line}")).unwrap_or_default();
        failure.note(&format!("printed at {}{line}: {}", found.name_of(message.invocation), message.text.trim_end()));
    }
    let total: u64 =
        found.iter().filter(|found| found.reported.kind == Check::Print).map(|found| found.reported.count).sum();
    if let more @ 1.. = total.saturating_sub(messages.len().min(2 * SHOWN) as u64) {
        failure.note(&format!("and {more} more messages"));
    }
}
