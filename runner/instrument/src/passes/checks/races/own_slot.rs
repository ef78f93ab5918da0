//! Accesses such as `tile[local.y][local.x]`, with which no two invocations come to one place.

use foldhash::HashMap;

use crate::analysis::{Place, Range};
use crate::ir::spirv::{BuiltIn, Decoration, Op, StorageClass};
use crate::ir::{Id, Instruction, Module, Operand, Pointer, Pointers};
use crate::rewrite::Work;

/// An index that has come through more copies than this is not followed.
const MAX_COPIES: usize = 32;

/// A number in which invocations of one workgroup differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Coordinate {
    /// Of the local or the global id, which give one invocation two different slots.
    Axis(BuiltIn, u32),
    LocalIndex,
    /// A sum of multiples of the local id and a constant, as in `tile[y * 16 + x]`, that tells the axes in it apart.
    Sum(Range),
}

/// The coordinate, if any, that each index of a pointer is. Invocations that use equal ones never meet.
pub(super) type OwnSlot = Vec<Option<Coordinate>>;

pub(super) struct OwnSlots {
    /// The axes along which a workgroup may have more than one invocation.
    long_axes: Vec<u32>,
    /// What [`only_store`] has said of each variable.
    only_stores: HashMap<Id, Option<usize>>,
}

impl OwnSlots {
    pub fn new(work: &Work) -> Self {
        let is_long =
            |&axis: &u32| !work.entries.iter().all(|entry| work.module.workgroup_is_flat(entry, axis as usize));
        Self { long_axes: (0..3).filter(is_long).collect(), only_stores: HashMap::default() }
    }

    /// None unless the indices tell all of a workgroup apart.
    pub fn of(&mut self, module: &Module, place: &Place, pointer: &Pointer) -> Option<OwnSlot> {
        let slot: OwnSlot = pointer
            .steps
            .iter()
            .map(|step| sum(place, step.index).or_else(|| self.coordinate(module, place, step.index)))
            .collect();
        let tells = |axis: u32, coordinate: Coordinate| match coordinate {
            Coordinate::Axis(_, own) => own == axis,
            Coordinate::LocalIndex => true,
            Coordinate::Sum(range) => range.factors[axis as usize] > 0,
        };
        self.long_axes
            .iter()
            .all(|&axis| slot.iter().flatten().any(|&coordinate| tells(axis, coordinate)))
            .then_some(slot)
    }

    /// Follows `value` back through what only copies it.
    fn coordinate(&mut self, module: &Module, place: &Place, mut value: Id) -> Option<Coordinate> {
        let mut component = None;
        for _ in 0..MAX_COPIES {
            let position = place.scope.definition(value)?;
            let inst = &place.scope.body[position];
            let mut picks = |index: Option<u32>| component.replace(index?).is_none().then_some(());
            value = match inst.op() {
                Op::CopyObject => inst.id(0),
                Op::Bitcast if module.components_of(value) == module.components_of(inst.id(0)) => inst.id(0),
                Op::CompositeExtract if inst.operands.len() == 2 => picks(inst.literal(1)).map(|()| inst.id(0))?,
                Op::VectorShuffle => {
                    component = inst.literal(2 + component? as usize);
                    component.filter(|&from| (from as usize) < module.components_of(inst.id(0))).map(|_| inst.id(0))?
                }
                Op::Load => {
                    let Pointer { root, class, steps, .. } = place.pointers.resolve(module, inst.id(0)).ok()?;
                    steps.iter().try_for_each(|step| picks(module.fixed_value(step.index)?.try_into().ok()))?;
                    if class == StorageClass::Input {
                        return built_in(module, root, component);
                    }
                    let store = *self.only_stores.entry(root).or_insert_with(|| only_store(module, place, root));
                    place.scope.body[store.filter(|&store| place.scope.surely_precedes(store, position))?].id(1)
                }
                _ => return None,
            };
        }
        None
    }
}

fn sum(place: &Place, index: Id) -> Option<Coordinate> {
    let range = *place.facts.ranges.get(&index).filter(|range| range.factors != [0; 3])?;
    range.tells_its_axes_apart(place.facts.workgroup?).then_some(Coordinate::Sum(range))
}

fn built_in(module: &Module, variable: Id, component: Option<u32>) -> Option<Coordinate> {
    match (module.decoration(variable, None, Decoration::BuiltIn)?, component) {
        ([Operand::BuiltIn(BuiltIn::LocalInvocationIndex)], None) => Some(Coordinate::LocalIndex),
        (&[Operand::BuiltIn(id @ (BuiltIn::LocalInvocationId | BuiltIn::GlobalInvocationId))], Some(axis)) => {
            Some(Coordinate::Axis(id, axis))
        }
        _ => None,
    }
}

/// The position of the store to all of a local variable, if nothing else can change it.
fn only_store(module: &Module, place: &Place, variable: Id) -> Option<usize> {
    let scope = place.scope;
    place.pointers.definition(variable).filter(|inst| inst.op() == Op::Variable)?;
    let is_load = |inst: &Instruction| inst.op() == Op::Load;
    let only_reads = |inst: &Instruction| match inst.result_id.filter(|_| Pointers::is_link(inst)) {
        Some(part) => scope.users(module, part).iter().all(|&user| is_load(&scope.body[user])),
        None => is_load(inst),
    };
    let mut others = scope.users(module, variable).iter().filter(|&&user| !only_reads(&scope.body[user]));
    let (&store, None) = (others.next()?, others.next()) else { return None };
    let inst = &scope.body[store];
    (inst.op() == Op::Store && inst.id(0) == variable).then_some(store)
}
