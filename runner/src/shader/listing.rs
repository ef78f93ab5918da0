//! A compiler's output as text, for `output.*`.

use naga::back::{glsl, hlsl, msl};
use naga::valid::ModuleInfo;

use super::spirv::disassemble;
use super::{Code, Form, Kernel, Shader, Toolbox, module_from_spirv, naga_stage, normalize_for_naga, optimize};
use crate::base::{Failure, Named, Stop, Symptom};
use crate::vocabulary::{Listing, Optimize};

pub(crate) fn listing(kernel: &Kernel, listing: Listing, level: Optimize, tools: &Toolbox) -> Result<String, Stop> {
    let words = || optimize(kernel.plain_spirv()?, level, tools);
    if listing == Listing::Spvasm {
        return disassemble(&words()?, tools);
    }
    let failed = |error: String| Failure::new(Symptom::Compile, format!("naga cannot translate the shader\n{error}"));
    let (module, info, constants) = match kernel.plain() {
        Code::Naga { shader, constants, .. } if level == Optimize::None => {
            (shader.module.clone(), shader.info.clone(), constants)
        }
        _ => {
            let (module, info) = module_from_spirv(
                &normalize_for_naga(words()?, tools)?,
                &kernel.entry,
                naga::valid::Capabilities::all(),
            )
            .map_err(failed)?;
            (module, info, Vec::new())
        }
    };
    let stage = naga_stage(kernel.stage).ok_or_else(|| failed(format!("it has no {} stage", kernel.stage.name())))?;
    let entry = (stage, kernel.entry.as_str());
    let constants = constants.into_iter().collect();
    let (module, info) = naga::back::pipeline_constants::process_overrides(&module, &info, Some(entry), &constants)
        .map_err(|error| failed(error.to_string()))?;
    Ok(translate(&module, &info, entry, listing).map_err(|error| failed(error.to_string()))?)
}

/// For a stage that wgpu lacks, and so naga too.
pub(crate) fn listing_of_module(
    shader: &Shader,
    listing: Listing,
    level: Optimize,
    tools: &Toolbox,
) -> Result<String, Stop> {
    match (&shader.form, listing) {
        (Form::Spirv(spirv), Listing::Spvasm) => disassemble(&optimize(spirv.plain().assemble(), level, tools)?, tools),
        _ => {
            let message = "naga translates no geometry or tessellation stage; assert on `output.spvasm`";
            Err(Failure::new(Symptom::Invalid, message).into())
        }
    }
}

fn translate(
    module: &naga::Module,
    info: &ModuleInfo,
    (shader_stage, entry): (naga::ShaderStage, &str),
    listing: Listing,
) -> Result<String, Box<dyn std::error::Error>> {
    let mut text = String::new();
    match listing {
        Listing::Hlsl => {
            let immediates_target = Some(hlsl::BindTarget { space: u8::MAX, ..Default::default() });
            let options =
                hlsl::Options { shader_model: hlsl::ShaderModel::V6_6, immediates_target, ..Default::default() };
            hlsl::Writer::new(&mut text, &options, &Default::default()).write(module, info, None)?;
        }
        Listing::Glsl => {
            let options = glsl::Options { version: glsl::Version::Desktop(450), ..Default::default() };
            let pipeline = glsl::PipelineOptions { shader_stage, entry_point: entry.to_owned(), multiview: None };
            glsl::Writer::new(&mut text, module, info, &options, &pipeline, Default::default())?.write()?;
        }
        Listing::Msl | Listing::Spvasm => {
            let options = msl::Options { lang_version: (3, 1), ..Default::default() };
            text = msl::write_string(module, info, &options, &Default::default())?.0;
        }
    }
    Ok(text)
}
