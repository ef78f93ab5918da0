//! Accesses such as `tile[local.y][local.x]` or `dst[global.x]`, with which no two invocations come to one place.

use crate::analysis::{AXES, Place, Range};
use crate::ir::spirv::{BuiltIn, Decoration, Op, StorageClass};
use crate::ir::{EntryPoint, Id, Module, Operand, Pointer};
use crate::model::Check;
use crate::rewrite::Work;

/// An index that has come through more copies than this is not followed.
const MAX_COPIES: usize = 32;
/// The axes of the local id, which come first.
const LOCAL_AXES: usize = 3;

/// A number in which invocations differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Coordinate {
    /// Of the local or the global id, which give one invocation two different slots.
    Axis(BuiltIn, u32),
    LocalIndex,
    /// A sum of multiples of the ids, as in `tile[y * 16 + x]`.
    Sum(Range),
}

/// The coordinate, if any, that each index of a pointer is, or each component of a texel's position.
pub(super) type Indices = Vec<Option<Coordinate>>;

/// The invocations that share one kind of memory.
pub(super) struct Sharers {
    /// The axes along which they may differ, as a mask.
    long_axes: u32,
    /// How many they are along each axis, where that is known. Those of one workgroup have only the local ones.
    sides: Vec<u32>,
}

impl Sharers {
    pub fn of(work: &Work, check: Check) -> Self {
        let axes = if check == Check::WorkgroupRace { LOCAL_AXES } else { AXES };
        let sides = work.facts.sides.filter(|_| work.entries.iter().all(EntryPoint::has_workgroups));
        let is_flat = |axis: usize| match sides {
            Some(sides) => sides[axis] == 1,
            None => axis < LOCAL_AXES && work.entries.iter().all(|entry| work.module.workgroup_is_flat(entry, axis)),
        };
        Self {
            long_axes: mask((0..axes).map(|axis| !is_flat(axis))),
            sides: sides.unwrap_or_default()[..axes].to_vec(),
        }
    }

    pub fn are_several(&self) -> bool {
        self.long_axes != 0
    }

    /// Whether no two of them can come to one place, if one has the indices `own` and the other `its`.
    pub fn never_meet(&self, own: &Indices, its: &Indices) -> bool {
        let axes_told_apart = |(own, its): (&Option<Coordinate>, &Option<Coordinate>)| match own.zip(*its)? {
            (Coordinate::Sum(own), Coordinate::Sum(its)) => {
                let both = own.or(its).filter(|both| both.tells_its_axes_apart(&self.sides))?;
                Some(mask(both.factors.map(|factor| factor > 0)))
            }
            (own, its) if own != its => None,
            (Coordinate::Axis(_, axis), _) => 1_u32.checked_shl(axis).filter(|_| self.sides.len() == LOCAL_AXES),
            _ => Some(mask([true; LOCAL_AXES])).filter(|_| self.sides.len() == LOCAL_AXES),
        };
        own.iter().zip(its).filter_map(axes_told_apart).fold(self.long_axes, |left, told| left & !told) == 0
    }
}

fn mask(bits: impl IntoIterator<Item = bool>) -> u32 {
    bits.into_iter().zip(0..).map(|(is_set, bit)| u32::from(is_set) << bit).sum()
}

pub(super) fn of_pointer(module: &Module, place: &Place, pointer: &Pointer) -> Indices {
    let index = |index: Id| sum(place.facts.range(index)).or_else(|| copied_id(module, place, index));
    pointer.steps.iter().map(|step| index(step.index)).collect()
}

/// `axes` is how many components of `coordinate` pick the texel.
pub(super) fn of_texel(place: &Place, coordinate: Id, axes: usize) -> Indices {
    (0..axes as u32).map(|component| sum(place.facts.component_range(coordinate, component))).collect()
}

fn sum(range: Option<Range>) -> Option<Coordinate> {
    range.filter(|range| range.factors != [0; AXES]).map(Coordinate::Sum)
}

/// Follows `value` back through what only copies it. This needs no sizes to be known.
fn copied_id(module: &Module, place: &Place, mut value: Id) -> Option<Coordinate> {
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
                let store = place.scope.only_store(module, root);
                place.scope.body[store.filter(|&store| place.scope.surely_precedes(store, position))?].id(1)
            }
            _ => return None,
        };
    }
    None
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
