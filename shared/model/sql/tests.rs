use super::parse;
use crate::properties;

#[test]
fn filters_match_by_three_valued_logic() {
    let message = properties::join([
        ("a", "5"),
        ("price", "9.5"),
        ("shop", "it's 北京"),
        ("vip", "True"),
        ("TAGS", "paid"),
    ])
    .unwrap();
    let matching = [
        "a = 5",
        "a = '5'",
        "5L = a",
        "a <> 6",
        "a > -1 and a <= 5",
        "price > 9.0",
        "price < 1e1",
        "a BETWEEN 5 AND 6",
        "a NOT BETWEEN 6 AND 7",
        "TAGS IN ('x', 'paid')",
        "TAGS NOT IN ('x')",
        "none IS NULL",
        "a IS NOT NULL",
        "vip = TRUE",
        "shop = 'it''s 北京'",
        "shop CONTAINS '北'",
        "shop STARTSWITH 'it' AND shop NOT ENDSWITH 'it'",
        "none = 1 OR a = 5",
        "NOT (none = 1 AND a = 6)",
        "NOT a = 6",
        "a = 6 AND a = 7 OR a = 5",
        "a = 5 OR shop > 1",
        "a /* b */ = 5 -- c",
        "TRUE",
    ];
    let others = [
        "a = 6",
        "none = 1",
        "none <> 1",
        "NOT (none = 1)",
        "none NOT IN ('x')",
        "none NOT BETWEEN 1 AND 2",
        "none NOT CONTAINS 'x'",
        "price > 9",
        "shop > 1 OR a = 5",
        "NOT (shop > 1)",
        "a = 6 AND (a = 7 OR a = 5)",
        "A = 5",
        "vip",
        "NULL",
    ];
    for filter in matching.iter().chain(&others) {
        assert_eq!(parse(filter).unwrap().matches(&message), matching.contains(filter), "{filter}");
    }
}

#[test]
fn a_bad_filter_names_its_fault() {
    let (deep, long) = ("(".repeat(10_000), "a = 1 OR ".repeat(2000));
    for (filter, cause) in [
        ("", "found the end"),
        ("a == 1", "found \"=\""),
        ("a != 1", "'!' means nothing"),
        ("a = 1 b", "expected AND, OR or the end"),
        ("a = 'x", "no closing quote"),
        ("a = \"x\"", "means nothing"),
        ("a > 'x'", "have an order"),
        ("a = NULL", "IS NULL"),
        ("a IN (1)", "single quotes"),
        ("a BETWEEN 2 AND 1", "lower bound first"),
        ("5", "not a condition"),
        ("a = 1x", "not a number"),
        (&deep, "nested more than 64"),
        (&long, "the limit is 16384"),
    ] {
        let error = parse(filter).unwrap_err();
        assert!(error.cause.contains(cause), "{filter:.20}: {error}");
        assert_eq!(error.is_over_limit, filter == deep || filter == long, "{filter:.20}");
    }
}

#[test]
fn no_row_of_words_panics() {
    let words = [
        "a", "'", "'é'", "1", "1e", "-", ".", "(", ")", "=", "<", "NOT", "AND", "OR", "BETWEEN", "IN", ",",
        "IS", "NULL", "/*", "*/", " ", " ",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let filters =
        (0..100_000).map(|_| (0..random.u8(..9)).map(|_| random.choice(words).unwrap()).collect::<String>());
    let matched =
        filters.filter(|filter| parse(filter).is_ok_and(|expression| expression.matches("a\u{1}1"))).count();
    assert!(matched > 0);
}

#[test]
fn a_reference_costs_its_own_value_and_the_later_of_two_pairs_counts() {
    let message = format!("a\u{1}x\u{2}long\u{1}{}\u{2}a\u{1}y\u{2}", "z".repeat(1000));
    let evaluate = |filter| parse(filter).unwrap().evaluate(&message);
    let short = evaluate("a = 'x' OR missing = 'x' OR a = 'y'");
    assert_eq!((short.matches, short.bytes_examined), (true, message.len() + 2));
    let long = evaluate("long CONTAINS 'a' OR long CONTAINS 'b' OR a = 'x'");
    assert_eq!((long.matches, long.bytes_examined), (false, message.len() + 2001));
}
