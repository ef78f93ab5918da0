//! Each test's results across adapters.

use std::fmt::Write;

use super::{library_note, printable};
use crate::results::{Results, TestResult};

/// The results of each test, in the order of the adapters. `results` must be sorted by name.
pub fn rows(results: &Results) -> impl Iterator<Item = &[TestResult]> {
    results.tests.chunk_by(|a, b| a.name == b.name)
}

pub fn differs(row: &[TestResult]) -> bool {
    row.iter().any(|result| result.outcome() != row[0].outcome())
}

/// A table of the tests that differ between adapters, if there are several adapters.
pub fn differences(results: &Results) -> Option<String> {
    let adapters = Some(results.adapters()).filter(|all| all.len() > 1)?;
    let cells = |row: &[TestResult]| -> Vec<String> {
        [printable(&row[0].name).replace('\n', "\\n")].into_iter().chain(row.iter().map(TestResult::outcome)).collect()
    };
    let mut table: Vec<Vec<String>> = rows(results).filter(|row| differs(row)).map(cells).collect();
    if table.is_empty() {
        return Some(format!("no test differs between the {} adapters", adapters.len()));
    }
    let titles = (1..).zip(&adapters).map(|(number, it)| printable(&format!("{number}: {} {}", it.driver, it.version)));
    table.insert(0, [String::new()].into_iter().chain(titles).collect());
    let width = |column| table.iter().filter_map(|row| row.get(column)).map(|cell: &String| cell.chars().count()).max();
    let widths: Vec<usize> = (0..table[0].len()).filter_map(width).collect();

    let mut text = "tests that differ between adapters:".to_owned();
    for row in &table {
        let padded: Vec<String> = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        _ = write!(text, "\n  {}", padded.join("   ").trim_end());
    }
    (1..).zip(adapters).for_each(|(number, adapter)| _ = write!(text, "\n  {number}: {}", library_note(adapter)));
    Some(text)
}
