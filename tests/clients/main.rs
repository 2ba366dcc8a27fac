//! Real broker processes, driven from outside by librdkafka, and by hand-built requests where
//! librdkafka cannot send what a test needs.

mod admin;
mod bad_input;
mod compatibility_page;
mod coordinator;
mod delete_records;
mod failover;
mod fetch;
mod fetch_sessions;
mod follower_reads;
mod groups;
mod harness;
mod idempotence;
mod leader_hints;
mod monitoring;
mod network;
mod produce;
mod read_committed;
mod released;
mod replication;
mod security;
mod startup;
mod storage;
mod throttles;
mod transactions;
mod truncation;
