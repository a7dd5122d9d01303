//! The candles that charts are drawn from. No decision reads them.

use std::{fmt::Write, ops::Range};

use jiff::Timestamp;
use lastword_gate::ids::MarketId;
use lastword_market::{Candle, Timeframe};

use crate::{
    Store, StoreError,
    columns::{day, text},
};

impl Store {
    /// Appends candles to their days. Each day is one row, with a line of text for each candle.
    pub async fn add_candles(
        &self,
        market: &MarketId,
        timeframe: Timeframe,
        candles: &[Candle],
    ) -> Result<(), StoreError> {
        let mut tx = self.begin().await?;
        for of_day in candles.chunk_by(|one, next| day(one.open_time) == day(next.open_time)) {
            let mut lines = String::new();
            for Candle { open_time, open, high, low, close, .. } in of_day {
                // Writing to a string cannot fail.
                let _ = writeln!(lines, "{} {open} {high} {low} {close}", open_time.as_second());
            }
            let upsert = sqlx::query(
                "INSERT INTO candle_days (series, day, candles) VALUES ($1, $2, $3)
                 ON CONFLICT (series, day) DO UPDATE SET candles = candle_days.candles || $3",
            );
            upsert
                .bind(series(market, timeframe))
                .bind(day(of_day[0].open_time))
                .bind(lines)
                .execute(&mut *tx.sql)
                .await?;
        }
        tx.commit().await
    }

    /// The candles that open in `span`, oldest first. One that was added twice is given once.
    pub async fn candles(
        &self,
        market: &MarketId,
        timeframe: Timeframe,
        span: Range<Timestamp>,
    ) -> Result<Vec<Candle>, StoreError> {
        let select = sqlx::query("SELECT candles FROM candle_days WHERE series = $1 AND day >= $2 AND day <= $3");
        let select = select.bind(series(market, timeframe)).bind(day(span.start)).bind(day(span.end));
        let mut candles = Vec::new();
        for row in select.fetch_all(&self.pool).await? {
            candles.extend(text(&row, "candles")?.lines().filter_map(candle));
        }
        candles.retain(|candle| span.contains(&candle.open_time));
        candles.sort_by_key(|candle| candle.open_time);
        candles.dedup_by_key(|candle| candle.open_time);
        Ok(candles)
    }
}

fn series(market: &MarketId, timeframe: Timeframe) -> String {
    format!("{market}/{timeframe}")
}

fn candle(line: &str) -> Option<Candle> {
    let mut fields = line.split(' ');
    let time = Timestamp::from_second(fields.next()?.parse().ok()?).ok()?;
    let mut price = || fields.next()?.parse().ok();
    Candle::new(time, [price()?, price()?, price()?, price()?], None).ok()
}
