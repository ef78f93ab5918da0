//! Texels to and from PNG files. Layers and slices stand one below another.

use std::io::Cursor;

use png::{BitDepth, ColorType, Transformations};

use super::TexelForm;
use crate::vocabulary::Scalar;

/// A PNG whose header has been read.
pub(crate) struct Png(png::Reader<Cursor<Vec<u8>>>);

impl Png {
    pub fn open(bytes: Vec<u8>) -> Result<Self, String> {
        let mut decoder = png::Decoder::new(Cursor::new(bytes));
        decoder.set_transformations(Transformations::EXPAND);
        decoder.read_info().map(Self).map_err(damaged)
    }

    pub fn size(&self) -> [u32; 2] {
        self.0.info().size().into()
    }

    /// The pixels as texels. The size is checked first, so a header cannot ask for more memory.
    pub fn texels(mut self, form: TexelForm, [width, height, depth]: [u32; 3]) -> Result<Vec<u8>, String> {
        let own = self.size();
        let rows = u64::from(height) * u64::from(depth);
        if own.map(u64::from) != [width.into(), rows] {
            return Err(format!("it is {} by {} pixels, where {width} by {rows} are needed", own[0], own[1]));
        }
        let (color, bits) = self.0.output_color_type();
        let bytes = if bits == BitDepth::Sixteen { 2 } else { 1 };
        if form.scalar.is_float() || form.scalar.size() != bytes || form.stored_size() != form.size() {
            return Err(format!("its channels have {} bits, and the format's must be integers of as many", 8 * bytes));
        }
        let mut pixels = vec![0; self.0.output_buffer_size().ok_or("it is too large")?];
        self.0.next_frame(&mut pixels).and_then(|_| self.0.finish()).map_err(damaged)?;
        // Which sample gives each of r, g, b and a. One past the last means opaque.
        let sources = match color {
            ColorType::Grayscale | ColorType::GrayscaleAlpha => [0, 0, 0, 1],
            _ => [0, 1, 2, 3],
        };
        let mut texels = Vec::with_capacity(pixels.len() / color.samples() * form.channels);
        for pixel in pixels.chunks(color.samples() * bytes) {
            let sample = |channel: usize| pixel.get(sources[channel] * bytes..(sources[channel] + 1) * bytes);
            let is_spare = |channel: usize| match sample(channel) {
                Some(own) if channel == 3 => own.iter().all(|&byte| byte == 0xff),
                own => own == sample(0) || own.is_none_or(|own| own.iter().all(|&byte| byte == 0)),
            };
            if !(form.channels..4).all(is_spare) {
                return Err(format!("it has more channels in use than the format's {}", form.channels));
            }
            for channel in 0..form.channels {
                texels.extend(sample(channel).unwrap_or(&[0xff; 2][..bytes]).iter().rev());
            }
        }
        Ok(texels)
    }
}

fn damaged(error: png::DecodingError) -> String {
    format!("it is not a whole PNG file ({error})")
}

/// Whether [`to_png`] keeps every bit.
pub(crate) fn fits_png(form: TexelForm) -> bool {
    form.scalar.size() == 1
}

/// Any format wider than 8 bits is scaled or clamped to them.
pub(crate) fn to_rgba(form: TexelForm, texel: &[u8]) -> [u8; 4] {
    let mut pixel = [0, 0, 0, 255];
    for (channel, value) in form.values(texel).enumerate() {
        let unit = || form.unit(channel).unwrap_or(if form.scalar.is_float() { 1.0 } else { 255.0 });
        pixel[channel] = if matches!(form.scalar, Scalar::U8 | Scalar::I8) {
            texel[channel]
        } else {
            (value / unit() * 255.0).round() as u8
        };
    }
    if form.channels == 1 { [pixel[0], pixel[0], pixel[0], 255] } else { pixel }
}

pub(crate) fn to_png(pixels: impl Iterator<Item = [u8; 4]>, width: u32) -> Result<Vec<u8>, png::EncodingError> {
    let (pixels, mut file): (Vec<u8>, _) = (pixels.flatten().collect(), Vec::new());
    let mut encoder = png::Encoder::new(&mut file, width, (pixels.len() / 4 / width as usize) as u32);
    encoder.set_color(ColorType::Rgba);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&pixels)?;
    writer.finish()?;
    Ok(file)
}
