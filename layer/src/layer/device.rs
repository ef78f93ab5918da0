//! One of the program's devices, and all that is known of its objects.

use std::collections::HashMap;
use std::ffi::CStr;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use ash::vk::{self, Handle};

use crate::layer::capture::{Recording, Submissions};
use crate::layer::objects::Objects;
use crate::layer::session;
use crate::layer::support::locked;
use crate::layer::vulkan::{Driver, Instance, key_of};

static DEVICES: RwLock<Vec<Arc<Device>>> = RwLock::new(Vec::new());

/// Where the calls that are hooked go on to, by the first of their names.
pub(crate) type NextFunctions = HashMap<&'static CStr, unsafe extern "system" fn()>;

pub(crate) struct Device {
    key: usize,
    pub lookup: vk::PFN_vkGetDeviceProcAddr,
    pub next: NextFunctions,
    pub driver: Arc<Driver>,
    /// Held through a submission, so that no other queue gets work while the layer changes layouts.
    pub submitting: Mutex<()>,
    state: Mutex<State>,
}

pub(crate) struct State {
    pub objects: Objects,
    pub pools: HashMap<vk::CommandPool, Vec<vk::CommandBuffer>>,
    pub recordings: HashMap<vk::CommandBuffer, Recording>,
    pub submissions: Submissions,
}

impl State {
    fn new(driver: &Arc<Driver>) -> Self {
        let submissions = Submissions::new(driver.clone());
        Self { objects: Objects::default(), pools: HashMap::new(), recordings: HashMap::new(), submissions }
    }
}

impl Device {
    /// # Safety
    ///
    /// `handle` must have just been made from `physical`.
    pub unsafe fn add(
        instance: Arc<Instance>,
        physical: vk::PhysicalDevice,
        handle: vk::Device,
        lookup: vk::PFN_vkGetDeviceProcAddr,
        next: NextFunctions,
        is_robust: bool,
    ) {
        // SAFETY: the caller's promise.
        let device = unsafe {
            let properties = instance.calls.get_physical_device_properties(physical);
            let driver = Driver {
                calls: ash::Device::load_with(
                    |name| lookup(handle, name.as_ptr()).map_or(std::ptr::null(), |function| function as _),
                    handle,
                ),
                name: properties.device_name_as_c_str().unwrap_or_default().to_string_lossy().into_owned(),
                is_robust,
                memory: instance.calls.get_physical_device_memory_properties(physical),
                instance,
                physical,
            };
            let driver = Arc::new(driver);
            Self {
                key: key_of(handle),
                lookup,
                next,
                submitting: Mutex::default(),
                state: Mutex::new(State::new(&driver)),
                driver,
            }
        };
        DEVICES.write().unwrap_or_else(PoisonError::into_inner).push(Arc::new(device));
    }

    /// # Safety
    ///
    /// `handle` must be a live device, queue or command buffer, or null.
    pub unsafe fn of(handle: impl Handle + Copy) -> Option<Arc<Self>> {
        // SAFETY: the caller's promise.
        let key = (!handle.is_null()).then(|| unsafe { key_of(handle) })?;
        DEVICES.read().unwrap_or_else(PoisonError::into_inner).iter().find(|device| device.key == key).cloned()
    }

    pub fn all() -> Vec<Arc<Self>> {
        DEVICES.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Frees all that the layer has made on the device, which the program is about to destroy.
    pub fn remove(&self) {
        self.with(|state| state.submissions.save_all_finished());
        *locked(&self.state) = State::new(&self.driver);
        DEVICES.write().unwrap_or_else(PoisonError::into_inner).retain(|other| other.key != self.key);
        session::write_summary();
    }

    /// Runs `work` on what is known of a command buffer that is being recorded.
    pub fn record<T>(
        &self,
        commands: vk::CommandBuffer,
        work: impl FnOnce(&mut Recording, &Objects) -> T,
    ) -> Option<T> {
        self.with(|state| work(state.recordings.entry(commands).or_default(), &state.objects))
    }

    /// Runs the layer's own work. After an error in any, it does no more, and calls are only passed on.
    pub fn with<T>(&self, work: impl FnOnce(&mut State) -> T) -> Option<T> {
        session::guarded(|| work(&mut locked(&self.state)))
    }
}
