//! What a replay is given, and what it keeps.

use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::blame::{Blame, Carrier, Cell, Event, HopId, NO_HOP, Origin, Reason};
use super::history::{Hop, HopLog, Operands};
use super::machine::{Machine, kinds_of};
use super::stream::{Halt, Refill, Stream, first_windows};
use super::world::{Place, Spot, World};
use crate::evaluate::subgroups::LANES;
use crate::evaluate::{Expected, Kind, Number};
use crate::trace::{Action, Point, PointId, Port, Probes, Program, TraceLayout, Value};

/// The most points that one replay executes.
pub(super) const MAX_POINTS: u64 = 400_000_000;
/// The most that all lanes of a side may hold.
const MAX_SCALARS: usize = 1 << 23;

/// One side's run with probes.
pub struct Traced<'a> {
    pub program: &'a Program,
    pub probes: &'a Probes,
    pub world: &'a dyn World,
    /// The trace buffer, with the [first windows](first_windows).
    pub buffer: Vec<u32>,
    pub refill: Refill<'a>,
    pub zeroes_shared_memory: bool,
}

/// What the bad side is compared with.
pub enum Reference<'a> {
    /// Only what the host works out.
    Host,
    /// A trace of the same program.
    Trace(Traced<'a>),
    /// What another program for the same source has stored.
    Stores(NamedStores),
}

/// The values that a run has stored, in order, by lane and by what the source calls their place.
#[derive(Default)]
pub struct NamedStores {
    pub(super) values: HashMap<(usize, StoreName), VecDeque<Number>>,
    pub(super) count: usize,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) enum StoreName {
    Variable { name: String, offset: usize, line: u32 },
    Outside(Spot),
}

/// The value to be explained.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Goal {
    /// What is last stored in these bytes.
    Memory(Spot, u64),
    Output(Port),
    /// Any value that is stored in a resource or an output, and differs.
    Anything,
}

pub struct Replay<'a> {
    pub(super) bad: Machine<'a>,
    pub(super) good: Option<Machine<'a>>,
    pub(super) goal: Goal,
    pub(super) pairs: Vec<Pair>,
    pub(super) history: HopLog,
    /// The latest value that was stored in the goal.
    pub(super) reached: Option<(Cell, Kind)>,
    /// The other program's, to be compared with.
    pub(super) their_stores: Option<NamedStores>,
    /// Present if they are wanted.
    pub(super) own_stores: Option<NamedStores>,
    /// With no good side: those of each branch that has been met, and a fault since the goal's latest store that may have kept
    /// another from it.
    pub(super) effects: HashMap<PointId, Rc<Effects>>,
    pub(super) diversion: Option<Carrier>,
    /// The points that both sides have executed.
    pub(super) executed: u64,
    /// Whether the finding is to have the history, with the operands of each operation.
    pub keeps_history: bool,
    latest_operands: Rc<Operands>,
}

/// What the ways from one branch may do before they meet.
#[derive(Default)]
pub(super) struct Effects {
    /// Among the invocation's own.
    pub scalars: Vec<usize>,
    /// Whether there is more than those and resources: a call, a way out, a loop, other memory or other lanes.
    pub is_open: bool,
    pub writes_resources: bool,
}

/// How a lane stands to the same lane of the good side.
#[derive(Default)]
pub(super) struct Pair {
    /// Why the two have last gone different ways.
    pub divergence: Option<Carrier>,
    /// Whether they have not met again since.
    pub is_apart: bool,
    /// The branches that the lane is within, the innermost last.
    pub guards: Vec<Guard>,
}

pub(super) struct Guard {
    pub merge: usize,
    /// The lane's frames at the branch.
    pub depth: usize,
    pub hop: HopId,
    /// With no good side: why it, or a branch around it, should have gone another way.
    pub cause: Option<Carrier>,
}

/// The point that a lane of the bad side has just executed.
#[derive(Clone, Copy)]
pub(super) struct Here<'a> {
    /// Among those that are replayed.
    pub lane: usize,
    pub number: PointId,
    pub point: &'a Point,
    /// Whether the good side has executed it too.
    pub is_matched: bool,
}

/// Where a scalar's blame comes from.
pub(super) enum Source {
    Nothing,
    Carried(Carrier),
    Here(Reason),
}

/// What is known of one scalar, for its hop.
pub(super) struct Account {
    pub component: usize,
    pub bad: Number,
    pub good: Option<Number>,
    pub parents: SmallVec<[HopId; 4]>,
    pub place: Option<Place>,
    pub is_input: bool,
}

impl<'a> Replay<'a> {
    /// `lanes` are those that were traced.
    pub fn new(bad: Traced<'a>, reference: Reference<'a>, lanes: Range<usize>, goal: Goal) -> Result<Self, Halt> {
        if bad.program.own_scalars * lanes.len() > MAX_SCALARS {
            return Err(Halt::Lost("would need too much memory for the workgroup's variables"));
        }
        let start = |Traced { program, probes, world, buffer, refill, zeroes_shared_memory }: Traced<'a>| {
            let stream =
                Stream::new(TraceLayout::new(program, probes), buffer, first_windows(program.lanes(), &lanes), refill);
            Machine::new((program, probes), world, stream, lanes.clone(), zeroes_shared_memory)
        };
        let (good, their_stores) = match reference {
            Reference::Host => (None, None),
            Reference::Trace(good) => (Some(start(good)?), None),
            Reference::Stores(stores) => (None, Some(stores)),
        };
        let pairs = lanes.clone().map(|_| Pair::default()).collect();
        Ok(Self {
            bad: start(bad)?,
            good,
            goal,
            pairs,
            history: HopLog::default(),
            reached: None,
            their_stores,
            own_stores: None,
            effects: HashMap::default(),
            diversion: None,
            executed: 0,
            keeps_history: false,
            latest_operands: Rc::default(),
        })
    }

    /// Whether the two are known to stand for the same.
    pub(super) fn agree(&self, bad: Number, good: Number) -> bool {
        let same_target = || {
            let target = |machine: &Machine, address: Number| machine.world.at_address(address.bits, 0);
            target(&self.bad, bad).is_some_and(|own| self.good.as_ref().and_then(|it| target(it, good)) == Some(own))
        };
        bad.is_known() && good.is_known() && (bad.equals(good) || (bad.kind == Kind::Address && same_target()))
    }

    /// The good side's scalar of the result, with the cause of what that side alone has stored in it.
    pub(super) fn take_good(&mut self, here: Here, component: usize) -> Option<(Number, Option<Carrier>)> {
        let (good, result) = self.good.as_mut().filter(|_| here.is_matched).zip(here.point.result.as_ref())?;
        let cell = &mut good.lanes[here.lane].cells[result.start + component];
        Some((cell.number(result.kinds[component]), cell.blame.take().map(|blame| Carrier { blame, hop: cell.hop })))
    }

    pub(super) fn result_cell(&mut self, here: Here, component: usize) -> &mut Cell {
        &mut self.bad.lanes[here.lane].cells[here.point.result.as_ref().map_or(0, |result| result.start) + component]
    }

    /// Whether the good side's own result is one that Vulkan does not permit.
    pub(super) fn is_wrong_on_good_side(&self, here: Here, component: usize) -> bool {
        self.good.as_ref().is_some_and(|good| here.is_matched && good.latest.judged[component].is_wrong)
    }

    /// Adds the scalar to the history, and gives its hop and its blame.
    pub(super) fn record(&mut self, here: Here, account: Account, source: Source) -> (HopId, Option<Rc<Blame>>) {
        let (blame, followed) = match source {
            Source::Nothing => (None, NO_HOP),
            Source::Carried(Carrier { blame, hop }) => (Some(blame), hop),
            Source::Here(reason) => {
                let unprobed = match reason {
                    Reason::Wrong { .. } | Reason::Permitted => {
                        self.history.unprobed_behind(&account.parents, |point| {
                            !self.bad.program.points[point].can_be_probed()
                                && !self.bad.program.points[point].branches()
                        })
                    }
                    _ => Vec::new(),
                };
                let origin = Rc::new(Origin { reason, event: self.event(here, &account), unprobed });
                (Some(Rc::new(Blame { origin, amplifiers: Vec::new() })), NO_HOP)
            }
        };
        let Account { component, bad, good, parents, place, is_input } = account;
        let operands = (self.keeps_history && here.point.computes()).then(|| self.operands(here, component));
        let lacks_its_probe = self.lacks_its_probe(here);
        let (point, lane, good) = (here.number, self.bad.lanes[here.lane].number, good.unwrap_or(bad).bits);
        (
            self.history.add(Hop {
                point,
                lane,
                bad,
                good,
                place,
                is_input,
                id: NO_HOP,
                component,
                operands,
                lacks_its_probe,
                parents,
                followed,
            }),
            blame,
        )
    }

    fn operands(&mut self, here: Here, component: usize) -> Rc<Operands> {
        if component == 0 {
            let scalars = |value: &Value| {
                let cells = self.bad.cells(here.lane, value).iter().zip(&*value.kinds);
                cells.map(|(cell, &kind)| (cell.number(kind), cell.hop)).collect()
            };
            self.latest_operands = Rc::new(here.point.operands.iter().map(scalars).collect());
        }
        self.latest_operands.clone()
    }

    pub(super) fn lacks_its_probe(&self, here: Here) -> bool {
        !self.bad.probes.has(here.number) && !kinds_of(here.point).is_empty() && here.point.can_be_probed()
    }

    pub(super) fn event(&self, here: Here, account: &Account) -> Event {
        let judged = self.bad.latest.judged.get(account.component);
        let mut reads = judged.map_or_else(Vec::new, |judged| self.bad.latest.reads[judged.reads.clone()].to_vec());
        reads.retain(|&(operand, _)| operand != LANES || !matches!(here.point.action, Action::Subgroup(_)));
        reads.sort_unstable();
        let both = |&read: &(usize, usize)| match self.bad.operand(here.lane, here.point, read) {
            (Some(cell), kind) => [cell.number(kind), cell.good_number(kind)],
            (None, kind) => [Number::unknown(kind); 2],
        };
        let lane = &self.bad.lanes[here.lane];
        Event {
            point: here.number,
            lane: lane.number,
            frames: lane.frames.clone(),
            operands: reads.chunk_by(|a, b| a.0 == b.0).map(|operand| operand.iter().map(both).collect()).collect(),
            bad: account.bad,
            good: account.good,
            expected: judged.map_or(Expected::Unknown, |judged| judged.expected),
        }
    }
}

impl Account {
    pub fn new(component: usize, bad: Number, good: Option<Number>) -> Self {
        Self { component, bad, good, parents: SmallVec::new(), place: None, is_input: false }
    }
}

impl From<Option<Carrier>> for Source {
    fn from(cause: Option<Carrier>) -> Self {
        cause.map_or(Self::Nothing, Self::Carried)
    }
}
