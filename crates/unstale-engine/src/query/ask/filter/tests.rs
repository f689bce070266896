use super::*;

const SOURCE: &str = "Pay at https://pay.example.com/invoices/2041. See [Rust](https://w.example/Rust_(language)), \
    <https://a.example/p> or https://home.example, and www.shop.example/cart.";

/// Filters `said` in pieces of every size, and gives the one result. `✗` stands for a link that was taken out.
fn filtered(said: &str) -> (String, Vec<usize>) {
    let characters: Vec<char> = said.chars().collect();
    let in_pieces = |size: usize| {
        let mut streamed = String::new();
        let mut out = |text: &str| streamed += text;
        let mut filter = CitationFilter { numbers: NumberFilter::new(2), ..CitationFilter::new(&[], &mut out) };
        filter.allow_result(SOURCE, &Value::Null);
        let result = r#"{"next": "https:\/\/api.example\/2", "asked": "https://echo.example/"}"#;
        filter.allow_result(result, &json!({"city": "https://echo.example/"}));
        characters.chunks(size).for_each(|piece| filter.take(&String::from_iter(piece)));
        filter.flush();
        let (text, ranks) = filter.finish();
        assert_eq!(text, streamed);
        (text.replace("a link that was not retrieved", "✗"), Vec::from_iter(ranks))
    };
    let whole = in_pieces(characters.len());
    (1..characters.len()).for_each(|size| assert_eq!(in_pieces(size), whole, "{said:?} in pieces of {size}"));
    whole
}

#[test]
fn only_retrieved_passages_are_cited_whatever_stands_around_the_number() {
    let long = format!("So [1{}].", ", 9".repeat(30));
    for (said, shown, cited) in [
        ("It is $75 [1]. Or not [9].", "It is $75 [1]. Or not.", &[0][..]),
        ("Both [1, 2, 7] and [0] say so[2-40].", "Both [1][2] and say so[2].", &[0, 1]),
        ("価格は75ドル[1]です[5]。", "価格は75ドル[1]です。", &[0]),
        ("Use `items[7]` or ``a`[8]`` here [2]", "Use `items[7]` or ``a`[8]`` here [2]", &[1]),
        ("```py\na[7]\n```\nSo [9].", "```py\na[7]\n```\nSo.", &[]),
        ("```\nnever closed [9] [1]", "```\nnever closed [1]", &[0]),
        ("A ` tick [9].\nA ` tick [1].", "A ` tick.\nA ` tick [1].", &[0]),
        ("Escaped \\` [9] \\` [2]", "Escaped \\` \\` [2]", &[1]),
        ("An [open one [9] and [[9]7] [1]", "An [open one and [1]", &[0]),
        ("A [ 9 ] B 【9†x】 C \\[9\\] D [Source 2 and 9] [^9]", "A B C D [2]", &[1]),
        (&long, "So [1].", &[0]),
    ] {
        assert_eq!(filtered(said), (shown.into(), cited.into()));
    }
}

#[test]
fn a_whole_retrieved_link_passes_in_any_dress() {
    for said in [
        "See https://a.example/p, (https://a.example/p) or **https://a.example/p**[1].",
        "HTTPS://A.Example/p and <https://home.example> and `https://home.example/`",
        "[https://a.example/p](https://a.example/p),[b](<https://w.example/Rust_(language)>)",
        "(At https://w.example/Rust_(language).) Or https://www.shop.example/cart or a.example/p",
        "<a href=\"https://home.example\">x</a> |https://a.example/p|x| https://api.example/2",
        "詳細はhttps://a.example/pをご覧ください。",
        "Node.js/Deno, https:// and [1](roughly) are words, as is `f[0](a.b) //c.d`.",
    ] {
        assert_eq!(filtered(said).0, said);
    }
}

#[test]
fn any_other_link_is_taken_out() {
    for (said, shown) in [
        ("https://pay.example.co, https://pay.example.com/invoices/20.", "(✗), (✗)."),
        ("https://a.example/p/more https://a.example/P http://a.example/p", "(✗) (✗) (✗)"),
        ("https://home.example.evil.example https://home.example)@evil.example", "(✗) (✗)"),
        ("https://home.example'@evil.example https://home.example\"@evil.example", "(✗) (✗)"),
        ("HTTPS://EVIL.EXAMPLE WWW.evil.example ftp://evil.example evil.com/pay", "(✗) (✗) (✗) (✗)"),
        (
            "[a](https://evil.example) [b](//evil.example) [c]( /login ) ![d](evil.png)",
            "[a](✗) [b](✗) [c]( ✗ ) ![d](✗)",
        ),
        ("[https://a.example/p](https&#58;//evil.example)", "[https://a.example/p](✗)"),
        ("<https://evil.example> <img src=\"//evil.example/x\">", "<(✗)> <img src=\"✗\">"),
        ("[a]: //evil.example", "[a]: (✗)"),
        ("ht[9]tps:[9]//evil.example https://home.example [9].evil.example", "(✗) (✗)"),
        ("`https://evil.example` and\n```\nhttps://evil.example", "`(✗)` and\n```\n(✗)"),
        ("詳細はhttps://evil.exampleです。", "詳細は(✗)です。"),
        ("https://echo.example/", "(✗)"),
    ] {
        assert_eq!(filtered(said).0, shown);
    }
}

#[test]
fn any_mix_of_marks_is_filtered_alike_however_it_is_cut() {
    let marks: Vec<&str> =
        "`|```|\n| |[|]|(|)|](|\\|9|1|<|>|\"|.|東|。|https://evil.example/x|https://a.example/p".split('|').collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let said: String = (0..10).map(|_| marks[random.usize(..marks.len())]).collect();
        assert!(!filtered(&said).0.contains("evil"), "{said:?}");
    }
}
