//! `timeline`: everything that happened to one setup, or the list of setups.

use std::path::PathBuf;

use anyhow::Result;
use lastword_engine::{
    records::{EvaluationFilter, Viewer},
    timeline::timeline,
    views::latest_setups,
};

use crate::{home, render};

#[derive(clap::Args)]
pub struct Args {
    /// A setup's id, or the start of one. Leave it out to list the setups
    id: Option<String>,
    /// A replay's database [default: the live one]
    #[arg(long, value_name = "PATH")]
    db: Option<PathBuf>,
    /// How many setups to list, newest first
    #[arg(long, value_name = "N", default_value_t = 50, conflicts_with = "id")]
    limit: u32,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<()> {
    home::with_existing(args.db.as_deref(), async |database| match &args.id {
        Some(id) => {
            let timeline = timeline(database, id, &Viewer::Machine).await?;
            Ok(render::report(args.json, &timeline, |out| render::timeline(out, &timeline))?)
        }
        None => {
            let data = database.kind();
            let all = EvaluationFilter { viewer: Viewer::Machine, ..EvaluationFilter::default() };
            let rows = latest_setups(database, &all, args.limit).await?;
            let json = serde_json::json!({"data": data, "evaluations": rows});
            Ok(render::report(args.json, &json, |out| render::evaluations(out, data, &rows))?)
        }
    })
    .await
}
