//! Types as something to match on.

use smallvec::SmallVec;

use super::spirv::{Op, StorageClass};
use super::{Id, Module, Operand, malformed};
use crate::Result;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    Void,
    Bool,
    Int {
        width: u32,
        signed: bool,
    },
    Float {
        width: u32,
    },
    Vector {
        component: Id,
        count: u32,
    },
    Matrix {
        column: Id,
        count: u32,
    },
    /// `length` is the id of a constant; a runtime-sized array has none.
    Array {
        element: Id,
        length: Option<Id>,
    },
    Struct {
        members: SmallVec<[Id; 4]>,
    },
    Pointer {
        class: StorageClass,
        pointee: Id,
    },
    /// Images, samplers and whatever else has no parts.
    Opaque(Op),
}

impl Module {
    pub fn ty(&self, id: Id) -> Result<Type> {
        let not_a_type = || malformed(format!("%{id} is not a type"));
        let inst = self.global(id).ok_or_else(not_a_type)?;
        let number = |operand| inst.literal(operand).unwrap_or(0);
        Ok(match (inst.op(), inst.operands.first()) {
            (Op::TypeVoid, _) => Type::Void,
            (Op::TypeBool, _) => Type::Bool,
            (Op::TypeInt, _) => Type::Int { width: number(0), signed: number(1) != 0 },
            (Op::TypeFloat, _) => Type::Float { width: number(0) },
            (Op::TypeVector, _) => Type::Vector { component: inst.id(0), count: number(1) },
            (Op::TypeMatrix, _) => Type::Matrix { column: inst.id(0), count: number(1) },
            (Op::TypeArray, _) => Type::Array { element: inst.id(0), length: Some(inst.id(1)) },
            (Op::TypeRuntimeArray, _) => Type::Array { element: inst.id(0), length: None },
            (Op::TypeStruct, _) => Type::Struct { members: inst.ids().collect() },
            (Op::TypePointer, Some(&Operand::StorageClass(class))) => Type::Pointer { class, pointee: inst.id(1) },
            (op, _) if op.is_type() => Type::Opaque(op),
            _ => return Err(not_a_type()),
        })
    }

    /// The type of the value `id`.
    pub fn value_type(&self, id: Id) -> Result<Type> {
        self.ty(self.type_of(id)?)
    }

    /// The storage class of the pointer `id`, and the type that it points to.
    pub fn pointee(&self, id: Id) -> Result<(StorageClass, Id)> {
        match self.value_type(id)? {
            Type::Pointer { class, pointee } => Ok((class, pointee)),
            _ => Err(malformed(format!("%{id} is not a pointer"))),
        }
    }

    pub fn is_pointer(&self, id: Id) -> bool {
        self.type_op(id) == Some(Op::TypePointer)
    }
}
