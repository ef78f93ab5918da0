//! A Vulkan program for `record` to record. It is whichever executable has this module, run with [`SCENARIO`] set.
//!
//! Each scenario prints what its dispatches wrote, or a digest of its picture. Vulkan's rules for each call are what makes the `unsafe` sound.
#![allow(unsafe_code)]

mod commands;
mod drawings;
mod gpu;
mod images;
mod kernel;
mod painter;
mod passes;
mod scenarios;

#[allow(unused_imports, reason = "only some tests look for it")]
pub use scenarios::SECRET;

/// The variable with the names of the scenarios to play, separated by spaces.
pub const SCENARIO: &str = "RECORDED_SCENARIO";

/// Returns only if this process is not meant to be the program.
pub fn play_if_asked() {
    let Ok(names) = std::env::var(SCENARIO) else { return };
    let gpu = gpu::Gpu::new();
    names.split(' ').for_each(|name| scenarios::play(&gpu, name));
    drop(gpu);
    std::process::exit(0);
}
