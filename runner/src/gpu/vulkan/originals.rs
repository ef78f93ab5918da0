//! The driver's functions that ours stand in for.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use ash::{DeviceFnV1_0, vk};

/// The driver's own functions.
static ORIGINALS: Mutex<BTreeMap<vk::Device, DeviceFnV1_0>> = Mutex::new(BTreeMap::new());

pub(super) fn originals(device: vk::Device) -> Option<DeviceFnV1_0> {
    ORIGINALS.lock().unwrap_or_else(PoisonError::into_inner).get(&device).cloned()
}

pub(super) fn remember(device: vk::Device, originals: DeviceFnV1_0) {
    ORIGINALS.lock().unwrap_or_else(PoisonError::into_inner).insert(device, originals);
}
