//! The items of a JSON list, as rows.

use std::mem;

use indexmap::{IndexMap, IndexSet};
use lastword_gate::wrapper::clipped;
use serde_json::value::RawValue;

use crate::{
    columns::is_a_fields_name,
    table::{Fault, MAX_COLUMNS, Row, decoded::Sink},
};

/// An object may leave out a key that it has no value for, so the columns are taken from this many.
const OBJECTS_TO_SETTLE_NAMES: usize = 1_000;

type Object = IndexMap<String, String>;

pub(super) enum Item {
    List(Vec<String>),
    /// The keys of an object within it are spelled `outer.inner`.
    Object(Object),
    Single(String),
}

impl Item {
    pub fn of(raw: &RawValue) -> serde_json::Result<Item> {
        let entries = |raw| serde_json::from_str::<IndexMap<String, &RawValue>>(raw);
        match raw.get().as_bytes().first() {
            Some(b'[') => {
                let cells = serde_json::from_str::<Vec<&RawValue>>(raw.get())?;
                Ok(Item::List(cells.into_iter().map(text_of).collect()))
            }
            Some(b'{') => {
                let mut object = Object::new();
                for (key, value) in entries(raw.get())? {
                    if value.get().starts_with('{') {
                        let within = entries(value.get())?.into_iter();
                        let key = clipped(&key, 40);
                        object.extend(within.map(|(inner, value)| (format!("{key}.{inner}"), text_of(value))));
                    } else {
                        object.insert(key, text_of(value));
                    }
                }
                Ok(Item::Object(object))
            }
            _ => Ok(Item::Single(text_of(raw))),
        }
    }

    /// Whether it could be a table's row, which has a number or a time. A reply's other lists have words.
    pub fn has_data(&self) -> bool {
        let is_data = |cell: &String| cell.starts_with(|c: char| c.is_ascii_digit());
        match self {
            Item::List(cells) => cells.iter().any(is_data),
            Item::Object(object) => object.values().any(is_data),
            Item::Single(_) => false,
        }
    }
}

fn text_of(value: &RawValue) -> String {
    match value.get() {
        "null" => String::new(),
        quoted if quoted.starts_with('"') => serde_json::from_str(quoted).unwrap_or_else(|_| quoted.to_owned()),
        other => other.to_owned(),
    }
}

/// Numbers a list's items from 1, and gives each object's values in the order of the names.
pub(super) struct Items<'a> {
    sink: &'a mut Sink,
    count: u32,
    names: IndexSet<String>,
    /// The first objects, until the names are settled.
    waiting: Vec<Object>,
}

impl<'a> Items<'a> {
    pub fn new(sink: &'a mut Sink) -> Items<'a> {
        Items { sink, count: 0, names: IndexSet::new(), waiting: Vec::new() }
    }

    /// Names the columns of the lists that follow.
    pub fn name<'n>(&mut self, names: impl Iterator<Item = &'n str>) -> Result<(), Fault> {
        self.sink.put(0, Row::of(names))
    }

    pub fn add(&mut self, item: Item) -> Result<(), Fault> {
        let are_objects = !self.names.is_empty() || !self.waiting.is_empty();
        match item {
            Item::List(cells) if !are_objects => self.put(Row::of(cells.iter().map(String::as_str))),
            Item::Object(object) if self.count == 0 => {
                self.names.extend(object.keys().cloned());
                if self.names.len() > MAX_COLUMNS {
                    return Err(Fault::TooManyColumns);
                }
                self.waiting.push(object);
                if self.waiting.len() == OBJECTS_TO_SETTLE_NAMES { self.finish() } else { Ok(()) }
            }
            Item::Object(object) if are_objects => self.put_object(&object),
            _ => {
                let number = self.count as usize + self.waiting.len() + 1;
                Err(Fault::Refused(format!("item {number}: a table's items are all lists, or all objects")))
            }
        }
    }

    /// Gives up the objects that are waiting.
    pub fn finish(&mut self) -> Result<(), Fault> {
        if !self.waiting.is_empty() {
            self.sink.put(0, Row::of(self.names.iter().map(String::as_str)))?;
        }
        mem::take(&mut self.waiting).iter().try_for_each(|object| self.put_object(object))
    }

    fn put_object(&mut self, object: &Object) -> Result<(), Fault> {
        // Dropping it could drop a signal's stop.
        if let Some(late) = object.keys().find(|key| !self.names.contains(*key) && is_a_fields_name(key)) {
            let number = self.count + 1;
            let late = clipped(late, 40);
            return Err(Fault::Refused(format!("item {number}: `{late}` is new here; give it in the first item too")));
        }
        self.put(Row::of(self.names.iter().map(|name| object.get(name).map_or("", String::as_str))))
    }

    fn put(&mut self, row: Row) -> Result<(), Fault> {
        self.count += 1;
        self.sink.put(self.count, row)
    }
}
