//! What a compiler said when it failed, with its lines turned into the user's.

use std::path::Path;

use crate::base::{Failure, Stop, Symptom};
use crate::shader::{Sources, call};

/// How a line starts when a compiler announces a bug of its own, and exits as for any error.
const INTERNAL_ERRORS: &[&str] = &[
    "INTERNAL ERROR",
    "internal error",
    "error: internal compiler error",
    "Internal compiler error",
    "error[E9999",
    "fatal error[E9999",
    "note[E9999",
    "thread '",
];
/// dxc's, which come after `error:`. In lower case.
const DXC_INTERNAL_ERROR: &str = "internal compiler error";
const DXC_BAD_OUTPUT: [&str; 3] =
    ["generated spir-v is invalid", "failed to legalize spir-v", "failed to optimize spir-v"];
/// How one refuses its command line, which says nothing of the shader.
const USAGE_ERRORS: &[&str] =
    &["use -h for usage", "unknown command-line option", "Unknown argument", "--> command line"];

const QUOTED_PATH: &str = "glslang cannot include files where a path holds `\"`; rename the folder or the file";

/// `input` is the path that the compiler was given.
pub(super) fn failure(compiler: &str, text: &str, input: &Path, sources: &Sources) -> Stop {
    let own_words = without_quoted_source(text, sources);
    let quote = input.to_string_lossy().contains('"') && text.contains("'#line'");
    let mut shown = String::new();
    let mut said = String::new();
    let mut first_line = None;
    let input = input.to_string_lossy();
    let file = sources.main.as_ref().map_or_else(|| input.to_string(), |main| main.path.display().to_string());
    for (nth, piece) in own_words.split(&*input).enumerate() {
        // A path is no part of the message: `rejected` must not match a file's name.
        said.push_str(piece);
        if nth > 0 {
            shown.push_str(&file);
        }
        match line_reference(piece).filter(|_| nth > 0) {
            Some((_, line, rest)) if line >= call::FIRST_LINE => {
                shown.push_str(&format!(", in the call that shadecheck adds{}", rest.trim_start_matches(')')))
            }
            Some((opening, line, rest)) => {
                shown.push_str(&format!("{opening}{}{rest}", sources.file_line(line as usize)));
                first_line = first_line.or(Some(line));
            }
            None => shown.push_str(piece),
        }
    }
    if let Some(line) = first_line {
        shown = format!("{shown}\n{}", sources.excerpt_of_line(line));
    }
    let said = without_paths(&said);
    if USAGE_ERRORS.iter().any(|sign| said.contains(sign)) {
        return Failure::new(Symptom::Invalid, format!("{compiler} refused its arguments\n{shown}")).into();
    }
    if let Some(cause) = text.lines().find_map(marked_include).or(quote.then(|| QUOTED_PATH.to_owned())) {
        return Failure::new(Symptom::Invalid, format!("{cause}\n{shown}")).into();
    }
    let starts = || said.lines().map(without_position);
    let has_error = |sign: &str| {
        starts().any(|line| {
            line.to_lowercase().trim_start_matches("fatal ").trim_start_matches("error: ").starts_with(sign)
        })
    };
    if starts().any(|line| INTERNAL_ERRORS.iter().any(|sign| line.starts_with(sign))) || has_error(DXC_INTERNAL_ERROR) {
        return Failure::new(Symptom::Crash, format!("{compiler} stopped with an internal error\n{shown}")).into();
    }
    if DXC_BAD_OUTPUT.into_iter().any(has_error) {
        return Failure::new(Symptom::Compile, format!("{compiler} made invalid SPIR-V\n{shown}")).into();
    }
    Stop::Rejected { compiler: compiler.to_owned(), said: without_warnings(&said), shown, tool: None }
}

/// A line, whose path has been cut out, without the line and column that followed that.
fn without_position(line: &str) -> &str {
    line.trim_start_matches(|letter: char| " :(),".contains(letter) || letter.is_ascii_digit())
}

/// A warning is not why a shader was rejected. It goes on, with its notes, until the next error.
fn without_warnings(said: &str) -> String {
    let mut is_in_warning = false;
    let mut has_errors = false;
    let mut kept = Vec::new();
    for line in said.lines() {
        let severity = severity(line);
        is_in_warning = severity.map_or(is_in_warning, |word| word == "warning");
        has_errors |= severity == Some("error");
        kept.extend((!is_in_warning).then_some(line));
    }
    // With no error at all, the warnings must have been taken for errors.
    if has_errors { kept.join("\n") } else { said.to_owned() }
}

/// Of a line such as `WARNING: 0:3: text`, `error[E1]: text` or `a.hlsl(3): fatal error 12: text`.
fn severity(line: &str) -> Option<&'static str> {
    let line = line.to_lowercase();
    line.split(": ").take(2).find_map(|part| {
        let part = without_position(part).trim_start_matches("fatal ");
        let is_only_a_code = |rest: &str| {
            rest.trim_start_matches([' ', '[', 'e', 'x'])
                .trim_end_matches(']')
                .chars()
                .all(|letter| letter.is_ascii_digit())
        };
        ["warning", "error"].into_iter().find(|word| part.strip_prefix(word).is_some_and(is_only_a_code))
    })
}

fn marked_include(message: &str) -> Option<String> {
    let (path, _) = message.strip_prefix("ERROR: ")?.split_once(":1: '\u{fffd}'")?;
    let is_marked = std::fs::read_to_string(path).ok()?.starts_with('\u{feff}');
    is_marked.then(|| format!("glslang cannot include a file that starts with a byte-order mark; save {path} without"))
}

/// Without the paths of included files either.
fn without_paths(text: &str) -> String {
    let cut = |line: &str| {
        // A path may hold spaces, so it is known by being a file's.
        let starts = line
            .match_indices('/')
            .map(|(at, _)| at)
            .filter(|&at| !line[..at].ends_with(|letter: char| letter.is_alphanumeric() || letter == '.'));
        let ends = |start: usize| {
            line[start..].match_indices([':', '(', '\'', '"']).map(move |(at, _)| start + at).chain([line.len()])
        };
        let path = starts
            .flat_map(|start| ends(start).map(move |end| start..end))
            .find(|path| Path::new(&line[path.clone()]).is_file());
        path.map_or_else(|| line.to_owned(), |path| [&line[..path.start], &line[path.end..]].concat())
    };
    text.lines().map(cut).collect::<Vec<_>>().join("\n")
}

/// Splits `:12: text` or `(12): text` around the number.
fn line_reference(after_path: &str) -> Option<(&str, u32, &str)> {
    let (opening, rest) = after_path.split_at_checked(1).filter(|(opening, _)| [":", "("].contains(opening))?;
    let (digits, rest) = rest.split_at(rest.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(rest.len()));
    Some((opening, digits.parse().ok()?, rest))
}

/// Drops the compiler's copy of the source, whose numbers are not the case file's and whose text
/// must not satisfy `rejected`. The labels under its carets stay.
fn without_quoted_source(text: &str, sources: &Sources) -> String {
    let source = sources.main.as_ref().map_or("", |main| &main.text);
    let own_words = |line: &str| match line.split_once('|') {
        Some((gutter, _)) if gutter.trim().parse::<u32>().is_ok() => None,
        Some((gutter, marks)) if gutter.trim().is_empty() => {
            let label = marks.trim_start_matches([' ', '^', '-', '~', '|']);
            (!label.is_empty()).then(|| format!("  {label}"))
        }
        _ if line.chars().all(|letter| " ^~-'".contains(letter)) => None,
        _ if source.lines().any(|own| own.trim() == line.trim()) => None,
        _ => Some(line.to_owned()),
    };
    text.lines().filter_map(own_words).collect::<Vec<_>>().join("\n")
}
