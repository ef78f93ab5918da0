//! Slang's `COMPARE_COMPUTE` tests: a shader whose comments say how to run it, and a file of the
//! values that its output buffers must end with.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::draft::{Draft, Step, key, list, plain, quoted, table};
use super::{Imported, read_text, refuse};

const OTHER_APIS: &[&str] =
    &["-dx11", "-d3d11", "-dx12", "-d3d12", "-cpu", "-cuda", "-mtl", "-metal", "-wgpu", "-llvm", "-gl"];
/// Options that choose how slang-test itself works.
const HARNESS_FLAGS: &[&str] =
    &["-vk", "-vulkan", "-compute", "-shaderobj", "-slang", "-output-using-type", "-emit-spirv-directly", "-use-dxil"];
/// The most words in one buffer.
const MAX_WORDS: usize = 1 << 22;
/// slang-test prints six decimals, and then allows this much relative error.
const FLOAT_TOLERANCE: &str = "{ abs = 5e-7, rel = 1e-4 }";

/// How one `//TEST` line runs the shader.
#[derive(PartialEq)]
struct Invocation {
    entry: String,
    dispatch: Vec<u32>,
    args: Vec<String>,
    expected: PathBuf,
}

struct Input {
    line: usize,
    variable: String,
    /// Its place in an array of buffers.
    element: Option<usize>,
    words: Vec<u32>,
    is_output: bool,
}

impl Input {
    fn name(&self) -> String {
        plain(&self.variable) + &self.element.map(|index| format!("-{index}")).unwrap_or_default()
    }
}

pub(super) fn convert(text: &str, path: &Path, draft: &mut Draft) -> Imported<()> {
    let directives = || {
        (1..).zip(text.lines()).filter_map(|(line, text)| {
            Some((line, text.trim_start().strip_prefix("//")?.trim_start_matches('/').trim()))
        })
    };
    let runs = invocations(directives(), path)?;
    let inputs = directives()
        .filter_map(|(line, text)| Some(input(line, text.strip_prefix("TEST_INPUT")?.trim_start().strip_prefix(':')?)));
    let inputs = inputs.collect::<Imported<Vec<_>>>()?;
    let (line, first) = &runs[0];
    let expected = read_text(&first.expected, *line)?;
    for (line, run) in &runs {
        if (&run.entry, &run.dispatch, read_text(&run.expected, *line)?)
            != (&first.entry, &first.dispatch, expected.clone())
        {
            return refuse(*line, "this line runs another entry point, size or expected file than an earlier one");
        }
    }
    let file = draft.file("slang", text);
    let mut shader = vec![("file", file), ("entry", quoted(&first.entry))];
    if text.lines().any(|line| {
        ["import ", "#include", "__include", "implementing "].iter().any(|word| line.trim_start().starts_with(word))
    }) {
        shader.push((
            "include",
            list([quoted(
                &shadecheck_runner::absolute(crate::discover::parent(path)).unwrap_or_default().to_string_lossy(),
            )]),
        ));
    }
    let args = |run: &Invocation| list(run.args.iter().map(|arg| quoted(arg)));
    shader.extend((runs.len() == 1).then(|| ("args", args(first))));
    draft.set("shader.main", table(shader));
    runs.iter()
        .filter(|_| runs.len() > 1)
        .for_each(|(line, run)| draft.set(format!("variant.line-{line}.args"), args(run)));

    let mut step = Step::default().with("dispatch", list(&first.dispatch));
    let mut variables: BTreeMap<&str, Vec<&Input>> = BTreeMap::new();
    for input in &inputs {
        let contents = match input.words.iter().all(|&word| word == input.words[0]) {
            true => vec![
                ("len", input.words.len().to_string()),
                ("fill", word_text(input.words.first().copied().unwrap_or(0))),
            ],
            false => vec![("data", list(input.words.iter().copied().map(word_text)))],
        };
        draft.set(format!("buffer.{}", input.name()), table([("type", quoted("u32"))].into_iter().chain(contents)));
        variables.entry(&input.variable).or_default().push(input);
    }
    for (variable, mut items) in variables {
        items.sort_by_key(|input| input.element);
        if let Some((_, input)) = items.iter().enumerate().find(|(index, input)| input.element.unwrap_or(0) != *index) {
            return refuse(input.line, format!("`{variable}` is given twice, or with gaps"));
        }
        let names = items.iter().map(|input| quoted(&input.name()));
        step.set(
            format!("bind.{}", key(variable)),
            if items[0].element.is_some() { list(names) } else { names.collect() },
        );
    }
    draft.steps.push(step);
    expect(&expected, inputs.iter().filter(|input| input.is_output), *line, draft)
}

fn word_text(word: u32) -> String {
    if word < 1 << 16 { word.to_string() } else { format!("{word:#x}") }
}

/// The different ways in which the test runs on Vulkan. A line that names no API runs on all.
fn invocations<'a>(
    directives: impl Iterator<Item = (usize, &'a str)>,
    path: &Path,
) -> Imported<Vec<(usize, Invocation)>> {
    let tests = directives.filter_map(|(line, text)| {
        let rest = text.strip_prefix("TEST").filter(|rest| rest.starts_with(['(', ':']))?;
        let (command, options) = rest.split_once(':')?.1.split_once(':').unwrap_or((rest.split_once(':')?.1, ""));
        Some((line, command.trim(), options))
    });
    let tests: Vec<_> =
        tests.enumerate().filter(|(_, (_, command, _))| command.starts_with("COMPARE_COMPUTE")).collect();
    let names = |options: &str, apis: &[&str]| options.split_whitespace().any(|word| apis.contains(&word));
    let has_own = tests.iter().any(|(_, (.., options))| names(options, &HARNESS_FLAGS[..2]));
    let mut runs: Vec<(usize, Invocation)> = Vec::new();
    for (number, (line, command, options)) in tests {
        if !(if has_own { names(options, &HARNESS_FLAGS[..2]) } else { !names(options, OTHER_APIS) }) {
            continue;
        }
        if command.contains("filecheck") {
            return refuse(line, "`filecheck` patterns in place of an expected file");
        }
        let own = path.with_added_extension(format!("{number}.expected.txt"));
        let run =
            invocation(line, options, if own.is_file() { own } else { path.with_added_extension("expected.txt") })?;
        if runs.iter().all(|(_, known)| *known != run) {
            runs.push((line, run));
        }
    }
    if runs.is_empty() { refuse(1, "no `COMPARE_COMPUTE` line runs on Vulkan") } else { Ok(runs) }
}

fn invocation(line: usize, options: &str, expected: PathBuf) -> Imported<Invocation> {
    // slangc's own default is column-major, unlike the API's that slang-test uses.
    let mut run = Invocation {
        entry: "computeMain".to_owned(),
        dispatch: vec![1],
        args: vec!["-matrix-layout-row-major".to_owned()],
        expected,
    };
    let mut words = options.split_whitespace();
    while let Some(word) = words.next() {
        let mut value = || words.next().map_or_else(|| refuse(line, format!("`{word}` has no value")), Ok);
        match word {
            _ if HARNESS_FLAGS.contains(&word) => {}
            // Needs are derived from the shader, and a profile is Direct3D's.
            "-render-feature" | "-render-features" | "-profile" => _ = value()?,
            "-entry" => run.entry = value()?.to_owned(),
            "-xslang" | "-Xslang" | "-compile-arg" => run.args.push(value()?.to_owned()),
            "-capability" => run.args.extend([word, value()?].map(str::to_owned)),
            "-Xslang..." => run.args.extend(words.by_ref().take_while(|&word| word != "-X.").map(str::to_owned)),
            "-compute-dispatch" => {
                run.dispatch = value()?
                    .split(',')
                    .map(str::parse)
                    .collect::<Result<_, _>>()
                    .or_else(|_| refuse(line, "a malformed `-compute-dispatch`"))?
            }
            _ if word.starts_with("-D") || word.starts_with("-g") || word.starts_with("-fvk-") => {
                run.args.push(word.to_owned())
            }
            _ => return refuse(line, format!("the option `{word}`")),
        }
    }
    if run.args.iter().any(|arg| arg == "-matrix-layout-column-major") {
        run.args.remove(0);
    }
    Ok(run)
}

/// `ubuffer(data=[1 2], stride=4):out, name x`, or `set x = out ubuffer(...)`.
fn input(line: usize, text: &str) -> Imported<Input> {
    let text = text.trim().trim_end_matches(';');
    let (set, value) = text
        .strip_prefix("set ")
        .and_then(|rest| rest.split_once('='))
        .map_or((None, text), |(name, value)| (Some(name.trim()), value.trim()));
    let (is_marked, value) = value.strip_prefix("out ").map_or((false, value), |rest| (true, rest.trim()));
    let parts = value.split_once('(').and_then(|(kind, rest)| Some((kind.trim(), rest.rsplit_once(')')?)));
    let Some(("ubuffer" | "cbuffer", (options, attributes))) = parts else {
        return refuse(line, format!("the input `{value}`"));
    };
    let (before, (data, after)) = options
        .split_once('[')
        .map_or((options, ("", "")), |(before, rest)| (before, rest.split_once(']').unwrap_or((rest, ""))));
    let mut words = data
        .split([' ', '\t', ','])
        .filter(|it| !it.is_empty())
        .map(|it| word(it).map_or_else(|| refuse(line, format!("the value `{it}`")), Ok))
        .collect::<Imported<Vec<_>>>()?;
    let (mut stride, mut count) = (4, 0);
    for option in before.split(',').chain(after.split(',')).map(str::trim).filter(|it| !it.is_empty()) {
        match option.split_once('=').map(|(name, value)| (name.trim(), value.trim().parse::<usize>())) {
            Some(("data", _)) => {}
            Some(("stride", Ok(bytes))) => stride = bytes.max(4),
            Some(("count", Ok(elements))) if elements <= MAX_WORDS => count = elements,
            _ => return refuse(line, format!("the buffer option `{option}`")),
        }
    }
    words.resize(words.len().max(count.saturating_mul(stride).div_ceil(4).min(MAX_WORDS)), 0);
    let attributes: Vec<&str> = attributes.split([':', ',', '=', ' ', '\t']).filter(|it| !it.is_empty()).collect();
    let Some(name) = set.or(attributes.iter().copied().skip_while(|&it| it != "name").nth(1)) else {
        return refuse(line, "a buffer with no name");
    };
    let indexed = name
        .strip_suffix(']')
        .and_then(|rest| rest.rsplit_once('['))
        .and_then(|(variable, index)| Some((variable, index.parse().ok()?)));
    let is_output = is_marked || attributes.iter().any(|&it| it == "out" && it != name);
    Ok(Input {
        line,
        variable: indexed.map_or(name, |it| it.0).to_owned(),
        element: indexed.map(|it| it.1),
        words,
        is_output,
    })
}

fn word(text: &str) -> Option<u32> {
    let (is_negative, digits) = text.strip_prefix('-').map_or((false, text), |digits| (true, digits));
    let magnitude =
        digits.strip_prefix("0x").map_or_else(|| digits.parse().ok(), |hex| u32::from_str_radix(hex, 16).ok());
    magnitude
        .map(|it| if is_negative { it.wrapping_neg() } else { it })
        .or_else(|| Some(text.trim_end_matches('f').parse::<f32>().ok()?.to_bits()))
}

/// Each output's values, one a line: words in hexadecimal, or after a `type:` line in that type.
fn expect<'a>(
    expected: &str,
    outputs: impl Iterator<Item = &'a Input>,
    test_line: usize,
    draft: &mut Draft,
) -> Imported<()> {
    let mut lines = expected.lines().map(str::trim).filter(|line| !line.is_empty()).peekable();
    let mut outputs = outputs.peekable();
    if outputs.peek().is_none() {
        return refuse(test_line, "no buffer is marked `out`");
    }
    if lines.peek().is_none() {
        return refuse(test_line, "the expected file is empty");
    }
    for output in outputs {
        // slang-test compares only as many values as the file lists.
        if lines.peek().is_none() {
            break;
        }
        let named = lines.next_if(|line| line.starts_with("type:")).map(|line| line["type:".len()..].trim());
        let (scalar, bytes) = match named {
            None | Some("uint32_t" | "uint") => ("u32", 4),
            Some("int32_t" | "int") => ("i32", 4),
            Some("float") => ("f32", 4),
            Some("half") => ("f16", 2),
            Some("double") => ("f64", 8),
            Some("int64_t") => ("i64", 8),
            Some("uint64_t") => ("u64", 8),
            Some("int16_t") => ("i16", 2),
            Some("uint16_t") => ("u16", 2),
            Some("int8_t") => ("i8", 1),
            Some("uint8_t") => ("u8", 1),
            Some(other) => return refuse(output.line, format!("expected values of the type `{other}`")),
        };
        let value = |text: &str| match (named, scalar.starts_with('f')) {
            (None, _) => u32::from_str_radix(text, 16).ok().map(|word| format!("{word:#x}")),
            (_, true) => text.parse::<f64>().ok().map(|value| format!("{value:?}").to_lowercase()),
            (_, false) => text
                .parse::<i128>()
                .ok()
                .map(|value| if i64::try_from(value).is_ok() { value.to_string() } else { quoted(text) }),
        };
        let count = output.words.len() * 4 / bytes;
        let values = lines.by_ref().take(count).map(value).collect::<Option<Vec<_>>>();
        let Some(values) = values.filter(|values| !values.is_empty()) else {
            return refuse(output.line, format!("the expected file does not have values of {scalar} for this buffer"));
        };
        let target =
            if values.len() < count { format!("{}[0..{}]", output.name(), values.len()) } else { output.name() };
        let within = scalar.starts_with('f').then(|| ("within", FLOAT_TOLERANCE.to_owned()));
        draft.expect(&target, table([("type", quoted(scalar)), ("equals", list(values))].into_iter().chain(within)));
    }
    lines.next().map_or(Ok(()), |_| refuse(test_line, "the expected file has more values than the output buffers"))
}
