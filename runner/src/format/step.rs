//! `[[step]]`, but for its draw, its expectations and its records.

use std::ops::Range;

use super::expectation::expectations;
use super::form::form;
use super::readers::{axes, double_bracketed};
use super::table::refuse_other_keys;
use super::{
    ByName, Draw, DrawPreset, DrawState, Expectation, Form, Keys, ListedRecord, OneOrMany, ShortOr, Target, True,
    Written, schema,
};
use crate::base::{At, Kind, Parsed, Value};
use crate::vocabulary::Format;
use crate::vocabulary::graphics::{FilterMode, TextureComponentSwizzle};

table! {
    #[derive(Default)]
    pub struct Step {
        /// Shown wherever the step's number is
        name: Option<At<String>> = step_name,
        /// The pass whose keys it has, unless it gives its own
        pass: Option<String>,
        action as flattened: Option<Action>,
        /// Which shader, where there is a choice
        shader: Option<At<String>>,
        /// Which entry point, where there is a choice
        entry: Option<At<String>>,
        state as flattened: DrawState,
        /// Resources by variable, or by "SET.BINDING"
        bind: ByName<OneOrMany<Bind>> = binds,
        /// Push constants, by member
        push: Option<Value>,
        /// A buffer whose first contents are the push constants
        push_buffer: Option<At<String>>,
        /// Overrides and specialization constants, by name or id
        constants: ByName<Value>,
        /// The size of a subgroup in both runs; a skip where it cannot be had
        subgroup_size: Option<At<u32>> = subgroup_size,
        /// Asserts only that the step neither crashes nor hangs
        completes: bool,
        /// What a resource, or a part such as "dst[2..4]", must hold
        expect: ByName<OneOrMany<Expectation>> = expectations,
        /// Faults that the checked run must find
        records as "record": Vec<ListedRecord> = double_bracketed("record as `[[step.record]]`"),
        written as flattened: Written,
    }
}

impl From<Action> for Step {
    fn from(action: Action) -> Self {
        Self { action: Some(action), ..Self::default() }
    }
}

one_of! {
    #[allow(clippy::large_enum_variant, reason = "a case has few steps")]
    pub enum Action {
        /// Workgroups along x, y and z
        dispatch => Dispatch(At<ShortOr<Workgroups, Indirect>>),
        /// A function, to be called once for each row of its arguments
        call => Call(At<String>),
        /// What is drawn
        draw => Draw(At<ShortOr<DrawPreset, Draw>>),
        /// Copies one resource to another
        copy => Copy(CopyEnds),
        /// Scales and converts texels from one place to another
        blit => Blit(Blit),
        /// Does nothing, and so only holds expectations
        idle => Idle(True),
    }
}

impl Action {
    pub fn dispatch(workgroups: Vec<u32>) -> Self {
        Self::Dispatch(ShortOr::Short(Workgroups(workgroups)).into())
    }

    pub fn draw(draw: Draw) -> Self {
        Self::Draw(ShortOr::Table(draw).into())
    }

    pub fn draw_preset(preset: DrawPreset) -> Self {
        Self::Draw(ShortOr::Short(preset).into())
    }
}

/// Along x, and perhaps y and z.
#[derive(Clone, Debug)]
pub struct Workgroups(pub Vec<u32>);

form!(Workgroups, schema: Vec::<u32>::schema(), read: |value| axes(value).map(Self), write: |counts| counts.0.write());

table! {
    pub struct Indirect {
        /// The buffer that holds the three counts
        buffer as "indirect": At<String>,
        /// In bytes
        offset: Option<u64>,
    }
}

table! {
    #[derive(Default)]
    pub struct CopyEnds {
        /// A buffer, a texture, or a part of a texture
        from: At<String>,
        /// Another of its size
        to: At<String>,
        /// Between two buffers, copies only so many bytes
        size: Option<At<u64>>,
        /// Where those start in `from`
        from_offset: Option<u64>,
        /// Where those start in `to`
        to_offset: Option<u64>,
        written as flattened: Written,
    }
}

table! {
    pub struct Blit {
        /// A texture, or a part of one
        from: Target,
        /// A texture, or a part of one
        to: Target,
        /// nearest by default
        filter: Option<FilterMode>,
    }
}

/// What one descriptor refers to.
#[derive(Clone, Debug)]
pub enum Bind {
    Whole(At<String>),
    Range(BufferRange),
    View(SampledView),
}

form!(Bind,
    schema: schema::either([String::schema(), BufferRange::schema(), SampledView::schema()]),
    read: |value| Self::read_any(value),
    write: |bound| match bound {
        Self::Whole(name) => name.write(),
        Self::Range(range) => range.write(),
        Self::View(view) => view.write(),
    },
);

impl Bind {
    fn read_any(value: &Value) -> Parsed<Self> {
        const CLASSES: [&str; 2] = ["buffer", "texture"];
        if !value.is_table() {
            return value.text().map(Self::Whole);
        }
        refuse_other_keys(value, &[BufferRange::names(), SampledView::names()].concat())?;
        let written = Written::read_from(value)?;
        written.at_most_one(&CLASSES)?;
        match CLASSES.map(|class| value.get(class).is_some()) {
            [true, _] => BufferRange::read(value).map(Self::Range),
            [_, true] => SampledView::read(value).map(Self::View),
            _ => Err(written.none_of(&CLASSES)),
        }
    }

    /// The resources that it names.
    pub fn names(&self) -> Vec<&str> {
        match self {
            Self::Whole(name) | Self::Range(BufferRange { buffer: name, .. }) => vec![&name.value],
            Self::View(SampledView { view, sampler, .. }) => {
                [&view.texture].into_iter().chain(sampler).map(|name| &*name.value).collect()
            }
        }
    }
}

table! {
    pub struct BufferRange {
        /// A buffer's name
        buffer: At<String>,
        /// In bytes
        offset: Option<u64>,
        /// In bytes
        size: Option<u64>,
        /// For a texel buffer
        format: Option<Format>,
    }
}

table! {
    #[derive(Default)]
    pub struct View {
        /// A texture's name
        texture: At<String>,
        /// One level, or the first and the one past the last
        mip: Option<Range<u32>>,
        /// One layer, or the first and the one past the last
        layer: Option<Range<u32>>,
        /// Another format to see its texels in
        format: Option<Format>,
    }
}

impl From<At<String>> for View {
    fn from(texture: At<String>) -> Self {
        Self { texture, ..Self::default() }
    }
}

table! {
    pub struct SampledView {
        view as flattened: View,
        /// For a combined image sampler
        sampler: Option<At<String>>,
        /// Four of r, g, b, a, 0 and 1: what the shader sees in each channel
        swizzle: Option<TextureComponentSwizzle>,
    }
}

const SWIZZLES: [(char, wgpu::ComponentSwizzle); 6] = {
    use wgpu::ComponentSwizzle::{A, B, G, One, R, Zero};
    [('r', R), ('g', G), ('b', B), ('a', A), ('0', Zero), ('1', One)]
};

form!(TextureComponentSwizzle,
    schema: String::schema(),
    read: |value| {
        let source = |letter| SWIZZLES.iter().find(|row| row.0 == letter).map(|row| row.1);
        match value.string()?.chars().map(source).collect::<Option<Vec<_>>>().as_deref() {
            Some(&[r, g, b, a]) => Ok(Self { r, g, b, a }),
            _ => Err(value.problem("`swizzle` is four of r, g, b, a, 0 and 1, such as \"bgr1\"")),
        }
    },
    write: |own| {
        let letter = |source| SWIZZLES.iter().find(|row| row.1 == source).map(|row| row.0);
        Kind::Text([own.r, own.g, own.b, own.a].into_iter().filter_map(letter).collect())
    },
);

form!(Range<u32>,
    schema: OneOrMany::<u32>::schema(),
    read: |value| {
        let levels = match value.is_list() {
            true => <[u32; 2]>::read(value).map(|[first, end]| first..end)?,
            false => u32::read(value).map(|level| level..level.saturating_add(1))?,
        };
        if levels.is_empty() { Err(value.problem("this range is empty; its end is excluded")) } else { Ok(levels) }
    },
    write: |levels| if levels.len() == 1 { levels.start.write() } else { [levels.start, levels.end].write() },
);

table! {
    /// Stands for a number, in `constants`.
    pub struct AdapterValue {
        /// Which of the adapter's values
        adapter: OfAdapter,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum OfAdapter {
    SubgroupSize,
}

fn step_name(value: &Value) -> Parsed<At<String>> {
    let name = value.text()?;
    match name.value.trim().is_empty() || name.value.contains('\n') {
        true => Err(value.problem("a step's name is one line of text")),
        false => Ok(name),
    }
}

fn subgroup_size(value: &Value) -> Parsed<At<u32>> {
    let size = value.integer(1..=128_u32)?;
    if size.is_power_of_two() {
        Ok(value.with(size))
    } else {
        Err(value.problem("a subgroup's size is a power of two"))
    }
}

fn binds(value: &Value) -> Parsed<ByName<OneOrMany<Bind>>> {
    let descriptors = |value: &Value| match value.one_or_many() {
        [] => Err(value.problem("an array needs at least one descriptor")),
        _ => OneOrMany::read(value),
    };
    let mut binds = Vec::new();
    for (variable, value) in value.entries()? {
        match &value.value {
            // Without quotes, TOML reads `bind.0.1` as a table within a table.
            Kind::Table(bindings) if variable.value.parse::<u32>().is_ok() && !bindings.is_empty() => {
                for (binding, value) in bindings {
                    binds.push((binding.with(format!("{}.{}", variable.value, binding.value)), descriptors(value)?));
                }
            }
            _ => binds.push((variable.clone(), descriptors(value)?)),
        }
    }
    Ok(binds)
}
