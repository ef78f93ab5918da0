//! Shader code for the memory that a cooperative matrix covers.

use super::outline::Inside;
use crate::analysis::MatrixAccess;
use crate::ir::Id;
use crate::ir::spirv::{CooperativeMatrixLayout, Op, Scope};
use crate::model::Result;
use crate::record::Builder;

/// A [`MatrixAccess`] in words that the shader has worked out.
struct Lines {
    count: Id,
    bytes: Id,
    stride: Id,
}

impl MatrixAccess {
    fn lines(self, code: &mut Builder, inside: &Inside) -> Result<Lines> {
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
    pub fn extent(self, code: &mut Builder, inside: &Inside) -> Result<Id> {
        let lines = self.lines(code, inside)?;
        let lines_before_last = code.word_with(Op::ISub, lines.count, 1);
        let bytes_for_each_step = code.word_with(Op::IMul, lines_before_last, self.element_bytes);
        let start_of_last = code.saturating_product(lines.stride, bytes_for_each_step);
        Ok(code.saturating_sum(start_of_last, lines.bytes))
    }

    /// The index of the last element that it touches, where the word `first` is that of the first.
    pub fn last_index(self, code: &mut Builder, inside: &Inside, first: Id) -> Result<Id> {
        let extent = self.extent(code, inside)?;
        let last_byte = code.word_with(Op::ISub, extent, 1);
        let later_elements = code.word_with(Op::UDiv, last_byte, self.element_bytes);
        Ok(code.saturating_sum(first, later_elements))
    }

    /// Carries a word over each cell of `cell_bytes` that it touches. `body` gets the cell's distance
    /// from the first, and the word so far.
    pub fn fold_cells(
        self,
        code: &mut Builder,
        inside: &Inside,
        cell_bytes: u32,
        first: Id,
        mut body: impl FnMut(&mut Builder, Id, Id) -> Result<Id>,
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
    pub fn is_representative(self, code: &mut Builder) -> Result<Id> {
        if self.is_shared_by_workgroup {
            return code.is_first_in_workgroup();
        }
        let scope = code.uint(Scope::Subgroup as u32);
        Ok(code.test(Op::GroupNonUniformElect, &[scope]))
    }
}
