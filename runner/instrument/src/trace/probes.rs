//! Which values are recorded, and how they are grouped for that.
//!
//! The values of a stretch of straight code are written together, as one *chunk* of rows of four words. Its first word
//! names the point at which the stretch starts, so the chunks also tell which way control went.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::program::{Action, Point, PointId, Program, Value};
use crate::evaluate::Kind;
use crate::ir::Id;
use crate::ir::spirv::{Op, StorageClass};

/// A larger value has no probe.
const MAX_VALUE_WORDS: usize = 64;
/// A chunk is closed once it has this many words, so that few values have to be kept for it.
const FULL_CHUNK_WORDS: usize = 32;

/// A probe gives a value a second use, which can keep a compiler from fusing or folding it, and so hide a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Density {
    /// Every value.
    Full,
    /// All but the intermediate results within an expression.
    Statements,
    /// Only what is read from or written to memory outside the invocation, and what the host cannot work out.
    Sparse,
}

#[derive(Clone, PartialEq)]
pub struct Probes {
    /// For each point.
    is_probed: Vec<bool>,
    /// For each point, the rows of the chunk that starts there, or 0.
    pub(crate) chunk_rows: Vec<u32>,
    pub(super) chunks: Vec<Chunk>,
    /// Whether their own arithmetic is spelt with other instructions.
    pub is_respelled: bool,
    pub layering: Layering,
}

/// How a draw reaches several layers. An invocation's layer is then a part of its id, where it has one.
#[derive(Clone, Copy, PartialEq)]
pub enum Layering {
    None,
    /// A shader chooses each primitive's.
    Chosen,
    /// Every stage runs for each view.
    Views,
}

#[derive(Clone, PartialEq)]
pub(super) struct Chunk {
    pub start: PointId,
    /// It is written before this point's instruction, and has the probed values up to there.
    pub end: PointId,
}

pub(super) fn words_in(value: &Value) -> Option<usize> {
    value.kinds.iter().map(|kind| kind.words()).sum::<Option<usize>>().filter(|&words| words <= MAX_VALUE_WORDS)
}

impl Point {
    pub(crate) fn can_be_probed(&self) -> bool {
        let has_value = match self.action {
            Action::Lanes | Action::Neighbours(_) => true,
            Action::Chain(_) => false,
            _ => self.id.is_some() && self.code != crate::evaluate::Code::Core(Op::Undef),
        };
        has_value && self.result.as_ref().and_then(words_in).is_some()
    }
}

impl Probes {
    /// Those of `density`, and `extra`. Without `has_quads`, no derivative has its operand's neighbours recorded.
    pub fn new(program: &Program, density: Density, extra: &BTreeSet<PointId>, has_quads: bool) -> Self {
        let users = users_by_value(program);
        let is_probed = |(number, point): (PointId, &Point)| {
            let users = point.id.and_then(|id| users.get(&id)).map_or(&[][..], Vec::as_slice);
            let is_wanted = match (&point.action, density) {
                (Action::Neighbours(_), _) => has_quads,
                (_, Density::Full) => true,
                _ if extra.contains(&number) || is_essential(program, point) => true,
                (_, Density::Statements) => !point.computes() || !matches!(users, [only] if only.computes()),
                (_, Density::Sparse) => users.iter().any(|user| user.stores() && reaches_outside(program, user)),
            };
            is_wanted && point.can_be_probed()
        };
        let is_probed = program.points.iter().enumerate().map(is_probed).collect();
        let mut probes = Self {
            is_probed,
            chunk_rows: vec![0; program.points.len()],
            chunks: Vec::new(),
            is_respelled: false,
            layering: Layering::None,
        };
        probes.form_chunks(program);
        probes
    }

    pub fn has(&self, point: PointId) -> bool {
        self.is_probed[point]
    }

    fn form_chunks(&mut self, program: &Program) {
        let (mut start, mut words) = (0, 0);
        for (number, point) in program.points.iter().enumerate() {
            let mut close = |start: PointId, words: usize| {
                let block = &program.blocks[program.points[start].block];
                if words > 0 || (block.is_marked && block.first_point == start) {
                    self.chunk_rows[start] = (1 + words).div_ceil(4) as u32;
                    self.chunks.push(Chunk { start, end: number });
                }
            };
            let can_follow_code =
                point.computes() && number > 0 && program.points[number - 1].instruction != point.instruction;
            if matches!(
                point.action,
                Action::Call { .. } | Action::Return | Action::Branch { .. } | Action::End | Action::Barrier
            ) {
                close(start, words);
                (start, words) = (number + 1, 0);
            } else if words >= FULL_CHUNK_WORDS && can_follow_code {
                close(start, words);
                (start, words) = (number, 0);
            }
            words += point.result.as_ref().filter(|_| self.is_probed[number]).and_then(words_in).unwrap_or(0);
        }
    }
}

fn users_by_value(program: &Program) -> HashMap<Id, Vec<&Point>> {
    let mut users = HashMap::<Id, Vec<&Point>>::default();
    for point in program.points.chunk_by(|a, b| a.instruction == b.instruction).filter_map(<[Point]>::last) {
        let code = program.instructions_from(point);
        let inst = code.iter().find(|inst| !inst.is_merge());
        inst.into_iter().flat_map(|inst| inst.ids()).for_each(|id| users.entry(id).or_default().push(point));
    }
    users
}

/// Whether a load or a store is of other memory than the invocation's variables.
fn reaches_outside(program: &Program, point: &Point) -> bool {
    let class = program.instructions_from(point).first().and_then(|inst| program.module.storage_class(inst.id(0)));
    !matches!(class, Some(StorageClass::Function | StorageClass::Private))
}

/// Whether the replay would lose its way without the value.
fn is_essential(program: &Program, point: &Point) -> bool {
    let has_floats = |value: &Value| value.kinds.iter().any(|kind| kind.is_float());
    match &point.action {
        Action::Lanes | Action::Atomic(_) | Action::Subgroup(_) => true,
        Action::Load(_) => reaches_outside(program, point),
        Action::Compute(operation) => {
            // An index may come of it. The trace of control tells what became of a comparison.
            let makes_integers = operation.result.iter().any(|kind| matches!(kind, Kind::Int { .. }));
            !operation.is_evaluated() || (makes_integers && point.operands.iter().any(has_floats))
        }
        _ => false,
    }
}
