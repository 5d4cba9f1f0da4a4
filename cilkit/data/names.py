"""How names are compared and sorted, and which names mean a split."""

import logging
import re
import unicodedata
from collections.abc import Collection, Iterable

from cilkit.errors import InputError, listing

log = logging.getLogger(__name__)
UNKNOWN = "unknown"  # the label of a photo that `predict` rejected
_NO_LABEL = re.compile(
    r"""[\W_]* (unknown | no[ _-]?(label|class)s? | (un|not[ _-]?)(labell?ed|annotated|assigned)
        | unclassified | uncategori[sz]ed) [\W_]*   # as `predict` and the export tools write it
    | _unknown-\d+                                  # a group of `predict`
    | nan | null | \#?n/a | <na> | \#[a-z/0]+[!?]   # a missing value of pandas or a spreadsheet
    """,
    re.IGNORECASE | re.VERBOSE,
)
_JOINERS = "\u200c\u200d"
_BLANK_LETTERS = "\u034f\u115f\u1160\u2800\u3164\uffa0"  # they show nothing, and are no controls
_SELECTOR = re.compile("[\ufe00-\ufe0f\U000e0100-\U000e01ef]")  # of a glyph's variant

_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
}
_RARER_SPLITS = dict.fromkeys(("validate", "dev", "eval", "evaluation"), "val")
# Words that say that a folder or a file holds data, and not which class it is.
_STORAGE_WORDS = (
    "datasets?|data|sets?|splits?|seg|images?|imgs?|photos?|pictures?|pics|files|folder|"
    "jpe?gs?|pngs?|tiffs?|labell?ed|labels?|annotations?|metadata|meta|csvs?"
)
_SPLIT_WORDS = "|".join(sorted(_SPLITS | _RARER_SPLITS, key=len, reverse=True))


def nfc(name: str) -> str:
    """Unicode's composed form, in which a name typed on a Mac equals one typed elsewhere."""
    return unicodedata.normalize("NFC", name)


def checked_name(typed: str) -> str:
    """A name that the user gives a class, in composed form."""
    if not spelling_key(typed) or typed.encode(errors="replace").decode() != typed:
        raise InputError(f"A class cannot be called {typed!a}. Give it a name, in UTF-8.")
    return nfc(typed)


def visible(name: str) -> str:
    """A name without what pasting brings along unseen. Joiners stay, as some scripts need them."""
    shown = "".join(each for each in name if each in _JOINERS or not _is_invisible(each))
    return nfc(" ".join(shown.split()).strip(_JOINERS))


def spelling_key(name: str) -> str:
    """The same for names that differ only by case or by invisible characters.

    A lone letter keeps its case, since `A` and `a` are then likely to be what is told apart.
    """
    shown = "".join(each for each in name if not (_is_invisible(each) or _SELECTOR.match(each)))
    plain = nfc(" ".join(shown.split()))
    return plain if len(plain) == 1 else nfc(plain.casefold())


def usual_spellings(name: str) -> list[str]:
    """The name, and then others with its `spelling_key`."""
    plain = visible(name)
    cases = [plain.lower(), plain.capitalize(), plain.title(), plain.upper()]
    return [name, plain, *(cases if len(plain) > 1 else ())]


def _is_invisible(character: str) -> bool:
    is_control = unicodedata.category(character) in ("Cf", "Cc") and not character.isspace()
    return is_control or character in _BLANK_LETTERS


def means_no_label(name: str) -> bool:
    """Whether a name such as `no_label` or `unknown` says that a photo has no class.

    It is a class all the same where a model has one of that name, or the user asks for it.
    """
    return bool(_NO_LABEL.fullmatch(name.strip()))


def warn_of_single_class(classes: Collection[str]) -> None:
    """`classes` are all that a model knows."""
    if len(classes) == 1:
        log.warning(
            "With %s as its only class, the model can give no other answer, unless --reject "
            "turns away the photos that are unlike it. Use that, or teach it another class.",
            listing(classes),
        )


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Sorts `class2` before `class10`."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def plain_number(name: str) -> str:
    """`3` for `3.0` or `3E+00`, as a spreadsheet or NumPy may write it. Others are unchanged.

    `007` may be a code, and `3.000` three thousand, so those are unchanged too.
    """
    if match := re.fullmatch(r"(-?\d+)([.,]00?)?", name):
        return unicodedata.normalize("NFKC", match[1])  # for full-width digits
    if re.fullmatch(r"-?[0-9](\.[0-9]+)?[eE]\+0[0-9]", name) and float(name).is_integer():
        return str(int(float(name)))
    return name


def _words(name: str) -> list[str]:
    """`TrainingSet2` and `training_set` both give training and set."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    spaced = re.sub(rf"({_SPLIT_WORDS})(?={_STORAGE_WORDS})", r"\1 ", spaced)
    return re.findall(r"[^\W\d_]+", spaced)


def _split_and_subject(name: str) -> tuple[str | None, str]:
    """For `cars_train_images`, the split `train` and the subject `cars`."""
    known = _SPLITS | _RARER_SPLITS
    words = _words(name)
    splits = {known[word] for word in words if word in known}
    subject = [w for w in words if w not in known and not re.fullmatch(_STORAGE_WORDS, w)]
    return (splits.pop() if len(splits) == 1 else None), " ".join(subject)


def split_of(name: str) -> str | None:
    """`train`, `test` or `val`, if the name says that and no more, as `training_set` does."""
    split, subject = _split_and_subject(name)
    return None if subject else split


def is_plain_split(name: str) -> bool:
    return name.lower() in _SPLITS


def splits_among(names: Iterable[str]) -> dict[str, str]:
    """For each split, the one of these neighbouring names that means it.

    `cars_train` counts only beside `cars_test` or the like: `bullet_train` is a class.
    """
    readings = {name: _split_and_subject(name) for name in names}
    found = {}
    for name in sorted(readings, key=is_plain_split):  # a plain name comes last, and so wins
        split, subject = readings[name]
        if split is None:
            continue
        partners = {other for other, its_subject in readings.values() if its_subject == subject}
        if not subject or partners - {split, None}:
            found[split] = name
    return found


def names_no_class(name: str) -> bool:
    """Whether a folder's name only says that it stores images: `images`, `train`, `img_part2`."""
    words = _words(name)
    if "images" in words:
        return True
    storage = rf"{_STORAGE_WORDS}|{_SPLIT_WORDS}|part|batch|all|raw"
    return bool(words) and all(re.fullmatch(storage, word) for word in words)
