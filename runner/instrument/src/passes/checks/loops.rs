//! Counts an invocation's iterations over all its loops, and stops it at the limit.
//!
//! This is the one pass that splits the shader's blocks. A header keeps its label and its phis,
//! and is followed by a test that returns. Breaking out instead would let code after the loop
//! run without the values that the loop defines.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use crate::analysis::Place;
use crate::ir::spirv::{ExecutionModel, LoopControl, Op, Scope, SelectionControl};
use crate::ir::{Flow, Id, targets};
use crate::model::{Check, Input, MAX_LOOP_LIMIT, Result};
use crate::record::{Builder, SiteId};
use crate::rewrite::{Progress, Work, outline_word, walk};

struct Loop {
    header: usize,
    merge: usize,
    /// The block that takes over the header's terminator.
    tail: Id,
    /// How often this run of the loop has passed its header: before now, and with now.
    earlier: Id,
    trips: Id,
    site: Option<SiteId>,
}

#[derive(Default)]
struct Loops {
    /// By the label of the header.
    guarded: HashMap<Id, Loop>,
    unguardable: HashSet<Id>,
    /// The headers seen so far whose merge blocks have not been.
    open: Vec<Id>,
    tally: Option<Tally>,
}

/// An invocation's own variables.
#[derive(Clone, Copy)]
struct Tally {
    /// Its iterations so far, less any extra ones that the host allows. It is signed.
    total: Id,
    stopped: Id,
}

pub(crate) fn run(work: &mut Work) -> Result<Progress> {
    if work.facts.all_iterations.is_some_and(|most| most < work.options.loop_limit.into()) {
        return Ok(Progress::Unchanged);
    }
    let mut loops = Loops::default();
    let progress = walk::rewrite(work, |code, place| {
        if place.position == 0 {
            loops.survey(code, place);
        }
        let flow = || place.scope.flow();
        let label = || flow().blocks.get(flow().block_at(place.position)).map_or(Id::NONE, |block| block.label);
        match place.inst.op() {
            Op::Label if loops.guarded.contains_key(&label()) => loops.count_trips(code, place, label()),
            Op::Phi => {
                let mut phi = place.inst.clone();
                // Only its labels can be those of loops.
                phi.replace_ids(|id| loops.end_of(id));
                if phi == *place.inst {
                    return Ok(Progress::Unchanged);
                }
                code.push(phi);
            }
            Op::LoopMerge if loops.guarded.contains_key(&label()) => loops.guard(code, place, label())?,
            Op::LoopMerge if loops.unguardable.contains(&label()) => {
                code.recorder.add_unchecked(Check::RunawayLoop, place, "the loop stands where no return may");
                return Ok(Progress::Unchanged);
            }
            _ => return Ok(Progress::Unchanged),
        }
        Ok(Progress::Changed)
    })?;
    if let Some(tally) = loops.tally {
        start_tally(work, tally)?;
    }
    Ok(progress)
}

/// Gives an invocation its extra iterations, or none at all if another has run away already.
fn start_tally(work: &mut Work, Tally { total, stopped }: Tally) -> Result<()> {
    let limit = work.options.loop_limit.min(MAX_LOOP_LIMIT);
    let extra = work.options.loop_limit_can_grow.then(|| work.recorder.input_word(Input::ExtraIterations));
    let flag = work.options.stops_after_runaway.then(|| leave_flag_when(work, stopped)).transpose()?;
    let has_helper_lanes = work.entries.iter().any(|entry| entry.model == ExecutionModel::Fragment);
    let entries: BTreeSet<Id> = work.entries.iter().map(|entry| entry.function).collect();
    entries.into_iter().filter(|_| extra.or(flag).is_some()).try_for_each(|entry| {
        work.prepend(entry, |code| {
            let mut start = code.uint(0);
            if let Some(word) = extra {
                let extra = outline_word(code, [], |code, _| code.read_fixed_record(word).map(Some))?;
                start = code.word(Op::ISub, &[start, extra]);
            }
            if let Some(flag) = flag {
                let is_late = outline_word(code, [], |code, _| {
                    let word = code.uint(flag);
                    // In a helper lane an atomic's result is undefined. A stale zero only costs time.
                    if has_helper_lanes {
                        return code.read_record(word).map(Some);
                    }
                    Ok(Some(code.read_record_atomically(word, Scope::Device)))
                })?;
                code.effect(Op::Store, &[stopped, is_late]);
                let is_late = code.test_with(Op::INotEqual, is_late, 0);
                let used_up = code.uint(limit);
                start = code.word(Op::Select, &[is_late, used_up, start]);
            }
            code.effect(Op::Store, &[total, start]);
            Ok(())
        })
    })
}

/// Gives the word that an invocation sets as it ends, if it was `stopped`.
fn leave_flag_when(work: &mut Work, stopped: Id) -> Result<u32> {
    let flag = work.recorder.allocate(1);
    let leave_flag = work.builder().procedure(0, |code, _| {
        let was_stopped = code.load(stopped)?;
        let was_stopped = code.test_with(Op::INotEqual, was_stopped, 0);
        code.when(was_stopped, |code| code.set_flag(flag))
    })?;
    work.on_return.push(leave_flag);
    Ok(flag)
}

impl Loops {
    fn survey(&mut self, code: &mut Builder, place: &Place) {
        self.open.clear();
        let body = place.scope.body;
        let merges: Vec<usize> = (0..body.len()).filter(|&at| body[at].op() == Op::LoopMerge).collect();
        if merges.is_empty() {
            return;
        }
        let flow = place.scope.flow();
        let reachable = flow.reached_from(0, &[]);
        let mut continuing = HashSet::default();
        for at in merges {
            let header = flow.block_at(at);
            let (Some(block), Some(merge), Some(latch)) =
                (flow.blocks.get(header), flow.number(body[at].id(0)), flow.number(body[at].id(1)))
            else {
                continue;
            };
            let inner = body.get(at + 1).map(targets).unwrap_or_default();
            let inner: HashSet<_> =
                inner.into_iter().filter(|&target| !body[at].ids().any(|own| own == target)).collect();
            let goes_round = block.predecessors.iter().any(|from| *from >= header && reachable.contains(from));
            if goes_round && (continuing.contains(&header) || inner.len() > 1) {
                self.unguardable.insert(block.label);
            } else if goes_round {
                let [tail, earlier, trips] = [(); 3].map(|()| code.module.fresh_id());
                self.guarded.insert(block.label, Loop { header, merge, tail, earlier, trips, site: None });
            }
            continuing.extend(continue_construct(flow, header, latch, merge));
        }
    }

    /// The block that now ends as the one labelled `label` did.
    fn end_of(&self, label: Id) -> Id {
        self.guarded.get(&label).map_or(label, |guarded| guarded.tail)
    }

    /// Opens the header with a phi that is 0 on entering the loop, and one more each time round.
    fn count_trips(&self, code: &mut Builder, place: &Place, label: Id) {
        let own = &self.guarded[&label];
        let flow = place.scope.flow();
        let uint = code.module.uint_type();
        let zero = code.uint(0);
        let incoming = flow.blocks[own.header].predecessors.iter().flat_map(|&from| {
            [if from >= own.header { own.trips } else { zero }, self.end_of(flow.blocks[from].label)].map(Id::operand)
        });
        code.push(place.inst.clone());
        code.emit(Op::Phi, [Some(uint), Some(own.earlier)], incoming);
    }

    fn guard(&mut self, code: &mut Builder, place: &Place, label: Id) -> Result<()> {
        let site = code.recorder.add_site(Check::RunawayLoop, None, place);
        code.recorder.site(site).location = place.lines.latest_location();
        self.guarded.entry(label).and_modify(|own| own.site = Some(site));
        let own = &self.guarded[&label];
        self.open.retain(|outer| self.guarded[outer].holds(place.scope.flow(), own.header));
        let declare = || Tally { total: code.module.private_word(), stopped: code.module.private_word() };
        let Tally { total, stopped } = *self.tally.get_or_insert_with(declare);

        let earlier = own.earlier;
        let uint = code.module.uint_type();
        let one = code.uint(1);
        let zero = code.uint(0);
        code.define(own.trips, Op::IAdd, uint, &[earlier, one]);
        let went_round = code.test_with(Op::INotEqual, earlier, 0);
        let before = code.load(total)?;
        let amount = code.word(Op::Select, &[went_round, one, zero]);
        let now = code.word(Op::IAdd, &[before, amount]);
        code.effect(Op::Store, &[total, now]);
        let is_over = code.test_with(Op::SGreaterThanEqual, now, place.options.loop_limit.min(MAX_LOOP_LIMIT));

        let [test, stop, go_on] = [(); 3].map(|()| code.module.fresh_id());
        let mut merge = place.inst.clone();
        if merge.id(1) == label {
            merge.operands[1] = own.tail.operand();
        }
        // Each copy of the body would have its own copy of every check, for a driver to compile.
        merge.operands.truncate(2);
        merge.operands.push(LoopControl::DONT_UNROLL.into());
        code.push(merge);
        code.effect(Op::Branch, &[test]);
        code.open_block(test);
        code.emit(Op::SelectionMerge, [None; 2], [go_on.operand(), SelectionControl::NONE.into()]);
        code.effect(Op::BranchConditional, &[is_over, stop, go_on]);
        code.open_block(stop);
        self.blame(code, (site, own.trips), stopped)?;
        code.leave(place.scope.id)?;
        code.open_block(go_on);
        code.effect(Op::Branch, &[own.tail]);
        code.open_block(own.tail);
        self.open.push(label);
        Ok(())
    }

    /// Records, once an invocation, the one of these nested loops that has gone round most.
    fn blame(&self, code: &mut Builder, (site, mut trips): (SiteId, Id), stopped: Id) -> Result<()> {
        let mut blamed = site.constant(code);
        let mut sites = vec![site];
        for outer in self.open.iter().map(|label| &self.guarded[label]) {
            let is_longer = code.test(Op::UGreaterThan, &[outer.trips, trips]);
            sites.extend(outer.site);
            let its_site = outer.site.unwrap_or(site).constant(code);
            blamed = code.word(Op::Select, &[is_longer, its_site, blamed]);
            trips = code.word(Op::Select, &[is_longer, outer.trips, trips]);
        }
        let was_stopped = code.load(stopped)?;
        let one = code.uint(1);
        code.effect(Op::Store, &[stopped, one]);
        let is_first = code.test_with(Op::IEqual, was_stopped, 0);
        code.when(is_first, |code| code.report_among(&sites, blamed, &[]))
    }
}

impl Loop {
    fn holds(&self, flow: &Flow, block: usize) -> bool {
        // The order of blocks rules most out without a search.
        (block < self.merge || self.merge < self.header)
            && flow.reached_from(self.header, &[self.merge]).contains(&block)
    }
}

/// The blocks from which no return is allowed.
fn continue_construct(flow: &Flow, header: usize, latch: usize, merge: usize) -> HashSet<usize> {
    if latch == header { flow.reached_from(header, &[merge]) } else { flow.reached_from(latch, &[header, merge]) }
}
