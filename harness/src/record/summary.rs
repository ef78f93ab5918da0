//! What `record` tells its user. It goes to standard error, since standard output is the program's.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use super::spool::Process;
use crate::report::printable;

pub fn tell(text: impl AsRef<str>) {
    _ = writeln!(std::io::stderr(), "{}", printable(text.as_ref()).replace('\n', "\n  "));
}

/// What has become of the dispatches so far.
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
    tell("position  submitted  workgroups        pipeline");
    for (position, it) in &process.summary.listed {
        let workgroups = it.workgroups.map_or("indirect".to_owned(), |counts| format!("{counts:?}"));
        tell(format!("{position:8}  {:9}  {workgroups:16}  {}", it.submissions, it.name));
    }
}

pub fn conclude(processes: &[Process], tally: &Tally, output: &Path) {
    for ((name, why), count) in &tally.refused {
        tell(format!("shadecheck: not recorded: {count} of {name}: {why}"));
    }
    let total = |count: fn(&Process) -> u64| processes.iter().map(count).sum::<u64>();
    if let draws @ 1.. = total(|process| process.summary.draws) {
        tell(format!("shadecheck: not recorded: {draws} commands that draw, trace rays or run generated commands"));
    }
    let differing =
        if tally.differing > 0 { format!("; not as the program got it: {}", tally.differing) } else { String::new() };
    tell(format!(
        "shadecheck: dispatches: {}; cases in {}: {}{differing}",
        total(|process| process.summary.dispatches),
        output.display(),
        tally.cases
    ));
}
