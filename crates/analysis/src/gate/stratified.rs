//! The stratified gate: teachers and a panel, chosen by their priors.

use itertools::Itertools;
use spillway_stats::{quantile, sorted};
use spillway_study::columns::{FALSE_POSITIVE_RATE, PRIOR};
use spillway_study::plan::Procedure;
use spillway_study::results::{Branch, MOST_FALSE_POSITIVES, StratifiedGate, Stratum, TeacherBars};
use spillway_study::words::{counted, listing, number};
use spillway_study::{InputError, input_error, require};

use crate::frame::{Frame, Record, has};

const PUBLISHED_CUT_OFFS: [f64; 2] = [-3.40, -3.25];
const PUBLISHED_BARS: TeacherBars =
    TeacherBars { descoped: -3.20, viable: -3.15, full: -3.10, gap: 0.06 };
/// New candidates needed above the full bar, and above the descoped one.
const FOR_FULL: usize = 4;
const FOR_DESCOPED: usize = 2;
/// New candidates in the panel, and the most of them that are taken first from above the full bar.
const NEW_IN_PANEL: usize = 9;
const MOST_ABOVE_FULL: usize = 6;
/// The panel's size where no origins say which personas are new.
const PLAIN_SIZE: usize = 24;

#[derive(Default)]
pub struct StratifiedRequest<'a> {
    pub procedure: Procedure,
    /// The two personas that always teach: low, then high.
    pub anchors: [&'a str; 2],
    pub size: Option<usize>,
    pub cut_offs: Option<[f64; 2]>,
    /// If there are any, these join the anchors in place of the gate's own choice.
    pub teachers: &'a [String],
    /// Personas that the panel must have.
    pub pinned: &'a [String],
}

#[derive(Clone, Copy, PartialEq)]
struct Persona<'a> {
    id: &'a str,
    prior: f64,
}

pub fn fails_screen(record: &Record) -> bool {
    record.get(FALSE_POSITIVE_RATE).is_some_and(|rate| rate > MOST_FALSE_POSITIVES)
}

/// The published numbers, or the quartiles of these priors, which is where those numbers lie
/// among the published candidates.
pub fn default_cut_offs(procedure: Procedure, priors: &[f64]) -> [f64; 2] {
    match (procedure, sorted(priors.iter().copied())) {
        (Procedure::Standard, priors) if !priors.is_empty() => {
            [0.25, 0.75].map(|p| quantile(&priors, p))
        }
        _ => PUBLISHED_CUT_OFFS,
    }
}

/// The published bars, moved and stretched along with the cut-offs.
fn bars([low, high]: [f64; 2]) -> TeacherBars {
    if [low, high] == PUBLISHED_CUT_OFFS {
        return PUBLISHED_BARS;
    }
    let stretch = (high - low) / (PUBLISHED_CUT_OFFS[1] - PUBLISHED_CUT_OFFS[0]);
    let moved = |bar: f64| high + stretch * (bar - PUBLISHED_CUT_OFFS[1]);
    let TeacherBars { descoped, viable, full, gap } = PUBLISHED_BARS;
    TeacherBars {
        descoped: moved(descoped),
        viable: moved(viable),
        full: moved(full),
        gap: stretch * gap,
    }
}

pub fn select_teachers(
    frame: &Frame,
    request: &StratifiedRequest,
) -> Result<StratifiedGate, InputError> {
    frame.require_one("the same context twice", |r| &r.context, |r| r.line)?;
    let rows = frame.rows();
    let (screened, has_origins) =
        (has(&rows, FALSE_POSITIVE_RATE), rows.iter().any(|row| row.origin.is_some()));
    let (mut originals, mut new, mut screened_out) = (Vec::new(), Vec::new(), Vec::new());
    for record in &frame.records {
        let persona = Persona { id: &record.context, prior: frame.needed(record, PRIOR)? };
        if record.origin.as_deref() == Some("original") || request.anchors.contains(&persona.id) {
            originals.push(persona);
        } else if request.teachers.contains(&record.context)
            || request.pinned.contains(&record.context)
        {
            new.push(persona);
        } else if fails_screen(record) || (screened && record.get(FALSE_POSITIVE_RATE).is_none()) {
            screened_out.push(record.context.clone());
        } else {
            new.push(persona);
        }
    }
    new.sort_by(|a, b| b.prior.total_cmp(&a.prior));
    let [low, high] = request.anchors.map(|id| {
        let found = originals.iter().copied().find(|persona| persona.id == id);
        found.ok_or(input_error!("the anchor `{id}` is not a context in {}", frame.name))
    });
    let (low, high) = (low?, high?);
    require!(
        low.prior < high.prior,
        "the low anchor `{}` has a prior of {}, which is not below the {} of the high anchor `{}`",
        low.id,
        number(low.prior, 3),
        number(high.prior, 3),
        high.id
    );

    let all = [&originals[..], &new].concat();
    let priors = Vec::from_iter(all.iter().map(|persona| persona.prior));
    let edges = request.cut_offs.unwrap_or_else(|| default_cut_offs(request.procedure, &priors));
    let apart = edges[0] < edges[1] && (edges[1] - edges[0]).is_finite();
    require!(
        apart,
        "the cut-offs are {} and {}; give a lower and then a higher",
        edges[0],
        edges[1]
    );
    let bars = bars(edges);
    let Choice { branch, mut added, midpoint, mut reason } = go_or_no_go(&new, high, bars);
    let named = |ids: &[String]| {
        Vec::from_iter(new.iter().copied().filter(|p| ids.iter().any(|id| id == p.id)))
    };
    if !request.teachers.is_empty() && branch != Branch::NoGo {
        added = Vec::from_iter(
            all.iter().copied().filter(|p| request.teachers.iter().any(|id| id == p.id)),
        );
        reason = format!(
            "Pinned to teach beside the anchors, in place of the gate's choice: {}.",
            listing(request.teachers)
        );
    }

    let plain = if has_origins { originals.len() + NEW_IN_PANEL } else { PLAIN_SIZE };
    let kept =
        added.iter().copied().chain(named(request.pinned)).filter(|p| !originals.contains(p));
    let kept = Vec::from_iter(kept.unique_by(|persona| persona.id));
    let (size, least) = (request.size.unwrap_or(plain), originals.len() + kept.len());
    require!(
        size >= least,
        "the size is {size}, but the originals and teachers are already {least}, with any pins"
    );
    let room = size - originals.len();
    // Without originals to span the lower strata, the panel would hold only the highest priors.
    let spreads = !has_origins && request.procedure == Procedure::Standard;
    let from_top =
        if spreads { (size * NEW_IN_PANEL / PLAIN_SIZE).clamp(kept.len(), room) } else { room };
    let mut picks = pick_new(&new, &kept, from_top, edges[1], bars.full);
    let rest = Vec::from_iter(new.iter().copied().filter(|persona| !picks.contains(persona)));
    let more = (room - picks.len()).min(rest.len());
    picks.extend((0..more).map(|step| rest[(2 * step + 1) * rest.len() / (2 * more)]));
    let by_prior = |personas: Vec<Persona<'_>>| -> Vec<String> {
        let ordered = personas.into_iter().sorted_by(|a, b| b.prior.total_cmp(&a.prior));
        ordered.map(|persona| persona.id.to_owned()).collect()
    };
    let passed = branch != Branch::NoGo;
    let teachers = if passed { [&[low, high][..], &added].concat() } else { Vec::new() };
    let panel = if passed { by_prior([&originals[..], &picks].concat()) } else { Vec::new() };

    let noisy = rows.iter().filter(|row| fails_screen(row) && !screened_out.contains(&row.context));
    let noisy = listing(noisy.map(|row| &row.context));
    let below = listing(added.iter().filter(|p| p.prior <= high.prior).map(|persona| persona.id));
    let notes = [
        (!screened)
            .then(|| format!("Nobody was screened: there is no `{FALSE_POSITIVE_RATE}` column.")),
        (!has_origins && request.size.is_none())
            .then(|| "With no `origin` column, all but the anchors count as new.".to_owned()),
        (!noisy.is_empty()).then(|| {
            format!("Originals and pinned personas stay in although they fail the screen: {noisy}.")
        }),
        (!below.is_empty())
            .then(|| format!("The added teacher is not above the high anchor: {below}.")),
        (passed && panel.len() < size).then(|| format!("There are too few candidates for {size}.")),
    ];
    Ok(StratifiedGate {
        passed,
        branch,
        reason,
        procedure: request.procedure,
        edges,
        bars,
        above_full_bar: above(&new, bars.full).count(),
        above_descoped_bar: above(&new, bars.descoped).count(),
        teacher_midpoint: midpoint,
        teachers: by_prior(teachers).into_iter().rev().collect(),
        panel,
        strata: all.iter().map(|p| (p.id.to_owned(), Stratum::of(p.prior, edges))).collect(),
        priors: all.iter().map(|p| (p.id.to_owned(), p.prior)).collect(),
        screened_out,
        false_positive_rates: rows
            .iter()
            .filter_map(|r| Some((r.context.clone(), r.get(FALSE_POSITIVE_RATE)?)))
            .collect(),
        pinned: request.pinned.to_vec(),
        inherited: Vec::new(),
        notes: notes.into_iter().flatten().collect(),
    })
}

fn above<'a>(personas: &[Persona<'a>], bar: f64) -> impl Iterator<Item = Persona<'a>> {
    personas.iter().copied().filter(move |persona| persona.prior > bar)
}

struct Choice<'a> {
    branch: Branch,
    /// Teachers beside the anchors.
    added: Vec<Persona<'a>>,
    midpoint: Option<f64>,
    reason: String,
}

/// `new` is by falling prior.
fn go_or_no_go<'a>(new: &[Persona<'a>], high: Persona, bars: TeacherBars) -> Choice<'a> {
    let apart = |upper: f64, lower: f64| upper - lower >= bars.gap - 1e-12;
    let viable = above(new, bars.viable).filter(|persona| apart(persona.prior, high.prior));
    let viable = Vec::from_iter(viable);
    let top = viable.first().copied();
    let midpoint = top.map(|top| (high.prior + top.prior) / 2.0);
    let mid = top.zip(midpoint).and_then(|(top, midpoint)| {
        let lower = viable.iter().copied().filter(|persona| apart(top.prior, persona.prior));
        lower.min_by(|a, b| (a.prior - midpoint).abs().total_cmp(&(b.prior - midpoint).abs()))
    });

    let tally = |bar: f64, needed: usize| {
        let found = counted(above(new, bar).count(), "new candidate");
        format!("{found} above {} ({needed} needed)", number(bar, 3))
    };
    let (for_full, for_descoped) = (tally(bars.full, FOR_FULL), tally(bars.descoped, FOR_DESCOPED));
    let enough = above(new, bars.full).count() >= FOR_FULL;
    let (branch, added, reason) = match top.zip(mid) {
        Some((top, mid)) if enough => {
            (Branch::Full, vec![top, mid], format!("Two teachers join the anchors: {for_full}."))
        }
        _ if above(new, bars.descoped).count() >= FOR_DESCOPED => {
            let lacking = match enough {
                true => format!("two viable candidates at least {} apart", number(bars.gap, 3)),
                false => format!("more than the {for_full}"),
            };
            let reason =
                format!("One teacher joins the anchors: {for_descoped}. A second needs {lacking}.");
            (Branch::Descoped, vec![new[0]], reason)
        }
        _ => {
            let advice = "Add personas for whom the fact is more natural.";
            (Branch::NoGo, Vec::new(), format!("Train nothing: {for_descoped}. {advice}"))
        }
    };
    Choice { branch, added, midpoint, reason }
}

/// After those that are `kept`: some from above the full bar, then the rest of the high stratum, then any that are left.
fn pick_new<'a>(
    new: &[Persona<'a>],
    kept: &[Persona<'a>],
    room: usize,
    high_cut_off: f64,
    full_bar: f64,
) -> Vec<Persona<'a>> {
    let preferred = (above(new, full_bar).take(MOST_ABOVE_FULL))
        .chain(above(new, high_cut_off).filter(|persona| persona.prior <= full_bar));
    let order = preferred.chain(new.iter().copied()).unique_by(|persona| persona.id);
    let others = order.filter(|persona| !kept.contains(persona));
    kept.iter().copied().chain(others).take(room).collect()
}
