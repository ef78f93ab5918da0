//! A folder for one workload, and timing programs in it.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Instant;

use tempfile::TempDir;
use wait4::Wait4;

pub const SHADECHECK: &str = env!("CARGO_BIN_EXE_shadecheck");

pub struct Bench(TempDir);

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    /// With that of all descendants.
    pub cpu_seconds: f64,
    /// Of the largest process.
    pub peak_mib: f64,
}

impl Bench {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    pub fn write(&self, file: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), contents).unwrap();
    }

    /// `arguments` are separated by spaces. Every program gets what shadecheck gives its workers.
    pub fn command(&self, program: &str, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.args(arguments.split_whitespace()).current_dir(self.0.path()).stdout(Stdio::null());
        command.envs([
            ("MESA_SHADER_CACHE_DISABLE", "true"),
            ("__GL_SHADER_DISK_CACHE", "0"),
            ("NODEVICE_SELECT", "1"),
        ]);
        command
    }

    pub fn shadecheck(&self, arguments: &str) -> Command {
        self.command(SHADECHECK, arguments)
    }

    pub fn compile(&self, glsl: &str) -> Vec<u8> {
        self.write("shader.comp", glsl);
        cost(&mut self.command("glslangValidator", "--quiet -V shader.comp -o shader.spv"));
        fs::read(self.path("shader.spv")).unwrap()
    }

    pub fn has(&self, program: &str) -> bool {
        let is_there = self.command(program, "--version").stderr(Stdio::null()).status().is_ok();
        if !is_there {
            println!("  {program} is not on PATH, so what needs it is left out");
        }
        is_there
    }
}

/// A run that fails measures nothing, so it ends the benchmark.
pub fn cost(command: &mut Command) -> Cost {
    let (cost, status) = cost_with_status(command);
    assert!(status.success(), "{command:?}: {status}");
    cost
}

#[allow(clippy::zombie_processes)]
pub fn cost_with_status(command: &mut Command) -> (Cost, ExitStatus) {
    let began = Instant::now();
    let ended = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}")).wait4().unwrap();
    let cost = Cost {
        seconds: began.elapsed().as_secs_f64(),
        cpu_seconds: (ended.rusage.utime + ended.rusage.stime).as_secs_f64(),
        peak_mib: ended.rusage.maxrss as f64 / f64::from(1 << 20),
    };
    (cost, ended.status)
}

/// Each command's median run by time. They take turns, so that a slow spell touches all alike.
pub fn medians(rounds: usize, commands: &mut [Command]) -> Vec<Cost> {
    let mut costs = vec![Vec::new(); commands.len()];
    for _ in 0..rounds {
        commands.iter_mut().zip(&mut costs).for_each(|(command, costs)| costs.push(cost(command)));
    }
    let median = |mut own: Vec<Cost>| *own.select_nth_unstable_by(rounds / 2, |a, b| a.seconds.total_cmp(&b.seconds)).1;
    costs.into_iter().map(median).collect()
}

/// The least time of a few calls, in seconds.
pub fn fastest<T>(mut work: impl FnMut() -> T) -> f64 {
    let once = |_| {
        let began = Instant::now();
        std::hint::black_box(work());
        began.elapsed().as_secs_f64()
    };
    (0..5).map(once).fold(f64::MAX, f64::min)
}

pub fn show(what: &str, figure: String) {
    println!("  {what:58} {figure}");
}
