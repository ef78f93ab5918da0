//! Words to [`Module`] and back. rspirv's own loader refuses modules that compilers emit.

use foldhash::{HashMap, HashSet};
use rspirv::binary::{Consumer, ParseAction, ParseState, parse_words};
use rspirv::dr;

use super::spirv::{Capability, MAGIC_NUMBER, Op};
use super::words::{HEADER_WORDS, bytes_from_words, instruction_ranges};
use super::{ById, Function, Id, Instruction, Module, Operand, malformed, newer};
use crate::model::{Error, Result};

/// The largest id bound that SPIR-V requires every consumer to accept.
const MAX_BOUND: u32 = 0x3f_ffff;

impl Module {
    pub fn parse(words: &[u32]) -> Result<Self> {
        let Some(&[_, _, generator, bound, _]) = words.first_chunk::<HEADER_WORDS>() else {
            return Err(malformed("it is shorter than a header"));
        };
        if bound > MAX_BOUND {
            return Err(Error::Limit(format!("the module's id bound is {bound}; the limit is {MAX_BOUND}")));
        }
        // The instructions that rspirv has refused, by their places in the module.
        let mut refused = HashSet::default();
        loop {
            let Readable { words: readable, specialized, withheld } = Readable::of(words, &refused)?;
            let module = Self { generator, bound, ..Self::default() };
            let mut loader =
                Loader { module, specialized, withheld, loaded: 0, open: None, defined: ById::default(), error: None };
            let parsed = parse_words(readable, &mut loader);
            match (loader.error, parsed) {
                (Some(error), _) => return Err(error),
                (None, Ok(())) if loader.open.is_some() => return Err(malformed("it ends inside a function")),
                (None, Ok(())) => return Ok(loader.module),
                (None, Err(error)) => {
                    let may_be_newer = matches!(
                        error,
                        ParseState::OperandError(_) | ParseState::OperandExceeded(..) | ParseState::TypeUnsupported(..)
                    );
                    if !may_be_newer || !newer::may_hold_any(words) || !refused.insert(loader.loaded) {
                        return Err(malformed(error.to_string()));
                    }
                    if refused.len() > newer::MAX_FOUND_BY_FAILING {
                        let most = newer::MAX_FOUND_BY_FAILING;
                        return Err(Error::Limit(format!(
                            "over {most} instructions have operands that are too new to read"
                        )));
                    }
                }
            }
        }
    }

    /// A length has to stand before its array, so this breaks the index and ends the module.
    pub(crate) fn assemble_with_sized_descriptor_arrays(mut self, count: u32) -> Result<Vec<u32>> {
        let bound = self.variables().filter(|&(id, _)| self.slot(id).is_some());
        let types = bound.map(|(id, _)| Ok(self.pointee(id)?.1)).collect::<Result<HashSet<Id>>>()?;
        let first = [self.uint_type(), self.uint(count)];
        for inst in &mut self.globals {
            if inst.op() == Op::TypeRuntimeArray && inst.result_id.is_some_and(|id| types.contains(&id)) {
                *inst = Instruction::new(
                    Op::TypeArray,
                    None,
                    inst.result_id,
                    vec![inst.id(0).operand(), first[1].operand()],
                );
            }
        }
        self.globals.sort_by_key(|inst| first.iter().position(|&id| inst.result_id == Some(id)).unwrap_or(first.len()));
        self.capabilities.retain(|inst| inst.operands[..] != [Capability::RuntimeDescriptorArray.into()]);
        // The capability that was dropped implied this one.
        if !self.declared_capabilities().any(|capability| capability == Capability::Shader) {
            self.capabilities.push(Instruction::new(Op::Capability, None, None, [Capability::Shader.into()]));
        }
        Ok(self.assemble())
    }

    pub(crate) fn assemble_without_debug_info(mut self) -> Vec<u32> {
        let is_debug_set = |import: &Instruction| import.text(0).is_some_and(|set| set.starts_with("NonSemantic."));
        let sets: HashSet<Id> =
            self.imports.extract_if(.., |import| is_debug_set(import)).filter_map(|import| import.result_id).collect();
        let is_kept = |inst: &Instruction| match inst.op() {
            Op::Line | Op::NoLine => false,
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR => !sets.contains(&inst.id(0)),
            _ => true,
        };
        self.extensions.retain(|inst| {
            !matches!(inst.text(0), Some("SPV_KHR_non_semantic_info" | "SPV_KHR_relaxed_extended_instruction"))
        });
        [&mut self.sources, &mut self.processes, &mut self.trailer].into_iter().for_each(Vec::clear);
        self.functions
            .iter_mut()
            .map(|function| &mut function.body)
            .chain([&mut self.globals])
            .for_each(|code| code.retain(is_kept));
        self.assemble()
    }

    pub fn assemble(&self) -> Vec<u32> {
        let version = u32::from_be_bytes([0, self.version.0, self.version.1, 0]);
        let mut words = vec![MAGIC_NUMBER, version, self.generator, self.bound, 0];
        let end = Instruction::new(Op::FunctionEnd, None, None, []);
        let sections = [
            &self.capabilities,
            &self.extensions,
            &self.imports,
            &self.memory_model,
            &self.entry_points,
            &self.execution_modes,
            &self.sources,
            &self.names,
            &self.processes,
            &self.annotations,
            &self.globals,
        ];
        let functions = self.functions.iter().flat_map(|function| {
            [&function.header].into_iter().chain(&function.parameters).chain(&function.body).chain([&end])
        });
        sections.into_iter().flatten().chain(functions).for_each(|inst| inst.assemble_into(&mut words));
        words.extend(&self.generated.words);
        self.trailer.iter().for_each(|inst| inst.assemble_into(&mut words));
        words
    }
}

/// A module in the form that rspirv can parse, and what it takes to restore the rest.
struct Readable<'a> {
    words: Vec<u32>,
    /// rspirv cannot parse an `OpSpecConstantOp` whose operation takes a list, so each is shown to it
    /// as the bare operation. These are the results to wrap again.
    specialized: HashSet<Id>,
    /// The instructions that are newer than rspirv, by their places. It is shown an `OpNop` for each.
    withheld: HashMap<usize, &'a [u32]>,
}

impl<'a> Readable<'a> {
    fn of(words: &'a [u32], refused: &HashSet<usize>) -> Result<Self> {
        let mut readable = Self {
            words: Vec::with_capacity(words.len()),
            specialized: HashSet::default(),
            withheld: HashMap::default(),
        };
        readable.words.extend(&words[..HEADER_WORDS]);
        let may_hold_newer = std::cell::LazyCell::new(|| newer::may_hold_any(words));
        let mut end = HEADER_WORDS;
        for (place, range) in instruction_ranges(words).enumerate() {
            end = range.end;
            let inst = &words[range];
            if refused.contains(&place) || (newer::is_plainly_newer(inst) && *may_hold_newer) {
                readable.withheld.insert(place, inst);
                readable.words.push(1 << 16 | Op::Nop as u32);
            } else {
                readable.push(inst)?;
            }
        }
        if end < words.len() {
            return Err(malformed(format!("the instruction at word {end} is cut short")));
        }
        Ok(readable)
    }

    fn push(&mut self, inst: &[u32]) -> Result<()> {
        let start = self.words.len();
        match inst {
            _ if inst[0] & 0xffff != Op::SpecConstantOp as u32 => self.words.extend(inst),
            [first, ty, id, op @ ..=0xffff, operands @ ..] if *op != Op::SpecConstantOp as u32 => {
                self.specialized.insert(Id(*id));
                self.words.extend([((first >> 16) - 1) << 16 | op, *ty, *id]);
                self.words.extend(operands);
            }
            _ => return Err(malformed("an OpSpecConstantOp has no operation")),
        }
        newer::forget_newer_language(&mut self.words[start..]);
        replace_what_is_not_utf8(&mut self.words[start..]);
        Ok(())
    }
}

/// Compilers copy comments and paths as they find them. Validators and drivers let that pass, and rspirv does not.
fn replace_what_is_not_utf8(instruction: &mut [u32]) {
    let text_start = match Op::from_u32(instruction[0] & 0xffff) {
        Some(Op::SourceContinued | Op::SourceExtension | Op::ModuleProcessed) => 1,
        Some(Op::String | Op::Name) => 2,
        Some(Op::MemberName) => 3,
        Some(Op::Source) => 4,
        _ => return,
    };
    let text = instruction.get_mut(text_start..).unwrap_or_default();
    let bytes = bytes_from_words(text);
    let mut mended = Vec::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        mended.extend(chunk.valid().bytes().chain(chunk.invalid().iter().map(|_| b'?')));
    }
    text.iter_mut().zip(mended.as_chunks().0).for_each(|(word, &bytes)| *word = u32::from_le_bytes(bytes));
}

struct Loader<'a> {
    module: Module,
    specialized: HashSet<Id>,
    withheld: HashMap<usize, &'a [u32]>,
    /// How many instructions have come.
    loaded: usize,
    open: Option<Function>,
    defined: ById<()>,
    error: Option<Error>,
}

impl Loader<'_> {
    fn place(&mut self, mut inst: Instruction) -> Result<()> {
        if let Some(id) = inst.result_id {
            if id == Id::NONE || id.0 >= self.module.bound || self.defined.get(id).is_some() {
                return Err(malformed(format!("%{id} is defined twice or lies outside the id bound")));
            }
            if self.specialized.contains(&id) {
                inst.operands.insert(0, Operand::LiteralSpecConstantOpInteger(inst.op()));
                inst = Instruction::new(Op::SpecConstantOp, inst.result_type, inst.result_id, inst.operands);
            }
            // This rules out cycles, so that walks over types end.
            if inst.op().is_type() && inst.op() != Op::TypePointer {
                self.require_defined_operands(&inst)?;
            }
            self.defined.insert(id, ());
        }
        self.module.note_result([inst.result_type, inst.result_id]);
        match (&mut self.open, inst.op()) {
            (Some(_), Op::FunctionEnd) => self.module.functions.extend(self.open.take()),
            (Some(function), Op::FunctionParameter) => function.parameters.push(inst),
            (Some(function), Op::Line | Op::NoLine) if function.body.is_empty() => {}
            (Some(function), _) => function.body.push(inst),
            (None, Op::Function) => {
                let id = inst.result_id.unwrap_or(Id::NONE);
                self.open = Some(Function { id, header: inst, parameters: vec![], body: vec![] });
            }
            (None, _) => self.place_global(inst)?,
        }
        Ok(())
    }

    fn require_defined_operands(&mut self, inst: &Instruction) -> Result<()> {
        let is_forward_pointer =
            |id: Id| self.module.globals.iter().any(|inst| inst.op() == Op::TypeForwardPointer && inst.id(0) == id);
        let mut undefined = inst.ids().filter(|&id| self.defined.get(id).is_none() && !is_forward_pointer(id));
        if self.module.unreadable.is_some() && !inst.ids().any(|id| Some(id) == inst.result_id) {
            // An unreadable instruction may have given it. Then nothing later may.
            undefined
                .collect::<Vec<_>>()
                .into_iter()
                .filter(|&id| id.0 < self.module.bound)
                .for_each(|id| self.defined.insert(id, ()));
            return Ok(());
        }
        undefined.next().map_or(Ok(()), |id| Err(malformed(format!("a type uses %{id} before it is defined"))))
    }

    fn place_global(&mut self, inst: Instruction) -> Result<()> {
        let module = &mut self.module;
        match inst.op() {
            Op::Capability => module.capabilities.push(inst),
            Op::Extension => module.extensions.push(inst),
            Op::ExtInstImport => module.imports.push(inst),
            Op::MemoryModel => module.memory_model.push(inst),
            Op::EntryPoint => module.entry_points.push(inst),
            Op::ExecutionMode | Op::ExecutionModeId => module.execution_modes.push(inst),
            Op::String | Op::Source | Op::SourceContinued | Op::SourceExtension => module.sources.push(inst),
            Op::Name | Op::MemberName => module.add_name(inst),
            Op::ModuleProcessed => module.processes.push(inst),
            Op::DecorationGroup | Op::GroupDecorate | Op::GroupMemberDecorate => module.apply_decoration_group(inst),
            op if op.is_annotation() => module.add_annotation(inst),
            // It may be a decoration, and keeps its place before the types either way.
            Op::Nop if module.globals.is_empty() => module.annotations.push(inst),
            _ if module.functions.is_empty() => module.add_global(inst),
            Op::Line | Op::NoLine => {}
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR => module.trailer.push(inst),
            op => return Err(malformed(format!("Op{op:?} stands outside any function"))),
        }
        Ok(())
    }
}

impl Consumer for Loader<'_> {
    fn initialize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn finalize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_header(&mut self, header: dr::ModuleHeader) -> ParseAction {
        self.module.version = header.version();
        ParseAction::Continue
    }

    fn consume_instruction(&mut self, inst: dr::Instruction) -> ParseAction {
        let inst = match self.withheld.get(&self.loaded) {
            Some(words) => {
                let inst = newer::partly_read(words);
                self.module.has_newer_parts = true;
                self.module.unreadable = self.module.unreadable.take().or_else(|| newer::obstacle(&inst));
                inst
            }
            None => {
                Instruction::new(inst.class.opcode, inst.result_type.map(Id), inst.result_id.map(Id), inst.operands)
            }
        };
        self.loaded += 1;
        self.error = self.place(inst).err();
        if self.error.is_some() { ParseAction::Stop } else { ParseAction::Continue }
    }
}
