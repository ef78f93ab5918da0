//! An entry of a step's `bind`, or an attachment.

use std::ops::Range;

use crate::base::At;
use crate::format::{Bind, BufferRange, SampledView, View};
use crate::vocabulary::Format;
use crate::vocabulary::graphics::TextureComponentSwizzle;

/// What one descriptor refers to.
#[derive(Clone, Debug, Default)]
pub(crate) struct BindSpec {
    pub resource: At<String>,
    pub offset: u64,
    pub size: Option<u64>,
    pub mip: Option<Range<u32>>,
    pub layer: Option<Range<u32>>,
    /// Of a texel buffer, or of a view that differs from its texture.
    pub format: Option<Format>,
    pub swizzle: Option<TextureComponentSwizzle>,
    /// For a combined image sampler.
    pub sampler: Option<At<String>>,
}

impl BindSpec {
    pub fn whole(resource: At<String>) -> Self {
        Self { resource, ..Self::default() }
    }
}

impl From<View> for BindSpec {
    fn from(View { texture, mip, layer, format }: View) -> Self {
        Self { mip, layer, format, ..Self::whole(texture) }
    }
}

impl From<Bind> for BindSpec {
    fn from(bind: Bind) -> Self {
        match bind {
            Bind::Whole(name) => Self::whole(name),
            Bind::Range(BufferRange { buffer, offset, size, format }) => {
                Self { offset: offset.unwrap_or(0), size, format, ..Self::whole(buffer) }
            }
            Bind::View(SampledView { view, sampler, swizzle }) => Self { sampler, swizzle, ..view.into() },
        }
    }
}
