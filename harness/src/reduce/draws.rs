//! Shrinking what a case draws: fewer pixels, and fewer primitives.

use shadecheck_runner::format::{
    At, Axis, Case, ColorSlot, Contents, Form, Part, Reference, ShortOr, Step, Target, Topology,
};

use super::edits::{draw, edit};
use super::halt::Halt;
use super::reducer::Reducer;
use super::search::least;

/// x, y, width and height.
type Window = [u32; 4];

/// With outliers, a window must keep enough texels to tell a wrong area from a few that may be anything.
const LEAST_SIDE_WITH_OUTLIERS: u32 = 4;
/// Up to one in so many texels of a window stays an outlier.
const TEXELS_PER_OUTLIER: u32 = 4;

pub(super) fn shrink(reducer: &mut Reducer) -> Result<(), Halt> {
    if let Some(whole) = drawn_window(&reducer.best.case) {
        let window = narrow(reducer, whole)?;
        crop(reducer, window)?;
    }
    (0..reducer.best.case.steps.len()).try_for_each(|step| drop_primitives(reducer, step))
}

fn attachments(step: &Step) -> Vec<String> {
    let colors = step.state.color.iter().flat_map(|all| &all.0).flat_map(|slot| match slot {
        ColorSlot::Gap => [None, None],
        ColorSlot::Attached(color) => match &**color {
            ShortOr::Short(name) => [Some(name), None],
            ShortOr::Table(color) => [Some(&color.view.texture), color.resolve.as_ref()],
        },
    });
    let depth = step.state.depth.iter().flat_map(|depth| match depth {
        ShortOr::Short(name) => [Some(name), None],
        ShortOr::Table(depth) => [Some(&depth.view.texture), depth.resolve.as_ref()],
    });
    colors.chain(depth).flatten().map(|name| name.value.clone()).collect()
}

/// The pixels that a step's attachments all have.
fn size_of(step: &Step, case: &Case) -> Option<[u32; 2]> {
    let names = attachments(step);
    let sizes =
        case.textures.iter().filter(|(name, _)| names.contains(&name.value)).filter_map(|(_, it)| it.size.as_ref());
    sizes.filter_map(|size| size.value.first_chunk().copied()).reduce(|a: [u32; 2], b| [a[0].min(b[0]), a[1].min(b[1])])
}

/// What the last step compares, or else what it may draw to. Absent if its reference would not follow a smaller window.
fn drawn_window(case: &Case) -> Option<Window> {
    let last = case.steps.last()?;
    let [width, height] = size_of(last, case)?;
    let Some((target, expectations)) = last.expect.first() else {
        return Some(last.state.scissor.as_ref().map_or([0, 0, width, height], |scissor| scissor.value));
    };
    let target = Target::parse(target).ok().filter(|target| attachments(last).contains(&target.resource.value))?;
    let axes = match (&target.parts[..], &expectations.0[0].reference) {
        ([], Some(Reference::Golden(_))) => &[][..],
        ([Part::Brackets(axes)], Some(Reference::Golden(_))) if axes.len() <= 2 => axes,
        _ => return None,
    };
    let [(x, width), (y, height)] = [(0, width), (1, height)].map(|(axis, side)| match axes.get(axis) {
        None => (0, side),
        Some(&Axis::Index(at)) => (at as u32, 1),
        Some(&Axis::Range { start, end }) => (start as u32, end.map_or(side, |end| end as u32) - start as u32),
    });
    Some([x, y, width, height])
}

/// Makes the last step draw to, and compare, only `window`.
fn look_at(case: &mut Case, window @ [x, y, width, height]: Window) {
    let Some(last) = case.steps.last_mut() else { return };
    last.state.scissor = Some(window.into());
    for (target, expectations) in &mut last.expect {
        let name = target.value.split('[').next().unwrap_or_default();
        *target = format!("{name}[{x}..{}, {y}..{}]", x + width, y + height).into();
        let most = u64::from(width * height / TEXELS_PER_OUTLIER);
        expectations
            .0
            .iter_mut()
            .filter_map(|it| it.outliers.as_mut())
            .for_each(|count| count.value = count.value.min(most));
    }
}

/// Halves the window for as long as a half keeps the symptom.
fn narrow(reducer: &mut Reducer, mut window: Window) -> Result<Window, Halt> {
    let expectations = reducer.best.case.steps.iter().flat_map(|step| &step.expect).flat_map(|(_, all)| &all.0);
    let least_side =
        if expectations.into_iter().any(|it| it.outliers.is_some()) { LEAST_SIDE_WITH_OUTLIERS } else { 1 };
    'halving: loop {
        let longer = usize::from(window[3] > window[2]);
        for axis in [longer, 1 - longer].into_iter().filter(|&axis| window[axis + 2] / 2 >= least_side) {
            let (side, half) = (window[axis + 2], window[axis + 2].div_ceil(2));
            for offset in [0, side - half, (side - half) / 2] {
                let mut smaller = window;
                (smaller[axis], smaller[axis + 2]) = (window[axis] + offset, half);
                if edit(reducer, |case| look_at(case, smaller))? {
                    window = smaller;
                    continue 'halving;
                }
            }
        }
        return Ok(window);
    }
}

/// Cuts the last step's attachments down to `window`, or if a shader goes by the pixel's position to all up to its far corner.
fn crop(reducer: &mut Reducer, [x, y, width, height]: Window) -> Result<(), Halt> {
    // Derivatives are taken within squares that start at even coordinates.
    for [left, top] in [[x & !1, y & !1], [0, 0]] {
        let kept = edit(reducer, |case| {
            cut_attachments(case, [left, top, x + width - left, y + height - top]);
            look_at(case, [x - left, y - top, width, height]);
        })?;
        if kept {
            break;
        }
    }
    Ok(())
}

fn cut_attachments(case: &mut Case, [left, top, width, height]: Window) {
    let Some(mut names) = case.steps.last().map(attachments) else { return };
    // What is attached together with one of them has to follow it.
    for own in case.steps.iter().rev().map(attachments) {
        if own.iter().any(|name| names.contains(name)) {
            names.extend(own);
        }
    }
    let sizes: Vec<_> =
        case.steps.iter().map(|step| size_of(step, case).filter(|_| names.contains(&attachments(step)[0]))).collect();
    for (step, [across, down]) in case.steps.iter_mut().zip(sizes).filter_map(|(step, size)| Some((step, size?))) {
        let viewport = step.state.viewport.get_or_insert([0.0, 0.0, across as f32, down as f32, 0.0, 1.0]);
        (viewport[0], viewport[1]) = (viewport[0] - left as f32, viewport[1] - top as f32);
        [step.state.scissor, step.state.area] = [None, None];
    }
    for (_, texture) in case.textures.iter_mut().filter(|(name, _)| names.contains(&name.value)) {
        texture.size = Some(At::from(vec![width, height]));
        if matches!(texture.contents, Some(Contents::Data(_) | Contents::File(_))) {
            let is_depth = texture.format.is_some_and(|format| format.has_depth_aspect());
            texture.contents = Some(Contents::Fill(u32::from(is_depth).write()));
        }
    }
}

/// Takes primitives off the end of a draw, and then off its start.
fn drop_primitives(reducer: &mut Reducer, step: usize) -> Result<(), Halt> {
    for keeps_the_end in [false, true] {
        let Some(own) = draw(&mut reducer.best.case.steps[step]) else { return Ok(()) };
        let (first, count) = (own.first_vertex.unwrap_or(0), own.vertices.unwrap_or(0));
        let corners = match own.topology.unwrap_or_default() {
            _ if own.patch_vertices.is_some() => own.patch_vertices,
            // Each two more keep the winding.
            strip if strip.is_strip() => Some(2),
            list => Topology::corners(list),
        };
        let corners = corners.unwrap_or(3);
        least((count / corners).into(), |primitives| {
            let kept = primitives as u32 * corners + count % corners;
            edit(reducer, |case| {
                let Some(own) = draw(&mut case.steps[step]) else { return };
                own.vertices = Some(kept);
                own.first_vertex =
                    Some(if keeps_the_end { first + count - kept } else { first }).filter(|&first| first > 0);
            })
        })?;
    }
    Ok(())
}
