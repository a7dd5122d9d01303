//! Test databases, and a way into them behind lastword's back.

use sqlx::{AnyConnection, AssertSqlSafe, Connection, Executor, Row};

/// The URL of a new database, if `LASTWORD_TEST_POSTGRES` names a server.
pub async fn new_postgres() -> Option<String> {
    let server = std::env::var("LASTWORD_TEST_POSTGRES").ok()?;
    let name = format!("test_{}", uuid::Uuid::new_v4().simple());
    Backdoor::to(&format!("{server}/postgres")).await.run(&format!("CREATE DATABASE {name}")).await.unwrap();
    Some(format!("{server}/{name}"))
}

pub struct Backdoor(AnyConnection);

impl Backdoor {
    pub async fn to(url: &str) -> Backdoor {
        sqlx::any::install_default_drivers();
        Backdoor(AnyConnection::connect(url).await.unwrap())
    }

    pub async fn to_file(path: &std::path::Path) -> Backdoor {
        Backdoor::to(&format!(
            "sqlite:{}",
            form_urlencoded::byte_serialize(path.as_os_str().as_encoded_bytes())
                .collect::<String>()
                .replace('+', "%20")
        ))
        .await
    }

    pub fn is_postgres(&self) -> bool {
        self.0.backend_name() == "PostgreSQL"
    }

    pub async fn run(&mut self, sql: &str) -> Result<(), String> {
        self.0.execute(AssertSqlSafe(sql.to_owned())).await.map(drop).map_err(|error| error.to_string())
    }

    /// The first column of the first row.
    pub async fn text(&mut self, sql: &str) -> Option<String> {
        self.0.fetch_optional(AssertSqlSafe(sql.to_owned())).await.unwrap().map(|row| row.get(0))
    }

    pub async fn count(&mut self, from: &str) -> i64 {
        self.0.fetch_one(AssertSqlSafe(format!("SELECT COUNT(*) FROM {from}"))).await.unwrap().get(0)
    }

    pub async fn close(self) {
        self.0.close().await.unwrap();
    }
}
