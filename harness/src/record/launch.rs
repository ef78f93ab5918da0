//! Running a program with the layer loaded, and otherwise as it would run.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use shadecheck_layer::spool::{LAYER_NAME, SETTINGS_VARIABLE, Settings};

use super::spool::process_ids;
use super::summary::tell;
use crate::interrupt::is_interrupted;
use crate::system::{adopt_orphans, has_running_children, signal_of};
use crate::worker::use_only_driver;

/// Empty where the build script has made none.
const LAYER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/layer"));
/// A Ctrl-C reaches the program too, and it has this long to end by itself.
const GRACE: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(5);
const DEFAULT_DATA_FOLDERS: &str = "/usr/local/share:/usr/share";

/// `folder` is for the layer's own files.
pub fn launch(
    words: &[OsString],
    settings: &Settings,
    driver: Option<&Path>,
    folder: &Path,
) -> Result<ExitStatus, String> {
    let manifests = folder.join("vulkan/explicit_layer.d");
    install(&manifests)?;
    let mut command = Command::new(&words[0]);
    command
        .args(&words[1..])
        .env(SETTINGS_VARIABLE, serde_json::to_string(settings).map_err(|error| error.to_string())?);
    // The loader looks at these first, and orders layers as it finds them. Before 1.3.234 it did not know the second.
    let search = match ["VK_LAYER_PATH", "VK_ADD_LAYER_PATH"].into_iter().find(|name| std::env::var_os(name).is_some())
    {
        Some(name) => (name, manifests.as_os_str(), None),
        None => ("XDG_DATA_DIRS", folder.as_os_str(), Some(DEFAULT_DATA_FOLDERS.into())),
    };
    for (name, own, default) in [search, ("VK_INSTANCE_LAYERS", LAYER_NAME.as_ref(), None)] {
        // First, so that any other layer is between ours and the driver.
        let earlier = std::env::var_os(name).filter(|earlier| !earlier.is_empty()).or(default);
        command.env(name, [own.to_owned()].into_iter().chain(earlier).collect::<Vec<_>>().join(":".as_ref()));
    }
    adopt_orphans();
    let cannot_run = |error: std::io::Error| format!("cannot run {}: {error}", words[0].display());
    driver.map(|driver| use_only_driver(&mut command, driver)).transpose().map_err(cannot_run)?;
    let mut child = command.spawn().map_err(cannot_run)?;
    let mut interrupted_at = None;
    loop {
        if let Some(status) = child.try_wait().map_err(cannot_run)? {
            wait_for_daemons(&settings.spool);
            return Ok(status);
        }
        if is_interrupted() && interrupted_at.get_or_insert_with(Instant::now).elapsed() > GRACE {
            _ = child.kill();
        }
        std::thread::sleep(PAUSE);
    }
}

/// What the program has left running may be the part of it that uses Vulkan. Once that has ended, the rest does not matter.
fn wait_for_daemons(spool: &Path) {
    let may_record = || {
        let ids = process_ids(spool);
        ids.is_empty() || ids.iter().any(|id| Path::new("/proc").join(id).exists())
    };
    let (began, mut has_told) = (Instant::now(), false);
    while has_running_children() && may_record() && !is_interrupted() {
        if began.elapsed() > GRACE && !std::mem::replace(&mut has_told, true) {
            tell("shadecheck: waiting for the processes that the program has left running; Ctrl-C ends the recording");
        }
        std::thread::sleep(PAUSE);
    }
}

fn install(folder: &Path) -> Result<(), String> {
    if LAYER.is_empty() {
        return Err(
            "this build has no recording layer, which is made only on Linux; see the warnings of its build".to_owned()
        );
    }
    let library = folder.join("libshadecheck_layer.so");
    let layer = serde_json::json!({
        "name": LAYER_NAME, "type": "GLOBAL", "library_path": library.to_string_lossy(), "api_version": "1.4.0",
        "implementation_version": "1", "description": "records draws and dispatches as cases",
        "functions": { "vkGetInstanceProcAddr": "shadecheck_instance_function", "vkGetDeviceProcAddr": "shadecheck_device_function" },
    });
    let manifest = serde_json::json!({ "file_format_version": "1.0.0", "layer": layer });
    let written = std::fs::create_dir_all(folder)
        .and_then(|()| std::fs::write(&library, LAYER))
        .and_then(|()| std::fs::write(folder.join("layer.json"), manifest.to_string()));
    written.map_err(|error| format!("cannot use the temporary folder: {error}"))
}

/// As a shell would give it.
pub fn exit_code(status: ExitStatus) -> u8 {
    status.code().or(signal_of(status).map(|signal| 128 + signal)).unwrap_or(1) as u8
}
