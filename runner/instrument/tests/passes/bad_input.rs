//! What is not a valid module gives an error or an output, and never a panic.

use std::panic::catch_unwind;

use shadecheck_instrument::{Error, instrument};

use crate::support::{BUSY, Random, STORE, options};

#[test]
fn a_malformed_module_is_an_error() {
    let good = STORE.words();
    let with = |at: usize, word: u32| {
        let mut words = good.clone();
        words[at] = word;
        words
    };
    for (name, words) in [
        ("empty", Vec::new()),
        ("half a header", good[..3].to_vec()),
        ("wrong magic number", with(0, 0x1234_5678)),
        ("ids beyond the bound", with(3, 2)),
        ("an instruction of no words", with(5, 17)),
        ("an instruction longer than the module", with(5, 0xffff_0011)),
        ("an unknown opcode", with(5, 0x0002_fff0)),
        ("no end of the function", good[..good.len() - 1].to_vec()),
        ("everything twice", [&good[..], &good[5..]].concat()),
    ] {
        let result = instrument(&words, &options());
        assert!(matches!(result, Err(Error::Malformed(_))), "{name}: {:?}", result.map(|output| output.table));
    }
    assert!(matches!(instrument(&with(3, u32::MAX), &options()), Err(Error::Limit(_))));
}

#[test]
fn no_truncation_causes_a_panic() {
    let words = BUSY.words();
    let panics = |&length: &usize| catch_unwind(|| instrument(&words[..length], &options()).is_ok()).is_err();
    assert_eq!((0..words.len()).find(panics), None);
}

#[test]
fn no_mutation_causes_a_panic() {
    let good = BUSY.words();
    let (mut accepted, mut refused, mut panicked) = (0, 0, Vec::new());
    for seed in 0..5000 {
        let (mut random, mut words) = (Random(seed), good.clone());
        (0..=seed % 3).for_each(|_| random.damage(&mut words));
        match catch_unwind(|| instrument(&words, &options())) {
            Ok(Ok(_)) => accepted += 1,
            Ok(Err(_)) => refused += 1,
            Err(_) => panicked.push(seed),
        }
    }
    assert!(panicked.is_empty(), "these seeds cause a panic: {panicked:?}");
    assert!(accepted > 100 && refused > 100, "the mutations are one-sided: {accepted} accepted, {refused} refused");
}
