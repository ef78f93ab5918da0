//! What a compiler said when it failed, with its lines turned into the user's.

use std::path::Path;

use shadecheck_instrument::Location;

use crate::base::{Failure, Stop, Symptom};
use crate::shader::Sources;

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
            Some((opening, line, rest)) => {
                shown.push_str(&format!("{opening}{}{rest}", sources.file_line(line as usize)));
                first_line = first_line.or(Some(line));
            }
            None => shown.push_str(piece),
        }
    }
    if let Some(line) = first_line {
        let excerpt = sources.line(&Location { file: sources.main_name().into(), line, column: 0 }).excerpt;
        shown = format!("{shown}\n{excerpt}");
    }
    let said = without_paths(&said);
    if USAGE_ERRORS.iter().any(|sign| said.contains(sign)) {
        return Failure::new(Symptom::Invalid, format!("{compiler} refused its arguments\n{shown}")).into();
    }
    if let Some(cause) = text.lines().find_map(marked_include).or(quote.then(|| QUOTED_PATH.to_owned())) {
        return Failure::new(Symptom::Invalid, format!("{cause}\n{shown}")).into();
    }
    let starts = said
        .lines()
        .map(|line| line.trim_start_matches(|letter: char| " :()".contains(letter) || letter.is_ascii_digit()));
    if starts.into_iter().any(|line| INTERNAL_ERRORS.iter().any(|sign| line.starts_with(sign))) {
        return Failure::new(Symptom::Crash, format!("{compiler} stopped with an internal error\n{shown}")).into();
    }
    Stop::Rejected { compiler: compiler.to_owned(), said, shown }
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
