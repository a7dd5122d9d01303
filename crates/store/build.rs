//! Lists the migrations, to be compiled in. `sqlx::migrate!` does the same, but builds both database drivers a second time.

use std::{env, error::Error, fmt::Write, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=migrations");
    let mut list = String::new();
    for entry in fs::read_dir("migrations")? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let Some(stem) = name.strip_suffix(".sql") else { continue };
        let (version, description) = stem.split_once('_').ok_or("a migration is named NUMBER_WORDS.sql")?;
        let version: i64 = version.parse()?;
        let description = description.replace('_', " ");
        writeln!(list, "({version}, {description:?}, {:?}),", fs::read_to_string(&path)?)?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("migrations.rs"), format!("&[{list}]"))?)
}
