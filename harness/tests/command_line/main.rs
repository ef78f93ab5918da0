//! The `shadecheck` binary as a user runs it. These tests need an adapter, glslang, slangc and SPIRV-Tools.

mod backends;
mod bad_cases;
#[cfg(target_os = "linux")]
mod bisect;
#[cfg(unix)]
mod cache;
mod commands;
mod compilers;
mod coverage;
mod diff;
mod expectations;
mod generated;
mod golden;
mod import;
mod known_failures;
mod outcomes;
mod records;
mod reduce;
mod reports;
mod selection;
#[cfg(unix)]
mod stand_in_tools;
mod support;
mod textures;
#[cfg(unix)]
mod workers;
