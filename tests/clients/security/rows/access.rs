//! Requests about logins, ACLs, quotas and passwords.

use klamm_metadata::access::{Direction, Operation};
use klamm_security::scram::Hash;
use klamm_wire::messages::delete_acls::*;
use klamm_wire::messages::describe_acls::*;
use klamm_wire::messages::describe_client_quotas::*;
use klamm_wire::messages::describe_user_scram_credentials::*;
use klamm_wire::messages::sasl_authenticate::*;
use klamm_wire::messages::sasl_handshake::*;

use super::*;
use crate::security::admin::{allow, delete_password, set_quota};

const ANY: i8 = 1;
const OUT_OF_TURN: Outcome = Outcome::Refused(ErrorCode::ILLEGAL_SASL_STATE);

pub fn rows() -> Vec<Row> {
    vec![
        row(SaslHandshakeRequest { mechanism: "PLAIN".into() }, OUT_OF_TURN),
        row(SaslAuthenticateRequest::default(), OUT_OF_TURN),
        reading(
            DescribeAclsRequest {
                resource_type_filter: ANY,
                pattern_type_filter: ANY,
                operation: ANY,
                permission_type: ANY,
                ..default()
            },
            CLUSTER,
        ),
        row(allow("ann", Operation::All, NAME), CLUSTER),
        row(
            DeleteAclsRequest {
                filters: vec![DeleteAclsFilter {
                    resource_type_filter: ANY,
                    pattern_type_filter: ANY,
                    operation: ANY,
                    permission_type: ANY,
                    ..default()
                }],
            },
            CLUSTER,
        ),
        reading(DescribeClientQuotasRequest::default(), CLUSTER),
        row(set_quota(("user", NAME), Direction::Fetch, None), CLUSTER),
        reading(DescribeUserScramCredentialsRequest::default(), CLUSTER),
        row(delete_password(NAME, Hash::Sha256), CLUSTER),
    ]
}
