//! Mistakes in scenes, mesh draws, indirect draws and compressed textures, and what the other commands make of them.

use std::sync::LazyLock;

use crate::support::{Row, SEVEN_WGSL, Suite, Wanted, fails, passes, seven, status};

const RAYS: &str = include_str!("../../../cases/rays/instances-wgsl.toml");
const WRITTEN: &str = include_str!("../../../cases/rays/written-geometry.toml");
const FAULTY_RAYS: &str = include_str!("../../../cases/rays/faulty-wgsl.toml");
pub const TASK: &str = include_str!("../../../cases/meshes/task-wgsl.toml");
const GLSL_TASK: &str = include_str!("../../../cases/meshes/task-glsl.toml");
const FAULTY_TASK: &str = include_str!("../../../cases/meshes/faults-wgsl.toml");
const INDIRECT: &str = include_str!("../../../cases/draws/indirect-wgsl.toml");
const INDEXED: &str = include_str!("../../../cases/draws/indirect-indexed-glsl.toml");
const MIXED: &str = include_str!("../../../cases/draws/mixed-rows-wgsl.toml");
const COMPRESSED: &str = include_str!("../../../cases/textures/compressed-wgsl.toml");

#[track_caller]
pub fn edited(case: &str, from: &str, to: &str) -> String {
    assert!(case.contains(from), "{from}");
    case.replacen(from, to, 1)
}

#[track_caller]
fn invalid(name: &'static str, case: &str, [from, to]: [&str; 2], cause: &str) -> Row {
    (name, edited(case, from, to), fails("invalid").before_any_run().saying(&format!("{name}.toml:")).saying(cause))
}

#[test]
fn a_mistake_is_placed_and_explained_on_any_adapter() {
    let suite = Suite::new();
    suite.write("cases/red-green.bc1", [0; 16]).write("cases/blue.bc1", [0; 8]);
    let rows = [
        invalid("corner", RAYS, ["[0, 2, 3]", "[0, 2, 4]"], "index 4 leads past the last of 4 vertices"),
        invalid("no-index", RAYS, [", index = [[0, 1, 2], [0, 2, 3]]", ""], "takes 3 corners, and there are 4"),
        invalid("infinite", RAYS, ["[1, 1, 2]", "[1, inf, 2]"], "must be finite"),
        invalid("flat", RAYS, ["[0, 0, 2, 1]", "[0, 0, 0, 1]"], "have an inverse"),
        invalid("wide-id", RAYS, ["id = 7", "id = 16777216"], "16777215"),
        invalid("geometry", RAYS, ["\"quad\", id = 7", "\"quat\""], "did you mean `quad`"),
        invalid("scene", RAYS, ["scene.world", "scene.wolrd"], "has no variable `wolrd`"),
        invalid(
            "box",
            RAYS,
            ["buffer.hits", "geometry.box.boxes = [[[1, 1, 1], [2, 0, 2]]]\nbuffer.hits"],
            "inside out",
        ),
        invalid(
            "idle",
            RAYS,
            ["buffer.hits", "geometry.box.boxes = [[[1, 1, 1], [2, 2, 2]]]\nbuffer.hits"],
            "no scene has",
        ),
        invalid(
            "no-task",
            TASK,
            ["color =", "task = false\ncolor ="],
            "reads a payload, but the step has no task stage",
        ),
        invalid("vertex", TASK, ["color =", "vertex = 'build'\ncolor ="], "has no vertex stage"),
        invalid("topology", TASK, ["color =", "draw.topology = 'line-list'\ncolor ="], "together"),
        invalid("colour", TASK, ["color =", "fragment = false\ncolor ="], "has no `color`"),
        invalid("by-vertex", GLSL_TASK, ["perprimitiveEXT out", "out"], "by vertex, and not by primitive"),
        invalid("both", INDIRECT, ["offset = 4", "vertices = 3"], "together"),
        invalid("offset", INDIRECT, ["offset = 4", "offset = 8"], "reads 16 bytes"),
        invalid("row", MIXED, ["-3, 4], [0.5", "-3], [0.5"], "expected 8"),
        invalid("type", MIXED, ["0, 255, 0, 0, 0, -3", "0, 256, 0, 0, 0, -3"], "does not fit in u8"),
        invalid("stride", MIXED, ["offset = 8", "offset = 8, stride = 20"], "rows of one size"),
        invalid("overlap", MIXED, [", offset = 8", ""], "overlap"),
        invalid("blocks", COMPRESSED, ["[8, 4]", "[6, 4]"], "whole number of blocks"),
        invalid("bytes", COMPRESSED, ["[8, 4]", "[8, 8]"], "it has 16 bytes, where 32 are needed"),
        invalid("level", COMPRESSED, [", mip.2.file = \"blue.bc1\"", ""], "needs a `file` of raw blocks"),
        invalid(
            "compared",
            COMPRESSED,
            ["expect.texels", "expect.picture.all = 0\nexpect.texels"],
            "cannot be compared",
        ),
    ];
    suite.judge(&[], &rows).exits(1);
}

#[test]
fn arguments_that_reach_past_a_buffer_are_never_drawn() {
    let mismatch =
        |cause| fails("mismatch").saying("`arguments` asks for").saying(cause).saying("indirect = \"arguments\"");
    let unwritten = edited(
        &edited(INDIRECT, "arguments.fill = 0", "arguments = {}"),
        "arguments = array(99, 2, 1, 1, 0)",
        "arguments[1] = 2",
    );
    let from_the_first = INDEXED.replace("-1, 2]", "-1, 0]");
    let rows = [
        ("vertices", edited(INDIRECT, "99, 2, 1, 1, 0", "99, 4, 1, 1, 0"), mismatch("vertex 4 ends at byte 20")),
        ("wraps", edited(INDIRECT, "99, 2, 1, 1, 0", "99, 2, 1, 4294967295, 0"), mismatch("more than a word holds")),
        ("unwritten", unwritten, mismatch("never written")),
        ("indices", edited(&from_the_first, "data = [2, 1,", "data = [3, 1,"), mismatch("only 3 indices")),
        (
            "index",
            edited(&from_the_first, "[99, 1, 4]", "[99, 1, 5]"),
            fails("invalid")
                .saying("leads to no vertex")
                .saying("[2]` is 5, and the base vertex is -1")
                .saying("index.toml:"),
        ),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn a_stage_that_no_draw_runs_is_refused_unless_something_is_asserted_of_it() {
    let suite = Suite::new();
    suite.write("cases/widen.geom", "").write("cases/terrain.mesh.wgsl", SEVEN_WGSL);
    let unused = || fails("invalid").saying("no step runs this shader");
    let with = |keys: &str| format!("{keys}\n{}", seven(7));
    let rows = [
        ("file", with("shader.other.file = 'widen.geom'"), unused()),
        ("key", with("shader.other = { glsl = 'x', stage = 'tessellation-control' }"), unused()),
        ("asserted", "shader.main = { glsl = 'x', stage = 'geometry', rejected = 'x' }".to_owned(), passes()),
        ("only-a-name", seven(7).replace(SEVEN_WGSL, "terrain.mesh.wgsl").replace(".wgsl =", ".file ="), passes()),
    ];
    suite.judge(&[], &rows);
}

/// Older drivers have neither feature, and have to say so. It is asked once, since a driver may take seconds over its first scene.
pub static HAS_BOTH: LazyLock<bool> = LazyLock::new(|| {
    let ended = Suite::new().case("rays", RAYS).case("task", TASK).run(&[]);
    let has = |name, feature: &str| {
        let is_skipped = ended.test(name)["status"] == "skip";
        ended.has(
            name,
            if is_skipped { status("skip").saying(&format!("the adapter lacks `{feature}`")) } else { passes() },
        );
        !is_skipped
    };
    has("rays", "ray-queries") & has("task", "mesh-shaders")
});

pub fn where_it_runs(wanted: Wanted) -> Wanted {
    if *HAS_BOTH { wanted } else { status("skip") }
}

#[test]
fn an_adapter_runs_them_or_names_what_it_lacks() {
    let suite = Suite::new();
    if *HAS_BOTH {
        let wanted = fails("invalid")
            .at("checked", 1)
            .saying("the geometry `triangle` cannot be built: the index 3")
            .saying("written.toml:");
        let nan =
            ("nan", edited(WRITTEN, "[3, -1, 2]", "[3, nan, 2]"), fails("invalid").saying("vertex 1 is not finite"));
        suite.judge(&[], &[("written", edited(WRITTEN, "[2, 1, 0]", "[2, 1, 3]"), wanted), nan]);
    }
    let ended = Suite::new().case("rays", RAYS).case("task", TASK).run(&["--backend", "gl"]);
    ended.has("rays", status("skip").saying("`ray-queries`")).has("task", status("skip").saying("`mesh-shaders`"));
}

/// Only the checked run is made, since the plain one would launch them.
#[test]
fn a_launch_past_the_limit_is_a_record_and_no_hang() {
    let suite = Suite::new();
    let wanted =
        |can_run| if can_run { fails("record").with("/records/0/variable", "workgroups") } else { status("skip") };
    let can_run = *HAS_BOTH;
    let launch = include_str!("../../../cases/meshes/faulty-launch-glsl.toml").split("push = ").next().unwrap();
    let launching = |counts| format!("{launch}push = {{ counts = {counts}, launchers = 2 }}\ncompletes = true");
    suite.judge(
        &[],
        &[
            ("side", launching("[4294967295, 1, 1]"), wanted(can_run)),
            ("product", launching("[32768, 32768, 4]"), wanted(can_run)),
        ],
    );
}

#[test]
fn a_driver_that_has_switched_an_experimental_feature_off_still_opens() {
    let suite = Suite::new();
    let mut command = suite.case("seven", seven(7)).command(&["run"]);
    suite.with_results(command.env("LP_NATIVE_VECTOR_WIDTH", "128")).has("seven", passes());
}

fn shader_of(case: &str) -> &str {
    case.split("'''").nth(1).unwrap()
}

#[test]
fn new_drafts_a_scene_and_a_mesh_draw() {
    let suite = Suite::new();
    let can_run = *HAS_BOTH;
    for (name, case, key) in [("traced", RAYS, "scene.world"), ("meshes", TASK, "mesh = [1]")] {
        suite.write("shader.wgsl", shader_of(case)).call(&["new", name, "shader.wgsl"]).exits(0);
        assert!(suite.read(&format!("cases/{name}.toml")).contains(key), "{name}");
        suite.run(&["--bless", "--filter", name]).has(name, if can_run { passes() } else { status("skip") });
        std::fs::remove_file(suite.path(&format!("cases/{name}.toml"))).unwrap();
    }
}

#[test]
fn instrument_takes_the_stage_that_slang_marks() {
    let suite = Suite::new();
    suite.write("all.slang", shader_of(include_str!("../../../cases/meshes/task-slang.toml")));
    suite.call(&["instrument", "all.slang", "--entry", "build", "-o", "out.spv"]).exits(0).prints("records go to");
}

#[test]
fn reduce_and_the_page_take_them() {
    let suite = Suite::new();
    let can_run = *HAS_BOTH;
    let crowded =
        edited(FAULTY_RAYS, "[{ geometry = \"triangle\" }]", "[{ geometry = 'triangle' }, { geometry = 'triangle' }]");
    let rays = crowded.split("[[step.record]]").next().unwrap().to_owned();
    let task = format!("checks = ['out-of-bounds']\n{}completes = true", FAULTY_TASK.split("record =").next().unwrap());
    for (name, case, kind) in [("rays", rays, "undefined-argument"), ("task", task, "out-of-bounds")] {
        let ended =
            suite.case(name, case).call(&["reduce", &format!("cases/{name}.toml"), "-o", name, "--budget", "5"]);
        ended.exits(if can_run { 0 } else { 2 });
        if can_run {
            suite.run(&[name]).has("case", fails("record").with("/records/0/kind", kind));
        }
    }
    suite.run(&["--html", "page.html"]);
    let page = suite.read("page.html");
    let wanted = if can_run {
        ["rayQueryInitialize, step 1", "task invocation [2, 0, 0]"]
    } else {
        ["ray-queries", "mesh-shaders"]
    };
    assert!(wanted.iter().all(|text| page.contains(text)), "{page}");
}
