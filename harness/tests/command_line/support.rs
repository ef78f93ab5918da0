//! A suite in a temporary folder, and what running it must come to.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

/// Writes 7 to `out`.
pub const SEVEN_WGSL: &str =
    "@group(0) @binding(0) var<storage, read_write> out: u32; @compute @workgroup_size(1) fn main() { out = 7; }";

/// Writes 7 to `result`.
pub const SEVEN_GLSL: &str = "#version 450
layout(local_size_x = 1) in;
layout(binding = 0) buffer Out { uint result; };
void main() { result = 7; }
";

/// A case of three lines that passes if `expected` is 7.
pub fn seven(expected: u32) -> String {
    format!(
        "shader.main.wgsl = '{SEVEN_WGSL}'\nbuffer.out = {{}}\nstep = [{{ dispatch = [1], expect.out.equals = {expected} }}]\n"
    )
}

/// A case whose shader, described by `keys`, must write 7 to `result`.
pub fn seven_from(keys: &str) -> String {
    format!(
        "shader.main = {{ {keys} }}\nbuffer.result = {{}}\nstep = [{{ dispatch = [1], expect.result.equals = 7 }}]\n"
    )
}

/// A case that is skipped everywhere, since its compiler is not where [`NO_DXC`] puts it.
pub const NEEDS_DXC: &str = "shader.main = { hlsl = 'x', compiler = 'dxc', rejected = 'x' }";
pub const NO_DXC: &str = "tools.dxc = 'absent/dxc'\noptional_tools = ['dxc']\n";

/// A case that copies `data` to `dst`, as long as itself, and then asserts `expectation`.
pub fn copy(scalar: &str, data: &str, expectation: &str) -> String {
    let len = data.split(',').count();
    format!(
        "shader.main.wgsl = '''
@group(0) @binding(0) var<storage> src: array<{scalar}>;
@group(0) @binding(1) var<storage, read_write> dst: array<{scalar}>;
@compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {{ dst[id.x] = src[id.x]; }}'''
buffer.src.data = {data}
buffer.dst.len = {len}
[[step]]
dispatch = [{len}]
{expectation}
"
    )
}

/// A case's name, its text, and its result.
pub type Row = (&'static str, String, Wanted);

pub struct Suite(TempDir);

impl Suite {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    pub fn write(&self, file: &str, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.path(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap_or_else(|error| panic!("{file}: {error}"))
    }

    pub fn case(&self, name: &str, text: impl AsRef<[u8]>) -> &Self {
        self.write(&format!("cases/{name}.toml"), text)
    }

    pub fn settings(&self, text: &str) -> &Self {
        self.write("cases/shadecheck.toml", text)
    }

    /// A program beside the settings, in which `$here` is that folder.
    #[cfg(unix)]
    pub fn script(&self, name: &str, body: &str) -> &Self {
        use std::os::unix::fs::PermissionsExt;
        let file = format!("cases/{name}");
        self.write(&file, format!("#!/bin/sh\nhere=$(dirname \"$0\")\n{body}\n"));
        fs::set_permissions(self.path(&file), fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    /// `program` in the suite's folder, out of reach of the options that these tests were run with.
    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"SHADECHECK_")) {
            command.env_remove(name);
        }
        // The pictures of a failed comparison would go there.
        command.env_remove("CARGO_TARGET_DIR");
        command.env_remove("GITHUB_ACTIONS");
        command.current_dir(self.0.path()).stdin(Stdio::null());
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_shadecheck"));
        command.args(arguments);
        command
    }

    /// The same, from a shell that has first run `limits`.
    #[cfg(unix)]
    pub fn limited(&self, limits: &str, arguments: &[&str]) -> Command {
        let mut command = self.program("sh");
        command
            .args(["-c", &format!("{limits}; exec \"$0\" \"$@\""), env!("CARGO_BIN_EXE_shadecheck")])
            .args(arguments);
        command
    }

    pub fn call(&self, arguments: &[&str]) -> Ended {
        Ended::of(&mut self.command(arguments))
    }

    /// With the words of `line` as its arguments.
    pub fn call_line(&self, line: &str) -> Ended {
        self.call(&line.split(' ').collect::<Vec<_>>())
    }

    /// Writes a manifest of the driver in use under each name.
    pub fn copy_the_driver(&self, names: &[&str]) -> &Self {
        let probed = Self::new().case("probe", seven(7)).run(&[]);
        let library = probed.test("probe")["adapter"]["library"].as_str().expect("set VK_DRIVER_FILES to one driver");
        names.iter().for_each(|name| _ = self.write(name, manifest(library)));
        self
    }

    pub fn run(&self, arguments: &[&str]) -> Ended {
        self.with_results(self.command(&["run"]).args(arguments))
    }

    /// Adds `--json` to a `run` command, and reads the file.
    pub fn with_results(&self, command: &mut Command) -> Ended {
        let folder = TempDir::new().unwrap();
        let file = folder.path().join("results.json");
        Ended::of(command.arg("--json").arg(&file)).reading(&file)
    }

    /// Runs all `rows` at once, and reports every one that ends otherwise than it must.
    #[track_caller]
    pub fn judge(&self, arguments: &[&str], rows: &[Row]) -> Ended {
        self.judge_command(self.command(&["run"]).args(arguments), rows)
    }

    #[track_caller]
    pub fn judge_command(&self, command: &mut Command, rows: &[Row]) -> Ended {
        rows.iter().for_each(|(name, text, _)| _ = self.case(name, text));
        let ended = self.with_results(command);
        let complaints: Vec<String> = rows.iter().filter_map(|row| row.2.complaint(ended.test(row.0))).collect();
        assert!(complaints.is_empty(), "{}", complaints.join("\n\n"));
        ended
    }
}

/// Leaves the Vulkan loader with no driver.
pub fn without_drivers(command: &mut Command) -> &mut Command {
    command.env_remove("VK_ADD_DRIVER_FILES");
    command.env("VK_DRIVER_FILES", "absent.json").env("VK_ICD_FILENAMES", "absent.json")
}

pub struct Ended {
    pub code: Option<i32>,
    /// Standard output, then standard error.
    pub text: String,
    pub results: Value,
}

impl Ended {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        Self { code: output.status.code(), text, results: Value::Null }
    }

    pub fn reading(mut self, file: &Path) -> Self {
        self.results = fs::read(file).map_or(Value::Null, |bytes| serde_json::from_slice(&bytes).unwrap());
        self
    }

    #[track_caller]
    fn tests(&self) -> &[Value] {
        self.results["tests"].as_array().unwrap_or_else(|| panic!("no results were written:\n{}", self.text))
    }

    #[track_caller]
    pub fn names(&self) -> Vec<&str> {
        self.tests().iter().map(|test| test["name"].as_str().unwrap()).collect()
    }

    #[track_caller]
    pub fn test(&self, name: &str) -> &Value {
        let found = self.tests().iter().find(|test| test["name"] == name);
        found.unwrap_or_else(|| panic!("there is no result for {name}:\n{}", self.text))
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, Some(code), "{}", self.text);
        self
    }

    #[track_caller]
    pub fn prints(&self, text: &str) -> &Self {
        assert!(self.text.contains(text), "{text:?} is not in:\n{}", self.text);
        self
    }

    #[track_caller]
    pub fn finds(&self, candidate: &str) -> &Self {
        assert_eq!(self.exits(0).text.lines().last(), Some(&*format!("first changed: {candidate}")), "{}", self.text);
        self
    }

    /// What `reduce` gives as `measure` in the line that starts with `from` or `to`.
    #[track_caller]
    pub fn size(&self, line: &str, measure: &str) -> usize {
        let line = self.text.lines().find(|own| own.starts_with(&format!("{line} ")));
        let rest = line.and_then(|line| line.split_once(&format!("{measure}: ")));
        rest.unwrap_or_else(|| panic!("no {measure} in:\n{}", self.text)).1.split(',').next().unwrap().parse().unwrap()
    }

    #[track_caller]
    pub fn has(&self, name: &str, wanted: Wanted) -> &Self {
        if let Some(complaint) = wanted.complaint(self.test(name)) {
            panic!("{complaint}");
        }
        self
    }
}

/// What one test's result must hold.
#[derive(Default)]
pub struct Wanted {
    fields: Vec<(String, Value)>,
    /// Parts of the message, each with whether it must be there or must not.
    phrases: Vec<(String, bool)>,
}

pub fn status(status: &str) -> Wanted {
    Wanted::default().with("/status", status)
}

pub fn passes() -> Wanted {
    status("pass").with("/symptom", Value::Null)
}

/// A failure whose first record is of `kind`.
pub fn records(kind: &str) -> Wanted {
    fails("record").with("/records/0/kind", kind)
}

pub fn fails(symptom: &str) -> Wanted {
    status("fail").with("/symptom", symptom)
}

impl Wanted {
    /// `pointer` is a JSON pointer. What is absent counts as null.
    pub fn with(mut self, pointer: &str, value: impl Into<Value>) -> Self {
        self.fields.push((pointer.to_owned(), value.into()));
        self
    }

    pub fn at(self, run: &str, step: u32) -> Self {
        self.with("/run", run).with("/step", step)
    }

    pub fn before_any_run(self) -> Self {
        self.with("/run", Value::Null).with("/records", json!([]))
    }

    pub fn saying(mut self, phrase: &str) -> Self {
        self.phrases.push((phrase.to_owned(), true));
        self
    }

    pub fn not_saying(mut self, phrase: &str) -> Self {
        self.phrases.push((phrase.to_owned(), false));
        self
    }

    fn complaint(&self, result: &Value) -> Option<String> {
        let message = result["message"].as_str().unwrap_or_default();
        let fields = self.fields.iter().filter_map(|(pointer, wanted)| {
            let actual = result.pointer(pointer).unwrap_or(&Value::Null);
            (actual != wanted).then(|| format!("{pointer} is {actual}, not {wanted}"))
        });
        let phrases = self.phrases.iter().filter(|(phrase, is_wanted)| message.contains(phrase) != *is_wanted);
        let phrases = phrases
            .map(|(phrase, is_wanted)| format!("the message {} {phrase:?}", if *is_wanted { "lacks" } else { "has" }));
        let all: Vec<String> = fields.chain(phrases).collect();
        (!all.is_empty()).then(|| format!("{}: {}\n{message}", result["name"], all.join("; ")))
    }
}

/// A manifest for the Vulkan driver in `library`.
pub fn manifest(library: &str) -> String {
    json!({ "file_format_version": "1.0.0", "ICD": { "library_path": library, "api_version": "1.3.0" } }).to_string()
}

/// A linear congruential generator, so that a failure repeats.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, end: u32) -> u32 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as u32 % end
    }
}
