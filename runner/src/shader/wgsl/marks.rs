//! The `#line` marks in WGSL that another preprocessor has written.

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use crate::shader::Sources;
use crate::shader::stitched::{File, Stitched};

/// `output` itself stands for lines that no mark leads to a file. A mark's path starts from `folder`.
pub(in crate::shader) fn with_line_marks(output: &Rc<File>, sources: &Sources, folder: &Path) -> Stitched {
    let main = sources.main.as_ref().map(|_| sources.main_file());
    let mut files = HashMap::new();
    let mut stitched = Stitched::default();
    // The file that the latest mark names, and the next line's number there.
    let mut file = main.clone();
    let mut number = None;
    let mut offset = 0;
    for line in output.source.text.split_inclusive('\n') {
        let own = offset..offset + line.len();
        offset = own.end;
        if let Some((marked, name)) = mark(line) {
            number = Some(marked);
            if let Some(path) = name.map(|name| folder.join(name)) {
                let read = |path: &std::path::PathBuf| {
                    if sources.is_main(&path.to_string_lossy()) { main.clone() } else { File::read(path).ok() }
                };
                file = files.entry(path).or_insert_with_key(read).clone();
            }
            continue;
        }
        match file.as_ref().and_then(|file| Some((file, file.line_start(number?)?))) {
            Some((file, start)) => add_line(&mut stitched, file, start, line),
            None => stitched.copy(output, own),
        }
        number = number.map(|number: usize| number.saturating_add(1));
    }
    stitched
}

/// Of `#line 12 "file"`, or of `# 12 "file" 1` as `cpp` writes it.
fn mark(line: &str) -> Option<(usize, Option<String>)> {
    let rest = line.trim_start().strip_prefix('#')?.trim_start();
    let rest = rest.strip_prefix("line").unwrap_or(rest);
    let name =
        rest.split_once('"').and_then(|(_, name)| name.rsplit_once('"')).map(|(name, _)| name.replace("\\\\", "\\"));
    Some((rest.split_whitespace().next()?.parse().ok()?, name))
}

/// Columns hold as far as the line is as the user wrote it.
fn add_line(stitched: &mut Stitched, file: &Rc<File>, start: usize, line: &str) {
    let original = file.source.text[start..].lines().next().unwrap_or_default();
    let start = start + original.len() - original.trim_start().len();
    let line = line.trim_start_matches([' ', '\t']);
    let alike: usize =
        original.trim_start().chars().zip(line.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum();
    stitched.copy(file, start..start + alike);
    stitched.substitute(file, start + alike, &line[alike..]);
}
