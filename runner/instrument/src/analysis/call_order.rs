//! The order in which functions call one another.

use foldhash::{HashMap, HashSet};

use crate::ir::spirv::Op;
use crate::ir::{Function, Id};

/// The position of each call in `function`, and its callee.
pub(crate) fn calls(function: &Function) -> impl Iterator<Item = (usize, Id)> {
    let code = function.body.iter().enumerate();
    code.filter(|(_, inst)| inst.op() == Op::FunctionCall).map(|(position, inst)| (position, inst.id(0)))
}

/// None if any is recursive, which in a valid module none is.
pub(crate) fn callees_first<'a>(functions: &[&'a Function]) -> Option<Vec<&'a Function>> {
    let by_id: HashMap<Id, &Function> = functions.iter().map(|&function| (function.id, function)).collect();
    let mut order = Vec::new();
    let mut begun = HashSet::default();
    let mut done = HashSet::default();
    let mut pending: Vec<(&Function, bool)> = functions.iter().map(|&function| (function, false)).collect();
    while let Some((function, has_its_callees)) = pending.pop() {
        if has_its_callees {
            done.insert(function.id);
            order.push(function);
        } else if begun.insert(function.id) {
            pending.push((function, true));
            pending.extend(calls(function).filter_map(|(_, callee)| Some((*by_id.get(&callee)?, false))));
        } else if !done.contains(&function.id) {
            return None;
        }
    }
    Some(order)
}
