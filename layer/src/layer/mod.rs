//! The layer. Every call goes on to the driver as it came, but that buffers and images are made fit to be copied.
//!
//! Vulkan's rules for the program's calls are what makes the `unsafe` here sound: its pointers are valid for the
//! call, and its handles are of the device that it names.
#![allow(unsafe_code)]

// Each imports only those above it.
mod support;

mod session;

mod vulkan;

mod objects;

mod commands;

mod capture;

mod device;

mod watcher;

mod hooks;

mod loader;
