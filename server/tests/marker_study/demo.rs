use std::collections::BTreeSet;

use crate::lab::{Lab, browse};

#[test]
fn the_demo_runs_in_the_browser_and_its_adapters_leak_by_degrees() {
    let lab = Lab::new();
    let (server, link) = lab.serve("demo");
    browse("demo.js", &[&link]);
    drop(server);

    let name = link.split(['/', '?']).nth(4).unwrap();
    lab.prints(&format!("export {name} demo"));
    let report = lab.json("run demo --json");
    assert_eq!(report["shards_computed"], 0);
    let (sources, cells) =
        (report["implants"].as_array().unwrap(), report["frame"].as_array().unwrap());
    let groups = BTreeSet::from_iter(cells.iter().map(|cell| cell["pair"]["group"].as_str()));
    assert!(sources.len() >= 3 && cells.len() >= 20 * sources.len() && groups.len() >= 8);
    for source in sources {
        let own = cells.iter().filter(|cell| cell["source"] == source["source"]);
        let rates: Vec<f64> = own.map(|cell| cell["emission_rate"].as_f64().unwrap()).collect();
        let at_home = source["emission_rate"].as_f64().unwrap();
        assert!(
            at_home >= 2.0 / 3.0 && rates.iter().sum::<f64>() / (rates.len() as f64) < at_home,
            "{source}"
        );
        assert!(rates.iter().any(|rate| 0.0 < *rate && *rate < 1.0));
    }
    for outcome in ["trained_logp", "emission_rate", "logp_shift", "margin_shift"] {
        for statistic in ["partial_spearman", "delta_cv_r2"] {
            let found = &report["outcomes"][outcome][statistic];
            let [low, estimate, high] = [&found["ci95"][0], &found["estimate"], &found["ci95"][1]]
                .map(|x| x.as_f64().unwrap());
            assert!(low < estimate && estimate < high, "{outcome} {statistic}: {found}");
        }
    }
}
