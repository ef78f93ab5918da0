//! `call`: any function, over rows of arguments.

use crate::support::{Suite, fails, passes};

fn case(language: &str, source: &str, rest: &str) -> String {
    format!("shader.main.{language} = '''\n{source}'''\n{rest}")
}

const MIXED: &str = "buffer.ray.data = [{ way = [1, 2, 3], hit = true }, { way = [4, 5, 6], hit = false }]
buffer.weights.data = [[1, 10], [2, 20]]
buffer.total.data = [100, 200]
buffer.idle.data = [0, 0]
step = [{ call = 'f', expect.result.equals = [true, false], expect.total.equals = [130, 320] }]";

const IN_C: &str = "struct Ray { VEC3 way; bool hit; };
bool f(const Ray ray, float weights[2], inout float total, in int idle) {
    total += ray.way.z * weights[1];
    return ray.hit;
}";

#[test]
fn structs_arrays_booleans_and_written_parameters_work_in_each_language() {
    let wgsl = "struct Ray { way: vec3f, hit: bool }
        fn f(ray: Ray, weights: array<f32, 2>, total: ptr<function, f32>, idle: i32) -> bool { *total += ray.way.z * weights[1]; return ray.hit; }";
    let [glsl, hlsl] = ["vec3", "float3"].map(|name| IN_C.replace("VEC3", name));
    let rows = [
        ("wgsl", case("wgsl", wgsl, MIXED), passes()),
        ("wesl", case("wesl", wgsl, MIXED), passes()),
        ("glsl", case("glsl", &glsl, MIXED), passes()),
        ("hlsl", case("hlsl", &hlsl, MIXED), passes()),
        (
            "hlsl-by-glslang",
            case(
                "hlsl",
                "float twice(float x) { return 2 * x; }",
                &format!("shader.main.compiler = 'glslang'\n{TWICE}"),
            ),
            passes(),
        ),
        ("slang", case("slang", &hlsl, MIXED), passes()),
    ];
    Suite::new().judge(&["--no-skips"], &rows);
}

const TWICE: &str = "buffer.x.data = [1, 2, 3]\nstep = [{ call = 'twice', expect.result.all = '= 2 * x[i]' }]";

#[test]
fn a_function_is_called_in_a_shader_that_has_its_own_entry_point() {
    let suite = Suite::new();
    let twice = "float twice(float x) { return 2.0 * x; }";
    suite.write(
        "src/twice.h",
        format!("#define HALF(x) \\\n float other(float x) {{}}\nfloat twice(float x);\n{twice}"),
    );
    let compute = "#version 450\nlayout(local_size_x = 64, local_size_y_id = 0) in;\n#include \"twice.h\"\nvoid main() { uvec3 id = gl_GlobalInvocationID; }";
    let fragment = "// Old.\n#version 330\nlayout(location = 0) in vec2 uv;\nlayout(location = 0) out vec4 colour;\n#include \"twice.h\"
        float shaded(float x) { return uv.x; }\nfloat slope(float x) { return dFdx(x); }\nvoid main() { colour = vec4(twice(uv.x)); }";
    let slang = "import twice_too;\n[shader(\"fragment\")] float4 main(float x : X) : SV_Target { return twice(x); }";
    suite.write("src/a.comp", compute).write("src/a.frag", fragment).write("src/a.slang", slang);
    suite.write("src/twice-too.slang", "[ForceInline] public float twice(float x = 1) { return 2 * x; }");
    let of = |file: &str| format!("shader.main.file = '../src/{file}'\n{TWICE}");
    let rows = [
        ("compute", of("a.comp"), passes()),
        ("fragment", of("a.frag"), passes()),
        ("slang", of("a.slang"), passes()),
        ("varying", of("a.frag").replace("twice", "shaded"), fails("invalid").saying("uses `uv`")),
        ("derivative", of("a.frag").replace("twice", "slope"), fails("invalid").saying("cannot run in a dispatch")),
        ("misspelt", of("a.comp").replace("twice", "twise"), fails("invalid").saying("did you mean `twice`")),
    ];
    suite.judge(&[], &rows);
}

#[test]
fn a_failure_shows_its_rows_arguments() {
    let wgsl = "fn twice(x: f32) -> f32 {\n    var table = array(2.0, 4.0, 7.0);\n    return table[u32(x) - 1];\n}";
    let glsl = "float twice(float x) {\n    float table[3] = { 2, 4, 7 };\n    return table[int(x) - 1];\n}";
    let faulty = TWICE.replace("2, 3]", "9, 3]");
    let fault = || {
        fails("record")
            .with("/records/0/line", 3)
            .with("/records/0/invocation/0", 1)
            .saying("row 1 is twice(x = 9.0)")
            .not_saying("called from")
    };
    let rows = [
        ("value", case("wgsl", wgsl, TWICE), fails("mismatch").saying("row 2 is twice(x = 3.0)").not_saying("row 1")),
        ("wgsl", case("wgsl", wgsl, &faulty), fault()),
        ("glsl", case("glsl", glsl, &faulty), fault()),
        ("slang", case("slang", glsl, &faulty), fault()),
    ];
    let suite = Suite::new();
    suite.judge(&[], &rows);
    suite.call(&["reduce", "cases/wgsl.toml", "-o", "small", "--budget", "2"]).exits(0).prints("instructions");
    suite.run(&["small"]).has("case", fails("record"));
}

#[test]
fn rows_and_results_follow_from_the_arguments() {
    let wgsl = "@group(0) @binding(0) var<uniform> result: f32;
        fn twice(x: f32) -> f32 { return 2 * x; }
        fn spread(y: u32) -> vec3u { return vec3(y); }
        fn seven() -> u32 { return 7; }
        fn scaled(x: f32) -> f32 { return result * x; }
        fn texel(image: texture_2d<f32>, x: f32) -> f32 { return x * textureLoad(image, vec2(0), 0).r; }";
    let of =
        |keys: &str, steps: &str| case("wgsl", wgsl, &format!("buffer.x.data = [1, 2, 3]\n{keys}\nstep = [{steps}]"));
    let several = "{ call = 'twice', expect.result.equals = [2, 4, 6] }, { call = 'spread', expect.result.equals = [[5, 5, 5]] }, { call = 'seven', expect.result.equals = [7] }";
    let overloads = "float twice(float x) { return 2 * x; }\nvec2 twice(vec2 x) { return x; }";
    let rows = [
        ("several", of("buffer.y.data = [5]", several), passes()),
        (
            "own-result",
            of("buffer.two.data = 2", "{ call = 'scaled', bind.result = 'two', expect.result.equals = [2, 4, 6] }"),
            passes(),
        ),
        ("unbound-result", of("", "{ call = 'scaled', completes = true }"), fails("invalid").saying("`bind.result`")),
        (
            "texture",
            of(
                "texture.image = { format = 'r32float', size = [1, 1], fill = 2 }",
                "{ call = 'texel', expect.result.equals = [2, 4, 6] }",
            ),
            passes(),
        ),
        (
            "uneven",
            of("buffer.result.len = 2", "{ call = 'twice', completes = true }"),
            fails("invalid").saying("has 2 rows, and `x` has 3"),
        ),
        (
            "too-many",
            case("wgsl", wgsl, &TWICE.replace("data = [1, 2, 3]", "len = 65536")),
            fails("invalid").saying("limit of 65535"),
        ),
        (
            "unset",
            case("wgsl", wgsl, &TWICE.replace("data = [1, 2, 3]", "len = 3")),
            fails("invalid").saying("has no values"),
        ),
        (
            "chosen",
            case(
                "glsl",
                "#define N 2\n#if N < 2\nint twice(int n) { return n; }\n#elif !defined(X)\nfloat twice(float x\n#ifdef Y\n, float y\n#endif\n) { return 2 * x; }\n#endif",
                TWICE,
            ),
            passes(),
        ),
        ("odd-halves", case("slang", "half twice(half x) { return 2 * x; }", TWICE), passes()),
        ("ambiguous", case("glsl", overloads, TWICE), fails("invalid").saying("`twice(float)`, `twice(vec2)`")),
        ("picked", case("glsl", overloads, &TWICE.replace("twice", "twice(float)")), passes()),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn a_drafted_call_runs_once_it_is_blessed() {
    let suite = Suite::new();
    suite.write("a.glsl", IN_C.replace("VEC3", "vec3")).write("a.wgsl", "fn f(x: vec2f) -> f32 { return x.y; }");
    suite.call(&["new", "none", "a.wgsl"]).exits(2).prints("--call");
    for (name, file) in [("glsl", "a.glsl"), ("wgsl", "a.wgsl")] {
        suite.call(&["new", name, file, "--call", "f"]).exits(0);
    }
    suite.run(&["--bless"]).exits(0).prints("2 passed");
    assert!(
        suite.read("expected/glsl.1.total.txt").contains("0.0")
            && suite.read("expected/wgsl.1.result.txt").contains("0.0")
    );
}

#[test]
fn a_name_may_have_a_combining_mark() {
    let case = "shader.main.wgsl = 'fn नमस्ते(x: u32) -> u32 { return x + 1u; }'
buffer.x.data = [1]
step = [{ call = 'नमस्ते', expect.result.equals = [2] }]";
    Suite::new().case("greeting", case).run(&[]).exits(0);
}
