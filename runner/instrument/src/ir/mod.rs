//! A SPIR-V module in memory, indexed for the questions that passes and reflection ask.
//!
//! Shared with `shadecheck-runner`; not part of the supported interface.

#![allow(missing_docs)]

mod binary;
mod by_id;
mod calls;
mod constants;
mod declare;
pub(crate) mod derive;
mod dominators;
mod emit;
mod flow;
mod generated;
mod handle;
mod id;
mod instruction;
mod layouts;
mod lines;
mod newer;
mod numbers;
mod outputs;
mod pointer;
mod prune;
mod reach;
mod stores;
mod types;
mod words;

pub(crate) use constants::scalar_operation;
use foldhash::HashMap;
pub use rspirv::dr::Operand;
pub use rspirv::spirv;
use smallvec::SmallVec;
use spirv::{Capability, Decoration, ExecutionModel, Op, StorageClass};

use by_id::ById;
pub(crate) use dominators::Dominators;
pub(crate) use emit::Emitter;
pub(crate) use flow::{Block, Flow, targets};
pub use id::Id;
pub use instruction::Instruction;
pub(crate) use lines::LineTracker;
pub use lines::without_glslang_preamble;
pub(crate) use numbers::widened_half;
pub(crate) use pointer::{Bound, Pointer, Pointers, Step};
pub(crate) use reach::reach;
pub use types::Type;
pub(crate) use words::HEADER_WORDS;
pub use words::{bytes_from_words, instruction_ranges, literal_string, words_from_bytes};

use crate::model::{Error, Result, Slot};

/// A module's sections, in the order of the binary form.
#[derive(Clone, Debug, Default)]
pub struct Module {
    pub version: (u8, u8),
    /// Kept because drivers choose workarounds by it.
    generator: u32,
    bound: u32,
    pub capabilities: Vec<Instruction>,
    pub extensions: Vec<Instruction>,
    pub imports: Vec<Instruction>,
    pub memory_model: Vec<Instruction>,
    pub entry_points: Vec<Instruction>,
    pub execution_modes: Vec<Instruction>,
    pub sources: Vec<Instruction>,
    names: Vec<Instruction>,
    processes: Vec<Instruction>,
    annotations: Vec<Instruction>,
    /// Types, constants and global variables. Only ever appended to, so that `index` holds.
    globals: Vec<Instruction>,
    pub functions: Vec<Function>,
    pub(crate) generated: generated::Generated,
    /// Non-semantic instructions that stood between or after functions.
    trailer: Vec<Instruction>,
    /// Whether any instruction is newer than the parser, even one that does no harm.
    pub has_newer_parts: bool,
    /// Names an instruction that is newer than the parser, and that may do anything.
    pub unreadable: Option<String>,
    /// Whether specialization constants will keep their present values.
    pub(crate) constants_are_final: bool,
    /// Whether the driver may end a loop early, so that generated code avoids short ones.
    pub(crate) loops_may_be_cut: bool,
    index: Index,
}

#[derive(Clone, Debug, Default)]
struct Index {
    globals: ById,
    result_types: ById<Id>,
    /// The opcode of each global, which spares most questions a look at the instruction.
    global_ops: ById<Op>,
    annotations: HashMap<Id, Vec<usize>>,
    names: HashMap<(Id, Option<u32>), String>,
    /// Types and constants that may be shared, by their words without the result id.
    reusable: HashMap<SmallVec<[u32; 6]>, Id>,
    /// The components of integer and boolean constants.
    values: HashMap<Id, SmallVec<[u64; 1]>>,
    /// Those of `reusable` that nearly every emitted instruction asks for.
    uint_type: Option<Id>,
    bool_type: Option<Id>,
    uints: HashMap<u32, Id>,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub id: Id,
    /// The `OpFunction`.
    pub header: Instruction,
    pub parameters: Vec<Instruction>,
    /// Every block, each starting with its `OpLabel`.
    pub body: Vec<Instruction>,
}

impl Function {
    /// Where code that must run first goes: variables have to open the first block.
    pub(crate) fn start_of_code(&self) -> usize {
        let end = self.body.iter().skip(1).position(|inst| inst.op() == Op::Label).map_or(self.body.len(), |at| at + 1);
        let last_variable = self.body[..end].iter().rposition(|inst| inst.is_variable());
        (last_variable.unwrap_or(0) + 1).min(self.body.len())
    }
}

#[derive(Clone, Debug)]
pub struct EntryPoint {
    pub model: ExecutionModel,
    pub function: Id,
    pub name: String,
    pub interface: Vec<Id>,
}

impl EntryPoint {
    pub fn has_workgroups(&self) -> bool {
        matches!(self.model, ExecutionModel::GLCompute | ExecutionModel::TaskEXT | ExecutionModel::MeshEXT)
    }
}

pub(crate) fn malformed(message: impl Into<String>) -> Error {
    Error::Malformed(message.into())
}

impl Module {
    pub fn globals(&self) -> &[Instruction] {
        &self.globals
    }

    pub fn global(&self, id: Id) -> Option<&Instruction> {
        self.index.globals.get(id).map(|position| &self.globals[position as usize])
    }

    pub(crate) fn is_global(&self, id: Id) -> bool {
        self.index.global_ops.get(id).is_some()
    }

    /// The opcode of the type of `id`, if it is a value.
    fn type_op(&self, id: Id) -> Option<Op> {
        self.index.global_ops.get(self.index.result_types.get(id)?)
    }

    pub fn type_of(&self, id: Id) -> Result<Id> {
        self.index.result_types.get(id).ok_or_else(|| malformed(format!("%{id} is not a value")))
    }

    /// Global variables with their storage classes.
    pub fn variables(&self) -> impl Iterator<Item = (Id, StorageClass)> {
        self.globals.iter().filter_map(|inst| match (inst.op(), inst.operands.first()) {
            (Op::Variable | Op::UntypedVariableKHR, Some(Operand::StorageClass(class))) => {
                Some((inst.result_id?, *class))
            }
            _ => None,
        })
    }

    pub fn entries(&self) -> impl Iterator<Item = EntryPoint> {
        self.entry_points.iter().filter_map(|inst| match inst.operands.first()? {
            Operand::ExecutionModel(model) => Some(EntryPoint {
                model: *model,
                function: inst.id(1),
                name: inst.text(2)?.to_owned(),
                interface: inst.ids().skip(1).collect(),
            }),
            _ => None,
        })
    }

    /// The operands that follow `wanted`, if the entry point has that execution mode.
    pub fn execution_mode(&self, entry: &EntryPoint, wanted: spirv::ExecutionMode) -> Option<&[Operand]> {
        let mut own = self.execution_modes.iter().filter(|mode| mode.id(0) == entry.function);
        own.find(|mode| mode.operands.get(1) == Some(&wanted.into())).map(|mode| &mode.operands[2..])
    }

    /// The most vertices and primitives that a mesh, a geometry or a tessellation entry point declares.
    pub fn output_limits(&self, entry: &EntryPoint) -> [u32; 2] {
        [spirv::ExecutionMode::OutputVertices, spirv::ExecutionMode::OutputPrimitivesEXT].map(|mode| {
            match self.execution_mode(entry, mode) {
                Some([Operand::LiteralBit32(most)]) => *most,
                _ => 0,
            }
        })
    }

    pub fn declared_capabilities(&self) -> impl Iterator<Item = Capability> {
        self.capabilities.iter().filter_map(|inst| match inst.operands.first() {
            Some(Operand::Capability(capability)) => Some(*capability),
            _ => None,
        })
    }

    /// The numbers of all its capabilities, with those that are newer than the parser.
    pub fn capability_numbers(&self) -> impl Iterator<Item = u32> {
        let newer = self.capabilities.iter().filter_map(|inst| inst.literal(0));
        self.declared_capabilities().map(|capability| capability as u32).chain(newer)
    }

    pub fn declared_extensions(&self) -> impl Iterator<Item = &str> {
        self.extensions.iter().filter_map(|inst| inst.text(0))
    }

    /// The name of the instruction set that an `OpExtInst` belongs to.
    pub fn instruction_set(&self, inst: &Instruction) -> Option<&str> {
        let set = (inst.op() == Op::ExtInst).then(|| inst.id(0))?;
        self.imports.iter().find(|import| import.result_id == Some(set))?.text(0)
    }

    /// Whether `inst` only describes the source to a debugger.
    pub(crate) fn is_debug_info(&self, inst: &Instruction) -> bool {
        self.instruction_set(inst).is_some_and(|set| set.contains("DebugInfo"))
    }

    /// The name of `id`, or of one of its members. Compilers give anonymous blocks an empty one.
    pub fn name(&self, id: Id, member: Option<u32>) -> Option<&str> {
        self.index.names.get(&(id, member)).map(String::as_str).filter(|name| !name.is_empty())
    }

    pub(crate) fn annotations_of(&self, id: Id) -> impl Iterator<Item = &Instruction> {
        self.index.annotations.get(&id).into_iter().flatten().map(|&position| &self.annotations[position])
    }

    /// The arguments of a decoration on `id`, or on one of its members.
    pub fn decoration(&self, id: Id, member: Option<u32>, wanted: Decoration) -> Option<&[Operand]> {
        self.annotations_of(id).find_map(|inst| match (member, inst.operands.get(1..)?) {
            (None, [Operand::Decoration(found), arguments @ ..]) if *found == wanted => Some(arguments),
            (Some(member), [Operand::LiteralBit32(index), Operand::Decoration(found), arguments @ ..])
                if *index == member && *found == wanted =>
            {
                Some(arguments)
            }
            _ => None,
        })
    }

    pub fn decoration_value(&self, id: Id, member: Option<u32>, wanted: Decoration) -> Option<u32> {
        match self.decoration(id, member, wanted)? {
            [Operand::LiteralBit32(value)] => Some(*value),
            _ => None,
        }
    }

    pub fn slot(&self, variable: Id) -> Option<Slot> {
        Some(Slot {
            set: self.decoration_value(variable, None, Decoration::DescriptorSet).unwrap_or(0),
            binding: self.decoration_value(variable, None, Decoration::Binding)?,
        })
    }
}
