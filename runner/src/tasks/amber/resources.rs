//! Buffers and images with their first contents, each declared when it is first needed.

use itertools::Itertools;

use super::script::{Declared, Script, refusal, refuse_any};
use super::spelling::{self, data_type, format_of, initializer, integer};
use crate::base::Problem;
use crate::plan::{Action, BufferId, Copying, Reference, ResourceId, Storage, Texture, TextureId, View};
use crate::vocabulary::Scalar;
use crate::vocabulary::graphics::{TextureFormat, TextureViewDimension as Dimension};

/// The bytes of a texel as Amber holds them, and the type of its channels there. A packed texel is one integer.
pub(super) fn texel_form(texture: &Texture) -> (usize, Scalar) {
    let form = texture.form;
    match *form.format {
        TextureFormat::Depth16Unorm => (2, Scalar::U16),
        _ if form.stored_size() != form.size() || form.format == TextureFormat::Rgb9e5Ufloat => {
            (form.stored_size(), integer(form.stored_size(), false))
        }
        _ => (form.size(), form.scalar),
    }
}

fn buffer_of(view: &View) -> Option<BufferId> {
    if let Storage::Buffer { buffer, .. } = view.storage { Some(buffer) } else { None }
}

impl Script<'_> {
    /// Those that it is copied to or from, or compared with, and itself. They need elements of one size.
    fn partners_of(&self, id: BufferId) -> Vec<BufferId> {
        let mut pairs = Vec::new();
        for step in &self.plan.steps {
            if let Action::Copy(Copying::Buffers(ends, _)) = step.action {
                pairs.push(ends);
            }
            pairs.extend(step.expectations.iter().filter_map(|expectation| match &expectation.reference {
                Reference::SameAs(other) => Some([buffer_of(&expectation.view)?, buffer_of(other)?]),
                _ => None,
            }));
        }
        let mut partners = vec![id];
        // A pair with just one end among them brings in the other.
        while let Some(&[a, b]) = pairs.iter().find(|[a, b]| partners.contains(a) != partners.contains(b)) {
            partners.push(if partners.contains(&a) { b } else { a });
        }
        partners
    }

    /// A copy in a wider type reaches all of a buffer, and one in a narrower type does not.
    fn element_bytes(&self, partners: &[BufferId]) -> usize {
        let views = self.plan.steps.iter().flat_map(|step| &step.expectations).map(|expectation| &expectation.view);
        let compared = views.filter(|view| buffer_of(view).is_some_and(|id| partners.contains(&id)));
        let sizes = compared.flat_map(|view| match view.layout.only_scalar() {
            Some(only) => vec![only.size()],
            None => view.layout.scalars().into_iter().map(|(_, scalar)| scalar.size()).collect(),
        });
        let dividing =
            partners.iter().map(|id| 1 << self.plan.resources.buffers[id.0].bytes.len().trailing_zeros().min(3));
        let narrowest = sizes.min().unwrap_or(size_of::<u32>());
        dividing.fold(narrowest, usize::min)
    }

    pub fn buffer(&mut self, id: BufferId) -> Result<Declared, Problem> {
        if let Some(known) = self.resources.get(&ResourceId::Buffer(id.0)) {
            return Ok(known.clone());
        }
        let (buffer, span) = (&self.plan.resources.buffers[id.0], &self.plan.case.buffers[id.0].name.span);
        let has_addresses = buffer.is_addressed || !buffer.addresses.is_empty();
        refuse_any(span, &[(buffer.bytes.is_empty(), "an empty buffer"), (has_addresses, "a buffer's address")])?;
        let partners = self.partners_of(id);
        let element_bytes = self.element_bytes(&partners);
        let bytes = &buffer.bytes;
        let own = View::of_whole(id, &self.plan.resources).layout.only_scalar();
        let scalar = own.filter(|&own| own.size() == element_bytes && survives_as_text(own, bytes));
        let scalar = scalar.unwrap_or(integer(element_bytes, false));
        let name = self.declare_buffer(&buffer.name, scalar, bytes);
        let declared = Declared { name, scalar: Some(scalar), element_bytes };
        Ok(self.resources.entry(ResourceId::Buffer(id.0)).or_insert(declared).clone())
    }

    pub fn declare_buffer(&mut self, like: &str, scalar: Scalar, bytes: &[u8]) -> String {
        let (name, size) = (self.name_like(like), format!("SIZE {} ", bytes.len() / scalar.size()));
        self.declarations +=
            &format!("BUFFER {name} DATA_TYPE {} {}", data_type(scalar), initializer(scalar, bytes, &size));
        name
    }

    pub fn image(&mut self, id: TextureId) -> Result<Declared, Problem> {
        if let Some(known) = self.resources.get(&ResourceId::Texture(id.0)) {
            return Ok(known.clone());
        }
        let (texture, span) = (&self.plan.resources.textures[id.0], &self.plan.case.textures[id.0].name.span);
        let (element_bytes, channel) = texel_form(texture);
        let has_layers = !matches!(texture.dimension, Dimension::D1 | Dimension::D2 | Dimension::D3);
        let rows = [(texture.mips > 1, "the contents of a texture's mips"), (has_layers, "a texture with layers")];
        refuse_any(span, &rows)?;
        // Amber pads a texel of three channels.
        let format = spelling::texture_format(texture.form.format).filter(|_| element_bytes.is_power_of_two());
        let format = format.ok_or_else(|| refusal(span, "this texture's format"))?;
        let name = self.name_like(&texture.name);
        let has_stencil = texture.form.format.has_stencil_aspect();
        let samples = if texture.samples > 1 { format!(" SAMPLES {}", texture.samples) } else { String::new() };
        let declaration = format!("IMAGE {name} FORMAT {format}{samples} {}", shape(texture));
        match texture.levels.first().filter(|_| texture.samples == 1 && !has_stencil) {
            // A clear gives these their contents.
            None => self.declarations += &format!("{declaration}\n"),
            Some(stored) => {
                let bytes = as_amber_holds(texture, stored);
                let is_one_value = bytes.chunks(channel.size()).all_equal();
                let is_one_texel_over = bytes.chunks(element_bytes).all_equal() && !is_one_value;
                // Amber takes a `FILL` for an integer, unless the format is one red float.
                let is_fill_misread = channel.is_float()
                    && (texture.form.channels > 1 || texture.form.format.has_depth_aspect())
                    && is_one_value
                    && bytes.iter().any(|&byte| byte != 0);
                if survives_as_text(channel, &bytes) && !is_fill_misread && !(is_one_texel_over && element_bytes <= 4) {
                    self.declarations += &format!("{declaration} {}", initializer(channel, &bytes, ""));
                } else {
                    self.declarations += &format!("{declaration} FILL 0\n");
                    let bits = self.image_of_bits(texture, &bytes);
                    self.preparations += &format!("COPY {bits} TO {name}\n");
                }
            }
        }
        let is_read_rightly =
            channel != Scalar::F16 && !has_stencil && element_bytes == texture.form.channels * channel.size();
        let declared = Declared { name, scalar: is_read_rightly.then_some(channel), element_bytes };
        Ok(self.resources.entry(ResourceId::Texture(id.0)).or_insert(declared).clone())
    }

    /// Declares one of integers that can be copied to `texture`.
    pub fn image_of_bits(&mut self, texture: &Texture, bytes: &[u8]) -> String {
        let texel_bytes = texel_form(texture).0;
        let (name, word) = (self.name_like(&format!("{}_bits", texture.name)), integer(texel_bytes.min(4), false));
        let format = format_of(word, texel_bytes / word.size());
        self.declarations +=
            &format!("IMAGE {name} FORMAT {format} {} {}", shape(texture), initializer(word, bytes, ""));
        name
    }

    pub fn declared(&mut self, storage: &Storage) -> Result<Declared, Problem> {
        match storage {
            Storage::Buffer { buffer, .. } => self.buffer(*buffer),
            Storage::Texture(region) => self.image(region.texture),
        }
    }

    /// The name of what holds its present bytes in elements of `channels` of `scalar`: itself, or a copy.
    pub fn viewed_as(&mut self, own: &Declared, scalar: Scalar, channels: usize) -> String {
        if own.scalar == Some(scalar) { own.name.clone() } else { self.copy_as(own, scalar, channels) }
    }

    pub fn copy_as(&mut self, own: &Declared, scalar: Scalar, channels: usize) -> String {
        let name = self.name_like(&format!("{}_as_{}", own.name, data_type(scalar)));
        self.declarations += &format!("BUFFER {name} FORMAT {}\n", format_of(scalar, channels));
        self.command(format!("COPY {} TO {name}", own.name));
        name
    }
}

fn shape(texture: &Texture) -> String {
    let [width, height, depth] = texture.size;
    match texture.dimension {
        Dimension::D1 => format!("DIM_1D WIDTH {width}"),
        Dimension::D3 => format!("DIM_3D WIDTH {width} HEIGHT {height} DEPTH {depth}"),
        _ => format!("DIM_2D WIDTH {width} HEIGHT {height}"),
    }
}

/// From a level as the plan has it, with each depth as a float.
pub(super) fn as_amber_holds(texture: &Texture, stored: &[u8]) -> Vec<u8> {
    if texture.form.format != TextureFormat::Depth16Unorm {
        return stored.to_vec();
    }
    let depths = stored.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
    depths.flat_map(|depth| ((depth * f32::from(u16::MAX)).round() as u16).to_le_bytes()).collect()
}

/// Amber's text loses a NaN's bits, and it converts a half wrongly.
fn survives_as_text(scalar: Scalar, bytes: &[u8]) -> bool {
    let is_nan = |value: &[u8]| scalar.number(scalar.read(value, 0)).as_float().is_nan();
    !scalar.is_float() || (scalar != Scalar::F16 && !bytes.chunks(scalar.size()).any(is_nan))
}
