//! A symbol that is read is written back as it came, apart from its case and padding.

#![no_main]

use lastword_gate::options::{Contract, PerShare};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(contract) = text.parse::<Contract>() else { return };
    let written = contract.to_string();
    assert_eq!(written, text.split_whitespace().collect::<String>().to_ascii_uppercase());
    assert_eq!(written.parse().as_ref(), Ok(&contract));
    assert!(contract.strike > PerShare::ZERO);
});
