//! A vertex's position is the one output of which every part is used.

use crate::analysis::Place;
use crate::ir::spirv::{Op, StorageClass};
use crate::ir::{Bound, Instruction, Module, Type};
use crate::model::Result;

/// Whether the instruction stores a whole position, and nothing else in its function could fill in a part of that.
pub(super) fn is_final_position(module: &Module, place: &Place) -> Result<bool> {
    let stores_a_vector =
        |inst: &Instruction| inst.op() == Op::Store && matches!(module.value_type(inst.id(1)), Ok(Type::Vector { .. }));
    if !accesses_position(module, place, place.inst)? {
        return Ok(false);
    }
    for inst in place.scope.body {
        if accesses_position(module, place, inst)? && !stores_a_vector(inst) {
            return Ok(false);
        }
    }
    Ok(true)
}

fn accesses_position(module: &Module, place: &Place, inst: &Instruction) -> Result<bool> {
    if !matches!(inst.op(), Op::Load | Op::Store) || module.storage_class(inst.id(0)) != Some(StorageClass::Output) {
        return Ok(false);
    }
    let pointer = place.pointers.resolve(module, inst.id(0))?;
    let member =
        pointer.steps.iter().find(|step| step.bound == Bound::Member).and_then(|step| module.value(step.index));
    Ok(module.path_to_position(pointer.root).is_some_and(|(_, own)| own.map(u64::from) == member))
}
