//! The OpenAPI description, made from the operation table.

use axum::http::Method;
use schemars::SchemaGenerator;
use schemars::generate::{Contract, SchemaSettings};
use serde_json::{Value, json};

use super::session::{self, Session};
use super::stream::StreamEvent;
use crate::operations::{OPERATIONS, Operation, wire};

pub fn document() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.definitions_path = "/components/schemas".into();
        settings.contract = Contract::Serialize;
    });
    let mut schemas = settings.into_generator();
    let mut paths = json!({});
    for operation in OPERATIONS.iter() {
        if let Some((method, path)) = &operation.route {
            paths[format!("/api{path}")][method.as_str().to_lowercase()] =
                describe(operation, method, path, &mut schemas);
        }
    }

    let (events, signed) = (schemas.subschema_for::<StreamEvent>(), schemas.subschema_for::<Session>());
    paths["/api/stream"]["get"] = json!({
        "operationId": "stream",
        "summary": "Follow every change as server-sent events. Resume with Last-Event-ID, or with `after`.",
        "parameters": [{ "name": "after", "in": "query", "schema": { "type": "integer", "minimum": 0 } }],
        "responses": responses("text/event-stream", events.into(), &mut schemas),
    });
    for (method, name, summary) in [
        ("get", "get_session", "Show whether this browser is signed in."),
        ("post", "sign_in", "Sign this browser in with the password."),
        ("delete", "sign_out", "Sign this browser out."),
    ] {
        let responses = responses("application/json", signed.clone().into(), &mut schemas);
        paths[session::PATH][method] =
            json!({ "operationId": name, "summary": summary, "security": [], "responses": responses });
    }
    let password =
        json!({ "type": "object", "properties": { "password": { "type": "string" } }, "required": ["password"] });
    paths[session::PATH]["post"]["requestBody"] = body(password);

    json!({
        "openapi": "3.1.0",
        "info": { "title": "Yardarm", "version": env!("CARGO_PKG_VERSION") },
        "security": [{ "owner": [] }],
        "paths": paths,
        "components": {
            "schemas": schemas.take_definitions(true),
            "securitySchemes": { "owner": { "type": "http", "scheme": "bearer" } },
        },
    })
}

/// Fields that the path does not hold go in the query of a read, and in the body of anything else.
fn describe(operation: &Operation, method: &Method, path: &str, schemas: &mut SchemaGenerator) -> Value {
    let mut input = Value::from(operation.input_schema());
    let mut required = input["required"].as_array().cloned().unwrap_or_default();
    let mut parameters = Vec::new();
    let fields = input["properties"].as_object_mut().expect("inputs are objects");
    fields.retain(|name, schema| {
        let in_path = path.contains(&format!("{{{name}}}"));
        if !in_path && method != Method::GET {
            return true;
        }
        let is_required = required.extract_if(.., |field| field == name).count() > 0;
        let place = if in_path { "path" } else { "query" };
        parameters.push(json!({ "name": name, "in": place, "required": is_required, "schema": schema }));
        false
    });
    // A field with a default may be left out, which code generators forget if they see the default.
    fields.values_mut().filter_map(Value::as_object_mut).for_each(|field| drop(field.remove("default")));
    let has_body = !fields.is_empty();
    input["required"] = required.into();

    if method != Method::GET {
        let description = "Repeating a request with the same key changes nothing more.";
        parameters.push(json!({ "name": "Idempotency-Key", "in": "header", "description": description, "schema": { "type": "string" } }));
    }
    let output = (operation.output)(schemas).into();
    let mut described = json!({
        "operationId": operation.name,
        "summary": operation.description,
        "parameters": parameters,
        "responses": responses("application/json", output, schemas),
    });
    if has_body {
        described["requestBody"] = body(input);
    }
    described
}

fn body(schema: Value) -> Value {
    json!({ "required": true, "content": { "application/json": { "schema": schema } } })
}

fn responses(media_type: &str, output: Value, schemas: &mut SchemaGenerator) -> Value {
    let error = schemas.subschema_for::<wire::ErrorBody>();
    json!({
        "200": { "description": "Done.", "content": { media_type: { "schema": output } } },
        "default": { "description": "Refused.", "content": { "application/json": { "schema": error } } },
    })
}
