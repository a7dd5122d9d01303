//! Made-up candles that depend only on their time, from 2024 to the one that is still forming.

const LISTED_AT_MS: i64 = 1_704_067_200_000;

/// Open times from `last` back to `first`, on a grid moved by `shift`. All are in milliseconds.
pub(crate) fn newest_first(length: i64, shift: i64, first: i64, last: i64) -> impl Iterator<Item = i64> {
    let newest = last - (last - shift).rem_euclid(length);
    (0..).map(move |back| newest - back * length).take_while(move |open| *open >= first.max(LISTED_AT_MS))
}

/// The open, high, low and close.
pub(crate) fn prices(open_time: i64) -> [i64; 4] {
    let open = 100 + open_time / 60_000 % 7;
    [open, open + 2, open - 1, open + 1]
}
