//! `PIPELINE`: the shaders, resources and state that a `RUN` uses.

use std::collections::BTreeMap;

use shadecheck_runner::Number;
use shadecheck_runner::format::{Attribute, Bind, BufferRange, Form, OneOrMany, SampledView, Value, View};
use shadecheck_runner::graphics::VertexStepMode;

use super::Script;
use super::element::Element;
use super::state::State;
use super::tokens::{Tokens, named};
use crate::import::Imported;
use crate::import::draft::{integer, plain};

/// Shaders and buffers are named by their positions in the script's lists.
#[derive(Clone, Default)]
pub(super) struct Pipeline {
    pub is_compute: bool,
    /// By stage: the shader, and its entry point.
    pub shaders: BTreeMap<String, (usize, String)>,
    /// By stage and id.
    pub constants: BTreeMap<(String, u32), Value>,
    /// By `SET.BINDING`: the value of `bind`, and the buffers in it.
    pub binds: BTreeMap<String, (OneOrMany<Bind>, Vec<usize>)>,
    pub push: Option<usize>,
    /// By location: the buffer, and its level.
    pub colors: BTreeMap<u32, (usize, u32)>,
    pub resolves: Vec<usize>,
    pub depth_buffer: Option<usize>,
    /// By location, each with its buffer.
    pub attributes: BTreeMap<u32, (usize, Attribute)>,
    pub index: Option<usize>,
    pub patch_vertices: Option<u32>,
    pub size: [u32; 2],
    pub state: State,
    pub clear_color: [u8; 4],
    pub clear_depth: f32,
    pub clear_stencil: u8,
}

impl Pipeline {
    pub fn new(is_compute: bool) -> Self {
        Self { is_compute, size: [250, 250], clear_depth: 1.0, state: State::new(), ..Self::default() }
    }

    /// What a pipeline that is derived from it starts with.
    pub fn derived(&self) -> Self {
        Self { resolves: Vec::new(), clear_color: [0; 4], clear_depth: 1.0, clear_stencil: 0, ..self.clone() }
    }

    /// About what a copy of it takes.
    pub fn bytes(&self) -> usize {
        let binds = self.binds.values().flat_map(|(items, _)| &items.0);
        let entries = self.shaders.len() + self.constants.len() + binds.clone().count() + self.attributes.len();
        let names = binds.flat_map(Bind::names).chain(self.shaders.values().map(|(_, entry)| &**entry));
        let names = names.chain(self.attributes.values().map(|(_, attribute)| &*attribute.buffer.value));
        128 * (entries + self.colors.len() + self.resolves.len()) + names.map(str::len).sum::<usize>()
    }

    pub fn parse_body(mut self, tokens: &mut Tokens, script: &mut Script) -> Imported<Self> {
        while let Some(word) = tokens.in_block()? {
            match word {
                "ATTACH" => self.attach(tokens, script)?,
                "BIND" => self.bind(tokens, script)?,
                "VERTEX_DATA" => self.vertex_data(tokens, script)?,
                "INDEX_DATA" => self.index = Some(script.buffer(tokens)?),
                "FRAMEBUFFER_SIZE" => self.size = tokens.several()?,
                "POLYGON_MODE" => self.state.of_step.polygon = Some(tokens.state()?),
                "VIEWPORT" => self.state.parse_viewport(tokens)?,
                "SUBGROUP" => subgroup(tokens, script)?,
                "PATCH_CONTROL_POINTS" => self.patch_vertices = Some(tokens.parse()?),
                // Only OpenCL C reads these, and it is refused.
                "COMPILE_OPTIONS" => while tokens.in_block()?.is_some() {},
                "DEPTH" => self.state.parse_depth(tokens)?,
                "STENCIL" => self.state.parse_stencil(tokens)?,
                "BLEND" => self.state.parse_blend(tokens)?,
                _ => return tokens.unknown(word),
            }
            tokens.end_of_statement()?;
        }
        Ok(self)
    }

    fn attach(&mut self, tokens: &mut Tokens, script: &mut Script) -> Imported<()> {
        let shader = script.shader(tokens)?;
        let stage =
            if tokens.accept("TYPE") { tokens.word()?.to_owned() } else { script.shaders[shader].stage.clone() };
        // A shader that takes another's place keeps its entry point and its constants.
        let entry = match self.shaders.get(&stage) {
            _ if tokens.accept("ENTRY_POINT") => tokens.word()?.to_owned(),
            Some((_, earlier)) => earlier.clone(),
            None => "main".to_owned(),
        };
        while tokens.accept("SPECIALIZE") {
            let id = tokens.parse()?;
            let ty = tokens.require("AS")?.word()?;
            let value = tokens.number()?;
            // Amber hands over the bits, whatever type the shader has.
            let bits = match value {
                _ if ty == "float" => format!("bits:{:#x}", (value.as_float() as f32).to_bits()).write(),
                Number::Integer(small @ 0..=1) => integer(small),
                Number::Integer(value) => format!("bits:{:#x}", value as u32).write(),
                Number::Float(_) => return tokens.refuse("a fraction for an integer constant"),
            };
            self.constants.insert((stage.clone(), id), bits);
        }
        self.shaders.insert(stage, (shader, entry));
        Ok(())
    }

    fn bind(&mut self, tokens: &mut Tokens, script: &mut Script) -> Imported<()> {
        let what = tokens.word()?;
        if !["BUFFER", "BUFFER_ARRAY", "SAMPLER", "SAMPLER_ARRAY"].contains(&what) {
            return tokens.unknown(what);
        }
        let mut names = Vec::new();
        while let Some(name) = tokens.peek().filter(|word| !["AS", "DESCRIPTOR_SET", "KERNEL"].contains(word)) {
            let id = if what.starts_with("BUFFER") { script.buffer(tokens)? } else { tokens.word().map(|_| 0)? };
            names.push((name, id));
        }
        let usage = if what.starts_with("SAMPLER") { "sampler" } else { tokens.require("AS")?.word()? };
        let Some(&(_, first)) = names.first() else { return tokens.refuse("a binding names nothing") };
        let mut place = [0; 2];
        let mut level = 0;
        let mut sampler = None;
        let mut offsets = vec![0; names.len()];
        let mut ranges = Vec::new();
        while let Some(word) = tokens.option() {
            match word {
                "DESCRIPTOR_SET" | "LOCATION" => place[0] = tokens.parse()?,
                "BINDING" => place[1] = tokens.parse()?,
                "BASE_MIP_LEVEL" => level = tokens.parse()?,
                "SAMPLER" => sampler = Some(tokens.word()?),
                "OFFSET" | "DESCRIPTOR_OFFSET" => offsets
                    .iter_mut()
                    .zip(tokens.numbers())
                    .for_each(|(offset, more)| *offset += more.as_float() as u32 as u64),
                "DESCRIPTOR_RANGE" => ranges = tokens.numbers(),
                _ => return tokens.unknown(word),
            }
        }
        match usage {
            "color" => _ = self.colors.insert(place[0], (first, level)),
            "depth_stencil" => self.depth_buffer = Some(first),
            "push_constant" => self.push = Some(first),
            "resolve" => self.resolves.push(first),
            _ => {}
        }
        if ["color", "depth_stencil", "push_constant", "resolve"].contains(&usage) {
            return Ok(());
        }
        let mut items = Vec::new();
        for (nth, &(name, id)) in names.iter().enumerate() {
            let own = plain(name).into();
            items.push(match usage {
                "sampler" => Bind::Whole(own),
                "uniform" | "storage" | "uniform_dynamic" | "storage_dynamic" => {
                    script.buffers[id].is_bound_as_buffer = true;
                    let size = ranges.get(nth).and_then(|range| u64::try_from(range.as_float() as i64).ok());
                    match (Some(offsets[nth]).filter(|&offset| offset > 0), size) {
                        (None, None) => Bind::Whole(own),
                        (offset, size) => Bind::Range(BufferRange { buffer: own, offset, size, format: None }),
                    }
                }
                "uniform_texel_buffer" | "storage_texel_buffer" => {
                    let buffer = &mut script.buffers[id];
                    buffer.is_bound_as_buffer = true;
                    Bind::Range(BufferRange { buffer: own, offset: None, size: None, format: named(&buffer.format()?) })
                }
                "sampled_image" | "storage_image" | "combined_image_sampler" => {
                    let buffer = &mut script.buffers[id];
                    buffer.is_texture = true;
                    buffer.is_storage_image |= usage == "storage_image";
                    let end = if usage == "storage_image" { u32::saturating_add(level, 1) } else { buffer.mips };
                    match ((level > 0).then_some(level..end), sampler.map(|name| plain(name).into())) {
                        (None, None) => Bind::Whole(own),
                        (mip, sampler) => {
                            Bind::View(SampledView { view: View { mip, ..own.into() }, sampler, swizzle: None })
                        }
                    }
                }
                _ => return tokens.refuse(format!("a case cannot bind a `{usage}`")),
            });
        }
        let buffers = names.iter().filter(|_| usage != "sampler").map(|&(_, id)| id).collect();
        self.binds.insert(format!("{}.{}", place[0], place[1]), (OneOrMany(items), buffers));
        Ok(())
    }

    fn vertex_data(&mut self, tokens: &mut Tokens, script: &mut Script) -> Imported<()> {
        let id = script.buffer(tokens)?;
        let location = tokens.require("LOCATION")?.parse::<u32>()?;
        let buffer = &script.buffers[id];
        let mut element = buffer.element.clone();
        let mut step = VertexStepMode::Vertex;
        let mut offset = 0;
        let mut stride = None;
        while let Some(word) = tokens.option() {
            match word {
                "RATE" => step = tokens.state()?,
                "FORMAT" => element = Element::of_format(tokens.word()?).unwrap_or_default(),
                "OFFSET" => offset = tokens.parse::<u32>()?,
                "STRIDE" => stride = Some(tokens.parse::<u32>()? as usize),
                _ => return tokens.unknown(word),
            }
        }
        let stride = stride.unwrap_or(element.size);
        let Some(format) = element.vertex_format() else {
            return tokens.refuse(format!("a case has no vertex format like `{}`", element.format.unwrap_or_default()));
        };
        // wgpu wants each vertex to start on a word.
        let (id, stride) = if stride % 4 == 0 {
            (id, stride)
        } else {
            let name = format!("{}-padded{}", buffer.name, script.buffers.len());
            let copy = buffer.widened(name, std::mem::take(&mut offset) as usize, stride);
            (script.add_buffer(copy, tokens)?, stride.next_multiple_of(4))
        };
        let is_shared = self.attributes.values().any(|(other, _)| *other == id);
        let attribute = Attribute {
            offset: (offset > 0 || is_shared).then_some(offset),
            stride: Some(stride as u32),
            step: (step != VertexStepMode::Vertex).then_some(step),
            ..Attribute::new(location, &script.buffers[id].name, format)
        };
        self.attributes.insert(location, (id, attribute));
        Ok(())
    }
}

/// Accepts a `SUBGROUP` block that demands nothing. A size that may vary need not.
fn subgroup(tokens: &mut Tokens, script: &Script) -> Imported<()> {
    script.shader(tokens)?;
    while let Some(word) = tokens.in_block()? {
        match word {
            "VARYING_SIZE" => _ = tokens.switch()?,
            "FULLY_POPULATED" if !tokens.switch()? => {}
            _ => return tokens.unknown(word),
        }
    }
    Ok(())
}
