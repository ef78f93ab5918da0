//! `shadecheck import`, on scripts written for these tests.

#[path = "import_amber.rs"]
mod amber;
#[path = "import_slang.rs"]
mod slang;

use crate::support::{Suite, fails, passes};

const COMPUTE: &str = "#!amber
SHADER compute bump GLSL
#version 450
layout(binding = 0) buffer Counts { int counts[3]; };
layout(binding = 1) buffer Thirds { float third; };
layout(constant_id = 4) const int BY = 1;
void main() { counts[gl_WorkGroupID.x] += BY; third = 1.0 / 3.0; }
END
BUFFER counts DATA_TYPE int32 SIZE 3 SERIES_FROM 10 INC_BY 10
BUFFER third DATA_TYPE float DATA 0 END
BUFFER wanted DATA_TYPE int32 DATA 16 26 36 END
BUFFER spare DATA_TYPE int32 SIZE 3 FILL 0
PIPELINE compute work
  ATTACH bump SPECIALIZE 4 AS int32 3
  BIND BUFFER counts AS storage DESCRIPTOR_SET 0 BINDING 0
  BIND BUFFER third AS storage DESCRIPTOR_SET 0 BINDING 1
END
REPEAT 2
  RUN work 3 1 1
END
EXPECT counts IDX 4 EQ 26 36
EXPECT counts IDX 0 NE 15
EXPECT counts IDX 0 LT 17
EXPECT counts IDX 4 LE 26
EXPECT counts IDX 8 GT 35
EXPECT counts IDX 8 GE 36
EXPECT third IDX 0 TOLERANCE 1% EQ 0.332
COPY counts TO spare
EXPECT spare EQ_BUFFER wanted
EXPECT counts RMSE_BUFFER wanted TOLERANCE 0.1
";

/// Vulkan's Y points down, so the rectangle is at the top.
const GRAPHICS: &str = "#!amber
SHADER vertex corners PASSTHROUGH
SHADER fragment orange GLSL
#version 450
layout(location = 0) out vec4 colour;
void main() { colour = vec4(1, 0.2, 0, 1); }
END
BUFFER frame FORMAT B8G8R8A8_UNORM
PIPELINE graphics paint
  ATTACH corners
  ATTACH orange
  FRAMEBUFFER_SIZE 8 8
  BIND BUFFER frame AS color LOCATION 0
END
CLEAR_COLOR paint 0 0 200 255
CLEAR paint
RUN paint DRAW_RECT POS 0 0 SIZE 8 2
EXPECT frame IDX 0 0 SIZE 8 2 EQ_RGBA 255 51 0 255
EXPECT frame IDX 0 2 SIZE 8 6 EQ_RGB 0 0 200
";

const SLANG: &str = "//TEST(compute):COMPARE_COMPUTE_EX:-vk -compute -compute-dispatch 2,1,1 -output-using-type
//TEST_INPUT:ubuffer(data=[1.5 -2.0], stride=4):name=source
//TEST_INPUT:set halves = out ubuffer(data=[0 0 0], stride=4)
RWStructuredBuffer<float> source;
RWStructuredBuffer<float> halves;
[numthreads(1, 1, 1)]
void computeMain(uint3 id : SV_DispatchThreadID) { halves[id.x] = source[id.x] / 2; }
";

#[test]
fn a_script_passes_and_fails_with_any_one_expected_value_changed() {
    let changes = [
        (COMPUTE, "EQ 26 36", "EQ 26 37"),
        (COMPUTE, "NE 15", "NE 16"),
        (COMPUTE, "LT 17", "LT 16"),
        (COMPUTE, "LE 26", "LE 25"),
        (COMPUTE, "GT 35", "GT 36"),
        (COMPUTE, "GE 36", "GE 37"),
        (COMPUTE, "EQ 0.332", "EQ 0.329"),
        (COMPUTE, "DATA 16 26 36", "DATA 17 26 36"),
        (
            COMPUTE,
            "RMSE_BUFFER wanted",
            "RMSE_BUFFER wanted TOLERANCE 0.1\nRUN work 1 1 1\nEXPECT counts RMSE_BUFFER wanted",
        ),
        (GRAPHICS, "255 51 0 255", "255 52 0 255"),
        (GRAPHICS, "255 51 0 255", "255 51 0 254"),
        (GRAPHICS, "EQ_RGB 0 0 200", "EQ_RGB 200 0 0"),
        (GRAPHICS, "IDX 0 0 SIZE 8 2", "IDX 0 6 SIZE 8 2"),
    ];
    let suite = Suite::new();
    suite.write("old/compute.amber", COMPUTE).write("old/more/graphics.amber", GRAPHICS);
    suite.write("old/saved-on-windows.AMBER", format!("\u{feff}{}", COMPUTE.replace('\n', "\r\n")));
    for (number, (script, from, to)) in changes.iter().enumerate() {
        suite.write(&format!("old/{number}.amber"), script.replace(from, to));
    }
    suite.call(&["import", "old", "-o", "cases"]).exits(0).prints("16 of 16 converted");
    let ended = suite.run(&[]);
    ended.has("compute", passes()).has("more/graphics", passes()).has("saved-on-windows", passes());
    (0..changes.len()).for_each(|number| _ = ended.has(&number.to_string(), fails("mismatch")));
}

#[test]
fn a_slang_test_is_held_to_its_expected_file() {
    let rows = [
        ("typed", "type: float\n0.750000\n-1.000000\n0.000000\n", passes()),
        ("typed-wrong", "type: float\n0.750000\n-1.001000\n0.000000\n", fails("mismatch")),
        ("hexadecimal", "3F400000\nBF800000\n0\n", passes()),
        ("hexadecimal-wrong", "3F400000\nBF800000\n1\n", fails("mismatch")),
        ("short", "3F400000\n", passes()),
        ("short-wrong", "3F400001\n", fails("mismatch")),
    ];
    let suite = Suite::new();
    for (name, expected, _) in &rows {
        suite.write(&format!("old/{name}.slang"), SLANG).write(&format!("old/{name}.slang.expected.txt"), expected);
    }
    suite.call(&["import", "old", "-o", "cases"]).exits(0);
    let ended = suite.run(&[]);
    rows.into_iter().for_each(|(name, _, wanted)| _ = ended.has(name, wanted));
}

#[test]
fn what_cannot_be_carried_over_is_refused_with_its_line_and_the_rest_is_converted() {
    let suite = Suite::new();
    suite.write("old/good.amber", COMPUTE);
    suite.write("old/stage.amber", GRAPHICS.replace("fragment orange", "ray_generation orange"));
    suite.write("old/expectation.amber", COMPUTE.replace("NE 15", "NEAR 15"));
    suite.write("old/empty.slang", SLANG).write("old/empty.slang.expected.txt", "\n");
    suite.write("old/long.slang", SLANG).write("old/long.slang.expected.txt", "0\n0\n0\n0\n");
    suite.write("old/texture.slang", format!("{SLANG}//TEST_INPUT:Texture2D(size=4):name t\n"));
    suite.write("old/texture.slang.expected.txt", "0\n");
    let ended = suite.call(&["import", "old", "-o", "cases"]);
    ended.exits(1).prints("1 of 6 converted").prints("stage.amber:3:").prints("ray_generation");
    ended.prints("expectation.amber:22:").prints("NEAR").prints("texture.slang:8:").prints("Texture2D");
    ended.prints("is empty").prints("more values");
    assert_eq!(suite.run(&[]).names(), ["good"]);
}

#[test]
fn nothing_is_overwritten_unless_that_is_asked_for() {
    let suite = Suite::new();
    suite.write("old/compute.amber", COMPUTE).case("compute", "mine");
    suite.call(&["import", "old", "-o", "cases"]).exits(1).prints("--overwrite");
    assert_eq!(suite.read("cases/compute.toml"), "mine");
    assert_eq!(std::fs::read_dir(suite.path("cases")).unwrap().count(), 1);
    suite.call(&["import", "old", "-o", "cases", "--overwrite"]).exits(0);
    suite.run(&[]).has("compute", passes());
}

#[test]
fn no_name_in_a_script_leads_out_of_the_folder() {
    let suite = Suite::new();
    suite.write("old/compute.amber", COMPUTE.replace("bump", "../../../bump").replace("spare", "/spare"));
    suite.call(&["import", "old", "-o", "deep/cases"]).exits(0);
    let files = walkdir::WalkDir::new(suite.path("")).into_iter().flatten().filter(|it| it.file_type().is_file());
    assert_eq!(files.filter(|it| it.path().parent() != Some(&suite.path("deep/cases"))).count(), 1);
    suite.run(&["deep/cases"]).has("compute", passes());
}

#[cfg(unix)]
#[test]
fn a_linked_folder_is_not_written_through() {
    let suite = Suite::new();
    suite.write("old/more/compute.amber", COMPUTE).write("elsewhere/kept", "").write("cases/kept", "");
    std::os::unix::fs::symlink(suite.path("elsewhere"), suite.path("cases/more")).unwrap();
    suite.call(&["import", "old", "-o", "cases", "--overwrite"]).exits(1).prints("a link leads out");
    assert_eq!(std::fs::read_dir(suite.path("elsewhere")).unwrap().count(), 1);
}

#[test]
fn a_name_too_long_for_a_file_stops_only_its_own_script() {
    let suite = Suite::new();
    suite.write("old/a.amber", COMPUTE.replace("bump", &"long".repeat(80))).write("old/b.amber", COMPUTE);
    suite.call(&["import", "old", "-o", "cases"]).exits(1).prints("too long").prints("1 of 2 converted");
}

#[test]
fn a_feature_that_an_imported_script_needs_and_that_is_not_known() {
    let suite = Suite::new();
    let script = "#!amber
DEVICE_FEATURE shaderInt64
DEVICE_FEATURE logicOp
BUFFER b DATA_TYPE uint32 DATA 1 END
EXPECT b IDX 0 EQ 1";
    let ended = suite.write("a.amber", script).call(&["import", "a.amber", "-o", "cases"]);
    ended.exits(0).prints("a.amber:3: warning: the script needs `logicOp`");
    assert!(!ended.text.contains("shaderInt64"));
}
