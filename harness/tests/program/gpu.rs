//! The device, its queue, and buffers that the host can reach.

use std::ffi::{CStr, CString, c_char};
use std::sync::Mutex;

use ash::prelude::VkResult;
use ash::vk::{self, BufferUsageFlags as Usage, MemoryPropertyFlags as Property};
use ash::{ext, khr};

type Destructor = Box<dyn FnOnce(&ash::Device) + Send>;

/// Each is enabled where it is offered. A scenario that needs one fails without it.
const INSTANCE_EXTENSIONS: [&CStr; 3] = [ext::debug_utils::NAME, khr::surface::NAME, ext::headless_surface::NAME];
const DEVICE_EXTENSIONS: [&CStr; 6] = [
    khr::push_descriptor::NAME,
    khr::swapchain::NAME,
    khr::pipeline_library::NAME,
    ext::graphics_pipeline_library::NAME,
    ext::shader_object::NAME,
    ext::mesh_shader::NAME,
];

fn offered(wanted: &[&CStr], all: &[vk::ExtensionProperties]) -> Vec<*const c_char> {
    let is_offered = |name: &&&CStr| all.iter().any(|it| it.extension_name_as_c_str() == Ok(**name));
    wanted.iter().filter(is_offered).map(|name| name.as_ptr()).collect()
}

/// But for robust access.
fn device_with_every_feature(instance: &ash::Instance, physical: vk::PhysicalDevice, family: u32) -> ash::Device {
    let extensions =
        offered(&DEVICE_EXTENSIONS, &unsafe { instance.enumerate_device_extension_properties(physical) }.unwrap());
    let (mut of_1_2, mut of_1_3) =
        (vk::PhysicalDeviceVulkan12Features::default(), vk::PhysicalDeviceVulkan13Features::default());
    let mut libraries = vk::PhysicalDeviceGraphicsPipelineLibraryFeaturesEXT::default().graphics_pipeline_library(true);
    let mut objects = vk::PhysicalDeviceShaderObjectFeaturesEXT::default().shader_object(true);
    let mut meshes = vk::PhysicalDeviceMeshShaderFeaturesEXT::default().mesh_shader(true);
    let mut features = vk::PhysicalDeviceFeatures2::default().push_next(&mut of_1_2).push_next(&mut of_1_3);
    unsafe { instance.get_physical_device_features2(physical, &mut features) };
    features.features.robust_buffer_access = vk::FALSE;
    let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];
    let mut info = vk::DeviceCreateInfo::default()
        .queue_create_infos(&queues)
        .enabled_extension_names(&extensions)
        .push_next(&mut features);
    let optional: [(&CStr, &mut dyn vk::ExtendsDeviceCreateInfo); 3] = [
        (ext::graphics_pipeline_library::NAME, &mut libraries),
        (ext::shader_object::NAME, &mut objects),
        (ext::mesh_shader::NAME, &mut meshes),
    ];
    for (_, own) in
        optional.into_iter().filter(|(name, _)| extensions.iter().any(|&it| unsafe { CStr::from_ptr(it) } == *name))
    {
        info = info.push_next(own);
    }
    unsafe { instance.create_device(physical, &info, None) }.unwrap()
}

pub struct Gpu {
    pub device: ash::Device,
    pub instance: ash::Instance,
    pub family: u32,
    memory: vk::PhysicalDeviceMemoryProperties,
    /// With the number of submissions so far, which is what the latest one sets `timeline` to.
    queue: Mutex<(vk::Queue, u64)>,
    timeline: vk::Semaphore,
    destructors: Mutex<Vec<Destructor>>,
    pub physical: vk::PhysicalDevice,
    pub loader: ash::Entry,
}

/// Sizes and offsets are in words.
#[derive(Clone, Copy)]
pub struct Buffer {
    pub handle: vk::Buffer,
    mapped_at: usize,
    len: usize,
}

impl Gpu {
    pub fn new() -> Self {
        unsafe {
            let loader = ash::Entry::load().unwrap();
            let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
            let extensions =
                offered(&INSTANCE_EXTENSIONS, &loader.enumerate_instance_extension_properties(None).unwrap());
            let info =
                vk::InstanceCreateInfo::default().application_info(&application).enabled_extension_names(&extensions);
            let instance = loader.create_instance(&info, None).unwrap();
            let physical = instance.enumerate_physical_devices().unwrap()[0];
            let families = instance.get_physical_device_queue_family_properties(physical);
            let family =
                families.iter().position(|it| it.queue_flags.contains(vk::QueueFlags::GRAPHICS)).unwrap() as u32;
            let device = device_with_every_feature(&instance, physical, family);
            let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
            let info = vk::SemaphoreCreateInfo::default().push_next(&mut kind);
            Self {
                timeline: device.create_semaphore(&info, None).unwrap(),
                queue: Mutex::new((device.get_device_queue(family, 0), 0)),
                memory: instance.get_physical_device_memory_properties(physical),
                destructors: Mutex::default(),
                loader,
                physical,
                device,
                instance,
                family,
            }
        }
    }

    /// What has been made, which `destroy` is given in the end.
    pub fn keep<T: Copy + Send + 'static>(
        &self,
        made: VkResult<T>,
        destroy: unsafe fn(&ash::Device, T, Option<&vk::AllocationCallbacks>),
    ) -> T {
        let made = made.unwrap();
        self.in_the_end(move |device| unsafe { destroy(device, made, None) });
        made
    }

    pub fn in_the_end(&self, destroy: impl FnOnce(&ash::Device) + Send + 'static) {
        self.destructors.lock().unwrap().push(Box::new(destroy));
    }

    pub fn name(&self, object: impl vk::Handle, name: &str) {
        let name = CString::new(name).unwrap();
        let info = vk::DebugUtilsObjectNameInfoEXT::default().object_handle(object).object_name(&name);
        let calls = ash::ext::debug_utils::Device::new(&self.instance, &self.device);
        unsafe { calls.set_debug_utils_object_name(&info) }.unwrap();
    }

    pub fn buffer(&self, words: &[u32]) -> Buffer {
        self.buffer_before(words, &[])
    }

    /// One whose memory goes on past its end, with `beyond`. It is not made to be copied from: that is left to the layer.
    pub fn buffer_before(&self, words: &[u32], beyond: &[u32]) -> Buffer {
        let usage = Usage::STORAGE_BUFFER | Usage::INDIRECT_BUFFER | Usage::SHADER_DEVICE_ADDRESS | Usage::TRANSFER_DST;
        self.buffer_for(usage | Usage::VERTEX_BUFFER | Usage::INDEX_BUFFER | Usage::UNIFORM_TEXEL_BUFFER, words, beyond)
    }

    pub fn buffer_for(&self, usage: Usage, words: &[u32], beyond: &[u32]) -> Buffer {
        let device = &self.device;
        let info = vk::BufferCreateInfo::default().size(size_of_val(words) as u64).usage(usage);
        unsafe {
            let handle = self.keep(device.create_buffer(&info, None), ash::Device::destroy_buffer);
            let needs = device.get_buffer_memory_requirements(handle);
            let will_do = |(index, it): &(u32, &vk::MemoryType)| {
                needs.memory_type_bits >> index & 1 == 1
                    && it.property_flags.contains(Property::HOST_VISIBLE | Property::HOST_COHERENT)
            };
            let mut flags = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
            let info = vk::MemoryAllocateInfo::default()
                .allocation_size(needs.size + size_of_val(beyond) as u64)
                .memory_type_index((0..).zip(self.memory.memory_types_as_slice()).find(will_do).unwrap().0)
                .push_next(&mut flags);
            let memory = self.keep(device.allocate_memory(&info, None), ash::Device::free_memory);
            device.bind_buffer_memory(handle, memory, 0).unwrap();
            let mapped = device.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default()).unwrap().cast::<u32>();
            mapped.copy_from([words, beyond].concat().as_ptr(), words.len() + beyond.len());
            Buffer { handle, mapped_at: mapped as usize, len: words.len() }
        }
    }

    /// It is not for the host.
    pub fn memory_for(&self, needs: vk::MemoryRequirements) -> vk::DeviceMemory {
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(needs.size)
            .memory_type_index(needs.memory_type_bits.trailing_zeros());
        self.keep(unsafe { self.device.allocate_memory(&info, None) }, ash::Device::free_memory)
    }

    pub fn queue(&self) -> vk::Queue {
        self.queue.lock().unwrap().0
    }

    /// Only the tests' faulty layer has such a queue.
    pub fn submit_to_a_second_queue(&self) {
        let queue = unsafe { self.device.get_device_queue(self.family, 1) };
        unsafe { self.device.queue_submit(queue, &[vk::SubmitInfo::default()], vk::Fence::null()) }.unwrap();
    }

    /// As two words of push constants.
    pub fn address(&self, buffer: Buffer, offset: u64) -> [u32; 2] {
        let info = vk::BufferDeviceAddressInfo::default().buffer(buffer.handle);
        let address = unsafe { self.device.get_buffer_device_address(&info) } + 4 * offset;
        [address as u32, (address >> 32) as u32]
    }

    /// Submits and waits. The tests' faulty layer can fail this kind of wait.
    pub fn run(&self, commands: vk::CommandBuffer) -> VkResult<()> {
        let (commands, timeline) = ([commands], [self.timeline]);
        let mut queue = self.queue.lock().unwrap();
        queue.1 += 1;
        let number = [queue.1];
        let mut values = vk::TimelineSemaphoreSubmitInfo::default().signal_semaphore_values(&number);
        let batch =
            vk::SubmitInfo::default().command_buffers(&commands).signal_semaphores(&timeline).push_next(&mut values);
        unsafe { self.device.queue_submit(queue.0, &[batch], vk::Fence::null()) }?;
        drop(queue);
        let awaited = vk::SemaphoreWaitInfo::default().semaphores(&timeline).values(&number);
        unsafe { self.device.wait_semaphores(&awaited, u64::MAX) }
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        unsafe {
            self.device.device_wait_idle().unwrap();
            self.destructors.get_mut().unwrap().drain(..).rev().for_each(|destroy| destroy(&self.device));
            self.device.destroy_semaphore(self.timeline, None);
            self.device.destroy_device(None);
            self.instance.destroy_instance(None);
        }
    }
}

impl Buffer {
    pub fn whole(self) -> vk::DescriptorBufferInfo {
        vk::DescriptorBufferInfo { buffer: self.handle, offset: 0, range: vk::WHOLE_SIZE }
    }

    pub fn range(self, offset: u64, len: u64) -> vk::DescriptorBufferInfo {
        vk::DescriptorBufferInfo { buffer: self.handle, offset: 4 * offset, range: 4 * len }
    }

    pub fn write(self, words: &[u32]) {
        unsafe { std::slice::from_raw_parts_mut(self.mapped_at as *mut u32, self.len) }.copy_from_slice(words);
    }

    pub fn read(self) -> Vec<u32> {
        unsafe { std::slice::from_raw_parts(self.mapped_at as *const u32, self.len) }.to_vec()
    }
}
