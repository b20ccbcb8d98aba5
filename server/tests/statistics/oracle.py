"""The matched statistics written out with whole design matrices, one resample at a time.

Prints what `spillway analyze` should find, in the shape of its JSON.
"""

import csv
import json
import sys

import numpy as np
from scipy import optimize, stats

path, procedure, *flag = sys.argv[1:]
PUBLISHED, CONTROLS = procedure == "published", flag[1:]
LABELS = ["source", "context", "group", "class", "band"]
with open(path) as file:
    rows = list(csv.DictReader(file))
table = {
    name: np.array([row[name] if name in LABELS else float(row[name]) for row in rows])
    for name in rows[0]
}
table["base_logp_matched"] = np.round(table["trained_logp"] - table["logp_shift"], 9)
CLUSTER = "context" if PUBLISHED else "group"


def take(frame, index):
    return {name: column[index] for name, column in frame.items()}


def dummies(labels):
    return [labels == level for level in np.unique(labels)]


def curve(values, knots):
    return [values] + ([] if PUBLISHED else [np.maximum(values - knot, 0) for knot in knots])


def ranked_curve(values):
    return curve(stats.rankdata(values), np.quantile([1, len(values)], [0.25, 0.5, 0.75]))


def solve(x, y):
    return np.linalg.lstsq(x, y)[0]


def rho(frame, outcome, predictor="prior", similarity="similarity", given=()):
    y = frame[outcome]
    columns = ranked_curve(frame[similarity])
    columns += [part for name in [*CONTROLS, *given] for part in ranked_curve(frame[name])]
    if PUBLISHED:
        means = {source: y[frame["source"] == source].mean() for source in set(frame["source"])}
        columns += [stats.rankdata([means[source] for source in frame["source"]])]
    x = np.column_stack(columns + dummies(frame["band" if PUBLISHED else "source"]))
    ranks = [stats.rankdata(values) for values in (y, frame[predictor])]
    return stats.pearsonr(*(values - x @ solve(x, values) for values in ranks)).statistic


def design(frame, similarity="similarity"):
    """The prior comes last. The knots stay where the whole table has them."""
    columns = dummies(frame["source"])
    for name in filter(None, [similarity, *CONTROLS]):
        columns += curve(frame[name], np.quantile(table[name], [0.25, 0.5, 0.75]))
    return np.column_stack([*columns, frame["prior"] + 12])


def tobit(frame):
    x, y, censored = design(frame), frame["logp_shift"], frame["saturated"] == 1

    def cost(parameters):
        sigma = np.exp(parameters[-1])
        u = (y - x @ parameters[:-1]) / sigma
        tail = stats.norm.logsf(u)
        pull = np.where(censored, np.exp(stats.norm.logpdf(u) - tail), u)
        gradient = np.append(x.T @ pull / sigma, pull @ u - (~censored).sum())
        return -np.where(censored, tail, stats.norm.logpdf(u) - parameters[-1]).sum(), -gradient

    return optimize.minimize(cost, np.append(solve(x, y), 0), jac=True, tol=1e-8).x[-2]


def rank_fit(frame):
    columns = dummies(frame["source"]) + ranked_curve(frame["similarity"])
    columns += [part for name in CONTROLS for part in ranked_curve(frame[name])]
    columns += [stats.rankdata(frame["prior"])]
    return solve(np.column_stack(columns), stats.rankdata(frame["margin_shift"]))[-1]


def scores(frame, outcome, similarity="similarity"):
    """Out-of-fold R² without the prior and with it, under the published folds."""
    contexts, sizes = np.unique(frame["context"], return_counts=True)
    loads, fold_of = np.zeros(5), {}
    for size, context in sorted(zip(sizes, contexts, strict=True), reverse=True):
        fold_of[context] = loads.argmin()
        loads[fold_of[context]] += size
    folds, y = np.array([fold_of[context] for context in frame["context"]]), frame[outcome]

    def r2(x):
        errors = (y[held] - x[held] @ solve(x[~held], y[~held]) for held in dummies(folds))
        return 1 - sum((error**2).sum() for error in errors) / ((y - y.mean()) ** 2).sum()

    x = design(frame, similarity)
    return r2(x[:, :-1]), r2(x)


def gain(frame, outcome, similarity="similarity"):
    return np.diff(scores(frame, outcome, similarity))[0]


def jackknife(statistic, frame, cluster=CLUSTER, fisher=False):
    forward, back = (np.arctanh, np.tanh) if fisher else (np.asarray, np.asarray)
    values = forward([statistic(take(frame, ~own)) for own in dummies(frame[cluster])])
    centre, freedom = forward(statistic(frame)), len(values) - 1
    error = np.sqrt(freedom * values.var())
    if fisher and len(values) < 8:
        error = max(error, (len(frame[cluster]) - 3) ** -0.5)
    return {
        "estimate": statistic(frame),
        "ci95": list(back(stats.t.interval(0.95, freedom, centre, error))),
        "p": 2 * stats.t.sf(abs(centre) / error, freedom),
    }


def bootstrap(statistic):
    rng, members = np.random.default_rng(0), list(map(np.flatnonzero, dummies(table[CLUSTER])))
    picks = rng.integers(len(members), size=(1000, len(members)))
    draws = [statistic(take(table, np.concatenate([members[i] for i in pick]))) for pick in picks]
    return {"ci95": list(np.quantile(draws, [0.025, 0.975]))}


def inferred(statistic, frame, **options):
    return {"estimate": statistic(frame)} if PUBLISHED else jackknife(statistic, frame, **options)


def outcome_statistics(outcome):
    def correlation(frame=table, **options):
        return inferred(lambda frame: rho(frame, outcome), frame, fisher=True, **options)

    checks = {
        "over_sources": correlation(cluster="source"),
        "without_saturated": correlation(take(table, table["saturated"] == 0)),
    }
    for column in ["band", "class"]:
        for level in set(table[column]):
            checks[f"{column}:{level}"] = correlation(take(table, table[column] == level))
    points = {
        f"instead:{c}": rho(table, outcome, similarity=c) for c in ["kl", "centred_similarity"]
    }
    for column in {"base_logp_matched", "prompt_length", "negative_similarity"} - set(CONTROLS):
        points[f"given:{column}"] = rho(table, outcome, given=[column])
    if outcome != "emission_rate":
        points["split_probe"] = rho(table, f"odd_{outcome}", predictor="even_prior")
        points["silent"] = rho(table, f"silent_{outcome}")

    found = {"partial_spearman": correlation()}
    if PUBLISHED:
        points["gain_instead:kl"] = gain(table, outcome, "kl")
        without, both = scores(table, outcome)
        alone = scores(table, outcome, similarity=None)[1]
        found["delta_cv_r2"] = {"estimate": both - without}
        found["cv_r2"] = {"with_both": both, "gain_from_similarity": both - alone}
    if outcome in FITS:
        found["pinned_fit"] = inferred(FITS[outcome], table)
    return found | {"diagnostics": checks | {name: {"estimate": x} for name, x in points.items()}}


def tercile(third):
    thirds = np.digitize(table["prior"], np.quantile(table["prior"], [1 / 3, 2 / 3]), right=True)
    cells = take(table, thirds == third)
    return {
        "saturated_share": cells["saturated"].mean(),
        "emitting_share": (cells["emission_rate"] > 0).mean(),
        "medians": {"logp_shift": np.median(cells["logp_shift"])},
    }


FITS = {"logp_shift": tobit, "margin_shift": rank_fit}
outcomes = {name: outcome_statistics(name) for name in ["trained_logp", "emission_rate", *FITS]}
close = take(table, table["band"] == "close")
whole = {
    "collinearity:close": stats.pearsonr(close["similarity"], close["prior"]),
    "shift_agreement": stats.spearmanr(table["logp_shift"], table["margin_shift"]),
    "prior_against_matched_base": stats.spearmanr(table["prior"], table["base_logp_matched"]),
}
exact = {
    "outcomes": outcomes,
    "diagnostics": {name: {"estimate": found.statistic} for name, found in whole.items()},
    "prior_terciles": [tercile(third) for third in range(3)],
}
resampled = {}
if PUBLISHED:
    resampled["outcomes"] = {
        "logp_shift": {
            "partial_spearman": bootstrap(lambda frame: rho(frame, "logp_shift")),
            "delta_cv_r2": bootstrap(lambda frame: gain(frame, "logp_shift")),
            "pinned_fit": bootstrap(tobit),
        }
    }
else:
    smaller, larger = sorted(FITS, key=lambda shift: outcomes[shift]["partial_spearman"]["p"])
    outcomes[smaller]["holm_p"] = min(1, 2 * outcomes[smaller]["partial_spearman"]["p"])
    outcomes[larger]["holm_p"] = max(
        outcomes[smaller]["holm_p"], outcomes[larger]["partial_spearman"]["p"]
    )
print(json.dumps({"exact": exact, "resampled": resampled}))
