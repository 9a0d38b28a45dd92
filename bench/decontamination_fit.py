"""Fit the models of the leak scores on the half of the items and clean rows that is not held out.

python -m bench.decontamination_fit [--cache FOLDER] [--only wording code translation]
"""

import argparse
import json
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from rubricmill.core.hashing import unit_interval
from rubricmill.stages.shared.embeddings import Embedder
from rubricmill.stages.shared.leaks import LeakFinder
from rubricmill.stages.shared.leaks.features import FEATURES, IN_OTHER_LANGUAGE, WORDS_ALONE
from rubricmill.stages.shared.leaks.finder import chunks_of, with_paragraphs
from rubricmill.stages.shared.leaks.items import frames_of, views_of
from rubricmill.stages.shared.leaks.meaning import MeaningIndex
from rubricmill.stages.shared.leaks.programs import IS_TASK
from rubricmill.stages.shared.leaks.rules import Rules
from rubricmill.stages.shared.leaks.scores import SURE, WEIGHTS_FILE, features, odds_under, weights
from testbed import leak_trials as trials
from testbed.leak_trials import Trial

FALSE_FLAGS = {"words": 0.0032, "meaning": 0.0021, "translation": 0.001, "code": 0.003}
"""The share of clean rows that each model may flag, which sets its bias. Copies add about 0.001.

About half of those rows do ask what an item asks.
"""
PASSED_ON = {"screen": 0.1, "gist": 0.008}
"""The share of clean rows that each pass may hand to the next, which costs ten times as much."""
FITTED_ON = 0.012
"""The share whose pairs the last pass is fitted on, which is wider, so that it has more examples."""
CODE_IN_DOUBT = -4
GROUP_WEIGHTS = {
    "rephrased MMLU": 7,
    "rephrased MATH": 6,
    "rephrased MATH train": 6,
    "disguised MATH": 2,
    "disguised MATH train": 2,
    "natural twins, GSM8K": 8,
    "disguised HumanEval": 2,
    "HumanEval as a request": 2,
    "rephrased questions": 3,
    "rephrased instructions": 3,
    "MMLU": 5,
    "small functions": 2,
    "LeetCode": 2,
    "rephrased HumanEval": 2,
    "instructions": 10,
    "long": 5,
}
"""Most of the data is word problems, and most prompts are not."""
NETWORKS = 5
CAUTION = 0.6
"""Scales a network's log odds, so that it doubts about as many clean rows as the words do."""


def evidence_on(passages: pl.DataFrame, rules: Rules, kind: str) -> pl.DataFrame | None:
    if kind == "translation":
        return rules.wording.translations(passages)
    index = rules.code if kind == "code" else rules.wording
    pairs = index.evidence(passages) if kind == "code" else index.evidence(passages)[bool(rules.meaning)]
    return index.gist.aligned(pairs) if rules.meaning and pairs is not None else pairs


def labelled_pairs(trial: Trial, embedder: Embedder | None, kind: str) -> pl.DataFrame:
    """The evidence on the fitting half, less the rows that the rules for copies and twins settle."""
    records = [item.record for item in trial.items]
    frames, cases = frames_of(records), [case for case in trial.leaks + trial.clean if not case.held_out]
    views = views_of(records, frames)
    rules, copies, pairs = Rules(records, views, embedder), LeakFinder(records), []
    for chunk in chunks_of([case.text for case in cases], codes=[case.code for case in cases]):
        chunk = chunk.filter(~pl.col("position").is_in(copies.copied(chunk)["position"].implode()))
        passages = (
            chunk.filter(IS_TASK) if kind == "code" else frames.removed(with_paragraphs(chunk), "passage")
        )
        if (evidence := evidence_on(passages, rules, kind)) is None:
            continue
        pairs.append(evidence.with_columns(passages["position"].gather(evidence["passage"])))
    if not pairs:
        return pl.DataFrame()
    frame, indexed = pl.concat(pairs, how="diagonal"), set(trial.items)
    ours = [cases[position] for position in frame["position"]]
    theirs = [trial.items[owner] for owner in views["owner"].gather(frame["view"])]
    return frame.with_columns(
        trial=pl.lit(trial.name),
        group=pl.Series([case.group for case in ours], dtype=pl.String),
        clean=pl.Series([case.item not in indexed for case in ours], dtype=pl.Boolean),
        leak=pl.Series(
            [case.item == item for case, item in zip(ours, theirs, strict=True)], dtype=pl.Boolean
        ),
    )


def examples(pairs: pl.DataFrame, others: pl.Expr) -> pl.DataFrame:
    """A leak is found if any one of its passages is, so only its nearest is an example."""
    leaks = pairs.filter("leak").sort("shared_weight", "passage", "view")
    return pl.concat(
        [leaks.unique(["trial", "position"], keep="last", maintain_order=True), pairs.filter(others)]
    )


def linear(model: str, rows: pl.DataFrame, strength: float = 30) -> dict:
    weight = rows["group"].replace_strict(GROUP_WEIGHTS, default=1)
    fitted = LogisticRegression(C=strength, solver="newton-cholesky").fit(
        features(model, rows), rows["leak"], weight
    )
    named = dict(zip(FEATURES[model], fitted.coef_[0].round(2).tolist(), strict=True))
    return {"weights": named, "bias": round(fitted.intercept_[0], 2)}


def network(model: str, pairs: pl.DataFrame, units: int) -> tuple[dict, pl.Series]:
    """The mean of a few small networks, as one; and each pair's odds under the one that never saw it."""
    values = features(model, pairs)
    mean, spread, unseen = values.mean(axis=0), values.std(axis=0), np.zeros(pairs.height)
    keys = pairs.select(pl.when("clean").then("ours").otherwise("theirs")).to_series()
    folds = np.array([int(unit_interval("fold", key) * NETWORKS) for key in keys])
    inner, biases, outer, bias = [], [], [], 0.0
    for fold in range(NETWORKS):
        rows = examples(pairs.filter(folds != fold), pl.col("clean"))
        fitted = MLPClassifier(
            (units,), "tanh", solver="lbfgs", alpha=25, max_iter=10 * units, random_state=fold
        )
        weight = rows["group"].replace_strict(GROUP_WEIGHTS, default=1)
        fitted.fit((features(model, rows) - mean) / spread, rows["leak"], weight)
        inner.append((fitted.coefs_[0] / spread[:, None]).round(3))
        biases.append(fitted.intercepts_[0] - mean @ inner[-1])
        outer.append(fitted.coefs_[1][:, 0] * CAUTION)
        hidden = np.tanh(values[folds == fold] @ inner[-1] + biases[-1])
        unseen[folds == fold] = hidden @ outer[-1] + fitted.intercepts_[1][0] * CAUTION
        bias += fitted.intercepts_[1][0] * CAUTION / NETWORKS
    return {
        "weights": dict(zip(FEATURES[model], np.hstack(inner).tolist(), strict=True)),
        "hidden": {
            "biases": np.hstack(biases).round(3).tolist(),
            "weights": (np.hstack(outer) / NETWORKS).round(3).tolist(),
        },
        "bias": bias,
    }, pl.Series(unseen)


def odds_reached_by(count: float, pairs: pl.DataFrame) -> float:
    """The log odds that this many of the pairs' rows reach."""
    best, allowed = (
        pairs.group_by("trial", "position").agg(pl.col("odds").max())["odds"],
        max(round(count), 1),
    )
    return round(best.sort(descending=True)[allowed - 1 : allowed + 1].mean(), 2)


def scored(fitted: dict, model: str, pairs: pl.DataFrame) -> pl.DataFrame:
    return pairs.with_columns(odds=odds_under(fitted, model, pairs))


def calibrated(fitted: dict, count: float, pairs: pl.DataFrame) -> dict:
    return fitted | {"bias": round(fitted["bias"] - odds_reached_by(count, pairs), 2)}


def in_second_pass(least: float, pairs: pl.DataFrame, embedder: Embedder) -> pl.DataFrame:
    """With a margin on both sides, so that the second model knows the edges of what it will meet."""
    wanted = pl.col("odds").is_between(least - 2, SURE + 3)
    return MeaningIndex(embedder).compared(pairs.filter(wanted))


def fit_wording(base: Trial, embedder: Embedder) -> dict:
    rows = sum(not case.held_out for case in base.clean)
    usual = pl.col("clean") & (pl.col("trial") == base.name)
    chosen = [base, trials.large(base), *trials.unusual(base)]
    pairs = pl.concat(labelled_pairs(trial, None, "wording") for trial in chosen)
    words = linear("words", examples(pairs, pl.col("clean")))
    words = calibrated(words, FALSE_FLAGS["words"] * rows, scored(words, "words", pairs.filter(usual)))

    chosen += [
        trials.reworded(base),
        trials.competition(base),
        trials.other_competition(),
        trials.prose(base),
        *trials.subjects(),
    ]
    pairs = pl.concat(
        (labelled_pairs(trial, embedder, "wording") for trial in chosen), how="diagonal_relaxed"
    )
    # SVAMP's problems are twins of each other by design, and code has rules of its own.
    is_twin = (pl.col("group") == "svamp") & (pl.col("trial") != base.name)
    pairs = pairs.filter(~is_twin, pl.col("group") != "rephrased HumanEval")
    screen, unseen = network("screen", pairs, 6)
    pairs = pairs.with_columns(odds=unseen)
    screen["doubt_from"] = odds_reached_by(PASSED_ON["screen"] * rows, pairs.filter(usual))

    pairs = pairs.filter(pl.col("odds") + WORDS_ALONE / 2 >= screen["doubt_from"])
    gist, unseen = network("gist", pairs, 14)
    pairs, flagged = pairs.with_columns(odds=unseen), FALSE_FLAGS["meaning"] * rows
    gist = calibrated(gist, flagged, pairs.filter(usual))
    pairs = pairs.with_columns(pl.col("odds") - odds_reached_by(flagged, pairs.filter(usual)))
    gist["doubt_from"] = odds_reached_by(PASSED_ON["gist"] * rows, pairs.filter(usual))

    least = odds_reached_by(FITTED_ON * rows, pairs.filter(usual))
    pairs = in_second_pass(least, pairs.with_columns(pl.col("odds") + WORDS_ALONE), embedder)
    meaning, unseen = network("meaning", pairs, 12)
    meaning = calibrated(meaning, flagged, pairs.with_columns(odds=unseen).filter(usual))
    return {"words": words, "screen": screen, "gist": gist, "meaning": meaning}


def fit_code(_: Trial, embedder: Embedder) -> dict:
    chosen = trials.programming()
    flagged = FALSE_FLAGS["code"] * sum(not case.held_out for case in chosen[0].clean)

    def fit(model: str, pairs: pl.DataFrame) -> dict:
        fitted = linear(model, examples(pairs, pl.col("clean")), 3)
        return calibrated(fitted, flagged, scored(fitted, model, pairs.filter("clean", trial=chosen[0].name)))

    plain, pairs = (
        pl.concat(labelled_pairs(trial, each, "code") for trial in chosen) for each in (None, embedder)
    )
    gist = fit("code gist", pairs) | {"doubt_from": CODE_IN_DOUBT}
    second = in_second_pass(CODE_IN_DOUBT, scored(gist, "code gist", pairs), embedder)
    return {
        "code words": fit("code words", plain),
        "code gist": gist,
        "code meaning": fit("code meaning", second),
    }


def fit_translation(base: Trial, embedder: Embedder) -> dict:
    trial = trials.translated(base)
    pairs = labelled_pairs(trial, embedder, "translation").filter(IN_OTHER_LANGUAGE)
    # No clean rows come in the languages of the translations, so their pairs with other items stand in.
    others = ~pl.col("leak")
    count = FALSE_FLAGS["translation"] * sum(not case.held_out for case in trial.clean + trial.leaks)
    fitted = linear("translation", examples(pairs, others))
    return {"translation": calibrated(fitted, count, scored(fitted, "translation", pairs.filter(others)))}


FITS = {
    "wording": (fit_wording, "english"),
    "code": (fit_code, "english"),
    "translation": (fit_translation, "multilingual"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, default=Path("build/bench-cache"))
    parser.add_argument("--only", nargs="+", choices=list(FITS), default=list(FITS))
    options = parser.parse_args()
    # The networks are stopped early on purpose.
    warnings.simplefilter("ignore", ConvergenceWarning)
    base, fitted = trials.standard(), dict(weights())
    for fit, model in map(FITS.get, options.only):
        fitted |= fit(base, Embedder(model, options.cache))
        lines = (f"  {json.dumps(name)}: {json.dumps(each)}" for name, each in fitted.items())
        WEIGHTS_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
