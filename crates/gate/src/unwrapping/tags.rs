//! Calls that a model writes as tags, which reach us when its server does not parse them:
//!
//! ```text
//! <function=NAME><parameter=KEY>VALUE</parameter></function>
//! <invoke name="NAME"><parameter name="KEY">VALUE</parameter></invoke>
//! <tool_call>NAME<arg_key>KEY</arg_key><arg_value>VALUE</arg_value></tool_call>
//! ```

use serde_json::{Map, Value};

use super::json::insert_once;

const MAX_TAG_BYTES: usize = 160;

pub(super) struct TaggedCall<'a> {
    pub before: &'a str,
    pub name: &'a str,
    /// Each value is text. The schema says what type it has.
    pub arguments: Value,
    pub after: &'a str,
}

struct Tag<'a> {
    before: &'a str,
    /// Without a vendor's prefix, such as `｜DSML｜`.
    kind: &'a str,
    name: Option<&'a str>,
    closes: bool,
    after: &'a str,
}

/// The first such call in `text`. One that is not closed may have lost arguments, so it is refused.
pub(super) fn next_call(text: &str) -> Result<Option<TaggedCall<'_>>, String> {
    let opening = tags(text).find_map(|tag| Some((called(&tag)?, tag)));
    let Some((name, open)) = opening else { return Ok(None) };
    let close = closing(open.kind, open.after)?;
    let body = if open.name.is_some() { close.before } else { close.before.trim_start().trim_start_matches(name) };
    Ok(Some(TaggedCall { before: open.before, name, arguments: arguments(body.trim())?, after: close.after }))
}

/// The tool that a tag calls, if it opens a call.
fn called<'a>(tag: &Tag<'a>) -> Option<&'a str> {
    match tag.kind {
        _ if tag.closes => None,
        "function" | "invoke" => tag.name,
        "tool_call" => {
            let name = tag.after.split('<').next()?.trim();
            let is_name = name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_.".contains(letter));
            (is_name && !name.is_empty()).then_some(name)
        }
        _ => None,
    }
}

fn arguments(mut body: &str) -> Result<Value, String> {
    if body.starts_with('{') {
        return Ok(body.into());
    }
    let mut members = Map::new();
    while !body.is_empty() {
        let mut open = leading_tag(body)?;
        let key = match (open.kind, open.name) {
            ("parameter", Some(key)) => key,
            ("arg_key", None) => {
                let close = closing(open.kind, open.after)?;
                open = leading_tag(close.after)?;
                close.before.trim()
            }
            _ => return Err(not_an_argument()),
        };
        let close = closing(open.kind, open.after)?;
        insert_once(&mut members, key.to_owned(), close.before.trim().into())?;
        body = close.after.trim_start();
    }
    Ok(members.into())
}

fn leading_tag(text: &str) -> Result<Tag<'_>, String> {
    tags(text).next().filter(|tag| tag.before.trim().is_empty() && !tag.closes).ok_or_else(not_an_argument)
}

fn not_an_argument() -> String {
    "the call holds something that is not an argument".into()
}

/// The next tag of this kind has to be the one that closes it.
fn closing<'a>(kind: &str, text: &'a str) -> Result<Tag<'a>, String> {
    let next = tags(text).find(|tag| tag.kind == kind);
    next.filter(|tag| tag.closes).ok_or_else(|| "the call is cut off: a tag is not closed".into())
}

fn tags(text: &str) -> impl Iterator<Item = Tag<'_>> {
    text.match_indices('<').filter_map(|(at, _)| {
        let rest = &text[at + 1..];
        let length = rest.bytes().take(MAX_TAG_BYTES).position(|byte| byte == b'>' || byte == b'<')?;
        let after = rest[length..].strip_prefix('>')?;
        let inside = &rest[..length];
        let (head, name) = match inside.split_once(" name=").or(inside.split_once('=')) {
            Some((head, name)) => (head, name.split(' ').next().map(|name| name.trim_matches(['"', '\'']))),
            None => (inside, None),
        };
        let kind = head.rsplit(['/', '｜', '|', ':']).next()?.trim();
        Some(Tag { before: &text[..at], kind, name, closes: inside.starts_with('/'), after })
    })
}
