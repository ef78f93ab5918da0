//! The memory that a cooperative matrix is loaded from or stored to.
//!
//! It is a number of lines, which are its rows or its columns. Each starts `stride` elements of
//! the array after the one before, and those elements need not have the matrix's own type.

use super::outline::Inside;
use crate::Result;
use crate::ir::spirv::{CooperativeMatrixLayout, Op, Scope, StorageClass};
use crate::ir::{Bound, Emitter, Id, Instruction, Module, Pointer, Type};
use crate::recorder::Recorder;

/// The ids are all integers, and all but `stride` are constants.
#[derive(Clone, Copy)]
pub(super) struct MatrixAccess {
    pub stride: Id,
    layout: Id,
    rows: Id,
    columns: Id,
    is_shared_by_workgroup: bool,
    pub component_bytes: u32,
    /// The size of one of the array's elements, and of one scalar in that.
    element_bytes: u32,
    pub scalar_bytes: u32,
}

/// A [`MatrixAccess`] in words that the shader has worked out.
struct Lines {
    count: Id,
    bytes: Id,
    stride: Id,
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

    fn lines(self, code: &mut Emitter, inside: &Inside) -> Result<Lines> {
        let rows = code.low_word(self.rows)?;
        let columns = code.low_word(self.columns)?;
        let layout = code.low_word(self.layout)?;
        let is_by_rows = code.test_with(Op::IEqual, layout, CooperativeMatrixLayout::RowMajorKHR as u32);
        let components = code.word(Op::Select, &[is_by_rows, columns, rows]);
        Ok(Lines {
            count: code.word(Op::Select, &[is_by_rows, rows, columns]),
            bytes: code.word_with(Op::IMul, components, self.component_bytes),
            stride: code.low_word(inside.get(self.stride))?,
        })
    }

    /// The bytes from its first to the end of its last, or the greatest word if they are more.
    pub fn extent(self, code: &mut Emitter, inside: &Inside) -> Result<Id> {
        let lines = self.lines(code, inside)?;
        let greatest = code.uint(u32::MAX);
        let lines_before_last = code.word_with(Op::ISub, lines.count, 1);
        let bytes_for_each_step = code.word_with(Op::IMul, lines_before_last, self.element_bytes);
        let start_of_last = code.word(Op::IMul, &[lines.stride, bytes_for_each_step]);
        let has_one_line = code.test_with(Op::IEqual, bytes_for_each_step, 0);
        let one = code.uint(1);
        let divisor = code.word(Op::Select, &[has_one_line, one, bytes_for_each_step]);
        let greatest_stride = code.word(Op::UDiv, &[greatest, divisor]);
        let overflows = code.test(Op::UGreaterThan, &[lines.stride, greatest_stride]);
        let extent = code.saturating_sum(start_of_last, lines.bytes);
        Ok(code.word(Op::Select, &[overflows, greatest, extent]))
    }

    /// The index of the last element that it touches, where the word `first` is that of the first.
    pub fn last_index(self, code: &mut Emitter, inside: &Inside, first: Id) -> Result<Id> {
        let extent = self.extent(code, inside)?;
        let last_byte = code.word_with(Op::ISub, extent, 1);
        let later_elements = code.word_with(Op::UDiv, last_byte, self.element_bytes);
        Ok(code.saturating_sum(first, later_elements))
    }

    /// Carries a word over each cell of `cell_bytes` that it touches. `body` gets the cell's distance
    /// from the first, and the word so far.
    pub fn fold_cells(
        self,
        code: &mut Emitter,
        inside: &Inside,
        cell_bytes: u32,
        first: Id,
        mut body: impl FnMut(&mut Emitter, Id, Id) -> Result<Id>,
    ) -> Result<Id> {
        let lines = self.lines(code, inside)?;
        let cells_in_line = code.quotient_rounded_up(lines.bytes, cell_bytes);
        let cells_between_lines = code.word_with(Op::IMul, lines.stride, self.element_bytes / cell_bytes);
        code.fold_up_to(lines.count, first, |code, line, so_far| {
            let start = code.word(Op::IMul, &[line, cells_between_lines]);
            code.fold_up_to(cells_in_line, so_far, |code, cell, so_far| {
                let distance = code.word(Op::IAdd, &[start, cell]);
                body(code, distance, so_far)
            })
        })
    }

    /// True in one of the invocations that share the matrix. Which of them really touches an
    /// element is the driver's secret, so the race checks lay every access to this one.
    pub fn is_representative(self, code: &mut Emitter, recorder: &mut Recorder) -> Result<Id> {
        if self.is_shared_by_workgroup {
            let local = recorder.workgroup(code)?.local;
            return Ok(code.test_with(Op::IEqual, local, 0));
        }
        let scope = code.uint(Scope::Subgroup as u32);
        Ok(code.test(Op::GroupNonUniformElect, &[scope]))
    }
}
