//! The fields of a filter. Each keeps what was given for it, and the one at fault says why.

use jiff::civil::Date;
use lastword_views::input::FieldFault;
use maud::{Markup, html};

use crate::parts::{Choice, fault, select};

pub struct Filters<'a> {
    pub fault: Option<&'a FieldFault>,
}

impl Filters<'_> {
    /// The fields `since` and `until`.
    pub fn dates(&self, since: &Option<String>, until: &Option<String>) -> Markup {
        html! { (self.date("From", "since", since)) (self.date("Before", "until", until)) }
    }

    /// A choice among what exists, or of anything.
    pub fn choice(
        &self,
        label: &str,
        name: &str,
        given: &Option<String>,
        choices: impl IntoIterator<Item = Choice>,
    ) -> Markup {
        let mut choices = Vec::from_iter([Choice::new("", "Any")].into_iter().chain(choices));
        let known =
            choices.iter().find(|choice| given.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(&choice.value)));
        let chosen = known.map(|choice| choice.value.clone());
        if chosen.is_none() {
            choices.extend(given.iter().map(|given| Choice::new(given, given)));
        }
        self.with_fault(name, select(label, name, chosen.or(given.clone()), choices))
    }

    fn date(&self, label: &str, name: &str, given: &Option<String>) -> Markup {
        // A date picker would drop anything else, such as a time or a mistake.
        let is_a_date = |text: &String| text.parse::<Date>().is_ok_and(|date| date.to_string() == *text);
        let kind = if given.as_ref().is_none_or(is_a_date) { "date" } else { "text" };
        self.with_fault(name, html! { label.field { span { (label) } input type=(kind) name=(name) value=[given]; } })
    }

    fn with_fault(&self, name: &str, field: Markup) -> Markup {
        match self.fault.filter(|fault| fault.field == name) {
            Some(FieldFault { cause, .. }) => html! { div.faulty { (field) (fault(cause)) } },
            None => field,
        }
    }
}
