//! Moves the making of a pointer argument into the callee.
//!
//! `f(&table[i])` hides from `f` both the variable and the index. The call goes instead to a copy
//! of `f` that takes `i` and builds the pointer itself, so that each access is checked, and
//! reported, where it happens. An image or a sampler that is passed by value is treated likewise.

use foldhash::{HashMap, HashSet};

use crate::ir::spirv::{Decoration, Op, StorageClass};
use crate::ir::{Emitter, Function, Id, Instruction, Module, Pointer, Pointers, Type, malformed};
use crate::model::{Error, Result};
use crate::rewrite::{Progress, Work};

/// Copies can multiply at each level of calls.
const MAX_COPIES: usize = 10_000;

/// A root or an index: the callee can name a global itself, and is handed anything else.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Part {
    Global(Id),
    Passed { ty: Id },
}

/// How a copy of the callee rebuilds one pointer parameter.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Recipe {
    parts: Vec<Part>,
    non_uniform: bool,
    /// Whether the parameter is not the pointer, but the image or sampler that is loaded from it.
    loads: bool,
}

pub(crate) fn run(work: &mut Work) -> Result<Progress> {
    work.reached.take();
    let module = &mut work.module;
    let mut positions: HashMap<Id, usize> = module.functions.iter().map(|function| function.id).zip(0..).collect();
    let mut copies: HashMap<(Id, Vec<Option<Recipe>>), Id> = HashMap::default();
    let mut pending: Vec<Id> = work.entries.iter().map(|entry| entry.function).collect();
    let mut seen: HashSet<Id> = module.generated.uses.iter().map(|function| function.0).collect();
    let position_of = |positions: &HashMap<Id, usize>, id: Id| {
        positions.get(&id).copied().ok_or_else(|| malformed(format!("%{id} is not a function")))
    };
    while let Some(caller) = pending.pop() {
        if !seen.insert(caller) {
            continue;
        }
        let caller = position_of(&positions, caller)?;
        let function = &module.functions[caller];
        let pointers = Pointers::of(module, function);
        let calls = function.body.iter().enumerate().filter(|(_, inst)| inst.op() == Op::FunctionCall);
        let calls = calls.map(|(at, call)| Ok((at, call.id(0), take_apart(module, &pointers, call)?)));
        for (at, callee, (recipes, arguments)) in calls.collect::<Result<Vec<_>>>()? {
            let key = (callee, recipes);
            if key.1.iter().all(Option::is_none) {
                pending.push(key.0);
                continue;
            }
            if !copies.contains_key(&key) {
                if copies.len() == MAX_COPIES {
                    return Err(Error::Limit(format!("pointer arguments take over {MAX_COPIES} different forms")));
                }
                let callee = module.functions[position_of(&positions, key.0)?].clone();
                let copy = copy_with_recipes(module, callee, &key.1)?;
                positions.insert(copy.id, module.functions.len());
                copies.insert(key.clone(), copy.id);
                pending.push(copy.id);
                module.functions.push(copy);
            }
            let operands = [copies[&key]].into_iter().chain(arguments);
            module.functions[caller].body[at].operands = operands.map(Id::operand).collect();
        }
    }
    Ok(if copies.is_empty() { Progress::Unchanged } else { Progress::Changed })
}

/// A recipe for each argument that needs one, and what the call passes then.
fn take_apart(module: &Module, pointers: &Pointers, call: &Instruction) -> Result<(Vec<Option<Recipe>>, Vec<Id>)> {
    let mut recipes = Vec::new();
    let mut arguments = Vec::new();
    for argument in call.ids().skip(1) {
        let handle = pointers.definition(argument).filter(|_| module.is_handle(argument));
        let loads = handle.is_some_and(|inst| matches!(inst.op(), Op::Load | Op::CopyObject));
        let pointer = match loads {
            true => pointers.descriptors(module, argument)?.filter(|all| all.len() == 1).and_then(|mut all| all.pop()),
            false => module.is_pointer(argument).then(|| pointers.resolve(module, argument)).transpose()?,
        };
        // An image that was taken out of a combination is not what its descriptor holds.
        let is_as_loaded = |pointer: &Pointer| {
            !loads
                || matches!(module.ty(pointer.ty), Ok(Type::Pointer { pointee, .. }) if module.type_of(argument).ok() == Some(pointee))
        };
        let pointer = pointer.filter(is_as_loaded);
        let hides_something = |root: Id, steps: usize| steps > 0 || module.global(root).is_some();
        let Some(pointer) =
            pointer.filter(|pointer| pointer.root_is_declared && hides_something(pointer.root, pointer.steps.len()))
        else {
            recipes.push(None);
            arguments.push(argument);
            continue;
        };
        let mut parts = Vec::new();
        for id in pointer.parts() {
            if module.global(id).is_some() {
                parts.push(Part::Global(id));
            } else {
                parts.push(Part::Passed { ty: module.type_of(id)? });
                arguments.push(id);
            }
        }
        recipes.push(Some(Recipe { parts, non_uniform: pointer.non_uniform, loads }));
    }
    Ok((recipes, arguments))
}

fn copy_with_recipes(module: &mut Module, mut function: Function, recipes: &[Option<Recipe>]) -> Result<Function> {
    // Debug information may only describe declared pointers, and only one body for a function.
    function.body.retain(|inst| !module.is_debug_info(inst) || module.is_line_marker(inst));
    let mut renamed: HashMap<Id, Id> = HashMap::default();
    let mut parameters = Vec::new();
    let mut prologue = Vec::new();
    for (parameter, recipe) in std::mem::take(&mut function.parameters).into_iter().zip(recipes) {
        let old = parameter.result_id.unwrap_or(Id::NONE);
        let ty = parameter.result_type.unwrap_or(Id::NONE);
        let mut code = Emitter::new(module);
        let obtain = |part: &Part| match *part {
            Part::Global(id) => id,
            Part::Passed { ty } => code.parameter(ty),
        };
        let ids: Vec<Id> = match recipe {
            Some(recipe) => recipe.parts.iter().map(obtain).collect(),
            None => vec![code.value(Op::FunctionParameter, ty, &[])],
        };
        parameters.append(&mut code.code);
        // naga passes an element of an array by value where its own parameter is a pointer.
        let loads = recipe.as_ref().is_some_and(|recipe| recipe.loads) && !code.module.is_pointer(old);
        let pointer_type = if loads { code.module.pointer_type(StorageClass::UniformConstant, ty) } else { ty };
        let mut new = if let [whole] = ids[..] { whole } else { code.value(Op::AccessChain, pointer_type, &ids) };
        if loads {
            new = code.value(Op::Load, ty, &[new]);
        }
        let made: Vec<Id> = code.code.iter().filter_map(|inst| inst.result_id).collect();
        prologue.append(&mut code.code);
        match recipe {
            None => module.copy_annotations(old, new),
            Some(recipe) if recipe.non_uniform => {
                made.into_iter().for_each(|id| module.decorate(id, Decoration::NonUniform, &[]))
            }
            Some(_) => {}
        }
        renamed.insert(old, new);
    }
    for old in function.body.iter().filter_map(|inst| inst.result_id).chain([function.id]) {
        let new = module.fresh_id();
        module.copy_annotations(old, new);
        renamed.insert(old, new);
    }
    for inst in function.body.iter_mut().chain([&mut function.header]) {
        let new_name = |id: Id| renamed.get(&id).copied().unwrap_or(id);
        inst.replace_ids(new_name);
        inst.result_id = inst.result_id.map(new_name);
        module.note_result([inst.result_type, inst.result_id]);
    }
    let types: Vec<Id> = parameters.iter().filter_map(|parameter| parameter.result_type).collect();
    let signature = module.function_type(module.type_of(function.id)?, &types);
    function.header.operands[1] = signature.operand();
    function.id = renamed[&function.id];
    function.parameters = parameters;
    let start = function.start_of_code();
    function.body.splice(start..start, prologue);
    Ok(function)
}
