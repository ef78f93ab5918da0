//! Amber's words for numbers, types, formats and state.

use ash::vk;
use itertools::Itertools;

use crate::base::Named;
use crate::vocabulary::graphics::{
    AddressMode, BlendFactor, BlendOperation, CompareFunction, StencilOperation, TextureFormat, Topology, spelling,
};
use crate::vocabulary::{Format, Number, Scalar, Stage};

const VALUES_IN_A_LINE: usize = 8;

/// Amber takes a number for a float only if it has a point, and has no word for an infinity.
pub(super) fn float(value: f64) -> String {
    match value {
        _ if value.is_nan() => "nan".to_owned(),
        f64::INFINITY => "1.0e999".to_owned(),
        f64::NEG_INFINITY => "-1.0e999".to_owned(),
        _ => with_a_point(format!("{value:?}")),
    }
}

fn with_a_point(text: String) -> String {
    if text.contains('.') { text } else { text.replace('e', ".0e") }
}

pub(super) fn number(scalar: Scalar, bits: u64) -> String {
    match scalar.number(bits) {
        Number::Integer(value) => value.to_string(),
        Number::Float(value) if scalar == Scalar::F32 && value.is_finite() => {
            // Amber reads a double and rounds that, which for a few short forms gives the neighbour.
            let short = scalar.decimal_text(bits);
            let survives = short.parse::<f64>().is_ok_and(|read| read as f32 == value as f32);
            if survives { with_a_point(short) } else { float(value) }
        }
        Number::Float(value) => float(value),
    }
}

/// What follows a declaration's type. `size` is what goes before `FILL`.
pub(super) fn initializer(scalar: Scalar, bytes: &[u8], size: &str) -> String {
    let values = || bytes.chunks(scalar.size()).map(|value| scalar.read(value, 0));
    if let Ok(only) = values().all_equal_value() {
        return format!("{size}FILL {}\n", number(scalar, only));
    }
    let lines = values().map(|bits| number(scalar, bits)).chunks(VALUES_IN_A_LINE);
    format!("DATA\n{}\nEND\n", lines.into_iter().map(|mut line| line.join(" ")).join("\n"))
}

pub(super) fn data_type(scalar: Scalar) -> String {
    match scalar {
        Scalar::F32 => "float".to_owned(),
        Scalar::F64 => "double".to_owned(),
        _ => format!("{}int{}", if scalar.is_signed() { "" } else { "u" }, 8 * scalar.size()),
    }
}

pub(super) fn integer(bytes: usize, is_signed: bool) -> Scalar {
    Scalar::integer(bytes, is_signed).unwrap_or(Scalar::U8)
}

/// A format with `channels` of `scalar` each.
pub fn format_of(scalar: Scalar, channels: usize) -> String {
    let kind = if scalar.is_float() {
        "SFLOAT"
    } else if scalar.is_signed() {
        "SINT"
    } else {
        "UINT"
    };
    format!("{}_{kind}", "RGBA".chars().take(channels).map(|letter| format!("{letter}{}", 8 * scalar.size())).join(""))
}

/// By its `VkFormat`. Amber has only those of Vulkan 1.0.
pub(super) fn vulkan_format(number: i32) -> Option<String> {
    (number <= vk::Format::B10G11R11_UFLOAT_PACK32.as_raw()).then(|| format!("{:?}", vk::Format::from_raw(number)))
}

pub(super) fn texture_format(format: Format) -> Option<String> {
    // Amber lays the stencil of a 24-bit depth over that depth. "At least 24 bits" may be 32.
    match *format {
        TextureFormat::Depth16Unorm => Some("D16_UNORM".to_owned()),
        TextureFormat::Depth24Plus | TextureFormat::Depth32Float => Some("D32_SFLOAT".to_owned()),
        _ if format.is_combined_depth_stencil_format() => Some("D32_SFLOAT_S8_UINT".to_owned()),
        _ => vulkan_format(format.color_number()?),
    }
}

pub(super) fn stage(stage: Stage) -> String {
    stage.name().replace('-', "_")
}

pub(super) fn topology(topology: Topology) -> String {
    <&str>::from(topology).replace('-', "_").to_uppercase()
}

pub(super) fn comparison(function: CompareFunction) -> String {
    spelling(function).replace("less-", "less-or-").replace("greater-", "greater-or-").replace('-', "_")
}

pub(super) fn stencil_operation(operation: StencilOperation) -> String {
    spelling(operation).replace('-', "_and_")
}

pub(super) fn address_mode(mode: AddressMode) -> String {
    spelling(mode).replace("mirror-", "mirrored-").replace('-', "_")
}

pub(super) fn blend_factor(factor: BlendFactor) -> String {
    match spelling(factor).replace('-', "_").replace("saturated", "saturate") {
        word if word.ends_with("zero") || word.ends_with("one") || word.contains("alpha") => word,
        word => word + "_color",
    }
}

pub(super) fn blend_operation(operation: BlendOperation) -> String {
    // Amber spells it so.
    spelling(operation).replace("subtract", "substract").replace('-', "_")
}

pub(super) fn switch(is_on: bool) -> &'static str {
    if is_on { "on" } else { "off" }
}
