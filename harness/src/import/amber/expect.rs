//! `EXPECT`.

use shadecheck_runner::format::{self, Form as _, Reference, Target, Value, Within};
use shadecheck_runner::{Number, Relation, Scalar};

use super::buffer::Buffer;
use super::channels::channels;
use super::element::{decode, encode};
use super::tokens::{Tokens, parse_number};
use crate::import::draft::{Draft, any, integer, texel};
use crate::import::{Imported, refuse};

/// What Amber allows a colour when a script gives no tolerance.
const TEXEL_TOLERANCE: Tolerance = Tolerance::Absolute(0.002);
/// The same for a float in a buffer. Only a double has values that close.
const DOUBLE_TOLERANCE: Tolerance = Tolerance::Relative(1e-8);

#[derive(Clone, Copy, PartialEq)]
enum Tolerance {
    Absolute(f64),
    Relative(f64),
}

pub(super) struct Expectation {
    line: usize,
    pub buffer: usize,
    pub form: Form,
    tolerances: Vec<Tolerance>,
}

pub(super) enum Form {
    Values { offset: usize, relation: Option<Relation>, values: Vec<Number> },
    Colour { origin: [u32; 2], size: [u32; 2], colour: Vec<u8> },
    Buffer { other: usize, measure: Option<Measure> },
}

#[derive(Clone, Copy)]
pub(super) enum Measure {
    Rmse,
    Histogram,
}

/// One expected value of a buffer or an image.
struct Placed {
    /// Counted in values of its own type.
    index: usize,
    scalar: Scalar,
    value: Value,
}

/// The values in `range`, where any that `run` lacks matches anything.
fn spread(run: &[Placed], range: std::ops::Range<usize>) -> Vec<Value> {
    let mut values = vec![any(); range.len()];
    run.iter().for_each(|placed| values[placed.index - range.start] = placed.value.clone());
    values
}

impl Tolerance {
    fn within(self) -> Within {
        match self {
            Self::Absolute(bound) => Within { abs: Some(bound), ..Within::default() },
            Self::Relative(bound) => Within { rel: Some(bound), ..Within::default() },
        }
    }

    /// The least and the greatest colour that pass for `wanted`. Amber takes a percentage of the actual one.
    fn around(self, wanted: f64) -> (f64, f64) {
        match self {
            Self::Absolute(bound) => (wanted - bound, wanted + bound),
            Self::Relative(bound) if bound >= 1.0 => (wanted / (1.0 + bound), f64::INFINITY),
            Self::Relative(bound) => (wanted / (1.0 + bound), wanted / (1.0 - bound)),
        }
    }

    /// The widest bound relative to the wanted colour that stays inside `around`.
    fn for_colour(self) -> Self {
        if let Self::Relative(bound) = self { Self::Relative(bound / (1.0 + bound)) } else { self }
    }
}

fn tolerances(tokens: &mut Tokens) -> Imported<Vec<Tolerance>> {
    let mut all = Vec::new();
    let is_given = tokens.accept("TOLERANCE");
    while let Some(word) = tokens.peek().filter(|word| is_given && parse_number(word.trim_end_matches('%')).is_some()) {
        let bound = tokens.word().and_then(|word| tokens.as_number(word.trim_end_matches('%')))?.as_float();
        if !(0.0..f64::INFINITY).contains(&bound) || all.len() == 4 {
            return tokens.refuse("`TOLERANCE` takes up to four numbers, none of them negative");
        }
        all.push(if word.ends_with('%') || tokens.accept("%") {
            Tolerance::Relative(bound / 100.0)
        } else {
            Tolerance::Absolute(bound)
        });
    }
    Ok(all)
}

/// Whether the texels of a texture of `format` hold the very numbers that the script's type has.
fn holds_plain_values(buffer: &Buffer, format: &str) -> bool {
    format == "depth32float" || channels(format).len() == buffer.element.fields.len()
}

impl Expectation {
    pub fn parse(tokens: &mut Tokens, mut buffer_named: impl FnMut(&mut Tokens) -> Imported<usize>) -> Imported<Self> {
        let line = tokens.line;
        let buffer = buffer_named(tokens)?;
        let measure = match tokens.word()? {
            "IDX" => return Self::parse_probe(tokens, buffer),
            "EQ_BUFFER" => None,
            "RMSE_BUFFER" => Some(Measure::Rmse),
            "EQ_HISTOGRAM_EMD_BUFFER" => Some(Measure::Histogram),
            other => return tokens.unknown(other),
        };
        let form = Form::Buffer { other: buffer_named(tokens)?, measure };
        Ok(Self { line, buffer, form, tolerances: tolerances(tokens)? })
    }

    fn parse_probe(tokens: &mut Tokens, buffer: usize) -> Imported<Self> {
        let line = tokens.line;
        let x = tokens.parse::<u32>()?;
        if tokens.peek().and_then(parse_number).is_some() {
            let origin = [x, tokens.parse()?];
            let size = tokens.require("SIZE")?.several()?;
            let colour = if tokens.accept("EQ_RGB") {
                tokens.several::<u8, 3>()?.to_vec()
            } else {
                tokens.require("EQ_RGBA")?.several::<u8, 4>()?.to_vec()
            };
            let form = Form::Colour { origin, size, colour };
            return Ok(Self { line, buffer, form, tolerances: tolerances(tokens)? });
        }
        let tolerances = tolerances(tokens)?;
        let relation = match tokens.word()? {
            "EQ" => None,
            "NE" => Some(Relation::Different),
            "LT" => Some(Relation::Less),
            "LE" => Some(Relation::AtMost),
            "GT" => Some(Relation::Greater),
            "GE" => Some(Relation::AtLeast),
            other => return tokens.unknown(other),
        };
        match tokens.numbers() {
            _ if relation.is_some() && !tolerances.is_empty() => tokens.refuse("only `EQ` takes a `TOLERANCE`"),
            values if values.is_empty() => tokens.refuse("an expectation has no values"),
            values => {
                Ok(Self { line, buffer, form: Form::Values { offset: x as usize, relation, values }, tolerances })
            }
        }
    }

    pub fn write(&self, buffers: &[Buffer], draft: &mut Draft) -> Imported<()> {
        let buffer = &buffers[self.buffer];
        match &self.form {
            Form::Values { offset, relation, values } => {
                let placed = self.place(buffer, *offset, *relation, values)?;
                self.write_values(buffer, &placed, *relation, draft)
            }
            Form::Colour { origin, size, colour } => {
                let [x, y] =
                    [0, 1].map(|axis| format!("{}..{}", origin[axis], origin[axis].saturating_add(size[axis])));
                let count = if buffer.size.is_empty() { 2 } else { buffer.size.len().min(3) };
                let axes = [x, y, "0".to_owned()][..count].join(", ");
                self.colour_tables(buffer, colour)?
                    .into_iter()
                    .for_each(|table| draft.expect(&format!("{}[{axes}]", buffer.name), table));
                Ok(())
            }
            Form::Buffer { other, measure } => self.write_comparison([buffer, &buffers[*other]], *measure, draft),
        }
    }

    fn write_comparison(
        &self,
        [buffer, other]: [&Buffer; 2],
        measure: Option<Measure>,
        draft: &mut Draft,
    ) -> Imported<()> {
        let format = if buffer.is_texture { buffer.format()? } else { String::new() };
        let within = match (measure, &self.tolerances[..]) {
            (None, []) => None,
            (Some(measure), [Tolerance::Absolute(bound)]) => {
                let element = &buffer.element;
                // A case must see the same numbers as Amber does.
                let is_alike = |_: &Scalar| !buffer.is_texture || holds_plain_values(buffer, &format);
                let Some(scalar) = element.scalar().filter(is_alike) else {
                    return refuse(self.line, "a measure of the error over values of several types, or packed ones");
                };
                // The case's mean is over the padding too.
                let share = (element.fields.len() * scalar.size()) as f64 / element.size as f64;
                let bound = Some(bound * share.sqrt());
                Some(match measure {
                    Measure::Rmse => Within { rmse: bound, ..Within::default() },
                    Measure::Histogram => Within { histogram: bound, ..Within::default() },
                })
            }
            _ => return refuse(self.line, "this comparison of buffers has the wrong `TOLERANCE`"),
        };
        // A target is one aspect, and Amber compares both.
        for aspect in [""].into_iter().chain(format.ends_with("-stencil8").then_some(".stencil")) {
            let other = Target::parse(&format!("{}{aspect}", other.name).into())
                .or_else(|problem| refuse(self.line, problem.message))?;
            let expectation = format::Expectation {
                bits: within.is_none(),
                within: within.clone(),
                ..Reference::SameAs(other).into()
            };
            draft.expect(&format!("{}{aspect}", buffer.name), expectation);
        }
        Ok(())
    }

    fn place(
        &self,
        buffer: &Buffer,
        offset: usize,
        relation: Option<Relation>,
        values: &[Number],
    ) -> Imported<Vec<Placed>> {
        let mut placed = Vec::new();
        for (&number, (at, scalar)) in values.iter().zip(buffer.element.places()) {
            if relation == Some(Relation::Different) && scalar == Scalar::F64 && number.as_float() != 0.0 {
                return refuse(self.line, "`NE` on a double, which Amber holds to a margin that a case cannot state");
            }
            // Amber does not round what it expects of a half.
            let value = match scalar == Scalar::F16 {
                true => Some(number.as_float().write()),
                false => encode(scalar, number).map(|bytes| decode(scalar, &bytes)),
            };
            match value.filter(|_| (offset + at).is_multiple_of(scalar.size())) {
                Some(value) => placed.push(Placed { index: (offset + at) / scalar.size(), scalar, value }),
                None => return refuse(self.line, "a fraction for an integer, or an offset within a value"),
            }
        }
        Ok(placed)
    }

    fn write_values(
        &self,
        buffer: &Buffer,
        placed: &[Placed],
        is: Option<Relation>,
        draft: &mut Draft,
    ) -> Imported<()> {
        let equals = |scalar: Scalar, values: Value| {
            // Amber uses only the first tolerance for a buffer.
            let by_default = (scalar == Scalar::F64 && is.is_none()).then_some(DOUBLE_TOLERANCE);
            let within = self.tolerances.first().copied().or(by_default).map(Tolerance::within);
            format::Expectation { within, is, ..Reference::Equals(values).into() }
        };
        if !buffer.is_texture {
            for run in placed.chunk_by(|a, b| a.scalar == b.scalar && b.index - a.index <= 4) {
                let scalar = run[0].scalar;
                let range = run[0].index..run[run.len() - 1].index + 1;
                let mut expectation = equals(scalar, spread(run, range.clone()).write());
                expectation.scalar = Some(scalar).filter(|_| scalar != buffer.scalar());
                draft.expect(&format!("{}[{range:?}]", buffer.name), expectation);
            }
            return Ok(());
        }
        let format = buffer.format()?;
        let channels = buffer.element.fields.len();
        // Amber reads all of the depths back before the stencils, but takes a second value for a stencil.
        let is_one_depth = format == "depth32float-stencil8" && placed.len() == 1;
        if buffer.size.is_empty() || !(is_one_depth || holds_plain_values(buffer, &format)) {
            return refuse(self.line, format!("an expectation by offset on an image of {format}"));
        }
        for texel in placed.chunk_by(|a, b| a.index / channels == b.index / channels) {
            let first = texel[0].index / channels;
            let coordinates = buffer.size.iter().enumerate().scan(first, |rest, (axis, &side)| {
                let side = if axis + 1 == buffer.size.len() { usize::MAX } else { side.max(1) as usize };
                Some((std::mem::replace(rest, *rest / side) % side).to_string())
            });
            let values = buffer.texel(spread(texel, first * channels..(first + 1) * channels));
            let target = format!("{}[{}]", buffer.name, coordinates.collect::<Vec<_>>().join(", "));
            draft.expect(&target, equals(texel[0].scalar, values));
        }
        Ok(())
    }

    fn colour_tables(&self, buffer: &Buffer, colour: &[u8]) -> Imported<Vec<format::Expectation>> {
        let format = buffer.format()?;
        if format.starts_with("depth") || format.starts_with("stencil") {
            return refuse(self.line, format!("a colour expected of {format}"));
        }
        let channels = channels(&format);
        let tolerance = |channel: usize| {
            *self.tolerances.get(if self.tolerances.len() == 4 { channel } else { 0 }).unwrap_or(&TEXEL_TOLERANCE)
        };
        let wanted = |channel: usize| colour.get(channel).map(|&value| f64::from(value) / 255.0);
        let all = |value: &dyn Fn(usize) -> Option<Value>| {
            let values = (0..channels.len()).map(|channel| value(channel).unwrap_or_else(any));
            format::Expectation::from(Reference::All(texel(values.collect())))
        };
        let range = |channel: usize| {
            wanted(channel).and_then(|colour| {
                let (low, high) = tolerance(channel).around(colour);
                channels[channel].between(low, high)
            })
        };
        if range(0).is_none() {
            let mut tolerances: Vec<Tolerance> = (0..channels.len().min(colour.len())).map(tolerance).collect();
            tolerances.dedup();
            let with = |own: Tolerance| format::Expectation {
                within: Some(own.for_colour().within()),
                ..all(&|channel| wanted(channel).filter(|_| tolerance(channel) == own).map(|value| value.write()))
            };
            return Ok(tolerances.into_iter().map(with).collect());
        }
        let least = all(&|channel| range(channel).map(|(least, _)| integer(least)));
        if (0..channels.len()).filter_map(range).all(|(least, greatest)| least == greatest) {
            return Ok(vec![least]);
        }
        let greatest = all(&|channel| range(channel).map(|(_, greatest)| integer(greatest)));
        Ok(vec![
            format::Expectation { is: Some(Relation::AtLeast), ..least },
            format::Expectation { is: Some(Relation::AtMost), ..greatest },
        ])
    }
}
