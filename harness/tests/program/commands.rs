//! Recording a command buffer, with each way of binding buffers.

use ash::vk::{self, AccessFlags as Access, PipelineBindPoint as Point, PipelineStageFlags as Stage};

use super::gpu::{Buffer, Gpu};
use super::kernel::{Binding, Kernel};

type Ranges = [vk::DescriptorBufferInfo; 2];

pub struct Commands<'a> {
    pub gpu: &'a Gpu,
    pub handle: vk::CommandBuffer,
}

impl<'a> Commands<'a> {
    pub fn primary(gpu: &'a Gpu) -> Self {
        Self::begin(gpu, vk::CommandBufferLevel::PRIMARY, Default::default())
    }

    pub fn secondary(gpu: &'a Gpu) -> Self {
        Self::within(gpu, vk::RenderPass::null())
    }

    /// A secondary one for the first subpass of `pass`, unless that is null.
    pub fn within(gpu: &'a Gpu, pass: vk::RenderPass) -> Self {
        Self::begin(gpu, vk::CommandBufferLevel::SECONDARY, pass)
    }

    /// With a pool of its own, so that threads share none.
    fn begin(gpu: &'a Gpu, level: vk::CommandBufferLevel, pass: vk::RenderPass) -> Self {
        let device = &gpu.device;
        unsafe {
            let info = vk::CommandPoolCreateInfo::default().queue_family_index(gpu.family);
            let pool = gpu.keep(device.create_command_pool(&info, None), ash::Device::destroy_command_pool);
            let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).level(level).command_buffer_count(1);
            let handle = device.allocate_command_buffers(&info).unwrap()[0];
            let inherited = vk::CommandBufferInheritanceInfo::default().render_pass(pass);
            let mut info = vk::CommandBufferBeginInfo::default().inheritance_info(&inherited);
            if pass != vk::RenderPass::null() {
                info.flags = vk::CommandBufferUsageFlags::RENDER_PASS_CONTINUE;
            }
            device.begin_command_buffer(handle, &info).unwrap();
            Self { gpu, handle }
        }
    }

    pub fn bind(&self, kernel: &Kernel, mut ranges: Ranges) -> &Self {
        let device = &self.gpu.device;
        let pusher = ash::khr::push_descriptor::Device::new(&self.gpu.instance, device);
        let offsets = match kernel.binding {
            Binding::Dynamic => ranges.iter_mut().map(|range| std::mem::take(&mut range.offset) as u32).collect(),
            _ => Vec::new(),
        };
        let set = if kernel.binding.is_pushed() { vk::DescriptorSet::null() } else { self.new_set(kernel) };
        // One write that runs on into the second binding.
        let writes = [vk::WriteDescriptorSet::default()
            .dst_set(set)
            .descriptor_type(kernel.binding.descriptor_type())
            .buffer_info(&ranges)];
        let data = ranges.as_ptr().cast();
        unsafe {
            device.cmd_bind_pipeline(self.handle, Point::COMPUTE, kernel.pipeline);
            match kernel.binding {
                Binding::Written | Binding::Dynamic => device.update_descriptor_sets(&writes, &[]),
                Binding::Template => device.update_descriptor_set_with_template(set, self.new_template(kernel), data),
                Binding::Pushed => {
                    pusher.cmd_push_descriptor_set(self.handle, Point::COMPUTE, kernel.layout, 0, &writes)
                }
                Binding::PushedTemplate => {
                    let template = self.new_template(kernel);
                    pusher.cmd_push_descriptor_set_with_template(self.handle, template, kernel.layout, 0, data);
                }
            }
            if !kernel.binding.is_pushed() {
                device.cmd_bind_descriptor_sets(self.handle, Point::COMPUTE, kernel.layout, 0, &[set], &offsets);
            }
        }
        self
    }

    fn new_set(&self, kernel: &Kernel) -> vk::DescriptorSet {
        let device = &self.gpu.device;
        let sizes = [vk::DescriptorPoolSize { ty: kernel.binding.descriptor_type(), descriptor_count: 2 }];
        let info = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
        unsafe {
            let pool = self.gpu.keep(device.create_descriptor_pool(&info, None), ash::Device::destroy_descriptor_pool);
            let layouts = [kernel.set_layout];
            let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&layouts);
            device.allocate_descriptor_sets(&info).unwrap()[0]
        }
    }

    fn new_template(&self, kernel: &Kernel) -> vk::DescriptorUpdateTemplate {
        let entries = [0, 1].map(|slot| {
            vk::DescriptorUpdateTemplateEntry::default()
                .dst_binding(slot)
                .descriptor_count(1)
                .descriptor_type(kernel.binding.descriptor_type())
                .offset(slot as usize * size_of::<vk::DescriptorBufferInfo>())
        });
        let kind = match kernel.binding.is_pushed() {
            true => vk::DescriptorUpdateTemplateType::PUSH_DESCRIPTORS_KHR,
            false => vk::DescriptorUpdateTemplateType::DESCRIPTOR_SET,
        };
        let info = vk::DescriptorUpdateTemplateCreateInfo::default()
            .descriptor_update_entries(&entries)
            .template_type(kind)
            .descriptor_set_layout(kernel.set_layout)
            .pipeline_bind_point(Point::COMPUTE)
            .pipeline_layout(kernel.layout);
        let made = unsafe { self.gpu.device.create_descriptor_update_template(&info, None) };
        self.gpu.keep(made, ash::Device::destroy_descriptor_update_template)
    }

    pub fn push(&self, kernel: &Kernel, words: &[u32]) -> &Self {
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_ne_bytes()).collect();
        let stage = vk::ShaderStageFlags::COMPUTE;
        unsafe { self.gpu.device.cmd_push_constants(self.handle, kernel.layout, stage, 0, &bytes) };
        self
    }

    pub fn dispatch(&self, count: u32) -> &Self {
        unsafe { self.gpu.device.cmd_dispatch(self.handle, count, 1, 1) };
        self.barrier()
    }

    pub fn dispatch_from(&self, base: u32, count: u32) -> &Self {
        unsafe { self.gpu.device.cmd_dispatch_base(self.handle, base, 0, 0, count, 1, 1) };
        self.barrier()
    }

    pub fn dispatch_indirect(&self, counts: Buffer, offset: u64) -> &Self {
        unsafe { self.gpu.device.cmd_dispatch_indirect(self.handle, counts.handle, 4 * offset) };
        self.barrier()
    }

    pub fn execute(&self, secondary: vk::CommandBuffer) -> &Self {
        unsafe { self.gpu.device.cmd_execute_commands(self.handle, &[secondary]) };
        self
    }

    pub fn barrier(&self) -> &Self {
        let (from, to) = (Stage::ALL_COMMANDS, Stage::ALL_COMMANDS | Stage::HOST);
        let later = Access::MEMORY_READ | Access::MEMORY_WRITE | Access::HOST_READ;
        let all = [vk::MemoryBarrier::default().src_access_mask(Access::MEMORY_WRITE).dst_access_mask(later)];
        unsafe { self.gpu.device.cmd_pipeline_barrier(self.handle, from, to, Default::default(), &all, &[], &[]) };
        self
    }

    pub fn end(&self) -> vk::CommandBuffer {
        unsafe { self.gpu.device.end_command_buffer(self.handle) }.unwrap();
        self.handle
    }

    pub fn run(&self) {
        self.gpu.run(self.end()).unwrap();
    }
}
