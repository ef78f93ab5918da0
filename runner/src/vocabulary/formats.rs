//! The formats of texels and of vertex attributes: WebGPU's, and those that only Vulkan has.

use ash::vk;
use itertools::Itertools;
use wgpu::{TextureAspect, TextureFormat};

use super::graphics::{from_spelling, spelling, spellings};
use super::vulkan_formats::{Encoding, VulkanFormat};

/// The first `VkFormat` whose name follows no pattern.
const FIRST_IRREGULAR: i32 = 122;

/// The format of a texture, a view or a texel buffer.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, derive_more::From)]
pub enum Format {
    WebGpu(TextureFormat),
    #[from(skip)]
    Vulkan(&'static VulkanFormat),
}

/// The format of a vertex attribute.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::From)]
pub enum AttributeFormat {
    WebGpu(wgpu::VertexFormat),
    #[from(skip)]
    Vulkan(&'static VulkanFormat),
}

impl Format {
    /// Every name that a case can use.
    pub(crate) fn names() -> impl Iterator<Item = String> {
        webgpu_names().chain(VulkanFormat::all().iter().map(VulkanFormat::texture_name)).unique()
    }

    /// By its name in a case.
    pub fn named(name: &str) -> Option<Self> {
        let in_webgpu = from_spelling(name).ok().filter(|_| webgpu_names().any(|known| known == name));
        let in_vulkan = || VulkanFormat::all().iter().find(|format| format.texture_name() == name);
        in_webgpu.map(Self::WebGpu).or_else(|| in_vulkan().map(Self::Vulkan))
    }

    /// By a name such as `R8G8_UNORM`.
    pub fn named_in_vulkan(name: &str) -> Option<Self> {
        Self::numbered(vulkan_number(name)?)
    }

    /// By its `VkFormat`. BC1 with no alpha is taken for that with it.
    pub(crate) fn numbered(number: i32) -> Option<Self> {
        const IRREGULAR: &str = "rg11b10ufloat rgb9e5ufloat depth16unorm depth24plus depth32float stencil8 - depth24plus-stencil8 \
            depth32float-stencil8 bc1-rgba-unorm bc1-rgba-unorm-srgb bc1-rgba-unorm bc1-rgba-unorm-srgb bc2-rgba-unorm \
            bc2-rgba-unorm-srgb bc3-rgba-unorm bc3-rgba-unorm-srgb bc4-r-unorm bc4-r-snorm bc5-rg-unorm bc5-rg-snorm bc6h-rgb-ufloat \
            bc6h-rgb-float bc7-rgba-unorm bc7-rgba-unorm-srgb etc2-rgb8unorm etc2-rgb8unorm-srgb etc2-rgb8a1unorm \
            etc2-rgb8a1unorm-srgb etc2-rgba8unorm etc2-rgba8unorm-srgb eac-r11unorm eac-r11snorm eac-rg11unorm eac-rg11snorm";
        let astc = compressed_format_names().filter(|name| name.starts_with("astc") && !name.ends_with("hdr"));
        let irregular = || {
            IRREGULAR.split_whitespace().map(str::to_owned).chain(astc).nth((number - FIRST_IRREGULAR).try_into().ok()?)
        };
        Self::named(&VulkanFormat::numbered(number).map(VulkanFormat::texture_name).or_else(irregular)?)
    }

    /// Its `VkFormat`, if it is an uncompressed one of colours.
    pub(crate) fn color_number(self) -> Option<i32> {
        let numbers = VulkanFormat::all().iter().map(|format| format.number);
        let packed_floats = [FIRST_IRREGULAR, FIRST_IRREGULAR + 1];
        numbers.chain(packed_floats).find(|&number| Self::numbered(number) == Some(self))
    }

    pub(crate) fn only_in_vulkan(self) -> Option<&'static VulkanFormat> {
        if let Self::Vulkan(format) = self { Some(format) } else { None }
    }

    /// What wgpu is told. For a format that it lacks, that is one which shaders see as the same kind of number.
    pub(crate) fn in_wgpu(self) -> TextureFormat {
        *self
    }

    pub(crate) fn components(self) -> u8 {
        self.only_in_vulkan().map_or_else(|| self.in_wgpu().components(), VulkanFormat::components)
    }

    pub(crate) fn block_copy_size(self, aspect: Option<TextureAspect>) -> Option<u32> {
        self.only_in_vulkan().map(VulkanFormat::bytes).or(self.in_wgpu().block_copy_size(aspect))
    }

    pub(crate) fn has_srgb_suffix(self) -> bool {
        self.only_in_vulkan().map_or(self.in_wgpu().has_srgb_suffix(), |own| own.encoding == Encoding::UnormSrgb)
    }

    /// Only one of WebGPU's formats changes.
    pub(crate) fn remove_srgb_suffix(self) -> Self {
        if let Self::WebGpu(format) = self { format.remove_srgb_suffix().into() } else { self }
    }
}

/// The rest of what wgpu tells of a format, its aspects and its blocks, is true of the one that stands in for it.
impl std::ops::Deref for Format {
    type Target = TextureFormat;

    fn deref(&self) -> &TextureFormat {
        match self {
            Self::WebGpu(format) => format,
            Self::Vulkan(VulkanFormat { encoding: Encoding::Uint, .. }) => &TextureFormat::Rgba8Uint,
            Self::Vulkan(VulkanFormat { encoding: Encoding::Sint, .. }) => &TextureFormat::Rgba8Sint,
            Self::Vulkan(_) => &TextureFormat::Rgba8Unorm,
        }
    }
}

impl PartialEq<TextureFormat> for Format {
    fn eq(&self, other: &TextureFormat) -> bool {
        *self == Self::WebGpu(*other)
    }
}

impl serde::Serialize for Format {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::WebGpu(format) => format.serialize(serializer),
            Self::Vulkan(format) => format.texture_name().serialize(serializer),
        }
    }
}

impl AttributeFormat {
    pub(crate) fn names() -> impl Iterator<Item = String> {
        let in_webgpu = spellings::<wgpu::VertexFormat>().iter().map(|&name| name.to_owned());
        in_webgpu.chain(VulkanFormat::all().iter().map(VulkanFormat::vertex_name)).unique()
    }

    /// By its name in a case.
    pub fn named(name: &str) -> Option<Self> {
        let in_vulkan = || VulkanFormat::all().iter().find(|format| format.vertex_name() == name);
        from_spelling(name).ok().map(Self::WebGpu).or_else(|| in_vulkan().map(Self::Vulkan))
    }

    /// By a name such as `R8G8_UNORM`.
    pub fn named_in_vulkan(name: &str) -> Option<Self> {
        Self::named(&VulkanFormat::numbered(vulkan_number(name)?)?.vertex_name())
    }

    /// The same format among Vulkan's. Each of WebGPU's is there.
    pub(crate) fn in_vulkan(self) -> &'static VulkanFormat {
        match self {
            Self::Vulkan(format) => format,
            Self::WebGpu(format) => {
                let name = spelling(format);
                let same = VulkanFormat::all().iter().find(|format| format.vertex_name() == name);
                same.expect("WebGPU's vertex formats are among Vulkan's")
            }
        }
    }

    pub(crate) fn size(self) -> u64 {
        match self {
            Self::WebGpu(format) => format.size(),
            Self::Vulkan(format) => format.bytes().into(),
        }
    }
}

impl serde::Serialize for AttributeFormat {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::WebGpu(format) => format.serialize(serializer),
            Self::Vulkan(format) => format.vertex_name().serialize(serializer),
        }
    }
}

/// The `VkFormat` of Vulkan 1.0 that has this name.
fn vulkan_number(name: &str) -> Option<i32> {
    (1..=vk::Format::ASTC_12X12_SRGB_BLOCK.as_raw()).find(|&it| format!("{:?}", vk::Format::from_raw(it)) == name)
}

/// serde does not list these.
fn webgpu_names() -> impl Iterator<Item = String> {
    const KINDS: [(u8, &str); 3] =
        [(8, "unorm snorm uint sint"), (16, "unorm snorm uint sint float"), (32, "uint sint float")];
    const OTHERS: &str = "rgba8unorm-srgb bgra8unorm bgra8unorm-srgb rgb9e5ufloat rgb10a2uint rgb10a2unorm rg11b10ufloat r64uint \
        stencil8 depth16unorm depth24plus depth24plus-stencil8 depth32float depth32float-stencil8";
    let regular = ["r", "rg", "rgba"].into_iter().flat_map(|channels| {
        KINDS
            .into_iter()
            .flat_map(move |(bits, kinds)| kinds.split(' ').map(move |kind| format!("{channels}{bits}{kind}")))
    });
    regular.chain(OTHERS.split_whitespace().map(str::to_owned)).chain(compressed_format_names())
}

fn compressed_format_names() -> impl Iterator<Item = String> {
    const WITH_SRGB: &str =
        "bc1-rgba-unorm bc2-rgba-unorm bc3-rgba-unorm bc7-rgba-unorm etc2-rgb8unorm etc2-rgb8a1unorm etc2-rgba8unorm";
    const OTHERS: &str = "bc4-r-unorm bc4-r-snorm bc5-rg-unorm bc5-rg-snorm bc6h-rgb-ufloat bc6h-rgb-float \
        eac-r11unorm eac-r11snorm eac-rg11unorm eac-rg11snorm";
    const ASTC_BLOCKS: &str = "4x4 5x4 5x5 6x5 6x6 8x5 8x6 8x8 10x5 10x6 10x8 10x10 12x10 12x12";
    let with_srgb = WITH_SRGB.split(' ').flat_map(|name| [name.to_owned(), format!("{name}-srgb")]);
    let astc = ASTC_BLOCKS
        .split(' ')
        .flat_map(|block| ["unorm", "unorm-srgb", "hdr"].map(|kind| format!("astc-{block}-{kind}")));
    with_srgb.chain(OTHERS.split_whitespace().map(str::to_owned)).chain(astc)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn irregular_formats_have_vulkans_numbers() {
        use ash::vk::Format as Vulkan;
        let rows = [
            (Vulkan::D32_SFLOAT_S8_UINT, "depth32float-stencil8"),
            (Vulkan::BC6H_SFLOAT_BLOCK, "bc6h-rgb-float"),
            (Vulkan::EAC_R11G11_SNORM_BLOCK, "eac-rg11snorm"),
            (Vulkan::ASTC_12X12_SRGB_BLOCK, "astc-12x12-unorm-srgb"),
        ];
        for (format, name) in rows {
            assert_eq!(Format::numbered(format.as_raw()).map(spelling).as_deref(), Some(name));
        }
    }

    #[test]
    fn every_name_gives_a_format_of_that_name() {
        for name in Format::names() {
            assert_eq!(Format::named(&name).map(spelling), Some(name));
        }
        for name in AttributeFormat::names() {
            let format = AttributeFormat::named(&name).unwrap();
            assert_eq!((spelling(format), format.size()), (name, format.in_vulkan().bytes().into()));
        }
    }
}
