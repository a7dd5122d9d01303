//! The rules of the crate graph that Cargo does not hold by itself.

#![allow(clippy::unwrap_used)]

use std::{fs, path::Path};

use toml::Table;

const STORE: &str = "lastword-store";
/// What the doors stand on. These are held to the same rules.
const SHARED: [&str; 2] = ["crates/http", "crates/views"];

struct Manifest {
    name: String,
    /// By their real names, and without those for tests.
    dependencies: Vec<String>,
}

fn manifest(folder: impl AsRef<Path>) -> Manifest {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).join("Cargo.toml");
    let manifest: Table = fs::read_to_string(path).unwrap().parse().unwrap();
    let mut dependencies = Vec::new();
    for (key, details) in manifest["dependencies"].as_table().unwrap() {
        let renamed_from = details.get("package").and_then(|name| name.as_str());
        dependencies.push(renamed_from.unwrap_or(key).to_owned());
    }
    Manifest { name: manifest["package"]["name"].as_str().unwrap().to_owned(), dependencies }
}

fn doors() -> Vec<Manifest> {
    let folders = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("crates/doors")).unwrap();
    let doors: Vec<_> = folders.map(|folder| manifest(folder.unwrap().path())).collect();
    assert!(doors.iter().any(|door| door.name == "lastword-api"));
    doors
}

#[test]
fn only_the_command_line_depends_on_a_door() {
    let door_names: Vec<_> = doors().into_iter().map(|door| door.name).collect();
    for Manifest { name, dependencies } in doors().into_iter().chain(SHARED.map(manifest)) {
        for dependency in dependencies {
            assert!(!door_names.contains(&dependency), "{name} depends on {dependency}; share it in lastword-views");
        }
    }
}

#[test]
fn no_door_depends_on_the_store() {
    let command_line = manifest(".");
    for Manifest { name, dependencies } in doors().into_iter().chain(SHARED.map(manifest)).chain([command_line]) {
        let reaches_sql = dependencies.iter().any(|dependency| dependency == STORE || dependency == "sqlx");
        assert!(!reaches_sql, "{name} can reach the database; give the engine a command or a view instead");
    }
}
