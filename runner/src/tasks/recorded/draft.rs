//! The resources of a case that is being made, and how its steps bind them.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use itertools::Itertools;
use shadecheck_layer::spool::{self, Item};

use super::buffers::{Buffers, spelt};
use super::prepared::{Prepared, name_of};
use super::shaders::RecordedStage;
use super::textures::Textures;
use super::values::{merged_constants, with_addresses};
use super::written::{RecordedCase, named};
use crate::base::{At, Named};
use crate::format::{self, Bind, OneOrMany, SampledView};
use crate::shader::{ImageUse, Resource, ResourceKind};
use crate::vocabulary::Scalar;
use crate::vocabulary::graphics::FilterMode;

pub(super) struct Draft {
    pub made: RecordedCase,
    pub buffers: Buffers,
    pub textures: Textures,
    /// Whether shaders are named after their pipelines, and steps say which they run.
    pub has_several_pipelines: bool,
    /// Whether its spans have ended, and it is to hold no more than they used.
    pub is_of_known_results: bool,
    samplers: Vec<(spool::Sampler, At<String>)>,
    /// By the address of its module.
    shaders: HashMap<usize, At<String>>,
}

impl Draft {
    pub fn new(made: RecordedCase, steps: &[Prepared], is_of_known_results: bool) -> Result<Self, String> {
        Ok(Self {
            made,
            buffers: Buffers::of(steps),
            textures: Textures::of(steps)?,
            has_several_pipelines: steps.iter().filter(|step| !step.stages.is_empty()).count() > 1,
            is_of_known_results,
            samplers: Vec::new(),
            shaders: HashMap::new(),
        })
    }

    /// The name of a stage's shader. `wanted` is for a new one.
    pub fn shader(&mut self, stage: &RecordedStage, wanted: &str) -> At<String> {
        let Self { made, shaders, .. } = self;
        let name = shaders.entry(Rc::as_ptr(&stage.module).addr()).or_insert_with(|| {
            let (name, file) = (made.new_name(wanted), made.file("modules", "spv", stage.module.bytes.clone()));
            let allow_invalid = stage.module.broken_rule.clone().map(Into::into);
            made.case
                .shaders
                .push((name.clone(), format::Shader { allow_invalid, ..format::Shader::in_file(file.value) }));
            name
        });
        name.clone()
    }

    pub fn shader_of_draw(&mut self, stage: &RecordedStage, pipeline: &str) -> At<String> {
        let kind = stage.kernel.stage.name();
        self.shader(stage, &if self.has_several_pipelines { format!("{kind}-{pipeline}") } else { kind.to_owned() })
    }

    /// With all that its shaders are given, and nothing else.
    pub fn step_for_shaders(&mut self, step: &Prepared) -> Result<format::Step, String> {
        let mut written = format::Step { constants: merged_constants(&step.stages)?, ..Default::default() };
        for (resource, items) in step.bound.iter().unique_by(|(resource, _)| resource.slot) {
            let variables = step.bound.iter().map(|(own, _)| own).filter(|own| own.slot == resource.slot).collect_vec();
            let binds = items.iter().map(|item| self.bind(&variables, item)).try_collect()?;
            written.bind.push((resource.slot_name().into(), OneOrMany(binds)));
        }
        let Some(program) = step.operation.work.program() else { return Ok(written) };
        written.subgroup_size = program.stages.iter().find_map(|stage| stage.subgroup_size).map(Into::into);
        let blocks =
            step.stages.iter().filter_map(|stage| stage.kernel.interface.push.as_ref()).unique_by(spelt).collect_vec();
        let mut bytes = program.push.clone();
        bytes.resize(blocks.iter().map(|block| block.size()).max().unwrap_or(0).next_multiple_of(4), 0);
        match blocks[..] {
            [] => {}
            [block] => {
                let addresses =
                    step.pointers.iter().map(|it| (it.address.at, self.buffers.address(&it.address, &mut self.made)));
                written.push = Some(with_addresses(block, &bytes, 0, &BTreeMap::from_iter(addresses))?);
            }
            _ if !step.pointers.is_empty() => {
                return Err("its stages declare addresses in different push constants".to_owned());
            }
            _ => written.push_buffer = Some(self.buffers.constant("push", Scalar::U32, &bytes, &mut self.made)),
        }
        Ok(written)
    }

    /// `variables` are those of the step's stages that have this descriptor.
    fn bind(&mut self, variables: &[&Resource], item: &Item) -> Result<Bind, String> {
        let resource = variables[0];
        match (item, &resource.kind) {
            (Item::Buffer { range, format, .. }, _) => self.buffers.bind(variables, range, *format, &mut self.made),
            (Item::Sampler(sampler) | Item::Image { sampler: Some(sampler), .. }, ResourceKind::Sampler { .. }) => {
                self.sampler(resource, sampler).map(Bind::Whole)
            }
            (Item::Image { view, sampler, .. }, ResourceKind::Image(image)) => {
                let seen = self.textures.view(view, &name_of(resource), &mut self.made)?;
                self.textures.note_stencil_read(view);
                let combined = sampler.as_ref().filter(|_| resource.kind.is_combined());
                let sampler = combined.map(|it| self.sampler(resource, it)).transpose()?;
                let is_sampled = matches!(image.usage, ImageUse::Sampled | ImageUse::Combined { .. });
                let letters = swizzle_letters(view.swizzle);
                let swizzle = (is_sampled && letters != "rgba").then(|| named(&letters)).transpose()?;
                Ok(match (&seen, &sampler, swizzle) {
                    (format::View { mip: None, layer: None, format: None, texture }, None, None) => {
                        Bind::Whole(texture.clone())
                    }
                    _ => Bind::View(SampledView { view: seen, sampler, swizzle }),
                })
            }
            _ => Err(format!("its descriptor {} is not of the kind that the shader declares", resource.slot_name())),
        }
    }

    fn sampler(&mut self, resource: &Resource, sampler: &spool::Sampler) -> Result<At<String>, String> {
        if let Some((_, name)) = self.samplers.iter().find(|(known, _)| known == sampler) {
            return Ok(name.clone());
        }
        let [mag_filter, min_filter, mip_filter] =
            sampler.is_linear.map(|is_linear| is_linear.then_some(FilterMode::Linear));
        let has_border = sampler.address.iter().any(|mode| mode.ends_with("border"));
        let modes = if sampler.address.iter().all_equal() { &sampler.address[..1] } else { &sampler.address };
        let declared = format::Sampler {
            filter: None,
            mag_filter,
            min_filter,
            mip_filter,
            address: Some(OneOrMany(modes.iter().map(|mode| named(mode)).try_collect()?)),
            border: has_border.then(|| named(&sampler.border)).transpose()?,
            lod: Some(sampler.lod),
            lod_bias: Some(sampler.lod_bias).filter(|&bias| bias != 0.0),
            anisotropy: Some(sampler.anisotropy).filter(|&most| most > 1),
            compare: sampler.compare.as_deref().map(named).transpose()?,
        };
        let suffix = if resource.kind.is_combined() { "-sampler" } else { "" };
        let name = self.made.new_name(&(name_of(resource) + suffix));
        self.made.case.samplers.push((name.clone(), declared));
        self.samplers.push((sampler.clone(), name.clone()));
        Ok(name)
    }
}

/// From `VkComponentSwizzle`, in which 0 leaves a channel as it is.
fn swizzle_letters(swizzle: [i32; 4]) -> String {
    let letter =
        |(number, own): (i32, char)| "?01rgba".chars().nth(number as usize).filter(|_| number > 0).unwrap_or(own);
    swizzle.into_iter().zip("rgba".chars()).map(letter).collect()
}
