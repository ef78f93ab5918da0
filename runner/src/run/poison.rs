//! The pattern that memory holds until it is given contents: where it is, and what else it could be.

use std::ops::Range;

use crate::base::{Failure, Stop};
use crate::data::{Expected, Poison};
use crate::gpu::Memory;
use crate::plan::{BufferId, Plan, Storage, Texture, TextureId, View};

/// The first contents of one resource, with the poison inverted.
pub(super) enum Inverted {
    Buffer(BufferId, Vec<u8>),
    Texture(TextureId, Box<Texture>),
    /// Those of every step.
    PushConstants,
}

/// Memory that a case may leave without contents.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum PoisonSource {
    Buffer(BufferId),
    Level(TextureId, u32),
    PushConstants,
}

impl PoisonSource {
    pub fn of(view: &View) -> Self {
        match &view.storage {
            Storage::Buffer { buffer, .. } => Self::Buffer(*buffer),
            Storage::Texture(region) => Self::Level(region.texture, region.level),
        }
    }

    /// A depth of 1 is a default that a shader may rightly read, so only colour textures count.
    pub fn all(plan: &Plan) -> impl Iterator<Item = Self> {
        let buffers = (0..plan.resources.buffers.len()).map(|id| Self::Buffer(BufferId(id)));
        let textures = plan.resources.textures.iter().enumerate().filter(|(_, it)| it.form.format.has_color_aspect());
        let levels = textures.flat_map(|(id, it)| (0..it.mips).map(move |level| Self::Level(TextureId(id), level)));
        buffers.chain(levels).chain([Self::PushConstants])
    }

    /// Absent if the case gives all of its contents.
    pub fn inverted(self, plan: &Plan) -> Result<Option<Inverted>, Stop> {
        Ok(match self {
            Self::Buffer(id) => {
                let bytes = plan.resources.buffers[id.0].with_poison_inverted(&plan.case.buffers[id.0])?;
                bytes.map(|bytes| Inverted::Buffer(id, bytes))
            }
            Self::Level(id, level) => {
                let texture = plan.resources.textures[id.0].with_poison_inverted(&plan.case.textures[id.0], level);
                texture.map(|texture| Inverted::Texture(id, Box::new(texture)))
            }
            Self::PushConstants => {
                plan.steps.iter().any(|step| step.push.inverted.is_some()).then_some(Inverted::PushConstants)
            }
        })
    }

    pub fn describe(self, plan: &Plan) -> String {
        match self {
            Self::Buffer(id) => format!("a part of `{}` that has no contents", plan.resources.buffers[id.0].name),
            Self::Level(id, level) => {
                let Texture { name, mips, .. } = &plan.resources.textures[id.0];
                let level = if *mips > 1 { format!(".mip{level}") } else { String::new() };
                format!("a part of `{name}{level}` that has no contents")
            }
            Self::PushConstants => "a push constant that was left out".to_owned(),
        }
    }
}

/// What a target holds where its resource has no contents.
enum Pattern {
    /// `offset` is the target's in its buffer.
    Bytes { poison: Poison, offset: usize },
    /// A narrow format has several such texels.
    Texels { texels: Vec<u8>, size: usize },
}

impl Pattern {
    fn new(view: &View, poison: Poison) -> Self {
        let form = match &view.storage {
            &Storage::Buffer { offset, .. } => return Self::Bytes { poison, offset },
            Storage::Texture(region) => region.form,
        };
        let is_usual = poison == Poison::Usual;
        let texels = match form.format {
            format if format.has_color_aspect() => form.to_written(poison.bytes(4 * form.stored_size())),
            format if format.has_depth_aspect() => f32::from(u8::from(is_usual)).to_le_bytes().to_vec(),
            _ => vec![if is_usual { 0 } else { u8::MAX }],
        };
        Self::Texels { texels, size: form.size() }
    }

    /// Whether `value`, which is at `at` in the target, equals it.
    fn matches(&self, value: &[u8], at: usize) -> bool {
        match self {
            Self::Bytes { poison, offset } => poison.fills(value, offset + at),
            Self::Texels { texels, size } => texels.chunks(*size).any(|texel| texel[at % size..].starts_with(value)),
        }
    }

    /// Whether a whole word, or a whole texel of at least that size, around `value` equals it. Less is often chance.
    fn surrounds(&self, piece: &Piece, value: &Range<usize>) -> bool {
        let around = match self {
            Self::Bytes { offset, .. } => {
                value.start.saturating_sub((offset + value.start) % 4)
                    ..(offset + value.end).next_multiple_of(4) - offset
            }
            Self::Texels { size: ..4, .. } => return false,
            Self::Texels { size, .. } => value.start / size * size..value.end.next_multiple_of(*size),
        };
        let around = around.start.max(piece.range.start)..around.end.min(piece.range.end);
        self.matches(piece.get(&around), around.start)
    }
}

/// Some of a target's bytes.
struct Piece {
    range: Range<usize>,
    bytes: Vec<u8>,
}

impl Piece {
    fn read(view: &View, range: Range<usize>, memory: &Memory) -> Result<Self, Failure> {
        Ok(Self { bytes: memory.read_part(view, &range)?, range })
    }

    fn get(&self, range: &Range<usize>) -> &[u8] {
        &self.bytes[range.start - self.range.start..range.end - self.range.start]
    }
}

/// The ranges in which a target is read, so that a large buffer is never in memory once more. None cuts a word.
pub(super) fn pieces(view: &View) -> Vec<Range<usize>> {
    let extent = view.layout.extent();
    let Storage::Buffer { offset, .. } = view.storage else { return std::iter::once(0..extent).collect() };
    let starts = (0..extent + offset % 4).step_by(Expected::PIECE_BYTES);
    starts.map(|at| at.saturating_sub(offset % 4)..extent.min(at + Expected::PIECE_BYTES - offset % 4)).collect()
}

/// Visits the bytes of each scalar in `window`.
fn for_each_value(view: &View, window: &Range<usize>, visit: &mut impl FnMut(Range<usize>)) {
    view.layout.for_each_run(0, 0, window, &mut |run| {
        run.bytes.step_by(run.scalar.size()).for_each(|at| visit(at..at + run.scalar.size()));
    });
}

fn extend(ranges: &mut Vec<(Range<usize>, bool)>, next: Range<usize>, is_beyond_chance: bool) {
    match ranges.last_mut() {
        Some((last, its)) if last.end == next.start && *its == is_beyond_chance => last.end = next.end,
        _ => ranges.push((next, is_beyond_chance)),
    }
}

/// How hard to look. Each value that equals the poison by chance costs a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Search {
    /// Only for a target of which nothing is written.
    WholeTarget,
    /// For whole words and texels, which is enough to word a failure.
    Words,
    EveryValue,
}

/// The values of a target that equal the poison.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Suspects {
    /// Each beside whether the poison fills whole words or texels there.
    pub ranges: Vec<(Range<usize>, bool)>,
    /// Whether any is more than chance would give, so that it may come from another resource.
    pub is_beyond_chance: bool,
}

impl Suspects {
    pub fn of(view: &View, memory: &Memory, search: Search) -> Result<Self, Failure> {
        let pattern = Pattern::new(view, Poison::Usual);
        // A depth of 1 or a stencil of 0 is a default, and only a target with nothing else in it counts as blank.
        let depth_form = view.region().map(|region| region.form).filter(|form| !form.format.has_color_aspect());
        // A header may have been given a value.
        let header = view.layout.trailing_array().map_or(0, |(start, _)| start);
        let mut found = Self::default();
        let mut is_all = true;
        for range in pieces(view) {
            let piece = Piece::read(view, range, memory)?;
            if depth_form.is_some_and(|form| form.only_texel(&piece.bytes).is_none_or(|it| !pattern.matches(it, 0))) {
                return Ok(Self::default());
            }
            for_each_value(view, &piece.range, &mut |value| {
                if !pattern.matches(piece.get(&value), value.start) {
                    return is_all &= value.start < header;
                }
                let is_beyond_chance = pattern.surrounds(&piece, &value);
                found.is_beyond_chance |= is_beyond_chance;
                if is_beyond_chance || search != Search::Words {
                    extend(&mut found.ranges, value, is_beyond_chance);
                }
            });
            if search == Search::WholeTarget && !is_all {
                return Ok(Self::default());
            }
        }
        found.is_beyond_chance = (found.is_beyond_chance || is_all) && depth_form.is_none();
        Ok(found)
    }

    /// Removes those that have changed in `probed`, and gives them.
    pub fn take_changed(&mut self, view: &View, probed: &Memory) -> Result<Vec<(Range<usize>, bool)>, Failure> {
        let [usual, inverted] = [Poison::Usual, Poison::Inverted].map(|poison| Pattern::new(view, poison));
        let (mut changed, mut kept) = (Vec::new(), Vec::new());
        for range in pieces(view) {
            let piece = Piece::read(view, range.clone(), probed)?;
            for &(ref suspect, is_beyond_chance) in
                self.ranges.iter().filter(|(it, _)| it.start < range.end && range.start < it.end)
            {
                for_each_value(view, &(suspect.start.max(range.start)..suspect.end.min(range.end)), &mut |value| {
                    let is = |pattern: &Pattern| pattern.matches(piece.get(&value), value.start);
                    // A byte or two may also differ because invocations wrote in another order.
                    let follows_poison = !is(&usual) && (is_beyond_chance || is(&inverted));
                    extend(if follows_poison { &mut changed } else { &mut kept }, value, is_beyond_chance);
                });
            }
        }
        self.ranges = kept;
        Ok(changed)
    }
}
