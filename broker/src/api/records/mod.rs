//! Writing and reading records.

mod fetch;
mod leader_hints;
mod produce;

super::table::apis! {
    produce::ProduceRequest => produce::produce,
    fetch::FetchRequest => fetch::fetch,
    init_producer_id::InitProducerIdRequest => produce::init_producer_id,
}
