//! What a case can say of a shader and of how it is built.
#![allow(missing_docs)]

use serde::{Deserialize, Serialize};

use crate::base::Named;

pub(crate) const BUILT_IN_COMPILERS: &[&str] = &["naga", "glslang", "slangc", "dxc"];

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Stage {
    Compute,
    Vertex,
    TessellationControl,
    TessellationEvaluation,
    Geometry,
    Task,
    Mesh,
    Fragment,
}

impl Stage {
    /// One of its invocations, in words.
    pub(crate) fn invocation_name(self, [x, y, z]: [u32; 3]) -> String {
        match self {
            Self::Compute => format!("invocation [{x}, {y}, {z}]"),
            Self::Task | Self::Mesh => format!("{} invocation [{x}, {y}, {z}]", self.name()),
            Self::Vertex => format!("vertex {x} of instance {y}"),
            Self::TessellationControl => format!("invocation {x} of patch {y}"),
            Self::TessellationEvaluation => format!("a vertex of patch {y}"),
            Self::Geometry => format!("invocation {x} of primitive {y}"),
            Self::Fragment => format!("pixel [{x}, {y}]"),
        }
    }

    /// The extension of a GLSL file for this stage.
    pub(crate) fn extension(self) -> &'static str {
        match self {
            Self::TessellationControl => "tesc",
            Self::TessellationEvaluation => "tese",
            other => &other.name()[..4],
        }
    }

    /// Its name in HLSL and Slang.
    pub(crate) fn hlsl_name(self) -> &'static str {
        match self {
            Self::Task => "amplification",
            Self::TessellationControl => "hull",
            Self::TessellationEvaluation => "domain",
            other => other.name(),
        }
    }

    pub(crate) fn is_in_wgpu(self) -> bool {
        !matches!(self, Self::TessellationControl | Self::TessellationEvaluation | Self::Geometry)
    }

    pub(crate) fn has_workgroups(self) -> bool {
        matches!(self, Self::Compute | Self::Task | Self::Mesh)
    }

    pub(crate) fn from_extension(extension: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|stage| stage.extension() == extension)
    }
}

/// Its name is the extension of its files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Language {
    Wgsl,
    Wesl,
    Glsl,
    Hlsl,
    Slang,
    Spvasm,
    Spv,
}

impl Language {
    pub fn from_extension(extension: &str) -> Option<Self> {
        Self::from_name(extension).or(Stage::from_extension(extension).map(|_| Self::Glsl))
    }
}

/// What the last command of a compiler in `shadecheck.toml` writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum CompilerOutput {
    #[default]
    Spv,
    Wgsl,
}

/// A language that a compiler's output can be shown in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Listing {
    Spvasm,
    Msl,
    Hlsl,
    Glsl,
}

/// What `spirv-opt` does to a module. One setting holds for all its entry points.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr, strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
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
    /// What `spirv-opt` is given, if it is run.
    pub fn flag(self) -> Option<&'static str> {
        match self {
            Self::None => None,
            Self::Performance => Some("-O"),
            Self::Size => Some("-Os"),
        }
    }
}

/// A program that shadecheck knows how to call. Its name is also its key in `shadecheck.toml`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Tool {
    Glslang,
    Slangc,
    Dxc,
    SpirvAs,
    SpirvDis,
    SpirvOpt,
    SpirvVal,
    SpirvReduce,
}
