//! The vertex stage of a full-screen draw, as SPIR-V.

use std::sync::LazyLock;

use naga::back::spv;
use naga::valid::{Capabilities, ValidationFlags, Validator};
use shadecheck_instrument::link::with_layouts_only_in_buffers;

use crate::gpu::blit::FULLSCREEN;
use crate::gpu::vulkan::NativeStage;
use crate::vocabulary::Stage;

pub(crate) const FULLSCREEN_ENTRY: &str = "fullscreen";

pub(super) fn fullscreen_stage() -> NativeStage {
    NativeStage {
        stage: Stage::Vertex,
        entry: FULLSCREEN_ENTRY.to_owned(),
        words: fullscreen_module(),
        constants: Vec::new(),
    }
}

pub(crate) fn fullscreen_module() -> Vec<u32> {
    static WORDS: LazyLock<Option<Vec<u32>>> = LazyLock::new(|| {
        let module = naga::front::wgsl::parse_str(FULLSCREEN).ok()?;
        let info = Validator::new(ValidationFlags::all(), Capabilities::empty()).validate(&module).ok()?;
        let options = spv::Options { flags: spv::WriterFlags::empty(), ..Default::default() };
        Some(with_layouts_only_in_buffers(&spv::write_vec(&module, &info, &options, None).ok()?))
    });
    WORDS.clone().expect("the full-screen stage is a valid constant")
}
