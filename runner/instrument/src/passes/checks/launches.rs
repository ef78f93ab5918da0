//! Checks how many mesh workgroups a task stage launches. Past the limit it launches none, since a count that is
//! unset or has wrapped would keep a driver busy for ever, and so hide the record of its cause.

use crate::ir::spirv::Op;
use crate::model::{Access, Check, Result};
use crate::rewrite::{Comparison, Progress, Work, guard, outline_word, walk};

pub(crate) fn run(work: &mut Work) -> Result<Progress> {
    if !work.has_task_stage() {
        return Ok(Progress::Unchanged);
    }
    walk::rewrite(work, |code, place| {
        if place.inst.op() != Op::EmitMeshTasksEXT {
            return Ok(Progress::Unchanged);
        }
        let [in_all, along_an_axis] = place.options.max_mesh_workgroups;
        let given = [0, 1, 2].map(|axis| place.inst.id(axis));
        let known =
            given.iter().map(|&count| code.module.fixed_value(count).filter(|&count| count <= along_an_axis.into()));
        if known.product::<Option<i128>>().is_some_and(|product| product <= in_all.into()) {
            return Ok(Progress::Unchanged);
        }
        let site = code.recorder.add_site(Check::OutOfBounds, Some(Access::Write), place);
        code.recorder.site(site).variable = Some("workgroups".to_owned());
        let is_allowed = outline_word(code, given, |code, inside| {
            let [no, yes] = [0, 1].map(|word| code.uint(word));
            let mut comparisons = Vec::new();
            let mut product = yes;
            // Only the first invocation's counts are taken.
            let is_first = code.is_first_in_workgroup()?;
            for count in given {
                let count = code.low_word(inside.get(count))?;
                let count = code.value_or_zero(is_first, count)?;
                comparisons.push(Comparison::of_count(code, site, count, along_an_axis)?);
                product = code.saturating_product(product, count);
            }
            comparisons.push(Comparison::of_count(code, site, product, in_all)?);
            guard(code, &comparisons, Some(no), |_| Ok(Some(yes)))
        })?;
        let is_allowed = code.test_with(Op::INotEqual, is_allowed, 0);
        let mut launch = place.inst.clone();
        for (axis, count) in given.into_iter().enumerate() {
            launch.operands[axis] = code.value_or_zero(is_allowed, count)?.operand();
        }
        code.push(launch);
        Ok(Progress::Changed)
    })
}
