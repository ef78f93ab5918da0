//! The only code that touches wgpu or Vulkan.

mod adapter;
mod admit;
mod admit_meshes;
mod admit_resources;
mod admit_subgroups;
mod bind;
mod binding_types;
mod blit;
mod completion;
mod draw;
mod executable;
mod link;
mod memory;
mod native;
mod offer;
mod pipeline;
mod program;
mod refusals;
mod scene;
mod step_buffers;
mod submit;
mod texture;
mod timer;
mod vulkan;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use wgpu::Features;

pub use self::adapter::AdapterChoice;
pub(crate) use self::executable::{Executable, Linked, StageInput, Submission};
pub(crate) use self::link::Linker;
pub(crate) use self::memory::Memory;
pub(crate) use self::native::{FULLSCREEN_ENTRY, fullscreen_module};
use self::offer::Offer;
pub(crate) use self::pipeline::Pipelines;
use self::program::{Entry, EntryContents, Program, StageCode};
pub(crate) use self::timer::DeviceTimer;
pub use self::vulkan::is_enabled_where_offered;
pub(crate) use self::vulkan::stage_flags;
use self::vulkan::{Opened, RawDevice};
use crate::base::{Failure, Symptom};
use crate::vocabulary::{Adapter, VersionRange};

const MATRICES: Features = Features::EXPERIMENTAL_COOPERATIVE_MATRIX;
const RAY_QUERIES: Features = Features::EXPERIMENTAL_RAY_QUERY.union(Features::EXPERIMENTAL_RAY_HIT_VERTEX_RETURN);
const MESH_STAGES: Features = Features::EXPERIMENTAL_MESH_SHADER.union(Features::EXPERIMENTAL_MESH_SHADER_POINTS);

/// An open device, which is kept from one case to the next.
pub struct Gpu {
    adapter: Adapter,
    physical: wgpu::Adapter,
    device: wgpu::Device,
    queue: wgpu::Queue,
    /// Present on Vulkan.
    raw: Option<Arc<RawDevice>>,
    features: Features,
    offer: Offer,
    downlevel: wgpu::DownlevelFlags,
    limits: wgpu::Limits,
    lost: Arc<OnceLock<String>>,
    /// Counts submissions and uploads, either of which may change a buffer.
    queue_operations: AtomicU32,
}

impl Gpu {
    /// Opens the best adapter that fits `choice`, with all that it offers.
    pub fn open(choice: &AdapterChoice) -> Result<Self, String> {
        let adapter::Candidate { adapter, described } = choice.pick()?;
        let wanted = MATRICES | RAY_QUERIES | MESH_STAGES;
        let experimental = (Features::all_experimental_mask() - wanted) | vulkan::only_named(&adapter);
        // Mappable primary buffers would move storage to other memory than an application's.
        let features = adapter.features() - experimental - Features::MAPPABLE_PRIMARY_BUFFERS;
        let limits = adapter.limits();
        let descriptor = wgpu::DeviceDescriptor {
            required_features: features,
            required_limits: limits.clone(),
            // The least that wgpu allows to start with, since a driver may clear each block that it gives.
            memory_hints: wgpu::MemoryHints::Manual { suballocated_device_memory_block_size: 4 << 20..64 << 20 },
            experimental_features: vulkan::experimental_features(),
            ..Default::default()
        };

        let through_wgpu = || {
            let (device, queue) =
                pollster::block_on(adapter.request_device(&descriptor)).map_err(|error| error.to_string())?;
            Ok(Opened { device, queue, offer: Offer::of_wgpu(features, &adapter.get_info()) })
        };
        let Opened { device, queue, mut offer } = vulkan::open(&adapter, &descriptor)
            .unwrap_or_else(through_wgpu)
            .map_err(|error| format!("cannot open {}: {error}", described.name))?;
        offer.add_what_wgpu_enables(features);
        let lost = Arc::new(OnceLock::new());
        let note = Arc::clone(&lost);
        device.set_device_lost_callback(move |_, message| _ = note.set(message));
        let downlevel = adapter.get_downlevel_capabilities().flags;
        Ok(Self {
            adapter: described,
            raw: RawDevice::of(&adapter, &device).map(Arc::new),
            physical: adapter,
            device,
            queue,
            features,
            offer,
            downlevel,
            limits,
            lost,
            queue_operations: AtomicU32::new(0),
        })
    }

    /// The adapter that was opened.
    pub fn adapter(&self) -> &Adapter {
        &self.adapter
    }

    /// Runs `work`, turning whatever wgpu reports meanwhile into a failure that names `doing`.
    fn guarded<T>(&self, doing: &str, work: impl FnOnce() -> Result<T, String>) -> Result<T, Failure> {
        use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
        let scopes = [Validation, OutOfMemory, Internal].map(|filter| self.device.push_error_scope(filter));
        let result = work();
        let errors: Vec<_> = scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).collect();
        let result = errors.first().map_or(result, |error| Err(error.to_string()));
        match self.lost.get() {
            Some(message) => {
                Err(Failure::new(Symptom::DeviceLost, format!("the device was lost while {doing}\n{message}")))
            }
            None => result.map_err(|message| {
                Failure::new(Symptom::Pipeline, format!("an error while {doing}\n{}", message.trim_end()))
            }),
        }
    }

    /// Submits commands and waits for them. The parent process owns the deadline.
    fn finish(&self, encoder: wgpu::CommandEncoder) -> Result<(), String> {
        self.queue_operations.fetch_add(1, Ordering::Relaxed);
        self.queue.submit([encoder.finish()]);
        let wait = AssertUnwindSafe(|| self.device.poll(wgpu::PollType::wait_indefinitely()));
        match catch_unwind(wait) {
            Ok(status) => status.map(drop).map_err(|error| error.to_string()),
            // wgpu panics over a lost device, once it has called back.
            Err(_) if self.lost.get().is_some() => Err(String::new()),
            Err(panic) => resume_unwind(panic),
        }
    }

    fn queue_operations(&self) -> u32 {
        self.queue_operations.load(Ordering::Relaxed)
    }

    fn note_lost(&self, why: String) {
        _ = self.lost.set(why);
    }

    pub(crate) fn is_in_software(&self) -> bool {
        self.physical.get_info().device_type == wgpu::DeviceType::Cpu
    }

    /// Whether the driver compiles slowly, and is known to be right with [specialised](shadecheck_instrument::Options::specializes) code.
    pub(crate) fn gains_by_specializing(&self) -> bool {
        let preserves = |width: u32| self.offer.names.contains(&*format!("shaderSignedZeroInfNanPreserveFloat{width}"));
        self.adapter.driver == "llvmpipe" && !self.cuts_loops() && [16, 32, 64].into_iter().all(preserves)
    }

    /// Whether the driver ends a shader's loops after some number of iterations.
    pub(crate) fn cuts_loops(&self) -> bool {
        let is_mended = VersionRange::from_text(">=25").is_some_and(|range| range.contains(&self.adapter.version));
        self.adapter.driver == "llvmpipe" && !is_mended
    }
}
