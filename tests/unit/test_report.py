"""The report's summary, and the meanings of its columns."""

import json

import pytest
from support import REPOSITORY

from cilkit.papers.experiments import tables
from cilkit.papers.experiments.headline import headline
from cilkit.papers.experiments.report import steps_in_words


def entry(final, method=None, head=None, memory=0, megabytes=2):
    setup = {"method": method, "head": head, "settings": {"memory": memory}}
    return {"final": final, "seconds": 1200.4, "bytes": megabytes * 10**6, "setup": setup}


def summary(**methods):
    return headline({"protocol": {"steps": [6, 4]}, "methods": methods})


def test_the_offline_learner_is_the_yardstick_and_not_the_winner():
    assert summary(
        lwf=entry(0.5, "lwf"),
        bound=entry(0.9, "offline"),
        wu=entry(0.8, "wu", memory=20),
        ours=entry(0.7, "anchor"),
    ) == [
        "wu ends highest, at 80.0% top-1 on 10 classes. "
        "Learning offline, from all the images, gives 90.0%.",
        "With no old image kept, ours ends highest, at 70.0% top-1.",
    ]


def test_a_tie_names_all_and_costs_the_one_without_images():
    assert summary(
        wu=entry(0.80004, "wu", memory=20, megabytes=1),
        ours=entry(0.8, "anchor", megabytes=3),
        lwf=entry(0.5, "lwf"),
    ) == [
        "wu and ours end highest, at 80.0% top-1 on 10 classes.",
        "ours takes 1,200 s and keeps 3.0 MB, with no old image.",
    ]


def test_a_long_tie_is_shortened():
    first, _ = summary(**{name: entry(0.8, head="slda") for name in "abcd"})
    assert first == "a and 3 others end highest, at 80.0% top-1 on 10 classes."


def test_a_lone_entry_is_not_ranked():
    assert summary(bound=entry(0.9, "offline")) == [
        "bound ends at 90.0% top-1 on 10 classes.",
        "bound takes 1,200 s and keeps 2.0 MB, old images included.",
    ]


def committed(name):
    return json.loads((REPOSITORY / f"benchmarks/results/{name}.json").read_bytes())


@pytest.mark.parametrize("name", ["cifar100-2", "anchor-baselines", "anchor-tens", "eth80"])
def test_a_table_explains_the_columns_that_it_shows_and_no_others(name):
    results = committed(name)
    for table in (tables.comparison(results), tables.budgets(results)):
        assert sorted(table.meanings) == sorted(table.header[1:])


def test_a_step_that_trained_nothing_says_so():
    table = tables.budgets(json.loads((REPOSITORY / "tests/unit/digits-results.json").read_bytes()))
    column = table.header.index("Epochs, first and last step")
    epochs = {row[0]: row[column] for row in table.rows}
    assert epochs["anchor"] == "25, none"
    assert epochs["anchor-trained"] == "25, 25"
    assert epochs["slda"] == "25, one pass"


def test_equal_steps_are_counted():
    assert steps_in_words([50, 50]) == "50 + 50 classes"
    assert steps_in_words([50, 10, 10, 10, 5]) == "50 + 3 × 10 + 5 classes"
