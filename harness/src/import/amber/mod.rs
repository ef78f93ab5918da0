//! AmberScript.

mod buffer;
mod channels;
mod element;
mod expect;
mod pipeline;
mod run;
mod shader;
mod tokens;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use self::buffer::Buffer;
use self::element::{Element, Member, Struct};
use self::expect::{Expectation, Form};
use self::pipeline::Pipeline;
use self::shader::Shader;
use self::tokens::Tokens;
use super::draft::{Draft, Step, list, plain, quoted, table};
use super::{Imported, refuse};

/// The most commands, with repeats written out.
const MAX_COMMANDS: usize = 100_000;

/// Features that a case can require by a name of its own.
const REQUIRED: &[(&str, &str)] = &[
    ("shaderFloat16", "f16"),
    ("shaderFloat64", "f64"),
    ("shaderInt8", "i8"),
    ("shaderInt16", "i16"),
    ("shaderInt64", "i64"),
    ("storageBuffer16BitAccess", "16-bit-storage"),
    ("uniformAndStorageBuffer16BitAccess", "16-bit-storage"),
];
/// Features that change what a device does, unasked by any shader or state. Needs of the rest are derived.
const UNAVAILABLE: &[&str] =
    &["robustBufferAccess", "depthClampZeroOne", "VK_EXT_depth_range_unrestricted", "VK_EXT_depth_clamp_zero_one"];

#[derive(Clone)]
enum Command {
    Step(Step),
    Expect(Expectation),
}

#[derive(Default)]
struct Script<'a> {
    /// Positions in `shaders` and `buffers`.
    shader_names: HashMap<&'a str, usize>,
    buffer_names: HashMap<&'a str, usize>,
    shaders: Vec<Shader>,
    buffers: Vec<Buffer>,
    samplers: BTreeMap<String, String>,
    structs: HashMap<&'a str, Struct>,
    files: HashMap<&'a str, String>,
    pipelines: HashMap<&'a str, Pipeline>,
    requires: BTreeSet<&'static str>,
    /// The conformance suite builds the shaders of such a script for that version.
    asks_for_spirv_1_4: bool,
    /// The size that each attachment has been given.
    attached: HashMap<usize, [u32; 2]>,
    /// Buffers that are copied or compared, so that if one is an image the other is too.
    pairs: Vec<[usize; 2]>,
    commands: Vec<Command>,
}

pub(super) fn convert(text: &str, path: &Path, draft: &mut Draft) -> Imported<()> {
    if !text.starts_with("#!amber") {
        return refuse(1, "the file does not start with `#!amber`");
    }
    let (mut tokens, mut script) = (Tokens::new(text), Script::default());
    while let Some(word) = tokens.next_anywhere() {
        script.declaration(word, &mut tokens, crate::discover::parent(path))?;
        tokens.end_of_statement()?;
    }
    script.write(draft)
}

impl<'a> Script<'a> {
    fn declaration(&mut self, word: &str, tokens: &mut Tokens<'a>, folder: &Path) -> Imported<()> {
        match word {
            "DEVICE_FEATURE" | "DEVICE_EXTENSION" | "INSTANCE_EXTENSION" => {
                let name = tokens.word()?.rsplit('.').next().unwrap_or_default();
                if UNAVAILABLE.contains(&name) {
                    return tokens.refuse(format!("wgpu cannot be asked for `{name}`"));
                }
                self.asks_for_spirv_1_4 |= name == "VK_KHR_spirv_1_4";
                self.requires.extend(REQUIRED.iter().find(|it| it.0 == name).map(|it| it.1));
            }
            "SET" => _ = tokens.require("ENGINE_DATA")?.require("fence_timeout_ms")?.number()?,
            "VIRTUAL_FILE" => _ = self.files.insert(tokens.word()?.trim_matches('"'), tokens.raw_block()?),
            "SHADER" => {
                let (name, shader) = Shader::parse(
                    tokens,
                    &self.files,
                    folder,
                    if self.asks_for_spirv_1_4 { "spv1.4" } else { "spv1.0" },
                )?;
                self.shader_names.insert(name, self.shaders.len());
                self.shaders.push(shader);
            }
            "BUFFER" | "IMAGE" => {
                let name = tokens.word()?;
                self.buffer_names.insert(name, self.buffers.len());
                self.buffers.push(Buffer::parse(name, tokens, &self.structs, folder)?);
            }
            "STRUCT" => self.declare_struct(tokens)?,
            "SAMPLER" => _ = self.samplers.insert(plain(tokens.word()?), shader::sampler(tokens)?),
            "PIPELINE" | "DERIVE_PIPELINE" => self.declare_pipeline(word == "PIPELINE", tokens)?,
            "REPEAT" => {
                let (count, start) = (tokens.parse::<usize>()?, self.commands.len());
                while let Some(word) = tokens.in_block()? {
                    self.command(word, tokens).and_then(|()| tokens.end_of_statement())?;
                }
                let once = self.commands.split_off(start);
                if count.saturating_mul(once.len()).saturating_add(start) > MAX_COMMANDS {
                    return tokens.refuse(format!("over {MAX_COMMANDS} commands"));
                }
                self.commands.extend(once.iter().cycle().take(count * once.len()).cloned());
            }
            _ => self.command(word, tokens)?,
        }
        Ok(())
    }

    fn declare_struct(&mut self, tokens: &mut Tokens<'a>) -> Imported<()> {
        let (name, mut members) = (tokens.word()?, Vec::new());
        let stride = tokens.accept("STRIDE").then(|| tokens.parse()).transpose()?;
        while let Some(ty) = tokens.in_block()? {
            if self.structs.contains_key(name) || Element::parse(ty, false, &self.structs).is_none() {
                return tokens
                    .refuse(format!("the struct `{name}` is declared twice, or the type `{ty}` is not known"));
            }
            let mut member = tokens.word().map(|_| Member { ty: ty.to_owned(), offset: None, array_stride: None })?;
            while let Some(word) = tokens.option() {
                match word {
                    "OFFSET" => member.offset = Some(tokens.parse()?),
                    "ARRAY_STRIDE" => member.array_stride = Some(tokens.parse()?),
                    _ => return tokens.unknown(word),
                }
            }
            members.push(member);
        }
        if Element::parse(name, false, &self.structs).is_some() {
            return tokens.refuse(format!("`{name}` is a type already"));
        }
        self.structs.insert(name, Struct { members, stride });
        Ok(())
    }

    fn declare_pipeline(&mut self, is_new: bool, tokens: &mut Tokens<'a>) -> Imported<()> {
        let (name, start) = match tokens.word()? {
            name if !is_new => (name, self.pipeline(tokens.require("FROM")?)?.clone()),
            kind @ ("compute" | "graphics") => (tokens.word()?, Pipeline::new(kind == "compute")),
            other => return tokens.unknown(other),
        };
        let pipeline = start.parse_body(tokens, self)?;
        let first_levels = pipeline.depth_buffer.iter().chain(&pipeline.resolves).map(|&id| (id, 0));
        pipeline
            .colors
            .values()
            .copied()
            .chain(first_levels)
            .try_for_each(|it| self.attach(tokens, it, pipeline.size))?;
        self.pipelines.insert(name, pipeline);
        Ok(())
    }

    fn command(&mut self, word: &str, tokens: &mut Tokens) -> Imported<()> {
        let mut command = None;
        match word {
            "CLEAR_COLOR" => {
                let pipeline = self.pipeline(tokens)?;
                pipeline.clear_color = tokens.several()?;
            }
            "CLEAR_DEPTH" => {
                let pipeline = self.pipeline(tokens)?;
                pipeline.clear_depth = tokens.parse()?;
            }
            "CLEAR_STENCIL" => {
                let pipeline = self.pipeline(tokens)?;
                pipeline.clear_stencil = tokens.parse()?;
            }
            "RUN" => command = Some(Command::Step(self.run(tokens)?)),
            "CLEAR" => command = Some(Command::Step(self.clear(tokens)?)),
            "COPY" => {
                let [from, to] = [self.buffer(tokens)?, self.buffer(tokens.require("TO")?)?];
                self.pairs.push([from, to]);
                // The destination takes the source's size.
                let (length, size) = (self.buffers[from].bytes.len(), self.buffers[from].size.clone());
                self.buffers[to].bytes.resize(length, 0);
                self.buffers[to].size = size;
                command = Some(Command::Step(
                    Step::default().with("copy", table([("from", self.used(from)), ("to", self.used(to))])),
                ));
            }
            "EXPECT" => {
                let expectation = Expectation::parse(tokens, |tokens| {
                    self.buffer(tokens).inspect(|&id| self.buffers[id].is_used = true)
                })?;
                match expectation.form {
                    Form::Buffer { other, .. } => self.pairs.push([expectation.buffer, other]),
                    Form::Colour { .. } => self.buffers[expectation.buffer].is_texture = true,
                    Form::Values { .. } => {}
                }
                command = Some(Command::Expect(expectation));
            }
            _ => return tokens.unknown(word),
        }
        self.commands.extend(command);
        Ok(())
    }

    fn buffer(&self, tokens: &mut Tokens) -> Imported<usize> {
        let name = tokens.word()?;
        self.buffer_names.get(name).map_or_else(|| tokens.refuse(format!("there is no buffer `{name}`")), |&id| Ok(id))
    }

    fn shader(&self, tokens: &mut Tokens) -> Imported<usize> {
        let name = tokens.word()?;
        self.shader_names.get(name).map_or_else(|| tokens.refuse(format!("there is no shader `{name}`")), |&id| Ok(id))
    }

    fn pipeline(&mut self, tokens: &mut Tokens) -> Imported<&mut Pipeline> {
        let name = tokens.word()?;
        self.pipelines
            .iter_mut()
            .find(|it| *it.0 == name)
            .map_or_else(|| tokens.refuse(format!("there is no pipeline `{name}`")), |it| Ok(it.1))
    }

    /// A copy of a vertex buffer from `offset` on, with each vertex padded to whole words. Gives its stride too.
    fn widened(&mut self, id: usize, (offset, stride): (usize, usize), name: &mut String) -> (usize, usize) {
        let (source, wide) = (&self.buffers[id], stride.next_multiple_of(4));
        let vertices = source.bytes.get(offset..).unwrap_or_default().chunks(stride);
        let bytes = vertices.flat_map(|vertex| vertex.iter().copied().chain([0; 3])).collect::<Vec<_>>();
        let bytes = bytes.chunks(stride + 3).flat_map(|vertex| vertex[..wide.min(vertex.len())].to_vec()).collect();
        *name = format!("{name}-padded{}", self.buffers.len());
        self.buffers.push(Buffer { name: name.clone(), bytes, ..source.clone() });
        (self.buffers.len() - 1, wide)
    }

    fn write(mut self, draft: &mut Draft) -> Imported<()> {
        for [a, b] in self.pairs.iter().flat_map(|&[a, b]| [[a, b], [b, a]]).cycle().take(4 * self.pairs.len()) {
            if self.buffers[a].is_texture {
                let size = self.buffers[if self.buffers[b].size.is_empty() { a } else { b }].size.clone();
                let (is_storage_image, other) = (self.buffers[a].is_storage_image, &mut self.buffers[b]);
                (other.is_texture, other.size, other.is_storage_image) =
                    (true, size, other.is_storage_image || is_storage_image);
            }
        }
        if !self.requires.is_empty() {
            draft.set("requires", list(self.requires.iter().map(|name| quoted(name))));
        }
        self.shaders.iter().filter(|shader| shader.is_used).for_each(|shader| shader.declare(draft));
        self.buffers.iter().filter(|buffer| buffer.is_used).try_for_each(|buffer| buffer.declare(draft))?;
        self.samplers.iter().for_each(|(name, table)| draft.set(format!("sampler.{name}"), table));
        for command in self.commands {
            match command {
                Command::Step(step) => draft.steps.push(step),
                Command::Expect(expectation) => expectation.write(&self.buffers, draft)?,
            }
        }
        if draft.steps.is_empty() { refuse(1, "the script runs and expects nothing") } else { Ok(()) }
    }
}
