"""`cilkit eval`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from cilkit.cli import objects, options
from cilkit.cli.flags import only, with_flags
from cilkit.cli.terminal import print_json, print_table, say
from cilkit.errors import InputError, listing
from cilkit.runtime import ranks
from cilkit.settings.schemas import Values

_SCORES = {"top1": "Top-1", "top5": "Top-5", "old_top1": "Old classes", "new_top1": "New classes"}
_ROWS_SHOWN = 5
_MOST_UNSCORED = 0.5


@with_flags(
    data=options.DATA,
    running=only(options.OUTPUT, "force") + options.DEVICE + options.FEATURE_CACHE,
)
def eval(
    model: options.Model,
    data: Values,
    running: Values,
    split: options.Split = None,
    boxes: options.Boxes = None,
    baseline: Annotated[
        str | None,
        Option(metavar="PATH", help="An earlier model: show what the update gained and broke."),
    ] = None,
    min_top1: Annotated[
        float | None,
        Option(metavar="NUMBER", help="Exit with 1 if top-1 is below this fraction, such as 0.9."),
    ] = None,
    min_map50: Annotated[
        float | None,
        Option(metavar="NUMBER", help="With --boxes: exit with 1 if mAP50 is below this."),
    ] = None,
    max_class_drop: Annotated[
        float | None,
        Option(
            metavar="NUMBER",
            help="Exit with 1 if any class is this far below the baseline: 0.1 is ten points.",
        ),
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Write an .html page that shows the mistakes.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Score a model on labelled images.

    Example: `cilkit eval --model shop-v2 --baseline shop-v1 --data checks/ --min-top1 0.9`
    """
    _check_fraction("--min-top1", min_top1, example="0.9")
    _check_fraction("--max-class-drop", max_class_drop, example="0.1 for ten points")
    _check_fraction("--min-map50", min_map50, example="0.8")
    if min_map50 is not None and boxes is None:
        raise InputError("--min-map50 is for photos with boxes. Add --boxes.")
    if max_class_drop is not None and not baseline:
        raise InputError("--max-class-drop compares with an earlier model. Add --baseline.")
    from cilkit.jobs.evaluate import evaluate
    from cilkit.jobs.scenes.choice import SceneChoice
    from cilkit.jobs.scenes.evaluate import evaluate_scenes

    path = options.artifact_path(model)
    earlier = options.artifact_path(baseline) if baseline else None
    choice = options.data_choice(data)
    job = options.job(running)
    if boxed := SceneChoice.asked(choice, options.boxes(boxes)):
        summary = evaluate_scenes(path, boxed, job, split, earlier, report)
    else:
        summary = evaluate(path, choice, job, split, baseline=earlier, report=report).summary
    if not ranks.leads():
        return
    if summary["unknown_classes"]:
        say(f"Left out, as the model does not know them: {listing(summary['unknown_classes'])}.")
    if (learnt := summary["learnt"])["in_scores"]:
        say(f"The model has learnt {learnt['count']} of these images, which flatters it.")
    if json:
        print_json(summary)
    elif boxed:
        objects.print_scores(summary)
    else:
        _print_scores(summary)
        if baseline:
            _print_changes(summary["baseline"])
    failures = list(_failures(summary, min_top1, min_map50, max_class_drop))
    for failure in failures:
        say(f"Failed: {failure}.")
    if failures:
        raise Exit(1)


def _check_fraction(flag: str, value: float | None, example: str) -> None:
    if value is not None and not 0 <= value <= 1:
        raise InputError(f"{flag} cannot be {value:g}. Give a fraction, such as {example}.")


def _failures(
    summary: Values, min_top1: float | None, min_map50: float | None, max_class_drop: float | None
) -> Iterator[str]:
    """Each reason why the model does not pass the gates that were asked for."""
    if min_top1 is None and min_map50 is None and max_class_drop is None:
        return
    if summary["learnt"]["in_scores"]:
        yield "no gate passes on images that the model has learnt. Give it others"
    if summary["unscored_share"] > _MOST_UNSCORED:
        yield f"{summary['unscored_share']:.0%} of the images are unreadable or of unknown classes"
    if min_top1 is not None and summary["top1"] < min_top1:
        yield f"top-1 is {summary['top1']:.2%}, below the required {min_top1:.2%}"
    if min_map50 is not None and summary["map50"] < min_map50:
        yield f"mAP50 is {summary['map50']:.4f}, below the required {min_map50:g}"
    if "baseline" not in summary:
        return
    # No score counts a class that the model has lost, so the figures alone would let it through.
    removed = summary["baseline"]["removed_classes"]
    lost = [name for name in summary["unknown_classes"] if name in removed]
    if lost:
        yield f"only the baseline knows {listing(lost)}. If that is meant, drop their test images"
    if max_class_drop is None:
        return
    for name, change in summary["baseline"]["per_class"].items():
        before, after = change["before"], change["after"]
        if before is not None and round(before - after, 9) > max_class_drop:
            yield (
                f"{name!r} fell from {before:.0%} to {after:.0%}, by more than the "
                f"{100 * max_class_drop:g} points allowed"
            )


def _print_section(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    if rows:
        print()
        print_table(header, rows)


def _print_scores(summary: Values) -> None:
    scores = []
    for key, title in _SCORES.items():
        if summary[key] is not None:
            scores.append([title, f"{summary[key]:.2%}"])
    scores.append(["Calibration error", f"{summary['ece']:.3f}"])
    scores.append(["Images", f"{summary['count']} ({summary['split']})"])
    if (learnt := summary["learnt"])["count"] and not learnt["in_scores"]:
        scores.append(["Learnt, and scored apart", f"{learnt['count']} ({learnt['top1']:.2%})"])
    if sure := summary["sure"]:
        scores.append(["Sure", f"{sure['share']:.2%}"])
        for term in sure["terms"]:
            name = term["passed_as"]
            title = "Wrong among those" if name is None else f"Passed as {name}"
            observed = "-" if term["observed"] is None else f"{term['observed']:.2%}"
            scores.append([title, f"{observed} (promised: {100 * term['limit']:g}% at most)"])
    print_table(["", ""], scores)

    worst = [
        [entry["label"], f"{entry['top1']:.0%}", entry["count"]]
        for entry in summary["worst_classes"][:_ROWS_SHOWN]
    ]
    _print_section(["Worst classes", "Right", "Images"], worst)

    confusions = [
        [entry["label"], entry["predicted"], entry["count"]]
        for entry in summary["confusions"][:_ROWS_SHOWN]
    ]
    _print_section(["Commonest confusions", "Taken for", "Images"], confusions)


def _print_changes(changes: Values) -> None:
    print(
        f"\nOn the baseline's classes: {changes['top1_before']:.2%} before, "
        f"{changes['top1_after']:.2%} now. Images gained: {changes['gained']}. "
        f"Broken: {changes['broken']}."
    )
    per_class = changes["per_class"]

    def net_gain(name: str) -> int:
        return per_class[name]["gained"] - per_class[name]["broken"]

    rows = []
    for name in sorted(per_class, key=net_gain):
        change = per_class[name]
        is_new = change["before"] is None
        if is_new or change["gained"] or change["broken"]:
            before = "new" if is_new else f"{change['before']:.0%}"
            now = f"{change['after']:.0%}"
            rows.append([name, before, now, change["gained"], change["broken"]])
    for name in changes["removed_classes"]:
        rows.append([name, "", "removed", "", ""])
    _print_section(["Changed classes", "Before", "Now", "Gained", "Broken"], rows)
