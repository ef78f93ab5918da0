//! JSON Schemas, so that editors complete keys and names. They accept all that the reader does, and
//! more: most mistakes show only beside the shader.

mod graphics;
mod step;
#[cfg(test)]
mod tests;

use serde_json::{Map, Value, json};
use shadecheck_instrument::Check;

use crate::data::Scalar;
use crate::shader::{Feature, Stage};
use crate::{Backend, Optimize, Symptom, Tool};

/// The schema of a case file.
pub fn case_schema() -> Value {
    let keys = table([
        ("format", "The version of the case format", integer()),
        ("about", "A description, shown with a failure", text()),
        ("bug", "The URL of the report that this case pins", text()),
        ("checks", "The checks to run, in place of the default set", list(check())),
        ("also_checks", "Checks to add", list(check())),
        ("optimize", "What spirv-opt does to the module", optimize()),
        ("requires", "Features without which the test is skipped", list(named(Feature::ALL, Feature::name))),
        ("timeout", "Seconds for compiling, and again for each run", number()),
        ("repeat", "How many times to run; every run must pass", integer()),
        ("loop_limit", "The iterations at which an invocation is a runaway loop", integer()),
        ("allow_unused", "Permits resources, bindings and constants that no shader uses", flag()),
        ("shader", "Shaders, by name", by_name(shader())),
        ("buffer", "Buffers, each named like the variable that it is bound to", by_name(buffer())),
        ("texture", "Textures, each named like the variable that it is bound to", by_name(graphics::texture())),
        ("sampler", "Samplers, each named like the variable that it is bound to", by_name(graphics::sampler())),
        ("step", "Dispatches and draws, run in order", list(step::step())),
        ("variant", "The case built in other ways, each a test of its own", by_name(variant())),
        ("known_failure", "Where the case is known to fail", list(known_failure())),
    ]);
    document("shadecheck case", keys)
}

/// The schema of a `shadecheck.toml`.
pub fn settings_schema() -> Value {
    let tests = table([("test", "Tests' names, in which * is any text", one_or_many(text()))]);
    let keys = table([
        ("format", "The version of the format", integer()),
        ("expected", "The folder of golden files", text()),
        ("tools", "Where programs are", table(Tool::ALL.iter().map(|tool| (tool.name(), "Its path", text())))),
        ("compilers", "Each is a list of commands with {input} and {output}", by_name(list(list(text())))),
        ("known_failure", "Where tests are known to fail", list(joined(tests, known_failure()))),
    ]);
    document("shadecheck.toml", keys)
}

fn shader() -> Value {
    let output = || {
        table([
            ("contains", "Texts that must be there", list(text())),
            ("lacks", "Texts that must not", list(text())),
            ("golden", "Compares it with a golden file", flag()),
        ])
    };
    let listings = ["spvasm", "msl", "hlsl", "glsl"].map(|name| (name, "The output in this language", output()));
    let inline = ["wgsl", "glsl", "hlsl", "slang", "spvasm"].map(|name| (name, "The source, inline", text()));
    let own = table([
        ("file", "The source file; its extension gives the language", text()),
        ("stage", "Where the source cannot say it", named(Stage::ALL, Stage::name)),
        ("entry", "The entry point, where there is a choice", text()),
        ("include", "Folders to search for included files", list(text())),
        ("rejected", "The shader must fail to compile, with this text in the message", text()),
        ("output", "Assertions on the compiler's output", table(listings)),
    ]);
    joined(joined(own, table(inline)), build())
}

fn build() -> Value {
    table([
        ("compiler", "naga, glslang, slangc, dxc, or a name from shadecheck.toml", text()),
        ("args", "More arguments for the compiler", list(text())),
        ("defines", "Macros, by name", by_name(anything())),
    ])
}

fn variant() -> Value {
    let own = table([
        ("optimize", "What spirv-opt does to the module", optimize()),
        ("constants", "Overrides and specialization constants, for every step", by_name(anything())),
        ("checks", "The checks to run", list(check())),
    ]);
    joined(own, build())
}

fn buffer() -> Value {
    let series = table([("start", "0 by default", anything()), ("step", "1 by default", anything())]);
    let random = table([
        ("seed", "0 by default", integer()),
        ("min", "The least value", anything()),
        ("max", "The greatest value", anything()),
    ]);
    table([
        ("data", "The contents: lists for arrays, vectors and matrices, and tables for structs", anything()),
        ("len", "The elements of the runtime-sized array", integer()),
        ("fill", "One value for every scalar or element", anything()),
        ("series", "start + n * step for the n-th scalar", series),
        ("random", "Seeded contents, the same in every release", random),
        ("file", "A file of raw little-endian bytes", text()),
        ("type", "Ignores the shader's layout: a packed array of this type", scalar()),
    ])
}

fn known_failure() -> Value {
    let texts = || one_or_many(text());
    let on = table([
        ("driver", "The driver's name, such as llvmpipe or nvidia", texts()),
        ("version", "The driver's versions, such as \">=23.1, <24\"", texts()),
        ("backend", "The graphics API", one_or_many(named(Backend::ALL, Backend::name))),
        ("vendor", "The device's maker", texts()),
        ("adapter", "A part of the adapter's name", texts()),
        ("variant", "The case's variant", texts()),
        ("tool", "A program that is installed", named(Tool::ALL, Tool::name)),
        ("tool_version", "That program's versions", texts()),
    ]);
    table([
        ("on", "Conditions that must all hold", on),
        ("symptom", "How it fails", one_or_many(named(Symptom::OF_A_TEST, Symptom::name))),
        ("reason", "Why it fails", text()),
        ("flaky", "Accepts a pass too", flag()),
    ])
}

fn check() -> Value {
    named(Check::ALL, Check::name)
}

fn optimize() -> Value {
    named(Optimize::ALL, Optimize::name)
}

fn scalar() -> Value {
    named(Scalar::ALL, Scalar::name)
}

fn document(title: &str, mut keys: Value) -> Value {
    keys["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    keys["title"] = title.into();
    keys
}

/// A table with just these keys, each with its description.
fn table<'a>(keys: impl IntoIterator<Item = (&'a str, &'a str, Value)>) -> Value {
    let described = |(key, about, mut value): (&str, &str, Value)| {
        value["description"] = about.into();
        (key.to_owned(), value)
    };
    let properties: Map<String, Value> = keys.into_iter().map(described).collect();
    json!({ "type": "object", "properties": properties, "additionalProperties": false })
}

/// A table with the keys of both.
fn joined(mut first: Value, second: Value) -> Value {
    for (key, value) in second["properties"].as_object().into_iter().flatten() {
        first["properties"][key] = value.clone();
    }
    first
}

fn by_name(each: Value) -> Value {
    json!({ "type": "object", "additionalProperties": each })
}

fn list(each: Value) -> Value {
    json!({ "type": "array", "items": each })
}

fn either<const N: usize>(forms: [Value; N]) -> Value {
    json!({ "anyOf": forms.to_vec() })
}

fn one_or_many(each: Value) -> Value {
    either([each.clone(), list(each)])
}

fn one_of(names: impl IntoIterator<Item = impl Into<Value>>) -> Value {
    json!({ "enum": names.into_iter().collect::<Value>() })
}

fn named<T: Copy>(all: &[T], name: fn(T) -> &'static str) -> Value {
    one_of(all.iter().copied().map(name))
}

fn anything() -> Value {
    json!({})
}

fn text() -> Value {
    json!({ "type": "string" })
}

fn flag() -> Value {
    json!({ "type": "boolean" })
}

fn number() -> Value {
    json!({ "type": "number" })
}

/// Text carries an integer that TOML cannot.
fn integer() -> Value {
    json!({ "type": ["integer", "string"], "pattern": "^[-+]?[0-9]+$" })
}
