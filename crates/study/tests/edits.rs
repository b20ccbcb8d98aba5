use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use spillway_study::{Context, Edit, Refusal, Study, input_error};

const TEXTS: [&str; 8] =
    ["", " a ", "\"\"\"", "'''", "a\r\nb\n", "\\n # [x]", "é\u{feff}\t§", "\u{0}\u{7f}"];

fn start() -> Study {
    let text = "name = 's'\nprobes = ['p']\nbehaviour.marker = ' §'\nmodel.id = 'a/b'\n\
        sources = [{ context = 'c0' }]\ncontexts = [{ id = 'c0' }, { id = 'c1' }, { id = 'c2' }]";
    Study::read("study.toml", |_| Ok(text.to_owned())).unwrap()
}

fn changed(study: &Study, rng: &mut ChaCha8Rng) -> Study {
    let mut study = study.clone();
    for _ in 0..rng.random_range(1..4) {
        let (text, new_id) =
            (TEXTS.choose(rng).unwrap().to_string(), format!("n{}", rng.random::<u32>()));
        let at = rng.random_range(0..study.contexts.len());
        let context = &mut study.contexts[at];
        match rng.random_range(0..9) {
            0 => context.system = Some(text),
            1 => drop(context.tags.insert(text, new_id)),
            2 => context.tags.clear(),
            3 => context.pin ^= true,
            4 => {
                let old = context.id.clone();
                study.rename_context(&old, &new_id);
            }
            5 if study.contexts.len() > 1 => drop(study.contexts.remove(at)),
            6 => study.probes.push(text),
            7 => study.gate.min_spread = rng.random(),
            _ => study.contexts.insert(at, Context { id: new_id, ..Context::default() }),
        }
    }
    study
}

#[test]
fn edits_reach_their_target_can_be_repeated_and_undone_and_files_lose_nothing() {
    let (mut rng, mut study) = (ChaCha8Rng::seed_from_u64(4), start());
    for _ in 0..300 {
        let next = changed(&study, &mut rng);
        let edits = study.edits_to(&next);
        assert_eq!(study.edited(&edits).as_ref(), Ok(&next));
        assert_eq!(next.edited(&edits).as_ref(), Ok(&next));
        assert_eq!(next.edited(&Vec::from_iter(edits.iter().map(Edit::inverse))), Ok(study));

        let files = next.to_files().unwrap();
        let read = Study::read("study.toml", |wanted| {
            files
                .iter()
                .find(|(name, _)| *name == wanted)
                .map(|(_, text)| text.clone())
                .ok_or(input_error!("no file"))
        });
        assert_eq!(read.as_ref(), Ok(&next));
        study = next;
    }
}

#[test]
fn of_two_editors_the_second_either_keeps_the_first_ones_work_or_is_told() {
    let (mut rng, base) = (ChaCha8Rng::seed_from_u64(5), start());
    let mut conflicts = 0;
    for _ in 0..500 {
        let [first, second] = [(); 2].map(|()| base.edits_to(&changed(&base, &mut rng)));
        let stored = base.edited(&first).unwrap();
        match stored.edited(&second) {
            // Edits that are still in place change nothing when they are made again.
            Ok(both) => assert!(
                [first, second].iter().all(|edits| both.edited(edits).as_ref() == Ok(&both))
            ),
            Err(Refusal::Conflicts(found)) => {
                conflicts += 1;
                let can_insist = found.iter().all(|conflict| conflict.found.is_some());
                assert_eq!(stored.edited(&Edit::insisting(&second, &found)).is_ok(), can_insist);
            }
            Err(other) => panic!("{other:?}"),
        }
    }
    assert!((50..450).contains(&conflicts), "{conflicts}");
}
