//! `within.edges`. Rasterisers and filters may put a change of value a little to one side, and blend across it.
//!
//! A texel passes if each picture has the other's value there, among or between those around it. It has to hold both ways:
//! where a thin line is missing, the background is near in the reference, but the line is near nowhere in the result.

use itertools::{Itertools, iproduct};

use super::Unwritten;
use crate::data::{Expected, NumberKind, Rule};
use crate::plan::Region;
use crate::vocabulary::Scalar;

/// Of the contrast around a texel. A filter whose weights are a little off makes a thin feature so much stronger or weaker.
const FILTERING_SHARE: f64 = 1.0 / 16.0;

/// `expected`, but with the actual value wherever that passes only by `rule.edges`. Both hold the texels of `region`.
pub(crate) fn with_edges_moved(
    expected: &Expected,
    actual: &[u8],
    (region, scalar): (&Region, Scalar),
    rule: &Rule,
    unwritten: &Unwritten,
) -> Expected {
    let ([width, height, _], texel_size) = (region.size.map(|side| side as usize), region.form.size());
    let reach = |at: usize, side: usize| at.saturating_sub(rule.edges as usize)..side.min(at + rule.edges as usize + 1);
    // An integer is a name for something, so those between two others are no nearer.
    let blends = region.form.kind() == NumberKind::Float;
    let mut moved = expected.clone();
    for at in (0..actual.len()).step_by(scalar.size()) {
        let (wanted, found) = (scalar.read(&expected.bytes, at), scalar.read(actual, at));
        if rule.matches(scalar, wanted, found) || unwritten.origin(at).is_some() {
            continue;
        }
        let (texel, channel) = (at / texel_size, at % texel_size);
        let (x, y, layer_start) = (texel % width, texel / width % height, texel / (width * height) * width * height);
        let around = iproduct!(reach(y, height), reach(x, width))
            .map(|(y, x)| (layer_start + y * width + x) * texel_size + channel);
        let is_among = |value: u64, picture: &[u8]| {
            let values = || around.clone().map(|at| scalar.read(picture, at));
            let numbers = values().map(|it| scalar.number(it).as_float()).filter(|it| it.is_finite());
            let is_between = numbers.minmax().into_option().is_some_and(|(least, most)| {
                let margin = FILTERING_SHARE * (most - least);
                (least - margin..=most + margin).contains(&scalar.number(value).as_float())
            });
            (blends && is_between) || values().any(|near| rule.matches(scalar, near, value))
        };
        if is_among(found, &expected.bytes) && is_among(wanted, actual) {
            scalar.write(&mut moved.bytes, at, found);
        }
    }
    moved
}
