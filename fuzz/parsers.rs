//! Feeds the parser that `PARSER` names.

#![no_main]

use std::sync::LazyLock;

use shadecheck::fuzzing::TARGETS;

static PARSER: LazyLock<fn(&[u8]) -> bool> = LazyLock::new(|| {
    let wanted = std::env::var("PARSER").unwrap_or_default();
    TARGETS.iter().find(|(name, _)| *name == wanted).expect("PARSER must name a folder in `seeds`").1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    PARSER(bytes);
});
