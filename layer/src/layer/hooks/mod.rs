//! The functions of a device that the layer stands in for.

/// Declares hooks. Each body has the [`Device`] and the next layer's function under the names that are given first.
macro_rules! hooks {
    (|$device:ident, $next:ident| $(
        [$($name:expr),+] fn $function:ident($first:ident: $handle:ty $(, $argument:ident: $ty:ty)* $(,)?) $(-> $result:ty)? $body:block
    )*) => {
        /// The next layer's functions. Of several names for one, the first that the device has will do for all.
        pub(super) struct Next {
            $($function: Option<unsafe extern "system" fn($handle $(, $ty)*) $(-> $result)?>,)*
        }

        impl Next {
            pub(super) fn load(find: &dyn Fn(&std::ffi::CStr) -> ash::vk::PFN_vkVoidFunction) -> Self {
                // SAFETY: each is cast to the type that goes with its name.
                Self { $($function: [$($name),+].into_iter().find_map(find).map(|function| unsafe {
                    std::mem::transmute::<unsafe extern "system" fn(), unsafe extern "system" fn($handle $(, $ty)*) $(-> $result)?>(function)
                }),)* }
            }
        }

        pub(super) fn find(name: &std::ffi::CStr) -> Option<*const ()> {
            $(if [$($name),+].contains(&name) { return Some($function as *const ()); })*
            None
        }

        $(unsafe extern "system" fn $function($first: $handle $(, $argument: $ty)*) $(-> $result)? {
            // SAFETY: Vulkan's rules for this call, as the layer's module explains.
            unsafe {
                let found = $crate::layer::device::Device::of($first);
                let Some(($device, Some($next))) = found.as_deref().map(|device| (device, next_of(device).$function)) else { return Default::default() };
                let _ = $device;
                $body
            }
        })*
    };
}

mod commands;
mod descriptors;
mod draws;
mod queues;
mod resources;

use std::ffi::CStr;

use ash::vk;

use crate::layer::device::{Device, State};

pub(super) const SET_NAME: &CStr = c"vkSetDebugUtilsObjectNameEXT";

type Allocator<'a> = *const vk::AllocationCallbacks<'a>;

pub(super) struct Next {
    commands: commands::Next,
    descriptors: descriptors::Next,
    draws: draws::Next,
    queues: queues::Next,
    resources: resources::Next,
}

impl Next {
    pub fn load(find: &dyn Fn(&CStr) -> vk::PFN_vkVoidFunction) -> Self {
        Self {
            commands: commands::Next::load(find),
            descriptors: descriptors::Next::load(find),
            draws: draws::Next::load(find),
            queues: queues::Next::load(find),
            resources: resources::Next::load(find),
        }
    }
}

pub(super) fn find(name: &CStr) -> Option<*const ()> {
    [commands::find, descriptors::find, draws::find, queues::find, resources::find]
        .into_iter()
        .find_map(|find| find(name))
}

impl Device {
    fn next_functions(&self) -> &Next {
        self.next.downcast_ref().expect("the loader has given the device these")
    }

    /// Runs `work` if a call has succeeded, and gives that call's result.
    fn on_success<T>(&self, result: vk::Result, work: impl FnOnce(&mut State) -> T) -> vk::Result {
        if result == vk::Result::SUCCESS {
            self.with(work);
        }
        result
    }
}
