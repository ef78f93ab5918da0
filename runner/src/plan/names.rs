//! From the names of a case's resources to their positions.

use crate::base::{At, Named, Parsed};
use crate::case::{Case, Sampler};

/// A buffer's position in its case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct BufferId(pub usize);

/// A texture's position in its case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TextureId(pub usize);

/// A buffer or a texture, by its position in the case.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum ResourceId {
    Buffer(usize),
    Texture(usize),
}

/// The kinds of resource that a case declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Class {
    Buffer,
    Texture,
    Sampler,
    Scene,
}

impl Class {
    pub fn names(self, case: &Case) -> Vec<&At<String>> {
        match self {
            Self::Buffer => case.buffers.iter().map(|spec| &spec.name).collect(),
            Self::Texture => case.textures.iter().map(|spec| &spec.name).collect(),
            Self::Sampler => case.samplers.iter().map(|(name, _)| name).collect(),
            Self::Scene => case.scenes.iter().map(|(name, _)| name).collect(),
        }
    }

    pub fn position(self, case: &Case, name: &str) -> Option<usize> {
        self.names(case).iter().position(|known| known.value == name)
    }

    pub fn find(self, case: &Case, name: &At<String>) -> Parsed<usize> {
        self.position(case, &name.value).ok_or_else(|| match Self::of(case, &name.value) {
            Some(other) => {
                name.problem(format!("`{}` is a {}, where a {} is needed", name.value, other.name(), self.name()))
            }
            None => name.unknown(self.name(), self.names(case).iter().map(|known| &known.value)),
        })
    }

    pub fn of(case: &Case, name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|class| class.position(case, name).is_some())
    }
}

impl BufferId {
    pub(super) fn named(case: &Case, name: &At<String>) -> Parsed<Self> {
        Class::Buffer.find(case, name).map(Self)
    }
}

impl TextureId {
    pub(super) fn named(case: &Case, name: &At<String>) -> Parsed<Self> {
        Class::Texture.find(case, name).map(Self)
    }
}

pub(super) fn sampler_named(case: &Case, name: &At<String>) -> Parsed<Sampler> {
    Ok(case.samplers[Class::Sampler.find(case, name)?].1)
}
