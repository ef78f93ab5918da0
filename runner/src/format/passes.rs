//! `[pass.NAME]`: keys that several steps share. A step that names a pass has each of them, unless it gives its own.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::table::Entries;
use crate::base::{At, Kind, Parsed, Value};

const PASS: &str = "pass";
/// Its variables are inherited one by one.
const BIND: &str = "bind";
/// What a step does, and what it asserts, stays in the step.
const OWN_KEYS: [&str; 11] =
    ["name", PASS, "dispatch", "call", "draw", "copy", "blit", "idle", "completes", "expect", "record"];

fn entries_mut(value: &mut Value) -> Option<&mut Entries> {
    if let Kind::Table(entries) = &mut value.value { Some(entries) } else { None }
}

fn take(entries: &mut Entries, key: &str) -> Option<Value> {
    entries.iter().position(|(own, _)| own.value == key).map(|position| entries.remove(position).1)
}

fn find<'a>(entries: &'a mut Entries, key: &str) -> Option<&'a mut Value> {
    entries.iter_mut().find(|(own, _)| own.value == key).map(|(_, value)| value)
}

fn steps_of(case: &mut Entries) -> Vec<&mut Entries> {
    match find(case, "step").map(|steps| &mut steps.value) {
        Some(Kind::List(steps)) => steps.iter_mut().filter_map(entries_mut).collect(),
        _ => Vec::new(),
    }
}

/// Writes each pass's keys into its steps, and leaves no pass.
pub(super) fn expand(case: &mut Value) -> Parsed<()> {
    let Some(case) = entries_mut(case) else { return Ok(()) };
    let passes = take(case, PASS).map_or(Ok(Vec::new()), |passes| passes.entries().map(<[_]>::to_vec))?;
    let mut used = BTreeSet::new();
    for step in steps_of(case) {
        let Some(name) = take(step, PASS).map(|name| name.text()).transpose()? else { continue };
        let pass = passes.iter().find(|(own, _)| own.value == name.value);
        let (_, pass) = pass.ok_or_else(|| name.unknown(PASS, passes.iter().map(|(own, _)| &own.value)))?;
        if let Some((key, _)) = pass.entries()?.iter().find(|(key, _)| OWN_KEYS.contains(&&*key.value)) {
            return Err(key.problem(format!("a pass cannot have `{}`; give it to each step", key.value)));
        }
        inherit(step, pass.entries()?, true);
        used.insert(name.value);
    }
    match passes.iter().find(|(name, _)| !used.contains(&name.value)) {
        Some((name, _)) => Err(name.problem(format!("no step has `pass = \"{}\"`", name.value))),
        None => Ok(()),
    }
}

fn inherit(own: &mut Entries, shared: &[(At<String>, Value)], is_a_step: bool) {
    for (key, value) in shared {
        match (find(own, &key.value).map(entries_mut), value.entries()) {
            (None, _) => own.push((key.clone(), value.clone())),
            (Some(Some(binds)), Ok(shared)) if is_a_step && key.value == BIND => inherit(binds, shared, false),
            (Some(_), _) => {}
        }
    }
}

/// The reverse, for a case whose steps name passes that it lacks: each pass gets what most of its steps have in common.
pub fn factor_passes(case: &mut Value) {
    let Some(case) = entries_mut(case) else { return };
    let mut passes = Entries::new();
    let named = steps_of(case).into_iter().filter_map(|step| Some((find(step, PASS)?.string().ok()?, step)));
    let mut groups = named.into_group_map().into_iter().collect_vec();
    groups.sort_by(|a, b| a.0.cmp(&b.0));
    for (name, mut steps) in groups {
        let in_all = |key: &str| steps.iter().all(|step| step.iter().any(|(own, _)| own.value == key));
        let keys = steps[0].iter().map(|(key, _)| key.value.clone());
        let keys = keys.filter(|key| in_all(key) && key != BIND && !OWN_KEYS.contains(&&**key)).collect_vec();
        let mut shared = take_commonest(&mut steps, keys);
        let mut binds = steps.iter_mut().filter_map(|step| entries_mut(find(step, BIND)?)).collect_vec();
        let variables =
            binds.iter().flat_map(|own| own.iter()).map(|(key, _)| key.value.clone()).unique().collect_vec();
        let shared_binds = take_commonest(&mut binds, variables);
        shared.extend((!shared_binds.is_empty()).then(|| (BIND.into(), Kind::Table(shared_binds).into())));
        for step in steps {
            step.retain(|(key, value)| match &*key.value {
                BIND => value.entries().is_ok_and(|binds| !binds.is_empty()),
                PASS => !shared.is_empty(),
                _ => true,
            });
        }
        passes.extend((!shared.is_empty()).then(|| (name.into(), Kind::Table(shared).into())));
    }
    case.extend((!passes.is_empty()).then(|| (PASS.into(), Kind::Table(passes).into())));
}

/// For each key, takes its commonest value out of `tables`, if several have that.
fn take_commonest(tables: &mut [&mut Entries], keys: Vec<String>) -> Entries {
    let mut shared = Entries::new();
    for key in keys {
        let values = tables.iter_mut().filter_map(|table| find(table, &key).cloned()).collect_vec();
        let counts = values.iter().map(Value::to_string).counts();
        let commonest = values.into_iter().rev().max_by_key(|value| counts[&value.to_string()]);
        let Some(value) = commonest.filter(|value| counts[&value.to_string()] > 1) else { continue };
        let text = value.to_string();
        tables.iter_mut().for_each(|table| table.retain(|(own, it)| own.value != key || it.to_string() != text));
        shared.push((key.into(), value));
    }
    shared
}
