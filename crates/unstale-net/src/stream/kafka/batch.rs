//! Unpacks a partition's record batches into the messages that were committed. Pure.

use std::collections::HashSet;
use std::io::Read;

use super::protocol::Fetched;
use crate::stream::Error;
use crate::stream::reader::{Malformed, Reader};

/// The most bytes in one batch after decompression. Producers keep their batches near 1 MB.
const MAX_BATCH: usize = 64 << 20;
/// Once this much is unpacked, the rest of a reply is left to be fetched again.
const ENOUGH: usize = 16 << 20;

const CODEC: i16 = 0b111;
const TRANSACTIONAL: i16 = 1 << 4;
const CONTROL: i16 = 1 << 5;
const ABORT: [u8; 2] = [0, 0];
/// Java's producer frames Snappy blocks after this mark and two version numbers. Others send one bare block.
const FRAMED_SNAPPY: &[u8] = b"\x82SNAPPY\0";

#[derive(Debug, PartialEq)]
pub struct Message {
    pub offset: i64,
    pub key: Option<Vec<u8>>,
    /// `Ok(None)` is a tombstone. `Err` stands for a whole batch that cannot be unpacked.
    pub value: Result<Option<Vec<u8>>, String>,
}

/// The messages at `from` and after, and the offset to fetch next.
pub fn unpack(fetched: &Fetched, from: i64) -> Result<(Vec<Message>, i64), Error> {
    let (mut messages, mut next, mut unpacked) = (Vec::new(), from, 0);
    let (mut aborted, mut aborting) = (fetched.aborted.clone(), HashSet::new());
    aborted.sort_by_key(|(_, first)| std::cmp::Reverse(*first));
    let mut rest = Reader(fetched.batches);
    // A reply may end in part of a batch.
    while let (Ok(base), Ok(Some(batch))) = (rest.i64(), rest.sized())
        && unpacked < ENOUGH
    {
        let mut batch = Reader(batch);
        let (_epoch, magic, checksum) = (batch.i32()?, batch.u8()?, batch.u32()?);
        if magic != 2 {
            return Err(Error::Setup(format!(
                "offset {base} is in a format from before Kafka 0.11, which is not read"
            )));
        }
        if checksum != crc32c(batch.0) {
            return Err(Error::Outage(format!("the batch at offset {base} fails its checksum")));
        }
        let (flags, span, _times, producer) = (batch.i16()?, batch.i32()?, batch.take(16)?, batch.i64()?);
        let (_sequence, count) = (batch.take(6)?, batch.i32()?);
        let last = base.checked_add(span.into()).filter(|last| *last < i64::MAX).ok_or(Malformed)?;
        while let Some((producer, _)) = aborted.pop_if(|(_, first)| *first <= last) {
            aborting.insert(producer);
        }
        if flags & CONTROL != 0 {
            if records(batch.0, base, count)?.iter().any(|it| it.key.as_ref().is_some_and(|key| key.ends_with(&ABORT)))
            {
                aborting.remove(&producer);
            }
        } else if last >= next && !(flags & TRANSACTIONAL != 0 && aborting.contains(&producer)) {
            let plain = decompress(flags & CODEC, batch.0);
            unpacked += plain.as_ref().map_or(ENOUGH, Vec::len);
            match plain.and_then(|plain| records(&plain, base, count).map_err(|_| "its records are malformed".into())) {
                Ok(all) => messages.extend(all.into_iter().filter(|it| (next..=last).contains(&it.offset))),
                Err(cause) => {
                    let value = Err(format!("the batch that ends at offset {last} cannot be read: {cause}"));
                    messages.push(Message { offset: base.max(next), key: None, value });
                }
            }
        }
        // Compaction and transaction markers leave gaps, so the batch's own end counts, not its last message.
        next = next.max(last + 1);
    }
    Ok((messages, next))
}

/// The epoch of the leader that wrote the last batch before offset `next`.
pub fn last_epoch(fetched: &Fetched, next: i64) -> Option<i32> {
    let mut rest = Reader(fetched.batches);
    let mut epoch = None;
    while let (Ok(base), Ok(Some(batch))) = (rest.i64(), rest.sized())
        && base < next
    {
        epoch = Reader(batch).i32().ok();
    }
    epoch.filter(|epoch| *epoch >= 0)
}

fn records(bytes: &[u8], base: i64, count: i32) -> Result<Vec<Message>, Malformed> {
    fn field<'a>(reader: &mut Reader<'a>) -> Result<Option<&'a [u8]>, Malformed> {
        let length = reader.varint()?;
        reader.nullable(length)
    }
    let mut rest = Reader(bytes);
    let record = |_| {
        let mut record = Reader(field(&mut rest)?.ok_or(Malformed)?);
        let (_flags, _time, step) = (record.u8()?, record.varint()?, record.varint()?);
        let (key, value) = (field(&mut record)?.map(<[u8]>::to_vec), field(&mut record)?.map(<[u8]>::to_vec));
        Ok(Message { offset: base.checked_add(step).ok_or(Malformed)?, key, value: Ok(value) })
    };
    (0..count).map(record).collect()
}

fn decompress(codec: i16, bytes: &[u8]) -> Result<Vec<u8>, String> {
    let mut plain = Vec::new();
    let mut drain = |reader: &mut dyn Read| reader.take(MAX_BATCH as u64 + 1).read_to_end(&mut plain).map(drop);
    match codec {
        0 => return Ok(bytes.into()),
        1 => drain(&mut flate2::read::MultiGzDecoder::new(bytes)),
        2 => return snappy(bytes).ok_or_else(|| "its Snappy data is damaged, or over the limit of 64 MiB".into()),
        3 => drain(&mut lz4_flex::frame::FrameDecoder::new(bytes)),
        4 => zstd::Decoder::with_buffer(bytes).and_then(|mut decoder| drain(&mut decoder)),
        _ => return Err("its compression is unknown".into()),
    }
    .map_err(|error| error.to_string())?;
    if plain.len() > MAX_BATCH { Err(format!("it is over the limit of {} MiB", MAX_BATCH >> 20)) } else { Ok(plain) }
}

fn snappy(bytes: &[u8]) -> Option<Vec<u8>> {
    let block = |block: &[u8], room: usize| {
        snap::raw::decompress_len(block).ok().filter(|length| *length <= room)?;
        snap::raw::Decoder::new().decompress_vec(block).ok()
    };
    let Some(framed) = bytes.strip_prefix(FRAMED_SNAPPY) else { return block(bytes, MAX_BATCH) };
    let (mut rest, mut plain) = (Reader(framed.get(8..)?), Vec::new());
    while !rest.0.is_empty() {
        plain.extend(block(rest.sized().ok()??, MAX_BATCH - plain.len())?);
    }
    Some(plain)
}

pub fn crc32c(bytes: &[u8]) -> u32 {
    const POLYNOMIAL: u32 = 0x82f6_3b78;
    static TABLE: std::sync::LazyLock<[u32; 256]> = std::sync::LazyLock::new(|| {
        std::array::from_fn(|byte| (0..8).fold(byte as u32, |sum, _| (sum >> 1) ^ ((sum & 1) * POLYNOMIAL)))
    });
    let table = &*TABLE;
    !bytes.iter().fold(!0, |sum, byte| table[usize::from(sum as u8 ^ byte)] ^ (sum >> 8))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A batch of one record, with a short key and the value `v`.
    fn batch(offset: i64, flags: i16, producer: i64, key: &[u8], pack: fn(Vec<u8>) -> Vec<u8>) -> Vec<u8> {
        let record = [&[0, 0, 0, 2 * key.len() as u8], key, &[2, b'v', 0]].concat();
        let records = pack([&[2 * record.len() as u8], &record[..]].concat());
        let body = [&flags.to_be_bytes()[..], &[0; 20], &producer.to_be_bytes(), &[0; 9], &[1], &records].concat();
        let (length, checksum) = (body.len() as u32 + 9, crc32c(&body));
        [&offset.to_be_bytes()[..], &length.to_be_bytes(), &[0, 0, 0, 0, 2], &checksum.to_be_bytes(), &body].concat()
    }

    fn read(batches: &[u8], aborted: Vec<(i64, i64)>) -> Result<(Vec<(i64, bool)>, i64), Error> {
        let (messages, next) = unpack(&Fetched { partition: 0, error: 0, end: 0, aborted, batches }, 0)?;
        Ok((messages.iter().map(|message| (message.offset, message.value.is_ok())).collect(), next))
    }

    #[test]
    fn an_aborted_transaction_is_left_out_and_its_producers_next_one_is_not() {
        let data = |offset, producer| batch(offset, TRANSACTIONAL, producer, b"k", |it| it);
        let marker = |offset, kind| batch(offset, TRANSACTIONAL | CONTROL, 7, &[0, 0, 0, kind], |it| it);
        let log = [data(0, 7), data(1, 8), data(2, 7), marker(3, 0), data(4, 7), marker(5, 1)].concat();
        assert_eq!(read(&log, vec![(7, 0)]).unwrap(), (vec![(1, true), (4, true)], 6));
    }

    #[test]
    fn javas_framed_snappy_is_read() {
        let framed = |plain: Vec<u8>| {
            let blocks = plain.chunks(5).map(|part| snap::raw::Encoder::new().compress_vec(part).unwrap());
            let sized = blocks.flat_map(|block| [(block.len() as u32).to_be_bytes().into(), block]);
            [FRAMED_SNAPPY.into(), vec![0, 0, 0, 1, 0, 0, 0, 1]].into_iter().chain(sized).flatten().collect()
        };
        assert_eq!(read(&batch(0, 2, -1, b"k", framed), vec![]).unwrap(), (vec![(0, true)], 1));
    }

    #[test]
    fn a_cut_batch_waits_a_damaged_one_is_fetched_again_and_an_unreadable_one_is_named() {
        let mut log = [batch(0, 0, -1, b"k", |it| it), batch(1, 0, -1, b"k", |it| it)].concat();
        assert_eq!(read(&log[..log.len() - 1], vec![]).unwrap(), (vec![(0, true)], 1));
        *log.last_mut().unwrap() ^= 1;
        assert!(matches!(read(&log, vec![]), Err(Error::Outage(_))));
        let bomb = |_| zstd::encode_all(&[0; 1 << 16][..], 1).unwrap().repeat(2000);
        assert_eq!(read(&batch(0, 4, -1, b"k", bomb), vec![]).unwrap(), (vec![(0, false)], 1));
    }
}
