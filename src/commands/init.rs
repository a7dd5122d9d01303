//! `init`: writing a commented settings file.

use std::{fs::File, io::Write};

use anyhow::{Context, Result};

use crate::home;

const TEMPLATE: &str = include_str!("lastword.toml");

pub fn run() -> Result<()> {
    let path = home::prepare()?;
    let failed = || format!("cannot write {}; one that is there is never replaced", path.display());
    File::create_new(&path).and_then(|mut file| file.write_all(TEMPLATE.as_bytes())).with_context(failed)?;
    eprintln!("Every setting in it is commented out, at its default. Next: edit it, and run `lastword serve`.");
    Ok(writeln!(std::io::stdout(), "{}", path.display())?)
}
