//! `shader.NAME`: a source, how to build it, and what to assert of the compiler.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::base::{At, Kind, Parsed, Span, Value};
use crate::format::{self, ByName, Output, ShaderSource, keys};
use crate::vocabulary::{Language, Stage};

#[derive(Clone, Debug)]
pub(crate) struct ShaderSpec {
    pub name: At<String>,
    pub origin: Origin,
    /// Absent for a file that only a compiler from the suite's settings can read.
    pub language: Option<Language>,
    pub stage: Option<Stage>,
    pub build: Build,
    /// The shader's own keys, for those that no field above stands for.
    pub given: format::Shader,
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
    pub packages: ByName<At<PathBuf>>,
    pub zero_workgroup_memory: Option<At<bool>>,
    /// The macros that were given as booleans.
    booleans: BTreeSet<String>,
}

impl ShaderSpec {
    pub fn new(name: At<String>, table: format::Shader) -> Parsed<Self> {
        let format::Shader {
            source,
            stage,
            entry: _,
            build: own,
            include,
            packages,
            zero_workgroup_memory,
            allow_invalid,
            rejected,
            output,
            written,
        } = table.clone();
        let (origin, language) = Origin::of(written.needs(source)?);
        written.at_most_one(&keys![rejected, output])?;
        written.at_most_one(&keys![rejected, allow_invalid])?;
        if let Some(reason) = allow_invalid.as_ref().filter(|_| language != Some(Language::Spv)) {
            return Err(reason.problem("`allow_invalid` is for a .spv file"));
        }
        let is_empty =
            |output: &Output| output.contains.is_empty() && output.lacks.is_empty() && output.golden.is_none();
        if let Some((listing, _)) = output.iter().find(|(_, assertions)| is_empty(assertions)) {
            return Err(listing.problem("this asserts nothing; give it `contains`, `lacks` or `golden = true`"));
        }
        let mut build = Build { include, packages, zero_workgroup_memory, ..Build::default() };
        build.amend(own)?;
        let stage = stage.or_else(|| origin.stage_by_extension());
        Ok(Self { name, origin, language, stage, build, given: table })
    }

    pub fn entry_name(&self) -> Option<&str> {
        self.given.entry.as_ref().map(|entry| &*entry.value)
    }

    pub fn asserts(&self) -> bool {
        self.given.rejected.is_some() || !self.given.output.is_empty()
    }
}

impl Origin {
    fn of(source: ShaderSource) -> (Self, Option<Language>) {
        let inline = |text, language| (Self::Inline(text), Some(language));
        match source {
            ShaderSource::File(file) => {
                let extension = file.value.extension().unwrap_or_default().to_string_lossy().to_lowercase();
                (Self::File(file), Language::from_extension(&extension))
            }
            ShaderSource::Wgsl(text) => inline(text, Language::Wgsl),
            ShaderSource::Wesl(text) => inline(text, Language::Wesl),
            ShaderSource::Glsl(text) => inline(text, Language::Glsl),
            ShaderSource::Hlsl(text) => inline(text, Language::Hlsl),
            ShaderSource::Slang(text) => inline(text, Language::Slang),
            ShaderSource::Spvasm(text) => inline(text, Language::Spvasm),
        }
    }

    pub fn span(&self) -> &Span {
        match self {
            Self::File(At { span, .. }) | Self::Inline(At { span, .. }) => span,
        }
    }

    /// Also finds the stage in a name such as `blur.frag.glsl`. But `terrain.mesh.wgsl` need not be a mesh stage.
    fn stage_by_extension(&self) -> Option<Stage> {
        let Self::File(file) = self else { return None };
        let name = file.value.file_name()?.to_string_lossy().to_lowercase();
        let mut anywhere = name.split('.').skip(1).filter_map(Stage::from_extension);
        let (_, last) = name.rsplit_once('.')?;
        let is_telling =
            |stage: &Stage| !matches!(stage, Stage::Task | Stage::Mesh) && (stage.is_in_wgpu() || last == "glsl");
        anywhere.find(is_telling).or(Stage::from_extension(last))
    }
}

impl Build {
    /// With booleans as WGSL has them, which takes no number for one.
    pub fn wgsl_defines(&self) -> impl Iterator<Item = (&str, &str)> {
        self.defines.iter().map(|(name, value)| match &**value {
            "0" if self.booleans.contains(name) => (&**name, "false"),
            "1" if self.booleans.contains(name) => (&**name, "true"),
            value => (&**name, value),
        })
    }

    /// Macros are added, and the rest is replaced where it is given.
    pub(super) fn amend(&mut self, table: format::Build) -> Parsed<()> {
        let format::Build { compiler, args, defines } = table;
        self.compiler = compiler.or(self.compiler.take());
        self.args = args.unwrap_or(std::mem::take(&mut self.args));
        for (name, value) in defines {
            let text = definition(&name, &value)?;
            if value.boolean().is_ok() {
                self.booleans.insert(name.value.clone());
            } else {
                self.booleans.remove(&name.value);
            }
            self.defines.insert(name.value, text);
        }
        Ok(())
    }
}

fn definition(name: &At<String>, value: &Value) -> Parsed<String> {
    let is_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    if !name.value.chars().all(is_name) || name.value.chars().next().is_none_or(|first| first.is_ascii_digit()) {
        return Err(name.problem("a macro's name is made of letters, digits and `_`, and starts with no digit"));
    }
    match &value.value {
        Kind::Text(text) | Kind::Float(text) => Ok(text.clone()),
        Kind::Integer(number) => Ok(number.to_string()),
        // `#if true` is false to a C preprocessor.
        Kind::Bool(flag) => Ok(u8::from(*flag).to_string()),
        Kind::List(_) | Kind::Table(_) => Err(value.expected("text, a number or a boolean")),
    }
}
