//! Sends each agent's finished run to Langfuse or an OTLP collector, as JSON over HTTP.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use lastword_engine::{
    service::Service,
    settings::{LangfuseSettings, OtlpSettings},
    timeline::timeline,
    workers::{Pass, Trouble, Worker},
};
use lastword_gate::names::Mode;
use lastword_perps::{Event, Happened};
use lastword_store::Record;
use reqwest::{
    Url,
    header::{AUTHORIZATION, HeaderMap, HeaderValue},
};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::{client, no_reply, secret, spans::Run, tail::Tail};

const REST: Duration = Duration::from_secs(1);

pub struct Collector {
    pub name: &'static str,
    client: reqwest::Client,
    url: Url,
    headers: HeaderMap,
}

impl Collector {
    pub fn langfuse(LangfuseSettings { url, public_key_env, secret_key_env }: &LangfuseSettings) -> Result<Collector> {
        let public = secret(public_key_env.as_deref().unwrap_or("LANGFUSE_PUBLIC_KEY"))?;
        let private = secret(secret_key_env.as_deref().unwrap_or("LANGFUSE_SECRET_KEY"))?;
        let basic = format!(
            "Basic {}",
            BASE64_STANDARD.encode(format!("{}:{}", public.expose_secret(), private.expose_secret()))
        );
        let mut collector = Collector::new("langfuse", &format!("{url}/api/public/otel/v1/traces"), Some(&basic))?;
        collector.headers.insert("x-langfuse-ingestion-version", HeaderValue::from_static("4"));
        Ok(collector)
    }

    pub fn otlp(OtlpSettings { url, authorization_env }: &OtlpSettings) -> Result<Collector> {
        let authorization = authorization_env.as_deref().map(secret).transpose()?;
        Collector::new("otlp", url, authorization.as_ref().map(ExposeSecret::expose_secret))
    }

    fn new(name: &'static str, url: &str, authorization: Option<&str>) -> Result<Collector> {
        let mut headers = HeaderMap::new();
        if let Some(authorization) = authorization {
            let mut value = HeaderValue::from_str(authorization)
                .with_context(|| format!("{name}: its key cannot go in a header"))?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        let url = Url::parse(url)
            .ok()
            .filter(|url| url.scheme().starts_with("http"))
            .with_context(|| format!("{name}.url: expected an HTTP URL"))?;
        Ok(Collector { name, client: client()?, url, headers })
    }

    /// The error says whether the same spans may be sent again. A span that did arrive would be doubled.
    async fn send(&self, spans: Vec<Value>) -> Result<(), (String, bool)> {
        let resource = json!({"attributes": [{"key": "service.name", "value": {"stringValue": "lastword"}}]});
        let body = json!({"resourceSpans": [{"resource": resource, "scopeSpans": [{"scope": {"name": "lastword"}, "spans": spans}]}]});
        match self
            .client
            .post(self.url.clone())
            .headers(self.headers.clone())
            .json(&body)
            .send()
            .await
            .map(|reply| reply.status())
        {
            Ok(status) if status.is_success() => Ok(()),
            Ok(status) => Err((format!("HTTP {}", status.as_u16()), matches!(status.as_u16(), 429 | 502..=504))),
            Err(error) => {
                let never_left = error.is_connect();
                Err((no_reply(error), never_left))
            }
        }
    }
}

pub struct Exporter {
    service: Arc<Service>,
    collector: Arc<Collector>,
    /// It stays in health until a later batch gets through.
    fault: Option<String>,
}

impl Exporter {
    pub fn new(service: Arc<Service>, collector: Arc<Collector>) -> Exporter {
        Exporter { service, collector, fault: None }
    }

    async fn spans_of(&self, Event { evaluation, what, .. }: &Event) -> Result<Vec<Value>, Trouble> {
        let ends_a_run = match what {
            Happened::PlanResolved { mode, .. } => *mode == Mode::Active,
            other => matches!(other, Happened::EntryDecided(_) | Happened::ShadowFinished(_) | Happened::Reassessed(_)),
        };
        if !ends_a_run {
            return Ok(Vec::new());
        }
        let timeline = timeline(&self.service.store, evaluation.as_str()).await?;
        Ok(Run::ended_by(what, &timeline).map(|run| run.spans(&self.service.settings)).unwrap_or_default())
    }
}

#[async_trait]
impl Worker for Exporter {
    async fn pass(&mut self) -> Result<Pass, Trouble> {
        let (tail, mut spans) = (Tail(self.collector.name), Vec::new());
        let batch = tail.read(&self.service).await?;
        for logged in &batch.records {
            if let Record::Setup(event) = &logged.record {
                spans.extend(self.spans_of(event).await?);
            }
        }
        if !spans.is_empty() {
            self.fault = match self.collector.send(spans).await {
                Err((cause, true)) => return Err(format!("its traces will be sent again: {cause}").into()),
                sent => sent.err().map(|(cause, _)| format!("its last traces were dropped: {cause}")),
            };
        }
        tail.pass(&self.service, &batch).await?;
        self.fault
            .clone()
            .map_or(Ok(Pass::Done(if batch.last.is_some() { Duration::ZERO } else { REST })), |fault| Err(fault.into()))
    }

    fn is_best_effort(&self) -> bool {
        true
    }
}
