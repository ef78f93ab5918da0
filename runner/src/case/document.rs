//! TOML as a tree that knows where each value was written, and typed ways to read it.

use std::ops::RangeInclusive;

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::gpu::vocabulary::{from_spelling, spellings};
use crate::source::{At, Problem, Span};

pub(crate) type Value = At<Kind>;
pub(crate) type Parsed<T> = Result<T, Problem>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    Text(String),
    Integer(i128),
    /// The digits, so that they are rounded once, to the type that they are meant for.
    Float(String),
    Bool(bool),
    List(Vec<Value>),
    Table(Vec<(At<String>, Value)>),
}

pub(crate) fn parse(text: &str) -> Parsed<Value> {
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
            .map(|it| format!("; this line has the invisible U+{:04X}", u32::from(it)));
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

    /// `value`, at this value's place.
    pub fn with<T>(&self, value: T) -> At<T> {
        At { value, span: self.span.clone() }
    }

    pub fn is_text(&self, wanted: &str) -> bool {
        matches!(&self.value, Kind::Text(text) if text == wanted)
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

    pub fn strings(&self) -> Parsed<Vec<String>> {
        self.list()?.iter().map(Self::string).collect()
    }

    pub fn boolean(&self) -> Parsed<bool> {
        match self.value {
            Kind::Bool(value) => Ok(value),
            _ => Err(self.expected("`true` or `false`")),
        }
    }

    /// For keys whose `false` would silently assert nothing.
    pub fn only_true(&self) -> Parsed<()> {
        if self.boolean()? {
            Ok(())
        } else {
            Err(self.problem("`false` asserts nothing here; write `true` or remove the key"))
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

    pub fn u32(&self) -> Parsed<u32> {
        self.integer(0..=u32::MAX)
    }

    pub fn u64(&self) -> Parsed<u64> {
        self.integer(0..=u64::MAX)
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

    /// The option that this text names.
    pub fn choice<T: Clone>(&self, what: &str, options: &[(&str, T)]) -> Parsed<T> {
        let name = self.string()?;
        let found = options.iter().find(|option| option.0 == name).map(|option| option.1.clone());
        found.ok_or_else(|| Problem::unknown(&self.span, what, &name, options.iter().map(|option| option.0)))
    }

    /// The one of `all` that this text names.
    pub fn named<T: Copy>(&self, what: &str, all: &[T], name: fn(T) -> &'static str) -> Parsed<T> {
        self.choice(what, &all.iter().map(|&option| (name(option), option)).collect::<Vec<_>>())
    }

    /// The value that WebGPU spells as this text.
    pub fn spelt<T: DeserializeOwned>(&self, what: &str) -> Parsed<T> {
        let name = self.string()?;
        from_spelling(&name).map_err(|_| Problem::unknown(&self.span, what, &name, spellings::<T>()))
    }

    pub fn numbers(&self) -> Parsed<Vec<f32>> {
        self.list()?.iter().map(|item| Ok(item.number()? as f32)).collect()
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

    /// A list of between `least` and `N` integers; those left out are `default`.
    pub fn u32s<const N: usize>(&self, least: usize, default: u32) -> Parsed<[u32; N]> {
        let items = self.list()?;
        if !(least..=N).contains(&items.len()) {
            let wanted = if least == N { N.to_string() } else { format!("{least} to {N}") };
            return Err(self.problem(format!("expected {wanted} numbers, found {}", items.len())));
        }
        let mut numbers = [default; N];
        for (number, item) in numbers.iter_mut().zip(items) {
            *number = item.u32()?;
        }
        Ok(numbers)
    }

    /// A table whose keys are the user's own names.
    pub fn entries(&self) -> Parsed<&[(At<String>, Value)]> {
        match &self.value {
            Kind::Table(entries) => Ok(entries),
            _ => Err(self.expected("a table")),
        }
    }

    /// A table with fixed keys. Any other is an error, so that a typo cannot delete an assertion.
    pub fn fields<'a>(&'a self, known: &'a [&'a str]) -> Parsed<Fields<'a>> {
        let entries = self.entries()?;
        match entries.iter().find(|(key, _)| !known.contains(&&*key.value)) {
            Some((key, _)) => Err(Problem::unknown(&key.span, "key", &key.value, known)),
            None => Ok(Fields { span: &self.span, entries, known }),
        }
    }
}

/// A table whose keys are all known.
pub(crate) struct Fields<'a> {
    span: &'a Span,
    entries: &'a [(At<String>, Value)],
    known: &'a [&'a str],
}

impl<'a> Fields<'a> {
    pub fn get(&self, key: &str) -> Option<&'a Value> {
        debug_assert!(self.known.contains(&key), "`{key}` is read but not listed");
        self.entries.iter().find(|entry| entry.0.value == key).map(|entry| &entry.1)
    }

    pub fn read<T>(&self, key: &str, read: impl FnOnce(&'a Value) -> Parsed<T>) -> Parsed<Option<T>> {
        self.get(key).map(read).transpose()
    }

    pub fn flag(&self, key: &str) -> Parsed<bool> {
        Ok(self.read(key, Value::boolean)?.unwrap_or(false))
    }

    pub fn required(&self, key: &str) -> Parsed<&'a Value> {
        self.get(key).ok_or_else(|| Problem::new(self.span, format!("`{key}` is missing")))
    }

    /// Reads each entry of the table under `key`.
    pub fn each_entry<T>(&self, key: &str, mut read: impl FnMut(&At<String>, &Value) -> Parsed<T>) -> Parsed<Vec<T>> {
        let entries = self.read(key, Value::entries)?.unwrap_or_default();
        entries.iter().map(|(name, value)| read(name, value)).collect()
    }

    /// Reads each item of the list under `key`.
    pub fn each_item<T>(&self, key: &str, read: impl FnMut(&Value) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.read(key, Value::list)?.unwrap_or_default().iter().map(read).collect()
    }

    /// The one of `keys` that is present, if any.
    pub fn at_most_one(&self, keys: &[&str]) -> Parsed<Option<(&'a str, &'a Value)>> {
        let mut present = self.entries.iter().filter(|entry| keys.contains(&&*entry.0.value));
        match (present.next(), present.next()) {
            (Some((first, _)), Some((second, _))) => {
                Err(second.problem(format!("`{}` cannot be given together with `{}`", second.value, first.value)))
            }
            (first, _) => Ok(first.map(|(key, value)| (&*key.value, value))),
        }
    }

    pub fn exactly_one(&self, keys: &[&str]) -> Parsed<(&'a str, &'a Value)> {
        let missing = || Problem::new(self.span, format!("one of {} is needed here", crate::source::quoted_list(keys)));
        self.at_most_one(keys)?.ok_or_else(missing)
    }
}
