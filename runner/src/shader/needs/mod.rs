//! What code needs of an adapter, in Vulkan's names for it.

mod matrices;
pub(crate) mod table;
mod usage;

use shadecheck_instrument::ir::spirv::{Capability, Op};
use shadecheck_instrument::ir::{instruction_ranges, literal_string};

pub(crate) use self::matrices::{Component, MatrixNeed, MatrixProduct, MatrixSize};
pub(super) use self::matrices::{matrices_of, sizing_constants};
pub(super) use self::usage::needs_of_use;
use crate::base::Named;
use crate::vocabulary::{Feature, Stage, subgroups_in};

/// Vulkan features, extensions, versions or properties, of which any one will do.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Need(pub Vec<String>);

impl Need {
    pub fn any_of(names: &[&str]) -> Self {
        Self(names.iter().map(|&name| name.to_owned()).collect())
    }

    /// What a skip calls it: the name that `requires` has for it, or else Vulkan's.
    pub fn name(&self) -> &str {
        let is_the_same = |feature: &&Feature| {
            feature.vulkan_names().iter().any(|name| self.0.first().is_some_and(|own| own == name))
        };
        match Feature::ALL.iter().find(is_the_same) {
            Some(feature) => feature.name(),
            // A version is only ever the first of several, or alone.
            None => {
                self.0.iter().find(|name| !name.starts_with("VK_VERSION")).or(self.0.first()).map_or("", |name| name)
            }
        }
    }
}

/// What a module declares at its start.
pub(crate) struct Declared {
    minor_version: u8,
    capabilities: Vec<u32>,
    extensions: Vec<String>,
}

impl Declared {
    pub fn of(words: &[u32]) -> Self {
        let minor_version = words.get(1).map_or(0, |version| version.to_be_bytes()[2]);
        let mut declared = Self { minor_version, capabilities: Vec::new(), extensions: Vec::new() };
        for instruction in instruction_ranges(words).map(|range| &words[range]) {
            match Op::from_u32(instruction[0] & 0xffff) {
                Some(Op::Capability) => declared.capabilities.extend(instruction.get(1)),
                Some(Op::Extension) => declared.extensions.push(literal_string(&instruction[1..])),
                _ => break,
            }
        }
        declared
    }

    /// What its capabilities need in `stage`, or why no adapter can be asked for one.
    pub fn capability_needs(&self, stage: Stage) -> Result<Vec<Need>, String> {
        let mut needs = Vec::new();
        for &number in &self.capabilities {
            let row = table::CAPABILITIES.iter().find(|row| row.0 == number);
            let name = row.map_or_else(|| number.to_string(), |row| row.1.to_owned());
            needs.push(need("capability", &name, row.map(|row| row.2))?);
        }
        let subgroups = Capability::GroupNonUniform as u32..=Capability::GroupNonUniformQuad as u32;
        if self.capabilities.iter().any(|number| subgroups.contains(number)) {
            needs.push(Need::any_of(&[subgroups_in(stage)]));
        }
        Ok(needs)
    }

    /// The same for its version and its extensions, which only a Vulkan driver sees.
    pub fn extension_needs(&self) -> Result<Vec<Need>, String> {
        let mut needs = vec![Need::any_of(match self.minor_version {
            0 => &["VK_VERSION_1_0"],
            1..=3 => &["VK_VERSION_1_1"],
            4 => &["VK_VERSION_1_2", "VK_KHR_spirv_1_4"],
            5 => &["VK_VERSION_1_2"],
            _ => &["VK_VERSION_1_3"],
        })];
        for extension in &self.extensions {
            let row = table::EXTENSIONS.iter().find(|row| row.0 == extension);
            needs.push(need("extension", extension, row.map(|row| row.1))?);
        }
        Ok(needs)
    }
}

/// `listed` is what the table has for the capability or the extension `name`.
fn need(what: &str, name: &str, listed: Option<&[&str]>) -> Result<Need, String> {
    match listed {
        Some([]) => Err(format!("the shader needs the {what} `{name}`, which shadecheck does not enable")),
        Some(names) => Ok(Need::any_of(names)),
        None => {
            Err(format!("the shader needs the {what} `{name}`, and this shadecheck knows no Vulkan feature for it"))
        }
    }
}

/// What naga may use in SPIR-V that we ask it for. Left out are those that it only uses as
/// shortcuts, since they would make a shader need more than its source does.
pub(super) fn capabilities_for_naga() -> impl Iterator<Item = Capability> {
    use Capability::{DotProduct, DotProductInput4x8Bit, DotProductInput4x8BitPacked, DotProductInputAll, Int8};
    let shortcuts = [Int8, DotProduct, DotProductInputAll, DotProductInput4x8Bit, DotProductInput4x8BitPacked];
    let enabled = table::CAPABILITIES.iter().filter(|row| !row.2.is_empty());
    enabled.filter_map(|row| Capability::from_u32(row.0)).filter(move |capability| !shortcuts.contains(capability))
}
