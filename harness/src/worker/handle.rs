//! The parent's side: starting a worker, holding it to a deadline, and learning how it died.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, TryRecvError, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use process_wrap::std::{ChildWrapper, CommandWrap};
use shadecheck_runner::explain::{Order, Reply};
use shadecheck_runner::{
    Adapter, AdapterChoice, Backend, DEFAULT_MAX_MEMORY_MIB, DEFAULT_TIMEOUT, Options, Phase, Test, Verdict,
};

use super::usage::Meter;
use super::{Ending, Event, Exit, FLAG, NotStarted, Request, Task};
use crate::interrupt::is_interrupted;
use crate::system::{is_elevated, isolate};

/// How much of a worker's latest output is kept.
const OUTPUT_BYTES: usize = 8 << 10;
/// How soon an interruption is noticed, and the longest time between two samples of a worker's usage.
const POLL: Duration = Duration::from_millis(50);

/// A resource is held by the host and the device, and again for a second run and for comparing.
const COPIES_OF_A_RESOURCE: u64 = 6;

/// What one phase of a worker's work may take.
#[derive(Clone, Copy)]
struct Limits {
    time: Duration,
    memory_mib: u32,
    /// The size of the test's resources, whose copies come on top.
    resource_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { time: DEFAULT_TIMEOUT, memory_mib: DEFAULT_MAX_MEMORY_MIB, resource_bytes: 0 }
    }
}

/// What a worker is to load.
#[derive(Clone, Debug, Default)]
pub struct WorkerSetup {
    pub choice: AdapterChoice,
    /// A Vulkan driver's manifest, to be the only one loaded.
    pub driver: Option<PathBuf>,
    pub keeps_driver_cache: bool,
}

pub struct Worker {
    /// Absent once it has been ended.
    child: Option<Box<dyn ChildWrapper>>,
    /// Each with the time that it came.
    events: Receiver<(Instant, Event)>,
    /// Signalled for an [urgent](Event::is_urgent) event. The others are seen at the next poll.
    alerts: Receiver<()>,
    output: Arc<Mutex<VecDeque<u8>>>,
    /// Disconnects when the output has been read to its end.
    output_open: Receiver<()>,
    adapter: Option<Adapter>,
    /// Of the phase that it is in.
    meter: Meter,
    limits: Limits,
    /// Whether it has been given a test.
    pub was_used: bool,
}

impl WorkerSetup {
    /// For one Vulkan driver, or with none for whichever adapter is best.
    pub fn of_driver(driver: Option<&Path>, name: Option<String>) -> Result<Self, String> {
        let choice = AdapterChoice { backend: driver.and(Some(Backend::Vulkan)), name, exactly: None };
        let any = Self { choice, ..Self::default() };
        driver.map_or(Ok(any.clone()), |driver| any.with_driver(driver))
    }

    pub fn with_driver(&self, driver: &Path) -> Result<Self, String> {
        if is_elevated() {
            return Err(
                "Vulkan ignores --driver in a process that runs as administrator; run it as an ordinary user".into()
            );
        }
        match driver.is_file() {
            true if driver.extension().is_none_or(|extension| extension != "json") => Err(format!(
                "{} must be a manifest whose name ends in .json, or Vulkan will not read it",
                driver.display()
            )),
            true => Ok(Self { driver: Some(driver.to_owned()), ..self.clone() }),
            false => Err(format!("there is no driver manifest at {}", driver.display())),
        }
    }

    fn command(&self, task: &Task) -> io::Result<CommandWrap> {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg(FLAG).arg(serde_json::to_string(task)?);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(driver) = &self.driver {
            use_only_driver(&mut command, driver)?;
            // The loader then says why a driver does not load.
            command.env("VK_LOADER_DEBUG", std::env::var_os("VK_LOADER_DEBUG").unwrap_or_else(|| "error".into()));
        }
        if !self.keeps_driver_cache {
            command.envs([
                ("MESA_SHADER_CACHE_DISABLE", "true"),
                ("__GL_SHADER_DISK_CACHE", "0"),
                ("AMD_VK_USE_PIPELINE_CACHE", "false"),
            ]);
        }
        // Unless it is asked to choose, Mesa's device layer only looks for a display and complains.
        if ["MESA_VK_DEVICE_SELECT", "DRI_PRIME"].iter().all(|name| std::env::var_os(name).is_none()) {
            command.env("NODEVICE_SELECT", "1");
        }
        // Some builds of Mesa keep device memory in files there, and crash without it, as in a container.
        if std::env::var_os("XDG_RUNTIME_DIR").is_none_or(|folder| !Path::new(&folder).is_dir()) {
            command.env("XDG_RUNTIME_DIR", std::env::temp_dir());
        }
        let mut command = CommandWrap::from(command);
        isolate(&mut command);
        Ok(command)
    }

    /// Starts a worker, which opens its device meanwhile.
    pub fn start(&self) -> Result<Worker, NotStarted> {
        self.spawn(&Task::RunTests(self.choice.clone())).map_err(NotStarted::Refused)
    }

    pub fn adapters(&self) -> Result<Vec<Adapter>, String> {
        match self.spawn(&Task::ListAdapters(self.choice.clone()))?.next_event() {
            Ok((_, Event::Adapters(adapters))) => Ok(adapters),
            Ok(_) => Ok(Vec::new()),
            Err(ending) => Err(NotStarted::Ended(ending).into()),
        }
    }

    fn spawn(&self, task: &Task) -> Result<Worker, String> {
        let mut child = self
            .command(task)
            .and_then(|mut command| command.spawn())
            .map_err(|error| format!("cannot start a worker: {error}"))?;
        let (stdout, stderr) = child.stdout().take().zip(child.stderr().take()).ok_or("a worker has no pipes")?;
        let (event_sender, events) = channel();
        let (alert, alerts) = channel();
        let (open, output_open) = channel::<()>();
        thread::spawn(move || {
            let lines = BufReader::new(stdout).split(b'\n').map_while(Result::ok);
            lines.filter_map(|line| serde_json::from_slice(&line).ok()).try_for_each(|event: Event| {
                let is_urgent = event.is_urgent();
                event_sender.send((Instant::now(), event)).ok()?;
                if is_urgent { alert.send(()).ok() } else { Some(()) }
            })
        });
        let output = Arc::default();
        let tail = Arc::clone(&output);
        thread::spawn(move || {
            keep_tail(stderr, &tail);
            drop(open);
        });
        let (meter, limits, child) = (Meter::start(child.id(), Instant::now()), Limits::default(), Some(child));
        Ok(Worker { child, events, alerts, output, output_open, adapter: None, meter, limits, was_used: false })
    }
}

/// Makes Vulkan's loader in `command` load the driver with this manifest, and no other.
pub fn use_only_driver(command: &mut Command, driver: &Path) -> io::Result<()> {
    let driver = std::path::absolute(driver)?;
    command.env("VK_DRIVER_FILES", &driver).env("VK_ICD_FILENAMES", &driver);
    for variable in ["VK_ADD_DRIVER_FILES", "VK_LOADER_DRIVERS_SELECT", "VK_LOADER_DRIVERS_DISABLE"] {
        command.env_remove(variable);
    }
    Ok(())
}

fn keep_tail(mut from: impl Read, tail: &Mutex<VecDeque<u8>>) {
    let mut piece = [0; OUTPUT_BYTES];
    while let Ok(length @ 1..) = from.read(&mut piece) {
        let mut tail = tail.lock().unwrap_or_else(PoisonError::into_inner);
        tail.extend(&piece[..length]);
        let excess = tail.len().saturating_sub(OUTPUT_BYTES);
        tail.drain(..excess);
    }
}

impl Worker {
    /// Waits for the device to be open.
    pub fn adapter(&mut self) -> Result<Adapter, NotStarted> {
        loop {
            if let Some(adapter) = &self.adapter {
                return Ok(adapter.clone());
            }
            self.begin_phase(Instant::now());
            match self.next_event().map_err(NotStarted::Ended)?.1 {
                Event::Opened(Ok(adapter)) => self.adapter = Some(adapter),
                Event::Opened(Err(message)) => return Err(NotStarted::Refused(format!("{message}\n{}", self.end().1))),
                Event::Adapters(_) | Event::Phase(_) | Event::Done(_) | Event::Reply(_) => {}
            }
        }
    }

    /// Runs a test. Compiling and each run get the test's time limit anew.
    pub fn run(&mut self, test: &Test, options: &Options, progress: &mut dyn FnMut(Phase)) -> Result<Verdict, Ending> {
        self.begin(Request::Run(test.clone(), options.clone()));
        self.wait_for(progress, |event| if let Event::Done(verdict) = event { Some(*verdict) } else { None })
    }

    /// From now on it takes [orders](Self::order) about this test.
    pub fn begin_explaining(&mut self, test: &Test, options: &Options) {
        self.begin(Request::Explain(test.clone(), options.clone()));
    }

    pub fn order(&mut self, order: Order) {
        self.send(Request::Order(order));
    }

    pub fn end_orders(&mut self) {
        self.send(Request::EndOfOrders);
    }

    pub fn reply(&mut self, progress: &mut dyn FnMut(Phase)) -> Result<Reply, Ending> {
        self.wait_for(progress, |event| if let Event::Reply(reply) = event { Some(*reply) } else { None })
    }

    fn begin(&mut self, request: Request) {
        self.take_output();
        self.send(request);
        (self.was_used, self.limits) = (true, Limits::default());
    }

    fn wait_for<T>(&mut self, progress: &mut dyn FnMut(Phase), wanted: fn(Event) -> Option<T>) -> Result<T, Ending> {
        let waiting_since = Instant::now();
        self.begin_phase(waiting_since);
        loop {
            let (came, news) = match self.next_event()? {
                // Nothing is metered until somebody waits, so earlier time cannot be charged fairly.
                (came, Event::Phase(news)) => (came.max(waiting_since), news),
                (_, other) => match wanted(other) {
                    Some(result) => return Ok(result),
                    None => continue,
                },
            };
            match &news {
                Phase::Compiling(heading) => {
                    (self.limits.time, self.limits.memory_mib) = (heading.timeout, heading.max_memory_mib);
                    self.begin_phase(came);
                }
                Phase::Planned { resource_bytes, .. } => self.limits.resource_bytes = *resource_bytes,
                Phase::Running(_) | Phase::Preparing | Phase::Computing { .. } => self.begin_phase(came),
                Phase::Calling(_) | Phase::Translated | Phase::Step(_) | Phase::Doing(_) | Phase::Faulted(_) => {}
            }
            progress(news);
        }
    }

    pub fn has_ended(&self) -> bool {
        self.child.is_none()
    }

    fn begin_phase(&mut self, began: Instant) {
        if let Some(child) = &self.child {
            self.meter = Meter::start(child.id(), began);
        }
    }

    fn send(&mut self, request: Request) {
        let line = serde_json::to_string(&request).unwrap_or_default();
        if let Some(input) = self.child.as_mut().and_then(|child| child.stdin().as_mut()) {
            // A worker that cannot be written to has died, which the next wait finds.
            _ = input.write_all(format!("{line}\n").as_bytes());
        }
    }

    fn next_event(&mut self) -> Result<(Instant, Event), Ending> {
        let limits = self.limits;
        // Time before the first sample is all charged, so that must be a small part of the limit.
        let interval = POLL.min(limits.time / 20);
        loop {
            match self.events.try_recv() {
                _ if is_interrupted() => return Err(Ending::Interrupted),
                Ok(event) => return Ok(event),
                Err(TryRecvError::Empty) => {}
                Err(TryRecvError::Disconnected) => {
                    // Its pipes close a moment before its status is settled.
                    _ = self.output_open.recv_timeout(POLL);
                    let (exit, output) = self.end();
                    return Err(Ending::Died { exit, output });
                }
            }
            self.meter.update(interval);
            if self.meter.resident_bytes
                > (u64::from(limits.memory_mib) << 20) + COPIES_OF_A_RESOURCE * limits.resource_bytes
            {
                return Err(Ending::OutOfMemory { limit_mib: limits.memory_mib, output: self.end().1 });
            }
            match limits.time.saturating_sub(self.meter.charged()) {
                Duration::ZERO => return Err(Ending::TimedOut { after: limits.time, output: self.end().1 }),
                time_left => _ = self.alerts.recv_timeout(time_left.min(interval)),
            }
        }
    }

    /// What the worker and its driver have printed since this was last asked.
    pub fn take_output(&mut self) -> String {
        let bytes: Vec<u8> = self.output.lock().unwrap_or_else(PoisonError::into_inner).drain(..).collect();
        String::from_utf8_lossy(&bytes).trim().to_owned()
    }

    /// Ends the process, and gives its status and its last output.
    fn end(&mut self) -> (Exit, String) {
        let status = self.child.take().map(|mut child| {
            _ = child.start_kill();
            // A process that is stuck in a kernel driver outlives even this.
            let (sender, waited) = channel();
            thread::spawn(move || sender.send(child.wait()));
            waited.recv_timeout(Duration::from_secs(5))
        });
        _ = self.output_open.recv_timeout(Duration::from_secs(1));
        (Exit(status.and_then(|status| status.ok()?.ok())), self.take_output())
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.end();
    }
}
