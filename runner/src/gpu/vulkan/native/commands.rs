//! Recording a native step. It starts and ends with a full barrier, and leaves each texture in the layout that wgpu
//! last gave it, so wgpu need know nothing of what happens between.

use std::collections::BTreeMap;
use std::sync::Arc;

use ash::vk;
use wgpu::hal::api::Vulkan;
use wgpu::hal::vulkan::conv;
use wgpu::{TextureUsages, TextureUses};

use super::descriptors::SetWriter;
use super::handles::{Handles, aspects, buffer_handle};
use super::image_layouts::image_layouts;
use super::pipeline::NativePipeline;
use super::program::{Descriptors, NativeProgram};
use super::render_pass::{Pass, attached};
use crate::case::Drawn;
use crate::gpu::vulkan::raw_device::{Objects, RawDevice};
use crate::gpu::vulkan::texel_copies::locate;
use crate::plan::{Action, Copying, Draw, Extent, PlannedStep, TexelBox};
use crate::vocabulary::graphics::FilterMode;

pub(in crate::gpu) struct NativeWork<'a> {
    pub step: &'a PlannedStep<'a>,
    pub program: &'a NativeProgram,
    /// Absent for a step that runs no shader.
    pub pipeline: Option<&'a NativePipeline>,
    pub bound: &'a [Descriptors],
    pub push: &'a [u8],
    pub handles: Handles<'a>,
    pub is_warm_up: bool,
}

struct Recorder<'a> {
    work: &'a NativeWork<'a>,
    raw: &'a RawDevice,
    commands: vk::CommandBuffer,
    image_layouts: BTreeMap<usize, vk::ImageLayout>,
    objects: Objects,
}

/// Adds to `before` what wgpu has to do first, and gives the step's own commands and what they refer to.
/// That must be kept until the device has finished them.
pub(in crate::gpu) fn record(
    raw: &Arc<RawDevice>,
    work: &NativeWork,
    before: &mut wgpu::CommandEncoder,
) -> Result<(wgpu::CommandEncoder, Objects), String> {
    let image_layouts = image_layouts(work.step);
    let textures = image_layouts.keys().map(|&position| &work.handles.textures[position]);
    let transitions =
        textures.map(|texture| wgpu::TextureTransition { texture, selector: None, state: resting_state(texture) });
    before.transition_resources(std::iter::empty(), transitions);
    // An encoder takes either wgpu's commands or raw ones.
    let mut own = raw.owner.create_command_encoder(&Default::default());
    // SAFETY: the command buffer is only added to. The plan and the admission have checked what goes into it.
    let objects = unsafe {
        own.as_hal_mut::<Vulkan, _, _>(|encoder| {
            let commands = encoder.ok_or("wgpu has no command buffer")?.raw_handle();
            let mut recorder = Recorder { work, raw, commands, image_layouts, objects: Objects::new(raw) };
            recorder.step().map(|()| recorder.objects)
        })
    }?;
    Ok((own, objects))
}

fn rectangle([x, y, width, height]: [u32; 4]) -> vk::Rect2D {
    vk::Rect2D {
        offset: vk::Offset2D { x: x.cast_signed(), y: y.cast_signed() },
        extent: vk::Extent2D { width, height },
    }
}

/// Each texture has one of these two uses, for being read back.
fn resting_state(texture: &wgpu::Texture) -> TextureUses {
    if texture.usage().contains(TextureUsages::COPY_SRC) { TextureUses::COPY_SRC } else { TextureUses::RESOURCE }
}

// SAFETY, of each block here: `commands` is being recorded, and all that it names outlives its execution.
impl Recorder<'_> {
    fn step(&mut self) -> Result<(), String> {
        self.barrier(|resting, own| (resting, own))?;
        let (device, commands, work) = (&self.raw.device, self.commands, self.work);
        if work.program.render.is_none() {
            self.bind()?;
        }
        match (&work.step.action, &work.program.render) {
            (_, None) if work.is_warm_up => unsafe { device.cmd_dispatch(commands, 0, 0, 0) },
            (&Action::Dispatch([x, y, z]), _) => unsafe { device.cmd_dispatch(commands, x, y, z) },
            (Action::DispatchIndirect, _) => unsafe {
                device.cmd_dispatch_indirect(commands, buffer_handle(work.handles.indirect)?, 0)
            },
            (Action::Draw(draw), Some((_, pass))) => self.render(draw, pass)?,
            (&Action::Copy(Copying::Blit(ends, filter)), _) => self.blit(ends, filter)?,
            _ => return Err("this step has no native form".to_owned()),
        }
        self.barrier(|resting, own| (own, resting))
    }

    /// `layouts` gives a texture's old and new layout, from the one that wgpu knows and the step's.
    fn barrier(
        &self,
        layouts: fn(vk::ImageLayout, vk::ImageLayout) -> (vk::ImageLayout, vk::ImageLayout),
    ) -> Result<(), String> {
        let (writes, anything) =
            (vk::AccessFlags::MEMORY_WRITE, vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE);
        let transition = |(&position, &own): (&usize, &vk::ImageLayout)| {
            let texture = &self.work.handles.textures[position];
            let (old, new) = layouts(conv::derive_image_layout(resting_state(texture), texture.format()), own);
            let whole = vk::ImageSubresourceRange::default()
                .aspect_mask(aspects(texture.format()))
                .level_count(vk::REMAINING_MIP_LEVELS)
                .layer_count(vk::REMAINING_ARRAY_LAYERS);
            Ok(vk::ImageMemoryBarrier::default()
                .image(self.work.handles.image(position)?)
                .subresource_range(whole)
                .old_layout(old)
                .new_layout(new)
                .src_access_mask(writes)
                .dst_access_mask(anything)
                .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
                .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED))
        };
        let images = self.image_layouts.iter().map(transition).collect::<Result<Vec<_>, String>>()?;
        let memory = [vk::MemoryBarrier::default().src_access_mask(writes).dst_access_mask(anything)];
        let all = vk::PipelineStageFlags::ALL_COMMANDS;
        unsafe {
            self.raw.device.cmd_pipeline_barrier(self.commands, all, all, Default::default(), &memory, &[], &images)
        };
        Ok(())
    }

    fn bind(&mut self) -> Result<(), String> {
        let Some(pipeline) = self.work.pipeline else { return Ok(()) };
        let (device, NativeWork { program, bound, push, handles, .. }) = (&self.raw.device, self.work);
        let mut writer = SetWriter { handles, image_layouts: &self.image_layouts, objects: &mut self.objects };
        let sets = writer.sets(&pipeline.set_layouts, &program.bindings, bound)?;
        let point =
            if program.render.is_some() { vk::PipelineBindPoint::GRAPHICS } else { vk::PipelineBindPoint::COMPUTE };
        unsafe {
            device.cmd_bind_pipeline(self.commands, point, pipeline.handle);
            if !sets.is_empty() {
                device.cmd_bind_descriptor_sets(self.commands, point, pipeline.layout, 0, &sets, &[]);
            }
            if !push.is_empty() {
                device.cmd_push_constants(self.commands, pipeline.layout, program.all_stages(), 0, push);
            }
        }
        Ok(())
    }

    fn render(&mut self, draw: &Draw, pass: &Pass) -> Result<(), String> {
        let (device, attached) = (&self.raw.device, attached(self.work.step, draw));
        let render_pass = pass.create(&attached, &mut self.objects)?;
        let views = attached.iter().map(|it| self.work.handles.view(it.view, None, &mut self.objects));
        let views = views.collect::<Result<Vec<_>, _>>()?;
        let [width, height] = draw.attachments.size;
        let framebuffer = vk::FramebufferCreateInfo::default()
            .render_pass(render_pass)
            .attachments(&views)
            .width(width)
            .height(height)
            .layers(if draw.state.view_mask == 0 { draw.attachments.layers } else { 1 });
        let framebuffer = unsafe {
            self.objects.keep(device.create_framebuffer(&framebuffer, None), ash::Device::destroy_framebuffer)
        }?;
        let clears: Vec<_> = attached.iter().map(|it| it.clear).collect();
        let begin = vk::RenderPassBeginInfo::default()
            .render_pass(render_pass)
            .framebuffer(framebuffer)
            .render_area(rectangle(draw.area()))
            .clear_values(&clears);
        unsafe { device.cmd_begin_render_pass(self.commands, &begin, vk::SubpassContents::INLINE) };
        // With multiview, what is bound before the pass is forgotten.
        let mut draw_it = || self.bind().and_then(|()| self.set_state(draw)).and_then(|()| self.draw(draw));
        let drawn = if draw.spec.is_nothing { Ok(()) } else { draw_it() };
        unsafe { device.cmd_end_render_pass(self.commands) };
        drawn
    }

    fn set_state(&self, draw @ Draw { spec, state, index, .. }: &Draw) -> Result<(), String> {
        let (device, commands) = (&self.raw.device, self.commands);
        let [x, y, width, height, min_depth, max_depth] = draw.vulkan_viewport();
        let reference = spec.stencil.as_ref().map_or(0, |stencil| stencil.value.reference.into());
        let buffer = |position: usize| buffer_handle(self.work.handles.buffers.get(position));
        unsafe {
            device.cmd_set_viewport(commands, 0, &[vk::Viewport { x, y, width, height, min_depth, max_depth }]);
            device.cmd_set_scissor(commands, 0, &[rectangle(draw.extent(self.work.is_warm_up).scissor)]);
            device.cmd_set_blend_constants(commands, &spec.blend_constant.map(|channel| channel as f32));
            device.cmd_set_stencil_reference(commands, vk::StencilFaceFlags::FRONT_AND_BACK, reference);
            for (binding, attribute) in (0..).zip(&state.attributes) {
                device.cmd_bind_vertex_buffers(commands, binding, &[buffer(attribute.buffer.0)?], &[attribute.offset]);
            }
            if let Some((id, format)) = index {
                device.cmd_bind_index_buffer(commands, buffer(id.0)?, 0, conv::map_index_format(*format));
            }
        }
        Ok(())
    }

    fn draw(&self, draw @ Draw { spec, index, .. }: &Draw) -> Result<(), String> {
        let (device, commands) = (&self.raw.device, self.commands);
        let meshes = || ash::ext::mesh_shader::Device::new(&self.raw.instance, device);
        let counts = || buffer_handle(self.work.handles.indirect);
        let Extent { range, instances, .. } = draw.extent(self.work.is_warm_up);
        let (count, first_instance, instances) = (range.len() as u32, instances.start, instances.len() as u32);
        unsafe {
            match (&spec.drawn, index) {
                (&Drawn::Meshes([x, y, z]), _) => meshes().cmd_draw_mesh_tasks(commands, x, y, z),
                (Drawn::MeshesIndirect(_), _) => meshes().cmd_draw_mesh_tasks_indirect(commands, counts()?, 0, 1, 0),
                (Drawn::VerticesIndirect(_), Some(_)) => device.cmd_draw_indexed_indirect(commands, counts()?, 0, 1, 0),
                (Drawn::VerticesIndirect(_), None) => device.cmd_draw_indirect(commands, counts()?, 0, 1, 0),
                (Drawn::Vertices, Some(_)) => {
                    device.cmd_draw_indexed(commands, count, instances, range.start, spec.base_vertex, first_instance)
                }
                (Drawn::Vertices, None) => device.cmd_draw(commands, count, instances, range.start, first_instance),
            }
        }
        Ok(())
    }

    fn blit(&self, ends: [TexelBox; 2], filter: FilterMode) -> Result<(), String> {
        let handles = &self.work.handles;
        let [(src_subresource, src_offsets), (dst_subresource, dst_offsets)] =
            ends.map(|end| locate(&handles.textures[end.texture.0], end.level, end.origin, end.size));
        let region = vk::ImageBlit { src_subresource, src_offsets, dst_subresource, dst_offsets };
        let [from, to] = ends.map(|end| end.texture.0);
        let (source, destination, layouts) = (handles.image(from)?, handles.image(to)?, &self.image_layouts);
        let filter = conv::map_filter_mode(filter);
        unsafe {
            self.raw.device.cmd_blit_image(
                self.commands,
                source,
                layouts[&from],
                destination,
                layouts[&to],
                &[region],
                filter,
            )
        };
        Ok(())
    }
}
