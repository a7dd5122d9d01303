//! Funding rates, and finding their files.

use std::{fs, path::Path};

use lastword_files::{Holds, TimeOptions, freqtrade_symbol, funding_beside, read_funding};

fn read(text: &str) -> Result<Vec<String>, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(file.path(), text).unwrap();
    let rates = read_funding(&[file.path().to_owned()], &TimeOptions::default(), &[]).map_err(|error| error.cause)?;
    Ok(rates.settlements().iter().map(|settlement| format!("{} {}", settlement.at, settlement.rate)).collect())
}

#[test]
fn each_tools_layout_gives_the_same_rates() {
    for text in [
        "timestamp,funding_rate\n2024-01-01T00:00:00Z,0.0001\n2024-01-01T04:00:00Z,-0.00005\n",
        "date,open,high,low,close,volume\n2024-01-01 00:00,0.0001,0,0,0,0\n2024-01-01 04:00,-5e-05,0,0,0,0\n",
        "[[1704067200000,0.0001,0.0,0.0,0.0,0.0],[1704081600000,-5e-05,0.0,0.0,0.0,0.0]]",
        "calc_time,funding_interval_hours,last_funding_rate\n1704067200003,4,0.00010000\n1704081600000,4,-0.00005\n",
        r#"{"retCode":0,"result":{"list":[{"fundingRate":"-0.00005","fundingRateTimestamp":"1704081600000"},
            {"fundingRate":"0.0001","fundingRateTimestamp":"1704067200000"}]}}"#,
        "Rates\ntime,rate\n----,----\n2024-01-01 00:00,0.0001\n2024-01-01 04:00,-0.00005\n",
        "time,Funding Rate (%)\n2024-01-01 00:00,0.01\n2024-01-01 04:00,-0.005\n",
        "time,rate\n2024-01-01 00:00,0.0100%\n2024-01-01 04:00,−0.0050%\n",
        "date,time,symbol,rate\n2024-01-01,00:00,BTC/USDT,0.0001\n2024-01-01,04:00,btcusdt,-0.00005\n",
        "fundingRate,realizedRate,fundingTime\n0.3,-0.00005,1704081600000\n0.3,0.0001,1704067200000\n",
    ] {
        assert_eq!(read(text).unwrap(), ["2024-01-01T00:00:00Z 0.0001", "2024-01-01T04:00:00Z -0.00005"], "{text}");
    }
}

#[test]
fn what_cannot_be_funding_is_refused_with_its_cause() {
    for (text, cause) in [
        ("", "the file is empty"),
        ("timestamp,price\n2024-01-01,1\n", "pass --column rate=NAME"),
        ("date,open,high,low,close\n2024-01-01,0.00001,0.00002,0.00001,0.00001\n", "these are candles"),
        ("timestamp,rate\n,%\n2024-01-01,0.01\n", "the date is empty"),
        ("time,symbol,rate\n2024-01-01,BTC,0.001\n2024-01-02,ETH,0.001\n", "it has both BTC and ETH"),
        ("timestamp,rate\n2024-01-01,0.5\n", "a fraction"),
        ("timestamp,rate\n2024-01-01,\n", "the rate: it is empty"),
        ("timestamp,rate\n2024-01-01,0.001\n2024-01-01,0.002\n", "has two rates"),
    ] {
        assert!(read(text).unwrap_err().contains(cause), "{text}");
    }
}

#[test]
fn a_candle_file_finds_its_own_funding_and_no_other_markets() {
    let folder = tempfile::tempdir().unwrap();
    for name in [
        "ETH_USDT_USDT-1h-funding_rate.feather",
        "ETH_USDT_USDT-8h-funding_rate.json.gz",
        "ETH_USDT_USDT-8h-funding_rate.h5",
        "ETH_USDT_USDT-8h-mark.feather",
        "ETHFI_USDT_USDT-8h-funding_rate.feather",
        "bybit-ETHUSDT-15m-funding.csv",
    ] {
        fs::write(folder.path().join(name), "").unwrap();
    }
    let beside = |name: &str| {
        let found = funding_beside(&folder.path().join(name));
        Vec::from_iter(found.iter().map(|path| path.file_name().unwrap().to_str().unwrap().to_owned()))
    };
    assert_eq!(
        beside("ETH_USDT_USDT-15m-futures.feather"),
        ["ETH_USDT_USDT-1h-funding_rate.feather", "ETH_USDT_USDT-8h-funding_rate.json.gz"]
    );
    assert_eq!(beside("bybit-ETHUSDT-15m.csv.gz"), ["bybit-ETHUSDT-15m-funding.csv"]);
    assert!(beside("ETH_USDT-15m.feather").is_empty() && beside("okx-ETHUSDT-15m.csv").is_empty());
}

#[test]
fn freqtrades_names_say_the_symbol_and_the_contents() {
    let path = Path::new("data/USDC_USDT_USDT-15m-futures.feather");
    assert_eq!(freqtrade_symbol(path).unwrap().as_str(), "USDCUSDT");
    assert_eq!(Holds::by_name(path), Holds::Candles);
    assert_eq!(Holds::by_name(Path::new("BTC_USDT_USDT-8h-mark.feather")), Holds::ReferencePrices);
    assert_eq!(Holds::by_name(Path::new("spy-5m-index.csv")), Holds::Candles);
}
