"""The features of some photos that a model has answered for, kept to look at them as a whole."""

import random
import threading
from collections import deque

import numpy as np

from cilkit.errors import InputError

_MOST_SAMPLED = 400


class Window:
    """The latest photos that `Model.predict` was given with it, for `Model.drift` to judge.

    It holds their features, in memory. Several threads may share one.

    Args:
        size: How many photos it keeps.

    >>> window = api.Window(size=2)
    >>> answers = api.load("learnt-v2").predict("checks/weed", window=window)
    >>> len(window)
    2
    """

    def __init__(self, size: int = 100) -> None:
        if size < 1:
            raise InputError(f"A window cannot have the size {size}. Give 1 or more.")
        self.size = size
        self._rows: deque[np.ndarray] = deque(maxlen=size)
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._rows)

    # The rest is no part of the API.

    def add(self, features: np.ndarray) -> None:
        with self._lock:
            self._rows.append(features.copy())  # a view would keep its whole batch alive

    def rows(self) -> list[np.ndarray]:
        with self._lock:
            return list(self._rows)


class BatchSample(Window):
    """A random few from all of a batch, however long that is: Vitter's reservoir."""

    def __init__(self) -> None:
        super().__init__(_MOST_SAMPLED)
        self._seen = 0
        self._random = random.Random(0)

    def add(self, features: np.ndarray) -> None:
        self._seen += 1
        if len(self) < self.size:
            super().add(features)
        elif (place := self._random.randrange(self._seen)) < self.size:
            self._rows[place] = features.copy()
