//! Copies that are made by drawing. A depth travels as the bits of a float in an `r32uint`.

use wgpu::{LoadOp, Operations, StoreOp, TextureFormat};

use super::Gpu;
use crate::data::{NumberKind, TexelForm};

/// One triangle over the whole target, with `uv` running from (0, 0) at the top left.
pub(super) const FULLSCREEN: &str = "
struct Corner { @builtin(position) position: vec4f, @location(0) uv: vec2f }
@vertex fn fullscreen(@builtin(vertex_index) index: u32) -> Corner {
    let uv = vec2f(f32(index & 2u), f32((index & 1u) * 2u));
    return Corner(vec4f(uv.x * 2.0 - 1.0, 1.0 - uv.y * 2.0, 0.0, 1.0), uv);
}";

/// Two views of one size, each of one level and one layer.
pub(super) struct Blit<'a> {
    pub from: &'a wgpu::TextureView,
    pub to: &'a wgpu::TextureView,
    /// What a stencil in `to` is cleared to.
    pub stencil: u8,
}

impl Gpu {
    pub(super) fn resolve(&self, blit: &Blit) -> wgpu::CommandEncoder {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let ops = Operations { load: LoadOp::Load, store: StoreOp::Store };
        let color =
            wgpu::RenderPassColorAttachment { view: blit.from, depth_slice: None, resolve_target: Some(blit.to), ops };
        encoder
            .begin_render_pass(&wgpu::RenderPassDescriptor { color_attachments: &[Some(color)], ..Default::default() });
        encoder
    }

    /// Writes the first sample of each texel of `from` to every sample of `to`.
    pub(super) fn blit(&self, blit: &Blit) -> wgpu::CommandEncoder {
        let from = blit.from.texture();
        let to = blit.to.texture();
        let format = to.format();
        let reads_depth = from.format().has_depth_aspect() && format != TextureFormat::R8Uint;
        let kind = if reads_depth {
            NumberKind::Float
        } else if format.has_color_aspect() {
            TexelForm::of(format).kind()
        } else {
            NumberKind::Unsigned
        };
        let (scalar, sample_type) = match kind {
            NumberKind::Float => ("f32", wgpu::TextureSampleType::Float { filterable: false }),
            NumberKind::Signed => ("i32", wgpu::TextureSampleType::Sint),
            NumberKind::Unsigned => ("u32", wgpu::TextureSampleType::Uint),
        };
        let (result, value) = match format {
            _ if reads_depth => ("@location(0) u32".to_owned(), "bitcast<u32>(texel.x)"),
            _ if format.has_depth_aspect() => ("@builtin(frag_depth) f32".to_owned(), "bitcast<f32>(texel.x)"),
            _ => (format!("@location(0) vec4<{scalar}>"), "texel"),
        };
        let multisampled = from.sample_count() > 1;
        let source = format!(
            "{FULLSCREEN} @group(0) @binding(0) var source: texture_{}2d<{scalar}>;
             @fragment fn copy(@builtin(position) at: vec4f) -> {result} {{ let texel = textureLoad(source, vec2u(at.xy), 0); return {value}; }}",
            if multisampled { "multisampled_" } else { "" },
        );
        let ty =
            wgpu::BindingType::Texture { sample_type, view_dimension: wgpu::TextureViewDimension::D2, multisampled };
        let entry =
            wgpu::BindGroupLayoutEntry { binding: 0, visibility: wgpu::ShaderStages::FRAGMENT, ty, count: None };
        let layout =
            self.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &[entry] });
        let entries = [wgpu::BindGroupEntry { binding: 0, resource: wgpu::BindingResource::TextureView(blit.from) }];
        let group = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &layout,
            entries: &entries,
        });

        let color = wgpu::RenderPassColorAttachment {
            view: blit.to,
            depth_slice: None,
            resolve_target: None,
            ops: Operations::default(),
        };
        let colors: Vec<_> = format.has_color_aspect().then_some(Some(color)).into_iter().collect();
        let depth_stencil_attachment =
            format.is_depth_stencil_format().then(|| wgpu::RenderPassDepthStencilAttachment {
                view: blit.to,
                depth_ops: format.has_depth_aspect().then(Operations::default),
                stencil_ops: format
                    .has_stencil_aspect()
                    .then_some(Operations { load: LoadOp::Clear(blit.stencil.into()), store: StoreOp::Store }),
            });
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &colors,
            depth_stencil_attachment,
            ..Default::default()
        });
        if format != TextureFormat::Stencil8 {
            pass.set_pipeline(&self.blit_pipeline(&source, &layout, to));
            pass.set_bind_group(0, &group, &[]);
            pass.draw(0..3, 0..1);
        }
        drop(pass);
        encoder
    }

    fn blit_pipeline(&self, source: &str, group: &wgpu::BindGroupLayout, to: &wgpu::Texture) -> wgpu::RenderPipeline {
        let module = self.wgsl_module(source);
        let format = to.format();
        let layout =
            wgpu::PipelineLayoutDescriptor { label: None, bind_group_layouts: &[Some(group)], immediate_size: 0 };
        let targets: Vec<_> = format.has_color_aspect().then(|| Some(format.into())).into_iter().collect();
        self.device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: None,
            layout: Some(&self.device.create_pipeline_layout(&layout)),
            vertex: wgpu::VertexState {
                module: &module,
                entry_point: None,
                compilation_options: Default::default(),
                buffers: &[],
            },
            primitive: Default::default(),
            depth_stencil: format.has_depth_aspect().then(|| unconditional_depth(format, true)),
            multisample: wgpu::MultisampleState { count: to.sample_count(), ..Default::default() },
            fragment: Some(wgpu::FragmentState {
                module: &module,
                entry_point: None,
                compilation_options: Default::default(),
                targets: &targets,
            }),
            multiview_mask: None,
            cache: None,
        })
    }
}

pub(super) fn unconditional_depth(format: TextureFormat, writes: bool) -> wgpu::DepthStencilState {
    wgpu::DepthStencilState {
        format,
        depth_write_enabled: Some(writes),
        depth_compare: Some(wgpu::CompareFunction::Always),
        stencil: Default::default(),
        bias: Default::default(),
    }
}
