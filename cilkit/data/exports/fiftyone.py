"""FiftyOne's `labels.json` and `samples.json`, each beside `data/`."""

from pathlib import Path

from cilkit.data.exports.items import Item, load_json, name_at
from cilkit.data.label_cells import names_in
from cilkit.data.names import split_of


def read_labels(file: Path) -> list[Item]:
    """A FiftyOneImageClassificationDataset. With a list of classes, labels are places in it."""
    export = load_json(file)
    classes = export.get("classes")
    items = []
    for image, value in export["labels"].items():
        is_detection = isinstance(value, list) and any("bounding_box" in str(box) for box in value)
        labels = () if is_detection else names_in(value)
        if classes:
            labels = tuple(name_at(classes, int(n)) if n.isdigit() else n for n in labels)
        items.append(Item(image, {"label": labels}))
    return items


def read_samples(file: Path) -> list[Item]:
    """A FiftyOneDataset. A tag may name a sample's split."""
    items = []
    for sample in load_json(file)["samples"]:
        labels = {
            field: names_in(value)
            for field, value in sample.items()
            if isinstance(value, dict)
            and value.get("_cls") in ("Classification", "Classifications")
        }
        subset = next(filter(split_of, sample.get("tags") or ()), None)
        items.append(Item(sample["filepath"], labels, subset, [file.parent]))
    return items
