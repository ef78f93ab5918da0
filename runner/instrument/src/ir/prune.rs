//! Taking out of a module what nothing in it needs, for a person who has to read it.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::spirv::{Decoration, Op, SourceLanguage, StorageClass};
use super::{Id, Instruction, Module, Operand, reach};

/// A string is at most 65,535 words long, less the rest of its instruction.
const MAX_TEXT_BYTES: usize = 250_000;

impl Module {
    /// Without the functions, declarations, names and lines that no entry point needs. This breaks the index and ends the module.
    pub fn assemble_pruned(mut self) -> Vec<u32> {
        let reached: HashSet<Id> =
            self.reachable(self.entries().map(|entry| entry.function)).iter().map(|function| function.id).collect();
        self.functions.retain(|function| reached.contains(&function.id));
        self.functions.iter_mut().for_each(|function| drop_idle_lines(&mut function.body));
        self.keep_only_cited_source_lines();

        let needed = self.needed_ids();
        let keeps_its_name =
            |id: Id| self.global(id).is_some_and(|inst| inst.is_variable() || inst.op() == Op::TypeStruct);
        let named: HashSet<Id> = needed.iter().copied().filter(|&id| keeps_its_name(id)).collect();
        self.names.retain(|inst| named.contains(&inst.id(0)) && inst.text(inst.operands.len() - 1) != Some(""));
        self.annotations.retain(|inst| needed.contains(&inst.id(0)));
        let is_needed = |inst: &Instruction| match inst.op() {
            Op::Line | Op::NoLine => false,
            Op::TypeForwardPointer => needed.contains(&inst.id(0)),
            _ => inst.result_id.is_none_or(|id| needed.contains(&id)),
        };
        [&mut self.globals, &mut self.imports, &mut self.sources].into_iter().for_each(|all| all.retain(is_needed));
        for entry in &mut self.entry_points {
            entry.operands.retain(|operand| Id::of(operand).is_none_or(|id| needed.contains(&id)));
        }
        self.assemble()
    }

    /// Drops what [`Self::assemble_pruned`] keeps even if no code uses it: outputs, the workgroup's size, and debug information.
    pub(crate) fn drop_interfaces(&mut self) {
        let standing: HashSet<Id> =
            self.globals.iter().filter(|inst| self.stands_alone(inst)).filter_map(|inst| inst.result_id).collect();
        self.forget(&standing);
        self.trailer.clear();
        // Its place stays, so that the index holds.
        for inst in self.globals.iter_mut().filter(|inst| inst.result_id.is_some_and(|id| standing.contains(&id))) {
            *inst = Instruction::new(Op::NoLine, None, None, []);
        }
    }

    fn stands_alone(&self, inst: &Instruction) -> bool {
        match inst.result_id {
            Some(id) if inst.is_variable() => self.storage_class(id) == Some(StorageClass::Output),
            Some(id) => inst.op() == Op::ExtInst || self.decoration(id, None, Decoration::BuiltIn).is_some(),
            None => false,
        }
    }

    /// Calls `keeps` on each name, decoration, capability, extension and execution mode, and drops those that it refuses.
    pub(crate) fn retain_declarations(&mut self, mut keeps: impl FnMut(&Instruction) -> bool) {
        let Self { capabilities, extensions, execution_modes, names, annotations, .. } = self;
        [capabilities, extensions, execution_modes, names].into_iter().for_each(|all| all.retain(&mut keeps));
        let kept: Vec<Instruction> = std::mem::take(annotations).into_iter().filter(keeps).collect();
        self.index.annotations.clear();
        kept.into_iter().for_each(|inst| self.add_annotation(inst));
    }

    fn needed_ids(&self) -> HashSet<Id> {
        let mentions =
            |inst: &Instruction| inst.ids().chain(inst.result_type).chain(inst.result_id).collect::<Vec<_>>();
        let code = self.functions.iter().flat_map(|it| [&it.header].into_iter().chain(&it.parameters).chain(&it.body));
        let sources = self.sources.iter().filter(|inst| inst.op() == Op::Source);
        let roots = code.chain(&self.execution_modes).chain(&self.trailer).chain(sources);
        let named = roots.chain(self.globals.iter().filter(|inst| self.stands_alone(inst))).flat_map(mentions);
        reach(named, |id| self.global(id).into_iter().chain(self.annotations_of(id)).flat_map(mentions))
    }

    /// Each embedded text keeps only the lines that instructions name, each run of them after a `#line`, and one that none names goes.
    /// So does the list of the compiler's options.
    pub fn keep_only_cited_source_lines(&mut self) {
        let mut cited = HashMap::<Id, BTreeSet<u32>>::default();
        for line in self.functions.iter().flat_map(|function| &function.body).filter(|inst| inst.op() == Op::Line) {
            cited.entry(line.id(0)).or_default().extend(line.literal(1));
        }
        let texts = self.embedded_sources();
        let excerpt = |file: Id| {
            let (lines, text) = (cited.get(&file)?, texts.get(self.string(file)?)?);
            let shown = (1..).zip(text.lines()).filter(|(at, _)| lines.contains(at)).map(|(at, line)| {
                if lines.contains(&(at - 1)) && at > 1 { format!("{line}\n") } else { format!("#line {at}\n{line}\n") }
            });
            Some(shown.collect::<String>()).filter(|text| (1..MAX_TEXT_BYTES).contains(&text.len()))
        };
        let mut sources = Vec::new();
        for inst in &self.sources {
            match (inst.op(), excerpt(inst.id(2))) {
                (Op::String, _) => sources.push(inst.clone()),
                (Op::Source, Some(text)) => {
                    let operands = inst.operands[..3].iter().cloned().chain([Operand::LiteralString(text)]);
                    sources.push(Instruction::new(Op::Source, None, None, operands));
                }
                _ => {}
            }
        }
        // What a module is written in decides what is a fault in it.
        let language = self.sources.iter().find(|inst| inst.op() == Op::Source);
        let language = language.filter(|inst| inst.operands[0] != SourceLanguage::Unknown.into());
        if let Some(language) = language.filter(|_| sources.iter().all(|inst| inst.op() != Op::Source)) {
            sources.push(Instruction::new(Op::Source, None, None, language.operands[..2].to_vec()));
        }
        self.sources = sources;
        self.processes.clear();
    }
}

/// Drops each line that is in force already, or that covers only variables and the ends of blocks.
fn drop_idle_lines(body: &mut Vec<Instruction>) {
    let (mut in_force, mut pending) = (None, None);
    for inst in std::mem::take(body) {
        match inst.op() {
            Op::Line | Op::NoLine => {
                pending = Some(inst);
                continue;
            }
            Op::Label => (in_force, pending) = (None, None),
            Op::Variable | Op::Branch | Op::Return | Op::Unreachable => {}
            // Nothing may stand between a merge and its branch.
            _ if body.last().is_some_and(Instruction::is_merge) => {}
            _ => {
                let place = |line: &Instruction| line.literal(1).map(|number| (line.id(0), number));
                if let Some(line) = pending.take().filter(|line| place(line) != in_force) {
                    in_force = place(&line);
                    body.push(line);
                }
            }
        }
        body.push(inst);
    }
}
