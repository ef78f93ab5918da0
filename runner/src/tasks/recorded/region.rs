//! Memory that shaders may write, together with all that overlaps it.

use itertools::Itertools;
use shadecheck_layer::spool::Range;

use super::buffer_uses::{Form, Use, form_of};
use super::prepared::Prepared;
use crate::base::At;
use crate::data::Layout;
use crate::vocabulary::Scalar;

/// Shared memory that becomes one buffer.
pub(super) struct Region {
    pub whole: Range,
    pub form: Form,
    pub uses: usize,
    /// As the case has left it so far, as far as that is known.
    pub bytes: Vec<u8>,
    /// That of its latest buffer. It gets another where the program changed it between two spans.
    pub name: Option<At<String>>,
    pub wanted_name: String,
}

impl Region {
    /// `uses` come in order, each with the position of its step. `padding` goes before them.
    pub fn new(used: Range, padding: u64, uses: &[&(usize, Use)], steps: &[Prepared]) -> Self {
        let whole = Range { start: used.start - padding, size: used.size + padding, ..used };
        let form = form_of(&uses.iter().map(|(_, it)| it).collect_vec(), whole.size as usize);
        let wanted_name = uses.iter().find(|(_, it)| it.is_written).unwrap_or(&uses[0]).1.name.clone();
        let mut region =
            Self { whole, form, uses: uses.len(), bytes: vec![0; whole.size as usize], name: None, wanted_name };
        // Each byte starts as the first span to reach it found it.
        uses.iter().rev().for_each(|(nth, it)| _ = region.set(&it.range, &steps[*nth].span.before.read(&it.range)));
        region
    }

    /// The runs of words in `range` that are not as in `bytes`. Many become one.
    pub fn differences(&self, range: &Range, bytes: &[u8]) -> Vec<Range> {
        const MAX_RUNS: usize = 64;
        let own = self.bytes[(range.start - self.whole.start) as usize..].chunks(4);
        let words = (0..)
            .zip(own.zip(bytes.chunks_exact(4)))
            .filter(|(_, (own, new))| own != new)
            .map(|(nth, _)| 4 * nth)
            .collect_vec();
        let is_scattered = words.chunk_by(|a, b| a + 4 == *b).count() > MAX_RUNS;
        words
            .chunk_by(|a, b| is_scattered || a + 4 == *b)
            .map(|run| range.part(run[0], run[run.len() - 1] + 4 - run[0]))
            .collect()
    }

    /// Whether that changed it.
    pub fn set(&mut self, range: &Range, bytes: &[u8]) -> bool {
        let own = &mut self.bytes[(range.start - self.whole.start) as usize..][..bytes.len()];
        let differs = own != bytes;
        own.copy_from_slice(bytes);
        differs
    }

    /// The target for `range`, its layout, and the `type` that it needs. `scalar` is what the shader has there.
    pub fn target(&self, range: &Range, scalar: Scalar) -> (String, Layout, Option<Scalar>) {
        let name = self.name.clone().unwrap_or_default().value;
        let [offset, size] = [range.start - self.whole.start, range.size].map(|bytes| bytes as usize);
        let own = match &self.form {
            Form::AsDeclared(layout) => return (name, layout.clone(), None),
            Form::Packed(own) => *own,
        };
        let scalar = if offset.is_multiple_of(scalar.size()) { scalar } else { Scalar::U8 };
        let [first, end] = [offset, offset + size].map(|bytes| bytes / scalar.size());
        let target = if size == self.bytes.len() { name } else { format!("{name}[{first}..{end}]") };
        (target, Layout::packed(scalar).fitted_to(size), (scalar != own).then_some(scalar))
    }
}
