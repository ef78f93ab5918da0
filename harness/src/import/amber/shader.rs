//! `SHADER` and `SAMPLER`.

use std::collections::HashMap;
use std::path::Path;

use super::tokens::Tokens;
use crate::import::draft::{Draft, list, plain, quoted, table};
use crate::import::{Imported, read_bytes};

/// What `PASSTHROUGH` means.
const PASSTHROUGH: &str =
    "#version 450\nlayout(location = 0) in vec4 corner;\n\nvoid main() { gl_Position = corner; }\n";

pub(super) struct Shader {
    pub name: String,
    /// `compute`, `vertex`, `fragment`, or `multi`.
    pub stage: String,
    extension: &'static str,
    source: Vec<u8>,
    args: Vec<String>,
    pub is_used: bool,
}

impl Shader {
    /// Gives its name in the script too.
    pub fn parse<'a>(
        tokens: &mut Tokens<'a>,
        files: &HashMap<&str, String>,
        folder: &Path,
        default_environment: &'a str,
    ) -> Imported<(&'a str, Self)> {
        let (stage, name, language) = (tokens.word()?, tokens.word()?, tokens.word()?);
        if !["compute", "vertex", "fragment", "multi"].contains(&stage) {
            return tokens.refuse(format!("wgpu has no `{stage}` shaders"));
        }
        let environment = if tokens.accept("TARGET_ENV") { tokens.word()? } else { default_environment };
        let mut source = match tokens.option() {
            _ if language == "PASSTHROUGH" => PASSTHROUGH.into(),
            None => tokens.raw_block()?.into_bytes(),
            Some("FILE") => read_bytes(&folder.join(tokens.word()?), tokens.line)?,
            Some("VIRTUAL_FILE") => {
                let path = tokens.word()?.trim_matches('"');
                files.get(path).map_or_else(
                    || tokens.refuse(format!("there is no virtual file `{path}`")),
                    |text| Ok(text.clone().into_bytes()),
                )?
            }
            Some(other) => return tokens.unknown(other),
        };
        let (extension, environments) = match language {
            "GLSL" | "PASSTHROUGH" => ("glsl", glslang_environments(environment)),
            "SPIRV-ASM" => ("spvasm", vec![environment.to_owned()]),
            "HLSL" if files.len() > 1 => return tokens.refuse("HLSL that includes virtual files"),
            "HLSL" => ("hlsl", Vec::new()),
            "SPIRV-BIN" => ("spv", Vec::new()),
            "SPIRV-HEX" => {
                let text = String::from_utf8_lossy(&source).into_owned();
                let bytes = text.split_whitespace().map(|byte| u8::from_str_radix(byte.trim_start_matches("0x"), 16));
                source =
                    bytes.collect::<Result<_, _>>().or_else(|_| tokens.refuse("a malformed `SPIRV-HEX` shader"))?;
                ("spv", Vec::new())
            }
            other => return tokens.unknown(other),
        };
        let args = environments.into_iter().flat_map(|it| ["--target-env".to_owned(), it]).collect();
        Ok((name, Self { name: plain(name), stage: stage.to_owned(), extension, source, args, is_used: false }))
    }

    pub fn declare(&self, draft: &mut Draft) {
        let mut keys =
            vec![("file", draft.file(&format!("shader-{}.{}", self.name, self.extension), self.source.clone()))];
        keys.extend((self.stage != "multi").then(|| ("stage", quoted(&self.stage))));
        keys.extend((!self.args.is_empty()).then(|| ("args", list(self.args.iter().map(|arg| quoted(arg))))));
        draft.set(format!("shader.{}", self.name), table(keys));
    }
}

fn glslang_environments(environment: &str) -> Vec<String> {
    let Some((_, version)) = environment.split_once("spv") else { return vec![environment.to_owned()] };
    let vulkan = [("1.0", "1.0"), ("1.5", "1.2"), ("1.6", "1.3")]
        .into_iter()
        .find(|it| it.0 == version)
        .map_or("1.1", |it| it.1);
    [format!("vulkan{vulkan}")].into_iter().chain((version != "1.0").then(|| format!("spirv{version}"))).collect()
}

/// One of Amber's words for fixed-function state, as WebGPU spells it.
pub(super) fn spelt(word: &str) -> String {
    let changes = [
        ("_or_", "_"),
        ("_and_", "_"),
        ("_color", ""),
        ("substract", "subtract"),
        ("saturate", "saturated"),
        ("mirrored", "mirror"),
        ("float_", ""),
        ("_", "-"),
    ];
    quoted(&changes.iter().fold(word.to_lowercase(), |word, (from, to)| word.replace(from, to)))
}

/// The table of a sampler.
pub(super) fn sampler(tokens: &mut Tokens) -> Imported<String> {
    let (mut keys, mut address, mut lod) = (Vec::new(), ["repeat"; 3], [0.0_f32, 1.0]);
    let (mut compares, mut comparison) = (false, "never");
    while let Some(word) = tokens.option() {
        match word {
            "MAG_FILTER" => keys.push(("mag_filter", spelt(tokens.word()?))),
            "MIN_FILTER" => keys.push(("min_filter", spelt(tokens.word()?))),
            "ADDRESS_MODE_U" => address[0] = tokens.word()?,
            "ADDRESS_MODE_V" => address[1] = tokens.word()?,
            "ADDRESS_MODE_W" => address[2] = tokens.word()?,
            "BORDER_COLOR" if tokens.peek().is_some_and(|it| it.starts_with("float_")) => {
                keys.push(("border", spelt(tokens.word()?)))
            }
            "MIN_LOD" => lod[0] = tokens.parse()?,
            "MAX_LOD" => lod[1] = tokens.parse()?,
            "COMPARE" => compares = tokens.switch()?,
            "COMPARE_OP" => comparison = tokens.word()?,
            "NORMALIZED_COORDS" => {}
            _ => return tokens.unknown(word),
        }
    }
    if let Some(mode) = address.iter().find(|mode| mode.starts_with("mirror") && mode.contains("clamp")) {
        return tokens.unknown(mode);
    }
    keys.extend([("address", list(address.map(spelt))), ("lod", list(lod.map(|it| format!("{it:?}"))))]);
    keys.extend(compares.then(|| ("compare", spelt(comparison))));
    Ok(table(keys))
}
