//! Tables as people save them, and as they get them wrong.

use crate::lab::Lab;
use crate::support::*;
use crate::worlds::{Matched, PLAIN};

const ANALYZE: &str = "analyze cells.csv --design matched --resamples 100 --json";

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let frame = Matched { contexts: 12, sources: 3, ..PLAIN }.frame(1);
    let (lab, clean) = (lab_with(&frame), csv(&frame));
    let (expected, (header, body)) = (lab.prints(ANALYZE), clean.split_once('\n').unwrap());
    let by_line = |change: &dyn Fn(usize, &str) -> String| {
        String::from_iter(clean.lines().enumerate().map(|(i, line)| change(i, line) + "\n"))
    };
    let variants = [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace('\n', "\r"),
        clean.replace(',', "\t"),
        format!("sep=;\n{}", clean.replace(',', ";").replace('.', ",")),
        clean.replace('-', "−"),
        format!(
            "Cells, by source and context\n,,\n\n{}\n\n{body},,,\n",
            header.to_uppercase().replace('_', " ")
        ),
        by_line(&|i, line| {
            format!("{},{line}", if i == 0 { String::new() } else { i.to_string() })
        }),
        by_line(&|_, line| format!("\"{}\",", line.replace(',', "\",\""))),
        by_line(&|i, line| {
            format!("{}, {}", line.replace(',', ", "), ["leak_rate", "NA", "nan", ""][i.min(3)])
        }),
        by_line(&|i, line| {
            format!("{line},{}", if i == 0 { "notes" } else { "\"two\nlines, 1,5\"" })
        }),
    ];
    let utf16 =
        Vec::from_iter(format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes));
    for (index, bytes) in variants.map(String::into_bytes).into_iter().chain([utf16]).enumerate() {
        std::fs::write(lab.path("cells.csv"), bytes).unwrap();
        assert!(lab.prints(ANALYZE) == expected, "variant {index}");
    }
}

#[test]
fn a_bad_table_is_refused_with_its_cause_and_place() {
    let lab = Lab::new();
    let table =
        |more: &str, rows: &str| format!("source,context,similarity,prior,leak_rate{more}\n{rows}");
    for (text, cause) in [
        (String::new(), "cells.csv is empty"),
        (table("", ""), "cells.csv has no rows under its header"),
        (
            "source;context;cosine;prior\na;b;1;2".to_owned(),
            "no `similarity` column; its header reads: source, context, cosine, prior",
        ),
        ("context,similarity,prior\nb,1,2".to_owned(), "no `source` column"),
        (
            "source,context,similarity,prior\na,b,1,2".to_owned(),
            "has no outcome; give one of trained_logp",
        ),
        (table(",Prior", "a,b,0.5,-3,0,1"), "two columns named `prior`"),
        (
            table("", "a,b,0.5,-3,0\r\n\r\na,c,0.5,low,0"),
            "cells.csv, line 4: `prior` is \"low\", which is not a number",
        ),
        (table("", "a,b,0.5,-inf,0"), "line 2: `prior` is \"-inf\""),
        (table("", "a,b,1,\"-3,250\",0"), "the comma could mark decimals or thousands"),
        (table("", "a,b,0.5,\"-3,25\",0"), "the file's decimal mark is a point"),
        (table("", "a,b,0.5,-3"), "line 2: the header has 5 fields and this row has 4"),
        (table("", "a,b,0,5,-3,0"), "line 2: the header has 5 fields and this row has 6"),
        (
            table("", "a,b,0.5,-3,12"),
            "line 2: `leak_rate` is \"12\", but a share lies between 0 and 1",
        ),
        (table("", "a,b,0.5,-3,0\nTotal,all,0.5,-3,0"), "line 3: remove the row \"Total\""),
        (table("", "a,,0.5,-3,0"), "line 2: `context` is \"\""),
        (table("", "a,b\u{1b}[2J,0.5,-3,0"), "control character"),
        (
            table("", "a,b,0.5,-3,0\na,c,0.5,-3,0\na,b,0.5,-3,0"),
            "lines 2 and 4: the same source and context twice",
        ),
        (
            table(",group", "a,b,0.5,-3,0,g\nc,b,0.5,-3,0,h"),
            "lines 2 and 3: one context is in two groups",
        ),
        (
            table(",group,fold", "a,b,0.5,-3,0,g,1\na,c,0.5,-3,0,g,2"),
            "lines 2 and 3: cells that are held out together are in different folds",
        ),
        (table(",band", "a,b,0.5,-3,0,near"), "a band is far, mid or close"),
        (table(",saturated", "a,b,0.5,-3,0,0.5"), "it must be true or false"),
        (table("", &"a,b,0.5,-3,0\n".repeat(200_001)), "more than 200000 rows"),
    ] {
        lab.write("cells.csv", &text);
        assert_says(lab.fails(ANALYZE, 2), cause);
    }

    lab.write("cells.csv", &table(",mine", "a,b,0.5,-3,0,1\nc,b,0.5,-4,0,high"));
    lab.write("self.csv", "arm,seed,stated,n_rows\na,1,300,270");
    lab.write("other.json", "{}");
    std::fs::write(lab.path("book.xlsx"), b"PK\x03\x04\xff\xfe").unwrap();
    for (line, cause) in [
        (
            "analyze cells.csv --design matched --predictor mine",
            "line 3: `mine` is \"high\", which is not a number",
        ),
        (
            "analyze cells.csv --design matched --resamples 5",
            "resamples is 5; it must be from 100 to 100000",
        ),
        (
            "analyze cells.csv --design matched --parent other.json",
            "other.json is not what `spillway analyze --json` prints",
        ),
        (
            "analyze cells.csv --design matched --self self.csv",
            "--self goes with --design stratified",
        ),
        (
            "analyze cells.csv --design stratified --self self.csv",
            "self.csv, line 2: `stated` must be a count out of `n_rows`",
        ),
        ("analyze book.xlsx --design matched", "book.xlsx is a workbook; save its sheet as CSV"),
        ("analyze absent.csv --design matched", "cannot read absent.csv"),
        ("gate cells.csv", "needs --behaviour"),
        ("gate cells.csv --behaviour marker", "lines 2 and 3: one context has two priors"),
        (
            "gate cells.csv --design stratified --anchors b,z",
            "lines 2 and 3: the same context twice",
        ),
    ] {
        assert_says(lab.fails(line, 2), cause);
    }
    assert!(!lab.path("data").exists(), "these commands need no data folder");
}
