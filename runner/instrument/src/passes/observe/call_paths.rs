//! The calls by which an entry point comes to each function, so that a record in a helper can name them.

use foldhash::HashMap;

use crate::analysis::callees_first;
use crate::ir::spirv::Op;
use crate::ir::{Id, LineTracker};
use crate::model::{Location, Result};
use crate::record::Paths;
use crate::rewrite::{Progress, Work, walk};

/// A function that can be come to in more ways than this has none named.
const MAX_PATHS: usize = 64;

pub(crate) fn run(work: &mut Work) -> Result<Progress> {
    if !work.options.names_calls {
        return Ok(Progress::Unchanged);
    }
    let Some(functions) = callees_first(&work.functions()).filter(|all| all.len() > 1 && work.module.has_lines())
    else {
        return Ok(Progress::Unchanged);
    };
    let mut paths: HashMap<Id, Vec<Vec<Location>>> =
        work.entries.iter().map(|entry| (entry.function, vec![Vec::new()])).collect();
    // For each call, how many of its callee's paths come before those that end in it.
    let mut offsets = HashMap::default();
    let mut lines = LineTracker::new(&work.module);
    for caller in functions.iter().rev() {
        lines.restart();
        let own = paths.get(&caller.id).cloned().unwrap_or_default();
        for inst in &caller.body {
            lines.advance(&work.module, inst);
            if inst.op() == Op::FunctionCall && !work.module.generated.has(inst.id(0)) {
                let of_callee = paths.entry(inst.id(0)).or_default();
                offsets.insert(inst.result_id, of_callee.len() as u32);
                let longer =
                    own.iter().map(|path| lines.latest_location().into_iter().chain(path.iter().cloned()).collect());
                // One too many is kept, so that its own callees have too many as well.
                of_callee.extend(longer.take((MAX_PATHS + 1).saturating_sub(of_callee.len())));
            }
        }
    }

    for function in functions.iter().map(|function| function.id).collect::<Vec<_>>() {
        let Some(own) = paths.remove(&function).filter(|own| own.len() <= MAX_PATHS) else { continue };
        let first = work.recorder.table.paths.len() as u32;
        let taken = (own.len() > 1).then(|| work.module.private_word());
        work.recorder.paths.insert(function, Paths { first, taken });
        work.recorder.table.paths.extend(own);
    }
    walk::rewrite(work, |code, place| {
        let taken = |function: Id| code.recorder.paths.get(&function)?.taken;
        if let Some((variable, &offset)) = taken(place.inst.id(0)).zip(offsets.get(&place.inst.result_id)) {
            let of_caller = match taken(place.scope.id) {
                Some(own) => code.load(own)?,
                None => code.uint(0),
            };
            let of_callee = code.plus(of_caller, offset);
            code.effect(Op::Store, &[variable, of_callee]);
        }
        Ok(Progress::Unchanged)
    })
}
