//! What a draw takes from buffers without a shader: its counts, its indices and its vertices. Only what it reaches is kept.

use std::ops::Range as Interval;

use ash::vk::DynamicState as Key;
use itertools::Itertools;
use shadecheck_layer::spool::{Counts, Draw, Range};

use super::draft::Draft;
use super::prepared::Prepared;
use super::states::{States, lacks};
use crate::format::{self, Attribute, Indirect, ShortOr, Workgroups};
use crate::vocabulary::graphics::VertexStepMode;
use crate::vocabulary::{AttributeFormat, Encoding, Scalar, Stage, VulkanFormat};

pub(super) enum Arguments {
    Known(Vec<u32>),
    /// An earlier step writes them, to this range.
    InBuffer(Indirect, Range),
}

/// The vertices and the instances that a draw reaches, and how many before them the case leaves out.
#[derive(Clone)]
struct Reach {
    numbers: Interval<u64>,
    dropped: u64,
}

impl Draft {
    /// Those of each draw or dispatch that `counts` stand for. Each has so many `words`.
    pub fn arguments(&mut self, step: &Prepared, counts: &Counts, words: u64) -> Result<Vec<Arguments>, String> {
        let (range, stride, most, count) = match counts {
            Counts::Direct(own) => return Ok(vec![Arguments::Known(own.clone())]),
            Counts::Indirect { range, stride, most, count } => (range, u64::from(*stride), *most, count),
        };
        let most = match count {
            None => most,
            Some(word) => {
                let contents = if self.buffers.is_shared(word) { &step.span.after } else { &self.buffers.host };
                let bytes = contents.get(&word.part(0, 4)).ok_or("its number of draws is not known")?;
                most.min(Scalar::U32.read(bytes, 0) as u32)
            }
        };
        let of_one = |nth: u64| {
            let own = range.part(nth * stride, 4 * words);
            match self.buffers.place(&own, &mut self.made) {
                Some((buffer, offset)) => {
                    Arguments::InBuffer(Indirect { buffer, offset: (offset > 0).then_some(offset) }, own)
                }
                None => Arguments::Known(bytemuck::pod_collect_to_vec(&self.buffers.host.read(&own))),
            }
        };
        Ok((0..most.into()).map(of_one).collect())
    }

    /// The `draw` and the `attributes` of a step.
    pub fn geometry(
        &mut self,
        step: &Prepared,
        draw: &Draw,
        arguments: Arguments,
    ) -> Result<(format::Draw, Vec<Attribute>), String> {
        let (states, mut table) = (States::new(&draw.states), format::Draw::default());
        let Some(vertex) = step.stage(Stage::Vertex) else {
            return Ok((format::Draw { mesh: Some(workgroups(arguments).into()), ..table }, Vec::new()));
        };
        let topology = states.topology()?;
        table.topology = Some(topology).filter(|&own| own != Default::default());
        table.patch_vertices =
            step.stage(Stage::TessellationControl).map(|_| states.word(Key::PATCH_CONTROL_POINTS_EXT));
        let may_renumber = !vertex.module.reads_vertex_numbers;
        let reaches = match arguments {
            Arguments::InBuffer(Indirect { buffer, offset }, _) => {
                (table.indirect, table.offset) = (Some(buffer), offset);
                if let Some((range, width)) = draw.indices {
                    let (name, first, _) = self.indices(&range, width);
                    if first != 0 {
                        return lacks("an indirect draw from the middle of written indices");
                    }
                    table.index = Some(name);
                }
                [None, None]
            }
            Arguments::Known(words) => {
                let restarts = states.is_on(Key::PRIMITIVE_RESTART_ENABLE);
                let vertices =
                    self.count_vertices(draw, &words, (restarts, topology.is_strip(), may_renumber), &mut table)?;
                let (count, first) = (words[1], words[words.len() - 1]);
                let instances = Reach::new(first.into()..u64::from(first) + u64::from(count), may_renumber);
                table.instances = Some(count).filter(|&count| count != 1);
                table.first_instance = Some(first - instances.dropped as u32).filter(|&first| first > 0);
                [vertices, Some(instances)]
            }
        };
        let is_read = |words: &&[u32]| vertex.kernel.interface.inputs.iter().any(|input| input.location == words[0]);
        let by_binding =
            states.words(Key::VERTEX_INPUT_EXT, 0).chunks(6).filter(is_read).into_group_map_by(|words| words[1]);
        let mut attributes = Vec::new();
        for (binding, own) in by_binding.into_iter().sorted() {
            let range = draw.vertex_buffers.get(&binding).ok_or("a vertex buffer is null or sparse")?;
            attributes.extend(self.attributes(&own, range, states.stride(binding), &reaches)?);
        }
        attributes.sort_by_key(|attribute| attribute.location.value);
        Ok((table, attributes))
    }

    /// The buffer, where in it they start, and the indices unless a step writes them.
    fn indices(&mut self, range: &Range, width: u32) -> (crate::base::At<String>, u32, Option<Vec<u32>>) {
        if let Some((name, offset)) = self.buffers.place(range, &mut self.made) {
            return (name, offset as u32 / width, None);
        }
        let (own, bytes) =
            (Scalar::integer(width as usize, false).unwrap_or(Scalar::U32), self.buffers.host.read(range));
        let widened = |at| {
            Some(own.read(&bytes, at) as u32).filter(|&index| i128::from(index) != own.range().1).unwrap_or(u32::MAX)
        };
        let values = (0..bytes.len() / own.size()).map(|nth| widened(nth * own.size())).collect_vec();
        let scalar = if width == 4 { Scalar::U32 } else { Scalar::U16 };
        let stored = values.iter().flat_map(|index| index.to_le_bytes().into_iter().take(scalar.size())).collect_vec();
        (self.buffers.constant("indices", scalar, &stored, &mut self.made), 0, Some(values))
    }

    /// Fills in all of `table` that is about vertices. Gives those that are reached, if that is known.
    fn count_vertices(
        &mut self,
        draw: &Draw,
        words: &[u32],
        (restarts, is_strip, may_renumber): (bool, bool, bool),
        table: &mut format::Draw,
    ) -> Result<Option<Reach>, String> {
        let (count, first) = (words[0], words[2]);
        table.vertices = Some(count);
        let Some((range, width)) = draw.indices else {
            let reach = Reach::new(first.into()..u64::from(first) + u64::from(count), may_renumber);
            table.first_vertex = Some(first - reach.dropped as u32).filter(|&first| first > 0);
            return Ok(Some(reach));
        };
        let [start, size] = [first, count].map(|indices| u64::from(indices) * u64::from(width));
        let (name, first, values) = self.indices(&range.part(start, size), width);
        if values.as_ref().is_some_and(|all| all.contains(&u32::MAX)) && !(restarts && is_strip) {
            return lacks("an index of all ones, unless it restarts a strip");
        }
        let base = i64::from(words[3].cast_signed());
        let ends = values.map(|all| all.into_iter().filter(|&index| index != u32::MAX).minmax().into_option());
        let number = |index: u32| (i64::from(index) + base).max(0) as u64;
        let reach = ends
            .map(|ends| Reach::new(ends.map_or(0..0, |(least, most)| number(least)..number(most) + 1), may_renumber));
        let base = base - reach.as_ref().map_or(0, |reach| reach.dropped.cast_signed());
        (table.index, table.first_vertex) = (Some(name), (first > 0).then_some(first));
        table.base_vertex = (base != 0).then(|| (base as i32).into());
        Ok(reach)
    }

    /// Those of one binding. Each has its location, binding, format, offset, rate and divisor.
    fn attributes(
        &mut self,
        all: &[&[u32]],
        range: &Range,
        stride: u32,
        reaches: &[Option<Reach>; 2],
    ) -> Result<Vec<Attribute>, String> {
        let is_by_instance = all[0][4] != 0;
        if is_by_instance && all[0][5] != 1 {
            return lacks("an attribute with a divisor");
        }
        let format = |words: &&[u32]| {
            VulkanFormat::numbered(words[2].cast_signed()).ok_or("a case cannot have an attribute's format")
        };
        let formats: Vec<&VulkanFormat> = all.iter().map(format).try_collect()?;
        let row =
            all.iter().zip(&formats).map(|(words, format)| u64::from(words[3] + format.bytes())).max().unwrap_or(0);
        let is_of_floats = formats.iter().all(|it| it.encoding == Encoding::Float && it.channel_bits() == Some(32));
        let reach = &reaches[usize::from(is_by_instance)];
        let [dropped, start, last] = reach
            .as_ref()
            .map_or([0; 3], |it| [it.dropped, it.numbers.start, it.numbers.end.max(it.numbers.start + 1) - 1])
            .map(|it| it * u64::from(stride));
        let is_empty = reach.as_ref().is_some_and(|it| it.numbers.is_empty());
        let end = if reach.is_some() { last + row } else { range.size };
        let (buffer, first) = self.buffers.place(&range.part(dropped, u64::MAX), &mut self.made).unwrap_or_else(|| {
            let mut bytes = vec![0; (start - dropped) as usize];
            bytes.extend(self.buffers.host.read(&range.part(start, if is_empty { 0 } else { end - start })));
            bytes.resize((end - dropped).next_multiple_of(4) as usize, 0);
            let scalar = if is_of_floats { Scalar::F32 } else { Scalar::U8 };
            let name = if is_by_instance { "instances" } else { "vertices" };
            (self.buffers.constant(name, scalar, &bytes, &mut self.made), 0)
        });
        let attribute = |(words, format): (&&[u32], &'static VulkanFormat)| Attribute {
            location: words[0].into(),
            buffer: buffer.clone(),
            format: AttributeFormat::named(&format.vertex_name()).unwrap_or(AttributeFormat::Vulkan(format)),
            offset: Some(first as u32 + words[3]).filter(|&offset| offset > 0),
            stride: Some(stride),
            step: is_by_instance.then_some(VertexStepMode::Instance),
        };
        Ok(all.iter().zip(formats).map(attribute).collect())
    }
}

impl Reach {
    fn new(numbers: Interval<u64>, may_renumber: bool) -> Self {
        Self { dropped: if may_renumber { numbers.start } else { 0 }, numbers }
    }
}

pub(super) fn workgroups(arguments: Arguments) -> ShortOr<Workgroups, Indirect> {
    match arguments {
        Arguments::Known(counts) => ShortOr::Short(Workgroups(counts)),
        Arguments::InBuffer(indirect, _) => ShortOr::Table(indirect),
    }
}
