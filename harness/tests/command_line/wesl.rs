//! WESL: packages, features, and the way back to the user's files.

use crate::support::{Suite, fails, passes};

const BINDINGS: &str =
    "struct Out { value: u32 }\n@group(0) @binding(0) var<storage, read_write> out: Out;\noverride offset = 0u;";
const PICK: &str = "import package::bindings::offset;
@if(FAST) {
    fn pick(n: u32) -> u32 { return 7; }
} @else {
    fn pick(n: u32) -> u32 {
        var table = array(0x7u, 1u);
        @if(BROKEN) { let index = absent; } @else { let index = n; }
        @if(NEVER) return table[index];
        return package::bindings::offset + table[index];
    }
}";

fn suite() -> Suite {
    let suite = Suite::new();
    suite.write("engine/bindings.wesl", BINDINGS).write("engine/util/pick.wesl", PICK);
    suite.write("extra/store.wgsl", "import engine::bindings::{out, Out};\nfn store(value: Out) { out = value; }");
    suite
}

fn case(value: &str, keys: &str, step: &str) -> String {
    format!(
        "shader.main.wesl = '''
import engine::util::pick::pick;
import extra::store::store;
@compute @workgroup_size(1) fn main(@builtin(num_workgroups) n: vec3u) {{ store(engine::bindings::Out({value})); }}'''
shader.main.packages = {{ engine = '../engine', extra = '../extra' }}
{keys}
buffer.out = {{}}
step = [{{ dispatch = [1], {step} expect.out.equals = 7 }}]"
    )
}

#[test]
fn packages_are_linked_and_their_variables_keep_their_names() {
    let rows = [
        ("plain", case("pick(0)", "", ""), passes()),
        ("feature", case("pick(5)", "shader.main.defines.FAST = true", ""), passes()),
        ("override", case("pick(1)", "shader.main.defines.FAST = false", "constants.offset = 6,"), passes()),
        (
            "immediate",
            case("seven", "", "push = 7,").replace("@compute", "var <immediate> seven: u32; @compute"),
            passes(),
        ),
        ("constant", case("constants::SEVEN", "shader.main.defines.SEVEN = 7", ""), passes()),
    ];
    suite().judge(&[], &rows);
}

#[test]
fn records_and_errors_are_at_the_users_lines() {
    let rows = [
        ("record", case("pick(n.x + 1)", "", ""), fails("record").saying("pick.wesl:9:44").saying("record.toml:4")),
        ("error", case("pick(0)", "shader.main.defines.BROKEN = true", ""), fails("compile").saying("pick.wesl:7:35")),
        ("syntax", case("1 +", "", ""), fails("compile").saying("syntax.toml:4:")),
        ("package", case("other::a::b", "", ""), fails("compile").saying("`packages.other`").saying("package.toml:4:")),
        ("module", case("engine::absent::b", "", ""), fails("compile").saying("absent.wesl").saying("module.toml:4:")),
        ("item", case("constants::SEVEN", "", ""), fails("compile").saying("`defines.SEVEN`").saying("item.toml:4:")),
    ];
    suite().judge(&[], &rows);
}

#[test]
fn a_function_is_called_in_its_file_or_through_an_import() {
    let call = |shader: &str| {
        format!(
            "shader.main = {{ {shader} }}\nbuffer.n.data = [0, 1]\nstep = [{{ call = 'pick', expect.result.equals = [7, 1] }}]"
        )
    };
    let rows = [
        ("own", call("file = '../engine/util/pick.wesl', packages.package = '../engine'"), passes()),
        ("imported", call("wesl = 'import engine::util::pick::pick;', packages.engine = '../engine'"), passes()),
        ("absent", call("wesl = 'fn other() {}'"), fails("invalid").saying("no function `pick`")),
    ];
    suite().judge(&[], &rows);
}

#[test]
fn a_name_that_is_re_exported_in_a_circle_is_a_compile_error() {
    let suite = Suite::new();
    suite.write("cases/a.wesl", "@publish import package::b::seven;\n@publish import super::b::{eight as other};");
    let shader = "import package::a::seven; @group(0) @binding(0) var<storage, read_write> out: u32; \
                  @compute @workgroup_size(1) fn main() { out = seven; }";
    let case = format!(
        "shader.main.wesl = '{shader}'\nbuffer.out = {{}}\nstep = [{{ dispatch = [1], expect.out.equals = 7 }}]"
    );
    suite.write("cases/b.wesl", "@publish import package::a::seven;");
    suite.judge(&[], &[("circle", case.clone(), fails("compile").saying("in a circle").saying("b.wesl:1"))]);
    suite.write("cases/b.wesl", "@publish import package::a::other;\nconst seven = 7u;\nconst eight = 8u;");
    suite.judge(&[], &[("circle", case, passes())]);
}

#[test]
fn a_large_module_keeps_what_a_later_one_imports() {
    let functions: String = (0..600).map(|number| format!("fn f{number}() -> u32 {{ return {number}; }}\n")).collect();
    let main = "import package::large::f3; import package::small::four;
@group(0) @binding(0) var<storage, read_write> out: u32;
@compute @workgroup_size(1) fn main() { out = f3() + four(); }";
    let suite = Suite::new();
    suite.write("cases/large.wesl", functions).write("cases/main.wesl", main);
    suite.write("cases/small.wesl", "import package::large::f4; fn four() -> u32 { return f4(); }");
    let case = "shader.main.file = 'main.wesl'\nbuffer.out = {}\nstep = [{ dispatch = [1], expect.out.equals = 7 }]";
    suite.judge(&[], &[("seven", case.to_owned(), passes())]);
}
