//! The `shadecheck` binary as a user runs it. These tests need an adapter, glslang, slangc and SPIRV-Tools.

mod addresses;
mod arithmetic;
mod backends;
mod bad_cases;
mod barriers;
#[cfg(target_os = "linux")]
mod bisect;
#[cfg(unix)]
mod bisect_tools;
#[cfg(unix)]
mod cache;
mod calls;
mod chosen_pointers;
mod commands;
mod compilers;
mod compressed;
mod consequences;
mod coverage;
mod diff;
mod double_buffers;
mod expectations;
#[cfg(unix)]
mod explain;
mod export;
#[cfg(unix)]
mod failed_tools;
#[cfg(target_os = "linux")]
mod faults;
#[cfg(target_os = "linux")]
mod faulty_driver;
mod generated;
mod generated_races;
mod golden;
mod import;
mod known_failures;
#[cfg(target_os = "linux")]
mod limits;
mod loop_limit;
mod mesh_counts;
mod nan_search;
#[cfg(unix)]
mod native;
mod older_tools;
mod outcomes;
#[cfg(unix)]
mod outputs;
#[cfg(unix)]
mod payloads;
#[cfg(target_os = "linux")]
mod pictures;
mod processes;
#[cfg(target_os = "linux")]
#[path = "../program/mod.rs"]
mod program;
mod proofs;
mod record;
mod record_draws;
mod record_safety;
#[cfg(target_os = "linux")]
mod recording;
mod records;
mod reduce;
#[cfg(unix)]
mod reduce_tool_inputs;
#[cfg(unix)]
mod reduce_values;
#[cfg(unix)]
mod references;
#[cfg(unix)]
mod report_files;
mod reports;
#[cfg(target_os = "linux")]
mod resources;
mod rounding;
#[cfg(unix)]
mod saved_files;
mod scenes;
mod screening;
mod selection;
#[cfg(target_os = "linux")]
mod slowdowns;
mod stages;
#[cfg(unix)]
mod stand_in_tools;
mod storage_races;
mod support;
mod sweeps;
mod textures;
#[cfg(target_os = "linux")]
mod times;
mod tolerances;
mod unchecked;
mod unset_outputs;
mod unset_values;
mod unused;
mod unwritten;
mod unwritten_reads;
mod vacuous;
mod verdicts;
mod vulkan;
mod waivers;
mod wesl;
mod wgsl_directives;
#[cfg(unix)]
mod workers;
