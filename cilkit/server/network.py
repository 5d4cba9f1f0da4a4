"""The backbone's turns. A prediction waits for a few photos of a lesson, and never for them all.

Predictions, lessons and the inbox each ask for one turn at a time, and get them in that order.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

from cilkit import api
from cilkit.server.batching import Batcher
from cilkit.server.keeper import Keeper
from cilkit.server.messages import PredictOptions
from cilkit.server.monitoring import Monitor
from cilkit.server.uploads import Upload

Result = TypeVar("Result")
_REQUESTS_A_BATCH = 32
_SECONDS_A_TURN = 0.2  # of a lesson, or of the inbox
_FEWEST_PHOTOS_A_TURN = 2


class Network:
    def __init__(self, keeper: Keeper, monitor: Monitor) -> None:
        self._keeper = keeper
        self._monitor = monitor
        self._turns = ThreadPoolExecutor(1, "network")
        self._predictions = Batcher(self._predict_together, _REQUESTS_A_BATCH)
        self._lessons = Batcher(partial(_together, self.embed), _REQUESTS_A_BATCH)
        self._photos_a_turn = _FEWEST_PHOTOS_A_TURN

    def close(self) -> None:
        self._turns.shutdown()

    async def predict(self, uploads: list[Upload], options: PredictOptions) -> list[api.Prediction]:
        answers = await self._predictions((uploads, options))
        return [replace(each, path=own.name) for each, own in zip(answers, uploads, strict=True)]

    async def embed_uploads(self, uploads: list[Upload]) -> list[api.Embeddings]:
        return await self._lessons(uploads)

    async def in_turn(self, work: Callable[[api.Model], Result]) -> Result:
        """Any other short work of the backbone."""
        return await asyncio.wrap_future(self._turns.submit(lambda: work(self._keeper.model)))

    def embed(self, images: Sequence[Path | bytes]) -> list[api.Embeddings]:
        """A row for each, with all that learning it needs."""
        rows: list[api.Embeddings] = []
        while len(rows) < len(images):
            some = images[len(rows) : len(rows) + self._photos_a_turn]
            embedded = self._turns.submit(self._embed_one_turn, some).result()
            rows += [embedded[row : row + 1] for row in range(len(some))]
        return rows

    def _embed_one_turn(self, images: Sequence[Path | bytes]) -> api.Embeddings:
        """The next turn gets as many photos as this one's pace allows."""
        start = time.perf_counter()
        embedded = self._keeper.model.embed(images)
        pace = len(images) / (time.perf_counter() - start)
        self._photos_a_turn = max(_FEWEST_PHOTOS_A_TURN, int(pace * _SECONDS_A_TURN))
        return embedded

    def _predict_together(
        self, requests: list[tuple[list[Upload], PredictOptions]]
    ) -> list[list[api.Prediction] | Exception]:
        alike = defaultdict(list)
        for position, (_, options) in enumerate(requests):
            alike[options].append(position)
        outcomes: dict[int, list[api.Prediction] | Exception] = {}
        for options, positions in alike.items():
            predict = partial(self._predict, options)
            turn = self._turns.submit(_together, predict, [requests[at][0] for at in positions])
            outcomes.update(zip(positions, turn.result(), strict=True))
        return [outcomes[position] for position in range(len(requests))]

    def _predict(self, options: PredictOptions, photos: list[bytes]) -> list[api.Prediction]:
        question = options.model_dump(exclude={"watch"})
        window = self._monitor.window if options.watch else api.Window()
        answers = self._keeper.model.predict(photos, **question, window=window)
        if options.watch:
            self._monitor.count_answers(answers)
        return answers


def _together(
    work: Callable[[list[bytes]], list[Result]], requests: list[list[Upload]]
) -> list[list[Result] | Exception]:
    """The photos of all these requests go through the network together."""
    try:
        results = iter(work([upload.content for uploads in requests for upload in uploads]))
    except api.InputError as error:
        if len(requests) == 1:
            return [_naming_the_file(requests[0], error)]
        # One client's damaged photo must not fail the others.
        return [_together(work, [uploads])[0] for uploads in requests]
    return [list(islice(results, len(uploads))) for uploads in requests]


def _naming_the_file(uploads: list[Upload], error: api.InputError) -> api.InputError:
    for upload in uploads:
        if cause := api.why_unreadable(upload.content):
            return api.InputError(f"Cannot read {upload.name} ({cause}). Leave it out.")
    return error
