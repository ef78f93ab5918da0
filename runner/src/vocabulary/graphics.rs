//! wgpu's plain descriptions of formats and fixed-function state, which cases use as they are.

use serde::de::DeserializeOwned;
use serde::de::value::StrDeserializer;
pub use wgpu::{
    AddressMode, BlendComponent, BlendFactor, BlendOperation, BlendState, ColorTargetState, ColorWrites,
    CompareFunction, DepthBiasState, DepthStencilState, Face, FilterMode, FrontFace, IndexFormat, PolygonMode,
    PrimitiveState, PrimitiveTopology, SamplerBorderColor, StencilFaceState, StencilOperation, StencilState,
    StorageTextureAccess, TextureComponentSwizzle, TextureFormat, TextureUsages, TextureViewDimension, VertexFormat,
    VertexStepMode,
};

/// How vertices make up primitives. Each has the number of its `VkPrimitiveTopology`.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Topology {
    PointList = 0,
    LineList = 1,
    LineStrip = 2,
    #[default]
    TriangleList = 3,
    TriangleStrip = 4,
    TriangleFan = 5,
    LineListWithAdjacency = 6,
    LineStripWithAdjacency = 7,
    TriangleListWithAdjacency = 8,
    TriangleStripWithAdjacency = 9,
    PatchList = 10,
}

impl Topology {
    /// Whether an index of all ones starts it anew.
    pub fn is_strip(self) -> bool {
        use Topology::{LineStrip, LineStripWithAdjacency, TriangleFan, TriangleStrip, TriangleStripWithAdjacency};
        matches!(self, LineStrip | TriangleStrip | TriangleFan | LineStripWithAdjacency | TriangleStripWithAdjacency)
    }

    /// The vertices that a geometry stage gets of each primitive. A patch has a number of its own.
    pub fn corners(self) -> Option<u32> {
        match self {
            Self::PointList => Some(1),
            Self::LineList | Self::LineStrip => Some(2),
            Self::TriangleList | Self::TriangleStrip | Self::TriangleFan => Some(3),
            Self::LineListWithAdjacency | Self::LineStripWithAdjacency => Some(4),
            Self::TriangleListWithAdjacency | Self::TriangleStripWithAdjacency => Some(6),
            Self::PatchList => None,
        }
    }

    pub(crate) fn has_adjacency(self) -> bool {
        self.corners().is_some_and(|corners| corners > 3)
    }

    pub(crate) fn in_wgpu(self) -> Option<PrimitiveTopology> {
        match self {
            Self::PointList => Some(PrimitiveTopology::PointList),
            Self::LineList => Some(PrimitiveTopology::LineList),
            Self::LineStrip => Some(PrimitiveTopology::LineStrip),
            Self::TriangleList => Some(PrimitiveTopology::TriangleList),
            Self::TriangleStrip => Some(PrimitiveTopology::TriangleStrip),
            _ => None,
        }
    }
}

/// WebGPU's spelling of one of these.
pub fn spelling(value: impl serde::Serialize) -> String {
    serde_json::to_value(value).ok().and_then(|json| json.as_str().map(str::to_owned)).unwrap_or_default()
}

/// What serde answers to a name that it does not know.
#[derive(Debug, Default, derive_more::Display)]
#[display("an unknown name")]
pub(crate) struct Misspelt {
    pub known: &'static [&'static str],
}

impl serde::de::Error for Misspelt {
    fn custom<T>(_message: T) -> Self {
        Self::default()
    }

    fn unknown_variant(_name: &str, known: &'static [&'static str]) -> Self {
        Self { known }
    }
}

impl std::error::Error for Misspelt {}

pub(crate) fn from_spelling<T: DeserializeOwned>(name: &str) -> Result<T, Misspelt> {
    T::deserialize(StrDeserializer::new(name))
}

/// Every name of one of these.
pub(crate) fn spellings<T: DeserializeOwned>() -> &'static [&'static str] {
    from_spelling::<T>("").err().unwrap_or_default().known
}
