//! Making a case of dispatches that the layer has taken from a program.

mod buffers;
mod textures;
mod tolerance;
mod values;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use shadecheck_instrument::Slot;
use shadecheck_layer::spool::{Capture, Contents, Item, State, Workgroups};

use self::buffers::Regions;
use self::textures::Textures;
use super::lone::compiled;
use crate::base::{At, Stop};
use crate::format::{self, Action, Bind, OneOrMany};
use crate::shader::{ArrayLength, Kernel, Resource, Toolbox};
use crate::suite::{Options, Settings};
use crate::vocabulary::Stage;

/// One dispatch, with the files that the layer wrote for it.
#[allow(missing_docs)]
pub struct Recorded {
    pub capture: Capture,
    pub data: Vec<u8>,
    pub module: PathBuf,
}

/// A case, and the files that go in its folder. A file is named after its contents.
#[derive(Default)]
#[allow(missing_docs)]
pub struct RecordedCase {
    pub case: format::Case,
    pub files: BTreeMap<PathBuf, Vec<u8>>,
    /// Whether any dispatch changed anything that is expected by more than its tolerance.
    pub has_an_effect: bool,
    /// Whether floats are among the bytes of a target that has no one type, and so no tolerance.
    pub has_floats_as_bytes: bool,
    /// The relative tolerance of floats, if one was asked for.
    tolerance: Option<f64>,
    names: BTreeSet<String>,
}

/// A dispatch beside what its shader declares.
struct Step<'a> {
    recorded: &'a Recorded,
    kernel: Kernel,
    written: format::Step,
    pointers: Vec<values::Pointer>,
}

impl RecordedCase {
    /// One step for each of `all`. An error says why they make no case. `folder` is where it is to stand.
    pub fn of(all: &[Recorded], tolerance: Option<f64>, folder: &Path) -> Result<Self, String> {
        let settings = Settings::find(folder).map_err(|failure| failure.message)?;
        let options = Options::default();
        let tools = Toolbox::new(&settings, &options);
        let mut draft = Self { tolerance, ..Self::default() };
        let steps =
            all.iter().map(|recorded| draft.begin_step(recorded, all.len() > 1, &tools)).collect::<Result<Vec<_>, _>>();
        let mut steps = steps.map_err(|stop| stop.to_string())?;
        let mut regions = Regions::of(&steps)?;
        let mut textures = Textures::default();
        for step in &mut steps {
            regions.declare_for(step, &mut draft);
            let mut binds = Vec::new();
            for (resource, items) in step.bound()? {
                let bind = |item: &Item| match item {
                    Item::Buffer(range) => Ok(regions.bind(step, *range)),
                    Item::Image(image, sampler) => textures.bind(step, resource, *image, sampler.as_ref(), &mut draft),
                    Item::Sampler(sampler) => textures.sampler(resource, sampler, &mut draft).map(Bind::Whole),
                };
                binds.push((resource.slot_name().into(), OneOrMany(items.iter().map(bind).collect::<Result<_, _>>()?)));
            }
            step.written.bind = binds;
            step.written.push = values::push(step, &regions)?;
            if step.recorded.capture.state == State::Finished {
                step.written.expect = [regions.expect(step, &mut draft), textures.expect(step, &mut draft)?].concat();
            }
            step.written.completes = step.written.expect.is_empty();
        }
        draft.case.steps = steps.into_iter().map(|step| step.written).collect();
        Ok(draft)
    }

    fn begin_step<'a>(
        &mut self,
        recorded: &'a Recorded,
        is_one_of_several: bool,
        tools: &Toolbox,
    ) -> Result<Step<'a>, Stop> {
        let Capture { name, pipeline, resources, .. } = &recorded.capture;
        let shader = compiled(&format::Shader::in_file(&recorded.module), None, tools)?;
        let (constants, listed) = values::constants(&shader, &pipeline.constants);
        let has_a_choice = shader.entries(Stage::Compute).len() > 1;
        let kernel = Kernel::new(shader, Stage::Compute, pipeline.entry.clone(), &constants)?;
        let module =
            std::fs::read(&recorded.module).map_err(|error| At::from(recorded.module.clone()).unreadable(error))?;
        let file = self.file("modules", "spv", module).value;
        let is_it = |shader: &format::Shader| matches!(&shader.source, Some(format::ShaderSource::File(own)) if own.value == file);
        let position = self.case.shaders.iter().position(|(_, shader)| is_it(shader)).unwrap_or_else(|| {
            let name = self.new_name(if is_one_of_several { name } else { "main" });
            self.case.shaders.push((name, format::Shader::in_file(&file)));
            self.case.shaders.len() - 1
        });
        let workgroups = match resources.workgroups {
            Workgroups::Direct(counts) => counts.to_vec(),
            Workgroups::Indirect(range) => {
                bytemuck::pod_collect_to_vec(recorded.before(&resources.ranges[range].contents))
            }
        };
        let written = format::Step {
            shader: is_one_of_several.then(|| self.case.shaders[position].0.clone()),
            entry: has_a_choice.then(|| pipeline.entry.clone().into()),
            constants: listed,
            subgroup_size: pipeline.subgroup_size.map(Into::into),
            ..Action::dispatch(workgroups).into()
        };
        Ok(Step { pointers: values::pointers(&kernel, &resources.addresses), recorded, kernel, written })
    }

    /// One that nothing in the case has, as near to `wanted` as will do anywhere.
    fn new_name(&mut self, wanted: &str) -> At<String> {
        unused_name(wanted, &mut self.names).into()
    }

    fn file(&mut self, folder: &str, extension: &str, bytes: Vec<u8>) -> At<PathBuf> {
        let path = PathBuf::from(format!("{folder}/{}.{extension}", &blake3::hash(&bytes).to_hex()[..16]));
        self.files.insert(path.clone(), bytes);
        path.into()
    }
}

/// `wanted` in letters that any file or key can have, with a number if it is among `taken`, to which it is added.
pub fn unused_name(wanted: &str, taken: &mut BTreeSet<String>) -> String {
    const MAX_LETTERS: usize = 60;
    let words =
        wanted.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').filter(|word| !word.is_empty());
    let plain: String = words.collect::<Vec<_>>().join("-").chars().take(MAX_LETTERS).collect();
    let plain = if plain.is_empty() { "unnamed".to_owned() } else { plain };
    let numbered = (2..).map(|number| format!("{plain}-{number}"));
    // Some file systems take capitals for small letters.
    [plain.clone()].into_iter().chain(numbered).find(|name| taken.insert(name.to_lowercase())).unwrap_or_default()
}

impl Recorded {
    fn before(&self, contents: &Contents) -> &[u8] {
        &self.data[contents.before as usize..][..contents.size as usize]
    }

    fn after(&self, contents: &Contents) -> Option<&[u8]> {
        Some(&self.data[contents.after? as usize..][..contents.size as usize])
    }
}

impl<'a> Step<'a> {
    /// Each variable that the shader uses, with its descriptors.
    fn bound<'s>(&'s self) -> Result<Vec<(&'s Resource, &'a [Item])>, String> {
        let bindings = &self.recorded.capture.resources.bindings;
        let with_items = |resource: &'s Resource| {
            let Resource { slot: Slot { set, binding }, array, .. } = *resource;
            let own = bindings
                .iter()
                .find(|own| (own.set, own.binding) == (set, binding))
                .ok_or_else(|| format!("the layer did not see that it uses the binding {set}.{binding}"))?;
            let room = match array {
                None => 1,
                Some(ArrayLength::Sized(count)) => count as usize,
                Some(ArrayLength::Unsized) => usize::MAX,
            };
            Ok((resource, &own.items[..own.items.len().min(room)]))
        };
        self.kernel.interface.used().map(with_items).collect()
    }
}

/// What a resource is to be called: its variable's name, or else its slot.
fn name_of(resource: &Resource) -> String {
    resource
        .names
        .iter()
        .find(|name| !name.is_empty())
        .cloned()
        .unwrap_or_else(|| format!("binding-{}", resource.slot_name()))
}
