//! Whose private signals a read may return.

use lastword_gate::ids::{AccountId, UserName};

/// The built-in setups are everyone's to see. A signal for one account, and all that follows from it, is its owner's.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Viewer {
    /// Sees nothing private. It is the default, so that a read which forgets to say shows too little.
    #[default]
    Anyone,
    /// Sees the signals of their own accounts, or of only one of them.
    User { name: UserName, only: Option<AccountId> },
    /// A command or a worker on the machine itself, which can read the database anyway.
    Machine,
}

impl Viewer {
    /// A test of a row's `account_id`, with the values of its two parameters, which are numbered from `first`.
    pub(crate) fn test(&self, first: usize) -> (String, [String; 2]) {
        let second = first + 1;
        let sql = format!(
            "(account_id IS NULL OR ${first} = '*'
              OR account_id IN (SELECT id FROM accounts WHERE owner = ${first} AND ${second} IN ('', id)))"
        );
        // No name is empty, or a star.
        let values = match self {
            Viewer::Anyone => ["", ""],
            Viewer::User { name, only } => [name.as_str(), only.as_ref().map_or("", AccountId::as_str)],
            Viewer::Machine => ["*", ""],
        };
        (sql, values.map(str::to_owned))
    }
}
