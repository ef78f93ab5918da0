//! The walk over the shader's instructions that passes share.

use foldhash::HashSet;

use super::work::{Progress, Work};
use crate::analysis::{Place, Scope};
use crate::ir::{Function, Id, Instruction, LineTracker, Pointers};
use crate::model::Result;
use crate::record::Builder;

/// Shows `visit` each instruction that the checked entry points reach. Where it answers
/// [`Progress::Changed`], the code that it emitted takes the instruction's place. Otherwise the
/// instruction follows that code.
pub(crate) fn rewrite(
    work: &mut Work,
    mut visit: impl FnMut(&mut Builder, &Place) -> Result<Progress>,
) -> Result<Progress> {
    let reached: HashSet<Id> = work.functions().into_iter().map(|function| function.id).collect();
    let Work { module, recorder, options, spare, facts, .. } = work;
    let mut lines = LineTracker::new(module);
    let mut progress = Progress::Unchanged;
    for number in 0..module.functions.len() {
        let id = module.functions[number].id;
        if !reached.contains(&id) {
            continue;
        }
        lines.restart();
        let body = std::mem::take(&mut module.functions[number].body);
        let function = Function { body, ..module.functions[number].clone() };
        let pointers = Pointers::of(module, &function);
        let scope = Scope::new(module, id, &function.body);
        let body = &function.body;
        let mut code = Builder::with_recorder(module, recorder);
        let mut edits = Vec::new();
        for (position, inst) in body.iter().enumerate() {
            lines.advance(code.module, inst);
            let place = Place { inst, position, scope: &scope, pointers: &pointers, options, facts, lines: &lines };
            let earlier = code.code.len();
            let stays = visit(&mut code, &place)? == Progress::Unchanged;
            if !stays || code.code.len() > earlier {
                edits.push(Edit { position, emitted: code.code.len() - earlier, stays });
            }
        }
        let mut body = function.body;
        if !edits.is_empty() {
            progress = Progress::Changed;
            let emitted = std::mem::replace(&mut code.code, std::mem::take(spare));
            merge(&mut body, emitted, &edits, &mut code.code);
            *spare = std::mem::replace(&mut body, code.into_body());
        }
        module.functions[number].body = body;
    }
    Ok(progress)
}

/// What a pass did at one instruction.
struct Edit {
    position: usize,
    emitted: usize,
    stays: bool,
}

/// Empties `body` into `merged`.
fn merge(body: &mut Vec<Instruction>, emitted: Vec<Instruction>, edits: &[Edit], merged: &mut Vec<Instruction>) {
    merged.reserve(body.len() + emitted.len());
    let mut body = body.drain(..);
    let mut emitted = emitted.into_iter();
    let mut passed = 0;
    for edit in edits {
        merged.extend(body.by_ref().take(edit.position - passed));
        merged.extend(emitted.by_ref().take(edit.emitted));
        merged.extend(body.next().filter(|_| edit.stays));
        passed = edit.position + 1;
    }
    merged.extend(body);
}
