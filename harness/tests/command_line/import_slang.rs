//! The corners of slang-test's comments, on shaders written for these tests.

use crate::support::{Suite, fails, passes, status};

const RUN: &str = "//TEST:COMPARE_COMPUTE:-vk";
const OUT: &str = "//TEST_INPUT:ubuffer(data=[0], stride=4):out,name=result\nRWStructuredBuffer<int> result;";
const MAIN: &str = "[numthreads(1, 1, 1)] void computeMain";

fn write(suite: &Suite, name: &str, shader: &str, expected: &str) {
    suite.write(&format!("old/{name}.slang"), shader).write(&format!("old/{name}.slang.expected.txt"), expected);
}

#[test]
fn inputs_reach_their_variables() {
    let rows = [
        (
            "parameter",
            format!(
                "//TEST_INPUT:ubuffer(data=[- 2 1.5e+1 0x10], stride=4):out,name=own
                {MAIN}(\nuniform RWStructuredBuffer<int> own) {{ own[0] += 3; }}"
            ),
            "1\n41700000\n10",
        ),
        (
            "counter",
            format!(
                "//TEST_INPUT:ubuffer(count=2, stride=4, counter=1):out,name=list
                AppendStructuredBuffer<int> list; {MAIN}() {{ list.Append(5); }}"
            ),
            "0\n5",
        ),
        (
            "object",
            format!(
                "//TEST_INPUT:set pair = new Pair{{ from: ubuffer(data=[4]), to: out ubuffer(data=[0]) }}
                struct Pair {{ StructuredBuffer<int> from; RWStructuredBuffer<int> to; }};
                ParameterBlock<Pair> pair; {MAIN}() {{ pair.to[0] = pair.from[0]; }}"
            ),
            "4",
        ),
        (
            "array",
            format!(
                "//TEST_INPUT:set each = [ubuffer(data=[6]), out ubuffer(data=[0])]
                RWStructuredBuffer<int> each[2]; {MAIN}() {{ each[1][0] = each[0][0]; }}"
            ),
            "6",
        ),
        (
            "narrow-stride",
            format!(
                "//TEST_INPUT:ubuffer(count=4, stride=2):out,name=first
                //TEST_INPUT:ubuffer(data=[9]):name=unseen // this is not out
                {OUT} RWStructuredBuffer<int> first; {MAIN}() {{ first[1] = 1; result[0] = 2; }}"
            ),
            "0\n1\n2",
        ),
        (
            "conformance",
            format!(
                "//TEST_INPUT:type_conformance Three:INumber = 8
                {OUT} [anyValueSize(4)] interface INumber {{ int get(); }}
                struct Three : INumber {{ int get() {{ return 3; }} }}
                {MAIN}() {{ result[0] = createDynamicObject<INumber, int>(8 + result[0], 0).get(); }}"
            ),
            "3",
        ),
        (
            "specialized",
            format!(
                "//TEST_INPUT:type Three
                {OUT} interface INumber {{ static int get(); }}
                struct Three : INumber {{ static int get() {{ return 3; }} }}
                {MAIN}<T : INumber>() {{ result[0] = T.get(); }}"
            ),
            "3",
        ),
        ("booleans", format!("{OUT} {MAIN}() {{ result[0] = 1; }}"), "type: bool\n1"),
    ];
    let suite = Suite::new();
    rows.iter().for_each(|(name, shader, expected)| write(&suite, name, &format!("{RUN}\n{shader}"), expected));
    suite.call(&["import", "old", "-o", "cases"]).exits(0);
    let ended = suite.run(&[]);
    for (name, ..) in rows {
        match (name, ended.test(name)["status"] == "skip") {
            ("array", true) => ended.has(name, status("skip").saying("the adapter lacks").saying("descriptor-arrays")),
            _ => ended.has(name, passes()),
        };
    }
}

#[test]
fn each_line_for_vulkan_is_held_to_its_own_expected_file() {
    let options = "-skip-spirv-validation -Xdxc -Od -profile cs_6_2 -capability spirv_1_3,spirv_1_4";
    let shader = format!(
        "{RUN} -xslang -DN=1 {options}\n//DISABLE_TEST:COMPARE_COMPUTE:-cpu\n{RUN} -xslang -DN=2
        {OUT} {MAIN}() {{ result[0] += N; }}"
    );
    let suite = Suite::new();
    for (name, second) in [("right", "2"), ("wrong", "3")] {
        write(&suite, name, &shader, "1");
        suite.write(&format!("old/{name}.slang.2.expected.txt"), second);
    }
    write(&suite, "variants", &shader, "1");
    suite.call(&["import", "old", "-o", "cases"]).exits(0);
    let ended = suite.run(&[]);
    ended.has("right", passes()).has("wrong", fails("mismatch"));
    ended.has("variants::line-1", passes()).has("variants::line-3", fails("mismatch"));
}

#[test]
fn floats_may_be_as_far_off_as_slang_test_allows() {
    let rows = [
        ("near", "1.00018", "1.000000", passes()),
        ("far", "1.00021", "1.000000", fails("mismatch")),
        ("rounds-away", "0.0040006", "0.004000", fails("mismatch")),
    ];
    let suite = Suite::new();
    for (name, actual, expected, _) in &rows {
        let shader = format!("{RUN}\n{OUT} {MAIN}() {{ result[0] = asint({actual}); }}");
        write(&suite, name, &shader, &format!("type: float\n{expected}"));
    }
    suite.call(&["import", "old", "-o", "cases"]).exits(0);
    let ended = suite.run(&[]);
    rows.into_iter().for_each(|(name, _, _, wanted)| _ = ended.has(name, wanted));
}

#[test]
fn a_test_that_is_malformed_or_asks_for_too_much_is_refused() {
    let rows = [
        (format!("{RUN} -gcompute"), "-gcompute"),
        (format!("{RUN} -compute-dispatch 0,1,1"), "three positive"),
        (format!("{RUN}\n//TEST_IGNORE_FILE"), "turns this test off"),
        (format!("{RUN}\n//TEST_INPUT:ubuffer(count=4000000, stride=4000):name=a"), "16 MiB"),
        (format!("{RUN}\n//TEST_INPUT:ubuffer(data=[4294967296]):name=a"), "4294967296"),
        (format!("{RUN}\n//TEST_INPUT:ubuffer(data=[1 2"), "the value"),
        (format!("{RUN}\n//TEST_INPUT:set a = {}", "[".repeat(100_000)), "too deeply"),
        (format!("{RUN}\n//TEST_INPUT:set a = {{ 1, 2 }}"), "by position"),
    ];
    for (comments, reason) in rows {
        let suite = Suite::new();
        write(&suite, "bad", &format!("{comments}\n{OUT}"), "0");
        suite.call(&["import", "old", "-o", "cases"]).exits(1).prints(reason);
    }
}

#[test]
fn a_test_that_is_imported_where_it_stands_is_left_as_it_is() {
    let suite = Suite::new();
    let shader = format!("{RUN}\n{OUT}\n{MAIN}() {{ result[0] = 1; }}\n").replace('\n', "\r\n");
    write(&suite, "own", &shader, "1");
    suite.call(&["import", "old", "-o", "old", "--overwrite"]).exits(0);
    assert_eq!(suite.read("old/own.slang"), shader);
    suite.run(&["old"]).has("own", passes());
}

#[test]
fn a_buffer_with_a_format_is_a_texel_buffer() {
    let suite = Suite::new();
    let input = "//TEST_INPUT:ubuffer(format=RGBA8Uint, data=[0x04030201]):name=bytes\nBuffer<uint4> bytes;";
    write(&suite, "texels", &format!("{RUN}\n{input}\n{OUT}\n{MAIN}() {{ result[0] = bytes[0].z; }}"), "3");
    suite.call(&["import", "old", "-o", "cases"]).exits(0);
    suite.run(&[]).has("texels", passes());
}
