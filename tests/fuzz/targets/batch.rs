//! Runs `batch::check` under libFuzzer.

#![no_main]

use klamm_fuzz::{batch, write_corpus};

libfuzzer_sys::fuzz_target!(init: write_corpus(batch::seeds()), |input: &[u8]| {
    batch::check(input);
});
