//! `RUN` and `CLEAR` as steps.

use std::collections::BTreeMap;

use super::Script;
use super::buffer::Buffer;
use super::channels::channels;
use super::pipeline::Pipeline;
use super::tokens::{Number, Tokens, spelt};
use crate::import::Imported;
use crate::import::draft::{Step, key, list, quoted, table};

const MAX_GRID_CELLS: u64 = 1 << 16;
const MAX_FAN_VERTICES: usize = 1 << 20;

/// A colour attachment's buffer, and the keys of its table.
type Attachment = (usize, Vec<(&'static str, String)>);

impl Script<'_> {
    pub(super) fn run(&mut self, tokens: &mut Tokens) -> Imported<Step> {
        tokens.accept("TIMED_EXECUTION");
        let pipeline = self.pipeline(tokens)?.clone();
        let mut step = if pipeline.is_compute {
            Step::default().with("dispatch", list(tokens.several::<u32, 3>()?))
        } else {
            self.draw(tokens, &pipeline)?
        };
        for (stage, (shader, entry)) in &pipeline.shaders {
            self.shaders[*shader].is_used = true;
            let name = quoted(&self.shaders[*shader].name);
            match (&**stage, &**entry) {
                ("compute", _) => step = step.with("shader", name).with("entry", quoted(entry)),
                (_, "main") => step.set(stage, name),
                _ => step.set(stage, table([("shader", name), ("entry", quoted(entry))])),
            }
        }
        let mut constants = BTreeMap::new();
        if pipeline
            .constants
            .iter()
            .any(|((_, id), value)| constants.insert(id, value).is_some_and(|other| other != value))
        {
            return tokens.refuse("one constant has another value in each stage");
        }
        constants.into_iter().for_each(|(id, value)| step.set(format!("constants.{id}"), value));
        for (slot, (value, buffers)) in &pipeline.binds {
            buffers.iter().for_each(|&id| self.buffers[id].is_used = true);
            step.set(format!("bind.{}", key(slot)), value);
        }
        pipeline.push.into_iter().for_each(|id| step.set("push_buffer", self.used(id)));
        Ok(step)
    }

    /// The buffer's name, in quotes.
    pub(super) fn used(&mut self, id: usize) -> String {
        self.buffers[id].is_used = true;
        quoted(&self.buffers[id].name)
    }

    fn draw(&mut self, tokens: &mut Tokens, pipeline: &Pipeline) -> Imported<Step> {
        let (draw, attributes) = match tokens.word()? {
            "DRAW_ARRAY" => self.array(tokens, pipeline)?,
            kind @ ("DRAW_RECT" | "DRAW_GRID") => self.rectangles(tokens, pipeline, kind == "DRAW_GRID")?,
            other => return tokens.unknown(other),
        };
        let mut step = Step::default().with("draw", draw).with("attributes", list(attributes));
        pipeline.state.iter().for_each(|(key, value)| step.set(*key, value));
        let colors = self
            .colors(tokens, pipeline)?
            .into_iter()
            .map(|(id, keys)| if keys.len() > 1 { table(keys) } else { self.used(id) });
        step.set("color", list(colors.collect::<Vec<_>>()));
        // With no buffer of the script's own, nothing is tested. Only `clamp` then needs a stand-in.
        let clamps = pipeline.depth.get("clamp").is_some_and(|it| it == "true");
        let (depth_buffer, format) = match pipeline.depth_buffer {
            Some(id) => (Some(id), self.buffers[id].format()?),
            None if clamps => (Some(self.default_attachment(tokens, "D32_SFLOAT", pipeline.size)?), String::new()),
            None => (None, String::new()),
        };
        if let Some(id) = depth_buffer {
            let mut keys = BTreeMap::from([
                ("texture", self.used(id)),
                ("compare", quoted("always")),
                ("write", "false".to_owned()),
            ]);
            let tests_depth = pipeline.tests_depth && format.contains("depth");
            keys.extend(pipeline.depth.clone().into_iter().filter(|(key, _)| tests_depth || *key == "clamp"));
            step.set("depth", table(keys));
        }
        if pipeline.tests_stencil && format.contains("stencil") {
            step.set("stencil", pipeline.stencil_table(tokens)?);
        }
        Ok(step)
    }

    fn array(&mut self, tokens: &mut Tokens, pipeline: &Pipeline) -> Imported<(String, Vec<String>)> {
        let topology = tokens.require("AS")?.word()?;
        let is_fan = topology == "TRIANGLE_FAN";
        if !is_fan && !["POINT_LIST", "LINE_LIST", "LINE_STRIP", "TRIANGLE_LIST", "TRIANGLE_STRIP"].contains(&topology)
        {
            return tokens.unknown(topology);
        }
        let mut keys = vec![("topology", spelt(if is_fan { "TRIANGLE_LIST" } else { topology }))];
        let (mut first, mut count, mut index) = (0, None, None);
        while let Some(word) = tokens.option() {
            match word {
                "INDEXED" if pipeline.index.is_some() => index = pipeline.index,
                "START_IDX" => first = tokens.parse()?,
                "COUNT" => count = Some(tokens.parse()?),
                "START_INSTANCE" => keys.push(("first_instance", tokens.parse::<u32>()?.to_string())),
                "INSTANCE_COUNT" => keys.push(("instances", tokens.parse::<u32>()?.to_string())),
                _ => return tokens.unknown(word),
            }
        }
        let by_vertex = pipeline
            .attributes
            .values()
            .find_map(|&(id, stride, _)| Some(self.buffers[id].bytes.len() / stride?.max(1)));
        let all =
            index.map(|id| self.buffers[id].bytes.len() / self.buffers[id].element.size).or(by_vertex).unwrap_or(0);
        let mut count = count.unwrap_or(all.saturating_sub(first));
        if is_fan {
            let fan = self.fan(tokens, index, count)?;
            (index, count) = (Some(fan), self.buffers[fan].bytes.len() / 4);
        } else if let Some(id) = index.filter(|&id| self.buffers[id].scalar().bytes == 1) {
            // wgpu has no 8-bit indices.
            index = Some(self.index_buffer(tokens, self.buffers[id].indices().collect())?);
        }
        keys.push(("vertices", count.to_string()));
        // In an indexed draw, Amber adds `START_IDX` to each index and skips none.
        keys.extend(
            (first > 0).then(|| (if index.is_some() { "base_vertex" } else { "first_vertex" }, first.to_string())),
        );
        keys.extend(index.map(|id| ("index", self.used(id))));
        pipeline.attributes.values().for_each(|it| self.buffers[it.0].is_used = true);
        Ok((table(keys), pipeline.attributes.values().map(|it| it.2.clone()).collect()))
    }

    /// The indices that draw a fan, which wgpu lacks, as a list. Each triangle keeps its provoking vertex.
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
    ) -> Imported<(String, Vec<String>)> {
        let (origin, size) =
            (tokens.require("POS")?.several::<f32, 2>()?, tokens.require("SIZE")?.several::<f32, 2>()?);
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
        let each_cell = (0..cells[1]).flat_map(|row| (0..cells[0]).map(move |column| [column, row]));
        let mut buffer = Buffer::of_format("", "R32G32_SFLOAT", tokens.line);
        buffer.store(
            each_cell
                .flat_map(|cell| {
                    corners.iter().flat_map(move |corner| [0, 1].map(|axis| (axis, cell[axis] + corner[axis])))
                })
                .map(|(axis, nth)| edge(axis, nth)),
        )?;
        let draw = table([
            ("vertices", (buffer.bytes.len() / 8).to_string()),
            ("topology", quoted(if is_grid { "triangle-list" } else { "triangle-strip" })),
        ]);
        let id = self.generated("corners", buffer, tokens)?;
        Ok((
            draw,
            vec![table([("location", "0".to_owned()), ("buffer", self.used(id)), ("format", quoted("float32x2"))])],
        ))
    }

    /// Makes a buffer an attachment of this size at `level`.
    pub(super) fn attach(&mut self, tokens: &Tokens, (id, level): (usize, u32), size: [u32; 2]) -> Imported<()> {
        let (buffer, size) = (&mut self.buffers[id], size.map(|side| side.checked_shl(level).unwrap_or(0)));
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

    fn colors(&mut self, tokens: &Tokens, pipeline: &Pipeline) -> Imported<Vec<Attachment>> {
        let mut attachments: Vec<(usize, u32)> = pipeline.colors.values().copied().collect();
        if let (true, Some(&id)) = (attachments.is_empty(), self.buffer_names.get("framebuffer")) {
            // A buffer of this name takes the place of the one that Amber would make.
            self.attach(tokens, (id, 0), pipeline.size)?;
            attachments.push((id, 0));
        } else if attachments.is_empty() {
            attachments.push((self.default_attachment(tokens, "B8G8R8A8_UNORM", pipeline.size)?, 0));
        } else if !pipeline.colors.keys().copied().eq(0..attachments.len() as u32) {
            return tokens.refuse("colour attachments with a gap in their locations");
        }
        let mut resolves = pipeline.resolves.iter();
        let keys = |(id, level): (usize, u32)| {
            let mut keys = vec![("texture", self.used(id))];
            keys.extend((level > 0).then(|| ("mip", level.to_string())));
            if self.buffers[id].samples > 1 {
                keys.extend(resolves.next().map(|&resolve| ("resolve", self.used(resolve))));
            }
            (id, keys)
        };
        Ok(attachments.into_iter().map(keys).collect())
    }

    pub(super) fn clear(&mut self, tokens: &mut Tokens) -> Imported<Step> {
        let pipeline = self.pipeline(tokens)?.clone();
        let mut colors = Vec::new();
        for (id, mut keys) in self.colors(tokens, &pipeline)? {
            let channels = channels(&self.buffers[id].format()?).into_iter().zip(pipeline.clear_color);
            let values: Vec<String> =
                channels.map(|(channel, value)| channel.nearest(f64::from(value) / 255.0)).collect();
            keys.push(("clear", if values.len() == 1 { values.concat() } else { list(values) }));
            colors.push(table(keys));
        }
        let mut step = Step::default().with("draw", quoted("nothing")).with("color", list(colors));
        if let Some(id) = pipeline.depth_buffer {
            let format = self.buffers[id].format()?;
            let values =
                [("depth", format!("{:?}", pipeline.clear_depth)), ("stencil", pipeline.clear_stencil.to_string())];
            step = step
                .with("depth", self.used(id))
                .with("clear", table(values.into_iter().filter(|(aspect, _)| format.contains(aspect))));
        }
        Ok(step)
    }
}
