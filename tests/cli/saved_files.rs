//! Real files as people saved them. Each expected value was read off the file itself.

use std::{fs, path::PathBuf};

use lastword_files::{CandleOptions, ChainOptions, quote_time, read_candles, read_chain};
use lastword_gate::options::{BidAsk, Quotes, Right};
use lastword_market::Candle;
use lastword_options::Listed;

use crate::{Sandbox, reference};

/// The name, the number of candles, their timeframe, and the oldest one.
const CANDLES: [&str; 11] = [
    "binance-futures-dump-header-LINKUSDT-1m.csv 600 1m 2026-02-01T00:00:00Z 9.982 9.99 9.974 9.987 24464.35",
    "binance-spot-dump-microseconds-BTCUSDT-1h.csv 24 1h 2025-06-01T00:00:00Z \
     104591.88 104647.11 104320.02 104446.49 293.78295",
    "binance-spot-dump-ms-BTCUSDT-1h.csv 24 1h 2024-10-28T00:00:00Z 68021.69 68116.78 67839.9 67859.91 555.35912",
    "cryptodatadownload-BTCUSDT-1h.csv 600 1h 2021-05-16T01:00:00Z 47282.38 48215.96 47282.37 48059.99 3005.465226",
    "freqtrade-SHIB_USDT-5m.json 600 5m 2023-02-18T10:35:00Z \
     0.000013133 0.000013137 0.000013108 0.000013112 1000514276.4029999971",
    "freqtrade-XRP_USDT_USDT-5m-futures.json 1999 5m 2021-11-15T00:00:00Z 1.1893 1.1954 1.1891 1.1941 9289043.5",
    "metatrader5-tab-EURUSD-15m.csv 600 15m 2023-01-02T07:00:00Z 1.07016 1.07017 1.06909 1.06972 0",
    "smc-library-EURUSD-15m.csv 600 15m 2022-10-10T00:00:00Z 0.97312 0.97369 0.97312 0.97357 0",
    "tradingview-iso-offset-BTCUSDT-15m.csv 600 15m 2024-12-01T00:00:00Z 96407.99 96584 96350.13 96566.33 98.77594",
    "yfinance-history-SPY-5m.csv 600 5m 2026-05-21T13:30:00Z \
     738.6400146484375 738.6900024414062 737.6199951171875 738.5599975585938 2185647",
    "yfinance-multirow-BTC-USD-1h.csv 600 1h 2024-01-01T00:00:00Z \
     42280.234375 42517.6015625 42277.7265625 42477.25390625 0",
];

/// The name, the spot, the quote's time, and one contract with its bid and ask.
const CHAINS: [&str; 7] = [
    "cboe-json-RUT-2023-09-20.json 1806.1193 2023-09-21T03:17:42Z RUTW230929C01440000 366.80 371.10",
    "cboe-table-SPX-2022-12-12-no-quotes.csv 3990.5601 2022-12-13T01:30:00Z SPXW230103P04400000 0 0",
    "cboe-table-SPX-2023-09-14.csv 4505.1001 2023-09-14T20:31:00Z SPXW231005P04390000 11.30 11.80",
    "cboe-table-SPY-2023-09-14.csv 450.81 2023-09-14T20:31:00Z SPY240920P00580000 129.83 131.39",
    "ivolatility-AAPL-2014-08-07.csv 94.48 2014-08-07T20:00:00Z AAPL141018C00057860 36.05 37.45",
    "minimal-MSFT-2021-11-22.csv 342.25 2021-11-22T21:00:00Z MSFT211126C00150000 192.15 192.40",
    "yfinance-SPY-2026-05-01.csv 720.65 2026-05-01T20:00:00Z SPY260731P00475000 0.94 0.95",
];

#[test]
#[ignore = "needs the reference data"]
fn every_saved_candle_file_gives_its_values() {
    for expected in CANDLES {
        let name = expected.split(' ').next().unwrap();
        let path = reference(&format!("data/candles/as-saved/{name}"));
        let series = read_candles(&[path], &CandleOptions::default(), |_| {}).unwrap();
        let (count, Candle { open_time, open, high, low, close, volume, .. }) =
            (series.candles.len(), series.candles[0]);
        let (timeframe, volume) = (series.timeframe, volume.unwrap());
        assert_eq!(format!("{name} {count} {timeframe} {open_time} {open} {high} {low} {close} {volume}"), expected);
    }
}

#[test]
#[ignore = "needs the reference data"]
fn every_saved_chain_gives_its_values() {
    for expected in CHAINS {
        let words: Vec<_> = expected.split(' ').collect();
        let (name, symbol, mut options) = (words[0], words[3], ChainOptions::default());
        if name.starts_with("minimal") {
            (options.spot, options.as_of) = (words[1].parse().ok(), quote_time(words[2], None).ok());
        }
        let chain = read_chain(&reference(&format!("data/chains/snapshots/{name}.gz")), &options).unwrap();
        let BidAsk { bid, ask } = chain.quote(&symbol.parse().unwrap()).unwrap();
        assert_eq!(format!("{name} {} {} {symbol} {bid} {ask}", chain.spot, chain.as_of), expected);
    }
}

fn files_in(folder: &str) -> Vec<PathBuf> {
    let files = Vec::from_iter(fs::read_dir(reference(folder)).unwrap().map(|entry| entry.unwrap().path()));
    assert!(files.len() > 5);
    files
}

#[test]
#[ignore = "needs the reference data"]
fn every_vendors_layout_gives_its_plain_twins_result() {
    let candles = |path| read_candles(&[path], &CandleOptions::default(), |_| {}).unwrap().candles;
    for path in files_in("data/layouts/candles") {
        assert!(candles(path.clone()) == candles(path.with_file_name("plain.csv")), "{}", path.display());
    }
    for path in files_in("data/layouts/chains") {
        let spot = "450.81".parse().ok().filter(|_| path.ends_with("alpha-vantage.csv"));
        let quotes = |path: &PathBuf| {
            let chain = read_chain(path, &ChainOptions { spot, ..ChainOptions::default() }).unwrap();
            let mut lines = vec![format!("{} {} {}", chain.ticker, chain.spot, chain.as_of)];
            for (expiry, right) in chain.expiries().iter().flat_map(|expiry| Right::BOTH.map(|right| (expiry, right))) {
                let line = |listed: &Listed| {
                    format!("{} {} {right} {} {:?}", expiry.root, expiry.date, listed.strike, listed.quote)
                };
                lines.extend(expiry.side(right).iter().map(line));
            }
            lines
        };
        assert_eq!(quotes(&path), quotes(&path.with_file_name("plain.csv")), "{}", path.display());
    }
}

#[test]
fn a_choice_of_columns_reaches_every_command_that_reads_a_file() {
    let sandbox = Sandbox::new();
    sandbox.write_candles("bybit-SIMUSDT.csv", 300);
    sandbox.write_chain("chain.csv");
    sandbox.write("signals.csv", "time,symbol,side\n2025-01-02,SIMUSDT,long\n");
    for (command, file, known, field) in [
        ("levels bybit-SIMUSDT.csv", "bybit-SIMUSDT.csv", "close", "close"),
        ("replay bybit-SIMUSDT.csv --signals signals.csv", "signals.csv", "time", "signal_time"),
        ("condors scan --chain chain.csv", "chain.csv", "ask", "ask"),
        ("condors replay --history chain.csv", "chain.csv", "date", "date"),
    ] {
        let plain = fs::read_to_string(sandbox.path(file)).unwrap();
        let expected = sandbox.run(command).ok();
        sandbox.write(file, plain.replacen(known, "Unheard of", 1));
        sandbox.run(command).fails(1, &format!("--column {field}=NAME"));
        assert_eq!(sandbox.run(&format!("{command} --column {field}=unheard_of")).ok(), expected);
        sandbox.write(file, plain);
    }
    sandbox.run("levels bybit-SIMUSDT.csv --column Last").fails(2, "expected FIELD=COLUMN");
    let config = sandbox.run("mcp --chain chain.csv --column ask=8 --print-config").json();
    assert!(config["mcpServers"]["lastword"]["args"].to_string().contains(r#""--column","ask=8""#));
}
