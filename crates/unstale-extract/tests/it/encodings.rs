//! One rule for the encoding of pages, listings and records.

use encoding_rs::{SHIFT_JIS, UTF_8, WINDOWS_1251, WINDOWS_1252};
use unstale_extract::decode;

const RUSSIAN: &str = "Паром отходит от северного причала каждый час.";

#[test]
fn a_declared_encoding_is_used_and_any_other_is_guessed() {
    for (text, encoding, content_type) in [
        ("<p>Café", WINDOWS_1252, Some("text/html; charset=ISO-8859-1")),
        ("<meta charset=shift_jis>東京", SHIFT_JIS, Some("text/html")),
        ("<meta charset=shift_jis>東京", UTF_8, Some("text/html; charset=\"utf-8\"")),
        ("<?xml version='1.0' encoding='windows-1251'?><a>Да", WINDOWS_1251, None),
        ("<!-- <meta charset=koi8-r> --><meta charset=utf-8>Да", UTF_8, None),
        ("<meta charset=utf-16>Да", UTF_8, None),
        ("Café pages say `<meta charset=latin1>`.", UTF_8, None),
        (RUSSIAN, WINDOWS_1251, None),
        (RUSSIAN, WINDOWS_1251, Some("text/plain; charset=unheard-of")),
        (RUSSIAN, UTF_8, None),
    ] {
        assert_eq!(decode(&encoding.encode(text).0, content_type), text);
    }
}

#[test]
fn a_byte_order_mark_overrules_a_label() {
    let bytes: Vec<u8> = "\u{feff}Café".encode_utf16().flat_map(u16::to_be_bytes).collect();
    assert_eq!(decode(&bytes, Some("text/plain; charset=latin1")), "Café");
}

#[test]
fn damage_to_utf8_costs_one_character() {
    assert_eq!(decode(b"Caf\xc3\xa9 \xff", Some("text/plain; charset=utf-8")), "Café \u{fffd}");
    assert_eq!(decode(b"Caf\xc3\xa9 \xc3", None), "Café \u{fffd}");
}
