//! WESL: the `wesl` crate links a shader's modules, and each token of its output is traced back to its file.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use similar::{Algorithm, DiffTag};
use wesl::syntax::{DeclarationKind, GlobalDeclaration, Ident, ModulePath, PathOrigin, TranslationUnit};
use wesl::{CompileOptions, Diagnostic, EscapeMangler, Mangler, ResolveError, Resolver};

use super::declarations::Declarations;
use super::re_exports::ReExports;
use super::{Assembled, features};
use crate::base::{Comments, Problem, Source, Span, Stop, Token, tokens};
use crate::case::Build;
use crate::shader::Sources;
use crate::shader::stitched::{File, Stitched};

/// The key of `packages` that gives the shader's own.
const OWN_PACKAGE: &str = "package";
/// The module that holds `defines`, unless a package has this name.
const CONSTANTS: &str = "constants";
/// An alias for the function to be called, by which it is kept and found whichever module has it.
const CALLED: &str = "shadecheck_called";
/// The crate does not know this address space, so it is shown another whose name is as long.
const IMMEDIATE: &str = "immediate";
const DISGUISE: &str = "workgroup";
/// Packages that import one another can give one file endless paths.
const MAX_PATHS: usize = 10_000;
/// A module with more declarations than this is cut down to those that are named.
const MAX_DECLARATIONS_KEPT: usize = 500;

/// With `called`, that function is kept in place of the entry points.
pub(in crate::shader) fn link(sources: &Sources, build: &Build, called: Option<&str>) -> Result<Assembled, Stop> {
    let keep = called.map(|_| vec![CALLED.to_owned()]);
    // naga validates, and its messages can be traced to the user's lines.
    let options = CompileOptions { keep, validate: false, ..CompileOptions::default() };
    let mut mentioned = HashSet::from([CALLED.to_owned()]);
    loop {
        let linker = Linker { mentioned: mentioned.into(), ..Linker::new(sources, build, called)? };
        let linked = wesl::compile(&linker.root.path, &linker, &linker, &options);
        mentioned = linker.mentioned.take();
        // A module that was loaded later may name something that an earlier one has been cut down without.
        let is_cut_off = |(declarations, earlier): &(Declarations, HashSet<String>)| {
            mentioned.difference(earlier).any(|name| declarations.has(name))
        };
        if !linker.cut_down.borrow().iter().any(is_cut_off) {
            return Ok(linker.assemble(linked.map_err(|error| linker.rejection(error.into()))?.syntax));
        }
    }
}

struct Module {
    /// The first by which it was reached.
    path: ModulePath,
    file: Rc<File>,
    /// With its features settled.
    text: String,
}

struct Linker<'a> {
    sources: &'a Sources,
    build: &'a Build,
    packages: BTreeMap<&'a str, PathBuf>,
    root: Rc<Module>,
    by_path: RefCell<HashMap<ModulePath, Rc<Module>>>,
    by_file: RefCell<HashMap<PathBuf, Rc<Module>>>,
    /// By its name in the output: a declaration's module, and its name there.
    declarations: RefCell<HashMap<String, (Rc<Module>, String)>>,
    re_exports: RefCell<ReExports>,
    /// The names in all that is kept of the modules.
    mentioned: RefCell<HashSet<String>>,
    /// Each module that was cut down, beside the names that had been mentioned by then.
    cut_down: RefCell<Vec<(Declarations, HashSet<String>)>>,
    /// The crate's errors have no room for ours.
    own_rejection: RefCell<Option<Stop>>,
}

fn with_features_settled(file: &File, build: &Build, sources: &Sources) -> Result<String, Stop> {
    let is_on = |name: &str| build.defines.get(name).is_some_and(|value| value != "false" && value.parse() != Ok(0.0));
    let mut text =
        features::settled(&file.source.text, &is_on).map_err(|problem| sources.rejection("wesl", file, problem))?;
    immediates(&text).into_iter().for_each(|span| text.replace_range(span, DISGUISE));
    Ok(text)
}

/// Where `text` has the address space of a `var<immediate>`.
fn immediates(text: &str) -> Vec<Span> {
    let all = tokens(text, Comments::Nested);
    all.array_windows()
        .filter(|three| three.map(|token| token.text) == ["var", "<", IMMEDIATE])
        .map(|[.., space]| space.span())
        .collect()
}

impl<'a> Linker<'a> {
    fn new(sources: &'a Sources, build: &'a Build, called: Option<&str>) -> Result<Self, Stop> {
        let file = sources.main_file();
        let real = |path: &Path| crate::base::resolved(path).unwrap_or_else(|_| path.to_owned());
        let own_file = real(&file.source.path);
        let mut packages: BTreeMap<&str, PathBuf> =
            build.packages.iter().map(|(name, folder)| (&*name.value, real(&folder.value))).collect();
        let own_package =
            packages.entry(OWN_PACKAGE).or_insert_with(|| real(file.source.path.parent().unwrap_or(Path::new(""))));
        let stem = own_file.with_extension("");
        let mut components: Vec<String> = stem
            .strip_prefix(own_package)
            .unwrap_or(Path::new(""))
            .iter()
            .map(|part| part.to_string_lossy().into_owned())
            .collect();
        // It must not hide a module that is named like its case.
        if sources.is_inline() || components.is_empty() {
            components.pop();
            components.push("(the shader)".to_owned());
        }
        let alias = called.map(|function| format!("\nalias {CALLED} = {function};")).unwrap_or_default();
        let text = with_features_settled(&file, build, sources)? + &alias;
        let root = Rc::new(Module { path: ModulePath::new(PathOrigin::Absolute, components), file, text });
        Ok(Self {
            sources,
            build,
            packages,
            by_path: RefCell::new([(root.path.clone(), root.clone())].into()),
            by_file: RefCell::new([(own_file, root.clone())].into()),
            root,
            declarations: RefCell::default(),
            re_exports: RefCell::default(),
            mentioned: RefCell::default(),
            cut_down: RefCell::default(),
            own_rejection: RefCell::default(),
        })
    }

    fn load(&self, path: &ModulePath) -> Result<Rc<Module>, String> {
        // The crate spells a package that another imports as `other/package`.
        let package = if let PathOrigin::Package(name) = &path.origin {
            name.rsplit('/').next().unwrap_or(name)
        } else {
            OWN_PACKAGE
        };
        let location = match self.packages.get(package) {
            _ if self.by_path.borrow().len() > MAX_PATHS => {
                return Err(format!("a shader may have {MAX_PATHS} modules"));
            }
            Some(folder) => module_file(folder, path)?,
            None if package == CONSTANTS => PathBuf::from(CONSTANTS),
            None => {
                return Err(format!("the package `{package}` is not known; give its folder with `packages.{package}`"));
            }
        };
        if let Some(known) = self.by_file.borrow().get(&location) {
            return Ok(known.clone());
        }
        let file = match location.is_absolute() {
            true => File::read(&location).map_err(|error| format!("cannot read {}: {error}", location.display()))?,
            false => self.constants(),
        };
        let text = with_features_settled(&file, self.build, self.sources)
            .map_err(|stop| self.own_rejection.borrow_mut().insert(stop).to_string())?;
        let module = Rc::new(Module { path: path.clone(), file, text });
        self.by_file.borrow_mut().insert(location, module.clone());
        Ok(module)
    }

    fn drop_unused_declarations(&self, unit: &mut TranslationUnit, text: &str) {
        let mut mentioned = self.mentioned.borrow_mut();
        if unit.global_declarations.len() <= MAX_DECLARATIONS_KEPT {
            return mentioned.extend(tokens(text, Comments::Nested).iter().map(|token| token.text.to_owned()));
        }
        let declarations = Declarations::of(text, true);
        declarations.needed_by(&mut mentioned);
        unit.global_declarations.retain(|it| ident(it).is_none_or(|name| mentioned.contains(&*name.name())));
        self.cut_down.borrow_mut().push((declarations, mentioned.clone()));
    }

    fn constants(&self) -> Rc<File> {
        let text = self.build.wgsl_defines().map(|(name, value)| format!("const {name} = {value};\n")).collect();
        File::new("defines", Rc::new(Source { path: "defines".into(), text }))
    }

    fn rejection(&self, Diagnostic { error, detail }: Diagnostic<wesl::Error>) -> Stop {
        let module = detail
            .module_path
            .as_ref()
            .and_then(|path| self.by_path.borrow().get(path).cloned())
            .unwrap_or(self.root.clone());
        let (said, name) = match &*error {
            wesl::Error::ResolveError(ResolveError::ModuleNotFound(path, why)) => {
                let last = path.to_string().rsplit([':', '/']).next().map(str::to_owned);
                (why.clone(), last)
            }
            wesl::Error::ImportError(wesl::ImportError::MissingDecl(path, name))
                if path.to_string().ends_with(CONSTANTS) =>
            {
                (format!("`{CONSTANTS}::{name}` has no value; give it one with `defines.{name}`"), Some(name.clone()))
            }
            wesl::Error::ImportError(wesl::ImportError::MissingDecl(_, name) | wesl::ImportError::Private(name, _)) => {
                (error.to_string(), Some(name.clone()))
            }
            wesl::Error::ParseError(error) => (error.error.to_string(), None),
            other => (other.to_string(), None),
        };
        let place =
            detail.span.map(|span| (module.clone(), span.range())).or_else(|| self.first_mention(&name?, &module));
        let (module, span) = place.unwrap_or((module, 0..0));
        self.own_rejection
            .take()
            .unwrap_or_else(|| self.sources.rejection("wesl", &module.file, Problem::new(&span, said)))
    }

    /// The crate gives no place for an import that fails.
    fn first_mention(&self, name: &str, likeliest: &Rc<Module>) -> Option<(Rc<Module>, Span)> {
        let mut others: Vec<Rc<Module>> = self.by_file.borrow().values().cloned().collect();
        others.sort_by(|a, b| a.file.name.cmp(&b.file.name));
        [likeliest.clone(), self.root.clone()].into_iter().chain(others).find_map(|module| {
            let span = tokens(&module.text, Comments::Nested).iter().find(|token| token.text == name)?.span();
            Some((module, span))
        })
    }

    fn assemble(&self, mut unit: TranslationUnit) -> Assembled {
        let mut assembled = Assembled::default();
        let mut seen = HashSet::new();
        for directive in unit.global_directives.iter().map(ToString::to_string).filter(|text| seen.insert(text.clone()))
        {
            assembled.stitched.add_own(&format!("{directive}\n"));
        }
        // A module that is reached by two paths is there twice.
        unit.global_declarations
            .retain(|declaration| ident(declaration).is_none_or(|ident| seen.insert(ident.to_string())));
        let modules: Vec<Option<Rc<Module>>> = unit
            .global_declarations
            .iter()
            .map(|declaration| self.module_of(declaration, declaration.span().range()))
            .collect();
        assembled.own_names = self.restore_names(&unit, &seen);
        for (declaration, module) in unit.global_declarations.iter().zip(modules) {
            match (declaration.node(), module) {
                (GlobalDeclaration::Void, _) => {}
                (GlobalDeclaration::TypeAlias(alias), _) if *alias.ident.name() == CALLED => {
                    assembled.called = Some(alias.ty.to_string())
                }
                (_, Some(module)) => add_traced(
                    &mut assembled.stitched,
                    &format!("{declaration}\n"),
                    &module,
                    declaration.span().range(),
                ),
                (_, None) => assembled.stitched.add_own(&format!("{declaration}\n")),
            }
        }
        assembled
    }

    fn module_of(&self, declaration: &GlobalDeclaration, span: Span) -> Option<Rc<Module>> {
        let Some(ident) = ident(declaration) else {
            let has_it = |module: &&Rc<Module>| {
                module.text.get(span.clone()).is_some_and(|text| text.trim_start().starts_with("const_assert"))
            };
            return self.by_file.borrow().values().find(has_it).cloned();
        };
        Some(self.declarations.borrow().get(&*ident.name()).map_or(&self.root, |(module, _)| module).clone())
    }

    /// Gives imported variables and overrides the names that they are declared with, where no other declaration has that.
    fn restore_names(&self, unit: &TranslationUnit, in_output: &HashSet<String>) -> BTreeMap<String, String> {
        let declarations = self.declarations.borrow();
        let own_name = |name: &String| declarations.get(name).map_or(name, |(_, own)| own).clone();
        let mut namesakes = HashMap::<String, usize>::new();
        in_output.iter().for_each(|name| *namesakes.entry(own_name(name)).or_default() += 1);
        let text = unit.to_string();
        let words: HashSet<&str> = tokens(&text, Comments::Nested).iter().map(|token| token.text).collect();
        let mut of_variables = BTreeMap::new();
        for declaration in &unit.global_declarations {
            let GlobalDeclaration::Declaration(declared) = declaration.node() else { continue };
            let name = declared.ident.to_string();
            let own = own_name(&name);
            match declared.kind {
                _ if namesakes.get(&own) > Some(&1) => {}
                // wgpu knows an override by its name in the text, where no local name may hide it.
                DeclarationKind::Override if !words.contains(&*own) => declared.ident.clone().rename(own),
                DeclarationKind::Var(_) => _ = of_variables.insert(name, own),
                _ => {}
            }
        }
        of_variables
    }
}

impl Resolver for Linker<'_> {
    fn resolve_source<'a>(&'a self, path: &ModulePath) -> Result<Cow<'a, str>, ResolveError> {
        let known = self.by_path.borrow().get(path).cloned();
        let module =
            known.map_or_else(|| self.load(path), Ok).map_err(|why| ResolveError::ModuleNotFound(path.clone(), why))?;
        self.by_path.borrow_mut().insert(path.clone(), module.clone());
        Ok(module.text.clone().into())
    }

    fn resolve_module(&self, path: &ModulePath) -> Result<TranslationUnit, ResolveError> {
        let text = self.resolve_source(path)?;
        let mut unit: TranslationUnit =
            text.parse().map_err(|error| Diagnostic::from(error).with_module_path(path.clone(), None))?;
        self.drop_unused_declarations(&mut unit, &text);
        let Err((name, message)) = self.re_exports.borrow_mut().add(path, &unit) else { return Ok(unit) };
        let module = self.by_path.borrow()[path].clone();
        let (module, span) = self.first_mention(&name, &module).unwrap_or((module, 0..0));
        self.own_rejection.replace(Some(self.sources.rejection("wesl", &module.file, Problem::new(&span, &message))));
        Err(ResolveError::ModuleNotFound(path.clone(), message))
    }
}

impl Mangler for Linker<'_> {
    /// The same whichever path led to the module.
    fn mangle(&self, path: &ModulePath, item: &str) -> String {
        let module = self.by_path.borrow().get(path).filter(|module| !Rc::ptr_eq(module, &self.root)).cloned();
        let Some(module) = module else { return item.to_owned() };
        let name = EscapeMangler.mangle(&module.path, item);
        self.declarations.borrow_mut().insert(name.clone(), (module, item.to_owned()));
        name
    }
}

fn module_file(package: &Path, path: &ModulePath) -> Result<PathBuf, String> {
    let stem =
        if path.components.is_empty() { package.join(OWN_PACKAGE) } else { package.join(path.components.join("/")) };
    let [wesl, wgsl] = ["wesl", "wgsl"].map(|extension| stem.with_extension(extension));
    wesl.canonicalize()
        .or_else(|_| wgsl.canonicalize())
        .map_err(|_| format!("the module `{path}` is not at {}", crate::base::shortened(&wesl).display()))
}

fn ident(declaration: &GlobalDeclaration) -> Option<&Ident> {
    match declaration {
        GlobalDeclaration::Declaration(it) => Some(&it.ident),
        GlobalDeclaration::TypeAlias(it) => Some(&it.ident),
        GlobalDeclaration::Struct(it) => Some(&it.ident),
        GlobalDeclaration::Function(it) => Some(&it.ident),
        GlobalDeclaration::Void | GlobalDeclaration::ConstAssert(_) => None,
    }
}

/// Adds a declaration as the crate prints it. That differs from `span` of its module only in names and in spelling.
fn add_traced(stitched: &mut Stitched, printed: &str, module: &Module, span: Span) {
    let is_immediate = module.file.source.text.get(span.clone()).is_some_and(|text| !immediates(text).is_empty());
    let printed = &printed.replacen(&format!("<{DISGUISE}>"), &format!("<{IMMEDIATE}>"), is_immediate.into());
    let old = tokens(module.text.get(span.clone()).unwrap_or_default(), Comments::Nested);
    let new = tokens(printed, Comments::Nested);
    // A path counts as the one name that it becomes, and stands where it starts.
    let is_within_a_path = |at: usize| {
        let is_a_separator = |first: usize| {
            old.get(first..first.saturating_add(2)).is_some_and(|pair| pair.iter().all(|token| token.text == ":"))
        };
        (0..3).any(|back| at.checked_sub(back).is_some_and(is_a_separator))
    };
    let old: Vec<Token> = (0..old.len()).filter(|&at| !is_within_a_path(at)).map(|at| old[at]).collect();
    let [old_kinds, new_kinds] = [&old, &new].map(|all| {
        all.iter()
            .map(|token| {
                if token.is_name() {
                    "a"
                } else if token.is_number() {
                    "0"
                } else {
                    token.text
                }
            })
            .collect::<Vec<_>>()
    });
    for change in similar::capture_diff_slices(Algorithm::Myers, &old_kinds, &new_kinds) {
        let (tag, from, to) = change.as_tag_tuple();
        for (nth, at) in to.enumerate() {
            let counterpart = old.get(from.start + if tag == DiffTag::Equal { nth } else { 0 }).or(old.last());
            let end = new.get(at + 1).map_or(printed.len(), |next| next.start);
            let offset = (span.start + counterpart.map_or(0, |token| token.start)).min(module.file.source.text.len());
            stitched.substitute(&module.file, offset, &printed[new[at].start..end]);
        }
    }
}
