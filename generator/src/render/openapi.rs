//! The gateway's routes as an OpenAPI 3.1 document. It describes no field that is not exposed.

use serde_json::{Map, Value as Json, json};
use symbolon_wire::Role;
use symbolon_wire::http::{CONNECTION_TOKEN_PATH, SUBSCRIPTION_TOKEN_PATH};

use super::json_schema::{Schemas, described};
use crate::model::routes::{Exposed, Route};
use crate::model::{Count, Field, Model, Shape, Value};

const PROBLEMS: [(u16, &str); 12] = [
    (400, "The request is invalid. `field` names the place, where there is one."),
    (401, "The token is missing or not valid."),
    (403, "The actor may not do this."),
    (404, "What the request names does not exist."),
    (408, "The body came too slowly."),
    (409, "The owner refused for a business reason, which `reason` names."),
    (412, "The aggregate does not have the expected version."),
    (413, "The body is too large."),
    (422, "This Idempotency-Key was used for another request."),
    (502, "The owner failed."),
    (503, "Nothing was done. Try again."),
    (504, "No answer came. A command's outcome is unknown: send it again with the same Idempotency-Key."),
];

pub(super) fn document(model: &Model) -> Json {
    let mut paths = json!({});
    let mut used = Vec::new();
    for route in &model.routes {
        paths[&route.path][route.method.to_lowercase()] = operation(model, route, &mut used);
    }
    let channel = json!({"type": "object", "properties": {"channel": {"type": "string"}}, "required": ["channel"], "additionalProperties": false});
    paths[CONNECTION_TOKEN_PATH]["post"] =
        token_operation("connection_token", "A token with which to connect to Centrifugo.");
    paths[SUBSCRIPTION_TOKEN_PATH]["post"] =
        token_operation("subscription_token", "A token with which to subscribe to one channel.");
    paths[SUBSCRIPTION_TOKEN_PATH]["post"]["requestBody"] =
        json!({"required": true, "content": {"application/json": {"schema": channel}}});

    let text = json!({"type": "string"});
    let members = json!({"title": text, "status": {"type": "integer"}, "detail": text, "code": text, "reason": text, "field": text});
    let mut schemas = Schemas { model }.components(used);
    // No Protobuf name has a hyphen.
    schemas.insert(
        "problem-details".to_owned(),
        json!({"type": "object", "properties": members, "required": ["title", "status", "code"]}),
    );
    let content = json!({"application/problem+json": {"schema": {"$ref": "#/components/schemas/problem-details"}}});
    let responses = PROBLEMS
        .map(|(status, description)| (status.to_string(), json!({"description": description, "content": content})));
    json!({
        "openapi": "3.1.0",
        "info": {"title": model.system, "version": "1"},
        "security": [{"bearer": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"}},
            "responses": Map::from_iter(responses),
            "schemas": schemas,
        },
    })
}

fn responses(success: Json, without: &[u16]) -> Json {
    let problems = PROBLEMS.iter().filter(|(status, _)| !without.contains(status));
    let problems =
        problems.map(|(status, _)| (status.to_string(), json!({"$ref": format!("#/components/responses/{status}")})));
    problems.chain([("200".to_owned(), success)]).collect()
}

fn token_operation(name: &str, description: &str) -> Json {
    let schema = json!({"type": "object", "properties": {"token": {"type": "string"}}, "required": ["token"]});
    let success = json!({"description": "The token.", "content": {"application/json": {"schema": schema}}});
    json!({"operationId": name, "description": description, "responses": responses(success, &[404, 409, 412, 422, 504])})
}

fn operation(model: &Model, route: &Route, used: &mut Vec<usize>) -> Json {
    let schemas = Schemas { model };
    let kind = model.kind_of(route);
    let request = &model.types[kind.message];
    let is_command = kind.role == Role::Command;
    let parameter_of = |field: &Field| route.parameters.iter().find(|parameter| parameter.number == field.number);
    let bounded = |field: &Field, mut schema: Json| {
        route
            .maximums
            .iter()
            .filter(|(number, _)| *number == field.number)
            .for_each(|(_, most)| schema["maximum"] = (*most).into());
        schema
    };
    let mut parameters = Vec::from_iter(route.aggregate.iter().flat_map(|name| command_parameters(name)));
    for (field, parameter) in model.request_fields(kind).filter_map(|field| Some((field, parameter_of(field)?))) {
        let (name, place) = parameter.in_path.as_ref().map_or((&field.json_name, "query"), |name| (name, "path"));
        let required = place == "path" || field.count == Count::Required;
        parameters.push(described(
            json!({"name": name, "in": place, "required": required, "schema": bounded(field, schemas.field(field))}),
            &field.comment,
        ));
        used.extend(field.value.type_id());
    }

    let mut success = json!({"description": "Done.", "content": {"application/json": {"schema": exposed(model, kind.response, &route.exposed, used)}}});
    if is_command || route.etag.is_some() {
        success["headers"] = json!({"ETag": {"description": "The aggregate's version, for If-Match.", "required": true, "schema": {"type": "string"}}});
    }
    let is_only_route =
        model.routes.iter().filter(|other| (other.owner, other.kind) == (route.owner, route.kind)).count() == 1;
    let name = format!("{}.{}", model.units[route.owner].name, kind.name);
    let mut operation = json!({
        "operationId": if is_only_route { name } else { format!("{name} {} {}", route.method, route.path) },
        "tags": [model.units[route.owner].name],
        "parameters": parameters,
        "security": if route.public { json!([{}, {"bearer": []}]) } else { json!([{"bearer": route.roles}]) },
        "responses": responses(success, if is_command { &[] } else { &[412, 422] }),
    });
    if let Some(Shape::Enum(reasons)) = kind.rejection.map(|rejection| &model.types[rejection].shape) {
        let reasons = Vec::from_iter(
            reasons.iter().filter(|reason| reason.number != 0).map(|reason| format!("`{}`", reason.name)),
        );
        operation["responses"]["409"]["description"] =
            format!("The owner refused. `reason` is one of {}, or a newer one.", reasons.join(", ")).into();
    }
    if let Some(message) = request.message().filter(|_| route.has_body()) {
        let in_body = message.all_fields().filter(|field| parameter_of(field).is_none());
        used.extend(in_body.clone().filter_map(|field| field.value.type_id()));
        let schema = schemas.object(message, in_body, |field| bounded(field, schemas.field(field)));
        operation["requestBody"] =
            json!({"required": schema.get("required").is_some(), "content": {"application/json": {"schema": schema}}});
    }
    described(operation, &request.comment)
}

fn command_parameters(aggregate: &str) -> [Json; 4] {
    let header = |name, pattern, description: &str| json!({"name": name, "in": "header", "required": name == "Idempotency-Key", "description": description, "schema": {"type": "string", "pattern": pattern}});
    [
        json!({"name": aggregate, "in": "path", "required": true, "schema": {"type": "string", "minLength": 1, "maxLength": 255}}),
        header(
            "Idempotency-Key",
            r#"^([!#-~][!-~]{0,254}|"[ !#-\[\]-~]{1,255}")$"#,
            "New for each intent, and the same on every retry.",
        ),
        header("If-Match", r#"^"[0-9]{1,18}"$"#, "The ETag that the aggregate must have."),
        header("If-None-Match", r"^\*$", "With `*`, the aggregate must never have existed."),
    ]
}

fn exposed(model: &Model, of: Option<Value>, chosen: &[Exposed], used: &mut Vec<usize>) -> Json {
    let schemas = Schemas { model };
    let own = |field: &Field| chosen.iter().find(|each| each.number == field.number);
    let Some(message) = of.and_then(Value::type_id).and_then(|id| model.types[id].message()) else {
        return json!({"type": "object"});
    };
    let mut schema =
        schemas.object(message, message.all_fields().filter(|field| own(field).is_some()), |field| {
            match (field.value, own(field)) {
                (Value::Message(_), Some(own)) => {
                    Schemas::counted(field, exposed(model, Some(field.value), &own.within, used))
                }
                _ => {
                    used.extend(field.value.type_id());
                    schemas.field(field)
                }
            }
        });
    // A later release may expose more.
    schema.as_object_mut().map(|schema| schema.remove("additionalProperties"));
    schema
}
