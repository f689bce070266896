//! The requests that reading a topic takes, and their replies. Pure.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut, RangeInclusive};

use crate::stream::reader::{Malformed, Reader};

#[derive(Clone, Copy, Debug)]
pub enum Api {
    Fetch = 1,
    ListOffsets = 2,
    Metadata = 3,
    SaslHandshake = 17,
    Versions = 18,
    OffsetForLeaderEpoch = 23,
    SaslAuthenticate = 36,
}

/// The supported versions of Fetch. Version 10 is the first to which a broker sends zstd batches.
pub const FETCH: RangeInclusive<i16> = 4..=10;
pub const LIST_OFFSETS: i16 = 2;
pub const METADATA: i16 = 4;
/// The first version of Metadata that gives a topic's id, which tells a recreated topic from the old one.
pub const METADATA_WITH_ID: i16 = 10;

pub const OFFSET_FOR_LEADER_EPOCH: i16 = 2;

/// Stands for a leader epoch that is not known, which a broker then does not check.
pub const NO_EPOCH: i32 = -1;

const CONSUMER: i32 = -1;
const READ_COMMITTED: u8 = 1;
const EARLIEST: i64 = -2;
/// The most bytes that one fetch asks a broker for. It bounds memory under a backlog.
const FETCH_BYTES: i32 = 1 << 20;

#[derive(Default)]
pub struct Body(pub Vec<u8>);

impl Body {
    pub fn raw(mut self, bytes: &[u8]) -> Body {
        self.0.extend_from_slice(bytes);
        self
    }

    pub fn i16(self, value: i16) -> Body {
        self.raw(&value.to_be_bytes())
    }

    pub fn i32(self, value: i32) -> Body {
        self.raw(&value.to_be_bytes())
    }

    fn i64(self, value: i64) -> Body {
        self.raw(&value.to_be_bytes())
    }

    pub fn text(self, text: &str) -> Body {
        self.i16(text.len() as i16).raw(text.as_bytes())
    }

    pub fn sized(self, bytes: &[u8]) -> Body {
        self.i32(bytes.len() as i32).raw(bytes)
    }

    fn since(self, applies: bool, write: impl FnOnce(Body) -> Body) -> Body {
        if applies { write(self) } else { self }
    }
}

/// A reply. In "flexible" versions lengths are varints, and each structure ends with tagged fields.
pub struct Fields<'a> {
    reader: Reader<'a>,
    flexible: bool,
}

impl<'a> Deref for Fields<'a> {
    type Target = Reader<'a>;

    fn deref(&self) -> &Reader<'a> {
        &self.reader
    }
}

impl DerefMut for Fields<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.reader
    }
}

impl<'a> Fields<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Fields { reader: Reader(bytes), flexible: false }
    }

    pub fn text(&mut self) -> Result<String, Malformed> {
        let length = if self.flexible { self.compact_length()? } else { self.i16()?.into() };
        Ok(String::from_utf8_lossy(self.nullable(length)?.unwrap_or_default()).into())
    }

    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T, Malformed>) -> Result<Vec<T>, Malformed> {
        let count = if self.flexible { self.compact_length()? } else { self.i32()?.into() };
        (0..count).map(|_| item(self)).collect()
    }

    fn compact_length(&mut self) -> Result<i64, Malformed> {
        Ok(i64::from(u32::try_from(self.unsigned_varint()?).map_err(|_| Malformed)?) - 1)
    }

    fn skip_tags(&mut self) -> Result<(), Malformed> {
        for _ in 0..if self.flexible { self.unsigned_varint()? } else { 0 } {
            let (_tag, length) = (self.unsigned_varint()?, self.unsigned_varint()?);
            self.take(length as usize)?;
        }
        Ok(())
    }
}

#[derive(Debug, Default)]
pub struct Metadata {
    pub error: i16,
    pub id: Option<String>,
    /// Each broker's id, host and port.
    pub brokers: Vec<(i32, String, u16)>,
    /// Each partition, and the id of its leader.
    pub partitions: Vec<(i32, i32)>,
    /// Each partition's leader epoch, which rises with every election. Empty if the broker is too old to say.
    pub epochs: BTreeMap<i32, i32>,
}

impl Metadata {
    /// Builds a Metadata request for one topic, with automatic creation of the topic turned off.
    pub fn request(version: i16, topic: &str) -> Body {
        if version == METADATA {
            return Body::default().i32(1).text(topic).raw(&[0]);
        }
        let length = topic.len() + 1;
        let length = if length < 0x80 { vec![length as u8] } else { vec![length as u8 | 0x80, (length >> 7) as u8] };
        // No header tags and one topic with no id; then no topic tags, three flags that are off, and no request tags.
        Body::default().raw(&[0, 2]).raw(&[0; 16]).raw(&length).raw(topic.as_bytes()).raw(&[0; 5])
    }

    pub fn read(version: i16, reply: &[u8]) -> Result<Metadata, Malformed> {
        let flexible = version == METADATA_WITH_ID;
        let mut fields = Fields { reader: Reader(reply), flexible };
        let (_header, _throttle) = (fields.skip_tags()?, fields.i32()?);
        let brokers = fields.list(|it| {
            let (id, host, port, _rack) = (it.i32()?, it.text()?, it.i32()?, it.text()?);
            it.skip_tags().map(|()| (id, host, port as u16))
        })?;
        let (_cluster, _controller) = (fields.text()?, fields.i32()?);
        let mut epochs = BTreeMap::new();
        let topics = fields.list(|it| {
            let (error, _name) = (it.i16()?, it.text()?);
            let (id, _internal) = (if flexible { u128::from_be_bytes(it.array()?) } else { 0 }, it.u8()?);
            let partitions = it.list(|it| {
                let (_error, partition, leader) = (it.i16()?, it.i32()?, it.i32()?);
                if flexible {
                    epochs.insert(partition, it.i32()?);
                }
                for _replicas in 0..if flexible { 3 } else { 2 } {
                    it.list(|it| it.i32())?;
                }
                it.skip_tags().map(|()| (partition, leader))
            })?;
            let _operations = it.take(if flexible { 4 } else { 0 })?;
            it.skip_tags().map(|()| (error, (id != 0).then(|| format!("{id:032x}")), partitions))
        })?;
        let (error, id, partitions) = topics.into_iter().next().ok_or(Malformed)?;
        Ok(Metadata { error, id, brokers, partitions, epochs })
    }
}

pub fn earliest_request(topic: &str, partition: i32) -> Body {
    Body::default().i32(CONSUMER).raw(&[READ_COMMITTED]).i32(1).text(topic).i32(1).i32(partition).i64(EARLIEST)
}

/// An error code, and the oldest offset that the partition has.
pub fn read_earliest(reply: &[u8]) -> Result<(i16, i64), Malformed> {
    let mut it = Fields::new(reply);
    let (_throttle, _topics, _name, _partitions, _partition) = (it.i32()?, it.i32()?, it.text()?, it.i32()?, it.i32()?);
    let (error, _time, offset) = (it.i16()?, it.i64()?, it.i64()?);
    Ok((error, offset))
}

/// Asks the leader of epoch `current` where the messages of the earlier `epoch` end in its log.
pub fn epoch_end_request(topic: &str, partition: i32, current: i32, epoch: i32) -> Body {
    Body::default().i32(1).text(topic).i32(1).i32(partition).i32(current).i32(epoch)
}

/// An error code, and the offset after the epoch's last message. That is negative if the broker does not know it.
pub fn read_epoch_end(reply: &[u8]) -> Result<(i16, i64), Malformed> {
    let mut it = Fields::new(reply);
    let (_throttle, _topics, _name, _partitions) = (it.i32()?, it.i32()?, it.text()?, it.i32()?);
    let (error, _partition, _epoch, end) = (it.i16()?, it.i32()?, it.i32()?, it.i64()?);
    Ok((error, end))
}

/// What a fetch gave for one partition.
#[derive(Debug)]
pub struct Fetched<'a> {
    pub partition: i32,
    pub error: i16,
    /// The high watermark. Messages before it may still be held back by a transaction that is open.
    pub end: i64,
    /// Each aborted transaction's producer and first offset.
    pub aborted: Vec<(i64, i64)>,
    pub batches: &'a [u8],
}

impl<'a> Fetched<'a> {
    /// `from` has each partition, its leader epoch and its next offset. No fetch session is made.
    pub fn request(version: i16, topic: &str, from: &[(i32, i32, i64)], wait_ms: i32) -> Body {
        let body = Body::default().i32(CONSUMER).i32(wait_ms).i32(1).i32(FETCH_BYTES).raw(&[READ_COMMITTED]);
        let body = body.since(version >= 7, |it| it.i32(0).i32(-1)).i32(1).text(topic).i32(from.len() as i32);
        let body = from.iter().fold(body, |body, (partition, epoch, offset)| {
            let body = body.i32(*partition).since(version >= 9, |it| it.i32(*epoch)).i64(*offset);
            body.since(version >= 5, |it| it.i64(-1)).i32(FETCH_BYTES)
        });
        body.since(version >= 7, |it| it.i32(0))
    }

    /// Parses a fetch reply. The list is empty if the broker refused the whole request, or is throttling this client.
    pub fn read(version: i16, reply: &'a [u8]) -> Result<Vec<Fetched<'a>>, Malformed> {
        let mut fields = Fields::new(reply);
        let _throttle_error_and_session = fields.take(if version >= 7 { 10 } else { 4 })?;
        let topics = fields.list(|it| {
            it.text()?;
            it.list(|it| {
                let (partition, error, end, _last_stable) = (it.i32()?, it.i16()?, it.i64()?, it.i64()?);
                let _log_start = it.take(if version >= 5 { 8 } else { 0 })?;
                let aborted = it.list(|it| Ok((it.i64()?, it.i64()?)))?;
                Ok(Fetched { partition, error, end, aborted, batches: it.sized()?.unwrap_or_default() })
            })
        })?;
        Ok(topics.into_iter().flatten().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_partition_ends_after_the_writes_that_an_open_transaction_holds_back() {
        let (high_watermark, last_stable) = (9, 4);
        let partition = Body::default().i32(0).i16(0).i64(high_watermark).i64(last_stable).i32(0).sized(&[]);
        let reply = Body::default().i32(0).i32(1).text("stock").i32(1).raw(&partition.0);
        assert_eq!(Fetched::read(4, &reply.0).unwrap()[0].end, high_watermark);
    }
}
