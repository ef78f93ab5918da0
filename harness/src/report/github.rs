//! Annotations on the failing line, under GitHub Actions.

use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::path::Path;

use super::{details, printable};
use crate::results::{Results, Status, TestResult};

/// Actions obeys commands in a job's output. From `begin` to `end` it is told not to, since that
/// output holds the text of cases and drivers.
pub struct Annotations {
    token: Option<String>,
}

impl Annotations {
    pub fn begin() -> Self {
        let is_wanted = std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true");
        let token = is_wanted.then(|| format!("shadecheck-{:x}", RandomState::new().hash_one(())));
        token.iter().for_each(|token| _ = writeln!(std::io::stdout(), "\n::stop-commands::{token}"));
        Self { token }
    }

    pub fn end(&self, results: &Results) {
        let Some(token) = &self.token else { return };
        let lines: Vec<String> = results.tests.iter().filter_map(annotation).collect();
        _ = writeln!(std::io::stdout(), "::{token}::\n{}", lines.join("\n"));
    }
}

fn annotation(result: &TestResult) -> Option<String> {
    let level = match result.status {
        Status::Fail => "error",
        Status::Flaky => "warning",
        _ => return None,
    };
    let (file, line) = result.message.lines().find_map(place).unwrap_or((&result.file, 1));
    let file = shadecheck_runner::absolute(file).ok()?;
    let checkout = std::env::var_os("GITHUB_WORKSPACE").or_else(|| Some(std::env::current_dir().ok()?.into()))?;
    let file = property(&file.strip_prefix(checkout).unwrap_or(&file).to_string_lossy());
    let title = property(&format!("{}: {}", result.name, result.outcome()));
    Some(format!("::{level} file={file},line={line},title={title}::{}", escaped(&details(result))))
}

/// The file and the line of an arrow such as ` --> FILE:LINE:COLUMN`.
fn place(text: &str) -> Option<(&Path, u32)> {
    fn split(text: &str) -> Option<(&str, u32)> {
        text.rsplit_once(':').and_then(|(rest, number)| Some((rest, number.parse().ok()?)))
    }
    let last = split(text.trim_start().strip_prefix("--> ")?)?;
    let (file, line) = split(last.0).unwrap_or(last);
    Some((Path::new(file), line)).filter(|(file, _)| file.exists())
}

fn escaped(text: &str) -> String {
    printable(text).replace('%', "%25").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    escaped(text).replace(':', "%3A").replace(',', "%2C")
}
