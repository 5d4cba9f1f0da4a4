"""How `predict` and `eval` print the objects in photos."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from cilkit.cli.terminal import print_json, print_table, printable, say
from cilkit.settings.schemas import Values

if TYPE_CHECKING:
    from cilkit.model.regions.found import Findings


def print_findings(rows: Iterable["Findings"], as_json: bool) -> None:
    """A line with each photo's counts, and below it one for each object."""
    total: Counter[str] = Counter()
    photos = 0
    for row in rows:
        total.update(row.counts)
        photos += 1
        if as_json:
            print_json(row.as_json())
            continue
        print(printable(row.path), _counted(row.counts), sep="\t")
        for found in row.objects:
            box = " ".join(f"{edge:.0f}" for edge in found.box)
            sure = [] if found.sure is None else ["sure" if found.sure else "unsure"]
            print("", printable(found.label), f"{found.confidence:.3f}", box, *sure, sep="\t")
    if photos > 1:
        say(f"In all {photos} photos: {_counted(dict(total.most_common()))}.")


def print_scores(summary: Values) -> None:
    scores = [
        ["mAP50", f"{summary['map50']:.3f}"],
        ["AP50, ignoring classes", f"{summary['any_ap50']:.3f}"],
        ["Found and named rightly", f"{summary['top1']:.2%} of {summary['objects']}"],
        *([kind.capitalize(), summary[kind]] for kind in ("missed", "misnamed", "false")),
        ["Count's error a scene", f"{summary['count_error']:.2f}"],
        ["Scenes", f"{summary['scenes']} ({summary['split']})"],
    ]
    if (learnt := summary["learnt"])["count"] and not learnt["in_scores"]:
        scores.append(["Learnt, and left out", learnt["count"]])
    print_table(["", ""], scores)

    changes = summary.get("baseline")
    rows = []
    for name, precision in sorted(summary["per_class"].items(), key=lambda pair: pair[1]):
        count = summary["counts"][name]
        rows.append([name, f"{precision:.3f}", count["objects"], count["counted"]])
        if changes:
            before = changes["per_class"][name]["before"]
            rows[-1].append("new" if before is None else f"{before:.3f}")
    print()
    print_table(["Class", "AP50", "Objects", "Counted", *["AP50 before"] * bool(changes)], rows)
    if changes:
        print(
            f"\nOn the baseline's classes: mAP50 {changes['map50_before']:.3f} before, "
            f"{changes['map50_after']:.3f} now."
        )


def _counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{printable(name)}: {count}" for name, count in counts.items()) or "nothing"
