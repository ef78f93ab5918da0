//! The options of a run. Each is a flag of `shadecheck run` and a `SHADECHECK_` variable.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use clap::builder::FalseyValueParser;
use shadecheck_instrument::Check;
use shadecheck_runner::format::{MAX_REPEAT, MAX_TIMEOUT_SECONDS, MEMORY_LIMITS_MIB};
use shadecheck_runner::{Adapter, AdapterChoice, Backend, Named, Optimize, Options, Test};

use crate::discover::Shard;

#[derive(Args, Clone, Debug, Default)]
pub struct RunOptions {
    /// Run only the tests whose name contains TEXT; may be repeated
    #[arg(long, env = "SHADECHECK_FILTER", value_name = "TEXT")]
    pub filter: Vec<String>,
    /// Make each --filter match a whole name
    #[arg(long, env = "SHADECHECK_EXACT", value_parser = FalseyValueParser::new())]
    pub exact: bool,
    /// Run part I of N; a test's part depends only on its name
    #[arg(long, env = "SHADECHECK_SHARD", value_name = "I/N")]
    pub shard: Option<Shard>,
    #[command(flatten)]
    pub device: DeviceOptions,
    #[command(flatten)]
    pub case: CaseOptions,
    #[command(flatten)]
    pub tools: ToolsOption,
    #[command(flatten)]
    pub optimize: OptimizeOption,
    /// How many tests run at once [default: the number of cores, at most 8]
    #[arg(long, short, env = "SHADECHECK_JOBS", value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Run a failed test up to N more times; one that then passes is flaky
    #[arg(long, env = "SHADECHECK_RETRIES", value_name = "N", default_value_t = 0)]
    pub retries: u16,
    /// Let a test pass on its values alone where its checks cannot run
    #[arg(long, env = "SHADECHECK_ALLOW_UNCHECKED", value_parser = FalseyValueParser::new())]
    pub allow_unchecked: bool,
    /// Fail a test that is skipped, that has a check which the adapter cannot run, or whose module was not validated
    #[arg(long, env = "SHADECHECK_NO_SKIPS", value_parser = FalseyValueParser::new())]
    pub no_skips: bool,
    /// Write golden files that are missing or differ
    #[arg(long, env = "SHADECHECK_BLESS", value_parser = FalseyValueParser::new())]
    pub bless: bool,
    /// Keep compiled shaders in FOLDER between runs, and leave the driver's cache on
    #[arg(long, env = "SHADECHECK_CACHE", value_name = "FOLDER")]
    pub cache: Option<PathBuf>,
    /// Where the pictures of a failed comparison go, and a failed compiler's input [default: shadecheck in Cargo's target folder]
    #[arg(long, env = "SHADECHECK_ARTIFACTS", value_name = "FOLDER")]
    pub artifacts: Option<PathBuf>,
    /// Write the results as JSON
    #[arg(long, env = "SHADECHECK_JSON", value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Write the results as JUnit XML
    #[arg(long, env = "SHADECHECK_JUNIT", value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Write the results as one self-contained page
    #[arg(long, env = "SHADECHECK_HTML", value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Write the shaders' line and branch counts as LCOV
    #[arg(long, env = "SHADECHECK_COVERAGE", value_name = "FILE")]
    pub coverage: Option<PathBuf>,
}

/// Where tests run.
#[derive(Args, Clone, Debug, Default)]
pub struct DeviceOptions {
    /// Use the adapter whose name, or whose driver's, contains TEXT
    #[arg(long, env = "SHADECHECK_ADAPTER", value_name = "TEXT")]
    pub adapter: Option<String>,
    /// vulkan, metal, dx12 or gl
    #[arg(long, env = "SHADECHECK_BACKEND", value_name = "NAME", value_parser = backend)]
    pub backend: Option<Backend>,
    /// Load this Vulkan driver; repeat it to run on each [env: SHADECHECK_DRIVER, a list like PATH]
    #[arg(long, value_name = "ICD.json")]
    pub driver: Vec<PathBuf>,
    /// Run on every adapter that fits, not only the best
    #[arg(long, env = "SHADECHECK_ALL_ADAPTERS", value_parser = FalseyValueParser::new())]
    pub all_adapters: bool,
}

/// What overrides a case's own keys.
#[derive(Args, Clone, Debug, Default)]
pub struct CaseOptions {
    /// The checks to run, separated by commas; also `none`, `default` and `all`
    #[arg(long, env = "SHADECHECK_CHECKS", value_name = "LIST", value_parser = checks)]
    pub checks: Option<BTreeSet<Check>>,
    /// Give each step a Vulkan pipeline of its own, with its modules unchanged
    #[arg(long, env = "SHADECHECK_NATIVE", value_parser = FalseyValueParser::new())]
    pub native: bool,
    /// The time that compiling, and each run, may take
    #[arg(long, env = "SHADECHECK_TIMEOUT", value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Run each test N times; every run must pass
    #[arg(long, env = "SHADECHECK_REPEAT", value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_REPEAT)))]
    pub repeat: Option<u32>,
    /// The memory that a test may take beside its buffers and textures [default: 3072]
    #[arg(long, env = "SHADECHECK_MAX_MEMORY_MIB", value_name = "MIB", value_parser = mebibytes)]
    pub max_memory_mib: Option<u32>,
    /// Validate each module after each pass of the instrumenter
    #[arg(long, env = "SHADECHECK_TRACE", value_parser = FalseyValueParser::new())]
    pub trace: bool,
}

#[derive(Args, Clone, Debug, Default)]
pub struct ToolsOption {
    /// Take the compilers and SPIRV-Tools that are in FOLDER from there
    #[arg(long = "tools", env = "SHADECHECK_TOOLS", id = "tools", value_name = "FOLDER", value_parser = folder)]
    pub folder: Option<PathBuf>,
}

#[derive(Args, Clone, Copy, Debug, Default)]
pub struct OptimizeOption {
    /// none, performance or size
    #[arg(long = "optimize", env = "SHADECHECK_OPTIMIZE", id = "optimize", value_name = "LEVEL", value_parser = optimize)]
    pub level: Option<Optimize>,
}

/// More would mostly queue for the one GPU, and each holds a device's memory.
const MAX_DEFAULT_JOBS: usize = 8;

impl RunOptions {
    pub fn jobs(&self) -> usize {
        let cores = || std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_DEFAULT_JOBS));
        self.jobs.map_or_else(cores, NonZeroUsize::get)
    }

    /// Where the reports go, each beside its flag.
    pub fn reports(&self) -> impl Iterator<Item = (&'static str, &PathBuf)> {
        let all =
            [("--json", &self.json), ("--junit", &self.junit), ("--html", &self.html), ("--coverage", &self.coverage)];
        all.into_iter().filter_map(|(flag, path)| Some((flag, path.as_ref()?)))
    }

    /// Those of `tests` that --filter and --shard leave.
    pub fn select(&self, mut tests: Vec<Test>) -> Vec<Test> {
        tests.retain(|test| {
            let name = test.name();
            let fits = |filter: &String| if self.exact { name == *filter } else { name.contains(filter) };
            (self.filter.is_empty() || self.filter.iter().any(fits))
                && self.shard.is_none_or(|shard| shard.holds(&name))
        });
        tests
    }

    /// The flags that `explain` shares, but for the driver.
    pub fn flags_of_the_side(&self, adapter: &Adapter) -> Vec<String> {
        let CaseOptions { native, timeout, max_memory_mib, checks: _, repeat: _, trace: _ } = &self.case;
        with_values([
            (
                "--adapter",
                if self.device.all_adapters { Some(adapter.name.clone()) } else { self.device.adapter.clone() },
            ),
            ("--backend", self.device.backend.map(|backend| backend.name().to_owned())),
            ("--optimize", self.optimize.level.map(|level| level.name().to_owned())),
            ("--tools", self.tools.folder.as_ref().map(|folder| folder.to_string_lossy().into_owned())),
            ("--timeout", timeout.map(|timeout| timeout.as_secs_f64().to_string())),
            ("--max-memory-mib", max_memory_mib.map(|limit| limit.to_string())),
        ])
        .chain(native.then(|| "--native".to_owned()))
        .collect()
    }

    /// The flags that it takes to get one test's result again, but for the driver.
    pub fn flags_to_repeat(&self, adapter: &Adapter) -> Vec<String> {
        let CaseOptions { checks, repeat, trace, .. } = &self.case;
        let list = |checks: &BTreeSet<Check>| match checks.iter().map(|check| check.name()).collect::<Vec<_>>() {
            names if names.is_empty() => "none".to_owned(),
            names => names.join(","),
        };
        let valued =
            with_values([("--checks", checks.as_ref().map(list)), ("--repeat", repeat.map(|count| count.to_string()))]);
        let switches =
            [("--trace", *trace), ("--no-skips", self.no_skips), ("--allow-unchecked", self.allow_unchecked)];
        let switches = switches.into_iter().filter(|&(_, is_on)| is_on).map(|(flag, _)| flag.to_owned());
        self.flags_of_the_side(adapter).into_iter().chain(valued).chain(switches).collect()
    }
}

/// The flags that have a value, each before it.
fn with_values(flags: impl IntoIterator<Item = (&'static str, Option<String>)>) -> impl Iterator<Item = String> {
    flags.into_iter().filter_map(|(flag, value)| Some([flag.to_owned(), value?])).flatten()
}

impl CaseOptions {
    pub fn for_runner(&self, tools: Option<PathBuf>, optimize: Option<Optimize>) -> Options {
        let Self { checks, native, timeout, repeat, max_memory_mib, trace } = self.clone();
        Options { checks, optimize, native, tools, timeout, repeat, max_memory_mib, trace, ..Options::default() }
    }
}

impl DeviceOptions {
    pub fn drivers(&self) -> Vec<PathBuf> {
        match std::env::var_os("SHADECHECK_DRIVER") {
            Some(list) if self.driver.is_empty() && !list.is_empty() => std::env::split_paths(&list).collect(),
            _ => self.driver.clone(),
        }
    }

    pub fn choice(&self) -> Result<AdapterChoice, String> {
        let backend = match (self.backend, self.drivers().is_empty()) {
            (backend, true) => backend,
            (None | Some(Backend::Vulkan), false) => Some(Backend::Vulkan),
            (Some(other), false) => {
                return Err(format!("--driver names a Vulkan driver, so the backend cannot be {}", other.name()));
            }
        };
        Ok(AdapterChoice { backend, name: self.adapter.clone(), exactly: None })
    }
}

pub fn one_of<T: Copy>(text: &str, all: &[T], name: fn(T) -> &'static str) -> Result<T, String> {
    let names = || all.iter().map(|&option| name(option)).collect::<Vec<_>>().join(", ");
    all.iter()
        .copied()
        .find(|&option| name(option) == text)
        .ok_or_else(|| format!("`{text}` is not one of: {}", names()))
}

pub fn backend(text: &str) -> Result<Backend, String> {
    one_of(&text.to_lowercase(), Backend::ALL, Backend::name)
}

pub fn optimize(text: &str) -> Result<Optimize, String> {
    one_of(text, Optimize::ALL, Optimize::name)
}

pub fn checks(text: &str) -> Result<BTreeSet<Check>, String> {
    let mut checks = BTreeSet::new();
    for name in text.split(',').map(str::trim) {
        match name {
            "none" => {}
            "default" => checks.extend(Check::defaults()),
            "all" => checks.extend(Check::ALL),
            _ => _ = checks.insert(one_of(name, Check::ALL, Check::name)?),
        }
    }
    Ok(checks)
}

/// One with no tool in it is most likely the folder above `bin`, and would change nothing.
pub fn folder(text: &str) -> Result<PathBuf, String> {
    match std::fs::read_dir(text) {
        Ok(entries) => match entries.flatten().any(|entry| which::which(entry.path()).is_ok()) {
            true => Ok(text.into()),
            false => {
                Err("there is no program in this folder; name the one that holds them, such as its `bin`".to_owned())
            }
        },
        Err(error) => Err(format!("cannot read this folder: {error}")),
    }
}

pub fn mebibytes(text: &str) -> Result<u32, String> {
    let limit = text.parse().ok().filter(|limit| MEMORY_LIMITS_MIB.contains(limit));
    limit.ok_or_else(|| format!("give MiB, from 1 to {}", MEMORY_LIMITS_MIB.end()))
}

pub fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|&seconds| seconds > 0.0 && seconds <= MAX_TIMEOUT_SECONDS);
    seconds
        .map(Duration::from_secs_f64)
        .ok_or_else(|| format!("give seconds, above 0 and at most {MAX_TIMEOUT_SECONDS}"))
}
