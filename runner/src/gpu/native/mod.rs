//! Native steps: those with a Vulkan pipeline of their own, because wgpu cannot express them or the case asks for it.

mod admit;
mod fullscreen;
mod layout;
mod route;
mod submit;

pub(crate) use self::fullscreen::{FULLSCREEN_ENTRY, fullscreen_module};
pub(super) use self::layout::{NativeCode, NativeStep};
