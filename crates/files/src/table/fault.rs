//! Why a container cannot be read.

use std::{fmt::Display, io};

use lastword_gate::wrapper::clipped;

const MAX_NAMES_SHOWN: usize = 5;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("the file is cut off; download or copy it again")]
    CutOff,
    /// With what its library said.
    #[error("the file is damaged ({0}); download or save it again")]
    Damaged(String),
    #[error("the file is larger than 2 GiB unpacked; split it")]
    TooLarge,
    #[error("the file has more than 10 million rows; split it")]
    TooManyRows,
    #[error("the table has more than 1,000 columns")]
    TooManyColumns,
    #[error("a row is longer than 64 KiB")]
    RowTooLong,
    #[error("a group of its rows is larger than 512 MiB unpacked; save it in smaller groups, or split it")]
    GroupTooLarge,
    #[error("{0}")]
    Refused(String),
    #[error("cannot read it: {0}")]
    Io(io::Error),
    /// Whoever asked for the rows has stopped reading them.
    #[error("the reading was given up")]
    Unwanted,
}

impl Fault {
    pub(super) fn damaged(cause: impl Display) -> Fault {
        Fault::Damaged(clipped(&cause.to_string(), 200))
    }

    /// For an archive or a workbook that has several `parts`, such as sheets, or not the one that was asked for.
    pub(super) fn choose_among(parts: &str, names: &[String]) -> Fault {
        let mut shown = Vec::from_iter(names.iter().take(MAX_NAMES_SHOWN).map(|name| clipped(name, 60)));
        let example = shown.first().cloned().unwrap_or_default();
        if names.len() > MAX_NAMES_SHOWN {
            shown.push(format!("and {} more", names.len() - MAX_NAMES_SHOWN));
        }
        let shown = shown.join(", ");
        Fault::Refused(format!("its {parts} are {shown}; name one after the path, as in 'FILE#{example}'"))
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Fault {
        if error.kind() == io::ErrorKind::UnexpectedEof { Fault::CutOff } else { Fault::Io(error) }
    }
}
