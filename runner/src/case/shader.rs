//! `shader.NAME`: a source, how to build it, and what to assert of the compiler.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::document::{Kind, Parsed, Value};
use super::path;
use crate::shader::{Language, Stage};
use crate::source::{At, Span};

const KEYS: &[&str] = &[
    "file", "wgsl", "glsl", "hlsl", "slang", "spvasm", "stage", "entry", "compiler", "args", "defines", "include",
    "rejected", "output",
];

#[derive(Clone, Debug)]
pub(crate) struct ShaderSpec {
    pub name: At<String>,
    pub origin: Origin,
    /// Absent for a file that only a compiler from the suite's settings can read.
    pub language: Option<Language>,
    pub stage: Option<Stage>,
    pub entry: Option<At<String>>,
    pub build: Build,
    pub rejected: Option<At<String>>,
    pub outputs: Vec<OutputSpec>,
}

#[derive(Clone, Debug)]
pub(crate) enum Origin {
    File(At<PathBuf>),
    Inline(At<String>),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Build {
    pub compiler: Option<At<String>>,
    pub args: Vec<String>,
    pub defines: BTreeMap<String, String>,
    pub include: Vec<At<PathBuf>>,
}

/// A language that the compiler's output can be shown in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Listing {
    Spvasm,
    Msl,
    Hlsl,
    Glsl,
}

const LISTINGS: &[(&str, Listing)] =
    &[("spvasm", Listing::Spvasm), ("msl", Listing::Msl), ("hlsl", Listing::Hlsl), ("glsl", Listing::Glsl)];

#[derive(Clone, Debug)]
pub(crate) struct OutputSpec {
    pub name: At<String>,
    pub listing: Listing,
    pub contains: Vec<At<String>>,
    pub lacks: Vec<At<String>>,
    pub golden: bool,
}

impl ShaderSpec {
    pub fn parse(name: &At<String>, value: &Value, folder: &Path) -> Parsed<Self> {
        let fields = value.fields(KEYS)?;
        let (origin, extension) = match fields.exactly_one(&KEYS[..6])? {
            ("file", file) => {
                let file = path(file, folder)?;
                let extension = file.value.extension().unwrap_or_default().to_string_lossy().to_lowercase();
                (Origin::File(file), extension)
            }
            (language, text) => (Origin::Inline(text.text()?), language.to_owned()),
        };
        let stage = fields.read("stage", |value| value.named("stage", Stage::ALL, Stage::name))?;
        fields.at_most_one(&["rejected", "output"])?;
        Ok(Self {
            name: name.clone(),
            stage: stage.or_else(|| origin.stage_by_extension()),
            origin,
            language: Language::from_extension(&extension),
            entry: fields.read("entry", Value::text)?,
            build: Build {
                compiler: fields.read("compiler", Value::text)?,
                args: fields.read("args", Value::strings)?.unwrap_or_default(),
                defines: fields.read("defines", defines)?.unwrap_or_default(),
                include: fields.each_item("include", |value| path(value, folder))?,
            },
            rejected: fields.read("rejected", search_text)?,
            outputs: fields.each_entry("output", OutputSpec::parse)?,
        })
    }

    pub fn asserts(&self) -> bool {
        self.rejected.is_some() || !self.outputs.is_empty()
    }
}

impl Origin {
    pub fn span(&self) -> &Span {
        match self {
            Self::File(At { span, .. }) | Self::Inline(At { span, .. }) => span,
        }
    }

    /// Also finds the stage in a name such as `blur.frag.glsl`.
    fn stage_by_extension(&self) -> Option<Stage> {
        let Self::File(file) = self else { return None };
        let name = file.value.file_name()?.to_string_lossy().to_lowercase();
        name.split('.').skip(1).find_map(|part| Stage::ALL.iter().copied().find(|stage| stage.extension() == part))
    }
}

impl OutputSpec {
    fn parse(name: &At<String>, value: &Value) -> Parsed<Self> {
        let key = At { value: Kind::Text(name.value.clone()), span: name.span.clone() };
        let listing = key.choice("output", LISTINGS)?;
        let fields = value.fields(&["contains", "lacks", "golden"])?;
        let output = Self {
            name: name.clone(),
            listing,
            contains: fields.each_item("contains", search_text)?,
            lacks: fields.each_item("lacks", search_text)?,
            golden: fields.read("golden", Value::only_true)?.is_some(),
        };
        if output.contains.is_empty() && output.lacks.is_empty() && !output.golden {
            return Err(name.problem("this asserts nothing; give it `contains`, `lacks` or `golden = true`"));
        }
        Ok(output)
    }
}

/// Text to look for in other text.
pub(super) fn search_text(value: &Value) -> Parsed<At<String>> {
    let text = value.text()?;
    if text.value.trim().is_empty() { Err(value.problem("empty text would match anything")) } else { Ok(text) }
}

pub(super) fn defines(value: &Value) -> Parsed<BTreeMap<String, String>> {
    let define = |(name, value): &(At<String>, Value)| {
        let is_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
        if !name.value.chars().all(is_name) || name.value.chars().next().is_none_or(|first| first.is_ascii_digit()) {
            return Err(name.problem("a macro's name is made of letters, digits and `_`, and starts with no digit"));
        }
        let text = match &value.value {
            Kind::Text(text) | Kind::Float(text) => text.clone(),
            Kind::Integer(number) => number.to_string(),
            // `#if true` is false to a C preprocessor.
            Kind::Bool(flag) => u8::from(*flag).to_string(),
            _ => return Err(value.expected("text, a number or a boolean")),
        };
        Ok((name.value.clone(), text))
    };
    value.entries()?.iter().map(define).collect()
}
