//! Turning clip space upside down in the shader, since wgpu takes no viewport of negative height.

use std::collections::BTreeSet;

use crate::ir::spirv::{ExecutionModel, Op, StorageClass};
use crate::ir::{Emitter, EntryPoint, Id, Module, Operand, Step, malformed};
use crate::model::{Error, Options, Result};
use crate::passes::normalize::pointer_arguments;
use crate::record::Builder;
use crate::rewrite::{Progress, Work, walk};

/// Makes the vertex entry point `entry` negate its position's y as it returns.
pub fn flip_y(words: &[u32], entry: &str) -> Result<Vec<u32>> {
    let mut module = Module::parse(words)?;
    let is_it = |candidate: &EntryPoint| candidate.name == entry && candidate.model == ExecutionModel::Vertex;
    let entry = module.entries().find(is_it).ok_or_else(|| malformed("the vertex entry point is missing"))?;
    let Some(path) = entry.interface.iter().find_map(|&variable| module.path_to_position(variable)) else {
        return Ok(words.to_vec());
    };
    let position = module.functions.iter().position(|function| function.id == entry.function);
    let position = position.ok_or_else(|| malformed("an entry point has no body"))?;
    let body = std::mem::take(&mut module.functions[position].body);
    let mut code = Emitter::new(&mut module);
    for inst in body {
        if inst.op() == Op::Return {
            let float = code.module.declare(Op::TypeFloat, None, [32u32.into()]);
            let ty = code.module.pointer_type(StorageClass::Output, float);
            let indices: Vec<Id> = path.1.into_iter().chain([1]).map(|index| code.uint(index)).collect();
            let pointer = code.value(Op::AccessChain, ty, &[&[path.0], &indices[..]].concat());
            let y = code.load(pointer)?;
            let flipped = code.value(Op::FNegate, float, &[y]);
            code.effect(Op::Store, &[pointer, flipped]);
        }
        code.code.push(inst);
    }
    module.functions[position].body = code.into_body();
    Ok(module.assemble())
}

/// Makes the mesh entry point `entry` negate each y as it writes it, since it cannot read its outputs back.
pub fn flip_mesh_y(words: &[u32], entry: &str) -> Result<Vec<u32>> {
    let options = Options { entry: Some(entry.to_owned()), ..Options::new(BTreeSet::new()) };
    let mut work = Work::new(Module::parse(words)?, &options);
    _ = pointer_arguments::run(&mut work)?;
    _ = walk::rewrite(&mut work, |code, place| {
        let inst = place.inst;
        if inst.op() != Op::Store || code.module.storage_class(inst.id(0)) != Some(StorageClass::Output) {
            return Ok(Progress::Unchanged);
        }
        let pointer = place.pointers.resolve(code.module, inst.id(0))?;
        let Some((_, member)) = code.module.path_to_position(pointer.root) else { return Ok(Progress::Unchanged) };
        let Some((_vertex, steps)) = pointer.steps.split_first() else {
            return Err(Error::Limit("`flip_y` cannot follow a write of all of a mesh's vertices at once".into()));
        };
        let path: Vec<u32> = member.into_iter().chain([1]).collect();
        let mut store = inst.clone();
        store.operands[1] = with_y_negated(code, inst.id(1), steps, &path)?.operand();
        code.push(store);
        Ok(Progress::Changed)
    })?;
    Ok(work.module.assemble())
}

/// `value` is stored where `steps` lead within a vertex, and `path` leads to that vertex's y.
fn with_y_negated(code: &mut Builder, value: Id, steps: &[Step], path: &[u32]) -> Result<Id> {
    let goes_elsewhere =
        |(step, &wanted): (&Step, &u32)| code.module.value(step.index).is_some_and(|own| own != wanted.into());
    if steps.iter().zip(path).any(goes_elsewhere) {
        return Ok(value);
    }
    let float = code.module.declare(Op::TypeFloat, None, [32u32.into()]);
    if let Some(component) = steps.get(path.len() - 1) {
        let index = code.low_word(component.index)?;
        let is_y = code.test_with(Op::IEqual, index, 1);
        let negated = code.value(Op::FNegate, float, &[value]);
        return Ok(code.value(Op::Select, float, &[is_y, negated, value]));
    }
    let rest = || path[steps.len()..].iter().map(|&index| Operand::from(index));
    let y = code.value_with(Op::CompositeExtract, float, [value.operand()].into_iter().chain(rest()));
    let negated = code.value(Op::FNegate, float, &[y]);
    let ty = code.module.type_of(value)?;
    Ok(code.value_with(Op::CompositeInsert, ty, [negated.operand(), value.operand()].into_iter().chain(rest())))
}
