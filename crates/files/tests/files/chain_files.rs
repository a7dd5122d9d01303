use lastword_files::{ChainOptions, FileError, quote_time, read_chain};
use lastword_gate::options::{Quotes, Right};
use lastword_options::Chain;

pub const ROWS: &str = "\
ticker,date,spot,type,expiry,strike,bid,ask,open_interest
XYZ,2025-06-02,100.5,put,2025-07-18,95,1.1,1.25,10
XYZ,2025-06-02,100.5,call,2025-07-18,95,6.5,6.75,20
";

const CBOE_TABLE: &str = "
XYZ Corp,Last: 100.5,Change:  1
\"Date: June 2, 2025 at 4:00 PM EDT\",Bid: 100.4,Ask: 100.6,Size: 1*1
Expiration Date,Calls,Last Sale,Bid,Ask,Open Interest,Strike,Puts,Last Sale,Bid,Ask,Open Interest
Fri Jul 18 2025,XYZ250718C00095000,6,6.5,6.75,20,95.00,XYZ250718P00095000,1,1.1,1.25,10
Fri Jul 18 2025,XYZ1250718C00095000,6,9,9.5,20,95.00,XYZ1250718P00095000,1,3,3.5,10
";

const CBOE_JSON: &str = r#"{"timestamp": "2025-06-02 20:00:00", "data": {"current_price": 100.5, "options": [
  {"option": "XYZ250718C00095000", "bid": 6.5, "ask": 6.75, "open_interest": 20.0},
  {"option": "XYZ250718P00095000", "bid": 1.1, "ask": 1.25, "open_interest": 10.0},
  {"option": "XYZ250530P00095000", "bid": 0.0, "ask": 0.01, "open_interest": 1.0}]}}"#;

pub fn read(text: &str, options: &ChainOptions) -> Result<Chain, FileError> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("saved-XYZ.csv");
    std::fs::write(&path, text).unwrap();
    read_chain(&path, options)
}

pub fn contents(chain: &Chain) -> String {
    let sides: Vec<_> = chain
        .expiries()
        .iter()
        .map(|expiry| (&expiry.root, expiry.dte, Right::BOTH.map(|right| expiry.side(right))))
        .collect();
    format!("{} {} {} {sides:?}", chain.ticker, chain.spot, chain.as_of)
}

#[test]
fn every_layout_gives_the_same_chain() {
    let clean = read(ROWS, &ChainOptions::default()).unwrap();
    let put = clean.quote(&"XYZ250718P00095000".parse().unwrap()).unwrap();
    assert_eq!((put.bid.to_string(), put.ask.to_string(), clean.expiries()[0].dte), ("1.10".into(), "1.25".into(), 46));
    for variant in [
        CBOE_TABLE.to_owned(),
        CBOE_TABLE.replace(',', ";").replace("2; 2025", "2, 2025").replace('.', ","),
        CBOE_JSON.to_owned(),
        format!("\u{feff}Quotes\r\n\r\n{}", ROWS.to_uppercase().replace('\n', "\r\n")),
        ROWS.replace(',', ";").replace('.', ","),
        ROWS.replace("2025-06-02", "6/2/25").replace("2025-07-18", "7/18/25"),
        ROWS.replace("2025-06-02", "02/06/2025").replace("2025-07-18", "18/07/2025"),
        ROWS.replace("ticker,", "").replace("XYZ,", ""),
        ROWS.replace("interest\n", "interest\n,,$,,,$,$,$,-\n"),
        ROWS.replace("date", "quote_date,quote_time").replace("2025-06-02", "2025-06-02,16:00:00"),
        ROWS.replace("2025-06-02", "2025-06-02 00:00:00+00:00"),
        ROWS.replace("2025-06-02", "1748822400000"),
        ROWS.replacen("100.5", "0", 1),
        ROWS.repeat(2),
        CBOE_TABLE.replace("Calls", "x").replace("Puts", "Calls").replace(",x,", ",Puts,"),
    ] {
        assert_eq!(
            read(&variant, &ChainOptions::default()).map(|chain| contents(&chain)),
            Ok(contents(&clean)),
            "{variant}"
        );
    }
}

#[test]
fn options_supply_what_a_file_lacks_and_pick_from_one_that_has_more() {
    let expected = contents(&read(ROWS, &ChainOptions::default()).unwrap());
    let as_of = quote_time("2025-06-02", None).ok();
    let options =
        ChainOptions { as_of, spot: "100.5".parse().ok(), ticker: "XYZ".parse().ok(), ..ChainOptions::default() };
    let data = ROWS.split_once('\n').unwrap().1;
    for text in [
        ROWS.replace("date,spot,", "").replace("2025-06-02,100.5,", ""),
        format!("{}{data}", ROWS.replace("06-02", "05-30").replace("1.1", "1.0")),
        format!("{ROWS}{}", data.replace("XYZ", "ABC")),
        CBOE_TABLE.replace("June 2, 2025 at", "2. Juni des Jahres 2025 um"),
    ] {
        assert!(read(&text, &ChainOptions::default()).is_err());
        assert_eq!(read(&text, &options).map(|chain| contents(&chain)), Ok(expected.clone()), "{text}");
    }
}

#[test]
fn bad_input_names_its_cause() {
    for (text, cause) in [
        (String::new(), "line 1: the file is empty"),
        (ROWS.replace("ask", "last"), "line 1: the header has no `ask` column"),
        (ROWS.replace("1.25", "cheap"), "line 2: ask: `cheap` is not a number"),
        (ROWS.replace("call", "put"), "line 3: XYZ250718P00095000 appears twice"),
        (ROWS.replace("put", "stock"), "line 2: type"),
        (ROWS.replace("spot", "other").replace("1.1,", "0,"), "pass --spot"),
        (ROWS.replace("100.5", "97.4"), "a spot of 97.40 is more than 3% from the 100.45 that put-call parity gives"),
        (ROWS.replace(",6.75,20\n", ""), "line 3: the row has 7 of 9 cells"),
        (ROWS.replace("1.25", "1,25"), "line 2: the row has 10 cells in a table of 9 columns"),
        (ROWS.replace("2025-06-02", ""), "line 2: the date is empty"),
        (CBOE_TABLE.replace("Calls,Last Sale,Bid", "Bid,Last Sale,Calls"), "come before their own `Bid`"),
        (ROWS.replace("2025-07", "2125-07"), "line 2: expiry: 2125-07-18 is not in the years"),
        (CBOE_JSON[..200].to_owned(), "cut off"),
    ] {
        let error = read(&text, &ChainOptions::default()).unwrap_err().to_string();
        assert!(error.contains(cause), "expected `{cause}` in: {error}");
    }
}

#[test]
fn a_missing_bid_is_no_quote_rather_than_a_bid_of_zero() {
    let chain = read(&ROWS.replace("1.1,", "NaN,"), &ChainOptions::default()).unwrap();
    assert!(!chain.quote(&"XYZ250718P00095000".parse().unwrap()).unwrap().is_usable());
}

#[test]
fn a_file_with_no_spot_takes_it_from_parity_and_says_so() {
    let implied = read(&ROWS.replace("spot", "other"), &ChainOptions::default()).unwrap();
    assert_eq!((implied.spot.to_string(), implied.spot_source.is_some()), ("100.45".into(), true));
    assert_eq!(implied.expiries()[0].forward.unwrap().spot, 100.45);
    assert_eq!(read(&ROWS.replace("100.5", "97.5"), &ChainOptions::default()).unwrap().spot_source, None);
}
