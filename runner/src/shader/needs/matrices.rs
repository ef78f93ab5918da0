//! The cooperative matrices that a shader works with. A device has only a few sizes and types.

use std::collections::BTreeSet;
use std::fmt;

use shadecheck_instrument::ir::spirv::{CooperativeMatrixUse, FPEncoding, Op};
use shadecheck_instrument::ir::{EntryPoint, Id, Module, Operand, Type};

/// The type of a matrix's elements. An integer's sign is the instruction's affair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Component {
    Integer { bits: u32 },
    Float { bits: u32 },
    BFloat16,
    E4M3,
    E5M2,
}

/// A matrix's place in `result = a * b + c`. It is declared as `Accumulator` for both of the last two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum MatrixRole {
    A,
    B,
    Accumulator,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct MatrixType {
    pub role: MatrixRole,
    pub rows: u32,
    pub columns: u32,
    pub component: Component,
    /// Who shares it, by SPIR-V's number for the scope, which is also Vulkan's.
    pub scope: u32,
}

/// The types of one product, or a type alone. One of the device's products must have them all.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct MatrixNeed(pub Vec<MatrixType>);

pub(in crate::shader) fn matrices_of(module: &Module, entry: &EntryPoint) -> Vec<MatrixNeed> {
    if !module.globals().iter().any(|inst| inst.op() == Op::TypeCooperativeMatrixKHR) {
        return Vec::new();
    }
    let mut needs = BTreeSet::new();
    for inst in module.reachable([entry.function]).into_iter().flat_map(|function| &function.body) {
        let operands = inst.ids().filter(|_| inst.op() == Op::CooperativeMatrixMulAddKHR);
        let values = operands.chain(inst.result_id);
        let types: Vec<MatrixType> =
            values.filter_map(|value| matrix_type(module, module.type_of(value).ok()?)).collect();
        if !types.is_empty() {
            needs.insert(MatrixNeed(types));
        }
    }
    needs.into_iter().collect()
}

fn matrix_type(module: &Module, ty: Id) -> Option<MatrixType> {
    let declaration = module.global(ty).filter(|inst| inst.op() == Op::TypeCooperativeMatrixKHR)?;
    let number = |operand: usize| u32::try_from(module.value(declaration.id(operand))?).ok();
    let role = match CooperativeMatrixUse::from_u32(number(4)?)? {
        CooperativeMatrixUse::MatrixAKHR => MatrixRole::A,
        CooperativeMatrixUse::MatrixBKHR => MatrixRole::B,
        CooperativeMatrixUse::MatrixAccumulatorKHR => MatrixRole::Accumulator,
    };
    let component = component(module, declaration.id(0))?;
    Some(MatrixType { role, rows: number(2)?, columns: number(3)?, component, scope: number(1)? })
}

fn component(module: &Module, ty: Id) -> Option<Component> {
    match (module.ty(ty).ok()?, module.global(ty)?.operands.get(1)) {
        (Type::Int { width, .. }, _) => Some(Component::Integer { bits: width }),
        (Type::Float { width }, _) => Some(Component::Float { bits: width }),
        (_, Some(Operand::FPEncoding(FPEncoding::BFloat16KHR))) => Some(Component::BFloat16),
        (_, Some(Operand::FPEncoding(FPEncoding::Float8E4M3EXT))) => Some(Component::E4M3),
        (_, Some(Operand::FPEncoding(FPEncoding::Float8E5M2EXT))) => Some(Component::E5M2),
        _ => None,
    }
}

impl fmt::Display for Component {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Integer { bits } => write!(f, "i{bits}"),
            Self::Float { bits } => write!(f, "f{bits}"),
            Self::BFloat16 => f.write_str("bf16"),
            Self::E4M3 => f.write_str("e4m3"),
            Self::E5M2 => f.write_str("e5m2"),
        }
    }
}

impl fmt::Display for MatrixNeed {
    /// Such as `A of 16 x 8 f16, B of 8 x 16 f16`.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let describe = |it: &MatrixType| format!("{:?} of {} x {} {}", it.role, it.rows, it.columns, it.component);
        let mut described: Vec<String> = self.0.iter().map(describe).collect();
        described.dedup();
        f.write_str(&described.join(", "))
    }
}
