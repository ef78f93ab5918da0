//! How often each line and each arm of each branch ran.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use shadecheck_instrument::{Counted, Counter, Location};

use crate::shader::Kernel;

/// By source file. An inline shader's is its case.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Coverage(pub BTreeMap<PathBuf, FileCoverage>);

/// The counts of one file, by line.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileCoverage {
    /// Executions.
    pub lines: BTreeMap<u32, u64>,
    /// For each branch on the line, how often each arm was taken.
    pub branches: BTreeMap<u32, Vec<Vec<u64>>>,
}

impl Coverage {
    /// From one run of one kernel.
    pub(crate) fn of(kernel: &Kernel, counters: &[Counter], after: &[u32]) -> Self {
        let mut files = BTreeMap::<PathBuf, FileCoverage>::new();
        let mut places = BTreeMap::new();
        let mut place = |location: &Location| {
            let (file, lines_before) = places
                .entry(location.file.clone())
                .or_insert_with(|| kernel.shader.sources.origin(&location.file))
                .clone();
            file.map(|file| (file, location.line.saturating_add(lines_before)))
        };
        for counter in counters {
            let counts: Vec<u64> = counter.counts(after).collect();
            match &counter.counts {
                // A line's code may lie in several blocks, and ran as often as the busiest.
                Counted::Lines(lines) => lines.iter().filter_map(&mut place).for_each(|(file, line)| {
                    let known = files.entry(file).or_default().lines.entry(line).or_default();
                    *known = counts.iter().copied().fold(*known, u64::max);
                }),
                Counted::Arms(location) => {
                    place(location).into_iter().for_each(|(file, line)| {
                        files.entry(file).or_default().branches.entry(line).or_default().push(counts.clone())
                    });
                }
                _ => {}
            }
        }
        Self(files)
    }

    /// Adds the counts of `other`.
    pub fn merge(&mut self, other: Self) {
        for (path, other) in other.0 {
            let own = self.0.entry(path).or_default();
            other.lines.into_iter().for_each(|(line, count)| *own.lines.entry(line).or_default() += count);
            for (line, branches) in other.branches {
                let known = own.branches.entry(line).or_default();
                known.resize(known.len().max(branches.len()), Vec::new());
                for (known, arms) in known.iter_mut().zip(branches) {
                    known.resize(known.len().max(arms.len()), 0);
                    known.iter_mut().zip(arms).for_each(|(sum, count)| *sum += count);
                }
            }
        }
    }
}
