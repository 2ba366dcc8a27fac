//! What the plan reports, and what passes do to a model of the brokers and Kubernetes.

mod crashes;
mod report;
mod transcripts;
mod world;
