//! Which of a draw's primitives cover a pixel, by the positions that its vertices have given.

use std::collections::HashMap;

use itertools::Itertools;
use shadecheck_instrument::trace::Writer;

use super::planned::Planned;
use super::protocol::State;
use crate::base::{Failure, Symptom};
use crate::plan::Draw;
use crate::run::Counts;
use crate::vocabulary::graphics::{Face, FrontFace, IndexFormat, Topology};

/// In pixels. Rasterisers round, and samples lie off the centre.
const MARGIN: f64 = 0.75;
/// A point's size is not known.
const POINT_RADIUS: f64 = 32.0;

/// A vertex's index, its instance and its view, as the id of a unit.
pub(super) type VertexId = [u32; 3];

/// In homogeneous pixels: x, y and w.
type Corner = [f64; 3];

/// The vertices of each, in the order in which they are drawn. `before` is the state that the step begins with.
pub(super) fn covering(
    planned: &Planned,
    (step, draw): (usize, &Draw),
    before: &State,
    vertices: &[Writer],
    (pixel, view): ([u32; 2], u32),
) -> Result<Vec<Vec<VertexId>>, Failure> {
    let corners: HashMap<VertexId, Corner> = vertices.iter().map(|it| (it.id, corner(draw, it))).collect();
    let (counts, strips) = strips(planned, (step, draw), before)?;
    let centre = pixel.map(|at| f64::from(at) + 0.5);
    let mut near = Vec::new();
    for (instance, primitive) in
        counts.instances.cartesian_product(strips.iter().flat_map(|it| assembled(draw, it)).collect_vec())
    {
        let ids: Vec<VertexId> = primitive.iter().map(|&vertex| [vertex, instance, view]).collect();
        let own: Option<Vec<Corner>> = ids.iter().map(|id| corners.get(id).copied()).collect();
        near.extend(own.and_then(|own| distance(draw, &own, centre)).map(|distance| (distance, ids)));
    }
    if near.iter().any(|&(distance, _)| distance <= 0.0) {
        near.retain(|&(distance, _)| distance <= 0.0);
    }
    Ok(near.into_iter().map(|(_, ids)| ids).collect())
}

fn corner(draw: &Draw, vertex: &Writer) -> Corner {
    let [left, top, width, height, ..] = draw.viewport().map(f64::from);
    let [x, y, _, w] = vertex.position.map(f64::from);
    let downwards = if draw.spec.given.flip_y { y } else { -y };
    [left * w + 0.5 * (x + w) * width, top * w + 0.5 * (downwards + w) * height, w]
}

/// The units that have made `vertices`, each with how far the pixel is outside the box around its own. The nearest come first.
pub(super) fn by_nearness(draw: &Draw, vertices: &[Writer], pixel: [u32; 2]) -> Vec<(VertexId, f64)> {
    let placed = vertices.iter().map(|it| (it.id, corner(draw, it))).filter(|(_, corner)| corner[2] != 0.0);
    let distance = |corners: &[Corner]| {
        let [across, down] = [0, 1].map(|axis| {
            let offsets = corners.iter().map(|corner| corner[axis] / corner[2] - f64::from(pixel[axis]) - 0.5);
            offsets.minmax().into_option().map_or(0.0, |(least, greatest)| least.max(-greatest).max(0.0))
        });
        (f64::hypot(across, down) - MARGIN).max(0.0)
    };
    let units = placed.into_group_map().into_iter().map(|(id, corners)| (id, distance(&corners)));
    units.sorted_by(|a, b| a.1.total_cmp(&b.1).then(b.0.cmp(&a.0))).collect()
}

/// All the vertices that a later stage is given as the primitive or the patch `number`, in every instance.
pub(super) fn vertices_of(
    planned: &Planned,
    (step, draw): (usize, &Draw),
    before: &State,
    [number, view]: [u32; 2],
) -> Result<Vec<VertexId>, Failure> {
    let (counts, strips) = strips(planned, (step, draw), before)?;
    let with_neighbours = |strip: &Vec<u32>| match draw.state.topology {
        Topology::LineListWithAdjacency => strip.chunks_exact(4).map(<[u32]>::to_vec).collect(),
        Topology::LineStripWithAdjacency => strip.windows(4).map(<[u32]>::to_vec).collect(),
        Topology::TriangleListWithAdjacency => strip.chunks_exact(6).map(<[u32]>::to_vec).collect(),
        Topology::TriangleStripWithAdjacency => (0..strip.len().saturating_sub(4) / 2)
            .map(|nth| strip[(2 * nth).saturating_sub(2)..strip.len().min(2 * nth + 7)].to_vec())
            .collect(),
        _ => assembled(draw, strip),
    };
    let own = strips.iter().flat_map(with_neighbours).nth(number as usize).unwrap_or_default();
    Ok(counts.instances.cartesian_product(own).map(|(instance, vertex)| [vertex, instance, view]).collect())
}

/// The indices of the vertices, split where a strip restarts.
fn strips(planned: &Planned, (step, draw): (usize, &Draw), before: &State) -> Result<(Counts, Vec<Vec<u32>>), Failure> {
    let mut arguments = Vec::new();
    if let Some(range) = planned.step(step).indirect {
        arguments = bytemuck::pod_collect_to_vec(&planned.contents(before, range.buffer.0)?[range.bytes()]);
    }
    let counts =
        Counts::of(draw, &arguments, &planned.plan.resources).map_err(|why| Failure::new(Symptom::Invalid, why))?;
    let Some((buffer, format)) = draw.index else {
        let all = counts.range.clone().collect();
        return Ok((counts, vec![all]));
    };
    let (bytes, size) = (planned.contents(before, buffer.0)?, format.byte_size() as usize);
    let index = |bytes: &[u8]| bytes.iter().rfold(0, |index, &byte| index << 8 | u32::from(byte));
    let indices: Vec<u32> =
        bytes.chunks(size).skip(counts.range.start as usize).take(counts.range.len()).map(index).collect();
    let restart = if format == IndexFormat::Uint16 { u16::MAX.into() } else { u32::MAX };
    let strips = indices.split(|&index| index == restart && draw.state.topology.is_strip());
    let strips =
        strips.map(|strip| strip.iter().map(|index| index.wrapping_add_signed(counts.base_vertex)).collect()).collect();
    Ok((counts, strips))
}

fn assembled(draw: &Draw, strip: &[u32]) -> Vec<Vec<u32>> {
    let lists = |corners| strip.chunks_exact(corners).map(<[u32]>::to_vec).collect();
    match draw.state.topology {
        Topology::PointList => lists(1),
        Topology::LineList => lists(2),
        Topology::TriangleList => lists(3),
        Topology::LineStrip => strip.windows(2).map(<[u32]>::to_vec).collect(),
        Topology::TriangleFan => strip.windows(2).skip(1).map(|it| vec![it[0], it[1], strip[0]]).collect(),
        Topology::LineListWithAdjacency => strip.chunks_exact(4).map(|it| it[1..3].to_vec()).collect(),
        Topology::LineStripWithAdjacency => strip.windows(4).map(|it| it[1..3].to_vec()).collect(),
        Topology::TriangleListWithAdjacency => strip.chunks_exact(6).map(|it| vec![it[0], it[2], it[4]]).collect(),
        Topology::TriangleStripWithAdjacency => (0..)
            .zip(strip.windows(6).step_by(2))
            .map(|(nth, it)| vec![it[0], it[2 + nth % 2 * 2], it[4 - nth % 2 * 2]])
            .collect(),
        Topology::PatchList => lists(draw.state.patch_vertices as usize),
        // Every other one is turned round, so that all face the same way.
        Topology::TriangleStrip => {
            (0..).zip(strip.windows(3)).map(|(nth, it)| vec![it[0], it[1 + nth % 2], it[2 - nth % 2]]).collect()
        }
    }
}

/// How far outside the primitive `[x, y]` is. Absent if it is too far, or the primitive is culled.
fn distance(draw: &Draw, corners: &[Corner], [x, y]: [f64; 2]) -> Option<f64> {
    let offset = |corner: Corner| [corner[0] / corner[2] - x, corner[1] / corner[2] - y];
    match *corners {
        [point] => Some(f64::hypot(offset(point)[0], offset(point)[1]) - MARGIN).filter(|&it| it <= POINT_RADIUS),
        [start, end] => {
            let ([sx, sy], [ex, ey]) = (offset(start), offset(end));
            let (dx, dy) = (ex - sx, ey - sy);
            let along = (-(sx * dx + sy * dy) / (dx * dx + dy * dy)).clamp(0.0, 1.0);
            Some(f64::hypot(sx + along * dx, sy + along * dy) - 0.5).filter(|&it| it <= MARGIN)
        }
        [a, b, c] => {
            // Edge functions in homogeneous coordinates hold for a corner behind the eye too.
            let edge = |p: Corner, q: Corner| {
                [p[1] * q[2] - p[2] * q[1], p[2] * q[0] - p[0] * q[2], p[0] * q[1] - p[1] * q[0]]
            };
            let edges = [edge(b, c), edge(c, a), edge(a, b)];
            let area: f64 = (0..3).map(|axis| edges[0][axis] * a[axis]).sum();
            // With y downwards, a counter-clockwise triangle has a negative area.
            let is_front = (area < 0.0) == (draw.state.primitive.front_face == FrontFace::Ccw);
            let is_culled = draw.state.primitive.cull_mode == Some(if is_front { Face::Front } else { Face::Back });
            let outside = edges.map(|[a, b, c]| -(a * x + b * y + c) * area.signum() / f64::hypot(a, b));
            outside.into_iter().reduce(f64::max).filter(|&it| it <= MARGIN && area != 0.0 && !is_culled)
        }
        _ => None,
    }
}
