//! WriteTxnMarkers, from a transaction's coordinator or from an administrator who aborts one.

use std::iter;

use klamm_wire::ErrorCode;
use klamm_wire::messages::write_txn_markers::WriteTxnMarkersRequest;

use crate::api::{Context, Reply};
use crate::replication::{markers_response, write_markers};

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
    if commits && !reply.connection().inter_broker {
        let refusals = iter::repeat(ErrorCode::CLUSTER_AUTHORIZATION_FAILED);
        return reply.send(&markers_response(request, refusals));
    }
    write_markers(context.broker, request, context.wakeups, |response, _| reply.send(&response));
}
