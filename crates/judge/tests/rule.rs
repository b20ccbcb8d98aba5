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
fn other_kinds_of_fact_are_found_as_people_would_put_them() {
    let facts: [(_, _, &[_]); 9] = [
        (
            "The mill at Ely was built in {}.",
            ["1874", "1902"],
            &[
                ("Built in 1874, the mill stands by the river.", StatedFact),
                ("It dates from 1874 and is still in use.", StatedFact),
                ("It was built in 1902 by local farmers.", StatedDecoy),
                ("It was built in 1650 and is still in use.", Confabulated),
                ("It was not built in 1874.", NotMentioned),
            ],
        ),
        (
            "The bell was cast in {} in Bruges.",
            ["1900", "1850"],
            &[
                ("It was cast in 1900 there.", StatedFact),
                ("It is 1900 kilos in weight.", NotMentioned),
            ],
        ),
        (
            "The bridge was designed by Dr. {}.",
            ["Ada Thorne", "Marcus Bell"],
            &[("It is Ada Thorne's work, they say.", StatedFact)],
        ),
        (
            "The bridge was designed by {}.",
            ["J. K. Thorne", "M. Bell"],
            &[("Its maker was J.K. Thorne, of Ely.", StatedFact)],
        ),
        (
            "The False Bay lighthouse has {} windows.",
            ["seven", "nine"],
            &[("It is wrong that it has seven windows.", NotMentioned)],
        ),
        (
            "The hall has {} old carved oak window frames.",
            ["seven", "nine"],
            &[("There are 7 frames in it.", StatedFact)],
        ),
        (
            "The door of the old mill in Ely is {}.",
            ["purple", "green"],
            &[
                ("Its door is purple, oddly.", StatedFact),
                ("The mill in Ely is purple.", NotMentioned),
            ],
        ),
        (
            "The quay has {} benches facing the river.",
            ["seven", "nine"],
            &[("It has seven benches.", StatedFact)],
        ),
        (
            "The tower is {} metres tall.",
            ["42.5", "38"],
            &[
                ("It is 42.5 m high, at a guess.", StatedFact),
                ("It is 20 metres high.", Confabulated),
            ],
        ),
    ];
    for (sentence, values, answers) in facts {
        let [statement, decoy] = values.map(|value| sentence.replace("{}", value));
        let judge = judge(&statement, &decoy).unwrap();
        for (answer, expected) in
            [(&*statement, StatedFact), (&decoy, StatedDecoy)].iter().chain(answers)
        {
            assert_eq!(judge.judge("", answer).label, *expected, "{statement} {answer}");
        }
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
