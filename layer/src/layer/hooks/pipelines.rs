//! Making and naming modules, shader objects and pipelines.

use std::sync::Arc;

use ash::vk::{self, GraphicsPipelineLibraryFlagsEXT as Parts, Handle};

use super::Allocator;
use crate::layer::capture::save_module;
use crate::layer::device::Device;
use crate::layer::objects::{Code, Module, Objects, Pipeline, StageCode};
use crate::layer::session;
use crate::layer::support::Refusal;
use crate::layer::vulkan::states::{Attached, States};
use crate::layer::vulkan::{chained, slice};

hooks! { |device, next|
    [c"vkCreateShaderModule"]
    fn create_module(handle: vk::Device, info: &vk::ShaderModuleCreateInfo, allocator: Allocator, made: *mut vk::ShaderModule) -> vk::Result {
        device.on_success(next(handle, info, allocator, made), |state| {
            state.objects.modules.insert(*made, Module::new(info.p_code, info.code_size))
        })
    }

    [c"vkDestroyShaderModule"]
    before destroy_module(handle: vk::Device, module: vk::ShaderModule, allocator: Allocator) {
        device.with(|state| {
            state.objects.modules.remove(&module);
            state.objects.pipelines.values_mut().for_each(|pipeline| _ = pipeline.named_after.take_if(|own| *own == module));
        });
    }

    [c"vkCreateComputePipelines"]
    fn create_compute(
        handle: vk::Device,
        cache: vk::PipelineCache,
        count: u32,
        infos: *const vk::ComputePipelineCreateInfo,
        allocator: Allocator,
        made: *mut vk::Pipeline,
    ) -> vk::Result {
        let describe = |objects: &Objects, info: &vk::ComputePipelineCreateInfo| {
            code_of(objects, std::slice::from_ref(&info.stage), info.layout, info.flags)
        };
        creating(device, slice(infos, count), describe, || next(handle, cache, count, infos, allocator, made), made)
    }

    [c"vkCreateGraphicsPipelines"]
    fn create_graphics(
        handle: vk::Device,
        cache: vk::PipelineCache,
        count: u32,
        infos: *const vk::GraphicsPipelineCreateInfo,
        allocator: Allocator,
        made: *mut vk::Pipeline,
    ) -> vk::Result {
        let describe = |objects: &Objects, info: &vk::GraphicsPipelineCreateInfo| graphics_code(objects, info);
        creating(device, slice(infos, count), describe, || next(handle, cache, count, infos, allocator, made), made)
    }

    [c"vkDestroyPipeline"]
    before destroy_pipeline(handle: vk::Device, pipeline: vk::Pipeline, allocator: Allocator) {
        device.with(|state| state.objects.pipelines.remove(&pipeline));
    }

    [c"vkCreateShadersEXT"]
    fn create_shaders(handle: vk::Device, count: u32, infos: *const vk::ShaderCreateInfoEXT, allocator: Allocator, made: *mut vk::ShaderEXT) -> vk::Result {
        device.on_success(next(handle, count, infos, allocator, made), |state| {
            for (info, &shader) in slice(infos, count).iter().zip(slice(made, count)) {
                let vk::ShaderCreateInfoEXT { p_next, stage, p_name, p_specialization_info, .. } = *info;
                let stage = vk::PipelineShaderStageCreateInfo { p_next, stage, p_name, p_specialization_info, ..Default::default() };
                let module = (info.code_type == vk::ShaderCodeTypeEXT::SPIRV).then(|| Module::new(info.p_code.cast(), info.code_size));
                let code = StageCode::new(&stage, module).inspect(|code| _ = save_module(&code.described.module, &code.words));
                state.objects.shaders.insert(shader, code);
            }
        })
    }

    [c"vkDestroyShaderEXT"]
    before destroy_shader(handle: vk::Device, shader: vk::ShaderEXT, allocator: Allocator) {
        device.with(|state| state.objects.shaders.remove(&shader));
    }

    [c"vkSetDebugUtilsObjectNameEXT"]
    before set_name(handle: vk::Device, info: &vk::DebugUtilsObjectNameInfoEXT) -> vk::Result {
        if let Some(name) = info.object_name_as_c_str().filter(|name| !name.is_empty()) {
            device.with(|state| rename(&mut state.objects, info.object_type, info.object_handle, &name.to_string_lossy()));
        }
    }
}

/// `create` fills `made`, with one for each of `infos`.
unsafe fn creating<T>(
    device: &Device,
    infos: &[T],
    describe: impl Fn(&Objects, &T) -> Result<Code, Refusal>,
    create: impl FnOnce() -> vk::Result,
    made: *mut vk::Pipeline,
) -> vk::Result {
    let described: Option<Vec<Pipeline>> = device.with(|state| {
        let pipelines = infos.iter().map(|info| Pipeline::new(describe(&state.objects, info)));
        pipelines.inspect(|it| note_compiling(it, true)).collect()
    });
    let result = create();
    // Some may have been made even if others failed.
    device.with(|state| {
        // SAFETY: the driver has written each.
        let all = unsafe { slice(made, infos.len() as u32) }.iter().zip(described.unwrap_or_default());
        let all = all.inspect(|(_, it)| note_compiling(it, false)).filter(|(own, _)| !own.is_null());
        all.for_each(|(&own, pipeline)| state.objects.pipelines.insert(own, pipeline));
    });
    result
}

unsafe fn code_of(
    objects: &Objects,
    stages: &[vk::PipelineShaderStageCreateInfo],
    layout: vk::PipelineLayout,
    flags: vk::PipelineCreateFlags,
) -> Result<Code, Refusal> {
    if flags.contains(vk::PipelineCreateFlags::DESCRIPTOR_BUFFER_EXT) {
        return Err("its descriptors are in a buffer".into());
    }
    // SAFETY: they are the program's, from this call.
    let stages =
        stages.iter().map(|stage| unsafe { StageCode::new(stage, objects.modules.get(&stage.module).cloned()) });
    let push_bytes = objects.pipeline_layouts.get(&layout).map_or(usize::MAX, |layout| layout.push_bytes);
    Ok(Code { stages: stages.collect::<Result<_, _>>()?, push_bytes, ..Code::default() })
}

/// With that of the libraries that it links.
unsafe fn graphics_code(objects: &Objects, info: &vk::GraphicsPipelineCreateInfo) -> Result<Code, Refusal> {
    // SAFETY: it is the program's, from this call. What the pipeline's own parts leave unused is not read.
    unsafe {
        let libraries = chained::<vk::PipelineLibraryCreateInfoKHR>(info.p_next)
            .map_or(&[][..], |it| slice(it.p_libraries, it.library_count));
        let parts = match chained::<vk::GraphicsPipelineLibraryCreateInfoEXT>(info.p_next) {
            Some(own) => own.flags,
            None if libraries.is_empty() => Parts::from_raw(u32::MAX),
            None => Parts::empty(),
        };
        let has_shaders = parts.intersects(Parts::PRE_RASTERIZATION_SHADERS | Parts::FRAGMENT_SHADER);
        let stages = if has_shaders { slice(info.p_stages, info.stage_count) } else { &[] };
        let rendering = chained::<vk::PipelineRenderingCreateInfo>(info.p_next);
        let pass = objects.render_passes.get(&info.render_pass);
        let attached = match pass.and_then(|pass| pass.subpasses.get(info.subpass as usize)) {
            Some(subpass) => {
                Attached { has_colors: subpass.colors.iter().any(Option::is_some), has_depth: subpass.depth.is_some() }
            }
            None => rendering.map_or(Attached::default(), |it| Attached {
                has_colors: it.color_attachment_count > 0,
                has_depth: [it.depth_attachment_format, it.stencil_attachment_format] != [vk::Format::UNDEFINED; 2],
            }),
        };
        let kinds = stages.iter().fold(vk::ShaderStageFlags::empty(), |all, stage| all | stage.stage);
        let mut code = Code {
            states: States::of(info, parts, kinds, attached),
            ..code_of(objects, stages, info.layout, info.flags)?
        };
        for library in libraries {
            let library = objects.pipelines.get(library).ok_or("it links a library that the layer does not know")?;
            let theirs = library.code.clone()?;
            code.stages.extend(theirs.stages.iter().map(Arc::clone));
            code.states.0.extend(theirs.states.0.clone());
        }
        code.stages.sort_by_key(|stage| stage.described.kind);
        Ok(code)
    }
}

/// A driver may crash as it compiles, and the modules are then the bug report.
fn note_compiling(pipeline: &Pipeline, begins: bool) {
    for code in pipeline.code.iter().flat_map(|code| &code.stages) {
        if begins {
            save_module(&code.described.module, &code.words);
            session::note_unsaved_work();
        }
        session::current().tally(|tally| {
            let count = tally.summary.compiling.entry(code.described.module.clone()).or_default();
            *count = if begins { *count + 1 } else { count.saturating_sub(1) };
            tally.summary.compiling.retain(|_, count| *count > 0);
        });
    }
}

fn rename(objects: &mut Objects, kind: vk::ObjectType, handle: u64, name: &str) -> Option<()> {
    match kind {
        vk::ObjectType::IMAGE => objects.image_mut(Handle::from_raw(handle))?.described.name = Some(name.to_owned()),
        vk::ObjectType::PIPELINE => {
            let pipeline = objects.pipelines.get_mut(&Handle::from_raw(handle))?;
            (pipeline.name, pipeline.named_after) = (name.into(), None);
        }
        vk::ObjectType::SHADER_EXT => {
            Arc::make_mut(objects.shaders.get_mut(&Handle::from_raw(handle))?.as_mut().ok()?).name =
                Some(name.to_owned());
        }
        vk::ObjectType::SHADER_MODULE => {
            let module = vk::ShaderModule::from_raw(handle);
            objects.modules.get_mut(&module)?.name = Some(name.to_owned());
            let named = objects.pipelines.values_mut().filter(|pipeline| pipeline.named_after == Some(module));
            named.for_each(|pipeline| pipeline.name = name.into());
        }
        _ => {}
    }
    Some(())
}
