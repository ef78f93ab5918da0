//! Source locations and source text, from `OpLine` and from non-semantic debug information.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::spirv::Op;
use super::{Id, Instruction, Module};
use crate::model::Location;

/// Its version follows.
const DEBUG_INFO: &str = "NonSemantic.Shader.DebugInfo.";
/// Their numbers among the tools that write SPIR-V.
const GLSLANG: u32 = 8;
const SLANGC: u32 = 40;
const NAGA: u32 = 28;
const DEBUG_SOURCE: u32 = 35;
const DEBUG_SOURCE_CONTINUED: u32 = 102;
const DEBUG_LINE: u32 = 103;
const DEBUG_NO_LINE: u32 = 104;

/// Follows a function's instructions and knows the line of the latest.
pub(crate) struct LineTracker {
    strings: HashMap<Id, String>,
    current: Option<Line>,
    latest: Option<Line>,
    /// The line of the block before. An older glslang does not repeat one that goes on, as after `?:`.
    carried: Option<Line>,
}

#[derive(Clone, Copy)]
struct Line {
    /// The string that names the file.
    file: Id,
    line: u32,
    column: u32,
}

impl LineTracker {
    pub fn new(module: &Module) -> Self {
        let strings = module.strings().map(|(id, text)| (id, text.to_owned())).collect();
        Self { strings, current: None, latest: None, carried: None }
    }

    pub fn advance(&mut self, module: &Module, inst: &Instruction) {
        let constant = |operand| module.value(inst.id(operand)).unwrap_or(0) as u32;
        let literal = |operand| inst.literal(operand).unwrap_or(0);
        let only_joins_blocks =
            matches!(inst.op(), Op::Branch | Op::LoopMerge | Op::SelectionMerge | Op::Return | Op::Unreachable);
        if module.is_line_marker(inst) {
            self.carried = None;
        } else if inst.op() == Op::Label && module.generator >> 16 == GLSLANG {
            self.carried = self.current.or(self.carried);
        }
        self.current = match (inst.op(), module.debug_instruction(inst)) {
            // A line ends with its block: the block before it in the file may be unrelated.
            (Op::Label | Op::NoLine, _) | (_, Some(DEBUG_NO_LINE)) => None,
            (Op::Line, _) => Some(Line { file: inst.id(0), line: literal(1), column: literal(2) }),
            (_, Some(DEBUG_LINE)) => module.global(inst.id(2)).map(|source| Line {
                file: source.id(2),
                line: constant(3),
                column: constant(5),
            }),
            _ if only_joins_blocks => self.current,
            _ => self.current.or(self.carried),
        };
        self.latest = self.current.or(self.latest);
    }

    /// Forgets the last function's lines.
    pub fn restart(&mut self) {
        self.current = None;
        self.latest = None;
        self.carried = None;
    }

    pub fn location(&self) -> Option<Location> {
        self.resolve(self.current)
    }

    /// The same, or else the last line before it. Compilers give none to some control flow.
    pub fn latest_location(&self) -> Option<Location> {
        self.resolve(self.latest)
    }

    fn resolve(&self, place: Option<Line>) -> Option<Location> {
        let Line { file, line, column } = place.filter(|place| place.line > 0)?;
        Some(Location { file: self.strings.get(&file)?.clone(), line, column })
    }
}

impl Module {
    /// It writes its number where the other tools have their version.
    pub(crate) fn is_made_by_naga(&self) -> bool {
        [self.generator, self.generator >> 16].contains(&NAGA)
    }

    pub fn is_made_by_slangc(&self) -> bool {
        self.generator >> 16 == SLANGC
    }

    fn strings(&self) -> impl Iterator<Item = (Id, &str)> {
        self.sources.iter().filter_map(|inst| Some((inst.result_id?, inst.text(0)?)))
    }

    pub(crate) fn string(&self, id: Id) -> Option<&str> {
        self.strings().find(|&(own, _)| own == id).map(|(_, text)| text)
    }

    fn debug_instruction(&self, inst: &Instruction) -> Option<u32> {
        self.instruction_set(inst).filter(|set| set.starts_with(DEBUG_INFO)).and_then(|_| inst.literal(1))
    }

    pub(crate) fn is_line_marker(&self, inst: &Instruction) -> bool {
        matches!(inst.op(), Op::Line | Op::NoLine)
            || matches!(self.debug_instruction(inst), Some(DEBUG_LINE | DEBUG_NO_LINE))
    }

    pub fn has_lines(&self) -> bool {
        self.functions.iter().flat_map(|function| &function.body).any(|inst| self.is_line_marker(inst))
    }

    /// The source texts that the compiler embedded, by file name.
    pub fn embedded_sources(&self) -> BTreeMap<String, String> {
        let strings: HashMap<Id, &str> = self.strings().collect();
        let string = |id: Id| strings.get(&id).copied();
        let mut texts: Vec<(&str, String)> = Vec::new();
        for inst in self.sources.iter().chain(&self.globals) {
            let (file, text) = match (inst.op(), self.debug_instruction(inst)) {
                (Op::Source, _) => (string(inst.id(2)), inst.text(3)),
                (Op::SourceContinued, _) => (None, inst.text(0)),
                (_, Some(DEBUG_SOURCE)) => (string(inst.id(2)), string(inst.id(3))),
                (_, Some(DEBUG_SOURCE_CONTINUED)) => (None, string(inst.id(2))),
                _ => continue,
            };
            match (file, text, texts.last_mut()) {
                (Some(file), Some(text), _) => texts.push((file, with_skipped_lines(without_glslang_preamble(text)))),
                (None, Some(text), Some((_, begun))) => begun.push_str(text),
                _ => {}
            }
        }
        texts.into_iter().filter(|(_, text)| !text.is_empty()).map(|(file, text)| (file.to_owned(), text)).collect()
    }
}

/// An excerpt starts with a `#line`, and has one before each further run of lines.
fn with_skipped_lines(text: &str) -> String {
    const MAX_LINE: usize = 1 << 20;
    let announced = |line: &str| line.strip_prefix("#line ")?.parse::<usize>().ok().filter(|&at| at <= MAX_LINE);
    if text.lines().next().and_then(announced).is_none() {
        return text.to_owned();
    }
    let mut lines = Vec::new();
    for line in text.split('\n') {
        match announced(line).filter(|&at| at > lines.len()) {
            Some(at) => lines.resize(at - 1, ""),
            None => lines.push(line),
        }
    }
    lines.join("\n")
}

/// For SPIR-V 1.0 glslang lists its options above the text, where they would shift every line.
pub fn without_glslang_preamble(text: &str) -> &str {
    match text.split_once("#line 1\n") {
        Some((preamble, source)) if preamble.starts_with("// OpModuleProcessed") => source,
        _ => text,
    }
}
