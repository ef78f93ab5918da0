//! `SHADER`.

use std::collections::HashMap;
use std::path::Path;

use shadecheck_runner::format::{self, Build};

use super::tokens::{Tokens, named};
use crate::import::draft::{Draft, plain};
use crate::import::{Imported, read_bytes};

/// What `PASSTHROUGH` means.
const PASSTHROUGH: &str =
    "#version 450\nlayout(location = 0) in vec4 corner;\n\nvoid main() { gl_Position = corner; }\n";

pub(super) struct Shader {
    pub name: String,
    /// `compute`, `vertex`, `fragment`, or `multi`.
    pub stage: String,
    extension: &'static str,
    pub source: Vec<u8>,
    args: Vec<String>,
    pub is_used: bool,
}

impl Shader {
    /// Gives its name in the script too.
    pub fn parse<'a>(
        tokens: &mut Tokens<'a>,
        files: &HashMap<&str, String>,
        folder: &Path,
        asks_for_spirv_1_4: bool,
    ) -> Imported<(&'a str, Self)> {
        let stage = tokens.word()?;
        let name = tokens.word()?;
        let language = tokens.word()?;
        if !["compute", "vertex", "tessellation_control", "tessellation_evaluation", "geometry", "fragment", "multi"]
            .contains(&stage)
        {
            return tokens.refuse(format!("a case has no `{stage}` shaders"));
        }
        let environment = tokens.accept("TARGET_ENV").then(|| tokens.text()).transpose()?;
        let mut source = match tokens.option() {
            _ if language == "PASSTHROUGH" => PASSTHROUGH.into(),
            None => tokens.raw_block()?.into_bytes(),
            Some("FILE") => read_bytes(&folder.join(tokens.text()?), tokens.line)?,
            Some("VIRTUAL_FILE") => {
                let path = tokens.text()?;
                files.get(path).map_or_else(
                    || tokens.refuse(format!("there is no virtual file `{path}`")),
                    |text| Ok(text.clone().into_bytes()),
                )?
            }
            Some(other) => return tokens.unknown(other),
        };
        let text = String::from_utf8_lossy(&source).into_owned();
        let environment = environment.unwrap_or(match asks_for_spirv_1_4 {
            true => "spv1.4",
            // No earlier version has subgroups, so such a script is run with a version given from outside.
            false if text.contains("GL_KHR_shader_subgroup") || text.contains("GroupNonUniform") => "spv1.3",
            false => "spv1.0",
        });
        let (extension, environments) = match language {
            "GLSL" | "PASSTHROUGH" => ("glsl", glslang_environments(environment)),
            "SPIRV-ASM" => ("spvasm", vec![environment.to_owned()]),
            "HLSL" if text.contains("#include") => return tokens.refuse("HLSL that includes other files"),
            "HLSL" => ("hlsl", Vec::new()),
            "SPIRV-BIN" => ("spv", Vec::new()),
            "SPIRV-HEX" => {
                let bytes = text.split_whitespace().map(|byte| u8::from_str_radix(byte.trim_start_matches("0x"), 16));
                source =
                    bytes.collect::<Result<_, _>>().or_else(|_| tokens.refuse("a malformed `SPIRV-HEX` shader"))?;
                ("spv", Vec::new())
            }
            other => return tokens.unknown(other),
        };
        let args = environments.into_iter().flat_map(|target| ["--target-env".to_owned(), target]).collect();
        Ok((name, Self { name: plain(name), stage: stage.to_owned(), extension, source, args, is_used: false }))
    }

    pub fn declare(&self, draft: &mut Draft) {
        let file = draft.file(&format!("shader-{}.{}", self.name, self.extension), self.source.clone());
        let build = Build { args: (!self.args.is_empty()).then(|| self.args.clone()), ..Build::default() };
        let shader = format::Shader {
            stage: named(&self.stage.replace('_', "-")),
            build,
            ..format::Shader::in_file(file.value)
        };
        draft.case.shaders.push((self.name.clone().into(), shader));
    }
}

fn glslang_environments(environment: &str) -> Vec<String> {
    let Some((_, version)) = environment.split_once("spv") else { return vec![environment.to_owned()] };
    let vulkan = [("1.0", "1.0"), ("1.5", "1.2"), ("1.6", "1.3")]
        .into_iter()
        .find(|&(spirv, _)| spirv == version)
        .map_or("1.1", |(_, vulkan)| vulkan);
    [format!("vulkan{vulkan}")].into_iter().chain((version != "1.0").then(|| format!("spirv{version}"))).collect()
}
