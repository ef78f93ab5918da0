//! Compiling a step and running it, each with its own time.

use std::time::{Duration, Instant};

use cpu_time::ProcessTime;

use super::progress::{Activity, Phase};
use crate::base::Stop;
use crate::case::Drawn;
use crate::gpu::{DeviceTimer, Gpu, Linked, Memory, Pipelines, Submission};
use crate::verdict::{Clock, StepTime};
use crate::vocabulary::{Backend, Stage};

pub(super) struct Stopwatch(Instant, ProcessTime);

impl Stopwatch {
    pub fn start() -> Self {
        Self(Instant::now(), ProcessTime::now())
    }

    pub fn wall(&self) -> Duration {
        self.0.elapsed()
    }

    pub fn processor(&self) -> Duration {
        self.1.elapsed()
    }
}

/// Gives what the record buffers hold afterwards. `step` is its number.
pub(super) fn compile_and_run(
    gpu: &Gpu,
    memory: &Memory,
    step: usize,
    (linked, work): (&Linked, Submission),
    pipelines: &mut Pipelines,
    progress: &mut dyn FnMut(Phase),
) -> Result<(Vec<Vec<u32>>, StepTime), Stop> {
    let (mut compile, mut run_includes_compiling) = (Duration::ZERO, false);
    if !linked.executable.is_compiled(pipelines) {
        progress(Phase::Doing(Activity::Compiling));
        let watch = Stopwatch::start();
        linked.executable.compile(gpu, pipelines)?;
        if gpu.is_in_software() && can_warm_up(gpu, memory, &work) {
            work.step.draw().into_iter().for_each(|_| progress(Phase::Doing(Activity::CompilingOrRunning)));
            linked.executable.run(memory, &Submission { is_warm_up: true, ..work }, pipelines)?;
        } else {
            run_includes_compiling = gpu.is_in_software();
        }
        // Metal compiles in another process.
        compile = if gpu.adapter().backend == Backend::Metal { watch.wall() } else { watch.processor() };
        progress(Phase::Doing(if run_includes_compiling { Activity::CompilingOrRunning } else { Activity::Running }));
    }

    let is_plain = linked.checked.iter().all(Option::is_none);
    let timer = DeviceTimer::new(gpu).filter(|_| is_plain && !work.step.stages.is_empty());
    let watch = Stopwatch::start();
    let records = linked.executable.run(memory, &Submission { timer: timer.as_ref(), ..work }, pipelines)?;
    let on_the_host =
        if gpu.is_in_software() { (watch.processor(), Clock::Processor) } else { (watch.wall(), Clock::Wall) };
    let on_the_device = timer.map(|timer| timer.read(gpu)).transpose()?.flatten();
    let (run, clock) = on_the_device.map_or(on_the_host, |time| (time, Clock::Device));
    let [compile_seconds, run_seconds] = [compile, run].map(|time| time.as_secs_f64());
    Ok((records, StepTime { step, compile_seconds, run_seconds, clock, run_includes_compiling }))
}

/// A draw is warmed up with its first primitive, so that has to leave no trace.
fn can_warm_up(gpu: &Gpu, memory: &Memory, work: &Submission) -> bool {
    let leaves_no_trace = || {
        let before_fragments = work.step.stages.iter().filter(|stage| stage.kernel.stage != Stage::Fragment);
        let mut bindings = before_fragments.flat_map(|stage| &stage.bindings);
        !bindings.any(|binding| binding.kind.is_writable())
            && work.records.iter().all(Option::is_none)
            && memory.addressed.is_empty()
    };
    gpu.takes_spirv()
        && work.step.draw().is_none_or(|draw| matches!(draw.spec.drawn, Drawn::Vertices) && leaves_no_trace())
}
