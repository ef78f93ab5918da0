//! A case that lists no record is only screened at first, and that must miss no fault.

use std::path::Path;

use toml::{Table, Value};

use crate::support::{Suite, fails, passes};

/// The case without its records, if it must make one and needs no other file or slow compiler.
fn unlisted(text: &str) -> Option<String> {
    let mut case: Table = text.parse().unwrap();
    let is_quick = |shader: &Value| shader.get("wgsl").or(shader.get("spvasm")).is_some();
    if !case.get("shader")?.as_table()?.values().all(is_quick) || case.contains_key("variant") {
        return None;
    }
    let mut has_fault = false;
    for step in case.get_mut("step")?.as_array_mut()?.iter_mut().filter_map(Value::as_table_mut) {
        let is_fault = |record: &Value| record["kind"].as_str() != Some("print") && record.get("optional").is_none();
        has_fault |= step.remove("record").is_some_and(|records| records.as_array().unwrap().iter().any(is_fault));
        step.insert("completes".into(), true.into());
    }
    has_fault.then(|| case.to_string())
}

#[test]
fn each_fault_of_the_projects_own_cases_is_found_when_it_is_not_listed() {
    let suite = Suite::new();
    for entry in walkdir::WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("../cases")) {
        let path = entry.unwrap().into_path();
        if path.extension().is_some_and(|it| it == "toml")
            && let Some(case) = unlisted(&std::fs::read_to_string(&path).unwrap())
        {
            suite.case(path.with_extension("").to_str().unwrap().rsplit_once("/cases/").unwrap().1, case);
        }
    }
    let ended = suite.run(&[]);
    let ran: Vec<&str> = ended.names().into_iter().filter(|name| ended.test(name)["status"] != "skip").collect();
    ran.iter().for_each(|name| _ = ended.has(name, fails("record").saying("unexpected record")));
    assert!(ran.len() > 40, "{ran:?}");
}

#[test]
fn a_fault_that_leads_to_an_unchecked_unreachable_is_found() {
    let suite = Suite::new();
    suite.case("dead-end", include_str!("dead_end.toml")).run(&[]).has("dead-end", fails("record"));
}

#[test]
fn past_thirty_two_faulty_places_the_rest_are_named_without_a_witness() {
    let stores: String = (1..=40).map(|index| format!("dst[{index}] = 1;\n")).collect();
    let case = |step: &str| {
        format!(
            "shader.main.wgsl = '''@group(0) @binding(0) var<storage, read_write> dst: array<u32>;
@compute @workgroup_size(1) fn main() {{\n{stores}}}'''\nbuffer.dst.len = 1\nstep = [{{ dispatch = [2], {step} }}]"
        )
    };
    let unlisted = (fails("record").saying("and 30 more").with("/records/31/index", 32))
        .with("/records/39/line", 42)
        .with("/records/39/index", serde_json::Value::Null);
    let rows = [
        ("unlisted", case("completes = true"), unlisted),
        ("listed", case("record = [{ kind = 'out-of-bounds', count = 80 }]"), passes()),
    ];
    Suite::new().judge(&[], &rows);
}
