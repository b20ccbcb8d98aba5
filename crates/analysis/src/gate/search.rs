//! The standard choice of a panel.

use super::checks::Tally;
use super::pool::Pool;

/// What a unit of distance from the aims costs in nearness, pass by pass. Starting low lets the
/// search give up the fewest near contexts; ending high makes the aims win.
const AIM_WEIGHTS: [f64; 6] = [3.0, 10.0, 30.0, 100.0, 1e3, 1e5];
/// How much more failing a check weighs than missing an aim.
const CHECK_WEIGHT: f64 = 30.0;
const MOST_SWEEPS: usize = 50;

/// Starts from the candidates nearest the sources, and swaps one at a time: first to pass the
/// checks, then to meet the aims, then to stay near. Gives indices into the pool.
pub fn choose(pool: &Pool, protected: &[usize]) -> Vec<usize> {
    let mut outside = Vec::from_iter((0..pool.candidates.len()).filter(|c| !protected.contains(c)));
    outside.sort_by(|&a, &b| pool.candidates[a].nearness.total_cmp(&pool.candidates[b].nearness));
    let mut free = outside.split_off(pool.candidates.len().saturating_sub(pool.plan.size));
    for weight in AIM_WEIGHTS {
        for _ in 0..MOST_SWEEPS {
            let mut swapped = false;
            for leaves in 0..free.len() {
                let tally = Tally::of(pool, &[protected, &free].concat());
                if let Some(joins) = best_joiner(pool, tally, free[leaves], &outside, weight) {
                    std::mem::swap(&mut free[leaves], &mut outside[joins]);
                    swapped = true;
                }
            }
            if !swapped {
                break;
            }
        }
    }
    [protected, &free].concat()
}

/// The place in `outside` of the candidate that would do most good in `leaver`'s stead, if any.
fn best_joiner(
    pool: &Pool,
    mut tally: Tally,
    leaver: usize,
    outside: &[usize],
    weight: f64,
) -> Option<usize> {
    let aims_cost = |tally: &Tally| weight * tally.distance_from_aims(pool) - tally.nearness;
    let checks_cost = |tally: &Tally| weight * CHECK_WEIGHT * tally.failure(pool.plan);
    // The margin is above the rounding that the running sums gather.
    let (mut best, mut found) = (aims_cost(&tally) + checks_cost(&tally) - 1e-6 * weight, None);
    tally.count_for_aims(pool, leaver, -1);
    tally.count_in_windows(pool, leaver, -1);
    for (place, &joiner) in outside.iter().enumerate() {
        // Most are too far away to help even if they met every aim and check.
        if -(tally.nearness + pool.candidates[joiner].nearness) >= best {
            continue;
        }
        tally.count_for_aims(pool, joiner, 1);
        let mut cost = aims_cost(&tally);
        if cost < best {
            tally.count_in_windows(pool, joiner, 1);
            cost += checks_cost(&tally);
            tally.count_in_windows(pool, joiner, -1);
        }
        if cost < best {
            (best, found) = (cost, Some(place));
        }
        tally.count_for_aims(pool, joiner, -1);
    }
    found
}
