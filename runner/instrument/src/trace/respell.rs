//! A second spelling of the probes' arithmetic, for a driver whose very fault is in the first.

use foldhash::HashSet;

use crate::ir::spirv::Op;
use crate::ir::{Emitter, Id, Module};
use crate::model::Result;

/// Rewrites the additions, multiplications and comparisons that are in `words` and not in `original`. All are of words.
pub(super) fn respelled(words: &[u32], original: &Module) -> Result<Vec<u32>> {
    let mut module = Module::parse(words)?;
    let own: HashSet<Id> =
        original.functions.iter().flat_map(|it| &it.body).filter_map(|inst| inst.result_id).collect();
    for function in 0..module.functions.len() {
        let body = std::mem::take(&mut module.functions[function].body);
        let mut code = Emitter::new(&mut module);
        for inst in body {
            match (inst.op(), inst.result_id.filter(|id| !own.contains(id)).zip(inst.result_type)) {
                (Op::IAdd, Some((id, ty))) => {
                    let negated = code.word(Op::SNegate, &[inst.id(1)]);
                    code.define(id, Op::ISub, ty, &[inst.id(0), negated]);
                }
                (Op::IMul, Some((id, ty))) => {
                    let halves = code.module.declare(Op::TypeStruct, None, [ty.operand(), ty.operand()]);
                    let product = code.value(Op::UMulExtended, halves, &[inst.id(0), inst.id(1)]);
                    code.emit(Op::CompositeExtract, [Some(ty), Some(id)], [product.operand(), 0_u32.into()]);
                }
                (Op::ULessThan, Some((id, ty))) => code.define(id, Op::UGreaterThan, ty, &[inst.id(1), inst.id(0)]),
                _ => code.push(inst),
            }
        }
        module.functions[function].body = code.into_body();
    }
    Ok(module.assemble())
}
