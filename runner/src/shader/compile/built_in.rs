//! The command lines of glslang, slangc and dxc.

use std::ffi::OsString;

use super::cache::Entry;
use super::includes::Inputs;
use super::messages::failure;
use super::{Request, glslang};
use crate::base::{Comments, Named, Stop, ToolCall, tokens};
use crate::case::Origin;
use crate::shader::spirv::read_module;
use crate::shader::{Sources, Toolbox};
use crate::vocabulary::{Language, Stage, Tool};

pub(super) fn run(compiler: Tool, request: Request, sources: &Sources, tools: &Toolbox) -> Result<Vec<u32>, Stop> {
    let program = tools.find(compiler)?;
    // slangc takes as long to give its version as to compile, so that is waited for only where it matters.
    let cache_lasts = tools.options.cache.is_some() && tools.options.cache != tools.options.scratch;
    let version = cache_lasts.then(|| tools.version(compiler)).transpose()?;
    let folder = request.case_folder()?;
    let text = request.amended.unwrap_or(sources.main.as_ref().map_or("", |main| &main.text));
    let mut include = request.include_folders()?;
    let mut input = request.input(tools)?;
    let mut is_a_copy = request.amended.is_some() || matches!(request.spec.origin, Origin::Inline(_));
    if compiler == Tool::Glslang && glslang::starts_with_byte_order_mark(&input) {
        include.splice(..0, input.parent().map(Into::into));
        input = request.write_copy(text, tools)?;
        is_a_copy = true;
    }
    let mut arguments: Vec<OsString> = own_arguments(compiler, request, text).into_iter().map(Into::into).collect();
    if compiler == Tool::Glslang && glslang::includes_without_asking(text, &request.spec.build.args) {
        arguments.push(glslang::include_extension(&tools.version(compiler)?).into());
    }
    arguments.extend(request.defines().map(|define| format!("-D{define}").into()));
    arguments.extend(include.iter().map(|folder| OsString::from_iter(["-I".as_ref(), folder.as_os_str()])));
    arguments.extend(request.spec.build.args.iter().map(Into::into));

    let file = (!is_a_copy).then_some(&*input);
    let inputs =
        Inputs { program: &program, version: version.as_deref(), arguments: &arguments, folder: &folder, file, text };
    // Most of dxc is in a library that could be anywhere.
    let cache = tools.options.cache.as_deref().filter(|_| compiler != Tool::Dxc);
    let entry_now = || cache.and_then(|cache| Entry::new(cache, &inputs));
    let entry = entry_now();
    let output = tools.vacant("compiled.spv")?;
    let output_flag = if compiler == Tool::Dxc { "-Fo" } else { "-o" };
    let files = [input.as_os_str(), output_flag.as_ref(), output.as_os_str()];
    let all_arguments = arguments.iter().map(OsString::as_os_str).chain(files);
    let call = ToolCall {
        name: compiler.name().to_owned(),
        version: None,
        program: program.clone(),
        arguments: all_arguments.map(|argument| argument.to_string_lossy().into_owned()).collect(),
        folder: Some(folder.clone()),
        input: input.clone(),
        output: Some(output.clone()),
    };
    if let Some(words) = entry.as_ref().and_then(Entry::load) {
        tools.note_compiler(&call);
        return Ok(words);
    }

    let dependencies = tools.vacant("dependencies.txt")?;
    let lists_includes = ["--depfile".as_ref(), dependencies.as_os_str()];
    let said =
        tools.run_compiler(&call, &[compiler.name()], if compiler == Tool::Glslang { &lists_includes } else { &[] })?;
    if !said.succeeded && compiler == Tool::Slangc && said.text.contains("failed to load downstream compiler") {
        let why = "this slangc lacks a library that these arguments need; install a full release of Slang";
        return Err(tools.missing(&[compiler.name()], format!("{why}\n{}", said.text)));
    }
    if !said.succeeded && compiler == Tool::Glslang && glslang::overlooked_a_header(&said.text, &include) {
        let version = tools.version(compiler)?;
        return Err(Stop::Skip(format!("this glslang is too old for `#include <...>`; use quotes\n{version}")));
    }
    if !said.succeeded {
        return Err(failure(compiler.name(), &said.text, &input, sources));
    }
    let mut words = read_module(&output, compiler.name())?;
    if compiler == Tool::Glslang {
        let rule = std::fs::read_to_string(&dependencies).unwrap_or_default();
        words = glslang::with_texts_mended(&words, &glslang::prerequisites(&rule));
    }
    // A file that changed while the compiler ran may not be the one that it read.
    if let Some(entry) = entry.filter(|before| Some(before) == entry_now().as_ref()) {
        entry.store(&words);
    }
    Ok(words)
}

fn own_arguments(compiler: Tool, request: Request, text: &str) -> Vec<String> {
    let Request { spec, stage, entry, with_lines, .. } = request;
    let user_sets = |prefix: &str| spec.build.args.iter().any(|arg| arg.starts_with(prefix));
    let words: Vec<&str> = tokens(text, Comments::Flat).iter().map(|token| token.text).collect();
    // These need SPIR-V 1.4. A fragment stage may ask for the extension of meshes too, and a ray query for that of ray tracing.
    let is_recent = matches!(stage, Stage::Task | Stage::Mesh)
        || words.iter().any(|word| ["GL_EXT_mesh_shader", "GL_EXT_ray_tracing", "RayQuery"].contains(word));
    let profile = format!("{}_{}", dxc_profile_prefix(stage), if is_recent { "6_5" } else { "6_2" });
    let mut arguments: Vec<&str> = Vec::new();
    // A default is left out where the case gives its own, since not every tool lets the later win.
    let mut default = |prefix: &str, words: &[&'static str]| {
        if !user_sets(prefix) {
            arguments.extend(words);
        }
    };
    match compiler {
        Tool::Glslang => {
            default("--target-env", &["--target-env", if is_recent { "vulkan1.2" } else { "vulkan1.1" }]);
            default("-g", if with_lines { &["-g"] } else { &[] });
            arguments.extend(["-V", "--quiet", "-S", stage.extension()]);
            if spec.language == Some(Language::Hlsl) {
                arguments.extend(["-D", "--auto-map-bindings", "-e", entry.unwrap_or("main")]);
            }
        }
        Tool::Slangc => {
            // `optimize` chooses the optimizer's level, and not every slangc comes with its own.
            default("-O", &["-O0"]);
            default("-g", if with_lines { &["-g1"] } else { &[] });
            // Later versions pass a struct or an array with `OpCopyLogical`, which lavapipe 22 refuses.
            default("-profile", if request.call.is_some() && !is_recent { &["-profile", "spirv_1_3"] } else { &[] });
            // It knows an extension only in lower case.
            let has_capitals = |extension: &std::ffi::OsStr| extension != extension.to_ascii_lowercase();
            if matches!(&spec.origin, Origin::File(file) if file.value.extension().is_some_and(has_capitals)) {
                default("-lang", &["-lang", spec.language.map_or("slang", Language::name)]);
            }
            arguments.extend(["-target", "spirv", "-fvk-use-entrypoint-name"]);
            let marks_its_entries =
                text.contains("[shader(") || (stage == Stage::Compute && text.contains("[numthreads"));
            if entry.is_some() || !marks_its_entries {
                // Compute is what is asked for where nothing tells the stage.
                let is_a_guess = stage == Stage::Compute && spec.stage.is_none();
                let entry = entry.unwrap_or("main");
                arguments.extend(["-entry", entry]);
                if !(is_a_guess && is_marked(entry, &words)) {
                    arguments.extend(["-stage", stage.hlsl_name()]);
                }
            }
        }
        _ => {
            default(
                "-fspv-target-env",
                if is_recent { &["-fspv-target-env=vulkan1.2"] } else { &["-fspv-target-env=vulkan1.1"] },
            );
            default("-fspv-debug", if with_lines { &["-fspv-debug=file", "-fspv-debug=line"] } else { &[] });
            if !user_sets("-T") {
                arguments.extend(["-T", &profile]);
            }
            arguments.extend(["-spirv", "-E", entry.unwrap_or("main")]);
        }
    }
    arguments.into_iter().map(str::to_owned).collect()
}

fn dxc_profile_prefix(stage: Stage) -> &'static str {
    match stage {
        Stage::Compute => "cs",
        Stage::Vertex => "vs",
        Stage::Fragment => "ps",
        Stage::Task => "as",
        Stage::Mesh => "ms",
        Stage::Geometry => "gs",
        Stage::TessellationControl => "hs",
        Stage::TessellationEvaluation => "ds",
    }
}

/// Whether the function `entry` says its own stage, with `[shader(...)]`.
fn is_marked(entry: &str, words: &[&str]) -> bool {
    words.split(|word| ["{", "}", ";"].contains(word)).any(|heading| {
        heading.windows(3).any(|three| three == ["[", "shader", "("])
            && heading.windows(2).any(|two| two == [entry, "("])
    })
}
