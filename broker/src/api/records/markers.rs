//! WriteTxnMarkers, from a transaction's coordinator or from an administrator who aborts one.

use std::iter;

use klamm_metadata::access::Operation::{Alter, ClusterAction};
use klamm_wire::messages::write_txn_markers::WriteTxnMarkersRequest;

use crate::api::{Context, Reply};
use crate::replication::{markers_response, write_markers};
use crate::security::Resource;

pub fn write_txn_markers(
    context: Context,
    mut request: WriteTxnMarkersRequest,
    reply: Reply<WriteTxnMarkersRequest>,
) {
    request.markers.retain_mut(|marker| {
        marker.topics.retain(|topic| !topic.partition_indexes.is_empty());
        !marker.topics.is_empty()
    });
    // Only a coordinator can know that every partition has a transaction's records.
    let commits = request.markers.iter().any(|marker| marker.transaction_result);
    let allowed = match commits {
        true => reply.access.check_broker(context.broker, reply.connection()),
        false if reply.access.may(Alter, Resource::Cluster) => Ok(()),
        false => reply.access.check(ClusterAction, Resource::Cluster),
    };
    if let Err(code) = allowed {
        return reply.send(&markers_response(request, iter::repeat(code)));
    }
    write_markers(context.broker, request, context.wakeups, |response, _| reply.send(&response));
}
