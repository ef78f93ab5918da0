//! Which bytes of the buffers have values, from one step to the next, for `unwritten-read`.

use std::collections::BTreeSet;

use shadecheck_instrument::{Check, WrittenBytes};

use crate::base::Parsed;
use crate::gpu::Linked;
use crate::plan::{Action, Binding, BindingKind, BufferId, Copying, GivenBytes, Plan, PlannedStep};

fn all_buffers<'a>(plan: &'a Plan) -> impl Iterator<Item = BufferId> + 'a {
    (0..plan.resources.buffers.len()).map(BufferId)
}

/// The buffers in which the case leaves a scalar without a value.
pub(super) fn partly_given(plan: &Plan) -> BTreeSet<BufferId> {
    all_buffers(plan).filter(|id| plan.resources.buffers[id.0].has_readable_gaps()).collect()
}

/// Adds the buffers to which `step` may copy such a scalar. `checked` is its checked form.
pub(super) fn add_copies(partly_written: &mut BTreeSet<BufferId>, plan: &Plan, step: &PlannedStep, checked: &Linked) {
    let mut sites = checked.checked.iter().flatten().flat_map(|checked| &checked.table.sites);
    let reads_any = match step.action {
        Action::Copy(Copying::Buffers([from, _], _)) => partly_written.contains(&from),
        _ => sites.any(|site| site.kind == Check::UnwrittenRead),
    };
    if reads_any {
        partly_written.extend(plan.buffers_written_by(step));
    }
}

/// As a run begins. A buffer that has all its values, and keeps them, needs no bitmap.
pub(super) fn at_start(plan: &Plan) -> Parsed<WrittenBytes> {
    let may_lack_values =
        |id: &BufferId| plan.resources.buffers[id.0].has_readable_gaps() || !plan.is_untouched_before(usize::MAX, *id);
    let bitmap = |BufferId(id)| Ok((id, plan.resources.buffers[id].given_bytes(&plan.case.buffers[id])?.0));
    Ok(WrittenBytes {
        buffers: all_buffers(plan).filter(may_lack_values).map(bitmap).collect::<Parsed<_>>()?,
        push: None,
    })
}

/// Takes in what `step` does without a shader.
pub(super) fn begin_step(written: &mut WrittenBytes, plan: &Plan, step: &PlannedStep) {
    written.push = step.push.given.as_ref().map(|given| {
        // A buffer of push constants may be shorter than their padding.
        let mut bitmap = given.0.clone();
        bitmap.resize(GivenBytes::all(step.push.bytes.len()).0.len(), u32::MAX);
        bitmap
    });
    let all_written = |id: usize| GivenBytes::all(plan.resources.buffers[id].bytes.len()).0;
    // Writes to texels are not followed, so all may have been written.
    let is_written_as_texels =
        |it: &&Binding| matches!(it.kind, BindingKind::TexelBuffer { .. }) && it.kind.is_writable();
    for BufferId(id) in step.bindings().filter(is_written_as_texels).flat_map(Binding::buffers) {
        written.buffers.insert(id, all_written(id));
    }
    if let Action::Copy(Copying::Buffers(ids, part)) = step.action {
        let bitmap = |BufferId(id)| written.buffers.get(&id).cloned().unwrap_or_else(|| all_written(id));
        let [source, mut target] = ids.map(bitmap);
        for [from, to] in (0..part.size).map(|byte| part.offsets.map(|start| (start + byte) as usize)) {
            target[to / 32] = target[to / 32] & !(1 << (to % 32)) | (source[from / 32] >> (from % 32) & 1) << (to % 32);
        }
        written.buffers.insert(ids[1].0, target);
    }
}
