//! The layout of a buffer that only attributes read: a list of scalars, or a row for each vertex.

use crate::base::Value;
use crate::case::{BufferSpec, Case, DrawSpec};
use crate::data::{Layout, Member, Shape};
use crate::format;
use crate::format::Attribute;
use crate::vocabulary::{Encoding, Scalar};

/// Absent if no attribute reads it.
pub(super) fn attribute_layout(case: &Case, buffer: &BufferSpec) -> Option<Result<Layout, String>> {
    let all = case.draws().flat_map(|draw| draw.attributes.iter().map(move |it| (it, stride_of(draw, it))));
    let (attributes, strides): (Vec<&Attribute>, Vec<u64>) =
        all.filter(|(it, _)| it.buffer.value == buffer.name.value).unzip();
    let first_row = buffer.first_row();
    let is_grouped = first_row.is_some_and(|row| row.iter().any(Value::is_list));
    let scalar = scalar_of(attributes.first()?);
    if is_grouped || attributes.iter().any(|attribute| scalar_of(attribute) != scalar) {
        if first_row.is_none() && buffer.data.as_ref().is_some_and(Value::is_list) {
            return Some(
                Err("its attributes have several types; or give its `data` a list for each vertex".to_owned()),
            );
        }
        return Some(rows_by_attribute(&attributes, &strides, is_grouped));
    }
    // A row may then have numbers that no attribute reads.
    Some(Ok(first_row.map_or(Layout::packed(scalar), |row| {
        let element = Layout::sequence(Shape::Array, Layout::Scalar(scalar), row.len(), scalar.size());
        Layout::sequence(Shape::RuntimeArray, element, 0, row.len() * scalar.size())
    })))
}

/// A packed format is one unsigned integer.
fn scalar_of(attribute: &Attribute) -> Scalar {
    let format = attribute.format.in_vulkan();
    let scalar = match format.channel_bits().map(|bits| bits as usize / 8) {
        Some(bytes) if format.encoding == Encoding::Float => Scalar::float(bytes),
        Some(bytes) => Scalar::integer(bytes, format.encoding.is_signed()),
        None => Scalar::integer(format.bytes() as usize, false),
    };
    scalar.unwrap_or(Scalar::U32)
}

/// A row has each attribute's numbers in the order of their offsets, in a list of their own if it `is_grouped`.
fn rows_by_attribute(attributes: &[&Attribute], strides: &[u64], is_grouped: bool) -> Result<Layout, String> {
    let start = |attribute: &Attribute| attribute.offset.unwrap_or(0) as usize;
    let end = |attribute: &Attribute| start(attribute) + attribute.format.size() as usize;
    let mut sorted = attributes.to_vec();
    sorted.sort_by_key(|attribute| start(attribute));
    // Several draws may read the same one.
    sorted.dedup_by_key(|attribute| (start(attribute), attribute.format));
    if let Some([a, b]) = sorted.array_windows().find(|[a, b]| end(a) > start(b)) {
        let (a, b) = (a.location.value, b.location.value);
        return Err(format!("its attributes at the locations {a} and {b} overlap; or give each its own `offset`"));
    }
    let packed = sorted.last().map_or(0, |last| end(last));
    let stride = strides[0] as usize;
    if strides.iter().any(|&other| other != strides[0]) || stride < packed {
        return Err(format!(
            "its attributes are not all read from rows of one size; or give each of them, in every draw, one `stride` of at least {packed}"
        ));
    }
    let mut members = Vec::new();
    for attribute in sorted {
        let scalar = scalar_of(attribute);
        let count = attribute.format.size() as usize / scalar.size();
        // Members that are numbered are written as a list.
        let mut add =
            |offset, layout| members.push(Member { name: members.len().to_string(), offset, layout, pointee: None });
        match is_grouped && count > 1 {
            true => add(start(attribute), Layout::vector(scalar, count)),
            false => (0..count).for_each(|nth| add(start(attribute) + nth * scalar.size(), Layout::Scalar(scalar))),
        }
    }
    Ok(Layout::sequence(Shape::RuntimeArray, Layout::Struct { members, size: stride }, 0, stride))
}

/// By default, what packs the attributes that `draw` takes from one buffer.
pub(super) fn stride_of(draw: &DrawSpec, spec: &format::Attribute) -> u64 {
    let sharers = draw.attributes.iter().filter(|other| other.buffer.value == spec.buffer.value);
    let packed = sharers.map(|sharer| u64::from(sharer.offset.unwrap_or(0)) + sharer.format.size()).max().unwrap_or(0);
    spec.stride.map_or(packed, u64::from)
}
