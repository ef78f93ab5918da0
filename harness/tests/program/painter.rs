//! Graphics pipelines from GLSL, and drawing with them. Each has two floats for a vertex, and a colour in its push constants.

use ash::vk::{self, GraphicsPipelineLibraryFlagsEXT as Parts, PipelineBindPoint as Point, ShaderStageFlags as Stage};

use super::commands::Commands;
use super::gpu::{Buffer, Gpu};
use super::images::{AREA, COLOR, SIDE};
use super::kernel::compile;

const VERTEX: &str = "layout(location = 0) in vec2 place; layout(location = 0) out vec2 uv;
void main() { uv = place / 2 + 0.5; gl_Position = vec4(place, 0.5, 1); }";
const MESH: &str = "#extension GL_EXT_mesh_shader : require
layout(triangles, max_vertices = 3, max_primitives = 1) out; layout(location = 0) out vec2 uv[];
void main() {
    SetMeshOutputsEXT(3, 1);
    for (uint i = 0; i < 3; i++) {
        vec2 corner = vec2(i & 1u, i >> 1);
        uv[i] = corner;
        gl_MeshVerticesEXT[i].gl_Position = vec4(corner - vec2(gl_WorkGroupID.x, 0.5), 0.5, 1);
    }
    gl_PrimitiveTriangleIndicesEXT[0] = uvec3(0, 1, 2);
}";
const PUSH: [vk::PushConstantRange; 1] = [vk::PushConstantRange { stage_flags: Stage::FRAGMENT, offset: 0, size: 16 }];
const VIEWPORT: vk::Viewport =
    vk::Viewport { x: 0.0, y: 0.0, width: SIDE as f32, height: SIDE as f32, min_depth: 0.0, max_depth: 1.0 };
const STRIDE: u32 = 8;
const POSITION: vk::Format = vk::Format::R32G32_SFLOAT;

/// What a pipeline is made from.
#[derive(Clone, Copy, Default)]
pub struct Style<'a> {
    /// The fragment shader's own declarations, and the expression that it writes. Both may use `uv` and `tint`.
    pub shading: Option<[&'a str; 2]>,
    /// Those of the bindings of set 0. An array is partly bound, and updated after binding.
    pub descriptors: &'a [(vk::DescriptorType, u32)],
    /// Null for dynamic rendering.
    pub pass: vk::RenderPass,
    pub subpass: u32,
    pub is_multisampled: bool,
    pub stencil: Option<vk::StencilOpState>,
    /// With the constant's alpha.
    pub blends: bool,
    pub has_logic_op: bool,
    pub is_of_meshes: bool,
    pub is_linked_from_libraries: bool,
}

pub struct Painter {
    /// Null where there are shader objects.
    pipeline: vk::Pipeline,
    layout: vk::PipelineLayout,
    pub set: vk::DescriptorSet,
}

impl Style<'_> {
    fn code(&self) -> [(Stage, Vec<u32>); 2] {
        let [declarations, color] = self.shading.unwrap_or(["", "tint * vec4(uv, 1, 1)"]);
        let fragment = format!(
            "layout(location = 0) in vec2 uv; layout(location = 0) out vec4 color; layout(push_constant) uniform Push {{ vec4 tint; }};
            {declarations} void main() {{ color = {color}; }}"
        );
        let first = if self.is_of_meshes {
            (Stage::MESH_EXT, compile("mesh", MESH))
        } else {
            (Stage::VERTEX, compile("vert", VERTEX))
        };
        [first, (Stage::FRAGMENT, compile("frag", &fragment))]
    }

    fn layout(&self, gpu: &Gpu) -> (vk::PipelineLayout, vk::DescriptorSet) {
        let binding = |(binding, &(kind, count))| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(binding)
                .descriptor_type(kind)
                .descriptor_count(count)
                .stage_flags(Stage::FRAGMENT)
        };
        let late = vk::DescriptorBindingFlags::PARTIALLY_BOUND | vk::DescriptorBindingFlags::UPDATE_AFTER_BIND;
        let bindings = Vec::from_iter((0..).zip(self.descriptors).map(binding));
        let flags = Vec::from_iter(
            self.descriptors.iter().map(|&(_, count)| if count > 1 { late } else { Default::default() }),
        );
        let sizes = Vec::from_iter(
            self.descriptors.iter().map(|&(ty, descriptor_count)| vk::DescriptorPoolSize { ty, descriptor_count }),
        );
        let mut chained = vk::DescriptorSetLayoutBindingFlagsCreateInfo::default().binding_flags(&flags);
        let mut info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings).push_next(&mut chained);
        let mut pool = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
        if flags.contains(&late) {
            (info.flags, pool.flags) = (
                vk::DescriptorSetLayoutCreateFlags::UPDATE_AFTER_BIND_POOL,
                vk::DescriptorPoolCreateFlags::UPDATE_AFTER_BIND,
            );
        }
        unsafe {
            let sets = [gpu.keep(
                gpu.device.create_descriptor_set_layout(&info, None),
                ash::Device::destroy_descriptor_set_layout,
            )];
            let pool = gpu.keep(gpu.device.create_descriptor_pool(&pool, None), ash::Device::destroy_descriptor_pool);
            let set = gpu.device.allocate_descriptor_sets(
                &vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&sets),
            );
            let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&sets).push_constant_ranges(&PUSH);
            (
                gpu.keep(gpu.device.create_pipeline_layout(&info, None), ash::Device::destroy_pipeline_layout),
                set.unwrap()[0],
            )
        }
    }

    pub fn painter(&self, gpu: &Gpu, name: &str) -> Painter {
        let (layout, set) = self.layout(gpu);
        let stages = self.code().map(|(stage, code)| {
            let module =
                unsafe { gpu.device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code), None) };
            vk::PipelineShaderStageCreateInfo::default()
                .stage(stage)
                .module(gpu.keep(module, ash::Device::destroy_shader_module))
                .name(c"main")
        });
        let pipeline = self.with_states(|info| match self.is_linked_from_libraries {
            true => link(gpu, info.layout(layout), &stages),
            false => make(gpu, info.layout(layout).stages(&stages)),
        });
        gpu.name(pipeline, name);
        Painter { pipeline, layout, set }
    }

    fn with_states(&self, then: impl FnOnce(vk::GraphicsPipelineCreateInfo) -> vk::Pipeline) -> vk::Pipeline {
        let bindings = [vk::VertexInputBindingDescription::default().stride(STRIDE)];
        let attributes = [vk::VertexInputAttributeDescription::default().format(POSITION)];
        let input = vk::PipelineVertexInputStateCreateInfo::default()
            .vertex_binding_descriptions(&bindings)
            .vertex_attribute_descriptions(&attributes);
        let assembly =
            vk::PipelineInputAssemblyStateCreateInfo::default().topology(vk::PrimitiveTopology::TRIANGLE_LIST);
        let viewport = vk::PipelineViewportStateCreateInfo::default().viewports(&[VIEWPORT]).scissor_count(1);
        let rasterization = vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0);
        let samples = vk::SampleCountFlags::from_raw(if self.is_multisampled { 4 } else { 1 });
        let multisampling = vk::PipelineMultisampleStateCreateInfo::default().rasterization_samples(samples);
        let face = self.stencil.unwrap_or_default();
        let depth = vk::PipelineDepthStencilStateCreateInfo::default()
            .stencil_test_enable(self.stencil.is_some())
            .front(face)
            .back(face);
        let blend = vk::PipelineColorBlendAttachmentState::default()
            .color_write_mask(vk::ColorComponentFlags::RGBA)
            .blend_enable(self.blends);
        let blend =
            blend.src_color_blend_factor(vk::BlendFactor::CONSTANT_ALPHA).dst_color_blend_factor(vk::BlendFactor::ONE);
        let blends = [blend.src_alpha_blend_factor(vk::BlendFactor::ONE)];
        let blending =
            vk::PipelineColorBlendStateCreateInfo::default().attachments(&blends).blend_constants([0.0, 0.0, 0.0, 0.5]);
        let blending = blending.logic_op_enable(self.has_logic_op).logic_op(vk::LogicOp::XOR);
        let dynamic = vk::PipelineDynamicStateCreateInfo::default().dynamic_states(&[vk::DynamicState::SCISSOR]);
        let mut rendering = vk::PipelineRenderingCreateInfo::default().color_attachment_formats(&[COLOR]);
        let info = vk::GraphicsPipelineCreateInfo::default().render_pass(self.pass).subpass(self.subpass);
        // Beside a render pass it is to be ignored, but the validation layer then drops the stencil's state.
        let info = if self.pass == vk::RenderPass::null() { info.push_next(&mut rendering) } else { info };
        let info = info
            .vertex_input_state(&input)
            .input_assembly_state(&assembly)
            .viewport_state(&viewport)
            .rasterization_state(&rasterization);
        then(
            info.multisample_state(&multisampling)
                .depth_stencil_state(&depth)
                .color_blend_state(&blending)
                .dynamic_state(&dynamic),
        )
    }

    /// Binds shader objects in place of a pipeline, with every state that those need. `draw` is given them.
    pub fn with_objects(&self, commands: &Commands, name: &str, draw: impl FnOnce(&Painter)) {
        let (gpu, handle, code) = (commands.gpu, commands.handle, self.code());
        let calls = ash::ext::shader_object::Device::new(&gpu.instance, &gpu.device);
        let bytes = code.each_ref().map(|(_, words)| unsafe { words.align_to::<u8>() }.1);
        let infos = [(0, Stage::FRAGMENT), (1, Stage::empty())].map(|(nth, next)| {
            let info = vk::ShaderCreateInfoEXT::default()
                .stage(code[nth].0)
                .next_stage(next)
                .code_type(vk::ShaderCodeTypeEXT::SPIRV);
            info.code(bytes[nth]).name(c"main").push_constant_ranges(&PUSH)
        });
        unsafe {
            let shaders = calls.create_shaders(&infos, None).unwrap();
            shaders.iter().for_each(|&shader| gpu.name(shader, name));
            calls.cmd_bind_shaders(handle, &[Stage::VERTEX, Stage::FRAGMENT], &shaders);
            let others =
                [Stage::TESSELLATION_CONTROL, Stage::TESSELLATION_EVALUATION, Stage::GEOMETRY, Stage::MESH_EXT];
            calls.cmd_bind_shaders(handle, &others, &others.map(|_| vk::ShaderEXT::null()));
            set_every_state(&calls, handle);
            let layout = gpu
                .device
                .create_pipeline_layout(&vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&PUSH), None);
            draw(&Painter {
                pipeline: Default::default(),
                layout: gpu.keep(layout, ash::Device::destroy_pipeline_layout),
                set: Default::default(),
            });
            gpu.in_the_end(move |_| shaders.into_iter().for_each(|shader| calls.destroy_shader(shader, None)));
        }
    }
}

unsafe fn set_every_state(calls: &ash::ext::shader_object::Device, handle: vk::CommandBuffer) {
    let binding = vk::VertexInputBindingDescription2EXT::default().stride(STRIDE).divisor(1);
    unsafe {
        calls.cmd_set_vertex_input(
            handle,
            &[binding],
            &[vk::VertexInputAttributeDescription2EXT::default().format(POSITION)],
        );
        calls.cmd_set_viewport_with_count(
            handle,
            &[vk::Viewport { y: VIEWPORT.height, height: -VIEWPORT.height, ..VIEWPORT }],
        );
        calls.cmd_set_scissor_with_count(handle, &[AREA]);
        calls.cmd_set_primitive_topology(handle, vk::PrimitiveTopology::TRIANGLE_LIST);
        calls.cmd_set_polygon_mode(handle, vk::PolygonMode::FILL);
        calls.cmd_set_cull_mode(handle, vk::CullModeFlags::FRONT);
        calls.cmd_set_front_face(handle, vk::FrontFace::CLOCKWISE);
        calls.cmd_set_rasterization_samples(handle, vk::SampleCountFlags::TYPE_1);
        calls.cmd_set_sample_mask(handle, vk::SampleCountFlags::TYPE_1, &[u32::MAX]);
        calls.cmd_set_color_blend_enable(handle, 0, &[vk::FALSE]);
        calls.cmd_set_color_write_mask(handle, 0, &[vk::ColorComponentFlags::R | vk::ColorComponentFlags::G]);
        use ash::ext::shader_object::Device as Calls;
        let switches: [unsafe fn(&Calls, vk::CommandBuffer, bool); 11] = [
            Calls::cmd_set_primitive_restart_enable,
            Calls::cmd_set_rasterizer_discard_enable,
            Calls::cmd_set_alpha_to_coverage_enable,
            Calls::cmd_set_alpha_to_one_enable,
            Calls::cmd_set_logic_op_enable,
            Calls::cmd_set_depth_clamp_enable,
            Calls::cmd_set_depth_test_enable,
            Calls::cmd_set_depth_write_enable,
            Calls::cmd_set_depth_bounds_test_enable,
            Calls::cmd_set_depth_bias_enable,
            Calls::cmd_set_stencil_test_enable,
        ];
        switches.into_iter().for_each(|switch| switch(calls, handle, false));
    }
}

fn make(gpu: &Gpu, info: vk::GraphicsPipelineCreateInfo) -> vk::Pipeline {
    let made = unsafe { gpu.device.create_graphics_pipelines(vk::PipelineCache::null(), &[info], None) };
    gpu.keep(made.map(|all| all[0]).map_err(|(_, error)| error), ash::Device::destroy_pipeline)
}

fn link(
    gpu: &Gpu,
    whole: vk::GraphicsPipelineCreateInfo,
    stages: &[vk::PipelineShaderStageCreateInfo; 2],
) -> vk::Pipeline {
    let parts = [
        (Parts::VERTEX_INPUT_INTERFACE, &[][..]),
        (Parts::PRE_RASTERIZATION_SHADERS, &stages[..1]),
        (Parts::FRAGMENT_SHADER, &stages[1..]),
        (Parts::FRAGMENT_OUTPUT_INTERFACE, &[]),
    ];
    let libraries = parts.map(|(part, stages)| {
        let mut own = vk::GraphicsPipelineLibraryCreateInfoEXT::default().flags(part);
        make(gpu, whole.flags(vk::PipelineCreateFlags::LIBRARY_KHR).stages(stages).push_next(&mut own))
    });
    let mut linked = vk::PipelineLibraryCreateInfoKHR::default().libraries(&libraries);
    make(gpu, vk::GraphicsPipelineCreateInfo::default().layout(whole.layout).push_next(&mut linked))
}

impl Commands<'_> {
    /// Binds all that a draw needs.
    pub fn paint_with(&self, painter: &Painter, vertices: Buffer, tint: [f32; 4]) -> &Self {
        let device = &self.gpu.device;
        unsafe {
            if painter.pipeline != vk::Pipeline::null() {
                device.cmd_bind_pipeline(self.handle, Point::GRAPHICS, painter.pipeline);
                device.cmd_bind_descriptor_sets(self.handle, Point::GRAPHICS, painter.layout, 0, &[painter.set], &[]);
                device.cmd_set_scissor(
                    self.handle,
                    0,
                    &[vk::Rect2D { extent: vk::Extent2D { width: SIDE - 4, height: SIDE }, ..AREA }],
                );
            }
            device.cmd_bind_vertex_buffers(self.handle, 0, &[vertices.handle], &[0]);
            device.cmd_push_constants(
                self.handle,
                painter.layout,
                Stage::FRAGMENT,
                0,
                tint.map(f32::to_ne_bytes).as_flattened(),
            );
        }
        self
    }

    pub fn draw(&self, triangles: std::ops::Range<u32>) {
        unsafe { self.gpu.device.cmd_draw(self.handle, 3 * triangles.len() as u32, 1, 3 * triangles.start, 0) };
    }
}
