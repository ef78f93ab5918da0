//! Render pipelines and passes.

use wgpu::{LoadOp, Operations, StoreOp, TextureFormat, TextureUsages};

use super::blit::{FULLSCREEN, unconditional_depth};
use super::pipeline::CompiledStage;
use super::{Gpu, Memory, texture};
use crate::case::Drawn;
use crate::plan::{Attribute, ColorAttachment, DepthAttachment, Draw, Extent, RenderState, TextureView};
use crate::vocabulary::{AttributeFormat, Stage};

/// wgpu wants an attachment, so a draw that has none gets a depth buffer that it does not use.
const STAND_IN: TextureFormat = TextureFormat::Depth16Unorm;

/// Absent if wgpu lacks the attribute's format, or cannot read it at this offset and stride.
pub(super) fn format_in_wgpu(&Attribute { format, offset, stride, .. }: &Attribute) -> Option<wgpu::VertexFormat> {
    let AttributeFormat::WebGpu(format) = format else { return None };
    let is_aligned = stride.is_multiple_of(4) && offset.is_multiple_of(format.size().min(4));
    (is_aligned && !(1..offset % 4 + format.size()).contains(&stride)).then_some(format)
}

/// Each attribute has a vertex buffer of its own, bound from here.
fn binding_start(attribute: &Attribute) -> u64 {
    attribute.offset / 4 * 4
}

fn operations<V>(clear: Option<V>) -> Operations<V> {
    Operations { load: clear.map_or(LoadOp::Load, LoadOp::Clear), store: StoreOp::Store }
}

impl Gpu {
    pub(super) fn render_pipeline(
        &self,
        state: &RenderState,
        uv_interpolation: &str,
        stages: &[CompiledStage],
        layout: &wgpu::PipelineLayout,
    ) -> wgpu::RenderPipeline {
        let attribute = |attribute: &Attribute| {
            let (offset, shader_location) = (attribute.offset - binding_start(attribute), attribute.location);
            Vec::from_iter(format_in_wgpu(attribute).map(|format| wgpu::VertexAttribute {
                format,
                offset,
                shader_location,
            }))
        };
        let attributes: Vec<_> = state.attributes.iter().map(attribute).collect();
        let buffers = state.attributes.iter().zip(&attributes);
        let buffers: Vec<_> = buffers
            .map(|(it, attributes)| {
                Some(wgpu::VertexBufferLayout { array_stride: it.stride, step_mode: it.step, attributes })
            })
            .collect();
        let targets = state.targets_by_location();
        let of = |stage| stages.iter().find(|compiled| compiled.stage == stage);
        let fragment = of(Stage::Fragment).map(|compiled| wgpu::FragmentState {
            module: &compiled.module,
            entry_point: Some(compiled.entry),
            compilation_options: compiled.options(),
            targets: &targets,
        });
        let depth_stencil =
            state.depth_stencil.clone().or_else(|| targets.is_empty().then(|| unconditional_depth(STAND_IN, false)));
        let topology = state.topology.in_wgpu().unwrap_or_default();
        let primitive = wgpu::PrimitiveState { topology, ..state.primitive };
        let multisample = wgpu::MultisampleState {
            count: state.samples,
            mask: state.rasterization.sample_mask.into(),
            alpha_to_coverage_enabled: state.rasterization.alpha_to_coverage,
        };
        if let Some(mesh) = of(Stage::Mesh) {
            let task = of(Stage::Task).map(|it| wgpu::TaskState {
                module: &it.module,
                entry_point: Some(it.entry),
                compilation_options: it.options(),
            });
            return self.device.create_mesh_pipeline(&wgpu::MeshPipelineDescriptor {
                label: None,
                layout: Some(layout),
                task,
                mesh: wgpu::MeshState {
                    module: &mesh.module,
                    entry_point: Some(mesh.entry),
                    compilation_options: mesh.options(),
                },
                primitive,
                depth_stencil,
                multisample,
                fragment,
                multiview: None,
                cache: None,
            });
        }

        let supplied;
        let vertex = match of(Stage::Vertex) {
            Some(it) => wgpu::VertexState {
                module: &it.module,
                entry_point: Some(it.entry),
                compilation_options: it.options(),
                buffers: &buffers,
            },
            None => {
                supplied =
                    self.wgsl_module(&FULLSCREEN.replace("@location(0)", &format!("@location(0) {uv_interpolation}")));
                wgpu::VertexState {
                    module: &supplied,
                    entry_point: None,
                    compilation_options: Default::default(),
                    buffers: &[],
                }
            }
        };
        self.device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: None,
            layout: Some(layout),
            vertex,
            primitive,
            depth_stencil,
            multisample,
            fragment,
            multiview_mask: None,
            cache: None,
        })
    }
}

impl Memory<'_> {
    /// `indirect` holds the counts of an indirect draw. `bind` sets the pipeline and its resources.
    pub(super) fn encode_draw(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        draw: &Draw,
        indirect: Option<&wgpu::Buffer>,
        is_warm_up: bool,
        bind: impl FnOnce(&mut wgpu::RenderPass),
    ) {
        let Draw { spec, attachments, .. } = draw;
        let view = |part: &TextureView| texture::view(&self.textures[part.texture.0], part, true);
        let views: Vec<_> =
            attachments.colors.iter().map(|color| (view(&color.view), color.resolve.as_ref().map(view))).collect();
        let colors =
            attachments.colors.iter().zip(&views).map(|(ColorAttachment { view: own, clear, .. }, (view, resolve))| {
                let depth_slice = (own.dimension == wgpu::TextureViewDimension::D3).then_some(own.layers.start);
                let ops = operations(clear.map(|[r, g, b, a]| wgpu::Color { r, g, b, a }));
                Some(wgpu::RenderPassColorAttachment { view, depth_slice, resolve_target: resolve.as_ref(), ops })
            });
        let mut by_location = vec![None; draw.state.targets_by_location().len()];
        draw.state.locations.iter().zip(colors).for_each(|(&location, color)| by_location[location as usize] = color);
        let is_written = !attachments.depth.as_ref().is_some_and(|depth| depth.is_read_only);
        let depth = match &attachments.depth {
            Some(DepthAttachment { view: own, clear_depth, clear_stencil, .. }) => {
                Some((view(own), *clear_depth, clear_stencil.map(u32::from)))
            }
            None => views.is_empty().then(|| {
                let stand_in = self.gpu.scratch_texture(STAND_IN, attachments.size, TextureUsages::RENDER_ATTACHMENT);
                (stand_in.create_view(&Default::default()), Some(1.0), None)
            }),
        };
        let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &by_location,
            depth_stencil_attachment: depth.as_ref().map(|(view, depth, stencil)| {
                wgpu::RenderPassDepthStencilAttachment {
                    view,
                    depth_ops: (is_written && view.texture().format().has_depth_aspect()).then(|| operations(*depth)),
                    stencil_ops: (is_written && view.texture().format().has_stencil_aspect())
                        .then(|| operations(*stencil)),
                }
            }),
            ..Default::default()
        });
        bind(&mut pass);
        if spec.is_nothing {
            return;
        }
        if let Some([x, y, width, height, near, far]) = spec.given.viewport {
            pass.set_viewport(x, y, width, height, near, far);
        }
        let Extent { range, instances, scissor: [x, y, width, height] } = draw.extent(is_warm_up);
        pass.set_scissor_rect(x, y, width, height);
        let [r, g, b, a] = spec.blend_constant;
        pass.set_blend_constant(wgpu::Color { r, g, b, a });
        pass.set_stencil_reference(spec.stencil.as_ref().map_or(0, |stencil| stencil.value.reference.into()));
        for (slot, attribute) in (0..).zip(&draw.state.attributes) {
            pass.set_vertex_buffer(slot, self.buffers[attribute.buffer.0].slice(binding_start(attribute)..));
        }
        if let Some((buffer, format)) = draw.index {
            pass.set_index_buffer(self.buffers[buffer.0].slice(..), format);
        }
        match (&spec.drawn, indirect, draw.index) {
            (&Drawn::Meshes([x, y, z]), ..) => pass.draw_mesh_tasks(x, y, z),
            (Drawn::MeshesIndirect(_), Some(counts), _) => pass.draw_mesh_tasks_indirect(counts, 0),
            (_, Some(counts), Some(_)) => pass.draw_indexed_indirect(counts, 0),
            (_, Some(counts), None) => pass.draw_indirect(counts, 0),
            (_, None, Some(_)) => pass.draw_indexed(range, spec.base_vertex, instances),
            (_, None, None) => pass.draw(range, instances),
        }
    }
}
