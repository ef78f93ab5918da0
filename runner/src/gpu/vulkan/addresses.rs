//! Buffers that have an address.

use ash::vk;
use wgpu::BufferUses;
use wgpu::hal::Device;
use wgpu::hal::api::Vulkan;

/// The least and the most unused bytes that follow such a buffer. An access that runs over its end
/// or before the next one's start must not land in a neighbour, where it would be no fault.
const GAP_BYTES: [u64; 2] = [64 << 10, 16 << 20];

/// A buffer and its address. The caller has to fill all of it, since wgpu will not clear it.
pub(in crate::gpu) fn addressable_buffer(
    device: &wgpu::Device,
    descriptor: &wgpu::BufferDescriptor,
    has_vulkan_1_2: bool,
) -> Result<(wgpu::Buffer, u64), String> {
    let bound = BufferUses::STORAGE_READ_WRITE | BufferUses::UNIFORM | BufferUses::VERTEX | BufferUses::INDEX;
    let with_gap = wgpu::hal::BufferDescriptor {
        label: descriptor.label,
        size: descriptor.size + descriptor.size.clamp(GAP_BYTES[0], GAP_BYTES[1]),
        // The last is wgpu's only use that asks for an address and for nothing else.
        usage: bound | BufferUses::COPY_SRC | BufferUses::COPY_DST | BufferUses::ACCELERATION_STRUCTURE_SCRATCH,
        memory_flags: wgpu::hal::MemoryFlags::empty(),
    };
    // SAFETY: the buffer is this device's, has at least the size and the uses that wgpu is told of, and is
    // not empty. Only a case that has been admitted comes here, so the device has addresses.
    unsafe {
        let hal = device.as_hal::<Vulkan>().ok_or("only Vulkan has addresses")?;
        let (buffer, _) = hal.create_buffer(&with_gap).map_err(|error| error.to_string())?;
        let info = vk::BufferDeviceAddressInfo::default().buffer(buffer.raw_handle());
        let address = if has_vulkan_1_2 {
            hal.raw_device().get_buffer_device_address(&info)
        } else {
            // Before that the function has the extension's name.
            ash::khr::buffer_device_address::Device::new(hal.shared_instance().raw_instance(), hal.raw_device())
                .get_buffer_device_address(&info)
        };
        drop(hal);
        Ok((device.create_buffer_from_hal::<Vulkan>(buffer, descriptor), address))
    }
}
