//! The cooperative matrices that a shader works with. A device has only a few sizes and types.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use itertools::Itertools;
use shadecheck_instrument::ir::spirv::{CooperativeMatrixUse, Decoration, ExecutionMode, FPEncoding, Op};
use shadecheck_instrument::ir::{EntryPoint, Id, Module, Operand, Type};

/// The type of a matrix's elements. An integer's sign is the instruction's affair.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, derive_more::Display, serde::Serialize, serde::Deserialize,
)]
pub(crate) enum Component {
    #[display("i{bits}")]
    Integer { bits: u32 },
    #[display("f{bits}")]
    Float { bits: u32 },
    #[display("bf16")]
    BFloat16,
    #[display("e4m3")]
    E4M3,
    #[display("e5m2")]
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

/// A product of cooperative matrices that the device can work out: `m` by `k`, times `k` by `n`.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct MatrixProduct {
    pub m: u32,
    pub n: u32,
    pub k: u32,
    /// Whether any multiples of those will do.
    pub takes_multiples: bool,
    pub a: Component,
    pub b: Component,
    pub c: Component,
    pub result: Component,
    pub scope: u32,
}

/// What a specialization constant decides, in code that has cooperative matrices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MatrixSize {
    M,
    N,
    K,
    /// It has to be a whole number of subgroups.
    WorkgroupWidth,
}

impl MatrixNeed {
    pub fn is_met_by(&self, products: &[MatrixProduct]) -> bool {
        products.iter().any(|product| self.0.iter().all(|matrix| product.has(matrix)))
    }
}

impl MatrixProduct {
    fn has(&self, matrix: &MatrixType) -> bool {
        let (rows, columns, components) = match matrix.role {
            MatrixRole::A => (self.m, self.k, [self.a; 2]),
            MatrixRole::B => (self.k, self.n, [self.b; 2]),
            MatrixRole::Accumulator => (self.m, self.n, [self.c, self.result]),
        };
        let fits = |wanted: u32, own: u32| wanted == own || (self.takes_multiples && wanted.is_multiple_of(own));
        fits(matrix.rows, rows)
            && fits(matrix.columns, columns)
            && components.contains(&matrix.component)
            && matrix.scope == self.scope
    }
}

/// The `SpecId` of each constant that is such a size.
pub(in crate::shader) fn sizing_constants(module: &Module) -> BTreeMap<u32, MatrixSize> {
    let mut sizes = Vec::new();
    for declaration in module.globals().iter().filter(|inst| inst.op() == Op::TypeCooperativeMatrixKHR) {
        let (rows, columns) =
            match declaration.result_id.and_then(|ty| matrix_type(module, ty)).map(|matrix| matrix.role) {
                Some(MatrixRole::A) => (MatrixSize::M, MatrixSize::K),
                Some(MatrixRole::B) => (MatrixSize::K, MatrixSize::N),
                Some(MatrixRole::Accumulator) => (MatrixSize::M, MatrixSize::N),
                None => continue,
            };
        sizes.extend([(declaration.id(2), rows), (declaration.id(3), columns)]);
    }
    let by_id = module.execution_modes.iter().filter(|mode| mode.op() == Op::ExecutionModeId);
    let by_id = by_id.filter(|mode| mode.operands.get(1) == Some(&ExecutionMode::LocalSizeId.into()));
    let widths = by_id.map(|mode| mode.id(2)).chain(module.workgroup_size_constant().map(|size| size.id(0)));
    sizes.extend(widths.map(|width| (width, MatrixSize::WorkgroupWidth)));
    let spec_id = |constant| module.decoration_value(constant, None, Decoration::SpecId);
    sizes.into_iter().filter_map(|(constant, size)| Some((spec_id(constant)?, size))).collect()
}

pub(in crate::shader) fn matrices_of(module: &Module, entry: &EntryPoint) -> Vec<MatrixNeed> {
    if !module.globals().iter().any(|inst| inst.op() == Op::TypeCooperativeMatrixKHR) {
        return Vec::new();
    }
    let mut needs = BTreeSet::new();
    for inst in module.reachable([entry.function]).into_iter().flat_map(|function| &function.body) {
        let values = inst.ids().chain(inst.result_id);
        let types = values.filter_map(|value| matrix_type(module, module.type_of(value).ok()?));
        if inst.op() == Op::CooperativeMatrixMulAddKHR {
            needs.insert(MatrixNeed(types.collect()));
        } else {
            needs.extend(types.map(|alone| MatrixNeed(vec![alone])));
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

impl fmt::Display for MatrixNeed {
    /// Such as `A of 16 x 8 f16, B of 8 x 16 f16`.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let describe = |matrix: &MatrixType| {
            format!("{:?} of {} x {} {}", matrix.role, matrix.rows, matrix.columns, matrix.component)
        };
        f.write_str(&self.0.iter().map(describe).dedup().join(", "))
    }
}
