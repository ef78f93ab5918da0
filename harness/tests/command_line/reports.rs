//! The results file, JUnit, and the command that repeats a failure.

use crate::support::{NEEDS_DXC, NO_DXC, SEVEN_GLSL, Suite, copy, passes, seven, seven_from};

#[test]
fn the_results_name_the_adapter_and_the_tools_that_were_used() {
    let suite = Suite::new();
    suite.write("cases/seven.comp", SEVEN_GLSL);
    let ended = suite.judge(&[], &[("glsl", seven_from("file = 'seven.comp'"), passes())]);
    let (results, test) = (&ended.results, ended.test("glsl"));
    assert_eq!(results["format"], 1);
    assert!(test["seconds"].is_number());
    let texts = ["name", "backend", "driver"].map(|key| &test["adapter"][key]);
    let versions = ["shadecheck", "glslang", "spirv-val"].map(|tool| &results["tools"][tool]);
    assert!(texts.iter().chain(&versions).all(|it| it.as_str().is_some_and(|it| !it.is_empty())), "{results}");
    assert!(results["tools"]["slangc"].is_null());
}

#[test]
fn junit_counts_each_status_and_keeps_text_as_text() {
    let suite = Suite::new();
    suite.settings(NO_DXC).case("this & that", seven(7)).case("skipped", NEEDS_DXC);
    suite.case("bad", format!("about = \"</failure><b>]]>&amp;\\u001b[2J\\u0000\"\n{}", seven(8)));
    let ended = suite.call(&["run", "--junit", "new/out.xml"]);
    let xml = suite.read("new/out.xml");
    for (part, count) in
        [("<testcase ", 3), ("<failure ", 1), ("</failure>", 1), ("<skipped", 1), ("<b>", 0), ("]]>", 0)]
    {
        assert_eq!(xml.matches(part).count(), count, "{part} in {xml}");
    }
    for part in ["name=\"this &amp; that\"", "&lt;b&gt;", "&amp;amp;", "type=\"mismatch\"", "failures=\"1\""] {
        assert!(xml.contains(part), "{part} is not in {xml}");
    }
    assert!(![&xml, &ended.exits(1).text].iter().any(|text| text.contains(['\x1b', '\0'])));
}

#[test]
fn a_report_that_cannot_be_written_is_an_error() {
    let suite = Suite::new();
    suite.case("good", seven(7)).write("file", "");
    suite.call(&["run", "--json", "file/out.json"]).exits(2).prints("cannot write");
}

#[test]
fn the_printed_command_repeats_the_failure_and_nothing_else() {
    let suite = Suite::new();
    let about = "about = 'seven is not eight'\nbug = 'https://example.com/bugs/1'\n";
    suite.case("it's $odd", format!("{about}{}", seven(8))).case("good", seven(7));
    suite.case("varied", format!("variant.a = {{}}\nvariant.b = {{}}\n{}", seven(8)));
    suite.write("loose/deep/golden.toml", copy("u32", "[1]", "expect.dst.golden = true"));
    let first = suite.run(&["cases", "loose", "--checks", "none", "--repeat", "2"]);
    first.prints("seven is not eight").prints("https://example.com/bugs/1");
    for name in ["it's $odd", "varied::b", "deep/golden"] {
        let rerun = first.test(name)["rerun"].as_str().unwrap();
        first.prints(rerun);
        let words = shlex::split(rerun).unwrap();
        assert_eq!(words[0], "shadecheck");
        let again = suite.with_results(suite.command(&[]).args(&words[1..]));
        assert_eq!(again.exits(1).names(), [name]);
        for field in ["symptom", "run", "message", "unchecked"] {
            assert_eq!(again.test(name)[field], first.test(name)[field], "{field} of {name}");
        }
    }
}
