"""What the service tells of itself: whether its latest photos have drifted, and its metrics."""

import logging
import math
import time
from collections.abc import Sequence

from fastapi import APIRouter, Request
from fastapi.responses import Response
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.exposition import choose_encoder
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cilkit import api
from cilkit.server.keeper import Keeper

log = logging.getLogger(__name__)
router = APIRouter()

_PHOTOS_BETWEEN_LOOKS = 25  # for the log. A request for the drift always gets today's.
_CONFIDENCES = (0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99)


class Monitor:
    def __init__(self, keeper: Keeper) -> None:
        self.window = api.Window()
        self.registry = registry = CollectorRegistry()  # a process may hold several services
        self._keeper = keeper
        self._photos_since_look = 0
        self._had_drifted = False

        ProcessCollector(registry=registry)
        self._requests = Counter(
            "cilkit_requests", "Requests answered.", ["route", "status"], registry=registry
        )
        self._seconds = Histogram(
            "cilkit_request_seconds", "How long requests took.", ["route"], registry=registry
        )
        self._predictions = Counter(
            "cilkit_predictions", "Photos by their answer.", ["label"], registry=registry
        )
        self._confidence = Histogram(
            "cilkit_confidence", "Of the answers.", buckets=_CONFIDENCES, registry=registry
        )
        self._drifted = Gauge("cilkit_drifted", "1 or 0, as at /drift.", registry=registry)
        self._drift_score = Gauge("cilkit_drift_score", "1 is the line.", registry=registry)
        self._classes = Gauge("cilkit_classes", "Classes in the model.", registry=registry)
        self._learnt = Gauge("cilkit_learnt_images", "Photos in the model.", registry=registry)

    def drift(self) -> api.Drift:
        """By today's model, so that a lesson can end an alarm."""
        return self._keeper.model.drift(self.window)

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def count_answers(self, answers: Sequence[api.Prediction]) -> None:
        """Of photos that have joined the window. One thread at a time may call it."""
        for answer in answers:
            self._predictions.labels(answer.label).inc()
            if answer.confidence is not None:
                self._confidence.observe(answer.confidence)
        self._photos_since_look += len(answers)
        if self._photos_since_look >= _PHOTOS_BETWEEN_LOOKS:
            self._photos_since_look = 0
            self._log_any_change()

    def refresh(self) -> None:
        """Bring the gauges up to date. NaN stands for what the model cannot tell."""
        drift, counts = self.drift(), self._keeper.model.counts
        self._drifted.set(math.nan if drift.drifted is None else drift.drifted)
        self._drift_score.set(math.nan if drift.score is None else drift.score)
        self._classes.set(len(counts))
        self._learnt.set(sum(math.nan if count is None else count for count in counts.values()))

    def _log_any_change(self) -> None:
        drifted = self.drift().drifted
        if drifted is None or drifted == self._had_drifted:
            return
        self._had_drifted = drifted
        if drifted:
            log.warning(
                "Drift: the latest photos no longer look like those that the model has learnt, so "
                "expect more mistakes. Check the camera, or teach such photos of every class."
            )
        else:
            log.info("The latest photos look like those that the model has learnt again.")


class Counting:
    """Counts requests by their route's pattern, so that a client cannot make new series."""

    def __init__(self, app: ASGIApp, monitor: Monitor) -> None:
        self._app = app
        self._monitor = monitor

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        status, start = 500, time.perf_counter()

        async def send_noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, send_noting_status)
        finally:
            route = getattr(scope.get("route"), "path", "other")
            self._monitor.count_request(route, status, time.perf_counter() - start)


@router.get("/drift")
def drift(request: Request) -> api.Drift:
    """Whether the last 100 photos sent to /predict no longer look like those learnt."""
    return request.app.state.monitor.drift()


@router.get("/metrics", response_class=Response)
def metrics(request: Request) -> Response:
    """Requests, answers and drift, for Prometheus."""
    monitor: Monitor = request.app.state.monitor
    monitor.refresh()
    encode, media_type = choose_encoder(request.headers.get("accept", ""))
    return Response(encode(monitor.registry), media_type=media_type)
