//! Executing one side's points. A value with a probe is taken from the trace and judged, and any other is worked out.

use std::ops::Range;
use std::rc::Rc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::blame::{Cell, Frame, UNSET};
use super::lane::{Lane, Way};
use super::stream::{Halt, Stream};
use super::world::{Content, Place, Spot, World};
use crate::evaluate::subgroups::{PEERS, VALUE};
use crate::evaluate::{Code, Expected, Kind, Number, Operation, Precision};
use crate::ir::spirv::Op;
use crate::model::Slot;
use crate::trace::{Access, Action, Chain, Constant, Point, Pointer, Probes, Program, Space, Target, Value};

/// A compiler may fuse or rearrange operations, so that a later one sees a value which is this far from what a probe saw.
const REARRANGED_ULPS: f64 = 4.0;

pub(super) struct Machine<'a> {
    pub program: &'a Program,
    pub probes: &'a Probes,
    pub world: &'a dyn World,
    pub lanes: Vec<Lane>,
    pub shared: Vec<Cell>,
    /// What the lanes have stored in resources.
    pub outside: HashMap<Spot, Cell>,
    /// For a subgroup operation, each lane's operand.
    pub peers: Rc<[Cell]>,
    pub latest: Executed,
    constants: Vec<Cell>,
    stream: Stream<'a>,
}

/// What the latest point has done.
#[derive(Default)]
pub(super) struct Executed {
    /// One for each scalar of its result.
    pub judged: Vec<Judged>,
    /// The operands that those depend on, each with one of its scalars.
    pub reads: Vec<(usize, usize)>,
    /// One for each scalar that it has accessed.
    pub places: Vec<Place>,
    pub went_against_its_condition: bool,
    pub has_cut_a_loop: bool,
}

pub(super) struct Judged {
    pub expected: Expected,
    pub is_wrong: bool,
    pub reads: Range<usize>,
}

impl<'a> Machine<'a> {
    pub fn new(
        (program, probes): (&'a Program, &'a Probes),
        world: &'a dyn World,
        stream: Stream<'a>,
        lanes: Range<usize>,
        zeroes_shared_memory: bool,
    ) -> Result<Self, Halt> {
        let constant = |constant: &Constant| match *constant {
            Constant::Bits(bits) => Cell::of(Number::new(Kind::Opaque, bits)),
            Constant::Undefined => Cell::unset(),
            Constant::Unknown => Cell::unknown(),
        };
        let constants: Vec<Cell> = program.constants.iter().map(constant).collect();
        let first = if zeroes_shared_memory { constant(&Constant::Bits(0)) } else { Cell::unset() };
        let (mut own, mut shared) = (vec![Cell::unset(); program.own_scalars], vec![first; program.shared_scalars]);
        for (variable, initializer) in program.variables.iter().filter_map(|it| Some((it, it.initializer.as_ref()?))) {
            let memory = if variable.space == Space::Shared { &mut shared } else { &mut own };
            if initializer.is_constant && variable.space != Space::Given {
                memory[range_of(&variable.value)].clone_from_slice(&constants[range_of(initializer)]);
            }
        }
        let lanes = lanes.map(|number| Lane::new(number, own.clone())).collect();
        let (outside, peers, latest) = Default::default();
        let mut machine = Self { program, probes, world, lanes, shared, outside, peers, latest, constants, stream };
        (0..machine.lanes.len()).try_for_each(|lane| machine.enter(lane, program.first_block, None))?;
        Ok(machine)
    }

    pub fn next_point(&self, lane: usize) -> &'a Point {
        &self.program.points[self.lanes[lane].point]
    }

    pub fn cells(&self, lane: usize, value: &Value) -> &[Cell] {
        &(if value.is_constant { &self.constants } else { &self.lanes[lane].cells })[range_of(value)]
    }

    /// A scalar of an operand of `point`, and its kind. Absent if it is of a lane that is not known.
    pub fn operand(&self, lane: usize, point: &Point, (operand, index): (usize, usize)) -> (Option<&Cell>, Kind) {
        match point.operands.get(if operand == PEERS { VALUE } else { operand }) {
            Some(value) if operand == PEERS => (self.peers.get(index), value.kinds[index % value.kinds.len()]),
            Some(value) => {
                (self.cells(lane, value).get(index), value.kinds.get(index).copied().unwrap_or(Kind::Opaque))
            }
            None => (None, Kind::Opaque),
        }
    }

    pub fn numbers(&self, lane: usize, value: &Value) -> SmallVec<[Number; 4]> {
        self.cells(lane, value).iter().zip(&*value.kinds).map(|(cell, &kind)| cell.number(kind)).collect()
    }

    /// The slot and the descriptor of the image that is the first operand of `point`.
    pub fn image(&self, lane: usize, point: &Point) -> Option<(Slot, u64)> {
        let handle = self.cells(lane, point.operands.first()?).first().filter(|cell| cell.slack.is_finite())?;
        let Pointer { variable, descriptor, .. } = Pointer::of(handle.bits);
        if let Space::Resource(slot) = self.program.variables.get(variable)?.space {
            Some((slot, descriptor))
        } else {
            None
        }
    }

    /// What is at `place`, if the replay keeps track of that.
    pub fn memory(&mut self, lane: usize, place: Place) -> Option<&mut Cell> {
        match place {
            Place::Own { variable, offset } => {
                Some(&mut self.lanes[lane].cells[self.program.variables[variable].value.start + offset])
            }
            Place::Shared { variable, offset } => {
                Some(&mut self.shared[self.program.variables[variable].value.start + offset])
            }
            Place::Outside(spot) => self.outside.get_mut(&spot),
            Place::Given { .. } | Place::Nowhere => None,
        }
    }

    /// Executes the lane's next point.
    pub fn step(&mut self, lane: usize) -> Result<(), Halt> {
        let (number, point) = (self.lanes[lane].point, self.next_point(lane));
        let Executed { judged, reads, places, .. } = &mut self.latest;
        judged.clear();
        reads.clear();
        places.clear();
        match &point.action {
            Action::Move(sources) => {
                for &source in sources {
                    let cell = self.operand(lane, point, source).0.cloned().unwrap_or_else(Cell::unknown);
                    self.give_copy(lane, point, cell, true);
                }
            }
            Action::Compute(operation) | Action::Subgroup(operation) => self.compute(lane, point, operation),
            Action::Lanes | Action::Neighbours(_) => {
                kinds_of(point).iter().for_each(|_| self.give_copy(lane, point, Cell::unknown(), false))
            }
            Action::Chain(chain) => self.chain(lane, point, chain),
            Action::Load(access) => self.load(lane, point, access),
            Action::Store(access) => {
                let value = &point.operands[point.operands.len() - 1];
                self.locate(lane, point, access, &value.kinds);
                for index in 0..self.latest.places.len() {
                    let cell = self.cells(lane, value)[index % value.kinds.len()].clone();
                    let slack = if point.code == Code::Core(Op::AtomicStore) { f32::INFINITY } else { cell.slack };
                    self.write(lane, index, Cell { slack, ..cell });
                }
            }
            Action::Atomic(access) => {
                self.load(lane, point, access);
                (0..self.latest.places.len()).for_each(|index| self.write(lane, index, Cell::unknown()));
            }
            Action::Declare(variable) => match &self.program.variables[*variable] {
                it if let Some(initializer) = &it.initializer => self.copy(lane, initializer, &it.value),
                it => self.lanes[lane].cells[range_of(&it.value)].fill(Cell::unset()),
            },
            Action::Call { block, parameters } => {
                point
                    .operands
                    .iter()
                    .zip(parameters)
                    .for_each(|(argument, parameter)| self.copy(lane, argument, parameter));
                self.lanes[lane].frames.push(Frame { point: number, turn: None });
                return self.enter(lane, *block, None);
            }
            Action::Return => {
                let Some(call) = self.lanes[lane].leave_function() else {
                    self.lanes[lane].has_ended = true;
                    return Ok(());
                };
                point
                    .operands
                    .iter()
                    .for_each(|value| self.copy(lane, value, &self.program.points[call + 1].operands[0]));
                return self.lanes[lane].arrive(call + 1, self.probes, &mut self.stream);
            }
            Action::Branch { cases, blocks, .. } => return self.branch(lane, point, cases, blocks),
            Action::End => {
                (self.lanes[lane].has_ended, self.lanes[lane].was_discarded) = (true, true);
                return Ok(());
            }
            Action::Emit => self.lanes[lane].emitted += 1,
            Action::Barrier => {}
        }
        self.lanes[lane].arrive(number + 1, self.probes, &mut self.stream)
    }

    fn copy(&mut self, lane: usize, from: &Value, to: &Value) {
        for index in 0..from.kinds.len().min(to.kinds.len()) {
            self.lanes[lane].cells[to.start + index] = self.cells(lane, from)[index].clone();
        }
    }

    /// Sets the next scalar of the result to `cell`, with the value that a probe has recorded in the place of its own.
    fn give(&mut self, lane: usize, point: &Point, mut cell: Cell, expected: Expected) {
        let (component, own) = (self.latest.judged.len(), &mut self.lanes[lane]);
        let Some(result) = &point.result else { return };
        let (kind, mut is_wrong) = (result.kinds[component], false);
        if self.probes.has(own.point) {
            let seen = Number::new(kind, kind.truncate(own.take(kind.words().unwrap_or(0))));
            is_wrong = !expected.permits(seen);
            let precision = Precision::of(kind, point.is_relaxed);
            // What was flushed to zero here may not be where it is used.
            let is_tiny = seen.value().abs() < precision.least_normal();
            let ulps = || if is_tiny { f32::INFINITY } else { (REARRANGED_ULPS * precision.ulp(seen.value())) as f32 };
            cell.slack = match cell.slack {
                // An undefined value need not be the same at its next use.
                _ if cell.hop == UNSET => f32::INFINITY,
                slack if slack > 0.0 && slack.is_finite() && seen.value().is_finite() && !is_wrong => slack.min(ulps()),
                _ => 0.0,
            };
            cell.good = if cell.good == cell.bits { seen.bits } else { cell.good };
            cell.bits = seen.bits;
        }
        own.cells[result.start + component] = cell;
        let first_read = self.latest.judged.last().map_or(0, |before| before.reads.end);
        self.latest.judged.push(Judged { expected, is_wrong, reads: first_read..self.latest.reads.len() });
    }

    fn give_copy(&mut self, lane: usize, point: &Point, cell: Cell, is_judged: bool) {
        let number = cell.number(kinds_of(point)[self.latest.judged.len()]);
        let is_judged = is_judged && self.probes.has(self.lanes[lane].point);
        self.give(
            lane,
            point,
            cell,
            if is_judged { Expected::copy_of(number, point.is_relaxed) } else { Expected::Unknown },
        );
    }

    fn compute(&mut self, lane: usize, point: &Point, operation: &Operation) {
        for (component, &kind) in operation.result.iter().enumerate() {
            let mut reads = std::mem::take(&mut self.latest.reads);
            let first = reads.len();
            let expected = operation.expected(component, &mut |operand, index| {
                reads.extend((!reads[first..].contains(&(operand, index))).then_some((operand, index)));
                let (cell, kind) = self.operand(lane, point, (operand, index));
                cell.map_or(Number::unknown(kind), |cell| cell.number(kind))
            });
            self.latest.reads = reads;
            self.give(lane, point, Cell::of(expected.estimate(kind)), expected);
        }
    }

    fn chain(&mut self, lane: usize, point: &Point, chain: &Chain) {
        let operands: SmallVec<[Number; 4]> =
            point.operands.iter().map(|value| self.cells(lane, value)[0].number(value.kinds[0])).collect();
        let (base, mut pointer, mut distance) = (operands[0], Pointer::of(operands[0].bits), i128::from(chain.offset));
        for (link, index) in chain.links.iter().zip(&operands[1..]) {
            let is_signed = !matches!(index.kind, Kind::Int { signed: false, width: ..64 });
            let index = if is_signed { index.signed().into() } else { i128::from(index.bits) };
            pointer.is_outside |= link.length.is_some_and(|length| !(0..length.into()).contains(&index));
            match link.stride {
                Some(stride) => distance = distance.saturating_add(index * i128::from(stride)),
                None => pointer.descriptor = index as u64,
            }
        }
        pointer.offset = distance.saturating_add(pointer.offset.into()).try_into().unwrap_or(u64::MAX);
        let bits = if base.kind == Kind::Address { base.bits.wrapping_add(distance as u64) } else { pointer.bits() };
        let is_known = operands.iter().all(|operand| operand.is_known());
        self.latest.reads.extend((0..operands.len()).map(|operand| (operand, 0)));
        self.give(
            lane,
            point,
            if is_known { Cell::of(Number::new(base.kind, bits)) } else { Cell::unknown() },
            Expected::Unknown,
        );
    }

    fn locate(&mut self, lane: usize, point: &Point, access: &Access, kinds: &[Kind]) {
        let base = self.cells(lane, &point.operands[0])[0].number(Kind::Pointer);
        let pointer = Pointer::of(base.bits);
        let stride = access
            .matrix
            .map_or(0, |lines| self.cells(lane, &point.operands[1])[0].bits.wrapping_mul(lines.stride_unit));
        let starts = (0..access.matrix.map_or(1, |lines| lines.count))
            .map(|line| line.wrapping_mul(stride) & u64::from(u32::MAX));
        for (start, (index, offset)) in
            starts.flat_map(|start| access.offsets.iter().enumerate().map(move |it| (start, it)))
        {
            let (offset, kind) = (start + offset, access.matrix.map_or_else(|| kinds[index], |lines| lines.element));
            let outside = |spot: Option<Spot>| spot.map_or(Place::Nowhere, Place::Outside);
            let place = match (access.target, self.program.variables.get(pointer.variable)) {
                _ if !base.is_known() => Place::Nowhere,
                (Target::Address, _) => outside(self.world.at_address(base.bits.wrapping_add(offset), kind.bytes())),
                (Target::Texel, _) => outside(self.image(lane, point).and_then(|image| {
                    self.world.texel(image, &self.numbers(lane, &point.operands[1]), 0, offset as usize)
                })),
                (Target::Variable, Some(own)) if !pointer.is_outside => {
                    let (variable, offset) = (pointer.variable, pointer.offset + offset);
                    match own.space {
                        Space::Resource(slot) => outside(self.world.in_buffer(slot, pointer.descriptor, offset, kind)),
                        Space::Push => Place::Outside(Spot::Push { offset }),
                        Space::Given => Place::Given { variable, port: own.port(offset) },
                        _ if offset >= own.value.kinds.len() as u64 => Place::Nowhere,
                        Space::Own => Place::Own { variable, offset: offset as usize },
                        Space::Shared => Place::Shared { variable, offset: offset as usize },
                    }
                }
                (Target::Variable, _) => Place::Nowhere,
            };
            self.latest.places.push(place);
        }
    }

    fn load(&mut self, lane: usize, point: &Point, access: &Access) {
        self.locate(lane, point, access, kinds_of(point));
        if access.matrix.is_some() {
            return self.give_copy(lane, point, Cell::unknown(), false);
        }
        // Other invocations' atomics come in an order that is not the replay's.
        let is_plain = matches!(point.action, Action::Load(_)) && point.code != Code::Core(Op::AtomicLoad);
        for (index, &kind) in kinds_of(point).iter().enumerate() {
            let (place, cell) = (self.latest.places[index], self.element(lane, index, kind));
            let is_certain = self.memory(lane, place).is_some()
                || matches!(place, Place::Outside(spot) if self.world.is_read_only(spot));
            self.give_copy(lane, point, cell, is_plain && is_certain);
        }
    }

    /// What the latest access finds at its place `index`, unless another workgroup has changed that since the step began.
    pub fn element(&mut self, lane: usize, index: usize, kind: Kind) -> Cell {
        let place = self.latest.places[index];
        match (self.memory(lane, place).cloned(), place) {
            (Some(cell), _) => cell,
            (None, Place::Outside(spot)) if let Content::Number(number) = self.world.content(spot, kind) => {
                Cell::of(number)
            }
            (None, _) => Cell::unknown(),
        }
    }

    fn write(&mut self, lane: usize, index: usize, cell: Cell) {
        /// Past so many, a later load is taken to read what another workgroup has stored.
        const MAX_KEPT: usize = 1 << 20;
        let place = self.latest.places[index];
        // All of a cooperative matrix is one scalar, whichever of its elements is set.
        let is_opaque = matches!(place, Place::Own { variable, offset } if self.program.variables[variable].value.kinds[offset] == Kind::Opaque);
        match (self.memory(lane, place), place) {
            (Some(old), _) if is_opaque => *old = Cell { slack: f32::INFINITY, ..cell },
            (Some(old), _) => *old = cell,
            (None, Place::Outside(spot)) => {
                self.outside.extend((self.outside.len() < MAX_KEPT).then_some((spot, cell)))
            }
            (None, _) => {}
        }
    }

    fn branch(&mut self, lane: usize, point: &Point, cases: &[u64], blocks: &[usize]) -> Result<(), Halt> {
        let selector =
            point.operands.first().map(|value| self.numbers(lane, value)[0]).filter(|number| number.is_known());
        let is_selected = |selector: Number, case: u64| selector.kind.truncate(case) == selector.bits;
        let wanted =
            selector.map(|it| blocks[cases.iter().position(|&case| is_selected(it, case)).unwrap_or(cases.len())]);
        (self.latest.went_against_its_condition, self.latest.has_cut_a_loop) = (false, false);
        let own = &self.lanes[lane];
        let way = match own.way_among(blocks, self.program, self.probes, &mut self.stream)? {
            Way::To(block) if wanted.is_some_and(|it| it != block) && own.leaves_a_loop_for(block, self.program) => {
                Way::OutOfLoop
            }
            way => way,
        };
        match way {
            Way::To(block) => {
                self.latest.went_against_its_condition = wanted.is_some_and(|wanted| wanted != block);
                self.enter(lane, block, Some(point.block))
            }
            // From here on the probes' own variables may be stale, so the trace is of no more use.
            Way::OutOfLoop => {
                (self.latest.has_cut_a_loop, self.lanes[lane].has_ended) = (true, true);
                Ok(())
            }
            Way::Nowhere => {
                (self.lanes[lane].has_ended, self.lanes[lane].was_discarded) = (true, true);
                Ok(())
            }
        }
    }

    fn enter(&mut self, lane: usize, block: usize, from: Option<usize>) -> Result<(), Halt> {
        let entered = &self.program.blocks[block];
        for (_, value, staged) in entered.copies.iter().filter(|(source, ..)| Some(*source) == from) {
            self.copy(lane, value, staged);
        }
        let own = &mut self.lanes[lane];
        own.came_from = from.unwrap_or(block);
        own.count_turns(block, self.program);
        own.arrive(entered.first_point, self.probes, &mut self.stream)
    }
}

pub(super) fn range_of(value: &Value) -> Range<usize> {
    value.start..value.start + value.kinds.len()
}

pub(super) fn kinds_of(point: &Point) -> &[Kind] {
    point.result.as_ref().map_or(&[], |result| &result.kinds)
}
