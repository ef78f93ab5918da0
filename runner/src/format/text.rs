//! A case as text, laid out as a person would write it.

use std::fmt::Write;

use super::Form;
use crate::base::{At, Kind, Value, toml_key};

/// A longer list is spread over several lines.
const ITEMS_PER_LINE: usize = 16;

/// The text of a whole file.
pub fn to_text(file: &impl Form) -> String {
    let mut text = String::new();
    write_section(&mut text, "", file.write().entries().unwrap_or_default());
    text
}

/// The keys below a header, and then each list of tables as sections of its own.
fn write_section(text: &mut String, header: &str, entries: &[(At<String>, Value)]) {
    let is_sections = |value: &Value| header.is_empty() && is_list_of_tables(value);
    let (passes, others): (Vec<_>, Vec<_>) =
        entries.iter().partition(|(key, _)| header.is_empty() && key.value == "pass");
    for (key, value) in others.into_iter().filter(|(_, value)| !is_sections(value)) {
        write_key(text, &toml_key(&key.value), value, true);
    }
    for (name, pass) in passes.into_iter().flat_map(|(_, all)| all.entries().unwrap_or_default()) {
        _ = writeln!(text, "\n[pass.{}]", toml_key(&name.value));
        write_section(text, "pass", pass.entries().unwrap_or_default());
    }
    for (key, value) in entries.iter().filter(|(_, value)| is_sections(value)) {
        for section in value.one_or_many() {
            _ = writeln!(text, "\n[[{}]]", key.value);
            write_section(text, &key.value, section.entries().unwrap_or_default());
        }
    }
}

fn is_list_of_tables(value: &Value) -> bool {
    value.list().is_ok_and(|items| !items.is_empty() && items.iter().all(Value::is_table))
}

/// An outermost table takes a line for each of its keys. Any other is in braces, unless it has only one.
fn write_key(text: &mut String, path: &str, value: &Value, is_outermost: bool) {
    match value.entries() {
        Ok(entries) if entries.len() == 1 || (is_outermost && !entries.is_empty()) => {
            for (key, inner) in entries {
                write_key(text, &format!("{path}.{}", toml_key(&key.value)), inner, false);
            }
        }
        _ => _ = writeln!(text, "{path} = {value}"),
    }
}

/// As it would stand after an equals sign.
impl std::fmt::Display for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.value {
            Kind::Text(text) => write!(f, "{}", toml::Value::from(&**text)),
            Kind::Integer(number) if i64::try_from(*number).is_err() => write!(f, "\"{number}\""),
            Kind::Integer(number) => write!(f, "{number}"),
            Kind::Float(digits) => f.write_str(digits),
            Kind::Bool(flag) => write!(f, "{flag}"),
            Kind::List(items) => {
                let per_line = if is_list_of_tables(self) { 1 } else { ITEMS_PER_LINE };
                let line = |items: &[Value]| items.iter().map(Value::to_string).collect::<Vec<_>>().join(", ");
                if items.len() <= per_line {
                    return write!(f, "[{}]", line(items));
                }
                f.write_str("[\n")?;
                items.chunks(per_line).try_for_each(|items| writeln!(f, "  {},", line(items)))?;
                f.write_str("]")
            }
            Kind::Table(entries) if entries.is_empty() => f.write_str("{}"),
            Kind::Table(entries) => {
                let entries = entries.iter().map(|(key, value)| format!("{} = {value}", toml_key(&key.value)));
                write!(f, "{{ {} }}", entries.collect::<Vec<_>>().join(", "))
            }
        }
    }
}
