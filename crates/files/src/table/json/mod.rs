//! JSON as a table: a list of lists or of objects, alone or inside a venue's reply, or one object a line.
//!
//! It is read as a stream, and numbers stay text, so that no price passes through a float.

mod items;

use std::{
    cell::Cell,
    fmt,
    io::{self, BufRead, BufReader, Read},
};

use lastword_gate::wrapper::clipped;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use self::items::{Item, Items};
use super::{Fault, MAX_COLUMNS, MAX_LINE_BYTES, MAX_UNPACKED_BYTES, decoded::Sink};

/// The keys under which a reply may list the names of its columns.
const HEADER_KEYS: [&str; 2] = ["columns", "fields"];

/// A reply whose lists have no names, and are not in the usual order.
struct Reply {
    /// What comes before the lists: a key, and its value unless that is a list or an object.
    mark: (&'static str, &'static str),
    names: &'static [&'static str],
}

const REPLIES: [Reply; 2] = [
    // Kraken
    Reply { mark: ("error", ""), names: &["time", "open", "high", "low", "close", "vwap", "volume", "count"] },
    // KuCoin's spot markets
    Reply { mark: ("code", "200000"), names: &["time", "open", "close", "high", "low", "volume", "turnover"] },
];

/// A delimited table can also start with a bracket, around its first column's name.
pub(super) fn starts(text: &[u8]) -> bool {
    match text.trim_ascii_start() {
        [b'[', rest @ ..] => rest.trim_ascii_start().first().is_none_or(|next| b"[]{".contains(next)),
        other => other.starts_with(b"{"),
    }
}

fn is_an_object_a_line(start: &[u8]) -> bool {
    let mut lines = start.trim_ascii_start().split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
    let is_flat_object = |line: &[u8]| line.starts_with(b"{") && line.ends_with(b"}") && !line.contains(&b'[');
    lines.next().is_some_and(is_flat_object) && lines.any(|line| line.starts_with(b"{"))
}

pub(super) fn decode(mut text: impl BufRead, sink: &mut Sink) -> Result<(), Fault> {
    let is_lines = is_an_object_a_line(text.fill_buf()?);
    let room = Cell::new(MAX_LINE_BYTES);
    let mut json = serde_json::Deserializer::from_reader(BufReader::new(Rationed { text, room: &room, total: 0 }));
    let mut walk =
        Walk { items: Items::new(sink), room: &room, seen: Vec::new(), names: None, table: None, fault: None };
    let read = if is_lines {
        json.into_iter::<Box<RawValue>>().try_for_each(|line| walk.take(Item::of(&line?)?))
    } else {
        Value { walk: &mut walk, key: "" }.deserialize(&mut json).and_then(|()| json.end())
    };
    match (read, walk.fault) {
        (_, Some(fault)) => Err(fault),
        (Err(error), _) if error.is_io() || error.is_eof() => Err(io::Error::from(error).into()),
        (Err(error), _) => Err(Fault::Refused(format!("cannot read it as JSON: {}", clipped(&error.to_string(), 200)))),
        (Ok(()), _) if !is_lines && walk.table.is_none() => Err(Fault::Refused(
            "this JSON has no table, which is a list of lists or of objects; from pandas, pass orient='records'".into(),
        )),
        (Ok(()), _) => walk.items.finish(),
    }
}

/// Fails once `room` is used up, so that one endless value cannot fill the memory.
struct Rationed<'a, R> {
    text: R,
    room: &'a Cell<u64>,
    total: u64,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.room.get() == 0 {
            return Err(io::Error::other("one item is longer than 64 KiB"));
        }
        if self.total > MAX_UNPACKED_BYTES {
            return Err(io::Error::other("it is larger than 2 GiB unpacked"));
        }
        let read = self.text.read(buffer)?;
        self.room.set(self.room.get().saturating_sub(read as u64));
        self.total += read as u64;
        Ok(read)
    }
}

/// A search of the document for its one table.
struct Walk<'a> {
    items: Items<'a>,
    room: &'a Cell<u64>,
    /// The replies whose marks have been passed.
    seen: Vec<&'static Reply>,
    /// The names that the document gives its columns.
    names: Option<Vec<String>>,
    /// The table's key, once it is found.
    table: Option<String>,
    /// Why the walk was stopped. serde can carry only its own errors.
    fault: Option<Fault>,
}

impl Walk<'_> {
    fn stop<E: de::Error>(&mut self, fault: Fault) -> E {
        self.fault = Some(fault);
        E::custom("stopped")
    }

    fn take<E: de::Error>(&mut self, item: Item) -> Result<(), E> {
        self.room.set(MAX_LINE_BYTES);
        self.items.add(item).map_err(|fault| self.stop(fault))
    }

    fn pass(&mut self, key: &str, value: &str) {
        if self.seen.len() < REPLIES.len() {
            self.seen.extend(REPLIES.iter().filter(|reply| reply.mark == (key, value)));
        }
    }

    fn start_table(&mut self, key: &str, first: &Item) -> Result<(), Fault> {
        if let Some(earlier) = self.table.replace(clipped(key, 40)) {
            let key = clipped(key, 40);
            return Err(Fault::Refused(format!("it has two tables, `{earlier}` and `{key}`; save each on its own")));
        }
        let Item::List(cells) = first else { return Ok(()) };
        let reply = self.seen.iter().find(|reply| reply.names.len() == cells.len());
        match (&self.names, reply) {
            (Some(names), _) => self.items.name(names.iter().map(String::as_str)),
            (None, Some(reply)) => self.items.name(reply.names.iter().copied()),
            (None, None) => Ok(()),
        }
    }

    /// For a list that is not the table.
    fn note(&mut self, key: &str, item: Item) -> Result<(), Fault> {
        self.room.set(MAX_LINE_BYTES);
        let Item::Single(name) = item else { return Ok(()) };
        if !HEADER_KEYS.contains(&key) {
            return Ok(());
        }
        if self.table.is_some() {
            return Err(Fault::Refused(format!("its `{key}` come after its rows; save it as a list of objects")));
        }
        let names = self.names.get_or_insert_default();
        names.push(name);
        if names.len() > MAX_COLUMNS { Err(Fault::TooManyColumns) } else { Ok(()) }
    }
}

/// One value in the document, and the key that it is under.
struct Value<'w, 'a> {
    walk: &'w mut Walk<'a>,
    key: &'w str,
}

impl<'de> DeserializeSeed<'de> for Value<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.walk.room.set(MAX_LINE_BYTES);
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Value<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        while let Some(key) = object.next_key::<String>()? {
            object.next_value_seed(Value { walk: self.walk, key: &key })?;
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let Value { walk, key } = self;
        walk.pass(key, "");
        let mut is_table = None;
        while let Some(raw) = list.next_element::<Box<RawValue>>()? {
            let item = Item::of(&raw).map_err(de::Error::custom)?;
            let is_first = is_table.is_none();
            if *is_table.get_or_insert_with(|| key.is_empty() || item.has_data()) {
                if is_first {
                    walk.start_table(key, &item).map_err(|fault| walk.stop(fault))?;
                }
                walk.take(item)?;
            } else {
                walk.note(key, item).map_err(|fault| walk.stop(fault))?;
            }
        }
        Ok(())
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.walk.pass(self.key, text);
        Ok(())
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_i64<E>(self, _: i64) -> Result<(), E> {
        Ok(())
    }

    fn visit_u64<E>(self, _: u64) -> Result<(), E> {
        Ok(())
    }

    fn visit_f64<E>(self, _: f64) -> Result<(), E> {
        Ok(())
    }
}
