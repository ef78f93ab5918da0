//! The functions of a device that the layer stands in for.

/// Declares hooks. Each body has the [`Device`] and the next layer's function under the names that are given first.
///
/// The body of a `fn` takes the call's place. That of a `before` only looks at the call, which then goes on as it came.
macro_rules! hooks {
    (|$device:ident, $next:ident| $(
        [$($name:expr),+] $kind:ident $function:ident($first:ident: $handle:ty $(, $argument:ident: $ty:ty)* $(,)?) $(-> $result:ty)? $body:block
    )*) => {
        pub(super) const HOOKS: &[super::Hook] = &[
            $(super::Hook { names: &[$($name),+], function: $function as *const () },)*
        ];

        $(unsafe extern "system" fn $function($first: $handle $(, $argument: $ty)*) $(-> $result)? {
            // SAFETY: Vulkan's rules for this call, as the layer's module explains. The next layer's function is cast
            // to the type that goes with its name.
            unsafe {
                let found = $crate::layer::device::Device::of($first);
                let Some($device) = found.as_deref() else { return Default::default() };
                let Some(&untyped) = $device.next.get([$($name),+][0]) else { return Default::default() };
                let $next = std::mem::transmute::<unsafe extern "system" fn(), unsafe extern "system" fn($handle $(, $ty)*) $(-> $result)?>(untyped);
                hook_body!($kind, $body, $next($first $(, $argument)*))
            }
        })*
    };
}

macro_rules! hook_body {
    (fn, $body:block, $passed_on:expr) => {
        $body
    };
    (before, $body:block, $passed_on:expr) => {{
        $body;
        $passed_on
    }};
}

mod barriers;
mod binding;
mod commands;
mod descriptors;
mod draws;
mod passes;
mod pipelines;
mod queues;
mod resources;
mod states;
mod swapchains;
mod transfers;

use std::ffi::CStr;

use ash::vk;

use crate::layer::device::{Device, NextFunctions, State};

type Allocator<'a> = *const vk::AllocationCallbacks<'a>;

struct Hook {
    /// Of several names for one function, the first that the device has will do for all.
    names: &'static [&'static CStr],
    function: *const (),
}

fn all() -> impl Iterator<Item = &'static Hook> {
    let of_objects = [descriptors::HOOKS, pipelines::HOOKS, queues::HOOKS, resources::HOOKS, swapchains::HOOKS];
    let of_commands = [
        barriers::HOOKS,
        binding::HOOKS,
        commands::HOOKS,
        draws::HOOKS,
        passes::HOOKS,
        states::HOOKS,
        transfers::HOOKS,
    ];
    of_objects.into_iter().chain(of_commands).flatten()
}

pub(super) fn load_next(lookup: &dyn Fn(&CStr) -> vk::PFN_vkVoidFunction) -> NextFunctions {
    all().filter_map(|hook| Some((hook.names[0], hook.names.iter().copied().find_map(lookup)?))).collect()
}

pub(super) fn find(name: &CStr) -> Option<*const ()> {
    all().find(|hook| hook.names.contains(&name)).map(|hook| hook.function)
}

impl Device {
    /// Runs `work` if a call has succeeded, and gives that call's result.
    fn on_success<T>(&self, result: vk::Result, work: impl FnOnce(&mut State) -> T) -> vk::Result {
        if result == vk::Result::SUCCESS {
            self.with(work);
        }
        result
    }
}
