//! Bytes as a case would write them.

use super::Layout;
use crate::base::toml_key;
use crate::vocabulary::{Number, Scalar};

/// `bytes` as one line of TOML that reads back as the same bits.
pub(crate) fn to_toml(layout: &Layout, bytes: &[u8], offset: usize) -> String {
    match layout {
        Layout::Scalar(scalar) => scalar_to_toml(*scalar, scalar.read(bytes, offset)),
        Layout::Sequence(it) => {
            let items: Vec<_> = (0..it.len).map(|i| to_toml(&it.element, bytes, offset + i * it.stride)).collect();
            format!("[{}]", items.join(", "))
        }
        Layout::Struct { members, .. } => {
            let entry = |member: &super::Member| {
                format!("{} = {}", toml_key(&member.name), to_toml(&member.layout, bytes, offset + member.offset))
            };
            format!("{{ {} }}", members.iter().map(entry).collect::<Vec<_>>().join(", "))
        }
    }
}

fn scalar_to_toml(scalar: Scalar, bits: u64) -> String {
    match scalar.number(bits) {
        Number::Float(value) if value.is_nan() => format!("\"bits:{}\"", scalar.hex_text(bits)),
        Number::Integer(value) if i64::try_from(value).is_err() => format!("\"{value}\""),
        _ => scalar.decimal_text(bits),
    }
}
