"""Write the current format's fixture: tiny artifacts of every kind, with their predictions.

    python tests/formats/make.py

Run it once for a new format version. An archive is never made again, because its worth is that old
code wrote it. If kinds.py gains a kind that an earlier release could write too, run it with that
release on PYTHONPATH and add --supplement: the kinds that its archives lack go into a further one.
"""

import argparse
import contextlib
import json
import sys
import tarfile
import tempfile
from pathlib import Path
from unittest import mock

from PIL import Image

HERE = Path(__file__).parent.absolute()
sys.path.insert(0, str(HERE.parent))

from formats import kinds  # noqa: E402
from support import cilkit, manifest, standing_for, undrawn_figures  # noqa: E402

from cilkit.networks import backbones  # noqa: E402

INPUTS = ["photos", "more-photos", "catalogue", "vectors.npz", "large-step.npz", "small-step.npz"]
RUN_AND_CACHE = ["run", "experiment.yaml", "features.cache"]
LIVE_CHANNELS = 4


def hollow(*arguments, create=backbones.create, **keywords):
    """Our own networks at full size, but mostly zeros, so that the archive stays tiny."""
    backbone = create(*arguments, **keywords)
    if not backbone.spec["name"].startswith(("timm:", "hf:", *kinds.ALIASES)):
        for weight in backbone.parameters():
            weight.data[LIVE_CHANNELS:] = 0
            if weight.ndim > 1:
                weight.data[:, LIVE_CHANNELS:] = 0
    return backbone


def save_corner(picture, *arguments, save=Image.Image.save, **keywords):
    """A grid of samples is noise, which would be half of the archive."""
    save(picture.crop((0, 0, 16, 16)), *arguments, **keywords)


def write_artifacts(names):
    with (
        mock.patch.object(backbones, "create", hollow),
        mock.patch.object(Image.Image, "save", save_corner),
        standing_for(kinds.ALIASES),
        undrawn_figures(),
    ):
        for name in names:
            cilkit(f"{kinds.COMMANDS[name]} --out {name}")
        cilkit("run experiment.yaml --precision fp32 --out run")
    Path("run/report.html").unlink()  # it is large, and cilkit never reads it


def write_expected_answers(folders):
    expected = {}
    for folder in folders:
        facts = manifest(folder)
        if facts["kind"] in ("classifier", "stream"):
            vectors = "small-step.npz" if folder.startswith("large-") else "vectors.npz"
            source = "photos" if facts["preprocessing"] else vectors
            answers = cilkit(f"predict --json --precision fp32 --model {folder} {source}").lines
            expected[folder] = {"input": source, "answers": answers}
    Path("expected.json").write_text(json.dumps(expected))


def archives_of(version):
    return [*HERE.glob(f"version-{version}.tar.xz"), *HERE.glob(f"version-{version}-*.tar.xz")]


def names_in(archives):
    names = set()
    for path in archives:
        with tarfile.open(path) as archive:
            names.update(archive.getnames())
    return names


def pack(names, path):
    def anonymous(entry):
        return entry.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)

    with tarfile.open(path, "x:xz", preset=9) as archive:
        for name in names:
            archive.add(name, filter=anonymous)
    print(f"{path}: {path.stat().st_size:,} bytes")


def make(supplement, without):
    kinds.write_inputs()
    names = [name for name in kinds.COMMANDS if name not in without]
    write_artifacts(names)

    version = manifest(names[0])["format_version"]
    path = HERE / f"version-{version}.tar.xz"
    others = [name for name in RUN_AND_CACHE if Path(name).exists()]
    if supplement:
        earlier = archives_of(version)
        covered = names_in(earlier)
        names = [name for name in names if name not in covered]
        others = [name for name in others if name not in covered]
        path = HERE / f"version-{version}-part-{len(earlier) + 1}.tar.xz"

    write_expected_answers(names)
    pack([*names, *others, *INPUTS, "expected.json"], path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--supplement", action="store_true", help="Add to a format's archives.")
    parser.add_argument(
        "--without", nargs="+", default=[], metavar="KIND", help="Kinds that the release lacks."
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        make(options.supplement, options.without)
