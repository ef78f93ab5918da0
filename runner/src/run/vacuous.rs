//! Results that equal their reference without showing that anything was computed.

use super::poison::pieces;
use crate::base::Failure;
use crate::gpu::Memory;
use crate::plan::{Resources, Storage, View};
use crate::verdict::{Origin, Unwritten};

/// Says which values of a target no step gave. It is the start of a sentence.
pub(super) fn describe_unwritten(view: &View, text: &str, unwritten: &Unwritten, step: &str) -> Option<String> {
    if unwritten.is_empty() {
        return None;
    }
    let (mut count, mut total) = (0, 0);
    let mut first = None;
    view.layout.for_each_scalar(0, &mut |at, _| {
        let origin = unwritten.origin(at);
        first = first.or(origin.map(|origin| (total, origin)));
        count += usize::from(origin.is_some());
        total += 1;
    });
    let (nth, origin) = first?;
    let subject = match count {
        _ if count == total => format!("`{text}`"),
        _ => format!("`{}{}`", view.name, view.compared_layout(false).1.path_to(nth)),
    };
    let when = if *origin == Origin::NeverWritten { "by" } else { "after" };
    let share = if count < total { format!(" ({count} of {total} values)") } else { String::new() };
    Some(format!("{subject} {} {when} {step}{share}", origin.predicate()))
}

/// Whether each of the target's scalars is a NaN.
pub(super) fn is_all_nan(view: &View, memory: &Memory) -> Result<bool, Failure> {
    if !view.layout.holds_floats() {
        return Ok(false);
    }
    for piece in pieces(view) {
        let bytes = memory.read_part(view, &piece)?;
        let mut is_so = true;
        view.layout.for_each_run(0, 0, &piece, &mut |run| {
            let scalar = run.scalar;
            let is_nan = |at: usize| scalar.number(scalar.read(&bytes, at - piece.start)).as_float().is_nan();
            is_so = is_so && scalar.is_float() && run.bytes.step_by(scalar.size()).all(is_nan);
        });
        if !is_so {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The floats that the case itself gives this part of a resource.
pub(super) fn first_floats(view: &View, resources: &Resources) -> impl Iterator<Item = f64> + use<> {
    let texels;
    let (bytes, layout) = match &view.storage {
        Storage::Buffer { buffer, offset } => (&resources.buffers[buffer.0].bytes[*offset..], &view.layout),
        Storage::Texture(region) => {
            let stored = resources.textures[region.texture.0].levels[region.level as usize].clone();
            texels = region.form.to_written(stored);
            (&texels[..], &region.grid)
        }
    };
    let mut floats = Vec::new();
    layout.for_each_scalar(0, &mut |at, scalar| {
        floats.extend(scalar.is_float().then(|| scalar.number(scalar.read(bytes, at)).as_float()));
    });
    floats.into_iter()
}
