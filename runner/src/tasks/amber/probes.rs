//! `EXPECT` on values that lie side by side, in the most readable form that is exact.

use std::collections::HashMap;

use itertools::Itertools;

use super::allowed::Allowed;
use super::script::{Declared, Script, refuse_any};
use super::spelling::{float, integer, number};
use crate::base::{Named, Problem, Span};
use crate::vocabulary::Scalar;

const ELEMENTS_IN_A_LINE: usize = 64;
/// Amber reads an offset as a 32-bit float.
const MAX_OFFSET: usize = 1 << 24;

/// What one value of a buffer, or one texel, has to be.
pub(super) struct Element {
    /// In bytes.
    pub offset: usize,
    pub scalar: Scalar,
    pub demand: Demand,
}

/// Each has one value for each channel, in the order of memory.
#[derive(PartialEq)]
pub(super) enum Demand {
    /// For floats of 32 or 64 bits.
    Near(Vec<u64>, Margin),
    Within(Vec<Allowed>),
    /// Other bits than these.
    Unlike(Vec<u64>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Margin {
    Absolute(f64),
    Relative(f64),
}

impl Element {
    fn channels(&self) -> usize {
        match &self.demand {
            Demand::Near(values, _) | Demand::Unlike(values) => values.len(),
            Demand::Within(ranges) => ranges.len(),
        }
    }

    pub fn bytes(&self) -> usize {
        self.channels() * self.scalar.size()
    }

    /// Whether it may have these bits in its channels.
    pub fn admits(&self, channels: &[u64]) -> bool {
        let value = |bits: u64| self.scalar.number(bits).as_float();
        let signed = |bits: u64| integer(self.scalar.size(), true).rank(bits);
        channels.iter().enumerate().all(|(at, &bits)| match &self.demand {
            Demand::Near(values, Margin::Absolute(most)) => (value(bits) - value(values[at])).abs() <= *most,
            Demand::Near(values, Margin::Relative(most)) => {
                (value(bits) - value(values[at])).abs() <= most * value(values[at]).abs()
            }
            Demand::Within(all) => all[at].unsigned.contains(&bits.into()) && all[at].signed.contains(&signed(bits)),
            Demand::Unlike(values) => bits != values[at],
        })
    }

    fn leads_to(&self, next: &Self) -> bool {
        let is_alike = match (&self.demand, &next.demand) {
            (Demand::Near(_, own), Demand::Near(_, its)) => own == its,
            (own, its) => std::mem::discriminant(own) == std::mem::discriminant(its),
        };
        is_alike && self.scalar == next.scalar && self.offset + self.bytes() == next.offset
    }
}

pub(super) fn require_within_reach(elements: &[Element], span: &Span) -> Result<(), Problem> {
    refuse_any(span, &[(elements.iter().any(|it| it.offset > MAX_OFFSET), "a comparison beyond the first 16 MiB")])
}

/// The comparisons that a run of elements takes, each with its type and its values.
fn comparisons(run: &[Element]) -> Vec<(Scalar, String, String)> {
    let scalar = run[0].scalar;
    let values = |scalar: Scalar| {
        let values = run
            .iter()
            .flat_map(|it| if let Demand::Near(own, _) | Demand::Unlike(own) = &it.demand { &own[..] } else { &[] });
        values.map(|&bits| number(scalar, bits)).join(" ")
    };
    let unsigned = integer(scalar.size(), false);
    match run[0].demand {
        Demand::Near(_, Margin::Absolute(most)) => {
            vec![(scalar, format!("TOLERANCE {} EQ", float(most)), values(scalar))]
        }
        Demand::Near(_, Margin::Relative(most)) => {
            vec![(scalar, format!("TOLERANCE {}% EQ", float(100.0 * most)), values(scalar))]
        }
        Demand::Unlike(_) => {
            let scalar = if scalar.is_float() { unsigned } else { scalar };
            vec![(scalar, "NE".to_owned(), values(scalar))]
        }
        Demand::Within(_) => {
            [unsigned, integer(scalar.size(), true)].into_iter().flat_map(|read_as| bounds(run, read_as)).collect()
        }
    }
}

fn bounds(run: &[Element], read_as: Scalar) -> Vec<(Scalar, String, String)> {
    let all = run.iter().flat_map(|it| if let Demand::Within(own) = &it.demand { &own[..] } else { &[] });
    let (lows, highs): (Vec<i128>, Vec<i128>) = all
        .map(|allowed| if read_as.is_signed() { &allowed.signed } else { &allowed.unsigned }.clone().into_inner())
        .unzip();
    let comparison = |word: &str, values: &[i128]| (read_as, word.to_owned(), values.iter().join(" "));
    if lows == highs {
        return vec![comparison("EQ", &lows)];
    }
    let (least, most) = read_as.range();
    let sides = [("GE", lows, least), ("LE", highs, most)].into_iter();
    sides
        .filter(|(_, values, end)| values.iter().any(|value| value != end))
        .map(|(word, values, _)| comparison(word, &values))
        .collect()
}

impl Script<'_> {
    pub fn probe(&mut self, resource: &Declared, elements: &[Element]) {
        let mut views = HashMap::new();
        for run in elements.chunk_by(Element::leads_to).flat_map(|run| run.chunks(ELEMENTS_IN_A_LINE)) {
            for (scalar, comparison, values) in comparisons(run) {
                let view =
                    views.entry(scalar.name()).or_insert_with(|| self.viewed_as(resource, scalar, run[0].channels()));
                self.command(format!("EXPECT {view} IDX {} {comparison} {values}", run[0].offset));
            }
        }
    }
}

/// The colour and the tolerances of an `EQ_RGBA` that allows just these values of 8-bit channels, if there is one.
pub(super) fn color_probe(channels: &[Allowed]) -> Option<String> {
    let around = |allowed: &Allowed| match allowed.unsigned.clone().into_inner() {
        (low, high) if (low + high) % 2 == 0 => Some(((low + high) / 2, (high - low) / 2)),
        (0, high) => Some((0, high)),
        (low, 255) => Some((255, 255 - low)),
        _ => None,
    };
    let (centres, radii): (Vec<i128>, Vec<i128>) = channels.iter().map(around).collect::<Option<_>>()?;
    let tolerances = radii.iter().map(|&radius| format!("{:.5}", (radius as f64 + 0.5) / 255.0)).join(" ");
    // Its own tolerance is half a step.
    let tolerances =
        if radii.iter().all(|&radius| radius == 0) { String::new() } else { format!(" TOLERANCE {tolerances}") };
    Some(format!("EQ_RGBA {}{tolerances}", centres.iter().join(" ")))
}
