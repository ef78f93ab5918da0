//! Which shader, and which of its entry points, a step runs in each stage.

use std::rc::Rc;

use super::Library;
use crate::case::document::{Parsed, Value};
use crate::case::shader::ShaderSpec;
use crate::case::step::Step;
use crate::shader::{Language, Shader, Stage};
use crate::source::{At, Problem, Span, quoted_list};
use crate::verdict::Stop;

/// What a step says of one stage.
struct Wish<'a> {
    stage: Stage,
    shader: Option<At<String>>,
    entry: Option<At<String>>,
    /// A draw with no colour attachment needs no fragment shader.
    is_optional: bool,
    step: &'a Span,
}

pub(super) struct Chosen {
    pub shader: Rc<Shader>,
    pub stage: Stage,
    pub entry: String,
}

pub(super) fn choose(step: &Step, all: &[ShaderSpec], library: &mut Library) -> Result<Vec<Chosen>, Stop> {
    let wish = |stage| Wish {
        stage,
        shader: step.shader.clone(),
        entry: step.entry.clone(),
        is_optional: false,
        step: &step.span,
    };
    let wishes = match step.draw() {
        _ if !step.runs_a_shader() => Vec::new(),
        None => vec![wish(Stage::Compute)],
        Some(draw) => {
            let is_optional =
                draw.colors.is_empty() && draw.fragment.is_none() && step.entry.is_none() && !draw.is_fullscreen;
            let fragment = Wish { is_optional, ..wish(Stage::Fragment) }.refined(draw.fragment.as_ref(), all)?;
            let vertex = Wish { entry: None, ..wish(Stage::Vertex) }.refined(draw.vertex.as_ref(), all)?;
            if draw.is_fullscreen { vec![fragment] } else { vec![vertex, fragment] }
        }
    };
    wishes.iter().filter_map(|wish| wish.grant(all, library).transpose()).collect()
}

impl Wish<'_> {
    /// With a `vertex` or a `fragment`: a shader's name, an entry point's, or a table of both.
    fn refined(mut self, value: Option<&Value>, all: &[ShaderSpec]) -> Parsed<Self> {
        match value {
            None => {}
            Some(table) if table.is_table() => {
                let fields = table.fields(&["shader", "entry"])?;
                self.shader = fields.read("shader", Value::text)?.or(self.shader);
                self.entry = fields.read("entry", Value::text)?.or(self.entry);
            }
            Some(name) if all.iter().any(|spec| name.is_text(&spec.name.value)) => self.shader = Some(name.text()?),
            Some(name) => self.entry = Some(name.text()?),
        }
        Ok(self)
    }

    fn grant(&self, all: &[ShaderSpec], library: &mut Library) -> Result<Option<Chosen>, Stop> {
        let (stage, name) = (self.stage, self.stage.name());
        let spec = match self.candidates(all, library)?[..] {
            [only] => only,
            [] if self.is_optional => return Ok(None),
            [] => return Err(self.lacking(format!("the case has no {name} shader that this step could run")).into()),
            ref several => {
                let (key, names) = (
                    if stage == Stage::Compute { "shader" } else { name },
                    quoted_list(several.iter().map(|it| &it.name.value)),
                );
                return Err(Problem::new(
                    self.step,
                    format!("say with `{key}` which {name} shader this step runs: {names}"),
                )
                .into());
            }
        };
        let wanted = self.entry.as_ref().or(spec.entry.as_ref());
        let shader = library.shader(spec, stage, wanted.map(|entry| &*entry.value), true)?;
        let (entries, what) = (shader.entries(stage), format!("{name} entry point"));
        // A shader's own `entry` may be that of its other stage.
        let is_another_stages = |entry: &&At<String>| {
            self.entry.is_none() && Stage::ALL.iter().any(|&it| shader.entries(it).contains(&entry.value))
        };
        let entry = match (wanted.filter(|it| entries.contains(&it.value) || !is_another_stages(it)), &entries[..]) {
            (Some(name), _) if entries.contains(&name.value) => name.value.clone(),
            (Some(name), _) => return Err(Problem::unknown(&name.span, &what, &name.value, entries).into()),
            (None, [only]) => only.clone(),
            (None, []) if self.is_optional => return Ok(None),
            (None, []) => {
                return Err(Problem::new(self.step, format!("the shader `{}` has no {what}", shader.name)).into());
            }
            (None, _) if entries.iter().any(|entry| entry == "main") => "main".to_owned(),
            (None, _) => {
                let key = if stage == Stage::Vertex { name } else { "entry" };
                return Err(Problem::new(
                    self.step,
                    format!("say with `{key}` which {what} this step runs: {}", quoted_list(entries)),
                )
                .into());
            }
        };
        Ok(Some(Chosen { shader, stage, entry }))
    }

    fn lacking(&self, message: String) -> Problem {
        match &self.entry {
            Some(entry) => entry.problem(format!("{message}, with the name or the entry point `{}`", entry.value)),
            None => Problem::new(self.step, message),
        }
    }

    fn candidates<'a>(&self, all: &'a [ShaderSpec], library: &mut Library) -> Result<Vec<&'a ShaderSpec>, Stop> {
        if let Some(name) = &self.shader {
            let unknown = || Problem::unknown(&name.span, "shader", &name.value, all.iter().map(|it| &it.name.value));
            let spec = all.iter().find(|spec| spec.name.value == name.value).ok_or_else(unknown)?;
            return if spec.rejected.is_some() {
                Err(name.problem("a `rejected` shader cannot run").into())
            } else {
                Ok(vec![spec])
            };
        }
        let runnable = all.iter().filter(|spec| spec.rejected.is_none());
        let candidates: Vec<_> = runnable.filter(|spec| spec.stage.is_none_or(|given| given == self.stage)).collect();
        if candidates.len() < 2 && !self.is_optional {
            return Ok(candidates);
        }
        let mut offering = Vec::new();
        for spec in candidates
            .into_iter()
            .filter(|it| it.stage.is_some() || it.language != Some(Language::Glsl) || self.stage == Stage::Compute)
        {
            let entries = library
                .shader(spec, Stage::Compute, spec.entry.as_ref().map(|it| &*it.value), true)?
                .entries(self.stage);
            offering.extend(
                entries.iter().any(|it| self.entry.as_ref().is_none_or(|entry| entry.value == *it)).then_some(spec),
            );
        }
        Ok(offering)
    }
}
