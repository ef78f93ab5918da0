//! `{ address_of = "BUFFER" }` as a value.

use super::{Layout, Pointee};
use crate::base::{At, Parsed, Value};
use crate::format::{Address, Form};
use crate::vocabulary::Scalar;

/// An address that a case has written. Its value is known only when a run begins.
#[derive(Clone, Debug)]
pub(crate) struct WrittenAddress {
    /// Where its eight bytes are.
    pub at: usize,
    pub buffer: At<String>,
    pub offset: u64,
    /// Absent where the shader has only numbers in that place.
    pub pointee: Option<Pointee>,
}

impl WrittenAddress {
    /// The text under `address_of`, if `value` has that key.
    pub fn buffer_in(value: &Value) -> Option<&Value> {
        value.get(Address::KEY)
    }

    /// Whether `value` is an address, and not the table of a struct that has a member of that name.
    pub fn is_meant(value: &Value, layout: &Layout) -> bool {
        let has_such_member = matches!(layout, Layout::Struct { members, .. } if members.iter().any(|member| member.name == Address::KEY));
        Self::buffer_in(value).is_some() && !has_such_member
    }

    /// Reads `value`, which stands for `layout` at `at`.
    pub(super) fn read(value: &Value, layout: &Layout, at: usize, pointee: Option<Pointee>) -> Parsed<Self> {
        let Address { address_of: buffer, offset } = Address::read(value)?;
        let scalars = if layout.scalar_count() <= 2 { layout.scalars() } else { Vec::new() };
        let start = match scalars[..] {
            [(start, Scalar::U64 | Scalar::I64)] => start,
            [(start, Scalar::U32 | Scalar::I32), (next, Scalar::U32 | Scalar::I32)] if next == start + 4 => start,
            _ => return Err(value.problem("an address needs a pointer, a `u64`, or a vector or an array of two `u32`")),
        };
        Ok(Self { at: at + start, buffer, offset: offset.unwrap_or(0), pointee })
    }
}
