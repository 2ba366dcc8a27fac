//! Writing, reading and deleting records.

mod delete;
mod fetch;
mod leader_hints;
mod markers;
mod produce;
mod quota;

pub use fetch::FetchSessions;

super::table::apis! {
    produce::ProduceRequest => produce::produce,
    fetch::FetchRequest => fetch::fetch,
    delete_records::DeleteRecordsRequest => delete::delete_records,
    write_txn_markers::WriteTxnMarkersRequest => markers::write_txn_markers,
}
