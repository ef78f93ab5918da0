//! Types as something to match on.

use smallvec::SmallVec;

use super::spirv::{Op, StorageClass};
use super::{Id, Module, Operand, malformed};
use crate::model::{Error, Result};

/// A value is put together by one instruction, which has at most 65,535 words.
const MAX_PARTS: u64 = 65_000;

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
    /// A float that is not IEEE's, such as bfloat16.
    EncodedFloat {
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
    /// A matrix whose elements are spread over a subgroup. All but `component` are constants' ids.
    CooperativeMatrix {
        component: Id,
        scope: Id,
        rows: Id,
        columns: Id,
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
    UntypedPointer {
        class: StorageClass,
    },
    /// Images, samplers and whatever else has no parts.
    Opaque(Op),
}

impl Module {
    pub fn ty(&self, id: Id) -> Result<Type> {
        let not_a_type = || malformed(format!("%{id} is not a type"));
        let Some(inst) = self.global(id) else {
            // An instruction that could not be read may have declared it.
            return self.unreadable.as_ref().map(|_| Type::Opaque(Op::Nop)).ok_or_else(not_a_type);
        };
        let number = |operand| inst.literal(operand).unwrap_or(0);
        Ok(match (inst.op(), inst.operands.first()) {
            (Op::TypeVoid, _) => Type::Void,
            (Op::TypeBool, _) => Type::Bool,
            (Op::TypeInt, _) => Type::Int { width: number(0), signed: number(1) != 0 },
            (Op::TypeFloat, _) if inst.operands.len() > 1 => Type::EncodedFloat { width: number(0) },
            (Op::TypeFloat, _) => Type::Float { width: number(0) },
            (Op::TypeVector, _) => Type::Vector { component: inst.id(0), count: number(1) },
            (Op::TypeMatrix, _) => Type::Matrix { column: inst.id(0), count: number(1) },
            (Op::TypeCooperativeMatrixKHR | Op::TypeCooperativeMatrixNV, _) => Type::CooperativeMatrix {
                component: inst.id(0),
                scope: inst.id(1),
                rows: inst.id(2),
                columns: inst.id(3),
            },
            (Op::TypeArray, _) => Type::Array { element: inst.id(0), length: Some(inst.id(1)) },
            (Op::TypeRuntimeArray, _) => Type::Array { element: inst.id(0), length: None },
            (Op::TypeStruct, _) => Type::Struct { members: inst.ids().collect() },
            (Op::TypePointer, Some(&Operand::StorageClass(class))) => Type::Pointer { class, pointee: inst.id(1) },
            (Op::TypeUntypedPointerKHR, Some(&Operand::StorageClass(class))) => Type::UntypedPointer { class },
            (op, _) if op.is_type() => Type::Opaque(op),
            _ => return Err(not_a_type()),
        })
    }

    /// The type of each member, element, column or component of `ty`. None if it has no parts.
    pub(crate) fn part_types(&self, ty: Id) -> Result<Option<Vec<Id>>> {
        let (part, count) = match self.ty(ty)? {
            Type::Struct { members } => return Ok(Some(members.to_vec())),
            Type::Vector { component: part, count } | Type::Matrix { column: part, count } => {
                (part, Some(count.into()))
            }
            Type::Array { element, length } => (element, length.and_then(|length| self.value(length))),
            _ => return Ok(None),
        };
        match count {
            Some(count @ ..=MAX_PARTS) => Ok(Some(vec![part; count as usize])),
            _ => Err(Error::Limit(format!("only an array of up to {MAX_PARTS} elements can be taken apart"))),
        }
    }

    /// The type of the value `id`.
    pub fn value_type(&self, id: Id) -> Result<Type> {
        self.ty(self.type_of(id)?)
    }

    /// The storage class of the pointer `id`, and the type that it points to.
    pub fn pointee(&self, id: Id) -> Result<(StorageClass, Id)> {
        match self.value_type(id)? {
            Type::Pointer { class, pointee } => Ok((class, pointee)),
            Type::UntypedPointer { class } if self.is_variable(id) => {
                let declared = self.global(id).and_then(|variable| variable.ids().next());
                Ok((class, declared.ok_or_else(|| malformed(format!("the variable %{id} has no type")))?))
            }
            _ => Err(malformed(format!("%{id} is not a pointer"))),
        }
    }

    /// Whether `id` is a pointer that has a type to point to.
    pub fn is_pointer(&self, id: Id) -> bool {
        self.type_op(id) == Some(Op::TypePointer)
    }

    /// Where `id` points, if it is a pointer of any kind.
    pub fn storage_class(&self, id: Id) -> Option<StorageClass> {
        self.type_op(id).filter(|op| matches!(op, Op::TypePointer | Op::TypeUntypedPointerKHR))?;
        match self.value_type(id).ok()? {
            Type::Pointer { class, .. } | Type::UntypedPointer { class } => Some(class),
            _ => None,
        }
    }

    /// Whether `ty` is a pointer that holds a buffer's address.
    pub fn is_address_type(&self, ty: Id) -> bool {
        const CLASS: StorageClass = StorageClass::PhysicalStorageBuffer;
        matches!(self.ty(ty), Ok(Type::Pointer { class: CLASS, .. } | Type::UntypedPointer { class: CLASS }))
    }

    /// The size in memory of a number or an address, or of one component of a vector or a matrix.
    pub fn scalar_bytes(&self, ty: Id) -> Option<u32> {
        match self.ty(ty).ok()? {
            Type::Int { width, .. } | Type::Float { width } | Type::EncodedFloat { width } => Some((width / 8).max(1)),
            Type::Vector { component: inner, .. }
            | Type::Matrix { column: inner, .. }
            | Type::CooperativeMatrix { component: inner, .. } => self.scalar_bytes(inner),
            _ => self.is_address_type(ty).then_some(8),
        }
    }
}
