//! Users, and their tokens.

use std::io::{self, Write};

use lastword_views::{
    json::{TokenView, UserView},
    words::or_dash,
};

use super::layout::table;

pub fn users(out: &mut impl Write, users: &[UserView]) -> io::Result<()> {
    if users.is_empty() {
        return writeln!(out, "There are no users; add one with `lastword user add NAME`.");
    }
    let row = |user: &UserView| {
        let state = if user.disabled {
            "disabled"
        } else if user.has_password {
            "active"
        } else {
            "invited"
        };
        [user.name.clone(), if user.admin { "admin" } else { "user" }.into(), state.into()]
    };
    table(out, ["user", "role", "state"], users.iter().map(row))
}

pub fn tokens(out: &mut impl Write, tokens: &[TokenView]) -> io::Result<()> {
    if tokens.is_empty() {
        return writeln!(out, "There are no tokens; make one with `lastword token add --account NAME`.");
    }
    let row = |TokenView { id, kind, user, account, label, created_at, .. }: &TokenView| {
        [
            id.clone(),
            kind.clone(),
            or_dash(user.as_ref()),
            or_dash(account.as_ref()),
            format!("{created_at:.10}"),
            label.clone(),
        ]
    };
    table(out, ["id", "kind", "user", "account", "made", "label"], tokens.iter().map(row))
}
