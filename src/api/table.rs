//! Turns a list of typed handlers into routes, and describes each from its types.

use std::net::{IpAddr, SocketAddr};

use axum::{
    Extension, Json, Router,
    body::Bytes,
    extract::{ConnectInfo, Path, RawQuery, State, rejection::PathRejection},
    http::Method,
    routing::{MethodFilter, get, on, post},
};
use lastword_engine::users::Caller;
use lastword_store::{Account, Actor};
use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::http::{App, Problem, fields};

#[derive(Clone, Copy)]
pub enum Access {
    /// Any valid credential, an agent's token included.
    Anyone,
    Person,
    Admin,
}

/// One authorised request.
pub struct Call {
    pub app: App,
    pub caller: Caller,
    /// The path's `{id}`, if it has one.
    pub id: Option<String>,
}

/// The input of a route that takes none.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

impl Call {
    pub fn id(&self) -> &str {
        self.id.as_deref().unwrap_or_default()
    }

    /// The caller's accounts, or only the one that is `named`.
    pub async fn accounts(&self, named: Option<&str>) -> Result<Vec<Account>, Problem> {
        let mut accounts = self.caller.accounts(&self.app.service.store).await?;
        accounts.retain(|account| named.is_none_or(|name| account.id.as_str() == name));
        if named.is_some() && accounts.is_empty() { Err(Problem::not_found("account")) } else { Ok(accounts) }
    }

    pub async fn account(&self) -> Result<Account, Problem> {
        self.accounts(Some(self.id())).await?.pop().ok_or_else(|| Problem::not_found("account"))
    }

    pub fn actor(&self) -> Actor {
        self.app.users().actor(Some(&self.caller.user.name))
    }
}

impl Access {
    pub fn require(self, caller: &Caller) -> Result<(), Problem> {
        match self {
            Access::Person | Access::Admin if !caller.is_person() => {
                Err(Problem::forbidden("only a person can do this, and this is an agent's token"))
            }
            Access::Admin if !caller.is_admin() => Err(Problem::forbidden("only an admin can do this")),
            _ => Ok(()),
        }
    }

    fn describe(self) -> &'static str {
        match self {
            Access::Anyone => "For any credential, an agent's token included.",
            Access::Person => "For a person's credential, and never an agent's token.",
            Access::Admin => "For an admin.",
        }
    }
}

pub struct Table {
    router: Router<App>,
    paths: Value,
    schemas: SchemaGenerator,
}

impl Default for Table {
    fn default() -> Table {
        let settings =
            SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
        Table { router: Router::new(), paths: json!({}), schemas: settings.into_generator() }
    }
}

impl Table {
    /// `route` is a method and a path. The input is the query of a GET or a DELETE, and otherwise the JSON body.
    pub fn add<I, O, F>(
        mut self,
        route: &'static str,
        access: Access,
        summary: &str,
        handler: fn(Call, I) -> F,
    ) -> Table
    where
        I: DeserializeOwned + JsonSchema + Send + 'static,
        O: Serialize + JsonSchema + 'static,
        F: Future<Output = Result<O, Problem>> + Send + 'static,
    {
        let (method, path) = route.split_once(' ').unwrap_or_default();
        let (method, has_body) = (method.parse().unwrap_or(Method::GET), !matches!(method, "GET" | "DELETE"));
        let changes = method != Method::GET && path != "/v1/plan/check";
        self.describe::<I, O>(&method, path, summary, has_body)["description"] = access.describe().into();
        let run = move |State(app): State<App>,
                        Extension(caller): Extension<Caller>,
                        id: Result<Path<String>, PathRejection>,
                        RawQuery(query): RawQuery,
                        body: Bytes| async move {
            access.require(&caller)?;
            if changes {
                app.require_changes()?;
            }
            let id = path
                .contains("{id}")
                .then(|| id.map(|Path(id)| id).map_err(|_| Problem::not_found("record")))
                .transpose()?;
            let input = if has_body { from_json(&body)? } else { fields(query.unwrap_or_default().as_bytes())? };
            handler(Call { app, caller, id }, input).await.map(Json)
        };
        self.router = self.router.route(path, on(MethodFilter::try_from(method).unwrap_or(MethodFilter::GET), run));
        self
    }

    pub fn public<I, O, F>(mut self, path: &'static str, summary: &str, handler: fn(App, IpAddr, I) -> F) -> Table
    where
        I: DeserializeOwned + JsonSchema + Send + 'static,
        O: Serialize + JsonSchema + 'static,
        F: Future<Output = Result<O, Problem>> + Send + 'static,
    {
        self.describe::<I, O>(&Method::POST, path, summary, true)["security"] = json!([]);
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
                "description": "Decimals are strings, except on the options desk. Times are RFC 3339. Someone else's id is a 404.",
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

    fn describe<I: JsonSchema, O: JsonSchema>(
        &mut self,
        method: &Method,
        path: &str,
        summary: &str,
        has_body: bool,
    ) -> &mut Value {
        let input = I::json_schema(&mut self.schemas).to_value();
        let mut operation = json!({
            "summary": summary,
            "responses": {
                "200": {"description": "Done", "content": {"application/json": {"schema": self.schemas.subschema_for::<O>()}}},
                "default": {"description": "Refused", "content": {"application/problem+json": {"schema": self.schemas.subschema_for::<Problem>()}}},
            },
        });
        let id = path
            .contains("{id}")
            .then(|| json!({"name": "id", "in": "path", "required": true, "schema": {"type": "string"}}));
        let named = input["properties"].as_object().into_iter().flatten().filter(|_| !has_body);
        operation["parameters"] = id
            .into_iter()
            .chain(named.map(|(name, schema)| json!({"name": name, "in": "query", "schema": schema})))
            .collect();
        if has_body && input.get("properties").is_some() {
            operation["requestBody"] = json!({"required": input.get("required").is_some(), "content": {"application/json": {"schema": input}}});
        }
        let slot = &mut self.paths[path][method.as_str().to_lowercase()];
        *slot = operation;
        slot
    }
}

/// No body is the same as `{}`.
fn from_json<I: DeserializeOwned>(body: &[u8]) -> Result<I, Problem> {
    let body = if body.trim_ascii().is_empty() { b"{}" } else { body };
    serde_json::from_slice::<serde_json::Map<String, Value>>(body)
        .map_err(|error| Problem::invalid(format!("the body is not one JSON object: {error}")))?;
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(body)).map_err(Problem::invalid)
}
