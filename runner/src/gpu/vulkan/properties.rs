//! What a driver can do without its being enabled: subgroups, float controls, and sizes of matrices.

use std::collections::BTreeSet;
use std::ffi::c_void;

use ash::vk;

use super::Physical;
use super::native::stage_flags;
use crate::base::Named;
use crate::gpu::offer::{Offer, SharedMemoryLimit, Subgroups};
use crate::shader::needs::{Component, MatrixProduct};
use crate::vocabulary::{Stage, subgroups_in};

/// Completes the `names` of what a device was made with.
pub(super) fn offer(physical: Physical, mut names: BTreeSet<&'static str>, has_meshes: bool) -> Offer {
    if !names.contains("VK_VERSION_1_1") {
        return Offer { names, ..Offer::default() };
    }
    let mut subgroup = vk::PhysicalDeviceSubgroupProperties::default();
    let mut control = vk::PhysicalDeviceSubgroupSizeControlProperties::default();
    let mut floats = vk::PhysicalDeviceFloatControlsProperties::default();
    let mut meshes = vk::PhysicalDeviceMeshShaderPropertiesEXT::default();
    let mut query = vk::PhysicalDeviceProperties2::default().push_next(&mut subgroup);
    if has_meshes {
        query = query.push_next(&mut meshes);
    }
    let has_control = names.contains("subgroupSizeControl");
    if has_control {
        query = query.push_next(&mut control);
    }
    if names.contains("VK_VERSION_1_2") || names.contains("VK_KHR_shader_float_controls") {
        query = query.push_next(&mut floats);
    }
    // SAFETY: the driver knows each structure of the chain.
    unsafe { physical.instance.get_physical_device_properties2(physical.handle, &mut query) };
    let rows = subgroup_names(&subgroup).into_iter().chain(float_control_names(&floats));
    names.extend(rows.filter_map(|(name, is_there)| is_there.then_some(name)));

    let usual = subgroup.subgroup_size;
    let can_choose = control.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE);
    let subgroups = Subgroups {
        usual_size: Some(usual),
        sizes: if has_control { control.min_subgroup_size..=control.max_subgroup_size } else { usual..=usual },
        most_of_a_chosen_size: can_choose.then_some(control.max_compute_workgroup_subgroups),
    };
    let mut products = Vec::new();
    if names.contains("cooperativeMatrix") {
        products.extend(exact_products(physical));
    }
    if names.contains("cooperativeMatrixFlexibleDimensions") {
        products.extend(flexible_products(physical));
    }
    let limit = |alone, with_payload| has_meshes.then_some(SharedMemoryLimit { alone, with_payload });
    Offer {
        names,
        subgroups: Some(subgroups),
        products,
        task_memory: limit(meshes.max_task_shared_memory_size, meshes.max_task_payload_and_shared_memory_size),
        mesh_memory: limit(meshes.max_mesh_shared_memory_size, meshes.max_mesh_payload_and_shared_memory_size),
    }
}

pub(super) fn subgroup_names(it: &vk::PhysicalDeviceSubgroupProperties) -> Vec<(&'static str, bool)> {
    let has = |operation| it.supported_operations.contains(operation);
    let operations = [
        ("VK_SUBGROUP_FEATURE_BASIC_BIT", has(vk::SubgroupFeatureFlags::BASIC)),
        ("VK_SUBGROUP_FEATURE_VOTE_BIT", has(vk::SubgroupFeatureFlags::VOTE)),
        ("VK_SUBGROUP_FEATURE_ARITHMETIC_BIT", has(vk::SubgroupFeatureFlags::ARITHMETIC)),
        ("VK_SUBGROUP_FEATURE_BALLOT_BIT", has(vk::SubgroupFeatureFlags::BALLOT)),
        ("VK_SUBGROUP_FEATURE_SHUFFLE_BIT", has(vk::SubgroupFeatureFlags::SHUFFLE)),
        ("VK_SUBGROUP_FEATURE_SHUFFLE_RELATIVE_BIT", has(vk::SubgroupFeatureFlags::SHUFFLE_RELATIVE)),
        ("VK_SUBGROUP_FEATURE_CLUSTERED_BIT", has(vk::SubgroupFeatureFlags::CLUSTERED)),
        ("VK_SUBGROUP_FEATURE_QUAD_BIT", has(vk::SubgroupFeatureFlags::QUAD)),
        ("quadOperationsInAllStages", it.quad_operations_in_all_stages == vk::TRUE),
    ];
    let in_stage = |&stage: &Stage| (subgroups_in(stage), it.supported_stages.contains(stage_flags([stage])));
    operations.into_iter().chain(Stage::ALL.iter().map(in_stage)).collect()
}

pub(super) fn float_control_names(it: &vk::PhysicalDeviceFloatControlsProperties) -> [(&'static str, bool); 15] {
    [
        ("shaderSignedZeroInfNanPreserveFloat16", it.shader_signed_zero_inf_nan_preserve_float16 == vk::TRUE),
        ("shaderSignedZeroInfNanPreserveFloat32", it.shader_signed_zero_inf_nan_preserve_float32 == vk::TRUE),
        ("shaderSignedZeroInfNanPreserveFloat64", it.shader_signed_zero_inf_nan_preserve_float64 == vk::TRUE),
        ("shaderDenormPreserveFloat16", it.shader_denorm_preserve_float16 == vk::TRUE),
        ("shaderDenormPreserveFloat32", it.shader_denorm_preserve_float32 == vk::TRUE),
        ("shaderDenormPreserveFloat64", it.shader_denorm_preserve_float64 == vk::TRUE),
        ("shaderDenormFlushToZeroFloat16", it.shader_denorm_flush_to_zero_float16 == vk::TRUE),
        ("shaderDenormFlushToZeroFloat32", it.shader_denorm_flush_to_zero_float32 == vk::TRUE),
        ("shaderDenormFlushToZeroFloat64", it.shader_denorm_flush_to_zero_float64 == vk::TRUE),
        ("shaderRoundingModeRTEFloat16", it.shader_rounding_mode_rte_float16 == vk::TRUE),
        ("shaderRoundingModeRTEFloat32", it.shader_rounding_mode_rte_float32 == vk::TRUE),
        ("shaderRoundingModeRTEFloat64", it.shader_rounding_mode_rte_float64 == vk::TRUE),
        ("shaderRoundingModeRTZFloat16", it.shader_rounding_mode_rtz_float16 == vk::TRUE),
        ("shaderRoundingModeRTZFloat32", it.shader_rounding_mode_rtz_float32 == vk::TRUE),
        ("shaderRoundingModeRTZFloat64", it.shader_rounding_mode_rtz_float64 == vk::TRUE),
    ]
}

fn exact_products(physical: Physical) -> Vec<MatrixProduct> {
    let functions = ash::khr::cooperative_matrix::Instance::new(physical.entry, physical.instance);
    // SAFETY: the driver has the extension.
    let all = unsafe { functions.get_physical_device_cooperative_matrix_properties(physical.handle) };
    let exact = |it: vk::CooperativeMatrixPropertiesKHR| {
        let types = [it.a_type, it.b_type, it.c_type, it.result_type];
        product([it.m_size, it.n_size, it.k_size], types, it.scope.as_raw().cast_unsigned())
    };
    all.unwrap_or_default().into_iter().filter_map(exact).collect()
}

/// `VkCooperativeMatrixFlexibleDimensionsPropertiesNV`, which is newer than ash.
#[repr(C)]
#[derive(Clone, Copy)]
struct FlexibleProduct {
    structure_type: vk::StructureType,
    next: *mut c_void,
    granularities: [u32; 3],
    types: [vk::ComponentTypeKHR; 4],
    saturates: vk::Bool32,
    scope: u32,
    workgroup_invocations: u32,
}

fn flexible_products(physical: Physical) -> Vec<MatrixProduct> {
    type List = unsafe extern "system" fn(vk::PhysicalDevice, *mut u32, *mut FlexibleProduct) -> vk::Result;
    let name = c"vkGetPhysicalDeviceCooperativeMatrixFlexibleDimensionsPropertiesNV";
    let empty = FlexibleProduct {
        structure_type: vk::StructureType::from_raw(1_000_593_001),
        next: std::ptr::null_mut(),
        granularities: [0; 3],
        types: Default::default(),
        saturates: vk::FALSE,
        scope: 0,
        workgroup_invocations: 0,
    };
    let mut count = 0;
    let mut all = Vec::new();
    // SAFETY: the function of that name has this type, and writes at most `count` structures.
    unsafe {
        let found = physical.entry.get_instance_proc_addr(physical.instance.handle(), name.as_ptr());
        if let Some(list) = std::mem::transmute::<vk::PFN_vkVoidFunction, Option<List>>(found)
            && list(physical.handle, &mut count, std::ptr::null_mut()) == vk::Result::SUCCESS
        {
            all.resize(count as usize, empty);
            _ = list(physical.handle, &mut count, all.as_mut_ptr());
        }
    }
    let products = all.iter().take(count as usize).filter_map(|it| product(it.granularities, it.types, it.scope));
    products.map(|least| MatrixProduct { takes_multiples: true, ..least }).collect()
}

fn product([m, n, k]: [u32; 3], types: [vk::ComponentTypeKHR; 4], scope: u32) -> Option<MatrixProduct> {
    let [a, b, c, result] = types.map(component);
    Some(MatrixProduct { m, n, k, takes_multiples: false, a: a?, b: b?, c: c?, result: result?, scope })
}

fn component(ty: vk::ComponentTypeKHR) -> Option<Component> {
    use vk::ComponentTypeKHR as Type;
    Some(match (ty, ty.as_raw()) {
        (Type::FLOAT16, _) => Component::Float { bits: 16 },
        (Type::FLOAT32, _) => Component::Float { bits: 32 },
        (Type::FLOAT64, _) => Component::Float { bits: 64 },
        (Type::SINT8 | Type::UINT8, _) => Component::Integer { bits: 8 },
        (Type::SINT16 | Type::UINT16, _) => Component::Integer { bits: 16 },
        (Type::SINT32 | Type::UINT32, _) => Component::Integer { bits: 32 },
        (Type::SINT64 | Type::UINT64, _) => Component::Integer { bits: 64 },
        // These are newer than ash.
        (_, 1_000_141_000) => Component::BFloat16,
        (_, 1_000_491_002) => Component::E4M3,
        (_, 1_000_491_003) => Component::E5M2,
        _ => return None,
    })
}
