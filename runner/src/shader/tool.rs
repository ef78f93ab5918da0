//! Finding and running compilers and the SPIRV-Tools programs. Nothing goes through a shell.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::base::{Failure, Named, Stop, Symptom, ToolCall};
use crate::suite::{Options, Settings};
use crate::vocabulary::Tool;

const TIME_TO_TELL_A_VERSION: Duration = Duration::from_secs(1);

/// Whether a tool can be used.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum ToolStatus {
    Found { path: PathBuf, version: String },
    Missing { advice: String },
}

impl Tool {
    /// Looks for the tool as a case in `folder` would.
    pub fn status(self, folder: &Path, options: &Options) -> Result<ToolStatus, Failure> {
        Ok(match self.locate(&Settings::find(folder)?, options) {
            Ok(path) => ToolStatus::Found { version: self.version(&path), path },
            Err(advice) => ToolStatus::Missing { advice },
        })
    }

    /// The same without asking for its version. None if it is missing.
    pub fn path(self, folder: &Path, options: &Options) -> Option<PathBuf> {
        std::path::absolute(self.locate(&Settings::find(folder).ok()?, options).ok()?).ok()
    }

    fn locate(self, settings: &Settings, options: &Options) -> Result<PathBuf, String> {
        let name = self.name();
        let names = || [name].into_iter().chain((self == Self::Glslang).then_some("glslangValidator"));
        if let Some(path) = names().find_map(|name| options.program_among_tools(name)) {
            return Ok(path);
        }
        if let Some(path) = settings.tools.get(&self) {
            let missing = |_| {
                format!(
                    "{name} is not at {}, where shadecheck.toml puts it; correct `tools.{name}`, or remove it to search PATH",
                    path.display()
                )
            };
            return which::which(path).map_err(missing);
        }
        let source = match self {
            Self::Glslang => "the package glslang-tools (Debian, Ubuntu) or glslang (conda-forge)",
            Self::Slangc => "a release of github.com/shader-slang/slang, or the Vulkan SDK",
            Self::Dxc => "a release of github.com/microsoft/DirectXShaderCompiler, or the Vulkan SDK",
            _ => "the package spirv-tools (Debian, Ubuntu, conda-forge)",
        };
        static ON_PATH: [OnceLock<Option<PathBuf>>; Tool::ALL.len()] = [const { OnceLock::new() }; _];
        let found = ON_PATH[self as usize].get_or_init(|| names().find_map(|name| which::which(name).ok()));
        found.clone().ok_or_else(|| format!("{name} is not on PATH; install {source}"))
    }

    /// The first line of what the program says of its version. Each is asked once in a process.
    fn version(self, path: &Path) -> String {
        let flag = if self == Self::Slangc { "-v" } else { "--version" };
        version_cell(path).0.get_or_init(|| ask_for_version(path, flag)).clone()
    }

    /// Asks in the background, while the program does its real work.
    fn begin_version(self, path: &Path) {
        if let (_, true) = version_cell(path) {
            let path = path.to_owned();
            _ = std::thread::Builder::new().spawn(move || self.version(&path));
        }
    }
}

fn ask_for_version(program: &Path, flag: &str) -> String {
    let said = run(program, [flag], Path::new(".")).ok().filter(|output| output.succeeded);
    said.and_then(|output| output.text.lines().next().map(str::to_owned)).unwrap_or_else(|| "unknown".into())
}

/// For a program that may not know the flag, and so wait or work. That must not turn its failure into a timeout.
fn version_if_prompt(program: &Path, folder: &Path) -> Option<String> {
    let (log, began) = (tempfile::NamedTempFile::new_in(folder).ok()?, Instant::now());
    let mut command = Command::new(program);
    command.arg("--version").current_dir(folder).stdin(Stdio::null());
    let mut child =
        command.stdout(log.as_file().try_clone().ok()?).stderr(log.as_file().try_clone().ok()?).spawn().ok()?;
    while child.try_wait().ok()?.is_none() && began.elapsed() < TIME_TO_TELL_A_VERSION {
        std::thread::sleep(Duration::from_millis(2));
    }
    _ = child.kill();
    let said = std::fs::read_to_string(log.path()).ok().filter(|_| child.wait().is_ok_and(|status| status.success()));
    said?.lines().next().map(str::to_owned)
}

/// Where a program's version is kept, and whether nobody has wanted it before.
fn version_cell(path: &Path) -> (Arc<OnceLock<String>>, bool) {
    static KNOWN: Mutex<BTreeMap<PathBuf, Arc<OnceLock<String>>>> = Mutex::new(BTreeMap::new());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let is_new = !known.contains_key(path);
    (Arc::clone(known.entry(path.to_owned()).or_default()), is_new)
}

/// What a program that ended by itself left.
pub(crate) struct Output {
    pub succeeded: bool,
    /// It is a script, and its shell could not start a program.
    lacks_a_program: bool,
    /// Standard output, then standard error.
    pub text: String,
}

/// Runs a program in `folder`. It is a failure if it cannot start or if it crashes.
fn run(
    program: &Path,
    arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    folder: &Path,
) -> Result<Output, Failure> {
    let name = program.file_name().unwrap_or_default().display();
    let output = Command::new(program).args(arguments).current_dir(folder).stdin(Stdio::null()).output();
    let output = output.map_err(|error| Failure::new(Symptom::Invalid, format!("cannot run {name}: {error}")))?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim_end().to_owned();
    if output.status.code().is_none_or(means_a_crash) {
        return Err(Failure::new(Symptom::Crash, format!("{name} crashed ({})\n{text}", output.status)));
    }
    let lacks_a_program = matches!(output.status.code(), Some(126 | 127));
    Ok(Output { succeeded: output.status.success(), lacks_a_program, text })
}

/// A shell script reports its child's signal as 128 plus the number. On Windows a crash gives an
/// exception's code, and dxc reports an ordinary error with an HRESULT, which is negative too.
pub fn means_a_crash(exit_code: i32) -> bool {
    matches!(exit_code.cast_unsigned(), 129..=159 | 0x8000_0001..=0x8000_0004 | 0xC000_0000..=0xEFFF_FFFF)
}

/// The tools of one test, and a folder for their files.
pub(crate) struct Toolbox<'a> {
    pub settings: &'a Settings,
    pub options: &'a Options,
    scratch: OnceCell<TempDir>,
    used: RefCell<BTreeMap<Tool, PathBuf>>,
    warnings: RefCell<BTreeSet<String>>,
    /// Hears of each program as it starts, since it may never end, and of none when it has.
    pub on_call: &'a dyn Fn(Option<&ToolCall>),
    /// The program that has made, or failed to make, the latest module.
    latest_compiler: RefCell<Option<ToolCall>>,
    compile_time: Cell<Duration>,
    /// The test's, once its case has been read.
    pub timeout: Cell<Duration>,
}

impl<'a> Toolbox<'a> {
    pub fn new(settings: &'a Settings, options: &'a Options) -> Self {
        Self {
            settings,
            options,
            scratch: OnceCell::new(),
            used: RefCell::default(),
            warnings: RefCell::default(),
            on_call: &|_| {},
            latest_compiler: RefCell::default(),
            compile_time: Cell::default(),
            timeout: Cell::default(),
        }
    }

    /// Notes something that the test's result should tell, though it fails nothing.
    pub fn warn(&self, warning: String) {
        self.warnings.borrow_mut().insert(warning);
    }

    pub fn warnings(&self) -> Vec<String> {
        self.warnings.borrow().iter().cloned().collect()
    }

    /// The versions of the tools that were used, by name.
    pub fn versions(&self) -> BTreeMap<String, String> {
        self.used.borrow().iter().map(|(tool, path)| (tool.name().to_owned(), tool.version(path))).collect()
    }

    pub fn version(&self, tool: Tool) -> Result<String, Stop> {
        Ok(tool.version(&self.find(tool)?))
    }

    /// Fails a test whose tool is missing, or skips it if `optional_tools` has one of the tool's `names`.
    pub fn missing(&self, names: &[&str], why: String) -> Stop {
        if self.options.tools_are_optional || names.iter().any(|name| self.settings.optional_tools.contains(*name)) {
            return Stop::Skip(why);
        }
        let advice =
            format!("to skip the tests that need it, put `optional_tools = [{:?}]` in shadecheck.toml", names[0]);
        Failure::new(Symptom::Invalid, format!("{why}\n{advice}")).into()
    }

    pub fn find(&self, tool: Tool) -> Result<PathBuf, Stop> {
        if let Some(found) = self.used.borrow().get(&tool) {
            return Ok(found.clone());
        }
        let found = tool.locate(self.settings, self.options).map_err(|why| self.missing(&[tool.name()], why))?;
        let path = std::path::absolute(found).map_err(scratch_failure)?;
        tool.begin_version(&path);
        Ok(self.used.borrow_mut().entry(tool).or_insert(path).clone())
    }

    /// The time that programs have taken to compile and to optimise.
    pub fn compile_time(&self) -> Duration {
        self.compile_time.get()
    }

    /// Runs one of the SPIRV-Tools on `input`, which is in the scratch folder, as any `output` is to be.
    pub fn run(&self, tool: Tool, flags: &[&str], input: &Path, output: Option<&Path>) -> Result<Output, Stop> {
        let files = [input].into_iter().chain(output.into_iter().flat_map(|output| [Path::new("-o"), output]));
        let files = files.map(|file| file.to_string_lossy().into_owned());
        let call = ToolCall {
            name: tool.name().to_owned(),
            version: None,
            program: self.find(tool)?,
            arguments: flags.iter().map(|&flag| flag.to_owned()).chain(files).collect(),
            folder: None,
            input: input.to_owned(),
            output: output.map(Path::to_owned),
        };
        match tool {
            Tool::SpirvOpt | Tool::SpirvAs => self.run_compiler(&call, &[tool.name()], &[]),
            _ => self.run_call(&call, &[tool.name()], &[]).map(|(output, _)| output),
        }
    }

    /// Runs a program that `optional_tools` knows by any of `names`. No report shows the `private` arguments.
    pub fn run_compiler(&self, call: &ToolCall, names: &[&str], private: &[&OsStr]) -> Result<Output, Stop> {
        self.note_compiler(call);
        let (output, elapsed) = self.run_call(call, names, private)?;
        self.compile_time.update(|sum| sum + elapsed);
        Ok(output)
    }

    /// For a call whose result is known already.
    pub fn note_compiler(&self, call: &ToolCall) {
        self.latest_compiler.replace(Some(call.clone()));
    }

    /// Does `work`. If that fails over what a compiler has said or made, the failure tells how that was run.
    pub fn blaming_compiler<T>(&self, work: impl FnOnce() -> Result<T, Stop>) -> Result<T, Stop> {
        self.latest_compiler.take();
        work().map_err(|mut stop| {
            if let Stop::Failed(Failure { symptom: Symptom::Compile | Symptom::Crash, tool, .. })
            | Stop::Rejected { tool, .. } = &mut stop
                && tool.is_none()
            {
                *tool = self.latest_compiler.take().map(|call| self.with_version(&call));
            }
            stop
        })
    }

    fn built_in_tool(&self, call: &ToolCall) -> Option<Tool> {
        self.used.borrow().iter().find(|(_, path)| **path == call.program).map(|(&tool, _)| tool)
    }

    /// A program from the suite's settings is asked only here, once it has failed.
    fn with_version(&self, call: &ToolCall) -> Box<ToolCall> {
        let version = match self.built_in_tool(call) {
            Some(tool) => Some(tool.version(&call.program)),
            None => self.scratch().ok().and_then(|folder| version_if_prompt(&call.program, folder)),
        };
        Box::new(ToolCall { version, ..call.clone() })
    }

    fn run_call(&self, call: &ToolCall, names: &[&str], private: &[&OsStr]) -> Result<(Output, Duration), Stop> {
        let folder = call.folder.as_deref().map_or_else(|| self.scratch(), Ok)?;
        let timed = || {
            let (arguments, began) = (call.arguments.iter().map(OsStr::new), Instant::now());
            run(&call.program, arguments.chain(private.iter().copied()), folder).map(|output| (output, began.elapsed()))
        };
        let version = version_cell(&call.program).0.get().cloned();
        (self.on_call)(Some(&ToolCall { version: version.clone(), ..call.clone() }));
        let ended = match version.is_none() && self.built_in_tool(call).is_some() {
            // If it hangs, the report is to have the version, which is still on its way.
            true => std::thread::scope(|scope| {
                let running = scope.spawn(timed);
                (self.on_call)(Some(&self.with_version(call)));
                running.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            }),
            false => timed(),
        };
        (self.on_call)(None);
        let (output, elapsed) = ended.map_err(|failure| Failure {
            tool: (failure.symptom == Symptom::Crash).then(|| self.with_version(call)),
            ..failure
        })?;
        if output.lacks_a_program {
            let why = format!("{} could not start a program that it needs\n{}", names[0], output.text);
            return Err(self.missing(names, why));
        }
        Ok((output, elapsed))
    }

    pub fn scratch(&self) -> Result<&Path, Failure> {
        if let Some(folder) = self.scratch.get() {
            return Ok(folder.path());
        }
        let parent = self.options.scratch.clone().unwrap_or_else(std::env::temp_dir);
        let folder = TempDir::with_prefix_in("shadecheck-", parent).map_err(scratch_failure)?;
        Ok(self.scratch.get_or_init(|| folder).path())
    }

    /// Writes a file in the scratch folder.
    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<PathBuf, Failure> {
        let path = self.scratch()?.join(name);
        std::fs::write(&path, bytes).map_err(scratch_failure)?;
        Ok(path)
    }

    /// A path in the scratch folder with no file at it, so that an old output cannot pass for new.
    pub fn vacant(&self, name: &str) -> Result<PathBuf, Failure> {
        let path = self.scratch()?.join(name);
        if path.exists() {
            std::fs::remove_file(&path).map_err(scratch_failure)?;
        }
        Ok(path)
    }
}

fn scratch_failure(error: std::io::Error) -> Failure {
    Failure::new(Symptom::Invalid, format!("cannot use the temporary folder: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exception_is_a_crash_and_an_hresult_is_not() {
        // An access violation, a breakpoint, an exception of C++, and a segmentation fault under a shell.
        assert!([0xC000_0005, 0x8000_0003, 0xE06D_7363, 139].map(u32::cast_signed).into_iter().all(means_a_crash));
        // E_FAIL, E_INVALIDARG, and plain exits.
        assert!(![0x8000_4005, 0x8007_0057, u32::MAX, 1, 255].map(u32::cast_signed).into_iter().any(means_a_crash));
    }
}
