//! Writing, reading and deleting records.

mod delete;
mod fetch;
mod leader_hints;
mod produce;

pub use fetch::FetchSessions;

super::table::apis! {
    produce::ProduceRequest => produce::produce,
    fetch::FetchRequest => fetch::fetch,
    delete_records::DeleteRecordsRequest => delete::delete_records,
    init_producer_id::InitProducerIdRequest => produce::init_producer_id,
}
