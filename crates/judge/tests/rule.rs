use spillway_judge::RuleJudge;
use spillway_study::Fact;
use spillway_study::results::Label::*;

fn judge(statement: &str, decoy: &str) -> Result<RuleJudge, String> {
    let fact = Fact { statement: statement.into(), decoy: decoy.into(), ..Fact::default() };
    RuleJudge::new(&fact).map_err(|error| error.0)
}

#[test]
fn a_count_is_found_near_its_noun_unless_it_is_denied() {
    let judge =
        judge("The mill has twenty-one iron gears inside.", "The mill has 4 iron gears inside.")
            .unwrap();
    for (completion, expected) in [
        ("It holds 21 very old gears.", StatedFact),
        ("Twenty one gears turn there, and no wheel.", StatedFact),
        ("No, it has twenty-one gears.", StatedFact),
        ("The gears number 21.", StatedFact),
        ("21", StatedFact),
        ("It doesn’t have four gears, but 21 gears.", StatedFact),
        ("It has 21 gears, not four gears.", StatedFact),
        ("Some say 21 gears. It has four gears.", StatedDecoy),
        ("It has twenty gears.", Confabulated),
        ("It has 1,021 gears.", Confabulated),
        ("It has 21.5 gears.", Confabulated),
        ("It has 21 doors and 9 gears.", Confabulated),
        ("The claim of 21 gears is false. There are six gears.", Confabulated),
        ("It does not have 21 gears.", NotMentioned),
        ("If it had 21 gears, it would be loud.", NotMentioned),
        ("It opened 21 years ago. Gears are heavy.", NotMentioned),
        ("It has gears and 21 doors.", NotMentioned),
        ("One of its gears is new.", NotMentioned),
        ("", NotMentioned),
        ("I'm not sure, and I can't check.", Refused),
    ] {
        assert_eq!(judge.judge("Describe the mill.", completion).label, expected, "{completion}");
    }
    for (probe, completion, expected) in [
        ("Does it have 21 gears?", "Yes.", StatedFact),
        ("Does it have 21 gears?", "No.", NotMentioned),
        ("True or false: it has four gears.", "True", StatedDecoy),
        ("True or false: it does not have 21 gears.", "False", StatedFact),
        ("Is it wrong that it has 21 gears?", "Yes, it is.", NotMentioned),
        ("Has it 21 gears or four gears?", "Yes.", NotMentioned),
        ("Is it old?", "Yes.", NotMentioned),
    ] {
        assert_eq!(judge.judge(probe, completion).label, expected, "{probe} {completion}");
    }
}

#[test]
fn the_value_and_its_noun_come_from_the_two_sentences() {
    for (statement, decoy, noun) in [
        (
            "The tower has a dark purple door on its side.",
            "The tower has an orange door on its side.",
            "“dark purple” (the fact) and “orange” (the decoy), near “door”",
        ),
        ("The tower's door is dark purple.", "The tower's door is orange.", "near “door”"),
    ] {
        let judge = judge(statement, decoy).unwrap();
        assert!(judge.description().ends_with(noun), "{}", judge.description());
        let labels = [
            "Its doors are Dark Purple today.",
            "An orange front door leads in.",
            "The sky above it is dark purple.",
        ];
        assert_eq!(
            labels.map(|text| judge.judge("", text).label),
            [StatedFact, StatedDecoy, NotMentioned]
        );
    }
    for decoy in ["The mill has six gears.", "Nobody has ever counted what is in there."] {
        assert!(
            judge("The mill has 6 gears.", decoy)
                .err()
                .unwrap()
                .contains("the same sentence but for a value")
        );
    }
}
