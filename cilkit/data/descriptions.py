"""Classes in words: `NAME` or `NAME=TEXT`, typed as a flag or as the lines of a file."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from cilkit.data.names import nfc
from cilkit.errors import InputError

Descriptions = dict[str, str]  # the text for each class's name
Described = Mapping[str, str] | str | Iterable[str]  # as a caller may give them
_MAX_FILE_BYTES = 2**20


def read_lines(file: Path) -> list[str]:
    """The lines of a file of descriptions, without the blank ones."""
    try:
        if file.stat().st_size > _MAX_FILE_BYTES:
            raise InputError(f"{file} is over the limit of 1 MiB. Give a line for each class.")
        lines = file.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    filled = [line for line in lines if line.strip()]
    if not filled:
        raise InputError(f"{file} is empty. Write NAME or NAME=TEXT on a line for each class.")
    for line in filled:
        # A table's row would pass for one long name.
        if re.search(r'[,;\t]|^\s*"', line.partition("=")[0].rstrip()):
            raise InputError(
                f"The line {line!r} of {file} looks like a row of a table. Write NAME or "
                "NAME=TEXT. A name with a comma or a quote goes in --describe."
            )
        if re.match(r"\s*(#|[-*•]\s|\d+[.)]\s)|[^=]*:\s[^=]*$", line):
            raise InputError(
                f"The line {line!r} of {file} would be taken for a class's name. Write NAME or "
                "NAME=TEXT, with no comment, bullet or colon. Such a name goes in --describe."
            )
    return filled


def as_descriptions(described: Described) -> Descriptions:
    if isinstance(described, Mapping):
        return checked_descriptions(described.items())
    return checked_descriptions(parse([described] if isinstance(described, str) else described))


def parse(lines: Iterable[str]) -> list[tuple[str, str]]:
    """Each line's name and text. The text is empty where a line has none."""
    pairs = []
    for line in lines:
        name, _, text = line.replace("\N{NO-BREAK SPACE}", " ").partition("=")
        pairs.append((name.strip(), text))
    return pairs


def checked_descriptions(pairs: Iterable[tuple[str, str]]) -> Descriptions:
    """A name with no text describes itself: `red_bell-pepper` is "red bell pepper"."""
    descriptions: Descriptions = {}
    name_of_text: dict[str, str] = {}
    for typed_name, typed_text in pairs:
        name = nfc(typed_name)
        if not name.strip() or not name.isprintable():
            raise InputError(f"A described class cannot be called {name!a}. Write NAME=TEXT.")
        words = nfc(typed_text).strip() or re.sub(r"[-_]+", " ", name)
        text = " ".join(words.lower().split())
        if not any(character.isalpha() for character in text):
            raise InputError(f"{text!r} says nothing of what to look for. Write '{name}=TEXT'.")
        if descriptions.setdefault(name, text) != text:
            raise InputError(f"The class {name!r} has two descriptions. Keep one.")
        if name_of_text.setdefault(text, name) != name:
            raise InputError(
                f"{name_of_text[text]!r} and {name!r} are both described as {text!r}, so they "
                "cannot be told apart. Say what differs."
            )
    return descriptions
