//! Moving one instruction into a function of its own, where it can be branched around without
//! splitting the shader's blocks.

use smallvec::SmallVec;

use crate::ir::spirv::Op;
use crate::ir::{Id, Instruction, Pointer, Pointers, Type, malformed};
use crate::model::Result;
use crate::record::Builder;

/// The generated function's view of the caller's values: each beside its own, the latest last.
pub(crate) struct Inside(SmallVec<[(Id, Id); 8]>);

impl Inside {
    pub fn get(&self, outer: Id) -> Id {
        self.0.iter().rfind(|&&(own, _)| own == outer).map_or(outer, |&(_, inner)| inner)
    }

    /// Builds `pointer` again, since the result of an access chain cannot be an argument.
    pub fn rebuild(&mut self, code: &mut Builder, outer: Id, pointer: &Pointer) {
        let parts: SmallVec<[Id; 8]> = pointer.parts().map(|id| self.get(id)).collect();
        self.0.push((outer, code.chain(pointer, &parts)));
    }

    /// From now on `inner` stands for `outer`.
    pub fn replace(&mut self, outer: Id, inner: Id) {
        self.0.push((outer, inner));
    }

    /// Makes a handle or a texel pointer again from its descriptors, so that their marks hold.
    pub fn rebuild_handle(&mut self, code: &mut Builder, pointers: &Pointers, outer: Id) -> Result<()> {
        let inst = pointers.definition(outer).ok_or_else(|| malformed(format!("%{outer} has no definition")))?;
        let mut marked = None;
        if code.module.is_pointer(inst.id(0)) {
            let pointer = pointers.resolve(code.module, inst.id(0))?;
            self.rebuild(code, inst.id(0), &pointer);
            marked = Some(pointer);
        } else {
            inst.ids().try_for_each(|id| self.rebuild_handle(code, pointers, id))?;
        }
        let inner = self.repeat(code, inst).unwrap_or(outer);
        self.0.push((outer, marked.map_or(inner, |pointer| code.mark_like(&pointer, inner))));
        Ok(())
    }

    /// Emits a copy of `inst` that works on the function's values, and gives its result.
    pub fn repeat(&self, code: &mut Builder, inst: &Instruction) -> Option<Id> {
        let mut copy = inst.clone();
        copy.replace_ids(|id| self.get(id));
        if let Some(outer) = inst.result_id {
            let inner = code.module.fresh_id();
            code.module.copy_annotations(outer, inner);
            copy.result_id = Some(inner);
        }
        let result = copy.result_id;
        code.push(copy);
        result
    }
}

/// Emits a call to a function made by `body`, which can use the values `needed` and gives nothing.
pub(crate) fn outline_effect(
    code: &mut Builder,
    needed: impl IntoIterator<Item = Id>,
    body: impl FnOnce(&mut Builder, &mut Inside) -> Result<()>,
) -> Result<()> {
    call_new(code, [None; 2], needed, |code, inside| body(code, inside).map(|()| None)).map(drop)
}

/// The same for a function that gives a word.
pub(crate) fn outline_word(
    code: &mut Builder,
    needed: impl IntoIterator<Item = Id>,
    body: impl FnOnce(&mut Builder, &mut Inside) -> Result<Option<Id>>,
) -> Result<Id> {
    let uint = code.module.uint_type();
    call_new(code, [Some(uint), None], needed, body)
}

/// Replaces `inst` with a call to a function made by `body`, which can use the values `needed`.
pub(crate) fn outline(
    code: &mut Builder,
    inst: &Instruction,
    needed: impl IntoIterator<Item = Id>,
    body: impl FnOnce(&mut Builder, &mut Inside) -> Result<Option<Id>>,
) -> Result<()> {
    call_new(code, [inst.result_type, inst.result_id], needed, body).map(drop)
}

fn call_new(
    code: &mut Builder,
    [result_type, result]: [Option<Id>; 2],
    needed: impl IntoIterator<Item = Id>,
    body: impl FnOnce(&mut Builder, &mut Inside) -> Result<Option<Id>>,
) -> Result<Id> {
    let mut arguments = SmallVec::<[Id; 8]>::new();
    let mut types = SmallVec::<[Id; 8]>::new();
    for id in needed {
        // What has no type, such as an instruction set, is global too.
        if let (false, Ok(ty), false) = (code.module.is_global(id), code.module.type_of(id), arguments.contains(&id)) {
            arguments.push(id);
            types.push(ty);
        }
    }
    let result_type = result_type.unwrap_or_else(|| code.module.void_type());
    let function = code.function(result_type, &types, |code, parameters| {
        let result = body(code, &mut Inside(arguments.iter().copied().zip(parameters.iter().copied()).collect()))?;
        Ok(if code.module.ty(result_type)? == Type::Void { None } else { result })
    })?;
    let result = result.unwrap_or_else(|| code.module.fresh_id());
    let operands = [function].into_iter().chain(arguments).map(Id::operand);
    code.emit(Op::FunctionCall, [Some(result_type), Some(result)], operands);
    Ok(result)
}
