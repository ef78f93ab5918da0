//! Asking Amber for what the shaders need.

use super::script::{Script, refusal};
use crate::base::{Problem, Span};
use crate::shader::needs::Need;

/// Those of Vulkan 1.0 that a case can need. Amber knows them by these names.
const CORE_FEATURES: &str = "depthBiasClamp depthClamp dualSrcBlend fillModeNonSolid fragmentStoresAndAtomics geometryShader \
    sampleRateShading shaderClipDistance shaderCullDistance shaderFloat64 shaderImageGatherExtended shaderInt16 shaderInt64 \
    shaderResourceMinLod shaderResourceResidency shaderSampledImageArrayDynamicIndexing shaderStorageBufferArrayDynamicIndexing \
    shaderStorageImageArrayDynamicIndexing shaderStorageImageExtendedFormats shaderStorageImageMultisample \
    shaderStorageImageReadWithoutFormat shaderStorageImageWriteWithoutFormat shaderTessellationAndGeometryPointSize \
    shaderUniformBufferArrayDynamicIndexing tessellationShader vertexPipelineStoresAndAtomics";

/// The later ones that it knows: its name for their structure, the extension that it enables them with, and the features.
const LATER_FEATURES: [(&str, &str, &str); 9] = [
    ("VariablePointerFeatures", "VK_KHR_variable_pointers", "variablePointers variablePointersStorageBuffer"),
    ("Float16Int8Features", "VK_KHR_shader_float16_int8", "shaderFloat16 shaderInt8"),
    ("VulkanMemoryModelFeatures", "VK_KHR_vulkan_memory_model", "vulkanMemoryModel vulkanMemoryModelDeviceScope"),
    (
        "ZeroInitializeWorkgroupMemoryFeatures",
        "VK_KHR_zero_initialize_workgroup_memory",
        "shaderZeroInitializeWorkgroupMemory",
    ),
    (
        "Storage8BitFeatures",
        "VK_KHR_8bit_storage",
        "storageBuffer8BitAccess uniformAndStorageBuffer8BitAccess storagePushConstant8",
    ),
    (
        "Storage16BitFeatures",
        "VK_KHR_16bit_storage",
        "storageBuffer16BitAccess uniformAndStorageBuffer16BitAccess storagePushConstant16 storageInputOutput16",
    ),
    ("SubgroupSizeControl", "VK_EXT_subgroup_size_control", "subgroupSizeControl computeFullSubgroups"),
    ("ShaderSubgroupExtendedTypesFeatures", "VK_KHR_shader_subgroup_extended_types", "shaderSubgroupExtendedTypes"),
    ("CooperativeMatrixFeaturesKHR", "VK_KHR_cooperative_matrix", "cooperativeMatrix"),
];
const SUBGROUP_OPERATIONS: [&str; 8] =
    ["basic", "vote", "arithmetic", "ballot", "shuffle", "shuffleRelative", "clustered", "quad"];
const SUBGROUP_STAGES: [&str; 6] =
    ["vertex", "tessellationControl", "tessellationEvaluation", "geometry", "fragment", "compute"];

/// The lines that ask for what has this name in Vulkan.
fn lines_for(name: &str) -> Option<Vec<String>> {
    let is_among = |features: &str| features.split_whitespace().any(|feature| feature == name);
    let named_between = |start: &str, end: &str, known: &[&str]| {
        let words = name.strip_prefix(start)?.strip_suffix(end)?.replace(['_', ' '], "");
        known.iter().find(|own| own.eq_ignore_ascii_case(&words)).map(|&own| own.to_owned())
    };
    if let Some((structure, extension, _)) = LATER_FEATURES.iter().find(|(.., features)| is_among(features)) {
        return Some(vec![
            format!("DEVICE_FEATURE {structure}.{name}"),
            format!("DEVICE_EXTENSION {extension}"),
            "INSTANCE_EXTENSION VK_KHR_get_physical_device_properties2".to_owned(),
        ]);
    }
    let line = if is_among(CORE_FEATURES) {
        format!("DEVICE_FEATURE {name}")
    } else if let Some(operations) = named_between("VK_SUBGROUP_FEATURE_", "_BIT", &SUBGROUP_OPERATIONS) {
        format!("DEVICE_FEATURE SubgroupSupportedOperations.{operations}")
    } else if let Some(stage) = named_between("subgroups in ", " shaders", &SUBGROUP_STAGES) {
        format!("DEVICE_FEATURE SubgroupSupportedStages.{stage}")
    } else {
        let is_an_extension = name.starts_with("VK_") && name.contains(|letter: char| letter.is_lowercase());
        is_an_extension.then(|| format!("DEVICE_EXTENSION {name}"))?
    };
    Some(vec![line])
}

impl Script<'_> {
    pub fn require(&mut self, need: &Need, span: &Span) -> Result<(), Problem> {
        let version = need.0.iter().filter_map(|name| name.strip_prefix("VK_VERSION_1_")?.parse::<u8>().ok()).min();
        match (version, need.0.iter().find_map(|name| lines_for(name))) {
            (Some(version), _) if version <= self.vulkan_version => {}
            (_, Some(lines)) if !need.0[0].starts_with("VK_VERSION") => self.requirements.extend(lines),
            (Some(version), _) => self.vulkan_version = version,
            (None, _) => return Err(refusal(span, &format!("the need for `{}`", need.name()))),
        }
        Ok(())
    }

    pub fn require_feature(&mut self, name: &str) {
        self.requirements.extend(lines_for(name).into_iter().flatten());
    }
}
