//! Any bytes are refused, or give an orderly series that reads the same when it is saved again.

#![no_main]

use lastword_files::CandleOptions;
use lastword_fuzz::candles;
use lastword_market::Candle;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let options = CandleOptions::default();
    let Ok(series) = candles(bytes, &options) else { return };
    assert!(series.candles.windows(2).all(|pair| pair[0].close_time(series.timeframe) <= pair[1].open_time));
    assert!(series.candles.iter().all(|c| c.low <= c.open.min(c.close) && c.open.max(c.close) <= c.high));
    assert!(series.inferred_tick().get().is_sign_positive() && series.gaps().count() < series.candles.len());

    let row = |Candle { open_time, open, high, low, close, volume, .. }: &Candle| {
        format!("{open_time},{open},{high},{low},{close},{}\n", volume.map(|v| v.to_string()).unwrap_or_default())
    };
    let saved = format!("timestamp,open,high,low,close,volume\n{}", series.candles.iter().map(row).collect::<String>());
    assert_eq!(candles(saved.as_bytes(), &options).unwrap().candles, series.candles);
});
