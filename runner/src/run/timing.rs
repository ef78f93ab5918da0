//! Compiling a step and running it, each with its own time.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use cpu_time::ProcessTime;

use super::progress::{Activity, Phase};
use crate::base::Stop;
use crate::case::Drawn;
use crate::gpu::{DeviceTimer, Gpu, Linked, Memory, Pipelines, Submission};
use crate::verdict::{Clock, StepTime};
use crate::vocabulary::{Backend, Stage};

#[derive(Clone, Copy)]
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
    let must_compile = !linked.executable.is_compiled(pipelines);
    let compiles_at_first_use = must_compile && gpu.is_in_software();
    let warms_up = compiles_at_first_use && can_warm_up(gpu, memory, &work);
    let run_includes_compiling = compiles_at_first_use && !warms_up;
    let (watch, compile, progress) = (Cell::new(Stopwatch::start()), Cell::new(Duration::ZERO), RefCell::new(progress));
    let announce = |activity| progress.borrow_mut()(Phase::Doing(activity));
    let end_compiling = || {
        // Metal compiles in another process.
        compile.set(if gpu.adapter().backend == Backend::Metal { watch.get().wall() } else { watch.get().processor() });
        announce(if run_includes_compiling { Activity::CompilingOrRunning } else { Activity::Running });
    };
    if must_compile {
        announce(Activity::Compiling);
        linked.executable.compile(gpu, pipelines)?;
        match work.step.draw() {
            _ if !warms_up => end_compiling(),
            Some(_) => announce(Activity::CompilingOrRunning),
            None => {}
        }
    }

    let is_plain = linked.checked.iter().all(Option::is_none);
    let timer = DeviceTimer::new(gpu).filter(|_| is_plain && !work.step.stages.is_empty());
    let on_start = &|| {
        warms_up.then(end_compiling);
        watch.set(Stopwatch::start());
    };
    let records =
        linked.executable.run(memory, &Submission { warms_up, on_start, timer: timer.as_ref(), ..work }, pipelines)?;
    let watch = watch.get();
    let on_the_host =
        if gpu.is_in_software() { (watch.processor(), Clock::Processor) } else { (watch.wall(), Clock::Wall) };
    let on_the_device = timer.map(|timer| timer.read(gpu)).transpose()?.flatten();
    let (run, clock) = on_the_device.map_or(on_the_host, |time| (time, Clock::Device));
    let [compile_seconds, run_seconds] = [compile.get(), run].map(|time| time.as_secs_f64());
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
