//! Bind groups.

use wgpu::BindingResource;

use super::program::padded;
use super::scene::Scenes;
use super::{Entry, EntryContents, Memory, texture};
use crate::case::Sampler;
use crate::plan::{Item, SceneId};

/// The descriptors of one entry. Only one of the lists has any.
#[derive(Default)]
struct Descriptors<'a> {
    buffers: Vec<wgpu::BufferBinding<'a>>,
    views: Vec<wgpu::TextureView>,
    samplers: Vec<wgpu::Sampler>,
    scene: Option<SceneId>,
}

impl Memory<'_> {
    pub(super) fn bind_group(
        &self,
        entries: &[(&Entry, &EntryContents)],
        layout: &wgpu::BindGroupLayout,
        records: &[Option<wgpu::Buffer>],
        scenes: &Scenes,
    ) -> wgpu::BindGroup {
        let owned: Vec<_> = entries.iter().map(|(entry, bound)| (*entry, self.descriptors(bound, records))).collect();
        let lists = owned.iter().map(|(entry, it)| {
            let count = entry.count.unwrap_or(1);
            (entry, padded(it.buffers.clone(), count), padded(&it.views, count), padded(&it.samplers, count), it.scene)
        });
        let lists: Vec<_> = lists.collect();
        let entries = lists.iter().map(|(entry, buffers, views, samplers, scene)| {
            let resource = match (entry.count, &buffers[..], &views[..], &samplers[..]) {
                _ if let Some(scene) = scene => scenes[scene].as_binding(),
                (None, [buffer], ..) => BindingResource::Buffer(buffer.clone()),
                (None, _, [view], _) => BindingResource::TextureView(view),
                (None, .., [sampler]) => BindingResource::Sampler(sampler),
                (_, [_, ..], ..) => BindingResource::BufferArray(buffers),
                (_, _, [_, ..], _) => BindingResource::TextureViewArray(views),
                _ => BindingResource::SamplerArray(samplers),
            };
            wgpu::BindGroupEntry { binding: entry.slot.binding, resource }
        });
        self.gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout,
            entries: &entries.collect::<Vec<_>>(),
        })
    }

    fn descriptors<'a>(&'a self, bound: &EntryContents, records: &'a [Option<wgpu::Buffer>]) -> Descriptors<'a> {
        let mut all = Descriptors::default();
        match bound {
            EntryContents::Records(stage) => {
                all.buffers.extend(records[*stage].as_ref().map(wgpu::Buffer::as_entire_buffer_binding))
            }
            EntryContents::Items(items) => items.iter().for_each(|item| match item {
                Item::Buffer(range) => {
                    let size = range.padded_size.try_into().ok();
                    all.buffers.push(wgpu::BufferBinding {
                        buffer: &self.buffers[range.buffer.0],
                        offset: range.offset,
                        size,
                    });
                }
                Item::Texture(view) => all.views.push(texture::view(&self.textures[view.texture.0], view, false)),
                Item::Sampler(sampler) => all.samplers.push(self.sampler(sampler)),
                Item::Scene(scene) => all.scene = Some(*scene),
            }),
        }
        all
    }

    fn sampler(&self, sampler: &Sampler) -> wgpu::Sampler {
        let Sampler {
            filters: [mag_filter, min_filter, between_levels],
            address,
            border,
            lod,
            lod_bias: _,
            anisotropy,
            compare,
        } = *sampler;
        let is_linear = between_levels == wgpu::FilterMode::Linear;
        self.gpu.device.create_sampler(&wgpu::SamplerDescriptor {
            label: None,
            address_mode_u: address[0],
            address_mode_v: address[1],
            address_mode_w: address[2],
            mag_filter,
            min_filter,
            mipmap_filter: if is_linear { wgpu::MipmapFilterMode::Linear } else { wgpu::MipmapFilterMode::Nearest },
            lod_min_clamp: lod[0],
            lod_max_clamp: lod[1],
            compare,
            anisotropy_clamp: anisotropy,
            border_color: address.contains(&wgpu::AddressMode::ClampToBorder).then_some(border),
        })
    }
}
