//! Telegram's HTML, which is far stricter than a browser's.

const TAGS: [&str; 13] = ["b", "strong", "i", "em", "u", "ins", "s", "strike", "del", "a", "code", "pre", "blockquote"];
const ENTITIES: [(&str, &str); 4] = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&amp;", "&")];

/// The text that a user would see, or why it cannot be parsed.
pub(super) fn plain_text(html: &str) -> Result<String, String> {
    let mut plain = String::new();
    let mut open = Vec::new();
    let mut rest = html;
    while let Some((before, after)) = rest.split_once('<') {
        let (tag, after) = after.split_once('>').ok_or("unclosed start tag")?;
        if let Some(name) = tag.strip_prefix('/') {
            open.pop().filter(|opened| *opened == name).ok_or(format!("unmatched end tag {name:?}"))?;
        } else {
            let name = tag.split(' ').next().unwrap_or_default();
            open.push(TAGS.into_iter().find(|known| *known == name).ok_or(format!("unsupported start tag {name:?}"))?);
        }
        plain += before;
        rest = after;
    }
    if let Some(name) = open.pop() {
        return Err(format!("can't find end tag corresponding to start tag {name:?}"));
    }
    Ok(ENTITIES.iter().fold(plain + rest, |text, (entity, letter)| text.replace(entity, letter)))
}
