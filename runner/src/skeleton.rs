//! A first draft of a case, from what its shader declares.

use std::fmt::Write;
use std::path::Path;
use std::rc::Rc;

use crate::Options;
use crate::case::document;
use crate::case::shader::ShaderSpec;
use crate::data::{Layout, to_toml, toml_key};
use crate::shader::{BufferKind, Kernel, Request, Resource, ResourceKind, Stage, Toolbox, compile};
use crate::source::{At, Source};
use crate::suite::Settings;
use crate::verdict::{Failure, Stop, Symptom};

/// Contents with more values than this are written as a rule.
const MAX_LISTED: usize = 32;

/// The text of a case at `case` for the shader at `shader`, a path from the case's folder.
///
/// It is valid, and fails until its expectations are filled in or blessed.
pub fn skeleton(case: &Path, shader: &str) -> Result<String, String> {
    let settings = Settings::find(case).map_err(|failure| failure.message)?;
    draft(case, shader, &Toolbox::new(&settings, &Options::default())).map_err(|stop| stop.to_string())
}

fn draft(case: &Path, shader: &str, tools: &Toolbox) -> Result<String, Stop> {
    let file = format!("file = {}", toml::Value::from(shader));
    let name = At { value: "main".to_owned(), span: 0..0 };
    // The case's folder may not exist yet, and a path that climbs out of it would then lead nowhere.
    let path = crate::absolute(&case.with_file_name(shader))
        .map_err(|error| Failure::new(Symptom::Invalid, error.to_string()))?;
    let fields =
        document::parse(&format!("file = {}", toml::Value::from(&*crate::shortened(&path).to_string_lossy())))?;
    let spec = ShaderSpec::parse(&name, &fields, Path::new(""))?;
    let here = Rc::new(Source { path: "case.toml".into(), text: file.clone() });
    let request = Request {
        case: &here,
        spec: &spec,
        stage: spec.stage.unwrap_or(Stage::Compute),
        entry: None,
        with_lines: true,
    };
    let shader = Rc::new(compile(request, tools)?);
    let entries = shader.entries(Stage::Compute);
    let entry = entries.iter().find(|entry| *entry == "main").or(entries.first());
    let entry = entry.ok_or_else(|| Failure::new(Symptom::Invalid, "the shader has no compute entry point"))?;
    let required: Vec<_> =
        shader.constants().into_iter().filter(|it| !it.has_default).map(|it| it.with_one()).collect();
    let kernel = Kernel::new(shader.clone(), Stage::Compute, entry.clone(), &required)?;

    let mut draft = Draft {
        top: format!("about = \"\"\n\nshader.main.{file}\n"),
        step: "dispatch = [1]\n".to_owned(),
        expectations: String::new(),
    };
    if entries.len() > 1 {
        _ = writeln!(draft.step, "entry = {}", toml::Value::from(&**entry));
    }
    for constant in shader.constants() {
        let (mark, value) =
            (if constant.has_default { "# " } else { "" }, if constant.scalar.is_some() { "1" } else { "true" });
        _ = writeln!(draft.step, "{mark}constants.{} = {value}", toml_key(&constant.keys().next().unwrap_or_default()));
    }
    if let Some(push) = &kernel.interface.push {
        _ = writeln!(draft.step, "push = {}", zeros(push));
    }
    let invocations = kernel.interface.workgroup_size.iter().map(|&size| size as usize).product();
    kernel.interface.used().for_each(|resource| draft.add(resource, invocations));
    if draft.expectations.is_empty() {
        draft.expectations.push_str("completes = true\n");
    }
    Ok(format!("{}\n[[step]]\n{}{}", draft.top, draft.step, draft.expectations))
}

struct Draft {
    top: String,
    step: String,
    expectations: String,
}

impl Draft {
    fn add(&mut self, resource: &Resource, invocations: usize) {
        let ResourceKind::Buffer { kind, layout, .. } = &resource.kind else { return };
        let usable = resource.names.iter().find(|name| toml_key(name) == **name);
        let name =
            usable.cloned().unwrap_or_else(|| format!("binding-{}-{}", resource.slot.set, resource.slot.binding));
        if usable.is_none() {
            _ = writeln!(self.step, "bind.\"{}\" = \"{name}\"", resource.slot_name());
        }
        let is_output = *kind == BufferKind::ReadWrite;
        let contents = match layout {
            Err(_) => format!("{{ type = \"u32\", len = {invocations} }}"),
            Ok(layout) if layout.runtime_array().is_some() && is_output => format!("{{ len = {invocations} }}"),
            Ok(layout) if layout.runtime_array().is_some() => format!("{{ len = {invocations}, fill = 0 }}"),
            Ok(_) if is_output => "{}".to_owned(),
            Ok(layout) if layout.scalar_count() > MAX_LISTED => "{ fill = 0 }".to_owned(),
            Ok(layout) => format!("{{ data = {} }}", zeros(layout.unwrapped().1)),
        };
        _ = writeln!(self.top, "buffer.{name} = {contents}");
        if is_output {
            _ = writeln!(self.expectations, "expect.{name}.golden = true   # or `equals`, with the right values");
        }
    }
}

fn zeros(layout: &Layout) -> String {
    to_toml(layout, &vec![0; layout.extent()], 0)
}
