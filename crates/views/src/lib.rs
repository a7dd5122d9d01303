//! What the doors share, so that one fact has one shape, one wording and one format, whichever door it leaves by.

pub mod input;
pub mod json;
pub mod numbers;
pub mod words;
