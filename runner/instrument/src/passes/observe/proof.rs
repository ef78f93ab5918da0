//! Makes the first invocation of a dispatch or a task stage leave a mark, since a driver can drop either without a word.

use std::collections::BTreeSet;

use crate::ir::spirv::{ExecutionModel, Op};
use crate::model::Result;
use crate::rewrite::{Progress, Work, outline_effect};

pub(crate) fn run(work: &mut Work) -> Result<Progress> {
    let dispatches =
        work.entries.iter().filter(|entry| matches!(entry.model, ExecutionModel::GLCompute | ExecutionModel::TaskEXT));
    let functions: BTreeSet<_> = dispatches.map(|entry| entry.function).collect();
    if functions.is_empty() {
        return Ok(Progress::Unchanged);
    }
    let word = work.recorder.allocate(1);
    work.recorder.table.proof = Some(word);
    for function in functions {
        work.prepend(function, |code| {
            outline_effect(code, [], |code, _| {
                let coordinates = code.coordinates()?;
                let at_zero = coordinates.map(|coordinate| code.test_with(Op::IEqual, coordinate, 0));
                let is_first = code.all(&at_zero);
                code.when(is_first, |code| code.set_flag(word))
            })
        })?;
    }
    Ok(Progress::Changed)
}
