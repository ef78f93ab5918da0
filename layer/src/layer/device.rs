//! One of the program's devices, and all that is known of its objects.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use ash::vk::{self, Handle};

use super::descriptors::{PipelineLayout, Set, SetLayout, Template};
use super::dispatch::Recording;
use super::flight::Flight;
use super::hooks::Next;
use super::loader::{Instance, key_of};
use super::objects::{Buffer, Image, Memory, Module, Pipeline, View};
use super::{Refusal, locked, session};
use crate::spool::Sampler;

static DEVICES: RwLock<Vec<Arc<Device>>> = RwLock::new(Vec::new());

pub(super) struct Device {
    key: usize,
    pub lookup: vk::PFN_vkGetDeviceProcAddr,
    /// Where the calls that are hooked go on to.
    pub next: Next,
    pub driver: Arc<Driver>,
    state: Mutex<State>,
}

/// What the layer's own commands need.
pub(super) struct Driver {
    pub calls: ash::Device,
    pub instance: Arc<Instance>,
    pub physical: vk::PhysicalDevice,
    pub name: String,
    pub subgroup_size: Option<u32>,
    pub memory: vk::PhysicalDeviceMemoryProperties,
}

#[derive(Default)]
pub(super) struct State {
    pub memories: HashMap<vk::DeviceMemory, Memory>,
    pub buffers: HashMap<vk::Buffer, Arc<Buffer>>,
    pub images: HashMap<vk::Image, Arc<Image>>,
    pub views: HashMap<vk::ImageView, Arc<View>>,
    pub samplers: HashMap<vk::Sampler, Result<Sampler, Refusal>>,
    pub modules: HashMap<vk::ShaderModule, Module>,
    pub pipelines: HashMap<vk::Pipeline, Pipeline>,
    pub set_layouts: HashMap<vk::DescriptorSetLayout, Arc<SetLayout>>,
    pub pipeline_layouts: HashMap<vk::PipelineLayout, PipelineLayout>,
    pub templates: HashMap<vk::DescriptorUpdateTemplate, Arc<Template>>,
    pub sets: HashMap<vk::DescriptorSet, (vk::DescriptorPool, Arc<Set>)>,
    pub pools: HashMap<vk::CommandPool, Vec<vk::CommandBuffer>>,
    pub recordings: HashMap<vk::CommandBuffer, Recording>,
    pub flight: Flight,
}

impl Device {
    /// # Safety
    ///
    /// `handle` must have just been made from `physical`.
    pub unsafe fn add(
        instance: Arc<Instance>,
        physical: vk::PhysicalDevice,
        handle: vk::Device,
        lookup: vk::PFN_vkGetDeviceProcAddr,
        next: Next,
    ) {
        // SAFETY: the caller's promise. The second query is made only where Vulkan 1.1 allows it.
        let device = unsafe {
            let properties = instance.calls.get_physical_device_properties(physical);
            let mut subgroups = vk::PhysicalDeviceSubgroupProperties::default();
            if properties.api_version.min(instance.api_version) >= vk::API_VERSION_1_1 {
                instance.calls.get_physical_device_properties2(
                    physical,
                    &mut vk::PhysicalDeviceProperties2::default().push_next(&mut subgroups),
                );
            }
            let driver = Driver {
                calls: ash::Device::load_with(
                    |name| lookup(handle, name.as_ptr()).map_or(std::ptr::null(), |function| function as _),
                    handle,
                ),
                name: properties.device_name_as_c_str().unwrap_or_default().to_string_lossy().into_owned(),
                subgroup_size: Some(subgroups.subgroup_size).filter(|&size| size > 0),
                memory: instance.calls.get_physical_device_memory_properties(physical),
                instance,
                physical,
            };
            Self { key: key_of(handle), lookup, next, driver: Arc::new(driver), state: Mutex::default() }
        };
        DEVICES.write().unwrap_or_else(PoisonError::into_inner).push(Arc::new(device));
    }

    /// # Safety
    ///
    /// `handle` must be a live device, queue or command buffer, or null.
    pub unsafe fn of(handle: impl Handle + Copy) -> Option<Arc<Self>> {
        // SAFETY: the caller's promise.
        let key = (!handle.is_null()).then(|| unsafe { key_of(handle) })?;
        DEVICES.read().unwrap_or_else(PoisonError::into_inner).iter().find(|device| device.key == key).cloned()
    }

    pub fn all() -> Vec<Arc<Self>> {
        DEVICES.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Frees all that the layer has made on the device, which the program is about to destroy.
    pub fn remove(&self) {
        self.with(|state| state.save_all_finished(&self.driver));
        *locked(&self.state) = State::default();
        DEVICES.write().unwrap_or_else(PoisonError::into_inner).retain(|other| other.key != self.key);
        session::write_summary();
    }

    /// Runs the layer's own work. After an error in any, it does no more, and calls are only passed on.
    pub fn with<T>(&self, work: impl FnOnce(&mut State) -> T) -> Option<T> {
        session::guarded(|| work(&mut locked(&self.state)))
    }
}
