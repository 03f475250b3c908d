use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn whole_extent(bytes: &[u8]) -> Option<Extent> {
    Extent::of(bytes).ok()?.filter(|extent| extent.end <= bytes.len())
}

/// Decodes in both ways, which have to agree.
fn decode(bytes: &[u8]) -> Option<Frame<'_>> {
    let extent = whole_extent(bytes)?;
    let frame = Frame::decode(bytes, extent).ok();
    let by_decoder = FrameDecoder::default().with_frame(bytes, extent, |frame| format!("{frame:?}")).ok();
    assert_eq!(by_decoder, frame.as_ref().map(|frame| format!("{frame:?}")));
    frame
}

fn with_json_header(header: &[u8]) -> Vec<u8> {
    let len = header.len() as u32;
    [&(len + 4).to_be_bytes(), &len.to_be_bytes(), header].concat()
}

#[test]
fn a_header_may_hold_bare_numbers_nulls_and_unknown_keys() {
    let header = br#"{"code":310,"extFields":{"b":"t","e":3,"m":false,"x":null},"remark":null,"more":[1]} "#;
    let bytes = with_json_header(header);
    let frame = decode(&bytes).unwrap();
    assert_eq!(frame.code, 310);
    assert_eq!(Vec::from_iter(frame.fields()), [("b", "t"), ("e", "3"), ("m", "false")]);
}

#[test]
fn a_field_is_no_list_object_or_fraction() {
    for value in ["[1]", "{}", "1.5", "1e3"] {
        let header = format!(r#"{{"code":310,"extFields":{{"e":{value}}}}}"#);
        assert!(decode(&with_json_header(header.as_bytes())).is_none(), "{value}");
    }
}

#[test]
fn every_escape_is_read_and_half_a_surrogate_pair_is_marked() {
    for (json, text, is_invalid) in [
        (r#"a\u0001\"\\u0001\/\b\f\n\r\t\u4e2D"#, "a\u{1}\"\\u0001/\u{8}\u{c}\n\r\t中", false),
        (r"\u0001\ud83d\ude00", "\u{1}😀", false),
        (r"\u0001\ud83d!", "\u{1}\u{fffd}!", true),
    ] {
        let header = format!(r#"{{"code":310,"extFields":{{"i":"{json}","j":"{json}"}}}}"#);
        let bytes = with_json_header(header.as_bytes());
        let frame = decode(&bytes).unwrap();
        assert_eq!(Vec::from_iter(frame.fields()), [("i", text), ("j", text)]);
        assert_eq!(frame.has_invalid_text, is_invalid);
    }
}

#[test]
fn a_decoder_reads_one_send_after_another_into_the_same_buffers() {
    for encoding in [Encoding::Json, Encoding::Binary] {
        let fields = [("b", "topic".into()), ("i", "DELAY\u{1}3\u{2}".into())];
        let mut bytes = Vec::new();
        Outgoing { encoding, kind: Kind::Request, code: 310, opaque: 1, remark: "", fields: &fields }
            .write(&mut bytes, |_| {});
        let mut decoder = FrameDecoder::default();
        let mut read = || {
            let check = |frame: &Frame| {
                assert!(frame.fields.iter().all(|pair| matches!(pair, (Cow::Borrowed(_), Cow::Borrowed(_)))));
                frame.fields.as_ptr().addr()
            };
            let list = decoder.with_frame(&bytes, whole_extent(&bytes).unwrap(), check).unwrap();
            assert_eq!(decoder.buffer_addresses()[0], list);
            decoder.buffer_addresses()
        };
        assert_eq!(read(), read());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_frame_reads_back_and_a_spoiled_one_never_panics(
        binary: bool, opaque: i32, number: i64, text in "(?s).*", body: Vec<u8>, spoil: (usize, u8),
    ) {
        let encoding = if binary { Encoding::Binary } else { Encoding::Json };
        let fields = [("text", text.as_str().into()), ("number", number.into())];
        let mut bytes = Vec::new();
        Outgoing { encoding, kind: Kind::OneWay, code: 310, opaque, remark: &text, fields: &fields }
            .write(&mut bytes, |out| out.extend(&body));
        let frame = decode(&bytes).unwrap();
        prop_assert_eq!((frame.kind, frame.code, frame.opaque), (Kind::OneWay, 310, opaque));
        prop_assert_eq!((&*frame.remark, frame.get("text"), &*frame.body), (&*text, Some(&*text), &*body));
        prop_assert_eq!(frame.number::<i64>("number").unwrap(), number);
        let at = spoil.0 % bytes.len();
        bytes[at] = spoil.1;
        decode(&bytes);
    }
}
