//! What keys mean together, with no shader compiled.

use super::*;

fn parse(text: &str, variant: Option<&str>) -> Parsed<Case> {
    Case::parse(
        &Source { path: "suite/case.toml".into(), text: format!("shader.s.file = 'a.frag.glsl'\n{text}") },
        variant,
        None,
    )
}

#[test]
fn what_is_left_out_has_its_default() {
    let case = parse("step = [{ dispatch = [4], completes = true }]", None).unwrap();
    assert_eq!((case.checks, case.timeout, case.repeat), (Check::defaults(), DEFAULT_TIMEOUT, 1));
    assert!(matches!(case.steps[0].action, ActionSpec::Dispatch([4, 1, 1])));
    assert_eq!(case.shaders[0].stage, Some(crate::vocabulary::Stage::Fragment));
    assert!(matches!(&case.shaders[0].origin, Origin::File(file) if file.value == Path::new("suite/a.frag.glsl")));
}

#[test]
fn a_variant_adds_macros_and_replaces_the_rest() {
    let text = "
        shader.s.args = ['-a']
        shader.s.defines = { A = 1, B = true }
        variant.other = { args = [], defines.B = 'x', checks = [] }
        variant.broken.colour = 1
        step = [{ dispatch = [1], completes = true }]";
    let case = parse(text, Some("other")).unwrap();
    let build = &case.shaders[0].build;
    assert!(build.args.is_empty() && case.checks.is_empty());
    assert_eq!(build.defines.values().collect::<Vec<_>>(), ["1", "x"]);
    assert!(parse(text, Some("broken")).unwrap_err().message.contains("unknown key `colour`"));
}

#[test]
fn keys_that_contradict_or_need_one_another_are_refused() {
    let rows = [
        ("buffer.b = { data = [1], fill = 0 }", "`fill` cannot be given together with `data`"),
        ("buffer.b = { random = {}, file = 'a' }", "`file` cannot be given together with `random`"),
        ("texture.t.size = [1]", "`format` is missing"),
        ("texture.t = { file = 'a.png', mip.1 = {} }", "one of `fill`, `data`, `file` is needed"),
        ("step = [{ completes = true }]", "one of `dispatch`, `call`, `draw`, `copy`, `blit`, `idle` is needed"),
        ("step = [{ dispatch = [1], cull = 'back' }]", "`cull` cannot be given together with `dispatch`"),
        ("step = [{ draw = 'fullscreen', vertex = 'a' }]", "takes no `vertex`"),
        ("step = [{ draw = {} }]", "one of `vertices`, `index`, `indirect`, `mesh` is needed"),
        ("step = [{ draw = { vertices = 1, base_vertex = 1 } }]", "needs `index`"),
        ("step = [{ idle = true, subgroup_size = 4 }]", "runs no shader"),
        (
            "step = [{ idle = true, expect.x = { golden = true, is = 'less' } }]",
            "`is` cannot be given together with `golden`",
        ),
        ("step = [{ idle = true, expect.x = { all = 1, within = { rmse = 1, abs = 1 } } }]", "`abs` cannot be given"),
        ("step = [{ idle = true, expect.x = { all = 1, within = {} } }]", "`within` needs"),
        ("known_failure = [{ symptom = 'crash', on.tool_version = '1' }]", "`tool` is missing"),
    ];
    for (text, message) in rows {
        let problem = parse(text, None).unwrap_err();
        assert!(problem.message.contains(message), "{text}: {}", problem.message);
    }
}
