//! Which shader, and which of its entry points, a step runs in each stage.

use std::rc::Rc;

use super::library::{Library, constant_keys};
use crate::base::{At, Named, Problem, Span, Stop, quoted_list};
use crate::case::{ShaderSpec, Step};
use crate::format::{EntryPoint, OptionalStage, ShortOr, StageChoice};
use crate::shader::{Kernel, Shader};
use crate::vocabulary::{Language, Stage};

/// What a step says of one stage.
struct Wish<'a> {
    stage: Stage,
    shader: Option<At<String>>,
    entry: Option<At<String>>,
    /// A draw needs no task shader, and with no colour attachment no fragment shader.
    is_optional: bool,
    step: &'a Span,
}

struct Chosen {
    shader: Rc<Shader>,
    stage: Stage,
    entry: String,
}

impl Library<'_> {
    /// The entry points that a step runs, in the order of their stages.
    pub fn kernels(&mut self, step: &Step) -> Result<Vec<Rc<Kernel>>, Stop> {
        let chosen = choose(step, &self.case.shaders, self)?;
        if !self.case.allow_unused {
            let known: Vec<String> = chosen.iter().flat_map(|chosen| constant_keys(&chosen.shader)).collect();
            step.constants.iter().try_for_each(|(key, _)| key.require_among("constant", &known))?;
        }
        chosen.into_iter().map(|chosen| self.kernel(chosen.shader, chosen.stage, chosen.entry, Some(step))).collect()
    }
}

fn choose<'a>(step: &'a Step, all: &[ShaderSpec], library: &mut Library) -> Result<Vec<Chosen>, Stop> {
    if let Some(function) = step.call() {
        return Ok(vec![caller(step, function, all, library)?]);
    }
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
            let unless_left_out = |wish: Wish<'a>, stage: &Option<OptionalStage>| match stage {
                None => Some(wish),
                Some(OptionalStage::LeftOut) => None,
                Some(OptionalStage::Chosen(choice)) => {
                    Some(Wish { is_optional: false, ..wish }.refined(Some(choice), all))
                }
            };
            let before_fragments = |stage| Wish { entry: None, ..wish(stage) };
            let mut wishes = Vec::new();
            if draw.drawn.is_of_meshes() {
                wishes.extend(unless_left_out(
                    Wish { is_optional: true, ..before_fragments(Stage::Task) },
                    &draw.given.task,
                ));
                wishes.push(before_fragments(Stage::Mesh).refined(draw.given.mesh.as_ref(), all));
            } else if !draw.is_fullscreen {
                wishes.push(before_fragments(Stage::Vertex).refined(draw.given.vertex.as_ref(), all));
            }
            if let (Some(OptionalStage::LeftOut), Some(entry)) = (&draw.given.fragment, &step.entry) {
                return Err(entry
                    .problem("in a draw this chooses the fragment stage, and there is none; use `vertex` or `mesh`")
                    .into());
            }
            let is_optional = draw.colors.is_empty() && step.entry.is_none() && !draw.is_fullscreen;
            wishes.extend(unless_left_out(Wish { is_optional, ..wish(Stage::Fragment) }, &draw.given.fragment));
            wishes
        }
    };
    let mut chosen =
        wishes.iter().filter_map(|wish| wish.grant(all, library).transpose()).collect::<Result<Vec<_>, _>>()?;
    // These come last, since a module shows its stages only once it has been compiled for another.
    let draw = step.draw().filter(|_| chosen.first().is_some_and(|first| first.stage == Stage::Vertex));
    for (stage, key) in draw.iter().flat_map(|draw| &draw.after_vertices) {
        let unnamed = Wish { shader: None, entry: None, ..wish(*stage) };
        let own = match key {
            Some(OptionalStage::LeftOut) => None,
            Some(OptionalStage::Chosen(choice)) => {
                Some(Wish { shader: step.shader.clone(), ..unnamed }.refined(Some(choice), all))
            }
            None => unnamed.if_declared(step, all, library)?,
        };
        chosen.extend(own.map(|wish| wish.grant(all, library)).transpose()?.flatten());
    }
    chosen.sort_by_key(|own| own.stage);
    Ok(chosen)
}

fn caller(step: &Step, function: &At<String>, all: &[ShaderSpec], library: &mut Library) -> Result<Chosen, Stop> {
    let runnable: Vec<&ShaderSpec> = all.iter().filter(|spec| spec.given.rejected.is_none()).collect();
    let names = || runnable.iter().map(|spec| &spec.name.value);
    let spec = match (&step.shader, &runnable[..]) {
        (Some(name), _) => {
            runnable.iter().find(|spec| spec.name.value == name.value).ok_or_else(|| name.unknown("shader", names()))?
        }
        (None, [only]) => only,
        (None, _) => {
            return Err(function
                .problem(format!("say with `shader` which has this function: {}", quoted_list(names())))
                .into());
        }
    };
    let shader = library.caller(spec, function)?;
    Ok(Chosen { entry: shader.caller_entry(), shader, stage: Stage::Compute })
}

impl Wish<'_> {
    /// With the step's key for this stage: a shader's name, an entry point's, or a table of both.
    fn refined(self, choice: Option<&StageChoice>, all: &[ShaderSpec]) -> Self {
        match choice.cloned() {
            None => self,
            Some(ShortOr::Table(EntryPoint { shader, entry })) => {
                Self { shader: shader.or(self.shader), entry: entry.or(self.entry), ..self }
            }
            Some(ShortOr::Short(name)) if all.iter().any(|spec| spec.name.value == name.value) => {
                Self { shader: Some(name), ..self }
            }
            Some(ShortOr::Short(name)) => Self { entry: Some(name), ..self },
        }
    }

    /// With the one shader that has this stage, if any has.
    fn if_declared(self, step: &Step, all: &[ShaderSpec], library: &Library) -> Result<Option<Self>, Problem> {
        let is_in_reach = |spec: &&ShaderSpec| {
            spec.given.rejected.is_none()
                && (spec.stage.is_some() || step.shader.as_ref().is_none_or(|name| name.value == spec.name.value))
        };
        match all.iter().filter(is_in_reach).filter(|spec| library.declares(spec, self.stage)).collect::<Vec<_>>()[..] {
            [] => Ok(None),
            [only] => Ok(Some(Self { shader: Some(only.name.clone()), ..self })),
            ref several => Err(self.ambiguous(several)),
        }
    }

    /// The step's key for this stage.
    fn key(&self) -> String {
        self.stage.name().replace('-', "_")
    }

    fn ambiguous(&self, several: &[&ShaderSpec]) -> Problem {
        let key = if self.stage == Stage::Compute { "shader".to_owned() } else { self.key() };
        let names = quoted_list(several.iter().map(|spec| &spec.name.value));
        Problem::new(self.step, format!("say with `{key}` which {} shader this step runs: {names}", self.stage.name()))
    }

    fn grant(&self, all: &[ShaderSpec], library: &mut Library) -> Result<Option<Chosen>, Stop> {
        let stage = self.stage;
        let name = self.stage.name();
        let spec = match self.candidates(all, library)?[..] {
            [only] => only,
            [] if self.is_optional => return Ok(None),
            [] => return Err(self.lacking(format!("the case has no {name} shader that this step could run")).into()),
            ref several => return Err(self.ambiguous(several).into()),
        };
        let wanted = self.entry.as_ref().or(spec.given.entry.as_ref());
        let shader = library.shader(spec, stage, wanted.map(|entry| &*entry.value), true)?;
        let entries = shader.entries(stage);
        let what = format!("{name} entry point");
        // A shader's own `entry` may be that of its other stage.
        let is_another_stages = |entry: &At<String>| {
            self.entry.is_none() && Stage::ALL.iter().any(|&stage| shader.entries(stage).contains(&entry.value))
        };
        let entry = match wanted {
            Some(name) if entries.contains(&name.value) => name.value.clone(),
            Some(name) if !is_another_stages(name) => return Err(name.unknown(&what, entries).into()),
            _ if let [only] = &entries[..] => only.clone(),
            _ if entries.iter().any(|entry| entry == "main") => "main".to_owned(),
            _ if entries.is_empty() && self.is_optional => return Ok(None),
            _ if entries.is_empty() => {
                return Err(Problem::new(self.step, format!("the shader `{}` has no {what}", shader.name)).into());
            }
            _ => {
                let key =
                    if matches!(stage, Stage::Compute | Stage::Fragment) { "entry".to_owned() } else { self.key() };
                let message = format!("say with `{key}` which {what} this step runs: {}", quoted_list(entries));
                return Err(Problem::new(self.step, message).into());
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
            let unknown = || name.unknown("shader", all.iter().map(|spec| &spec.name.value));
            let spec = all.iter().find(|spec| spec.name.value == name.value).ok_or_else(unknown)?;
            if spec.given.rejected.is_some() {
                return Err(name.problem("a `rejected` shader cannot run").into());
            }
            return Ok(vec![spec]);
        }
        let runnable = all.iter().filter(|spec| spec.given.rejected.is_none());
        let candidates: Vec<_> = runnable.filter(|spec| spec.stage.is_none_or(|given| given == self.stage)).collect();
        if candidates.len() < 2 && !self.is_optional {
            return Ok(candidates);
        }
        let mut offering = Vec::new();
        for spec in candidates.into_iter().filter(|spec| {
            spec.stage.is_some() || spec.language != Some(Language::Glsl) || self.stage == Stage::Compute
        }) {
            let entries = library.shader(spec, Stage::Compute, spec.entry_name(), true)?.entries(self.stage);
            if entries.iter().any(|offered| self.entry.as_ref().is_none_or(|entry| entry.value == *offered)) {
                offering.push(spec);
            }
        }
        Ok(offering)
    }
}
