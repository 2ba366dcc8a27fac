//! The chart, the operator and the brokers on a real cluster, driven as a user drives them: with
//! `helm`, `kubectl`, Kafka's Java client and Prometheus. `tests/kubernetes/run` runs it.

mod access;
mod benchmark;
mod brokers;
mod examples;
mod groups;
mod installing;
mod lab_faults;
mod main_job;
mod monitoring;
mod operator;
mod recovery;
mod rolls;
mod scaling;
mod support;
mod topics;
