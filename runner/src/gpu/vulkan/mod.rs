//! What wgpu does not ask of a Vulkan driver, and shaders need. The device is made here, with every
//! feature that a shader can use, and is then handed to wgpu, which does all the rest.

#![allow(unsafe_code)]

mod addresses;
mod features;
mod native;
mod own_resources;
mod properties;
mod raw_device;
mod registry;
mod stand_ins;
mod texel_copies;

use std::collections::BTreeSet;
use std::ffi::{CStr, c_char};

use ash::vk;
use wgpu::hal::api::Vulkan;

pub(super) use self::addresses::addressable_buffer;
use self::features::SupportedFeatures;
pub(crate) use self::native::stage_flags;
pub(super) use self::native::{
    Descriptors, Handles, LayoutBinding, NativePipeline, NativeProgram, NativeStage, NativeWork, Pass, SubgroupRequest,
    descriptor_type, record,
};
pub(super) use self::raw_device::RawDevice;
pub(super) use self::stand_ins::{noticing_refusal, with_layouts_mended};
pub(super) use self::texel_copies::TexelCopy;
use super::offer::Offer;
use super::{MATRICES, MESH_STAGES, RAY_QUERIES};

/// wgpu asks for no later version, so no later one may be relied on.
const VERSIONS: [(u32, &str); 4] = [
    (vk::API_VERSION_1_0, "VK_VERSION_1_0"),
    (vk::API_VERSION_1_1, "VK_VERSION_1_1"),
    (vk::API_VERSION_1_2, "VK_VERSION_1_2"),
    (vk::API_VERSION_1_3, "VK_VERSION_1_3"),
];

/// wgpu's allocator gives out addresses only if it sees this name.
const ADDRESS_EXTENSION: &CStr = ash::khr::buffer_device_address::NAME;

pub(super) struct Opened {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub offer: Offer,
}

/// A driver's physical device, and the way to ask about it.
#[derive(Clone, Copy)]
struct Physical<'a> {
    entry: &'a ash::Entry,
    instance: &'a ash::Instance,
    handle: vk::PhysicalDevice,
}

/// Whether this feature or extension of Vulkan is enabled wherever a driver has it.
pub fn is_enabled_where_offered(name: &str) -> bool {
    let mut features = registry::FEATURE_STRUCTS.iter().flat_map(|kind| kind.members).chain(registry::CORE_FEATURES);
    features.any(|known| *known == name) || registry::EXTENSIONS.iter().any(|known| known.to_bytes() == name.as_bytes())
}

/// Lets wgpu take cooperative matrices, ray queries and mesh stages.
pub(super) fn experimental_features() -> wgpu::ExperimentalFeatures {
    // SAFETY: their bugs can harm only a worker process, whose end is one test's result.
    unsafe { wgpu::ExperimentalFeatures::enabled() }
}

/// Features that wgpu offers because the driver lists their extensions, though it has switched them off. lavapipe does
/// that to cooperative matrices where its vectors are narrow, and no device can be made with them.
pub(super) fn only_named(adapter: &wgpu::Adapter) -> wgpu::Features {
    let offered = adapter.features() & (MATRICES | RAY_QUERIES | MESH_STAGES);
    // SAFETY: the adapter is only read, and outlives this.
    let Some(hal) = unsafe { adapter.as_hal::<Vulkan>() }.filter(|_| !offered.is_empty()) else {
        return wgpu::Features::empty();
    };
    let mut structures = vk::PhysicalDeviceAccelerationStructureFeaturesKHR::default();
    let mut queries = vk::PhysicalDeviceRayQueryFeaturesKHR::default();
    let mut meshes = vk::PhysicalDeviceMeshShaderFeaturesEXT::default();
    let mut matrices = vk::PhysicalDeviceCooperativeMatrixFeaturesKHR::default();
    let mut all = vk::PhysicalDeviceFeatures2::default();
    if offered.contains(MATRICES) {
        all = all.push_next(&mut matrices);
    }
    if offered.contains(wgpu::Features::EXPERIMENTAL_RAY_QUERY) {
        all = all.push_next(&mut structures).push_next(&mut queries);
    }
    if offered.intersects(MESH_STAGES) {
        all = all.push_next(&mut meshes);
    }
    // SAFETY: the driver has the extension of each structure in the chain.
    unsafe { hal.shared_instance().raw_instance().get_physical_device_features2(hal.raw_physical_device(), &mut all) };
    let mut absent = wgpu::Features::empty();
    absent.set(MATRICES, matrices.cooperative_matrix == vk::FALSE);
    absent.set(RAY_QUERIES, structures.acceleration_structure & queries.ray_query == vk::FALSE);
    absent.set(MESH_STAGES, meshes.task_shader & meshes.mesh_shader == vk::FALSE);
    absent
}

/// None if `adapter` is not Vulkan's.
pub(super) fn open(adapter: &wgpu::Adapter, descriptor: &wgpu::DeviceDescriptor) -> Option<Result<Opened, String>> {
    // SAFETY: the adapter is only read, and outlives this.
    let hal = unsafe { adapter.as_hal::<Vulkan>() }?;
    let opened = open_in_hal(&hal, descriptor).and_then(|(device, offer)| {
        // SAFETY: `device` was made from this adapter, with at least what `descriptor` asks for.
        let (device, queue) =
            unsafe { adapter.create_device_from_hal(device, descriptor) }.map_err(|error| error.to_string())?;
        Ok(Opened { device, queue, offer })
    });
    Some(opened)
}

fn open_in_hal(
    adapter: &wgpu::hal::vulkan::Adapter,
    descriptor: &wgpu::DeviceDescriptor,
) -> Result<(wgpu::hal::OpenDevice<Vulkan>, Offer), String> {
    let shared = adapter.shared_instance();
    let physical =
        Physical { entry: shared.entry(), instance: shared.raw_instance(), handle: adapter.raw_physical_device() };
    let version = adapter.physical_device_capabilities().properties().api_version.min(shared.instance_api_version());
    let mut names: BTreeSet<&str> = VERSIONS.iter().filter(|row| row.0 <= version).map(|row| row.1).collect();

    let mut extensions = adapter.required_device_extensions(descriptor.required_features);
    let mut wgpu_features = adapter.physical_device_features(&extensions, descriptor.required_features);
    // Vulkan 1.0 has no way to ask about any of ours.
    let ours = registry::EXTENSIONS.iter().filter(|_| version >= vk::API_VERSION_1_1);
    for &extension in ours.filter(|name| adapter.physical_device_capabilities().supports_extension(name)) {
        names.extend(extension.to_str());
        extensions.extend((!extensions.contains(&extension)).then_some(extension));
    }

    let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(0).queue_priorities(&[1.0])];
    let pointers: Vec<*const c_char> = extensions.iter().map(|name| name.as_ptr()).collect();
    let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&pointers);
    let mut supported = SupportedFeatures::of(physical, &names);
    let mut info = wgpu_features.add_to_device_create(info);
    // SAFETY: wgpu has just built the chain, of structures that it lends mutably. `supported` outlives `info`.
    names.extend(unsafe { supported.enable_in(&mut info) });
    // SAFETY: `info` names only what the driver has said that it supports.
    let device = unsafe { stand_ins::create_device(physical, &info) }.map_err(|error| error.to_string())?;

    if names.contains("bufferDeviceAddress") && !extensions.contains(&ADDRESS_EXTENSION) {
        extensions.push(ADDRESS_EXTENSION);
    }
    let wgpu::DeviceDescriptor { required_features, required_limits, memory_hints, .. } = descriptor;
    // SAFETY: the device has all that wgpu would have enabled, and the queue that it would have asked for.
    let device = unsafe {
        adapter.device_from_raw(device, None, &extensions, *required_features, required_limits, memory_hints, 0, 0)
    };
    let has_meshes = extensions.contains(&ash::ext::mesh_shader::NAME);
    Ok((device.map_err(|error| error.to_string())?, properties::offer(physical, names, has_meshes)))
}
