//! What the replay of a wrong value tells about how to shrink its shader.

use std::collections::{BTreeMap, BTreeSet};

use super::kernel::SliceKernel;
use super::slice::Slice;
use crate::evaluate::Number;
use crate::ir::Id;
use crate::replay::{Finding, HopLog};
use crate::trace::Program;

/// How many operations back from the wrong one, and on from it, each slice goes. A compiler fuses an operation with its neighbours.
const REACHES: [(usize, usize); 6] = [(0, 0), (1, 0), (2, 0), (0, 1), (2, 2), (6, 6)];

#[derive(Debug, Default)]
pub struct Clues {
    /// Each has the operation at which the difference begins, and the smallest come first.
    pub kernels: Vec<SliceKernel>,
    pub values: KnownValues,
}

/// What the instructions that are not on the way to the wrong value gave, in the invocation where that way begins.
#[derive(Clone, Debug, Default)]
pub struct KnownValues(pub(super) BTreeMap<Id, KnownValue>);

#[derive(Clone, Debug)]
pub(super) struct KnownValue {
    /// The latest before the difference began, or else the first after.
    pub scalars: Vec<Number>,
    /// Whether it was the same each time.
    pub is_steady: bool,
}

impl Clues {
    pub fn new(program: &Program, finding: &Finding, history: &HopLog) -> Self {
        let mut kernels = Vec::<SliceKernel>::new();
        // A driver may fold constants, and get only that wrong, or only that right.
        for (reach, has_constants) in REACHES.into_iter().flat_map(|reach| [(reach, false), (reach, true)]) {
            let slice = Slice::around(program, finding, history, reach);
            let kernel = slice.and_then(|slice| SliceKernel::new(program, &slice, has_constants));
            kernels.extend(kernel.filter(|new| kernels.iter().all(|known| known.words != new.words)));
        }
        Self { kernels, values: KnownValues::new(program, finding, history) }
    }
}

impl KnownValues {
    fn new(program: &Program, finding: &Finding, history: &HopLog) -> Self {
        let Some(origin) = finding.hops.first() else { return Self::default() };
        let on_the_way: BTreeSet<_> = finding.hops.iter().map(|hop| hop.point).collect();
        let mut known = BTreeMap::<Id, KnownValue>::new();
        for hop in history.all().filter(|hop| hop.lane == origin.lane && !on_the_way.contains(&hop.point)) {
            let point = &program.points[hop.point];
            let Some((id, result)) = point.id.zip(point.result.as_ref()).filter(|_| !point.is_atomic()) else {
                continue;
            };
            let unknown = || result.kinds.iter().map(|&kind| Number::unknown(kind)).collect();
            let value = known.entry(id).or_insert_with(|| KnownValue { scalars: unknown(), is_steady: true });
            let Some(scalar) = value.scalars.get_mut(hop.component) else { continue };
            value.is_steady &= !scalar.is_known() || scalar.bits == hop.bad.bits;
            if !scalar.is_known() || hop.id < origin.id {
                *scalar = hop.bad;
            }
        }
        known.retain(|_, value| value.scalars.iter().all(|scalar| scalar.is_known()));
        Self(known)
    }
}
