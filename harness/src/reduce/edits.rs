//! Shrinking the case's own text: steps, resources, keys, sizes and data. An edit that makes the
//! case invalid loses the symptom, so none needs to know the format's rules.

use toml::{Table, Value};

use super::candidate::mentions;
use super::{Candidate, Halt, Reducer};

const RESOURCES: [&str; 3] = ["buffer", "texture", "sampler"];
const CONTENTS: [&str; 5] = ["data", "series", "random", "file", "fill"];
/// The keys of a step that say what it is.
const ESSENTIAL: [&str; 8] = ["dispatch", "draw", "shader", "entry", "vertex", "fragment", "expect", "completes"];
/// Data is zeroed in at most this many pieces.
const MAX_PIECES: usize = 16;

pub(super) fn shrink(reducer: &mut Reducer) -> Result<(), Halt> {
    drop_steps(reducer)?;
    for class in ["shader"].into_iter().chain(RESOURCES) {
        for name in keys(reducer.best.case.get(class)) {
            drop_resource(reducer, class, &name)?;
        }
    }
    for step in (0..reducer.best.steps().len()).map(|step| step.to_string()) {
        for key in keys(at(&mut reducer.best, &["step", &step]).map(|it| &*it))
            .iter()
            .filter(|key| !ESSENTIAL.contains(&&***key))
        {
            edit(reducer, &["step", &step], |step| step.as_table_mut()?.remove(key).map(drop))?;
        }
        for path in
            [["dispatch", "2"], ["dispatch", "1"], ["dispatch", "0"], ["draw", "instances"], ["draw", "vertices"]]
        {
            lower(reducer, &["step", &step, path[0], path[1]])?;
        }
    }
    for class in &RESOURCES[..2] {
        for name in keys(reducer.best.case.get(*class)) {
            simplify_contents(reducer, class, &name)?;
        }
    }
    Ok(())
}

fn keys(table: Option<&Value>) -> Vec<String> {
    table.and_then(Value::as_table).map(|table| table.keys().cloned().collect()).unwrap_or_default()
}

fn at<'a>(candidate: &'a mut Candidate, path: &[&str]) -> Option<&'a mut Value> {
    path[1..].iter().try_fold(candidate.case.get_mut(path[0])?, |value, part| match value {
        Value::Array(items) => items.get_mut(part.parse::<usize>().ok()?),
        other => other.get_mut(part),
    })
}

/// Offers the best case with `change` made at `path`, if that applies and changes anything.
fn edit(reducer: &mut Reducer, path: &[&str], change: impl FnOnce(&mut Value) -> Option<()>) -> Result<bool, Halt> {
    let mut candidate = reducer.best.clone();
    // As text, since a NaN differs from itself.
    let is_new = at(&mut candidate, path).and_then(change).is_some()
        && candidate.case.to_string() != reducer.best.case.to_string();
    if is_new { reducer.offer(candidate) } else { Ok(false) }
}

/// Any but the last, in runs that halve in length.
fn drop_steps(reducer: &mut Reducer) -> Result<(), Halt> {
    let mut length = reducer.best.steps().len().saturating_sub(1);
    while length > 0 {
        let mut start = 0;
        while start + length < reducer.best.steps().len() {
            if !edit(reducer, &["step"], |steps| {
                steps.as_array_mut().map(|steps| drop(steps.drain(start..start + length)))
            })? {
                start += length;
            }
        }
        length /= 2;
    }
    Ok(())
}

fn drop_resource(reducer: &mut Reducer, class: &str, name: &str) -> Result<bool, Halt> {
    let mut candidate = reducer.best.clone();
    at(&mut candidate, &[class]).and_then(Value::as_table_mut).map(|all| all.remove(name));
    for binds in candidate.steps_mut().filter_map(|step| step.get_mut("bind")?.as_table_mut()) {
        binds.retain(|_, bound| !mentions(bound, name));
    }
    reducer.offer(candidate)
}

/// Finds the least count that keeps the symptom, if larger ones all do.
fn least(mut good: usize, mut keeps: impl FnMut(usize) -> Result<bool, Halt>) -> Result<(), Halt> {
    let mut too_few = 0;
    while good > too_few + 1 {
        let count = if too_few == 0 { 1 } else { good.midpoint(too_few) };
        if keeps(count)? { good = count } else { too_few = count }
    }
    Ok(())
}

/// Lowers a number, or shortens a list.
fn lower(reducer: &mut Reducer, path: &[&str]) -> Result<(), Halt> {
    let count = match at(&mut reducer.best, path) {
        Some(Value::Integer(count)) => usize::try_from(*count).unwrap_or(0),
        Some(Value::Array(items)) => items.len(),
        _ => 0,
    };
    least(count, |count| {
        edit(reducer, path, |value| {
            match value {
                Value::Array(items) => items.truncate(count),
                number => *number = i64::try_from(count).ok()?.into(),
            }
            Some(())
        })
    })
}

fn simplify_contents(reducer: &mut Reducer, class: &str, name: &str) -> Result<(), Halt> {
    let zeroed = |table: &mut Table| {
        CONTENTS.iter().any(|key| table.contains_key(*key)).then_some(())?;
        let listed = table.get("data").and_then(Value::as_array).filter(|_| class == "buffer").map(Vec::len);
        table.retain(|key, _| !CONTENTS.contains(&key));
        table.insert("fill".into(), 0.into());
        Some(listed)
    };
    // Only the shader knows whether the list was of a runtime-sized array.
    for states_length in [true, false] {
        edit(reducer, &[class, name], |value| {
            let listed = zeroed(value.as_table_mut()?)?.filter(|_| states_length);
            value.as_table_mut()?.extend(listed.and_then(|len| Some(("len".into(), i64::try_from(len).ok()?.into()))));
            Some(())
        })?;
    }
    for path in [&["len"][..], &["data"], &["size", "2"], &["size", "1"], &["size", "0"], &["mips"]] {
        let is_list = at(&mut reducer.best, &[class, name, "data"]).is_some_and(|data| data.is_array());
        if path != ["data"] || is_list {
            lower(reducer, &[&[class, name], path].concat())?;
        }
    }
    for piece in 0..MAX_PIECES {
        edit(reducer, &[class, name, "data"], |data| {
            let items = data.as_array_mut()?;
            let length = items.len().div_ceil(MAX_PIECES).max(1);
            items.chunks_mut(length).nth(piece).map(|items| items.iter_mut().for_each(zero))
        })?;
    }
    Ok(())
}

fn zero(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(zero),
        Value::Table(members) => members.iter_mut().for_each(|(_, member)| zero(member)),
        number => *number = 0.into(),
    }
}
