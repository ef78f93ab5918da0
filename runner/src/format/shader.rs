//! `shader.NAME`.

use std::path::PathBuf;

use super::readers::{each, placed, search_text};
use super::{ByName, True, Written};
use crate::base::{At, Value};
use crate::vocabulary::{Listing, Stage};

table! {
    #[derive(Default)]
    pub struct Shader {
        source as flattened: Option<ShaderSource>,
        /// Where the source cannot say it
        stage: Option<Stage>,
        /// The entry point, where there is a choice
        entry: Option<At<String>>,
        build as flattened: Build,
        /// Folders to search for included files
        include: Vec<At<PathBuf>>,
        /// The folders of WESL packages, by name; `package` is the shader's own
        packages: ByName<At<PathBuf>>,
        /// As the pipeline option of wgpu, for WGSL; true by default
        zero_workgroup_memory: Option<At<bool>>,
        /// For a .spv file: why spirv-val refuses it. It is then run without being validated
        allow_invalid: Option<At<String>>,
        /// The shader must fail to compile, with this text in the message
        rejected: Option<At<String>> = placed(search_text),
        /// Assertions on the compiler's output, by its language
        output: Vec<(At<Listing>, Output)>,
        written as flattened: Written,
    }
}

one_of! {
    pub enum ShaderSource {
        /// The source file; its extension gives the language
        file => File(At<PathBuf>),
        /// The source, inline
        wgsl => Wgsl(At<String>),
        /// The source, inline
        wesl => Wesl(At<String>),
        /// The source, inline
        glsl => Glsl(At<String>),
        /// The source, inline
        hlsl => Hlsl(At<String>),
        /// The source, inline
        slang => Slang(At<String>),
        /// The source, inline
        spvasm => Spvasm(At<String>),
    }
}

table! {
    /// What a variant can change of a shader.
    #[derive(Default)]
    pub struct Build {
        /// naga, glslang, slangc, dxc, or a name from shadecheck.toml
        compiler: Option<At<String>>,
        /// More arguments for the compiler
        args: Option<Vec<String>>,
        /// Macros, by name
        defines: ByName<Value>,
    }
}

table! {
    pub struct Output {
        /// Texts that must be there
        contains: Vec<At<String>> = each(placed(search_text)),
        /// Texts that must not
        lacks: Vec<At<String>> = each(placed(search_text)),
        /// Compares it with a golden file
        golden: Option<True>,
    }
}

impl Shader {
    pub fn in_file(path: impl Into<PathBuf>) -> Self {
        Self { source: Some(ShaderSource::File(path.into().into())), ..Self::default() }
    }
}
