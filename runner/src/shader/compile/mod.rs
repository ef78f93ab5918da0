//! Choosing a shader's compiler and running it. No other is ever tried in its place: the bug
//! that a case pins is often the compiler's.

mod built_in;
mod cache;
mod custom;
mod glslang;
mod includes;
mod messages;
mod once;
mod wgsl;

pub(crate) use self::wgsl::CalledLibraries;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use shadecheck_instrument::ir::words_from_bytes;

use super::sources::INLINE_STEM;
use super::spirv::{assemble, validate, validate_ahead};
use super::{Form, NagaShader, Shader, Sources, SpirvShader, Toolbox, call, naga_stage};
use crate::base::{At, Failure, MAX_FILE_BYTES, Named, Problem, Source, Stop, Symptom, read_bytes};
use crate::case::{Origin, ShaderSpec};
use crate::format;
use crate::vocabulary::{BUILT_IN_COMPILERS, CompilerOutput, Language, Stage, Tool};

/// A shader to compile, and what it is wanted for.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub case: &'a Rc<Source>,
    pub spec: &'a ShaderSpec,
    /// For sources that cannot say it themselves.
    pub stage: Stage,
    pub entry: Option<&'a str>,
    /// Debug information holds the source text, which an assertion on the output must not match.
    pub with_lines: bool,
    /// The function that is to be called, in place of any entry point.
    pub call: Option<&'a At<String>>,
    /// Whether the other tests of a sweep may ask for the same.
    pub is_swept: bool,
    pub libraries: Option<&'a CalledLibraries>,
    /// The source with a caller added, which a program compiles in its place.
    pub amended: Option<&'a str>,
}

impl<'a> Request<'a> {
    /// For the shader as it says itself, with lines.
    pub fn new(case: &'a Rc<Source>, spec: &'a ShaderSpec) -> Self {
        Self {
            case,
            spec,
            stage: spec.stage.unwrap_or(Stage::Compute),
            entry: None,
            with_lines: true,
            call: None,
            is_swept: false,
            libraries: None,
            amended: None,
        }
    }
}

#[derive(Clone, Copy)]
enum Compiler<'a> {
    Naga,
    Assembler,
    /// A `.spv` file.
    Nothing,
    BuiltIn(Tool),
    Custom(&'a str, &'a format::Compiler),
}

pub(crate) fn compile(request: Request, tools: &Toolbox) -> Result<Shader, Stop> {
    match tools.blaming_compiler(|| compile_once(request, tools)) {
        // Another test of the sweep may have run the compiler, and only that knows how.
        Err(Stop::Failed(Failure { symptom: Symptom::Compile, tool: None, .. })) if request.is_swept => {
            compile(Request { is_swept: false, ..request }, tools)
        }
        other => other,
    }
}

fn compile_once(request: Request, tools: &Toolbox) -> Result<Shader, Stop> {
    let spec = request.spec;
    let compiler = choose(spec, tools)?;
    refuse_unused_settings(spec, compiler)?;
    let mut sources = read_sources(request)?;
    let main = sources.main.clone();
    let text = main.as_ref().map_or("", |main| &main.text);
    let form = match (compiler, &spec.origin) {
        _ if compiler.ends_in_wgsl(spec) => Form::Naga(Rc::new(wgsl::compile(compiler, request, &mut sources, tools)?)),
        (Compiler::BuiltIn(_) | Compiler::Custom(..), _) => by_a_program(compiler, request, &sources, tools)?,
        _ if let Some(function) = request.call => return Err(function.problem(CANNOT_CALL).into()),
        (Compiler::Naga, _) => {
            let Some(stage) = naga_stage(request.stage) else {
                return Err(spec.name.problem(format!("naga has no {} stage", request.stage.name())).into());
            };
            Form::Naga(Rc::new(NagaShader::from_glsl(text, stage, &spec.build.defines, &sources)?))
        }
        (Compiler::Assembler, _) => Form::Spirv(Rc::new(assemble(text, &spec.build.args, &sources, tools)?)),
        (Compiler::Nothing, Origin::File(file)) => {
            Form::Spirv(Rc::new(valid_binary(file, request.spec.given.allow_invalid.is_some(), tools)?))
        }
        (Compiler::Nothing, Origin::Inline(text)) => {
            return Err(text.problem("a binary module cannot be inline").into());
        }
    };
    if let Form::Spirv(shader) = &form {
        sources.embedded = shader.plain().embedded_sources();
        if let Some(why) = &shader.validity.unvalidated {
            let is_for_the_validator = matches!(compiler, Compiler::Nothing | Compiler::Assembler);
            if spec.given.rejected.is_some() && is_for_the_validator {
                return Err(Stop::Skip(why.clone()));
            }
            let message = format!("the shader `{}` was not validated: {why}", spec.name.value);
            if tools.options.requires_validation {
                return Err(
                    Failure::new(Symptom::Invalid, format!("{message}\n--no-skips makes this a failure")).into()
                );
            }
            tools.warn(message);
        }
    }
    let language = if compiler.ends_in_wgsl(spec) { Some(Language::Wgsl) } else { spec.language };
    Ok(Shader { name: spec.name.value.clone(), sources, language, form, is_a_caller: request.call.is_some() })
}

const CANNOT_CALL: &str = "`call` needs WGSL, WESL, or else GLSL, HLSL or Slang that a program compiles";

impl Compiler<'_> {
    fn ends_in_wgsl(self, spec: &ShaderSpec) -> bool {
        match self {
            Self::Naga => matches!(spec.language, Some(Language::Wgsl | Language::Wesl)),
            Self::Custom(_, custom) => custom.output == Some(CompilerOutput::Wgsl),
            Self::Assembler | Self::Nothing | Self::BuiltIn(_) => false,
        }
    }
}

fn by_a_program(compiler: Compiler, mut request: Request, sources: &Sources, tools: &Toolbox) -> Result<Form, Stop> {
    let caller = match (request.call, &sources.main, request.spec.language) {
        (None, ..) => None,
        (Some(function), Some(main), Some(language @ (Language::Glsl | Language::Hlsl | Language::Slang))) => {
            if language != Language::Glsl {
                (request.stage, request.entry) = (Stage::Compute, Some(call::ENTRY));
            }
            Some(call::with_caller(function, main, (language, &request.spec.build), &request.include_folders()?)?)
        }
        (Some(function), ..) => return Err(function.problem(CANNOT_CALL).into()),
    };
    let request = Request { amended: caller.as_ref().map(|(text, _)| &**text), ..request };
    let (name, bytes) = match compiler {
        Compiler::Custom(name, custom) => {
            (name, once::for_a_sweep(request, tools, || custom::run(name, custom, request, sources, tools))?)
        }
        Compiler::BuiltIn(tool) => {
            let run = || Ok(bytemuck::cast_slice(&built_in::run(tool, request, sources, tools)?).to_vec());
            (tool.name(), once::for_a_sweep(request, tools, run)?)
        }
        Compiler::Naga | Compiler::Assembler | Compiler::Nothing => unreachable!("these are no programs"),
    };
    let words = bytemuck::pod_collect_to_vec(&bytes);
    let Some((function, (_, variables))) = request.call.zip(caller.as_ref()) else {
        return produced(name, &words, tools);
    };
    let settled = call::settle_entry(&words, variables, function)?;
    match validate(&settled, tools)? {
        Ok(validity) => Ok(Form::Spirv(Rc::new(SpirvShader::new(&settled, validity)?))),
        Err(objection) => {
            produced(name, &words, tools)?;
            Err(function.problem(format!("this function cannot run in a dispatch\n{objection}")).into())
        }
    }
}

fn choose<'a>(spec: &'a ShaderSpec, tools: &Toolbox<'a>) -> Result<Compiler<'a>, Problem> {
    use Language::{Glsl, Hlsl, Slang, Spv, Spvasm, Wesl, Wgsl};
    let Some(name) = &spec.build.compiler else {
        return match (spec.language, &spec.origin) {
            (Some(Wgsl | Wesl), _) => Ok(Compiler::Naga),
            (Some(Glsl), _) => Ok(Compiler::BuiltIn(Tool::Glslang)),
            (Some(Hlsl | Slang), _) => Ok(Compiler::BuiltIn(Tool::Slangc)),
            (Some(Spvasm), _) => Ok(Compiler::Assembler),
            (Some(Spv), _) => Ok(Compiler::Nothing),
            (None, origin) => Err(Problem::new(
                origin.span(),
                "the language is not known from this name; use .wgsl, .wesl, .comp, .vert, .frag, .glsl, .hlsl, .slang, \
                 .spvasm or .spv, or name a `compiler` from shadecheck.toml",
            )),
        };
    };
    let custom = &tools.settings.compilers;
    match (name.value.as_str(), spec.language) {
        ("naga", Some(Wgsl | Wesl | Glsl)) => Ok(Compiler::Naga),
        ("glslang", Some(Glsl | Hlsl)) => Ok(Compiler::BuiltIn(Tool::Glslang)),
        ("slangc", Some(Slang | Hlsl | Glsl)) => Ok(Compiler::BuiltIn(Tool::Slangc)),
        ("dxc", Some(Hlsl)) => Ok(Compiler::BuiltIn(Tool::Dxc)),
        (built_in, _) if BUILT_IN_COMPILERS.contains(&built_in) => {
            Err(name.problem(format!("{built_in} does not compile the language of the shader `{}`", spec.name.value)))
        }
        (other, _) => custom.get(other).map(|custom| Compiler::Custom(other, custom)).ok_or_else(|| {
            let known = BUILT_IN_COMPILERS.iter().copied().chain(custom.keys().map(String::as_str));
            Problem::unknown(&name.span, "compiler", other, known)
        }),
    }
}

/// A setting that had no effect would make two variants test the same thing.
fn refuse_unused_settings(spec: &ShaderSpec, compiler: Compiler) -> Result<(), Problem> {
    let build = &spec.build;
    let given = [
        ("args", !build.args.is_empty()),
        ("defines", !build.defines.is_empty()),
        ("include", !build.include.is_empty()),
        ("packages", !build.packages.is_empty()),
        ("zero_workgroup_memory", build.zero_workgroup_memory.is_some()),
    ];
    let takes = |key: &str| match compiler {
        _ if key == "zero_workgroup_memory" => compiler.ends_in_wgsl(spec),
        Compiler::Naga => matches!(
            (key, spec.language),
            ("defines", _) | ("include", Some(Language::Wgsl)) | ("packages", Some(Language::Wesl))
        ),
        _ if key == "packages" => false,
        Compiler::Assembler => key == "args",
        Compiler::Nothing => false,
        Compiler::BuiltIn(_) => true,
        Compiler::Custom(_, custom) => {
            key == "args" || custom.commands.0.iter().flatten().any(|word| word.contains(&format!("{{{key}}}")))
        }
    };
    if let Some((key, _)) = given.into_iter().find(|&(key, is_given)| is_given && !takes(key)) {
        return Err(spec.name.problem(format!("this shader's compiler takes no `{key}`")));
    }
    match build
        .include
        .iter()
        .chain(build.packages.iter().map(|(_, folder)| folder))
        .find(|folder| !folder.value.is_dir())
    {
        Some(folder) => Err(folder.problem(format!("there is no folder {}", folder.value.display()))),
        None => Ok(()),
    }
}

fn read_sources(request: Request) -> Result<Sources, Problem> {
    match (&request.spec.origin, request.spec.language) {
        (Origin::Inline(text), _) => Ok(Sources::inline(request.case, text)),
        // A custom compiler may take anything, such as a crate's folder.
        (Origin::File(file), None | Some(Language::Spv)) => {
            std::fs::metadata(&file.value).map_err(|error| file.unreadable(error))?;
            Ok(Sources::of_file(&file.value, None))
        }
        (Origin::File(file), _) => {
            Ok(Sources::of_file(&file.value, Some(Source::read(&file.value).map_err(|error| file.unreadable(error))?)))
        }
    }
}

fn valid_binary(file: &At<PathBuf>, allows_invalid: bool, tools: &Toolbox) -> Result<SpirvShader, Stop> {
    let bytes = read_bytes(&file.value, MAX_FILE_BYTES).map_err(|error| file.unreadable(error))?;
    let rejected = |said: String| Stop::Rejected {
        compiler: "spirv-val".into(),
        shown: format!("{}: {said}", file.value.display()),
        said,
        tool: None,
    };
    let words = words_from_bytes(&bytes).map_err(|error| rejected(error.to_string()))?;
    if allows_invalid {
        return SpirvShader::new(&words, Default::default());
    }
    validate_ahead(&words, &file.value, tools);
    SpirvShader::new(&words, validate(&words, tools)?.map_err(rejected)?)
}

/// An invalid module from a compiler is that compiler's bug, not a rejection of the shader.
fn produced(compiler: &str, words: &[u32], tools: &Toolbox) -> Result<Form, Stop> {
    let invalid = |message| Failure::new(Symptom::Compile, format!("{compiler} made invalid SPIR-V\n{message}"));
    let validity = validate(words, tools)?.map_err(invalid)?;
    Ok(Form::Spirv(Rc::new(SpirvShader::new(words, validity)?)))
}

impl Request<'_> {
    /// The shader as a file that a program can open from any folder.
    fn input(self, tools: &Toolbox) -> Result<PathBuf, Failure> {
        match &self.spec.origin {
            _ if let Some(text) = self.amended => self.write_copy(text, tools),
            Origin::File(file) => from_any_folder(&file.value),
            Origin::Inline(text) => self.write_copy(&text.value, tools),
        }
    }

    fn write_copy(self, text: &str, tools: &Toolbox) -> Result<PathBuf, Failure> {
        let extension = match self.spec.language {
            Some(Language::Glsl) => self.stage.extension(),
            language => language.map_or("", Language::name),
        };
        tools.write(&format!("{INLINE_STEM}.{extension}"), text.as_bytes())
    }

    fn case_folder(self) -> Result<PathBuf, Failure> {
        from_any_folder(self.case.path.parent().unwrap_or(Path::new("")))
    }

    /// The include folders. A copy also finds what stands beside its case, or its original.
    fn include_folders(self) -> Result<Vec<PathBuf>, Failure> {
        let beside = match &self.spec.origin {
            Origin::Inline(_) => Some(self.case_folder()),
            Origin::File(file) => self.amended.map(|_| from_any_folder(file.value.parent().unwrap_or(Path::new("")))),
        };
        beside.into_iter().chain(self.spec.build.include.iter().map(|folder| from_any_folder(&folder.value))).collect()
    }

    fn defines(self) -> impl Iterator<Item = String> {
        self.spec.build.defines.iter().map(|(name, value)| format!("{name}={value}"))
    }
}

/// `..` stays as it is, since the compiler follows links before it.
fn from_any_folder(path: &Path) -> Result<PathBuf, Failure> {
    std::path::absolute(Path::new(".").join(path)).map_err(|error| Failure::new(Symptom::Invalid, error.to_string()))
}
