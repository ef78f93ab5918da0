//! A text made of parts of files, with the way back to them.

use std::collections::HashMap;
use std::rc::Rc;

use shadecheck_instrument::Location;
use shadecheck_instrument::ir::spirv::Op;
use shadecheck_instrument::ir::{Instruction, Module};

use crate::base::{Source, Span};

#[derive(Clone, Debug, Default)]
pub(crate) struct Stitched {
    pub text: String,
    pieces: Vec<Piece>,
}

/// One of the user's files.
#[derive(Debug)]
pub(crate) struct File {
    /// As debug information has it.
    pub name: String,
    pub source: Rc<Source>,
    line_starts: Vec<usize>,
}

#[derive(Clone, Debug)]
struct Piece {
    start: usize,
    /// A file and an offset there. None for text that is ours.
    origin: Option<(Rc<File>, usize)>,
    /// Otherwise all of it stands for what is at that offset, as a macro's value does.
    is_a_copy: bool,
}

fn line_starts(text: &str) -> Vec<usize> {
    [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect()
}

impl File {
    pub fn new(name: impl Into<String>, source: Rc<Source>) -> Rc<Self> {
        Rc::new(Self { name: name.into(), line_starts: line_starts(&source.text), source })
    }

    /// A file on disk, under a name that leads to it from any folder.
    pub fn read(path: &std::path::Path) -> std::io::Result<Rc<Self>> {
        let name = std::path::absolute(path)?.to_string_lossy().into_owned();
        Ok(Self::new(name, Rc::new(Source { path: crate::base::shortened(path), ..Source::read(path)? })))
    }

    /// Where a line, counted from 1, starts.
    pub fn line_start(&self, line: usize) -> Option<usize> {
        self.line_starts.get(line.checked_sub(1)?).copied()
    }

    pub fn location(&self, offset: usize) -> Location {
        let line = self.line_starts.partition_point(|&start| start <= offset);
        Location {
            file: self.name.clone(),
            line: line as u32,
            column: (offset - self.line_starts[line - 1] + 1) as u32,
        }
    }
}

impl Stitched {
    pub fn copy(&mut self, file: &Rc<File>, span: Span) {
        self.push(Some((file.clone(), span.start)), true, &file.source.text[span]);
    }

    /// Adds `text` in the place of what `file` has at `offset`.
    pub fn substitute(&mut self, file: &Rc<File>, offset: usize, text: &str) {
        self.push(Some((file.clone(), offset)), false, text);
    }

    pub fn add_own(&mut self, text: &str) {
        self.push(None, false, text);
    }

    /// Only these spans of the text, each on lines of its own.
    pub fn parts(&self, spans: &[Span]) -> Self {
        let mut parts = Self::default();
        for span in spans {
            let [first, end] =
                [span.start + 1, span.end].map(|at| self.pieces.partition_point(|piece| piece.start < at));
            for position in first.saturating_sub(1)..end {
                let start = self.pieces[position].start.max(span.start);
                let end = self.pieces.get(position + 1).map_or(span.end, |next| next.start.min(span.end));
                let origin = self.origin_of(start).map(|(file, offset)| (file.clone(), offset));
                parts.push(origin, self.pieces[position].is_a_copy, &self.text[start..end]);
            }
            parts.add_own("\n");
        }
        parts
    }

    fn push(&mut self, origin: Option<(Rc<File>, usize)>, is_a_copy: bool, text: &str) {
        self.pieces.push(Piece { start: self.text.len(), origin, is_a_copy });
        self.text.push_str(text);
    }

    fn origin_of(&self, offset: usize) -> Option<(&Rc<File>, usize)> {
        let piece = self.pieces[..self.pieces.partition_point(|piece| piece.start <= offset)].last()?;
        let (file, start) = piece.origin.as_ref()?;
        Some((file, start + if piece.is_a_copy { offset - piece.start } else { 0 }))
    }

    /// The file in which `span` starts, and the span there.
    pub fn origin(&self, span: &Span) -> Option<(&File, Span)> {
        let (file, start) = self.origin_of(span.start)?;
        let last =
            self.origin_of(span.end.saturating_sub(1)).filter(|&(its, last)| Rc::ptr_eq(its, file) && last >= start);
        let end = last.map_or(start, |(_, last)| last);
        // The last byte may stand for a whole word.
        let rest_of_word = file
            .source
            .text
            .get(end..)
            .and_then(|rest| rest.find(|letter: char| !letter.is_alphanumeric() && letter != '_'));
        Some((file, start..end + rest_of_word.unwrap_or(0).max(1)))
    }

    /// Makes the lines of a module that was compiled from this text those of the user's files.
    pub fn relocate(&self, module: &mut Module) {
        let starts = line_starts(&self.text);
        let mut strings = HashMap::new();
        let mut functions = std::mem::take(&mut module.functions);
        for inst in functions.iter_mut().flat_map(|function| &mut function.body).filter(|inst| inst.op() == Op::Line) {
            let [line, column] = [1, 2].map(|operand| inst.literal(operand).unwrap_or(1).saturating_sub(1) as usize);
            let origin = starts.get(line).and_then(|start| self.origin_of(start + column));
            *inst = match origin.map(|(file, offset)| file.location(offset)) {
                None => Instruction::new(Op::NoLine, None, None, Vec::new()),
                Some(Location { file, line, column }) => {
                    let string = *strings.entry(file).or_insert_with_key(|file| {
                        let id = module.fresh_id();
                        module
                            .sources
                            .insert(0, Instruction::new(Op::String, None, Some(id), vec![file.as_str().into()]));
                        id
                    });
                    Instruction::new(Op::Line, None, None, vec![string.operand(), line.into(), column.into()])
                }
            };
        }
        module.functions = functions;
        // It holds the stitched text, which the lines are no longer of.
        module.sources.retain(|inst| !matches!(inst.op(), Op::Source | Op::SourceContinued));
    }
}
