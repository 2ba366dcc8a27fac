//! Runs `recovery::check` under libFuzzer.

#![no_main]

use klamm_fuzz::{recovery, write_corpus};

libfuzzer_sys::fuzz_target!(init: write_corpus(recovery::seeds()), |input: &[u8]| {
    recovery::check(input);
});
