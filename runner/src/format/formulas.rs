//! Replacing a case's formulas by their values, before its keys are read.
//!
//! The schema tells where one can stand, so that text which merely starts with `=` stays text.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use super::schema::Schema;
use super::sweep::spelling;
use super::{Combination, case_schema};
use crate::base::{Comments, Kind, Parsed, Value, tokens};
use crate::vocabulary::Number;
use crate::vocabulary::formula::{Formula, POSITION, formula_in};

/// What a formula means under some key.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Number,
    /// It is a formula only if it uses a sweep's name, and its value is passed on as text.
    Word,
    /// It may have `i`, and is then kept for later.
    Fill,
    /// The same, with buffers too.
    All,
}

/// Gives the sweep's names that a formula uses.
pub(super) fn settle(document: &mut Value, combination: &Combination) -> Parsed<BTreeSet<String>> {
    static SCHEMA: LazyLock<Schema> = LazyLock::new(case_schema);
    let mut settler = Settler { combination, used: BTreeSet::new() };
    if holds_a_formula(document) {
        settler.visit(document, &[&SCHEMA], "")?;
    }
    Ok(settler.used)
}

fn holds_a_formula(value: &Value) -> bool {
    value.has_text(|text| formula_in(text).is_some())
}

struct Settler<'a> {
    combination: &'a Combination,
    used: BTreeSet<String>,
}

impl Settler<'_> {
    /// `value` has one of `schemas`, and `key` is the format's nearest key above it.
    fn visit(&mut self, value: &mut Value, schemas: &[&Schema], key: &str) -> Parsed<()> {
        let forms: Vec<&Schema> = schemas.iter().flat_map(|schema| alternatives(schema)).collect();
        let free: Vec<&Schema> = forms.iter().copied().filter(|form| takes_anything(form)).collect();
        let inner = |pick: &dyn Fn(&Schema) -> Option<&Schema>| {
            forms
                .iter()
                .filter_map(|form| pick(form))
                .filter(|inner| inner.is_object())
                .chain(free.iter().copied())
                .collect::<Vec<_>>()
        };
        // Inside a list or a table, `fill` and `all` are data like any other.
        let key_within = if matches!(key, "fill" | "all") { "" } else { key };
        match &mut value.value {
            Kind::List(items) => {
                let of_items = inner(&|form| form.get("items"));
                items
                    .iter_mut()
                    .filter(|item| holds_a_formula(item))
                    .try_for_each(|item| self.visit(item, &of_items, key_within))
            }
            Kind::Table(entries) => {
                entries.iter_mut().filter(|(_, inner)| holds_a_formula(inner)).try_for_each(|(name, value)| {
                    let name = &*name.value;
                    let is_a_key = forms.iter().any(|form| form["properties"].get(name).is_some());
                    let schemas = inner(&|form| form["properties"].get(name).or(form.get("additionalProperties")));
                    // `bind.0.1` is a table within a table.
                    let schemas = if key == "bind" && name.parse::<u32>().is_ok() { forms.clone() } else { schemas };
                    self.visit(value, &schemas, if is_a_key { name } else { key_within })
                })
            }
            Kind::Text(text) => {
                let takes_no_number =
                    |form: &&Schema| matches!(form["type"].as_str(), Some("string" | "array" | "object"));
                let role = match key {
                    "sweep" => return Ok(()),
                    "defines" | "program" => Role::Word,
                    "fill" => Role::Fill,
                    "all" => Role::All,
                    _ if forms.iter().all(takes_no_number) => return Ok(()),
                    _ => Role::Number,
                };
                let settled = self.settled(formula_in(text).unwrap_or_default(), role);
                match settled.map_err(|why| value.problem(why))? {
                    Some(kind) if key == "program" => value.value = Kind::Text(spelling(&kind.into())),
                    Some(kind) => value.value = kind,
                    None => {}
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// None if it is no formula after all.
    fn settled(&mut self, text: &str, role: Role) -> Result<Option<Kind>, String> {
        let all = tokens(text, Comments::None);
        let is_a_buffer = |at: usize| all.get(at + 1).is_some_and(|next| next.text == "[");
        let swept: Vec<_> = all
            .iter()
            .enumerate()
            .filter(|&(at, _)| !is_a_buffer(at))
            .filter_map(|(_, token)| Some((token, self.combination.get(token.text)?)))
            .collect();
        self.used.extend(swept.iter().map(|(token, _)| token.text.to_owned()));
        match swept[..] {
            [] if role == Role::Word => return Ok(None),
            [(_, only)] if all.len() == 1 => return Ok(Some(only.value.clone())),
            _ => {}
        }
        let mut text = text.to_owned();
        for (token, value) in swept.into_iter().rev() {
            let number = match &value.value {
                Kind::Text(_) => return Err(format!("`{}` is text, so it can only be a whole formula", token.text)),
                Kind::Bool(flag) => u8::from(*flag).to_string(),
                _ => spelling(value),
            };
            text.replace_range(token.span(), &format!("({number})"));
        }
        let names: Vec<&str> = self.combination.0.iter().map(|(name, _)| &*name.value).collect();
        let formula = Formula::parse(&text, &names)?;
        match (role, formula.buffers.first()) {
            (Role::All, Some(_)) => Ok(Some(Kind::Text(format!("={text}")))),
            (_, Some(buffer)) => Err(format!("only an expectation's `all` can use `{buffer}[...]`")),
            (Role::Fill | Role::All, None) if formula.uses_position => Ok(Some(Kind::Text(format!("={text}")))),
            _ if formula.uses_position => {
                Err(format!("only a `fill` or an `all` that is one formula can use `{POSITION}`"))
            }
            _ => match formula.with_values(None, |value_at| value_at(0))? {
                Number::Float(float) if formula.has_non_finite && !float.is_finite() => {
                    Ok(Some(Kind::Float(float.to_string().to_lowercase())))
                }
                number => as_kind(number, role).map(Some),
            },
        }
    }
}

fn as_kind(number: Number, role: Role) -> Result<Kind, String> {
    match (number, number.as_integer()) {
        (Number::Integer(integer), _) => Ok(Kind::Integer(integer)),
        (Number::Float(float), _) if !float.is_finite() => Err(format!("this formula comes to {float}")),
        // `N / 2` will do for an integer if it is whole.
        (Number::Float(float), Some(whole)) if role != Role::Word && (whole != 0 || float.is_sign_positive()) => {
            Ok(Kind::Integer(whole))
        }
        (Number::Float(float), _) => Ok(Kind::Float(format!("{float:?}"))),
    }
}

fn alternatives(schema: &Schema) -> Vec<&Schema> {
    schema["anyOf"].as_array().map_or_else(|| vec![schema], |forms| forms.iter().flat_map(alternatives).collect())
}

fn takes_anything(form: &Schema) -> bool {
    form.get("type").is_none() && form.get("enum").is_none()
}
