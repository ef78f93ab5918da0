//! `bisect` and `bisect-step` on any one driver. A compiler that reads the manifest's name stands
//! in for the differences between drivers; `real_bugs` has real ones.

use crate::support::{SEVEN_GLSL, Suite, copy, manifest, seven_from};

const COMPILER: &str = r#"value=7
case $(basename "$VK_DRIVER_FILES") in
  bad*) value=8 ;;
  rare*) echo >> rounds; [ "$(wc -l < rounds)" = 3 ] && value=8 ;;
  killed*) [ -e seen ] || { : > seen; kill -s KILL $PPID; } ;;
  crash*) kill -s SEGV $$ ;;
esac
exec glslangValidator -V -DVALUE=$value "$1" -o "$2""#;

fn suite() -> Suite {
    let suite = Suite::new();
    suite.copy_the_driver(&[
        "good1.json",
        "good2.json",
        "bad1.json",
        "bad2.json",
        "rare.json",
        "crash.json",
        "killed.json",
    ]);
    suite.write("broken.json", manifest("/absent/libvulkan.so"));
    suite.settings("compilers.by-driver = [['./compile', '{input}', '{output}']]").script("compile", COMPILER);
    suite.write("cases/value.comp", SEVEN_GLSL.replace("= 7", "= VALUE"));
    let known = "[[known_failure]]\nsymptom = 'mismatch'\nflaky = true\n";
    suite.case("case", seven_from("file = 'value.comp', compiler = 'by-driver'") + known);
    suite
}

#[test]
fn bisect_names_the_first_driver_that_changed() {
    let suite = suite();
    let bisect = |rest: &str| suite.call_line(&format!("bisect cases/case.toml --driver {rest}"));
    let ended = bisect("broken.json good1.json good2.json broken.json bad1.json bad2.json");
    ended
        .finds("bad1.json")
        .prints("broke after good2.json")
        .prints("already be in broken.json")
        .prints(".so")
        .prints("/absent/libvulkan.so")
        .prints("same library");
    bisect("bad1.json good1.json").exits(0).prints("was fixed after bad1.json");
    bisect("good1.json bad1.json good2.json").exits(1).prints("both ends are good");
    bisect("good1.json rare.json").exits(1).prints("--repeat");
    bisect("good1.json rare.json --repeat 3").exits(0).prints("first changed: rare.json");
    bisect("good1.json bad1.json crash.json --symptom crash")
        .exits(0)
        .prints("cannot tell: bad1.json")
        .prints("first changed: crash.json");
    bisect("good1.json broken.json").exits(2);
    bisect("broken.json good1.json good2.json").exits(2).prints("but broken.json could not");
    bisect("good1.json mistyped.json bad1.json").exits(2).prints("no driver manifest at mistyped.json");
}

#[test]
fn a_fault_in_the_shader_is_said_first() {
    let suite = suite();
    suite.case("faulty", copy("u32", "[1]", "completes = true").replace("dispatch = [1]", "dispatch = [2]"));
    let ended = suite.call(&["bisect", "cases/faulty.toml", "--driver", "broken.json", "good1.json", "good2.json"]);
    assert!(ended.text.starts_with("the shader itself is at fault"), "{}", ended.text);
    ended.prints("out-of-bounds at cases/faulty.toml:4");
}

#[test]
fn bisect_step_has_the_exit_codes_that_git_expects() {
    let suite = suite();
    suite.case("invalid", "shadr = 1").case("uncompilable", seven_from("wgsl = 'fn'"));
    let rows: [(&[&str], i32); 13] = [
        (&["cases/case.toml", "--driver", "killed.json"], 0),
        (&["cases/case.toml", "--driver", "good1.json"], 0),
        (&["cases/case.toml", "--driver", "bad1.json"], 1),
        (&["cases/case.toml", "--driver", "bad1.json", "--find-fix"], 0),
        (&["cases/case.toml", "--driver", "bad-built.json", "--build", "cp good1.json bad-built.json && true"], 1),
        (&["cases/case.toml", "--driver", "good1.json", "--build", "exit 1"], 125),
        (&["cases/case.toml", "--driver", "broken.json"], 125),
        (&["cases/case.toml", "--driver", "never-built.json"], 125),
        (&["cases/case.toml", "--driver", "bad1.json", "--symptom", "crash"], 125),
        (&["cases/uncompilable.toml", "--driver", "good1.json"], 125),
        (&["cases/invalid.toml", "--driver", "good1.json"], 128),
        (&["cases/absent.toml", "--driver", "good1.json"], 128),
        (&["cases/case.toml", "--drivr", "good1.json"], 128),
    ];
    rows.iter().for_each(|(arguments, code)| _ = suite.call(&[&["bisect-step"], *arguments].concat()).exits(*code));
}
