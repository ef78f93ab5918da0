//! Shrinking the case's own text: steps, resources, keys, sizes and data. An edit that makes the
//! case invalid loses the symptom, so none needs to know the format's rules.

use std::ops::Range;

use shadecheck_runner::format::{
    Action, At, Buffer, ByName, Case, Contents, Draw, DrawState, Form, Generator, Kind, ListOrBuffer, ShortOr, Step,
    Value, Workgroups,
};

use super::halt::Halt;
use super::reducer::Reducer;
use super::search::{in_halving_runs, least};

/// Data is zeroed in at most this many pieces.
const MAX_PIECES: usize = 16;

pub(super) fn shrink(reducer: &mut Reducer) -> Result<(), Halt> {
    drop_each(reducer, |case| &mut case.shaders)?;
    drop_each(reducer, |case| &mut case.buffers)?;
    drop_each(reducer, |case| &mut case.textures)?;
    drop_each(reducer, |case| &mut case.samplers)?;
    drop_each(reducer, |case| &mut case.scenes)?;
    for scene in 0..reducer.best.case.scenes.len() {
        thin_out(reducer, 1, |case| Some(&mut case.scenes[scene].1.instances))?;
    }
    drop_each(reducer, |case| &mut case.geometries)?;
    (0..reducer.best.case.geometries.len()).try_for_each(|geometry| simplify_geometry(reducer, geometry))?;
    for step in 0..reducer.best.case.steps.len() {
        drop_keys(reducer, step)?;
        for axis in (0..3).rev() {
            lower(reducer, |case| workgroups(&mut case.steps[step])?.get_mut(axis))?;
        }
        lower(reducer, |case| draw(&mut case.steps[step])?.instances.as_mut())?;
        lower(reducer, |case| draw(&mut case.steps[step])?.vertices.as_mut())?;
    }
    (0..reducer.best.case.buffers.len()).try_for_each(|buffer| simplify_buffer(reducer, buffer))?;
    (0..reducer.best.case.textures.len()).try_for_each(|texture| simplify_texture(reducer, texture))
}

fn workgroups(step: &mut Step) -> Option<&mut Vec<u32>> {
    let given = match step.action.as_mut()? {
        Action::Dispatch(given) => given,
        Action::Draw(At { value: ShortOr::Table(draw), .. }) => draw.mesh.as_mut()?,
        _ => return None,
    };
    if let ShortOr::Short(Workgroups(counts)) = &mut given.value { Some(counts) } else { None }
}

pub(super) fn draw(step: &mut Step) -> Option<&mut Draw> {
    let Some(Action::Draw(At { value: ShortOr::Table(draw), .. })) = &mut step.action else { return None };
    Some(draw)
}

/// Offers the best case with `change` made, if that changes anything.
pub(super) fn edit(reducer: &mut Reducer, change: impl FnOnce(&mut Case)) -> Result<bool, Halt> {
    let mut candidate = reducer.best.clone();
    change(&mut candidate.case);
    if candidate.text() == reducer.best.text() { Ok(false) } else { reducer.offer(candidate) }
}

/// Any but the last, in runs that halve in length.
pub(super) fn drop_steps(reducer: &mut Reducer) -> Result<(), Halt> {
    let all_but_the_last = |case: &mut Case| case.steps.len().saturating_sub(1);
    drop_runs(reducer, all_but_the_last, |case, run| drop(case.steps.drain(run)))
}

/// Offers the case without ever shorter runs of some things. `count` says how many it has, and `remove` takes a run out.
fn drop_runs(
    reducer: &mut Reducer,
    count: impl Fn(&mut Case) -> usize,
    remove: impl Fn(&mut Case, Range<usize>),
) -> Result<(), Halt> {
    let list = |reducer: &mut Reducer| (count(&mut reducer.best.case), ());
    in_halving_runs(reducer, list, |reducer, (), run| edit(reducer, |case| remove(case, run)))
}

/// Each shader or resource of one kind, with what binds it.
fn drop_each<T>(reducer: &mut Reducer, all: impl Fn(&mut Case) -> &mut ByName<T>) -> Result<(), Halt> {
    let names: Vec<String> = all(&mut reducer.best.case).iter().map(|(name, _)| name.value.clone()).collect();
    for name in names {
        edit(reducer, |case| {
            all(case).retain(|(own, _)| own.value != name);
            for step in &mut case.steps {
                step.bind.retain(|(_, items)| !items.0.iter().any(|item| item.names().contains(&&*name)));
            }
        })?;
    }
    Ok(())
}

/// Each key of a step, but for those that say what it runs and what it asserts.
fn drop_keys(reducer: &mut Reducer, position: usize) -> Result<(), Halt> {
    let whole = reducer.best.case.steps[position].write();
    let Step { action, shader, entry, state, expect, completes, .. } = reducer.best.case.steps[position].clone();
    let DrawState { vertex, task, mesh, geometry, tessellation_control, tessellation_evaluation, fragment, .. } = state;
    let state = DrawState {
        vertex,
        task,
        mesh,
        geometry,
        tessellation_control,
        tessellation_evaluation,
        fragment,
        ..DrawState::default()
    };
    let essential = Step { action, shader, entry, state, expect, completes, ..Step::default() }.write();
    for (key, _) in whole.entries().unwrap_or_default().iter().filter(|(key, _)| essential.get(&key.value).is_none()) {
        edit(reducer, |case| {
            let step = &mut case.steps[position];
            let mut entries = step.write().entries().unwrap_or_default().to_vec();
            entries.retain(|(own, _)| own != key);
            if let Ok(smaller) = Step::read(&Kind::Table(entries).into()) {
                *step = smaller;
            }
        })?;
    }
    Ok(())
}

fn lower<T>(reducer: &mut Reducer, number: impl Fn(&mut Case) -> Option<&mut T>) -> Result<(), Halt>
where
    T: Copy + Into<u64> + TryFrom<u64>,
{
    let present = number(&mut reducer.best.case).map_or(0, |number| (*number).into());
    least(present, |count| {
        edit(reducer, |case| {
            if let Some((number, count)) = number(case).zip(count.try_into().ok()) {
                *number = count;
            }
        })
    })
}

/// Shortens a list, and then zeroes what is left of it.
fn simplify_list(reducer: &mut Reducer, list: impl Fn(&mut Case) -> Option<&mut Vec<Value>>) -> Result<(), Halt> {
    let present = list(&mut reducer.best.case).map_or(0, |items| items.len() as u64);
    least(present, |count| {
        edit(reducer, |case| list(case).into_iter().for_each(|items| items.truncate(count as usize)))
    })?;
    for piece in 0..MAX_PIECES {
        edit(reducer, |case| {
            let Some(items) = list(case) else { return };
            let length = items.len().div_ceil(MAX_PIECES).max(1);
            items.iter_mut().skip(piece * length).take(length).for_each(zero);
        })?;
    }
    Ok(())
}

fn items_of(value: &mut Value) -> Option<&mut Vec<Value>> {
    if let Kind::List(items) = &mut value.value { Some(items) } else { None }
}

fn simplify_buffer(reducer: &mut Reducer, position: usize) -> Result<(), Halt> {
    // Only the shader knows whether a list was of a runtime-sized array.
    for states_length in [true, false] {
        edit(reducer, |case| {
            let Buffer { len, data, generator, file, .. } = &mut case.buffers[position].1;
            let listed = data.as_mut().and_then(items_of).filter(|_| states_length).map(|items| items.len() as u64);
            if data.take().is_some() | generator.is_some() | file.take().is_some() {
                *generator = Some(Generator::Fill(0_u32.write()));
                *len = listed.map(At::from).or(len.take());
            }
        })?;
    }
    lower(reducer, |case| Some(&mut case.buffers[position].1.len.as_mut()?.value))?;
    simplify_list(reducer, |case| items_of(case.buffers[position].1.data.as_mut()?))
}

/// Drops runs of a list's items, which halve in length down to `unit`.
fn thin_out<T>(
    reducer: &mut Reducer,
    unit: usize,
    list: impl Fn(&mut Case) -> Option<&mut Vec<T>>,
) -> Result<(), Halt> {
    let units = |case: &mut Case| list(case).map_or(0, |items| items.len() / unit);
    drop_runs(reducer, units, |case, run| {
        list(case).into_iter().for_each(|items| drop(items.drain(run.start * unit..run.end * unit)))
    })
}

fn simplify_geometry(reducer: &mut Reducer, position: usize) -> Result<(), Halt> {
    fn listed<T>(given: &mut Option<At<ListOrBuffer<T>>>) -> Option<&mut Vec<T>> {
        if let ListOrBuffer::List(items) = &mut given.as_mut()?.value { Some(items) } else { None }
    }
    let is_flat = listed(&mut reducer.best.case.geometries[position].1.index)
        .is_some_and(|index| index.iter().all(|corners| corners.0.len() == 1));
    thin_out(reducer, if is_flat { 3 } else { 1 }, |case| listed(&mut case.geometries[position].1.index))?;
    thin_out(reducer, 3, |case| listed(&mut case.geometries[position].1.vertices))?;
    thin_out(reducer, 1, |case| listed(&mut case.geometries[position].1.boxes))
}

fn simplify_texture(reducer: &mut Reducer, position: usize) -> Result<(), Halt> {
    edit(reducer, |case| {
        case.textures[position].1.contents.iter_mut().for_each(|contents| *contents = Contents::Fill(0_u32.write()))
    })?;
    for axis in (0..3).rev() {
        lower(reducer, |case| case.textures[position].1.size.as_mut()?.value.get_mut(axis))?;
    }
    lower(reducer, |case| case.textures[position].1.mips.as_mut())?;
    simplify_list(reducer, |case| match case.textures[position].1.contents.as_mut()? {
        Contents::Data(rows) => items_of(rows),
        Contents::Fill(_) | Contents::File(_) => None,
    })
}

fn zero(value: &mut Value) {
    match &mut value.value {
        Kind::List(items) => items.iter_mut().for_each(zero),
        Kind::Table(members) => members.iter_mut().for_each(|(_, member)| zero(member)),
        number => *number = Kind::Integer(0),
    }
}
