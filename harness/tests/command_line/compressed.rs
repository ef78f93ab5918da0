//! One block of each family of compressed formats, put together by its specification.

use crate::support::{Suite, passes, status};

/// In mode 6, with both ends of the line at one colour. A channel has seven bits of its own, and then a one.
fn bc7_block(channels: [u8; 4]) -> Vec<u8> {
    let ends = channels.iter().flat_map(|&channel| [u128::from(channel >> 1); 2]);
    let colour: u128 = (1..).zip(ends).map(|(field, end)| end << (7 * field)).sum();
    (1 << 6 | colour | 0b11 << 63).to_le_bytes().into()
}

/// A block with no extent, which is all of one colour.
fn astc_block(channels: [u8; 4]) -> Vec<u8> {
    [0xfc, 0xfd].into_iter().chain([0xff; 6]).chain(channels.into_iter().flat_map(|channel| [channel; 2])).collect()
}

#[test]
fn each_family_is_decoded_or_named_as_lacking() {
    let formats = [
        ("bc4-r-unorm", "bc", [4, 4], vec![200, 10, 0, 0, 0, 0, 0, 0], [200, 0, 0, 255]),
        ("bc7-rgba-unorm", "bc", [4, 4], bc7_block([201, 101, 51, 255]), [201, 101, 51, 255]),
        // The least modifier adds 2.
        ("etc2-rgb8unorm", "etc2", [4, 4], vec![0x88, 0x44, 0x22, 0, 0, 0, 0, 0], [138, 70, 36, 255]),
        ("astc-6x5-unorm", "astc", [6, 5], astc_block([255, 0, 255, 255]), [255, 0, 255, 255]),
    ];
    let suite = Suite::new();
    for (format, _, size, block, texel) in &formats {
        let case = format!(
            "shader.main.wgsl = '''
@group(0) @binding(0) var picture: texture_2d<f32>;
@fragment fn main() -> @location(0) vec4f {{ return textureLoad(picture, vec2(1, 1), 0); }}'''
texture.picture = {{ format = '{format}', size = {size:?}, file = '{format}.bin' }}
texture.out = {{ format = 'rgba8unorm', size = [1, 1] }}
step = [{{ draw = 'fullscreen', color = ['out'], expect.out.all = {texel:?} }}]"
        );
        suite.write(&format!("cases/{format}.bin"), block).case(format, case);
    }
    let ended = suite.run(&[]);
    let has_every_family = ended.text.contains("adapter: SwiftShader");
    for (format, family, ..) in formats {
        let is_lacking = !has_every_family && ended.test(format)["status"] == "skip";
        let skip = status("skip").saying(&format!("the adapter lacks `texture-compression-{family}`"));
        ended.has(format, if is_lacking { skip } else { passes() });
    }
}
