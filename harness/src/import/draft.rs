//! A case being written, with the files that go beside it.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};

/// Lists longer than this are spread over several lines.
const ITEMS_PER_LINE: usize = 16;
/// Contents with more values than this go in a file of their own.
pub const MAX_LISTED: usize = 4096;

pub struct Draft {
    stem: String,
    keys: Vec<(String, String)>,
    pub steps: Vec<Step>,
    /// By file name.
    pub files: BTreeMap<String, Vec<u8>>,
}

#[derive(Clone, Default)]
pub struct Step {
    keys: Vec<(String, String)>,
    /// Each target, and its tables.
    expectations: Vec<(String, Vec<String>)>,
    /// Each target's position in `expectations`.
    targets: BTreeMap<String, usize>,
}

pub fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

/// `name`, in quotes if a key needs them.
pub fn key(name: &str) -> String {
    let is_bare =
        !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter));
    if is_bare { name.to_owned() } else { quoted(name) }
}

/// A name that is safe for a resource and for a file. No two names give the same one.
pub fn plain(name: &str) -> String {
    let spell = |letter: char| {
        if letter.is_ascii_alphanumeric() || letter == '_' {
            letter.to_string()
        } else {
            format!("-{:x}-", u32::from(letter))
        }
    };
    name.chars().map(spell).collect()
}

pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.len() <= ITEMS_PER_LINE {
        return format!("[{}]", items.join(", "));
    }
    format!(
        "[\n{}]",
        items.chunks(ITEMS_PER_LINE).map(|line| format!("  {},\n", line.join(", "))).collect::<Vec<_>>().concat()
    )
}

pub fn table<'a>(entries: impl IntoIterator<Item = (&'a str, String)>) -> String {
    format!(
        "{{ {} }}",
        entries.into_iter().map(|(key, value)| format!("{key} = {value}")).collect::<Vec<_>>().join(", ")
    )
}

impl Draft {
    pub fn new(stem: &str) -> Self {
        Self { stem: stem.to_owned(), keys: Vec::new(), steps: Vec::new(), files: BTreeMap::new() }
    }

    pub fn set(&mut self, key: impl Into<String>, value: impl Into<String>) {
        self.keys.push((key.into(), value.into()));
    }

    /// Adds a file whose name ends in `ending`, and gives that name in quotes.
    pub fn file(&mut self, ending: &str, bytes: impl Into<Vec<u8>>) -> String {
        let name = format!("{}.{ending}", self.stem);
        self.files.insert(name.clone(), bytes.into());
        quoted(&name)
    }

    /// Adds an expectation to the last step.
    pub fn expect(&mut self, target: &str, table: String) {
        if self.steps.is_empty() {
            self.steps.push(Step::default().with("idle", "true"));
        }
        let Some(step) = self.steps.last_mut() else { return };
        let position = *step.targets.entry(target.to_owned()).or_insert(step.expectations.len());
        match step.expectations.get_mut(position) {
            Some((_, tables)) => tables.push(table),
            None => step.expectations.push((target.to_owned(), vec![table])),
        }
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        self.keys.iter().for_each(|(key, value)| _ = writeln!(text, "{key} = {value}"));
        let asserts_nothing = self.steps.iter().all(|step| step.expectations.is_empty());
        for step in &self.steps {
            text.push_str(if asserts_nothing { "\n[[step]]\ncompletes = true\n" } else { "\n[[step]]\n" });
            step.keys.iter().for_each(|(key, value)| _ = writeln!(text, "{key} = {value}"));
            for (target, tables) in &step.expectations {
                let value =
                    if let [only] = &tables[..] { only.clone() } else { format!("[\n  {},\n]", tables.join(",\n  ")) };
                _ = writeln!(text, "expect.{} = {value}", key(target));
            }
        }
        text
    }
}

impl Step {
    /// The bytes of its keys and values.
    pub fn bytes(&self) -> usize {
        self.keys.iter().map(|(key, value)| key.len() + value.len()).sum()
    }

    pub fn with(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.set(key, value);
        self
    }

    pub fn set(&mut self, key: impl Into<String>, value: impl Into<String>) {
        self.keys.push((key.into(), value.into()));
    }
}
