//! wgpu's device as Vulkan has it, for objects that wgpu cannot make.

use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk;
use wgpu::hal::api::Vulkan;

use crate::vocabulary::Format;

pub(in crate::gpu) struct RawDevice {
    pub(super) device: ash::Device,
    pub(super) instance: ash::Instance,
    physical: vk::PhysicalDevice,
    pub limits: vk::PhysicalDeviceLimits,
    /// These keep the handles alive.
    adapter: wgpu::Adapter,
    pub(super) owner: wgpu::Device,
}

/// Vulkan objects that are destroyed together, the latest first. The device must have finished with them by then.
pub(in crate::gpu) struct Objects {
    pub raw: Arc<RawDevice>,
    destructors: Vec<Destructor>,
}

type Destructor = Box<dyn FnOnce(&ash::Device)>;

pub(super) fn refusal(result: vk::Result) -> String {
    format!("the driver refused it with VK_{result:?}")
}

impl RawDevice {
    /// None on other backends.
    pub fn of(adapter: &wgpu::Adapter, owner: &wgpu::Device) -> Option<Self> {
        // SAFETY: nothing here destroys the handles, and the result holds on to their owners.
        unsafe {
            let hal = owner.as_hal::<Vulkan>()?;
            let (instance, physical) = (hal.shared_instance().raw_instance().clone(), hal.raw_physical_device());
            let limits = instance.get_physical_device_properties(physical).limits;
            let device = hal.raw_device().clone();
            Some(Self { device, instance, physical, limits, adapter: adapter.clone(), owner: owner.clone() })
        }
    }

    pub(super) fn format(&self, format: Format) -> vk::Format {
        match format {
            Format::Vulkan(own) => vk::Format::from_raw(own.number),
            // SAFETY: the adapter is only read.
            Format::WebGpu(own) => unsafe { self.adapter.as_hal::<Vulkan>() }
                .map_or(vk::Format::UNDEFINED, |hal| hal.texture_format_as_raw(own)),
        }
    }

    pub fn format_properties(&self, format: Format) -> vk::FormatProperties {
        // SAFETY: the handle is of this instance.
        unsafe { self.instance.get_physical_device_format_properties(self.physical, self.format(format)) }
    }

    /// What wgpu would say of a format that it lacks.
    pub fn format_features(&self, format: Format) -> wgpu::TextureFormatFeatures {
        use vk::FormatFeatureFlags as Can;
        use wgpu::{TextureFormatFeatureFlags as Flags, TextureUsages as Usages};
        let stores = Flags::STORAGE_READ_ONLY | Flags::STORAGE_WRITE_ONLY | Flags::STORAGE_READ_WRITE;
        let rows = [
            (Can::TRANSFER_SRC, Usages::COPY_SRC, Flags::empty()),
            (Can::TRANSFER_DST, Usages::COPY_DST, Flags::empty()),
            (Can::SAMPLED_IMAGE, Usages::TEXTURE_BINDING, Flags::empty()),
            (Can::SAMPLED_IMAGE_FILTER_LINEAR, Usages::empty(), Flags::FILTERABLE),
            (Can::STORAGE_IMAGE, Usages::STORAGE_BINDING, stores),
            (Can::COLOR_ATTACHMENT, Usages::RENDER_ATTACHMENT, Flags::empty()),
            (Can::COLOR_ATTACHMENT_BLEND, Usages::empty(), Flags::BLENDABLE),
        ];
        let own = self.format_properties(format).optimal_tiling_features;
        let had = || rows.iter().filter(|row| own.contains(row.0));
        wgpu::TextureFormatFeatures {
            allowed_usages: had().map(|row| row.1).collect(),
            flags: had().map(|row| row.2).collect(),
        }
    }

    /// Memory of its own for one resource, on the device if it can be. The caller frees it.
    pub(super) fn allocate(&self, needs: vk::MemoryRequirements) -> VkResult<vk::DeviceMemory> {
        // SAFETY: the handle is of this instance.
        let memory = unsafe { self.instance.get_physical_device_memory_properties(self.physical) };
        let fitting =
            (0..).zip(memory.memory_types_as_slice()).filter(|(nth, _)| needs.memory_type_bits >> nth & 1 == 1);
        let best = fitting.min_by_key(|(_, it)| !it.property_flags.contains(vk::MemoryPropertyFlags::DEVICE_LOCAL));
        let (index, _) = best.ok_or(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)?;
        let info = vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index);
        // SAFETY: the type is one of this device's.
        unsafe { self.device.allocate_memory(&info, None) }
    }
}

impl Objects {
    pub fn new(raw: &Arc<RawDevice>) -> Self {
        Self { raw: raw.clone(), destructors: Vec::new() }
    }

    /// # Safety
    ///
    /// `made` must be a new object of this device, and `destroy` the function for its type.
    pub unsafe fn keep<T: Copy + 'static>(
        &mut self,
        made: VkResult<T>,
        destroy: unsafe fn(&ash::Device, T, Option<&vk::AllocationCallbacks>),
    ) -> Result<T, String> {
        let object = made.map_err(refusal)?;
        // SAFETY: the caller's promise.
        self.destructors.push(Box::new(move |device| unsafe { destroy(device, object, None) }));
        Ok(object)
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        self.destructors.drain(..).rev().for_each(|destroy| destroy(&self.raw.device));
    }
}
