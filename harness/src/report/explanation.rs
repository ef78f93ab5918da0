//! An explanation for a terminal, as JSON and as a page.

use std::collections::BTreeMap;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};
use shadecheck_runner::explain::{Cause, Explanation, Occurrence, SourcePlace, Waypoint};
use shadecheck_runner::{Adapter, Named};

use super::html::{lines_around, render};
use super::text::{library_note, printable};
use crate::results::Results;

/// A terminal gets this many lines of the path, and so much of each one's source. The JSON and the page have all.
const SHOWN_WAYPOINTS: usize = 40;
const SOURCE_WIDTH: usize = 56;
const SHOWN_RECORDS: usize = 5;

/// What a side ran on.
#[derive(Serialize)]
pub struct SideSummary {
    pub adapter: Adapter,
    /// The options that tell it from the other.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub options: String,
}

/// An explanation with what it is about.
pub struct Explained {
    pub name: String,
    pub bad: SideSummary,
    pub good: Option<SideSummary>,
    pub explanation: Explanation,
}

/// Where the difference begins, and whose fault it is.
pub fn finding(Explanation { origin, cause, .. }: &Explanation) -> String {
    describe("It begins in", origin).into_iter().chain([format!("cause: {}", cause.name())]).join("\n")
}

impl Explained {
    fn sides(&self) -> Vec<String> {
        let line = |name: &str, side: &SideSummary| {
            format!("{name} {} {}", library_note(&side.adapter), side.options).trim_end().to_owned()
        };
        match &self.good {
            Some(good) => vec![line("bad side: ", &self.bad), line("good side:", good)],
            None => vec![line("adapter:", &self.bad)],
        }
    }

    fn path_title(&self) -> &'static str {
        match self.explanation.cause {
            Cause::Shader => "Line by line",
            Cause::Hidden => "With probes, it is made of",
            _ => "From there",
        }
    }

    fn span_title(&self) -> &'static str {
        match self.explanation.cause {
            Cause::Hidden => "It begins in one of these lines",
            _ => "A probe on an operand makes the difference go, so the operation is fused or folded within",
        }
    }

    /// With the faults that the checks have found besides.
    fn notes(&self) -> Vec<String> {
        let Explanation { notes, records, origin, cause, .. } = &self.explanation;
        let is_the_origin =
            |step, line| *cause == Cause::Undefined && (Some(step), line) == (origin.step, origin.place.file_line);
        let others = records.iter().filter(|record| !is_the_origin(record.step, record.file_line));
        let others = others.take(SHOWN_RECORDS).map(|record| {
            let place = record.place().map(|place| format!(" at {place}")).unwrap_or_default();
            format!("The checks also record `{}`{place} in step {}.", record.kind, record.step)
        });
        notes.iter().cloned().chain(others).collect()
    }

    pub fn text(&self) -> String {
        let Explanation { value, origin, amplifiers, span, path, cause, .. } = &self.explanation;
        let mut lines = self.sides();
        lines.push(String::new());
        lines.extend(value.iter().map(|value| value.sentence.clone()));
        lines.extend(describe(if *cause == Cause::Shader { "It comes from" } else { "It begins in" }, origin));
        if !span.is_empty() {
            lines.push(format!("{}:", self.span_title()));
            lines.extend(span.iter().take(SHOWN_WAYPOINTS).map(|place| format!("  {}", span_line(place))));
        }
        lines.extend(amplifiers.iter().flat_map(|amplifier| describe("It grows in", amplifier)));
        if !path.is_empty() {
            lines.push(format!("{}:", self.path_title()));
            let left_out = path.len().saturating_sub(SHOWN_WAYPOINTS);
            let (start, rest) = path.split_at(if left_out > 0 { SHOWN_WAYPOINTS / 4 } else { 0 });
            lines.extend(table(start));
            lines.extend(
                (left_out > 0).then(|| format!("  ... and {left_out} more lines, which --html and --json have")),
            );
            lines.extend(table(&rest[left_out..]));
        }
        lines.extend(self.notes());
        lines.push(format!("cause: {}", cause.name()));
        printable(&lines.join("\n"))
    }

    pub fn json(&self) -> Result<String, String> {
        #[derive(Serialize)]
        struct File<'a> {
            format: u32,
            tools: BTreeMap<String, String>,
            name: &'a str,
            bad_side: &'a SideSummary,
            #[serde(skip_serializing_if = "Option::is_none")]
            good_side: Option<&'a SideSummary>,
            #[serde(flatten)]
            explanation: &'a Explanation,
        }
        let (Results { format, tools, .. }, Self { name, bad, good, explanation }) = (Results::new(), self);
        let file = File { format, tools, name, bad_side: bad, good_side: good.as_ref(), explanation };
        serde_json::to_string_pretty(&file).map_err(|error| error.to_string())
    }

    pub fn html(&self) -> Result<String, String> {
        let Explanation { value, origin, amplifiers, span, path, pictures, cause, .. } = &self.explanation;
        let occurrence = |it: &Occurrence| {
            let (file, line) = (it.place.file.as_deref(), it.place.file_line);
            let place = file.zip(line).map(|(file, line)| format!("{}:{line}", file.display()));
            let lines = lines_around(file, line);
            json!({ "whereabouts": it.whereabouts, "place": place, "lines": lines, "excerpt": it.excerpt, "calls": it.calls, "finding": it.finding })
        };
        let leg = |same: &[Waypoint]| json!({ "whereabouts": same[0].whereabouts, "rows": same.iter().map(row).collect::<Vec<_>>() });
        let pictures =
            pictures.iter().map(|it| json!({ "caption": it.caption, "png": BASE64_STANDARD.encode(&it.png) }));
        let page = json!({
            "summary": format!("{}: {}", self.name, cause.name()),
            "sides": self.sides(),
            "value": value.as_ref().map(|value| &value.sentence),
            "pictures": pictures.collect::<Vec<_>>(),
            "origin": occurrence(origin),
            "span_title": self.span_title(),
            "span": span.iter().map(span_line).collect::<Vec<_>>(),
            "amplifiers": amplifiers.iter().map(occurrence).collect::<Vec<_>>(),
            "path_title": self.path_title(),
            "path": path.chunk_by(|a, b| a.whereabouts == b.whereabouts).map(leg).collect::<Vec<_>>(),
            "notes": self.notes(),
        });
        render(include_str!("explanation.html"), page).map(|page| printable(&page))
    }
}

fn describe(opening: &str, occurrence: &Occurrence) -> Vec<String> {
    let Occurrence { whereabouts, excerpt, calls, finding, .. } = occurrence;
    if whereabouts.is_empty() {
        return vec![finding.clone()];
    }
    let details = excerpt.lines().map(str::to_owned).chain(calls.iter().map(|call| format!("called from {call}")));
    let details = details.chain(finding.lines().map(str::to_owned)).map(|line| format!("  {line}"));
    [format!("{opening} {whereabouts}:")].into_iter().chain(details).collect()
}

/// Such as `blur.wgsl:12`, or with no lines nothing.
fn short_place(place: &SourcePlace) -> String {
    let name = place.file.as_deref().and_then(Path::file_name);
    name.zip(place.file_line).map(|(name, line)| format!("{}:{line}", name.display())).unwrap_or_default()
}

fn span_line(place: &SourcePlace) -> String {
    format!("{}  {}", short_place(place), place.source).trim().to_owned()
}

/// The place, the source and what happens there.
fn row(waypoint: &Waypoint) -> [String; 3] {
    let Waypoint { place, action, bad, good, times, .. } = waypoint;
    let spelt = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let bad = bad.as_ref().map(|bad| format!(" {}", spelt(bad))).unwrap_or_default();
    let good = good.as_ref().map(|good| format!(" (good: {})", spelt(good))).unwrap_or_default();
    let times = if *times > 1 { format!(", the last of {times} times") } else { String::new() };
    [short_place(place), place.source.clone(), format!("{action}{bad}{good}{times}")]
}

fn table(path: &[Waypoint]) -> Vec<String> {
    let mut lines = Vec::new();
    for same in path.chunk_by(|a, b| a.whereabouts == b.whereabouts) {
        let rows: Vec<[String; 3]> = same.iter().map(row).collect();
        let widest = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let (places, sources) = (widest(0), widest(1).min(SOURCE_WIDTH));
        lines.push(format!("  {}", same[0].whereabouts));
        for [place, source, action] in &rows {
            let source =
                if source.chars().count() > sources { format!("{source:.*}...", sources - 3) } else { source.clone() };
            lines.push(format!("    {place:places$}  {source:sources$}  {action}"));
        }
    }
    lines
}
