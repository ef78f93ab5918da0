//! wgpu's type for each binding of a plan.

use wgpu::{BindingType, BufferBindingType, SamplerBindingType, TextureFormatFeatureFlags, TextureSampleType};

use super::Gpu;
use crate::data::NumberKind;
use crate::plan::{Binding, BindingKind, Item, Resources};
use crate::shader::BufferKind;

pub(super) fn buffer_type(kind: BufferKind) -> BindingType {
    let ty = match kind {
        BufferKind::Uniform => BufferBindingType::Uniform,
        kind => BufferBindingType::Storage { read_only: kind == BufferKind::ReadOnly },
    };
    BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None }
}

impl Gpu {
    /// None for what only a native step can bind.
    pub(super) fn binding_type(&self, binding: &Binding, resources: &Resources) -> Option<BindingType> {
        Some(match binding.kind {
            BindingKind::TexelBuffer { .. } | BindingKind::InputAttachment { .. } => return None,
            BindingKind::Buffer(kind) => buffer_type(kind),
            BindingKind::Texture { numbers, is_depth, dimension, is_multisampled } => {
                let sample_type = match numbers {
                    _ if is_depth => TextureSampleType::Depth,
                    NumberKind::Float => TextureSampleType::Float { filterable: self.can_filter(binding, resources) },
                    NumberKind::Signed => TextureSampleType::Sint,
                    NumberKind::Unsigned => TextureSampleType::Uint,
                };
                BindingType::Texture { sample_type, view_dimension: dimension, multisampled: is_multisampled }
            }
            BindingKind::StorageTexture { access, format, dimension } => {
                BindingType::StorageTexture { access, format: format.in_wgpu(), view_dimension: dimension }
            }
            BindingKind::Sampler { compares: true } => BindingType::Sampler(SamplerBindingType::Comparison),
            BindingKind::Sampler { .. } if binding.filters() => BindingType::Sampler(SamplerBindingType::Filtering),
            BindingKind::Sampler { .. } => BindingType::Sampler(SamplerBindingType::NonFiltering),
            BindingKind::Scene { returns_vertices } => {
                BindingType::AccelerationStructure { vertex_return: returns_vertices }
            }
        })
    }

    fn can_filter(&self, binding: &Binding, resources: &Resources) -> bool {
        binding.items.iter().all(|item| {
            let Item::Texture(view) = item else { return true };
            let texture = &resources.textures[view.texture.0];
            let format = view.format;
            texture.samples == 1
                && !format.has_depth_aspect()
                && self.format_features(format).flags.contains(TextureFormatFeatureFlags::FILTERABLE)
        })
    }
}
