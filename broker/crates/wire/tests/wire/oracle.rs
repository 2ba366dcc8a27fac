//! Every message, header and error code against `kafka-protocol`.

use std::fmt::Debug;

use bytes::{Buf, Bytes};
use fastrand::Rng;
use kafka_protocol::messages as theirs;
use kafka_protocol::protocol::{Decodable, HeaderVersion, Request as TheirRequest};
use klamm_wire::messages::APIS;
use klamm_wire::messages::consumer_protocol::{
    ConsumerProtocolAssignment, ConsumerProtocolSubscription,
};
use klamm_wire::{
    ApiKey, DecodeError, ErrorCode, Message, Request, RequestHeader, decode_response,
    encode_request, encode_response, message, structs,
};

use crate::debug_tree::assert_same_fields;
use crate::samples::{Oracle, sample};

const SAMPLES_PER_VERSION: usize = 32;

/// The oracle allows a null in every version once any version does. These messages gained one
/// in the given version.
const LAST_NEW_NULL: &[(&str, i16)] = &[
    ("DeleteTopicsResponse", 6),
    ("JoinGroupResponse", 7),
    ("MetadataRequest", 10),
    ("MetadataResponse", 12),
    ("OffsetFetchRequest", 2),
];

fn check_message<Ours: Message + Debug + PartialEq, Theirs: Oracle>() {
    let rng = &mut Rng::with_seed(1);
    assert!(Ours::has_version(Theirs::VERSIONS.min), "{} lacks its oldest version", Ours::NAME);
    for version in (Theirs::VERSIONS.min..=Theirs::VERSIONS.max).filter(|&v| Ours::has_version(v)) {
        let context = format!("{} v{version}", Ours::NAME);
        let stricter =
            LAST_NEW_NULL.iter().any(|&(name, from)| name == Ours::NAME && version < from);
        let mut compared = 0;
        for _ in 0..SAMPLES_PER_VERSION {
            let (theirs, their_bytes) = sample::<Theirs>(version, Ours::is_flexible(version), rng);
            let ours = match Ours::decode(their_bytes, version) {
                Err(DecodeError::UnexpectedNull) if stricter => continue,
                decoded => decoded.expect(&context),
            };
            compared += 1;
            assert_same_fields(&ours, &theirs, &context);

            let our_bytes = ours.encode(version).expect(&context);
            let returned = Theirs::decode(&mut our_bytes.clone(), version).expect(&context);
            assert_eq!(comparable(&returned), comparable(&theirs), "{context}");
            let mut their_bytes = Vec::new();
            returned.encode(&mut their_bytes, version).unwrap();
            assert_eq!(our_bytes, their_bytes, "{context}");
            assert_eq!(Ours::decode(our_bytes, version).unwrap(), ours, "{context}");
        }
        assert!(compared >= SAMPLES_PER_VERSION / 3, "{context}: only {compared} samples");
    }
}

/// Without what we drop by design: unknown tags, and the difference between null and no records.
fn comparable(message: &impl Debug) -> String {
    let text = format!("{message:?}").replace("records: None", "records: Some(b\"\")");
    let pieces = text.split("unknown_tagged_fields: {").enumerate();
    pieces.map(|(i, piece)| if i == 0 { piece } else { piece.split_once('}').unwrap().1 }).collect()
}

#[test]
fn every_api_agrees_with_the_oracle_on_every_field() {
    fn check<Ours, Theirs>() -> ApiKey
    where
        Ours: Request<Response: Debug + PartialEq> + Debug + PartialEq,
        Theirs: TheirRequest<Response: Oracle> + Oracle,
    {
        assert_eq!(Ours::KEY.0, Theirs::KEY);
        check_message::<Ours, Theirs>();
        check_message::<Ours::Response, Theirs::Response>();
        Ours::KEY
    }
    let mut checked = for_each_api!(check).to_vec();
    checked.extend([ApiKey::CONTROL, ApiKey::DESCRIBE_BACKLOGS]);
    checked.sort();
    assert_eq!(checked, APIS.iter().map(|api| api.key).collect::<Vec<_>>());
}

#[test]
fn the_consumer_protocol_agrees_with_the_oracle() {
    check_message::<ConsumerProtocolSubscription, theirs::ConsumerProtocolSubscription>();
    check_message::<ConsumerProtocolAssignment, theirs::ConsumerProtocolAssignment>();
}

#[test]
#[should_panic(expected = "HeartbeatRequest.group_id is")]
fn the_comparison_catches_two_swapped_fields_of_one_type() {
    message!(HeartbeatRequest, versions 0..=4, flexible from 4);
    structs! {
        struct HeartbeatRequest {
            member_id: String,
            generation_id: i32,
            group_id: String,
            group_instance_id: Option<String> [3..],
        }
    }
    check_message::<HeartbeatRequest, theirs::HeartbeatRequest>();
}

#[test]
fn frames_carry_the_headers_that_the_oracle_expects() {
    fn without_size(mut frame: Bytes) -> Bytes {
        assert_eq!(frame.get_u32() as usize, frame.len());
        frame
    }
    fn check<Ours, Theirs>()
    where
        Ours: Request<Response: Default> + Default,
        Theirs: TheirRequest,
    {
        for version in Ours::VERSIONS {
            let body = Ours::default().encode(version).unwrap();
            let frame = encode_request(7, "me", version, &Ours::default()).unwrap();
            let mut frame = without_size(frame.into_bytes().unwrap());
            let (ours, our_body) = RequestHeader::decode(frame.clone()).unwrap();
            let header = theirs::RequestHeader::decode(&mut frame, Theirs::header_version(version));
            let header = header.unwrap();
            let expected = RequestHeader {
                api_key: ApiKey(header.request_api_key),
                api_version: header.request_api_version,
                correlation_id: header.correlation_id,
                client_id: header.client_id.map(|id| id.to_string()),
            };
            assert_eq!((ours.api_key, ours.api_version), (Ours::KEY, version));
            assert_eq!((ours.correlation_id, ours.client_id.as_deref()), (7, Some("me")));
            assert_eq!((ours, &our_body, &frame), (expected, &body, &body));

            let response = Ours::Response::default();
            let frame = encode_response::<Ours>(7, version, &response).unwrap();
            let mut frame = without_size(frame.into_bytes().unwrap());
            assert_eq!(decode_response::<Ours>(frame.clone(), version).unwrap().0, 7);
            let header_version = Theirs::Response::header_version(version);
            let header = theirs::ResponseHeader::decode(&mut frame, header_version).unwrap();
            assert_eq!((header.correlation_id, frame), (7, response.encode(version).unwrap()));
        }
    }
    for_each_api!(check);
}

#[test]
fn error_codes_and_api_keys_have_the_names_that_the_oracle_gives_them() {
    for number in -1..200 {
        match kafka_protocol::ResponseError::try_from_code(number) {
            None | Some(kafka_protocol::ResponseError::Unknown(_)) => {}
            Some(error) => assert_eq!(
                ErrorCode(number).to_string().replace('_', ""),
                format!("{error:?}").to_uppercase()
            ),
        }
        if let Ok(key) = theirs::ApiKey::try_from(number) {
            assert_eq!(ApiKey(number).to_string(), format!("{key:?}"));
        }
    }
    assert!(ErrorCode::NOT_LEADER_OR_FOLLOWER.is_retriable());
    assert!(!ErrorCode::INVALID_RECORD.is_retriable());
    assert_eq!(ErrorCode(999).to_string(), "ERROR_CODE_999");
}
