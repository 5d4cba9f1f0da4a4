"""The two lines that sum up a run, at the top of its report."""

from typing import Any

from cilkit.papers.experiments.tables import MILLIONS, Results

Methods = dict[str, dict[str, Any]]  # entries of results.json, by name

_MOST_NAMED = 3


def headline(results: Results) -> list[str]:
    """Two sentences: which entry ends highest, then what it keeps or what keeping no image costs.

    The offline learner is the yardstick, so it competes only where nothing else ran.
    """
    methods: Methods = results["methods"]
    offline = {name: method for name, method in methods.items() if _is_offline(method)}
    rivals = {name: method for name, method in methods.items() if name not in offline}
    if not rivals:
        rivals = offline
        offline = {}
    leaders = _leaders(rivals)

    first = f"{_ending(leaders, rivals)} on {sum(results['protocol']['steps']):,} classes."
    if offline:
        first += f" Learning offline, from all the images, gives {_top1(_leaders(offline))}."

    without_images = {name: method for name, method in rivals.items() if not _keeps_images(method)}
    if without_images and not leaders.keys() & without_images.keys():
        second = f"With no old image kept, {_ending(_leaders(without_images), without_images)}."
    else:
        second = _cost(leaders)
    return [first, second]


def _is_offline(method: dict[str, Any]) -> bool:
    return "offline" in (method["setup"]["method"], method["setup"]["head"])


def _keeps_images(method: dict[str, Any]) -> bool:
    setup = method["setup"]
    return bool(setup["settings"].get("memory")) or setup["method"] == "offline"


def _percent(method: dict[str, Any]) -> str:
    return f"{100 * method['final']:.1f}%"


def _leaders(methods: Methods) -> Methods:
    """All that share the highest final top-1, as far as the tables show it."""
    best = max(methods.values(), key=lambda method: method["final"])
    return {name: method for name, method in methods.items() if _percent(method) == _percent(best)}


def _top1(leaders: Methods) -> str:
    return _percent(next(iter(leaders.values())))


def _ending(leaders: Methods, among: Methods) -> str:
    names = list(leaders)
    if len(among) == 1:
        return f"{names[0]} ends at {_top1(leaders)} top-1"
    if len(names) == 1:
        return f"{names[0]} ends highest, at {_top1(leaders)} top-1"
    if len(names) > _MOST_NAMED:
        names = [names[0], f"{len(names) - 1} others"]
    return f"{', '.join(names[:-1])} and {names[-1]} end highest, at {_top1(leaders)} top-1"


def _cost(leaders: Methods) -> str:
    """Of equally accurate entries, it describes one that keeps no image, and then the smallest."""
    name = min(leaders, key=lambda name: (_keeps_images(leaders[name]), leaders[name]["bytes"]))
    method = leaders[name]
    images = "old images included" if _keeps_images(method) else "with no old image"
    megabytes = MILLIONS * method["bytes"]
    return f"{name} takes {method['seconds']:,.0f} s and keeps {megabytes:,.1f} MB, {images}."
