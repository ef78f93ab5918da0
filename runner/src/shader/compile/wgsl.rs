//! The ways to a WGSL module: as it stands, with `#` lines, from WESL, or from a program.

use std::rc::Rc;

use super::{Compiler, Job, Request, custom, once};
use crate::base::{Source, Stop};
use crate::shader::call::wgsl_caller;
use crate::shader::wgsl::{Assembled, File, link, preprocess, with_line_marks};
use crate::shader::{NagaShader, Sources, Toolbox};
use crate::vocabulary::Language;

pub(super) fn compile(
    compiler: Compiler,
    request: Request,
    sources: &mut Sources,
    tools: &Toolbox,
) -> Result<NagaShader, Stop> {
    let mut shader = match assemble(compiler, request, sources, tools)? {
        None => NagaShader::from_wgsl(&sources.main_file().source.text, sources)?,
        Some(Assembled { mut stitched, mut own_names, called }) => {
            sources.stitched = Some(Rc::new(stitched.clone()));
            let mut shader = NagaShader::from_wgsl(&stitched.text, sources)?;
            if let Some(function) = request.call {
                let (caller, variables) =
                    wgsl_caller(&shader.module, function, called.as_ref().unwrap_or(&function.value))?;
                stitched.add_own(&caller);
                own_names.extend(variables.into_iter().map(|variable| (variable.name, variable.own_name)));
                sources.stitched = Some(Rc::new(stitched.clone()));
                shader = NagaShader::from_wgsl(&stitched.text, sources)?;
            }
            shader.rename_variables(&own_names);
            shader
        }
    };
    shader.zeroes_workgroup_memory = request.spec.build.zero_workgroup_memory.as_ref().is_none_or(|given| given.value);
    Ok(shader)
}

/// None if the main text is all there is.
fn assemble(
    compiler: Compiler,
    request: Request,
    sources: &mut Sources,
    tools: &Toolbox,
) -> Result<Option<Assembled>, Stop> {
    let build = &request.spec.build;
    let job = Job::from(request);
    if let Compiler::Custom(name, custom) = compiler {
        let bytes = once::for_a_sweep(job, tools, || custom::run(name, custom, job, sources, tools))?;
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
    Ok(if is_as_it_stands { None } else { Some(preprocess(sources, build, &job.include_folders()?)?.into()) })
}
