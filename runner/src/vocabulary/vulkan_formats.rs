//! Vulkan's uncompressed colour formats, whose names and numbers follow a pattern.

use std::sync::LazyLock;

use itertools::Itertools;

/// How the bits of a channel stand for a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Encoding {
    Unorm,
    Snorm,
    Uscaled,
    Sscaled,
    Uint,
    Sint,
    UnormSrgb,
    Float,
}

/// One of Vulkan's formats.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct VulkanFormat {
    /// Its `VkFormat`.
    pub(crate) number: i32,
    /// Each letter with its bits, in the order of Vulkan's name.
    channels: Vec<(char, u32)>,
    pub(crate) encoding: Encoding,
}

/// The first number of each, its channels, and the encodings that have the numbers from there on.
const FAMILIES: [(i32, &str, &[Encoding]); 31] = {
    use Encoding::{Float, Sint, Snorm, Sscaled, Uint, Unorm, UnormSrgb, Uscaled};
    const OF_8: &[Encoding] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, UnormSrgb];
    const OF_10: &[Encoding] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint];
    const OF_16: &[Encoding] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Float];
    const WIDE: &[Encoding] = &[Uint, Sint, Float];
    [
        (1, "r4g4", &[Unorm]),
        (2, "r4g4b4a4", &[Unorm]),
        (3, "b4g4r4a4", &[Unorm]),
        (4, "r5g6b5", &[Unorm]),
        (5, "b5g6r5", &[Unorm]),
        (6, "r5g5b5a1", &[Unorm]),
        (7, "b5g5r5a1", &[Unorm]),
        (8, "a1r5g5b5", &[Unorm]),
        (9, "r8", OF_8),
        (16, "r8g8", OF_8),
        (23, "r8g8b8", OF_8),
        (30, "b8g8r8", OF_8),
        (37, "r8g8b8a8", OF_8),
        (44, "b8g8r8a8", OF_8),
        (51, "a8b8g8r8", OF_8),
        (58, "a2r10g10b10", OF_10),
        (64, "a2b10g10r10", OF_10),
        (70, "r16", OF_16),
        (77, "r16g16", OF_16),
        (84, "r16g16b16", OF_16),
        (91, "r16g16b16a16", OF_16),
        (98, "r32", WIDE),
        (101, "r32g32", WIDE),
        (104, "r32g32b32", WIDE),
        (107, "r32g32b32a32", WIDE),
        (110, "r64", WIDE),
        (113, "r64g64", WIDE),
        (116, "r64g64b64", WIDE),
        (119, "r64g64b64a64", WIDE),
        (1_000_340_000, "a4r4g4b4", &[Unorm]),
        (1_000_340_001, "a4b4g4r4", &[Unorm]),
    ]
};

static ALL: LazyLock<Vec<VulkanFormat>> = LazyLock::new(|| {
    let family = |(first, channels, encodings): (i32, &'static str, &'static [Encoding])| {
        let bits = channels.split(char::is_alphabetic).filter_map(|bits| bits.parse().ok());
        let channels = channels.chars().filter(char::is_ascii_alphabetic).zip(bits).collect_vec();
        (first..).zip(encodings).map(move |(number, &encoding)| VulkanFormat {
            number,
            channels: channels.clone(),
            encoding,
        })
    };
    FAMILIES.into_iter().flat_map(family).collect()
});

impl Encoding {
    pub fn is_signed(self) -> bool {
        matches!(self, Self::Snorm | Self::Sscaled | Self::Sint)
    }
}

impl VulkanFormat {
    pub(crate) fn all() -> &'static [Self] {
        &ALL
    }

    pub(crate) fn numbered(number: i32) -> Option<&'static Self> {
        ALL.iter().find(|format| format.number == number)
    }

    pub(crate) fn components(&self) -> u8 {
        self.channels.len() as u8
    }

    pub(crate) fn bytes(&self) -> u32 {
        self.channels.iter().map(|&(_, bits)| bits).sum::<u32>() / 8
    }

    /// The bits of every channel, if each has whole bytes of its own.
    pub(crate) fn channel_bits(&self) -> Option<u32> {
        self.channels.iter().map(|&(_, bits)| bits).all_equal_value().ok().filter(|bits| bits.is_multiple_of(8))
    }

    /// For a format that is packed into one integer: the shift and the width of each of red, green, blue and alpha.
    pub(crate) fn fields(&self) -> Option<Vec<(u32, u32)>> {
        let field = |letter| {
            let position = self.channels.iter().position(|&(own, _)| own == letter)?;
            Some((self.channels[position + 1..].iter().map(|&(_, bits)| bits).sum(), self.channels[position].1))
        };
        self.channel_bits().is_none().then(|| "rgba".chars().filter_map(field).collect())
    }

    /// Whether its bytes start with blue.
    pub(crate) fn is_blue_first(&self) -> bool {
        self.channel_bits().is_some() && self.channels[0].0 == 'b'
    }

    fn letters(&self) -> String {
        self.channels.iter().map(|&(letter, _)| letter).collect()
    }

    /// In the style of WebGPU's texture formats, such as `bgra8snorm`. A packed one keeps Vulkan's order: `r5g6b5unorm`.
    pub(crate) fn texture_name(&self) -> String {
        let encoding: &str = self.encoding.into();
        match (self.channel_bits().filter(|_| self.channels[0].0 != 'a'), self.number) {
            (Some(bits), _) => format!("{}{bits}{encoding}", self.letters()),
            (None, 64 | 68) => format!("rgb10a2{encoding}"),
            (None, _) => self.channels.iter().map(|(letter, bits)| format!("{letter}{bits}")).join("") + encoding,
        }
    }

    /// In the style of WebGPU's vertex formats, such as `uscaled8x3`, where that has a form for it.
    pub(crate) fn vertex_name(&self) -> String {
        let encoding: &str = self.encoding.into();
        match (self.channel_bits(), &*self.letters()) {
            _ if self.encoding == Encoding::UnormSrgb => self.texture_name(),
            (Some(bits), "r") => format!("{encoding}{bits}"),
            (Some(bits), "rg" | "rgb" | "rgba") => format!("{encoding}{bits}x{}", self.components()),
            (Some(bits), "bgra") => format!("{encoding}{bits}x4-bgra"),
            (None, "abgr") if self.bytes() == 4 => format!("{encoding}10-10-10-2"),
            _ => self.texture_name(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_number_is_that_of_the_format_with_its_channels_and_encoding() {
        for format in VulkanFormat::all() {
            let channels = format.channels.iter().map(|(letter, bits)| format!("{letter}{bits}")).join("");
            let encoding = <&str>::from(format.encoding).replace("unorm-", "").replace("float", "sfloat");
            let name = format!("{:?}", ash::vk::Format::from_raw(format.number)).to_lowercase();
            assert_eq!(name.split("_pack").next(), Some(&*format!("{channels}_{encoding}")));
        }
    }
}
