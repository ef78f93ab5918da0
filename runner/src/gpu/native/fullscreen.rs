//! The vertex stage of a full-screen draw, as SPIR-V.

use std::sync::LazyLock;

use naga::back::spv;
use naga::valid::{Capabilities, ValidationFlags, Validator};
use shadecheck_instrument::link::with_layouts_only_in_buffers;

use crate::gpu::blit::FULLSCREEN;
use crate::gpu::vulkan::NativeStage;
use crate::vocabulary::Stage;

pub(super) fn fullscreen_stage() -> NativeStage {
    static WORDS: LazyLock<Option<Vec<u32>>> = LazyLock::new(|| {
        let module = naga::front::wgsl::parse_str(FULLSCREEN).ok()?;
        let info = Validator::new(ValidationFlags::all(), Capabilities::empty()).validate(&module).ok()?;
        let options = spv::Options { flags: spv::WriterFlags::empty(), ..Default::default() };
        Some(with_layouts_only_in_buffers(&spv::write_vec(&module, &info, &options, None).ok()?))
    });
    let words = WORDS.clone().expect("the full-screen stage is a valid constant");
    NativeStage { stage: Stage::Vertex, entry: "fullscreen".to_owned(), words, constants: Vec::new() }
}
