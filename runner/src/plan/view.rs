//! The part of a resource that a target names.

use super::names::Class;
use super::{BufferId, ResourceId, Resources, TextureId};
use crate::base::{Named, Parsed, Problem, Span};
use crate::case::Case;
use crate::data::{Expected, Layout, Sequence, Shape, TexelForm};
use crate::format::{Axis, Part, Target};
use crate::vocabulary::Scalar;
use crate::vocabulary::graphics::{TextureFormat, spelling};

#[derive(Clone)]
pub(crate) struct View {
    pub storage: Storage,
    /// As a case writes its values.
    pub layout: Layout,
    /// What the paths of its values start with.
    pub name: String,
    /// The position of its first scalar in the array of which it is a range or an element.
    pub first_scalar: u64,
    /// Whether a `type` replaces its own.
    is_retyped: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Storage {
    Buffer { buffer: BufferId, offset: usize },
    Texture(Region),
}

/// A box of texels. They are read back side by side, whatever lies between them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Region {
    pub texture: TextureId,
    pub level: u32,
    /// That of `stencil8` for the stencil of a texture that also has depth.
    pub form: TexelForm,
    pub origin: [u32; 3],
    pub size: [u32; 3],
    /// With every axis, so that each value's path has all its coordinates.
    pub grid: Layout,
}

impl View {
    pub fn of(case: &Case, target: &Target, scalar: Option<Scalar>, resources: &Resources) -> Parsed<Self> {
        let view = match Class::Texture.position(case, &target.resource.value) {
            Some(id) => Self::of_texture(TextureId(id), target, scalar, resources)?,
            None if Class::of(case, &target.resource.value).is_none() && !case.textures.is_empty() => {
                let known = [Class::Buffer, Class::Texture]
                    .into_iter()
                    .flat_map(|class| class.names(case))
                    .map(|name| &name.value);
                return Err(Problem::unknown(&target.text.span, "buffer or texture", &target.resource.value, known));
            }
            None => Self::of_buffer(BufferId::named(case, &target.resource)?, target, scalar, resources)?,
        };
        if view.layout.scalar_count() == 0 {
            return Err(target.text.problem("this target is empty, so nothing would be compared"));
        }
        Ok(view)
    }

    fn of_buffer(id: BufferId, target: &Target, scalar: Option<Scalar>, resources: &Resources) -> Parsed<Self> {
        let buffer = &resources.buffers[id.0];
        let layout =
            scalar.map_or_else(|| buffer.layout.clone(), |scalar| Layout::packed(scalar).fitted_to(buffer.bytes.len()));
        if scalar.is_some() && target.parts.is_empty() && layout.size() < buffer.layout.extent() {
            return Err(target
                .text
                .problem(format!("its {} bytes are not a whole number of this `type`", buffer.bytes.len())));
        }
        let mut walk = Walk { offset: 0, layout, name: buffer.name.clone(), first_scalar: 0, span: &target.text.span };
        for part in &target.parts {
            match part {
                Part::Member(name) => walk.enter_member(name)?,
                Part::Brackets(axes) => axes.iter().try_for_each(|&axis| walk.enter_axis(axis))?,
            }
        }
        Ok(Self {
            storage: Storage::Buffer { buffer: id, offset: walk.offset },
            layout: walk.layout,
            name: walk.name,
            first_scalar: walk.first_scalar,
            is_retyped: scalar.is_some(),
        })
    }

    pub fn of_whole(id: BufferId, resources: &Resources) -> Self {
        let buffer = &resources.buffers[id.0];
        let storage = Storage::Buffer { buffer: id, offset: 0 };
        Self { storage, layout: buffer.layout.clone(), name: buffer.name.clone(), first_scalar: 0, is_retyped: false }
    }

    /// All of one level, in the texture's own form or in that of its stencil.
    pub fn of_level(id: TextureId, level: u32, form: TexelForm, resources: &Resources) -> Self {
        let texture = &resources.textures[id.0];
        let size = texture.level_size(level);
        let grid = form.grid(size.into_iter().take(texture.axes).map(|side| (0, side)));
        let mip = if level > 0 { format!(".mip{level}") } else { String::new() };
        let name = format!("{}{mip}{}", texture.name, if form == texture.form { "" } else { ".stencil" });
        let region = Region { texture: id, level, form, origin: [0; 3], size, grid: grid.clone() };
        Self { storage: Storage::Texture(region), layout: grid, name, first_scalar: 0, is_retyped: false }
    }

    /// A reference rounded as a texture's own contents would be.
    pub fn rounded(&self, mut expected: Expected) -> Result<Expected, String> {
        if let Some(form) = self.region().map(|region| region.form).filter(|_| !self.is_retyped) {
            if form.format == TextureFormat::Rgb9e5Ufloat && !expected.compares_everything() {
                return Err("the channels of this format share an exponent, so none can be \"any\"".to_owned());
            }
            expected.bytes = form.to_written(form.to_stored(expected.bytes)?);
        }
        Ok(expected)
    }

    fn of_texture(id: TextureId, target: &Target, scalar: Option<Scalar>, resources: &Resources) -> Parsed<Self> {
        let texture = &resources.textures[id.0];
        let span = &target.text.span;
        let refuse = |message: &str| Err(target.text.problem(message));
        if texture.form.format.is_compressed() {
            return refuse(
                "a compressed texture cannot be compared; have a shader read it, and compare what that writes",
            );
        }
        let mut level = 0;
        let mut form = texture.form;
        let mut name = texture.name.clone();
        let mut axes = &[][..];
        for part in &target.parts {
            match part {
                Part::Brackets(given) if axes.is_empty() && given.len() <= texture.axes => axes = given,
                Part::Member(member) if axes.is_empty() => {
                    match member.strip_prefix("mip").and_then(|number| number.parse().ok()) {
                        Some(number) if number < texture.mips => level = number,
                        _ if member == "stencil" && form.format.has_stencil_aspect() => {
                            form = TexelForm::of(TextureFormat::Stencil8)
                        }
                        _ => {
                            let what = format!("{} with {} mips", spelling(form.format), texture.mips);
                            return refuse(&format!("`{name}` has no part `{member}`: it is {what}, from `mip0`"));
                        }
                    }
                    name = format!("{name}.{member}");
                }
                _ => {
                    let most = texture.axes;
                    return refuse(&format!("write a part of `{name}` with up to {most} axes, like `{name}[0..4, 2]`"));
                }
            }
        }
        let mut origin = [0; 3];
        let mut size = texture.level_size(level);
        for (at, &axis) in axes.iter().enumerate() {
            let (start, end) = bounds(axis, size[at].into(), &format!("`{name}` along {}", ["x", "y", "z"][at]), span)?;
            origin[at] = start as u32;
            size[at] = (end - start) as u32;
        }
        if scalar.is_some_and(|scalar| scalar.size() != form.scalar.size()) {
            let own = form.scalar.name();
            return refuse(&format!("a `type` for this texture must be as wide as its channels, which are {own}"));
        }
        let seen = TexelForm { scalar: scalar.unwrap_or(form.scalar), ..form };
        let ranges = || (0..texture.axes).map(|at| (at, (origin[at], size[at])));
        let layout = seen
            .grid(ranges().filter(|&(at, _)| !matches!(axes.get(at), Some(Axis::Index(_)))).map(|(_, range)| range));
        let region =
            Region { texture: id, level, form, origin, size, grid: seen.grid(ranges().map(|(_, range)| range)) };
        Ok(Self { storage: Storage::Texture(region), layout, name, first_scalar: 0, is_retyped: scalar.is_some() })
    }

    pub fn resource(&self) -> ResourceId {
        match &self.storage {
            Storage::Buffer { buffer, .. } => ResourceId::Buffer(buffer.0),
            Storage::Texture(region) => ResourceId::Texture(region.texture.0),
        }
    }

    pub fn region(&self) -> Option<&Region> {
        if let Storage::Texture(region) = &self.storage { Some(region) } else { None }
    }

    /// The layout that a comparison goes by, and where it starts.
    pub fn compared_layout(&self, unordered: bool) -> (usize, Layout) {
        let Some(region) = self.region() else {
            let (start, inner) = self.layout.unwrapped();
            return (start, inner.clone());
        };
        let texel = region.grid.within_axes();
        let flat = || Layout::sequence(Shape::Array, texel.clone(), region.grid.size() / texel.size(), texel.size());
        (0, if unordered { flat() } else { region.grid.clone() })
    }
}

fn bounds(axis: Axis, len: u64, what: &str, span: &Span) -> Parsed<(u64, u64)> {
    let (start, end) = match axis {
        Axis::Index(index) => (index, index.saturating_add(1)),
        Axis::Range { start, end } => (start, end.unwrap_or(len)),
    };
    if start >= end {
        return Err(Problem::new(span, "this range is empty, so nothing would be compared; its end is excluded"));
    }
    if end > len {
        return Err(Problem::new(span, format!("this reaches past the end of {what}, which has {len} elements")));
    }
    Ok((start, end))
}

/// A way into a buffer.
struct Walk<'a> {
    offset: usize,
    layout: Layout,
    name: String,
    first_scalar: u64,
    span: &'a Span,
}

impl Walk<'_> {
    fn enter_member(&mut self, name: &str) -> Parsed<()> {
        let (offset, layout) = match &self.layout {
            Layout::Struct { members, .. } => match (members.iter().find(|member| member.name == name), &members[..]) {
                (Some(member), _) => (member.offset, member.layout.clone()),
                (None, [only]) if !matches!(only.layout, Layout::Scalar(_)) => {
                    self.offset += only.offset;
                    self.layout = only.layout.clone();
                    return self.enter_member(name);
                }
                (None, _) => {
                    return Err(Problem::unknown(self.span, "member", name, members.iter().map(|member| &member.name)));
                }
            },
            Layout::Sequence(vector) if vector.shape == Shape::Vector => {
                let components = &["x", "y", "z", "w"][..vector.len.min(4)];
                let index = components.iter().position(|component| *component == name);
                (
                    index.ok_or_else(|| Problem::unknown(self.span, "component", name, components))? * vector.stride,
                    (*vector.element).clone(),
                )
            }
            _ => return Err(Problem::new(self.span, format!("`{}` has no members", self.name))),
        };
        self.offset += offset;
        self.layout = layout;
        self.first_scalar = 0;
        self.name = format!("{}.{name}", self.name);
        Ok(())
    }

    fn enter_axis(&mut self, axis: Axis) -> Parsed<()> {
        let not_a_list = || Problem::new(self.span, format!("`{}` is not a list", self.name));
        let (offset, sequence) = self.layout.main_sequence().ok_or_else(not_a_list)?;
        if sequence.shape == Shape::Range {
            return Err(Problem::new(self.span, "in a buffer, a range must be the last part of a target"));
        }
        let (start, end) = bounds(axis, sequence.len as u64, &format!("`{}`", self.name), self.span)?;
        let first = start as usize;
        let len = (end - start) as usize;
        self.offset += offset + first * sequence.stride;
        self.first_scalar += start * sequence.element.scalar_count() as u64;
        self.layout = match axis {
            Axis::Range { .. } => Layout::Sequence(Sequence { shape: Shape::Range, len, first, ..sequence.clone() }),
            Axis::Index(_) => {
                self.name = format!("{}[{first}]", self.name);
                (*sequence.element).clone()
            }
        };
        Ok(())
    }
}
