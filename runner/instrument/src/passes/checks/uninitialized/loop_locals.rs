//! Variables that lose their values at the top of a loop, because the source declares them in its body.

use foldhash::{HashMap, HashSet};

use crate::analysis::Scope;
use crate::ir::spirv::Op;
use crate::ir::{Id, LineTracker};
use crate::model::{Location, LoopLocal};
use crate::rewrite::Work;

/// By the function and the position of a loop's merge instruction.
#[derive(Default)]
pub(super) struct LoopLocals {
    pub declared: HashMap<(Id, usize), Vec<Id>>,
    /// With no source, the loops that have all the uses of some variable, which they may or may not declare.
    pub uncertain: HashSet<(Id, usize)>,
}

impl LoopLocals {
    /// It looks only at the variables in `tracked`.
    pub fn of(work: &Work, tracked: &HashSet<Id>) -> Self {
        let module = &work.module;
        let mut all = Self::default();
        let mut lines = LineTracker::new(module);
        for function in work.functions() {
            let body = &function.body;
            let declarations = body.iter().filter(|inst| inst.op() == Op::Variable && inst.lacks_initializer());
            let variables: Vec<Id> =
                declarations.filter_map(|inst| inst.result_id).filter(|id| tracked.contains(id)).collect();
            if variables.is_empty() {
                continue;
            }
            let scope = Scope::new(module, function.id, body);
            let first_uses: HashSet<usize> =
                variables.iter().filter_map(|&id| scope.users(module, id).first().copied()).collect();
            let mut locations = HashMap::<usize, Location>::default();
            let mut loops = Vec::new();
            lines.restart();
            for (position, inst) in body.iter().enumerate() {
                lines.advance(module, inst);
                let is_loop = inst.op() == Op::LoopMerge;
                loops.extend(is_loop.then(|| position..scope.definition(inst.id(0)).unwrap_or(0)));
                if is_loop || first_uses.contains(&position) {
                    locations.extend(lines.latest_location().map(|location| (position, location)));
                }
            }
            for variable in variables {
                let uses = scope.users(module, variable);
                let Some((first, last)) = uses.first().zip(uses.last()) else { continue };
                let mut around = loops.iter().filter(|it| it.contains(first) && it.contains(last)).map(|it| it.start);
                let is_among = |position: &usize, local: &LoopLocal, lines: &std::ops::RangeInclusive<u32>| {
                    locations.get(position).is_some_and(|at| at.file == local.file && lines.contains(&at.line))
                };
                let Some(locals) = &work.options.loop_locals else {
                    let is_stored_to = uses.iter().any(|&at| body[at].op() == Op::Store);
                    all.uncertain.extend(around.next().filter(|_| is_stored_to).map(|start| (function.id, start)));
                    continue;
                };
                let is_its = |local: &&LoopLocal| {
                    module.name(variable, None) == Some(&local.name) && is_among(first, local, &local.scope)
                };
                // Of two loops on one line, the outer is the safe choice.
                let its_loop =
                    locals.iter().rfind(is_its).and_then(|it| around.find(|start| is_among(start, it, &it.loop_lines)));
                its_loop
                    .into_iter()
                    .for_each(|start| all.declared.entry((function.id, start)).or_default().push(variable));
            }
        }
        all
    }
}
