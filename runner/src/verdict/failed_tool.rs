//! Telling how to see a compiler fail without shadecheck.

use std::path::{Path, PathBuf};

use crate::base::{Failure, MAX_FILE_BYTES, read_bytes, require_inside, write_atomically};
use crate::suite::{Options, Stem, Test};

/// Adds the version and the command line of the tool that has failed, if one has, and leaves its input among the artifacts.
pub fn describe_failed_tool(failure: &mut Failure, test: &Test, options: &Options) {
    let Some(call) = failure.tool.take() else { return };
    let named = |name: &str, like: &Path| Path::new(name).with_extension(like.extension().unwrap_or_default());
    let (input, output) = (named("input", &call.input), named("output", call.output.as_deref().unwrap_or(&call.input)));
    let copy = options.artifacts.as_ref().filter(|_| call.input.is_file()).map(|folder| {
        let extension = call.input.extension().unwrap_or_default().to_string_lossy();
        save_copy(&call.input, folder, Stem::new(folder, test).with(&["input", &extension]))
    });
    // A file of the user's is best compiled where it lies, beside what it includes.
    let is_temporary = call.input.starts_with(options.scratch.clone().unwrap_or_else(std::env::temp_dir));
    let shown_input = match &copy {
        _ if !is_temporary => &call.input,
        Some(Ok(copy)) => copy,
        _ => &input,
    };
    let call = call.with_files(shown_input, &output);
    call.version.iter().for_each(|version| failure.note(&format!("version: {version}")));
    failure.note(&format!("command: {}", call.command_line()));
    call.folder.iter().for_each(|folder| failure.note(&format!("in the folder {}", folder.display())));
    match copy {
        Some(Ok(copy)) => failure.note(&format!("its input is saved as {}", copy.display())),
        Some(Err(error)) => failure.note(&format!("its input could not be saved: {error}")),
        None => {}
    }
    failure.tool = Some(Box::new(call));
}

fn save_copy(file: &Path, folder: &Path, copy: PathBuf) -> std::io::Result<PathBuf> {
    require_inside(folder, &copy)?;
    write_atomically(&copy, &read_bytes(file, MAX_FILE_BYTES)?)?;
    std::path::absolute(copy)
}
