//! The ways to a WGSL module: as it stands, with `#` lines, from WESL, or from a program.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::{Compiler, Request, custom, once};
use crate::base::{At, Source, Stop};
use crate::shader::call::wgsl_caller;
use crate::shader::stitched::{File, Stitched};
use crate::shader::wgsl::{Assembled, Declarations, link, preprocess, with_line_marks};
use crate::shader::{NagaShader, Sources, Toolbox};
use crate::vocabulary::Language;

/// The libraries whose functions one test calls, by their shaders' names. Each is read only once.
#[derive(Default)]
pub(crate) struct CalledLibraries(RefCell<HashMap<String, Rc<Library>>>);

/// A valid module, as a whole.
struct Library {
    sources: Sources,
    assembled: Assembled,
    shader: NagaShader,
    declarations: Declarations,
}

pub(super) fn compile(
    compiler: Compiler,
    request: Request,
    sources: &mut Sources,
    tools: &Toolbox,
) -> Result<NagaShader, Stop> {
    let mut shader = match request.call {
        Some(function) => {
            let library = library(compiler, request, sources, tools)?;
            with_caller(&library, function, tools.options.coverage, sources)?
        }
        None => match assemble(compiler, request, sources, tools)? {
            None => NagaShader::from_wgsl(&sources.main_file().source.text, sources)?,
            Some(Assembled { stitched, own_names, .. }) => read(stitched, &own_names, sources)?,
        },
    };
    shader.zeroes_workgroup_memory = request.spec.build.zero_workgroup_memory.as_ref().is_none_or(|given| given.value);
    Ok(shader)
}

fn read(stitched: Stitched, own_names: &BTreeMap<String, String>, sources: &mut Sources) -> Result<NagaShader, Stop> {
    let stitched = sources.stitched.insert(Rc::new(stitched)).clone();
    let mut shader = NagaShader::from_wgsl(&stitched.text, sources)?;
    shader.rename_variables(own_names);
    Ok(shader)
}

fn library(compiler: Compiler, request: Request, sources: &mut Sources, tools: &Toolbox) -> Result<Rc<Library>, Stop> {
    // WESL is linked for each function that is called.
    let known = request.libraries.filter(|_| request.spec.language != Some(Language::Wesl)).map(|it| &it.0);
    if let Some(library) = known.and_then(|known| known.borrow().get(&request.spec.name.value).cloned()) {
        return Ok(library);
    }
    let assembled = assemble(compiler, request, sources, tools)?.unwrap_or_default();
    let shader = read(assembled.stitched.clone(), &assembled.own_names, sources)?;
    let declarations = Declarations::of(&shader.text, false);
    let library = Rc::new(Library { sources: sources.clone(), assembled, shader, declarations });
    known.iter().for_each(|known| _ = known.borrow_mut().insert(request.spec.name.value.clone(), library.clone()));
    Ok(library)
}

/// An entry point that calls `function`, with as much of the library as that needs. Coverage lists all of it.
fn with_caller(
    library: &Library,
    function: &At<String>,
    coverage: bool,
    sources: &mut Sources,
) -> Result<NagaShader, Stop> {
    let Assembled { stitched, own_names, called } = &library.assembled;
    let name = called.as_ref().unwrap_or(&function.value);
    let (caller, variables) = wgsl_caller(&library.shader.module, function, name)?;
    let mut stitched = if coverage {
        stitched.clone()
    } else {
        stitched.parts(&library.declarations.needed_by(&mut [name.clone()].into()))
    };
    stitched.add_own(&caller);
    let mut own_names = own_names.clone();
    own_names.extend(variables.into_iter().map(|variable| (variable.name, variable.own_name)));
    sources.clone_from(&library.sources);
    read(stitched, &own_names, sources)
}

/// None if the main text is all there is.
fn assemble(
    compiler: Compiler,
    request: Request,
    sources: &mut Sources,
    tools: &Toolbox,
) -> Result<Option<Assembled>, Stop> {
    let build = &request.spec.build;
    if let Compiler::Custom(name, custom) = compiler {
        let bytes = once::for_a_sweep(request, tools, || custom::run(name, custom, request, sources, tools))?;
        let label = format!("(the output of {name})");
        let text = String::from_utf8_lossy(&bytes).into_owned();
        sources.embedded.insert(label.clone(), text.clone());
        let output = File::new(&label, Rc::new(Source { path: label.clone().into(), text }));
        return Ok(Some(with_line_marks(&output, sources, &tools.settings.folder).into()));
    }
    if request.spec.language == Some(Language::Wesl) {
        return link(sources, build, request.call.map(|function| &*function.value)).map(Some);
    }
    let is_as_it_stands = request.call.is_none()
        && build.defines.is_empty()
        && sources.main.as_ref().is_some_and(|main| !main.text.contains('#'));
    Ok(if is_as_it_stands { None } else { Some(preprocess(sources, build, &request.include_folders()?)?.into()) })
}
