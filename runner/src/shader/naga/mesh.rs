//! naga puts a function around a mesh entry point, which sets the counts and copies the outputs from workgroup memory.

use shadecheck_instrument::ir::spirv::{Op, StorageClass};
use shadecheck_instrument::ir::{Id, Instruction, Module, Operand};

use crate::base::{Comments, tokens};

/// Takes naga's clamp off the counts, and gives what that function does the line that declares `entry` in `text`.
pub(in crate::shader) fn expose_mesh_outputs(module: &mut Module, entry: &str, text: &str) {
    let file = module.sources.iter().find(|inst| inst.op() == Op::String).and_then(|name| name.result_id);
    let wrapper =
        module.entries().next().and_then(|entry| module.functions.iter().position(|it| it.id == entry.function));
    let (Some(file), Some(wrapper), Some([line, column])) = (file, wrapper, declaration(entry, text)) else { return };
    let body = std::mem::take(&mut module.functions[wrapper].body);
    let unclamped = |count: Id| {
        let clamp = body.iter().find(|inst| inst.result_id == Some(count) && inst.op() == Op::ExtInst);
        clamp.map_or(count, |clamp| clamp.id(2))
    };
    for mut inst in body.iter().cloned() {
        let sets_counts = inst.op() == Op::SetMeshOutputsEXT;
        if sets_counts {
            inst.replace_ids(unclamped);
        }
        let writes_output = inst.op() == Op::Store && module.storage_class(inst.id(0)) == Some(StorageClass::Output);
        let mark = |op, operands: &[Operand]| {
            (sets_counts || writes_output).then(|| Instruction::new(op, None, None, operands.to_vec()))
        };
        let marked = [mark(Op::Line, &[file.operand(), line.into(), column.into()]), Some(inst), mark(Op::NoLine, &[])];
        module.functions[wrapper].body.extend(marked.into_iter().flatten());
    }
}

/// The line and the column of the function's name.
fn declaration(entry: &str, text: &str) -> Option<[u32; 2]> {
    let all = tokens(text, Comments::Nested);
    let [_, name] = all.array_windows().find(|[first, second]| first.text == "fn" && second.text == entry)?;
    let place = naga::Span::new(name.start as u32, name.start as u32).location(text);
    Some([place.line_number, place.line_position])
}
