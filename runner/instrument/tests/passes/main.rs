//! The instrumenter as a host uses it. These tests need SPIRV-Tools, and no adapter.

mod bad_input;
mod decoding;
mod derived;
mod descriptors;
mod layouts;
mod pipeline;
mod races;
mod reuse;
mod support;
