//! `RUN` and `CLEAR` as steps.

use std::collections::BTreeMap;

use itertools::iproduct;
use shadecheck_runner::Number;
use shadecheck_runner::format::{
    Action, At, Attribute, Color, ColorSlot, Depth, Draw, DrawPreset, DrawState, EntryPoint, Form, Kind, OneOrMany,
    OptionalStage, ShortOr, Step, View,
};
use shadecheck_runner::graphics::{CompareFunction, Topology, VertexFormat};

use super::Script;
use super::buffer::Buffer;
use super::channels::channels;
use super::pipeline::Pipeline;
use super::tokens::Tokens;
use crate::import::Imported;
use crate::import::draft::texel;

const MAX_GRID_CELLS: u64 = 1 << 16;
const MAX_COLOR_LOCATIONS: u32 = 32;
const MAX_FAN_VERTICES: usize = 1 << 20;

impl Script<'_> {
    pub(super) fn run(&mut self, tokens: &mut Tokens) -> Imported<Step> {
        tokens.accept("TIMED_EXECUTION");
        let pipeline = self.pipeline(tokens)?.clone();
        let mut step = if pipeline.is_compute {
            Action::dispatch(tokens.several::<u32, 3>()?.to_vec()).into()
        } else {
            self.draw(tokens, &pipeline)?
        };
        for (stage, (shader, entry)) in &pipeline.shaders {
            self.shaders[*shader].is_used = true;
            let name = At::from(self.shaders[*shader].name.clone());
            let both = EntryPoint { shader: Some(name.clone()), entry: Some(entry.clone().into()) };
            let choice = if entry == "main" { ShortOr::Short(name) } else { ShortOr::Table(both.clone()) };
            match &**stage {
                "compute" => [step.shader, step.entry] = [both.shader, both.entry],
                "vertex" => step.state.vertex = Some(choice),
                "fragment" => step.state.fragment = Some(OptionalStage::Chosen(choice)),
                "tessellation_control" => step.state.tessellation_control = Some(OptionalStage::Chosen(choice)),
                "tessellation_evaluation" => step.state.tessellation_evaluation = Some(OptionalStage::Chosen(choice)),
                "geometry" => step.state.geometry = Some(OptionalStage::Chosen(choice)),
                other => return tokens.refuse(format!("a case has no `{other}` shaders")),
            }
        }
        let mut constants = BTreeMap::new();
        for ((_, id), value) in &pipeline.constants {
            if constants.insert(id, value).is_some_and(|other| other != value) {
                return tokens.refuse("one constant has another value in each stage");
            }
        }
        step.constants.extend(constants.into_iter().map(|(id, value)| (id.to_string().into(), value.clone())));
        for (slot, (items, buffers)) in pipeline.binds {
            buffers.iter().for_each(|&id| self.buffers[id].is_used = true);
            step.bind.push((slot.into(), items));
        }
        step.push_buffer = pipeline.push.map(|id| self.used(id));
        Ok(step)
    }

    /// The buffer's name.
    pub(super) fn used(&mut self, id: usize) -> At<String> {
        self.buffers[id].is_used = true;
        self.buffers[id].name.clone().into()
    }

    fn draw(&mut self, tokens: &mut Tokens, pipeline: &Pipeline) -> Imported<Step> {
        let (draw, attributes) = match tokens.word()? {
            "DRAW_ARRAY" => self.array(tokens, pipeline)?,
            kind @ ("DRAW_RECT" | "DRAW_GRID") => self.rectangles(tokens, pipeline, kind == "DRAW_GRID")?,
            other => return tokens.unknown(other),
        };
        let mut state = DrawState { attributes, ..pipeline.state.of_step.clone() };
        // A draw would take these from another pipeline's shaders.
        let unless_attached = |stage: &str| {
            let is_declared = self.shaders.iter().any(|shader| shader.stage == stage || shader.stage == "multi");
            is_declared.then_some(OptionalStage::LeftOut)
        };
        state.tessellation_control = unless_attached("tessellation_control");
        state.tessellation_evaluation = unless_attached("tessellation_evaluation");
        state.geometry = unless_attached("geometry");
        let colors = self.colors(tokens, pipeline)?.into_iter().map(|(_, color)| match color {
            Color { view: View { texture, mip: None, .. }, resolve: None, .. } => ShortOr::Short(texture),
            color => ShortOr::Table(color),
        });
        state.color = Some(by_location(pipeline, colors));
        // With no buffer of the script's own, nothing is tested. Only `clamp` then needs a stand-in.
        let clamps = pipeline.state.depth.clamp;
        let (depth_buffer, format) = match pipeline.depth_buffer {
            Some(id) => (Some(id), self.buffers[id].format()?),
            None if clamps => (Some(self.default_attachment(tokens, "D32_SFLOAT", pipeline.size)?), String::new()),
            None => (None, String::new()),
        };
        if let Some(id) = depth_buffer {
            let tests_depth = pipeline.state.tests_depth && format.contains("depth");
            let mut depth =
                if tests_depth { pipeline.state.depth.clone() } else { Depth { clamp: clamps, ..Depth::default() } };
            depth.view = self.used(id).into();
            depth.compare.get_or_insert(CompareFunction::Always);
            depth.write.get_or_insert(false);
            state.depth = Some(ShortOr::Table(depth));
        }
        if pipeline.state.tests_stencil && format.contains("stencil") {
            state.stencil = Some(pipeline.state.stencil(tokens)?.into());
        }
        Ok(Step { state, ..Action::draw(draw).into() })
    }

    fn array(&mut self, tokens: &mut Tokens, pipeline: &Pipeline) -> Imported<(Draw, Vec<Attribute>)> {
        let topology = tokens.require("AS")?.word()?;
        let is_fan = topology == "TRIANGLE_FAN";
        let topology = if is_fan { Topology::TriangleList } else { tokens.as_state(topology)? };
        let patch_vertices = pipeline.patch_vertices.filter(|_| topology == Topology::PatchList);
        let mut draw = Draw { topology: Some(topology), patch_vertices, ..Draw::default() };
        let mut first = 0_usize;
        let mut count = None;
        let mut index = None;
        while let Some(word) = tokens.option() {
            match word {
                "INDEXED" if pipeline.index.is_some() => index = pipeline.index,
                "START_IDX" => first = tokens.parse()?,
                "COUNT" => count = Some(tokens.parse()?),
                "START_INSTANCE" => draw.first_instance = Some(tokens.parse()?),
                "INSTANCE_COUNT" => draw.instances = Some(tokens.parse()?),
                _ => return tokens.unknown(word),
            }
        }
        let mut per_vertex = pipeline.attributes.values().filter(|(_, attribute)| attribute.step.is_none());
        let by_vertex = per_vertex
            .find_map(|(id, attribute)| Some(self.buffers[*id].bytes.len() / attribute.stride?.max(1) as usize));
        let all =
            index.map(|id| self.buffers[id].bytes.len() / self.buffers[id].element.size).or(by_vertex).unwrap_or(0);
        let mut count = count.unwrap_or(all.saturating_sub(first));
        if is_fan {
            let fan = self.fan(tokens, index, count)?;
            index = Some(fan);
            count = self.buffers[fan].bytes.len() / 4;
        } else if let Some(id) = index {
            // Amber never restarts a strip. wgpu does at an index of all ones, and has no 8-bit indices.
            let indices = &self.buffers[id];
            let restarts_at =
                |ones: u32| topology.is_strip() && indices.indices().take(count).any(|index| index == ones);
            if restarts_at(u32::MAX) {
                return tokens.refuse("wgpu would restart this strip at the index 0xFFFFFFFF");
            }
            if indices.scalar().size() == 1 || (indices.scalar().size() == 2 && restarts_at(u16::MAX.into())) {
                index = Some(self.index_buffer(tokens, indices.indices().collect())?);
            }
        }
        let (Ok(count), Ok(first)) = (u32::try_from(count), i32::try_from(first)) else {
            return tokens.refuse("a draw of over 2^31 vertices");
        };
        draw.vertices = Some(count);
        // In an indexed draw, Amber adds `START_IDX` to each index and skips none.
        match index {
            _ if first == 0 => {}
            Some(_) => draw.base_vertex = Some(first.into()),
            None => draw.first_vertex = Some(first.cast_unsigned()),
        }
        draw.index = index.map(|id| self.used(id));
        pipeline.attributes.values().for_each(|(id, _)| self.buffers[*id].is_used = true);
        Ok((draw, pipeline.attributes.values().map(|(_, attribute)| attribute.clone()).collect()))
    }

    /// The indices that draw a fan as a list, which every backend has. Each triangle keeps its provoking vertex.
    fn fan(&mut self, tokens: &Tokens, index: Option<usize>, count: usize) -> Imported<usize> {
        if !(3..=MAX_FAN_VERTICES).contains(&count) {
            return tokens.refuse(format!("a fan needs from 3 to {MAX_FAN_VERTICES} vertices"));
        }
        let rim: Vec<u32> = match index {
            Some(id) => self.buffers[id].indices().take(count).collect(),
            None => (0..).take(count).collect(),
        };
        self.index_buffer(tokens, rim.windows(2).skip(1).flat_map(|edge| [edge[0], edge[1], rim[0]]).collect())
    }

    fn index_buffer(&mut self, tokens: &Tokens, indices: Vec<u32>) -> Imported<usize> {
        let bytes = indices.into_iter().flat_map(u32::to_le_bytes).collect();
        self.generated("indices", Buffer { bytes, ..Buffer::of_format("", "R32_UINT", tokens.line) }, tokens)
    }

    /// Adds a buffer that the script does not name, unless one of this `kind` holds the same.
    fn generated(&mut self, kind: &str, buffer: Buffer, tokens: &Tokens) -> Imported<usize> {
        let prefix = format!("{kind}-line");
        match self.buffers.iter().position(|known| known.name.starts_with(&prefix) && known.bytes == buffer.bytes) {
            Some(id) => self.spend(buffer.bytes.len(), tokens).map(|()| id),
            None => self.add_buffer(Buffer { name: format!("{prefix}{}", tokens.line), ..buffer }, tokens),
        }
    }

    /// The triangles and their order are Amber's, since a shader can tell.
    fn rectangles(
        &mut self,
        tokens: &mut Tokens,
        pipeline: &Pipeline,
        is_grid: bool,
    ) -> Imported<(Draw, Vec<Attribute>)> {
        let origin = tokens.require("POS")?.several::<f32, 2>()?;
        let size = tokens.require("SIZE")?.several::<f32, 2>()?;
        let cells = if is_grid { tokens.require("CELLS")?.several::<u32, 2>()? } else { [1, 1] };
        if u64::from(cells[0]) * u64::from(cells[1]) > MAX_GRID_CELLS {
            return tokens.refuse(format!("a grid of over {MAX_GRID_CELLS} cells"));
        }
        let edge = |axis: usize, nth: u32| {
            let frame = pipeline.size[axis] as f32;
            Number::Float(
                (origin[axis] / frame * 2.0 - 1.0 + size[axis] / frame * 2.0 / cells[axis] as f32 * nth as f32).into(),
            )
        };
        let corners: &[[u32; 2]] =
            if is_grid { &[[1, 1], [0, 1], [0, 0], [1, 1], [0, 0], [1, 0]] } else { &[[0, 1], [0, 0], [1, 1], [1, 0]] };
        let each_corner = iproduct!(0..cells[1], 0..cells[0], corners);
        let mut buffer = Buffer::of_format("", "R32G32_SFLOAT", tokens.line);
        buffer.store(each_corner.flat_map(|(row, column, [x, y])| [edge(0, column + x), edge(1, row + y)]))?;
        let topology = if is_grid { Topology::TriangleList } else { Topology::TriangleStrip };
        let draw =
            Draw { vertices: Some((buffer.bytes.len() / 8) as u32), topology: Some(topology), ..Draw::default() };
        let id = self.generated("corners", buffer, tokens)?;
        Ok((draw, vec![Attribute::new(0, &self.used(id).value, VertexFormat::Float32x2)]))
    }

    /// Makes a buffer an attachment of this size at `level`.
    pub(super) fn attach(&mut self, tokens: &Tokens, (id, level): (usize, u32), size: [u32; 2]) -> Imported<()> {
        let buffer = &mut self.buffers[id];
        let size = size.map(|side| side.checked_shl(level).unwrap_or(0));
        if self.attached.insert(id, size).is_some_and(|known| known != size && level == 0) {
            return tokens.refuse(format!("`{}` is attached at two sizes", buffer.name));
        }
        if level == 0 || buffer.size.is_empty() {
            buffer.size = size.into();
        }
        buffer.is_texture = true;
        Ok(())
    }

    /// The attachment that Amber makes when a pipeline has none.
    fn default_attachment(&mut self, tokens: &Tokens, format: &str, size: [u32; 2]) -> Imported<usize> {
        let name = format!("default-{}-{}x{}", format.to_lowercase(), size[0], size[1]);
        let id = self.buffers.iter().position(|known| known.name == name).unwrap_or_else(|| {
            self.buffers.push(Buffer { name, ..Buffer::of_format("", format, tokens.line) });
            self.buffers.len() - 1
        });
        self.attach(tokens, (id, 0), size).map(|()| id)
    }

    /// Each colour attachment, beside its buffer.
    fn colors(&mut self, tokens: &Tokens, pipeline: &Pipeline) -> Imported<Vec<(usize, Color)>> {
        let mut attachments: Vec<(usize, u32)> = pipeline.colors.values().copied().collect();
        if let (true, Some(&id)) = (attachments.is_empty(), self.buffer_names.get("framebuffer")) {
            // A buffer of this name takes the place of the one that Amber would make.
            self.attach(tokens, (id, 0), pipeline.size)?;
            attachments.push((id, 0));
        } else if attachments.is_empty() {
            attachments.push((self.default_attachment(tokens, "B8G8R8A8_UNORM", pipeline.size)?, 0));
        } else if pipeline.colors.keys().any(|&location| location >= MAX_COLOR_LOCATIONS) {
            return tokens.refuse(format!("a colour attachment's location must be under {MAX_COLOR_LOCATIONS}"));
        }
        let mut resolves = pipeline.resolves.iter();
        let color = |(id, level): (usize, u32)| {
            let view = View { mip: (level > 0).then(|| level..level.saturating_add(1)), ..self.used(id).into() };
            let resolve = if self.buffers[id].samples > 1 { resolves.next() } else { None };
            (id, Color { view, resolve: resolve.map(|&resolve| self.used(resolve)), ..Color::default() })
        };
        Ok(attachments.into_iter().map(color).collect())
    }

    pub(super) fn clear(&mut self, tokens: &mut Tokens) -> Imported<Step> {
        let pipeline = self.pipeline(tokens)?.clone();
        let mut colors = Vec::new();
        for (id, color) in self.colors(tokens, &pipeline)? {
            let channels = channels(&self.buffers[id].format()?).into_iter().zip(pipeline.clear_color);
            let values = channels.map(|(channel, value)| channel.nearest(f64::from(value) / 255.0));
            colors.push(ShortOr::Table(Color { clear: Some(texel(values.collect())), ..color }));
        }
        let mut state = DrawState { color: Some(by_location(&pipeline, colors)), ..DrawState::default() };
        if let Some(id) = pipeline.depth_buffer {
            let format = self.buffers[id].format()?;
            let values = [("depth", pipeline.clear_depth.write()), ("stencil", pipeline.clear_stencil.write())];
            let values = values.into_iter().filter(|(aspect, _)| format.contains(aspect));
            state.depth = Some(ShortOr::Short(self.used(id)));
            state.clear = Some(Kind::Table(values.map(|(aspect, value)| (aspect.into(), value)).collect()).into());
        }
        Ok(Step { state, ..Action::draw_preset(DrawPreset::Nothing).into() })
    }
}

/// `colors` has one for each of the pipeline's own attachments, or else the one that Amber makes.
fn by_location(
    pipeline: &Pipeline,
    colors: impl IntoIterator<Item = ShortOr<At<String>, Color>>,
) -> OneOrMany<ColorSlot> {
    let mut slots = Vec::new();
    for (location, color) in pipeline.colors.keys().copied().chain([0]).zip(colors) {
        slots.resize(location as usize, ColorSlot::Gap);
        slots.push(color.into());
    }
    OneOrMany(slots)
}
