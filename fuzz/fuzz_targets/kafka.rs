//! A broker's replies, record batches, and messages, whose first line is taken as the key.
#![no_main]

use unstale_net::stream::kafka::protocol::{self, Fetched, Metadata};
use unstale_net::stream::kafka::{batch, message};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = (Metadata::read(protocol::METADATA, bytes), Metadata::read(protocol::METADATA_WITH_ID, bytes));
    let _ = (Fetched::read(4, bytes), Fetched::read(10, bytes), protocol::read_earliest(bytes));
    let _ = protocol::read_epoch_end(bytes);

    // With a true checksum, which no mutation would find.
    let (length, checksum) = (bytes.len() as u32 + 9, batch::crc32c(bytes));
    let batches = [&[0; 8][..], &length.to_be_bytes(), &[0, 0, 0, 0, 2], &checksum.to_be_bytes(), bytes].concat();
    let fetched = Fetched { partition: 0, error: 0, end: 9, aborted: vec![(1, 0)], batches: &batches };
    if let Ok((messages, next)) = batch::unpack(&fetched, 0) {
        assert!(messages.iter().all(|message| (0..next).contains(&message.offset)));
    }

    let (key, value) = bytes.split_at(bytes.iter().position(|byte| *byte == b'\n').unwrap_or(0));
    message::change(0, &batch::Message { offset: 0, key: Some(key.into()), value: Ok(Some(value.into())) });
});
