"""The one image-set type, for real images, exemplars, generated images and ready vectors."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from cilkit.data.catalog import Catalog
from cilkit.data.decoding import Source
from cilkit.data.preprocessing import Preprocessing
from cilkit.data.views import warn_of_poor_view
from cilkit.networks import resizing
from cilkit.progress import track

Reader = Callable[[Tensor], Tensor]


@dataclass(frozen=True, eq=False)
class ImageSet:
    """Labelled images, read in batches: uint8 (N, 3, H, W), or float (N, D) for vectors."""

    read: Reader
    rows: Tensor  # each image's row in the reader
    labels: Tensor
    origin: str | None = None  # sets with one origin give the same image for a row
    content: Callable[[int], str | None] = lambda row: None  # a row's hash, where it has one
    clips: Tensor | None = None  # for each image, a number that the frames of one clip share
    files: Sequence[Source] | None = None  # by row, for an extractor that reads them itself

    @classmethod
    def of(cls, images: Tensor, labels: Tensor) -> ImageSet:
        return cls(
            lambda rows: images[rows], torch.arange(len(labels), device=labels.device), labels
        )

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: Tensor | slice) -> ImageSet:
        clips = None if self.clips is None else self.clips[which]
        return replace(self, rows=self.rows[which], labels=self.labels[which], clips=clips)

    def load(self) -> Tensor:
        """Every image at once: for a batch, not for a whole set."""
        return self.read(self.rows)

    def loading(self, pool: ThreadPoolExecutor) -> ImageSet:
        """The same set, whose images the pool starts to read now."""
        loaded = pool.submit(self.load)

        def read(rows: Tensor) -> Tensor:
            return loaded.result() if torch.equal(rows, self.rows) else self.read(rows)

        return replace(self, read=read)

    def batches(self, size: int) -> Iterator[ImageSet]:
        for start in range(0, len(self), size):
            yield self[start : start + size]

    def by_class(self) -> dict[int, Tensor]:
        """Each class's positions, in the set's order."""
        order = self.labels.argsort(stable=True)
        labels, counts = self.labels.unique(return_counts=True)
        return dict(zip(labels.tolist(), order.split(counts.tolist()), strict=True))

    def resident(self, device: torch.device, spare_bytes: int) -> ImageSet:
        """The same set, decoded once and held on the device, if it fits."""
        if self[:1].load().nbytes * len(self) > spare_bytes:
            return self
        loaded = ImageSet.of(self.gathered(device), self.labels.to(device))
        return replace(loaded, clips=None if self.clips is None else self.clips.to(device))

    def gathered(self, device: torch.device) -> Tensor:
        """All the images, read a batch at a time so that they are in memory only once."""
        first = self[:1].load()
        images = torch.empty(len(self), *first.shape[1:], dtype=first.dtype, device=device)
        with track("Loading", len(self)) as advance:
            for slot, batch in zip(images.split(256), self.batches(256), strict=True):
                slot.copy_(batch.load())
                advance(len(batch))
        return images

    def hold_out(self, per_class: int) -> tuple[ImageSet, ImageSet]:
        """Split at random into training and validation, which gets about a quarter at most.

        A clip stays whole, so validation may then get more than that.
        """
        held = torch.zeros(len(self), dtype=torch.bool)
        for members in self.by_class().values():
            count = min(per_class, (len(members) + 2) // 4)
            if self.clips is None:
                held[members[torch.randperm(len(members))[:count]]] = True
            else:
                held[members] = _whole_clips(self.clips[members], count)
        return self[~held], self[held]


def _whole_clips(clips: Tensor, wanted: int) -> Tensor:
    """Mark the frames of random clips until there are `wanted`, but never those of every clip."""
    numbers = clips.unique()
    marked = torch.zeros(len(clips), dtype=torch.bool)
    for number in numbers[torch.randperm(len(numbers))][:-1]:
        if marked.sum() >= wanted:
            break
        marked |= (clips == number).cpu()
    return marked


def join(*sets: ImageSet | None) -> ImageSet:
    """One set after another, without reading any. At least one must be given."""
    parts = [part for part in sets if part is not None]
    if len(parts) == 1:
        return parts[0]
    owner = torch.cat([torch.full((len(part),), index) for index, part in enumerate(parts)])
    inner = torch.cat([part.rows for part in parts])

    def read(rows: Tensor) -> Tensor:
        owners = owner[rows]
        blocks = [parts[i].read(inner[rows[owners == i]]) for i in owners.unique().tolist()]
        place_in_blocks = owners.argsort(stable=True).argsort()
        return torch.cat(blocks)[place_in_blocks]

    labels = torch.cat([part.labels for part in parts])
    return ImageSet(read, torch.arange(len(owner)), labels, clips=_joined_clips(parts))


def _joined_clips(parts: list[ImageSet]) -> Tensor | None:
    """Parts of one origin share their clips. An image that has no clip gets one of its own."""
    if all(part.clips is None for part in parts):
        return None
    numbers: dict[tuple[object, int], int] = {}
    joined = []
    for position, part in enumerate(parts):
        if part.clips is None:
            keys: list[tuple[object, int]] = [(position, image) for image in range(len(part))]
        else:
            keys = [(part.origin or position, clip) for clip in part.clips.tolist()]
        joined += [numbers.setdefault(key, len(numbers)) for key in keys]
    return torch.tensor(joined, dtype=torch.long, device=parts[0].labels.device)


def file_reader(paths: Sequence[Source], preprocessing: Preprocessing) -> Reader:
    """Decodes the files at the given rows, in parallel."""

    def read(rows: Tensor) -> Tensor:
        chosen = [paths[row] for row in rows.tolist()]
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            return torch.stack(list(pool.map(partial(resizing.read, preprocessing), chosen)))

    return read


def images_of(
    catalog: Catalog, table: Sequence[str], preprocessing: Preprocessing | None
) -> ImageSet:
    """The chosen samples, labelled by their class's place in a model's table, else by -1."""
    index = {name: position for position, name in enumerate(table)}
    relabel = np.array([index.get(name, -1) for name in catalog.classes])
    labels = torch.tensor(relabel[catalog.labels[catalog.rows]])
    clips = None if catalog.clips is None else torch.tensor(catalog.clips[catalog.rows, 0])
    read = _reader(catalog, preprocessing)
    files = None if isinstance(catalog.samples, np.ndarray) else catalog.samples
    rows = torch.tensor(catalog.rows)
    return ImageSet(read, rows, labels, catalog.name, catalog.digest, clips, files)


def _reader(catalog: Catalog, preprocessing: Preprocessing | None) -> Reader:
    if not isinstance(catalog.samples, np.ndarray):
        assert preprocessing is not None
        warn_of_poor_view(catalog.files, preprocessing)
        return file_reader(catalog.samples, preprocessing)
    samples = torch.from_numpy(catalog.samples)
    if preprocessing is None:  # ready vectors
        return lambda rows: samples[rows]
    return lambda rows: resizing.resize_and_crop(preprocessing, samples[rows])
