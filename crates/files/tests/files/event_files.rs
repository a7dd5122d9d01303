use lastword_files::{Event, FileError, read_events};

const CLEAN: &str = "ticker,date,kind\nAAPL,2025-05-01,earnings\nKO,2025-06-13,dividend\n";

fn read(text: &str) -> Result<Vec<Event>, FileError> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("events.csv");
    std::fs::write(&path, text).unwrap();
    read_events(&path)
}

#[test]
fn a_spreadsheets_file_gives_the_clean_ones_events() {
    let clean = read(CLEAN).unwrap();
    assert_eq!(clean.len(), 2);
    for variant in [
        format!("\u{feff}{}", CLEAN.to_uppercase().replace(',', ";").replace('\n', "\r\n")),
        CLEAN.replace("2025-05-01", "5/1/2025").replace("2025-06-13", "6/13/2025"),
        "kind,ticker,date,note\nEarnings,aapl,2025-05-01,after the close\n\nex-dividend,KO,2025-06-13,\n".into(),
    ] {
        assert_eq!(read(&variant), Ok(clean.clone()), "{variant}");
    }
    for empty in ["", "ticker,date,kind\n"] {
        assert_eq!(read(empty), Ok(Vec::new()));
    }
}

#[test]
fn a_bad_row_is_named() {
    for (text, cause) in [
        (CLEAN.replace("dividend", "split"), "line 3: kind"),
        (CLEAN.replace("06-13", "06-31"), "line 3"),
        (CLEAN.replace("KO", ""), "line 3: ticker"),
        (CLEAN.replace(",dividend", ""), "line 3"),
        (CLEAN.replace("ticker,date,kind\n", ""), "line 1: the header"),
    ] {
        let error = read(&text).unwrap_err().to_string();
        assert!(error.contains(cause), "expected `{cause}` in: {error}");
    }
}
