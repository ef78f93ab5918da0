//! All of a case's resources, found by name and held to one limit.

use super::buffer_layouts::Users;
use super::names::Class;
use super::wiring::Wire;
use super::{Buffer, BufferId, Geometry, Scene, Texture};
use crate::base::{Parsed, Problem, Span};
use crate::case::{Case, is_png};
use crate::format;
use crate::vocabulary::graphics::TextureViewDimension;

/// The most that all of a case's buffers and textures may hold together. A fuzzer would spend all its time filling that much.
const MAX_BYTES: usize = if cfg!(fuzzing) { 1 << 20 } else { 2 << 30 };

/// Up to this size a resource is filled at once, so that a mistake in its contents shows on any adapter.
const SMALL_BYTES: usize = 8 << 20;

pub(crate) struct Resources {
    pub buffers: Vec<Buffer>,
    pub textures: Vec<Texture>,
    pub geometries: Vec<Geometry>,
    pub scenes: Vec<Scene>,
}

impl Resources {
    pub(super) fn new(users: &Users) -> Parsed<Self> {
        let case = users.case;
        let mut total = 0_usize;
        let mut count = |bytes: usize, span: &Span| {
            total = total.saturating_add(bytes);
            let message = format!("a case's buffers and textures may hold {} GiB together", MAX_BYTES >> 30);
            if total > MAX_BYTES { Err(Problem::new(span, message)) } else { Ok(()) }
        };
        let mut layouts = Vec::new();
        for (id, spec) in case.buffers.iter().enumerate() {
            let layout = users.layout(BufferId(id))?;
            count(layout.size(), spec.len.as_ref().map_or(&spec.name.span, |len| &len.span))?;
            layouts.push(layout);
        }
        let mut textures = Vec::new();
        for spec in &case.textures {
            if Class::Buffer.position(case, &spec.name.value).is_some() {
                return Err(spec.name.problem("a buffer has this name too"));
            }
            let mut own =
                users.wires.iter().filter(|wire| wire.items.iter().any(|item| item.resource.value == spec.name.value));
            let is_1d_array = own.any(|wire| wire.resource.kind.image().is_some_and(|image| image.is_1d_array));
            let texture = Texture::shaped(spec, bound_dimension(case, &users.wires, &spec.name.value), is_1d_array)?;
            count(texture.bytes(), &spec.name.span)?;
            textures.push(texture);
        }

        let mut buffers = Vec::new();
        for (id, layout) in layouts.into_iter().enumerate() {
            buffers.push(Buffer::new(&case.buffers[id], layout, users.targets.contains_key(&BufferId(id)))?);
        }
        let geometries =
            case.geometries.iter().map(|spec| Geometry::new(case, spec, &buffers)).collect::<Parsed<_>>()?;
        let scenes = case.scenes.iter().map(|(name, all)| Scene::new(case, name, all)).collect::<Parsed<_>>()?;
        let mut resources = Self { buffers, textures, geometries, scenes };
        resources.fill(case, SMALL_BYTES)?;
        Ok(resources)
    }

    pub fn bytes(&self) -> u64 {
        let buffers = self.buffers.iter().map(|buffer| buffer.bytes.len());
        buffers.chain(self.textures.iter().map(Texture::bytes)).sum::<usize>() as u64
    }

    /// Gives their first contents to those of at most `most_bytes`, and to any that are push constants.
    pub(super) fn fill(&mut self, case: &Case, most_bytes: usize) -> Parsed<()> {
        for (texture, spec) in self.textures.iter_mut().zip(&case.textures) {
            // A damaged picture is a mistake on any adapter, whatever size it claims.
            let is_picture = matches!(&spec.contents, Some(format::Contents::File(file)) if is_png(&file.value));
            if texture.levels.is_empty() && (texture.bytes() <= most_bytes || is_picture) {
                texture.fill(spec)?;
            }
        }
        for (buffer, spec) in self.buffers.iter_mut().zip(&case.buffers) {
            if buffer.bytes.len() <= most_bytes || case.pushes(&buffer.name) {
                buffer.fill(case, spec)?;
            }
        }
        Ok(())
    }

    /// A texture, a sampler or a scene that nothing uses is most likely misnamed.
    pub(super) fn require_used(&self, users: &Users) -> Parsed<()> {
        let case = users.case;
        if case.allow_unused {
            return Ok(());
        }
        let specs = || case.binds().chain(users.wires.iter().flat_map(|wire| &wire.items));
        let is_declared = |name: &str| users.variables().any(|resource| !resource.used && resource.answers_to(name));
        let is_bound = |name: &str| {
            specs().any(|spec| {
                spec.resource.value == name || spec.sampler.as_ref().is_some_and(|sampler| sampler.value == name)
            })
        };
        let is_reference = |name: &str| case.compared_with(name).next().is_some();
        let textures = self.textures.iter().zip(&case.textures);
        let textures = textures.filter_map(|(texture, spec)| texture.usage.is_empty().then_some(&spec.name));
        let is_placed =
            |nth| self.scenes.iter().flat_map(|scene| &scene.instances).any(|instance| instance.geometry == nth);
        if let Some(nth) = (0..self.geometries.len()).find(|&nth| !is_placed(nth)) {
            return Err(case.geometries[nth].name.problem("no scene has an instance of this geometry"));
        }
        let mut names = textures.chain(Class::Sampler.names(case)).chain(Class::Scene.names(case));
        let is_used = |name: &str| case.copies(name) || is_bound(name) || is_declared(name) || is_reference(name);
        match names.find(|name| !is_used(&name.value)) {
            Some(name) => Err(name.problem(format!(
                "no step uses `{}`; name it like a variable, or in `bind`, `color` or `depth`",
                name.value
            ))),
            None => Ok(()),
        }
    }
}

/// Three numbers can be a volume, layers or a cube's faces, and the first use says which.
fn bound_dimension(case: &Case, wires: &[&Wire], name: &str) -> Option<TextureViewDimension> {
    let by_shader = wires.iter().find_map(|wire| {
        let item = wire.items.iter().find(|item| item.resource.value == name)?;
        wire.resource
            .kind
            .image()
            .map(|image| if item.layer.is_some() { TextureViewDimension::D2Array } else { image.dimension })
    });
    let mut attachments = case.draws().flat_map(|draw| {
        draw.colors.iter().map(|color| &color.target).chain(draw.depth.iter().map(|depth| &depth.target))
    });
    by_shader
        .or_else(|| attachments.any(|attachment| attachment.resource.value == name).then_some(TextureViewDimension::D2))
}
