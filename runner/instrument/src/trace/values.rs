//! Giving each id of a module its row of scalars.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::program::{Constant, Pointer, Port, Space, Value, Variable};
use super::shapes::{Part, ports, scalars};
use crate::analysis::is_workgroup_block;
use crate::evaluate::Kind;
use crate::ir::spirv::{ExecutionModel, Op, StorageClass};
use crate::ir::{Function, Id, Instruction, Module, Operand, malformed};
use crate::model::{Error, Result};

pub(super) struct Values<'a> {
    module: &'a Module,
    stage: ExecutionModel,
    kinds: HashMap<Id, Rc<[Kind]>>,
    by_id: HashMap<Id, Value>,
    pub constants: Vec<Constant>,
    pub variables: Vec<Variable>,
    pub own_scalars: usize,
    pub shared_scalars: usize,
}

impl<'a> Values<'a> {
    pub fn new(module: &'a Module, stage: ExecutionModel) -> Self {
        let (kinds, by_id) = Default::default();
        Self {
            module,
            stage,
            kinds,
            by_id,
            constants: Vec::new(),
            variables: Vec::new(),
            own_scalars: 0,
            shared_scalars: 0,
        }
    }

    pub fn kinds(&mut self, ty: Id) -> Result<Rc<[Kind]>> {
        if !self.kinds.contains_key(&ty) {
            self.kinds.insert(ty, scalars(self.module, Part::value(ty))?.into_iter().map(|(kind, _)| kind).collect());
        }
        Ok(self.kinds[&ty].clone())
    }

    /// Room that nothing else uses.
    pub fn allocate(&mut self, kinds: Rc<[Kind]>) -> Value {
        self.own_scalars += kinds.len();
        Value { start: self.own_scalars - kinds.len(), is_constant: false, kinds }
    }

    pub fn undefined(&mut self) -> Value {
        self.constants.push(Constant::Undefined);
        Value { start: self.constants.len() - 1, is_constant: true, kinds: [Kind::Opaque].into() }
    }

    /// No function can call itself, so each has its own room. Values that do not outlive their blocks share some.
    pub fn allocate_for(&mut self, function: &Function) -> Result<()> {
        let blocks = || function.body.chunk_by(|_, next| next.op() != Op::Label);
        let mut long_lived = HashSet::default();
        for block in blocks() {
            let defined: HashSet<Id> = block.iter().filter_map(|inst| inst.result_id).collect();
            for inst in block {
                let is_read_later = matches!(inst.op(), Op::Phi | Op::ImageTexelPointer);
                long_lived.extend(inst.ids().filter(|id| is_read_later || !defined.contains(id)));
            }
        }
        let is_short_lived = |inst: &Instruction| inst.result_id.is_some_and(|id| !long_lived.contains(&id));
        for inst in function.parameters.iter().chain(&function.body) {
            let Some((id, ty)) = inst.result_id.zip(inst.result_type) else { continue };
            if inst.is_variable() {
                self.add_variable(inst)?;
            } else if !is_short_lived(inst) || inst.op() == Op::FunctionParameter {
                let kinds = self.kinds(ty)?;
                let value = self.allocate(kinds);
                self.by_id.insert(id, value);
            }
        }
        let first = self.own_scalars;
        for block in blocks() {
            let mut start = first;
            for inst in block.iter().filter(|inst| is_short_lived(inst) && !inst.is_variable()) {
                let Some((id, ty)) = inst.result_id.zip(inst.result_type) else { continue };
                let value = Value { start, is_constant: false, kinds: self.kinds(ty)? };
                start += value.kinds.len();
                self.by_id.insert(id, value);
            }
            self.own_scalars = self.own_scalars.max(start);
        }
        Ok(())
    }

    pub fn get(&mut self, id: Id) -> Result<Value> {
        if !self.by_id.contains_key(&id) {
            let inst = self.module.global(id).ok_or_else(|| malformed(format!("%{id} is not a value")))?;
            if inst.is_variable() {
                self.add_variable(inst)?;
            } else {
                let (start, kinds) = (self.constants.len(), self.kinds(self.module.type_of(id)?)?);
                self.add_constant(id)?;
                // A cooperative matrix has one scalar, and its constant any number.
                self.constants.resize(start + kinds.len(), Constant::Unknown);
                self.by_id.insert(id, Value { start, is_constant: true, kinds });
            }
        }
        Ok(self.by_id[&id].clone())
    }

    /// The variable's position among all.
    pub fn variable(&mut self, id: Id) -> Result<usize> {
        let pointer = self.get(id)?;
        match self.constants.get(pointer.start) {
            Some(&Constant::Bits(bits)) => Ok(Pointer::of(bits).variable),
            _ => Err(malformed(format!("%{id} is not a variable"))),
        }
    }

    fn add_constant(&mut self, id: Id) -> Result<()> {
        let inst = self.module.global(id).ok_or_else(|| malformed(format!("%{id} is not a constant")))?;
        let kinds = self.kinds(self.module.type_of(id)?)?;
        let each = |constant| std::iter::repeat_n(constant, kinds.len());
        match (inst.op(), inst.operands.first(), self.module.components(id)) {
            (Op::Undef, ..) => self.constants.extend(each(Constant::Undefined)),
            _ if kinds.contains(&Kind::Opaque) => self.constants.extend(each(Constant::Unknown)),
            (.., Some(components)) => self.constants.extend(components.iter().map(|&bits| Constant::Bits(bits))),
            (Op::ConstantNull, ..) => self.constants.extend(each(Constant::Bits(0))),
            (Op::Constant | Op::SpecConstant, Some(&Operand::LiteralBit32(bits)), _) => {
                self.constants.extend(kinds.iter().map(|kind| Constant::Bits(kind.stored(bits.into()).bits)));
            }
            (Op::Constant | Op::SpecConstant, Some(&Operand::LiteralBit64(bits)), _) => {
                self.constants.push(Constant::Bits(bits))
            }
            (Op::ConstantComposite | Op::SpecConstantComposite, ..) => {
                inst.ids().try_for_each(|part| self.add_constant(part))?
            }
            _ => self.constants.extend(each(Constant::Unknown)),
        }
        Ok(())
    }

    fn add_variable(&mut self, inst: &Instruction) -> Result<()> {
        use ExecutionModel::{Geometry, MeshEXT, TessellationControl, TessellationEvaluation};
        use StorageClass::{Input, Output, PushConstant, TaskPayloadWorkgroupEXT, Workgroup};
        let (module, id) = (self.module, inst.result_id.unwrap_or(Id::NONE));
        if inst.op() != Op::Variable {
            return Err(Error::Limit("it has untyped pointers".to_owned()));
        }
        if self.variables.len() == Pointer::MAX_VARIABLES {
            return Err(Error::Limit(format!("it has over {} variables", Pointer::MAX_VARIABLES)));
        }
        let (class, ty) = module.pointee(id)?;
        let is_mesh = self.stage == MeshEXT;
        let shares_outputs = matches!(self.stage, MeshEXT | TessellationControl);
        let space = match (class, module.slot(id)) {
            (_, Some(slot)) => Space::Resource(slot),
            (PushConstant, _) => Space::Push,
            (Input, _) => Space::Given,
            (TaskPayloadWorkgroupEXT, _) if is_mesh => Space::Given,
            (Workgroup, _) if is_workgroup_block(module, id) => Space::Given,
            (Workgroup | TaskPayloadWorkgroupEXT, _) => Space::Shared,
            (Output, _) if shares_outputs => Space::Shared,
            _ => Space::Own,
        };
        let kinds = if matches!(space, Space::Resource(_) | Space::Push) { Rc::default() } else { self.kinds(ty)? };
        let takes_vertices = matches!(self.stage, TessellationControl | TessellationEvaluation | Geometry);
        let ports = match (class, module.type_for_one_vertex(id)) {
            (Output, Some(element)) if shares_outputs => ports(module, id, element)?,
            (Input, Some(element)) if takes_vertices => ports(module, id, element)?,
            (Input | Output, _) => ports(module, id, ty)?,
            (TaskPayloadWorkgroupEXT, _) => (0..kinds.len()).map(Port::Payload).collect(),
            _ => Vec::new(),
        };
        let value = match space {
            Space::Own => self.allocate(kinds),
            _ => Value { start: self.shared_scalars, is_constant: false, kinds },
        };
        self.shared_scalars += if space == Space::Shared { value.kinds.len() } else { 0 };
        let initializer = inst.ids().next().map(|initializer| self.get(initializer)).transpose()?;
        let name = module.name(id, None).map(str::to_owned);
        self.by_id.insert(id, Value { start: self.constants.len(), is_constant: true, kinds: [Kind::Pointer].into() });
        self.constants.push(Constant::Bits(Pointer { variable: self.variables.len(), ..Pointer::default() }.bits()));
        self.variables.push(Variable { name, space, id, value, initializer, ports });
        Ok(())
    }
}
