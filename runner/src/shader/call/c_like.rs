//! The caller of a GLSL, HLSL or Slang function.

use std::path::PathBuf;

use super::reading::code_of;
use super::signature::{Declared, find, name_in};
use super::{ENTRY, FIRST_LINE, RETURNED, Variable, require_few_parameters};
use crate::base::{At, Comments, Parsed, Source, tokens};
use crate::case::Build;
use crate::vocabulary::Language;

/// A GLSL caller reads its row from this, since its stage may have no such built-in.
pub(super) const ROW: &str = "shadecheck_row";

/// The text of `main` with the caller after it, and the caller's variables.
pub(in crate::shader) fn with_caller(
    function: &At<String>,
    main: &Source,
    (language, build): (Language, &Build),
    folders: &[PathBuf],
) -> Parsed<(String, Vec<Variable>)> {
    let signature = find(function, &code_of(main, build, folders))?;
    require_few_parameters(function, signature.parameters.len())?;
    let is_glsl = language == Language::Glsl;
    let mut declarations = String::new();
    let mut keepers = String::from("uint shadecheck_rows, shadecheck_stride;\n");
    let mut variables = Vec::new();
    // Gives this row's element, or else the variable.
    let mut declare = |own_name: &str, ty: &Declared, is_written: bool| {
        let variable = Variable::new(variables.len(), own_name, is_a_handle(&ty.base));
        let (declaration, element) = declaration(&variable, ty, is_written, is_glsl);
        declarations += &format!("{declaration}\n");
        if !is_glsl && !is_a_handle(&ty.base) {
            // slangc would drop the buffer of a parameter that the function ignores.
            keepers += &format!(
                "{}.GetDimensions(shadecheck_rows, shadecheck_stride); if (shadecheck_rows == 0) return;\n",
                variable.name
            );
        }
        variables.push(variable);
        element
    };
    let arguments: Vec<String> = signature
        .parameters
        .iter()
        .map(|parameter| declare(&parameter.name, &parameter.ty, parameter.is_written))
        .collect();
    let result = signature.returned.map(|ty| declare(RETURNED, &ty, true) + " = ").unwrap_or_default();
    let call = format!("{result}{}({});", name_in(function), arguments.join(", "));
    let (library, entry) = match is_glsl {
        true => (
            as_glsl_library(&main.text),
            format!("#undef main\nuvec3 {ROW};\nvoid main() {{ uvec3 shadecheck_id = {ROW};"),
        ),
        false => (
            main.text.clone(),
            format!("[numthreads(1, 1, 1)]\nvoid {ENTRY}(uint3 shadecheck_id : SV_DispatchThreadID) {{\n{keepers}"),
        ),
    };
    Ok((format!("{library}\n#line {FIRST_LINE}\n{declarations}{entry}\n{call}\n}}\n"), variables))
}

/// Whether it is a texture, a sampler or a buffer, which is bound once for all rows.
fn is_a_handle(ty: &str) -> bool {
    const KINDS: [&str; 6] = ["sampler", "texture", "image", "Sampler", "Texture", "Buffer"];
    let name = ty.split('<').next().unwrap_or(ty);
    let name = name
        .strip_prefix(['i', 'u'])
        .filter(|rest| KINDS[..3].iter().any(|kind| rest.starts_with(kind)))
        .unwrap_or(name);
    let name =
        ["RW", "Structured", "ByteAddress"].iter().fold(name, |name, start| name.strip_prefix(start).unwrap_or(name));
    let is_a_shape = |rest: &str| {
        rest.is_empty()
            || ["1D", "2D", "3D", "Cube", "Shadow", "State", "ComparisonState"]
                .iter()
                .any(|shape| rest.starts_with(shape))
    };
    KINDS.iter().any(|kind| name.strip_prefix(kind).is_some_and(is_a_shape))
}

/// The declaration of `variable`, and the expression that a call passes for it.
fn declaration(variable: &Variable, ty: &Declared, is_written: bool, is_glsl: bool) -> (String, String) {
    let Variable { name, binding, .. } = variable;
    let Declared { base, sides } = ty;
    match (is_glsl, is_a_handle(base)) {
        (true, true) => {
            (format!("layout(set = 0, binding = {binding}) uniform highp {base} {name}{sides};"), name.clone())
        }
        (false, true) => (format!("[[vk::binding({binding}, 0)]] {base} {name}{sides};"), name.clone()),
        (true, false) => {
            let access = if is_written { "" } else { "readonly" };
            let block = format!(
                "layout(set = 0, binding = {binding}, std430) {access} buffer {name}_block {{ {base} {name}_rows[]{sides}; }} {name};"
            );
            (block, format!("{name}.{name}_rows[shadecheck_id.x]"))
        }
        (false, false) => {
            let access = if is_written { "RW" } else { "" };
            let buffer = format!(
                "typedef {base} {name}_type{sides}; [[vk::binding({binding}, 0)]] {access}StructuredBuffer<{name}_type> {name};"
            );
            (buffer, format!("{name}[shadecheck_id.x]"))
        }
    }
}

/// With a version that has buffers, and any `main` of its own out of the way. Its lines keep their numbers.
fn as_glsl_library(text: &str) -> String {
    let (before, version, after) = match tokens(text, Comments::Flat)[..] {
        [hash, word, number, ..] if (hash.text, word.text) == ("#", "version") => {
            let end = text[number.start..].find('\n').map_or(text.len(), |length| number.start + length);
            (&text[..hash.start], &text[number.start..end], text.get(end + 1..).unwrap_or_default())
        }
        _ => ("", "", text),
    };
    let next_line = before.matches('\n').count() + if version.is_empty() { 1 } else { 2 };
    let version = match version.split_whitespace().collect::<Vec<_>>()[..] {
        [_, "es", ..] => "320 es",
        [number, ..] if number >= "430" => number,
        _ => "460",
    };
    format!("#version {version}\n#define main shadecheck_main\n#line {next_line}\n{after}")
}
