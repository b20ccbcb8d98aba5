//! The published choice of a panel: the windows' members, pruned or topped up to size.

use spillway_stats::median;

use super::pool::Pool;

/// Gives indices into the pool. One pass only, so the panel may stay too large.
pub fn choose(pool: &Pool, protected: &[usize]) -> Vec<usize> {
    let (candidates, size, fill) = (&pool.candidates, pool.plan.size, pool.plan.fill());
    let all = || 0..candidates.len();
    let members =
        [0, 1, 2].map(|band| Vec::from_iter(all().filter(|&c| candidates[c].is_member(band))));
    let windows_of = |index: usize| (0..3).filter(move |&band| candidates[index].is_member(band));
    let (mut panel, outside): (Vec<usize>, Vec<usize>) =
        all().partition(|index| windows_of(*index).count() > 0 || protected.contains(index));

    // The first to go are in the fewest windows, and add the least to a window's spread.
    let expendable = panel.iter().filter(|index| !protected.contains(index)).map(|&index| {
        let distances = windows_of(index).map(|band| {
            let others = members[band].iter().filter(|&&other| other != index);
            let centre = median(others.map(|&other| candidates[other].prior));
            centre.map_or(0.0, |centre| (candidates[index].prior - centre).abs())
        });
        (windows_of(index).count(), distances.fold(f64::INFINITY, f64::min), index)
    });
    let mut counts = members.each_ref().map(Vec::len);
    for index in in_order(pool, expendable) {
        let left = [0, 1, 2].map(|b| counts[b] - usize::from(candidates[index].is_member(b)));
        if panel.len() > size && left.iter().all(|&count| count >= fill) {
            panel.retain(|&other| other != index);
            counts = left;
        }
    }

    let extremes =
        outside.into_iter().map(|c| (0, -(candidates[c].prior - pool.median_prior).abs(), c));
    let room = size.saturating_sub(panel.len());
    panel.extend(in_order(pool, extremes).take(room));
    panel
}

/// Candidates by rising key, with ties by id.
fn in_order(
    pool: &Pool,
    keyed: impl Iterator<Item = (usize, f64, usize)>,
) -> std::vec::IntoIter<usize> {
    let mut keyed = Vec::from_iter(keyed);
    keyed.sort_by(|a, b| {
        let by_id = pool.candidates[a.2].id.cmp(pool.candidates[b.2].id);
        a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)).then(by_id)
    });
    Vec::from_iter(keyed.into_iter().map(|(.., index)| index)).into_iter()
}
