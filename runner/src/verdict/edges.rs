//! `within.edges`. Rasterisers and filters may put a change of value a little to one side, and blend across it.
//!
//! A texel passes if each picture has the other's value there, among or between those around it. It has to hold both ways:
//! where a thin line is missing, the background is near in the reference, but the line is near nowhere in the result.

use std::ops::Range;

use itertools::{Itertools, iproduct};

use super::Unwritten;
use crate::data::{Expected, NumberKind, Rule, TexelForm};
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
    let (pictures, mut moved) =
        (Pictures::new([&expected.bytes, actual], (region.form, region.size), scalar, rule), expected.clone());
    for at in (0..actual.len()).step_by(scalar.size()) {
        if !pictures.match_at(at) && unwritten.origin(at).is_none() && pictures.have_a_moved_edge_at(at) {
            scalar.write(&mut moved.bytes, at, scalar.read(actual, at));
        }
    }
    moved
}

/// How many texels of `actual` would fail, counted up to `enough`.
pub(crate) fn texels_beyond_edges(
    expected: &[u8],
    actual: &[u8],
    shape @ (form, _): (TexelForm, [u32; 3]),
    rule: &Rule,
    enough: usize,
) -> usize {
    let pictures = Pictures::new([expected, actual], shape, form.scalar, rule);
    let fails = |at: usize| !pictures.match_at(at) && !pictures.have_a_moved_edge_at(at);
    let texels = differing_texels([expected, actual], shape);
    texels.filter(|own| own.clone().step_by(form.scalar.size()).any(fails)).take(enough).count()
}

/// The bytes of each texel in which two pictures are not the same.
pub(crate) fn differing_texels(
    [one, other]: [&[u8]; 2],
    (form, [width, ..]): (TexelForm, [u32; 3]),
) -> impl Iterator<Item = Range<usize>> {
    let differing = move |all: Range<usize>, size: usize| {
        let end = all.end;
        all.step_by(size)
            .map(move |start| start..end.min(start + size))
            .filter(|own| one[own.clone()] != other[own.clone()])
    };
    // Most rows of a large picture are the same.
    differing(0..one.len(), width as usize * form.size()).flat_map(move |row| differing(row, form.size()))
}

/// The expected one and the actual one. A value is named by its offset.
struct Pictures<'a> {
    both: [&'a [u8]; 2],
    sides: [usize; 2],
    texel_size: usize,
    scalar: Scalar,
    rule: &'a Rule,
    /// An integer is a name for something, so those between two others are no nearer.
    blends: bool,
}

impl<'a> Pictures<'a> {
    fn new(
        both: [&'a [u8]; 2],
        (form, [width, height, _]): (TexelForm, [u32; 3]),
        scalar: Scalar,
        rule: &'a Rule,
    ) -> Self {
        let sides = [width as usize, height as usize];
        Self { both, sides, texel_size: form.size(), scalar, rule, blends: form.kind() == NumberKind::Float }
    }

    fn match_at(&self, at: usize) -> bool {
        let [wanted, found] = self.both.map(|picture| self.scalar.read(picture, at));
        self.rule.matches(self.scalar, wanted, found)
    }

    fn have_a_moved_edge_at(&self, at: usize) -> bool {
        let Self { both: [expected, actual], sides: [width, height], texel_size, scalar, rule, blends } = *self;
        let reach =
            |at: usize, side: usize| at.saturating_sub(rule.edges as usize)..side.min(at + rule.edges as usize + 1);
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
        is_among(scalar.read(expected, at), actual) && is_among(scalar.read(actual, at), expected)
    }
}
