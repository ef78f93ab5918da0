//! The layer. Every call goes on to the driver as it came, but that buffers and images are made fit to be copied.
//!
//! Vulkan's rules for the program's calls are what makes the `unsafe` here sound: its pointers are valid for the
//! call, and its handles are of the device that it names.
#![allow(unsafe_code)]

mod descriptors;
mod device;
mod dispatch;
mod flight;
mod hooks;
mod loader;
mod objects;
mod resolve;
mod session;
mod spelling;
mod spirv;
mod staging;
mod watcher;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Why a dispatch cannot be taken.
type Refusal = String;

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// # Safety
///
/// `first` must point to `count` values, unless it is null or there are none.
unsafe fn slice<'a, T>(first: *const T, count: u32) -> &'a [T] {
    // SAFETY: the caller's promise.
    if first.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(first, count as usize) } }
}

/// The structure of type `T` in a chain.
///
/// # Safety
///
/// `chain` must be null, or the first of a chain of Vulkan's structures.
unsafe fn chained<'a, T: ash::vk::TaggedStructure>(chain: *const std::ffi::c_void) -> Option<&'a T> {
    // SAFETY: each starts as a `BaseInStructure` does, and one with `T`'s tag is a `T`.
    unsafe {
        let links =
            std::iter::successors(chain.cast::<ash::vk::BaseInStructure>().as_ref(), |link| link.p_next.as_ref());
        links.filter(|link| link.s_type == T::STRUCTURE_TYPE).map(|link| &*std::ptr::from_ref(link).cast()).next()
    }
}
