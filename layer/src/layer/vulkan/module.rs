//! The little that the layer has to know of a module.

use std::collections::{BTreeSet, HashMap};

use ash::vk;
use spirv::{BuiltIn, Capability, Decoration, ExecutionModel, Op};

#[derive(Clone, Default)]
pub(crate) struct Facts {
    /// The set and the binding of each variable that the entry point uses. Other descriptors may be stale.
    pub slots: BTreeSet<(u32, u32)>,
    /// The name of its source file, without the folder and the extension.
    pub source: Option<String>,
    pub has_halves: bool,
    pub reads_draw_index: bool,
    pub has_addresses: bool,
    pub has_atomics: bool,
}

fn text(words: &[u32]) -> String {
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The opcode and the operands of each instruction that the `spirv` crate knows.
fn instructions(words: &[u32]) -> impl Iterator<Item = (Op, &[u32])> {
    const HEADER_WORDS: usize = 5;
    let mut rest = words.get(HEADER_WORDS..).unwrap_or_default();
    let all = std::iter::from_fn(move || {
        let (own, after) = rest.split_at_checked((*rest.first()? >> 16) as usize)?;
        rest = after;
        own.split_first()
    });
    all.filter_map(|(first, operands)| Some((Op::from_u32(first & 0xffff)?, operands)))
}

/// Those of an instruction's operands that can be a variable or a function.
fn references(op: Op, operands: &[u32]) -> &[u32] {
    let part = match op {
        Op::Load | Op::ImageTexelPointer | Op::ArrayLength | Op::CopyObject | Op::Bitcast => operands.get(2..3),
        Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain | Op::InBoundsPtrAccessChain => {
            operands.get(2..3)
        }
        Op::Store | Op::CopyMemory | Op::CopyMemorySized => operands.get(..2),
        Op::FunctionCall | Op::Select | Op::Phi => operands.get(2..),
        Op::UntypedAccessChainKHR | Op::UntypedInBoundsAccessChainKHR => operands.get(2..),
        Op::UntypedPtrAccessChainKHR | Op::UntypedInBoundsPtrAccessChainKHR => operands.get(2..),
        Op::UntypedArrayLengthKHR => operands.get(3..4),
        _ => None,
    };
    part.unwrap_or_default()
}

fn changes_memory_atomically(op: Op) -> bool {
    (Op::AtomicExchange..=Op::AtomicXor).contains(&op)
        || matches!(op, Op::AtomicFMinEXT | Op::AtomicFMaxEXT | Op::AtomicFAddEXT)
}

fn model_of(stage: vk::ShaderStageFlags) -> ExecutionModel {
    match stage {
        vk::ShaderStageFlags::VERTEX => ExecutionModel::Vertex,
        vk::ShaderStageFlags::TESSELLATION_CONTROL => ExecutionModel::TessellationControl,
        vk::ShaderStageFlags::TESSELLATION_EVALUATION => ExecutionModel::TessellationEvaluation,
        vk::ShaderStageFlags::GEOMETRY => ExecutionModel::Geometry,
        vk::ShaderStageFlags::FRAGMENT => ExecutionModel::Fragment,
        vk::ShaderStageFlags::TASK_EXT => ExecutionModel::TaskEXT,
        vk::ShaderStageFlags::MESH_EXT => ExecutionModel::MeshEXT,
        _ => ExecutionModel::GLCompute,
    }
}

pub(crate) fn facts_of(words: &[u32], stage: vk::ShaderStageFlags, entry: &str) -> Facts {
    let mut facts = Facts::default();
    let mut strings = HashMap::new();
    let mut decorations = HashMap::new();
    let mut bodies = HashMap::<u32, Vec<u32>>::new();
    let mut pending = Vec::new();
    let mut function = 0;
    for (op, operands) in instructions(words) {
        match (op, operands) {
            (Op::Capability, &[number]) if let Some(capability) = Capability::from_u32(number) => {
                facts.has_halves |= capability == Capability::Float16;
                facts.has_addresses |= capability == Capability::PhysicalStorageBufferAddresses;
            }
            (Op::EntryPoint, [model, id, name @ ..]) if *model == model_of(stage) as u32 && text(name) == entry => {
                pending.push(*id)
            }
            (Op::String, [id, name @ ..]) => _ = strings.insert(*id, name),
            (Op::Source, [_, _, file, ..]) if facts.source.is_none() => {
                let path = strings.get(file).map(|name| std::path::PathBuf::from(text(name)));
                facts.source = path.and_then(|path| Some(path.file_stem()?.to_string_lossy().into_owned()));
            }
            (Op::Decorate, &[id, kind, number]) => _ = decorations.insert((id, kind), number),
            (Op::Function, [_, id, ..]) => function = *id,
            _ if changes_memory_atomically(op) => facts.has_atomics = true,
            _ => bodies.entry(function).or_default().extend(references(op, operands)),
        }
    }
    while let Some(id) = pending.pop() {
        pending.extend(bodies.remove(&id).unwrap_or_default());
        let number = |decoration: Decoration| decorations.get(&(id, decoration as u32)).copied();
        facts.reads_draw_index |= number(Decoration::BuiltIn) == Some(BuiltIn::DrawIndex as u32);
        facts.slots.extend(number(Decoration::DescriptorSet).zip(number(Decoration::Binding)));
    }
    facts
}
