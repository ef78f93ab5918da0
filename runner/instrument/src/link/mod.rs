//! Edits that let a module run on a host with fewer kinds of binding than Vulkan has.
//!
//! Shared with `shadecheck-runner`; not part of the supported interface.

mod flip;

use std::collections::BTreeSet;

use foldhash::HashMap;

pub use self::flip::{flip_mesh_y, flip_y};
use crate::analysis::Place;
use crate::ir::spirv::{Decoration, ExecutionMode, Op, StorageClass};
use crate::ir::{Flow, Function, HEADER_WORDS, Id, Instruction, Module, Operand, Pointer, Type, derive};
use crate::model::{Error, Options, Result, Slot};
use crate::passes::normalize::pointer_arguments;
use crate::record::Builder;
use crate::rewrite::{Progress, Work, walk};

/// Makes two variables of each combined image sampler that `entry` uses. The image keeps the
/// slot, and the sampler gets the one that stands beside it in `samplers`.
pub fn split_combined_samplers(words: &[u32], entry: &str, samplers: &[(Slot, Slot)]) -> Result<Vec<u32>> {
    let options = Options { entry: Some(entry.to_owned()), ..Options::new(BTreeSet::new()) };
    let mut work = Work::new(Module::parse(words)?, &options);
    _ = pointer_arguments::run(&mut work)?;
    let mut halves = HashMap::default();
    for (variable, _) in work.module.variables().collect::<Vec<_>>() {
        if let Some(&(own, sampler)) = samplers.iter().find(|(own, _)| work.module.slot(variable) == Some(*own)) {
            halves.extend(Halves::declare(&mut work.module, variable, [own, sampler])?.map(|both| (variable, both)));
        }
    }
    _ = walk::rewrite(&mut work, |code, place| split_uses(code, place, &halves))?;
    let Work { mut module, .. } = work;
    for entry_point in &mut module.entry_points {
        let is_its_own = entry_point.text(2) == Some(entry);
        entry_point
            .operands
            .retain(|operand| !(is_its_own && Id::of(operand).is_some_and(|id| halves.contains_key(&id))));
    }
    derive::recompute(&mut module)?;
    Ok(module.assemble())
}

/// What a combined image sampler is split into.
struct Halves {
    image: Half,
    sampler: Half,
}

#[derive(Clone, Copy)]
struct Half {
    variable: Id,
    /// That of one descriptor.
    ty: Id,
}

impl Halves {
    fn declare(module: &mut Module, variable: Id, slots: [Slot; 2]) -> Result<Option<Self>> {
        let (_, whole) = module.pointee(variable)?;
        let (combined, length) = match module.ty(whole)? {
            Type::Array { element, length } => (element, Some(length)),
            _ => (whole, None),
        };
        let Some(image) = module.global(combined).filter(|ty| ty.op() == Op::TypeSampledImage).map(|ty| ty.id(0))
        else {
            return Ok(None);
        };
        let sampler = module.declare(Op::TypeSampler, None, []);
        let [image, sampler] = [(image, slots[0]), (sampler, slots[1])].map(|(ty, slot)| {
            let held = match length {
                None => ty,
                Some(None) => module.declare(Op::TypeRuntimeArray, None, [ty.operand()]),
                Some(Some(length)) => module.declare(Op::TypeArray, None, [ty.operand(), length.operand()]),
            };
            let variable = module.variable(StorageClass::UniformConstant, held, None);
            module.set_slot(variable, slot);
            Half { variable, ty }
        });
        Ok(Some(Self { image, sampler }))
    }
}

impl Half {
    fn load(self, code: &mut Builder, pointer: &Pointer) -> Id {
        let Self { variable: root, ty } = self;
        let pointer =
            Pointer { root, ty: code.module.pointer_type(StorageClass::UniformConstant, ty), ..pointer.clone() };
        let chain = code.chain(&pointer, &pointer.parts().collect::<Vec<_>>());
        let value = code.value(Op::Load, ty, &[chain]);
        code.mark_like(&pointer, value)
    }
}

/// A combination must be made in the block that uses it, so each use gets its own.
fn split_uses(code: &mut Builder, place: &Place, halves: &HashMap<Id, Halves>) -> Result<Progress> {
    let inst = place.inst;
    let source = |module: &Module, id: Id| -> Result<Option<Pointer>> {
        let pointer = match module.value_type(id) {
            Ok(Type::Pointer { .. }) => Some(place.pointers.resolve(module, id)?),
            Ok(Type::Opaque(Op::TypeSampledImage)) => {
                place.pointers.descriptors(module, id)?.and_then(|all| all.into_iter().next())
            }
            _ => None,
        };
        Ok(pointer.filter(|pointer| halves.contains_key(&pointer.root)))
    };
    if let Some(id) = inst.result_id
        && source(code.module, id)?.is_some()
    {
        // The id has to stay defined for its names and decorations.
        let uint = code.module.uint_type();
        let zero = code.uint(0);
        code.code.push(Instruction::new(Op::CopyObject, Some(uint), Some(id), [zero.operand()]));
        return Ok(Progress::Changed);
    }
    let mut used = inst.clone();
    for word in used.operands.iter_mut().filter_map(Operand::id_ref_any_mut) {
        let id = Id(*word);
        let Some(pointer) = source(code.module, id)?.filter(|_| !code.module.is_debug_info(inst)) else { continue };
        if !code.module.is_handle(id) || !format!("{:?}", inst.op()).starts_with("Image") {
            return Err(Error::Limit(format!(
                "a combined image sampler cannot be split where it is used by {}",
                place.describe()
            )));
        }
        let image = halves[&pointer.root].image.load(code, &pointer);
        if inst.op() == Op::Image {
            code.push(Instruction::new(Op::CopyObject, inst.result_type, inst.result_id, [image.operand()]));
            return Ok(Progress::Changed);
        }
        let sampler = halves[&pointer.root].sampler.load(code, &pointer);
        let ty = code.module.type_of(id)?;
        let combined = code.value(Op::SampledImage, ty, &[image, sampler]);
        *word = code.mark_like(&pointer, combined).0;
    }
    code.push(used);
    Ok(Progress::Changed)
}

/// Changes each slot in `moved` to the one beside it. Nearly every module needs this, so it is not parsed.
/// What an entry point does not use may keep its slot: Vulkan ignores it.
pub fn move_slots(words: &mut [u32], moved: &[(Slot, Slot)]) {
    let mut places: HashMap<Id, [Option<usize>; 2]> = HashMap::default();
    let mut at = HEADER_WORDS;
    while let Some(&first) = words.get(at).filter(|&&first| first & 0xffff != Op::Function as u32) {
        if let Some(&[_, target, decoration, _]) =
            words[at..].first_chunk().filter(|_| first == 4 << 16 | Op::Decorate as u32)
            && let Some(which) =
                [Decoration::DescriptorSet, Decoration::Binding].iter().position(|&known| known as u32 == decoration)
        {
            places.entry(Id(target)).or_default()[which] = Some(at + 3);
        }
        at += (first as usize >> 16).max(1);
    }
    for (set, binding) in places.into_values().filter_map(|[set, binding]| set.zip(binding)) {
        if let Some((_, to)) = moved.iter().find(|(from, _)| (from.set, from.binding) == (words[set], words[binding])) {
            words[set] = to.set;
            words[binding] = to.binding;
        }
    }
}

/// Gives every unsized array of descriptors the length `count`.
pub fn size_descriptor_arrays(words: &[u32], count: u32) -> Result<Vec<u32>> {
    Module::parse(words)?.assemble_with_sized_descriptor_arrays(count)
}

/// Takes naga's offsets and strides off the types on which Vulkan forbids them.
/// A module that this cannot be done to stays as it is, which is how any wgpu program would run it.
pub fn with_layouts_only_in_buffers(words: &[u32]) -> Vec<u32> {
    let mended = Module::parse(words).and_then(Module::assemble_with_layouts_only_in_buffers);
    mended.ok().flatten().unwrap_or_else(|| words.to_vec())
}

/// Where naga clamps an unsigned texel coordinate, it makes a vector of unsigned ones out of signed ones.
pub fn with_constant_vectors_retyped(words: Vec<u32>) -> Vec<u32> {
    Module::parse(&words).ok().and_then(Module::assemble_with_constant_vectors_retyped).unwrap_or(words)
}

/// Only what naga's reader takes: one entry point, no debug information, and constants in place
/// of specialization constants.
pub fn for_naga(words: &[u32], entry: &str) -> Result<Vec<u32>> {
    let mut module = Module::parse(words)?;
    module.entry_points.retain(|inst| inst.text(2) == Some(entry));
    let kept: Vec<Id> = module.entries().map(|entry| entry.function).collect();
    module.execution_modes.retain(|mode| kept.contains(&mode.id(0)));
    // naga knows the execution mode, but not the constant that overrides it.
    let size = module.workgroup_size_constant().and_then(|constant| module.components(constant.result_id?));
    let size: Vec<Operand> = size.unwrap_or_default().iter().map(|&side| (side as u32).into()).collect();
    let is_local_size = |mode: &Instruction| mode.operands.get(1) == Some(&ExecutionMode::LocalSize.into());
    for mode in module.execution_modes.iter_mut().filter(|mode| !size.is_empty() && is_local_size(mode)) {
        mode.operands.truncate(2);
        mode.operands.extend(size.clone());
    }
    module.freeze_constants();
    Ok(module.assemble_without_debug_info())
}

/// Zeroes arrays in workgroup memory in loops. naga does it with one store, which drivers write
/// out value by value and then take minutes to compile.
pub fn zero_arrays_in_loops(words: &[u32]) -> Result<Vec<u32>> {
    let options = Options::new(BTreeSet::new());
    let mut work = Work::new(Module::parse(words)?, &options);
    let progress = walk::rewrite(&mut work, |code, place| {
        let inst = place.inst;
        let module = &*code.module;
        let is_made_by = |operand, op| module.global(inst.id(operand)).is_some_and(|maker| maker.op() == op);
        if !(inst.op() == Op::Store && is_made_by(0, Op::Variable) && is_made_by(1, Op::ConstantNull)) {
            return Ok(Progress::Unchanged);
        }
        let (StorageClass::Workgroup, ty) = module.pointee(inst.id(0))? else { return Ok(Progress::Unchanged) };
        let function = code.procedure(0, |code, _| zero(code, &[inst.id(0)], ty))?;
        code.call(function, &[]).map(|_| Progress::Changed)
    })?;
    Ok(if progress == Progress::Changed { work.module.assemble() } else { words.to_vec() })
}

fn zero(code: &mut Builder, path: &[Id], ty: Id) -> Result<()> {
    let inner = |code: &mut Builder, index: Id, ty: Id| zero(code, &[path, &[index]].concat(), ty);
    match code.module.ty(ty)? {
        Type::Array { element, length: Some(length) } => {
            let count = code.module.value(length).unwrap_or(0) as u32;
            let nothing = code.uint(0);
            code.fold(count, nothing, |code, index, _| inner(code, index, element).map(|()| nothing)).map(drop)
        }
        Type::Struct { members } => (0..).zip(members).try_for_each(|(index, member)| {
            let index = code.uint(index);
            inner(code, index, member)
        }),
        _ => {
            let pointer = code.module.pointer_type(StorageClass::Workgroup, ty);
            let value = code.module.zero(ty);
            let pointer = if let [whole] = path { *whole } else { code.value(Op::AccessChain, pointer, path) };
            code.effect(Op::Store, &[pointer, value]);
            Ok(())
        }
    }
}

/// Whether a branch leaves a loop from inside a `switch`. naga would make it leave only the `switch`.
pub fn leaves_a_loop_from_a_switch(words: &[u32]) -> Result<bool> {
    let does_so = |function: &Function| {
        let flow = Flow::of(&function.body);
        let merges = |op| function.body.iter().enumerate().filter(move |(_, inst)| inst.op() == op);
        let loops: Vec<(usize, Option<usize>)> =
            merges(Op::LoopMerge).map(|(at, merge)| (flow.block_at(at), flow.number(merge.id(0)))).collect();
        let is_switch = |at: usize| function.body.get(at + 1).is_some_and(|next| next.op() == Op::Switch);
        merges(Op::SelectionMerge).filter(|&(at, _)| is_switch(at)).any(|(at, merge)| {
            // Up to its own end, and without going round a loop that it lies in.
            let start = flow.block_at(at);
            let outer = || loops.iter().filter(|&&(header, _)| header < start);
            let walls: Vec<usize> = outer().map(|&(header, _)| header).chain(flow.number(merge.id(0))).collect();
            let inside = flow.reached_from(start, &walls);
            outer().any(|(_, end)| end.is_some_and(|end| inside.contains(&end)))
        })
    };
    Ok(Module::parse(words)?.functions.iter().any(does_so))
}
