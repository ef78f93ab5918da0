//! Expectations with their targets found and their references in bytes.

use std::path::PathBuf;

use super::buffers::array_file;
use super::textures::read_texels;
use super::{Computed, Method, Resources, View};
use crate::base::{At, Parsed, Span, Value, read_bytes};
use crate::case::{Case, ExpectationSpec, Step};
use crate::data::{Encoder, Expected, Layout, Overall, Rule, ScalarFormula, Tolerance, is_npy};
use crate::format;
use crate::format::Target;
use crate::vocabulary::Relation;

pub(crate) struct Expectation {
    /// The target as it was written, and where.
    pub text: String,
    pub span: Span,
    pub view: View,
    pub reference: Reference,
    pub rule: Rule,
}

pub(crate) enum Reference {
    Values(Expected),
    SameAs(Box<View>),
    Unchanged,
    Golden,
    Computed(Box<Computed>),
}

pub(super) fn resolve(case: &Case, step: &Step, resources: &Resources) -> Parsed<Vec<Expectation>> {
    step.expectations.iter().map(|spec| resolve_one(case, spec, resources)).collect()
}

fn resolve_one(case: &Case, spec: &ExpectationSpec, resources: &Resources) -> Parsed<Expectation> {
    let ExpectationSpec { target, reference, rule, scalar } = spec;
    let view = View::of(case, target, *scalar, resources)?;
    let layout = &view.layout;
    if rule.unordered && layout.main_sequence().is_none() {
        return Err(target.text.problem("`unordered` needs a target that is a list"));
    }
    if rule.edges > 0 && (view.region().is_none() || rule.unordered || rule.relation != Relation::Equal) {
        return Err(target.text.problem("`edges` needs a texture, and goes with neither `unordered` nor `is`"));
    }
    if matches!(rule.overall, Some(Overall::Histogram(_)))
        && layout.scalars().iter().any(|(_, scalar)| scalar.size() > 1)
    {
        return Err(target.text.problem("`histogram` needs a target of 8-bit values"));
    }
    let values = |value: &Value, encode: &dyn Fn(&mut Encoder) -> Parsed<()>| {
        let rounded = view.rounded(Expected::encode(layout, value, encode)?);
        Ok(Reference::Values(rounded.map_err(|why| value.problem(why))?))
    };
    let computed =
        |method| Computed::new(case, method, resources).map(|computed| Reference::Computed(Box::new(computed)));
    let reference = match reference {
        format::Reference::All(value) if let Some(formula) = ScalarFormula::in_value(value)? => {
            computed(Method::Formula(formula))?
        }
        format::Reference::Program(words) => {
            computed(Method::Program { words: words.clone(), folder: case.folder.clone() })?
        }
        format::Reference::Function(name) => computed(Method::Function(name.clone(), case.combination.clone()))?,
        format::Reference::File(file) if is_npy(&file.value) => {
            let rounded = view.rounded(Expected::exactly(array_file(file, layout, vec![0; layout.extent()])?));
            Reference::Values(rounded.map_err(|why| file.problem(why))?)
        }
        format::Reference::Equals(value) => values(value, &|to| to.whole(layout, 0, value))?,
        format::Reference::All(value)
            if view.region().is_none()
                && rule.is_value_by_value()
                && !rule.could_pass_the_poison()
                && let Some(long) = Expected::repeating(layout, value)? =>
        {
            Reference::Values(long)
        }
        format::Reference::All(value) => values(value, &|to| to.repeated(layout, value))?,
        format::Reference::SameAs(other) => {
            Reference::SameAs(Box::new(counterpart(&view, View::of(case, other, *scalar, resources)?, other)?))
        }
        format::Reference::Unchanged(_) => Reference::Unchanged,
        format::Reference::Golden(_) => Reference::Golden,
        format::Reference::File(file) => Reference::Values(Expected::exactly(match view.region() {
            Some(region) => read_texels(file, &view.name, region.form, region.size)?,
            None => raw_file(file, layout)?,
        })),
    };
    if rule.outliers > 0 {
        require_more_than_the_outliers(spec, &view, &reference)?;
    }
    let mut rule = Rule { spares_integers: layout.holds_floats(), ..rule.clone() };
    // Vulkan lets a depth be stored as either of its two nearest values.
    if let (None, false, Some(step)) =
        (&rule.within, rule.bits, view.region().and_then(|region| region.form.depth_step()))
    {
        rule.within = Some(Tolerance { abs: Some(step * 0.999), ..Tolerance::default() });
    }
    Ok(Expectation { text: target.text.value.clone(), span: target.text.span.clone(), view, reference, rule })
}

fn require_more_than_the_outliers(spec: &ExpectationSpec, view: &View, reference: &Reference) -> Parsed<()> {
    let (texel_bytes, what) = view.region().map_or((1, "values"), |region| (region.form.size(), "texels"));
    let mut latest = None;
    let mut count = 0;
    view.layout.for_each_scalar(0, &mut |at, _| {
        let is_compared = !matches!(reference, Reference::Values(expected) if !expected.compares(at));
        count += u64::from(is_compared && latest.replace(at / texel_bytes) != Some(at / texel_bytes));
    });
    let message =
        format!("this compares {count} {what}, so with {} `outliers` all of them could miss", spec.rule.outliers);
    if count > spec.rule.outliers { Ok(()) } else { Err(spec.target.text.problem(message)) }
}

fn raw_file(file: &At<PathBuf>, layout: &Layout) -> Parsed<Vec<u8>> {
    let size = file.value.metadata().map_err(|error| file.unreadable(error))?.len();
    if !(layout.extent() as u64..=layout.size() as u64).contains(&size) {
        return Err(file.problem(format!("this file has {size} bytes, where the target takes {}", layout.size())));
    }
    let mut bytes = read_bytes(&file.value, size).map_err(|error| file.unreadable(error))?;
    bytes.resize(layout.extent(), 0);
    Ok(bytes)
}

/// `other`, if its values can be compared with those of `view` one for one.
fn counterpart(view: &View, other: View, written: &Target) -> Parsed<View> {
    if other.storage == view.storage {
        return Err(written.text.problem("a target is always the same as itself"));
    }
    if let Some((own, theirs)) = view.region().zip(other.region()).filter(|(own, theirs)| own.size != theirs.size) {
        return Err(written
            .text
            .problem(format!("wrong size: the target is {:?}, and this is {:?}", own.size, theirs.size)));
    }
    let own = view.layout.scalar_count();
    let theirs = other.layout.scalar_count();
    if own != theirs {
        return Err(written.text.problem(format!("wrong length: the target has {own} values, and this has {theirs}")));
    }
    let types = |layout: &Layout| layout.scalars().into_iter().map(|(_, scalar)| scalar);
    if view.layout != other.layout && !types(&view.layout).eq(types(&other.layout)) {
        return Err(written.text.problem("this holds other types than the target; view both as one with `type`"));
    }
    Ok(other)
}
