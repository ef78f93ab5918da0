//! From a shader's source to code that a device can run, and what that code needs bound.

pub(crate) mod call;
mod compile;
mod conditions;
mod interface;
mod kernel;
mod listing;
mod naga;
pub(crate) mod needs;
mod sources;
mod spirv;
mod stitched;
mod tool;
mod unset_locals;
mod wgsl;

pub(crate) use self::compile::{CalledLibraries, Request, compile};
pub(crate) use self::interface::{
    ArrayLength, Block, BufferKind, Constant, GeometryStage, Image, ImageUse, Interface, MeshOutput, Resource,
    ResourceKind, Sampling, Varying,
};
pub(crate) use self::kernel::{Checked, Code, Kernel, KernelId, Unfit};
pub(crate) use self::listing::{listing, listing_of_module};
pub(crate) use self::naga::{NagaShader, module_from_spirv, naga_stage};
pub(crate) use self::sources::{SourceLine, Sources};
pub(crate) use self::spirv::{
    SpirvShader, broken_rule, disassemble, execution_model, normalize_for_naga, optimize, payload_bytes, validate,
    validate_pass, without_language,
};
pub(crate) use self::tool::Toolbox;
pub use self::tool::{ToolStatus, means_a_crash};

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::base::{Comments, tokens};
use crate::vocabulary::{Language, Stage};

/// A compiled shader.
pub(crate) struct Shader {
    pub name: String,
    pub sources: Sources,
    language: Option<Language>,
    form: Form,
    is_a_caller: bool,
}

enum Form {
    Naga(Rc<NagaShader>),
    Spirv(Rc<SpirvShader>),
}

impl Shader {
    /// For fuzzing. No driver may be given it.
    #[cfg(feature = "fuzzing")]
    pub fn unvalidated(words: &[u32]) -> Result<Self, crate::base::Stop> {
        let sources = Sources::of_file("".as_ref(), None);
        let form = Form::Spirv(Rc::new(SpirvShader::new(words, Default::default())?));
        Ok(Self { name: String::new(), sources, language: None, form, is_a_caller: false })
    }

    /// A check reports only what is a fault in the source language.
    pub fn leave_out_what_is_defined(&self, options: &mut shadecheck_instrument::Options) {
        let is_wgsl = self.language == Some(Language::Wgsl);
        options.follows_wgsl = is_wgsl;
        options.takes_reversed_bounds = is_wgsl || matches!(self.language, Some(Language::Hlsl | Language::Slang));
        options.shifts_are_defined = is_wgsl || self.language == Some(Language::Hlsl);
        options.negative_remainders_are_undefined = matches!(self.language, Some(Language::Glsl | Language::Hlsl));
        options.variables_start_at_zero = self.starts_variables_at_zero();
        if is_wgsl {
            options.checks.remove(&shadecheck_instrument::Check::UndefinedArithmetic);
        }
    }

    pub fn starts_variables_at_zero(&self) -> bool {
        let leaves_memory_unset = matches!(&self.form, Form::Naga(shader) if !shader.zeroes_workgroup_memory);
        (self.language == Some(Language::Wgsl) && !leaves_memory_unset) || self.hides_unset_variables()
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

    /// Whether it has an entry point of `stage`, or its source has one that was not compiled.
    pub fn declares(&self, stage: Stage) -> bool {
        // A compiler that is asked for one entry point leaves the others out of the module.
        let source =
            self.sources.main.as_ref().filter(|_| matches!(self.language, Some(Language::Hlsl | Language::Slang)));
        let code: String =
            source.iter().flat_map(|main| tokens(&main.text, Comments::Flat)).map(|token| token.text).collect();
        !self.entries(stage).is_empty() || code.contains(&format!("[shader(\"{}\")", stage.hlsl_name()))
    }

    /// The entry point that was added to call a function. A compiler may have renamed it.
    pub fn caller_entry(&self) -> String {
        let entries = self.entries(Stage::Compute);
        entries.iter().find(|name| *name == call::ENTRY).or(entries.first()).cloned().unwrap_or_default()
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
