//! Geometries and scenes with their names resolved, and the primitives that a geometry comes to.

use super::names::Class;
use super::{Buffer, BufferId};
use crate::base::{At, Parsed};
use crate::case::{Case, GeometrySpec, NumbersSpec};
use crate::data::{Layout, Poison, Shape};
use crate::format::{self, ListOrBuffer};
use crate::vocabulary::Scalar;

const IDENTITY: [[f32; 4]; 3] = [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0]];

/// A scene's position in its case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SceneId(pub usize);

pub(crate) struct Scene {
    pub name: String,
    pub instances: Vec<Instance>,
}

pub(crate) struct Instance {
    /// Its position in the case.
    pub geometry: usize,
    pub transform: [[f32; 4]; 3],
    pub id: u32,
    pub mask: u8,
}

pub(crate) struct Geometry {
    pub name: At<String>,
    points: Numbers,
    index: Option<Numbers>,
    is_boxes: bool,
    pub is_opaque: bool,
}

/// What a device can be given. They have been checked, since a driver may crash on any mistake.
pub(crate) enum Primitives {
    Triangles { vertices: Vec<[f32; 3]>, index: Vec<u32> },
    Boxes(Vec<[[f32; 3]; 2]>),
}

enum Numbers {
    Listed(Vec<u32>),
    InBuffer {
        buffer: BufferId,
        name: String,
        /// Where the first element starts, the bytes from one to the next, and how many there are.
        elements: [usize; 3],
        /// Those that are taken of each.
        scalars: Vec<(usize, Scalar)>,
    },
}

impl SceneId {
    pub(super) fn named(case: &Case, name: &At<String>) -> Parsed<Self> {
        Class::Scene.find(case, name).map(Self)
    }
}

impl Scene {
    pub(super) fn new(case: &Case, name: &At<String>, instances: &[format::Instance]) -> Parsed<Self> {
        let names = || case.geometries.iter().map(|geometry| &geometry.name.value);
        let instances = instances.iter().map(|instance| {
            let name = &instance.geometry;
            let unknown = || name.unknown("geometry", names());
            Ok(Instance {
                geometry: names().position(|known| *known == name.value).ok_or_else(unknown)?,
                transform: instance.transform.unwrap_or(IDENTITY),
                id: instance.id.unwrap_or(0),
                mask: instance.mask.unwrap_or(u8::MAX),
            })
        });
        Ok(Self { name: name.value.clone(), instances: instances.collect::<Parsed<_>>()? })
    }
}

impl Geometry {
    pub(super) fn new(case: &Case, spec: &GeometrySpec, buffers: &[Buffer]) -> Parsed<Self> {
        let floats = if spec.is_boxes { 6 } else { 3 };
        let integers = [Scalar::U32, Scalar::I32, Scalar::U16];
        let geometry = Self {
            name: spec.name.clone(),
            points: Numbers::new(case, &spec.points, buffers, (floats, &[Scalar::F32]))?,
            index: spec.index.as_ref().map(|index| Numbers::new(case, index, buffers, (3, &integers))).transpose()?,
            is_boxes: spec.is_boxes,
            is_opaque: spec.is_opaque,
        };
        if geometry.buffers().next().is_none() {
            geometry.primitives(|_| &[]).map_err(|why| spec.index.as_ref().unwrap_or(&spec.points).problem(why))?;
        }
        Ok(geometry)
    }

    pub fn buffers(&self) -> impl Iterator<Item = BufferId> {
        [&self.points].into_iter().chain(&self.index).filter_map(|numbers| match numbers {
            Numbers::Listed(_) => None,
            Numbers::InBuffer { buffer, .. } => Some(*buffer),
        })
    }

    pub fn primitive_count(&self) -> usize {
        match &self.index {
            Some(index) => index.len() / 3,
            None => self.points.len() / if self.is_boxes { 6 } else { 9 },
        }
    }

    /// `contents` gives what each of its buffers holds now.
    pub fn primitives<'a>(&self, contents: impl Fn(BufferId) -> &'a [u8]) -> Result<Primitives, String> {
        let words = self.points.words(&contents)?;
        let (each, what) = if self.is_boxes { (6, "box") } else { (3, "vertex") };
        if words.is_empty() || !words.len().is_multiple_of(each) {
            return Err(format!("a {what} takes {each} numbers, and there are {}", words.len()));
        }
        // Vulkan leaves a primitive out if its first x is a NaN.
        let is_faulty = |words: &[u32]| {
            !f32::from_bits(words[0]).is_nan() && words.iter().any(|&word| !f32::from_bits(word).is_finite())
        };
        if let Some(nth) = words.chunks(each).position(is_faulty) {
            return Err(format!("{what} {nth} is not finite"));
        }
        if self.is_boxes {
            let boxes: Vec<[[f32; 3]; 2]> = bytemuck::pod_collect_to_vec(&words);
            return match boxes.iter().position(|[least, greatest]| (0..3).any(|axis| least[axis] > greatest[axis])) {
                Some(nth) => Err(format!("box {nth} is inside out: give its least corner first")),
                None => Ok(Primitives::Boxes(boxes)),
            };
        }
        let vertices: Vec<[f32; 3]> = bytemuck::pod_collect_to_vec(&words);
        let index =
            self.index.as_ref().map_or(Ok((0..vertices.len() as u32).collect()), |index| index.words(&contents))?;
        if index.is_empty() || !index.len().is_multiple_of(3) {
            return Err(format!("a triangle takes 3 corners, and there are {}", index.len()));
        }
        match index.iter().find(|&&corner| corner as usize >= vertices.len()) {
            Some(corner) => Err(format!("the index {corner} leads past the last of {} vertices", vertices.len())),
            None => Ok(Primitives::Triangles { vertices, index }),
        }
    }
}

impl Numbers {
    /// Of each element of a buffer it takes the first `count` scalars, which must be of one of `types`.
    fn new(case: &Case, spec: &NumbersSpec, buffers: &[Buffer], (count, types): (usize, &[Scalar])) -> Parsed<Self> {
        let name = match &spec.value {
            ListOrBuffer::List(words) => return Ok(Self::Listed(words.clone())),
            ListOrBuffer::Buffer(name) => spec.with(name.clone()),
        };
        let buffer = BufferId::named(case, &name)?;
        let unfit = || {
            let kind = crate::base::Named::name(types[0]);
            name.problem(format!(
                "this buffer must be a list of `{kind}`, or of elements that start with {count} of them"
            ))
        };
        let (start, list) = buffers[buffer.0].layout.main_sequence().ok_or_else(unfit)?;
        let mut scalars = list.element.scalars();
        scalars.truncate(count);
        if ![1, count].contains(&scalars.len()) || scalars.iter().any(|(_, scalar)| !types.contains(scalar)) {
            return Err(unfit());
        }
        Ok(Self::InBuffer { buffer, name: name.value, elements: [start, list.stride, list.len], scalars })
    }

    fn len(&self) -> usize {
        match self {
            Self::Listed(words) => words.len(),
            Self::InBuffer { elements: [.., count], scalars, .. } => count * scalars.len(),
        }
    }

    fn words<'a>(&self, contents: impl Fn(BufferId) -> &'a [u8]) -> Result<Vec<u32>, String> {
        let (bytes, name, [start, stride, count], scalars) = match self {
            Self::Listed(words) => return Ok(words.clone()),
            Self::InBuffer { buffer, name, elements, scalars } => (contents(*buffer), name, *elements, scalars),
        };
        let places = (0..count)
            .flat_map(|nth| scalars.iter().map(move |&(at, scalar)| (nth, start + nth * stride + at, scalar)));
        let word = |(nth, at, scalar): (usize, usize, Scalar)| match scalar.size() == 4
            && Poison::Usual.fills(&bytes[at..at + 4], at)
        {
            true => Err(format!("element {nth} of `{name}` was never written")),
            false => Ok(scalar.read(bytes, at) as u32),
        };
        places.map(word).collect()
    }
}

/// The layout of the buffer `name`, if a geometry reads it. Its `data` may be flat, or nested as the geometry's own lists are.
/// `row_len` is the length of its first list.
pub(super) fn geometry_layout(case: &Case, name: &str, row_len: Option<usize>) -> Option<Layout> {
    let is_it = |numbers: &NumbersSpec| matches!(&numbers.value, ListOrBuffer::Buffer(own) if own == name);
    let list_of = |element: Layout, shape, len| Layout::sequence(shape, element.clone(), len, element.size());
    let (scalar, element) = case.geometries.iter().find_map(|spec| match spec.index.as_ref().is_some_and(is_it) {
        true => Some((Scalar::U32, Layout::vector(Scalar::U32, 3))),
        false if !is_it(&spec.points) => None,
        false if spec.is_boxes => Some((Scalar::F32, list_of(Layout::vector(Scalar::F32, 3), Shape::Array, 2))),
        // A vertex may have more than its position.
        false => Some((Scalar::F32, list_of(Layout::Scalar(Scalar::F32), Shape::Array, row_len.unwrap_or(0).max(3)))),
    })?;
    Some(if row_len.is_some() { list_of(element, Shape::RuntimeArray, 0) } else { Layout::packed(scalar) })
}
