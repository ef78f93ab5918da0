//! A draw's fixed-function state. Each part has the words of the arguments with which a command would set it, so a pipeline's
//! static state, its libraries' and a command buffer's dynamic state combine by their keys.

use std::collections::BTreeMap;

use ash::vk::{self, DynamicState as Key, GraphicsPipelineLibraryFlagsEXT as Parts};

use super::structures::{chained, slice};
use crate::spool::{SAMPLE_SHADING, StateKey};

#[derive(Clone, Default, Hash)]
pub(crate) struct States(pub BTreeMap<StateKey, Vec<u32>>);

/// One of a state's arguments.
pub(crate) trait Word {
    fn word(self) -> u32;
}

impl Word for u32 {
    fn word(self) -> u32 {
        self
    }
}

impl Word for f32 {
    fn word(self) -> u32 {
        self.to_bits()
    }
}

macro_rules! raw_words {
    ($($ty:ident)*) => {$(
        impl Word for vk::$ty {
            fn word(self) -> u32 {
                i64::from(self.as_raw()) as u32
            }
        }
    )*};
}

raw_words!(
    BlendFactor BlendOp ColorComponentFlags CompareOp ConservativeRasterizationModeEXT CullModeFlags Format FrontFace
    LineRasterizationModeEXT PolygonMode PrimitiveTopology ProvokingVertexModeEXT StencilOp TessellationDomainOrigin VertexInputRate
);

macro_rules! words {
    ($($value:expr),* $(,)?) => { [$($crate::layer::vulkan::states::Word::word($value)),*] };
}
pub(crate) use words;

/// What a pipeline draws to. Vulkan lets the state for anything else be a stray pointer.
#[derive(Clone, Copy, Default)]
pub(crate) struct Attached {
    pub has_colors: bool,
    pub has_depth: bool,
}

impl States {
    pub fn set(&mut self, key: Key, words: impl IntoIterator<Item = u32>) {
        self.set_at(key, 0, words);
    }

    pub fn set_at(&mut self, key: Key, index: u32, words: impl IntoIterator<Item = u32>) {
        self.0.insert((key.as_raw(), index), words.into_iter().collect());
    }

    pub fn set_for_faces<const N: usize>(&mut self, key: Key, faces: vk::StencilFaceFlags, words: [u32; N]) {
        let each = (0..).zip([vk::StencilFaceFlags::FRONT, vk::StencilFaceFlags::BACK]);
        each.filter(|&(_, face)| faces.contains(face)).for_each(|(index, _)| self.set_at(key, index, words));
    }

    pub fn set_viewports(&mut self, first: u32, all: &[vk::Viewport]) {
        for (index, it) in (first..).zip(all) {
            self.set_at(Key::VIEWPORT, index, words![it.x, it.y, it.width, it.height, it.min_depth, it.max_depth]);
        }
    }

    pub fn set_scissors(&mut self, first: u32, all: &[vk::Rect2D]) {
        (first..).zip(all).for_each(|(index, &rectangle)| self.set_at(Key::SCISSOR, index, area_of(rectangle)));
    }

    /// A binding is its number, its stride, its rate and its divisor, and an attribute its location, its binding, its format and its
    /// offset. The state has each attribute's words, and then its binding's rate and divisor.
    pub fn set_vertex_input(&mut self, bindings: &[[u32; 4]], attributes: impl Iterator<Item = [u32; 4]>) {
        bindings
            .iter()
            .for_each(|&[binding, stride, ..]| self.set_at(Key::VERTEX_INPUT_BINDING_STRIDE, binding, [stride]));
        let with_rate = |attribute: [u32; 4]| {
            let binding = bindings.iter().find(|binding| binding[0] == attribute[1]).copied().unwrap_or_default();
            attribute.into_iter().chain([binding[2], binding[3]])
        };
        self.set(Key::VERTEX_INPUT_EXT, attributes.flat_map(with_rate));
    }

    /// The static state of those `parts` of a pipeline that `info` itself describes.
    ///
    /// # Safety
    ///
    /// `info` must be valid, and have `stages`.
    pub unsafe fn of(
        info: &vk::GraphicsPipelineCreateInfo,
        parts: Parts,
        stages: vk::ShaderStageFlags,
        attached: Attached,
    ) -> Self {
        let mut states = Self::default();
        // SAFETY: the caller's promise. Each pointer is read only where Vulkan does not ignore it.
        unsafe {
            let dynamic =
                info.p_dynamic_state.as_ref().map_or(&[][..], |it| slice(it.p_dynamic_states, it.dynamic_state_count));
            let is_static = |keys: &[Key]| keys.iter().all(|key| !dynamic.contains(key));
            if parts.contains(Parts::VERTEX_INPUT_INTERFACE) && !stages.contains(vk::ShaderStageFlags::MESH_EXT) {
                let input = read_if(is_static(&[Key::VERTEX_INPUT_EXT]), info.p_vertex_input_state);
                input.into_iter().for_each(|input| states.add_vertex_input(input));
                if let Some(assembly) = info.p_input_assembly_state.as_ref() {
                    states.set(Key::PRIMITIVE_TOPOLOGY, words![assembly.topology]);
                    states.set(Key::PRIMITIVE_RESTART_ENABLE, [assembly.primitive_restart_enable]);
                }
            }
            let mut rasterizes = true;
            if parts.contains(Parts::PRE_RASTERIZATION_SHADERS) {
                if let Some(own) = info.p_rasterization_state.as_ref() {
                    rasterizes =
                        own.rasterizer_discard_enable == vk::FALSE || !is_static(&[Key::RASTERIZER_DISCARD_ENABLE]);
                    states.add_rasterization(own);
                }
                if let Some(own) = read_if(rasterizes, info.p_viewport_state) {
                    let control = chained::<vk::PipelineViewportDepthClipControlCreateInfoEXT>(own.p_next);
                    states.set(Key::DEPTH_CLIP_NEGATIVE_ONE_TO_ONE_EXT, control.map(|it| it.negative_one_to_one));
                    if is_static(&[Key::VIEWPORT, Key::VIEWPORT_WITH_COUNT]) {
                        states.set_viewports(0, slice(own.p_viewports, own.viewport_count));
                    }
                    if is_static(&[Key::SCISSOR, Key::SCISSOR_WITH_COUNT]) {
                        states.set_scissors(0, slice(own.p_scissors, own.scissor_count));
                    }
                }
                let tessellates = stages.contains(vk::ShaderStageFlags::TESSELLATION_CONTROL);
                if let Some(own) = read_if(tessellates, info.p_tessellation_state) {
                    let origin = chained::<vk::PipelineTessellationDomainOriginStateCreateInfo>(own.p_next);
                    states.set(Key::PATCH_CONTROL_POINTS_EXT, [own.patch_control_points]);
                    states.set(Key::TESSELLATION_DOMAIN_ORIGIN_EXT, origin.map(|it| it.domain_origin.word()));
                }
            }
            let has_output = rasterizes && parts.contains(Parts::FRAGMENT_OUTPUT_INTERFACE);
            // A library of a fragment shader alone does not know its attachments, unless it has a render pass.
            let tests_depth = attached.has_depth || (!has_output && info.render_pass == vk::RenderPass::null());
            if rasterizes && tests_depth && parts.contains(Parts::FRAGMENT_SHADER) {
                info.p_depth_stencil_state.as_ref().into_iter().for_each(|own| states.add_depth_and_stencil(own));
            }
            if has_output {
                info.p_multisample_state.as_ref().into_iter().for_each(|own| states.add_multisampling(own));
            }
            if let Some(own) = read_if(has_output && attached.has_colors, info.p_color_blend_state) {
                let of_attachments =
                    [Key::COLOR_BLEND_ENABLE_EXT, Key::COLOR_BLEND_EQUATION_EXT, Key::COLOR_WRITE_MASK_EXT];
                let has_any = of_attachments.iter().any(|&key| is_static(&[key]));
                states.add_blending(own, slice(own.p_attachments, if has_any { own.attachment_count } else { 0 }));
            }
            states.0.retain(|&(key, _), _| is_static(&[Key::from_raw(key)]));
        }
        states
    }

    unsafe fn add_vertex_input(&mut self, input: &vk::PipelineVertexInputStateCreateInfo) {
        // SAFETY: it is part of a valid description.
        unsafe {
            let divisors = chained::<vk::PipelineVertexInputDivisorStateCreateInfoKHR>(input.p_next)
                .map_or(&[][..], |it| slice(it.p_vertex_binding_divisors, it.vertex_binding_divisor_count));
            let divisor = |binding| divisors.iter().find(|it| it.binding == binding).map_or(1, |it| it.divisor);
            let bindings = slice(input.p_vertex_binding_descriptions, input.vertex_binding_description_count).iter();
            let bindings: Vec<_> =
                bindings.map(|it| words![it.binding, it.stride, it.input_rate, divisor(it.binding)]).collect();
            let attributes =
                slice(input.p_vertex_attribute_descriptions, input.vertex_attribute_description_count).iter();
            self.set_vertex_input(
                &bindings,
                attributes.map(|it| words![it.location, it.binding, it.format, it.offset]),
            );
        }
    }

    /// A state whose structure is not in the chain has no words.
    unsafe fn add_rasterization(&mut self, own: &vk::PipelineRasterizationStateCreateInfo) {
        self.set(Key::DEPTH_CLAMP_ENABLE_EXT, [own.depth_clamp_enable]);
        self.set(Key::RASTERIZER_DISCARD_ENABLE, [own.rasterizer_discard_enable]);
        self.set(Key::POLYGON_MODE_EXT, words![own.polygon_mode]);
        self.set(Key::CULL_MODE, words![own.cull_mode]);
        self.set(Key::FRONT_FACE, words![own.front_face]);
        self.set(Key::DEPTH_BIAS_ENABLE, [own.depth_bias_enable]);
        self.set(
            Key::DEPTH_BIAS,
            words![own.depth_bias_constant_factor, own.depth_bias_clamp, own.depth_bias_slope_factor],
        );
        self.set(Key::LINE_WIDTH, words![own.line_width]);
        // SAFETY: it is part of a valid description.
        unsafe {
            let clipping = chained::<vk::PipelineRasterizationDepthClipStateCreateInfoEXT>(own.p_next);
            self.set(Key::DEPTH_CLIP_ENABLE_EXT, clipping.map(|it| it.depth_clip_enable));
            let provoking = chained::<vk::PipelineRasterizationProvokingVertexStateCreateInfoEXT>(own.p_next);
            self.set(Key::PROVOKING_VERTEX_MODE_EXT, provoking.map(|it| it.provoking_vertex_mode.word()));
            let lines = chained::<vk::PipelineRasterizationLineStateCreateInfoEXT>(own.p_next);
            self.set(Key::LINE_RASTERIZATION_MODE_EXT, lines.map(|it| it.line_rasterization_mode.word()));
            self.set(Key::LINE_STIPPLE_ENABLE_EXT, lines.map(|it| it.stippled_line_enable));
            let conservative = chained::<vk::PipelineRasterizationConservativeStateCreateInfoEXT>(own.p_next);
            self.set(
                Key::CONSERVATIVE_RASTERIZATION_MODE_EXT,
                conservative.map(|it| it.conservative_rasterization_mode.word()),
            );
        }
    }

    fn add_depth_and_stencil(&mut self, own: &vk::PipelineDepthStencilStateCreateInfo) {
        self.set(Key::DEPTH_TEST_ENABLE, [own.depth_test_enable]);
        self.set(Key::DEPTH_WRITE_ENABLE, [own.depth_write_enable]);
        self.set(Key::DEPTH_COMPARE_OP, words![own.depth_compare_op]);
        self.set(Key::DEPTH_BOUNDS_TEST_ENABLE, [own.depth_bounds_test_enable]);
        self.set(Key::STENCIL_TEST_ENABLE, [own.stencil_test_enable]);
        for (face, it) in (0..).zip([own.front, own.back]) {
            self.set_at(Key::STENCIL_OP, face, words![it.fail_op, it.pass_op, it.depth_fail_op, it.compare_op]);
            self.set_at(Key::STENCIL_COMPARE_MASK, face, [it.compare_mask]);
            self.set_at(Key::STENCIL_WRITE_MASK, face, [it.write_mask]);
            self.set_at(Key::STENCIL_REFERENCE, face, [it.reference]);
        }
    }

    unsafe fn add_multisampling(&mut self, own: &vk::PipelineMultisampleStateCreateInfo) {
        self.set(Key::from_raw(SAMPLE_SHADING), [own.sample_shading_enable]);
        self.set(Key::ALPHA_TO_COVERAGE_ENABLE_EXT, [own.alpha_to_coverage_enable]);
        self.set(Key::ALPHA_TO_ONE_ENABLE_EXT, [own.alpha_to_one_enable]);
        // SAFETY: it is part of a valid description.
        self.set(Key::SAMPLE_MASK_EXT, unsafe { own.p_sample_mask.as_ref() }.copied());
    }

    unsafe fn add_blending(
        &mut self,
        own: &vk::PipelineColorBlendStateCreateInfo,
        all: &[vk::PipelineColorBlendAttachmentState],
    ) {
        self.set(Key::LOGIC_OP_ENABLE_EXT, [own.logic_op_enable]);
        self.set(Key::BLEND_CONSTANTS, own.blend_constants.map(f32::to_bits));
        // SAFETY: it is part of a valid description.
        let enables = unsafe {
            chained::<vk::PipelineColorWriteCreateInfoEXT>(own.p_next)
                .map_or(&[][..], |it| slice(it.p_color_write_enables, it.attachment_count))
        };
        for index in 0..own.attachment_count {
            self.set_at(Key::COLOR_WRITE_ENABLE_EXT, index, enables.get(index as usize).copied());
        }
        for (index, it) in (0..).zip(all) {
            self.set_at(Key::COLOR_BLEND_ENABLE_EXT, index, [it.blend_enable]);
            self.set_at(Key::COLOR_WRITE_MASK_EXT, index, words![it.color_write_mask]);
            let color = words![it.src_color_blend_factor, it.dst_color_blend_factor, it.color_blend_op];
            let alpha = words![it.src_alpha_blend_factor, it.dst_alpha_blend_factor, it.alpha_blend_op];
            self.set_at(Key::COLOR_BLEND_EQUATION_EXT, index, [color, alpha].concat());
        }
    }
}

unsafe fn read_if<'a, T>(is_valid: bool, pointer: *const T) -> Option<&'a T> {
    // SAFETY: the caller says when it is valid or null.
    if is_valid { unsafe { pointer.as_ref() } } else { None }
}

/// x, y, width and height.
pub(crate) fn area_of(vk::Rect2D { offset, extent }: vk::Rect2D) -> [u32; 4] {
    [offset.x.cast_unsigned(), offset.y.cast_unsigned(), extent.width, extent.height]
}
