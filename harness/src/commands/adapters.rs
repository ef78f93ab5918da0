//! `shadecheck adapters`.

use std::path::Path;
use std::process::ExitCode;

use clap::Args;
use shadecheck_runner::{AdapterChoice, Backend, Named, Options, Tool, ToolStatus};

use super::say;
use crate::options::{DeviceOptions, RunOptions};
use crate::report::printable;
use crate::session::setups;
use crate::worker::WorkerSetup;

const ADVICE: &str = "no adapter was found
Install your GPU's Vulkan driver. With no GPU, Mesa's lavapipe runs on the CPU:
  Debian, Ubuntu   apt-get install mesa-vulkan-drivers libvulkan1
  Fedora           dnf install mesa-vulkan-drivers vulkan-loader
  conda-forge      mesa-lavapipe
If VK_DRIVER_FILES is set, only the drivers that it names are loaded.";

#[derive(Args)]
pub struct Adapters {
    #[command(flatten)]
    device: DeviceOptions,
}

impl Adapters {
    pub fn run(self) -> Result<ExitCode, String> {
        let mut setups = setups(&RunOptions { device: self.device, ..RunOptions::default() })?;
        if let Some(any) = setups.first().filter(|setup| setup.choice.backend.is_none()) {
            setups.push(WorkerSetup {
                choice: AdapterChoice { backend: Some(Backend::Gl), ..any.choice.clone() },
                ..any.clone()
            });
        }
        say("adapters, best first:");
        let found: usize = setups.iter().map(list_adapters).sum();
        say("tools:");
        for &tool in Tool::ALL {
            let status = match tool.status(Path::new("."), &Options::default()).map_err(|failure| failure.message)? {
                ToolStatus::Found { path, version } => format!("{version} ({})", path.display()),
                ToolStatus::Missing { advice } => format!("missing: {advice}"),
            };
            say(printable(&format!("  {:10} {status}", tool.name())));
        }
        if found == 0 { Err(ADVICE.to_owned()) } else { Ok(ExitCode::SUCCESS) }
    }
}

fn list_adapters(setup: &WorkerSetup) -> usize {
    let adapters = setup.adapters().unwrap_or_else(|message| {
        say(printable(&format!("  {message}")));
        Vec::new()
    });
    for adapter in &adapters {
        let driver = &adapter.driver;
        let version = &adapter.version;
        let vendor = &adapter.vendor;
        let backend = adapter.backend.name();
        let only = if adapter.backend == Backend::Gl { " (used only with --backend gl)" } else { "" };
        let keys = format!("driver = {driver:?}, version = {version:?}, vendor = {vendor:?}, backend = {backend:?}");
        say(printable(&format!("  {adapter}{only}\n    {keys}")));
    }
    adapters.len()
}
