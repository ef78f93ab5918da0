//! Which of a case's resources each of a shader's variables refers to.

use std::rc::Rc;

use super::names::Class;
use crate::base::{At, Named, Problem, Stop, quoted_list, suggestion, toml_key};
use crate::case::{BindSpec, Case, RESULT, Step};
use crate::data::Layout;
use crate::shader::call::RETURNED;
use crate::shader::{Block, Kernel, Resource, ResourceKind};
use crate::vocabulary::Format;

/// A variable and the names of what it is to see: one, or one for each of an array.
pub(super) struct Wire {
    pub resource: Resource,
    pub items: Vec<BindSpec>,
    /// Whether the step's `bind` says so, not only the names.
    is_explicit: bool,
    /// Of several blocks on its slot, the one that the case names.
    picked: Option<Block>,
}

impl Wire {
    /// For a buffer: how the case's values for it are laid out, or why that is not known.
    pub fn layout(&self) -> Option<&Result<Layout, String>> {
        let ResourceKind::Buffer { layout, .. } = &self.resource.kind else { return None };
        Some(self.picked.as_ref().map_or(layout, |block| &block.layout))
    }

    /// For a texel buffer: the format in which it sees `item`, if the case or the shader gives one.
    pub fn texel_format(&self, item: &BindSpec) -> Option<Format> {
        let ResourceKind::TexelBuffer { format, .. } = self.resource.kind else { return None };
        item.format.or(format.map(Format::from))
    }

    /// Refuses a buffer whose layout would be a guess: its binding has blocks that differ, and the case names none.
    pub fn require_one_layout(&self, case: &Case) -> Result<(), Problem> {
        let Some((first, others)) = self.resource.blocks.split_first().filter(|_| self.picked.is_none()) else {
            return Ok(());
        };
        let agrees = |other: &Block| matches!((&first.layout, &other.layout), (Ok(a), Ok(b)) if a.is_like(b));
        let has_no_type = |item: &&BindSpec| {
            Class::Buffer.position(case, &item.resource.value).is_some_and(|id| case.buffers[id].scalar.is_none())
        };
        let Some(item) = self.items.iter().find(has_no_type).filter(|_| !others.iter().all(agrees)) else {
            return Ok(());
        };
        let names: Vec<&String> = self.resource.blocks.iter().filter_map(|block| block.names.first()).collect();
        let by_name =
            if names.is_empty() { String::new() } else { format!(", or bind it by one of {}", quoted_list(names)) };
        Err(item.resource.problem(format!(
            "the blocks on the binding {} differ, so the layout of `{}` is not known; give the buffer a `type`{by_name}",
            self.resource.slot_name(),
            item.resource.value
        )))
    }
}

/// For each kernel, a wire for each variable that it uses.
pub(super) fn wire(case: &Case, step: &Step, kernels: &[Rc<Kernel>]) -> Result<Vec<Vec<Wire>>, Stop> {
    let declared = || kernels.iter().flat_map(|kernel| &kernel.interface.resources);
    for (variable, items) in &step.binds {
        let Some(resource) = declared().find(|resource| resource.answers_to(&variable.value)) else {
            if case.allow_unused {
                continue;
            }
            let known = declared().flat_map(|resource| resource.names.iter().cloned().chain([resource.slot_name()]));
            return Err(variable.unknown("shader variable", known).into());
        };
        for item in items.iter().filter(|item| Class::of(case, &item.resource.value).is_none()) {
            class_for(resource).unwrap_or(Class::Buffer).find(case, &item.resource)?;
        }
    }
    let wire_kernel = |kernel: &Rc<Kernel>| {
        let wirer = Wirer { case, step, kernel };
        let wires = kernel.interface.used().map(|resource| wirer.wire(resource)).collect::<Result<Vec<_>, _>>()?;
        require_unambiguous(&wires)?;
        Ok(wires)
    };
    kernels.iter().map(wire_kernel).collect()
}

fn class_for(resource: &Resource) -> Result<Class, &'static str> {
    match resource.kind {
        ResourceKind::Buffer { .. } | ResourceKind::TexelBuffer { .. } => Ok(Class::Buffer),
        ResourceKind::Image(_) => Ok(Class::Texture),
        ResourceKind::Sampler { .. } => Ok(Class::Sampler),
        ResourceKind::Scene { .. } => Ok(Class::Scene),
        ResourceKind::Unsupported(what) => Err(what),
    }
}

struct Wirer<'a> {
    case: &'a Case,
    step: &'a Step,
    kernel: &'a Kernel,
}

impl Wirer<'_> {
    fn wire(&self, resource: &Resource) -> Result<Wire, Stop> {
        let label = resource.label();
        let class =
            class_for(resource).map_err(|what| Stop::Skip(format!("`{label}` is {what}, which a case cannot bind")))?;
        if class == Class::Scene && resource.array.is_some() {
            return Err(Stop::Skip(format!(
                "`{label}` is an array of acceleration structures, which a case cannot bind"
            )));
        }
        if let Some(other) =
            self.kernel.interface.used().find(|other| other.slot == resource.slot && other.names != resource.names)
        {
            return Err(self.overlap(&self.step.span, resource, &[&label, &other.label()]).into());
        }
        let named = self.as_named(resource);
        let mut explicit = self.step.binds.iter().filter(|(variable, _)| self.is_name_of(named, &variable.value));
        let (mut items, key, is_explicit) = match (explicit.next(), explicit.next()) {
            (Some((first, _)), Some((second, _))) => {
                return Err(self.overlap(&second.span, resource, &[&first.value, &second.value]).into());
            }
            (Some((key, items)), None) => (items.clone(), key, true),
            (None, _) if self.step.call().is_some() && resource.answers_to(RETURNED) => {
                let name = &self.case.buffers
                    [Class::Buffer.find(self.case, &At { value: RESULT.to_owned(), span: self.step.span.clone() })?]
                .name;
                (vec![BindSpec::whole(name.clone())], name, true)
            }
            (None, _) => {
                let name = self.by_name(named, class)?;
                if name.value == RESULT
                    && self.step.call().is_some()
                    && self.kernel.interface.used().any(|other| other.answers_to(RETURNED))
                {
                    let advice = format!("bind the shader's own with `bind.{RESULT}`");
                    return Err(name
                        .problem(format!("the buffer `{RESULT}` takes what the function returns; {advice}"))
                        .into());
                }
                (vec![BindSpec::whole(name.clone())], name, false)
            }
        };
        let picked = match named.used {
            true => resource.blocks.iter().find(|block| block.names.contains(&key.value)).cloned(),
            false => named.block(),
        };
        for item in &mut items {
            class.find(self.case, &item.resource)?;
            // A combined image sampler takes the sampler that is named like its texture.
            if resource.kind.is_combined() && Class::Sampler.position(self.case, &item.resource.value).is_some() {
                item.sampler.get_or_insert(item.resource.clone());
            }
        }
        Ok(Wire { resource: resource.clone(), items, is_explicit, picked })
    }

    /// `resource`, unless the case names only a block on its slot that the entry point does not use.
    fn as_named<'b>(&'b self, resource: &'b Resource) -> &'b Resource {
        let keys = || self.step.binds.iter().map(|(variable, _)| variable).chain(Class::Buffer.names(self.case));
        let is_named = |resource: &&Resource| keys().any(|key| self.is_name_of(resource, &key.value));
        let idle =
            self.kernel.interface.resources.iter().filter(|other| !other.used && other.shares_buffer_with(resource));
        [resource].into_iter().chain(idle).find(is_named).unwrap_or(resource)
    }

    /// A name that is one variable's own is not also another's block or member.
    fn is_name_of(&self, resource: &Resource, name: &str) -> bool {
        let rank = |resource: &Resource| resource.names.iter().position(|own| own == name);
        let mut others = self.kernel.interface.resources.iter().filter_map(rank);
        resource.answers_to(name) && others.all(|other| rank(resource).is_none_or(|own| own <= other))
    }

    fn is_in_a_bind(&self, name: &str) -> bool {
        self.case.binds().any(|item| item.resource.value == name)
    }

    fn by_name(&self, resource: &Resource, class: Class) -> Result<&At<String>, Problem> {
        let declared = class.names(self.case);
        let own = resource.names.iter().filter(|name| self.is_name_of(resource, name));
        let mut fitting = own.filter_map(|name| declared.iter().copied().find(|known| known.value == *name));
        let first = fitting.next().ok_or_else(|| self.unbound(resource, class))?;
        // Otherwise the second would be left out without a word.
        match fitting.find(|other| other.value != first.value && !self.is_in_a_bind(&other.value)) {
            Some(second) => Err(self.overlap(&second.span, resource, &[&first.value, &second.value])),
            None => Ok(first),
        }
    }

    fn overlap(&self, span: &crate::base::Span, resource: &Resource, names: &[&str]) -> Problem {
        let names = quoted_list(names);
        let slot = resource.slot_name();
        let shader = &self.kernel.shader.name;
        let advice = "if they are two variables, give each its own; in HLSL `t0`, `u0` and `b0` are all binding 0";
        Problem::new(span, format!("{names} both name the binding {slot} of the shader `{shader}`\n{advice}"))
    }

    /// Points at a resource that no variable is named like, if there is one: it is likely a typo.
    fn unbound(&self, resource: &Resource, class: Class) -> Problem {
        let label = resource.label();
        let shader = &self.kernel.shader.name;
        let kind = class.name();
        let key = toml_key(&label);
        if let Some(name) = [Class::Buffer, Class::Texture]
            .iter()
            .flat_map(|class| class.names(self.case))
            .find(|name| name.value == label)
        {
            return name.problem(format!("the shader `{shader}` needs `{label}` to be a {kind}"));
        }
        let uses = |what: String| Problem::new(&self.step.span, format!("the shader `{shader}` uses {what}"));
        if resource.array.is_some() {
            return uses(format!("the array `{label}`; list its {kind}s in `bind.{key}`"));
        }
        if key != label {
            return uses(format!("{label}; name a {kind} in `bind.{key}`"));
        }
        let is_claimed = |name: &str| {
            self.kernel.interface.resources.iter().any(|other| other.answers_to(name))
                || self.is_in_a_bind(name)
                || (name == RESULT && self.step.call().is_some())
        };
        let stray = class.names(self.case).into_iter().filter(|name| !is_claimed(&name.value));
        let distance = |name: &&At<String>| strsim::damerau_levenshtein(&name.value, &label);
        match stray.min_by_key(distance).filter(|name| class == Class::Buffer || distance(name) <= 2) {
            Some(name) => name.problem(format!(
                "the shader `{shader}` has no variable `{}`, and its `{label}` is bound to nothing; {}",
                name.value,
                suggestion(&name.value, &resource.names),
            )),
            None => uses(format!("`{label}`; add `{kind}.{label}` or `bind.{label}`")),
        }
    }
}

fn require_unambiguous(wires: &[Wire]) -> Result<(), Problem> {
    let by_name = || wires.iter().filter(|wire| !wire.is_explicit);
    for wire in by_name() {
        let sharers: Vec<_> = by_name().filter(|other| other.items[0].resource == wire.items[0].resource).collect();
        if sharers.len() > 1 {
            let labels = quoted_list(sharers.iter().map(|sharer| sharer.resource.label()));
            return Err(wire.items[0]
                .resource
                .problem(format!("this name fits each of {labels}; use their own names, or `bind`")));
        }
    }
    Ok(())
}
