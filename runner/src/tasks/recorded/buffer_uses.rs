//! How each operation sees the ranges that it uses, and so how a case writes their values.

use itertools::Itertools;
use shadecheck_layer::spool::{Counts, Range, Work};

use super::prepared::{Prepared, is_written, name_of};
use super::span::format_of;
use super::written::{RecordedCase, value_of};
use crate::base::Value;
use crate::data::{Layout, TexelForm};
use crate::format;
use crate::shader::Resource;
use crate::vocabulary::Scalar;

/// More values than this go in a file.
const MAX_LISTED: usize = 32;

/// One way in which an operation reaches a range.
pub(super) struct Use {
    pub range: Range,
    pub name: String,
    /// Those of each block, if all are known.
    pub layouts: Option<Vec<Layout>>,
    pub is_written: bool,
    pub route: Route,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Route {
    Block,
    /// An address, or a texel buffer.
    Untyped,
    Indices,
    Vertices,
    /// A draw's counts, or an end of a copy.
    FixedFunction,
}

pub(super) enum Form {
    /// Every use sees all of it, and in this way.
    AsDeclared(Layout),
    Packed(Scalar),
}

fn layouts_of(resource: &Resource, texels: Option<i32>) -> Option<Vec<Layout>> {
    match texels {
        Some(format) => Some(vec![Layout::packed(TexelForm::of(format_of(format).ok()?).scalar)]),
        None => resource.used_blocks().into_iter().map(|block| block.layout.ok()).collect(),
    }
}

pub(super) fn bound_use(resource: &Resource, range: &Range, texels: Option<i32>) -> Use {
    let route = if texels.is_some() { Route::Untyped } else { Route::Block };
    Use {
        range: *range,
        name: name_of(resource),
        layouts: layouts_of(resource, texels),
        is_written: is_written(resource),
        route,
    }
}

pub(super) fn uses_of(step: &Prepared) -> Vec<Use> {
    let mut all = step.buffers().map(|(resource, range, texels)| bound_use(resource, range, texels)).collect_vec();
    all.extend(step.pointers.iter().map(|pointer| Use {
        range: pointer.address.range,
        name: pointer.member.clone(),
        layouts: pointer.layout.clone().map(|layout| vec![layout]),
        is_written: true,
        route: Route::Untyped,
    }));
    let plain = |&range: &Range| Use {
        range,
        name: "data".to_owned(),
        layouts: Some(Vec::new()),
        is_written: false,
        route: Route::FixedFunction,
    };
    let counted = |counts: &Counts| if let Counts::Indirect { range, .. } = counts { Some(plain(range)) } else { None };
    match &step.operation.work {
        Work::Dispatch(_, counts) => all.extend(counted(counts)),
        Work::Draw(draw) => {
            all.extend(
                draw.vertex_buffers
                    .values()
                    .map(|range| Use { route: Route::Vertices, ..plain(range) })
                    .chain(counted(&draw.counts)),
            );
            all.extend(draw.indices.iter().map(|(range, bytes)| Use {
                layouts: Scalar::integer(*bytes as usize, false).map(|scalar| vec![Layout::packed(scalar)]),
                route: Route::Indices,
                ..plain(range)
            }));
        }
        Work::CopyBytes { from, to } => all.extend([from, to].map(plain)),
        Work::SetBytes { to, .. } => all.push(plain(to)),
        _ => {}
    }
    all
}

/// The one type of all that `uses` see in `size` bytes, or else bytes.
pub(super) fn scalar_of<'a>(uses: impl IntoIterator<Item = &'a Use>, size: usize) -> Scalar {
    let scalars = uses
        .into_iter()
        .flat_map(|it| it.layouts.as_ref().map_or(vec![None], |all| all.iter().map(Layout::only_scalar).collect()));
    let only = scalars.dedup().exactly_one().ok().flatten();
    only.filter(|only| size.is_multiple_of(only.size())).unwrap_or(Scalar::U8)
}

pub(super) fn form_of(uses: &[&Use], size: usize) -> Form {
    let declared = || {
        let first = uses[0].layouts.as_ref()?.first()?;
        let sees_all_so = |it: &&Use| {
            (it.route, it.range.size) == (Route::Block, size as u64)
                && it.layouts.as_ref().is_some_and(|all| all.iter().all(|own| own.is_like(first)))
        };
        let layout = first.fitted_to(size);
        let fits = layout.extent() <= size && (size <= layout.size() || layout.runtime_array().is_none());
        (uses.iter().all(sees_all_so) && fits && layout.scalar_count() > 0).then_some(layout)
    };
    let has_indices = uses.iter().any(|it| it.route == Route::Indices);
    let deciding = uses.iter().copied().filter(|it| !has_indices || it.route == Route::Indices);
    declared().map_or_else(|| Form::Packed(scalar_of(deciding, size)), Form::AsDeclared)
}

/// Several shaders may call the members of one layout by different names.
pub(super) fn is_listed(layout: &Layout, uses: usize) -> bool {
    layout.scalar_count() <= MAX_LISTED && (uses == 1 || !has_members(layout.unwrapped().1))
}

pub(super) fn declaration(form: &Form, bytes: &[u8], uses: usize, draft: &mut RecordedCase) -> format::Buffer {
    let (layout, scalar) = match form {
        Form::AsDeclared(layout) => (layout.clone(), None),
        Form::Packed(scalar) => (Layout::packed(*scalar).fitted_to(bytes.len()), Some(*scalar)),
    };
    let bytes = &bytes[..layout.size().min(bytes.len())];
    match is_listed(&layout, uses) {
        true => format::Buffer { scalar, data: Some(listed(&layout, bytes)), ..Default::default() },
        false => format::Buffer { scalar, file: Some(draft.file("data", "bin", bytes.to_vec())), ..Default::default() },
    }
}

fn has_members(layout: &Layout) -> bool {
    match layout {
        Layout::Scalar(_) => false,
        Layout::Sequence(it) => has_members(&it.element),
        Layout::Struct { .. } => true,
    }
}

pub(super) fn listed(layout: &Layout, bytes: &[u8]) -> Value {
    match layout.unwrapped() {
        // A table would not show how many structs of one member lie around it.
        (_, Layout::Struct { .. }) => value_of(layout, bytes, 0),
        (offset, inner) => value_of(inner, bytes, offset),
    }
}
