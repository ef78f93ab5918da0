//! The Vulkan layer with which `shadecheck record` watches a program. Its interface is not stable.
//!
//! It adds commands around a dispatch that copy its resources to memory which the host can read, and writes those
//! to a folder once they have run. The command makes cases of that when the program has ended.

#[cfg(feature = "layer")]
mod layer;
pub mod spool;
