//! An unset value that the case does not list fails it exactly when something comes of the value.

use crate::support::{Suite, fails, passes};

/// `made` comes of an unset value in invocation 3, on line 10.
fn case(then: &str) -> String {
    format!(
        "shader.main.glsl = '''
#version 450
layout(local_size_x = 4) in;
layout(binding = 0) buffer Dst {{ uint dst[]; }};
shared uint stage[4];
uint kept;
void give(uint value, out uint result) {{ result = value ^ 1; }}
void main() {{
    uint i = gl_LocalInvocationIndex, own;
    if (i < 3) own = dst[i];
    uint made = own & 1;
    {then}
}}
'''
buffer.dst.data = [1, 2, 3, 4]
step = [{{ dispatch = [1], completes = true }}]"
    )
}

#[test]
fn each_way_that_a_value_can_take_is_followed() {
    // Each ends in `last`, which is tainted in invocation 3 alone.
    let ways = [
        ("arithmetic", "uint last = made * 3 + 1;"),
        ("vector", "uint last = (uvec2(1, made) + 1).y;"),
        ("array", "uint all[2] = { 0, 0 }; all[i & 1] = made; uint last = all[1];"),
        ("choice", "uint last = made == 0 ? 0 : 8 / (dst[0] + 1);"),
        ("global", "kept = made; uint last = kept;"),
        ("call", "uint last; give(made, last);"),
        ("loop", "uint last = 0; for (uint n = 0; n < dst[0]; n++) last += made;"),
        ("workgroup", "stage[3 - i] = made; barrier(); uint last = stage[3 - i];"),
    ];
    let mut rows = Vec::new();
    let names = ways.map(|(name, _)| [format!("{name}-stored"), format!("{name}-dropped")]);
    for ((_, way), [stored, dropped]) in ways.iter().zip(names) {
        let at_first_use = fails("record").with("/records/0/line", 10).with("/records/0/variable", "own");
        rows.push((&*stored.leak(), case(&format!("{way} if (i > 0) dst[i] = last;")), at_first_use));
        rows.push((&*dropped.leak(), case(&format!("{way} if (i == 1) dst[i] = last;")), passes()));
    }
    Suite::new().judge(&[], &rows);
}

#[test]
fn a_branch_an_index_and_an_atomic_are_consequences() {
    let rows = [
        ("branch", case("if (made == 1) dst[i] = 0;"), fails("record")),
        ("index", case("uint two[2] = { 5, 5 }; dst[i] = two[made];"), fails("record")),
        ("atomic", case("barrier(); atomicAdd(dst[0], made);"), fails("record")),
        ("inverse", case("dst[i] = uint(inverse(mat2(made + 2, 1, 1, 3))[1][1]);"), fails("record")),
        ("other-lane", case("dst[i] = (uvec2(1, made) + 1).x;"), passes()),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn a_record_names_its_variable_and_the_calls_that_led_to_it() {
    let case = "shader.main.glsl = '''
#version 450
layout(binding = 0) buffer Left { uint left[]; };
layout(binding = 1) buffer Right { uint right[]; };
uint both(uint i) { return left[i] + right[i]; }
uint next(uint i) { return both(i + 1); }
void main() {
    uint sum = next(0);
    sum += next(1);
    left[0] = sum;
}
'''
buffer = { left.data = [1, 2], right.data = [3, 4] }
step = [{ dispatch = [1], completes = true }]";
    let wanted = fails("record").with("/records/0/variable", "left").with("/records/1/variable", "right");
    let wanted = wanted.saying("helper.toml:6\ncalled from").saying("helper.toml:9").not_saying("helper.toml:8");
    Suite::new().judge(&[], &[("helper", case.to_owned(), wanted.saying(&format!("|{}^^^^^^^^\n", " ".repeat(38))))]);
}

#[test]
fn a_fragment_can_reach_an_unset_value_through_its_quad_or_its_own_output() {
    let drawing = |body: &str| {
        format!(
            "shader.main.stage = 'fragment'
shader.main.glsl = '''
#version 450
layout(location = 0) out vec4 colour;
void main() {{
    bool is_odd = gl_FragCoord.x > 1;
    float own;
    if (is_odd) own = gl_FragCoord.y;
    {body}
}}
'''
texture.out = {{ format = 'r32float', size = [2, 2] }}
step = [{{ draw = 'fullscreen', color = ['out'], completes = true }}]"
        )
    };
    let rows = [
        ("quad", drawing("float slope = dFdx(own * 2); colour = vec4(is_odd ? slope : 0);"), fails("record")),
        ("read-back", drawing("colour = vec4(1, 1, 1, own / 2); colour.rgb *= colour.a;"), fails("record")),
        ("not-read-back", drawing("colour = vec4(1, 1, 1, own / 2);"), passes()),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn a_slang_variable_that_is_never_set_is_unset() {
    let case = |then: &str| {
        format!(
            "shader.main.slang = '''
RWStructuredBuffer<int> dst;
[shader(\"compute\")] [numthreads(2, 1, 1)] void main(uint i: SV_GroupIndex) {{ int x; {then} }}'''
buffer.dst.data = [1, 2]
step = [{{ dispatch = [1], completes = true }}]"
        )
    };
    let unset = || fails("record").with("/records/0/kind", "uninitialized-read");
    let rows = [
        ("computed", case("dst[i] = x + 1;"), unset()),
        ("stored", case("dst[i] = x;"), unset()),
        ("branch", case("bool b; if (b) dst[i] = 0;"), unset()),
        ("dropped", case("int y = x + 1; dst[i] = dst[i] == 7 ? y : 0;"), passes()),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn an_expected_fault_is_not_charged_to_any_of_many_harmless_sites() {
    let harmless: String = (1..=40).map(|n| format!("float unused{n} = sqrt(dst[0] - {n}.0);\n")).collect();
    let case = format!(
        "shader.main.glsl = '''
#version 450
layout(local_size_x = 1) in;
layout(binding = 0) buffer Dst {{ float dst[]; }};
void main() {{
{harmless}dst[1] = log(dst[0]);
}}'''
buffer.dst.data = [-1.0, 0.0]
step = [{{ dispatch = [1], record = [{{ kind = 'undefined-argument', at = 'log(' }}] }}]"
    );
    Suite::new().judge(&[], &[("listed", case, passes())]);
}
