//! From a shader's source to code that a device can run, and what that code needs bound.

mod compile;
mod interface;
mod kernel;
mod listing;
mod naga;
pub(crate) mod needs;
mod sources;
mod spirv;
mod tool;

pub(crate) use self::compile::{BUILT_IN_COMPILERS, Request, compile, get_ready};
pub(crate) use self::interface::{
    ArrayLength, Block, BufferKind, Constant, Image, ImageUse, Interface, Resource, ResourceKind, Varying,
};
pub(crate) use self::kernel::{Checked, Code, Kernel, Unfit};
pub(crate) use self::listing::listing;
pub(crate) use self::naga::{NagaShader, module_from_spirv};
pub(crate) use self::needs::Feature;
pub(crate) use self::sources::{SourceLine, Sources};
pub(crate) use self::spirv::{SpirvShader, optimize, validate, validate_pass, without_language};
pub use self::tool::{Tool, ToolStatus};
pub(crate) use self::tool::{Toolbox, dotted_numbers};

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Stage {
    Compute,
    Vertex,
    Fragment,
}

impl Stage {
    pub const ALL: &[Self] = &[Self::Compute, Self::Vertex, Self::Fragment];

    pub fn name(self) -> &'static str {
        ["compute", "vertex", "fragment"][self as usize]
    }

    /// The extension of a GLSL file for this stage.
    pub fn extension(self) -> &'static str {
        &self.name()[..4]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Language {
    Wgsl,
    Glsl,
    Hlsl,
    Slang,
    Spvasm,
    Spv,
}

impl Language {
    pub const ALL: &[Self] = &[Self::Wgsl, Self::Glsl, Self::Hlsl, Self::Slang, Self::Spvasm, Self::Spv];

    pub fn extension(self) -> &'static str {
        ["wgsl", "glsl", "hlsl", "slang", "spvasm", "spv"][self as usize]
    }

    pub fn from_extension(extension: &str) -> Option<Self> {
        let is_stage = Stage::ALL.iter().any(|stage| stage.extension() == extension);
        Self::ALL.iter().copied().find(|it| it.extension() == extension).or(is_stage.then_some(Self::Glsl))
    }
}

/// What `spirv-opt` does to a module. One setting holds for all its entry points.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Optimize {
    /// It is not run.
    #[default]
    None,
    /// `spirv-opt -O`.
    Performance,
    /// `spirv-opt -Os`.
    Size,
}

impl Optimize {
    /// Every level.
    pub const ALL: &[Self] = &[Self::None, Self::Performance, Self::Size];

    /// The name used in cases, options and results.
    pub fn name(self) -> &'static str {
        ["none", "performance", "size"][self as usize]
    }
}

/// A compiled shader.
pub(crate) struct Shader {
    pub name: String,
    pub sources: Sources,
    language: Option<Language>,
    form: Form,
}

enum Form {
    Naga(Rc<NagaShader>),
    Spirv(Rc<SpirvShader>),
}

impl Shader {
    /// For fuzzing. No driver may be given it.
    pub fn unvalidated(words: &[u32]) -> Result<Self, crate::verdict::Stop> {
        let (sources, form) =
            (Sources::of_file("".as_ref(), None), Form::Spirv(Rc::new(SpirvShader::new(words, Default::default())?)));
        Ok(Self { name: String::new(), sources, language: None, form })
    }

    /// A check reports only what is a fault in the source language.
    pub fn leave_out_what_is_defined(&self, options: &mut shadecheck_instrument::Options) {
        let is_wgsl = self.language == Some(Language::Wgsl);
        options.shifts_are_defined = is_wgsl || self.language == Some(Language::Hlsl);
        options.variables_start_at_zero = is_wgsl || self.hides_unset_variables();
        if is_wgsl {
            options.checks.remove(&shadecheck_instrument::Check::UndefinedArithmetic);
        }
    }

    pub fn is_nagas(&self) -> bool {
        matches!(self.form, Form::Naga(_))
    }

    pub fn hides_unset_variables(&self) -> bool {
        matches!(&self.form, Form::Naga(shader) if !shader.is_wgsl)
    }

    /// The names of the entry points of `stage`.
    pub fn entries(&self, stage: Stage) -> Vec<String> {
        match &self.form {
            Form::Naga(shader) => shader.entries(stage),
            Form::Spirv(shader) => shader.entries(stage),
        }
    }

    /// By id, the constants that size its cooperative matrices.
    pub fn sizing_constants(&self) -> BTreeMap<u32, needs::MatrixSize> {
        match &self.form {
            Form::Naga(_) => BTreeMap::new(),
            Form::Spirv(shader) => needs::sizing_constants(shader.plain()),
        }
    }

    /// The overrides or specialization constants.
    pub fn constants(&self) -> Vec<Constant> {
        match &self.form {
            Form::Naga(shader) => shader.constants(),
            Form::Spirv(shader) => shader.constants(),
        }
    }
}
