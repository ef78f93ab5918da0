//! Asking a driver for its features, and adding them to the chain that wgpu makes a device from.

use std::collections::BTreeSet;
use std::ffi::c_void;

use ash::vk;

use super::Physical;
use super::registry::{CORE_FEATURES, FEATURE_STRUCTS, FeatureStruct};

/// No structure in the registry has more.
const MAX_MEMBERS: usize = 32;
const LEFT_ALONE: &str = "-";

/// The layout that every structure of features has, with room for the longest.
#[repr(C)]
struct RawFeatures {
    structure_type: vk::StructureType,
    next: *mut c_void,
    members: [vk::Bool32; MAX_MEMBERS],
}

/// The features that a driver has, of those that shaders can use.
pub(super) struct SupportedFeatures {
    core: vk::PhysicalDeviceFeatures,
    structs: Vec<(&'static FeatureStruct, RawFeatures)>,
}

impl SupportedFeatures {
    /// `offered` has the device's versions and the extensions that it will be made with.
    pub fn of(physical: Physical, offered: &BTreeSet<&str>) -> Self {
        let known = FEATURE_STRUCTS.iter().filter(|kind| kind.offered_by.iter().any(|name| offered.contains(name)));
        let empty = |kind: &FeatureStruct| RawFeatures {
            structure_type: vk::StructureType::from_raw(kind.structure_type),
            next: std::ptr::null_mut(),
            members: [vk::FALSE; MAX_MEMBERS],
        };
        let mut structs: Vec<_> = known.map(|kind| (kind, empty(kind))).collect();
        let mut query = vk::PhysicalDeviceFeatures2::default();
        for (_, raw) in &mut structs {
            raw.next = std::mem::replace(&mut query.p_next, std::ptr::from_mut(raw).cast());
        }
        if !structs.is_empty() {
            // SAFETY: any structure means Vulkan 1.1. Each is one that the driver knows, and is long enough.
            unsafe { physical.instance.get_physical_device_features2(physical.handle, &mut query) };
        }
        // SAFETY: the handle is of this instance.
        let core = unsafe { physical.instance.get_physical_device_features(physical.handle) };
        // With the model but not its device scope, shaders that do not use the model would become invalid.
        structs.retain(|(known, raw)| {
            let scope = known.members.iter().position(|&name| name == "vulkanMemoryModelDeviceScope");
            scope.is_none_or(|member| raw.members[member] == vk::TRUE)
        });
        Self { core, structs }
    }

    /// Turns them all on in `info`, beside what it has already, and gives their names.
    ///
    /// # Safety
    ///
    /// `info` must have core features, and its chain must be writable. It points into `self` afterwards.
    pub unsafe fn enable_in(&mut self, info: &mut vk::DeviceCreateInfo) -> Vec<&'static str> {
        let mut enabled = Vec::new();
        let supported_core = self.core;
        // SAFETY: the caller gives core features, which are a row of booleans like any other.
        unsafe {
            self.core = *info.p_enabled_features;
            turn_on(CORE_FEATURES, (&raw const supported_core).cast(), (&raw mut self.core).cast(), &mut enabled);
        }
        info.p_enabled_features = &self.core;
        for (known, raw) in &mut self.structs {
            let supported = std::mem::replace(&mut raw.members, [vk::FALSE; MAX_MEMBERS]);
            // A chain may hold each type only once, so one that wgpu has put there is amended.
            // SAFETY: the caller gives a writable chain. One of this type has at least these members.
            unsafe {
                let chained = find(info.p_next.cast_mut(), raw.structure_type).unwrap_or_else(|| {
                    raw.next = info.p_next.cast_mut();
                    let own = std::ptr::from_mut(raw);
                    info.p_next = own.cast();
                    own
                });
                turn_on(known.members, supported.as_ptr(), (&raw mut (*chained).members).cast(), &mut enabled);
            }
        }
        enabled
    }
}

/// # Safety
///
/// `chain` must be null, or the first of a chain of Vulkan structures.
unsafe fn find(chain: *mut c_void, wanted: vk::StructureType) -> Option<*mut RawFeatures> {
    let mut link = chain.cast::<vk::BaseOutStructure>();
    // SAFETY: every structure of a chain starts as a `BaseOutStructure` does.
    unsafe {
        while !link.is_null() && (*link).s_type != wanted {
            link = (*link).p_next;
        }
    }
    (!link.is_null()).then_some(link.cast())
}

/// # Safety
///
/// `supported` and `chosen` must each point to a boolean for every one of `names`.
unsafe fn turn_on(
    names: &[&'static str],
    supported: *const vk::Bool32,
    chosen: *mut vk::Bool32,
    enabled: &mut Vec<&'static str>,
) {
    for (member, &name) in names.iter().enumerate().filter(|(_, name)| **name != LEFT_ALONE) {
        // SAFETY: the caller's promise.
        unsafe {
            if *supported.add(member) == vk::TRUE {
                *chosen.add(member) = vk::TRUE;
                enabled.push(name);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::registry::EXTENSIONS;
    use super::super::{VERSIONS, properties};
    use super::*;
    use crate::base::Named;
    use crate::shader::needs::table;
    use crate::vocabulary::Feature;

    #[test]
    fn the_lists_of_members_fit_their_structures() {
        assert_eq!(CORE_FEATURES.len() * size_of::<vk::Bool32>(), size_of::<vk::PhysicalDeviceFeatures>());
        assert!(FEATURE_STRUCTS.iter().all(|kind| kind.members.len() <= MAX_MEMBERS));
        let types: BTreeSet<i32> = FEATURE_STRUCTS.iter().map(|kind| kind.structure_type).collect();
        assert_eq!(types.len(), FEATURE_STRUCTS.len());
    }

    #[test]
    fn whatever_a_shader_can_need_can_be_enabled() {
        let mut known: BTreeSet<&str> =
            FEATURE_STRUCTS.iter().flat_map(|kind| kind.members).chain(CORE_FEATURES).copied().collect();
        known.extend(EXTENSIONS.iter().map(|name| name.to_str().unwrap()));
        known.extend(VERSIONS.map(|row| row.1));
        known.extend(crate::gpu::offer::ENABLED_BY_WGPU.map(|row| row.1));
        known.extend(properties::subgroup_names(&Default::default()).into_iter().map(|row| row.0));
        known.extend(properties::float_control_names(&Default::default()).map(|row| row.0));
        let rows = table::CAPABILITIES.iter().map(|row| row.2).chain(table::EXTENSIONS.iter().map(|row| row.1));
        let rows = rows
            .chain(Feature::ALL.iter().map(|feature| feature.vulkan_names()))
            .chain(FEATURE_STRUCTS.iter().map(|kind| kind.offered_by));
        let unknown: Vec<&&str> = rows.flatten().filter(|name| !known.contains(**name)).collect();
        assert!(unknown.is_empty(), "{unknown:?}");
    }
}
