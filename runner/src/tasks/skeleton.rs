//! A first draft of a case, from what its shader declares.

use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;

use itertools::Itertools;
use shadecheck_instrument::Slot;

use super::lone::compiled;
use crate::base::{At, Failure, Kind, Named, Stop, Symptom, Value, toml_key};
use crate::case::RESULT;
use crate::data::{Layout, NumberKind};
use crate::format::{
    self, Action, Attribute, Bind, BufferRange, ColorSlot, Contents, Draw, DrawPreset, Form, Generator, ListOrBuffer,
    OneOrMany, OptionalStage, Reference, Sampler, ShortOr, True, Workgroups,
};
use crate::shader::call::{RETURNED, has_rows};
use crate::shader::{BufferKind, Image, ImageUse, Kernel, Resource, ResourceKind, Shader, Toolbox, Varying};
use crate::suite::{Options, Settings};
use crate::vocabulary::Stage;
use crate::vocabulary::graphics::{
    ColorWrites, CompareFunction, FilterMode, StorageTextureAccess, TextureFormat, TextureViewDimension, VertexFormat,
};

/// Contents with more values than this are written as a rule.
const MAX_LISTED: usize = 32;

/// The text of a case at `case`, for a shader whose paths are given from the working folder, and
/// again from the case's.
///
/// It is valid, and fails until its expectations are filled in or blessed.
pub fn skeleton(
    case: &Path,
    from_here: &format::Shader,
    from_case: format::Shader,
    call: Option<&str>,
) -> Result<String, String> {
    let settings = Settings::find(case).map_err(|failure| failure.message)?;
    let draft = || Draft::of(&compiled(from_here, call, &Toolbox::new(&settings, &Options::default()))?, call);
    draft().map(|draft| draft.text(from_case)).map_err(|stop| stop.to_string())
}

#[derive(Default)]
struct Draft {
    case: format::Case,
    step: format::Step,
    /// It holds the constants that have a default, to be shown as comments.
    suggested: format::Step,
    /// Those of its attachments.
    samples: Option<u32>,
    slots: BTreeSet<Slot>,
    names: BTreeSet<String>,
}

impl Draft {
    fn of(shader: &Rc<Shader>, call: Option<&str>) -> Result<Self, Stop> {
        let has = |stage: &Stage| !shader.entries(*stage).is_empty();
        let (action, stages) = match Stage::ALL.iter().copied().find(has) {
            _ if let Some(function) = call => (Action::Call(function.into()), &[Stage::Compute][..]),
            Some(Stage::Compute) => (Action::dispatch(vec![1]), &[Stage::Compute][..]),
            Some(Stage::Vertex) => (three_vertices(), &[Stage::Vertex, Stage::Fragment][..]),
            Some(Stage::Task | Stage::Mesh) if has(&Stage::Mesh) => {
                let mesh = Some(ShortOr::Short(Workgroups(vec![1])).into());
                (Action::draw(Draw { mesh, ..Draw::default() }), &[Stage::Task, Stage::Mesh, Stage::Fragment][..])
            }
            Some(Stage::Fragment) => (Action::draw_preset(DrawPreset::Fullscreen), &[Stage::Fragment][..]),
            Some(stage) => {
                let (own, other) = (stage.name(), if stage == Stage::Task { "mesh" } else { "vertex" });
                let message =
                    format!("a {own} shader cannot run alone; draft a case for its {other} shader, and add this to it");
                return Err(Failure::new(Symptom::Invalid, message).into());
            }
            None => {
                let message =
                    "the shader has no entry point of a stage that a case can run; name a function with --call";
                return Err(Failure::new(Symptom::Invalid, message).into());
            }
        };
        let mut draft = Self { step: action.into(), ..Self::default() };
        let required = shader.constants().into_iter().filter(|constant| !constant.has_default);
        let required: Vec<_> = required.map(|constant| constant.with_one()).collect();
        for stage in stages.iter().copied().filter(has) {
            let entries = if call.is_some() { vec![shader.caller_entry()] } else { shader.entries(stage) };
            let entry = entries.iter().find(|entry| *entry == "main").unwrap_or(&entries[0]);
            let named = (entries.len() > 1).then(|| entry.clone().into());
            match stages {
                [Stage::Compute | Stage::Fragment] => draft.step.entry = named,
                _ => draft.step.state.choose_stage(stage, named.map(ShortOr::Short)),
            }
            let kernel = Kernel::new(shader.clone(), stage, entry.clone(), &required)?;
            if stages == [Stage::Fragment] {
                draft.feed(&kernel.interface.inputs);
            }
            draft.add_stage(&kernel);
        }
        // What they take and give has to be matched by hand.
        let state = &mut draft.step.state;
        let keys = [
            (Stage::TessellationControl, &mut state.tessellation_control),
            (Stage::TessellationEvaluation, &mut state.tessellation_evaluation),
            (Stage::Geometry, &mut state.geometry),
        ];
        keys.into_iter()
            .filter(|(stage, _)| stages[0] == Stage::Vertex && has(stage))
            .for_each(|(_, key)| *key = Some(OptionalStage::LeftOut));
        for constant in shader.constants() {
            let step = if constant.has_default { &mut draft.suggested } else { &mut draft.step };
            let one = if constant.scalar.is_some() { 1_u32.write() } else { true.write() };
            step.constants.push((constant.keys().next().unwrap_or_default().into(), one));
        }
        Ok(draft)
    }

    fn text(mut self, shader: format::Shader) -> String {
        let advice = if self.step.expect.is_empty() { "" } else { "# or `equals`, with the right values\n" };
        self.step.completes = self.step.expect.is_empty();
        self.case.about = Some(String::new());
        self.case.shaders.insert(0, ("main".into(), shader));
        self.case.steps.push(self.step);
        let suggestions: String = format::to_text(&self.suggested).lines().map(|line| format!("# {line}\n")).collect();
        format::to_text(&self.case) + advice + &suggestions
    }

    fn add_stage(&mut self, kernel: &Kernel) {
        let interface = &kernel.interface;
        self.step.push = self.step.push.take().or(interface.push.as_ref().map(zeros));
        let invocations = interface.workgroup_size.iter().map(|&size| u64::from(size)).product::<u64>();
        for resource in interface.used() {
            if matches!(self.step.action, Some(Action::Call(_))) && has_rows(resource.slot) {
                self.add_rows(resource);
            } else if self.slots.insert(resource.slot) {
                self.add_resource(resource, if invocations == 0 { 3 } else { invocations });
            }
        }
        match kernel.stage {
            Stage::Vertex => interface.inputs.iter().for_each(|input| self.add_attribute(input)),
            Stage::Fragment => interface.outputs.iter().for_each(|output| self.add_color(output)),
            _ => {}
        }
    }

    /// Gives a lone fragment stage a vertex stage, if it takes more than a full-screen draw has.
    fn feed(&mut self, inputs: &[Varying]) {
        if !inputs.iter().all(|it| it.location == 0 && it.kind == NumberKind::Float && it.components <= 2) {
            let source = Some(format::ShaderSource::Wgsl(vertex_stage_giving(inputs).into()));
            self.case.shaders.push(("corners".into(), format::Shader { source, ..Default::default() }));
            self.step.action = Some(three_vertices());
        }
    }

    /// For a parameter, or for what is returned. The draft has one row.
    fn add_rows(&mut self, resource: &Resource) {
        let ResourceKind::Buffer { kind, layout: Ok(layout), .. } = &resource.kind else { return };
        let name = if resource.answers_to(RETURNED) { RESULT.to_owned() } else { resource.label() };
        if !resource.answers_to(RETURNED) {
            let data = Some(zeros(layout.clone().with_runtime_len(1).unwrapped().1));
            self.case.buffers.push((name.clone().into(), format::Buffer { data, ..Default::default() }));
        }
        if *kind == BufferKind::ReadWrite {
            self.expect(&name);
        }
        self.names.insert(name);
    }

    fn add_attribute(&mut self, &Varying { location, kind, .. }: &Varying) {
        let name = format!("attribute-{location}");
        let format = match kind {
            NumberKind::Float => VertexFormat::Float32x4,
            NumberKind::Signed => VertexFormat::Sint32x4,
            NumberKind::Unsigned => VertexFormat::Uint32x4,
        };
        self.step.state.attributes.push(Attribute::new(location, &name, format));
        // As positions, these are a triangle that covers the target.
        let corners = match kind {
            NumberKind::Float => vec![-1_f32, -1., 0., 1., 3., -1., 0., 1., -1., 3., 0., 1.].write(),
            NumberKind::Signed | NumberKind::Unsigned => vec![0_u32; 12].write(),
        };
        self.case.buffers.push((name.into(), format::Buffer { data: Some(corners), ..Default::default() }));
    }

    fn add_color(&mut self, &Varying { location, kind, components, .. }: &Varying) {
        let name = &*format!("color-{location}");
        let texture = format::Texture {
            format: Some(format_for(kind, components).into()),
            size: Some(vec![4, 4].into()),
            samples: self.samples,
            // A golden file cannot hold texels that nothing has written.
            contents: Some(Contents::Fill(0_u32.write())),
            ..Default::default()
        };
        self.case.textures.push((name.into(), texture));
        // No format that can be drawn to everywhere has three channels.
        let color = match (components == 3).then_some(ColorWrites::COLOR) {
            None => ShortOr::Short(name.into()),
            write_mask => ShortOr::Table(format::Color {
                view: At::<String>::from(name).into(),
                write_mask,
                ..Default::default()
            }),
        };
        let OneOrMany(slots) = self.step.state.color.get_or_insert(OneOrMany(Vec::new()));
        slots.resize(slots.len().max(location as usize + 1), ColorSlot::Gap);
        slots[location as usize] = color.into();
        self.expect(name);
    }

    /// With one triangle across the z axis.
    fn add_scene(&mut self, name: &str) {
        const GEOMETRY: &str = "triangle";
        if self.case.geometries.is_empty() {
            let vertices = Some(ListOrBuffer::List(vec![[-1.0, -1.0, 1.0], [3.0, -1.0, 1.0], [-1.0, 3.0, 1.0]]).into());
            self.case.geometries.push((GEOMETRY.into(), format::Geometry { vertices, ..Default::default() }));
        }
        let instances = vec![format::Instance { geometry: GEOMETRY.into(), ..Default::default() }];
        self.case.scenes.push((name.into(), format::Scene { instances, ..Default::default() }));
    }

    fn expect(&mut self, name: &str) {
        self.step.expect.push((name.into(), format::Expectation::from(Reference::Golden(True)).into()));
    }

    fn add_resource(&mut self, resource: &Resource, invocations: u64) {
        let own = resource.names.first().filter(|name| toml_key(name) == **name && self.names.insert((*name).clone()));
        let name = &*own.cloned().unwrap_or_else(|| format!("binding-{}-{}", resource.slot.set, resource.slot.binding));
        let texels = if let ResourceKind::TexelBuffer { kind, format, .. } = resource.kind {
            Some(format.unwrap_or(format_for(kind, 4)).into())
        } else {
            None
        };
        if own.is_none() || resource.array.is_some() || texels.is_some() {
            // A name also picks one of several blocks.
            let variable = own.cloned().unwrap_or_else(|| resource.slot_name());
            let bind = match texels {
                Some(_) => Bind::Range(BufferRange { buffer: name.into(), offset: None, size: None, format: texels }),
                None => Bind::Whole(name.into()),
            };
            self.step.bind.push((variable.into(), bind.into()));
        }
        let comparing = Sampler { compare: Some(CompareFunction::Less), ..Sampler::default() };
        let mut is_output = false;
        match &resource.kind {
            ResourceKind::Buffer { kind, layout, .. } => {
                is_output = *kind == BufferKind::ReadWrite;
                self.case.buffers.push((name.into(), buffer(layout.as_ref().ok(), is_output, invocations)));
            }
            ResourceKind::TexelBuffer { access, .. } => {
                is_output = access.is_some_and(|access| access != StorageTextureAccess::ReadOnly);
                // As many words as the largest texel has.
                let generator = Some(Generator::Fill(0_u32.write()));
                self.case
                    .buffers
                    .push((name.into(), format::Buffer { generator, ..buffer(None, is_output, 4 * invocations) }));
            }
            ResourceKind::Image(image) => {
                is_output =
                    matches!(image.usage, ImageUse::Storage { access, .. } if access != StorageTextureAccess::ReadOnly);
                self.case.textures.push((name.into(), texture(image)));
                if matches!(image.usage, ImageUse::InputAttachment { .. }) {
                    self.samples = texture(image).samples;
                }
                if let ImageUse::Combined { compares: true } = image.usage {
                    self.case.samplers.push((name.into(), comparing));
                }
            }
            ResourceKind::Sampler { compares: Some(true) } => self.case.samplers.push((name.into(), comparing)),
            ResourceKind::Sampler { .. } => {
                self.case
                    .samplers
                    .push((name.into(), Sampler { filter: Some(FilterMode::Nearest), ..Sampler::default() }));
            }
            ResourceKind::Scene { .. } => self.add_scene(name),
            ResourceKind::Unsupported(_) => {}
        }
        if is_output {
            self.expect(name);
        }
    }
}

fn three_vertices() -> Action {
    Action::draw(Draw { vertices: Some(3), ..Draw::default() })
}

/// WGSL for a triangle that covers the target. Its floats vary across it, and its integers are zero.
fn vertex_stage_giving(outputs: &[Varying]) -> String {
    let (mut members, mut values) = (String::new(), String::new());
    for Varying { location, kind, components, .. } in outputs {
        let (interpolation, scalar, value) = match kind {
            NumberKind::Float => ("", "f32", ["uv.x", "uv.y", "0.5", "1"]),
            NumberKind::Signed => (" @interpolate(flat)", "i32", ["0"; 4]),
            NumberKind::Unsigned => (" @interpolate(flat)", "u32", ["0"; 4]),
        };
        let ty = if *components == 1 { scalar.to_owned() } else { format!("vec{components}<{scalar}>") };
        members += &format!("    @location({location}){interpolation} at_{location}: {ty},\n");
        values += &format!(", {ty}({})", value.iter().take(*components as usize).join(", "));
    }
    format!(
        "struct Corner {{\n    @builtin(position) position: vec4f,\n{members}}}\n\
         @vertex fn corner(@builtin(vertex_index) index: u32) -> Corner {{\n    \
         let uv = vec2f(f32(index & 2), f32((index & 1) * 2));\n    \
         return Corner(vec4f(2 * uv.x - 1, 1 - 2 * uv.y, 0.5, 1){values});\n}}\n"
    )
}

fn buffer(layout: Option<&Layout>, is_output: bool, invocations: u64) -> format::Buffer {
    let mut buffer = format::Buffer::default();
    let is_unsized = layout.is_none_or(|layout| layout.runtime_array().is_some());
    buffer.len = is_unsized.then(|| invocations.into());
    match layout {
        None => buffer.scalar = Some(crate::vocabulary::Scalar::U32),
        Some(_) if is_output => {}
        Some(layout) if is_unsized || layout.scalar_count() > MAX_LISTED => {
            buffer.generator = Some(Generator::Fill(0_u32.write()));
        }
        Some(layout) => buffer.data = Some(zeros(layout.unwrapped().1)),
    }
    buffer
}

fn texture(image: &Image) -> format::Texture {
    let format = match image.usage {
        ImageUse::Storage { format: Some(format), .. } => format,
        _ if image.is_depth => TextureFormat::Depth32Float,
        _ => format_for(image.kind, 4),
    };
    let size = match image.dimension {
        _ if image.is_1d_array => vec![4, 1, 2],
        TextureViewDimension::D1 => vec![4],
        TextureViewDimension::D2 => vec![4, 4],
        _ => vec![4, 4, 6],
    };
    format::Texture {
        format: Some(format.into()),
        size: Some(size.into()),
        samples: image.is_multisampled.then_some(4),
        // One workgroup may not write all of it.
        contents: Some(Contents::Fill(0_u32.write())),
        ..Default::default()
    }
}

fn format_for(kind: NumberKind, components: u32) -> TextureFormat {
    use TextureFormat::{R8Unorm, R32Sint, R32Uint, Rg8Unorm, Rg32Sint, Rg32Uint, Rgba8Unorm, Rgba32Sint, Rgba32Uint};
    let [one, two, four] = match kind {
        NumberKind::Float => [R8Unorm, Rg8Unorm, Rgba8Unorm],
        NumberKind::Signed => [R32Sint, Rg32Sint, Rgba32Sint],
        NumberKind::Unsigned => [R32Uint, Rg32Uint, Rgba32Uint],
    };
    match components {
        1 => one,
        2 => two,
        _ => four,
    }
}

fn zeros(layout: &Layout) -> Value {
    match layout {
        Layout::Scalar(scalar) if scalar.is_float() => 0.0_f32.write(),
        Layout::Scalar(_) => 0_u32.write(),
        Layout::Sequence(sequence) => vec![zeros(&sequence.element); sequence.len].write(),
        Layout::Struct { members, .. } => {
            Kind::Table(members.iter().map(|member| (member.name.clone().into(), zeros(&member.layout))).collect())
                .into()
        }
    }
}
