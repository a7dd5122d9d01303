//! Where settings and live data are kept.

use std::{
    env,
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail};
use etcetera::base_strategy::{BaseStrategy, choose_native_strategy};
use jiff::Timestamp;
use lastword_engine::{
    clock::SystemClock,
    database::Database,
    records::{Account, Actor, DataKind, Location, StoreError},
    service::Service,
    settings::Settings,
};
use lastword_files::FileError;
use lastword_gate::ids::AccountId;

const SETTINGS_FILE: &str = "lastword.toml";
const MAX_SETTINGS_BYTES: u64 = 1 << 20;
const MAX_PROMPT_BYTES: u64 = 1 << 16;

/// An environment variable, if it is set.
pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok()
}

/// The home folder, if `LASTWORD_HOME` names one.
pub fn chosen_folder() -> Option<PathBuf> {
    env::var_os("LASTWORD_HOME").filter(|path| !path.is_empty()).map(PathBuf::from)
}

fn folder() -> Option<PathBuf> {
    let own = if cfg!(windows) { r"lastword\data" } else { "lastword" };
    chosen_folder().or_else(|| Some(choose_native_strategy().ok()?.data_dir().join(own)))
}

pub fn database_file() -> Option<PathBuf> {
    Some(folder()?.join("lastword.db"))
}

/// Where the owner lists earnings and ex-dividend dates. It need not exist.
pub fn events_file() -> Option<PathBuf> {
    Some(folder()?.join("events.csv"))
}

/// PostgreSQL if `LASTWORD_DATABASE_URL` is set, and otherwise the file in the home folder.
pub fn live_database() -> Result<Location> {
    match env::var("LASTWORD_DATABASE_URL").ok().filter(|url| !url.is_empty()) {
        Some(url) => Ok(Location::Postgres(url)),
        None => database_file().map(Location::File).context("there is no home folder; set LASTWORD_HOME"),
    }
}

/// Where the live database would be made, if there is none yet.
fn missing_database() -> Result<Option<PathBuf>> {
    Ok(match live_database()? {
        Location::File(path) if !path.exists() => Some(path),
        _ => None,
    })
}

/// Creates the home folder, which only this user can read, and names the settings file in it.
pub fn prepare() -> Result<PathBuf> {
    let folder = folder().context("there is no home folder; set LASTWORD_HOME")?;
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    Ok(folder.join(SETTINGS_FILE))
}

/// Opens the live database for the length of `act`, and creates it if it is not there.
pub async fn with_live<T>(act: impl AsyncFnOnce(&Database) -> Result<T>) -> Result<T> {
    if let Some(path) = missing_database()? {
        prepare()?;
        // It holds password hashes, and the folder may be one that others can read.
        let mut options = std::fs::File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        options.create(true).append(true).open(&path).with_context(|| format!("cannot create {}", path.display()))?;
    }
    closing(Database::open(&live_database()?, DataKind::Live).await?, act).await
}

/// The same for a database that has to exist: a replay's at `path`, or else the live one.
pub async fn with_existing<T>(path: Option<&Path>, act: impl AsyncFnOnce(&Database) -> Result<T>) -> Result<T> {
    let location = match path {
        Some(path) => Location::File(path.into()),
        None => live_database()?,
    };
    match Database::open_existing(&location).await {
        Err(missing @ StoreError::Missing(_)) => {
            bail!("{missing}; start `lastword serve`, or pass --db with a file that `lastword replay --db` made")
        }
        opened => closing(opened?, act).await,
    }
}

/// The same for a command that steers the service. On a new database it would succeed, and steer nothing.
pub async fn with_existing_live<T>(act: impl AsyncFnOnce(&Database) -> Result<T>) -> Result<T> {
    match Database::open_existing(&live_database()?).await {
        Err(absent @ (StoreError::Missing(_) | StoreError::NotOurs(_))) => {
            bail!("{absent}; run this with the service's LASTWORD_HOME or LASTWORD_DATABASE_URL")
        }
        Ok(database) if database.kind() != DataKind::Live => {
            Err(StoreError::WrongPurpose(live_database()?, database.kind(), DataKind::Live).into())
        }
        opened => closing(opened?, act).await,
    }
}

/// Runs `act`, and then closes the database whatever the outcome.
pub async fn closing<T>(database: Database, act: impl AsyncFnOnce(&Database) -> Result<T>) -> Result<T> {
    let result = act(&database).await;
    database.close().await;
    result
}

pub fn service(database: &Database, settings: Settings) -> Service {
    let mut service = database.service(settings, Arc::new(SystemClock), variable);
    service.events_file = events_file();
    service
}

/// Runs `act` with a service on the live database, which is created if it is not there.
pub async fn with_service<T>(settings: Settings, act: impl AsyncFnOnce(&Service) -> Result<T>) -> Result<T> {
    with_live(async |database| act(&service(database, settings)).await).await
}

/// One account of the live database.
pub async fn account(name: &AccountId) -> Result<Account> {
    with_service(Settings::default(), async |service| Ok(service.account(name).await?)).await
}

/// Who a command acts as: the machine's owner, who is no user.
pub fn owner() -> Actor {
    Actor { user: None, at: Timestamp::now() }
}

/// The settings in `path` if one is given, else in the home folder's `lastword.toml` if there is one, else the
/// defaults.
pub fn settings(path: Option<&Path>) -> Result<Settings> {
    settings_file(path).map_or_else(|| Ok(Settings::default()), |path| read_settings(&path))
}

/// The same settings as a document, in which a sweep can change any key.
pub fn settings_as_written(path: Option<&Path>) -> Result<serde_json::Map<String, serde_json::Value>> {
    let Some(path) = settings_file(path) else { return Ok(serde_json::Map::new()) };
    let text = settings_text(&path)?;
    // This names the line of a mistake, which the document could not.
    parse_settings(&path, &text)?;
    Ok(toml::from_str(&text)?)
}

fn settings_file(named: Option<&Path>) -> Option<PathBuf> {
    let in_home_folder = || folder().map(|folder| folder.join(SETTINGS_FILE)).filter(|path| path.exists());
    named.map(Path::to_owned).or_else(in_home_folder)
}

fn read_settings(path: &Path) -> Result<Settings> {
    parse_settings(path, &settings_text(path)?)
}

fn settings_text(path: &Path) -> Result<String, FileError> {
    read_text(path, MAX_SETTINGS_BYTES, "a settings file is at most 1 MiB")
}

/// The whole of a text file of at most `most_bytes`.
fn read_text(path: &Path, most_bytes: u64, if_longer: &str) -> Result<String, FileError> {
    let mut text = String::new();
    let mut file = lastword_files::as_text(lastword_files::open(path)?).take(most_bytes + 1);
    let length = file.read_to_string(&mut text).map_err(|error| FileError::new(path, None, error))?;
    if length as u64 > most_bytes {
        return Err(FileError::new(path, None, if_longer));
    }
    Ok(text)
}

fn parse_settings(path: &Path, text: &str) -> Result<Settings> {
    let fault = |key: String, error: &toml::de::Error| {
        let line = error.span().and_then(|span| text.get(..span.start)?.split('\n').count().try_into().ok());
        FileError::new(path, line, format_args!("{key}{}", error.message()))
    };
    let document = toml::Deserializer::parse(text).map_err(|error| fault(String::new(), &error))?;
    let settings = serde_path_to_error::deserialize(document);
    let mut settings: Settings = settings.map_err(|error| fault(format!("{}: ", error.path()), error.inner()))?;
    settings.read_prompts(|prompt| {
        let beside_the_settings = path.parent().unwrap_or(Path::new("")).join(prompt);
        read_text(&beside_the_settings, MAX_PROMPT_BYTES, "a prompt is at most 64 KiB")
            .map_err(|error| error.to_string())
    });
    Ok(settings)
}
