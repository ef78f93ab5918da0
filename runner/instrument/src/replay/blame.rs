//! The first difference that reaches a value.

use std::cmp::Reverse;
use std::rc::Rc;

use super::world::Spot;
use crate::evaluate::{Expected, Kind, Number};
use crate::trace::{PointId, Port};

/// The position of a [`Hop`](super::Hop) in the history.
pub(crate) type HopId = u32;
pub(super) const NO_HOP: HopId = HopId::MAX;
/// In the place of a hop: nothing has set the scalar.
pub(super) const UNSET: HopId = HopId::MAX - 1;

/// One scalar of a value or of memory.
#[derive(Clone)]
pub(super) struct Cell {
    pub bits: u64,
    pub slack: f32,
    /// Its bits on the good side. If it has a blame and these are no other, they are not known.
    pub good: u64,
    /// What gave it its value.
    pub hop: HopId,
    pub blame: Option<Rc<Blame>>,
}

/// A blame, and the hop by which it has come.
#[derive(Clone)]
pub(super) struct Carrier {
    pub blame: Rc<Blame>,
    pub hop: HopId,
}

pub struct Blame {
    pub origin: Rc<Origin>,
    /// The operations since then that have made a small difference a large one, in order.
    pub amplifiers: Vec<Rc<Event>>,
}

pub struct Origin {
    pub reason: Reason,
    pub event: Event,
    /// The points that lead to it and had no probe. Any of those may be the one at fault.
    pub unprobed: Vec<PointId>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    /// Vulkan does not permit the result.
    Wrong { on_good_side: bool },
    /// Control has left a loop that nothing in it had ended.
    LoopCut { on_good_side: bool },
    /// It completes "the result is undefined for".
    Undefined(&'static str),
    /// Both results are permitted.
    Permitted,
    /// The results differ for equal operands, and the host cannot say what is right.
    Unjudged,
    /// It depends on the order in which invocations run, or on how they make up subgroups.
    Scheduling,
    /// Workgroup memory does not hold what was last stored in it before a barrier.
    SharedLoad,
    /// The two sides' compilers have made different code of the line.
    Compilers,
    /// It was loaded from here.
    Memory(Spot),
    /// It came from the stage before.
    Input(Port),
    /// It came from another pixel of the quad.
    Neighbour,
}

/// One execution of a point, for one scalar of its result.
pub struct Event {
    pub point: PointId,
    pub lane: usize,
    /// The calls and the loops around it, the outermost first.
    pub frames: Vec<Frame>,
    /// The scalars of each operand that the result depends on, on the bad side and on the good.
    pub operands: Vec<Vec<[Number; 2]>>,
    pub bad: Number,
    pub good: Option<Number>,
    pub expected: Expected,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Frame {
    /// A call, or the first point of a loop's header.
    pub point: PointId,
    /// For a loop, its turn, counted from 1.
    pub turn: Option<u32>,
}

impl Cell {
    pub fn of(Number { bits, slack, .. }: Number) -> Self {
        Self { bits, slack, good: bits, hop: NO_HOP, blame: None }
    }

    pub fn unknown() -> Self {
        Self::of(Number::unknown(Kind::Opaque))
    }

    pub fn unset() -> Self {
        Self { hop: UNSET, ..Self::unknown() }
    }

    pub fn number(&self, kind: Kind) -> Number {
        Number { kind, bits: self.bits, slack: self.slack }
    }

    pub fn good_number(&self, kind: Kind) -> Number {
        Number { bits: self.good, ..self.number(kind) }
    }

    pub fn cause(&self) -> Option<Carrier> {
        Some(Carrier { blame: self.blame.clone()?, hop: self.hop })
    }
}

impl Reason {
    /// Whether it is a fault for certain: of a driver, a compiler or the shader.
    pub fn is_a_fault(self) -> bool {
        matches!(self, Self::Wrong { .. } | Self::LoopCut { .. } | Self::Undefined(_) | Self::Compilers)
    }

    pub(super) fn is_harmless(self) -> bool {
        matches!(self, Self::Permitted | Self::Unjudged | Self::Scheduling | Self::Neighbour)
    }
}

impl Carrier {
    pub fn reason(&self) -> Reason {
        self.blame.origin.reason
    }

    /// Greatest for a fault, and least for a difference that is harmless.
    pub fn gravity(&self) -> (bool, bool) {
        (self.reason().is_a_fault(), !self.reason().is_harmless())
    }

    /// The first of `causes` that is a fault, or else the first that is not harmless, or else the first.
    pub fn gravest(causes: impl IntoIterator<Item = Option<Self>>) -> Option<Self> {
        causes.into_iter().flatten().min_by_key(|cause| Reverse(cause.gravity()))
    }
}
