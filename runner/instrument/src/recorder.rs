//! The shader's side of the record buffer: sites, inputs and the code that reports a fault.

use std::collections::{BTreeSet, HashMap};

use crate::ir::spirv::{BuiltIn, Decoration, ExecutionModel, MemoryModel, Op, Scope, StorageClass};
use crate::ir::{Emitter, EntryPoint, Id, Instruction, Module, Operand};
use crate::passes::Place;
use crate::records::{BEST_RANK, CARRY, COUNT, CURSOR, HEADER_WORDS, HEIGHT, SITE_WORDS, STREAM_END, WIDTH};
use crate::{Access, Check, Input, Result, Site, SiteTable, Slot, UncheckedSite};

/// Names a site to the shader: the position of its counters.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SiteId(u32);

impl SiteId {
    pub fn constant(self, code: &mut Emitter) -> Id {
        code.uint(self.0)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Recorder {
    pub table: SiteTable,
    variables: Option<Variables>,
    is_helper: Option<Id>,
    /// Functions that report a fault, by the number of words in its detail.
    reporters: HashMap<usize, Id>,
}

#[derive(Clone, Copy, Debug)]
struct Variables {
    buffer: Id,
    /// Set as the entry point starts, so that one reporter serves every stage.
    invocation: [Id; 3],
    faults_so_far: Id,
}

impl Recorder {
    fn allocate(&mut self, words: u32) -> u32 {
        let start = self.table.fixed_words.max(HEADER_WORDS);
        self.table.fixed_words = start + words;
        start
    }

    pub fn add_site(&mut self, kind: Check, access: Option<Access>, place: &Place) -> SiteId {
        let word = self.allocate(SITE_WORDS);
        self.table.sites.push(Site { kind, access, location: place.location(), instruction: place.describe(), word });
        SiteId(word)
    }

    pub fn add_unchecked(&mut self, kind: Check, place: &Place, reason: &str) {
        let (location, instruction) = (place.location(), place.describe());
        if !place.wants(kind) {
            return;
        }
        self.table.unchecked.push(UncheckedSite { kind, location, instruction, reason: reason.to_owned() });
    }

    /// Loads a value that the host supplies.
    pub fn input(&mut self, code: &mut Emitter, input: Input) -> Result<Id> {
        let word = match self.table.inputs.iter().find(|(_, known)| *known == input) {
            Some(&(word, _)) => word,
            None => {
                let word = self.allocate(1);
                self.table.inputs.push((word, input));
                word
            }
        };
        self.variables(code.module).read(code, word)
    }

    /// Loads the word at a position that the shader has worked out.
    pub fn read(&mut self, code: &mut Emitter, word: Id) -> Result<Id> {
        let pointer = self.variables(code.module).pointer(code, word);
        code.load(pointer)
    }

    /// False in a fragment that runs only for its neighbours' derivatives.
    pub fn is_not_helper(&mut self, code: &mut Emitter) -> Result<Id> {
        let boolean = code.module.bool_type();
        let no = code.module.declare(Op::ConstantFalse, Some(boolean), vec![]);
        let variable =
            *self.is_helper.get_or_insert_with(|| code.module.variable(StorageClass::Private, boolean, Some(no)));
        let is_helper = code.load(variable)?;
        Ok(code.test(Op::LogicalNot, &[is_helper]))
    }

    /// Counts a fault at `site`, and keeps `detail` if the fault may be the witness.
    pub fn report(&mut self, code: &mut Emitter, site: Id, detail: &[Id]) -> Result<()> {
        let reporter = match self.reporters.get(&detail.len()) {
            Some(&reporter) => reporter,
            None => self.variables(code.module).reporter(code, detail.len())?,
        };
        self.reporters.insert(detail.len(), reporter);
        code.call(reporter, &[&[site], detail].concat()).map(drop)
    }

    /// Makes each of `entries` note which invocation it is.
    pub fn identify_invocations(&self, module: &mut Module, entries: &[EntryPoint]) -> Result<()> {
        let Some(variables) = self.variables else { return Ok(()) };
        let mut done = BTreeSet::new();
        for entry in entries.iter().filter(|entry| done.insert(entry.function)) {
            let mut code = Emitter::new(module);
            for (variable, value) in variables.invocation.into_iter().zip(coordinates(&mut code, entry)?) {
                code.effect(Op::Store, &[variable, value]);
            }
            if let (Some(variable), ExecutionModel::Fragment) = (self.is_helper, entry.model) {
                let boolean = code.module.bool_type();
                let is_helper = load_built_in(&mut code, entry, BuiltIn::HelperInvocation, boolean)?;
                code.effect(Op::Store, &[variable, is_helper]);
            }
            let prologue = code.code;
            if let Some(function) = module.functions.iter_mut().find(|function| function.id == entry.function) {
                let start = function.start_of_code();
                function.body.splice(start..start, prologue);
            }
        }
        Ok(())
    }

    fn variables(&mut self, module: &mut Module) -> Variables {
        *self.variables.get_or_insert_with(|| {
            let taken: BTreeSet<u32> = module.variables().filter_map(|(id, _)| Some(module.slot(id)?.set)).collect();
            let slot = Slot { set: (0..).find(|set| !taken.contains(set)).unwrap_or(0), binding: 0 };
            self.table.record_buffer = Some(slot);
            Variables::declare(module, slot)
        })
    }
}

impl Variables {
    fn declare(module: &mut Module, slot: Slot) -> Self {
        let uint = module.uint_type();
        let words = module.declare(Op::TypeRuntimeArray, None, vec![Operand::IdRef(uint)]);
        module.decorate(words, Decoration::ArrayStride, &[4u32.into()]);
        let block = module.declare(Op::TypeStruct, None, vec![Operand::IdRef(words)]);
        module.decorate(block, Decoration::Block, &[]);
        let offset = vec![Operand::IdRef(block), 0u32.into(), Decoration::Offset.into(), 0u32.into()];
        module.add_annotation(Instruction::new(Op::MemberDecorate, None, None, offset));
        let buffer = module.variable(StorageClass::StorageBuffer, block, None);
        module.set_name(buffer, "shadecheck_records");
        module.set_slot(buffer, slot);
        let zero = module.uint(0);
        let [x, y, z, faults_so_far] = [(); 4].map(|()| module.variable(StorageClass::Private, uint, Some(zero)));
        Self { buffer, invocation: [x, y, z], faults_so_far }
    }

    fn pointer(self, code: &mut Emitter, word: Id) -> Id {
        let uint = code.module.uint_type();
        let ty = code.module.pointer_type(StorageClass::StorageBuffer, uint);
        let member = code.uint(0);
        code.value(Op::AccessChain, ty, &[self.buffer, member, word])
    }

    fn read(self, code: &mut Emitter, word: u32) -> Result<Id> {
        let word = code.uint(word);
        let pointer = self.pointer(code, word);
        code.load(pointer)
    }

    /// Applies a relaxed atomic operation to a word, and gives the value before it.
    fn atomic(self, code: &mut Emitter, op: Op, word: Id, value: Id) -> Id {
        // Under the Vulkan memory model, device scope needs a feature of its own.
        let is_vulkan_model = |inst: &Instruction| inst.operands.contains(&MemoryModel::Vulkan.into());
        let vulkan_model = code.module.memory_model.iter().any(is_vulkan_model);
        let scope = code.uint(if vulkan_model { Scope::QueueFamily } else { Scope::Device } as u32);
        let relaxed = code.uint(0);
        let pointer = self.pointer(code, word);
        code.word(op, &[pointer, scope, relaxed, value])
    }

    fn reporter(self, code: &mut Emitter, detail_words: usize) -> Result<Id> {
        let (void, uint) = (code.module.void_type(), code.module.uint_type());
        code.function(void, &vec![uint; 1 + detail_words], |code, parameters| {
            let (site, detail) = (parameters[0], &parameters[1..]);
            let sequence = code.load(self.faults_so_far)?;
            let next = code.plus(sequence, 1);
            code.effect(Op::Store, &[self.faults_so_far, next]);
            self.count(code, site)?;
            let rank = self.rank(code)?;
            let best_word = code.plus(site, BEST_RANK);
            let best = self.atomic(code, Op::AtomicUMax, best_word, rank);
            // Strictly less, so that an invocation appends only its first fault at a site.
            let is_new_best = code.test(Op::ULessThan, &[best, rank]);
            code.when(is_new_best, |code| self.append(code, &[&[site, rank, sequence], detail].concat()))?;
            Ok(None)
        })
    }

    fn count(self, code: &mut Emitter, site: Id) -> Result<()> {
        let (one, full) = (code.uint(1), code.uint(u32::MAX));
        let count_word = code.plus(site, COUNT);
        let before = self.atomic(code, Op::AtomicIAdd, count_word, one);
        let wrapped = code.test(Op::IEqual, &[before, full]);
        code.when(wrapped, |code| {
            let carry_word = code.plus(site, CARRY);
            self.atomic(code, Op::AtomicIAdd, carry_word, one);
            Ok(())
        })
    }

    fn rank(self, code: &mut Emitter) -> Result<Id> {
        let [x, y, z] = self.invocation;
        let mut linear = code.load(z)?;
        for (extent, coordinate) in [(HEIGHT, y), (WIDTH, x)] {
            let (extent, coordinate) = (self.read(code, extent)?, code.load(coordinate)?);
            let scaled = code.word(Op::IMul, &[linear, extent]);
            linear = code.word(Op::IAdd, &[scaled, coordinate]);
        }
        Ok(code.word(Op::Not, &[linear]))
    }

    fn append(self, code: &mut Emitter, entry: &[Id]) -> Result<()> {
        let (cursor, size) = (code.uint(CURSOR), code.uint(entry.len() as u32));
        let start = self.atomic(code, Op::AtomicIAdd, cursor, size);
        let end = self.read(code, STREAM_END)?;
        let last_start = code.word(Op::ISub, &[end, size]);
        let fits = code.test(Op::ULessThanEqual, &[start, last_start]);
        code.when(fits, |code| {
            for (offset, &value) in (0..).zip(entry) {
                let word = code.plus(start, offset);
                let pointer = self.pointer(code, word);
                code.effect(Op::Store, &[pointer, value]);
            }
            Ok(())
        })
    }
}

/// The global id, the pixel, or the vertex and the instance. Other stages have none.
fn coordinates(code: &mut Emitter, entry: &EntryPoint) -> Result<Vec<Id>> {
    let uint = code.module.uint_type();
    let values = match entry.model {
        ExecutionModel::GLCompute | ExecutionModel::TaskEXT | ExecutionModel::MeshEXT => {
            let ty = code.module.vector_type(uint, 3);
            let id = load_built_in(code, entry, BuiltIn::GlobalInvocationId, ty)?;
            vec![code.component(id, 0)?, code.component(id, 1)?, code.component(id, 2)?]
        }
        ExecutionModel::Vertex => vec![
            load_built_in(code, entry, BuiltIn::VertexIndex, uint)?,
            load_built_in(code, entry, BuiltIn::InstanceIndex, uint)?,
        ],
        ExecutionModel::Fragment => {
            let float = code.module.declare(Op::TypeFloat, None, vec![32u32.into()]);
            let ty = code.module.vector_type(float, 4);
            let position = load_built_in(code, entry, BuiltIn::FragCoord, ty)?;
            let centre = [code.component(position, 0)?, code.component(position, 1)?];
            centre.map(|coordinate| code.word(Op::ConvertFToU, &[coordinate])).to_vec()
        }
        _ => vec![],
    };
    values.into_iter().map(|value| code.low_word(value)).collect()
}

/// Loads a built-in from the module's own variable for it, or else from a new one of type `ty`.
fn load_built_in(code: &mut Emitter, entry: &EntryPoint, built_in: BuiltIn, ty: Id) -> Result<Id> {
    let module = &mut *code.module;
    let argument = [Operand::BuiltIn(built_in)];
    // The entry point's own comes first: an interface may name a built-in only once.
    let existing = (entry.interface.iter().copied())
        .chain(module.variables().map(|(id, _)| id))
        .find(|&id| module.decoration(id, None, Decoration::BuiltIn) == Some(&argument));
    let variable = existing.unwrap_or_else(|| {
        let variable = module.variable(StorageClass::Input, ty, None);
        module.decorate(variable, Decoration::BuiltIn, &argument);
        variable
    });
    code.load(variable)
}
