//! Every field that is read from a table, and what vendors call it. To teach a reader a vendor's name, add it here.
//!
//! A name is written in lower case with only its letters and digits, so `[C_BID]` is `cbid`.

#[derive(Debug, Clone, Copy)]
pub struct Field {
    /// What `--column` and the error messages call it.
    pub key: &'static str,
    /// In order of preference.
    pub names: &'static [&'static str],
}

/// A candle. Its time is when it opens.
pub mod candle {
    use super::Field;

    /// The last four are a data frame's index.
    pub const TIME: Field = Field {
        key: "time",
        names: &[
            "candledatetimeutc",
            "timestamp",
            "opentime",
            "starttime",
            "datetime",
            "unix",
            "date",
            "time",
            "ts",
            "t",
            "gmttime",
            "localtime",
            "day",
            "tsevent",
            "hdtsevent",
            "windowstart",
            "timeperiodstart",
            "timeopen",
            "opendate",
            "unixtime",
            "unixtimestamp",
            "epoch",
            "start",
            "begin",
            "utc",
            "etcutc",
            "dtyyyymmdd",
            "tradedate",
            "tradingday",
            "",
            "indexlevel0",
            "unnamed0",
            "index",
        ],
    };
    /// The time of day, where it has a column of its own.
    pub const CLOCK: Field = Field { key: "clock", names: &["time", "timeofday"] };
    pub const OPEN: Field = Field {
        key: "open",
        names: &["open", "openprice", "openlast", "o", "openingprice", "priceopen", "pxopen", "mido"],
    };
    pub const HIGH: Field = Field {
        key: "high",
        names: &["high", "highprice", "highlast", "h", "highestprice", "pricehigh", "pxhigh", "midh"],
    };
    pub const LOW: Field =
        Field { key: "low", names: &["low", "lowprice", "lowlast", "l", "lowestprice", "pricelow", "pxlow", "midl"] };
    pub const CLOSE: Field = Field {
        key: "close",
        names: &[
            "close",
            "closeprice",
            "closelast",
            "c",
            "closingprice",
            "priceclose",
            "pxlast",
            "midc",
            "last",
            "latest",
            "lastprice",
            "tradeprice",
            "price",
        ],
    };
    pub const VOLUME: Field = Field {
        key: "volume",
        names: &["volume", "vol", "v", "candleacctradevolume", "basevolume", "totalvolume", "pxvolume"],
    };

    pub const ALL: &[Field] = &[TIME, CLOCK, OPEN, HIGH, LOW, CLOSE, VOLUME];
}

/// A funding rate.
pub mod funding {
    use super::Field;

    pub const TIME: Field = Field {
        key: "funding_time",
        names: &["fundingtime", "fundingratetimestamp", "calctime", "timestamp", "datetime", "date", "time"],
    };
    pub const CLOCK: Field = Field { key: "funding_clock", names: &["time"] };
    /// freqtrade keeps a rate as a candle's `open`.
    pub const RATE: Field =
        Field { key: "rate", names: &["realizedrate", "fundingrate", "lastfundingrate", "rate", "open"] };

    pub const ALL: &[Field] = &[TIME, CLOCK, RATE];
}

/// A trader's own signal.
pub mod signal {
    use super::Field;

    pub const TIME: Field =
        Field { key: "signal_time", names: &["time", "timestamp", "datetime", "date", "signaltime"] };
    pub const CLOCK: Field = Field { key: "signal_clock", names: &["time"] };
    pub const SYMBOL: Field = Field { key: "symbol", names: &["symbol", "ticker", "pair", "instrument"] };
    pub const SIDE: Field = Field { key: "side", names: &["side", "direction"] };
    pub const ENTRY: Field = Field { key: "entry", names: &["entry", "entryprice"] };
    pub const STOP_LOSS: Field =
        Field { key: "stop_loss", names: &["stoploss", "sl", "stop", "stoplossprice", "stopprice"] };
    pub const TAKE_PROFIT: Field =
        Field { key: "take_profit", names: &["takeprofit", "tp", "target", "takeprofitprice", "targetprice"] };
    pub const ID: Field = Field { key: "id", names: &["id", "signalid"] };
    pub const SOURCE: Field = Field { key: "source", names: &["source"] };
    pub const NOTE: Field = Field { key: "note", names: &["note", "notes"] };

    pub const ALL: &[Field] = &[TIME, CLOCK, SYMBOL, SIDE, ENTRY, STOP_LOSS, TAKE_PROFIT, ID, SOURCE, NOTE];
}

/// An option's quote. Those that start with `CALL` or `PUT` are for a row that has both.
pub mod chain {
    use super::Field;

    pub const DATE: Field = Field {
        key: "date",
        names: &[
            "quotetime",
            "quotereadtime",
            "quotedate",
            "spotdate",
            "asof",
            "datadate",
            "date",
            "datetime",
            "timestamp",
            "quotedatetime",
            "tradedate",
            "snapshotdate",
            "asofdate",
            "pricedate",
            "quoteunixtime",
        ],
    };
    pub const CLOCK: Field = Field { key: "clock", names: &["quotetime", "time"] };
    pub const TICKER: Field = Field {
        key: "ticker",
        names: &["root", "underlying", "underlyingsymbol", "ticker", "symbol", "actsymbol", "underlyingticker"],
    };
    pub const SPOT: Field = Field {
        key: "spot",
        names: &[
            "spot",
            "spotprice",
            "underlyinglast",
            "underlyingprice",
            "stockpriceclose",
            "stockprice",
            "s",
            "activeunderlyingprice1545",
            "activeunderlyingprice",
            "underlyingclose",
            "underlyinglastprice",
            "underlyingmark",
            "underlyingvalue",
            "undprice",
            "spotpx",
            "stkpx",
        ],
    };
    pub const SPOT_BID: Field =
        Field { key: "spot_bid", names: &["underlyingbid", "underlyingbid1545", "underlyingbideod"] };
    pub const SPOT_ASK: Field =
        Field { key: "spot_ask", names: &["underlyingask", "underlyingask1545", "underlyingaskeod"] };
    /// An OCC symbol.
    pub const CONTRACT: Field = Field {
        key: "contract",
        names: &[
            "calls",
            "puts",
            "contractsymbol",
            "optionsymbol",
            "optionroot",
            "occsymbol",
            "option",
            "contract",
            "symbol",
            "contractid",
            "contractname",
            "optionticker",
            "osisymbol",
            "opra",
        ],
    };
    pub const RIGHT: Field = Field {
        key: "type",
        names: &[
            "optiontype",
            "callput",
            "putcall",
            "right",
            "type",
            "cp",
            "cpflag",
            "side",
            "contracttype",
            "optionright",
        ],
    };
    pub const EXPIRY: Field = Field {
        key: "expiry",
        names: &[
            "expiry",
            "expiration",
            "expirationdate",
            "expirydate",
            "expdate",
            "exdate",
            "exp",
            "expiredate",
            "expirdate",
            "maturity",
        ],
    };
    pub const STRIKE: Field = Field { key: "strike", names: &["strike", "strikeprice", "exerciseprice"] };
    /// pandas adds `.1` to a name that it meets again.
    pub const BID: Field =
        Field { key: "bid", names: &["bid", "bidprice", "bestbid", "bid1545", "bideod", "bidpx", "bid1"] };
    pub const ASK: Field =
        Field { key: "ask", names: &["ask", "askprice", "bestask", "offer", "ask1545", "askeod", "askpx", "ask1"] };
    pub const OPEN_INTEREST: Field =
        Field { key: "open_interest", names: &["openinterest", "oi", "openint", "openinterest1"] };
    pub const MULTIPLIER: Field = Field { key: "multiplier", names: &["contractsize", "multiplier"] };
    pub const CALL_CONTRACT: Field = Field { key: "call_contract", names: &["copra", "callsymbol", "callcontract"] };
    pub const CALL_BID: Field =
        Field { key: "call_bid", names: &["callbid", "cbid", "callbidprice", "cbidpx", "callsbid", "bidcall", "bidc"] };
    pub const CALL_ASK: Field =
        Field { key: "call_ask", names: &["callask", "cask", "callaskprice", "caskpx", "callsask", "askcall", "askc"] };
    pub const CALL_OPEN_INTEREST: Field = Field {
        key: "call_open_interest",
        names: &["callopeninterest", "calloi", "coi", "copeninterest", "openinterestcall", "oicall", "openinterestc"],
    };
    pub const PUT_CONTRACT: Field = Field { key: "put_contract", names: &["popra", "putsymbol", "putcontract"] };
    pub const PUT_BID: Field =
        Field { key: "put_bid", names: &["putbid", "pbid", "putbidprice", "pbidpx", "putsbid", "bidput", "bidp"] };
    pub const PUT_ASK: Field =
        Field { key: "put_ask", names: &["putask", "pask", "putaskprice", "paskpx", "putsask", "askput", "askp"] };
    pub const PUT_OPEN_INTEREST: Field = Field {
        key: "put_open_interest",
        names: &["putopeninterest", "putoi", "poi", "popeninterest", "openinterestput", "oiput", "openinterestp"],
    };

    pub const ALL: &[Field] = &[
        DATE,
        CLOCK,
        TICKER,
        SPOT,
        SPOT_BID,
        SPOT_ASK,
        CONTRACT,
        RIGHT,
        EXPIRY,
        STRIKE,
        BID,
        ASK,
        OPEN_INTEREST,
        MULTIPLIER,
        CALL_CONTRACT,
        CALL_BID,
        CALL_ASK,
        CALL_OPEN_INTEREST,
        PUT_CONTRACT,
        PUT_BID,
        PUT_ASK,
        PUT_OPEN_INTEREST,
    ];
}

/// A date in the owner's list of events. No option names that file, so `--column` does not apply.
pub mod event {
    use super::Field;

    pub const TICKER: Field = Field { key: "ticker", names: &["ticker", "symbol"] };
    pub const DATE: Field = Field { key: "date", names: &["date"] };
    pub const KIND: Field = Field { key: "kind", names: &["kind", "event", "type"] };

    pub const ALL: &[Field] = &[TICKER, DATE, KIND];
}

/// The fields that `--column` can name.
pub const ALL: [&[Field]; 4] = [candle::ALL, funding::ALL, signal::ALL, chain::ALL];
