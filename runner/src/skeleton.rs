//! A first draft of a case, from what its shader declares.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use shadecheck_instrument::Slot;

use crate::Options;
use crate::case::document;
use crate::case::shader::ShaderSpec;
use crate::data::{Layout, NumberKind, to_toml, toml_key};
use crate::gpu::vocabulary::{StorageTextureAccess, TextureViewDimension, spelling};
use crate::settings::Settings;
use crate::shader::{
    BufferKind, Image, ImageUse, Kernel, Request, Resource, ResourceKind, Stage, Toolbox, Varying, compile,
};
use crate::source::{At, Source};
use crate::verdict::{Failure, Stop, Symptom};

/// Contents with more values than this are written as a rule.
const MAX_LISTED: usize = 32;

/// How a drafted case is to build its shader.
#[derive(Clone, Debug, Default)]
pub struct ShaderSource {
    /// The shader's file.
    pub file: SharedPath,
    /// Macros, by name.
    pub defines: Vec<(String, String)>,
    /// Folders to search for included files.
    pub include: Vec<SharedPath>,
    /// More arguments for the compiler.
    pub args: Vec<String>,
}

/// One path, seen from two places.
#[derive(Clone, Debug, Default)]
pub struct SharedPath {
    /// From the working folder.
    pub from_here: PathBuf,
    /// From the case's folder, with `/` between the parts.
    pub from_case: String,
}

impl ShaderSource {
    /// The keys of `shader.main`, with each path as `spell` gives it.
    fn keys(&self, spell: impl Fn(&SharedPath) -> String) -> toml::Table {
        let defines: toml::Table =
            self.defines.iter().map(|(name, value)| (name.clone(), value.as_str().into())).collect();
        let include: Vec<String> = self.include.iter().map(&spell).collect();
        let keys = [
            ("file", Some(spell(&self.file).into())),
            ("defines", (!defines.is_empty()).then(|| defines.into())),
            ("include", (!include.is_empty()).then(|| include.into())),
            ("args", (!self.args.is_empty()).then(|| self.args.clone().into())),
        ];
        keys.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
    }
}

/// The text of a case at `case` for a shader.
///
/// It is valid, and fails until its expectations are filled in or blessed.
pub fn skeleton(case: &Path, shader: &ShaderSource) -> Result<String, String> {
    let settings = Settings::find(case).map_err(|failure| failure.message)?;
    draft(shader, &Toolbox::new(&settings, &Options::default())).map_err(|stop| stop.to_string())
}

fn draft(source: &ShaderSource, tools: &Toolbox) -> Result<String, Stop> {
    let name = At { value: "main".to_owned(), span: 0..0 };
    let keys = source.keys(|path| crate::shortened(&path.from_here).to_string_lossy().into_owned()).to_string();
    let spec = ShaderSpec::parse(&name, &document::parse(&keys)?, Path::new(""))?;
    let here = Rc::new(Source { path: "case.toml".into(), text: keys });
    let request = Request {
        case: &here,
        spec: &spec,
        stage: spec.stage.unwrap_or(Stage::Compute),
        entry: None,
        with_lines: true,
    };
    let shader = Rc::new(compile(request, tools)?);
    let has = |stage| !shader.entries(stage).is_empty();
    let (stages, action) = match (has(Stage::Compute), has(Stage::Vertex), has(Stage::Fragment)) {
        (true, ..) => (vec![(Stage::Compute, "entry")], "dispatch = [1]"),
        (_, true, true) => (vec![(Stage::Vertex, "vertex"), (Stage::Fragment, "fragment")], "draw = { vertices = 3 }"),
        (_, true, false) => (vec![(Stage::Vertex, "vertex")], "draw = { vertices = 3 }"),
        (_, false, true) => (vec![(Stage::Fragment, "entry")], "draw = \"fullscreen\""),
        _ => {
            return Err(
                Failure::new(Symptom::Invalid, "the shader has no compute, vertex or fragment entry point").into()
            );
        }
    };
    let mut draft = Draft { top: "about = \"\"\n\n".to_owned(), step: format!("{action}\n"), ..Draft::default() };
    for (key, value) in source.keys(|path| path.from_case.clone()) {
        _ = writeln!(draft.top, "shader.main.{key} = {value}");
    }
    let required: Vec<_> =
        shader.constants().into_iter().filter(|it| !it.has_default).map(|it| it.with_one()).collect();
    for (stage, key) in stages {
        let entries = shader.entries(stage);
        let entry = entries.iter().find(|entry| *entry == "main").unwrap_or(&entries[0]);
        if entries.len() > 1 {
            _ = writeln!(draft.step, "{key} = {}", toml::Value::from(&**entry));
        }
        draft.add_stage(&Kernel::new(shader.clone(), stage, entry.clone(), &required)?);
    }
    for constant in shader.constants() {
        let (mark, value) =
            (if constant.has_default { "# " } else { "" }, if constant.scalar.is_some() { "1" } else { "true" });
        _ = writeln!(draft.step, "{mark}constants.{} = {value}", toml_key(&constant.keys().next().unwrap_or_default()));
    }
    if draft.expectations.is_empty() {
        draft.expectations.push_str("completes = true\n");
    }
    Ok(format!("{}\n[[step]]\n{}{}", draft.top, draft.step, draft.expectations))
}

#[derive(Default)]
struct Draft {
    top: String,
    step: String,
    expectations: String,
    slots: BTreeSet<Slot>,
    names: BTreeSet<String>,
    has_push: bool,
}

impl Draft {
    fn add_stage(&mut self, kernel: &Kernel) {
        let interface = &kernel.interface;
        if let Some(push) = interface.push.as_ref().filter(|_| !std::mem::replace(&mut self.has_push, true)) {
            _ = writeln!(self.step, "push = {}", zeros(push));
        }
        let invocations = interface.workgroup_size.iter().map(|&size| size as usize).product::<usize>();
        for resource in interface.used() {
            if self.slots.insert(resource.slot) {
                self.add_resource(resource, if invocations == 0 { 3 } else { invocations });
            }
        }
        let mut items = Vec::new();
        let (key, varyings) = if kernel.stage == Stage::Vertex {
            ("attributes", &interface.inputs)
        } else {
            ("color", &interface.outputs)
        };
        for &Varying { location, kind, .. } in varyings {
            if kernel.stage == Stage::Vertex {
                let (name, scalar) = (format!("attribute-{location}"), ["float", "sint", "uint"][kind as usize]);
                _ = writeln!(self.top, "buffer.{name} = {{ len = 12, fill = 0 }}");
                items.push(format!("{{ location = {location}, buffer = \"{name}\", format = \"{scalar}32x4\" }}"));
            } else {
                let name = format!("color-{location}");
                _ = writeln!(self.top, "texture.{name} = {{ format = \"{}\", size = [4, 4] }}", format_for(kind));
                self.expect(&name);
                items.push(format!("\"{name}\""));
            }
        }
        if !items.is_empty() {
            _ = writeln!(self.step, "{key} = [{}]", items.join(", "));
        }
    }

    fn expect(&mut self, name: &str) {
        _ = writeln!(self.expectations, "expect.{name}.golden = true   # or `equals`, with the right values");
    }

    fn add_resource(&mut self, resource: &Resource, invocations: usize) {
        let own = resource.names.first().filter(|name| toml_key(name) == **name && self.names.insert((*name).clone()));
        let name = own.cloned().unwrap_or_else(|| format!("binding-{}-{}", resource.slot.set, resource.slot.binding));
        if own.is_none() || resource.array.is_some() {
            let (open, close) = if resource.array.is_some() { ("[", "]") } else { ("", "") };
            _ = writeln!(self.step, "bind.\"{}\" = {open}\"{name}\"{close}", resource.slot_name());
        }
        let (table, contents, is_output) = match &resource.kind {
            ResourceKind::Buffer { kind, layout, .. } => {
                let is_output = *kind == BufferKind::ReadWrite;
                ("buffer", buffer_keys(layout.as_ref().ok(), is_output, invocations), is_output)
            }
            ResourceKind::Image(image) => {
                let is_output =
                    matches!(image.usage, ImageUse::Storage { access, .. } if access != StorageTextureAccess::ReadOnly);
                if let ImageUse::Combined { compares: true } = image.usage {
                    _ = writeln!(self.top, "sampler.{name}.compare = \"less\"");
                }
                ("texture", texture_keys(image, is_output), is_output)
            }
            ResourceKind::Sampler { compares: Some(true) } => ("sampler", "{ compare = \"less\" }".to_owned(), false),
            ResourceKind::Sampler { .. } => ("sampler", "{ filter = \"nearest\" }".to_owned(), false),
            ResourceKind::Unsupported(_) => return,
        };
        _ = writeln!(self.top, "{table}.{name} = {contents}");
        if is_output {
            self.expect(&name);
        }
    }
}

fn buffer_keys(layout: Option<&Layout>, is_output: bool, invocations: usize) -> String {
    match layout {
        None => format!("{{ type = \"u32\", len = {invocations} }}"),
        Some(layout) if layout.runtime_array().is_some() && is_output => format!("{{ len = {invocations} }}"),
        Some(layout) if layout.runtime_array().is_some() => format!("{{ len = {invocations}, fill = 0 }}"),
        Some(_) if is_output => "{}".to_owned(),
        Some(layout) if layout.scalar_count() > MAX_LISTED => "{ fill = 0 }".to_owned(),
        Some(layout) => format!("{{ data = {} }}", zeros(layout.unwrapped().1)),
    }
}

fn texture_keys(image: &Image, is_output: bool) -> String {
    let format = match image.usage {
        ImageUse::Storage { format: Some(format), .. } => spelling(format),
        _ if image.is_depth => "depth32float".to_owned(),
        _ => format_for(image.kind).to_owned(),
    };
    let size = match image.dimension {
        TextureViewDimension::D1 => "[4]",
        TextureViewDimension::D2 => "[4, 4]",
        _ => "[4, 4, 6]",
    };
    let (samples, fill) =
        (if image.is_multisampled { ", samples = 4" } else { "" }, if is_output { "" } else { ", fill = 0" });
    format!("{{ format = \"{format}\", size = {size}{samples}{fill} }}")
}

fn format_for(kind: NumberKind) -> &'static str {
    ["rgba8unorm", "rgba32sint", "rgba32uint"][kind as usize]
}

fn zeros(layout: &Layout) -> String {
    to_toml(layout, &vec![0; layout.extent()], 0)
}
