//! The scenarios that draw. Each gives the number of colours in its picture, and a hash of it.

use ash::vk::{
    self, DescriptorType as Type, ImageLayout as Layout, ImageUsageFlags as Usage, SubpassContents as Contents,
};

use super::commands::Commands;
use super::gpu::{Buffer, Gpu};
use super::images::{AREA, COLOR, DEPTH, Image, SIDE};
use super::kernel::{Binding, Kernel};
use super::painter::{Painter, Style};
use super::passes::{Pass, attachment};
use super::scenarios::SECRET;

/// The first two overlap and have opposite windings. The third covers everything.
const TRIANGLES: [f32; 18] =
    [-0.9, -0.8, 0.7, -0.6, -0.5, 0.9, 0.9, 0.8, 0.6, -0.9, -0.8, 0.1, -1.0, -1.0, 3.0, -1.0, -1.0, 3.0];
const WHITE: [f32; 4] = [1.0; 4];
const ORANGE: [f32; 4] = [1.0, 0.6, 0.0, 1.0];
const COPY: &str = "
layout(binding = 0) readonly buffer Src { uint src[]; };
layout(binding = 1) buffer Dst { uint dst[]; };
void main() { dst[gl_WorkGroupID.x] = src[gl_WorkGroupID.x]; }";

struct Scene<'a> {
    gpu: &'a Gpu,
    name: &'a str,
    commands: Commands<'a>,
    vertices: Buffer,
    picture: Image,
}

pub fn draw(gpu: &Gpu, name: &str) -> Vec<u32> {
    let (vertices, picture) = (gpu.buffer(&TRIANGLES.map(f32::to_bits)), Image::target(gpu, "picture"));
    let scene = Scene { gpu, name, commands: Commands::primary(gpu), vertices, picture };
    match name {
        "blended" => scene.two_triangles(Style { blends: true, ..Style::default() }),
        "libraries" => scene.two_triangles(Style { is_linked_from_libraries: true, ..Style::default() }),
        "logic_op" => scene.two_triangles(Style { has_logic_op: true, ..Style::default() }),
        "stencil" => scene.masked(1),
        "samples" => scene.masked(4),
        "subpasses" => scene.subpasses(),
        "indirect_draws" => scene.indirect(),
        "texels" => scene.texels(),
        "transfers" => scene.transfers(),
        "partly_bound" => scene.partly_bound(),
        "objects" => scene.objects(),
        "meshes" => scene.meshes(),
        "overlaid" => scene.overlaid(),
        "continued" => scene.continued(),
        "arena" => scene.arena(),
        "mosaic" => scene.mosaic(),
        "frames" => scene.frames(3),
        "many_frames" => scene.frames(300),
        "more_frames" => scene.frames(3000),
        _ => panic!("there is no scenario {name}"),
    }
    scene.commands.run();
    picture.digest(gpu)
}

impl Scene<'_> {
    fn paint(&self, painter: &Painter, tint: [f32; 4]) -> &Commands<'_> {
        self.commands.paint_with(painter, self.vertices, tint)
    }

    fn bind_image(&self, painter: &Painter, (binding, element, kind): (u32, u32, Type), image: Image, layout: Layout) {
        let info = vk::SamplerCreateInfo::default().mag_filter(vk::Filter::LINEAR).min_filter(vk::Filter::LINEAR);
        let sampler =
            self.gpu.keep(unsafe { self.gpu.device.create_sampler(&info, None) }, ash::Device::destroy_sampler);
        let images = [vk::DescriptorImageInfo { sampler, image_view: image.view, image_layout: layout }];
        let write =
            vk::WriteDescriptorSet::default().dst_set(painter.set).dst_binding(binding).dst_array_element(element);
        unsafe { self.gpu.device.update_descriptor_sets(&[write.descriptor_type(kind).image_info(&images)], &[]) };
    }

    fn two_triangles(&self, style: Style) {
        let painter = style.painter(self.gpu, self.name);
        self.commands.rendering(self.picture, || {
            self.paint(&painter, WHITE).draw(0..1);
            self.paint(&painter, ORANGE).draw(1..2);
        });
    }

    /// From a secondary command buffer, one draw marks the stencil and the next keeps to that.
    fn masked(&self, samples: u32) {
        let depth = Image::new(self.gpu, "mask", DEPTH, Usage::DEPTH_STENCIL_ATTACHMENT, [1, samples]);
        let many = Image::new(self.gpu, "samples", COLOR, Usage::COLOR_ATTACHMENT, [1, samples]);
        let (color, mask, resolved) = ([attachment(0)], attachment(1), [attachment(2)]);
        let subpass = vk::SubpassDescription::default().color_attachments(&color).depth_stencil_attachment(&mask);
        let pass = match samples {
            1 => Pass::new(self.gpu, &[self.picture, depth], &[subpass]),
            _ => Pass::new(self.gpu, &[many, depth, self.picture], &[subpass.resolve_attachments(&resolved)]),
        };
        let inner = Commands::within(self.gpu, pass.handle);
        let face = vk::StencilOpState { compare_mask: 0xff, write_mask: 0xff, reference: 3, ..Default::default() };
        let marking = face.compare_op(vk::CompareOp::ALWAYS).pass_op(vk::StencilOp::REPLACE);
        for (nth, name, stencil, tint) in
            [(0, "mark", marking, WHITE), (1, "inside", face.compare_op(vk::CompareOp::EQUAL), ORANGE)]
        {
            let style =
                Style { pass: pass.handle, is_multisampled: samples > 1, stencil: Some(stencil), ..Style::default() };
            inner.paint_with(&style.painter(self.gpu, name), self.vertices, tint).draw(nth..nth + 1);
        }
        let in_pass = || {
            _ = self
                .commands
                .in_pass(&pass, Contents::SECONDARY_COMMAND_BUFFERS, || _ = self.commands.execute(inner.end()))
        };
        self.commands.labelled(c"the portal", in_pass);
    }

    fn subpasses(&self) {
        let (between, first, second) = (Image::target(self.gpu, "between"), [attachment(0)], [attachment(1)]);
        let subpass = vk::SubpassDescription::default();
        let subpasses =
            [subpass.color_attachments(&first), subpass.input_attachments(&first).color_attachments(&second)];
        let pass = Pass::new(self.gpu, &[between, self.picture], &subpasses);
        let style = Style { pass: pass.handle, ..Style::default() };
        let shading = Some([
            "layout(input_attachment_index = 0, binding = 0) uniform subpassInput earlier;",
            "subpassLoad(earlier).gbra",
        ]);
        let turning = Style { subpass: 1, shading, descriptors: &[(Type::INPUT_ATTACHMENT, 1)], ..style }
            .painter(self.gpu, "turn");
        self.bind_image(&turning, (0, 0, Type::INPUT_ATTACHMENT), between, Layout::GENERAL);
        self.commands.in_pass(&pass, Contents::INLINE, || {
            self.paint(&style.painter(self.gpu, "fill"), WHITE).draw(0..1);
            unsafe { self.gpu.device.cmd_next_subpass(self.commands.handle, Contents::INLINE) };
            self.paint(&turning, WHITE).draw(2..3);
        });
    }

    /// A dispatch writes the counts of two indexed draws, whose vertices and indices lie amid other data.
    fn indirect(&self) {
        let secrets = [SECRET; 600];
        let vertices = self.gpu.buffer(&[&secrets, &TRIANGLES.map(f32::to_bits)[..12], &secrets].concat());
        let indices = self.gpu.buffer(&[&secrets[..], &[1 << 16, 2 | 3 << 16, 4 | 5 << 16], &secrets].concat());
        let [wanted, counts] = [[3, 1, 1200, 300, 0, 3, 1, 1203, 300, 0], [0; 10]].map(|words| self.gpu.buffer(&words));
        let kernel = Kernel::new(self.gpu, "counts", COPY, 0, Binding::Written);
        self.commands.bind(&kernel, [wanted.whole(), counts.whole()]).dispatch(10).rendering(self.picture, || unsafe {
            let handle =
                self.commands.paint_with(&Style::default().painter(self.gpu, self.name), vertices, WHITE).handle;
            self.gpu.device.cmd_bind_index_buffer(handle, indices.handle, 0, vk::IndexType::UINT16);
            self.gpu.device.cmd_draw_indexed_indirect(handle, counts.handle, 0, 2, 20);
        });
    }

    /// A dispatch writes the vertices, at the start of a buffer that also holds other data.
    fn arena(&self) {
        let (arena, kernel) = (
            self.gpu.buffer(&[&[0; 6][..], &[SECRET; 600]].concat()),
            Kernel::new(self.gpu, "places", COPY, 0, Binding::Written),
        );
        self.commands.bind(&kernel, [self.vertices.whole(), arena.range(0, 6)]).dispatch(6);
        let painter = Style::default().painter(self.gpu, self.name);
        self.commands.rendering(self.picture, || self.commands.paint_with(&painter, arena, WHITE).draw(0..1));
    }

    /// A compressed texture, and a texel buffer.
    fn texels(&self) {
        let declarations =
            "layout(binding = 0) uniform sampler2D blocks; layout(binding = 1) uniform samplerBuffer palette;";
        let shading = Some([declarations, "texture(blocks, uv) * texelFetch(palette, int(uv.x > 0.5))"]);
        let descriptors = &[(Type::COMBINED_IMAGE_SAMPLER, 1), (Type::UNIFORM_TEXEL_BUFFER, 1)];
        let painter = Style { shading, descriptors, ..Style::default() }.painter(self.gpu, self.name);
        let blocks = Image::texture(self.gpu, "blocks", vk::Format::BC1_RGBA_UNORM_BLOCK);
        self.bind_image(&painter, (0, 0, Type::COMBINED_IMAGE_SAMPLER), blocks, Layout::SHADER_READ_ONLY_OPTIMAL);
        let palette = self.gpu.buffer(&[0xffff_80ff, 0xff40_ffff]).handle;
        let info = vk::BufferViewCreateInfo::default()
            .buffer(palette)
            .format(vk::Format::R8G8B8A8_UNORM)
            .range(vk::WHOLE_SIZE);
        let views = [self
            .gpu
            .keep(unsafe { self.gpu.device.create_buffer_view(&info, None) }, ash::Device::destroy_buffer_view)];
        let write = vk::WriteDescriptorSet::default()
            .dst_set(painter.set)
            .dst_binding(1)
            .descriptor_type(Type::UNIFORM_TEXEL_BUFFER);
        unsafe { self.gpu.device.update_descriptor_sets(&[write.texel_buffer_view(&views)], &[]) };
        self.commands
            .upload(blocks, &noise(SIDE * SIDE / 8))
            .rendering(self.picture, || self.paint(&painter, WHITE).draw(0..2));
    }

    fn transfers(&self) {
        self.two_triangles(Style::default());
        let small =
            Image::new(self.gpu, "small", COLOR, Usage::SAMPLED | Usage::TRANSFER_SRC | Usage::TRANSFER_DST, [2, 1]);
        self.commands.clear(small, ORANGE).halve(self.picture, small).inset(small, self.picture);
    }

    /// One submission draws, and the next copies a small square from a buffer into that picture.
    fn overlaid(&self) {
        let (first, painter) = (Commands::primary(self.gpu), Style::default().painter(self.gpu, self.name));
        first.rendering(self.picture, || first.paint_with(&painter, self.vertices, WHITE).draw(0..2)).run();
        self.commands.copy_in(self.picture, Layout::GENERAL, 2, &noise(4));
    }

    /// Two draws go on with a picture that an earlier submission has cleared.
    fn continued(&self) {
        let painter = Style::default().painter(self.gpu, self.name);
        Commands::primary(self.gpu).clear(self.picture, ORANGE).run();
        self.commands.rendering_with(vk::AttachmentLoadOp::LOAD, self.picture, || {
            self.paint(&painter, WHITE).draw(0..1);
            self.paint(&painter, ORANGE).draw(1..2);
        });
    }

    /// Of four descriptors, one is written after the draw is recorded. Another is of an image that has no layout yet.
    fn partly_bound(&self) {
        let shading = Some(["layout(binding = 0) uniform sampler2D many[4];", "texture(many[int(tint.x) + 1], uv)"]);
        let painter = Style { shading, descriptors: &[(Type::COMBINED_IMAGE_SAMPLER, 4)], ..Style::default() }
            .painter(self.gpu, self.name);
        let [used, idle] = ["used", "idle"].map(|name| Image::texture(self.gpu, name, COLOR));
        Commands::primary(self.gpu).upload(used, &noise(SIDE * SIDE)).run();
        self.commands.rendering(self.picture, || self.paint(&painter, WHITE).draw(0..2));
        for (element, image) in [(0, idle), (2, used)] {
            self.bind_image(
                &painter,
                (0, element, Type::COMBINED_IMAGE_SAMPLER),
                image,
                Layout::SHADER_READ_ONLY_OPTIMAL,
            );
        }
    }

    fn objects(&self) {
        let draw = |painter: &Painter| self.paint(painter, WHITE).draw(0..2);
        self.commands.rendering(self.picture, || Style::default().with_objects(&self.commands, self.name, draw));
    }

    fn meshes(&self) {
        let painter = Style { is_of_meshes: true, ..Style::default() }.painter(self.gpu, self.name);
        let calls = ash::ext::mesh_shader::Device::new(&self.gpu.instance, &self.gpu.device);
        self.commands.rendering(self.picture, || unsafe {
            calls.cmd_draw_mesh_tasks(self.paint(&painter, ORANGE).handle, 2, 1, 1)
        });
    }

    /// 32 triangles fill the picture. Those at the right loop for longer than some drivers allow.
    fn mosaic(&self) {
        let turns = "uint turns(uint last) { uint n = 0, mixed = 1; for (; n < last; n++) mixed = (mixed * 5 + 1) ^ (mixed >> 7); return n + (mixed & 1u); }";
        let shading = Some([turns, "vec4(float(turns(uv.x > 0.5 && uv.y > 0.5 ? uint(tint.x) : 9u)) / tint.x, uv, 1)"]);
        let corner = |nth: u32| [nth / 6 % 4 + (0b01_1010 >> (nth % 6) & 1), nth / 24 + (0b11_0100 >> (nth % 6) & 1)];
        let vertices =
            self.gpu.buffer(&Vec::from_iter((0..96).flat_map(corner).map(|it| (it as f32 / 2.0 - 1.0).to_bits())));
        let painter = Style { shading, ..Style::default() }.painter(self.gpu, self.name);
        self.commands
            .rendering(self.picture, || self.commands.paint_with(&painter, vertices, [100_000.0; 4]).draw(0..32));
    }

    /// Presents frames to no window. Each command buffer is recorded once, and the colour of a frame depends on its number.
    fn frames(&self, count: u32) {
        let (gpu, surfaces) = (self.gpu, ash::khr::surface::Instance::new(&self.gpu.loader, &self.gpu.instance));
        let calls = ash::khr::swapchain::Device::new(&gpu.instance, &gpu.device);
        let shading =
            Some(["layout(binding = 0) readonly buffer Frame { uint frame; };", "vec4(uv, float(frame) / 5, 1)"]);
        let painter =
            Style { shading, descriptors: &[(Type::STORAGE_BUFFER, 1)], ..Style::default() }.painter(gpu, self.name);
        unsafe {
            let (number, headless) =
                (gpu.buffer(&[0]), ash::ext::headless_surface::Instance::new(&gpu.loader, &gpu.instance));
            let (ranges, surface) =
                ([number.whole()], headless.create_headless_surface(&Default::default(), None).unwrap());
            let write = vk::WriteDescriptorSet::default()
                .dst_set(painter.set)
                .descriptor_type(Type::STORAGE_BUFFER)
                .buffer_info(&ranges);
            gpu.device.update_descriptor_sets(&[write], &[]);
            let images =
                surfaces.get_physical_device_surface_capabilities(gpu.physical, surface).unwrap().min_image_count;
            let info =
                vk::SwapchainCreateInfoKHR::default().surface(surface).min_image_count(images).image_format(COLOR);
            let info = info
                .image_extent(AREA.extent)
                .image_array_layers(1)
                .image_usage(Usage::COLOR_ATTACHMENT)
                .present_mode(vk::PresentModeKHR::FIFO);
            let info = info
                .pre_transform(vk::SurfaceTransformFlagsKHR::IDENTITY)
                .composite_alpha(vk::CompositeAlphaFlagsKHR::OPAQUE);
            let swapchain = calls.create_swapchain(&info, None).unwrap();
            let recorded = Vec::from_iter(calls.get_swapchain_images(swapchain).unwrap().into_iter().map(|handle| {
                let (commands, image) = (Commands::primary(gpu), Image::viewing(gpu, handle, COLOR));
                commands.rendering(image, || commands.paint_with(&painter, self.vertices, WHITE).draw(0..2));
                // What is drawn last is not what is presented.
                commands.transition(image, Layout::GENERAL, Layout::PRESENT_SRC_KHR).clear(self.picture, ORANGE).end()
            }));
            let fence = gpu.keep(gpu.device.create_fence(&Default::default(), None), ash::Device::destroy_fence);
            for frame in 1..=count {
                let (index, _) = calls.acquire_next_image(swapchain, u64::MAX, vk::Semaphore::null(), fence).unwrap();
                gpu.device
                    .wait_for_fences(&[fence], true, u64::MAX)
                    .and_then(|()| gpu.device.reset_fences(&[fence]))
                    .unwrap();
                number.write(&[frame]);
                gpu.run(recorded[index as usize]).unwrap();
                calls
                    .queue_present(
                        gpu.queue(),
                        &vk::PresentInfoKHR::default().swapchains(&[swapchain]).image_indices(&[index]),
                    )
                    .unwrap();
            }
            gpu.in_the_end(move |_| {
                calls.destroy_swapchain(swapchain, None);
                surfaces.destroy_surface(surface, None);
            });
        }
    }
}

fn noise(words: u32) -> Vec<u32> {
    (1..=words).map(|nth| nth.wrapping_mul(0x9e37_79b9)).collect()
}
