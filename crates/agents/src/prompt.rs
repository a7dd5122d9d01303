//! A trader's own guidance for a role, which is added to the built-in prompt.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use sha2::{Digest, Sha256};

/// Enough to tell one trader's prompts apart, and short enough to type.
const HASH_BYTES: usize = 4;
const PREFACE: &str = "The trader's own guidance follows. Follow it wherever the rules above allow.";

/// The file that a role's `prompt` names.
///
/// A file that cannot be read is an error only once its agent is needed, so that it never stands in the way of a halt.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "PathBuf")]
pub struct PromptFile {
    path: PathBuf,
    /// Its text, or why there is none.
    guidance: Result<String, String>,
}

impl From<PathBuf> for PromptFile {
    fn from(path: PathBuf) -> PromptFile {
        let guidance = Err(format!("{} has not been read", path.display()));
        PromptFile { path, guidance }
    }
}

impl PromptFile {
    /// Takes its text from `read`. Line endings and the space around the text make no other prompt of it.
    pub fn read_with(&mut self, read: impl Fn(&Path) -> Result<String, String>) {
        self.guidance = read(&self.path).and_then(|text| match text.trim() {
            "" => Err(format!("{} is empty", self.path.display())),
            text => Ok(text.replace("\r\n", "\n")),
        });
    }

    pub(crate) fn guidance(&self) -> Result<&str, &String> {
        self.guidance.as_deref()
    }

    /// The start of its text's SHA-256. `None` if it could not be read.
    pub(crate) fn hash(&self) -> Option<String> {
        let guidance = self.guidance().ok()?;
        Some(hex::encode(&Sha256::digest(guidance)[..HASH_BYTES]))
    }
}

/// A role's whole prompt.
pub(crate) fn system_prompt(built_in: &str, file: Option<&PromptFile>) -> String {
    match file.and_then(|file| file.guidance().ok()) {
        Some(guidance) => format!("{built_in}\n{PREFACE}\n\n{guidance}"),
        None => built_in.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holding(text: &str) -> PromptFile {
        let mut file = PromptFile::from(PathBuf::from("mine.md"));
        file.read_with(|_| Ok(text.to_owned()));
        file
    }

    #[test]
    fn only_a_change_of_words_changes_the_hash() {
        assert_eq!(holding("abc").hash().unwrap(), "ba7816bf");
        assert_eq!(holding("Wait.\nThen act.").hash(), holding("\r\nWait.\r\nThen act.\r\n").hash());
        assert_ne!(holding("Wait.").hash(), holding("Act.").hash());
        assert_eq!(holding(" \n").guidance().unwrap_err(), "mine.md is empty");
    }
}
