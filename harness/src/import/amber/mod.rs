//! AmberScript.

mod buffer;
mod channels;
mod element;
mod expect;
mod pipeline;
mod run;
mod sampler;
mod shader;
mod state;
mod tokens;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use shadecheck_instrument::Check;
use shadecheck_runner::format::{Action, CopyEnds, MAX_TIMEOUT_SECONDS, Sampler, Step, Waiver, to_text};
use shadecheck_runner::{DEFAULT_TIMEOUT, Feature, is_enabled_where_offered};

use self::buffer::Buffer;
use self::element::{Element, Struct};
use self::expect::{Expectation, Form};
use self::pipeline::Pipeline;
use self::shader::Shader;
use self::tokens::Tokens;
use super::draft::{Draft, Warning, plain};
use super::{Imported, refuse};

/// The most commands, with repeats written out.
const MAX_COMMANDS: usize = 100_000;
/// The most shaders, buffers, structs and pipelines together, and the most members of a struct.
const MAX_DECLARATIONS: usize = 2048;
/// The most bytes of contents, sources and commands, with repeats written out.
const MAX_BYTES: usize = 1 << 29;
/// About what an expected value takes until the case is written.
const BYTES_PER_VALUE: usize = 256;
/// Features that a case can require by a name of its own.
const REQUIRED: &[(&str, Feature)] = &[
    ("shaderFloat16", Feature::F16),
    ("shaderFloat64", Feature::F64),
    ("shaderInt8", Feature::I8),
    ("shaderInt16", Feature::I16),
    ("shaderInt64", Feature::I64),
    ("storageBuffer16BitAccess", Feature::Storage16),
    ("uniformAndStorageBuffer16BitAccess", Feature::Storage16),
];
/// Features that change what a device does, unasked by any shader or state. Needs of the rest are derived.
const UNAVAILABLE: &[&str] = &["depthClampZeroOne", "VK_EXT_depth_range_unrestricted", "VK_EXT_depth_clamp_zero_one"];

const ROBUST_ACCESS: &str = "robustBufferAccess";

/// What wgpu enables, or the runner asks for when a step needs it.
const FOLLOWED_FROM_STATE: &[&str] = &[
    "depthBiasClamp",
    "depthClamp",
    "fillModeNonSolid",
    "fragmentStoresAndAtomics",
    "independentBlend",
    ROBUST_ACCESS,
    "vertexPipelineStoresAndAtomics",
    "VK_KHR_get_physical_device_properties2",
];

enum Command {
    Step(Box<Step>),
    Expect(Expectation),
}

#[derive(Default)]
struct Script<'a> {
    /// Positions in `shaders` and `buffers`.
    shader_names: HashMap<&'a str, usize>,
    buffer_names: HashMap<&'a str, usize>,
    shaders: Vec<Shader>,
    buffers: Vec<Buffer>,
    samplers: BTreeMap<String, Sampler>,
    structs: HashMap<&'a str, Struct>,
    files: HashMap<&'a str, String>,
    pipelines: HashMap<&'a str, Pipeline>,
    requires: BTreeSet<Feature>,
    warnings: Vec<Warning>,
    /// The conformance suite builds the shaders of such a script for that version.
    asks_for_spirv_1_4: bool,
    is_robust: bool,
    /// The size that each attachment has been given.
    attached: HashMap<usize, [u32; 2]>,
    /// Buffers that are copied or compared, so that if one is an image the other is too.
    pairs: BTreeSet<[usize; 2]>,
    commands: Vec<Command>,
    /// In seconds.
    timeout: u32,
    /// Towards `MAX_BYTES`.
    spent: usize,
}

pub(super) fn convert(text: &str, path: &Path, draft: &mut Draft) -> Imported<()> {
    if !text.starts_with("#!amber") {
        return refuse(1, "the file does not start with `#!amber`");
    }
    let mut tokens = Tokens::new(text);
    let mut script = Script::default();
    while let Some(word) = tokens.next_anywhere() {
        script.declaration(word, &mut tokens, crate::discover::parent(path))?;
        tokens.end_of_statement()?;
    }
    draft.warnings.append(&mut script.warnings);
    script.write(draft)
}

/// Refuses a name that had an `earlier` meaning.
fn once<T>(earlier: Option<T>, name: &str, tokens: &Tokens) -> Imported<()> {
    earlier.map_or(Ok(()), |_| tokens.refuse(format!("`{name}` is declared twice")))
}

impl<'a> Script<'a> {
    fn declaration(&mut self, word: &str, tokens: &mut Tokens<'a>, folder: &Path) -> Imported<()> {
        match word {
            "DEVICE_FEATURE" | "DEVICE_PROPERTY" | "DEVICE_EXTENSION" | "INSTANCE_EXTENSION" => {
                let name = tokens.word()?.rsplit('.').next().unwrap_or_default();
                if UNAVAILABLE.contains(&name) {
                    return tokens.refuse(format!("wgpu cannot be asked for `{name}`"));
                }
                if !is_enabled_where_offered(name) && !FOLLOWED_FROM_STATE.contains(&name) {
                    let warning = format!(
                        "the script needs `{name}`, which shadecheck does not know; the case runs without asking for it"
                    );
                    self.warnings.push(Warning { line: tokens.line, text: warning });
                }
                self.asks_for_spirv_1_4 |= name == "VK_KHR_spirv_1_4";
                self.is_robust |= name == ROBUST_ACCESS;
                self.requires.extend(REQUIRED.iter().find(|&&(amber, _)| amber == name).map(|&(_, feature)| feature));
            }
            "SET" => {
                self.timeout =
                    tokens.require("ENGINE_DATA")?.require("fence_timeout_ms")?.parse::<u32>()?.div_ceil(1000);
            }
            "VIRTUAL_FILE" => _ = self.files.insert(tokens.text()?, tokens.raw_block()?),
            "SHADER" => {
                let (name, shader) = Shader::parse(tokens, &self.files, folder, self.asks_for_spirv_1_4)?;
                once(self.shader_names.insert(name, self.shaders.len()), name, tokens)?;
                self.spend(shader.source.len(), tokens)?;
                self.shaders.push(shader);
            }
            "BUFFER" | "IMAGE" => {
                let name = tokens.word()?;
                once(self.buffer_names.insert(name, self.buffers.len()), name, tokens)?;
                self.add_buffer(Buffer::parse(name, tokens, &self.structs, folder)?, tokens)?;
            }
            "STRUCT" => self.declare_struct(tokens)?,
            "SAMPLER" => {
                let name = tokens.word()?;
                once(self.samplers.insert(plain(name), sampler::parse(tokens)?), name, tokens)?;
            }
            "PIPELINE" | "DERIVE_PIPELINE" => self.declare_pipeline(word == "PIPELINE", tokens)?,
            "REPEAT" => self.repeat(tokens)?,
            _ => self.command(word, tokens)?,
        }
        Ok(())
    }

    /// Counts `bytes` towards the limits, which keep a short script from asking for endless memory.
    fn spend(&mut self, bytes: usize, tokens: &Tokens) -> Imported<()> {
        self.spent = self.spent.saturating_add(bytes);
        if self.spent > MAX_BYTES {
            tokens.refuse(format!("over {} MiB of contents and commands", MAX_BYTES >> 20))
        } else if self.commands.len() > MAX_COMMANDS {
            tokens.refuse(format!("over {MAX_COMMANDS} commands"))
        } else if self.shaders.len() + self.buffers.len() + self.structs.len() + self.pipelines.len() > MAX_DECLARATIONS
        {
            tokens.refuse(format!("over {MAX_DECLARATIONS} declarations"))
        } else {
            Ok(())
        }
    }

    /// Gives its position.
    fn add_buffer(&mut self, buffer: Buffer, tokens: &Tokens) -> Imported<usize> {
        self.spend(buffer.name.len() + buffer.bytes.len() + buffer.png.as_ref().map_or(0, Vec::len), tokens)?;
        self.buffers.push(buffer);
        Ok(self.buffers.len() - 1)
    }

    /// Reads the block anew each time, since a `CLEAR_COLOR` in it changes the next round.
    fn repeat(&mut self, tokens: &mut Tokens<'a>) -> Imported<()> {
        let count = tokens.parse::<usize>()?;
        let start = tokens.clone();
        if !(1..=MAX_COMMANDS).contains(&count) {
            return tokens.refuse(format!("`REPEAT` takes a count from 1 to {MAX_COMMANDS}"));
        }
        for _ in 0..count {
            *tokens = start.clone();
            tokens.end_of_statement()?;
            while let Some(word) = tokens.in_block()? {
                self.command(word, tokens).and_then(|()| tokens.end_of_statement())?;
            }
            self.spend(start.unread() - tokens.unread(), &start)?;
        }
        Ok(())
    }

    fn declare_struct(&mut self, tokens: &mut Tokens<'a>) -> Imported<()> {
        let name = tokens.word()?;
        let mut members = Vec::new();
        if Element::parse(name, false, &self.structs).is_some() {
            return tokens.refuse(format!("`{name}` is a type already"));
        }
        let stride = tokens.accept("STRIDE").then(|| tokens.parse()).transpose()?;
        while let Some(ty) = tokens.in_block()? {
            if Element::parse(ty, false, &self.structs).is_none() {
                return tokens.unknown(ty);
            }
            let _name = tokens.word()?;
            let mut offset = None;
            while let Some(word) = tokens.option() {
                match word {
                    "OFFSET" => offset = Some(tokens.parse()?),
                    // Amber reads these, and lays the member out as it would without them.
                    "ARRAY_STRIDE" | "MATRIX_STRIDE" => _ = tokens.parse::<u32>()?,
                    _ => return tokens.unknown(word),
                }
            }
            members.push((ty, offset));
        }
        let layout = |is_std140| {
            let member = |&(ty, offset)| Some((Element::parse(ty, is_std140, &self.structs)?, offset));
            let members = members.iter().map(member).collect::<Option<Vec<_>>>();
            Element::of_struct(&members?, stride, is_std140)
        };
        // One whose offsets suit only std430 is left with no values in std140, where it is then refused.
        let Some(plain) = (members.len() <= MAX_DECLARATIONS).then(|| layout(false)).flatten() else {
            return tokens.refuse(format!("the struct `{name}` is empty or too large, or its members overlap"));
        };
        let layouts = [plain, layout(true).unwrap_or_default()];
        self.structs.insert(name, layouts);
        self.spend(0, tokens)
    }

    fn declare_pipeline(&mut self, is_new: bool, tokens: &mut Tokens<'a>) -> Imported<()> {
        let (name, start) = match tokens.word()? {
            name if !is_new => (name, self.pipeline(tokens.require("FROM")?)?.derived()),
            kind @ ("compute" | "graphics") => (tokens.word()?, Pipeline::new(kind == "compute")),
            other => return tokens.unknown(other),
        };
        let pipeline = start.parse_body(tokens, self)?;
        let first_levels = pipeline.depth_buffer.iter().chain(&pipeline.resolves).map(|&id| (id, 0));
        for attachment in pipeline.colors.values().copied().chain(first_levels) {
            self.attach(tokens, attachment, pipeline.size)?;
        }
        self.spend(pipeline.bytes(), tokens)?;
        once(self.pipelines.insert(name, pipeline), name, tokens)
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
            "RUN" => command = Some(Command::Step(Box::new(self.run(tokens)?))),
            "CLEAR" => command = Some(Command::Step(Box::new(self.clear(tokens)?))),
            "COPY" => {
                let [from, to] = [self.buffer(tokens)?, self.buffer(tokens.require("TO")?)?];
                self.pairs.insert([from, to]);
                // The destination takes the source's size.
                let length = self.buffers[from].bytes.len();
                let size = self.buffers[from].size.clone();
                self.spend(length.saturating_sub(self.buffers[to].bytes.len()), tokens)?;
                self.buffers[to].bytes.resize(length, 0);
                self.buffers[to].size = size;
                let ends = CopyEnds { from: self.used(from), to: self.used(to), ..CopyEnds::default() };
                command = Some(Command::Step(Box::new(Action::Copy(ends).into())));
            }
            "EXPECT" => {
                let expectation = Expectation::parse(tokens, |tokens| {
                    self.buffer(tokens).inspect(|&id| self.buffers[id].is_used = true)
                })?;
                match expectation.form {
                    Form::Buffer { other, .. } => _ = self.pairs.insert([expectation.buffer, other]),
                    Form::Colour { .. } => self.buffers[expectation.buffer].is_texture = true,
                    Form::Values { .. } => {}
                }
                command = Some(Command::Expect(expectation));
            }
            _ => return tokens.unknown(word),
        }
        let bytes = match &command {
            Some(Command::Step(step)) => size_of::<Step>() + to_text(&**step).len(),
            Some(Command::Expect(Expectation { buffer, form: Form::Values { values, .. }, .. })) => {
                values.len().saturating_mul(BYTES_PER_VALUE + self.buffers[*buffer].name.len())
            }
            _ => 0,
        };
        self.commands.extend(command);
        self.spend(bytes, tokens)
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
        self.pipelines.get_mut(name).map_or_else(|| tokens.refuse(format!("there is no pipeline `{name}`")), Ok)
    }

    /// Makes an image of each buffer that is copied or compared with one, however indirectly.
    fn spread_images(&mut self) {
        let mut partners = vec![Vec::new(); self.buffers.len()];
        self.pairs.iter().flat_map(|&[a, b]| [[a, b], [b, a]]).for_each(|[a, b]| partners[a].push(b));
        let mut pending: Vec<usize> = (0..self.buffers.len()).filter(|&id| self.buffers[id].is_texture).collect();
        while let Some(id) = pending.pop() {
            let size = self.buffers[id].size.clone();
            let is_storage_image = self.buffers[id].is_storage_image;
            for &partner in &partners[id] {
                let other = &mut self.buffers[partner];
                let state = |buffer: &Buffer| (buffer.is_texture, buffer.is_storage_image, buffer.size.len());
                let before = state(other);
                other.is_texture = true;
                other.is_storage_image |= is_storage_image;
                if other.size.is_empty() {
                    other.size.clone_from(&size);
                }
                pending.extend((state(other) != before).then_some(partner));
            }
        }
    }

    fn write(mut self, draft: &mut Draft) -> Imported<()> {
        self.spread_images();
        let timeout = f64::from(self.timeout).min(MAX_TIMEOUT_SECONDS);
        draft.case.timeout = (timeout > DEFAULT_TIMEOUT.as_secs_f64()).then_some(timeout);
        draft.case.requires.extend(self.requires);
        draft.case.robust = self.is_robust;
        draft.case.waivers.extend(self.is_robust.then(|| Waiver {
            kind: Check::OutOfBounds.into(),
            sites: Default::default(),
            why: format!("the script asks for {ROBUST_ACCESS}"),
        }));
        self.shaders.iter().filter(|shader| shader.is_used).for_each(|shader| shader.declare(draft));
        self.buffers.iter().filter(|buffer| buffer.is_used).try_for_each(|buffer| buffer.declare(draft))?;
        draft.case.samplers.extend(self.samplers.into_iter().map(|(name, sampler)| (name.into(), sampler)));
        for command in self.commands {
            match command {
                Command::Step(step) => draft.case.steps.push(*step),
                Command::Expect(expectation) => expectation.write(&self.buffers, draft)?,
            }
        }
        if draft.case.steps.is_empty() { refuse(1, "the script runs and expects nothing") } else { Ok(()) }
    }
}
