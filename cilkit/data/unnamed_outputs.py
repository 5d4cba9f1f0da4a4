"""What an imported classifier's outputs are called when nothing names them.

They are not called by their bare numbers, which would match folders named by number. Those two
numberings often differ: `ImageFolder` sorts `10` before `2`, and folders may count from 1.
"""

import re
from collections.abc import Collection, Iterable

from cilkit.errors import InputError, listing


def unnamed(output: int) -> str:
    return f"output {output}"


def check_not_numbered(known: Collection[str], classes: Iterable[str]) -> None:
    """Refuse the data's `classes` if they may mean unnamed outputs among a model's `known`."""
    outputs = [int(match[1]) for name in known if (match := re.fullmatch(r"output (\d+)", name))]
    last = max(outputs) + 1 if outputs else -1
    numbers = [name for name in classes if re.fullmatch(r"\d{1,6}", name) and int(name) <= last]
    if numbers := [name for name in numbers if name not in known]:
        raise InputError(
            f"The classifier's outputs have no names, so cilkit cannot tell which of them the "
            f"classes {listing(numbers)} are, if any: ImageFolder, for one, puts 10 before 2. "
            "Import it with --names FILE, in the order of the outputs. If these classes are new, "
            "give them other names."
        )
