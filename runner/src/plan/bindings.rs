//! Which of a case's resources each of a shader's variables refers to.

use std::rc::Rc;

use shadecheck_instrument::Slot;

use super::{BoundKernel, Buffer, BufferId};
use crate::case::Case;
use crate::case::step::{BindSpec, Step};
use crate::data::Layout;
use crate::shader::{BufferKind, Kernel, Resource, ResourceKind};
use crate::source::{Problem, Span, quoted_list, suggestion};
use crate::verdict::Stop;

/// A variable and the buffer that it is to see, before any size is known.
pub(super) struct Wire {
    pub resource: Resource,
    pub buffer: BufferId,
    pub spec: BindSpec,
    /// Whether the step's `bind` says so, not only the names.
    is_explicit: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Binding {
    /// The slot that the shader declares.
    pub slot: Slot,
    pub label: String,
    pub span: Span,
    pub kind: BufferKind,
    pub range: BufferRange,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BufferRange {
    pub buffer: BufferId,
    pub offset: u64,
    /// What the case binds, and what indices are checked against.
    pub size: u64,
    /// What wgpu is given, since it takes neither an empty binding nor part of a word.
    pub padded_size: u64,
}

/// For each kernel, a wire for each variable that it uses.
pub(super) fn wire(case: &Case, step: &Step, kernels: &[Rc<Kernel>]) -> Result<Vec<Vec<Wire>>, Stop> {
    let declared = || kernels.iter().flat_map(|kernel| &kernel.interface.resources);
    for (variable, spec) in &step.binds {
        if !declared().any(|resource| resource.answers_to(&variable.value)) {
            let known = declared().flat_map(|resource| resource.names.iter().cloned().chain([resource.slot_name()]));
            return Err(Problem::unknown(&variable.span, "shader variable", &variable.value, known).into());
        }
        BufferId::named(case, &spec.resource)?;
    }
    let wire_kernel = |kernel: &Rc<Kernel>| {
        let wires = kernel
            .interface
            .used()
            .map(|resource| wire_one(case, step, kernel, resource))
            .collect::<Result<Vec<_>, _>>()?;
        require_unambiguous(&wires)?;
        Ok(wires)
    };
    kernels.iter().map(wire_kernel).collect()
}

fn wire_one(case: &Case, step: &Step, kernel: &Kernel, resource: &Resource) -> Result<Wire, Stop> {
    let label = resource.label();
    if let ResourceKind::Unsupported(what) = resource.kind {
        return Err(Stop::Skip(format!("`{label}` is {what}, which cannot be bound")));
    }
    // A name that is one variable's own is not also another's block or member.
    let is_its_name = |name: &str| {
        let rank = |resource: &Resource| resource.names.iter().position(|own| own == name);
        resource.answers_to(name)
            && kernel
                .interface
                .resources
                .iter()
                .filter_map(rank)
                .all(|other| rank(resource).is_none_or(|own| own <= other))
    };
    let mut explicit = step.binds.iter().filter(|(variable, _)| is_its_name(&variable.value));
    let by_name = || {
        let names = resource.names.iter().filter(|name| is_its_name(name));
        names.filter_map(|name| case.buffers.iter().find(|buffer| buffer.name.value == *name)).next()
    };
    let (spec, is_explicit) = match (explicit.next(), explicit.next()) {
        (Some((first, _)), Some((second, _))) => {
            return Err(second.problem(format!("this is the same variable as `{}`", first.value)).into());
        }
        (Some((_, spec)), None) => (spec.clone(), true),
        (None, _) => {
            (BindSpec::whole(by_name().ok_or_else(|| unbound(case, step, kernel, resource))?.name.clone()), false)
        }
    };
    Ok(Wire { resource: resource.clone(), buffer: BufferId::named(case, &spec.resource)?, spec, is_explicit })
}

/// Points at a buffer that no variable is named like, if there is one: it is likely a typo.
fn unbound(case: &Case, step: &Step, kernel: &Kernel, resource: &Resource) -> Problem {
    let (label, shader) = (resource.label(), &kernel.shader.name);
    let is_claimed = |name: &str| {
        kernel.interface.resources.iter().any(|resource| resource.answers_to(name))
            || case.steps.iter().flat_map(|step| &step.binds).any(|(_, spec)| spec.resource.value == name)
    };
    let stray = case.buffers.iter().map(|buffer| &buffer.name).filter(|name| !is_claimed(&name.value));
    match stray.min_by_key(|name| strsim::damerau_levenshtein(&name.value, &label)) {
        Some(name) if !resource.names.is_empty() => name.problem(format!(
            "the shader `{shader}` has no variable `{}`, and its `{label}` is bound to nothing; {}",
            name.value,
            suggestion(&name.value, &resource.names),
        )),
        _ if resource.names.is_empty() => Problem::new(
            &step.span,
            format!("the shader `{shader}` uses the binding {label}; add `bind.\"{label}\" = \"BUFFER\"`"),
        ),
        _ => Problem::new(
            &step.span,
            format!("the shader `{shader}` uses `{label}`; add `buffer.{label}` or `bind.{label}`"),
        ),
    }
}

fn require_unambiguous(wires: &[Wire]) -> Result<(), Problem> {
    for wire in wires.iter().filter(|wire| !wire.is_explicit) {
        let sharers: Vec<_> = wires.iter().filter(|it| !it.is_explicit && it.buffer == wire.buffer).collect();
        if sharers.len() > 1 {
            let labels = quoted_list(sharers.iter().map(|it| it.resource.label()));
            return Err(wire
                .spec
                .resource
                .problem(format!("this name fits each of {labels}; use their own names, or `bind`")));
        }
    }
    Ok(())
}

/// Sizes each binding, and notes in `buffers` how this step sees them.
pub(super) fn bind(
    kernels: Vec<Rc<Kernel>>,
    wires: Vec<Vec<Wire>>,
    buffers: &mut [Buffer],
) -> Result<Vec<BoundKernel>, Problem> {
    let mut stages = Vec::new();
    // Backwards, so that of several variables the first decides how a buffer is viewed.
    for (kernel, wires) in kernels.into_iter().zip(wires).rev() {
        let mut bindings = Vec::new();
        for wire in wires.iter().rev() {
            let ResourceKind::Buffer { kind, layout, min_binding, length_is_read } = &wire.resource.kind else {
                continue;
            };
            let buffer = &mut buffers[wire.buffer.0];
            let range = range(wire, buffer, layout.as_ref().ok(), *min_binding, *length_is_read)?;
            buffer.note_binding(range, layout.as_ref().ok());
            let (slot, label, span) = (wire.resource.slot, wire.resource.label(), wire.spec.resource.span.clone());
            bindings.insert(0, Binding { slot, label, span, kind: *kind, range });
        }
        stages.insert(0, BoundKernel { kernel, bindings });
    }
    Ok(stages)
}

fn range(
    wire: &Wire,
    buffer: &Buffer,
    layout: Option<&Layout>,
    min_binding: usize,
    length_is_read: bool,
) -> Result<BufferRange, Problem> {
    let BindSpec { resource: name, offset, size } = &wire.spec;
    let (label, whole) = (wire.resource.label(), buffer.bytes.len() as u64);
    let size = size.unwrap_or(whole.saturating_sub(*offset));
    if offset.saturating_add(size) > whole {
        return Err(name.problem(format!("{size} bytes at offset {offset} do not fit in this buffer of {whole} bytes")));
    }
    let needed = layout.map_or(0, Layout::extent) as u64;
    if size < needed {
        return Err(name.problem(format!("`{label}` takes {needed} bytes, but only {size} are bound")));
    }
    let padded_size = size.max(min_binding as u64).max(1).next_multiple_of(4);
    let length = |size: u64| layout.and_then(|layout| Some(layout.fitted_to(size as usize).runtime_array()?.1.len));
    if let (true, Some(real), Some(seen)) = (length_is_read, length(size), length(padded_size))
        && real != seen
    {
        let why = "wgpu binds whole words and at least one element";
        return Err(
            name.problem(format!("the shader reads the length of `{label}`, and would see {seen}, not {real}: {why}"))
        );
    }
    Ok(BufferRange { buffer: wire.buffer, offset: *offset, size, padded_size })
}
