//! Following an integer back to constants, loop counters, push constants and the invocation's ids, through variables and calls.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use foldhash::HashMap;

use super::counted::{Counter, Loop};
use super::range::{AXES, Range};
use crate::analysis::scope::Scope;
use crate::ir::spirv::{BuiltIn, Decoration, Op, StorageClass};
use crate::ir::{Function, Id, Instruction, Module, Operand, Pointers, Type};

/// A value that has come a longer way than this is not followed.
const MAX_DEPTH: u32 = 48;
/// Nor is a variable that has more uses.
const MAX_USES: usize = 512;

pub(super) struct Body<'a> {
    pub function: &'a Function,
    pub scope: Scope<'a>,
    pub loops: Vec<Loop>,
    /// Each call to it, as the caller and the position there.
    pub calls: Vec<(Id, usize)>,
}

/// One component of a value. A scalar has only the first.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Lane {
    value: Id,
    index: u32,
}

pub(super) struct Values<'a> {
    module: &'a Module,
    pub bodies: HashMap<Id, Body<'a>>,
    /// See [`Facts::sides`](super::Facts::sides).
    sides: Option<[u32; AXES]>,
    push_words: &'a BTreeMap<u32, u32>,
    known: RefCell<HashMap<Lane, Option<Range>>>,
    depth: Cell<u32>,
}

impl<'a> Values<'a> {
    pub fn new(
        module: &'a Module,
        bodies: HashMap<Id, Body<'a>>,
        sides: Option<[u32; AXES]>,
        push_words: &'a BTreeMap<u32, u32>,
    ) -> Self {
        Self { module, bodies, sides, push_words, known: RefCell::default(), depth: Cell::new(0) }
    }

    /// All that has been found out, by value and component.
    pub fn into_ranges(self) -> HashMap<(Id, u32), Range> {
        let known = self.known.into_inner().into_iter();
        known.filter_map(|(Lane { value, index }, range)| Some(((value, index), range?))).collect()
    }

    pub fn range(&self, body: &Body, value: Id) -> Option<Range> {
        self.lane(body, value, 0)
    }

    /// The most times that a loop can go round.
    pub fn turns(&self, body: &Body, own: &Loop) -> Option<u64> {
        let counter = own.counter.as_ref()?;
        let passing = self.passing(body, own, counter)?;
        Some((passing.greatest - passing.least) / self.range(body, counter.step)?.least + 1)
    }

    /// The values with which a counter can pass its test.
    fn passing(&self, body: &Body, own: &Loop, counter: &Counter) -> Option<Range> {
        let step = self.range(body, counter.step).filter(|step| step.least > 0)?;
        let greatest =
            (self.range(body, counter.limit)?.greatest + u64::from(counter.includes_limit)).checked_sub(1)?;
        // Adding the step must not wrap.
        Range::between(0, greatest + step.greatest)?;
        let header = body.scope.flow().blocks[own.header].code.start;
        let first = self.stored(body, counter.variable, 0, header, Some(counter.increment))?;
        let counted = step.constant().and_then(|step| first.counting_up(step, greatest));
        counted.or_else(|| Range::between(first.least.min(greatest), greatest))
    }

    pub fn lane(&self, body: &Body, value: Id, index: u32) -> Option<Range> {
        let lane = Lane { value, index };
        if let Some(&known) = self.known.borrow().get(&lane) {
            return known;
        }
        let ty = self.module.type_of(value).and_then(|ty| self.module.scalar_type(ty));
        if self.depth.get() == MAX_DEPTH || !matches!(ty, Ok(Type::Int { width: 32, .. })) {
            return None;
        }
        // A value that depends on itself then learns nothing from that.
        self.known.borrow_mut().insert(lane, None);
        self.depth.set(self.depth.get() + 1);
        let range = self.derive(body, lane);
        self.depth.set(self.depth.get() - 1);
        self.known.borrow_mut().insert(lane, range);
        range
    }

    fn derive(&self, body: &Body, Lane { value, index }: Lane) -> Option<Range> {
        let module = self.module;
        if module.is_global(value) {
            let constant = *module.fixed_components(value)?.get(index as usize)?;
            return Range::between(constant, constant);
        }
        let Some(position) = body.scope.definition(value) else {
            return self.in_every_call(body, value, |caller, argument, _| self.lane(caller, argument, index));
        };
        let inst = &body.scope.body[position];
        let operand = |which: usize| self.lane(body, inst.id(which), index);
        match inst.op() {
            Op::CopyObject => operand(0),
            Op::Bitcast if module.components_of(value) == module.components_of(inst.id(0)) => operand(0),
            Op::CompositeExtract if inst.operands.len() == 2 => self.lane(body, inst.id(0), inst.literal(1)?),
            Op::CompositeConstruct if inst.operands.len() == module.components_of(value) => {
                self.lane(body, inst.id(index as usize), 0)
            }
            Op::VectorShuffle => {
                let picked = inst
                    .literal(2 + index as usize)
                    .filter(|&from| (from as usize) < module.components_of(inst.id(0)))?;
                self.lane(body, inst.id(0), picked)
            }
            Op::Select => operand(1)?.or(operand(2)?),
            Op::Load => self.loaded(body, inst.id(0), index, position),
            op if inst.operands.len() == 2 => Range::of_operation(op, operand(0), operand(1)),
            _ => None,
        }
    }

    fn loaded(&self, body: &Body, pointer: Id, index: u32, position: usize) -> Option<Range> {
        let made = body.scope.definition(pointer).map(|at| &body.scope.body[at]);
        if let Some(chain) = made.filter(|inst| Pointers::is_link(inst)) {
            if self.module.storage_class(pointer) == Some(StorageClass::PushConstant) {
                return self.pushed(chain, index);
            }
            let is_of_vector =
                matches!(self.module.ty(self.module.pointee(chain.id(0)).ok()?.1), Ok(Type::Vector { .. }));
            let component =
                self.module.fixed_value(chain.id(1)).filter(|_| is_of_vector && chain.operands.len() == 2)?;
            return self.loaded(body, chain.id(0), component.try_into().ok()?, position);
        }
        match self.module.storage_class(pointer)? {
            StorageClass::Input => self.built_in(pointer, index),
            StorageClass::Function if made.is_none() => {
                self.writes(body, pointer, 0).filter(Vec::is_empty)?;
                self.in_every_call(body, pointer, |caller, argument, call| self.loaded(caller, argument, index, call))
            }
            StorageClass::Function => {
                let counts = |own: &&Loop| own.counter.as_ref().is_some_and(|counter| counter.variable == pointer);
                match body.loops.iter().filter(counts).find(|own| own.has_passed_at(&body.scope, position)) {
                    Some(own) => self.passing(body, own, own.counter.as_ref()?),
                    None => self.stored(body, pointer, index, position, None),
                }
            }
            _ => None,
        }
    }

    /// A member of the block itself, which is a scalar or a vector.
    fn pushed(&self, chain: &Instruction, component: u32) -> Option<Range> {
        let (module, variable) = (self.module, chain.id(0));
        let picks_a_member = chain.op() == Op::AccessChain && chain.operands.len() == 2 && module.is_global(variable);
        let member = module.fixed_value(chain.id(1)).filter(|_| picks_a_member)?.try_into().ok()?;
        let offset = module.decoration_value(module.pointee(variable).ok()?.1, Some(member), Decoration::Offset)?;
        let word = *self.push_words.get(&offset.checked_add(component * size_of::<u32>() as u32)?)?;
        Range::between(word.into(), word.into())
    }

    /// Whatever any store but `except` gives a local variable, if one of them surely comes before `position`.
    fn stored(&self, body: &Body, variable: Id, index: u32, position: usize, except: Option<usize>) -> Option<Range> {
        let scope = &body.scope;
        let declaration = Some(&scope.body[scope.definition(variable)?]).filter(|inst| inst.op() == Op::Variable)?;
        let mut stores = self.writes(body, variable, 0)?;
        stores.retain(|&store| Some(store) != except);
        let flip_at = |store: usize| self.flip_at(body, store).filter(|&(load, _)| scope.body[load].id(0) == variable);
        let (flipped_loads, flipped_bits): (Vec<usize>, Vec<u64>) = stores.iter().filter_map(|&it| flip_at(it)).unzip();
        stores.retain(|&store| flip_at(store).is_none());
        let initializer = declaration.ids().next();
        let is_set_at = |at: &usize| initializer.is_some() || stores.iter().any(|&store| scope.dominates(store, *at));
        if !flipped_loads.iter().chain([&position]).all(is_set_at) {
            return None;
        }
        let values = stores.iter().map(|&store| scope.body[store].id(1)).chain(initializer);
        let given = either(values.map(|value| self.lane(body, value, index)))?;
        let Some(&other) = flipped_bits.first() else { return Some(given) };
        // A counter that is also added to could be flipped from any value.
        let has_two_values =
            given.is_zero_or(other) && flipped_bits.iter().all(|&own| own == other) && except.is_none();
        Range::strided(0, other, other).filter(|_| has_two_values)
    }

    /// If `store` writes `loaded ^ constant` or `constant - loaded`: the position of the load, and the constant.
    fn flip_at(&self, body: &Body, store: usize) -> Option<(usize, u64)> {
        let scope = &body.scope;
        let value = scope.body[store].id(1);
        let flip = &scope.body[scope.definition(scope.copied_value(self.module, value).unwrap_or(value))?];
        let (loaded, constant) = match flip.op() {
            Op::BitwiseXor => (flip.id(0), flip.id(1)),
            Op::ISub => (flip.id(1), flip.id(0)),
            _ => return None,
        };
        let load = scope.definition(loaded).filter(|&at| scope.body[at].op() == Op::Load)?;
        Some((load, self.module.fixed_value(constant)?.try_into().ok()?))
    }

    /// The stores to all of what `pointer` points to, if nothing else can change it.
    fn writes(&self, body: &Body, pointer: Id, depth: u32) -> Option<Vec<usize>> {
        let users = Some(body.scope.users(self.module, pointer)).filter(|all| all.len() <= MAX_USES && depth < 8)?;
        let is_only_read =
            |body: &Body, pointer: Id| self.writes(body, pointer, depth + 1).is_some_and(|all| all.is_empty());
        let only_reads = |inst: &Instruction| match (inst.op(), inst.result_id) {
            (Op::Load, _) => true,
            (Op::FunctionCall, _) => self.bodies.get(&inst.id(0)).is_some_and(|callee| {
                let given =
                    inst.ids().skip(1).zip(&callee.function.parameters).filter(|&(argument, _)| argument == pointer);
                given.filter_map(|(_, parameter)| parameter.result_id).all(|parameter| is_only_read(callee, parameter))
            }),
            (_, Some(part)) => Pointers::is_link(inst) && is_only_read(body, part),
            _ => false,
        };
        let others = users.iter().copied().filter(|&at| !only_reads(&body.scope.body[at]));
        others
            .map(|at| (body.scope.body[at].op() == Op::Store && body.scope.body[at].id(1) != pointer).then_some(at))
            .collect()
    }

    /// `of_argument` gets the caller, what it passes for `parameter`, and the call's position.
    fn in_every_call(
        &self,
        body: &Body,
        parameter: Id,
        of_argument: impl Fn(&Body, Id, usize) -> Option<Range>,
    ) -> Option<Range> {
        let nth = body.function.parameters.iter().position(|own| own.result_id == Some(parameter))?;
        either(body.calls.iter().map(|&(caller, position)| {
            let caller = self.bodies.get(&caller)?;
            of_argument(caller, caller.scope.body[position].id(1 + nth), position)
        }))
    }

    fn built_in(&self, variable: Id, axis: u32) -> Option<Range> {
        let sides = self.sides?;
        let (axis, [width, height, ..]) = (axis as usize, sides.map(u64::from));
        let mut factors = [0; AXES];
        let is_grid_known = axis < 3 && sides[3 + axis] > 0;
        match self.module.decoration(variable, None, Decoration::BuiltIn)? {
            [Operand::BuiltIn(BuiltIn::LocalInvocationId)] if axis < 3 => factors[axis] = 1,
            [Operand::BuiltIn(BuiltIn::LocalInvocationIndex)] => factors = [1, width, width * height, 0, 0, 0],
            [Operand::BuiltIn(BuiltIn::WorkgroupId)] if is_grid_known => factors[3 + axis] = 1,
            [Operand::BuiltIn(BuiltIn::NumWorkgroups)] if is_grid_known => {
                return Range::between(sides[3 + axis].into(), sides[3 + axis].into());
            }
            [Operand::BuiltIn(BuiltIn::GlobalInvocationId)] if is_grid_known => {
                (factors[axis], factors[3 + axis]) = (1, sides[axis].into())
            }
            _ => return None,
        }
        Range::of_ids(factors, sides)
    }
}

fn either(mut ranges: impl Iterator<Item = Option<Range>>) -> Option<Range> {
    let first = ranges.next()??;
    ranges.try_fold(first, |so_far, next| so_far.or(next?))
}
