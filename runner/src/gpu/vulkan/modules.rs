//! A function of ours in the place of `vkCreateShaderModule`, to mend the SPIR-V that wgpu makes of WGSL.

use std::cell::Cell;

use ash::vk;
use shadecheck_instrument::link::with_layouts_only_in_buffers;

use super::originals::originals;

thread_local! {
    static MENDS: Cell<bool> = const { Cell::new(false) };
}

/// Runs `create`, which makes a pipeline, and takes naga's stray layouts off the modules that wgpu compiles meanwhile.
/// On other backends it does no more than run it.
pub(in crate::gpu) fn with_layouts_mended<T>(create: impl FnOnce() -> T) -> T {
    MENDS.set(true);
    let pipeline = create();
    MENDS.set(false);
    pipeline
}

pub(super) unsafe extern "system" fn create_shader_module(
    device: vk::Device,
    info: *const vk::ShaderModuleCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    module: *mut vk::ShaderModule,
) -> vk::Result {
    let Some(originals) = originals(device) else { return vk::Result::ERROR_INITIALIZATION_FAILED };
    // SAFETY: these are wgpu's own arguments, and code that takes the place of its code outlives the call.
    unsafe {
        let words = std::slice::from_raw_parts((*info).p_code, (*info).code_size / size_of::<u32>());
        let mended = MENDS.get().then(|| with_layouts_only_in_buffers(words));
        let info = (*info).code(mended.as_deref().unwrap_or(words));
        (originals.create_shader_module)(device, &info, allocator, module)
    }
}
