//! Results as one page that needs no other file and runs no script.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::{AutoEscape, Environment};
use serde_json::{Value, json};
use shadecheck_runner::{ReportedRecord, StepNames, read_text};

use super::matrix::{differs, rows};
use super::{printable, summary};
use crate::results::{Results, Status, TestResult};

/// Source lines shown on each side of a record's own.
const CONTEXT_LINES: usize = 2;
/// Records shown for one result.
const SHOWN_RECORDS: usize = 50;

pub fn html(results: &Results) -> Result<String, String> {
    let mut rows: Vec<&[TestResult]> = rows(results).collect();
    rows.sort_by_key(|row| (!row.iter().any(TestResult::is_bad), !differs(row), is_quiet(row)));
    let row = |row: &&[TestResult]| {
        let results: Vec<Value> = row.iter().map(result).collect();
        json!({ "name": printable(&row[0].name), "differs": differs(row), "is_quiet": is_quiet(row), "results": results })
    };
    let page = json!({
        "summary": summary(results),
        "tools": results.tools,
        "adapters": results.adapters(),
        "rows": rows.iter().map(row).collect::<Vec<_>>(),
    });
    render(include_str!("page.html"), page)
}

/// Everything in `page` is escaped, unless the template says otherwise.
pub(super) fn render(template: &str, page: Value) -> Result<String, String> {
    let mut environment = Environment::new();
    environment.set_auto_escape_callback(|_| AutoEscape::Html);
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    let rendered = environment
        .add_template("head.html", include_str!("head.html"))
        .and_then(|()| environment.render_str(template, page));
    rendered.map_err(|error| error.to_string())
}

fn is_quiet(row: &[TestResult]) -> bool {
    row.iter().all(|result| result.status == Status::Pass)
}

fn result(result: &TestResult) -> Value {
    let encoded = |path| std::fs::read(path).map(|png| BASE64_STANDARD.encode(png)).unwrap_or_default();
    let picture = |path: &std::path::PathBuf| json!({ "name": path.file_stem().map(|stem| stem.to_string_lossy()), "png": encoded(path.clone()) });
    let gaps: Vec<String> =
        result.gaps.iter().map(|check| format!("{check}: {}", result.unchecked_reasons[check])).collect();
    let records: Vec<Value> =
        result.records.iter().take(SHOWN_RECORDS).map(|own| record(own, &result.step_names)).collect();
    let message = printable(&result.message);
    json!({
        "status": result.status,
        "outcome": result.outcome(),
        "has_details": !(message.is_empty() && records.is_empty() && gaps.is_empty() && result.warnings.is_empty()),
        "headline": message.lines().next().unwrap_or_default(),
        "message": message.contains('\n').then_some(&message),
        "about": result.about,
        "bug": result.bug,
        "rerun": result.rerun,
        "explain": result.explain,
        "differences": result.differences,
        "pictures": result.pictures.iter().map(picture).collect::<Vec<_>>(),
        "more_records": result.records.len() - records.len(),
        "records": records,
        "gaps": gaps,
        "warnings": result.warnings,
    })
}

/// A line with those around it. None if the file cannot be had.
pub(super) fn lines_around(file: Option<&Path>, line: Option<u32>) -> Vec<Value> {
    let own = line.unwrap_or(0) as usize;
    let source = file.filter(|_| own > 0).and_then(|file| read_text(file).ok()).unwrap_or_default();
    let near = (1..).zip(source.lines()).filter(|(number, _)| own.abs_diff(*number) <= CONTEXT_LINES);
    near.map(|(number, text)| json!({ "number": number, "text": printable(text), "is_own": number == own })).collect()
}

fn record(record: &ReportedRecord, step_names: &StepNames) -> Value {
    let witness = record.witness.entries().into_iter().map(|(key, value)| format!("{key} {value}"));
    let witness = witness.chain(record.text.iter().map(|text| format!("text {text:?}")));
    let facts = (record.access.map(|access| access.name().to_owned()).into_iter())
        .chain(record.operation.map(|operation| operation.name().to_owned()))
        .chain(record.function.clone())
        .chain(record.variable.iter().map(|name| format!("of {name}")))
        .chain([step_names.label(record.step), format!("count {}", record.count)])
        .chain(record.other_line.map(|line| format!("with line {line} of the shader")))
        .chain(witness);
    json!({
        "kind": record.kind,
        "file": record.file.as_ref().map_or_else(|| record.shader.clone(), |file| file.display().to_string()),
        "facts": facts.collect::<Vec<_>>().join(", "),
        "lines": lines_around(record.file.as_deref(), record.file_line),
    })
}
