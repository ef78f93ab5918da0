//! Where a step writes a draw's counts or its indices, its other buffers cannot be cut to size. What the program's own run did
//! not fetch from them becomes zeros.

use ash::vk::DynamicState as Key;
use itertools::Itertools;
use shadecheck_layer::spool::{Draw, Range};

use super::buffers::Buffers;
use super::geometry::Arguments;
use super::span::Contents;
use super::states::States;
use crate::vocabulary::{Scalar, VulkanFormat};

impl Buffers {
    /// What `all` fetch from the draw's vertex and index buffers. `after` is the end of its span.
    pub fn fetched(&self, draw: &Draw, all: &[Arguments], after: &Contents) -> Result<Vec<Range>, String> {
        let read = |range: &Range| match self.is_shared(range) {
            true => after.get(range).map(<[u8]>::to_vec).ok_or("which vertices it reaches is not known"),
            false => Ok(self.host.read(range)),
        };
        let mut fetched = Vec::new();
        for arguments in all {
            let words: Vec<u32> = match arguments {
                Arguments::Known(words) => words.clone(),
                Arguments::InBuffer(_, range) => bytemuck::pod_collect_to_vec(&read(range)?),
            };
            let [count, instances, first, first_instance] = [0, 1, 2, words.len() - 1].map(|nth| u64::from(words[nth]));
            let vertices = match draw.indices {
                None => first..first + count,
                Some((range, width)) => {
                    let (scalar, width) =
                        (Scalar::integer(width as usize, false).unwrap_or(Scalar::U32), u64::from(width));
                    let own = range.part(first * width, count * width);
                    let indices = read(&own)?.chunks_exact(scalar.size()).map(|it| scalar.read(it, 0)).collect_vec();
                    let numbers = indices.into_iter().filter(|&index| i128::from(index) != scalar.range().1);
                    let ends = numbers.map(|index| index.saturating_add_signed(words[3].cast_signed().into())).minmax();
                    fetched.push(own);
                    ends.into_option().map_or(0..0, |(least, most)| least..most + 1)
                }
            };
            fetched.extend(rows(draw, [vertices, first_instance..first_instance + instances]));
        }
        Ok(fetched)
    }

    /// The host's memory with nothing else in those buffers.
    pub fn only_fetched(&self, draw: &Draw, fetched: &[Range]) -> Contents {
        let mut contents = self.host.clone();
        for range in draw.fetched_from() {
            contents.get_mut(range).into_iter().for_each(|bytes| bytes.fill(0));
        }
        fetched.iter().for_each(|range| contents.write(range, &self.host.read(range)));
        contents
    }
}

/// What each attribute spans for these vertices and these instances.
fn rows(draw: &Draw, numbers: [std::ops::Range<u64>; 2]) -> Vec<Range> {
    let states = States::new(&draw.states);
    let span = |words: &[u32]| {
        let stride = u64::from(states.stride(words[1]));
        let own = Some(&numbers[usize::from(words[4] != 0)]).filter(|own| !own.is_empty())?;
        let size =
            (own.end - 1 - own.start) * stride + u64::from(VulkanFormat::numbered(words[2].cast_signed())?.bytes());
        Some(draw.vertex_buffers.get(&words[1])?.part(own.start * stride + u64::from(words[3]), size))
    };
    states.words(Key::VERTEX_INPUT_EXT, 0).chunks(6).filter_map(span).collect()
}
