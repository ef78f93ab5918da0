//! Showing an instruction of a module that has no lines.

use rspirv::binary::Disassemble;

use super::program::{Point, PointId, Program, Variable};
use super::shapes::path_to_scalar;
use crate::evaluate::Code;
use crate::ir::spirv::Op;
use crate::ir::{Id, Instruction};

impl Program {
    /// The point's instruction, and the rest of its function.
    pub(crate) fn instructions_from(&self, point: &Point) -> &[Instruction] {
        let (function, position) = point.instruction;
        self.module.functions.iter().find(|own| own.id == function).map_or(&[], |function| &function.body[position..])
    }

    pub fn function_name(&self, point: PointId) -> String {
        self.name_of(self.points[point].instruction.0)
    }

    /// The point's instruction, after `before` others and before `after` more. Each is with whether it is that one.
    pub fn disassembly(&self, point: PointId, before: usize, after: usize) -> Vec<(String, bool)> {
        let (function, position) = self.points[point].instruction;
        let body =
            self.module.functions.iter().find(|own| own.id == function).map_or(&[][..], |function| &function.body);
        let position = position + usize::from(body[position].is_merge());
        let is_code = |inst: &&Instruction| !self.module.is_line_marker(inst) && !self.module.is_debug_info(inst);
        let mut lines: Vec<_> =
            body[..position].iter().rev().filter(is_code).take(before).map(|it| (self.spell(it), false)).collect();
        lines.reverse();
        let rest = body[position..].iter().filter(is_code).take(1 + after).enumerate();
        lines.extend(rest.map(|(nth, inst)| (self.spell(inst), nth == 0)));
        lines
    }

    /// A scalar of a variable, such as `tile[7].x`. Absent if the variable has no name.
    pub fn scalar_name(&self, variable: usize, offset: usize) -> Option<String> {
        let Variable { name, id, .. } = &self.variables[variable];
        let path = self.module.pointee(*id).and_then(|(_, ty)| path_to_scalar(&self.module, ty, offset as u64));
        Some(name.clone()? + &path.unwrap_or_default())
    }

    fn name_of(&self, id: Id) -> String {
        let name = self.module.name(id, None).map(|name| name.split('(').next().unwrap_or(name).to_owned());
        let constant = || {
            let inst = self.module.global(id).filter(|inst| inst.op() == Op::Constant)?;
            match self.module.value_type(id).ok()? {
                crate::ir::Type::Float { width: 32 } => Some(format!("float_{}", f32::from_bits(inst.literal(0)?))),
                _ => Some(format!("int_{}", self.module.value(id)?)),
            }
        };
        format!("%{}", name.or_else(constant).unwrap_or_else(|| id.to_string()))
    }

    fn spell(&self, inst: &Instruction) -> String {
        let function =
            self.module.instruction_set(inst).and(inst.literal(1)).and_then(crate::ir::spirv::GlslStd450Op::from_u32);
        let code = function.map_or(Code::Core(inst.op()), Code::Glsl);
        let operands = inst.operands.iter().skip(if function.is_some() { 2 } else { 0 });
        let operands =
            operands.map(|operand| Id::of(operand).map_or_else(|| operand.disassemble(), |id| self.name_of(id)));
        let result = inst.result_id.map(|id| format!("{} =", self.name_of(id)));
        result.into_iter().chain([code.to_string()]).chain(operands).collect::<Vec<_>>().join(" ")
    }
}
