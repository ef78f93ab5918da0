//! TOML as a tree that knows where each value was written.
#![allow(missing_docs)]

use std::ops::RangeInclusive;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{At, Problem};

pub type Value = At<Kind>;
pub type Parsed<T> = Result<T, Problem>;

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Text(String),
    Integer(i128),
    /// The digits, so that they are rounded once, to the type that they are meant for.
    Float(String),
    Bool(bool),
    List(Vec<Value>),
    Table(Vec<(At<String>, Value)>),
}

pub(crate) fn parse_toml(text: &str) -> Parsed<Value> {
    let syntax = |error: toml::de::Error| {
        let span = error.span().unwrap_or(0..0);
        let line = text
            .get(..span.start)
            .and_then(|before| text[before.rfind('\n').map_or(0, |end| end + 1)..].lines().next());
        let is_invisible = |letter: &char| {
            !letter.is_ascii() && (letter.is_whitespace() || ('\u{200b}'..='\u{200d}').contains(letter))
        };
        let hint = line
            .and_then(|line| line.chars().find(is_invisible))
            .map(|letter| format!("; this line has the invisible U+{:04X}", u32::from(letter)));
        let depth = error.message().contains("recurs").then(|| "; lists, tables and keys nest at most 80 deep".into());
        Problem::new(&span, error.message().trim_end().to_owned() + &hint.or(depth).unwrap_or_default())
    };
    let table = DeTable::parse(text).map_err(syntax)?;
    Ok(At { value: convert_table(table.into_inner())?, span: 0..0 })
}

fn convert_table(table: DeTable) -> Parsed<Kind> {
    let entries = table
        .into_iter()
        .map(|(key, value)| Ok((At { span: key.span(), value: key.into_inner().into_owned() }, convert(value)?)));
    Ok(Kind::Table(entries.collect::<Parsed<_>>()?))
}

fn convert(value: Spanned<DeValue>) -> Parsed<Value> {
    let span = value.span();
    let value = match value.into_inner() {
        DeValue::String(text) => Kind::Text(text.into_owned()),
        DeValue::Integer(digits) => Kind::Integer(
            i128::from_str_radix(digits.as_str(), digits.radix())
                .map_err(|_| Problem::new(&span, "this integer is too large for any type"))?,
        ),
        DeValue::Float(digits) => Kind::Float(digits.as_str().to_owned()),
        DeValue::Boolean(value) => Kind::Bool(value),
        DeValue::Datetime(_) => return Err(Problem::new(&span, "no key takes a date; put text in quotes")),
        DeValue::Array(items) => Kind::List(items.into_iter().map(convert).collect::<Parsed<_>>()?),
        DeValue::Table(table) => convert_table(table)?,
    };
    Ok(At { value, span })
}

impl Value {
    pub fn expected(&self, wanted: &str) -> Problem {
        let found = match self.value {
            Kind::Text(_) => "text",
            Kind::Integer(_) => "an integer",
            Kind::Float(_) => "a decimal",
            Kind::Bool(_) => "a boolean",
            Kind::List(_) => "a list",
            Kind::Table(_) => "a table",
        };
        self.problem(format!("expected {wanted}, found {found}"))
    }

    pub fn is_text(&self, wanted: &str) -> bool {
        matches!(&self.value, Kind::Text(text) if text == wanted)
    }

    /// Whether it is, or has at any depth, a text that `is_wanted`.
    pub fn has_text(&self, is_wanted: fn(&str) -> bool) -> bool {
        match &self.value {
            Kind::Text(text) => is_wanted(text),
            Kind::List(items) => items.iter().any(|item| item.has_text(is_wanted)),
            Kind::Table(entries) => entries.iter().any(|(_, inner)| inner.has_text(is_wanted)),
            _ => false,
        }
    }

    pub fn is_table(&self) -> bool {
        matches!(self.value, Kind::Table(_))
    }

    pub fn is_list(&self) -> bool {
        matches!(self.value, Kind::List(_))
    }

    pub fn text(&self) -> Parsed<At<String>> {
        match &self.value {
            Kind::Text(text) => Ok(self.with(text.clone())),
            _ => Err(self.expected("text in quotes")),
        }
    }

    pub fn string(&self) -> Parsed<String> {
        Ok(self.text()?.value)
    }

    pub fn boolean(&self) -> Parsed<bool> {
        match self.value {
            Kind::Bool(value) => Ok(value),
            _ => Err(self.expected("`true` or `false`")),
        }
    }

    pub fn integer<T: Copy + Into<i128> + TryFrom<i128>>(&self, range: RangeInclusive<T>) -> Parsed<T> {
        let (low, high): (i128, i128) = ((*range.start()).into(), (*range.end()).into());
        let value = match &self.value {
            Kind::Integer(value) => *value,
            Kind::Text(digits) => digits.parse().map_err(|_| self.expected("an integer"))?,
            _ => return Err(self.expected("an integer")),
        };
        let fitting = T::try_from(value).ok().filter(|_| (low..=high).contains(&value));
        fitting.ok_or_else(|| self.problem(format!("{value} is outside the range {low} to {high}")))
    }

    /// An integer or a decimal, and finite.
    pub fn number(&self) -> Parsed<f64> {
        let number = match &self.value {
            Kind::Integer(value) => Some(*value as f64),
            Kind::Float(digits) => digits.parse().ok(),
            _ => return Err(self.expected("a number")),
        };
        number.filter(|number: &f64| number.is_finite()).ok_or_else(|| self.problem("this number must be finite"))
    }

    /// The items of a list, or else the value as the only one.
    pub fn one_or_many(&self) -> &[Value] {
        self.list().unwrap_or(std::slice::from_ref(self))
    }

    pub fn list(&self) -> Parsed<&[Value]> {
        match &self.value {
            Kind::List(items) => Ok(items),
            _ => Err(self.expected("a list")),
        }
    }

    pub fn entries(&self) -> Parsed<&[(At<String>, Value)]> {
        match &self.value {
            Kind::Table(entries) => Ok(entries),
            _ => Err(self.expected("a table")),
        }
    }

    /// What this table has under `key`.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.entries().ok()?.iter().find(|(name, _)| name.value == key).map(|(_, value)| value)
    }
}

/// `name`, in quotes if a TOML key needs them.
pub(crate) fn toml_key(name: &str) -> String {
    let is_bare = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
    if !name.is_empty() && name.chars().all(is_bare) { name.to_owned() } else { toml::Value::from(name).to_string() }
}
