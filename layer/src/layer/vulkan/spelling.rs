//! Vulkan's samplers in a case's words.

use ash::vk;

use super::structures::chained;
use crate::layer::support::Refusal;
use crate::spool::Sampler;

/// # Safety
///
/// `info` must be valid.
pub(crate) unsafe fn sampler(info: &vk::SamplerCreateInfo) -> Result<Sampler, Refusal> {
    // SAFETY: the caller's promise.
    let (reduction, conversion) = unsafe {
        (
            chained::<vk::SamplerReductionModeCreateInfo>(info.p_next),
            chained::<vk::SamplerYcbcrConversionInfo>(info.p_next),
        )
    };
    let unspeakable = [
        (
            reduction.is_some_and(|it| it.reduction_mode != vk::SamplerReductionMode::WEIGHTED_AVERAGE),
            "a reduction mode",
        ),
        (conversion.is_some(), "a colour conversion"),
        (info.unnormalized_coordinates == vk::TRUE, "unnormalised coordinates"),
        (info.mag_filter.max(info.min_filter) > vk::Filter::LINEAR, "a cubic filter"),
    ];
    if let Some((_, what)) = unspeakable.into_iter().find(|&(has_it, _)| has_it) {
        return Err(format!("a sampler has {what}"));
    }
    let named = |names: &[&str], number: i32, what: &str| {
        names
            .get(number as usize)
            .map(|&name| name.to_owned())
            .ok_or_else(|| format!("a sampler has {what} that no case can give"))
    };
    let address = |mode: vk::SamplerAddressMode| {
        named(&["repeat", "mirror", "clamp", "clamp-to-border"], mode.as_raw(), "an address mode")
    };
    let has_border = [info.address_mode_u, info.address_mode_v, info.address_mode_w]
        .contains(&vk::SamplerAddressMode::CLAMP_TO_BORDER);
    let border = if has_border { info.border_color } else { vk::BorderColor::default() };
    let comparisons = ["never", "less", "equal", "less-equal", "greater", "not-equal", "greater-equal", "always"];
    Ok(Sampler {
        is_linear: [
            info.mag_filter == vk::Filter::LINEAR,
            info.min_filter == vk::Filter::LINEAR,
            info.mipmap_mode == vk::SamplerMipmapMode::LINEAR,
        ],
        address: [address(info.address_mode_u)?, address(info.address_mode_v)?, address(info.address_mode_w)?],
        // Each comes for floats and then for integers.
        border: named(&["transparent-black", "opaque-black", "opaque-white"], border.as_raw() / 2, "a border")?,
        lod_bias: info.mip_lod_bias,
        anisotropy: if info.anisotropy_enable == vk::TRUE { (info.max_anisotropy as u16).clamp(1, 16) } else { 1 },
        lod: [info.min_lod, info.max_lod].map(|level| level.clamp(0.0, 32.0)),
        compare: (info.compare_enable == vk::TRUE)
            .then(|| named(&comparisons, info.compare_op.as_raw(), "a comparison"))
            .transpose()?,
    })
}
