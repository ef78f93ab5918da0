//! `//TEST_INPUT` lines: what is bound to a shader's variables.

use shadecheck_runner::Format;
use shadecheck_runner::Scalar;
use shadecheck_runner::format::{Buffer, Form};

use crate::import::draft::{Draft, hexadecimal, plain};
use crate::import::{Imported, refuse};

/// The most words in all of a test's buffers.
const MAX_WORDS: usize = 1 << 22;
/// How far lists and objects may nest.
const MAX_DEPTH: usize = 16;
/// The most bytes in a variable's name, with those of the objects that hold it.
const MAX_NAME: usize = 1 << 14;
const MAX_BUFFERS: usize = 1024;

#[derive(Default)]
pub(super) struct Inputs {
    pub buffers: Vec<Input>,
    /// For the compiler.
    pub args: Vec<String>,
}

#[derive(Default)]
pub(super) struct Input {
    pub line: usize,
    pub variable: String,
    /// Its place in an array of buffers.
    pub element: Option<usize>,
    pub words: Vec<u32>,
    /// Present for a texel buffer.
    pub format: Option<Format>,
    pub is_output: bool,
    counter: Option<u32>,
}

impl Input {
    pub fn name(&self) -> String {
        let parts = self.variable.split('.').map(plain).chain(self.element.map(|index| index.to_string()));
        parts.collect::<Vec<_>>().join("-")
    }

    /// As the buffer `name` in a case.
    pub fn buffer(&self, name: &str, draft: &mut Draft) -> Buffer {
        let bytes: Vec<u8> = self.words.iter().flat_map(|word| word.to_le_bytes()).collect();
        draft.buffer(name, Scalar::U32, &bytes, |bytes| match Scalar::U32.read(bytes, 0) as u32 {
            small @ ..0x1_0000 => small.write(),
            word => hexadecimal(word),
        })
    }
}

impl Inputs {
    pub fn parse<'a>(comments: impl Iterator<Item = (usize, &'a str)>) -> Imported<Self> {
        let mut inputs = Self::default();
        for (line, text) in comments {
            if let Some(rest) = text.strip_prefix("TEST_INPUT").and_then(|rest| rest.trim_start().strip_prefix(':')) {
                let rest = rest.split("//").next().unwrap_or_default().trim_end().trim_end_matches(';');
                inputs.statement(&mut Reader { line, rest })?;
            }
        }
        Ok(inputs)
    }

    /// `ubuffer(...):out, name x`, `set x = out ubuffer(...)`, or a type for the compiler.
    fn statement(&mut self, reader: &mut Reader) -> Imported<()> {
        let types = [
            ("type_conformance", "-conformance"),
            ("type", "-specialize"),
            ("entryPointSpecializationArg", "-specialize"),
        ];
        if let Some((_, option)) = types.into_iter().find(|&(word, _)| reader.accept(word)) {
            self.args.extend([option.to_owned(), reader.rest.split_whitespace().collect()]);
            return Ok(());
        }
        if reader.accept("set") {
            let name = reader.name()?;
            reader.require("=")?;
            self.value(reader, &name, 0)?;
        } else {
            let mut input = self.buffer(reader)?;
            let mut name = None;
            while reader.accept(":") || reader.accept(",") || !reader.peek().is_empty() {
                match reader.next() {
                    "out" => input.is_output = true,
                    "name" => {
                        reader.accept("=");
                        name = Some(reader.name()?);
                    }
                    // slang-test stops reading at what it does not know.
                    _ => reader.rest = "",
                }
            }
            let Some(name) = name else { return refuse(reader.line, "a buffer with no name") };
            self.add(input, &name)?;
        }
        Ok(())
    }

    fn value(&mut self, reader: &mut Reader, name: &str, depth: usize) -> Imported<()> {
        if depth > MAX_DEPTH || name.len() > MAX_NAME {
            return refuse(reader.line, "an input that nests too deeply, or whose name is too long");
        }
        if reader.accept("new") && reader.peek() != "{" {
            reader.next();
        }
        let Some((_, close)) = [("[", "]"), ("{", "}")].into_iter().find(|&(open, _)| reader.accept(open)) else {
            let is_output = reader.accept("out");
            let input = Input { is_output, ..self.buffer(reader)? };
            return self.add(input, name);
        };
        for index in 0.. {
            if reader.accept(close) {
                break;
            }
            let inner = if close == "]" {
                format!("{name}[{index}]")
            } else {
                let member = reader.next();
                if !reader.accept(":") {
                    return refuse(reader.line, format!("the member `{member}`, which is given by position"));
                }
                format!("{name}.{member}")
            };
            self.value(reader, &inner, depth + 1)?;
            reader.accept(",");
        }
        Ok(())
    }

    fn buffer(&self, reader: &mut Reader) -> Imported<Input> {
        let line = reader.line;
        if !reader.accept("ubuffer") && !reader.accept("cbuffer") {
            return refuse(line, format!("the input `{}`", reader.peek()));
        }
        let mut input = Input { line, ..Input::default() };
        let mut stride = 0;
        let mut count = 1;
        reader.require("(")?;
        while !reader.accept(")") {
            match (reader.next(), reader.accept("=")) {
                ("data", true) => {
                    reader.require("[")?;
                    while !reader.accept("]") {
                        input.words.push(reader.word()?);
                        reader.accept(",");
                    }
                }
                ("stride", true) => stride = reader.word()?,
                ("count", true) => count = reader.word()?,
                ("counter", true) => input.counter = Some(reader.word()?),
                ("format", true) => {
                    let name = reader.next();
                    input.format = Form::read(&name.to_lowercase().write()).ok();
                    if input.format.is_none() && name != "Unknown" {
                        return refuse(line, format!("the format `{name}`"));
                    }
                }
                (option, _) => return refuse(line, format!("the buffer option `{option}`")),
            }
            reader.accept(",");
        }
        let length = (u64::from(count) * u64::from(stride)).div_ceil(4).max(input.words.len() as u64);
        let room = MAX_WORDS.saturating_sub(self.buffers.iter().map(|known| known.words.len()).sum());
        if length == 0 {
            return refuse(line, "an empty buffer");
        }
        if length > room as u64 || self.buffers.len() >= MAX_BUFFERS {
            return refuse(line, format!("over {MAX_BUFFERS} buffers, or over {} MiB in them", MAX_WORDS >> 18));
        }
        input.words.resize(length as usize, 0);
        Ok(input)
    }

    fn add(&mut self, input: Input, name: &str) -> Imported<()> {
        let indexed = name.strip_suffix(']').and_then(|rest| rest.rsplit_once('['));
        let (variable, element) = indexed.map_or((name, None), |(variable, index)| (variable, index.parse().ok()));
        if variable.contains('[') {
            return refuse(input.line, format!("`{name}`, which is inside an element of an array"));
        }
        match input.counter {
            None => self.buffers.push(Input { variable: variable.to_owned(), element, ..input }),
            // slangc makes two variables of a buffer that has a counter.
            Some(counter) => self.buffers.extend([
                Input {
                    line: input.line,
                    variable: format!("{variable}.counter"),
                    element,
                    words: vec![counter],
                    ..Input::default()
                },
                Input { variable: format!("{variable}.elements"), element, ..input },
            ]),
        }
        Ok(())
    }
}

/// One line as names, numbers and single marks.
struct Reader<'a> {
    line: usize,
    rest: &'a str,
}

impl<'a> Reader<'a> {
    /// Empty at the end of the line.
    fn peek(&self) -> &'a str {
        let rest = self.rest.trim_start();
        let is_decimal = rest.starts_with(|letter: char| letter.is_ascii_digit()) && !rest.starts_with("0x");
        let mut previous = ' ';
        let length = rest.find(|letter: char| {
            let signs_exponent = is_decimal && "eE".contains(previous) && "+-".contains(letter);
            previous = letter;
            !(letter.is_alphanumeric() || "_.".contains(letter) || signs_exponent)
        });
        &rest[..length.unwrap_or(rest.len()).max(rest.chars().next().map_or(0, char::len_utf8))]
    }

    fn next(&mut self) -> &'a str {
        let token = self.peek();
        self.rest = &self.rest.trim_start()[token.len()..];
        token
    }

    fn accept(&mut self, wanted: &str) -> bool {
        self.peek() == wanted && !self.next().is_empty()
    }

    fn require(&mut self, wanted: &str) -> Imported<()> {
        if self.accept(wanted) { Ok(()) } else { refuse(self.line, format!("`{wanted}` is missing")) }
    }

    /// A variable, with any members and indices.
    fn name(&mut self) -> Imported<String> {
        let mut name = self.next().to_owned();
        if !name.starts_with(|letter: char| letter.is_alphabetic() || letter == '_') {
            return refuse(self.line, format!("`{name}` is not a name"));
        }
        while self.accept("[") {
            name += &format!("[{}]", self.word()?);
            self.require("]")?;
            if self.peek().starts_with('.') {
                return refuse(self.line, format!("a member of `{name}`, which is an element of an array"));
            }
        }
        Ok(name)
    }

    /// The bits of an integer, or of a float if it is written as one.
    fn word(&mut self) -> Imported<u32> {
        let is_negative = self.accept("-");
        let text = self.next();
        let bits = match text.strip_prefix("0x") {
            Some(hex) => u32::from_str_radix(hex, 16).ok(),
            None if text.contains(['.', 'e', 'E']) => {
                let float = text.trim_end_matches('f').parse::<f32>().ok();
                return self.known(text, float.map(|float| if is_negative { -float } else { float }.to_bits()));
            }
            None => text.parse().ok(),
        };
        self.known(text, bits.map(|bits| if is_negative { bits.wrapping_neg() } else { bits }))
    }

    fn known(&self, text: &str, bits: Option<u32>) -> Imported<u32> {
        bits.map_or_else(|| refuse(self.line, format!("the value `{text}`")), Ok)
    }
}
