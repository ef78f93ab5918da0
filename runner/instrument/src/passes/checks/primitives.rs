//! Holds a geometry stage to the vertices that it declares, and any stage to the layers that are attached.

use crate::analysis::{Effect, Kind, MemoryAccess, Place};
use crate::ir::Id;
use crate::ir::spirv::{BuiltIn, ExecutionModel, Op, StorageClass};
use crate::model::{Access, Check, Result};
use crate::record::{Builder, Recorder, SiteId};
use crate::rewrite::{Comparison, Progress, Work, guard, outline_effect, outline_word, walk};

pub(crate) fn run(work: &mut Work) -> Result<Progress> {
    let geometry = work.entries.iter().filter(|entry| entry.model == ExecutionModel::Geometry);
    let max_vertices = geometry.map(|entry| work.module.output_limits(entry)[0]).max();
    let layers = work.options.attached_layers;
    if max_vertices.or(layers).is_none() {
        return Ok(Progress::Unchanged);
    }
    let counting = max_vertices.map(|limit| (work.module.private_word(), limit));
    walk::rewrite(work, |code, place| match (place.effect(code.module)?, counting, layers) {
        (_, Some(counting), _) if place.inst.op() == Op::EmitVertex => guard_emission(code, place, counting),
        (Effect::Tracked(access), _, Some(layers)) if access.kind == Kind::Write => {
            guard_layer(code, place, &access, layers)
        }
        _ => Ok(Progress::Unchanged),
    })
}

fn add_site(recorder: &mut Recorder, place: &Place, variable: &str) -> SiteId {
    let site = recorder.add_site(Check::OutOfBounds, Some(Access::Write), place);
    recorder.site(site).variable = Some(variable.to_owned());
    site
}

/// A vertex past the limit is recorded as a write of that vertex, and is not emitted.
fn guard_emission(code: &mut Builder, place: &Place, (counter, limit): (Id, u32)) -> Result<Progress> {
    let site = add_site(code.recorder, place, "vertices");
    outline_effect(code, [], |code, _| {
        let (emitted, limit) = (code.load(counter)?, code.uint(limit));
        let next = code.plus(emitted, 1);
        code.effect(Op::Store, &[counter, next]);
        let comparison = Comparison::new(code, site, emitted, limit)?;
        let emit = |code: &mut Builder| {
            code.effect(Op::EmitVertex, &[]);
            Ok(None)
        };
        guard(code, &[comparison], None, emit).map(drop)
    })?;
    Ok(Progress::Changed)
}

/// A layer that is not attached is recorded, and the first takes its place.
fn guard_layer(
    code: &mut Builder,
    place: &Place,
    MemoryAccess { pointer, .. }: &MemoryAccess,
    layers: u32,
) -> Result<Progress> {
    let (module, value) = (&*code.module, place.inst.id(1));
    let path = module.path_to_built_in(pointer.root, BuiltIn::Layer).filter(|_| pointer.class == StorageClass::Output);
    let Some((_, member)) = path else { return Ok(Progress::Unchanged) };
    if module.part_types(module.type_of(value)?)?.is_some() {
        code.recorder.add_unchecked(Check::OutOfBounds, place, "the layer is written together with other outputs");
        return Ok(Progress::Unchanged);
    }
    let last_index = pointer.steps.last().and_then(|step| module.value(step.index));
    if member.is_some_and(|member| last_index != Some(member.into())) {
        return Ok(Progress::Unchanged);
    }
    let site = add_site(code.recorder, place, "layers");
    let is_attached = outline_word(code, [value], |code, inside| {
        let [no, yes, layers] = [0, 1, layers].map(|word| code.uint(word));
        let comparison = Comparison::new(code, site, inside.get(value), layers)?;
        guard(code, &[comparison], Some(no), |_| Ok(Some(yes)))
    })?;
    let is_attached = code.test_with(Op::INotEqual, is_attached, 0);
    let mut store = place.inst.clone();
    store.operands[1] = code.value_or_zero(is_attached, value)?.operand();
    code.push(store);
    Ok(Progress::Changed)
}
