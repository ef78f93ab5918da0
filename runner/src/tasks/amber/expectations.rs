//! A step's expectations: finding each one's values, or the resource to compare with, and what those demand.

use std::sync::Arc;

use itertools::Itertools;

use super::allowed::{Allowed, matching_ranks};
use super::probes::{Demand, Element, Margin, color_probe, require_within_reach};
use super::resources::texel_form;
use super::script::{Declared, Script, comment, refusal, refuse_any};
use super::spelling::{float, integer};
use crate::base::{Problem, Span, Stop};
use crate::data::{Array, Expected, Overall, Rule, Tolerance};
use crate::plan::{Expectation, Method, Reference, Region, Storage, View};
use crate::run::{compute_reference, golden_file, read_golden, rearranged};
use crate::vocabulary::graphics::TextureFormat;
use crate::vocabulary::{Relation, Scalar};

/// What a target is compared with.
pub(super) enum Counterpart<'a> {
    Values(Expected),
    /// As it is after the step.
    Other(&'a View),
    /// A copy of the target from before the step.
    Snapshot(Declared),
}

impl Script<'_> {
    /// What the case gives `view`, unless a step may have changed that.
    fn given_values(&self, view: &View) -> Option<Vec<u8>> {
        match &view.storage {
            _ if self.written.contains(&view.resource()) => None,
            Storage::Buffer { buffer, offset } => {
                Some(self.plan.resources.buffers[buffer.0].bytes[*offset..offset + view.layout.extent()].to_vec())
            }
            Storage::Texture(region) => {
                let texture = &self.plan.resources.textures[region.texture.0];
                let (texels, size) = (texture.form.to_written(texture.levels.first()?.clone()), texture.form.size());
                Some(self.texels_of(region).flat_map(|at| &texels[at * size..][..size]).copied().collect())
            }
        }
    }

    /// The position of each in its texture.
    fn texels_of(&self, region: &Region) -> impl Iterator<Item = usize> + use<> {
        let [width, height, _] = self.plan.resources.textures[region.texture.0].size.map(|side| side as usize);
        let [x, y, z] =
            [0, 1, 2].map(|axis| region.origin[axis] as usize..(region.origin[axis] + region.size[axis]) as usize);
        itertools::iproduct!(z, y, x).map(move |(z, y, x)| (z * height + y) * width + x)
    }

    /// Before step `number` runs.
    pub fn reference_before<'e>(
        &mut self,
        number: usize,
        expectation: &'e Expectation,
    ) -> Result<Counterpart<'e>, Stop> {
        let Expectation { view, reference, rule, span, .. } = expectation;
        let texture = view.region().map(|region| (region, &self.plan.resources.textures[region.texture.0]));
        let rows = [
            (rule.outliers > 0, "`outliers`"),
            (rule.edges > 0, "a tolerance of `edges`"),
            (rule.unordered, "`unordered`"),
            (matches!(rule.overall, Some(Overall::Nmse(_))), "a tolerance of `nmse`"),
            (
                texture.is_some_and(|(region, _)| region.form.format == TextureFormat::Stencil8),
                "a comparison of a stencil",
            ),
            (texture.is_some_and(|(_, texture)| texture.samples > 1), "a comparison of a texture with several samples"),
        ];
        refuse_any(span, &rows)?;
        let own = self.declared(&view.storage)?;
        Ok(Counterpart::Values(match reference {
            Reference::Values(expected) => expected.piece(0..view.layout.extent()),
            Reference::SameAs(other) => return Ok(Counterpart::Other(other)),
            Reference::Unchanged if let Some(given) = self.given_values(view) => Expected::exactly(given),
            Reference::Unchanged => {
                let (scalar, channels) = word_form(&own);
                let name = self.copy_as(&own, scalar, channels);
                return Ok(Counterpart::Snapshot(Declared { name, scalar: Some(scalar), ..own }));
            }
            Reference::Golden => {
                let file = golden_file(&self.goldens, number, expectation);
                read_golden(&file.stored, self.goldens.read(&file, number)?, view)?
            }
            Reference::Computed(computed) => {
                refuse_any(span, &[(matches!(computed.method, Method::Function(..)), "a Rust function")])?;
                let array = |input: &View| {
                    let mut bytes = self.given_values(input)?;
                    bytes.resize(input.layout.size(), 0);
                    Some(Arc::new(Array::of_resource(&input.layout, &bytes)))
                };
                let arrays: Option<Vec<_>> = computed.inputs.iter().map(array).collect();
                let arrays = arrays
                    .ok_or_else(|| refusal(span, "a reference that is computed from what an earlier step writes"))?;
                compute_reference(computed, view, &arrays, &self.tools.vacant("reference.log")?, self.tools)?
            }
        }))
    }

    pub fn expect(&mut self, expectation: &Expectation, counterpart: Counterpart) -> Result<(), Stop> {
        let Expectation { view, rule, text, span, .. } = expectation;
        self.commands += &comment(&format!("{text}{}", rule.describe()));
        let own = self.declared(&view.storage)?;
        let given = match counterpart {
            Counterpart::Other(other) if rule.overall.is_none() => {
                self.given_values(other).map(|it| rearranged(it, other, view))
            }
            _ => None,
        };
        match (counterpart, given) {
            (Counterpart::Values(expected), _) if rule.overall.is_some() => {
                let other = self.holding(expectation, &own, expected)?;
                self.compare_wholes(expectation, &own, &other)?;
                self.require_all_written(expectation, &own)?
            }
            (Counterpart::Values(expected), _) | (_, Some(expected)) => {
                let elements = self.demands(expectation, &expected)?;
                require_within_reach(&elements, span)?;
                match view.region().and_then(|region| self.as_one_color(region, &elements)) {
                    Some(probe) => self.command(format!("EXPECT {} {probe}", own.name)),
                    None => self.probe(&own, &elements),
                }
                self.require_written(expectation, &own, &elements);
            }
            (Counterpart::Snapshot(other), _) => self.compare_wholes(expectation, &own, &other)?,
            (Counterpart::Other(other), None) => {
                self.require_whole(other, span)?;
                let formats = [view, other].map(|view| view.region().map(|region| region.form.format));
                refuse_any(span, &[(formats[0] != formats[1], "a comparison of resources of two formats")])?;
                let other = self.declared(&other.storage)?;
                self.compare_wholes(expectation, &own, &other)?;
                let unequal = rule.overall.is_some().then_some(&other);
                for side in [&own].into_iter().chain(unequal) {
                    self.require_all_written(expectation, side)?;
                }
                if rule.overall.is_none() {
                    self.require_a_number(expectation, &own)?;
                }
            }
        }
        Ok(())
    }

    /// Those of the resource, as Amber holds it.
    pub fn bytes_of(&self, view: &View) -> usize {
        match &view.storage {
            Storage::Buffer { buffer, .. } => self.plan.resources.buffers[buffer.0].bytes.len(),
            Storage::Texture(region) => {
                self.texels_of(region).count() * texel_form(&self.plan.resources.textures[region.texture.0]).0
            }
        }
    }

    /// Two results that are all NaN do not count as agreeing. The nearest that Amber can say is about one value.
    fn require_a_number(
        &mut self,
        Expectation { view, text, span, .. }: &Expectation,
        own: &Declared,
    ) -> Result<(), Problem> {
        let Some((offset, scalar)) = view.layout.scalars().into_iter().find(|(_, scalar)| scalar.is_float()) else {
            return Ok(());
        };
        let mut channels = vec![Allowed::number(scalar)];
        if let Some(region) = view.region() {
            let (texel_bytes, stored) = texel_form(&self.plan.resources.textures[region.texture.0]);
            if !stored.is_float() {
                return Ok(());
            }
            channels.resize(texel_bytes / scalar.size(), Allowed::anything(scalar));
        }
        let first = [Element { offset, scalar, demand: Demand::Within(channels) }];
        require_within_reach(&first, span)?;
        self.notes
            .insert(format!("The script fails if the first float of `{text}` is a NaN, and the case only if all are."));
        self.probe(own, &first);
        Ok(())
    }

    fn require_whole(&self, view: &View, span: &Span) -> Result<(), Problem> {
        let is_whole = match &view.storage {
            Storage::Buffer { buffer, .. } => {
                let compared: usize = view.layout.scalars().into_iter().map(|(_, scalar)| scalar.size()).sum();
                compared == self.plan.resources.buffers[buffer.0].bytes.len()
            }
            Storage::Texture(region) => {
                region.size == self.plan.resources.textures[region.texture.0].size
                    && !region.form.format.has_stencil_aspect()
            }
        };
        refuse_any(span, &[(!is_whole, "this comparison of a part of a resource, or of one with padding")])
    }

    /// Declares a resource like the target's, with the expected values.
    fn holding(
        &mut self,
        Expectation { view, span, .. }: &Expectation,
        own: &Declared,
        expected: Expected,
    ) -> Result<Declared, Stop> {
        self.require_whole(view, span)?;
        refuse_any(span, &[(!expected.compares_everything(), "\"any\" under a bound on the whole")])?;
        let is_finite =
            |(at, scalar): (usize, Scalar)| scalar.number(scalar.read(&expected.bytes, at)).as_float().is_finite();
        let are_all_finite = view.layout.scalars().into_iter().all(is_finite);
        refuse_any(span, &[(!are_all_finite, "a NaN or an infinity under a bound on the whole")])?;
        let name = match view.region() {
            Some(region) => {
                let texture = &self.plan.resources.textures[region.texture.0];
                self.image_of_bits(texture, &texture.form.to_stored(expected.bytes).map_err(Stop::Skip)?)
            }
            None => self.declare_buffer("expected", integer(own.element_bytes, false), &expected.bytes),
        };
        Ok(Declared { name, scalar: None, element_bytes: own.element_bytes })
    }

    fn compare_wholes(
        &mut self,
        Expectation { view, rule, text, span, .. }: &Expectation,
        own: &Declared,
        other: &Declared,
    ) -> Result<(), Problem> {
        self.require_whole(view, span)?;
        let is_exact = rule.within.is_none() && rule.relation == Relation::Equal;
        refuse_any(span, &[(!is_exact, "a tolerance, or `is`, between values that steps have computed")])?;
        let Some(overall) = rule.overall else {
            if view.layout.holds_floats() && !rule.bits {
                self.notes.insert(format!(
                    "Amber compares `{text}` bit for bit, so it tells 0 from -0, and one NaN from another."
                ));
            }
            let (scalar, channels) = word_form(own);
            let [own, other] = match own.scalar.is_some() && own.scalar == other.scalar {
                true => [own.name.clone(), other.name.clone()],
                false => [own, other].map(|it| self.copy_as(it, scalar, channels)),
            };
            self.command(format!("EXPECT {own} EQ_BUFFER {other}"));
            return Ok(());
        };
        let channels = view.region().map_or(1, |region| region.form.channels);
        // Amber subtracts integers of 32 bits or more in their own type, which wraps around.
        let is_read_rightly = |scalar: &Scalar| {
            scalar.is_float() == (scalar.size() >= size_of::<u32>()) && channels * scalar.size() == own.element_bytes
        };
        let scalar = view.layout.only_scalar().filter(is_read_rightly);
        let scalar = scalar.ok_or_else(|| refusal(span, "a bound on the whole of values of these types"))?;
        let (comparison, bound) = match overall {
            Overall::Histogram(_) if (scalar, channels) != (Scalar::U8, 4) => {
                return Err(refusal(span, "a `histogram` of other than four unsigned channels"));
            }
            Overall::Histogram(bound) => ("EQ_HISTOGRAM_EMD_BUFFER", bound),
            Overall::Rmse(bound) | Overall::Nmse(bound) => ("RMSE_BUFFER", bound),
        };
        let [first, second] = [own, other].map(|it| self.copy_as(it, scalar, channels));
        self.command(format!("EXPECT {first} {comparison} {second} TOLERANCE {}", float(bound)));
        if scalar.is_float() {
            self.notes.insert(format!(
                "Amber would pass an error that is a NaN, so the script wants all of `{text}` finite."
            ));
            let offsets = (0..view.layout.scalar_count() / channels).map(|nth| nth * own.element_bytes);
            let demand = || Demand::Within(vec![Allowed::finite(scalar); channels]);
            let finite = offsets.map(|offset| Element { offset, scalar, demand: demand() }).collect_vec();
            [own, other].into_iter().for_each(|it| self.probe(it, &finite));
        }
        Ok(())
    }

    /// What each value of a buffer, or each texel, has to be.
    fn demands(
        &self,
        Expectation { view, rule, span, .. }: &Expectation,
        expected: &Expected,
    ) -> Result<Vec<Element>, Problem> {
        let value = |at: usize, scalar: Scalar| expected.compares(at).then(|| scalar.read(&expected.bytes, at));
        let element = |offset, scalar, demand: Result<Demand, &str>| {
            demand.map(|demand| Element { offset, scalar, demand }).map_err(|what| refusal(span, what))
        };
        let region = match &view.storage {
            Storage::Buffer { offset, .. } => {
                let compared = view.layout.scalars().into_iter().filter(|&(at, _)| expected.compares(at));
                return compared
                    .map(|(at, scalar)| element(offset + at, scalar, demand(rule, scalar, &[value(at, scalar)])))
                    .collect();
            }
            Storage::Texture(region) => region,
        };
        let (form, (texel_bytes, stored)) = (region.form, texel_form(&self.plan.resources.textures[region.texture.0]));
        let scalar = view.layout.only_scalar().unwrap_or(form.scalar);
        let order = channel_order(region);
        let of_texel = |(nth, position): (usize, usize)| {
            let start = nth * form.size();
            let values = order.iter().map(|channel| value(start + channel * scalar.size(), scalar)).collect_vec();
            let (scalar, demand) = match values[..] {
                _ if values.iter().all(Option::is_none) => return None,
                _ if texel_bytes == form.size() => (scalar, demand(rule, scalar, &values)),
                [Some(depth)] => (stored, demand_of_short_depth(rule, depth)),
                _ => {
                    let is_exact =
                        rule.within.is_none() && rule.relation == Relation::Equal && values.iter().all(Option::is_some);
                    let packed =
                        form.to_stored(expected.bytes[start..][..form.size()].to_vec()).ok().filter(|_| is_exact);
                    let demand =
                        packed.map(|bytes| Demand::Within(vec![Allowed::only(stored, stored.read(&bytes, 0))]));
                    (stored, demand.ok_or("a tolerance, `is` or \"any\" for a packed format"))
                }
            };
            Some(element(position * texel_bytes, scalar, demand))
        };
        self.texels_of(region).enumerate().filter_map(of_texel).collect()
    }

    /// The rest of an `EXPECT` for a rectangle of one colour.
    fn as_one_color(
        &self,
        region @ Region { form, origin: [x, y, _], size: [width, height, _], .. }: &Region,
        elements: &[Element],
    ) -> Option<String> {
        let is_plain = [TextureFormat::Rgba8Unorm, TextureFormat::Bgra8Unorm].iter().any(|own| form.format == *own);
        let is_flat = self.plan.resources.textures[region.texture.0].size[2] == 1;
        let is_all = elements.len() == (width * height) as usize && elements[0].scalar == Scalar::U8;
        let Demand::Within(channels) = elements.iter().map(|it| &it.demand).all_equal_value().ok()? else {
            return None;
        };
        let in_order =
            channel_order(region).into_iter().map(|at| channels.get(at).cloned()).collect::<Option<Vec<_>>>();
        let probe = color_probe(&in_order.filter(|_| is_plain && is_flat && is_all)?)?;
        Some(format!("IDX {x} {y} SIZE {width} {height} {probe}"))
    }
}

/// The type and the count of the unsigned channels that hold one of its elements.
fn word_form(resource: &Declared) -> (Scalar, usize) {
    let word = integer(resource.element_bytes.min(size_of::<u64>()), false);
    (word, resource.element_bytes / word.size())
}

/// For each channel in memory, its place in RGBA. The reverse is the same.
fn channel_order(Region { form, .. }: &Region) -> Vec<usize> {
    let numbered: Vec<u8> = (0..form.channels as u8).collect();
    let is_of_bytes = form.scalar.size() == 1;
    if is_of_bytes { form.to_written(numbered) } else { numbered }.into_iter().map(usize::from).collect()
}

/// For the channels of one element, of which those with no value may be anything.
fn demand(rule: &Rule, scalar: Scalar, values: &[Option<u64>]) -> Result<Demand, &'static str> {
    let whole: Option<Vec<u64>> = values.iter().copied().collect();
    let is_number = |&bits: &u64| scalar.number(bits).as_float().is_finite();
    if rule.relation == Relation::Different {
        let is_by_bits = |bits: &u64| !scalar.is_float() || rule.bits || (is_number(bits) && scalar.rank(*bits) != 0);
        let unlike = whole.filter(|all| rule.within.is_none() && all.iter().all(is_by_bits));
        return unlike
            .map(Demand::Unlike)
            .ok_or("`is = \"different\"` with a tolerance, \"any\", or a float that is 0 or not finite");
    }
    let margin = match rule.within.clone().unwrap_or_default() {
        _ if rule.bits || rule.relation != Relation::Equal || !matches!(scalar, Scalar::F32 | Scalar::F64) => None,
        Tolerance { ulp: None, abs, rel: None } => {
            Some(Margin::Absolute(abs.unwrap_or(0.0))).filter(|_| abs != Some(f64::INFINITY))
        }
        Tolerance { ulp: None, abs: None, rel: Some(rel) } => {
            Some(Margin::Relative(rel)).filter(|_| rel.is_finite() && values.iter().flatten().all(is_number))
        }
        _ => None,
    };
    if let Some((values, margin)) = whole.zip(margin) {
        return Ok(Demand::Near(values, margin));
    }
    let allowed = |value: &Option<u64>| match *value {
        None => Some(Allowed::anything(scalar)),
        Some(bits) if rule.bits => Some(Allowed::only(scalar, bits)),
        Some(bits) if scalar.number(bits).as_float().is_nan() => {
            (rule.relation == Relation::Equal).then(|| Allowed::any_nan(scalar))
        }
        Some(bits) => {
            let ranks = matching_ranks(scalar, scalar.rank(bits), |actual| rule.matches(scalar, bits, actual));
            ranks.map(|ranks| Allowed::ranks(scalar, ranks))
        }
    };
    values.iter().map(allowed).collect::<Option<_>>().map(Demand::Within).ok_or(IMPOSSIBLE)
}

const IMPOSSIBLE: &str = "an expectation that no value meets";

/// A case has a 16-bit depth as a float.
fn demand_of_short_depth(rule: &Rule, expected: u64) -> Result<Demand, &'static str> {
    if rule.relation == Relation::Different {
        return Err("`is = \"different\"` for a 16-bit depth");
    }
    let nearest = (f32::from_bits(expected as u32) * f32::from(u16::MAX)).round() as i128;
    let matches =
        |stored: u64| rule.matches(Scalar::F32, expected, (stored as f32 / f32::from(u16::MAX)).to_bits().into());
    let ranks = matching_ranks(Scalar::U16, nearest, matches).ok_or(IMPOSSIBLE)?;
    Ok(Demand::Within(vec![Allowed::ranks(Scalar::U16, ranks)]))
}
