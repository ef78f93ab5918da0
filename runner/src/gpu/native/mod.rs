//! Native steps: those with a Vulkan pipeline of their own, because wgpu cannot express them or the case asks for it.

mod admit;
mod fullscreen;
mod layout;
mod route;
mod submit;

pub(super) use self::layout::{NativeCode, NativeStep};
