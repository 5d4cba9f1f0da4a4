"""The class names that a checkpoint holds, wherever its maker put them."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from cilkit.data.names import nfc
from cilkit.errors import InputError

_NAME = "(?:class|label|cat|category|name)(?:e?s)?"
_OUTPUT = "(?:id|idx|index|int)s?"
_NAME_FIRST = re.compile(rf"{_NAME}(?:2|_to_){_OUTPUT}|class_indices")  # label2id, class_to_idx
_OUTPUT_FIRST = re.compile(rf"{_OUTPUT}(?:2|_to_){_NAME}")  # id2label, idx_to_class
_EITHER_WAY = re.compile(
    r"classes|labels|categories|classnames|class_labels|(?:(?:class|label|target|category)_)?names"
    r"|(?:class|label)_(?:list|map|mapping)"
)
_PLACEHOLDER = re.compile(r"LABEL_\d+")  # transformers' name for an output that has none
_DEEPEST = 4  # such as hyper_parameters.cfg.data.classes

Pairs = set[tuple[int, str]]  # of an output and its name


def saved_names(source: str, saved: Mapping[Any, Any]) -> dict[int, str]:
    """The names by output, from a config.json or a weights file. Its maps must all agree."""
    maps = dict(_maps(saved))
    if not maps:
        return {}
    # A map from names to outputs is shorter where two outputs share a name.
    fullest = max(maps, key=lambda key: len(maps[key]))
    names = dict(sorted(maps[fullest]))
    for key, pairs in maps.items():
        for output, name in sorted(pairs):
            if names.get(output) != name:
                other = f"calls it {names[output]!r}" if output in names else "lacks it"
                raise InputError(
                    f"The class names in {source} disagree: {key} calls output {output} {name!r}, "
                    f"and {fullest} {other}. Give --names FILE with one name a line, in the order "
                    "that it was trained with."
                )
    return names


def _maps(saved: Mapping[Any, Any]) -> Iterator[tuple[str, Pairs]]:
    """Each list or map of names, with the keys that lead to it."""
    level = {"": saved}
    seen = set()
    for _ in range(_DEEPEST):
        deeper = {}
        for prefix, holder in level.items():
            for key, value in holder.items():
                if not isinstance(key, str):
                    continue
                if pairs := _pairs(key.lower().strip("_"), value):
                    yield prefix + key, pairs
                elif isinstance(value, Mapping) and id(value) not in seen:
                    seen.add(id(value))
                    deeper[f"{prefix}{key}."] = value
        level = deeper


def _pairs(key: str, value: Any) -> Pairs:
    if not any(keys.fullmatch(key) for keys in (_NAME_FIRST, _OUTPUT_FIRST, _EITHER_WAY)):
        return set()
    if isinstance(value, list | tuple):
        if key == "labels" and not all(isinstance(name, str) for name in value):
            return set()  # those of some photos
        value = dict(enumerate(value))
    if not isinstance(value, Mapping):
        return set()
    readings = [list(value.items()), [(output, name) for name, output in value.items()]]
    # Where the names are numbers too, both readings fit: the key decides, or else the types.
    is_by_name = all(isinstance(a, str) and isinstance(b, int) for a, b in value.items())
    if _NAME_FIRST.fullmatch(key) or (is_by_name and not _OUTPUT_FIRST.fullmatch(key)):
        readings.reverse()
    for reading in readings:
        if all(_is_output(output) and isinstance(name, str | int) for output, name in reading):
            pairs = {(int(output), nfc(str(name)).strip()) for output, name in reading}
            return {pair for pair in pairs if not _PLACEHOLDER.fullmatch(pair[1])}
    return set()


def _is_output(value: Any) -> bool:
    return isinstance(value, str | int) and str(value).isdecimal()
