//! Vulkan's formats and samplers in a case's words.

use ash::vk;

use super::structures::chained;
use crate::layer::support::Refusal;
use crate::spool::Sampler;

/// Its name, and the bytes of a texel.
pub(crate) fn format(format: vk::Format) -> Result<(String, u64), Refusal> {
    let irregular = match format {
        vk::Format::B8G8R8A8_UNORM => Some("bgra8unorm"),
        vk::Format::B8G8R8A8_SRGB => Some("bgra8unorm-srgb"),
        vk::Format::R8G8B8A8_SRGB => Some("rgba8unorm-srgb"),
        vk::Format::A2B10G10R10_UNORM_PACK32 => Some("rgb10a2unorm"),
        vk::Format::A2B10G10R10_UINT_PACK32 => Some("rgb10a2uint"),
        vk::Format::B10G11R11_UFLOAT_PACK32 => Some("rg11b10ufloat"),
        vk::Format::E5B9G9R9_UFLOAT_PACK32 => Some("rgb9e5ufloat"),
        vk::Format::D32_SFLOAT => Some("depth32float"),
        _ => None,
    };
    let name = format!("{format:?}");
    let regular = || {
        let (channels, kind) = name.split_once('_')?;
        let letters: String = channels.chars().filter(char::is_ascii_alphabetic).collect();
        let bits: u64 = channels.rsplit(char::is_alphabetic).next()?.parse().ok()?;
        let is_known =
            matches!((bits, kind), (8 | 16, "UNORM" | "SNORM") | (8 | 16 | 32, "UINT" | "SINT") | (16 | 32, "SFLOAT"));
        let spelt = format!("{letters}{bits}{}", kind.replace("SFLOAT", "FLOAT")).to_lowercase();
        (is_known && ["R", "RG", "RGBA"].contains(&&*letters)).then_some((spelt, letters.len() as u64 * bits / 8))
    };
    irregular.map(|name| (name.to_owned(), 4)).or_else(regular).ok_or_else(|| format!("an image has the format {name}"))
}

pub(crate) fn dimension(view: vk::ImageViewType) -> Result<&'static str, Refusal> {
    Ok(match view {
        vk::ImageViewType::TYPE_1D => "1d",
        vk::ImageViewType::TYPE_2D => "2d",
        vk::ImageViewType::TYPE_2D_ARRAY => "2d-array",
        vk::ImageViewType::TYPE_3D => "3d",
        vk::ImageViewType::CUBE => "cube",
        vk::ImageViewType::CUBE_ARRAY => "cube-array",
        _ => return Err("an image is a 1d array".into()),
    })
}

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
        (info.mip_lod_bias != 0.0, "a bias"),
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
    let comparisons = ["never", "less", "equal", "less-equal", "greater", "not-equal", "greater-equal", "always"];
    Ok(Sampler {
        is_linear: [
            info.mag_filter == vk::Filter::LINEAR,
            info.min_filter == vk::Filter::LINEAR,
            info.mipmap_mode == vk::SamplerMipmapMode::LINEAR,
        ],
        address: [address(info.address_mode_u)?, address(info.address_mode_v)?, address(info.address_mode_w)?],
        // Each comes for floats and then for integers.
        border: named(
            &["transparent-black", "opaque-black", "opaque-white"],
            info.border_color.as_raw() / 2,
            "a border",
        )?,
        lod: [info.min_lod, info.max_lod].map(|level| level.clamp(0.0, 32.0)),
        compare: (info.compare_enable == vk::TRUE)
            .then(|| named(&comparisons, info.compare_op.as_raw(), "a comparison"))
            .transpose()?,
    })
}
