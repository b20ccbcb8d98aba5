//! Patterns such as `arm_{source}_seed{seed}__{context}.json`, which name the parts of a path.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

pub struct Pattern(Regex);

/// By `{name}`.
pub type Parts = BTreeMap<String, String>;

fn known(expression: &str) -> Regex {
    Regex::new(expression).expect("it is valid")
}

impl Pattern {
    pub fn new(pattern: &str) -> Result<Self, String> {
        static PIECE: LazyLock<Regex> =
            LazyLock::new(|| known(r"\{([A-Za-z]\w*)\}|\*\*/|\*|(?s:.)"));
        let pieces = PIECE.captures_iter(pattern).map(|piece| match (piece.get(1), &piece[0]) {
            (Some(name), _) => format!("(?<{}>[^/]+?)", name.as_str()),
            (_, "**/") => "(?:.*/)?".to_owned(),
            (_, "*") => "[^/]*?".to_owned(),
            (_, letter) => regex::escape(letter),
        });
        let expression = Regex::new(&format!("(?:^|/){}$", String::from_iter(pieces)));
        expression.map(Self).map_err(|_| {
            format!("the pattern `{pattern}` names a part twice; make one of them `*`")
        })
    }

    /// None if the path does not fit.
    pub fn parts(&self, path: &str) -> Option<Parts> {
        let found = self.0.captures(path)?;
        let names = self.0.capture_names().flatten();
        Some(names.map(|name| (format!("{{{name}}}"), found[name].to_owned())).collect())
    }
}

/// A pattern that all the paths fit, with a part for whatever varies among them.
pub fn guess(paths: &[&str]) -> String {
    static USUAL: LazyLock<[(Regex, &str); 3]> = LazyLock::new(|| {
        [
            (known(r"((?:^|[/_-])seed[_-]?|[_-]s)\d+([/_.-])"), "${1}{seed}${2}"),
            (known(r"__[^/{]+(\.\w+)$"), "__{context}${1}"),
            (
                known(r"((?:^|/)(?:arm|teacher|source)[_-])[^/{]+?([_-](?:seed[_-]?|s)\{|__|/|\.)"),
                "${1}{source}${2}",
            ),
        ]
    });
    let named = |path: &&str| {
        USUAL
            .iter()
            .fold(path.to_string(), |path, (usual, part)| usual.replace(&path, *part).into_owned())
    };
    let paths = Vec::from_iter(paths.iter().map(named).unique());
    let from_the_end = Vec::from_iter(paths.iter().map(|path| Vec::from_iter(path.rsplit('/'))));
    let depth = from_the_end.iter().map(Vec::len).min().unwrap_or_default();

    let mut parts = 0;
    let segments = (0..depth).rev().map(|level| {
        let names = Vec::from_iter(from_the_end.iter().map(|segments| words(segments[level])));
        if names.iter().all_equal() {
            return names[0].concat();
        }
        let shortest = names.iter().map(Vec::len).min().unwrap_or_default();
        // A part is whole words, so what is shared must end, or begin, with a separator.
        let shared = |places: &mut dyn Iterator<Item = Vec<&str>>| {
            let same = Vec::from_iter(places.take_while(|words| words.iter().all_equal()));
            same.iter().rposition(|words| "_.-".contains(words[0])).map_or(0, |last| last + 1)
        };
        let start =
            shared(&mut (0..shortest - 1).map(|at| names.iter().map(|name| name[at]).collect()));
        let end = shared(
            &mut (1..shortest - start)
                .map(|at| names.iter().map(|name| name[name.len() - at]).collect()),
        );
        parts += 1;
        format!(
            "{}{{part{parts}}}{}",
            names[0][..start].concat(),
            names[0][names[0].len() - end..].concat()
        )
    });
    Vec::from_iter(segments).join("/")
}

/// A name's words, and the separators between them.
fn words(name: &str) -> Vec<&str> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| known(r"[^_.-]+|[_.-]"));
    WORD.find_iter(name).map(|word| word.as_str()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn guessed_patterns_name_the_usual_parts_and_fit_their_paths() {
        for (paths, expected) in [
            (
                ["judged/arm_a_b_seed42__x_y.json", "judged/arm_c_seed7__z.json"],
                "judged/arm_{source}_seed{seed}__{context}.json",
            ),
            (
                ["up/arm_a_b/judged_on_seed1.jsonl", "up/arm_c/judged_off_seed2.jsonl"],
                "up/arm_{source}/judged_{part1}_seed{seed}.jsonl",
            ),
            (["chef/cook.json", "deep/pilot/cook_2.json"], "{part1}/{part2}.json"),
        ] {
            assert_eq!(guess(&paths), expected);
            assert!(paths.iter().all(|path| Pattern::new(expected).unwrap().parts(path).is_some()));
        }
        let pattern = Pattern::new("arm_{source}_seed{seed}__{context}.json").unwrap();
        let parts = pattern.parts("x/arm_a_b_seed42__c_d.json").unwrap();
        assert_eq!(
            [&parts["{source}"], &parts["{seed}"], &parts["{context}"]],
            ["a_b", "42", "c_d"]
        );
        assert!(Pattern::new("{a}/{a}").is_err());
    }
}
