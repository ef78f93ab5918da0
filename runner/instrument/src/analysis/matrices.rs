//! The memory that a cooperative matrix is loaded from or stored to.
//!
//! It is a number of lines, which are its rows or its columns. Each starts `stride` elements of
//! the array after the one before, and those elements need not have the matrix's own type.

use crate::ir::spirv::{CooperativeMatrixLayout, Scope, StorageClass};
use crate::ir::{Bound, Id, Instruction, Module, Pointer, Type};

/// The ids are all integers, and all but `stride` are constants.
#[derive(Clone, Copy)]
pub(crate) struct MatrixAccess {
    pub stride: Id,
    pub layout: Id,
    pub rows: Id,
    pub columns: Id,
    pub is_shared_by_workgroup: bool,
    pub component_bytes: u32,
    /// The size of one of the array's elements, and of one scalar in that.
    pub element_bytes: u32,
    pub scalar_bytes: u32,
}

impl MatrixAccess {
    /// None for a layout that is neither by rows nor by columns, or a pointer that is not into an array.
    pub fn of(module: &Module, inst: &Instruction, pointer: &Pointer) -> Option<Self> {
        let (matrix, layout_operand) = inst.result_id.map_or((inst.id(1), 2), |loaded| (loaded, 1));
        let Type::CooperativeMatrix { component, scope, rows, columns } = module.value_type(matrix).ok()? else {
            return None;
        };
        let layout = inst.id(layout_operand);
        let is_in_lines = module.value(layout)? <= CooperativeMatrixLayout::ColumnMajorKHR as u64;
        let is_in_array = pointer.class == StorageClass::PhysicalStorageBuffer
            || matches!(pointer.steps.last()?.bound, Bound::Constant(_) | Bound::Runtime { .. });
        let (_, element) = module.pointee(inst.id(0)).ok()?;
        let scalars = if let Ok(Type::Vector { count, .. }) = module.ty(element) { count } else { 1 };
        let scalar_bytes = module.scalar_bytes(element)?;
        let access = Self {
            stride: Id::of(inst.operands.get(layout_operand + 1)?)?,
            layout,
            rows,
            columns,
            is_shared_by_workgroup: module.value(scope) == Some(Scope::Workgroup as u64),
            component_bytes: module.scalar_bytes(component)?,
            element_bytes: scalar_bytes.checked_mul(scalars).filter(|&bytes| bytes > 0)?,
            scalar_bytes,
        };
        (is_in_lines && is_in_array).then_some(access)
    }
}
