//! The results file, JUnit, and the command that repeats a failure.

use crate::support::{Ended, NEEDS_DXC, NO_DXC, SEVEN_GLSL, Suite, copy, passes, seven, seven_from};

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
    suite.case("bad", format!("about = \"</failure><b>]]>&amp;\\u001b[2J\\u0000\\uffff\"\n{}", seven(8)));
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
    assert!(![&xml, &ended.exits(1).text].iter().any(|text| text.contains(['\x1b', '\0', '\u{ffff}'])));
}

#[test]
fn a_report_that_cannot_be_written_is_an_error() {
    let suite = Suite::new();
    suite.case("good", seven(7)).write("file", "");
    suite.call(&["run", "--json", "file/out.json"]).exits(2).prints("cannot write");
    #[cfg(target_os = "linux")]
    suite.call(&["run", "--junit", "/dev/full"]).exits(2).prints("No space left");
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

const HOSTILE: &str = "<script>alert(1)</script>";

fn suite_with_markup() -> Suite {
    let suite = Suite::new();
    let overrun = crate::support::copy("u32", "[1]", "completes = true").replace("dispatch = [1]", "dispatch = [2]");
    suite.case("record", overrun.replace("}'''", &format!("}} // {HOSTILE}'''")));
    suite.case("value & 'co", format!("about = '''{HOSTILE}\n::warning::forged'''\nbug = '{HOSTILE}'\n{}", seven(8)));
    let picture = "texture.t = { format = 'r8unorm', size = [1, 1], fill = 1 }\nallow_unused = true";
    suite.case("picture", format!("{picture}\nstep = [{{ idle = true, expect.t.all = 2 }}]"));
    suite
}

#[test]
fn the_page_holds_all_that_it_shows_and_users_text_stays_text() {
    let suite = suite_with_markup();
    suite.call(&["run", "--html", "page.html", "--junit", "junit.xml"]).exits(1);
    let page = suite.read("page.html");
    assert!(!page.contains("<script") && !suite.read("junit.xml").contains("<script"));
    assert!(page.contains("<td>out</td><td>8 (0x00000008)</td><td>7 (0x00000007)"), "{page}");
    assert!(page.lines().any(|line| line.contains("<mark>   4") && line.contains("&lt;script&gt;")), "{page}");
    assert_eq!((page.matches(" src=").count(), page.matches(" src=\"data:image/png;base64,iVBOR").count()), (3, 3));
}

#[test]
fn github_gets_the_failing_line_and_obeys_nothing_else() {
    let suite = suite_with_markup();
    let ended = Ended::of(suite.command(&["run"]).env("GITHUB_ACTIONS", "true").env_remove("GITHUB_WORKSPACE"));
    let token = ended.text.lines().find_map(|line| line.strip_prefix("::stop-commands::")).unwrap();
    let (fenced, after) = ended.text.split_once(&format!("\n::{token}::\n")).unwrap();
    assert!(
        fenced.contains("::warning::forged") && after.lines().all(|line| line.starts_with("::error file=")),
        "{}",
        ended.text
    );
    assert!(after.contains("file=cases/record.toml,line=4,title=record%3A record::unexpected record%0A"), "{after}");
    assert!(after.contains("file=cases/value & 'co.toml,line=6,"), "{after}");
    assert!(!suite.call(&["run"]).text.contains("::error"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_report_to_a_redirected_stream_keeps_what_was_there() {
    let suite = Suite::new();
    suite.case("good", seven(7)).write("log", "earlier\n");
    assert!(suite.limited("exec >>log", &["run", "--junit", "/dev/stdout"]).status().unwrap().success());
    assert!(["earlier", "PASS good", "<testsuites", "1 passed"].iter().all(|part| suite.read("log").contains(part)));
    for command in [&["schema"][..], &["completions", "zsh"], &["run", "--list"]] {
        assert_eq!(suite.limited("exec >/dev/full 2>&1", command).status().unwrap().code(), Some(2));
    }
}
