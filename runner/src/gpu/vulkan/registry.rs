//! The Vulkan features and extensions that shaders and native steps can need, from the Vulkan registry, 1.4.359.
//!
//! They are data, not ash's types, because drivers and compilers are years ahead of those. In a
//! list of members, `-` stands for one that is no concern of theirs and is left as wgpu has it.

use std::ffi::CStr;

/// A structure that extends `VkPhysicalDeviceFeatures2`.
pub(super) struct FeatureStruct {
    pub structure_type: i32,
    /// A device may be asked for it if it has any one of these.
    pub offered_by: &'static [&'static str],
    /// The booleans that follow `sType` and `pNext`, in order.
    pub members: &'static [&'static str],
}

/// The members of `VkPhysicalDeviceFeatures`.
#[rustfmt::skip]
pub(super) const CORE_FEATURES: &[&str] = &[
    "-", "-", "imageCubeArray", "-", "geometryShader", "tessellationShader", "sampleRateShading", "-", "-", "-", "-",
    "-", "-", "-", "-", "wideLines", "-", "-", "multiViewport", "-", "-", "-", "-", "-", "-", "-", "-",
    "shaderTessellationAndGeometryPointSize", "shaderImageGatherExtended", "-", "shaderStorageImageMultisample",
    "shaderStorageImageReadWithoutFormat", "shaderStorageImageWriteWithoutFormat",
    "shaderUniformBufferArrayDynamicIndexing", "shaderSampledImageArrayDynamicIndexing",
    "shaderStorageBufferArrayDynamicIndexing", "shaderStorageImageArrayDynamicIndexing", "shaderClipDistance",
    "shaderCullDistance", "shaderFloat64", "shaderInt64", "shaderInt16", "shaderResourceResidency",
    "shaderResourceMinLod", "-", "-", "-", "-", "-", "-", "-", "-", "-", "-", "-",
];

/// Each is enabled wherever the driver has it. The list includes what they depend on.
#[rustfmt::skip]
pub(super) const EXTENSIONS: &[&CStr] = &[
    c"VK_AMD_gcn_shader", c"VK_AMD_gpu_shader_half_float", c"VK_AMD_gpu_shader_int16", c"VK_AMD_shader_ballot",
    c"VK_AMD_shader_early_and_late_fragment_tests", c"VK_AMD_shader_explicit_vertex_parameter",
    c"VK_AMD_shader_fragment_mask", c"VK_AMD_shader_image_load_store_lod", c"VK_AMD_shader_trinary_minmax",
    c"VK_AMD_texture_gather_bias_lod", c"VK_ARM_shader_core_builtins", c"VK_EXT_conservative_rasterization",
    c"VK_EXT_cooperative_matrix_maintenance1", c"VK_EXT_depth_clip_control", c"VK_EXT_depth_clip_enable",
    c"VK_EXT_line_rasterization", c"VK_EXT_pipeline_robustness", c"VK_EXT_provoking_vertex",
    c"VK_EXT_descriptor_indexing", c"VK_EXT_fragment_shader_interlock",
    c"VK_EXT_post_depth_coverage", c"VK_EXT_scalar_block_layout", c"VK_EXT_shader_64bit_indexing",
    c"VK_EXT_shader_atomic_float", c"VK_EXT_shader_atomic_float2", c"VK_EXT_shader_demote_to_helper_invocation",
    c"VK_EXT_shader_float8", c"VK_EXT_shader_image_atomic_int64", c"VK_EXT_shader_long_vector",
    c"VK_EXT_shader_ocp_microscaling_types", c"VK_EXT_shader_replicated_composites", c"VK_EXT_shader_split_barrier",
    c"VK_EXT_shader_stencil_export", c"VK_EXT_shader_subgroup_ballot", c"VK_EXT_shader_subgroup_partitioned",
    c"VK_EXT_shader_subgroup_vote", c"VK_EXT_shader_viewport_index_layer", c"VK_EXT_subgroup_size_control",
    c"VK_GOOGLE_decorate_string", c"VK_GOOGLE_hlsl_functionality1", c"VK_GOOGLE_user_type",
    c"VK_INTEL_shader_integer_functions2", c"VK_KHR_16bit_storage", c"VK_KHR_8bit_storage",
    c"VK_KHR_buffer_device_address", c"VK_KHR_compute_shader_derivatives", c"VK_KHR_cooperative_matrix",
    c"VK_KHR_create_renderpass2", c"VK_KHR_device_fault", c"VK_KHR_device_group", c"VK_KHR_format_feature_flags2",
    c"VK_KHR_fragment_shader_barycentric", c"VK_KHR_fragment_shading_rate", c"VK_KHR_maintenance4", c"VK_KHR_multiview",
    c"VK_KHR_shader_abort", c"VK_KHR_shader_atomic_int64", c"VK_KHR_shader_bfloat16", c"VK_KHR_shader_clock",
    c"VK_KHR_shader_constant_data", c"VK_KHR_shader_draw_parameters", c"VK_KHR_shader_expect_assume",
    c"VK_KHR_shader_float16_int8", c"VK_KHR_shader_float_controls", c"VK_KHR_shader_float_controls2",
    c"VK_KHR_shader_fma", c"VK_KHR_shader_integer_dot_product", c"VK_KHR_shader_maximal_reconvergence",
    c"VK_KHR_shader_non_semantic_info", c"VK_KHR_shader_quad_control", c"VK_KHR_shader_relaxed_extended_instruction",
    c"VK_KHR_shader_subgroup_extended_types", c"VK_KHR_shader_subgroup_rotate",
    c"VK_KHR_shader_subgroup_uniform_control_flow", c"VK_KHR_shader_terminate_invocation",
    c"VK_KHR_shader_untyped_pointers", c"VK_KHR_spirv_1_4", c"VK_KHR_storage_buffer_storage_class",
    c"VK_KHR_uniform_buffer_standard_layout", c"VK_KHR_variable_pointers", c"VK_KHR_vulkan_memory_model",
    c"VK_KHR_workgroup_memory_explicit_layout", c"VK_KHR_zero_initialize_workgroup_memory",
    c"VK_NV_compute_shader_derivatives", c"VK_NV_cooperative_matrix", c"VK_NV_cooperative_matrix2",
    c"VK_NV_cooperative_matrix_decode_vector", c"VK_NV_cooperative_vector", c"VK_NV_fragment_shader_barycentric",
    c"VK_NV_raw_access_chains", c"VK_NV_shader_atomic_float16_vector", c"VK_NV_shader_image_footprint",
    c"VK_NV_shader_sm_builtins", c"VK_NV_shader_subgroup_partitioned", c"VK_VALVE_shader_mixed_float_dot_product",
];

#[rustfmt::skip]
pub(super) const FEATURE_STRUCTS: &[FeatureStruct] = &[
    FeatureStruct {
        structure_type: 1_000_053_001,
        offered_by: &["VK_VERSION_1_1", "VK_KHR_multiview"],
        members: &["multiview", "multiviewGeometryShader", "multiviewTessellationShader"],
    },
    FeatureStruct {
        structure_type: 1_000_068_001,
        offered_by: &["VK_EXT_pipeline_robustness"],
        members: &["pipelineRobustness"],
    },
    FeatureStruct {
        structure_type: 1_000_102_000,
        offered_by: &["VK_EXT_depth_clip_enable"],
        members: &["depthClipEnable"],
    },
    FeatureStruct {
        structure_type: 1_000_254_000,
        offered_by: &["VK_EXT_provoking_vertex"],
        members: &["provokingVertexLast"],
    },
    FeatureStruct {
        structure_type: 1_000_259_000,
        offered_by: &["VK_EXT_line_rasterization"],
        members: &["rectangularLines", "bresenhamLines", "smoothLines"],
    },
    FeatureStruct {
        structure_type: 1_000_355_000,
        offered_by: &["VK_EXT_depth_clip_control"],
        members: &["depthClipControl"],
    },
    FeatureStruct {
        structure_type: 1_000_063_000,
        offered_by: &["VK_VERSION_1_1"],
        members: &["shaderDrawParameters"],
    },
    FeatureStruct {
        structure_type: 1_000_082_000,
        offered_by: &["VK_VERSION_1_2", "VK_KHR_shader_float16_int8"],
        members: &["shaderFloat16", "shaderInt8"],
    },
    FeatureStruct {
        structure_type: 1_000_083_000,
        offered_by: &["VK_VERSION_1_1", "VK_KHR_16bit_storage"],
        members: &[
            "storageBuffer16BitAccess", "uniformAndStorageBuffer16BitAccess", "storagePushConstant16",
            "storageInputOutput16",
        ],
    },
    FeatureStruct {
        structure_type: 1_000_120_000,
        offered_by: &["VK_VERSION_1_1", "VK_KHR_variable_pointers"],
        members: &["variablePointersStorageBuffer", "variablePointers"],
    },
    FeatureStruct {
        structure_type: 1_000_141_000,
        offered_by: &["VK_KHR_shader_bfloat16"],
        members: &["shaderBFloat16Type", "shaderBFloat16DotProduct", "shaderBFloat16CooperativeMatrix"],
    },
    FeatureStruct {
        structure_type: 1_000_154_000,
        offered_by: &["VK_NV_shader_sm_builtins"],
        members: &["shaderSMBuiltins"],
    },
    FeatureStruct {
        structure_type: 1_000_161_001,
        offered_by: &["VK_VERSION_1_2", "VK_EXT_descriptor_indexing"],
        members: &[
            "shaderInputAttachmentArrayDynamicIndexing", "shaderUniformTexelBufferArrayDynamicIndexing",
            "shaderStorageTexelBufferArrayDynamicIndexing", "shaderUniformBufferArrayNonUniformIndexing",
            "shaderSampledImageArrayNonUniformIndexing", "shaderStorageBufferArrayNonUniformIndexing",
            "shaderStorageImageArrayNonUniformIndexing", "shaderInputAttachmentArrayNonUniformIndexing",
            "shaderUniformTexelBufferArrayNonUniformIndexing", "shaderStorageTexelBufferArrayNonUniformIndexing", "-",
            "-", "-", "-", "-", "-", "-", "-", "-", "runtimeDescriptorArray",
        ],
    },
    FeatureStruct {
        structure_type: 1_000_175_000,
        offered_by: &["VK_VERSION_1_2", "VK_KHR_shader_subgroup_extended_types"],
        members: &["shaderSubgroupExtendedTypes"],
    },
    FeatureStruct {
        structure_type: 1_000_177_000,
        offered_by: &["VK_VERSION_1_2", "VK_KHR_8bit_storage"],
        members: &["storageBuffer8BitAccess", "uniformAndStorageBuffer8BitAccess", "storagePushConstant8"],
    },
    FeatureStruct {
        structure_type: 1_000_180_000,
        offered_by: &["VK_VERSION_1_2", "VK_KHR_shader_atomic_int64"],
        members: &["shaderBufferInt64Atomics", "shaderSharedInt64Atomics"],
    },
    FeatureStruct {
        structure_type: 1_000_181_000,
        offered_by: &["VK_KHR_shader_clock"],
        members: &["shaderSubgroupClock", "shaderDeviceClock"],
    },
    FeatureStruct {
        structure_type: 1_000_201_000,
        offered_by: &["VK_NV_compute_shader_derivatives", "VK_KHR_compute_shader_derivatives"],
        members: &["computeDerivativeGroupQuads", "computeDerivativeGroupLinear"],
    },
    FeatureStruct {
        structure_type: 1_000_203_000,
        offered_by: &["VK_NV_fragment_shader_barycentric", "VK_KHR_fragment_shader_barycentric"],
        members: &["fragmentShaderBarycentric"],
    },
    FeatureStruct {
        structure_type: 1_000_204_000,
        offered_by: &["VK_NV_shader_image_footprint"],
        members: &["imageFootprint"],
    },
    FeatureStruct {
        structure_type: 1_000_209_000,
        offered_by: &["VK_INTEL_shader_integer_functions2"],
        members: &["shaderIntegerFunctions2"],
    },
    FeatureStruct {
        structure_type: 1_000_211_000,
        offered_by: &["VK_VERSION_1_2", "VK_KHR_vulkan_memory_model"],
        members: &[
            "vulkanMemoryModel", "vulkanMemoryModelDeviceScope", "vulkanMemoryModelAvailabilityVisibilityChains",
        ],
    },
    FeatureStruct {
        structure_type: 1_000_215_000,
        offered_by: &["VK_VERSION_1_3", "VK_KHR_shader_terminate_invocation"],
        members: &["shaderTerminateInvocation"],
    },
    FeatureStruct {
        structure_type: 1_000_221_000,
        offered_by: &["VK_VERSION_1_2", "VK_EXT_scalar_block_layout"],
        members: &["scalarBlockLayout"],
    },
    FeatureStruct {
        structure_type: 1_000_225_002,
        offered_by: &["VK_VERSION_1_3", "VK_EXT_subgroup_size_control"],
        members: &["subgroupSizeControl", "computeFullSubgroups"],
    },
    FeatureStruct {
        structure_type: 1_000_226_003,
        offered_by: &["VK_KHR_fragment_shading_rate"],
        members: &["pipelineFragmentShadingRate", "primitiveFragmentShadingRate", "attachmentFragmentShadingRate"],
    },
    FeatureStruct {
        structure_type: 1_000_231_000,
        offered_by: &["VK_KHR_shader_constant_data"],
        members: &["shaderConstantData"],
    },
    FeatureStruct {
        structure_type: 1_000_233_000,
        offered_by: &["VK_KHR_shader_abort"],
        members: &["shaderAbort"],
    },
    FeatureStruct {
        structure_type: 1_000_234_000,
        offered_by: &["VK_EXT_shader_image_atomic_int64"],
        members: &["shaderImageInt64Atomics"],
    },
    FeatureStruct {
        structure_type: 1_000_235_000,
        offered_by: &["VK_KHR_shader_quad_control"],
        members: &["shaderQuadControl"],
    },
    FeatureStruct {
        structure_type: 1_000_249_000,
        offered_by: &["VK_NV_cooperative_matrix"],
        members: &["cooperativeMatrixNV"],
    },
    FeatureStruct {
        structure_type: 1_000_251_000,
        offered_by: &["VK_EXT_fragment_shader_interlock"],
        members: &[
            "fragmentShaderSampleInterlock", "fragmentShaderPixelInterlock", "fragmentShaderShadingRateInterlock",
        ],
    },
    FeatureStruct {
        structure_type: 1_000_253_000,
        offered_by: &["VK_VERSION_1_2", "VK_KHR_uniform_buffer_standard_layout"],
        members: &["uniformBufferStandardLayout"],
    },
    FeatureStruct {
        structure_type: 1_000_257_000,
        offered_by: &["VK_VERSION_1_2", "VK_KHR_buffer_device_address"],
        members: &["bufferDeviceAddress"],
    },
    FeatureStruct {
        structure_type: 1_000_260_000,
        offered_by: &["VK_EXT_shader_atomic_float"],
        members: &[
            "shaderBufferFloat32Atomics", "shaderBufferFloat32AtomicAdd", "shaderBufferFloat64Atomics",
            "shaderBufferFloat64AtomicAdd", "shaderSharedFloat32Atomics", "shaderSharedFloat32AtomicAdd",
            "shaderSharedFloat64Atomics", "shaderSharedFloat64AtomicAdd", "shaderImageFloat32Atomics",
            "shaderImageFloat32AtomicAdd",
        ],
    },
    FeatureStruct {
        structure_type: 1_000_273_000,
        offered_by: &["VK_EXT_shader_atomic_float2"],
        members: &[
            "shaderBufferFloat16Atomics", "shaderBufferFloat16AtomicAdd", "shaderBufferFloat16AtomicMinMax",
            "shaderBufferFloat32AtomicMinMax", "shaderBufferFloat64AtomicMinMax", "shaderSharedFloat16Atomics",
            "shaderSharedFloat16AtomicAdd", "shaderSharedFloat16AtomicMinMax", "shaderSharedFloat32AtomicMinMax",
            "shaderSharedFloat64AtomicMinMax", "shaderImageFloat32AtomicMinMax",
        ],
    },
    FeatureStruct {
        structure_type: 1_000_276_000,
        offered_by: &["VK_VERSION_1_3", "VK_EXT_shader_demote_to_helper_invocation"],
        members: &["shaderDemoteToHelperInvocation"],
    },
    FeatureStruct {
        structure_type: 1_000_280_000,
        offered_by: &["VK_VERSION_1_3", "VK_KHR_shader_integer_dot_product"],
        members: &["shaderIntegerDotProduct"],
    },
    FeatureStruct {
        structure_type: 1_000_305_000,
        offered_by: &["VK_EXT_shader_split_barrier"],
        members: &["shaderSplitBarrier"],
    },
    FeatureStruct {
        structure_type: 1_000_321_000,
        offered_by: &["VK_AMD_shader_early_and_late_fragment_tests"],
        members: &["shaderEarlyAndLateFragmentTests"],
    },
    FeatureStruct {
        structure_type: 1_000_323_000,
        offered_by: &["VK_KHR_shader_subgroup_uniform_control_flow"],
        members: &["shaderSubgroupUniformControlFlow"],
    },
    FeatureStruct {
        structure_type: 1_000_325_000,
        offered_by: &["VK_VERSION_1_3", "VK_KHR_zero_initialize_workgroup_memory"],
        members: &["shaderZeroInitializeWorkgroupMemory"],
    },
    FeatureStruct {
        structure_type: 1_000_336_000,
        offered_by: &["VK_KHR_workgroup_memory_explicit_layout"],
        members: &[
            "workgroupMemoryExplicitLayout", "workgroupMemoryExplicitLayoutScalarBlockLayout",
            "workgroupMemoryExplicitLayout8BitAccess", "workgroupMemoryExplicitLayout16BitAccess",
        ],
    },
    FeatureStruct {
        structure_type: 1_000_387_000,
        offered_by: &["VK_KHR_shader_untyped_pointers"],
        members: &["shaderUntypedPointers"],
    },
    FeatureStruct {
        structure_type: 1_000_413_000,
        offered_by: &["VK_VERSION_1_3", "VK_KHR_maintenance4"],
        members: &["maintenance4"],
    },
    FeatureStruct {
        structure_type: 1_000_416_000,
        offered_by: &["VK_KHR_shader_subgroup_rotate"],
        members: &["shaderSubgroupRotate", "shaderSubgroupRotateClustered"],
    },
    FeatureStruct {
        structure_type: 1_000_434_000,
        offered_by: &["VK_KHR_shader_maximal_reconvergence"],
        members: &["shaderMaximalReconvergence"],
    },
    FeatureStruct {
        structure_type: 1_000_491_000,
        offered_by: &["VK_NV_cooperative_vector"],
        members: &["cooperativeVector", "cooperativeVectorTraining"],
    },
    FeatureStruct {
        structure_type: 1_000_497_000,
        offered_by: &["VK_ARM_shader_core_builtins"],
        members: &["shaderCoreBuiltins"],
    },
    FeatureStruct {
        structure_type: 1_000_506_000,
        offered_by: &["VK_KHR_cooperative_matrix"],
        members: &["cooperativeMatrix"],
    },
    FeatureStruct {
        structure_type: 1_000_528_000,
        offered_by: &["VK_KHR_shader_float_controls2"],
        members: &["shaderFloatControls2"],
    },
    FeatureStruct {
        structure_type: 1_000_544_000,
        offered_by: &["VK_KHR_shader_expect_assume"],
        members: &["shaderExpectAssume"],
    },
    FeatureStruct {
        structure_type: 1_000_555_000,
        offered_by: &["VK_NV_raw_access_chains"],
        members: &["shaderRawAccessChains"],
    },
    FeatureStruct {
        structure_type: 1_000_558_000,
        offered_by: &["VK_KHR_shader_relaxed_extended_instruction"],
        members: &["shaderRelaxedExtendedInstruction"],
    },
    FeatureStruct {
        structure_type: 1_000_563_000,
        offered_by: &["VK_NV_shader_atomic_float16_vector"],
        members: &["shaderFloat16VectorAtomics"],
    },
    FeatureStruct {
        structure_type: 1_000_564_000,
        offered_by: &["VK_EXT_shader_replicated_composites"],
        members: &["shaderReplicatedComposites"],
    },
    FeatureStruct {
        structure_type: 1_000_567_000,
        offered_by: &["VK_EXT_shader_float8"],
        members: &["shaderFloat8", "shaderFloat8CooperativeMatrix"],
    },
    FeatureStruct {
        structure_type: 1_000_579_000,
        offered_by: &["VK_KHR_shader_fma"],
        members: &["shaderFmaFloat16", "shaderFmaFloat32", "shaderFmaFloat64"],
    },
    FeatureStruct {
        structure_type: 1_000_593_000,
        offered_by: &["VK_NV_cooperative_matrix2"],
        members: &[
            "cooperativeMatrixWorkgroupScope", "cooperativeMatrixFlexibleDimensions", "cooperativeMatrixReductions",
            "cooperativeMatrixConversions", "cooperativeMatrixPerElementOperations",
            "cooperativeMatrixTensorAddressing", "cooperativeMatrixBlockLoads",
        ],
    },
    FeatureStruct {
        structure_type: 1_000_627_000,
        offered_by: &["VK_EXT_shader_64bit_indexing"],
        members: &["shader64BitIndexing"],
    },
    FeatureStruct {
        structure_type: 1_000_635_000,
        offered_by: &["VK_EXT_shader_long_vector"],
        members: &["longVector"],
    },
    FeatureStruct {
        structure_type: 1_000_659_000,
        offered_by: &["VK_EXT_cooperative_matrix_maintenance1"],
        members: &[
            "-", "cooperativeMatrixReductions", "cooperativeMatrixConversions", "cooperativeMatrixPerElementOperations",
            "cooperativeMatrixGetCoordinate",
        ],
    },
    FeatureStruct {
        structure_type: 1_000_662_000,
        offered_by: &["VK_EXT_shader_subgroup_partitioned"],
        members: &["shaderSubgroupPartitioned"],
    },
    FeatureStruct {
        structure_type: 1_000_672_000,
        offered_by: &["VK_EXT_shader_ocp_microscaling_types"],
        members: &["shaderFloat4", "shaderFloat6", "shaderFloat8UnsignedE8M0", "shaderMXInt8"],
    },
    FeatureStruct {
        structure_type: 1_000_673_000,
        offered_by: &["VK_VALVE_shader_mixed_float_dot_product"],
        members: &[
            "shaderMixedFloatDotProductFloat16AccFloat32", "shaderMixedFloatDotProductFloat16AccFloat16",
            "shaderMixedFloatDotProductBFloat16Acc", "shaderMixedFloatDotProductFloat8AccFloat32",
        ],
    },
    FeatureStruct {
        structure_type: 1_000_689_000,
        offered_by: &["VK_NV_cooperative_matrix_decode_vector"],
        members: &["cooperativeMatrixDecodeVector"],
    },
];
