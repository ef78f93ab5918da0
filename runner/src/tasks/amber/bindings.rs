//! The lines of a pipeline that bind a step's resources.

use itertools::Itertools;

use super::script::{Script, refusal, refuse_any};
use super::spelling::{address_mode, comparison, float};
use crate::base::{Problem, Span};
use crate::case::Sampler;
use crate::data::NumberKind;
use crate::plan::{Binding, BindingKind, BoundKernel, Item, PlannedStep, TextureView};
use crate::shader::BufferKind;
use crate::vocabulary::graphics::{SamplerBorderColor, spelling};
use crate::vocabulary::{Scalar, Stage};

impl Script<'_> {
    pub fn bind_all(&mut self, step: &PlannedStep) -> Result<Vec<String>, Problem> {
        let mut lines = Vec::new();
        let mut bound: Vec<&Binding> = Vec::new();
        for stage in &step.stages {
            for binding in stage.bindings.iter().filter(|binding| binding.split_from.is_none()) {
                match stage.kernel.stage {
                    _ if !binding.kind.is_writable() => {}
                    Stage::Compute => {}
                    Stage::Fragment => self.require_feature("fragmentStoresAndAtomics"),
                    _ => self.require_feature("vertexPipelineStoresAndAtomics"),
                }
                match bound.iter().find(|other| other.slot == binding.slot) {
                    None => lines.push(self.bind(binding, stage)?),
                    Some(other) if other.items == binding.items => {}
                    Some(_) => {
                        return Err(refusal(&binding.span, "two stages with different resources in one binding"));
                    }
                }
                bound.push(binding);
            }
        }
        refuse_any(&step.spec.span, &[(!step.push.addresses.is_empty(), "a buffer's address")])?;
        if !step.push.bytes.is_empty() {
            let name = self.declare_buffer("push", Scalar::U32, &step.push.bytes);
            lines.push(format!("BIND BUFFER {name} AS push_constant"));
        }
        Ok(lines)
    }

    fn bind(&mut self, binding: &Binding, stage: &BoundKernel) -> Result<String, Problem> {
        let Binding { slot, span, kind, count, items, .. } = binding;
        let is_partly_bound = count.is_some_and(|count| count as usize != items.len());
        refuse_any(span, &[(is_partly_bound, "an array of descriptors that is partly bound")])?;
        let array = if items.len() > 1 { "_ARRAY" } else { "" };
        let place = format!("DESCRIPTOR_SET {} BINDING {}", slot.set, slot.binding);
        let has_integers = |binding: &Binding| matches!(binding.kind, BindingKind::Texture { numbers, .. } if numbers != NumberKind::Float);
        let samples_integers = has_integers(binding)
            || stage.bindings.iter().filter(|it| matches!(it.kind, BindingKind::Texture { .. })).all(has_integers);
        let names = self.names_of(items, samples_integers, span)?.join(" ");
        let combined = stage.bindings.iter().find(|other| other.split_from == Some(*slot));
        let role = match (kind, combined) {
            (BindingKind::Sampler { .. }, _) => return Ok(format!("BIND SAMPLER{array} {names} {place}")),
            (BindingKind::Buffer(BufferKind::Uniform), _) => "uniform".to_owned(),
            (BindingKind::Buffer(_), _) => "storage".to_owned(),
            (BindingKind::StorageTexture { .. }, _) => "storage_image".to_owned(),
            (BindingKind::Texture { .. }, None) => "sampled_image".to_owned(),
            (BindingKind::Texture { .. }, Some(samplers)) => {
                refuse_any(span, &[(!samplers.items.iter().all_equal(), "an array of images with several samplers")])?;
                let names = self.names_of(&samplers.items[..1], has_integers(binding), span)?;
                format!("combined_image_sampler SAMPLER {}", names[0])
            }
            (BindingKind::TexelBuffer { .. }, _) => return Err(refusal(span, "a texel buffer")),
            (BindingKind::InputAttachment { .. }, _) => return Err(refusal(span, "an input attachment")),
            (BindingKind::Scene { .. }, _) => return Err(refusal(span, "a scene")),
        };
        Ok(format!("BIND BUFFER{array} {names} AS {role} {place}{}", self.ranges_of(items, span)?))
    }

    fn names_of(&mut self, items: &[Item], samples_integers: bool, span: &Span) -> Result<Vec<String>, Problem> {
        let name = |item: &Item| match item {
            Item::Buffer(range) => Ok(self.buffer(range.buffer)?.name),
            Item::Texture(view) => {
                let texture = &self.plan.resources.textures[view.texture.0];
                let rows = [
                    (texture.samples > 1, "a bound texture with several samples"),
                    (texture.form.format.has_stencil_aspect(), "a bound texture with a stencil"),
                ];
                refuse_any(span, &rows).and_then(|()| self.whole_image(view, span))
            }
            Item::Sampler(sampler) => self.sampler(sampler, samples_integers, span),
            Item::Scene(_) => Err(refusal(span, "a scene")),
        };
        items.iter().map(name).collect()
    }

    pub fn whole_image(&mut self, view: &TextureView, span: &Span) -> Result<String, Problem> {
        let (name, texture) = (self.image(view.texture)?.name, &self.plan.resources.textures[view.texture.0]);
        let rows = [
            (view.format != texture.form.format, "a view in another format"),
            (view.is_swizzled(), "a swizzled view"),
            (view.dimension != texture.dimension, "a view of another dimension"),
        ];
        refuse_any(span, &rows).map(|()| name)
    }

    fn ranges_of(&self, items: &[Item], span: &Span) -> Result<String, Problem> {
        let ranges = || items.iter().filter_map(|item| if let Item::Buffer(range) = item { Some(range) } else { None });
        refuse_any(span, &[(ranges().any(|range| range.size == 0), "an empty binding")])?;
        if ranges().all(|range| range.size == self.plan.resources.buffers[range.buffer.0].bytes.len() as u64) {
            return Ok(String::new());
        }
        let [offsets, sizes] = [ranges().map(|it| it.offset).join(" "), ranges().map(|it| it.size).join(" ")];
        Ok(format!(" DESCRIPTOR_OFFSET {offsets} DESCRIPTOR_RANGE {sizes}"))
    }

    fn sampler(&mut self, sampler: &Sampler, samples_integers: bool, span: &Span) -> Result<String, Problem> {
        // No texture has mips, so the filter between them does nothing.
        let Sampler { filters: [magnifying, minifying, _], address, border, lod, lod_bias, anisotropy, compare } =
            *sampler;
        refuse_any(span, &[(lod_bias != 0.0, "a sampler's `lod_bias`"), (anisotropy > 1, "a sampler's `anisotropy`")])?;
        let border = match border {
            SamplerBorderColor::OpaqueBlack => "opaque_black",
            SamplerBorderColor::OpaqueWhite => "opaque_white",
            SamplerBorderColor::TransparentBlack | SamplerBorderColor::Zero => "transparent_black",
        };
        let ([u, v, w], [least, most]) = (address.map(address_mode), lod.map(|level| float(level.into())));
        let (name, kind) = (self.name_like("sampler"), if samples_integers { "int" } else { "float" });
        let compare =
            compare.map(|function| format!(" COMPARE on COMPARE_OP {}", comparison(function))).unwrap_or_default();
        self.declarations += &format!(
            "SAMPLER {name} MAG_FILTER {} MIN_FILTER {} ADDRESS_MODE_U {u} ADDRESS_MODE_V {v} ADDRESS_MODE_W {w} \
             BORDER_COLOR {kind}_{border} MIN_LOD {least} MAX_LOD {most}{compare}\n",
            spelling(magnifying),
            spelling(minifying)
        );
        Ok(name)
    }

    /// Adds a pipeline, and gives its name.
    pub fn pipeline(&mut self, kind: &str, like: &str, lines: &[String]) -> String {
        let name = self.name_like(like);
        let body = lines.iter().flat_map(|block| block.lines()).map(|line| format!("  {line}\n")).join("");
        self.pipelines += &format!("PIPELINE {kind} {name}\n{body}END\n\n");
        name
    }
}
