//! Where settings and live data are kept.

use std::{
    env,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use lastword_engine::settings::Settings;
use lastword_store::{Location, Purpose, Store};
use lastword_venues::files::{self, FileError};

const MAX_SETTINGS_BYTES: u64 = 1 << 20;

pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok()
}

pub fn chosen_folder() -> Option<PathBuf> {
    env::var_os("LASTWORD_HOME").filter(|path| !path.is_empty()).map(PathBuf::from)
}

fn folder() -> Option<PathBuf> {
    chosen_folder().or_else(|| Some(directories::ProjectDirs::from("", "", "lastword")?.data_dir().to_owned()))
}

pub fn database_file() -> Option<PathBuf> {
    Some(folder()?.join("lastword.db"))
}

pub fn live_database() -> Result<Location> {
    match env::var("LASTWORD_DATABASE_URL").ok().filter(|url| !url.is_empty()) {
        Some(url) => Ok(Location::Postgres(url)),
        None => database_file().map(Location::File).context("there is no home folder; set LASTWORD_HOME"),
    }
}

/// Creates it if it is not there, in a folder that only this user can read.
pub async fn open_live() -> Result<Store> {
    let location = live_database()?;
    if let (Location::File(_), Some(folder)) = (&location, folder()) {
        let mut builder = std::fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    }
    Ok(Store::open(&location, Purpose::Live).await?)
}

/// From `path` if one is given, else from the home folder's `lastword.toml` if there is one, else the defaults.
pub fn settings(path: Option<&Path>) -> Result<Settings> {
    let default = || folder().map(|folder| folder.join("lastword.toml")).filter(|path| path.exists());
    let Some(path) = path.map(Path::to_owned).or_else(default) else { return Ok(Settings::default()) };
    let mut text = String::new();
    let read = files::as_text(files::open(&path)?).take(MAX_SETTINGS_BYTES).read_to_string(&mut text);
    if read.map_err(|error| FileError::new(&path, None, error))? as u64 == MAX_SETTINGS_BYTES {
        return Err(FileError::new(&path, None, "a settings file is at most 1 MiB").into());
    }
    let fault = |key: String, error: &toml::de::Error| {
        let line = error.span().and_then(|span| text.get(..span.start)?.split('\n').count().try_into().ok());
        FileError::new(&path, line, format_args!("{key}{}", error.message()))
    };
    let document = toml::Deserializer::parse(&text).map_err(|error| fault(String::new(), &error))?;
    Ok(serde_path_to_error::deserialize(document)
        .map_err(|error| fault(format!("{}: ", error.path()), error.inner()))?)
}
