//! The reader lists what it knows when it refuses a name, and the schema must list the same.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use super::{case_schema, settings_schema};
use crate::case::Case;
use crate::case::document::Parsed;
use crate::settings::Settings;
use crate::source::Source;

const UNKNOWN: &str = "zzzzzzzzzz";

/// Cases in which `?` stands for a key, or `'?'` for a name.
const PROBES: &str = "
? = 1
checks = ['?']
optimize = '?'
requires = ['?']
shader.s.? = 1
shader.s = { wgsl = '', stage = '?' }
shader.s = { wgsl = '', output.? = 1 }
shader.s = { wgsl = '', output.msl.? = 1 }
buffer.b.? = 1
buffer.b.type = '?'
buffer.b.series.? = 1
buffer.b.random.? = 1
texture.t.? = 1
texture.t = { file = 'a.png', format = '?' }
texture.t = { file = 'a.png', dimension = '?' }
texture.t = { file = 'a.png', mip.1.? = 1 }
sampler.s.? = 1
sampler.s.filter = '?'
sampler.s.address = '?'
sampler.s.border = '?'
sampler.s.compare = '?'
variant.v.? = 1
known_failure = [{ ? = 1 }]
known_failure = [{ on.? = 1 }]
known_failure = [{ symptom = '?' }]
step = [{ ? = 1 }]
step = [{ dispatch.? = 1 }]
step = [{ copy.? = 1 }]
step = [{ idle = true, bind.x.? = 1 }]
step = [{ idle = true, expect.x.? = 1 }]
step = [{ idle = true, expect.x = { all = 1, within.? = 1 } }]
step = [{ idle = true, expect.x = { all = 1, is = '?' } }]
step = [{ idle = true, record = [{ ? = 1 }] }]
step = [{ draw = '?' }]
step = [{ draw.? = 1 }]
step = [{ draw = { vertices = 3, topology = '?' } }]
step = [{ draw.vertices = 3, attributes = [{ ? = 1 }] }]
step = [{ draw = 'nothing', color.? = 1 }]
step = [{ draw = 'nothing', depth.? = 1 }]
step = [{ draw = 'nothing', depth = { texture = 't', bias.? = 1 } }]
step = [{ draw = 'nothing', stencil.? = 1 }]
step = [{ draw = 'nothing', stencil.back.? = 1 }]
step = [{ draw = 'nothing', blend = '?' }]
step = [{ draw = 'nothing', blend.? = 1 }]
step = [{ draw = 'nothing', blend.color.? = 1 }]
step = [{ draw = 'nothing', cull = '?' }]
";

/// The keys or names that `schema` offers where `document` has the unknown one.
fn offered(schema: &Value, document: &Value) -> BTreeSet<String> {
    if let Some(forms) = schema["anyOf"].as_array() {
        return forms.iter().flat_map(|form| offered(form, document)).collect();
    }
    match document {
        Value::String(name) if name == UNKNOWN => serde_json::from_value(schema["enum"].clone()).unwrap_or_default(),
        Value::Object(own) if own.contains_key(UNKNOWN) => {
            schema["properties"].as_object().into_iter().flat_map(|all| all.keys().cloned()).collect()
        }
        Value::Object(own) => {
            let inner = |key| schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]);
            own.iter().flat_map(|(key, value)| offered(inner(key), value)).collect()
        }
        Value::Array(items) => items.iter().flat_map(|item| offered(&schema["items"], item)).collect(),
        _ => BTreeSet::new(),
    }
}

fn assert_agree(schema: &Value, probe: &str, read: impl Fn(&Source) -> Parsed<()>) {
    let text = probe.replace('?', UNKNOWN);
    let message = read(&Source { path: "probe.toml".into(), text: text.clone() }).unwrap_err().message;
    let (_, listed) = message.split_once(", of ").unwrap_or_else(|| panic!("{probe}: {message}"));
    let known: BTreeSet<String> = listed.split('`').skip(1).step_by(2).map(str::to_owned).collect();
    assert_eq!(offered(schema, &toml::from_str(&text).unwrap()), known, "{probe}");
}

#[test]
fn the_schema_of_a_case_offers_what_the_reader_knows() {
    let schema = case_schema();
    for probe in PROBES.trim().lines() {
        let variant = probe.starts_with("variant").then_some("v");
        assert_agree(&schema, probe, |source| Case::parse(source, variant).map(drop));
    }
}

#[test]
fn the_schema_of_the_settings_offers_what_the_reader_knows() {
    for probe in ["? = 1", "tools.? = 'x'", "known_failure = [{ ? = 1 }]"] {
        assert_agree(&settings_schema(), probe, |source| Settings::parse(source, Path::new("")).map(drop));
    }
}
