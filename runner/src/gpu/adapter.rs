//! Finding adapters, and naming them the same way on every backend.

use serde::{Deserialize, Serialize};

use crate::base::Named;
use crate::vocabulary::{Adapter, Backend, dotted_numbers};

impl Backend {
    fn in_wgpu(self) -> wgpu::Backend {
        match self {
            Self::Vulkan => wgpu::Backend::Vulkan,
            Self::Metal => wgpu::Backend::Metal,
            Self::Dx12 => wgpu::Backend::Dx12,
            Self::Gl => wgpu::Backend::Gl,
        }
    }
}

/// Words in a driver's or a device's name, and the driver that they mean. The first to fit counts.
const DRIVERS: &[(&str, &str)] = &[
    ("zink", "zink"),
    ("llvmpipe", "llvmpipe"),
    ("swiftshader", "swiftshader"),
    ("moltenvk", "moltenvk"),
    ("nvk", "nvk"),
    ("radv", "radv"),
    ("radeonsi", "radeonsi"),
    ("intel open-source", "anv"),
    ("basic render", "warp"),
];

const VENDORS: &[(u32, &str)] = &[
    (0x1002, "amd"),
    (0x1010, "imagination"),
    (0x106b, "apple"),
    (0x10de, "nvidia"),
    (0x13b5, "arm"),
    (0x1414, "microsoft"),
    (0x14e4, "broadcom"),
    (0x1ae0, "google"),
    (0x5143, "qualcomm"),
    (0x8086, "intel"),
    (0x10005, "mesa"),
];

impl Adapter {
    pub(super) fn describe(info: &wgpu::AdapterInfo) -> Self {
        let backend =
            Backend::ALL.iter().copied().find(|backend| backend.in_wgpu() == info.backend).unwrap_or(Backend::Vulkan);
        let vendor = VENDORS
            .iter()
            .find(|&&(id, _)| id == info.vendor)
            .map_or_else(|| format!("{:#x}", info.vendor), |&(_, name)| name.into());
        // DX12 gives a version where the others give the driver's name.
        let (driver, details) =
            if backend == Backend::Dx12 { ("", &info.driver) } else { (&*info.driver, &info.driver_info) };
        Self {
            name: info.name.clone(),
            backend,
            driver: driver_name(driver, &info.name).unwrap_or_else(|| vendor.clone()),
            version: driver_version(backend, details),
            vendor,
            details: details.clone(),
            library: String::new(),
        }
    }
}

fn driver_name(driver: &str, device: &str) -> Option<String> {
    let words = format!("{driver} {device}").to_lowercase();
    let known = DRIVERS.iter().find(|(word, _)| words.contains(word)).map(|&(_, name)| name.to_owned());
    known.or_else(|| driver.split_whitespace().next().map(str::to_lowercase))
}

fn driver_version(backend: Backend, details: &str) -> String {
    // OpenGL gives its own version first.
    dotted_numbers(details).nth((backend == Backend::Gl).into()).unwrap_or_default().to_owned()
}

/// Which adapters will do. One that was asked for is never replaced by another.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AdapterChoice {
    /// Any but OpenGL when absent, so that a Vulkan driver that fails to load is noticed.
    pub backend: Option<Backend>,
    /// A part of the adapter's or the driver's name, in any case.
    pub name: Option<String>,
    /// One of those that [`Self::list`] gave.
    pub exactly: Option<Adapter>,
}

impl AdapterChoice {
    /// The adapters that fit, best first.
    pub fn list(&self) -> Vec<Adapter> {
        self.candidates()
            .iter()
            .map(|adapter| Adapter::describe(&adapter.get_info()))
            .filter(|adapter| self.fits(adapter))
            .collect()
    }

    fn fits(&self, adapter: &Adapter) -> bool {
        let wanted = self.name.as_deref().unwrap_or_default().to_lowercase();
        (adapter.name.to_lowercase().contains(&wanted) || adapter.driver == wanted)
            && self.exactly.as_ref().is_none_or(|only| only == adapter)
    }

    fn candidates(&self) -> Vec<wgpu::Adapter> {
        let backends = self.backend.map_or(wgpu::Backends::PRIMARY, |backend| backend.in_wgpu().into());
        // The default flags depend on the build's profile, and would change the shaders.
        let flags = wgpu::InstanceFlags::ALLOW_UNDERLYING_NONCOMPLIANT_ADAPTER;
        let descriptor =
            wgpu::InstanceDescriptor { backends, flags, ..wgpu::InstanceDescriptor::new_without_display_handle() };
        let mut all = pollster::block_on(wgpu::Instance::new(descriptor).enumerate_adapters(backends));
        all.sort_by_key(|adapter| {
            use wgpu::DeviceType::{Cpu, DiscreteGpu, IntegratedGpu, Other, VirtualGpu};
            [DiscreteGpu, IntegratedGpu, VirtualGpu, Other, Cpu]
                .iter()
                .position(|&kind| kind == adapter.get_info().device_type)
        });
        all
    }

    pub(super) fn pick(&self) -> Result<wgpu::Adapter, String> {
        let mut all = self.candidates();
        let described: Vec<Adapter> = all.iter().map(|adapter| Adapter::describe(&adapter.get_info())).collect();
        match described.iter().position(|adapter| self.fits(adapter)) {
            Some(position) => Ok(all.swap_remove(position)),
            None if all.is_empty() => {
                let backend = self.backend.map(|backend| format!("{} ", backend.name())).unwrap_or_default();
                Err(format!("no {backend}adapter was found; `shadecheck adapters` says how to get one"))
            }
            None => {
                let names: Vec<String> = described.iter().map(ToString::to_string).collect();
                Err(format!(
                    "no adapter is named like `{}`; there is {}",
                    self.name.as_deref().unwrap_or_default(),
                    names.join("; ")
                ))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_driver_has_one_name_on_every_backend() {
        assert_eq!(driver_name("llvmpipe", "llvmpipe (LLVM 15.0.6, 256 bits)").unwrap(), "llvmpipe");
        assert_eq!(driver_name("", "llvmpipe (LLVM 15.0.6, 256 bits)").unwrap(), "llvmpipe");
        assert_eq!(driver_name("SwiftShader driver", "SwiftShader Device (Subzero)").unwrap(), "swiftshader");
        assert_eq!(driver_name("NVIDIA", "NVIDIA H100").unwrap(), "nvidia");
        assert_eq!(driver_name("", "NVIDIA H100"), None);
    }

    #[test]
    fn the_version_is_the_drivers_own() {
        assert_eq!(driver_version(Backend::Vulkan, "Mesa 25.0.5-devel (LLVM 20.1.4)"), "25.0.5");
        assert_eq!(driver_version(Backend::Gl, "4.5 (Core Profile) Mesa 22.3.6"), "22.3.6");
        assert_eq!(driver_version(Backend::Vulkan, ""), "");
    }
}
