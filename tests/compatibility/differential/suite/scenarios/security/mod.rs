//! Authentication, what the ACLs allow in every API, and the APIs that manage both.

mod acls;
mod cluster;
mod credentials;
mod groups;
mod quotas;
mod rights;
mod rules;
mod sasl;
mod topics;
mod transactions;

use klamm_wire::messages::alter_client_quotas::AlterClientQuotasRequest as AlterQuotas;
use klamm_wire::messages::alter_user_scram_credentials::AlterUserScramCredentialsRequest as Passwords;
use klamm_wire::messages::api_versions::ApiVersionsRequest;
use klamm_wire::messages::create_acls::CreateAclsRequest as CreateAcls;
use klamm_wire::messages::delete_acls::DeleteAclsRequest as DeleteAcls;
use klamm_wire::messages::sasl_authenticate::SaslAuthenticateRequest as Authenticate;
use klamm_wire::messages::sasl_handshake::SaslHandshakeRequest as Handshake;

use super::prelude::*;

pub fn all() -> Vec<Scenario> {
    // These go through the versions of many APIs themselves.
    let once = |name, play| Scenario::of::<ApiVersionsRequest>(name, play).newest();
    vec![
        Scenario::of::<Handshake>("security: handshakes", sasl::handshakes),
        Scenario::of::<Authenticate>("security: tokens", sasl::tokens),
        Scenario::of::<CreateAcls>("security: creating ACLs", acls::creating),
        Scenario::of::<DeleteAcls>("security: selecting ACLs", acls::selecting),
        Scenario::of::<AlterQuotas>("security: quotas", quotas::managing).at(Stage::Alone),
        Scenario::of::<Passwords>("security: passwords", credentials::managing).at(Stage::Alone),
        once("security: rules", rules::rules),
        once("security: records", topics::records),
        once("security: describing topics", topics::describing),
        once("security: managing topics", topics::managing),
        once("security: settings", cluster::settings),
        once("security: the cluster", cluster::administering),
        once("security: managing access", cluster::managing_access),
        once("security: members", groups::members),
        once("security: offsets", groups::offsets),
        once("security: patterns", groups::patterns),
        // It has refused writes, whose error codes Kafka mixes up with those of others.
        once("security: transactions", transactions::transactions).at(Stage::Alone),
    ]
}
