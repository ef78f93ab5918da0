//! Values that a shader had, as constants.

use crate::evaluate::{Kind, Number};
use crate::ir::spirv::Op;
use crate::ir::{Id, Module, Operand, Type};

/// The kind of each of its scalars. None unless it is made of numbers and booleans alone.
pub(super) fn kinds_in(module: &Module, ty: Id) -> Option<Vec<Kind>> {
    /// A larger constant makes a module no smaller.
    const MAX_SCALARS: usize = 16;
    match module.ty(ty).ok()? {
        Type::Bool => Some(vec![Kind::Bool]),
        Type::Int { width, signed } => Some(vec![Kind::Int { width: width as u8, signed }]),
        Type::Float { width } => Some(vec![Kind::Float { width: width as u8 }]),
        _ => {
            let parts = module.part_types(ty).ok()?.filter(|parts| parts.len() <= MAX_SCALARS)?;
            let kinds = parts.into_iter().map(|part| kinds_in(module, part)).collect::<Option<Vec<_>>>()?.concat();
            Some(kinds).filter(|kinds| (1..=MAX_SCALARS).contains(&kinds.len()))
        }
    }
}

/// Takes as many of `numbers` as `ty` has scalars.
pub(super) fn constant(module: &mut Module, ty: Id, numbers: &mut dyn Iterator<Item = Number>) -> Option<Id> {
    if let Some(parts) = module.part_types(ty).ok()? {
        let parts = parts.into_iter().map(|part| constant(module, part, numbers).map(Id::operand));
        let parts = parts.collect::<Option<Vec<_>>>()?;
        return Some(module.declare(Op::ConstantComposite, Some(ty), parts));
    }
    let number = numbers.next()?;
    let literal = match number.kind {
        Kind::Bool => return Some(module.boolean(number.bits != 0)),
        _ if number.kind.width() == 64 => Operand::LiteralBit64(number.bits),
        Kind::Int { signed: true, .. } => Operand::LiteralBit32(number.signed() as u32),
        _ => Operand::LiteralBit32(number.stored_bits() as u32),
    };
    Some(module.declare(Op::Constant, Some(ty), [literal]))
}
