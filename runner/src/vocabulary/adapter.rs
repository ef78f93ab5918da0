//! Devices, named the same way on every backend.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A graphics API that wgpu can drive.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Backend {
    #[default]
    Vulkan,
    Metal,
    Dx12,
    Gl,
}

/// A device and its driver.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Adapter {
    /// The device's name, as its driver gives it.
    pub name: String,
    /// The API that it is driven through.
    pub backend: Backend,
    /// In lower case, and the same on every backend: `llvmpipe`, `swiftshader`, `nvidia`, `radv`.
    pub driver: String,
    /// Dotted integers, or empty when the driver does not say.
    pub version: String,
    /// In lower case, or the vendor's id in hexadecimal.
    #[serde(default)]
    pub vendor: String,
    /// The driver's own description of itself.
    #[serde(default)]
    pub details: String,
    /// The Vulkan driver's file, where the process that opened the device could tell.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub library: String,
}

impl fmt::Display for Adapter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let backend = match self.backend {
            Backend::Vulkan => "Vulkan",
            Backend::Metal => "Metal",
            Backend::Dx12 => "DX12",
            Backend::Gl => "OpenGL",
        };
        write!(f, "{}, {backend}", self.name)?;
        if self.details.is_empty() { Ok(()) } else { write!(f, ", {}", self.details) }
    }
}
