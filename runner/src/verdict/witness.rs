//! A fault's witness: in words, and under the keys that a case lists.

use serde_json::Number;
use shadecheck_instrument::{Check, Detail, NearbyBuffer, Operation, Record, Site, Texel};

use crate::format::{Coordinates, Witness};
use crate::vocabulary::Stage;

/// `buffers` has the names of the case's.
pub(super) fn describe(stage: Stage, site: &Site, record: &Record, buffers: &[&str]) -> (String, Witness) {
    let [x, y, z] = record.invocation;
    let mut witness = match stage {
        Stage::Compute | Stage::Task | Stage::Mesh => Witness { invocation: Some([x, y, z]), ..Witness::default() },
        Stage::Vertex => Witness { vertex: Some(x.into()), instance: Some(y.into()), ..Witness::default() },
        Stage::TessellationControl | Stage::Geometry => {
            Witness { primitive: Some(y.into()), invocation: Some([x, 0, 0]), ..Witness::default() }
        }
        Stage::TessellationEvaluation => Witness { primitive: Some(y.into()), ..Witness::default() },
        Stage::Fragment => Witness { pixel: Some([x, y]), ..Witness::default() },
    };
    let what = match (record.messages.first(), site.operation, &record.witness) {
        (Some(message), ..) => format!("{:?}", message.text),
        (_, Some(operation), _) => undefined(operation).to_owned(),
        _ if site.function.as_deref() == Some(Site::RAY_FUNCTION) => {
            "the ray is not finite, its range is negative or inverted, or its flags conflict".to_owned()
        }
        (_, None, _) if let Some(function) = &site.function => {
            format!("`{function}` has no defined result for these arguments")
        }
        _ if site.is_unset_output => {
            "the output, or a part of it that is needed, has no value when the shader ends".to_owned()
        }
        _ if site.kind == Check::UnwrittenRead => {
            "the case gives this part no `data`, `fill` or `push`, and no step has put a value there".to_owned()
        }
        (.., Some(first)) => explain(&first.detail, site, buffers, &mut witness),
        (.., None) => String::new(),
    };
    (what, witness)
}

fn undefined(operation: Operation) -> &'static str {
    match operation {
        Operation::Divide => "a division by zero, or of the least integer by -1",
        Operation::Shift => "a shift by the value's width or more",
        Operation::Convert => "a float that the integer cannot hold",
        Operation::Remainder => "a remainder with a negative operand",
        _ => "",
    }
}

/// A fault's values in words. Those that a case can list are added to `witness`.
fn explain(detail: &Detail, site: &Site, buffers: &[&str], witness: &mut Witness) -> String {
    match *detail {
        Detail::Index { index, length } => {
            witness.index = Number::from_i128(index);
            witness.length = Some(length.into());
            format!("index {index}, length {length}")
        }
        Detail::Divergent { index } => {
            witness.index = Some(index.into());
            format!("index {index} is not that of the whole subgroup")
        }
        Detail::Texel(Texel {
            ref coordinate,
            ref size,
            is_layered,
            level: (mip, mips),
            sample: (sample, samples),
            ..
        }) => {
            witness.coordinate = Some(Coordinates(coordinate.iter().copied().map(Number::from).collect()));
            witness.size = Some(Coordinates(size.iter().copied().map(Number::from).collect()));
            witness.mip = Some(mip.into());
            witness.sample = Some(sample.into());
            witness.layer = coordinate.last().filter(|_| is_layered).map(|&layer| layer.into());
            let mut text = format!("coordinate {coordinate:?}, size {size:?}");
            for (name, which, count) in [("mip", mip, mips), ("sample", sample, samples)] {
                if (which, count) != (0, 1) {
                    text = format!("{text}, {name} {which} of {count}");
                }
            }
            text
        }
        Detail::Address { bytes, nearest: Some(NearbyBuffer { buffer, offset, .. }), .. } => {
            let name = buffers.get(buffer.identity).unwrap_or(&"?");
            let is_inside = offset >= 0 && offset + i64::from(bytes) <= buffer.bytes.into();
            let fault = match site.alignment.filter(|&alignment| offset % i64::from(alignment) != 0) {
                _ if !is_inside => format!("which has {}", buffer.bytes),
                Some(alignment) => format!("though the pointer promises an alignment of {alignment}"),
                None => "though the pointer points into another buffer".to_owned(),
            };
            format!("{bytes} bytes at offset {offset} of `{name}`, {fault}")
        }
        Detail::Address { address, bytes, nearest: None } => {
            format!("{bytes} bytes at the address {address:#x}, which is near no buffer")
        }
        Detail::Barrier { arrived, invocations } => {
            format!("{arrived} of {invocations} invocations came here when the rest did not")
        }
        _ => String::new(),
    }
}
