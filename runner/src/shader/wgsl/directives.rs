//! WGSL's `#` lines, which no standard has and many projects do.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::base::{Comments, MAX_FILE_BYTES, Parsed, Problem, Span, Stop, Token, tokens};
use crate::case::Build;
use crate::shader::Sources;
use crate::shader::conditions::{holds, with_macros_replaced};
use crate::shader::stitched::{File, Stitched};

const DIRECTIVES: [&str; 12] =
    ["include", "import", "define", "undef", "if", "ifdef", "ifndef", "elif", "else", "endif", "error", "pragma"];
/// Of files within files, and of macros within macros.
const MAX_DEPTH: usize = 64;
/// Of macros that are replaced, since a few lines can ask for endless numbers.
const MAX_EXPANSIONS: usize = 1 << 20;
/// The same for `#include` and `#import` lines that are followed, and for the bytes of the files that they lead to.
const MAX_INCLUDES: usize = 1 << 16;
const MAX_INCLUDED_BYTES: usize = 256 << 20;

/// `folders` are searched after that of the file which names another.
pub(in crate::shader) fn preprocess(sources: &Sources, build: &Build, folders: &[PathBuf]) -> Result<Stitched, Stop> {
    let main = sources.main_file();
    let macros = build.wgsl_defines().map(|(name, value)| (name.to_owned(), value.into())).collect();
    let imported = main.source.path.canonicalize().into_iter().collect();
    let mut preprocessor = Preprocessor {
        sources,
        folders,
        macros,
        imported,
        files: HashMap::new(),
        found: HashMap::new(),
        expansions: 0,
        includes: 0,
        included_bytes: 0,
        output: Stitched::default(),
    };
    preprocessor.add_file(&main, 0)?;
    Ok(preprocessor.output)
}

struct Preprocessor<'a> {
    sources: &'a Sources,
    folders: &'a [PathBuf],
    macros: HashMap<String, Rc<str>>,
    /// The files that are not to be added again.
    imported: BTreeSet<PathBuf>,
    files: HashMap<PathBuf, Rc<File>>,
    /// By the folder of the file that names it, and that name: a file's path, and the same with links followed.
    found: HashMap<(PathBuf, String), [PathBuf; 2]>,
    expansions: usize,
    includes: usize,
    included_bytes: usize,
    output: Stitched,
}

/// An `#if` that has not ended.
struct Choice {
    opened_at: Span,
    is_active: bool,
    /// Whether no later arm can be taken.
    is_decided: bool,
    has_else: bool,
}

impl Preprocessor<'_> {
    fn add_file(&mut self, file: &Rc<File>, depth: usize) -> Result<(), Stop> {
        let text = &file.source.text;
        let sources = self.sources;
        let rejected = |problem| sources.rejection("the preprocessor", file, problem);
        let all = tokens(text, Comments::Nested);
        let mut choices: Vec<Choice> = Vec::new();
        let mut copied = 0;
        for line in all.chunk_by(|earlier, later| !text[earlier.end()..later.start].contains('\n')) {
            let is_active = choices.iter().all(|choice| choice.is_active);
            if line[0].text == "#" {
                if is_active {
                    self.output.copy(file, copied..line[0].start);
                }
                copied = line[line.len() - 1].end();
                if let Some(included) = self.directive(file, line, &mut choices, depth).map_err(rejected)? {
                    self.add_file(&included, depth + 1)?;
                }
            } else if is_active {
                for token in line {
                    if self.macros.contains_key(token.text) {
                        let value = self
                            .expanded(token.text, &mut Vec::new())
                            .map_err(|why| rejected(Problem::new(&token.span(), why)))?;
                        self.output.copy(file, copied..token.start);
                        self.output.substitute(file, token.start, &value);
                        copied = token.end();
                    }
                }
            }
        }
        if let Some(open) = choices.last() {
            return Err(rejected(Problem::new(&open.opened_at, "this has no `#endif`")));
        }
        self.output.copy(file, copied..text.len());
        self.output.add_own("\n");
        Ok(())
    }

    /// Gives the file to add, if the line asks for one.
    fn directive(
        &mut self,
        file: &File,
        line: &[Token],
        choices: &mut Vec<Choice>,
        depth: usize,
    ) -> Parsed<Option<Rc<File>>> {
        let whole = line[0].start..line[line.len() - 1].end();
        let name = line.get(1).map_or("", |name| name.text);
        let arguments = line.get(2..).unwrap_or_default();
        let text_of = |part: &[Token]| part.first().map_or("", |first| &file.source.text[first.start..whole.end]);
        let refuse = |why: String| Problem::new(&whole, why);
        match (name, arguments) {
            (_, [.., Token { text: "\\", .. }]) => {
                return Err(refuse("a directive cannot go on to the next line".into()));
            }
            ("if" | "ifdef" | "ifndef" | "elif" | "else" | "endif", _) => {
                self.choose(name, arguments, &whole, choices).map_err(refuse)?
            }
            _ if !choices.iter().all(|choice| choice.is_active) => {}
            ("include" | "import", [_, ..]) => {
                return self.file_to_add(name, text_of(arguments), file, depth).map_err(refuse);
            }
            ("define", [macro_name, Token { text: "(", start }, ..]) if *start == macro_name.end() => {
                return Err(refuse(
                    "a macro cannot have parameters; name your own preprocessor in `[compilers]`".into(),
                ));
            }
            ("define", [macro_name, value @ ..]) if macro_name.is_name() => {
                _ = self.macros.insert(macro_name.text.to_owned(), text_of(value).into())
            }
            ("undef", [macro_name]) => _ = self.macros.remove(macro_name.text),
            ("pragma", [Token { text: "once", .. }]) => self.imported.extend(file.source.path.canonicalize()),
            ("error", _) => return Err(refuse(format!("#error {}", text_of(arguments)))),
            ("pragma", _) => return Err(refuse("the only `#pragma` is `once`".into())),
            ("include" | "import" | "define" | "undef", _) => return Err(refuse(format!("`#{name}` needs a name"))),
            _ => return Err(Problem::unknown(&whole, "directive", name, DIRECTIVES)),
        }
        Ok(None)
    }

    fn choose(
        &mut self,
        name: &str,
        arguments: &[Token],
        whole: &Span,
        choices: &mut Vec<Choice>,
    ) -> Result<(), String> {
        if name.starts_with("if") {
            let is_decided = !choices.iter().all(|choice| choice.is_active);
            choices.push(Choice { opened_at: whole.clone(), is_active: false, is_decided, has_else: false });
        }
        let choice = choices.last_mut().ok_or_else(|| format!("this `#{name}` has no `#if`"))?;
        choice.is_active = match (name, arguments) {
            ("endif", _) => {
                choices.pop();
                return Ok(());
            }
            _ if choice.has_else => return Err(format!("this `#{name}` comes after the `#else`")),
            ("else", [_, ..]) => return Err("`#else` stands alone; for another condition write `#elif`".into()),
            _ if choice.is_decided => false,
            ("else", _) => true,
            ("ifdef" | "ifndef", [only]) => self.macros.contains_key(only.text) == (name == "ifdef"),
            ("ifdef" | "ifndef", _) => return Err(format!("`#{name}` takes one name")),
            _ => holds(&self.condition(arguments)?)?,
        };
        choice.is_decided |= choice.is_active;
        choice.has_else = name == "else";
        Ok(())
    }

    /// With `defined` and the macros replaced.
    fn condition(&mut self, written: &[Token]) -> Result<String, String> {
        let defined: Vec<&str> =
            written.iter().map(|token| token.text).filter(|name| self.macros.contains_key(*name)).collect();
        with_macros_replaced(written, |name| Some(defined.contains(&name)), |name| self.expanded(name, &mut Vec::new()))
    }

    /// `name`, or if it is a macro its value. One that is `open` already stays as it is.
    fn expanded(&mut self, name: &str, open: &mut Vec<String>) -> Result<String, String> {
        let Some(value) = self.macros.get(name).filter(|_| !open.iter().any(|outer| outer == name)).cloned() else {
            return Ok(name.to_owned());
        };
        self.expansions += 1;
        self.require_within_limits(open.len())?;
        open.push(name.to_owned());
        let mut text = String::new();
        let mut copied = 0;
        for token in tokens(&value, Comments::Nested) {
            text += &value[copied..token.start];
            text += &self.expanded(token.text, open)?;
            copied = token.end();
            require_room(text.len())?;
        }
        open.pop();
        // `1-N` must not become `1--1`.
        Ok(if text.starts_with(['-', '+']) { format!(" {text}") } else { text })
    }

    fn require_within_limits(&self, depth: usize) -> Result<(), String> {
        match () {
            () if depth >= MAX_DEPTH => Err(format!("files, and macros, nest at most {MAX_DEPTH} deep")),
            () if self.expansions > MAX_EXPANSIONS => Err(format!("this is past the limit of {MAX_EXPANSIONS} macros")),
            () if self.includes > MAX_INCLUDES || self.included_bytes > MAX_INCLUDED_BYTES => Err(format!(
                "this is past the limit of {MAX_INCLUDES} includes, or of {} MiB in them; add `#pragma once` to the files",
                MAX_INCLUDED_BYTES >> 20
            )),
            () => require_room(self.output.text.len()),
        }
    }

    fn file_to_add(
        &mut self,
        directive: &str,
        written: &str,
        from: &File,
        depth: usize,
    ) -> Result<Option<Rc<File>>, String> {
        self.includes += 1;
        self.require_within_limits(depth)?;
        let name = match written.strip_prefix(['"', '<']).and_then(|name| name.strip_suffix(['"', '>'])) {
            Some(quoted) => quoted.to_owned(),
            None if directive == "import" && !written.contains("::") => format!("{written}.wgsl"),
            None if directive == "import" => {
                return Err(
                    "`#import` takes a file's name; for naga_oil's modules, name a compiler in `[compilers]`".into()
                );
            }
            None => return Err("write it like `#include \"FILE\"`".into()),
        };
        let [path, real] = self.find(from.source.path.parent().unwrap_or(Path::new("")), name)?;
        let unreadable = |error: std::io::Error| format!("cannot read {}: {error}", path.display());
        if self.imported.contains(&real) || (directive == "import" && self.files.contains_key(&real)) {
            return Ok(None);
        }
        if !self.files.contains_key(&real) {
            self.files.insert(real.clone(), File::read(&path).map_err(unreadable)?);
        }
        self.imported.extend((directive == "import").then(|| real.clone()));
        self.included_bytes += self.files[&real].source.text.len();
        Ok(self.files.get(&real).cloned())
    }

    fn find(&mut self, beside: &Path, name: String) -> Result<[PathBuf; 2], String> {
        let key = (beside.to_owned(), name);
        if let Some(known) = self.found.get(&key) {
            return Ok(known.clone());
        }
        let (folders, name) = (self.folders.iter().map(PathBuf::as_path), &key.1);
        let path = ([beside].into_iter().chain(folders).map(|folder| folder.join(name)))
            .find(|path| path.is_file())
            .ok_or_else(|| format!("there is no {name} beside this file or in an `include` folder"))?;
        let real = path.canonicalize().map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        Ok(self.found.entry(key).or_insert([path, real]).clone())
    }
}

fn require_room(bytes: usize) -> Result<(), String> {
    if bytes as u64 > MAX_FILE_BYTES {
        Err(format!("the shader grows past the limit of {} MiB", MAX_FILE_BYTES >> 20))
    } else {
        Ok(())
    }
}
