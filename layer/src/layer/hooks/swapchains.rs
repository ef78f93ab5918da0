//! Swapchains, and the presents that end frames.

use ash::vk;

use super::Allocator;
use crate::layer::objects::Swapchain;
use crate::layer::session;
use crate::layer::vulkan::{Driver, slice};

hooks! { |device, next|
    [c"vkCreateSwapchainKHR"]
    fn create(handle: vk::Device, info: &vk::SwapchainCreateInfoKHR, allocator: Allocator, made: *mut vk::SwapchainKHR) -> vk::Result {
        let info = &info.image_usage(info.image_usage | copying_for(&device.driver, info.surface));
        device.on_success(next(handle, info, allocator, made), |state| {
            let (format, extent, layers, usage) = (info.image_format, info.image_extent, info.image_array_layers, info.image_usage);
            state.objects.swapchains.insert(*made, Swapchain { format, extent, layers, usage, images: Vec::new() })
        })
    }

    [c"vkDestroySwapchainKHR"]
    before destroy(handle: vk::Device, swapchain: vk::SwapchainKHR, allocator: Allocator) {
        device.with(|state| {
            let images = state.objects.swapchains.remove(&swapchain).map(|it| it.images);
            images.into_iter().flatten().for_each(|image| state.objects.remove_image(image))
        });
    }

    [c"vkGetSwapchainImagesKHR"]
    fn images(handle: vk::Device, swapchain: vk::SwapchainKHR, count: *mut u32, all: *mut vk::Image) -> vk::Result {
        let result = next(handle, swapchain, count, all);
        let given = if matches!(result, vk::Result::SUCCESS | vk::Result::INCOMPLETE) { slice(all, *count) } else { &[] };
        device.with(|state| {
            let own = state.objects.swapchains.get_mut(&swapchain)?;
            let info = vk::ImageCreateInfo::default()
                .image_type(vk::ImageType::TYPE_2D)
                .format(own.format)
                .extent(own.extent.into())
                .mip_levels(1)
                .array_layers(own.layers)
                .samples(vk::SampleCountFlags::TYPE_1)
                .usage(own.usage);
            let new = given.get(own.images.len()..)?;
            own.images.extend(new);
            new.iter().for_each(|&image| state.objects.add_image(image, &info));
            Some(())
        });
        result
    }

    [c"vkQueuePresentKHR"]
    before present(queue: vk::Queue, info: &vk::PresentInfoKHR) -> vk::Result {
        device.with(|state| {
            let shown = slice(info.p_swapchains, info.swapchain_count).iter().zip(slice(info.p_image_indices, info.swapchain_count));
            let identity = |(swapchain, &index): (&vk::SwapchainKHR, &u32)| {
                state.objects.image_identities.get(state.objects.swapchains.get(swapchain)?.images.get(index as usize)?).copied()
            };
            let (session, shown) = (session::current(), shown.filter_map(identity));
            let is_taken = session.takes_this_frame();
            session.tally(|tally| {
                tally.summary.presented.extend(shown.filter(|_| is_taken));
                (tally.summary.presents, tally.passes) = (tally.summary.presents + 1, 0);
            });
            is_taken.then(session::write_summary)
        });
    }
}

/// The usage that lets a surface's images be copied from, if it offers that.
unsafe fn copying_for(driver: &Driver, surface: vk::SurfaceKHR) -> vk::ImageUsageFlags {
    let mut capabilities = vk::SurfaceCapabilitiesKHR::default();
    let ask = driver.instance.surfaces.get_physical_device_surface_capabilities_khr;
    // SAFETY: a program that has a surface has enabled its extension.
    _ = unsafe { ask(driver.physical, surface, &mut capabilities) };
    capabilities.supported_usage_flags & vk::ImageUsageFlags::TRANSFER_SRC
}
