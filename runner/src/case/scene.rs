//! `geometry.NAME` and `scene.NAME`.

use crate::base::{At, Parsed};
use crate::format::{self, Instance, ListOrBuffer, keys};

#[derive(Clone, Debug)]
pub(crate) struct GeometrySpec {
    pub name: At<String>,
    /// The vertices of triangles, or each box's two corners.
    pub points: NumbersSpec,
    pub index: Option<NumbersSpec>,
    pub is_boxes: bool,
    pub is_opaque: bool,
}

/// A list has the bits of each number, one after another.
pub(crate) type NumbersSpec = At<ListOrBuffer<u32>>;

impl GeometrySpec {
    pub(super) fn new(name: At<String>, table: format::Geometry) -> Parsed<Self> {
        let format::Geometry { vertices, index, boxes, opaque, written } = table;
        written.at_most_one(&keys![vertices, boxes])?;
        written.at_most_one(&keys![index, boxes])?;
        let bits = |floats: &[f32]| floats.iter().map(|float| float.to_bits()).collect();
        let points = match (&vertices, &boxes) {
            (Some(vertices), _) => flattened(vertices, |vertex| bits(vertex)),
            (_, Some(boxes)) => flattened(boxes, |corners| bits(corners.as_flattened())),
            (None, None) => return Err(name.problem("a geometry needs `vertices` or `boxes`")),
        };
        let index = index.map(|index| flattened(&index, |corners| corners.0.clone()));
        Ok(Self { name, points, index, is_boxes: boxes.is_some(), is_opaque: opaque.unwrap_or(true) })
    }
}

fn flattened<T>(given: &At<ListOrBuffer<T>>, words: impl Fn(&T) -> Vec<u32>) -> NumbersSpec {
    given.with(match &given.value {
        ListOrBuffer::List(items) => ListOrBuffer::List(items.iter().flat_map(words).collect()),
        ListOrBuffer::Buffer(name) => ListOrBuffer::Buffer(name.clone()),
    })
}

pub(super) fn instances(name: At<String>, table: format::Scene) -> Parsed<(At<String>, Vec<Instance>)> {
    let format::Scene { instances, written } = table;
    written.require(&keys![instances])?;
    Ok((name, instances))
}
