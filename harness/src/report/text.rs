//! Results for a terminal.

use std::fmt::Write;
use std::path::Path;

use shadecheck_runner::{Adapter, AmberScript, Failure, Named};

use crate::results::{Results, Status, TestResult};

/// With control characters spelt out, so that no name or message can drive the terminal.
pub fn printable(text: &str) -> String {
    let spelt = |letter: char| {
        // XML forbids the last two.
        if (letter.is_control() && !"\n\t".contains(letter)) || "\u{fffe}\u{ffff}".contains(letter) {
            letter.escape_default().to_string()
        } else {
            letter.to_string()
        }
    };
    text.chars().map(spelt).collect()
}

/// The symptom, and the first line of the message.
pub fn headline(failure: &Failure) -> String {
    let symptom = format!("{}: ", failure.symptom.name());
    let first = failure.message.lines().next().unwrap_or_default();
    format!("{symptom}{}", first.trim_start_matches(&symptom))
}

/// The status and the name, then whatever there is to say.
pub fn describe(result: &TestResult, names_adapter: bool) -> String {
    let label = match result.status {
        Status::Pass => "PASS",
        Status::Fail => "FAIL",
        Status::Skip => "SKIP",
        Status::KnownFailure => "KNOWN",
        Status::Flaky => "FLAKY",
        Status::NotRun => "NOT RUN",
    };
    let adapter =
        if names_adapter { format!(" on {} {}", result.adapter.driver, result.adapter.version) } else { String::new() };
    let colon = if result.message.is_empty() { "" } else { ": " };
    format!("{label} {}{}{colon}{}", printable(&result.name).replace('\n', "\\n"), adapter.trim_end(), details(result))
}

/// The message, with what it takes to act on it. Every line but the first is indented.
pub fn details(result: &TestResult) -> String {
    let mut text = result.message.replace('\n', "\n  ");
    let mut field =
        |name: &str, value: &str| _ = write!(text, "\n  {name:8} {}", value.trim().replace('\n', "\n           "));
    for alike in result.gaps.chunk_by(|a, b| result.unchecked_reasons[a] == result.unchecked_reasons[b]) {
        let names: Vec<&str> = alike.iter().map(|check| check.name()).collect();
        field("unchecked", &format!("{}: {}", names.join(", "), result.unchecked_reasons[&alike[0]]));
    }
    for waived in &result.waived {
        let record = &waived.record;
        let place = record.place().map(|place| format!(" at {place}")).unwrap_or_default();
        let step = result.step_names.label(record.step);
        field("waived", &format!("{}{place} in {step}: {}", record.kind, waived.why));
    }
    for target in &result.rounded_by_checks {
        field(
            "rounded",
            &format!("{target} is right only in the plain run, since checks change how the driver rounds"),
        );
    }
    result.warnings.iter().for_each(|warning| field("warning", warning));
    result.blessed.iter().for_each(|path| field("blessed", &path.to_string_lossy()));
    if !result.rerun.is_empty() {
        result.about.iter().for_each(|about| field("about", about));
        result.bug.iter().for_each(|bug| field("bug", bug));
        field("adapter", &result.adapter.to_string());
        field("rerun", &result.rerun);
    }
    if !result.explain.is_empty() {
        field("explain", &result.explain);
    }
    printable(&text)
}

/// Such as `12 passed, 1 failed`.
pub fn summary(results: &Results) -> String {
    let words = [
        (Status::Pass, "passed"),
        (Status::Fail, "failed"),
        (Status::Flaky, "flaky"),
        (Status::KnownFailure, "known to fail"),
        (Status::Skip, "skipped"),
        (Status::NotRun, "not run"),
    ];
    let counts = words.into_iter().map(|(status, word)| (results.count(status), status, word));
    let shown = counts.filter(|&(count, status, _)| count > 0 || status == Status::Pass);
    shown.map(|(count, _, word)| format!("{count} {word}")).collect::<Vec<_>>().join(", ")
}

/// The adapter, with the file that was loaded for it where that is known.
pub fn library_note(adapter: &Adapter) -> String {
    printable(&if adapter.library.is_empty() {
        adapter.to_string()
    } else {
        format!("{adapter}, from {}", adapter.library)
    })
}

/// A time, to three figures or so.
pub struct Seconds(pub f64);

impl std::fmt::Display for Seconds {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.0 {
            ..0.01 => write!(f, "{:.2} ms", self.0 * 1e3),
            ..1.0 => write!(f, "{:.0} ms", self.0 * 1e3),
            _ => write!(f, "{:.2} s", self.0),
        }
    }
}

pub fn amber_command(script: &AmberScript, file: &Path) -> String {
    format!("amber {} {}", script.flags, shlex::try_quote(&file.to_string_lossy()).unwrap_or_default())
}
