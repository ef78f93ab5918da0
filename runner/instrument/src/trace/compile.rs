//! From a module to the [`Program`] that is replayed.

use std::rc::Rc;

use foldhash::HashMap;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{DfsPostOrder, Walker};
use smallvec::{SmallVec, smallvec};

use super::program::{Access, Action, Block, Link, Point, Program, Target, Value};
use super::shapes::{Part, matrix_access, scalars};
use super::values::Values;
use crate::analysis::is_barrier;
use crate::evaluate::subgroups::LANE_WORDS;
use crate::evaluate::{Code, Kind, Operation};
use crate::ir::spirv::{Decoration, ExecutionModel, GlslStd450Op, ImageOperands, Op, Scope, StorageClass};
use crate::ir::{Flow, Function, Id, Instruction, LineTracker, Module, Operand, Type, malformed, targets};
use crate::model::{Error, Location, Options, Result};
use crate::passes::normalize::plain_accesses;
use crate::rewrite::Work;

type Operands = SmallVec<[Value; 2]>;

impl Program {
    /// The constants of `module` have their final values. `wraps_shifts` says that its language defines every shift.
    pub fn new(module: Module, stage: ExecutionModel, entry: &str, wraps_shifts: bool) -> Result<Self> {
        if let Some(what) = &module.unreadable {
            return Err(Error::Limit(format!("it has an instruction that is newer than shadecheck: {what}")));
        }
        let options = Options::new(Default::default());
        let mut work = Work::new(module, &options);
        work.entries.retain(|own| own.model == stage && own.name == entry);
        _ = plain_accesses::run(&mut work)?;
        let entry = work.entries.pop().ok_or_else(|| malformed(format!("it has no entry point `{entry}`")))?;
        let module = work.module;
        let mut compiler = Compiler::new(&module, stage, wraps_shifts);
        let functions = module.reachable([entry.function]);
        functions.iter().try_for_each(|function| compiler.lay_out(function))?;
        functions.iter().try_for_each(|function| compiler.add_function(function))?;
        let first_block = compiler.functions[&entry.function].0;
        // An invocation that records nothing else still shows that it has run.
        compiler.blocks[first_block].is_marked = true;
        let Compiler { points, blocks, values, .. } = compiler;
        let Values { constants, variables, own_scalars, shared_scalars, .. } = values;
        let workgroup_size = match stage {
            ExecutionModel::TessellationControl => [module.output_limits(&entry)[0].max(1), 1, 1],
            _ => module.workgroup_size(&entry).filter(|_| entry.has_workgroups()).unwrap_or([1; 3]),
        };
        Ok(Self {
            module,
            entry,
            points,
            blocks,
            first_block,
            constants,
            variables,
            own_scalars,
            shared_scalars,
            workgroup_size,
        })
    }
}

struct Compiler<'a> {
    module: &'a Module,
    stage: ExecutionModel,
    wraps_shifts: bool,
    values: Values<'a>,
    points: Vec<Point>,
    blocks: Vec<Block>,
    labels: HashMap<Id, usize>,
    /// The first block and the parameters of each.
    functions: HashMap<Id, (usize, Vec<Value>)>,
    /// What the results of access chains point to.
    parts: HashMap<Id, Part>,
    /// The image and the coordinate of each.
    texel_pointers: HashMap<Id, [Id; 2]>,
    /// Of the instruction that is being compiled.
    block: usize,
    instruction: (Id, usize),
    location: Option<Rc<Location>>,
}

/// In an order in which only back edges go backwards. Those that nothing leads to come last.
fn ordered_blocks(flow: &Flow) -> Vec<usize> {
    let edges = (0..).zip(&flow.blocks).flat_map(|(from, block)| block.successors.iter().map(move |&to| (from, to)));
    let graph = DiGraph::<(), (), usize>::from_edges(edges.chain([(0, 0)]));
    let mut order: Vec<usize> =
        DfsPostOrder::new(&graph, NodeIndex::new(0)).iter(&graph).map(NodeIndex::index).collect();
    order.reverse();
    let reached = flow.reached_from(0, &[]);
    order.extend((0..flow.blocks.len()).filter(|block| !reached.contains(block)));
    order
}

impl<'a> Compiler<'a> {
    fn new(module: &'a Module, stage: ExecutionModel, wraps_shifts: bool) -> Self {
        let (labels, functions, parts, texel_pointers) = Default::default();
        Self {
            module,
            stage,
            wraps_shifts,
            values: Values::new(module, stage),
            points: Vec::new(),
            blocks: Vec::new(),
            labels,
            functions,
            parts,
            texel_pointers,
            block: 0,
            instruction: (Id::NONE, 0),
            location: None,
        }
    }

    fn lay_out(&mut self, function: &Function) -> Result<()> {
        self.values.allocate_for(function)?;
        let parameters = function.parameters.iter().filter_map(|inst| inst.result_id).map(|id| self.values.get(id));
        self.functions.insert(function.id, (self.blocks.len(), parameters.collect::<Result<_>>()?));
        let flow = Flow::of(&function.body);
        for block in ordered_blocks(&flow) {
            self.labels.insert(flow.blocks[block].label, self.blocks.len());
            self.blocks.push(Block { first_point: 0, copies: Vec::new(), heads_loop: None, is_marked: false });
        }
        Ok(())
    }

    fn block_of(&self, label: Id) -> Result<usize> {
        self.labels.get(&label).copied().ok_or_else(|| malformed(format!("%{label} is not a block")))
    }

    fn add_function(&mut self, function: &Function) -> Result<()> {
        let mut lines = LineTracker::new(self.module);
        let mut locations: Vec<Option<Rc<Location>>> = Vec::new();
        for inst in &function.body {
            lines.advance(self.module, inst);
            let own = lines.location().or_else(|| lines.latest_location());
            let same = locations.last().cloned().flatten().filter(|last| Some(&**last) == own.as_ref());
            locations.push(same.or_else(|| own.map(Rc::new)));
        }
        let flow = Flow::of(&function.body);
        for block in ordered_blocks(&flow).into_iter().map(|block| &flow.blocks[block]) {
            self.block = self.block_of(block.label)?;
            self.blocks[self.block].first_point = self.points.len();
            for position in block.code.clone() {
                (self.instruction, self.location) = ((function.id, position), locations[position].clone());
                let merge = position.checked_sub(1).map(|before| &function.body[before]).filter(|inst| inst.is_merge());
                self.add(&function.body[position], merge)?;
            }
        }
        Ok(())
    }

    fn operands(&mut self, ids: impl IntoIterator<Item = Id>) -> Result<Operands> {
        ids.into_iter().map(|id| self.values.get(id)).collect()
    }

    /// Adds the point that gives the result of `inst`.
    fn push(&mut self, inst: &Instruction, action: Action, operands: Operands) -> Result<()> {
        let result = inst.result_id.map(|id| self.values.get(id)).transpose()?.filter(|value| !value.kinds.is_empty());
        self.push_part(self.code_of(inst), action, result, operands);
        let is_relaxed = self.is_relaxed(inst);
        if let Some(point) = self.points.last_mut() {
            (point.id, point.is_relaxed) = (inst.result_id, is_relaxed);
        }
        Ok(())
    }

    fn push_part(&mut self, code: Code, action: Action, result: Option<Value>, operands: Operands) {
        let Self { block, instruction, .. } = *self;
        let location = self.location.clone();
        self.points.push(Point {
            code,
            location,
            action,
            result,
            operands,
            id: None,
            is_relaxed: false,
            texel_offset: None,
            block,
            instruction,
        });
    }

    /// Adds a point whose result the module has no id for.
    fn temporary(&mut self, inst: &Instruction, action: Action, kinds: Rc<[Kind]>, operands: Operands) -> Value {
        let result = self.values.allocate(kinds);
        self.push_part(self.code_of(inst), action, Some(result.clone()), operands);
        result
    }

    fn code_of(&self, inst: &Instruction) -> Code {
        let function = inst.literal(1).filter(|_| self.module.instruction_set(inst) == Some("GLSL.std.450"));
        function.and_then(GlslStd450Op::from_u32).map_or(Code::Core(inst.op()), Code::Glsl)
    }

    fn is_relaxed(&self, inst: &Instruction) -> bool {
        // A comparison has it only on its operands.
        let is_a_comparison = inst.result_type.is_some_and(|ty| {
            scalars(self.module, Part::value(ty)).is_ok_and(|all| matches!(all[..], [(Kind::Bool, _), ..]))
        });
        let mut ids = inst.result_id.into_iter().chain(inst.ids().filter(|_| is_a_comparison));
        ids.any(|id| self.module.decoration(id, None, Decoration::RelaxedPrecision).is_some())
    }

    /// `merge` is the instruction before it, if that opens a loop or a selection.
    fn add(&mut self, inst: &Instruction, merge: Option<&Instruction>) -> Result<()> {
        let (module, id) = (self.module, inst.result_id.unwrap_or(Id::NONE));
        let (action, operands) = match inst.op() {
            Op::Label | Op::Line | Op::NoLine | Op::Nop | Op::SelectionMerge | Op::MemoryBarrier => return Ok(()),
            Op::ExtInst if module.instruction_set(inst).is_some_and(|set| set.starts_with("NonSemantic")) => {
                return Ok(());
            }
            Op::LoopMerge => {
                let merge = self.block_of(inst.id(0))?;
                self.blocks[self.block].heads_loop = Some((merge, self.location.clone()));
                [self.block, merge].into_iter().for_each(|block| self.blocks[block].is_marked = true);
                return Ok(());
            }
            Op::Branch | Op::BranchConditional | Op::Switch => return self.add_branch(inst, merge),
            Op::Return | Op::ReturnValue => (Action::Return, self.operands(inst.ids())?),
            Op::Kill
            | Op::TerminateInvocation
            | Op::DemoteToHelperInvocation
            | Op::Unreachable
            | Op::EmitMeshTasksEXT => (Action::End, SmallVec::new()),
            Op::EmitVertex => (Action::Emit, SmallVec::new()),
            Op::ControlBarrier => {
                let lanes = is_barrier(module, inst, Scope::Subgroup).then(|| self.lanes(inst));
                (Action::Barrier, lanes.into_iter().collect())
            }
            Op::FunctionCall => {
                let (block, parameters) =
                    self.functions.get(&inst.id(0)).cloned().ok_or_else(|| malformed("a call of no function"))?;
                let arguments = self.operands(inst.ids().skip(1))?;
                self.push_part(Code::Core(inst.op()), Action::Call { block, parameters }, None, arguments);
                let kinds = self.values.get(id)?.kinds;
                whole(self.values.allocate(kinds))
            }
            Op::Phi => {
                let kinds = self.values.get(id)?.kinds;
                let staged = self.values.allocate(kinds);
                for pair in 0..inst.operands.len() / 2 {
                    let copy =
                        (self.block_of(inst.id(2 * pair + 1))?, self.values.get(inst.id(2 * pair))?, staged.clone());
                    self.blocks[self.block].copies.push(copy);
                }
                whole(staged)
            }
            Op::Variable => {
                let declare = Action::Declare(self.values.variable(id)?);
                self.push_part(Code::Core(inst.op()), declare, None, SmallVec::new());
                return Ok(());
            }
            Op::ImageTexelPointer => {
                self.texel_pointers.insert(id, [inst.id(0), inst.id(1)]);
                return Ok(());
            }
            Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain | Op::InBoundsPtrAccessChain => {
                self.chain(inst)?
            }
            Op::Load if module.storage_class(inst.id(0)) == Some(StorageClass::UniformConstant) => {
                whole(self.values.get(inst.id(0))?)
            }
            Op::Load | Op::AtomicLoad => {
                self.access(inst.id(0)).map(|(access, operands)| (Action::Load(access), operands))?
            }
            Op::Store | Op::AtomicStore => {
                let (access, mut operands) = self.access(inst.id(0))?;
                operands.push(self.values.get(inst.id(if inst.op() == Op::Store { 1 } else { 3 }))?);
                (Action::Store(access), operands)
            }
            _ if inst.is_atomic() => {
                let (access, mut operands) = self.access(inst.id(0))?;
                operands.extend(self.operands(inst.ids().skip(3))?);
                (Action::Atomic(access), operands)
            }
            Op::CooperativeMatrixLoadKHR | Op::CooperativeMatrixStoreKHR => {
                let (access, stride) = matrix_access(module, inst)?;
                let stored = (inst.op() == Op::CooperativeMatrixStoreKHR).then(|| inst.id(1));
                let operands = self.operands([inst.id(0), stride].into_iter().chain(stored))?;
                (if stored.is_some() { Action::Store(access) } else { Action::Load(access) }, operands)
            }
            Op::ExtInst if matches!(self.code_of(inst), Code::Glsl(GlslStd450Op::Modf | GlslStd450Op::Frexp)) => {
                return self.add_split(inst);
            }
            Op::ImageWrite => {
                let operands = self.operands(inst.ids().take(3))?;
                let offsets = (0..operands.last().map_or(0, |texel| texel.kinds.len() as u64)).collect();
                (Action::Store(Access { target: Target::Texel, offsets, matrix: None }), operands)
            }
            _ => match self.moves(inst)? {
                Some(moves) => moves,
                None => return self.add_operation(inst),
            },
        };
        self.push(inst, action, operands)
    }

    fn add_branch(&mut self, inst: &Instruction, merge: Option<&Instruction>) -> Result<()> {
        let mut blocks = targets(inst).into_iter().map(|label| self.block_of(label)).collect::<Result<Vec<_>>>()?;
        let literal = |operand: &Operand| match *operand {
            Operand::LiteralBit32(case) => Some(case.into()),
            Operand::LiteralBit64(case) => Some(case),
            _ => None,
        };
        let (cases, operands) = match inst.op() {
            Op::Branch => (Vec::new(), SmallVec::new()),
            Op::BranchConditional => (vec![1], self.operands([inst.id(0)])?),
            _ => {
                blocks.rotate_left(1);
                (inst.operands.iter().filter_map(literal).collect(), self.operands([inst.id(0)])?)
            }
        };
        blocks.iter().filter(|_| !operands.is_empty()).for_each(|&block| self.blocks[block].is_marked = true);
        // Nothing may come between a merge instruction and its branch.
        self.instruction.1 -= usize::from(merge.is_some());
        let merge = merge.map(|merge| self.block_of(merge.id(0))).transpose()?;
        self.push(inst, Action::Branch { cases, blocks, merge }, operands)
    }

    fn part(&self, pointer: Id) -> Result<Part> {
        self.parts.get(&pointer).copied().map_or_else(|| Part::pointee(self.module, pointer), Ok)
    }

    fn chain(&mut self, inst: &Instruction) -> Result<(Action, Operands)> {
        let (base, moves_base) = (inst.id(0), matches!(inst.op(), Op::PtrAccessChain | Op::InBoundsPtrAccessChain));
        let (mut chain, part) =
            self.part(base)?.chain(self.module, base, inst.ids().skip(1 + usize::from(moves_base)))?;
        if moves_base {
            let stride = self.module.decoration_value(self.module.type_of(base)?, None, Decoration::ArrayStride);
            chain.links.push(Link { index: inst.id(1), stride: Some(stride.map_or(1, u64::from)), length: None });
        }
        self.parts.extend(inst.result_id.map(|id| (id, part)));
        let operands = self.operands([base].into_iter().chain(chain.links.iter().map(|link| link.index)))?;
        Ok((Action::Chain(chain), operands))
    }

    /// With the operands that say where it is.
    fn access(&mut self, pointer: Id) -> Result<(Access, Operands)> {
        if let Some(&place) = self.texel_pointers.get(&pointer) {
            return Ok((Access { target: Target::Texel, offsets: vec![0], matrix: None }, self.operands(place)?));
        }
        let is_address = self.module.storage_class(pointer) == Some(StorageClass::PhysicalStorageBuffer);
        let offsets = scalars(self.module, self.part(pointer)?)?.into_iter().map(|(_, offset)| offset).collect();
        let target = if is_address { Target::Address } else { Target::Variable };
        Ok((Access { target, offsets, matrix: None }, self.operands([pointer])?))
    }

    /// None unless it only rearranges scalars.
    fn moves(&mut self, inst: &Instruction) -> Result<Option<(Action, Operands)>> {
        let Some(result) = inst.result_id.map(|id| self.values.get(id)).transpose()? else { return Ok(None) };
        let (module, length) = (self.module, result.kinds.len());
        let literals = || (0..inst.operands.len()).filter_map(|operand| inst.literal(operand));
        let offset_in =
            |whole: Id| Part::value(module.type_of(whole)?).pick(module, literals()).map(|(offset, _)| offset as usize);
        let is_a_move = crate::analysis::is_move(inst)
            || matches!(inst.op(), Op::SampledImage | Op::Image | Op::Transpose | Op::Undef);
        if !is_a_move {
            return Ok(None);
        }
        let mut operands = self.operands(inst.ids())?;
        if operands.iter().chain([&result]).any(|value| value.kinds.contains(&Kind::Opaque)) {
            return Ok(None);
        }
        let all = || {
            (0..).zip(&operands).flat_map(|(operand, value)| (0..value.kinds.len()).map(move |index| (operand, index)))
        };
        let undefined = (operands.len(), 0);
        let sources: Vec<(usize, usize)> = match inst.op() {
            Op::CompositeExtract => all().skip(offset_in(inst.id(0))?).take(length).collect(),
            Op::CompositeInsert => {
                let start = offset_in(inst.id(1))?;
                let inserted = start..start + operands[0].kinds.len();
                (0..length)
                    .map(|index| if inserted.contains(&index) { (0, index - start) } else { (1, index) })
                    .collect()
            }
            Op::VectorShuffle => literals().map(|pick| all().nth(pick as usize).unwrap_or(undefined)).collect(),
            Op::Transpose => {
                let Type::Matrix { count, .. } = module.value_type(inst.id(0))? else { return Ok(None) };
                let rows = count as usize;
                (0..length).map(|index| (0, index % rows * (length / rows) + index / rows)).collect()
            }
            _ => all().chain(std::iter::repeat(undefined)).take(length).collect(),
        };
        if sources.len() != length {
            return Err(malformed(format!("%{} picks a part that its operand lacks", inst.id(0))));
        }
        operands.extend(sources.contains(&undefined).then(|| self.values.undefined()));
        if let Some(&part) = self.parts.get(&inst.id(0)) {
            self.parts.extend(inst.result_id.map(|id| (id, part)));
        }
        Ok(Some((Action::Move(sources), operands)))
    }

    /// For a function that gives one part of a number, and stores the other through a pointer.
    fn add_split(&mut self, inst: &Instruction) -> Result<()> {
        let (number, pointer) = (self.values.get(inst.id(2))?, inst.id(3));
        let (length, stored) = (number.kinds.len(), self.values.kinds(self.module.pointee(pointer)?.1)?);
        let is_modf = self.code_of(inst) == Code::Glsl(GlslStd450Op::Modf);
        let function = if is_modf { GlslStd450Op::ModfStruct } else { GlslStd450Op::FrexpStruct };
        let result: Rc<[Kind]> = [&*number.kinds, &*stored].concat().into();
        let (code, is_relaxed) = (Code::Glsl(function), self.is_relaxed(inst));
        let operation = Operation {
            code,
            lengths: smallvec![length],
            result: result.clone(),
            is_relaxed,
            wraps_shifts: false,
            grouping: None,
        };
        let both = self.temporary(inst, Action::Compute(operation), result, smallvec![number]);
        let part = |first: usize| Action::Move((first..first + length).map(|index| (0, index)).collect());
        let (access, mut operands) = self.access(pointer)?;
        operands.push(self.temporary(inst, part(length), stored, smallvec![both.clone()]));
        self.push_part(self.code_of(inst), Action::Store(access), None, operands);
        self.push(inst, part(0), smallvec![both])
    }

    fn lanes(&mut self, inst: &Instruction) -> Value {
        self.temporary(inst, Action::Lanes, [Kind::WORD; LANE_WORDS].into(), SmallVec::new())
    }

    fn add_operation(&mut self, inst: &Instruction) -> Result<()> {
        let (module, code) = (self.module, self.code_of(inst));
        let is_of_subgroup = code.is_of_a_subgroup();
        let mut operands: Operands = is_of_subgroup.then(|| self.lanes(inst)).into_iter().collect();
        // A ray query, or an input that is interpolated anew, stands for what it holds.
        let mut object = None;
        for id in inst.ids().skip(is_of_subgroup.into()).filter(|&id| module.type_of(id).is_ok()) {
            if module.functions.iter().any(|function| function.id == id) {
                return Err(Error::Limit("it has a function that the driver calls for a matrix".to_owned()));
            }
            let class = module.storage_class(id);
            operands.push(
                if matches!(class, Some(StorageClass::Function | StorageClass::Private | StorageClass::Input)) {
                    let ((access, place), kinds) = (self.access(id)?, self.values.kinds(module.pointee(id)?.1)?);
                    object = object.or(Some((id, kinds.clone())));
                    self.temporary(inst, Action::Load(access), kinds, place)
                } else {
                    self.values.get(id)?
                },
            );
        }
        if code.is_a_derivative() && self.stage == ExecutionModel::Fragment {
            let kinds = operands[0].kinds.repeat(4).into();
            operands.push(self.temporary(inst, Action::Neighbours(inst.id(0)), kinds, smallvec![operands[0].clone()]));
        }
        let grouping =
            inst.operands.iter().find_map(|it| if let Operand::GroupOperation(own) = it { Some(*own) } else { None });
        let (is_relaxed, wraps_shifts) = (self.is_relaxed(inst), self.wraps_shifts);
        let lengths = operands.iter().map(|value| value.kinds.len()).collect();
        let operation = |result| Operation { code, lengths, result, is_relaxed, wraps_shifts, grouping };
        let result = inst.result_type.map(|ty| self.values.kinds(ty)).transpose()?.filter(|kinds| !kinds.is_empty());
        match (result, object) {
            (Some(kinds), _) if is_of_subgroup => self.push(inst, Action::Subgroup(operation(kinds)), operands),
            (Some(kinds), _) => {
                self.push(inst, Action::Compute(operation(kinds)), operands)?;
                self.points.last_mut().into_iter().for_each(|point| point.texel_offset = texel_offset(inst));
                Ok(())
            }
            (None, Some((pointer, kinds))) => {
                let changed = self.temporary(inst, Action::Compute(operation(kinds.clone())), kinds, operands);
                let (access, mut place) = self.access(pointer)?;
                place.push(changed);
                self.push(inst, Action::Store(access), place)
            }
            (None, None) => Ok(()),
        }
    }
}

/// Which of the values that an image instruction takes is added to its coordinate.
fn texel_offset(inst: &Instruction) -> Option<usize> {
    let (fixed, mask) = (0..)
        .zip(&inst.operands)
        .find_map(|(at, it)| if let Operand::ImageOperands(mask) = it { Some((at, *mask)) } else { None })?;
    let earlier = [(ImageOperands::BIAS, 1), (ImageOperands::LOD, 1), (ImageOperands::GRAD, 2)];
    let earlier: usize = earlier.into_iter().filter(|&(bit, _)| mask.contains(bit)).map(|(_, values)| values).sum();
    mask.intersects(ImageOperands::CONST_OFFSET | ImageOperands::OFFSET).then_some(fixed + earlier)
}

/// A move of all of `value`.
fn whole(value: Value) -> (Action, Operands) {
    (Action::Move((0..value.kinds.len()).map(|index| (0, index)).collect()), smallvec![value])
}
