"""`GET /drift` and `GET /metrics`."""

import math
from pathlib import Path

import pytest
from support import paint

pytest.importorskip("fastapi", reason="serve is an optional extra")

from prometheus_client.parser import text_string_to_metric_families
from serving import TOKEN, camera, client_of, files, ok, refusal


def metrics(client):
    response = client.get("/metrics")
    assert response.headers["content-type"].startswith("text/plain")
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(response.text)
        for sample in family.samples
    }


def predict(client, folder):
    return ok(client.post("/predict", files=files(*sorted(folder.iterdir()))))


def test_the_window_follows_the_latest_photos(stall, caplog):
    usual = camera(red=50, green=30, blue=20)
    for number in range(100):
        paint(Path(f"washed-out/{number}.png"), (200, 170 + 30 * (number % 2), 190), number)
    with client_of(stall, out=None) as client:
        at_first = ok(client.get("/drift"))
        assert (at_first["drifted"], at_first["images"]) == (None, 0) and at_first["reason"]
        assert math.isnan(metrics(client)["cilkit_drifted",])
        for folder, drifted in ((usual, False), (Path("washed-out"), True), (usual, False)):
            predict(client, folder)
            drift, found = ok(client.get("/drift")), metrics(client)
            assert (drift["drifted"], drift["images"]) == (drifted, 100)
            assert found["cilkit_drifted",] == drifted
            assert found["cilkit_drift_score",] == drift["score"]
    assert caplog.text.count("Drift:") == 1


def test_metrics_count_answers_and_requests(stall):
    photos = camera(red=2, cyan=6)
    name = 'a "new"\\ one'
    with client_of(stall) as client:
        ok(client.post("/learn", data={"label": name}, files=files(*photos.glob("cyan*"))))
        predict(client, photos)
        refusal(client.post("/predict?top=0", files=files(photos / "red-0.png")), 422)
        refusal(client.get("/no-such-route"), 404)
        found = metrics(client)
    assert found["cilkit_predictions_total", "red"] == 2
    assert found["cilkit_predictions_total", name] == 6
    assert found["cilkit_confidence_count",] == 8
    assert (found["cilkit_classes",], found["cilkit_learnt_images",]) == (4, 30)
    assert found["cilkit_request_seconds_count", "/predict"] == 2
    requests = {key[1:] for key in found if key[0] == "cilkit_requests_total"}
    assert requests == {
        ("/learn", "200"),
        ("/predict", "200"),
        ("/predict", "422"),
        ("other", "404"),
    }


@pytest.mark.parametrize("route", ["/drift", "/metrics"])
def test_they_need_the_token(stall, route):
    with client_of(stall, out=None, token=TOKEN) as client:
        refusal(client.get(route), 401)
        assert client.get(route, headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
