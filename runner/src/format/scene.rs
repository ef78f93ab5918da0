//! `geometry.NAME` and `scene.NAME`: what rays are traced against.

use super::form::form;
use super::readers::in_range;
use super::{Form, Written, schema};
use crate::base::{At, Kind, Parsed, Value};

/// An instance has 24 bits for it.
const MAX_INSTANCE_ID: u32 = (1 << 24) - 1;

table! {
    #[derive(Default)]
    pub struct Geometry {
        /// A list of [x, y, z], or a buffer's name
        vertices: Option<At<ListOrBuffer<[f32; 3]>>>,
        /// Three vertices' numbers for each triangle, or a buffer's name
        index: Option<At<ListOrBuffer<Corners>>>,
        /// A list of [[least x, y, z], [greatest x, y, z]], or a buffer's name
        boxes: Option<At<ListOrBuffer<[[f32; 3]; 2]>>>,
        /// true by default; otherwise the shader has to confirm each hit
        opaque: Option<bool>,
        written as flattened: Written,
    }
}

table! {
    #[derive(Default)]
    pub struct Scene {
        /// The geometries in it, each in its place
        instances: Vec<Instance>,
        written as flattened: Written,
    }
}

table! {
    #[derive(Default)]
    pub struct Instance {
        /// A geometry's name
        geometry: At<String>,
        /// Three rows of four, the last of each a translation; the identity by default
        transform: Option<[[f32; 4]; 3]> = transform,
        /// What a hit gives as its custom index; 0 by default
        id: Option<u32> = in_range(0..=MAX_INSTANCE_ID),
        /// A ray hits it only if its own mask shares a bit with this; 255 by default
        mask: Option<u8>,
    }
}

#[derive(Clone, Debug)]
pub enum ListOrBuffer<T> {
    List(Vec<T>),
    Buffer(String),
}

impl<T: Form> Form for ListOrBuffer<T> {
    fn read(value: &Value) -> Parsed<Self> {
        match &value.value {
            Kind::Text(name) => Ok(Self::Buffer(name.clone())),
            Kind::List(_) => Vec::read(value).map(Self::List),
            _ => Err(value.expected("a list, or a buffer's name")),
        }
    }

    fn write(&self) -> Value {
        match self {
            Self::List(items) => items.write(),
            Self::Buffer(name) => name.write(),
        }
    }

    fn schema() -> schema::Schema {
        schema::either([Vec::<T>::schema(), String::schema()])
    }
}

/// One number of an `index`, or the three of a triangle.
#[derive(Clone, Debug)]
pub struct Corners(pub Vec<u32>);

form!(Corners,
    schema: schema::either([u32::schema(), Vec::<u32>::schema()]),
    read: |value| Ok(Self(if value.is_list() { <[u32; 3]>::read(value)?.into() } else { vec![u32::read(value)?] })),
    write: |corners| if let [only] = corners.0[..] { only.write() } else { corners.0.write() },
);

fn transform(value: &Value) -> Parsed<[[f32; 4]; 3]> {
    if value.list()?.len() != 3 {
        return Err(value.problem("`transform` is three rows of four numbers"));
    }
    let rows = <[[f32; 4]; 3]>::read(value)?;
    let at = |row: usize, column: usize| f64::from(rows[row][column % 3]);
    let determinant: f64 = (0..3).map(|x| at(0, x) * (at(1, x + 1) * at(2, x + 2) - at(1, x + 2) * at(2, x + 1))).sum();
    match determinant.is_normal() {
        true => Ok(rows),
        false => Err(value.problem("a transform must be finite, and have an inverse")),
    }
}
