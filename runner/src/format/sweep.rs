//! `sweep.NAME`: the values that a case is run with, in every combination.

use itertools::Itertools;

use super::form::form;
use super::{ByName, Form, OneOrMany};
use crate::base::{Comments, Kind, Parsed, Value, tokens};
use crate::vocabulary::formula::{FUNCTIONS, POSITION};

/// The most combinations of one case.
pub const MAX_COMBINATIONS: usize = 4096;

#[derive(Clone, Debug, Default)]
pub struct Sweep(ByName<Vec<Value>>);

/// One value for each of a sweep's names. It is empty for a case with no sweep.
#[derive(Clone, Debug, Default)]
pub struct Combination(pub ByName<Value>);

form!(Sweep,
    schema: ByName::<Vec<Value>>::schema(),
    read: |value| Self::checked(value),
    write: |sweep| sweep.0.write(),
);

impl Sweep {
    fn checked(table: &Value) -> Parsed<Self> {
        let axes = ByName::<Vec<Value>>::read(table)?;
        let mut count = 1_usize;
        for (name, values) in &axes {
            if !matches!(tokens(&name.value, Comments::None)[..], [only] if only.is_name() && only.text == name.value) {
                return Err(name.problem("a sweep's name is made of letters, digits and `_`, and starts with no digit"));
            }
            if name.value == POSITION || FUNCTIONS.contains(&&*name.value) {
                return Err(
                    name.problem(format!("`{}` is reserved: it has a meaning of its own in formulas", name.value))
                );
            }
            count = count.saturating_mul(values.len());
            if count == 0 {
                return Err(name.problem("an empty sweep would make no test"));
            }
            if count > MAX_COMBINATIONS {
                let message = format!("this makes {count} combinations, past the limit of {MAX_COMBINATIONS}");
                return Err(name.problem(message));
            }
            let mut seen = std::collections::HashSet::new();
            for value in values {
                if value.is_list() || value.is_table() {
                    return Err(value.expected("a number, a boolean or text"));
                }
                if !seen.insert(spelling(value)) {
                    return Err(value.problem("this value is here twice, and two tests cannot have one name"));
                }
            }
        }
        Ok(Self(axes))
    }

    /// A condition that no combination meets is a mistake.
    pub(super) fn require_values(&self, conditions: &ByName<OneOrMany<Value>>) -> Parsed<()> {
        for (name, wanted) in conditions {
            let unknown = || name.unknown("sweep", self.0.iter().map(|(own, _)| &own.value));
            let (_, values) = self.0.iter().find(|(own, _)| own.value == name.value).ok_or_else(unknown)?;
            for value in &wanted.0 {
                value.with(spelling(value)).require_among("value", values.iter().map(spelling))?;
            }
        }
        Ok(())
    }

    /// The last name's value changes fastest.
    pub fn combinations(&self) -> impl Iterator<Item = Combination> {
        let axes = self.0.iter().map(|(name, values)| values.iter().map(move |value| (name.clone(), value.clone())));
        axes.multi_cartesian_product().map(Combination)
    }
}

impl Combination {
    /// Such as `N=63,T=half`. None if it has no names.
    pub fn label(&self) -> Option<String> {
        // Escaped, so that no two combinations have one label.
        let escaped = |value| spelling(value).replace('%', "%25").replace('=', "%3D");
        let mut parts = self.0.iter().map(|(name, value)| format!("{}={}", name.value, escaped(value)));
        (!self.0.is_empty()).then(|| parts.join(","))
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.iter().find(|(own, _)| own.value == name).map(|(_, value)| value)
    }

    /// The value of `name` as a test's name shows it.
    pub fn text_of(&self, name: &str) -> Option<String> {
        self.get(name).map(spelling)
    }
}

/// As TOML has it, but for the quotes around text.
pub(crate) fn spelling(value: &Value) -> String {
    match &value.value {
        Kind::Text(text) => text.clone(),
        Kind::Integer(number) => number.to_string(),
        _ => value.to_string(),
    }
}
