//! Computing a reference with a formula, a program or a Rust function.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::process::{Command, Stdio};
use std::rc::Rc;
use std::sync::Arc;

use crate::base::{At, Failure, Parsed, Problem, Stop, toml_key};
use crate::data::{Array, Expected, NpyFile};
use crate::gpu::Memory;
use crate::plan::{Computed, Method, Plan, Reference, View};
use crate::shader::Toolbox;
use crate::suite::{Functions, Inputs, program_path};

/// The most of a program's output that a failure shows.
const SHOWN_BYTES: u64 = 8 << 10;

/// The references that a test has computed, by step and position, each with a digest of its inputs.
#[derive(Default)]
pub(super) struct References(HashMap<(usize, usize), (blake3::Hash, Rc<Expected>)>);

impl References {
    /// Computes one, unless an earlier run has done so from the same buffers.
    pub fn get(
        &mut self,
        place: (usize, usize),
        inputs: &[Arc<Array>],
        compute: impl FnOnce() -> Result<Expected, Stop>,
    ) -> Result<Rc<Expected>, Stop> {
        let mut hasher = blake3::Hasher::new();
        inputs.iter().for_each(|array| _ = hasher.update(array.bytes()));
        let digest = hasher.finalize();
        if let Some((_, known)) = self.0.get(&place).filter(|(of_inputs, _)| *of_inputs == digest) {
            return Ok(known.clone());
        }
        let expected = Rc::new(compute()?);
        self.0.insert(place, (digest, expected.clone()));
        Ok(expected)
    }
}

/// A test that needs a function is skipped where none is registered.
pub(super) fn require_functions(plan: &Plan, functions: &Functions) -> Result<(), Stop> {
    for expectation in plan.steps.iter().flat_map(|step| &step.expectations) {
        let Reference::Computed(computed) = &expectation.reference else { continue };
        let Method::Function(name, _) = &computed.method else { continue };
        if functions.0.is_empty() {
            return Err(Stop::Skip(format!(
                "the Rust function `{}` is known only to the `cargo test` target that registers it",
                name.value
            )));
        }
        if !functions.0.contains_key(&name.value) {
            return Err(Problem::unknown(&name.span, "function", &name.value, functions.0.keys()).into());
        }
    }
    Ok(())
}

pub(super) fn read_inputs(computed: &Computed, memory: &Memory) -> Result<Vec<Arc<Array>>, Failure> {
    let mut arrays: Vec<Arc<Array>> = Vec::new();
    for view in &computed.inputs {
        let earlier = computed.inputs.iter().zip(&arrays).find(|(other, _)| other.storage == view.storage);
        arrays.push(match earlier {
            Some((_, array)) => array.clone(),
            None => {
                let mut bytes = if view.layout.extent() == 0 { Vec::new() } else { memory.read_view(view)? };
                bytes.resize(view.layout.size(), 0);
                Arc::new(Array::of_resource(&view.layout, &bytes))
            }
        });
    }
    Ok(arrays)
}

/// A program's output goes to the file `log`.
pub(crate) fn compute(
    computed: &Computed,
    target: &View,
    arrays: &[Arc<Array>],
    log: &Path,
    tools: &Toolbox,
) -> Result<Expected, Stop> {
    let layout = &target.layout;
    let mut bytes = vec![0; layout.extent()];
    let buffers =
        || computed.inputs.iter().map(|view| view.name.clone()).zip(arrays.iter().cloned()).collect::<Vec<_>>();
    let (span, result) = match &computed.method {
        Method::Formula(formula) => {
            formula.write(layout, &mut bytes, target.first_scalar, arrays.to_vec())?;
            (&formula.0.span, Ok(()))
        }
        Method::Program { words, folder } => {
            let array = run_program(words, folder, &buffers(), layout.size(), log)?;
            (&words.span, array.write(layout, &mut bytes))
        }
        Method::Function(name, combination) => {
            let inputs = Inputs { buffers: buffers(), combination: combination.clone() };
            (&name.span, call_function(name, &inputs, &tools.options.functions)?.write(layout, &mut bytes))
        }
    };
    let unfit = |why| Problem::new(span, format!("this reference will not do for `{}`: {why}", target.name)).into();
    result.and_then(|()| target.rounded(Expected::exactly(bytes))).map_err(unfit)
}

fn call_function(name: &At<String>, inputs: &Inputs, functions: &Functions) -> Parsed<Array> {
    catch_unwind(AssertUnwindSafe(|| functions.0[&name.value](inputs))).map_err(|panic| {
        let said = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        name.problem(format!("the function `{}` panicked: {}", name.value, said.unwrap_or_default()))
    })
}

fn run_program(
    words: &At<Vec<String>>,
    folder: &Path,
    buffers: &[(String, Arc<Array>)],
    most_bytes: usize,
    log: &Path,
) -> Parsed<Array> {
    let name = &words.value[0];
    let cannot_run = |error: std::io::Error| words.problem(format!("cannot run {name}: {error}"));
    // A folder for this call alone, so that no earlier output can pass for its own.
    let own = tempfile::TempDir::new_in(log.parent().unwrap_or(log)).map_err(cannot_run)?;
    let inputs = std::path::absolute(own.path().join("inputs")).map_err(cannot_run)?;
    let output = inputs.with_file_name("output.npy");
    std::fs::create_dir(&inputs).map_err(cannot_run)?;
    for (buffer, array) in buffers {
        if buffer.contains(['/', '\\', ':']) {
            return Err(words.problem(format!("the buffer {} has a name that no file can have", toml_key(buffer))));
        }
        std::fs::write(inputs.join(format!("{buffer}.npy")), array.to_npy()).map_err(cannot_run)?;
    }
    let folder = std::path::absolute(Path::new(".").join(folder)).map_err(cannot_run)?;
    let fill_in = |word: &String| {
        word.replace("{inputs}", &inputs.to_string_lossy()).replace("{output}", &output.to_string_lossy())
    };
    let mut command = Command::new(program_path(&folder, name));
    // A file, which neither fills memory nor stays open with a child that the program leaves behind.
    let file = File::create(log).map_err(cannot_run)?;
    // Python would otherwise keep what it prints until it ends, and one that hangs never does.
    command.env("PYTHONUNBUFFERED", "1");
    command.args(words.value[1..].iter().map(fill_in)).current_dir(&folder).stdin(Stdio::null());
    let status = command.stdout(file.try_clone().map_err(cannot_run)?).stderr(file).status().map_err(cannot_run)?;
    let said = end_of_log(log).map_err(cannot_run)?;
    let failed = |what: String| words.problem(format!("{name} {what}\n{said}").trim_end());
    match NpyFile::open(&output).and_then(|file| file.read(most_bytes)) {
        _ if !status.success() => Err(failed(format!("failed ({})", status))),
        Err(_) if !output.exists() => Err(failed("wrote nothing to `{output}`".to_owned())),
        result => result.map_err(|error| failed(format!("wrote an `{{output}}` that will not do: {error}"))),
    }
}

/// The last of what a reference's program has printed.
pub fn end_of_log(log: &Path) -> std::io::Result<String> {
    let mut file = File::open(log)?;
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(SHOWN_BYTES)))?;
    file.take(SHOWN_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
