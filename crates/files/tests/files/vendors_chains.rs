//! Chains in vendors' layouts, and `--column` for the rest.

use lastword_files::{ChainOptions, FileError, read_chain};
use lastword_options::Chain;

use crate::{
    chain_files::{contents, read},
    choices,
};

const PLAIN: &str = "\
ticker,date,spot,type,expiry,strike,bid,ask,oi
XYZ,2025-06-02,100.5,call,2025-07-18,95,6.5,6.75,20
XYZ,2025-06-02,100.5,put,2025-07-18,95,1.1,1.25,10
XYZ,2025-06-02,100.5,call,2025-07-18,105,1.5,1.75,30
XYZ,2025-06-02,100.5,put,2025-07-18,105,6.1,6.25,40
XYZ,2025-06-02,100.5,call,2025-07-25,95,7.5,7.75,1200
XYZ,2025-06-02,100.5,put,2025-07-25,95,,,
";

const OPTIONSDX: &str = "\
[QUOTE_READTIME], [QUOTE_DATE], [UNDERLYING_LAST], [EXPIRE_DATE], [C_SIZE], [C_BID], [C_ASK], [C_OI], [STRIKE], [P_BID], [P_ASK], [P_OI]
2025-06-02 16:00, 2025-06-02, 100.5, 2025-07-18, 1 x 2, 6.5, 6.75, 20, 95.0, 1.1, 1.25, 10
2025-06-02 16:00, 2025-06-02, 100.5, 2025-07-18, 1 x 2, 1.5, 1.75, 30, 105.0, 6.1, 6.25, 40
2025-06-02 16:00, 2025-06-02, 100.5, 2025-07-25, 1 x 2, 7.5, 7.75, 1200, 95.0, , , \n";

const ORATS: &str = "\
ticker,stkPx,expirDate,strike,cOi,pOi,cBidPx,cAskPx,pBidPx,pAskPx,cBidIv,spot_px,trade_date
XYZ,101,7/18/2025,95,20,10,6.5,6.75,1.1,1.25,0.2,100.5,6/2/2025
XYZ,101,7/18/2025,105,30,40,1.5,1.75,6.1,6.25,0.2,100.5,6/2/2025
XYZ,102,7/25/2025,95,1200,,7.5,7.75,,,0.2,100.5,6/2/2025
";

const THINKORSWIM: &str = "\
Stock quote and option quote for XYZ on 6/2/25 16:00:00

UNDERLYING
LAST,LX,Net Chng,BID,BX,ASK,AX,Size
100.5,P,+1.00,100.4,P,100.7,P,1 x 1

18 JUL 25  (46)  100
,,Open.Int,BID,BX,ASK,AX,Exp,Strike,BID,BX,ASK,AX,Open.Int,,
,,20,6.5,C,6.75,C,18 JUL 25,95,1.1,C,1.25,C,10,,
,,30,1.5,C,1.75,C,18 JUL 25,105,6.1,C,6.25,C,40,,

18 JUL 25  (46)  100 (US$ 25.00)
,,Open.Int,BID,BX,ASK,AX,Exp,Strike,BID,BX,ASK,AX,Open.Int,,
,,1,9,C,9.5,C,18 JUL 25,95,3,C,3.5,C,1,,

25 JUL 25  (53)  100 (Weeklys)
,,Open.Int,BID,BX,ASK,AX,Exp,Strike,BID,BX,ASK,AX,Open.Int,,
,,\"1,200\",7.5,C,7.75,C,25 JUL 25,95,<empty>,C,<empty>,C,<empty>,,
";

const SECTIONS: &str = "\
date,spot,OI,Bid,Ask,Strike,Bid.1,Ask.1,OI
Expiration: July 18 2025
2025-06-02,100.5,20,6.5,6.75,95,1.1,1.25,10
2025-06-02,100.5,30,1.5,1.75,105,6.1,6.25,40
Expiration: July 25 2025
2025-06-02,100.5,1200,7.5,7.75,95,,,
";

fn read_with(text: &str, columns: &str) -> Result<Chain, FileError> {
    read(text, &ChainOptions { columns: choices(columns), ..ChainOptions::default() })
}

/// The plain chain under another header, with each row's cells in the order of `template`.
fn reshaped(header: &str, template: &str) -> String {
    let reshape = |line: &str| {
        line.split(',')
            .enumerate()
            .fold(template.to_owned(), |row, (index, cell)| row.replace(&format!("${index}"), cell))
    };
    PLAIN.lines().skip(1).fold(format!("{header}\n"), |text, line| text + &reshape(line) + "\n")
}

fn datashop() -> String {
    reshaped(
        "underlying_symbol,quote_date,root,expiration,strike,option_type,bid_size_1545,bid_1545,ask_1545,\
         underlying_bid_1545,underlying_ask_1545,bid_eod,ask_eod,underlying_bid_eod,underlying_ask_eod,open_interest",
        "^$0,$1,$0,$4,$5,$3,1,$6,$7,100.4,100.6,8,9,101,103,$8",
    )
}

#[test]
fn each_vendors_layout_gives_the_plain_chain() {
    let object = r#"{"symbol":"$0","date":"$1","spot":$2,"type":"$3","expiration":"$4","strike":"$5","bid":"$6","ask":"$7","oi":"$8"},"#;
    let objects = reshaped("", object);
    for (text, columns) in [
        (OPTIONSDX.to_owned(), ""),
        (ORATS.to_owned(), ""),
        (THINKORSWIM.to_owned(), ""),
        (SECTIONS.to_owned(), ""),
        (datashop(), ""),
        (format!("{PLAIN}Downloaded from Barchart.com as of 06-02-2025\n"), ""),
        (format!(r#"{{"message":"success","data":[{}]}}"#, objects.trim_end_matches([',', '\n'])), ""),
        (
            reshaped("a,b,c,d,e,f,g,h,i", "$0,$1,$2,$3,$4,$5,$6,$7,$8"),
            "ticker=a date=b spot=c type=d expiry=e strike=f bid=g ask=h open_interest=i",
        ),
        (ORATS.replace("cBidPx", "Geld").replace("pAskPx", "Brief"), "call_bid=Geld put_ask=Brief"),
    ] {
        let expected = contents(&read_with(PLAIN, "").unwrap());
        assert_eq!(read_with(&text, columns).map(|chain| contents(&chain)), Ok(expected), "{text}");
    }
}

#[test]
fn choosing_the_closing_bid_chooses_the_closing_ask_and_spot() {
    let chain = read_with(&datashop(), "bid=bid_eod").unwrap();
    let quote = chain.listed(&"XYZ250718P00095000".parse().unwrap()).unwrap().quote;
    assert_eq!([quote.bid, quote.ask, chain.spot].map(|price| price.to_string()), ["8", "9", "102"]);
}

#[test]
fn an_indexs_weeklies_get_their_own_root_and_a_files_name_can_give_the_ticker() {
    let roots =
        |chain: Chain| Vec::from_iter(chain.expiries().iter().map(|expiry| format!("{} {}", expiry.root, expiry.date)));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("spx_eod_202506.txt");
    std::fs::write(&path, OPTIONSDX).unwrap();
    assert_eq!(roots(read_chain(&path, &ChainOptions::default()).unwrap()), ["SPX 2025-07-18", "SPXW 2025-07-25"]);

    // Both series expire on the third Friday.
    let both = THINKORSWIM.replace("XYZ", "SPX").replace("(US$ 25.00)", "(Weeklys)");
    assert_eq!(roots(read_with(&both, "").unwrap()), ["SPX 2025-07-18", "SPXW 2025-07-18", "SPXW 2025-07-25"]);
}

#[test]
fn what_is_in_doubt_is_refused_with_the_way_out() {
    let puts_first = SECTIONS.replace(",95,", ",115,").replace("100.5,", "109.5,");
    for (text, columns, cause) in [
        (puts_first.clone(), "", "as puts do"),
        (PLAIN.replace("ask", "Brief"), "", "pass --column ask=NAME. Its columns are `ticker`, `date`"),
        (ORATS.replace("pAskPx", "x"), "", "pass --column put_ask=NAME"),
        (reshaped("a,b,c,d,e", "$4,$5,$6,$7,$8"), "", "Its columns are `a`, `b`, `c`, `d`, `e`"),
        (PLAIN.to_owned(), "time=date", "it has no field `time`; the fields are date,"),
        (SECTIONS.replace("July 25", "Juli der 25"), "", "line 5: the row has 1 of 9 cells"),
    ] {
        let error = read_with(&text, columns).unwrap_err().to_string();
        assert!(error.contains(cause), "expected `{cause}`, got {error}");
    }
    let chain = read_with(&puts_first, "put_bid=4 put_ask=5 call_bid=7 call_ask=8").unwrap();
    assert_eq!(chain.listed(&"XYZ250718P00115000".parse().unwrap()).unwrap().quote.bid.to_string(), "6.50");
}
