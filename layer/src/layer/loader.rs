//! The loader's protocol for layers: how ours is found, and how it finds the next.

use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::sync::{Arc, Mutex};

use ash::vk::{self, Handle};

use crate::layer::device::Device;
use crate::layer::support::locked;
use crate::layer::vulkan::{Instance, chained, key_of};
use crate::layer::{hooks, session, watcher};

/// How the loader's part of a chain of structures starts.
#[repr(C)]
struct Chained {
    structure_type: vk::StructureType,
    next: *mut Chained,
    /// 0 if `link` is one.
    function: i32,
    link: *mut Link,
}

#[repr(C)]
struct Link {
    next: *mut Link,
    instance_lookup: vk::PFN_vkGetInstanceProcAddr,
    /// Only in a device's link.
    device_lookup: vk::PFN_vkGetDeviceProcAddr,
}

static INSTANCES: Mutex<Vec<Arc<Instance>>> = Mutex::new(Vec::new());

unsafe fn instance_of(handle: impl Handle + Copy) -> Option<Arc<Instance>> {
    // SAFETY: the caller gives an instance, a physical device or null.
    let key = (!handle.is_null()).then(|| unsafe { key_of(handle) })?;
    locked(&INSTANCES).iter().rfind(|instance| instance.key == key).cloned()
}

/// This layer's link, which is moved on for the next layer.
unsafe fn take_link<'a>(chain: *const c_void, structure_type: vk::StructureType) -> Option<&'a Link> {
    let mut chain = chain.cast::<Chained>().cast_mut();
    // SAFETY: the loader puts such a structure in the chain, for layers to change.
    unsafe {
        while !chain.is_null() && ((*chain).structure_type != structure_type || (*chain).function != 0) {
            chain = (*chain).next;
        }
        let link = chain.as_ref()?.link.as_ref()?;
        (*chain).link = link.next;
        Some(link)
    }
}

unsafe extern "system" fn create_instance(
    info: &vk::InstanceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    made: &mut vk::Instance,
) -> vk::Result {
    // SAFETY: the loader's protocol.
    unsafe {
        let Some(link) = take_link(info.p_next, vk::StructureType::LOADER_INSTANCE_CREATE_INFO) else {
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        };
        let lookup = link.instance_lookup;
        let Some(next) = lookup(vk::Instance::null(), c"vkCreateInstance".as_ptr()) else {
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        };
        let result = transmute::<unsafe extern "system" fn(), vk::PFN_vkCreateInstance>(next)(info, allocator, made);
        if result == vk::Result::SUCCESS {
            let calls = ash::Instance::load(&ash::StaticFn { get_instance_proc_addr: lookup }, *made);
            // Later the loader would give the functions of the topmost layer.
            let surfaces = ash::khr::surface::InstanceFn::load(|name| {
                lookup(*made, name.as_ptr()).map_or(std::ptr::null(), |it| it as _)
            });
            locked(&INSTANCES).push(Arc::new(Instance { key: key_of(*made), calls, surfaces, lookup }));
            session::begin(watcher::start);
        }
        result
    }
}

unsafe extern "system" fn destroy_instance(handle: vk::Instance, allocator: *const vk::AllocationCallbacks) {
    // SAFETY: it is live until the call that is passed on.
    unsafe {
        let Some(instance) = instance_of(handle) else { return };
        locked(&INSTANCES).retain(|other| !Arc::ptr_eq(other, &instance));
        instance.calls.destroy_instance(allocator.as_ref());
    }
}

unsafe extern "system" fn create_device(
    physical: vk::PhysicalDevice,
    info: &vk::DeviceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    made: &mut vk::Device,
) -> vk::Result {
    // SAFETY: the loader's protocol.
    unsafe {
        let link = take_link(info.p_next, vk::StructureType::LOADER_DEVICE_CREATE_INFO);
        let Some((link, instance)) = link.zip(instance_of(physical)) else {
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        };
        let Some(next) = (link.instance_lookup)(instance.calls.handle(), c"vkCreateDevice".as_ptr()) else {
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        };
        let lookup = link.device_lookup;
        let result =
            transmute::<unsafe extern "system" fn(), vk::PFN_vkCreateDevice>(next)(physical, info, allocator, made);
        if result == vk::Result::SUCCESS {
            // Names and labels are an instance's extension, though they take a device.
            let find = |name: &CStr| {
                lookup(*made, name.as_ptr()).or_else(|| {
                    name.to_string_lossy()
                        .contains("DebugUtils")
                        .then(|| (instance.lookup)(instance.calls.handle(), name.as_ptr()))?
                })
            };
            let features = chained::<vk::PhysicalDeviceFeatures2>(info.p_next).map(|it| &it.features);
            let is_robust =
                features.or(info.p_enabled_features.as_ref()).is_some_and(|it| it.robust_buffer_access == vk::TRUE);
            Device::add(instance.clone(), physical, *made, lookup, hooks::load_next(&find), is_robust);
        }
        result
    }
}

fn erased(function: *const ()) -> vk::PFN_vkVoidFunction {
    // SAFETY: the caller of a lookup casts it back to the type that goes with its name.
    unsafe { transmute(function) }
}

#[unsafe(no_mangle)]
unsafe extern "system" fn shadecheck_instance_function(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the name ends in a zero.
    unsafe {
        let next = || (instance_of(instance)?.lookup)(instance, name);
        match CStr::from_ptr(name) {
            own if own == c"vkGetInstanceProcAddr" => erased(shadecheck_instance_function as _),
            own if own == c"vkGetDeviceProcAddr" => erased(shadecheck_device_function as _),
            own if own == c"vkCreateInstance" => erased(create_instance as _),
            own if own == c"vkDestroyInstance" => erased(destroy_instance as _),
            own if own == c"vkCreateDevice" => erased(create_device as _),
            other => next().map(|next| hooks::find(other).and_then(erased).unwrap_or(next)),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "system" fn shadecheck_device_function(
    device: vk::Device,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the device is live, and the name ends in a zero.
    unsafe {
        if CStr::from_ptr(name) == c"vkGetDeviceProcAddr" {
            return erased(shadecheck_device_function as _);
        }
        let next = (Device::of(device)?.lookup)(device, name)?;
        hooks::find(CStr::from_ptr(name)).and_then(erased).or(Some(next))
    }
}
