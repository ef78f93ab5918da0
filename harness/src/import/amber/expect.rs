//! `EXPECT`.

use super::buffer::Buffer;
use super::channels::channels;
use super::element::Scalar;
use super::tokens::{Number, Tokens};
use crate::import::draft::{Draft, list, quoted, table};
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
    Values {
        offset: usize,
        relation: Option<&'static str>,
        values: Vec<Number>,
    },
    Colour {
        origin: [u32; 2],
        size: [u32; 2],
        colour: Vec<u8>,
    },
    /// With the key of `within` that takes the tolerance.
    Buffer {
        other: usize,
        measure: Option<&'static str>,
    },
}

impl Tolerance {
    fn text(self) -> String {
        match self {
            Self::Absolute(bound) => table([("abs", format!("{bound:?}"))]),
            Self::Relative(bound) => table([("rel", format!("{bound:?}"))]),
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
    while let Some(word) = tokens.peek().filter(|word| is_given && Number::parse(word.trim_end_matches('%')).is_some())
    {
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
        let (line, buffer) = (tokens.line, buffer_named(tokens)?);
        let measure = match tokens.word()? {
            "IDX" => return Self::parse_probe(tokens, buffer),
            "EQ_BUFFER" => None,
            "RMSE_BUFFER" => Some("rmse"),
            "EQ_HISTOGRAM_EMD_BUFFER" => Some("histogram"),
            other => return tokens.unknown(other),
        };
        Ok(Self {
            line,
            buffer,
            form: Form::Buffer { other: buffer_named(tokens)?, measure },
            tolerances: tolerances(tokens)?,
        })
    }

    fn parse_probe(tokens: &mut Tokens, buffer: usize) -> Imported<Self> {
        let (line, x) = (tokens.line, tokens.parse::<u32>()?);
        if tokens.peek().and_then(Number::parse).is_some() {
            let (origin, size) = ([x, tokens.parse()?], tokens.require("SIZE")?.several()?);
            let colour = if tokens.accept("EQ_RGB") {
                tokens.several::<u8, 3>()?.to_vec()
            } else {
                tokens.require("EQ_RGBA")?.several::<u8, 4>()?.to_vec()
            };
            return Ok(Self {
                line,
                buffer,
                form: Form::Colour { origin, size, colour },
                tolerances: tolerances(tokens)?,
            });
        }
        let tolerances = tolerances(tokens)?;
        let relations = [
            ("EQ", None),
            ("NE", Some("different")),
            ("LT", Some("less")),
            ("LE", Some("at-most")),
            ("GT", Some("greater")),
            ("GE", Some("at-least")),
        ];
        let word = tokens.word()?;
        let relation =
            relations.into_iter().find(|it| it.0 == word).map_or_else(|| tokens.unknown(word), |it| Ok(it.1))?;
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
            Form::Values { offset, relation, values } => self.write_values(buffer, (*offset, *relation, values), draft),
            Form::Colour { origin, size, colour } => {
                let [x, y] =
                    [0, 1].map(|axis| format!("{}..{}", origin[axis], origin[axis].saturating_add(size[axis])));
                let axes = [x, y, "0".to_owned()][..buffer.size.len().clamp(1, 3)].join(", ");
                let axes = if buffer.size.is_empty() {
                    format!("{axes}, {}..{}", origin[1], origin[1].saturating_add(size[1]))
                } else {
                    axes
                };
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
        measure: Option<&str>,
        draft: &mut Draft,
    ) -> Imported<()> {
        let format = if buffer.is_texture { buffer.format()? } else { String::new() };
        let rule = match (measure, &self.tolerances[..]) {
            (None, []) => ("bits", "true".to_owned()),
            (Some(measure), [Tolerance::Absolute(bound)]) => {
                let element = &buffer.element;
                // A case must see the same numbers as Amber does.
                let is_alike = |_: &Scalar| !buffer.is_texture || holds_plain_values(buffer, &format);
                let Some(scalar) = element.scalar().filter(is_alike) else {
                    return refuse(self.line, format!("`{measure}` over values of several types, or packed ones"));
                };
                // The case's mean is over the padding too.
                let share = (element.fields.len() * scalar.bytes) as f64 / element.size as f64;
                ("within", table([(measure, format!("{:?}", bound * share.sqrt()))]))
            }
            _ => return refuse(self.line, "this comparison of buffers has the wrong `TOLERANCE`"),
        };
        // A target is one aspect, and Amber compares both.
        for aspect in [""].into_iter().chain(format.ends_with("-stencil8").then_some(".stencil")) {
            let same_as = ("same_as", quoted(&format!("{}{aspect}", other.name)));
            draft.expect(&format!("{}{aspect}", buffer.name), table([same_as, rule.clone()]));
        }
        Ok(())
    }

    fn write_values(
        &self,
        buffer: &Buffer,
        (offset, relation, values): (usize, Option<&str>, &[Number]),
        draft: &mut Draft,
    ) -> Imported<()> {
        let mut placed = Vec::new();
        for (&value, (at, scalar)) in values.iter().zip(buffer.element.places()) {
            if relation == Some("different") && scalar.name() == "f64" && value.as_float() != 0.0 {
                return refuse(self.line, "`NE` on a double, which Amber holds to a margin that a case cannot state");
            }
            // Amber does not round what it expects of a half.
            let text = if scalar.name() == "f16" {
                Some(format!("{:?}", value.as_float()).to_lowercase())
            } else {
                scalar.encode(value).map(|bytes| scalar.text(&bytes))
            };
            match text.filter(|_| (offset + at).is_multiple_of(scalar.bytes)) {
                Some(text) => placed.push(((offset + at) / scalar.bytes, scalar, text)),
                None => return refuse(self.line, "a fraction for an integer, or an offset within a value"),
            }
        }
        let rule = |scalar: Scalar| {
            // Amber uses only the first tolerance for a buffer.
            let within = self
                .tolerances
                .first()
                .copied()
                .or((scalar.name() == "f64" && relation.is_none()).then_some(DOUBLE_TOLERANCE));
            within.map(|it| ("within", it.text())).into_iter().chain(relation.map(|it| ("is", quoted(it))))
        };
        let spread = |run: &[(usize, Scalar, String)], range: std::ops::Range<usize>| {
            let mut texts = vec![quoted("any"); range.len()];
            run.iter().for_each(|(index, _, text)| texts[index - range.start].clone_from(text));
            texts
        };
        if !buffer.is_texture {
            for run in placed.chunk_by(|a, b| a.1 == b.1 && b.0 - a.0 <= 4) {
                let (scalar, range) = (run[0].1, run[0].0..run[run.len() - 1].0 + 1);
                let keys = (scalar != buffer.scalar())
                    .then(|| ("type", quoted(&scalar.name())))
                    .into_iter()
                    .chain([("equals", list(spread(run, range.clone())))]);
                draft.expect(&format!("{}[{range:?}]", buffer.name), table(keys.chain(rule(scalar))));
            }
            return Ok(());
        }
        let (format, channels) = (buffer.format()?, buffer.element.fields.len());
        // Amber reads all of the depths back before the stencils, but takes a second value for a stencil.
        let is_one_depth = format == "depth32float-stencil8" && placed.len() == 1;
        if buffer.size.is_empty() || !(is_one_depth || holds_plain_values(buffer, &format)) {
            return refuse(self.line, format!("an expectation by offset on an image of {format}"));
        }
        for texel in placed.chunk_by(|a, b| a.0 / channels == b.0 / channels) {
            let first = texel[0].0 / channels;
            let coordinates = buffer.size.iter().enumerate().scan(first, |rest, (axis, &side)| {
                let side = if axis + 1 == buffer.size.len() { usize::MAX } else { side.max(1) as usize };
                Some((std::mem::replace(rest, *rest / side) % side).to_string())
            });
            let equals = ("equals", buffer.texel_text(spread(texel, first * channels..(first + 1) * channels)));
            draft.expect(
                &format!("{}[{}]", buffer.name, coordinates.collect::<Vec<_>>().join(", ")),
                table([equals].into_iter().chain(rule(texel[0].1))),
            );
        }
        Ok(())
    }

    fn colour_tables(&self, buffer: &Buffer, colour: &[u8]) -> Imported<Vec<String>> {
        let format = buffer.format()?;
        if format.starts_with("depth") || format.starts_with("stencil") {
            return refuse(self.line, format!("a colour expected of {format}"));
        }
        let channels = channels(&format);
        let tolerance = |channel: usize| {
            *self.tolerances.get(if self.tolerances.len() == 4 { channel } else { 0 }).unwrap_or(&TEXEL_TOLERANCE)
        };
        let wanted = |channel: usize| colour.get(channel).map(|&value| f64::from(value) / 255.0);
        let texel = |text: &dyn Fn(usize) -> Option<String>| {
            let values: Vec<String> =
                (0..channels.len()).map(|channel| text(channel).unwrap_or_else(|| quoted("any"))).collect();
            ("all", if values.len() == 1 { values.concat() } else { list(values) })
        };
        let range = |channel: usize| {
            wanted(channel).and_then(|it| {
                let (low, high) = tolerance(channel).around(it);
                channels[channel].between(low, high)
            })
        };
        if range(0).is_none() {
            let mut tolerances: Vec<Tolerance> = (0..channels.len().min(colour.len())).map(tolerance).collect();
            tolerances.dedup();
            let own = |it: Tolerance| {
                table([
                    texel(&|channel| {
                        wanted(channel).filter(|_| tolerance(channel) == it).map(|value| format!("{value:?}"))
                    }),
                    ("within", it.for_colour().text()),
                ])
            };
            return Ok(tolerances.into_iter().map(own).collect());
        }
        let [least, greatest] = [|it: (i64, i64)| it.0, |it: (i64, i64)| it.1]
            .map(|end| texel(&|channel| range(channel).map(|it| end(it).to_string())));
        Ok(if least == greatest {
            vec![table([least])]
        } else {
            vec![table([least, ("is", quoted("at-least"))]), table([greatest, ("is", quoted("at-most"))])]
        })
    }
}
