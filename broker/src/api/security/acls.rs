//! DescribeAcls, CreateAcls and DeleteAcls.

use klamm_metadata::Command;
use klamm_metadata::access::{Acl, AclFilter, NameFilter, Operation, Rule};
use klamm_wire::messages::create_acls::{
    AclCreation, AclCreationResult, CreateAclsRequest, CreateAclsResponse,
};
use klamm_wire::messages::delete_acls::{
    DeleteAclsFilter, DeleteAclsFilterResult, DeleteAclsMatchingAcl, DeleteAclsRequest,
    DeleteAclsResponse,
};
use klamm_wire::messages::describe_acls::{
    AclDescription, DescribeAclsRequest, DescribeAclsResource, DescribeAclsResponse,
};
use klamm_wire::{ApiError, ErrorCode};

use super::invalid;
use crate::api::controller::{self, DEFAULT_TIMEOUT, code_and_message};
use crate::api::{Context, Reply};
use crate::security::{Access, Resource};

const ANY: i8 = 1;
const MATCH: i8 = 2;

/// ACLs that nothing enforces would only mislead.
fn admit(context: &Context, access: &Access, operation: Operation) -> Result<(), ApiError> {
    if context.broker.settings.authorizer_class_name.is_none() {
        let message = "this broker has no authorizer; set authorizer.class.name";
        return Err(ApiError::new(ErrorCode::SECURITY_DISABLED, message));
    }
    access.require(operation, Resource::Cluster)
}

pub fn describe(context: Context, request: DescribeAclsRequest, reply: Reply<DescribeAclsRequest>) {
    let asked = DeleteAclsFilter {
        resource_type_filter: request.resource_type_filter,
        resource_name_filter: request.resource_name_filter,
        pattern_type_filter: request.pattern_type_filter,
        principal_filter: request.principal_filter,
        host_filter: request.host_filter,
        operation: request.operation,
        permission_type: request.permission_type,
    };
    let filter = admit(&context, &reply.access, Operation::Describe)
        .and_then(|()| filter(asked).map_err(invalid));
    let (error_code, error_message) = code_and_message(&filter);
    let hosted = context.hosted();
    let acls: Vec<Acl> = filter.iter().flat_map(|it| hosted.image().acls().matching(it)).collect();
    let resources =
        acls.chunk_by(|a, b| (a.resource, a.pattern, &a.name) == (b.resource, b.pattern, &b.name));
    let resources = resources.map(|acls| DescribeAclsResource {
        resource_type: acls[0].resource as i8,
        resource_name: acls[0].name.clone(),
        pattern_type: acls[0].pattern as i8,
        acls: acls.iter().map(|acl| description(acl.rule.clone())).collect(),
    });
    let resources = resources.collect();
    reply.send(&DescribeAclsResponse {
        error_code,
        error_message,
        resources,
        ..Default::default()
    });
}

fn description(Rule { principal, host, operation, permission }: Rule) -> AclDescription {
    AclDescription {
        principal,
        host,
        operation: operation as i8,
        permission_type: permission as i8,
    }
}

pub fn create(context: Context, request: CreateAclsRequest, reply: Reply<CreateAclsRequest>) {
    let admitted = admit(&context, &reply.access, Operation::Alter);
    let acls = (request.creations.into_iter())
        .map(|it| admitted.clone().and_then(|()| acl(it).map_err(invalid)));
    controller::ask::<_, ()>(
        context.broker,
        acls,
        Command::CreateAcls,
        DEFAULT_TIMEOUT,
        |_, outcomes| {
            let results = (outcomes.iter().map(code_and_message))
                .map(|(error_code, error_message)| AclCreationResult { error_code, error_message });
            reply.send(&CreateAclsResponse { results: results.collect(), ..Default::default() });
        },
    );
}

fn acl(given: AclCreation) -> Result<Acl, String> {
    Ok(Acl {
        resource: given.resource_type.try_into()?,
        pattern: given.resource_pattern_type.try_into()?,
        name: given.resource_name,
        rule: Rule {
            principal: given.principal,
            host: given.host,
            operation: given.operation.try_into()?,
            permission: given.permission_type.try_into()?,
        },
    })
}

pub fn delete(context: Context, request: DeleteAclsRequest, reply: Reply<DeleteAclsRequest>) {
    let admitted = admit(&context, &reply.access, Operation::Alter);
    let filters = (request.filters.into_iter())
        .map(|it| admitted.clone().and_then(|()| filter(it).map_err(invalid)));
    controller::ask::<_, Vec<Acl>>(
        context.broker,
        filters,
        Command::DeleteAcls,
        DEFAULT_TIMEOUT,
        |_, outcomes| {
            let results = outcomes.into_iter().map(|outcome| {
                let (error_code, error_message) = code_and_message(&outcome);
                let matching_acls = outcome.into_iter().flatten().map(deleted).collect();
                DeleteAclsFilterResult { error_code, error_message, matching_acls }
            });
            reply.send(&DeleteAclsResponse {
                filter_results: results.collect(),
                ..Default::default()
            });
        },
    );
}

fn deleted(Acl { resource, pattern, name, rule }: Acl) -> DeleteAclsMatchingAcl {
    DeleteAclsMatchingAcl {
        resource_type: resource as i8,
        resource_name: name,
        pattern_type: pattern as i8,
        principal: rule.principal,
        host: rule.host,
        operation: rule.operation as i8,
        permission_type: rule.permission as i8,
        ..Default::default()
    }
}

fn filter(given: DeleteAclsFilter) -> Result<AclFilter, String> {
    fn unless_any<T: TryFrom<i8>>(code: i8) -> Result<Option<T>, T::Error> {
        (code != ANY).then(|| code.try_into()).transpose()
    }
    Ok(AclFilter {
        resource: unless_any(given.resource_type_filter)?,
        name: given.resource_name_filter,
        by: match given.pattern_type_filter {
            ANY => NameFilter::Spelling,
            MATCH => NameFilter::Coverage,
            code => NameFilter::SpellingOf(code.try_into()?),
        },
        principal: given.principal_filter,
        host: given.host_filter,
        operation: unless_any(given.operation)?,
        permission: unless_any(given.permission_type)?,
    })
}
