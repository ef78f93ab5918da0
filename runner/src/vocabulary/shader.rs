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
            Self::Fragment => format!("pixel [{x}, {y}]"),
        }
    }
}

/// A stage that Vulkan has and wgpu does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum AbsentStage {
    Geometry,
    TessellationControl,
    TessellationEvaluation,
}

impl AbsentStage {
    pub(crate) fn from_extension(extension: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|&stage| AnyStage::Absent(stage).extension() == extension)
    }
}

/// What a shader's `stage` can say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AnyStage {
    Runnable(Stage),
    Absent(AbsentStage),
}

impl AnyStage {
    pub(crate) const COMPUTE: Self = Self::Runnable(Stage::Compute);

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Runnable(stage) => stage.name(),
            Self::Absent(stage) => stage.name(),
        }
    }

    /// The extension of a GLSL file for this stage.
    pub(crate) fn extension(self) -> &'static str {
        match self {
            Self::Runnable(stage) => stage.extension(),
            Self::Absent(AbsentStage::Geometry) => "geom",
            Self::Absent(AbsentStage::TessellationControl) => "tesc",
            Self::Absent(AbsentStage::TessellationEvaluation) => "tese",
        }
    }

    /// Its name in HLSL and Slang.
    pub(crate) fn hlsl_name(self) -> &'static str {
        match self {
            Self::Runnable(Stage::Task) => "amplification",
            Self::Absent(AbsentStage::TessellationControl) => "hull",
            Self::Absent(AbsentStage::TessellationEvaluation) => "domain",
            other => other.name(),
        }
    }
}

impl Stage {
    /// The extension of a GLSL file for this stage.
    pub(crate) fn extension(self) -> &'static str {
        &self.name()[..4]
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
        let names_a_stage =
            Stage::from_extension(extension).is_some() || AbsentStage::from_extension(extension).is_some();
        Self::from_name(extension).or(names_a_stage.then_some(Self::Glsl))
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
