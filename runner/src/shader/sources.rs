//! From the file and line that a compiler names to the text that the user wrote.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use shadecheck_instrument::Location;
use shadecheck_instrument::ir::spirv::Op;
use shadecheck_instrument::ir::{Instruction, Module, without_glslang_preamble};

use super::stitched::{File, Stitched};
use crate::base::{At, Problem, Source, Span, Stop, absolute, shortened};

/// What an inline shader's file is called, before its extension, when a compiler needs one. It also stands for
/// the main text in debug information that we write ourselves.
pub(super) const INLINE_STEM: &str = "shadecheck-inline";

#[derive(Clone, Debug)]
pub(crate) struct Sources {
    /// The shader's own text. A binary has none.
    pub main: Option<Rc<Source>>,
    /// For an inline shader, the case and the number of its lines before the shader's first.
    inline_in: Option<(Rc<Source>, usize)>,
    /// Where the relative names in debug information start from.
    folder: PathBuf,
    /// The texts in the module's debug information, by name.
    pub embedded: BTreeMap<String, String>,
    /// What naga reads, if that is not the main text as it stands.
    pub(super) stitched: Option<Rc<Stitched>>,
}

/// A line of a shader, ready to be matched and shown.
#[derive(Clone, Debug)]
pub(crate) struct SourceLine {
    pub file: PathBuf,
    /// Absent when the file cannot be had.
    pub text: Option<String>,
    pub excerpt: String,
}

impl SourceLine {
    /// Whether the file's path ends as `name` does, once that has left its case's folder.
    pub fn is_in(&self, name: &str) -> bool {
        let ending: PathBuf = Path::new(name).iter().filter(|part| *part != "." && *part != "..").collect();
        crate::base::absolute(&self.file).is_ok_and(|file| file.ends_with(ending))
    }
}

impl Sources {
    pub fn of_file(path: &Path, text: Option<Source>) -> Self {
        let folder = path.parent().unwrap_or(Path::new("")).to_owned();
        Self { main: text.map(Rc::new), inline_in: None, folder, embedded: BTreeMap::new(), stitched: None }
    }

    pub fn inline(case: &Rc<Source>, text: &At<String>) -> Self {
        // TOML drops a line end that comes straight after the opening quotes.
        let starts_below = case.text.get(text.span.start + 3..).is_some_and(|rest| rest.starts_with('\n'));
        let lines_before = case.line_of(text.span.start) - 1 + usize::from(starts_below);
        let own = Source { path: case.path.clone(), text: text.value.clone() };
        Self { inline_in: Some((case.clone(), lines_before)), ..Self::of_file(&case.path, Some(own)) }
    }

    /// Shows a whole line of the main text.
    pub(super) fn excerpt_of_line(&self, line: u32) -> String {
        self.line(&Location { file: INLINE_STEM.into(), line, column: 0 }).excerpt
    }

    /// For a module that leaves this process: its lines name the file that the user has, and not a temporary copy.
    /// They tell nothing of the folders above the sources.
    pub fn name_lines_as_stored(&self, module: &mut Module) {
        self.rename_the_inline_text(module);
        let is_a_path = |inst: &&mut Instruction| {
            inst.op() == Op::String && inst.text(0).map(Path::new).is_some_and(|it| it.is_absolute() && it.is_file())
        };
        let named = module.sources.iter_mut().filter(is_a_path);
        let named: Vec<_> = named.filter_map(|inst| Some((absolute(Path::new(inst.text(0)?)).ok()?, inst))).collect();
        let is_above_all = |folder: &&Path| named.iter().all(|(path, _)| path.starts_with(folder));
        let common = named.first().and_then(|(path, _)| path.ancestors().skip(1).find(is_above_all));
        let root = std::env::current_dir().ok().filter(|it| is_above_all(&it.as_path())).or(common.map(Path::to_owned));
        for (path, inst) in named {
            let below = root.as_ref().and_then(|root| path.strip_prefix(root).ok());
            inst.operands[0] = below.unwrap_or(&path).to_string_lossy().as_ref().into();
        }
    }

    fn rename_the_inline_text(&self, module: &mut Module) {
        let Some(main) = &self.main else { return };
        let is_temporary = |name: &str| Path::new(name).file_stem().is_some_and(|stem| stem == INLINE_STEM);
        let lines_before = self.file_line(0);
        let mut renamed = Vec::new();
        for inst in &mut module.sources {
            match inst.op() {
                Op::String if inst.text(0).is_some_and(is_temporary) => {
                    inst.operands[0] = shortened(&main.path).to_string_lossy().as_ref().into();
                    renamed.extend(inst.result_id);
                }
                Op::Source
                    if renamed.contains(&inst.id(2))
                        && let Some(text) = inst.text(3) =>
                {
                    inst.operands[3] = ("\n".repeat(lines_before) + without_glslang_preamble(text)).as_str().into();
                }
                _ => {}
            }
        }
        for inst in module.functions.iter_mut().flat_map(|function| &mut function.body) {
            if inst.op() == Op::Line && renamed.contains(&inst.id(0)) {
                inst.operands[1] = (inst.literal(1).unwrap_or(0) + lines_before as u32).into();
            }
        }
    }

    pub(super) fn is_inline(&self) -> bool {
        self.inline_in.is_some()
    }

    /// The main text, to be stitched with others.
    pub(super) fn main_file(&self) -> Rc<File> {
        File::new(
            INLINE_STEM,
            self.main.clone().unwrap_or_else(|| Rc::new(Source { path: PathBuf::new(), text: String::new() })),
        )
    }

    fn excerpt_in(&self, file: &File, span: &Span) -> String {
        if file.name == INLINE_STEM { self.excerpt(span) } else { file.source.excerpt(span) }
    }

    /// `compiler` objects to a place in `file`.
    pub(super) fn rejection(&self, compiler: &str, file: &File, Problem { message, span }: Problem) -> Stop {
        let shown = format!("{message}\n{}", self.excerpt_in(file, &span));
        Stop::Rejected { compiler: compiler.to_owned(), said: message, shown, tool: None }
    }

    /// Shows a span of the text that naga reads, where the user wrote it.
    pub(super) fn excerpt_of_compiled(&self, span: &Span) -> String {
        let Some(stitched) = &self.stitched else { return self.excerpt(span) };
        let ours =
            || Source { path: "the code that shadecheck adds".into(), text: stitched.text.clone() }.excerpt(span);
        stitched.origin(span).map_or_else(ours, |(file, span)| self.excerpt_in(file, &span))
    }

    pub(super) fn is_main(&self, name: &str) -> bool {
        let is_same_file = |main: &Rc<Source>| {
            self.inline_in.is_none()
                && crate::base::absolute(&main.path).ok() == crate::base::absolute(&self.folder.join(name)).ok()
        };
        Path::new(name).file_stem().is_some_and(|stem| stem == INLINE_STEM)
            || self.main.as_ref().is_some_and(is_same_file)
    }

    fn source_named(&self, name: &str) -> Result<Rc<Source>, PathBuf> {
        if let Some(main) = self.main.as_ref().filter(|_| self.is_main(name)) {
            return Ok(main.clone());
        }
        let path = shortened(&self.folder.join(name));
        match self.embedded.get(name) {
            Some(text) => Ok(Rc::new(Source { path, text: text.replace("\r\n", "\n") })),
            None => Source::read(&path).map(Rc::new).map_err(|_| path),
        }
    }

    pub fn line(&self, location: &Location) -> SourceLine {
        self.line_with_access(location, None)
    }

    /// The same, with the carets under `variable` if it stands on the line. Compilers' columns are often a statement's.
    pub fn line_with_access(&self, location: &Location, variable: Option<&str>) -> SourceLine {
        let source = self.source_named(&location.file);
        let file = source.as_ref().map_or_else(Clone::clone, |source| source.path.clone());
        let Some((source, line)) =
            source.ok().and_then(|source| source.line_span(location.line as usize).map(|line| (source, line)))
        else {
            return SourceLine { excerpt: format!(" --> {}:{}", file.display(), location.line), file, text: None };
        };
        let text = &source.text[line.clone()];
        let column = variable.and_then(|name| column_of(name, text, location.column));
        let marked = marked_part(text, column.unwrap_or(location.column));
        let span = line.start + marked.start..line.start + marked.end;
        let excerpt = if self.is_main(&location.file) { self.excerpt(&span) } else { source.excerpt(&span) };
        SourceLine { file, text: Some(text.to_owned()), excerpt }
    }

    /// Shows a span of the main text, in the case file if that is where it stands.
    pub fn excerpt(&self, span: &Span) -> String {
        let Some(main) = &self.main else { return String::new() };
        let in_case = || {
            let (case, lines_before) = self.inline_in.as_ref()?;
            let line = main.line_of(span.start);
            let own = main.line_span(line)?;
            let outer = case.line_span(line + lines_before)?;
            // Escapes can make the shader's text differ from the file's.
            let start = outer.start + case.text[outer].find(&main.text[own.clone()])? + span.start - own.start;
            Some(case.excerpt(&(start..start + span.end.min(own.end).saturating_sub(span.start))))
        };
        in_case().unwrap_or_else(|| match &self.inline_in {
            Some((case, _)) => {
                Source { path: format!("the shader in {}", case.path.display()).into(), text: main.text.clone() }
                    .excerpt(span)
            }
            None => main.excerpt(span),
        })
    }

    /// The file on disk that debug information means by `name`, and its lines before the shader's first.
    pub fn origin(&self, name: &str) -> (Option<PathBuf>, u32) {
        let file = self.source_named(name).ok().map(|source| shortened(&source.path)).filter(|file| file.is_file());
        (file, if self.is_main(name) { self.file_line(0) as u32 } else { 0 })
    }

    /// The number, in the file that holds it, of a line of the main text.
    pub fn file_line(&self, line: usize) -> usize {
        line + self.inline_in.as_ref().map_or(0, |inline| inline.1)
    }
}

/// Where the word `name` stands: nearest to `column`, or with no column only if it stands there once.
fn column_of(name: &str, line: &str, column: u32) -> Option<u32> {
    let is_letter = |letter: char| letter.is_alphanumeric() || letter == '_';
    let is_word = |at: usize| !line[..at].ends_with(is_letter) && !line[at + name.len()..].starts_with(is_letter);
    let columns: Vec<u32> =
        line.match_indices(name).filter(|&(at, _)| is_word(at)).map(|(at, _)| at as u32 + 1).collect();
    columns.iter().copied().min_by_key(|own| own.abs_diff(column)).filter(|_| column > 0 || columns.len() == 1)
}

/// The expression such as `dst[id.x].y` that starts at `column`, or with no column the whole line.
fn marked_part(line: &str, column: u32) -> Span {
    let indent = line.len() - line.trim_start().len();
    let Some(start) = (column as usize).checked_sub(1).filter(|&start| start < line.len()) else {
        return indent..line.trim_end().len().max(indent);
    };
    let start = line.floor_char_boundary(start);
    let mut depth = 0;
    let ends_it = |&(at, letter): &(usize, char)| {
        match letter {
            '[' | '(' => depth += 1,
            ']' | ')' if depth > 0 => depth -= 1,
            _ => return !(depth > 0 || letter.is_alphanumeric() || "_.".contains(letter) || at == 0),
        }
        false
    };
    start..line[start..].char_indices().find(ends_it).map_or(line.len(), |(at, _)| start + at)
}
