//! The request decoder. An input is a frame without its size prefix.

use std::fmt::Debug;

use bytes::Bytes;
use klamm_wire::codec::{ALLOCATION_FACTOR, ALLOCATION_SLACK_BYTES};
use klamm_wire::{DecodeLimits, Request, RequestHeader, encode_request, messages};

/// Low enough for short inputs to reach.
const LIMITS: DecodeLimits = DecodeLimits { entries: 500, memory_bytes: 20_000 };

macro_rules! requests {
    ($($module:ident::$request:ident)*) => {
        /// Returns whether the frame was a request.
        pub fn check(input: &[u8]) -> bool {
            let Ok((header, body)) = RequestHeader::decode(Bytes::copy_from_slice(input)) else {
                return false;
            };
            match header.api_key {
                $(messages::$module::$request::KEY => {
                    check_body::<messages::$module::$request>(body, header.api_version)
                })*
                _ => false,
            }
        }

        /// An empty request of every API and version.
        pub fn seeds() -> Vec<Vec<u8>> {
            [$(seeds_of::<messages::$module::$request>()),*].concat()
        }
    };
}

klamm_wire::with_kafka_requests!(
    requests!(control::ControlRequest describe_backlogs::DescribeBacklogsRequest)
);

/// What is accepted stays within its memory, and can be written and read back unchanged.
fn check_body<R: Request + Debug + PartialEq>(body: Bytes, version: i16) -> bool {
    let bound = (ALLOCATION_FACTOR * body.len() + ALLOCATION_SLACK_BYTES).min(LIMITS.memory_bytes);
    let Ok((request, allocated_bytes)) = R::decode_within(body, version, LIMITS) else {
        return false;
    };
    assert!(allocated_bytes <= bound, "{allocated_bytes} bytes for {request:?}");
    let written = request.encode(version).expect("what was read can be written");
    // As text, since a NaN does not equal itself.
    let again = R::decode(written, version).expect("what was written can be read");
    assert!(again == request || format!("{again:?}") == format!("{request:?}"), "{request:?}");
    true
}

fn seeds_of<R: Request + Default>() -> Vec<Vec<u8>> {
    let seed = |version| {
        let frame = encode_request(1, "seed", version, &R::default()).expect("a known version");
        let frame = frame.into_bytes().expect("no records in files");
        // Trailing bytes are ignored, until a count grows and reads them as its elements.
        [&frame[4..], &[u8::from(R::is_flexible(version)); 64]].concat()
    };
    R::VERSIONS.map(seed).collect()
}
