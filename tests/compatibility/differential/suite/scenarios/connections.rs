//! Version negotiation, and requests that are not what they claim to be.

use klamm_wire::messages::api_versions::ApiVersionsRequest;
use klamm_wire::messages::metadata::MetadataRequest;
use klamm_wire::messages::{APIS, produce::ProduceRequest};
use klamm_wire::{ApiKey, Request};

use super::prelude::*;
use crate::drive::probe::frame;

const KEY_POSITION: usize = 4;

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::of::<ApiVersionsRequest>("api versions", negotiation),
        Scenario::of::<ApiVersionsRequest>("malformed requests", malformed).newest(),
    ]
}

fn negotiation(probe: &mut Probe) -> Result<()> {
    probe.check("the versions", &api_versions());
    if probe.version() >= 3 {
        for text in ["", "two words", "-dash"] {
            let request = with(api_versions(), |it| it.client_software_name = text.into());
            probe.check(&format!("software name {text:?}"), &request);
            let request = with(api_versions(), |it| it.client_software_version = text.into());
            probe.check(&format!("software version {text:?}"), &request);
        }
    }
    if probe.version() >= 5 {
        let own = probe.call(&metadata(&[]))?.cluster_id;
        for (case, cluster_id, node) in [
            ("this broker of this cluster", own.clone(), 0),
            ("another broker", own.clone(), 7),
            ("another cluster", Some("AAAAAAAAAAAAAAAAAAAAAQ".into()), 0),
            ("a cluster and no broker", own, -1),
            ("a broker and no cluster", None, 0),
        ] {
            let node_id = BrokerId(node);
            probe.check(case, &ApiVersionsRequest { cluster_id, node_id, ..api_versions() });
        }
    }
    Ok(())
}

fn malformed(probe: &mut Probe) -> Result<()> {
    let newest = *ApiVersionsRequest::VERSIONS.end();
    let template = frame(newest, &api_versions());
    let mut relabel = |case: &str, key: ApiKey, version: i16| {
        let label = [key.0.to_be_bytes(), version.to_be_bytes()].concat();
        let mut bytes = template.to_vec();
        bytes[KEY_POSITION..][..label.len()].copy_from_slice(&label);
        probe.check_bytes(case, (key, version), &bytes);
    };
    relabel("an unknown key", ApiKey(999), 0);
    relabel("a negative key", ApiKey(-1), 0);
    for api in APIS.iter().filter(|api| !api.key.is_private()) {
        relabel(&format!("{} from the future", api.key), api.key, 99);
        relabel(&format!("{} from the past", api.key), api.key, api.versions.start() - 1);
    }

    // Advertised, since old librdkafka compresses only then, but not served.
    for version in 0..*ProduceRequest::VERSIONS.start() {
        let (acks, timeout_ms, topics) = ([0, 1], [0; 4], [0; 4]);
        let header = [0, 0, 0, version as u8, 0, 0, 0, 7, 0, 0];
        let bytes = sized(&[&header[..], &acks, &timeout_ms, &topics].concat());
        probe.check_bytes("a retired version", (ApiKey::PRODUCE, version), &bytes);
    }

    let label = (ApiKey::METADATA, 1);
    let request = frame(1, &MetadataRequest { topics: None, ..default() });
    let without_count = &request[KEY_POSITION..request.len() - 4];
    probe.check_bytes("an empty frame", label, &sized(&[]));
    probe.check_bytes("a negative size", label, &(-1_i32).to_be_bytes());
    probe.check_bytes("a size above the limit", label, &i32::MAX.to_be_bytes());
    probe.check_bytes("half a header", label, &sized(&without_count[..6]));
    probe.check_bytes("no body", label, &sized(without_count));
    for (case, end) in [
        ("more entries than bytes", &[0, 0, 1, 0][..]),
        ("a null where none may be", &[0, 0, 0, 1, 0xff, 0xff]),
        ("a string longer than the request", &[0, 0, 0, 1, 0, 9, b'a']),
    ] {
        probe.check_bytes(case, label, &sized(&[without_count, end].concat()));
    }

    let (label, header) = ((ApiKey::API_VERSIONS, 0), [0, 18, 0, 0, 0, 0, 0, 7, 0xff, 0xff]);
    probe.check_bytes("a null client id", label, &sized(&header));
    probe.check_bytes("bytes after the end", label, &sized(&[&header[..], b"more"].concat()));
    Ok(())
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as i32).to_be_bytes(), bytes].concat()
}
