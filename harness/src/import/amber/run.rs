//! `RUN` and `CLEAR` as steps.

use std::collections::BTreeMap;

use super::Script;
use super::buffer::Buffer;
use super::channels::channels;
use super::pipeline::Pipeline;
use super::shader::spelt;
use super::tokens::{Number, Tokens};
use crate::import::Imported;
use crate::import::draft::{Step, key, list, quoted, table};

const MAX_GRID_CELLS: u64 = 1 << 16;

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
        // Vulkan's Y points down.
        let mut step = Step::default().with("draw", draw).with("attributes", list(attributes)).with("flip_y", "true");
        pipeline.state.iter().for_each(|(key, value)| step.set(*key, value));
        let colors = self
            .colors(tokens, pipeline)?
            .into_iter()
            .map(|(id, keys)| if keys.len() > 1 { table(keys) } else { self.used(id) });
        step.set("color", list(colors.collect::<Vec<_>>()));
        if let Some(id) = self.depth_buffer(tokens, pipeline)? {
            let mut keys = BTreeMap::from([
                ("texture", self.used(id)),
                ("compare", quoted("always")),
                ("write", "false".to_owned()),
            ]);
            keys.extend(pipeline.depth.clone().into_iter().filter(|(key, _)| pipeline.tests_depth || *key == "clamp"));
            step.set("depth", table(keys));
        }
        if pipeline.tests_stencil {
            let [front, mut back] = pipeline.stencil.clone();
            let shared: Vec<_> = back.extract_if(.., |key, _| key.ends_with("mask") || *key == "reference").collect();
            if shared.iter().any(|(key, value)| front.get(key) != Some(value)) {
                return tokens.refuse("the two faces have different stencil masks or references");
            }
            step.set("stencil", table(front.into_iter().chain([("back", table(back))])));
        }
        Ok(step)
    }

    fn array(&mut self, tokens: &mut Tokens, pipeline: &Pipeline) -> Imported<(String, Vec<String>)> {
        let topology = tokens.require("AS")?.word()?;
        if !["POINT_LIST", "LINE_LIST", "LINE_STRIP", "TRIANGLE_LIST", "TRIANGLE_STRIP"].contains(&topology) {
            return tokens.unknown(topology);
        }
        let (mut keys, mut first, mut count, mut index) = (vec![("topology", spelt(topology))], 0, None, None);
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
        keys.push(("vertices", count.unwrap_or(all.saturating_sub(first)).to_string()));
        keys.extend(
            (first > 0)
                .then(|| ("first_vertex", first.to_string()))
                .into_iter()
                .chain(index.map(|id| ("index", self.used(id)))),
        );
        pipeline.attributes.values().for_each(|it| self.buffers[it.0].is_used = true);
        Ok((table(keys), pipeline.attributes.values().map(|it| it.2.clone()).collect()))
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
        let id = self
            .buffers
            .iter()
            .position(|known| known.name.starts_with("corners-line") && known.bytes == buffer.bytes)
            .unwrap_or_else(|| {
                self.buffers.push(Buffer { name: format!("corners-line{}", tokens.line), ..buffer });
                self.buffers.len() - 1
            });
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

    #[allow(clippy::type_complexity)]
    fn colors(&mut self, tokens: &Tokens, pipeline: &Pipeline) -> Imported<Vec<(usize, Vec<(&'static str, String)>)>> {
        let mut attachments: Vec<(usize, u32)> = pipeline.colors.values().copied().collect();
        if attachments.is_empty() {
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

    fn depth_buffer(&mut self, tokens: &Tokens, pipeline: &Pipeline) -> Imported<Option<usize>> {
        match pipeline.depth_buffer {
            None if pipeline.tests_depth || pipeline.tests_stencil => {
                self.default_attachment(tokens, "D32_SFLOAT_S8_UINT", pipeline.size).map(Some)
            }
            own => Ok(own),
        }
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
        if let Some(id) = self.depth_buffer(tokens, &pipeline)? {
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
