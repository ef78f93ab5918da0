//! A side: a driver, a set of tools and a level of optimisation.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use shadecheck_runner::{Backend, Named, Optimize, Options, Test};

use crate::options::{DeviceOptions, OptimizeOption, ToolsOption, backend, folder, optimize};
use crate::report::SideSummary;
use crate::supervisor::{Attempt, Supervisor};
use crate::worker::WorkerSetup;

#[derive(Args)]
pub struct SideOptions {
    /// The Vulkan driver on which the case fails [default: the one that `run` would use]
    #[arg(long, value_name = "ICD.json")]
    driver: Option<PathBuf>,
    /// Of its adapters, the one whose name contains TEXT
    #[arg(long, env = "SHADECHECK_ADAPTER", value_name = "TEXT")]
    adapter: Option<String>,
    /// vulkan, metal, dx12 or gl
    #[arg(long, env = "SHADECHECK_BACKEND", value_name = "NAME", value_parser = backend)]
    backend: Option<Backend>,
    #[command(flatten)]
    tools: ToolsOption,
    #[command(flatten)]
    optimize: OptimizeOption,
    /// The good side's driver. What is not given for the good side is the bad side's
    #[arg(long, value_name = "ICD.json")]
    good: Option<PathBuf>,
    /// The good side's adapter
    #[arg(long, value_name = "TEXT")]
    good_adapter: Option<String>,
    /// The good side's tools
    #[arg(long, value_name = "FOLDER", value_parser = folder)]
    good_tools: Option<PathBuf>,
    /// The good side's level of optimisation
    #[arg(long, value_name = "LEVEL", value_parser = optimize)]
    good_optimize: Option<Optimize>,
}

#[derive(Clone)]
pub struct Side {
    pub supervisor: Arc<Supervisor>,
    pub options: Options,
}

impl SideOptions {
    fn device(&self, driver: Option<&PathBuf>, adapter: Option<&String>) -> DeviceOptions {
        DeviceOptions {
            adapter: adapter.cloned(),
            backend: self.backend,
            driver: driver.into_iter().cloned().collect(),
            all_adapters: false,
        }
    }

    pub fn manifests(&self) -> Vec<PathBuf> {
        self.device(self.driver.as_ref(), None).drivers().into_iter().chain(self.good.clone()).collect()
    }

    /// The bad side and any good one. `common` has what both share.
    pub fn start(&self, common: &Options, scratch: &Path) -> Result<(Side, Option<Side>), String> {
        let start = |device: DeviceOptions, tools: Option<&PathBuf>, optimize, workers| {
            let any = WorkerSetup { choice: device.choice()?, ..WorkerSetup::default() };
            let setup = device.drivers().first().map_or(Ok(any.clone()), |driver| any.with_driver(driver))?;
            let named = setup.driver.as_ref().map(|driver| format!("{}: ", driver.display())).unwrap_or_default();
            let supervisor = Supervisor::start(setup, workers, scratch).map_err(|message| named + &message)?;
            Ok::<_, String>(Side {
                supervisor: Arc::new(supervisor),
                options: Options { tools: tools.cloned(), optimize, ..common.clone() },
            })
        };
        let Self { driver, adapter, tools, optimize, good, good_adapter, good_tools, good_optimize, .. } = self;
        let (tools, optimize) = (&tools.folder, &optimize.level);
        let has_good = good.is_some() || good_adapter.is_some() || good_tools.is_some() || good_optimize.is_some();
        let start_good = || {
            let device = self.device(good.as_ref().or(driver.as_ref()), good_adapter.as_ref().or(adapter.as_ref()));
            start(device, good_tools.as_ref().or(tools.as_ref()), good_optimize.or(*optimize), 1)
        };
        // A lone side has a second worker for the checks.
        let workers = if has_good { 1 } else { 2 };
        let start_bad = || start(self.device(driver.as_ref(), adapter.as_ref()), tools.as_ref(), *optimize, workers);
        let (bad, good) = side_by_side(start_bad, || has_good.then(start_good).transpose());
        Ok((bad?, good?))
    }
}

impl Side {
    /// The same side, which runs tests in another way.
    pub fn with(&self, change: impl FnOnce(&mut Options)) -> Self {
        let mut other = self.clone();
        change(&mut other.options);
        other
    }

    pub fn attempt(&self, test: &Test) -> Result<Attempt, String> {
        self.supervisor.attempt(test, &self.options)
    }

    pub fn attempt_once(&self, test: &Test) -> Result<Attempt, String> {
        self.supervisor.attempt_once(test, &self.options)
    }

    pub fn summary(&self) -> SideSummary {
        let driver = self.supervisor.setup.driver.as_ref().map(|manifest| format!("--driver {}", manifest.display()));
        let tools = self.options.tools.as_ref().map(|folder| format!("--tools {}", folder.display()));
        let level = self.options.optimize.map(|level| format!("--optimize {}", level.name()));
        SideSummary {
            adapter: self.supervisor.adapter.clone(),
            options: driver.into_iter().chain(tools).chain(level).collect::<Vec<_>>().join(" "),
        }
    }
}

/// Does both at once.
pub fn side_by_side<A, B: Send>(one: impl FnOnce() -> A, other: impl FnOnce() -> B + Send) -> (A, B) {
    std::thread::scope(|scope| {
        let other = scope.spawn(other);
        (one(), other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
