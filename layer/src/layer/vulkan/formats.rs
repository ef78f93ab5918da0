//! How the texels of each format lie in a buffer.

use ash::vk::{self, Format, ImageAspectFlags as Aspect};

/// The unit in which an aspect is copied. For an uncompressed format it is one texel.
#[derive(Clone, Copy)]
pub(crate) struct Block {
    texels: [u32; 2],
    bytes: u64,
}

const ASTC_BLOCKS: [[u32; 2]; 14] = [
    [4, 4],
    [5, 4],
    [5, 5],
    [6, 5],
    [6, 6],
    [8, 5],
    [8, 6],
    [8, 8],
    [10, 5],
    [10, 6],
    [10, 8],
    [10, 10],
    [12, 10],
    [12, 12],
];

/// The last format of each run of Vulkan's numbers whose blocks have one size, with those bytes.
const RUNS: [(Format, u64); 32] = [
    (Format::R4G4_UNORM_PACK8, 1),
    (Format::A1R5G5B5_UNORM_PACK16, 2),
    (Format::R8_SRGB, 1),
    (Format::R8G8_SRGB, 2),
    (Format::B8G8R8_SRGB, 3),
    (Format::A2B10G10R10_SINT_PACK32, 4),
    (Format::R16_SFLOAT, 2),
    (Format::R16G16_SFLOAT, 4),
    (Format::R16G16B16_SFLOAT, 6),
    (Format::R16G16B16A16_SFLOAT, 8),
    (Format::R32_SFLOAT, 4),
    (Format::R32G32_SFLOAT, 8),
    (Format::R32G32B32_SFLOAT, 12),
    (Format::R32G32B32A32_SFLOAT, 16),
    (Format::R64_SFLOAT, 8),
    (Format::R64G64_SFLOAT, 16),
    (Format::R64G64B64_SFLOAT, 24),
    (Format::R64G64B64A64_SFLOAT, 32),
    (Format::E5B9G9R9_UFLOAT_PACK32, 4),
    (Format::D16_UNORM, 2),
    (Format::D32_SFLOAT, 4),
    (Format::S8_UINT, 1),
    (Format::D16_UNORM_S8_UINT, 2),
    (Format::D32_SFLOAT_S8_UINT, 4),
    (Format::BC1_RGBA_SRGB_BLOCK, 8),
    (Format::BC3_SRGB_BLOCK, 16),
    (Format::BC4_SNORM_BLOCK, 8),
    (Format::BC7_SRGB_BLOCK, 16),
    (Format::ETC2_R8G8B8A1_SRGB_BLOCK, 8),
    (Format::ETC2_R8G8B8A8_SRGB_BLOCK, 16),
    (Format::EAC_R11_SNORM_BLOCK, 8),
    (Format::ASTC_12X12_SRGB_BLOCK, 16),
];

impl Block {
    /// Every block's size divides it, as a copy's offset needs.
    pub const ALIGNMENT: u64 = 96;

    /// Absent for a format that no case has.
    pub fn of(format: i32, is_stencil: bool) -> Option<Self> {
        let texels = match Format::from_raw(format) {
            Format::A4R4G4B4_UNORM_PACK16 | Format::A4B4G4R4_UNORM_PACK16 => {
                return Some(Self { texels: [1; 2], bytes: 2 });
            }
            own if own >= Format::ASTC_4X4_UNORM_BLOCK => {
                *ASTC_BLOCKS.get((format - Format::ASTC_4X4_UNORM_BLOCK.as_raw()) as usize / 2)?
            }
            own if own >= Format::BC1_RGB_UNORM_BLOCK => [4; 2],
            _ => [1; 2],
        };
        let &(_, bytes) = RUNS.iter().find(|(last, _)| (1..=last.as_raw()).contains(&format))?;
        Some(Self { texels, bytes: if is_stencil { 1 } else { bytes } })
    }

    pub fn bytes_of(self, [width, height, depth]: [u32; 3]) -> u64 {
        let blocks = [width.div_ceil(self.texels[0]), height.div_ceil(self.texels[1]), depth];
        blocks.into_iter().map(u64::from).product::<u64>() * self.bytes
    }
}

pub(crate) fn aspects_of(format: i32) -> vk::ImageAspectFlags {
    match Format::from_raw(format) {
        Format::D16_UNORM | Format::X8_D24_UNORM_PACK32 | Format::D32_SFLOAT => Aspect::DEPTH,
        Format::S8_UINT => Aspect::STENCIL,
        Format::D16_UNORM_S8_UINT | Format::D24_UNORM_S8_UINT | Format::D32_SFLOAT_S8_UINT => {
            Aspect::DEPTH | Aspect::STENCIL
        }
        _ => Aspect::COLOR,
    }
}
