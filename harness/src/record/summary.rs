//! What `record` tells its user. It goes to standard error, since standard output is the program's.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use shadecheck_layer::spool::{Listed, Summary};

use super::spool::Process;
use crate::report::printable;

/// The list's first columns, which are aligned to the right.
const NUMBER_COLUMNS: usize = 4;
const MAX_PADDED_WIDTH: usize = 40;

pub fn tell(text: impl AsRef<str>) {
    _ = writeln!(std::io::stderr(), "{}", printable(text.as_ref()).replace('\n', "\n  "));
}

/// What has become of the draws and dispatches so far.
#[derive(Default)]
pub struct Tally {
    pub cases: usize,
    pub differing: usize,
    /// By pipeline and reason.
    pub refused: BTreeMap<(String, String), u64>,
}

impl Tally {
    pub fn refuse(&mut self, pipeline: &str, why: &str, count: u64) {
        *self.refused.entry((pipeline.to_owned(), why.to_owned())).or_default() += count;
    }
}

pub fn list(process: &Process) {
    let heading =
        ["position", "submitted", "frame", "pass", "target", "counts", "pipeline", "labels"].map(str::to_owned);
    let row = |(position, it): (&u64, &Listed)| {
        let (pass, target) =
            it.pass.clone().map_or(("-".into(), "-".into()), |(number, target)| (number.to_string(), target));
        let [position, submitted, frame] = [position, &it.submissions, &it.frame].map(u64::to_string);
        [position, submitted, frame, pass, target, it.work.clone(), it.name.clone(), it.labels.join(" > ")]
    };
    let rows: Vec<_> = [heading].into_iter().chain(process.summary.listed.iter().map(row)).collect();
    let widths: [usize; 8] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    for row in &rows {
        let cell = |(column, text): (usize, &String)| match (column, widths[column].min(MAX_PADDED_WIDTH)) {
            (..NUMBER_COLUMNS, width) => format!("{text:>width$}  "),
            (_, width) => format!("{text:width$}  "),
        };
        tell(row.iter().enumerate().map(cell).collect::<String>().trim_end());
    }
}

pub fn conclude(processes: &[Process], tally: &Tally, output: &Path) {
    for ((name, why), count) in &tally.refused {
        tell(format!("shadecheck: not recorded: {count} of {name}: {why}"));
    }
    let total = |count: fn(&Summary) -> u64| processes.iter().map(|process| count(&process.summary)).sum::<u64>();
    let differing =
        if tally.differing > 0 { format!("; not as the program got it: {}", tally.differing) } else { String::new() };
    tell(format!(
        "shadecheck: draws: {}; dispatches: {}; cases in {}: {}{differing}",
        total(|summary| summary.draws),
        total(|summary| summary.dispatches),
        output.display(),
        tally.cases
    ));
}
