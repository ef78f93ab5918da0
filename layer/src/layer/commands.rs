//! What a command buffer has bound while it is recorded.

use std::collections::BTreeMap;
use std::sync::Arc;

use ash::vk;

use crate::layer::objects::{Code, Objects, Pipeline, Set, StageCode};
use crate::layer::support::Refusal;
use crate::layer::vulkan::states::States;
use crate::spool::Range;

/// For compute, or for graphics. Each draw and dispatch keeps a copy, so the larger parts are shared.
#[derive(Clone, Default)]
pub(crate) struct BoundState {
    /// Why nothing that runs now can be recorded.
    pub obstacles: Vec<&'static str>,
    pipeline: Option<Pipeline>,
    /// Shader objects, by their stages.
    shaders: BTreeMap<vk::ShaderStageFlags, Result<Arc<StageCode>, Refusal>>,
    pub sets: Arc<BTreeMap<u32, BoundSet>>,
    pub push: Arc<Vec<u8>>,
    pub states: Arc<States>,
    /// By binding. A null or a sparse buffer is left out.
    pub vertex_buffers: Arc<BTreeMap<u32, Range>>,
    /// With the bytes of one index.
    pub indices: Option<(Range, u32)>,
}

#[derive(Clone)]
pub(crate) enum BoundSet {
    /// It is read only when it is needed, since it may be updated after it is bound. The offsets are by binding and element.
    Allocated(vk::DescriptorSet, Vec<((u32, u32), u32)>),
    Pushed(Arc<Set>),
}

impl BoundState {
    pub fn bind_pipeline(&mut self, objects: &Objects, handle: vk::Pipeline) {
        self.pipeline = objects.pipelines.get(&handle).cloned();
        self.shaders.clear();
    }

    /// A null `handle` leaves the stage out.
    pub fn bind_shader(&mut self, objects: &Objects, stage: vk::ShaderStageFlags, handle: vk::ShaderEXT) {
        self.pipeline = None;
        self.shaders.remove(&stage);
        self.shaders.extend(objects.shaders.get(&handle).map(|code| (stage, code.clone())));
    }

    /// The one that is bound, or one that stands for the shader objects.
    pub fn pipeline(&mut self) -> Pipeline {
        let of_shaders = || match self.shaders.values().cloned().collect::<Result<Vec<_>, _>>()? {
            stages if stages.is_empty() => Err("it runs a pipeline that the layer does not know".to_owned()),
            stages => Ok(Code { stages, push_bytes: usize::MAX, ..Code::default() }),
        };
        self.pipeline.get_or_insert_with(|| Pipeline::new(of_shaders())).clone()
    }
}
