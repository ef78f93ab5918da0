//! A slice as a compute shader of one invocation, which reads the buffer `inputs` and writes the buffer `result`.

use std::collections::BTreeMap;

use super::constants::{constant, kinds_in};
use super::slice::{Execution, Produced, Slice, produced_by};
use crate::evaluate::{Expected, Kind, Number};
use crate::ir::spirv::{AddressingModel, ExecutionMode, ExecutionModel, FunctionControl, Op};
use crate::ir::{Function, Id, Instruction, Module, Operand, Type, derive};
use crate::model::{Location, Slot};
use crate::replay::HopId;
use crate::trace::Program;

/// The execution modes that bear on arithmetic.
const FLOAT_CONTROLS: [ExecutionMode; 6] = [
    ExecutionMode::DenormPreserve,
    ExecutionMode::DenormFlushToZero,
    ExecutionMode::SignedZeroInfNanPreserve,
    ExecutionMode::RoundingModeRTE,
    ExecutionMode::RoundingModeRTZ,
    ExecutionMode::FPFastMathDefault,
];

#[derive(Debug)]
pub struct SliceKernel {
    pub words: Vec<u32>,
    /// The members of `inputs`, each with its scalars. With none there is no such buffer.
    pub inputs: Vec<(String, Vec<Number>)>,
    /// How far a right result may be from the good side's, with the wrong one further.
    pub tolerance: f64,
}

/// One scalar of an operand, and what gave it its value.
type Scalar = (Number, HopId);

struct Builder<'a> {
    module: Module,
    slice: &'a Slice<'a>,
    code: Vec<Instruction>,
    /// The id of each execution's result.
    results: BTreeMap<HopId, Id>,
    /// That of all of `inputs`, once it is loaded.
    loaded: Id,
    inputs: Vec<Input>,
}

struct Input {
    ty: Id,
    scalars: Vec<Number>,
    /// What the operands use.
    value: Id,
}

impl SliceKernel {
    /// The operands that the slice does not compute are loaded, or with `has_constants` are constants.
    pub(super) fn new(program: &Program, slice: &Slice, has_constants: bool) -> Option<Self> {
        let mut module = program.module.clone();
        let loaded = module.fresh_id();
        let mut builder =
            Builder { module, slice, code: Vec::new(), results: BTreeMap::new(), loaded, inputs: Vec::new() };
        for (&first_hop, execution) in &slice.executions {
            builder.repeat(first_hop, execution, has_constants)?;
        }
        let value = builder.scalar_of(produced_by(slice.result))?;
        builder.store(value, slice.result.bad.kind)?;
        let inputs =
            builder.inputs.iter().enumerate().map(|(nth, it)| (member_name(nth), it.scalars.clone())).collect();
        Some(Self { words: builder.finish(program)?, inputs, tolerance: tolerance(slice) })
    }
}

fn member_name(nth: usize) -> String {
    format!("in{nth}")
}

fn tolerance(slice: &Slice) -> f64 {
    let (bad, good) = (slice.result.bad, Number { bits: slice.result.good, ..slice.result.bad });
    let gap = bad.distance(good);
    let permitted = match slice.permitted {
        Expected::Between { low, high, .. } => f64::max(good.value() - low, high - good.value()),
        _ => f64::INFINITY,
    };
    match () {
        () if !bad.kind.is_float() => 0.0,
        () if permitted < gap => permitted,
        () if gap.is_finite() => gap / 2.0,
        () => 0.0,
    }
}

impl Builder<'_> {
    fn emit(&mut self, op: Op, ty: Id, operands: impl IntoIterator<Item = Operand>) -> Id {
        let id = self.module.fresh_id();
        self.module.note_result([Some(ty), Some(id)]);
        self.code.push(Instruction::new(op, Some(ty), Some(id), operands));
        id
    }

    fn repeat(&mut self, first_hop: HopId, execution: &Execution, has_constants: bool) -> Option<()> {
        let original = execution.instruction;
        let mut ids = Vec::from_iter((original.op() == Op::ExtInst).then(|| original.id(0)));
        let values = execution.point.operands.iter().zip(&*execution.operands);
        for (id, (value, scalars)) in execution.operand_ids().zip(values) {
            ids.push(self.operand(self.module.type_of(id).ok()?, scalars, has_constants || value.is_constant)?);
        }
        let (mut copy, mut ids) = (original.clone(), ids.into_iter());
        copy.replace_ids(|own| ids.next().unwrap_or(own));
        execution.point.location.iter().for_each(|location| self.cite(location));
        let id = self.emit(copy.op(), copy.result_type?, copy.operands);
        self.module.copy_annotations(original.result_id?, id);
        self.results.insert(first_hop, id);
        Some(())
    }

    fn cite(&mut self, Location { file, line, column }: &Location) {
        let string = self.module.sources.iter().find(|inst| inst.op() == Op::String && inst.text(0) == Some(file));
        if let Some(string) = string.and_then(|inst| inst.result_id) {
            let operands = [string.operand(), (*line).into(), (*column).into()];
            self.code.push(Instruction::new(Op::Line, None, None, operands));
        }
    }

    fn operand(&mut self, ty: Id, scalars: &[Scalar], is_constant: bool) -> Option<Id> {
        let sources: Vec<Option<Produced>> = scalars.iter().map(|&(_, hop)| self.slice.source_of(hop)).collect();
        let whole = sources[0].filter(|&(first, _)| (0..).zip(&sources).all(|(nth, own)| *own == Some((first, nth))));
        let whole = whole.and_then(|(first, _)| self.results.get(&first).copied());
        if let Some(result) = whole.filter(|&result| self.module.type_of(result).is_ok_and(|own| own == ty)) {
            return Some(result);
        }
        let (is_given, mut numbers) = (sources.iter().all(Option::is_none), scalars.iter().map(|&(number, _)| number));
        let kind = scalars[0].0.kind;
        match (self.module.ty(ty).ok()?, self.module.part_types(ty).ok()?) {
            _ if is_given && (is_constant || kind == Kind::Bool) => constant(&mut self.module, ty, &mut numbers),
            (Type::Vector { .. }, _) | (_, None) if is_given => self.input(ty, numbers.collect()),
            (_, None) => {
                let scalar = self.scalar_of(sources[0]?)?;
                let is_fit = self.module.type_of(scalar).ok()? == ty;
                Some(if is_fit { scalar } else { self.emit(Op::Bitcast, ty, [scalar.operand()]) })
            }
            (_, Some(parts)) => {
                let (mut rest, mut ids) = (scalars, Vec::new());
                for part in parts {
                    let own = rest.split_off(..kinds_in(&self.module, part)?.len())?;
                    ids.push(self.operand(part, own, is_constant)?.operand());
                }
                Some(self.emit(Op::CompositeConstruct, ty, ids))
            }
        }
    }

    fn scalar_of(&mut self, (first_hop, mut component): Produced) -> Option<Id> {
        let whole = *self.results.get(&first_hop)?;
        let (mut ty, mut operands) = (self.module.type_of(whole).ok()?, vec![whole.operand()]);
        while let Some(parts) = self.module.part_types(ty).ok()? {
            for (index, part) in (0_u32..).zip(parts) {
                match component.checked_sub(kinds_in(&self.module, part)?.len()) {
                    Some(later) => component = later,
                    None => {
                        operands.push(index.into());
                        ty = part;
                        break;
                    }
                }
            }
        }
        Some(if operands.len() == 1 { whole } else { self.emit(Op::CompositeExtract, ty, operands) })
    }

    /// The type in which a buffer holds a scalar or a vector of `ty`, and the instruction that converts between the two.
    fn stored_form(&mut self, ty: Id, kind: Kind) -> (Id, Kind, Option<Op>) {
        let (scalar, wide, conversion) = match kind {
            Kind::Float { width: ..32 } => {
                (self.module.declare(Op::TypeFloat, None, [32_u32.into()]), Kind::Float { width: 32 }, Op::FConvert)
            }
            Kind::Int { width: ..32, signed } => {
                let conversion = if signed { Op::SConvert } else { Op::UConvert };
                (self.module.int_type(32, signed), Kind::Int { width: 32, signed }, conversion)
            }
            _ => return (ty, kind, None),
        };
        match self.module.ty(ty) {
            Ok(Type::Vector { count, .. }) => (self.module.vector_type(scalar, count), wide, Some(conversion)),
            _ => (scalar, wide, Some(conversion)),
        }
    }

    fn input(&mut self, ty: Id, scalars: Vec<Number>) -> Option<Id> {
        let (stored, kind, conversion) = self.stored_form(ty, scalars.first()?.kind);
        let widened = |number: &Number| match kind {
            Kind::Int { signed: true, .. } => Number::new(kind, kind.truncate(number.signed().cast_unsigned())),
            _ => Number::new(kind, number.bits),
        };
        let scalars: Vec<Number> = scalars.iter().map(widened).collect();
        let bits = |all: &[Number]| all.iter().map(|number| number.bits).collect::<Vec<_>>();
        let known = self.inputs.iter().find(|input| input.ty == stored && bits(&input.scalars) == bits(&scalars));
        let value = known.map(|input| input.value).unwrap_or_else(|| {
            let value =
                self.emit(Op::CompositeExtract, stored, [self.loaded.operand(), (self.inputs.len() as u32).into()]);
            self.inputs.push(Input { ty: stored, scalars, value });
            value
        });
        Some(conversion.map_or(value, |op| self.emit(op, ty, [value.operand()])))
    }

    fn store(&mut self, mut value: Id, kind: Kind) -> Option<()> {
        if kind == Kind::Bool {
            let (ty, operands) = (self.module.uint_type(), [value, self.module.uint(1), self.module.uint(0)]);
            value = self.emit(Op::Select, ty, operands.map(Id::operand));
        }
        let (ty, _, conversion) = self.stored_form(self.module.type_of(value).ok()?, kind);
        let value = conversion.map_or(value, |op| self.emit(op, ty, [value.operand()]));
        let (variable, block) = self.module.storage_block("result", Slot { set: 0, binding: 1 }, &[(ty, 0)]);
        let whole = self.emit(Op::CompositeConstruct, block, [value.operand()]);
        self.code.push(Instruction::new(Op::Store, None, None, [variable, whole].map(Id::operand)));
        Some(())
    }

    fn load_inputs(&mut self) -> Option<Instruction> {
        let mut end = 0_u32;
        let with_offset = |input: &Input| {
            let alignment = input.scalars[0].kind.bytes() as u32 * input.scalars.len().next_power_of_two() as u32;
            let offset = end.next_multiple_of(alignment);
            end = offset + alignment;
            (input.ty, offset)
        };
        let members: Vec<_> = self.inputs.iter().map(with_offset).collect();
        members.first()?;
        let (variable, block) = self.module.storage_block("inputs", Slot { set: 0, binding: 0 }, &members);
        (0..members.len()).for_each(|nth| self.module.set_member_name(block, nth as u32, &member_name(nth)));
        Some(Instruction::new(Op::Load, Some(block), Some(self.loaded), [variable.operand()]))
    }

    fn finish(mut self, program: &Program) -> Option<Vec<u32>> {
        let load = self.load_inputs();
        let Self { mut module, code, .. } = self;
        let (void, id, label) = (module.void_type(), module.fresh_id(), module.fresh_id());
        let signature = [FunctionControl::NONE.into(), module.function_type(void, &[]).operand()];
        let start = [Instruction::new(Op::Label, None, Some(label), [])].into_iter().chain(load);
        let body = start.chain(code).chain([Instruction::new(Op::Return, None, None, [])]).collect();
        let header = Instruction::new(Op::Function, Some(void), Some(id), signature);
        module.functions = vec![Function { id, header, parameters: Vec::new(), body }];

        let entry = [ExecutionModel::GLCompute.into(), id.operand(), "main".into()];
        module.entry_points = vec![Instruction::new(Op::EntryPoint, None, None, entry)];
        module.execution_modes.retain(|mode| {
            mode.id(0) == program.entry.function && FLOAT_CONTROLS.iter().any(|&own| mode.operands[1] == own.into())
        });
        module.execution_modes.iter_mut().for_each(|mode| mode.operands[0] = id.operand());
        let size = [id.operand(), ExecutionMode::LocalSize.into()].into_iter().chain([1_u32; 3].map(Operand::from));
        module.execution_modes.push(Instruction::new(Op::ExecutionMode, None, None, size));
        module.memory_model.iter_mut().for_each(|model| model.operands[0] = AddressingModel::Logical.into());
        module.version = module.version.max((1, 3));
        module.drop_interfaces();
        derive::recompute(&mut module).ok()?;
        Some(module.assemble_pruned())
    }
}
