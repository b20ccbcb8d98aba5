use super::checks::Tally;
use super::pool::Pool;

/// What a unit of distance from the aims costs in nearness, pass by pass. Starting low lets the
/// search give up the fewest near contexts; ending high makes the aims win.
const AIM_WEIGHTS: [f64; 6] = [3.0, 10.0, 30.0, 100.0, 1e3, 1e5];
/// How much more failing a check weighs than missing an aim.
const CHECK_WEIGHT: f64 = 30.0;

/// Starts from the candidates nearest the sources, and swaps one at a time: first to pass the
/// checks, then to meet the aims, then to stay near. Gives indices into the pool.
pub fn choose(pool: &Pool) -> Vec<usize> {
    let mut outside: Vec<usize> = (0..pool.candidates.len()).collect();
    outside.sort_by(|&a, &b| pool.candidates[a].nearness.total_cmp(&pool.candidates[b].nearness));
    let mut panel = outside.split_off(outside.len() - pool.plan.size);
    for weight in AIM_WEIGHTS {
        // Each swap lowers the cost, so the bound only guards against rounding.
        for _ in 0..10 * pool.candidates.len() {
            let Some((leaves, joins)) = best_swap(pool, &panel, &outside, weight) else { break };
            std::mem::swap(&mut panel[leaves], &mut outside[joins]);
        }
    }
    panel
}

fn best_swap(
    pool: &Pool,
    panel: &[usize],
    outside: &[usize],
    weight: f64,
) -> Option<(usize, usize)> {
    let quick_cost = |tally: &Tally| weight * tally.distance_from_aims(pool) - tally.nearness;
    let slow_cost = |tally: &Tally| weight * CHECK_WEIGHT * tally.failure(pool);
    let now = Tally::of(pool, panel);
    // The margin is above the rounding that the running sums gather.
    let (mut best, mut swap) = (quick_cost(&now) + slow_cost(&now) - 1e-6 * weight, None);
    for (leaves, &leaver) in panel.iter().enumerate() {
        let mut tally = now.clone();
        tally.toggle(pool, leaver);
        for (joins, &joiner) in outside.iter().enumerate() {
            tally.toggle(pool, joiner);
            let quick = quick_cost(&tally);
            let cost = if quick < best { quick + slow_cost(&tally) } else { quick };
            if cost < best {
                (best, swap) = (cost, Some((leaves, joins)));
            }
            tally.toggle(pool, joiner);
        }
    }
    swap
}
