//! The messages of a logical replication stream, in version 1 of the `pgoutput` protocol. Pure.

use crate::stream::reader::{Malformed, Reader};

#[derive(Debug, PartialEq)]
pub enum Message {
    /// Every transaction that committed before `read` has been sent.
    Keepalive {
        read: u64,
        wants_reply: bool,
    },
    Begin {
        xid: u32,
    },
    Commit {
        end: u64,
    },
    /// The columns of the tuples that follow.
    Relation {
        table: u32,
        columns: Vec<String>,
    },
    /// An insert has no `old`, and a delete no `new`. An update has `old` if the key changed or the identity is full.
    Row {
        table: u32,
        old: Option<Vec<Cell>>,
        new: Option<Vec<Cell>>,
    },
    Truncate {
        tables: Vec<u32>,
    },
    Other,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    Null,
    /// A large value that an update did not touch, and so leaves out.
    Unchanged,
    Text(String),
}

pub fn parse(bytes: &[u8]) -> Result<Message, Malformed> {
    let mut body = Reader(bytes);
    match body.u8()? {
        b'k' => return Ok(Message::Keepalive { read: body.u64()?, wants_reply: body.array::<9>()?[8] == 1 }),
        // Two log positions and the server's clock.
        b'w' => body.take(24)?,
        _ => return Ok(Message::Other),
    };
    Ok(match body.u8()? {
        b'B' => Message::Begin { xid: body.take(16).and_then(|_| body.u32())? },
        b'C' => Message::Commit { end: body.take(9).and_then(|_| body.u64())? },
        b'R' => {
            let (table, _schema, _name, _identity) = (body.u32()?, body.terminated()?, body.terminated()?, body.u8()?);
            let count = body.i16()?;
            let column = |_| {
                let (_flags, name, _type) = (body.u8()?, body.terminated()?, body.take(8)?);
                Ok(name)
            };
            Message::Relation { table, columns: (0..count).map(column).collect::<Result<_, _>>()? }
        }
        b'I' | b'U' | b'D' => {
            let (table, mut old, mut new) = (body.u32()?, None, None);
            while !body.0.is_empty() {
                match body.u8()? {
                    b'K' | b'O' => old = Some(tuple(&mut body)?),
                    b'N' => new = Some(tuple(&mut body)?),
                    _ => return Err(Malformed),
                }
            }
            Message::Row { table, old, new }
        }
        b'T' => {
            let (count, _options) = (body.u32()?, body.u8()?);
            Message::Truncate { tables: (0..count).map(|_| body.u32()).collect::<Result<_, _>>()? }
        }
        _ => Message::Other,
    })
}

fn tuple(body: &mut Reader) -> Result<Vec<Cell>, Malformed> {
    let count = body.i16()?;
    let cell = |_| match body.u8()? {
        b'n' => Ok(Cell::Null),
        b'u' => Ok(Cell::Unchanged),
        b't' => Ok(Cell::Text(String::from_utf8_lossy(body.sized()?.ok_or(Malformed)?).into())),
        _ => Err(Malformed),
    };
    (0..count).map(cell).collect()
}
