use std::collections::BTreeSet;

use serde_json::Value;
use spillway_analysis::{Frame, Record};

use crate::lab::Lab;

/// A lab in which `ref/` is one folder of the published data, and that folder's `expected.json`.
pub fn reference(folder: &str) -> Option<(Lab, Value)> {
    let (folder, lab) = (crate::lab::reference()?.join(folder), Lab::new());
    std::os::unix::fs::symlink(folder, lab.path("ref")).unwrap();
    let expected = serde_json::from_str(&read(&lab, "ref/expected.json")).unwrap();
    Some((lab, expected))
}

pub fn read(lab: &Lab, file: &str) -> String {
    std::fs::read_to_string(lab.path(file)).unwrap()
}

/// Runs a command, and keeps its JSON in a file too.
pub fn saved(lab: &Lab, file: &str, line: &str) -> Value {
    let found = lab.json(line);
    lab.write(file, &found.to_string());
    found
}

/// A file's rows, with one more column.
pub fn with_column(table: &str, name: &str, value: impl Fn(&[&str]) -> String) -> String {
    let (header, rows) = table.split_once('\n').unwrap();
    let rows =
        rows.lines().map(|row| format!("{row},{}\n", value(&Vec::from_iter(row.split(',')))));
    format!("{},{name}\n{}", header.trim(), String::from_iter(rows))
}

pub fn csv(frame: &Frame) -> String {
    type Label = fn(&Record) -> Option<String>;
    let labels: [(&str, Label); 7] = [
        ("source", |r| Some(r.source.clone())),
        ("context", |r| Some(r.context.clone())),
        ("group", |r| Some(r.group.clone())),
        ("arm", |r| (r.arm != r.source).then(|| r.arm.clone())),
        ("seed", |r| r.seed.clone()),
        ("class", |r| r.class.clone()),
        ("band", |r| r.band.map(|band| band.id().to_owned())),
    ];
    let labels = Vec::from_iter(
        labels.iter().filter(|(_, of)| frame.records.iter().any(|r| of(r).is_some())),
    );
    let numbers =
        BTreeSet::from_iter(frame.records.iter().flat_map(|r| r.numbers.keys().map(|c| &**c)));
    let header =
        Vec::from_iter(labels.iter().map(|(name, _)| *name).chain(numbers.iter().copied()));
    let rows = frame.records.iter().map(|record| {
        let numbers =
            numbers.iter().map(|column| record.get(column).map(|value| value.to_string()));
        let fields = labels.iter().map(|(_, of)| of(record)).chain(numbers);
        Vec::from_iter(fields.map(Option::unwrap_or_default)).join(",") + "\n"
    });
    header.join(",") + "\n" + &String::from_iter(rows)
}

pub fn altered(mut frame: Frame, alter: impl FnMut(&mut Record)) -> Frame {
    frame.records.iter_mut().for_each(alter);
    frame
}

/// A lab with the frame in `cells.csv`.
pub fn lab_with(frame: &Frame) -> Lab {
    let lab = Lab::new();
    lab.write("cells.csv", &csv(frame));
    lab
}

/// Every value in `expected` must be in `found` too. Gives how many there were.
#[track_caller]
pub fn assert_within(found: &Value, expected: &Value, tolerance: f64) -> usize {
    fn walk(
        found: &Value,
        expected: &Value,
        tolerance: f64,
        path: &str,
        faults: &mut Vec<String>,
    ) -> usize {
        let mut below = |found, expected, key: &dyn std::fmt::Display| {
            walk(found, expected, tolerance, &format!("{path}/{key}"), faults)
        };
        match expected {
            Value::Object(all) => all.iter().map(|(key, own)| below(&found[key], own, key)).sum(),
            Value::Array(all) => {
                all.iter().enumerate().map(|(i, own)| below(&found[i], own, &i)).sum()
            }
            _ => {
                let gap = found.as_f64().zip(expected.as_f64()).map(|(a, b)| (a - b).abs());
                if !gap.map_or(found == expected, |gap| gap <= tolerance) {
                    faults.push(format!("{path}: found {found}, expected {expected}"));
                }
                1
            }
        }
    }
    let mut faults = Vec::new();
    let count = walk(found, expected, tolerance, "", &mut faults);
    assert!(faults.is_empty() && count > 0, "{}", faults.join("\n"));
    count
}

/// A list of things with ids, as an object.
pub fn by_id(list: &Value) -> Value {
    let entries = list.as_array().unwrap().iter();
    Value::from_iter(entries.map(|entry| (entry["id"].as_str().unwrap(), entry.clone())))
}

pub fn each(object: &Value, value: impl Fn(&Value) -> Value) -> Value {
    Value::from_iter(object.as_object().unwrap().iter().map(|(key, own)| (key, value(own))))
}

pub fn ids(list: &Value) -> BTreeSet<&str> {
    list.as_array().unwrap().iter().map(|id| id.as_str().unwrap()).collect()
}

#[track_caller]
pub fn assert_says(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in: {text}");
}
