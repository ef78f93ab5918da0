//! Shrinking a shader's source, in any language whose statements end as C's do.

use std::ops::Range;
use std::path::{Path, PathBuf};

use shadecheck_runner::read_text;

use super::halt::Halt;
use super::search::{Shrinking, in_halving_runs};

/// The most blocks around a statement that is tried on its own.
const MAX_DEPTH: usize = 8;
const MAX_INCLUDED_FILES: usize = 1000;

/// Until nothing more can go.
pub(super) fn shrink(file: &mut dyn Shrinking) -> Result<(), Halt> {
    loop {
        let before = file.present();
        (0..MAX_DEPTH).try_for_each(|depth| drop_pieces(file, &|text| statements(text, depth)))?;
        drop_pieces(file, &lines)?;
        drop_pieces(file, &operations)?;
        if file.present() == before {
            return Ok(());
        }
    }
}

/// `pieces` gives some that do not overlap, in order.
fn drop_pieces(file: &mut dyn Shrinking, pieces: &dyn Fn(&[u8]) -> Vec<Range<usize>>) -> Result<(), Halt> {
    let list = |file: &mut (dyn Shrinking + '_)| {
        // What is late uses what is early.
        let pieces: Vec<_> = pieces(&file.present()).into_iter().rev().collect();
        (pieces.len(), pieces)
    };
    in_halving_runs(file, list, |file, pieces, run| {
        let mut text = file.present().to_vec();
        pieces[run].iter().for_each(|piece| drop(text.drain(piece.clone())));
        file.offer(text)
    })
}

fn lines(text: &[u8]) -> Vec<Range<usize>> {
    let ends = text
        .split_inclusive(|&byte| byte == b'\n')
        .scan(0, |end, line| Some(*end..std::mem::replace(end, *end + line.len()) + line.len()));
    ends.collect()
}

/// The declarations and statements within `depth` blocks, each with any block of its own. Directives are none.
fn statements(text: &[u8], depth: usize) -> Vec<Range<usize>> {
    let (mut found, mut start, mut blocks, mut parentheses) = (Vec::new(), 0, 0_usize, 0_usize);
    for line in lines(text) {
        if text[line.clone()].trim_ascii_start().starts_with(b"#") {
            start = if blocks == depth { line.end } else { start };
            continue;
        }
        for at in line {
            let has_ended = match text[at] {
                b'{' => {
                    blocks += 1;
                    start = if blocks == depth { at + 1 } else { start };
                    false
                }
                b'}' => {
                    blocks = blocks.saturating_sub(1);
                    // A struct or a block of uniforms goes on to its semicolon.
                    let mut rest = text[at + 1..].iter().take_while(|byte| !b"\n{}()".contains(byte));
                    !rest.any(|&byte| byte == b';')
                }
                b'(' | b')' => {
                    parentheses = if text[at] == b'(' { parentheses + 1 } else { parentheses.saturating_sub(1) };
                    false
                }
                other => other == b';' && parentheses == 0,
            };
            if has_ended && blocks == depth {
                found.push(std::mem::replace(&mut start, at + 1)..at + 1);
            }
        }
    }
    found
}

/// Each binary operator with what follows it, up to the next one or to the end of its expression.
fn operations(text: &[u8]) -> Vec<Range<usize>> {
    let is_operator = |byte: &u8| b"+-*/%&|^,".contains(byte);
    let (mut found, mut at) = (Vec::new(), 0);
    while let Some(start) = text[at..].iter().position(is_operator).map(|offset| at + offset) {
        let operand = start + text[start..].iter().take_while(|byte| is_operator(byte)).count();
        let mut depth = 0_usize;
        let is_inside = |byte: &&u8| match byte {
            b'(' | b'[' => (depth += 1, true).1,
            b')' | b']' => depth.checked_sub(1).map(|outer| depth = outer).is_some(),
            other => !b";{}\n".contains(other) && (depth > 0 || !is_operator(other)),
        };
        at = operand + text[operand..].iter().take_while(is_inside).count();
        found.push(start..at);
    }
    found
}

/// The text, which is that of a file in `folder`, with each `#include` and Slang `import` that can be found in the place of its line.
pub(super) fn with_includes(text: &str, folder: &Path, searched: &[PathBuf]) -> String {
    Includes { searched, seen: Vec::new(), open: Vec::new() }.expand(text, folder)
}

struct Includes<'a> {
    searched: &'a [PathBuf],
    seen: Vec<PathBuf>,
    /// Those that are being expanded. A guard would leave nothing of one inside itself.
    open: Vec<PathBuf>,
}

fn is_pragma_once(line: &str) -> bool {
    line.split_whitespace().eq(["#pragma", "once"])
}

fn included_by(line: &str) -> Option<&str> {
    line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?.split(['"', '<', '>']).nth(1)
}

/// The files that it may be in.
fn imported_by(line: &str) -> Option<[String; 2]> {
    let name = line.trim().strip_prefix("import ")?.strip_suffix(';')?.trim().trim_matches('"');
    let file = name.trim_end_matches(".slang").replace('.', "/") + ".slang";
    Some([file.replace('_', "-"), file])
}

impl Includes<'_> {
    fn expand(&mut self, text: &str, folder: &Path) -> String {
        let mut whole = String::new();
        for line in text.lines().filter(|line| !is_pragma_once(line)) {
            let imported = imported_by(line);
            let mut names = imported.iter().flatten().map(String::as_str).chain(included_by(line));
            let folders = || [folder].into_iter().chain(self.searched.iter().map(PathBuf::as_path));
            let path = names.find_map(|name| folders().find_map(|folder| folder.join(name).canonicalize().ok()));
            match path.filter(|_| self.seen.len() < MAX_INCLUDED_FILES).and_then(|it| Some((read_text(&it).ok()?, it)))
            {
                Some((_, path)) if self.open.contains(&path) => {}
                Some((text, path))
                    if self.seen.contains(&path) && (imported.is_some() || text.lines().any(is_pragma_once)) => {}
                Some((text, path)) => {
                    self.seen.push(path.clone());
                    self.open.push(path.clone());
                    whole += &self.expand(&text, path.parent().unwrap_or(folder));
                    self.open.pop();
                }
                None if !self.open.is_empty() && line.starts_with("module ") => {}
                None => whole += &format!("{line}\n"),
            }
        }
        whole
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(text: &str, pieces: Vec<Range<usize>>) -> Vec<&str> {
        pieces.into_iter().map(|piece| text[piece].trim()).collect()
    }

    #[test]
    fn statements_are_found_at_each_depth() {
        let text = "#version 450\nbuffer B { int b; } it;\nvoid f() { for (;;) { g(); }\n h(); }";
        let at = |depth| texts(text, statements(text.as_bytes(), depth));
        assert_eq!(at(0), ["buffer B { int b; } it;", "void f() { for (;;) { g(); }\n h(); }"]);
        assert_eq!(at(1), ["int b;", "for (;;) { g(); }", "h();"]);
        assert_eq!(at(2), ["g();"]);
    }

    #[test]
    fn headers_that_include_each_other_and_modules_are_written_in_once() {
        let folder = tempfile::tempdir().unwrap();
        let files =
            [("a.h", "#include \"b.h\"\nA"), ("b.h", "#include <a.h>\nB"), ("my-math.slang", "module my_math;\nM")];
        files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
        let text = "#include \"a.h\"\nimport my_math;\nimport my_math;\nimport absent;";
        assert_eq!(with_includes(text, folder.path(), &[]), "B\nA\nM\nimport absent;\n");
    }

    #[test]
    fn an_operation_ends_with_its_operand() {
        let text = "x = f(a * (b + c), d) - e[1];";
        assert_eq!(texts(text, operations(text.as_bytes())), ["* (b + c)", ", d", "- e[1]"]);
    }
}
