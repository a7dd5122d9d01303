//! The frame that the lab's pages share.

use maud::{Markup, Render, html};

use crate::{
    page::{Page, Shown},
    parts::heading,
};

const PAGES: [(&str, &str); 2] = [("/lab", "League"), ("/lab/sweep", "Sweep")];

/// Shows one of the lab's pages, with links to the others.
pub fn show(page: &Page, title: &str, note: impl Render, content: Markup) -> Shown {
    let content = html! {
        (heading(title, note))
        div.row {
            div.segments {
                @for (path, name) in PAGES { a.button.primary[page.path == path] href=(path) { (name) } }
            }
        }
        div.stack #lab data-live { (content) }
    };
    page.show(title, content)
}
