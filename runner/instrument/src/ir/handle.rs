//! Images and samplers as the descriptors that they were loaded from.

use super::spirv::{Decoration, Op};
use super::{Bound, Id, Instruction, Module, Pointer, Pointers, Step};
use crate::model::Result;

/// Real chains have a load, a copy or two, a combination and its undoing.
const MAX_DEPTH: usize = 32;

impl Module {
    /// Whether `id` is an image, a sampler, or the two combined.
    pub(crate) fn is_handle(&self, id: Id) -> bool {
        matches!(self.type_op(id), Some(Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage))
    }

    pub(crate) fn is_non_uniform(&self, id: Id) -> bool {
        self.decoration(id, None, Decoration::NonUniform).is_some()
    }
}

impl Pointer {
    /// The step that picks one of an array of descriptors.
    pub fn descriptor_step(&self) -> Option<Step> {
        self.steps.first().copied().filter(|step| step.bound == Bound::Descriptors)
    }
}

impl Pointers<'_> {
    /// Whether `inst` only makes one handle of others, or loads one.
    pub fn makes_handle(module: &Module, inst: &Instruction) -> bool {
        let is_such_op = matches!(inst.op(), Op::Load | Op::CopyObject | Op::SampledImage | Op::Image);
        is_such_op && inst.result_id.is_some_and(|id| module.is_handle(id))
    }

    /// The descriptors behind a handle, the image's first. None if one is not a global variable's.
    pub fn descriptors(&self, module: &Module, handle: Id) -> Result<Option<Vec<Pointer>>> {
        let mut found = Vec::new();
        let mut pending = vec![(handle, false)];
        for _ in 0..MAX_DEPTH {
            let Some((id, marked)) = pending.pop() else { return Ok(Some(found)) };
            let Some(inst) = self.definition(id).filter(|inst| Self::makes_handle(module, inst)) else { break };
            let marked = marked || module.is_non_uniform(id);
            if inst.op() != Op::Load {
                pending.extend(inst.ids().collect::<Vec<_>>().into_iter().rev().map(|id| (id, marked)));
                continue;
            }
            if !module.is_pointer(inst.id(0)) {
                break;
            }
            let mut pointer = self.resolve(module, inst.id(0))?;
            if module.slot(pointer.root).is_none() {
                break;
            }
            pointer.non_uniform |= marked;
            found.push(pointer);
        }
        Ok(None)
    }

    /// The descriptors behind all the handles that `inst` uses, or behind its texel pointer.
    pub fn descriptors_used_by(&self, module: &Module, inst: &Instruction) -> Result<Option<Vec<Pointer>>> {
        if let Some(texel) = self.texel_pointer(inst) {
            let mut pointer = self.resolve(module, texel.id(0))?;
            pointer.non_uniform |= module.is_non_uniform(inst.id(0));
            return Ok(module.slot(pointer.root).map(|_| vec![pointer]));
        }
        let handles = inst.ids().filter(|&id| module.is_handle(id));
        let each = handles.map(|handle| self.descriptors(module, handle)).collect::<Result<Option<Vec<_>>>>()?;
        Ok(each.map(|each| each.concat()))
    }

    /// The `OpImageTexelPointer` that an atomic instruction works on.
    pub fn texel_pointer(&self, inst: &Instruction) -> Option<&Instruction> {
        self.definition(inst.id(0)).filter(|pointer| pointer.op() == Op::ImageTexelPointer && inst.is_atomic())
    }
}
