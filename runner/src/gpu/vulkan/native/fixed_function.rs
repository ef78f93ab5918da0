//! A draw's state between and after its shaders, as Vulkan takes it.

use ash::vk;
use wgpu::hal::vulkan::conv;

use crate::format::{LineMode, ProvokingVertex};
use crate::plan::RenderState;
use crate::vocabulary::graphics::{ColorTargetState, DepthStencilState, Topology, VertexStepMode};

const SET_WHILE_DRAWING: [vk::DynamicState; 4] = [
    vk::DynamicState::VIEWPORT,
    vk::DynamicState::SCISSOR,
    vk::DynamicState::BLEND_CONSTANTS,
    vk::DynamicState::STENCIL_REFERENCE,
];

/// Gives `create` a description that lacks only the stages, the layout and the render pass.
pub(super) fn with_fixed_function<T>(
    state: &RenderState,
    create: impl FnOnce(vk::GraphicsPipelineCreateInfo) -> T,
) -> T {
    let (buffers, attributes) = vertex_inputs(state);
    let vertex_input = vk::PipelineVertexInputStateCreateInfo::default()
        .vertex_binding_descriptions(&buffers)
        .vertex_attribute_descriptions(&attributes);
    let assembly = vk::PipelineInputAssemblyStateCreateInfo::default()
        .topology(vk::PrimitiveTopology::from_raw(state.topology as i32))
        .primitive_restart_enable(state.primitive.strip_index_format.is_some());
    let tessellation = vk::PipelineTessellationStateCreateInfo::default().patch_control_points(state.patch_vertices);

    let rules = &state.rasterization;
    let mut from_minus_one = vk::PipelineViewportDepthClipControlCreateInfoEXT::default().negative_one_to_one(true);
    let mut viewport = vk::PipelineViewportStateCreateInfo::default().viewport_count(1).scissor_count(1);
    if rules.clips_from_minus_one {
        viewport = viewport.push_next(&mut from_minus_one);
    }
    let mut last_provokes = vk::PipelineRasterizationProvokingVertexStateCreateInfoEXT::default()
        .provoking_vertex_mode(vk::ProvokingVertexModeEXT::LAST_VERTEX);
    let mut clipping = rules
        .clips_depth
        .map(|clips| vk::PipelineRasterizationDepthClipStateCreateInfoEXT::default().depth_clip_enable(clips));
    let mut lines = rules.line_mode.map(line_state);
    let mut rasterization = rasterization(state);
    if rules.provoking_vertex == ProvokingVertex::Last {
        rasterization = rasterization.push_next(&mut last_provokes);
    }
    let rasterization = clipping.iter_mut().fold(rasterization, |info, clipping| info.push_next(clipping));
    let rasterization = lines.iter_mut().fold(rasterization, |info, lines| info.push_next(lines));

    let sample_mask = [rules.sample_mask];
    let multisample = vk::PipelineMultisampleStateCreateInfo::default()
        .rasterization_samples(vk::SampleCountFlags::from_raw(state.samples))
        .alpha_to_coverage_enable(rules.alpha_to_coverage)
        .sample_mask(&sample_mask);
    let depth_stencil = state.depth_stencil.as_ref().map(depth_stencil).unwrap_or_default();
    let targets: Vec<_> =
        state.targets_by_location().iter().map(|it| it.as_ref().map(blend).unwrap_or_default()).collect();
    let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&targets);
    let dynamic = vk::PipelineDynamicStateCreateInfo::default().dynamic_states(&SET_WHILE_DRAWING);
    let info = vk::GraphicsPipelineCreateInfo::default()
        .vertex_input_state(&vertex_input)
        .input_assembly_state(&assembly)
        .viewport_state(&viewport)
        .rasterization_state(&rasterization)
        .multisample_state(&multisample)
        .depth_stencil_state(&depth_stencil)
        .color_blend_state(&blend)
        .dynamic_state(&dynamic);
    create(if state.topology == Topology::PatchList { info.tessellation_state(&tessellation) } else { info })
}

/// Each attribute has a binding of its own, which starts where the attribute does.
fn vertex_inputs(
    state: &RenderState,
) -> (Vec<vk::VertexInputBindingDescription>, Vec<vk::VertexInputAttributeDescription>) {
    let inputs = (0..).zip(&state.attributes).map(|(binding, it)| {
        let is_by_vertex = it.step == VertexStepMode::Vertex;
        let input_rate = if is_by_vertex { vk::VertexInputRate::VERTEX } else { vk::VertexInputRate::INSTANCE };
        let format = vk::Format::from_raw(it.format.in_vulkan().number);
        (
            vk::VertexInputBindingDescription { binding, stride: it.stride as u32, input_rate },
            vk::VertexInputAttributeDescription { location: it.location, binding, format, offset: 0 },
        )
    });
    inputs.unzip()
}

fn rasterization<'a>(state: &RenderState) -> vk::PipelineRasterizationStateCreateInfo<'a> {
    let bias = state.depth_stencil.as_ref().map(|it| it.bias).unwrap_or_default();
    vk::PipelineRasterizationStateCreateInfo::default()
        .polygon_mode(conv::map_polygon_mode(state.primitive.polygon_mode))
        .front_face(conv::map_front_face(state.primitive.front_face))
        .cull_mode(state.primitive.cull_mode.map(conv::map_cull_face).unwrap_or_default())
        .depth_clamp_enable(state.primitive.unclipped_depth)
        .depth_bias_enable(bias.is_enabled())
        .depth_bias_constant_factor(bias.constant as f32)
        .depth_bias_slope_factor(bias.slope_scale)
        .depth_bias_clamp(bias.clamp)
        .line_width(state.rasterization.line_width)
}

fn line_state<'a>(mode: LineMode) -> vk::PipelineRasterizationLineStateCreateInfoEXT<'a> {
    vk::PipelineRasterizationLineStateCreateInfoEXT::default().line_rasterization_mode(match mode {
        LineMode::Rectangular => vk::LineRasterizationModeEXT::RECTANGULAR,
        LineMode::Bresenham => vk::LineRasterizationModeEXT::BRESENHAM,
        LineMode::Smooth => vk::LineRasterizationModeEXT::RECTANGULAR_SMOOTH,
    })
}

fn depth_stencil<'a>(state: &DepthStencilState) -> vk::PipelineDepthStencilStateCreateInfo<'a> {
    let stencil = &state.stencil;
    let face = |face| conv::map_stencil_face(face, stencil.read_mask, stencil.write_mask);
    vk::PipelineDepthStencilStateCreateInfo::default()
        .depth_test_enable(state.depth_compare.is_some())
        .depth_write_enable(state.depth_write_enabled == Some(true))
        .depth_compare_op(state.depth_compare.map(conv::map_comparison).unwrap_or_default())
        .stencil_test_enable(stencil.is_enabled())
        .front(face(&stencil.front))
        .back(face(&stencil.back))
}

fn blend(target: &ColorTargetState) -> vk::PipelineColorBlendAttachmentState {
    let state = vk::PipelineColorBlendAttachmentState::default()
        .color_write_mask(vk::ColorComponentFlags::from_raw(target.write_mask.bits()));
    let Some(blend) = &target.blend else { return state };
    let [color, alpha] = [&blend.color, &blend.alpha].map(conv::map_blend_component);
    state
        .blend_enable(true)
        .color_blend_op(color.0)
        .src_color_blend_factor(color.1)
        .dst_color_blend_factor(color.2)
        .alpha_blend_op(alpha.0)
        .src_alpha_blend_factor(alpha.1)
        .dst_alpha_blend_factor(alpha.2)
}
