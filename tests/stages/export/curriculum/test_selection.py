import shutil
from collections import Counter

import polars as pl
import pytest

from rubricmill.core.errors import InputError, RunError
from testbed.builds import write_rows
from testbed.measured_pools import chosen, pool, solved
from testbed.policies import words

SOURCES = [{"path": "a.jsonl"}, {"path": "b.jsonl"}]


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pool")
    rows = [solved(n, passes=1 + n % 7, domain=["math", "math", "code", "law"][n % 4]) for n in range(120)]
    write_rows(folder / "a.jsonl", rows[:90])
    write_rows(folder / "b.jsonl", rows[90:])
    pool(folder, sources=SOURCES)
    return folder


@pytest.fixture
def select(measured):
    shutil.rmtree(measured / "build" / "decisions", ignore_errors=True)

    def select(seed=0, validation=0.02, **settings):
        keys = {"sources": SOURCES, "seed": seed, "export": {"validation": validation}}
        selection, rows = chosen(measured, curriculum=settings, **keys)
        assert rows.height + selection.left.height == 120
        return selection, rows.filter(split="train")

    return select


def test_by_default_all_ship_in_an_order_that_the_seed_decides(select):
    selection, train = select()
    assert selection.left.is_empty()
    assert train["position"].to_list() == list(range(train.height))
    assert select()[1]["id"].to_list() == train["id"].to_list() != select(seed=1)[1]["id"].to_list()


def test_a_size_is_filled_with_the_most_informative(select):
    selection, train = select(size=30)
    assert train.height == 30
    assert train["pass_rate"].is_between(0.25, 0.75).all()
    assert set(selection.left["reason"]) == {"not_selected"}
    assert selection.rows.filter(split="validation").height == 1
    assert "only" in select(size=500)[0].warnings[0]


def test_weights_set_the_ratio_of_the_named_and_leave_the_rest_alone(select):
    everything = Counter(select()[1]["domain"])
    counts = Counter(select(domains={"math": 1, "code": 3})[1]["domain"])
    assert (counts["code"], counts["law"]) == (everything["code"], everything["law"])
    assert counts["math"] == pytest.approx(counts["code"] / 3, abs=1)
    selection, train = select(size=40, sources={"a": 1, "b": 1}, domains={"law": 0})
    assert Counter(train["source"])["b"] == pytest.approx(20, abs=1)
    assert "law" not in train["domain"]
    assert not selection.warnings


def test_a_ratio_that_cannot_be_met_is_reported(select):
    selection, train = select(size=100, domains={"code": 9, "math": 1})
    assert train.height == 100
    assert "do not meet the ratio" in selection.warnings[0]
    assert "maths 0" in select(domains={"maths": 1})[0].warnings[0]
    with pytest.raises(RunError, match="weight of 0"):
        select(sources={"a": 0, "b": 0})


def test_a_weight_for_no_source_stops_the_build_before_it_starts(tmp_path):
    with pytest.raises(InputError, match="no source `c`"):
        pool(tmp_path, [solved(0)], curriculum={"sources": {"c": 1}})
    assert not (tmp_path / "build" / "tables" / "raw_prompts.json").exists()


def test_easy_to_hard_and_stages(select):
    assert select(order="easy_to_hard")[1]["pass_rate"].is_sorted(descending=True)
    _, train = select(order="stages", stages=3)
    first, second, third = (train.filter(stage=stage)["pass_rate"] for stage in (1, 2, 3))
    assert train["stage"].is_sorted()
    assert first.min() >= second.max() >= second.min() >= third.max()
    assert not first.is_sorted(descending=True)
    assert len(first) - len(third) <= 1


def test_a_shipped_family_keeps_its_side_when_the_share_changes(select):
    first = select(validation=0.2)[1]
    selection, second = select(validation=0.5)
    assert 85 < first.height < 105
    assert set(first["id"]) == set(second["id"])
    assert "stay on the side" in selection.warnings[0]


def test_a_template_does_not_crowd_out_the_rest(tmp_path):
    template = [solved(n) | {"prompt": f"Riddle {n} asks: {words(0)} {words(n + 50, 5)}?"} for n in range(30)]
    pool(tmp_path, template + [solved(n, passes=3) for n in range(30, 45)])
    _, rows = chosen(tmp_path, curriculum={"size": 15})
    assert 1 <= (rows.filter(split="train")["number"] < 30).sum() <= 3


def test_validation_is_never_empty_and_no_prompt_crosses_as_rows_come_and_go(tmp_path):
    sides = {}
    for numbers in (range(2), range(40)):
        pool(tmp_path, [solved(n) for n in numbers])
        now = dict(chosen(tmp_path)[1].select("number", "split").iter_rows())
        assert set(now.values()) == {"train", "validation"}
        assert sides.items() <= now.items()
        sides = now
    pool(tmp_path, [solved(n) for n in sides if sides[n] == "train"] + [solved(99)])
    selection, rows = chosen(tmp_path)
    assert rows.filter(pl.col("split") == "validation")["number"].to_list() == [99]
    assert not selection.warnings


def test_one_family_is_all_training(tmp_path):
    pool(tmp_path, [solved(0)])
    selection, rows = chosen(tmp_path, export={"validation": 0.99})
    assert rows["split"].to_list() == ["train"]
    assert "one family" in selection.warnings[0]
