//! Textures on the device: making them, viewing them and reading them back.

use wgpu::{
    BufferUsages, TextureAspect, TextureFormat, TextureFormatFeatureFlags, TextureUsages,
    TextureViewDimension as Dimension,
};

use super::Gpu;
use super::blit::Blit;
use super::vulkan::TexelCopy;
use crate::data::TexelForm;
use crate::plan::{Region, Texture, TextureView};
use crate::vocabulary::Format;

/// Depth, stencil and samples cannot be copied to or from a buffer everywhere, so they are drawn.
fn is_drawn(texture: &Texture) -> bool {
    texture.samples > 1 || texture.form.format.is_depth_stencil_format()
}

/// Vulkan can copy these depths as they are, which is quicker than drawing them and takes no shader.
fn holds_plain_depths(texture: &Texture) -> bool {
    texture.samples == 1 && texture.form.format == TextureFormat::Depth32Float
}

/// What the steps need of a texture, and what filling and reading it need.
pub(super) fn full_usage(texture: &Texture) -> TextureUsages {
    let mut own = TextureUsages::empty();
    own.set(TextureUsages::RENDER_ATTACHMENT | TextureUsages::TEXTURE_BINDING, is_drawn(texture));
    own.set(TextureUsages::COPY_SRC | TextureUsages::COPY_DST, !is_drawn(texture) || holds_plain_depths(texture));
    texture.usage | own
}

/// Whether it has a use that wgpu cannot make a texture for.
pub(super) fn is_beyond_wgpu(texture: &Texture) -> bool {
    let is_stored_to = texture.usage.contains(TextureUsages::STORAGE_BINDING);
    texture.is_input_attachment
        || texture.form.format.only_in_vulkan().is_some()
        || texture.is_1d_array
        || texture.view_formats.iter().any(|&format| texture.is_reinterpreted_by(format))
        || (is_stored_to && (texture.samples > 1 || !texture.view_formats.is_empty()))
}

/// The single-sampled colour format that holds the same values.
fn carrier(form: TexelForm) -> TextureFormat {
    match form.format.in_wgpu() {
        TextureFormat::Stencil8 => TextureFormat::R8Uint,
        format if format.has_depth_aspect() => TextureFormat::R32Uint,
        format => format,
    }
}

pub(super) fn extent([width, height, depth_or_array_layers]: [u32; 3]) -> wgpu::Extent3d {
    wgpu::Extent3d { width, height, depth_or_array_layers }
}

fn slice(texture: &wgpu::Texture, level: u32, layer: u32, aspect: TextureAspect) -> wgpu::TextureView {
    texture.create_view(&wgpu::TextureViewDescriptor {
        dimension: Some(Dimension::D2),
        aspect,
        base_mip_level: level,
        mip_level_count: Some(1),
        base_array_layer: layer,
        array_layer_count: Some(1),
        ..Default::default()
    })
}

/// The aspect that a shader sees.
fn sampled_aspect(format: TextureFormat, is_stencil: bool) -> TextureAspect {
    match (format.is_combined_depth_stencil_format(), is_stencil) {
        (false, _) => TextureAspect::All,
        (true, false) => TextureAspect::DepthOnly,
        (true, true) => TextureAspect::StencilOnly,
    }
}

/// A view for a shader, or with `is_attachment` for a pass.
pub(super) fn view(texture: &wgpu::Texture, view: &TextureView, is_attachment: bool) -> wgpu::TextureView {
    let stores = TextureUsages::STORAGE_BINDING | TextureUsages::STORAGE_ATOMIC;
    let usage = match texture.usage() {
        _ if view.is_swizzled() => TextureUsages::TEXTURE_BINDING,
        all if view.format.has_srgb_suffix() => all - stores,
        all => all,
    };
    let layers = if view.dimension == Dimension::D3 { 0..1 } else { view.layers.clone() };
    texture.create_view(&wgpu::TextureViewDescriptor {
        dimension: Some(view.dimension),
        format: Some(view.format.in_wgpu()).filter(|&format| format != texture.format()),
        usage: Some(usage),
        swizzle: view.swizzle,
        aspect: if is_attachment { TextureAspect::All } else { sampled_aspect(texture.format(), view.is_stencil) },
        base_mip_level: view.levels.start,
        mip_level_count: Some(view.levels.len() as u32),
        base_array_layer: layers.start,
        array_layer_count: Some(layers.len() as u32),
        ..Default::default()
    })
}

impl Gpu {
    pub(super) fn upload_texture(&self, texture: &Texture) -> Result<wgpu::Texture, String> {
        let view_formats: Vec<_> = texture.view_formats.iter().map(|format| format.in_wgpu()).collect();
        let descriptor = wgpu::TextureDescriptor {
            label: Some(&texture.name),
            size: extent(texture.size),
            mip_level_count: texture.mips,
            sample_count: texture.samples,
            dimension: texture.dimension.compatible_texture_dimension(),
            format: texture.form.format.in_wgpu(),
            usage: full_usage(texture),
            texture_binding_view_dimension: texture.viewed_as.filter(|_| !self.has_any_view()),
            view_formats: &view_formats,
        };
        let made = match is_beyond_wgpu(texture) {
            true => self.raw_device()?.versatile_texture(&descriptor, texture)?,
            false => self.device.create_texture(&descriptor),
        };
        for (level, bytes) in (0..).zip(&texture.levels) {
            let size @ [width, height, layers] = texture.blocks(level);
            if self.copies_through_vulkan(texture) {
                if holds_plain_depths(texture) {
                    (0..layers).for_each(|layer| self.mark_as_filled(&slice(&made, level, layer, TextureAspect::All)));
                }
                let buffer =
                    &self.upload("texels", bytes, bytes.len().next_multiple_of(4) as u64, BufferUsages::empty())?;
                let copy = TexelCopy { texture: &made, buffer, is_upload: true, level, origin: [0; 3], size };
                self.queue.submit(self.raw_device()?.copy_texels(&copy)?);
                continue;
            } else if !is_drawn(texture) {
                self.write_level(&made, level, bytes, size);
                continue;
            }
            for (layer, bytes) in (0..).zip(bytes.chunks(bytes.len() / layers as usize)) {
                let source = self.scratch_texture(
                    carrier(texture.form),
                    [width, height],
                    TextureUsages::TEXTURE_BINDING | TextureUsages::COPY_DST,
                );
                self.write_level(&source, 0, bytes, [width, height, 1]);
                let from = slice(&source, 0, 0, TextureAspect::All);
                let to = slice(&made, level, layer, TextureAspect::All);
                self.queue.submit([self.blit(&Blit { from: &from, to: &to, stencil: texture.stencil }).finish()]);
            }
        }
        Ok(made)
    }

    fn copies_through_vulkan(&self, texture: &Texture) -> bool {
        texture.form.format.only_in_vulkan().is_some() || (self.raw.is_some() && holds_plain_depths(texture))
    }

    /// wgpu would otherwise clear these depths when a step first uses them.
    fn mark_as_filled(&self, view: &wgpu::TextureView) {
        let depth =
            wgpu::RenderPassDepthStencilAttachment { view, depth_ops: Some(Default::default()), stencil_ops: None };
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            depth_stencil_attachment: Some(depth),
            ..Default::default()
        });
        self.queue.submit([encoder.finish()]);
    }

    /// The size is in blocks.
    fn write_level(&self, texture: &wgpu::Texture, mip_level: u32, bytes: &[u8], [width, height, depth]: [u32; 3]) {
        let (block_width, block_height) = texture.format().block_dimensions();
        let size = [width * block_width, height * block_height, depth];
        let bytes_per_row = Some((bytes.len() / (height * depth) as usize) as u32);
        let layout = wgpu::TexelCopyBufferLayout { offset: 0, bytes_per_row, rows_per_image: Some(height) };
        self.queue.write_texture(
            wgpu::TexelCopyTextureInfo { mip_level, ..texture.as_image_copy() },
            bytes,
            layout,
            extent(size),
        );
    }

    pub(super) fn scratch_texture(
        &self,
        format: TextureFormat,
        [width, height]: [u32; 2],
        usage: TextureUsages,
    ) -> wgpu::Texture {
        self.device.create_texture(&wgpu::TextureDescriptor {
            label: None,
            size: extent([width, height, 1]),
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format,
            usage,
            texture_binding_view_dimension: None,
            view_formats: &[],
        })
    }

    /// The texels as a device stores them, side by side.
    pub(super) fn download_region(
        &self,
        source: &wgpu::Texture,
        texture: &Texture,
        region: &Region,
    ) -> Result<Vec<u8>, String> {
        let [x, y, first] = region.origin;
        let [width, height, layers] = region.size;
        let row = width as usize * region.form.stored_size();
        if self.copies_through_vulkan(texture) {
            let (&Region { level, origin, size, .. }, bytes) = (region, row * (height * layers) as usize);
            let buffer =
                &self.upload("texels", &vec![0; bytes], bytes.next_multiple_of(4) as u64, BufferUsages::empty())?;
            let copy = TexelCopy { texture: source, buffer, is_upload: false, level, origin, size };
            self.queue.submit(self.raw_device()?.copy_texels(&copy)?);
            return self.download(&mut None, buffer, 0..bytes);
        }
        let padded_row = row.next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT as usize);
        let rows_at_once = (super::memory::PIECE_BYTES / padded_row).clamp(1, height as usize) as u32;
        let staging = self.staging(padded_row as u64 * u64::from(rows_at_once));
        let mut bytes = Vec::with_capacity(row * (height * layers) as usize);
        for layer in first..first + layers {
            let copy = is_drawn(texture).then(|| self.copyable(source, texture, region, layer));
            let (from, mip_level, z) = copy.as_ref().map_or((source, region.level, layer), |copy| (copy, 0, 0));
            for y in (y..y + height).step_by(rows_at_once as usize) {
                let rows = rows_at_once.min(region.origin[1] + height - y);
                let layout = wgpu::TexelCopyBufferLayout {
                    offset: 0,
                    bytes_per_row: Some(padded_row as u32),
                    rows_per_image: None,
                };
                let mut encoder = self.device.create_command_encoder(&Default::default());
                encoder.copy_texture_to_buffer(
                    wgpu::TexelCopyTextureInfo {
                        mip_level,
                        origin: wgpu::Origin3d { x, y, z },
                        ..from.as_image_copy()
                    },
                    wgpu::TexelCopyBufferInfo { buffer: &staging, layout },
                    extent([width, rows, 1]),
                );
                let keep = |piece: &[u8]| {
                    piece
                        .chunks(padded_row)
                        .take(rows as usize)
                        .for_each(|padded| bytes.extend_from_slice(&padded[..row]))
                };
                self.finish_and_view(encoder, &staging, keep)?;
            }
        }
        Ok(bytes)
    }

    /// One layer in a texture that can be copied: resolved if its format can be, or else its first sample.
    fn copyable(&self, source: &wgpu::Texture, texture: &Texture, region: &Region, layer: u32) -> wgpu::Texture {
        let [width, height, _] = texture.level_size(region.level);
        let format = source.format();
        let copy = self.scratch_texture(
            carrier(region.form),
            [width, height],
            TextureUsages::RENDER_ATTACHMENT | TextureUsages::COPY_SRC,
        );
        let from =
            slice(source, region.level, layer, sampled_aspect(format, region.form.format == TextureFormat::Stencil8));
        let blit = Blit { from: &from, to: &slice(&copy, 0, 0, TextureAspect::All), stencil: 0 };
        let can_resolve = format.has_color_aspect()
            && texture.form.kind() == crate::data::NumberKind::Float
            && self.format_features(format.into()).flags.contains(TextureFormatFeatureFlags::MULTISAMPLE_RESOLVE);
        self.queue.submit([if can_resolve { self.resolve(&blit) } else { self.blit(&blit) }.finish()]);
        copy
    }

    /// OpenGL fixes a texture's dimension when it is made.
    pub(super) fn has_any_view(&self) -> bool {
        self.downlevel.contains(wgpu::DownlevelFlags::ARBITRARY_BINDING_VIEW_DIMENSIONS)
    }

    pub(super) fn format_features(&self, format: Format) -> wgpu::TextureFormatFeatures {
        if let Some(raw) = self.raw.as_ref().filter(|_| format.only_in_vulkan().is_some()) {
            return raw.format_features(format);
        }
        let is_own = self.features.contains(wgpu::Features::TEXTURE_ADAPTER_SPECIFIC_FORMAT_FEATURES)
            || !self.downlevel.contains(wgpu::DownlevelFlags::WEBGPU_TEXTURE_FORMAT_SUPPORT);
        if is_own {
            self.physical.get_texture_format_features(format.in_wgpu())
        } else {
            format.guaranteed_format_features(self.features)
        }
    }
}
