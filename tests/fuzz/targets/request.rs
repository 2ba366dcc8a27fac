//! Runs `request::check` under libFuzzer.

#![no_main]

use klamm_fuzz::{request, write_corpus};

libfuzzer_sys::fuzz_target!(init: write_corpus(request::seeds()), |input: &[u8]| {
    request::check(input);
});
