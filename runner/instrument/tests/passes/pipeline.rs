//! When passes change a module, and what their observer sees.

use shadecheck_instrument::{Access, Error, Options, instrument, instrument_observed};

use crate::support::{BUSY, STORE, Shader, options, validate};

#[track_caller]
fn assert_comes_back_word_for_word(words: &[u32], options: &Options) {
    let output = instrument(words, options).unwrap();
    assert_eq!(output.words, words);
    assert_eq!((output.table.sites.len(), output.table.record_buffer), (0, None));
}

#[test]
fn a_module_with_no_unknown_index_comes_back_word_for_word() {
    let body = "%slot = OpAccessChain %to_private %table %uint_1\nOpCopyMemory %slot %spare";
    for minor in [0, 3, 4, 6] {
        let interface = if minor < 4 { "" } else { "%table %spare" };
        let shader = Shader { minor, interface, body, functions: "", ..BUSY };
        assert_comes_back_word_for_word(&shader.words(), &options());
    }
}

#[test]
fn a_module_comes_back_word_for_word_when_no_check_is_asked_for() {
    assert_comes_back_word_for_word(&BUSY.words(), &Options::new([].into()));
}

#[test]
fn a_constant_index_into_a_runtime_array_is_checked() {
    let body = STORE.body.replace("%at", "%uint_0");
    assert_eq!(Shader { body: &body, ..STORE }.checked().table.sites.len(), 1);
}

#[test]
fn every_unknown_index_has_a_site() {
    let table = BUSY.checked().table;
    let mut accesses: Vec<Access> = table.sites.iter().filter_map(|site| site.access).collect();
    accesses.sort();
    assert_eq!(accesses, [Access::Read, Access::Read, Access::Write, Access::Atomic]);
    assert_eq!(table.unchecked, []);
}

#[test]
fn the_module_is_valid_after_each_pass_and_observing_changes_nothing() {
    for (minor, interface) in [(0, ""), (3, ""), (4, "%table %spare"), (6, "%table %spare")] {
        let words = Shader { minor, interface, ..BUSY }.words();
        let mut snapshots = Vec::new();
        let observed = instrument_observed(&words, &options(), &mut |_, module| {
            snapshots.extend(module.map(<[u32]>::to_vec));
            module.map_or(Ok(()), validate)
        });
        let (observed, unobserved) = (observed.unwrap(), instrument(&words, &options()).unwrap());
        assert!(snapshots.len() > 1, "only {} passes changed the module", snapshots.len());
        assert_eq!(snapshots.last(), Some(&observed.words));
        assert_eq!((observed.words, observed.table), (unobserved.words, unobserved.table));
    }
}

#[test]
fn an_observer_that_objects_stops_the_work_and_the_error_names_the_pass() {
    let mut last = "";
    let result = instrument_observed(&STORE.words(), &options(), &mut |pass, module| {
        last = pass;
        module.map_or(Ok(()), |_| Err("objection".to_owned()))
    });
    let error = result.unwrap_err();
    assert!(matches!(error, Error::BrokenByPass { pass: "out-of-bounds", .. }), "{error:?}");
    assert_eq!(last, "out-of-bounds");
    assert!(["`out-of-bounds`", "objection"].iter().all(|part| error.to_string().contains(part)), "{error}");
}
