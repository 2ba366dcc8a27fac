//! Each way to break a promise, done to a sound history, is caught and named.

#[path = "../checker/mod.rs"]
mod checker;
mod pipeline;
mod records;
mod transactions;
