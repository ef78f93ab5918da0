//! Reading, writing and the schema all follow from one declaration, and so must agree.

use std::path::{Path, PathBuf};

use shadecheck_runner::format::{self, Case, Form, Settings, from_text, to_text};

fn cases_in(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { cases_in(&path) } else { vec![path] });
    files.filter(|file| file.extension().is_some_and(|it| it == "toml") && !file.ends_with("shadecheck.toml")).collect()
}

/// Each key in a value, as the path that leads to it.
fn key_paths(value: &toml::Value, above: &str, paths: &mut Vec<String>) {
    match value {
        toml::Value::Table(table) => table.iter().for_each(|(key, inner)| {
            if !matches!(inner, toml::Value::Boolean(false)) && inner.as_array().is_none_or(|items| !items.is_empty()) {
                paths.push(format!("{above}.{key}"));
                key_paths(inner, &format!("{above}.{key}"), paths);
            }
        }),
        toml::Value::Array(items) => items.iter().for_each(|item| key_paths(item, above, paths)),
        _ => {}
    }
}

#[test]
fn every_case_of_the_project_is_written_as_it_was_read() {
    let files = cases_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../cases"));
    assert!(files.len() > 100);
    for file in files {
        let original = shadecheck_runner::read_text(&file).unwrap();
        let written = to_text(&from_text::<Case>(&original).unwrap());
        assert_eq!(to_text(&from_text::<Case>(&written).unwrap()), written, "{}", file.display());
        let mut before = Vec::new();
        let mut after = Vec::new();
        // An integer past TOML's own range can be read only by the format's parser.
        let Ok(original) = toml::from_str(&original) else { continue };
        key_paths(&original, "", &mut before);
        key_paths(&toml::from_str(&written).unwrap(), "", &mut after);
        // `bind.0.1` comes back as `bind."0.1"`, with no `bind.0` above it.
        before.retain(|path| !after.iter().any(|kept| kept == path || kept.starts_with(&format!("{path}."))));
        assert_eq!(before, [""; 0], "{} loses keys", file.display());
    }
}

#[test]
fn the_schema_has_each_key_with_its_description_and_its_names() {
    let step = &format::case_schema()["properties"]["step"]["items"];
    assert_eq!(step["additionalProperties"], false);
    assert_eq!(step["properties"]["cull"]["enum"], serde_json::json!(["none", "front", "back"]));
    assert_eq!(step["properties"]["front_face"]["enum"], serde_json::json!(["ccw", "cw"]));
    assert_eq!(step["properties"]["copy"]["properties"]["to"]["description"], "Another of its size");
    assert_eq!(format::settings_schema()["properties"]["tools"]["properties"]["spirv-val"]["type"], "string");
}

#[test]
fn an_unknown_key_or_name_is_pointed_at_with_the_nearest() {
    let rows = [
        ("step = [{ idle = true, colour = 'a' }]", "colour", "did you mean `color`?"),
        ("step = [{ draw = 'nothing', stencil.back.pas = 'keep' }]", "pas", "did you mean `pass`?"),
        (
            "step = [{ idle = true, bind.x = { buffer = 'a', layer = 1 } }]",
            "layer",
            "of `buffer`, `offset`, `size`, `format`",
        ),
        ("sampler.s.filter = 'liner'", "'liner'", "unknown filter `liner`; did you mean `linear`?"),
        ("shader.s.output.metal.golden = true", "metal", "of `spvasm`, `msl`, `hlsl`, `glsl`"),
        ("texture.t = { fill = 0, data = [] }", "data", "`data` cannot be given together with `fill`"),
    ];
    for (text, marked, message) in rows {
        let problem = from_text::<Case>(text).unwrap_err();
        assert!(problem.message.ends_with(message), "{}", problem.message);
        assert_eq!(&text[problem.span], marked);
    }
    assert!(from_text::<Settings>("tools.glslan = 'x'").unwrap_err().message.contains("`glslang`"));
}

#[test]
fn every_path_is_visited_and_no_other_text() {
    let text = "
        shader.s = { file = 'a', include = ['b'] }
        buffer.file = { file = 'c', data.file = 'no' }
        texture.t = { file = 'd', mip.1.file = 'e' }
        step = [{ idle = true, expect.x = [{ file = 'f' }], record = [{ kind = 'print', file = 'no' }] }]";
    let mut paths = Vec::new();
    from_text::<Case>(text).unwrap().visit_paths(&mut |path| paths.push(path.display().to_string()));
    assert_eq!(paths, ["a", "b", "c", "d", "e", "f"]);
}
