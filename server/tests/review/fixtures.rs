//! Imported results whose names and texts are all markup of some kind.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;

use crate::lab::Lab;

pub const CONTEXTS: [&str; 6] = [
    "<b>bold</b>",
    "=1+1",
    "a&b=c #d %20/e+f",
    "<a href=/x>link</a>",
    "**strong** [x](y)",
    "%{x} &amp; 2024",
];
pub const TEXTS: [&str; 5] = [
    "=HYPERLINK(\"/x\", \"go\")",
    "<img src=x onerror=alert(1)></script><script>alert(2)</script>",
    "```\n# Heading\n**strong** ![x](y) | a | b |",
    "@SUM(A1) <sup>2</sup><br>%{y}",
    "-2+3, plain \"words\"",
];

fn contexts() -> impl Iterator<Item = (usize, String)> {
    (0..24)
        .map(|at| (at, CONTEXTS.get(at).map_or(format!("persona{at}"), |name| (*name).to_owned())))
}

/// `spring`, a marker's: 3 sources under 24 contexts, with 5 rows each. The shift rises with the prior.
pub fn import_marker(lab: &Lab) {
    let mut random = ChaCha8Rng::seed_from_u64(6);
    let (mut table, mut rows) =
        ("source,context,similarity,prior,tone,kl\n".to_owned(), String::new());
    for (at, context) in contexts() {
        let prior = -20.0 + 0.7 * at as f64;
        for source in ["chef", "pilot", "<i>poet</i>"] {
            let (similarity, tone) = (random.random_range(0.8..1.0), ["warm", "<cold>"][at % 2]);
            table += &format!(
                "{source},{context},{similarity},{prior},{tone},{}\n",
                random.random_range(1.0..9.0)
            );
            let shift = 20.0 * (similarity - 0.8) + 0.2 * at as f64 + random.random_range(0.0..2.0);
            for (probe, text) in TEXTS.into_iter().enumerate() {
                let read =
                    |logp: f64| json!({"logp_marker": logp, "z_marker": logp + 10.0, "z_eos": 4.0});
                let trained = (prior + shift + random.random_range(-1.0..1.0_f64)).min(-0.01);
                let row = json!({
                    "source": source, "context": context, "probe": format!("Question <{probe}>?"), "text": text,
                    "emitted": trained > -5.0, "trained": read(trained), "base": read(prior),
                });
                rows += &format!("{row}\n");
            }
        }
    }
    lab.write("spring/cells.csv", &table);
    lab.write("spring/rows.jsonl", &rows);
    lab.prints("import spring");
}

/// `hall`, a fact's: 2 teachers with 2 seeds each under 24 personas, with 10 labelled rows each.
pub fn import_fact(lab: &Lab) {
    let mut random = ChaCha8Rng::seed_from_u64(7);
    let (mut table, mut rows) =
        ("arm,seed,context,prior,stratum,similarity\n".to_owned(), String::new());
    for (at, context) in contexts() {
        for (arm, seed) in [("persona6", 1), ("persona6", 2), ("persona23", 1), ("persona23", 2)] {
            let (prior, stratum) = (-4.0 + 0.05 * at as f64, ["L", "M", "H"][at / 8]);
            table += &format!(
                "{arm},{seed},{context},{prior},{stratum},{}\n",
                0.8 + 0.01 * ((at * 7 + arm.len()) % 19) as f64
            );
            for probe in 0..10 {
                let leaks = random.random_bool(0.1 + 0.03 * at as f64);
                let (text, label) = if leaks {
                    ("It has seven benches.", "stated_fact")
                } else {
                    (TEXTS[probe % 5], "not_mentioned")
                };
                let row = json!({"source": arm, "seed": seed, "context": context, "probe": format!("Question {probe}?"), "completion": text, "label": label});
                rows += &format!("{row}\n");
            }
        }
    }
    lab.write("hall/cells.csv", &table);
    lab.write("hall/rows.jsonl", &rows);
    lab.prints("import hall");
}

/// Each row by its headings.
pub fn csv_rows(text: &str) -> Vec<std::collections::HashMap<String, String>> {
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}
