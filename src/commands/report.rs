//! `report`: the planner scored against the baseline.

use std::path::PathBuf;

use anyhow::Result;
use lastword_engine::{database::Database, records::Viewer};
use lastword_research::evidence::EvidenceReport;
use lastword_views::input::ReportFilter;

use crate::{home, input::Usage, render};

#[derive(clap::Args)]
pub struct Args {
    /// A replay's database [default: the live one]
    #[arg(long, value_name = "PATH")]
    db: Option<PathBuf>,
    #[command(flatten)]
    filter: ReportFilter,
    /// Print one JSON object, with every pair of results
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<()> {
    let filter = args.filter.parse(Viewer::Machine).map_err(|cause| Usage(format!("--{cause}")))?;
    let read = async |database: &Database| Ok(EvidenceReport::read(database, &filter).await?);
    let report = match &args.db {
        Some(path) => home::with_existing(Some(path), read).await?,
        None => home::with_live(read).await?,
    };

    Ok(render::report(args.json, &report, |out| render::evidence(out, &report))?)
}
