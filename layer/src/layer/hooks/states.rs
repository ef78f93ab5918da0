//! Dynamic state.

use std::sync::Arc;

use ash::vk::{self, CommandBuffer, DynamicState as Key, StencilFaceFlags};

use crate::layer::device::Device;
use crate::layer::vulkan::slice;
use crate::layer::vulkan::states::{States, words};

/// Declares a hook for each of `one_word`, whose only argument is the state, and the `others` as they are written.
macro_rules! state_hooks {
    (one_word { $([$($name:expr),+] $function:ident => $key:ident;)* } others |$device:ident, $next:ident| { $($others:tt)* }) => {
        hooks! { |$device, $next|
            $([$($name),+] before $function(commands: CommandBuffer, word: u32) {
                change($device, commands, |states| states.set(Key::$key, [word]));
            })*
            $($others)*
        }
    };
}

state_hooks! {
    one_word {
        [c"vkCmdSetCullMode", c"vkCmdSetCullModeEXT"] cull_mode => CULL_MODE;
        [c"vkCmdSetFrontFace", c"vkCmdSetFrontFaceEXT"] front_face => FRONT_FACE;
        [c"vkCmdSetPrimitiveTopology", c"vkCmdSetPrimitiveTopologyEXT"] topology => PRIMITIVE_TOPOLOGY;
        [c"vkCmdSetDepthTestEnable", c"vkCmdSetDepthTestEnableEXT"] depth_test => DEPTH_TEST_ENABLE;
        [c"vkCmdSetDepthWriteEnable", c"vkCmdSetDepthWriteEnableEXT"] depth_write => DEPTH_WRITE_ENABLE;
        [c"vkCmdSetDepthCompareOp", c"vkCmdSetDepthCompareOpEXT"] depth_compare => DEPTH_COMPARE_OP;
        [c"vkCmdSetDepthBoundsTestEnable", c"vkCmdSetDepthBoundsTestEnableEXT"] depth_bounds => DEPTH_BOUNDS_TEST_ENABLE;
        [c"vkCmdSetStencilTestEnable", c"vkCmdSetStencilTestEnableEXT"] stencil_test => STENCIL_TEST_ENABLE;
        [c"vkCmdSetRasterizerDiscardEnable", c"vkCmdSetRasterizerDiscardEnableEXT"] discard => RASTERIZER_DISCARD_ENABLE;
        [c"vkCmdSetDepthBiasEnable", c"vkCmdSetDepthBiasEnableEXT"] has_bias => DEPTH_BIAS_ENABLE;
        [c"vkCmdSetPrimitiveRestartEnable", c"vkCmdSetPrimitiveRestartEnableEXT"] restart => PRIMITIVE_RESTART_ENABLE;
        [c"vkCmdSetPatchControlPointsEXT"] patch_vertices => PATCH_CONTROL_POINTS_EXT;
        [c"vkCmdSetTessellationDomainOriginEXT"] domain_origin => TESSELLATION_DOMAIN_ORIGIN_EXT;
        [c"vkCmdSetDepthClampEnableEXT"] depth_clamp => DEPTH_CLAMP_ENABLE_EXT;
        [c"vkCmdSetDepthClipEnableEXT"] depth_clip => DEPTH_CLIP_ENABLE_EXT;
        [c"vkCmdSetDepthClipNegativeOneToOneEXT"] clip_from_minus_one => DEPTH_CLIP_NEGATIVE_ONE_TO_ONE_EXT;
        [c"vkCmdSetPolygonModeEXT"] polygon_mode => POLYGON_MODE_EXT;
        [c"vkCmdSetAlphaToCoverageEnableEXT"] alpha_to_coverage => ALPHA_TO_COVERAGE_ENABLE_EXT;
        [c"vkCmdSetAlphaToOneEnableEXT"] alpha_to_one => ALPHA_TO_ONE_ENABLE_EXT;
        [c"vkCmdSetLogicOpEnableEXT"] logic_op => LOGIC_OP_ENABLE_EXT;
        [c"vkCmdSetProvokingVertexModeEXT"] provoking_vertex => PROVOKING_VERTEX_MODE_EXT;
        [c"vkCmdSetLineRasterizationModeEXT"] line_mode => LINE_RASTERIZATION_MODE_EXT;
        [c"vkCmdSetLineStippleEnableEXT"] line_stipple => LINE_STIPPLE_ENABLE_EXT;
        [c"vkCmdSetConservativeRasterizationModeEXT"] conservative => CONSERVATIVE_RASTERIZATION_MODE_EXT;
    }
    others |device, next| {
        [c"vkCmdSetViewport"]
        before viewports(commands: CommandBuffer, first: u32, count: u32, all: *const vk::Viewport) {
            change(device, commands, |states| states.set_viewports(first, slice(all, count)));
        }

        [c"vkCmdSetViewportWithCount", c"vkCmdSetViewportWithCountEXT"]
        before counted_viewports(commands: CommandBuffer, count: u32, all: *const vk::Viewport) {
            change(device, commands, |states| states.set_viewports(0, slice(all, count)));
        }

        [c"vkCmdSetScissor"]
        before scissors(commands: CommandBuffer, first: u32, count: u32, all: *const vk::Rect2D) {
            change(device, commands, |states| states.set_scissors(first, slice(all, count)));
        }

        [c"vkCmdSetScissorWithCount", c"vkCmdSetScissorWithCountEXT"]
        before counted_scissors(commands: CommandBuffer, count: u32, all: *const vk::Rect2D) {
            change(device, commands, |states| states.set_scissors(0, slice(all, count)));
        }

        [c"vkCmdSetLineWidth"]
        before line_width(commands: CommandBuffer, width: f32) {
            change(device, commands, |states| states.set(Key::LINE_WIDTH, words![width]));
        }

        [c"vkCmdSetDepthBias"]
        before depth_bias(commands: CommandBuffer, constant: f32, clamp: f32, slope: f32) {
            change(device, commands, |states| states.set(Key::DEPTH_BIAS, words![constant, clamp, slope]));
        }

        [c"vkCmdSetDepthBias2EXT"]
        before depth_bias_2(commands: CommandBuffer, info: &vk::DepthBiasInfoEXT) {
            let words = words![info.depth_bias_constant_factor, info.depth_bias_clamp, info.depth_bias_slope_factor];
            change(device, commands, |states| states.set(Key::DEPTH_BIAS, words));
        }

        [c"vkCmdSetBlendConstants"]
        before blend_constants(commands: CommandBuffer, constants: &[u32; 4]) {
            change(device, commands, |states| states.set(Key::BLEND_CONSTANTS, *constants));
        }

        [c"vkCmdSetSampleMaskEXT"]
        before sample_mask(commands: CommandBuffer, samples: u32, mask: *const u32) {
            change(device, commands, |states| states.set(Key::SAMPLE_MASK_EXT, mask.as_ref().copied()));
        }

        [c"vkCmdSetStencilCompareMask"]
        before stencil_read_mask(commands: CommandBuffer, faces: StencilFaceFlags, mask: u32) {
            change(device, commands, |states| states.set_for_faces(Key::STENCIL_COMPARE_MASK, faces, [mask]));
        }

        [c"vkCmdSetStencilWriteMask"]
        before stencil_write_mask(commands: CommandBuffer, faces: StencilFaceFlags, mask: u32) {
            change(device, commands, |states| states.set_for_faces(Key::STENCIL_WRITE_MASK, faces, [mask]));
        }

        [c"vkCmdSetStencilReference"]
        before stencil_reference(commands: CommandBuffer, faces: StencilFaceFlags, reference: u32) {
            change(device, commands, |states| states.set_for_faces(Key::STENCIL_REFERENCE, faces, [reference]));
        }

        [c"vkCmdSetStencilOp", c"vkCmdSetStencilOpEXT"]
        before stencil_operations(commands: CommandBuffer, faces: StencilFaceFlags, fail: u32, pass: u32, depth_fail: u32, compare: u32) {
            change(device, commands, |states| states.set_for_faces(Key::STENCIL_OP, faces, [fail, pass, depth_fail, compare]));
        }

        [c"vkCmdSetColorWriteEnableEXT"]
        before color_writes(commands: CommandBuffer, count: u32, all: *const [u32; 1]) {
            set_each(device, commands, Key::COLOR_WRITE_ENABLE_EXT, 0, slice(all, count));
        }

        [c"vkCmdSetColorWriteMaskEXT"]
        before color_masks(commands: CommandBuffer, first: u32, count: u32, all: *const [u32; 1]) {
            set_each(device, commands, Key::COLOR_WRITE_MASK_EXT, first, slice(all, count));
        }

        [c"vkCmdSetColorBlendEnableEXT"]
        before blending(commands: CommandBuffer, first: u32, count: u32, all: *const [u32; 1]) {
            set_each(device, commands, Key::COLOR_BLEND_ENABLE_EXT, first, slice(all, count));
        }

        [c"vkCmdSetColorBlendEquationEXT"]
        before blend_equations(commands: CommandBuffer, first: u32, count: u32, all: *const [u32; 6]) {
            set_each(device, commands, Key::COLOR_BLEND_EQUATION_EXT, first, slice(all, count));
        }

        [c"vkCmdSetVertexInputEXT"]
        before vertex_input(
            commands: CommandBuffer,
            binding_count: u32,
            bindings: *const vk::VertexInputBindingDescription2EXT,
            attribute_count: u32,
            attributes: *const vk::VertexInputAttributeDescription2EXT,
        ) {
            let own: Vec<_> = slice(bindings, binding_count).iter().map(|it| words![it.binding, it.stride, it.input_rate, it.divisor]).collect();
            let each = slice(attributes, attribute_count).iter().map(|it| words![it.location, it.binding, it.format, it.offset]);
            change(device, commands, |states| states.set_vertex_input(&own, each));
        }
    }
}

fn change(device: &Device, commands: CommandBuffer, change: impl FnOnce(&mut States)) {
    device.record(commands, |recording, _| change(Arc::make_mut(&mut recording.graphics.states)));
}

/// One for each attachment from `first` on.
fn set_each<const N: usize>(device: &Device, commands: CommandBuffer, key: Key, first: u32, all: &[[u32; N]]) {
    change(device, commands, |states| (first..).zip(all).for_each(|(index, &words)| states.set_at(key, index, words)));
}
