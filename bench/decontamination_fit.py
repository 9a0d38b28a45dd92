"""Fit the weights of the leak scores on the half of the items and clean rows that is not held out.

python -m bench.decontamination_fit [--cache FOLDER]
"""

import argparse
import json
from pathlib import Path

import polars as pl
from sklearn.linear_model import LogisticRegression

from rubricmill.recipe.decontaminate import Decontaminate
from rubricmill.stages.shared.embeddings import Embedder
from rubricmill.stages.shared.leaks.copies import CopyIndex
from rubricmill.stages.shared.leaks.finder import chunks_of, with_paragraphs
from rubricmill.stages.shared.leaks.items import views_of
from rubricmill.stages.shared.leaks.restatements import RestatementIndex
from rubricmill.stages.shared.leaks.scores import APPLIES, FEATURES, RULE_FEATURES, WEIGHTS_FILE
from rubricmill.stages.shared.leaks.text import Stream
from testbed import leak_trials as trials
from testbed.leak_trials import Trial

FALSE_FLAGS = {"words": 0.0032, "meaning": 0.0032, "translation": 0.001}
"""The share of clean rows that each rule may flag, which sets its bias. Copies add about 0.001."""
GROUP_WEIGHTS = {"rephrased MMLU": 3, "instructions": 10, "long": 5}
"""Most of the data is mathematics, and most prompts are not."""


def labelled_pairs(trial: Trial, embedder: Embedder | None) -> pl.DataFrame:
    """The evidence on the fitting half, less the rows that the rules for copies and twins settle."""
    records = [item.record for item in trial.items]
    cases = [case for case in trial.leaks + trial.clean if not case.held_out]
    views = views_of(records)
    copies, index, pairs = CopyIndex(views, records), RestatementIndex(views, embedder), []
    for chunk in chunks_of([case.text for case in cases]):
        copied = copies.find(chunk["plain"], Stream.of(chunk["plain"]), Decontaminate().copy_threshold)
        passages = with_paragraphs(chunk.filter(~pl.int_range(pl.len()).is_in(copied["position"].implode())))
        evidence = index.evidence(passages["passage"], Stream.of(passages["plain"]))
        pairs.append(evidence.with_columns(passages["position"].gather(evidence["passage"])))
    frame = pl.concat(pairs)
    ours = [cases[position] for position in frame["position"]]
    theirs = [trial.items[owner] for owner in views["owner"].gather(frame["view"])]
    return frame.with_columns(
        trial=pl.lit(trial.name),
        group=pl.Series([case.group for case in ours]),
        clean=pl.Series([case.item is None for case in ours]),
        leak=pl.Series([case.item == item for case, item in zip(ours, theirs, strict=True)]),
    )


def fit(rule: str, pairs: pl.DataFrame, calibration: Trial) -> dict[str, float]:
    names = RULE_FEATURES[rule]
    pairs = pairs.filter(APPLIES[rule]).with_columns(**{name: FEATURES[name] for name in names})
    # A leak is found if any one of its passages is.
    leaks = (
        pairs.filter("leak")
        .sort("shared_weight", "passage", "view")
        .unique(["trial", "position"], keep="last")
    )
    # No clean rows come in the languages of the translations, so their pairs with other items stand in.
    others = pairs.filter(~pl.col("leak") if rule == "translation" else "clean")
    rows = pl.concat([leaks, others])
    weight = rows["group"].replace_strict(GROUP_WEIGHTS, default=1)
    model = LogisticRegression(C=30, solver="newton-cholesky").fit(
        rows[names].to_numpy(), rows["leak"], weight
    )

    others = others.filter(trial=calibration.name)
    odds = (
        others.with_columns(odds=others[names].to_numpy() @ model.coef_[0]).group_by("position").max()["odds"]
    )
    cases = calibration.clean + (calibration.leaks if rule == "translation" else [])
    allowed = round(FALSE_FLAGS[rule] * sum(not case.held_out for case in cases))
    bias = -odds.sort(descending=True)[allowed - 1 : allowed + 1].to_numpy().mean()
    return {
        name: round(float(value), 2)
        for name, value in [*zip(names, model.coef_[0], strict=True), ("bias", bias)]
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, default=Path("build/bench-cache"))
    cache = parser.parse_args().cache
    base = trials.standard()
    fitted = {}
    for rule, embedder in (("words", None), ("meaning", Embedder("english", cache))):
        pairs = pl.concat(
            labelled_pairs(trial, embedder) for trial in [base, trials.large(base), *trials.unusual(base)]
        )
        fitted[rule] = fit(rule, pairs, base)
    translated = trials.translated(base)
    fitted["translation"] = fit(
        "translation", labelled_pairs(translated, Embedder("multilingual", cache)), translated
    )
    WEIGHTS_FILE.write_text(json.dumps(fitted, indent=2) + "\n")
    print(json.dumps(fitted))


if __name__ == "__main__":
    main()
