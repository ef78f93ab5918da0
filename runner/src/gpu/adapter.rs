//! Finding adapters, and naming them the same way on every backend.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use wgpu::Dx12Compiler;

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
            Backend::ALL.iter().copied().find(|backend| backend.in_wgpu() == info.backend).unwrap_or_default();
        // Metal gives no vendor's number, but its devices' names start with their makers'.
        let is_vendor = |&&(id, name): &&(u32, &str)| {
            id == info.vendor || (info.vendor == 0 && info.name.to_lowercase().starts_with(name))
        };
        let vendor =
            VENDORS.iter().find(is_vendor).map_or_else(|| format!("{:#x}", info.vendor), |&(_, name)| name.into());
        // DX12 gives a version where the others give the driver's name.
        let (driver, details) =
            if backend == Backend::Dx12 { ("", &info.driver) } else { (&*info.driver, &info.driver_info) };
        Self {
            name: info.name.clone(),
            backend,
            driver: driver_name(driver, &info.name).unwrap_or_else(|| vendor.clone()),
            version: driver_version(backend, &vendor, details),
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

fn driver_version(backend: Backend, vendor: &str, details: &str) -> String {
    // AMDVLK has `2025.Q2.1`, and OpenGL gives its own version first.
    let details = details.replace(".Q", ".");
    let version = dotted_numbers(&details).nth((backend == Backend::Gl).into()).unwrap_or_default();
    match (backend, vendor, &version.split('.').collect::<Vec<_>>()[..]) {
        // Windows has 31.0.15.3623 for what its maker and Vulkan call 536.23, and 31.0.101.4502 for 101.4502.
        (Backend::Dx12, "nvidia", [_, _, high, low]) => {
            let digits = format!("{}{low:0>4}", &high[high.len().saturating_sub(1)..]);
            format!("{}.{}", &digits[..digits.len() - 2], &digits[digits.len() - 2..])
        }
        (Backend::Dx12, "intel", [_, _, high, low]) => format!("{high}.{low}"),
        _ => version.to_owned(),
    }
}

/// An adapter, and what a user is told of it.
pub(super) struct Candidate {
    pub adapter: wgpu::Adapter,
    pub described: Adapter,
}

fn candidates_of(backends: wgpu::Backends, compiler: Option<Dx12Compiler>) -> Vec<Candidate> {
    // The default flags depend on the build's profile, and would change the shaders.
    let mut flags = wgpu::InstanceFlags::ALLOW_UNDERLYING_NONCOMPLIANT_ADAPTER;
    // Without it, DX12 tells an indirect dispatch that it has no workgroups.
    flags.set(wgpu::InstanceFlags::VALIDATION_INDIRECT_CALL, backends == wgpu::Backends::DX12);
    let mut descriptor =
        wgpu::InstanceDescriptor { backends, flags, ..wgpu::InstanceDescriptor::new_without_display_handle() };
    descriptor.backend_options.dx12.shader_compiler = compiler.clone().unwrap_or_default();
    let candidate = |adapter: wgpu::Adapter| {
        let mut described = Adapter::describe(&adapter.get_info());
        if let Some(compiler) = &compiler {
            described.details += if matches!(compiler, Dx12Compiler::Fxc) { ", with FXC" } else { ", with DXC" };
        }
        Candidate { adapter, described }
    };
    let adapters = pollster::block_on(wgpu::Instance::new(descriptor).enumerate_adapters(backends));
    adapters.into_iter().map(candidate).collect()
}

/// Left to itself, wgpu would fall back to FXC and not say so.
fn dx12_candidates() -> Vec<Candidate> {
    let compilers = match Dx12Compiler::from_env() {
        None | Some(Dx12Compiler::Auto) => vec![Dx12Compiler::default_dynamic_dxc(), Dx12Compiler::Fxc],
        Some(chosen) => vec![chosen],
    };
    let mut each = compilers.into_iter().map(|compiler| candidates_of(wgpu::Backends::DX12, Some(compiler)));
    each.find(|found| !found.is_empty()).unwrap_or_default()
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
            .into_iter()
            .map(|candidate| candidate.described)
            .filter(|adapter| self.fits(adapter))
            .collect()
    }

    fn fits(&self, adapter: &Adapter) -> bool {
        let wanted = self.name.as_deref().unwrap_or_default().to_lowercase();
        (adapter.name.to_lowercase().contains(&wanted) || adapter.driver == wanted)
            && self.exactly.as_ref().is_none_or(|only| only == adapter)
    }

    fn candidates(&self) -> Vec<Candidate> {
        use wgpu::DeviceType::{Cpu, DiscreteGpu, IntegratedGpu, Other, VirtualGpu};
        let backends = self.backend.map_or(wgpu::Backends::PRIMARY, |backend| backend.in_wgpu().into());
        let mut all = candidates_of(backends - wgpu::Backends::DX12, None);
        if backends.contains(wgpu::Backends::DX12) {
            all.extend(dx12_candidates());
        }
        let best_first = [DiscreteGpu, IntegratedGpu, VirtualGpu, Other, Cpu];
        all.sort_by_key(|candidate| {
            best_first.iter().position(|&kind| kind == candidate.adapter.get_info().device_type)
        });
        all
    }

    pub(super) fn pick(&self) -> Result<Candidate, String> {
        let mut all = self.candidates();
        match all.iter().position(|candidate| self.fits(&candidate.described)) {
            Some(position) => Ok(all.swap_remove(position)),
            None if all.is_empty() => {
                let backend = self.backend.map(|backend| format!("{} ", backend.name())).unwrap_or_default();
                Err(format!("no {backend}adapter was found; `shadecheck adapters` says how to get one"))
            }
            None => {
                let wanted = self.name.as_deref().unwrap_or_default();
                let names = all.iter().map(|candidate| &candidate.described).join("; ");
                Err(format!("no adapter is named like `{wanted}`; there is {names}"))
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
        let rows = [
            (Backend::Vulkan, "mesa", "Mesa 25.0.5-devel (LLVM 20.1.4)", "25.0.5"),
            (Backend::Gl, "mesa", "4.5 (Core Profile) Mesa 22.3.6", "22.3.6"),
            (Backend::Vulkan, "amd", "2025.Q2.1 (LLPC)", "2025.2.1"),
            (Backend::Dx12, "nvidia", "31.0.15.3623", "536.23"),
            (Backend::Dx12, "nvidia", "32.0.15.603", "506.03"),
            (Backend::Dx12, "intel", "31.0.101.4502", "101.4502"),
            (Backend::Dx12, "amd", "31.0.21001.45002", "31.0.21001.45002"),
            (Backend::Vulkan, "google", "", ""),
        ];
        for (backend, vendor, details, version) in rows {
            assert_eq!(driver_version(backend, vendor, details), version);
        }
    }

    #[test]
    fn a_metal_device_is_named_after_its_maker() {
        for (name, maker) in
            [("Apple M2", "apple"), ("AMD Radeon Pro 5500M", "amd"), ("Intel(R) UHD Graphics 630", "intel")]
        {
            let unnamed = wgpu::AdapterInfo::new(wgpu::DeviceType::IntegratedGpu, wgpu::Backend::Metal);
            let adapter = Adapter::describe(&wgpu::AdapterInfo { name: name.into(), ..unnamed });
            assert_eq!([adapter.vendor, adapter.driver], [maker; 2]);
        }
    }
}
