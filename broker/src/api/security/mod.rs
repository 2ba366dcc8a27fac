//! Managing ACLs, passwords and quotas.

mod acls;
mod credentials;
mod quotas;
mod sasl;

super::table::apis! {
    sasl_handshake::SaslHandshakeRequest => sasl::refuse_handshake,
    sasl_authenticate::SaslAuthenticateRequest => sasl::refuse_token,
    describe_acls::DescribeAclsRequest => acls::describe,
    create_acls::CreateAclsRequest => acls::create,
    delete_acls::DeleteAclsRequest => acls::delete,
    describe_client_quotas::DescribeClientQuotasRequest => quotas::describe,
    alter_client_quotas::AlterClientQuotasRequest => quotas::alter,
    describe_user_scram_credentials::DescribeUserScramCredentialsRequest => credentials::describe,
    alter_user_scram_credentials::AlterUserScramCredentialsRequest => credentials::alter,
}

fn invalid(cause: impl Into<String>) -> klamm_wire::ApiError {
    klamm_wire::ApiError::new(klamm_wire::ErrorCode::INVALID_REQUEST, cause)
}
