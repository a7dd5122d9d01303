//! Turns a list of typed handlers into routes, and describes each from its types.

use std::net::{IpAddr, SocketAddr};

use axum::{
    Extension, Json, Router,
    body::Bytes,
    extract::{ConnectInfo, Path, RawQuery, State, rejection::PathRejection},
    http::{Method, StatusCode},
    routing::{MethodFilter, get, on, post},
};
use lastword_engine::users::Caller;
use lastword_http::{App, Problem, fields};
use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::call::{Access, Call};

/// What a handler takes: the query of a GET or a DELETE, and otherwise the JSON body.
pub trait Input: DeserializeOwned + JsonSchema + Send + 'static {}

impl<T: DeserializeOwned + JsonSchema + Send + 'static> Input for T {}

/// What a handler gives: in time, an `O` or a problem.
pub trait Reply<O>: Future<Output = Result<O, Problem>> + Send + 'static {}

impl<O, F: Future<Output = Result<O, Problem>> + Send + 'static> Reply<O> for F {}

/// The routes so far, with their OpenAPI description.
pub struct Table {
    router: Router<App>,
    paths: Value,
    schemas: SchemaGenerator,
}

#[derive(Clone)]
struct Route {
    method: Method,
    path: &'static str,
    /// Such a route is refused on a replay's database.
    changes_something: bool,
    /// The status of a reply that is no refusal.
    success: StatusCode,
}

impl Route {
    /// From text such as `GET /v1/me`.
    fn parse(text: &'static str) -> Route {
        let (method, path) = text.split_once(' ').unwrap_or_default();
        let method = method.parse().unwrap_or(Method::GET);
        Route { changes_something: method != Method::GET, method, path, success: StatusCode::OK }
    }

    fn has_body(&self) -> bool {
        self.method != Method::GET && self.method != Method::DELETE
    }

    fn has_id(&self) -> bool {
        self.path.contains("{id}")
    }
}

impl Default for Table {
    fn default() -> Table {
        let mut settings = SchemaSettings::draft2020_12();
        settings.definitions_path = "/components/schemas".into();
        Table { router: Router::new(), paths: json!({}), schemas: settings.into_generator() }
    }
}

impl Table {
    /// Adds a route, which is a method and a path. Any but a GET is taken to change something.
    pub fn add<I: Input, O: Serialize + JsonSchema + 'static, F: Reply<O>>(
        self,
        route: &'static str,
        access: Access,
        summary: &str,
        handler: fn(Call, I) -> F,
    ) -> Table {
        self.guarded(Route::parse(route), access, summary, handler)
    }

    /// Adds a route that only stores its work, and so answers 202.
    pub fn add_accepting<I: Input, O: Serialize + JsonSchema + 'static, F: Reply<O>>(
        self,
        route: &'static str,
        access: Access,
        summary: &str,
        handler: fn(Call, I) -> F,
    ) -> Table {
        self.guarded(Route { success: StatusCode::ACCEPTED, ..Route::parse(route) }, access, summary, handler)
    }

    /// Adds a route that changes nothing, whatever its method.
    pub fn add_query<I: Input, O: Serialize + JsonSchema + 'static, F: Reply<O>>(
        self,
        route: &'static str,
        access: Access,
        summary: &str,
        handler: fn(Call, I) -> F,
    ) -> Table {
        self.guarded(Route { changes_something: false, ..Route::parse(route) }, access, summary, handler)
    }

    /// Adds a POST that needs no credential. The guard has to list its path as public too.
    pub fn public<I: Input, O: Serialize + JsonSchema + 'static, F: Reply<O>>(
        mut self,
        path: &'static str,
        summary: &str,
        handler: fn(App, IpAddr, I) -> F,
    ) -> Table {
        let route = Route { method: Method::POST, path, changes_something: false, success: StatusCode::OK };
        let operation = self.describe::<I, O>(&route, summary);
        operation["security"] = json!([]);

        let run = move |State(app): State<App>, ConnectInfo(from): ConnectInfo<SocketAddr>, body: Bytes| async move {
            handler(app, from.ip(), from_json(&body)?).await.map(Json)
        };
        self.router = self.router.route(path, post(run));
        self
    }

    pub fn into_router(mut self) -> Router<App> {
        let description = json!({
            "openapi": "3.1.0",
            "info": {
                "title": "lastword",
                "version": env!("CARGO_PKG_VERSION"),
                "description": "Decimals are strings, except on the options desk. Times are RFC 3339. \
                                Someone else's id is a 404.",
            },
            "security": [{"bearer": []}],
            "paths": self.paths,
            "components": {
                "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
                "schemas": self.schemas.take_definitions(true),
            },
        });
        self.router.route("/openapi.json", get(async move || Json(description)))
    }

    fn guarded<I: Input, O: Serialize + JsonSchema + 'static, F: Reply<O>>(
        mut self,
        route: Route,
        access: Access,
        summary: &str,
        handler: fn(Call, I) -> F,
    ) -> Table {
        let operation = self.describe::<I, O>(&route, summary);
        operation["description"] = access.describe().into();

        let path = route.path;
        let method = MethodFilter::try_from(route.method.clone()).unwrap_or(MethodFilter::GET);
        let run = move |State(app): State<App>,
                        Extension(caller): Extension<Caller>,
                        id: Result<Path<String>, PathRejection>,
                        RawQuery(query): RawQuery,
                        body: Bytes| async move {
            access.require(&caller)?;
            if route.changes_something {
                app.require_changes()?;
            }
            let id = match id {
                _ if !route.has_id() => None,
                Ok(Path(id)) => Some(id),
                Err(_) => return Err(Problem::not_found("record")),
            };
            let query = query.unwrap_or_default();
            let input = if route.has_body() { from_json(&body)? } else { fields(query.as_bytes())? };
            handler(Call { app, caller, id }, input).await.map(|reply| (route.success, Json(reply)))
        };
        self.router = self.router.route(path, on(method, run));
        self
    }

    /// Adds a route's OpenAPI operation, and returns it.
    fn describe<I: JsonSchema, O: JsonSchema>(&mut self, route: &Route, summary: &str) -> &mut Value {
        let input = I::json_schema(&mut self.schemas).to_value();
        let output = self.schemas.subschema_for::<O>();
        let problem = self.schemas.subschema_for::<Problem>();

        let mut parameters = Vec::new();
        if route.has_id() {
            parameters.push(json!({"name": "id", "in": "path", "required": true, "schema": {"type": "string"}}));
        }
        if !route.has_body() {
            for (name, schema) in input["properties"].as_object().into_iter().flatten() {
                parameters.push(json!({"name": name, "in": "query", "schema": schema}));
            }
        }
        let operation = &mut self.paths[route.path][route.method.as_str().to_lowercase()];
        *operation = json!({
            "summary": summary,
            "responses": {
                route.success.as_str(): {"description": "Done", "content": {"application/json": {"schema": output}}},
                "default": {"description": "Refused", "content": {"application/problem+json": {"schema": problem}}},
            },
            "parameters": parameters,
        });
        if route.has_body() && input.get("properties").is_some() {
            operation["requestBody"] = json!({
                "required": input.get("required").is_some(),
                "content": {"application/json": {"schema": input}},
            });
        }
        operation
    }
}

/// Reads a JSON body. No body is the same as `{}`.
fn from_json<I: DeserializeOwned>(body: &[u8]) -> Result<I, Problem> {
    let body = if body.trim_ascii().is_empty() { b"{}" } else { body };
    // Serde would take an array for a struct, and ignore what follows it.
    serde_json::from_slice::<serde_json::Map<String, Value>>(body)
        .map_err(|error| Problem::invalid(format!("the body is not one JSON object: {error}")))?;
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(body)).map_err(Problem::invalid)
}
