//! The Vulkan layer with which `shadecheck record` watches a program. Its interface is not stable.
//!
//! It adds commands that copy resources to memory which the host can read, and writes those to a folder once they have run.
//! A dispatch of plain buffers has such copies around itself. All other work has them around its submission, since Vulkan
//! forbids copies inside a render pass. The command makes cases of that when the program has ended.

#[cfg(feature = "layer")]
mod layer;
pub mod spool;
