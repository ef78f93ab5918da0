//! One entry point as the host replays it: flat code, whose values are rows of scalars.

use std::rc::Rc;

use smallvec::SmallVec;

use crate::evaluate::{Code, Kind, Operation};
use crate::ir::spirv::BuiltIn;
use crate::ir::{EntryPoint, Id, Module};
use crate::model::{Location, Slot};

/// A position in [`Program::points`]. But for a loop's back edge and a call, control only goes to greater ones.
pub type PointId = usize;

pub struct Program {
    pub(crate) module: Module,
    pub(crate) entry: EntryPoint,
    pub points: Vec<Point>,
    pub(crate) blocks: Vec<Block>,
    /// The entry point's first.
    pub(crate) first_block: usize,
    pub(crate) constants: Vec<Constant>,
    pub variables: Vec<Variable>,
    /// The scalars that each invocation has for its variables and values, and those that a workgroup shares.
    pub(crate) own_scalars: usize,
    pub(crate) shared_scalars: usize,
    /// A workgroup's or a patch's invocations along each axis, or one invocation.
    pub workgroup_size: [u32; 3],
}

/// One instruction of the shader, or a part of one.
pub struct Point {
    pub code: Code,
    pub location: Option<Rc<Location>>,
    pub(crate) action: Action,
    pub(crate) result: Option<Value>,
    pub(crate) operands: SmallVec<[Value; 2]>,
    /// Absent if the module has no id for the result.
    pub(crate) id: Option<Id>,
    pub(crate) is_relaxed: bool,
    /// For a read of an image, the operand that is added to its coordinate.
    pub(crate) texel_offset: Option<usize>,
    pub(crate) block: usize,
    /// The instruction's function, and its position there.
    pub(crate) instruction: (Id, usize),
}

/// A row of scalars: among the constants, or among an invocation's own.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Value {
    pub start: usize,
    pub is_constant: bool,
    pub kinds: Rc<[Kind]>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Constant {
    Bits(u64),
    Undefined,
    /// The host cannot work it out.
    Unknown,
}

pub(crate) enum Action {
    /// For each scalar of the result, an operand and one of its scalars.
    Move(Vec<(usize, usize)>),
    Compute(Operation),
    /// The same, once the other lanes of the subgroup have come here.
    Subgroup(Operation),
    /// Tells which lanes of the subgroup are active.
    Lanes,
    /// Gives this value, which is also its operand, as each pixel of the quad has it.
    Neighbours(Id),
    Chain(Chain),
    Load(Access),
    /// The last operand is the value.
    Store(Access),
    Atomic(Access),
    /// Gives a variable its initializer, or no value.
    Declare(usize),
    /// The result goes to the operand of the next point.
    Call {
        block: usize,
        parameters: Vec<Value>,
    },
    Return,
    /// Goes to the case that the first operand selects, or else to the last block.
    Branch {
        cases: Vec<u64>,
        blocks: Vec<usize>,
        /// Where a selection's branches meet.
        merge: Option<usize>,
    },
    /// The invocation ends, or from here on is only a helper.
    End,
    /// A geometry stage hands its outputs on.
    Emit,
    /// That of a subgroup has its lanes as an operand.
    Barrier,
}

/// How a pointer is made from the first operand. Offsets are in bytes where memory has a layout, and elsewhere in scalars.
#[derive(Default)]
pub(crate) struct Chain {
    pub offset: u64,
    pub links: Vec<Link>,
}

/// An index that is not known beforehand.
pub(crate) struct Link {
    pub index: Id,
    /// Absent if it picks a descriptor.
    pub stride: Option<u64>,
    pub length: Option<u64>,
}

pub(crate) struct Access {
    pub target: Target,
    /// From the pointer to each scalar.
    pub offsets: Vec<u64>,
    /// Present for a cooperative matrix, whose stride is the second operand. `offsets` are then those within one row or column.
    pub matrix: Option<MatrixLines>,
}

/// The rows or the columns of a cooperative matrix, as they lie in memory.
#[derive(Clone, Copy)]
pub(crate) struct MatrixLines {
    pub count: u64,
    /// The offset between two lines for a stride of 1.
    pub stride_unit: u64,
    pub element: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Target {
    /// The first operand is a [`Pointer`].
    Variable,
    /// It is an address.
    Address,
    /// It is an image, and the second is a coordinate.
    Texel,
}

pub(crate) struct Block {
    pub first_point: PointId,
    /// What is set on coming from each block. A phi then only moves that to its result.
    pub copies: Vec<(usize, Value, Value)>,
    /// Present for a loop's header: its merge block, and its line.
    pub heads_loop: Option<(usize, Option<Rc<Location>>)>,
    /// Whether a trace has to tell that it was entered.
    pub is_marked: bool,
}

pub struct Variable {
    pub name: Option<String>,
    pub space: Space,
    pub(crate) id: Id,
    /// Where its scalars are, unless it is a resource.
    pub(crate) value: Value,
    pub(crate) initializer: Option<Value>,
    /// For an input or an output, what each scalar is. One with an element for each vertex has them once for all.
    pub(crate) ports: Vec<Port>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Own,
    Shared,
    /// Memory that the host does not follow, so only a probe tells what it holds: inputs, and blocks that overlap.
    Given,
    Push,
    Resource(Slot),
}

/// One scalar that passes between two stages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Port {
    Location { location: u32, component: u32 },
    BuiltIn { which: BuiltIn, component: u32 },
    Payload(usize),
}

/// A pointer into a variable, or an image. It is held in the bits of one scalar.
#[derive(Clone, Copy, Default)]
pub(crate) struct Pointer {
    pub variable: usize,
    pub descriptor: u64,
    pub offset: u64,
    /// Whether an index was out of range.
    pub is_outside: bool,
}

impl Pointer {
    pub const MAX_VARIABLES: usize = 1 << 16;
    const MAX_DESCRIPTOR: u64 = (1 << 15) - 1;

    pub fn bits(self) -> u64 {
        let is_outside = self.is_outside || self.offset > u32::MAX.into() || self.descriptor > Self::MAX_DESCRIPTOR;
        let place = (self.descriptor & Self::MAX_DESCRIPTOR) << 33 | self.offset & u64::from(u32::MAX);
        (self.variable as u64) << 48 | u64::from(is_outside) << 32 | place
    }

    pub fn of(bits: u64) -> Self {
        Self {
            variable: (bits >> 48) as usize,
            descriptor: bits >> 33 & Self::MAX_DESCRIPTOR,
            offset: bits & u64::from(u32::MAX),
            is_outside: bits >> 32 & 1 == 1,
        }
    }
}

impl Variable {
    pub(crate) fn port(&self, offset: u64) -> Option<Port> {
        self.ports.get((offset as usize).checked_rem(self.ports.len())?).copied()
    }
}

impl Point {
    /// Whether it works a value out, and does not only move one.
    pub fn computes(&self) -> bool {
        matches!(self.action, Action::Compute(_) | Action::Subgroup(_))
    }

    /// Whether it computes something that the host cannot.
    pub fn is_beyond_the_host(&self) -> bool {
        matches!(&self.action, Action::Compute(operation) | Action::Subgroup(operation) if !operation.is_evaluated())
            || self.is_atomic()
    }

    /// Whether it reads and changes memory at once.
    pub fn is_atomic(&self) -> bool {
        matches!(self.action, Action::Atomic(_))
    }

    pub fn stores(&self) -> bool {
        matches!(self.action, Action::Store(_) | Action::Atomic(_))
    }

    pub fn loads(&self) -> bool {
        matches!(self.action, Action::Load(_))
    }

    pub fn branches(&self) -> bool {
        matches!(self.action, Action::Branch { .. })
    }
}

impl Program {
    /// Its module, with no probes.
    pub fn words(&self) -> Vec<u32> {
        self.module.assemble()
    }

    pub fn lanes(&self) -> usize {
        self.workgroup_size.iter().map(|&side| side as usize).product()
    }

    /// Whether an invocation's values can depend on those of the others in its workgroup.
    pub fn lanes_interact(&self) -> bool {
        self.shared_scalars > 0 || self.points.iter().any(|point| matches!(point.action, Action::Lanes))
    }

    /// Whether the traces of both can be replayed in step.
    pub fn is_like(&self, other: &Self) -> bool {
        let is_same = |(own, its): (&Point, &Point)| {
            (own.code, &own.result, &own.operands) == (its.code, &its.result, &its.operands)
        };
        self.workgroup_size == other.workgroup_size
            && self.constants == other.constants
            && self.points.len() == other.points.len()
            && self.points.iter().zip(&other.points).all(is_same)
    }

    /// The line of the loop whose header starts at `header`.
    pub fn loop_location(&self, header: PointId) -> Option<&Rc<Location>> {
        self.blocks[self.points[header].block].heads_loop.as_ref()?.1.as_ref()
    }
}
