//! `PIPELINE`: the shaders, resources and state that a `RUN` uses.

use std::collections::BTreeMap;

use super::Script;
use super::element::Element;
use super::tokens::{Number, Tokens, spelt};
use crate::import::Imported;
use crate::import::draft::{list, plain, quoted, table};

/// The keys of a table in a case.
pub(super) type Keys = BTreeMap<&'static str, String>;

#[derive(Clone, Default)]
pub(super) struct Pipeline {
    pub is_compute: bool,
    /// By stage: the shader, and its entry point.
    pub shaders: BTreeMap<String, (usize, String)>,
    /// By stage and id.
    pub constants: BTreeMap<(String, u32), String>,
    /// By `SET.BINDING`: the value of `bind`, and the buffers in it.
    pub binds: BTreeMap<String, (String, Vec<usize>)>,
    pub push: Option<usize>,
    /// By location: the buffer, and its level.
    pub colors: BTreeMap<u32, (usize, u32)>,
    pub resolves: Vec<usize>,
    pub depth_buffer: Option<usize>,
    /// By location: the buffer, its bytes for each vertex if it has one for each, and the table.
    pub attributes: BTreeMap<u32, (usize, Option<usize>, String)>,
    pub index: Option<usize>,
    pub size: [u32; 2],
    pub tests_depth: bool,
    pub depth: Keys,
    pub tests_stencil: bool,
    /// Front, then back.
    pub stencil: [Keys; 2],
    /// Keys of the step.
    pub state: Keys,
    pub clear_color: [u8; 4],
    pub clear_depth: f32,
    pub clear_stencil: u8,
}

impl Pipeline {
    pub fn new(is_compute: bool) -> Self {
        // Vulkan's Y points down.
        let state = Keys::from([("flip_y", "true".to_owned())]);
        Self { is_compute, size: [250, 250], clear_depth: 1.0, state, ..Self::default() }
    }

    /// What a pipeline that is derived from it starts with.
    pub fn derived(&self) -> Self {
        Self { resolves: Vec::new(), clear_color: [0; 4], clear_depth: 1.0, clear_stencil: 0, ..self.clone() }
    }

    /// About what a copy of it takes.
    pub fn bytes(&self) -> usize {
        let entries = self.shaders.len() + self.constants.len() + self.binds.len() + self.attributes.len();
        let texts = self.binds.values().map(|it| &it.0).chain(self.attributes.values().map(|it| &it.2));
        let texts = texts.chain(self.shaders.values().map(|it| &it.1)).chain(self.state.values());
        128 * (entries + self.colors.len() + self.resolves.len()) + texts.map(String::len).sum::<usize>()
    }

    pub fn parse_body(mut self, tokens: &mut Tokens, script: &mut Script) -> Imported<Self> {
        while let Some(word) = tokens.in_block()? {
            match word {
                "ATTACH" => self.attach(tokens, script)?,
                "BIND" => self.bind(tokens, script)?,
                "VERTEX_DATA" => self.vertex_data(tokens, script)?,
                "INDEX_DATA" => self.index = Some(script.buffer(tokens)?),
                "FRAMEBUFFER_SIZE" => self.size = tokens.several()?,
                "POLYGON_MODE" => _ = self.state.insert("polygon", spelt(tokens.word()?)),
                "VIEWPORT" => self.viewport(tokens)?,
                "SUBGROUP" => subgroup(tokens, script)?,
                // Only tessellation and OpenCL C read these, and both are refused.
                "PATCH_CONTROL_POINTS" => _ = tokens.parse::<u32>()?,
                "COMPILE_OPTIONS" => while tokens.in_block()?.is_some() {},
                "DEPTH" => self.depth(tokens)?,
                "STENCIL" => self.stencil(tokens)?,
                "BLEND" => self.blend(tokens)?,
                _ => return tokens.unknown(word),
            }
            tokens.end_of_statement()?;
        }
        Ok(self)
    }

    fn viewport(&mut self, tokens: &mut Tokens) -> Imported<()> {
        let ([x, y], [width, height]) = (tokens.several::<f32, 2>()?, tokens.require("SIZE")?.several::<f32, 2>()?);
        let mut depths = [0.0, 1.0];
        while let Some(end) = ["MIN_DEPTH", "MAX_DEPTH"].iter().position(|word| tokens.accept(word)) {
            depths[end] = tokens.parse()?;
        }
        // A negative height turns Y up again.
        self.state.insert("flip_y", (height >= 0.0).to_string());
        self.state.insert("viewport", list([x, y.min(y + height), width, height.abs(), depths[0], depths[1]]));
        Ok(())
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
            let (id, ty, value) = (tokens.parse()?, tokens.require("AS")?.word()?, tokens.number()?);
            // Amber hands over the bits, whatever type the shader has.
            let text = match value {
                _ if ty == "float" => quoted(&format!("bits:{:#x}", (value.as_float() as f32).to_bits())),
                Number::Integer(small @ 0..=1) => small.to_string(),
                Number::Integer(value) => quoted(&format!("bits:{:#x}", value as u32)),
                Number::Float(_) => return tokens.refuse("a fraction for an integer constant"),
            };
            self.constants.insert((stage.clone(), id), text);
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
            names.push((
                name,
                if what.starts_with("BUFFER") { script.buffer(tokens)? } else { tokens.word().map(|_| 0)? },
            ));
        }
        let usage = if what.starts_with("SAMPLER") { "sampler" } else { tokens.require("AS")?.word()? };
        let Some(&(_, first)) = names.first() else { return tokens.refuse("a binding names nothing") };
        let (mut place, mut level, mut sampler, mut offsets, mut ranges) =
            ([0; 2], 0, None, vec![0; names.len()], Vec::new());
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
            let own = quoted(&plain(name));
            let keys = match usage {
                "sampler" => vec![],
                "uniform" | "storage" | "uniform_dynamic" | "storage_dynamic" => {
                    script.buffers[id].is_bound_as_buffer = true;
                    let size = ranges.get(nth).map(|range| range.as_float() as i64).filter(|&size| size >= 0);
                    let offset = (offsets[nth] > 0).then(|| ("offset", offsets[nth].to_string()));
                    [("buffer", own.clone())]
                        .into_iter()
                        .chain(offset)
                        .chain(size.map(|size| ("size", size.to_string())))
                        .collect()
                }
                "sampled_image" | "storage_image" | "combined_image_sampler" => {
                    let buffer = &mut script.buffers[id];
                    (buffer.is_texture, buffer.is_storage_image) =
                        (true, buffer.is_storage_image || usage == "storage_image");
                    let mip = (level > 0).then(|| {
                        ("mip", if usage == "storage_image" { level.to_string() } else { list([level, buffer.mips]) })
                    });
                    [("texture", own.clone())]
                        .into_iter()
                        .chain(mip)
                        .chain(sampler.map(|it| ("sampler", quoted(&plain(it)))))
                        .collect()
                }
                _ => return tokens.refuse(format!("wgpu cannot bind a `{usage}`")),
            };
            items.push(if keys.len() > 1 { table(keys) } else { own });
        }
        let buffers = names.iter().filter(|_| usage != "sampler").map(|it| it.1).collect();
        self.binds.insert(
            format!("{}.{}", place[0], place[1]),
            (if what.ends_with("_ARRAY") { list(items) } else { items.concat() }, buffers),
        );
        Ok(())
    }

    fn vertex_data(&mut self, tokens: &mut Tokens, script: &mut Script) -> Imported<()> {
        let (id, location) = (script.buffer(tokens)?, tokens.require("LOCATION")?.parse::<u32>()?);
        let buffer = &script.buffers[id];
        let (mut element, mut rate, mut offset, mut stride) = (buffer.element.clone(), "vertex", 0, None);
        while let Some(word) = tokens.option() {
            match word {
                "RATE" => rate = tokens.word()?,
                "FORMAT" => element = Element::of_format(tokens.word()?).unwrap_or_default(),
                "OFFSET" => offset = tokens.parse::<u32>()?,
                "STRIDE" => stride = Some(tokens.parse::<u32>()? as usize),
                _ => return tokens.unknown(word),
            }
        }
        let stride = stride.unwrap_or(element.size);
        let Some(format) = element.vertex_format() else {
            return tokens.refuse(format!("wgpu has no vertex format like `{}`", element.format.unwrap_or_default()));
        };
        // wgpu wants each vertex to start on a word.
        let (id, stride) = if stride % 4 == 0 {
            (id, stride)
        } else {
            let name = format!("{}-padded{}", buffer.name, script.buffers.len());
            let copy = buffer.widened(name, std::mem::take(&mut offset) as usize, stride);
            (script.add_buffer(copy, tokens)?, stride.next_multiple_of(4))
        };
        let mut keys = vec![
            ("location", location.to_string()),
            ("buffer", quoted(&script.buffers[id].name)),
            ("format", quoted(&format)),
            ("stride", stride.to_string()),
        ];
        keys.extend(
            (offset > 0)
                .then(|| ("offset", offset.to_string()))
                .into_iter()
                .chain((rate != "vertex").then(|| ("step", quoted(rate)))),
        );
        self.attributes.insert(location, (id, (rate == "vertex").then_some(stride), table(keys)));
        Ok(())
    }

    fn depth(&mut self, tokens: &mut Tokens) -> Imported<()> {
        while let Some(word) = tokens.in_block()? {
            match word {
                "TEST" => self.tests_depth = tokens.switch()?,
                "WRITE" => _ = self.depth.insert("write", tokens.switch()?.to_string()),
                "CLAMP" => _ = self.depth.insert("clamp", tokens.switch()?.to_string()),
                "COMPARE_OP" => _ = self.depth.insert("compare", spelt(tokens.word()?)),
                // No script can turn the bounds test on.
                "BOUNDS" => _ = (tokens.require("min")?.number()?, tokens.require("max")?.number()?),
                "BIAS" => {
                    let mut value = |key: &'static str| Ok((key, tokens.require(key)?.parse::<f64>()?.to_string()));
                    let bias = [value("constant")?, value("clamp")?, value("slope")?];
                    if bias[0].1.contains('.') {
                        return tokens.refuse("a depth bias whose constant is not whole");
                    }
                    self.depth.extend(bias.iter().any(|it| it.1 != "0").then(|| ("bias", table(bias))));
                }
                _ => return tokens.unknown(word),
            }
        }
        Ok(())
    }

    fn stencil(&mut self, tokens: &mut Tokens) -> Imported<()> {
        let faces = tokens.word()?;
        while let Some(word) = tokens.in_block()? {
            let (key, value) = match word {
                "TEST" => {
                    self.tests_stencil = tokens.switch()?;
                    continue;
                }
                "FAIL_OP" => ("fail", spelt(tokens.word()?)),
                "PASS_OP" => ("pass", spelt(tokens.word()?)),
                "DEPTH_FAIL_OP" => ("depth_fail", spelt(tokens.word()?)),
                "COMPARE_OP" => ("compare", spelt(tokens.word()?)),
                "COMPARE_MASK" => ("read_mask", tokens.parse::<u8>()?.to_string()),
                "WRITE_MASK" => ("write_mask", tokens.parse::<u8>()?.to_string()),
                "REFERENCE" => ("reference", tokens.parse::<u8>()?.to_string()),
                _ => return tokens.unknown(word),
            };
            self.stencil
                .iter_mut()
                .zip(["front", "back"])
                .filter(|it| faces.contains(it.1))
                .for_each(|(keys, _)| _ = keys.insert(key, value.clone()));
        }
        Ok(())
    }

    /// The step's `stencil`. wgpu has one pair of masks and one reference for both faces.
    pub fn stencil_table(&self, tokens: &Tokens) -> Imported<String> {
        let [mut front, mut back] = self.stencil.clone();
        let shared = [&mut front, &mut back].map(|face| {
            let values = [("read_mask", "255"), ("write_mask", "255"), ("reference", "0")]
                .map(|(key, default)| (key, face.remove(key).unwrap_or_else(|| default.to_owned())));
            // A face that always passes and writes nothing can take the other's.
            face.values().any(|it| !["always", "keep"].contains(&it.trim_matches('"'))).then_some(values)
        });
        match shared {
            [Some(front), Some(back)] if front != back => {
                return tokens.refuse("the two faces have different stencil masks or references");
            }
            [own, other] => front.extend(own.or(other).into_iter().flatten()),
        }
        Ok(table(front.into_iter().chain([("back", table(back))])))
    }

    fn blend(&mut self, tokens: &mut Tokens) -> Imported<()> {
        let mut parts = [Keys::new(), Keys::new()];
        while let Some(word) = tokens.in_block()? {
            let key = match word {
                "SRC_COLOR_FACTOR" | "SRC_ALPHA_FACTOR" => "src",
                "DST_COLOR_FACTOR" | "DST_ALPHA_FACTOR" => "dst",
                "COLOR_OP" | "ALPHA_OP" => "op",
                _ => return tokens.unknown(word),
            };
            let value = tokens.word()?;
            let is_basic = key != "op" || ["add", "min", "max"].contains(&value) || value.ends_with("tract");
            if !is_basic || value.ends_with("constant_alpha") {
                return tokens.unknown(value);
            }
            parts[usize::from(word.contains("ALPHA"))].insert(key, spelt(value));
        }
        // Vulkan ignores the factors of these.
        parts
            .iter_mut()
            .filter(|keys| keys.get("op").is_some_and(|op| op.starts_with("\"m")))
            .for_each(|keys| keys.retain(|key, _| *key == "op"));
        self.state.insert("blend", table(["color", "alpha"].into_iter().zip(parts.map(table))));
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
