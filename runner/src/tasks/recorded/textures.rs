//! From the images and samplers that dispatches bind to a case's. Each view becomes a texture of its own.

use std::collections::HashMap;

use shadecheck_layer::spool::{self, Image, Item};

use super::{RecordedCase, Step, name_of};
use crate::base::{At, Kind};
use crate::data::{NumberKind, TexelForm};
use crate::format::{
    self, Bind, ByName, Contents, Expectation, Form, Level, OneOrMany, Reference, SampledView, Within,
};
use crate::shader::{ImageUse, Resource};
use crate::vocabulary::graphics::{FilterMode, StorageTextureAccess};

#[derive(Default)]
pub(super) struct Textures {
    /// By view: its latest texture, and each level as the case has left it so far.
    known: HashMap<String, (At<String>, Vec<Vec<u8>>)>,
    samplers: Vec<(spool::Sampler, At<String>)>,
}

/// The layer spells names as a case does.
fn named<T: Form>(name: &str) -> Result<T, String> {
    T::read(&Kind::Text(name.to_owned()).into()).map_err(|problem| problem.message)
}

impl Textures {
    pub fn bind(
        &mut self,
        step: &Step,
        resource: &Resource,
        image: usize,
        sampler: Option<&spool::Sampler>,
        draft: &mut RecordedCase,
    ) -> Result<Bind, String> {
        let image = &step.recorded.capture.resources.images[image];
        let levels: Vec<Vec<u8>> = image.levels.iter().map(|level| step.recorded.before(level).to_vec()).collect();
        let name = match self.known.get(&image.identity) {
            Some((name, known)) if *known == levels => name.clone(),
            _ => {
                let name = draft.new_name(&name_of(resource));
                let texture = declaration(image, &levels, draft)?;
                draft.case.textures.push((name.clone(), texture));
                self.known.insert(image.identity.clone(), (name.clone(), levels));
                name
            }
        };
        Ok(match sampler.filter(|_| resource.kind.is_combined()) {
            Some(sampler) => Bind::View(SampledView {
                view: name.into(),
                sampler: Some(self.sampler(resource, sampler, draft)?),
                swizzle: None,
            }),
            None => Bind::Whole(name),
        })
    }

    pub fn sampler(
        &mut self,
        resource: &Resource,
        sampler: &spool::Sampler,
        draft: &mut RecordedCase,
    ) -> Result<At<String>, String> {
        if let Some((_, name)) = self.samplers.iter().find(|(known, _)| known == sampler) {
            return Ok(name.clone());
        }
        let [mag_filter, min_filter, mip_filter] =
            sampler.is_linear.map(|is_linear| is_linear.then_some(FilterMode::Linear));
        let has_border = sampler.address.iter().any(|mode| mode.ends_with("border"));
        let declared = format::Sampler {
            filter: None,
            mag_filter,
            min_filter,
            mip_filter,
            address: Some(OneOrMany(sampler.address.iter().map(|mode| named(mode)).collect::<Result<_, _>>()?)),
            border: has_border.then(|| named(&sampler.border)).transpose()?,
            lod: Some(sampler.lod),
            lod_bias: None,
            anisotropy: None,
            compare: sampler.compare.as_deref().map(named).transpose()?,
        };
        let name = draft.new_name(&name_of(resource));
        draft.case.samplers.push((name.clone(), declared));
        self.samplers.push((sampler.clone(), name.clone()));
        Ok(name)
    }

    /// What the step left in each image that it may write.
    pub fn expect(&mut self, step: &Step, draft: &mut RecordedCase) -> Result<ByName<OneOrMany<Expectation>>, String> {
        let is_written = |resource: &Resource| {
            resource.kind.image().is_some_and(|image| matches!(image.usage, ImageUse::Storage { access, .. } if access != StorageTextureAccess::ReadOnly))
        };
        let mut all: ByName<OneOrMany<Expectation>> = Vec::new();
        for item in step.bound()?.into_iter().filter(|(resource, _)| is_written(resource)).flat_map(|(_, items)| items)
        {
            let Item::Image(image, _) = item else { continue };
            let image = &step.recorded.capture.resources.images[*image];
            let Some(((name, levels), after)) =
                self.known.get_mut(&image.identity).zip(step.recorded.after(&image.levels[0]))
            else {
                continue;
            };
            if all.iter().any(|(known, _)| known == name) {
                continue;
            }
            let form = TexelForm::of(named::<crate::vocabulary::Format>(&image.format)?);
            let before = form.to_written(std::mem::replace(&mut levels[0], after.to_vec()));
            let of_floats = draft.tolerance_for(
                step,
                &form.grid(image.size.map(|side| (0, side))),
                &before,
                &form.to_written(after.to_vec()),
            );
            // A driver may round to either of the two nearest steps.
            let is_normalised = form.kind() == NumberKind::Float && draft.tolerance != Some(0.0);
            let within = of_floats.or(is_normalised.then(|| Within { abs: Some(1.0), ..Within::default() }));
            all.push((
                name.clone(),
                Expectation { within, ..Reference::File(draft.file("data", "bin", after.to_vec())).into() }.into(),
            ));
        }
        Ok(all)
    }
}

fn declaration(image: &Image, levels: &[Vec<u8>], draft: &mut RecordedCase) -> Result<format::Texture, String> {
    let axes = match &*image.dimension {
        "1d" => 1,
        "2d" => 2,
        _ => 3,
    };
    let mut files = levels.iter().map(|bytes| Contents::File(draft.file("data", "bin", bytes.clone())));
    Ok(format::Texture {
        format: Some(named(&image.format)?),
        size: Some(image.size[..axes].to_vec().into()),
        dimension: Some(named(&image.dimension)?),
        mips: (levels.len() > 1).then_some(levels.len() as u32),
        contents: files.next(),
        mip: (1..)
            .zip(files)
            .map(|(number, file): (u32, _)| {
                (number.to_string().into(), Level { contents: Some(file), written: Default::default() })
            })
            .collect(),
        ..Default::default()
    })
}
