//! What has been put into a command buffer. It is gone through each time that the command buffer is submitted.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use ash::vk;

use super::describe::Invocation;
use super::dispatch::Dispatch;
use crate::layer::commands::BoundState;
use crate::spool::{ClearValue, Targets, View, Work};

#[derive(Default)]
pub(crate) struct Recording {
    pub compute: BoundState,
    pub graphics: BoundState,
    /// With those of its secondary command buffers, in order.
    pub log: Vec<Command>,
    /// What happens at the end of each subpass that is still to come.
    pub boundaries: VecDeque<Vec<Command>>,
    /// By pipeline, how many of its own dispatches have copies.
    pub chosen: HashMap<u64, u64>,
}

#[derive(Clone)]
pub(crate) enum Command {
    Dispatch(Arc<Dispatch>),
    Draw(Arc<LoggedDraw>),
    /// What runs no shader, with its name.
    Other(&'static str, Arc<Work>),
    /// A subpass begins. A secondary command buffer does not know its own.
    Subpass(Arc<Targets>),
    /// For a colour attachment by its number, or for the depth and the stencil.
    ClearAttachment {
        aspects: vk::ImageAspectFlags,
        color: u32,
        rectangle: vk::ClearRect,
        value: ClearValue,
    },
    Transition(View, vk::ImageLayout),
    /// The release or the acquisition of an image for a queue family.
    Handover {
        view: View,
        layout: vk::ImageLayout,
        family: u32,
    },
    /// The contents are no longer defined, or only those of an area.
    Discard(View, Option<[u32; 4]>),
    BeginLabel(Arc<str>),
    EndLabel,
}

pub(crate) struct LoggedDraw {
    pub invocation: Invocation,
    pub is_indexed: bool,
    /// Its number among those of a multi-draw.
    pub draw_index: u32,
}

impl Recording {
    /// Absent for ray tracing.
    pub fn bound(&mut self, point: vk::PipelineBindPoint) -> Option<&mut BoundState> {
        match point {
            vk::PipelineBindPoint::COMPUTE => Some(&mut self.compute),
            vk::PipelineBindPoint::GRAPHICS => Some(&mut self.graphics),
            _ => None,
        }
    }

    /// Those that any of `stages` belongs to.
    pub fn bound_for(&mut self, stages: vk::ShaderStageFlags) -> impl Iterator<Item = &mut BoundState> {
        use vk::ShaderStageFlags as Stage;
        let of_draws = Stage::ALL_GRAPHICS | Stage::TASK_EXT | Stage::MESH_EXT;
        let both = [(Stage::COMPUTE, &mut self.compute), (of_draws, &mut self.graphics)];
        both.into_iter().filter(move |(own, _)| own.intersects(stages)).map(|(_, bound)| bound)
    }

    /// Work on a sparse buffer, or on an image that the layer does not know, is absent.
    pub fn add(&mut self, name: &'static str, work: Option<Work>) {
        self.log.extend(work.map(|work| Command::Other(name, Arc::new(work))));
    }

    /// A render pass begins, goes on to its next subpass, or ends.
    pub fn cross_boundary(&mut self) {
        self.log.extend(self.boundaries.pop_front().unwrap_or_default());
    }
}
