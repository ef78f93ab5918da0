//! Clearing a draw's attachments. Amber's `CLEAR` takes all of a pipeline's, with one colour in steps of 1/255.

use itertools::Itertools;

use super::resources::as_amber_holds;
use super::script::{Script, refusal, refuse_any};
use super::spelling::float;
use crate::base::{Span, Stop};
use crate::data::NumberKind;
use crate::plan::{ColorAttachment, DepthAttachment, Draw, ResourceId};

impl Script<'_> {
    /// What `CLEAR_COLOR` is given for it, if that stores the same texel.
    fn clear_color(&self, color: &ColorAttachment) -> Option<String> {
        let (values, form) = (color.clear?, self.plan.resources.textures[color.view.texture.0].form);
        let steps = values.map(|value| (value * 255.0).round().clamp(0.0, 255.0));
        let is_same = form.texel_of(steps.map(|step| f64::from(step as f32 / 255.0))) == form.texel_of(values);
        // The floats' bits are taken for integers.
        let takes_floats = form.kind() == NumberKind::Float || values == [0.0; 4];
        (is_same && takes_floats).then(|| steps.iter().join(" "))
    }

    /// The depth and the stencil to clear to, if any. Contents with a stencil can be given only so.
    fn clear_values(&self, depth: &DepthAttachment, span: &Span) -> Result<Option<(f32, u8)>, Stop> {
        let texture = &self.plan.resources.textures[depth.view.texture.0];
        if !texture.form.format.has_stencil_aspect() {
            return Ok(depth.clear_depth.map(|depth| (depth, 0)));
        }
        let is_as_given = !self.written.contains(&ResourceId::Texture(depth.view.texture.0));
        let given = texture.levels.first().and_then(|level| level.as_chunks().0.iter().all_equal_value().ok());
        let given = given.map(|&bytes| f32::from_le_bytes(bytes)).filter(|_| is_as_given);
        match (depth.clear_depth.or(given), depth.clear_stencil.or(is_as_given.then_some(texture.stencil))) {
            (Some(depth), Some(stencil)) => Ok(Some((depth, stencil))),
            (None, None) => Ok(None),
            (None, Some(_)) if is_as_given => {
                Err(refusal(span, "depths that differ, in a texture with a stencil").into())
            }
            _ => Err(refusal(span, "a clear of only the depth, or only the stencil").into()),
        }
    }

    fn clear_pipeline(&mut self, pipeline: &str, color: Option<String>, depth: Option<(f32, u8)>) {
        color.into_iter().for_each(|color| self.command(format!("CLEAR_COLOR {pipeline} {color}")));
        if let Some((depth, stencil)) = depth {
            self.command(format!("CLEAR_DEPTH {pipeline} {}", float(depth.into())));
            self.command(format!("CLEAR_STENCIL {pipeline} {stencil}"));
        }
        self.command(format!("CLEAR {pipeline}"));
    }

    /// `pipeline` is the draw's own.
    pub fn clear(&mut self, pipeline: &str, Draw { attachments, spec, .. }: &Draw) -> Result<(), Stop> {
        let depth = attachments.depth.as_ref().map(|depth| self.clear_values(depth, &spec.span)).transpose()?;
        let colors: Vec<Option<String>> = attachments.colors.iter().map(|color| self.clear_color(color)).collect();
        if colors.iter().all(Option::is_some) && colors.iter().all_equal() && depth != Some(None) {
            self.clear_pipeline(pipeline, colors.into_iter().flatten().next(), depth.flatten());
            return Ok(());
        }
        // Amber keeps no samples from one pipeline to the next.
        let what = "attachments of several samples that are not all cleared, and to one colour";
        refuse_any(&spec.span, &[(attachments.samples > 1, what)])?;
        for (color, steps) in attachments.colors.iter().zip(colors) {
            let (Some(values), name) = (color.clear, self.image(color.view.texture)?.name) else { continue };
            if steps.is_some() {
                let own =
                    self.pipeline_to_clear(attachments.size, &[format!("BIND BUFFER {name} AS color LOCATION 0")])?;
                self.clear_pipeline(&own, steps, None);
                continue;
            }
            let texture = &self.plan.resources.textures[color.view.texture.0];
            let texel = texture.form.to_stored(texture.form.texel_of(values)).map_err(Stop::Skip)?;
            let count = attachments.size.iter().product::<u32>() as usize;
            let bits = self.image_of_bits(texture, &as_amber_holds(texture, &texel.repeat(count)));
            self.command(format!("COPY {bits} TO {name}"));
            self.notes
                .insert(format!("Amber cannot clear `{}` to its colour, which is copied there instead.", texture.name));
        }
        if let Some((attachment, values)) = attachments.depth.as_ref().zip(depth.flatten()) {
            let bind = format!("BIND BUFFER {} AS depth_stencil", self.image(attachment.view.texture)?.name);
            let lines = [self.unused_color(1), bind];
            let own = self.pipeline_to_clear(attachments.size, &lines)?;
            self.clear_pipeline(&own, None, Some(values));
        }
        Ok(())
    }

    fn pipeline_to_clear(&mut self, [width, height]: [u32; 2], binds: &[String]) -> Result<String, Stop> {
        let start = [self.attach_fullscreen()?, format!("FRAMEBUFFER_SIZE {width} {height}")];
        Ok(self.pipeline("graphics", "clearing", &[&start, binds].concat()))
    }

    /// Binds a colour attachment for a pipeline that has none, since Amber would share one of its own among all sizes.
    pub fn unused_color(&mut self, samples: u32) -> String {
        let name = self.name_like("unused");
        self.declarations += &format!("BUFFER {name} FORMAT R8G8B8A8_UNORM SAMPLES {samples}\n");
        format!("BIND BUFFER {name} AS color LOCATION 0")
    }
}
