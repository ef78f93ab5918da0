//! `//TEST` lines: the ways in which a shader is compiled and dispatched.

use std::path::Path;

use crate::import::{Imported, read_text, refuse};

const VULKAN: &[&str] = &["-vk", "-vulkan"];
const OTHER_APIS: &[&str] =
    &["-dx11", "-d3d11", "-dx12", "-d3d12", "-cpu", "-cuda", "-mtl", "-metal", "-wgpu", "-webgpu", "-llvm", "-gl"];
/// Options that choose how slang-test itself works, or that only another API reads.
const HARNESS_FLAGS: &[&str] = &[
    "-cache-rhi-device",
    "-compute",
    "-dx12-experimental",
    "-emit-spirv-directly",
    "-enable-debug-layers",
    "-output-using-type",
    "-shaderobj",
    "-show-adapter-info",
    "-skip-spirv-validation",
    "-slang",
    "-use-dxbc",
    "-use-dxil",
];
/// Options that slangc spells the same.
const COMPILER_FLAGS: &[&str] = &["-allow-glsl", "-emit-spirv-via-glsl", "-g0"];
/// The most lines for Vulkan in one test.
const MAX_RUNS: usize = 32;

pub(super) struct Run {
    pub line: usize,
    /// None if the shader marks its own.
    pub entry: Option<String>,
    pub dispatch: Vec<u32>,
    pub args: Vec<String>,
    /// The text of its expected file.
    pub expected: String,
}

struct Line<'a> {
    line: usize,
    /// Its place among the file's tests, which can name its expected file.
    number: usize,
    command: &'a str,
    options: &'a str,
}

impl Line<'_> {
    fn names(&self, apis: &[&str]) -> bool {
        self.options.split_whitespace().any(|word| apis.contains(&word))
    }
}

/// The different runs on Vulkan. Lines that name no API stand in where none names Vulkan.
pub(super) fn on_vulkan<'a>(comments: impl Iterator<Item = (usize, &'a str)>, path: &Path) -> Imported<Vec<Run>> {
    let mut lines = compute_lines(comments)?;
    let has_own = lines.iter().any(|line| line.names(VULKAN));
    lines.retain(|line| if has_own { line.names(VULKAN) } else { !line.names(OTHER_APIS) });
    if let Some(surplus) = lines.get(MAX_RUNS) {
        return refuse(surplus.line, format!("over {MAX_RUNS} lines that run on Vulkan"));
    }
    let mut runs: Vec<Run> = Vec::new();
    for Line { line, number, command, options } in lines {
        if command.contains("filecheck") {
            return refuse(line, "`filecheck` patterns in place of an expected file");
        }
        let own = path.with_added_extension(format!("{number}.expected.txt"));
        let file = if own.is_file() { own } else { path.with_added_extension("expected.txt") };
        let run = Run::parse(line, options, read_text(&file, line)?)?;
        if !runs.iter().any(|known| known.is_variant_of(&run) && known.args == run.args) {
            runs.push(run);
        }
    }
    if runs.is_empty() { refuse(1, "no `COMPARE_COMPUTE` line runs on Vulkan") } else { Ok(runs) }
}

fn compute_lines<'a>(comments: impl Iterator<Item = (usize, &'a str)>) -> Imported<Vec<Line<'a>>> {
    let mut lines = Vec::new();
    let mut number = 0;
    for (line, text) in comments {
        let (head, rest) = text.split_once(':').unwrap_or((text, ""));
        let (command, options) = rest.split_once(':').unwrap_or((rest, ""));
        match head.split('(').next().unwrap_or_default().trim_end() {
            "TEST_IGNORE_FILE" => return refuse(line, "`TEST_IGNORE_FILE` turns this test off"),
            _ if rest.is_empty() => continue,
            "TEST" if command.trim().starts_with("COMPARE_COMPUTE") => {
                lines.push(Line { line, number, command, options });
            }
            "TEST" | "DISABLE_TEST" | "DIAGNOSTIC_TEST" | "DISABLE_DIAGNOSTIC_TEST" => {}
            _ => continue,
        }
        number += 1;
    }
    Ok(lines)
}

impl Run {
    fn parse(line: usize, options: &str, expected: String) -> Imported<Self> {
        let mut entry = Some("computeMain");
        let mut dispatch = vec![1];
        let mut args = Vec::new();
        let mut words = options.split_whitespace().map(|word| word.trim_matches('"'));
        while let Some(word) = words.next() {
            let mut value = || words.next().map_or_else(|| refuse(line, format!("`{word}` has no value")), Ok);
            match word {
                _ if VULKAN.contains(&word) || HARNESS_FLAGS.contains(&word) => {}
                _ if COMPILER_FLAGS.contains(&word) || word.starts_with("-D") => args.push(word),
                // Needs are derived from the shader.
                "-render-feature" | "-render-features" | "-nvapi-slot" => _ = value()?,
                "-profile" => match value()? {
                    direct3d if direct3d.starts_with("cs_") || direct3d.starts_with("sm_") => {}
                    profile => args.extend([word, profile]),
                },
                "-entry" => entry = Some(value()?),
                "-no-default-entry-point" => entry = None,
                "-capability" | "-capabilities" => {
                    args.extend(value()?.split(',').flat_map(|name| ["-capability", name]))
                }
                "-compute-dispatch" => match value()?.split(',').map(str::parse).collect::<Result<Vec<u32>, _>>() {
                    Ok(counts) if counts.len() == 3 && !counts.contains(&0) => dispatch = counts,
                    _ => return refuse(line, "`-compute-dispatch` takes three positive counts"),
                },
                "-xslang" | "-Xslang" | "-compile-arg" => args.push(value()?),
                "-Xslang..." => args.extend(words.by_ref().take_while(|&word| word != "-X.")),
                // For the compilers of other APIs.
                "-Xdxc" | "-Xfxc" | "-Xnvrtc" => _ = value()?,
                "-Xdxc..." | "-Xfxc..." | "-Xnvrtc..." => _ = words.find(|&word| word == "-X."),
                _ => return refuse(line, format!("the option `{word}`")),
            }
        }
        // slangc's own default is column-major, unlike that of the API which slang-test uses.
        if !args.iter().any(|arg| arg.starts_with("-matrix-layout-")) {
            args.insert(0, "-matrix-layout-row-major");
        }
        let args = args.into_iter().map(str::to_owned).collect();
        Ok(Self { line, entry: entry.map(str::to_owned), dispatch, args, expected })
    }

    /// Whether the two differ in no more than the compiler's arguments.
    pub fn is_variant_of(&self, other: &Self) -> bool {
        (&self.entry, &self.dispatch, &self.expected) == (&other.entry, &other.dispatch, &other.expected)
    }
}
