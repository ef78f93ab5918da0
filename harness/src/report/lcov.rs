//! Coverage as an LCOV tracefile.

use std::fmt::Write;

use shadecheck_runner::Coverage;

use super::printable;

pub fn lcov(coverage: &Coverage) -> String {
    let mut text = String::new();
    for (path, file) in &coverage.0 {
        _ = writeln!(text, "TN:shadecheck\nSF:{}", printable(&path.to_string_lossy()).replace('\n', "\\n"));
        let branches = || file.branches.iter().filter(|(line, _)| file.lines.contains_key(line));
        for (line, branches) in branches() {
            for (branch, arms) in branches.iter().enumerate() {
                for (arm, count) in arms.iter().enumerate() {
                    let taken = if arms.iter().all(|&count| count == 0) { "-".to_owned() } else { count.to_string() };
                    _ = writeln!(text, "BRDA:{line},{branch},{arm},{taken}");
                }
            }
        }
        let arms = || branches().flat_map(|(_, branches)| branches).flatten();
        _ = writeln!(text, "BRF:{}\nBRH:{}", arms().count(), arms().filter(|&&count| count > 0).count());
        file.lines.iter().for_each(|(line, count)| _ = writeln!(text, "DA:{line},{count}"));
        _ = writeln!(
            text,
            "LF:{}\nLH:{}\nend_of_record",
            file.lines.len(),
            file.lines.values().filter(|&&count| count > 0).count()
        );
    }
    text
}
