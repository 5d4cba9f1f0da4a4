"""`cilkit serve` through its routes."""

import asyncio
import errno
import io
import re
import shutil
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from unittest import mock

import pytest
from PIL import Image
from support import COLOURS, blobs, cilkit, paint, photo_tree, refused, save_vectors

pytest.importorskip("fastapi", reason="serve is an optional extra")

import httpx2
from serving import (
    KNOWN,
    TOKEN,
    camera,
    caught_up,
    client_of,
    files,
    ids,
    inbox_of,
    ok,
    refusal,
    until,
)

from cilkit import api
from cilkit.data import decoding
from cilkit.server import uploads
from cilkit.server.batching import Batcher
from cilkit.server.messages import PredictOptions


@pytest.fixture
def photos():
    return camera(cyan=6, purple=4, red=3, green=2)


@pytest.fixture
def client(stall, photos):
    with client_of(stall, inbox=photos) as client:
        yield client


def teach(client, label, *paths):
    return client.post("/learn", data={"label": label}, files=files(*paths))


def contents(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def colours(sheet):
    return {photo["name"].split("-")[0] for photo in sheet["photos"]}


def test_it_predicts_as_the_model_does(client, stall, photos):
    paths = sorted(photos.iterdir())
    served = ok(client.post("/predict?reject=true&top=2", files=files(*paths)))["predictions"]
    expected = api.load(stall).predict(paths, top=2, reject=True)
    assert {answer.rejected for answer in expected} == {True, False}
    for answer, own in zip(served, expected, strict=True):
        assert answer.keys() == asdict(own).keys()
        assert (answer["path"], answer["label"]) == (Path(own.path).name, own.label)
        assert answer["familiarity"] == pytest.approx(own.familiarity, abs=1e-4)
        assert len(answer["top"]) == 2


def test_a_lesson_is_in_out_when_it_is_acknowledged_and_nothing_else_is_kept(client, stall):
    given = contents(stall)
    upload = camera("elsewhere", yellow=3)
    taught = ok(teach(client, " lemon ", *upload.iterdir()))
    assert [entry["label"] for entry in taught.pop("health")["weak_classes"]] == ["lemon"]
    counts = {"learnt": 3, "moved": 0, "skipped": 0, "left_out": 0}
    assert taught == {"label": "lemon", **counts, "step": 2}
    assert api.load("live").counts == {**KNOWN, "lemon": 3}
    assert api.load("live").learnt_as(upload) == ["lemon"] * 3  # as `cilkit learn` would know them

    classes = ok(client.get("/classes"))
    assert classes["counts"] == {**KNOWN, "lemon": 3}
    assert [entry["label"] for entry in classes["weak_classes"] if entry["too_few"]] == ["lemon"]
    assert ok(client.get("/history")) == cilkit("history --model live --json").json
    assert contents(stall) == given
    assert {path.name for path in Path().iterdir()} == {"camera", "elsewhere", "live"}
    assert {file.suffix for file in contents("live")} == {".json", ".safetensors"}


def test_a_large_upload_never_touches_the_disk(client):
    paint(Path("large.png"), COLOURS["red"], 0, side=700)
    assert Path("large.png").stat().st_size > 2**20
    with mock.patch("tempfile.TemporaryFile", side_effect=AssertionError):
        ok(client.post("/predict", files=files("large.png")))


def test_a_repeat_is_skipped_and_a_new_label_moves_the_photo(client):
    ok(teach(client, "red", "camera/green-0.png", "camera/red-0.png"))
    repeat = ok(teach(client, "red", "camera/red-0.png"))
    assert (repeat["skipped"], repeat["step"]) == (1, None)
    corrected = ok(teach(client, "green", "camera/green-0.png", "camera/green-1.png"))
    assert (corrected["learnt"], corrected["moved"]) == (1, 1)
    assert api.load("live").counts == {"blue": 8, "green": 10, "red": 9}
    ok(client.post("/undo"))
    assert api.load("live").counts == {"blue": 8, "green": 8, "red": 10}
    ok(client.post("/undo?step=2"))  # the repeat was saved too, and keeps its photo
    assert api.load("live").counts == {"blue": 8, "green": 8, "red": 9}


def test_undoing_a_lesson_under_a_former_name_deletes_nothing(client):
    ok(teach(client, "red", "camera/red-0.png"))
    cilkit("classes --model live --rename red=tomato --out live --force")
    taught = ok(teach(client, "red", "camera/red-0.png", "camera/red-1.png"))
    assert (taught["label"], taught["learnt"], taught["skipped"]) == ("tomato", 1, 1)
    ok(client.post("/undo"))
    assert api.load("live").counts["tomato"] == 9


def test_a_photo_that_was_picked_out_comes_back_only_when_asked_for(client):
    ok(teach(client, "red", "camera/red-0.png", "camera/red-1.png"))
    cilkit("undo --model live --step 2 --class red --out live --force")
    assert ok(teach(client, "red", "camera/red-0.png"))["left_out"] == 1
    sent = {"data": {"label": "red"}, "files": files("camera/red-0.png")}
    assert ok(client.post("/learn?relearn=true", **sent))["learnt"] == 1
    answer = {"label": "red", "photos": ids(inbox_of(client), "red")}
    assert ok(client.post("/inbox/label", json=answer))["learnt"] == 2


def test_undo_takes_any_step_but_by_default_only_its_own(client):
    assert "all that the model knows" in refusal(client.post("/undo?step=1"), 400)
    for colour in ("cyan", "purple", "red"):
        ok(teach(client, colour, f"camera/{colour}-0.png"))
    assert "in the address" in refusal(client.post("/undo", json={"step": 2}), 400)
    assert "setp" in refusal(client.post("/undo?setp=2"), 422)
    assert ok(client.post("/undo?step=2")) == {"step": 2}
    assert "undone already" in refusal(client.post("/undo?step=2"), 400)
    assert ok(client.post("/undo")) == {"step": 4}
    assert api.load("live").counts == {**KNOWN, "purple": 1}
    ok(client.post("/undo"))
    assert "taught nothing" in refusal(client.post("/undo"), 400)
    assert api.load("live").counts == KNOWN


def test_lessons_at_once_are_each_a_step_and_none_is_lost(client, photos):
    paths = sorted(photos.iterdir())
    with ThreadPoolExecutor(len(paths)) as pool:
        taught = list(pool.map(lambda path: ok(teach(client, path.stem, path)), paths))
    steps = {step["step"]: step["per_class"] for step in api.load("live").history()}
    assert [steps[each["step"]] for each in taught] == [{path.stem: 1} for path in paths]


def test_what_comes_during_one_batch_is_the_next():
    batches = []
    first_may_end = threading.Event()

    def halve(numbers):
        batches.append(numbers)
        first_may_end.wait()
        return [ValueError(number) if number % 2 else number // 2 for number in numbers]

    async def ask():
        batcher = Batcher(halve, most_jobs=3)
        first = asyncio.create_task(batcher(0))
        while not batches:
            await asyncio.sleep(0.001)
        others = [asyncio.create_task(batcher(number)) for number in (2, 3, 4, 6)]
        await asyncio.sleep(0)
        first_may_end.set()
        return await asyncio.gather(first, *others, return_exceptions=True)

    assert list(map(repr, asyncio.run(ask()))) == ["0", "1", "ValueError(3)", "2", "3"]
    assert batches == [[0], [2, 3, 4], [6]]


def test_requests_share_the_network_and_a_damaged_photo_fails_only_its_own(client):
    service = client.app.state.service
    red, green = (Path(f"camera/{name}-0.png").read_bytes() for name in ("red", "green"))

    async def predict(*requests):
        sent = [[uploads.Upload("x.png", each) for each in own] for own in requests]
        asked = [service.network.predict(own, PredictOptions()) for own in sent]
        return await asyncio.gather(*asked, return_exceptions=True)

    model = service.keeper.model
    with mock.patch.object(model, "predict", wraps=model.predict) as passes:
        one, two = asyncio.run(predict([red], [green, red]))
    assert passes.call_count == 1
    assert [answer.label for answer in one + two] == ["red", "green", "red"]
    damaged, sound = asyncio.run(predict([red[:200]], [green]))
    assert "Cannot read x.png (image file is truncated" in str(damaged)
    assert sound[0].label == "green"


def test_a_prediction_gets_its_turn_in_the_middle_of_a_lesson(stall, photos):
    turns = []
    embed, predict = api.Model.embed, api.Model.predict

    def embed_noted(model, images):
        turns.append(len(images))
        until(lambda: len(turns) > 1 or submitted.call_count == 2)
        return embed(model, images)

    def predict_noted(*arguments, **keywords):
        turns.append("prediction")
        return predict(*arguments, **keywords)

    with client_of(stall) as client, ThreadPoolExecutor(1) as pool:
        queue = client.app.state.service.network._turns
        with (
            mock.patch.object(queue, "submit", wraps=queue.submit) as submitted,
            mock.patch("cilkit.server.network._SECONDS_A_TURN", 0),
            mock.patch.multiple(api.Model, embed=embed_noted, predict=predict_noted),
        ):
            lesson = pool.submit(teach, client, "cyan", *photos.glob("cyan-*"))
            until(lambda: turns)
            ok(client.post("/predict", files=files("camera/red-0.png")))
            ok(lesson.result())
    assert turns == [2, "prediction", 2, 2]


def test_a_prediction_decodes_its_photo_once_and_makes_no_second_view(stall, photos):
    with (
        client_of(stall, out=None) as client,
        mock.patch.object(decoding, "upright_rgb", wraps=decoding.upright_rgb) as decoded,
        mock.patch("cilkit.features.passes.is_cut_out", side_effect=AssertionError),
    ):
        ok(client.post("/predict", files=files("camera/red-0.png")))
    assert decoded.call_count == 1


def test_connections_send_at_once(stall):
    def accept(_, listeners):
        [listener] = listeners
        with socket.create_connection(listener.getsockname()), listener.accept()[0] as accepted:
            delays.append(not accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY))

    delays = []
    with mock.patch("uvicorn.Server.run", accept):
        cilkit(f"serve --model {stall} --port 0")
    assert delays == [False]


def test_a_lesson_survives_a_kill_and_a_restart_goes_on(stall, photos):
    command = f"-m cilkit serve --model {stall} --out live --port 0".split()
    with subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().strip()
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+", address)
            with httpx2.Client(base_url=address, timeout=60, trust_env=False) as client:
                ok(teach(client, "cyan", *photos.glob("cyan-*")))
        finally:
            process.kill()
        assert process.stdout.read() == ""

    with client_of(stall, inbox=photos) as client:
        assert ok(client.get("/classes"))["counts"] == {**KNOWN, "cyan": 6}
        state = inbox_of(client)
        assert (state["labelled"], ids(state, "cyan")) == (6, [])
        assert ok(client.post("/undo")) == {"step": 2}
        assert len(ids(inbox_of(client), "cyan")) == 6


def test_a_failed_save_is_not_acknowledged_and_not_learnt(client):
    full = OSError(errno.ENOSPC, "No space left on device")
    with mock.patch("cilkit.storage.disk.store", side_effect=full):
        assert "Free some space" in refusal(teach(client, "cyan", "camera/cyan-0.png"), 507)
    assert ok(client.get("/classes"))["counts"] == KNOWN
    assert ok(teach(client, "cyan", "camera/cyan-0.png"))["learnt"] == 1


def test_a_lesson_that_is_in_place_is_acknowledged_though_the_last_sync_fails(client):
    def sync_drafts_alone(folder):
        if folder.suffix != ".partial":
            raise OSError(errno.EIO, "Input/output error")

    with mock.patch("cilkit.storage.disk.sync_folder", sync_drafts_alone):
        ok(teach(client, "cyan", "camera/cyan-0.png"))
    assert api.load("live").counts == {**KNOWN, "cyan": 1}


def test_a_nightly_job_that_replaces_out_loses_no_lesson_and_leaves_one_copy(client, stall):
    for night, colour in enumerate(["cyan", "purple", "red"]):
        ok(teach(client, f"day-{night}", f"camera/{colour}-0.png"))
        photo_tree("later", ["yellow"], night + 1)
        cilkit(f"learn --model {stall} --data later --out live --force")
        caught_up(client)
    assert api.load("live").counts == {**KNOWN, "day-0": 1, "day-1": 1, "day-2": 1, "yellow": 3}
    assert len(list(Path().glob("live.kept-*"))) == 1


def test_a_race_with_its_own_save_is_tried_again(client):
    photo_tree("later", ["yellow"], 2)
    save = api.Model.save

    def save_too_late(*arguments, **keywords):
        if "yellow" not in api.load("live").classes:
            api.learn("later", model="live", out="live", force=True)
        return save(*arguments, **keywords)

    with mock.patch.object(api.Model, "save", save_too_late):
        taught = ok(teach(client, "cyan", "camera/cyan-0.png"))
    assert (taught["learnt"], taught["step"]) == (1, 3)
    assert api.load("live").counts == {**KNOWN, "yellow": 2, "cyan": 1}
    assert not list(Path().glob("live.kept-*"))


def test_what_another_program_took_out_stays_out(stall, photos):
    photo_tree("later", ["yellow", "purple"], 2)
    cilkit(f"learn --model {stall} --data later --out shop")
    with client_of("shop") as client:
        assert ok(teach(client, "yellow", "later/yellow/0.png"))["step"] is None
        ok(teach(client, "cyan", "camera/cyan-0.png"))
        cilkit("classes --model shop --remove yellow --out shop --force")
        caught_up(client)
        assert api.load("live").counts == {**KNOWN, "purple": 2, "cyan": 1}

        ok(client.post("/undo?step=2"))
        cilkit("undo --model shop --step 2 --class purple --as lilac --out shop --force")
        assert "nothing to redo" in refusal(client.post("/redo"), 400)

        cilkit("classes --model live --rename red=blue --rename blue=red --out live --force")
        cilkit("history --model live --seal --out live --force")
        ok(teach(client, "cyan", "camera/cyan-1.png"))
    model = api.load("live")
    assert model.counts == {**KNOWN, "cyan": 2}
    assert model.predict("camera/red-0.png")[0].label == "blue"
    assert [step["undoable"] for step in model.history()[:2]] == [False, False]


def test_a_service_that_only_predicts_notices_a_later_version_by_itself(stall):
    shutil.copytree(stall, "shop")
    photo_tree("later", ["yellow"], 2)
    with client_of("shop", out=None) as client:
        cilkit("learn --model shop --data later --out shop --force")
        until(lambda: "yellow" in ok(client.get("/classes"))["classes"])


def test_an_unrelated_model_in_out_is_left_alone(client, stall, tiny):
    cilkit(
        f"learn --data {photo_tree('other', ['yellow'], 2)} --backbone {tiny} --out live --force"
    )
    assert "Another program" in refusal(teach(client, "cyan", "camera/cyan-0.png"), 409)
    assert ok(client.get("/classes"))["counts"] == KNOWN
    assert "did not grow out of" in refused(f"serve --port 0 --model {stall} --out live")
    assert api.load("live").classes == ["yellow"]


def test_a_restart_takes_up_what_the_model_has_gained(stall, photos):
    with client_of(stall) as client:
        ok(teach(client, "red", "camera/red-0.png"))
    cilkit(f"learn --data {photo_tree('later', ['cyan'], 2)} --model {stall} --out newer")
    cilkit("classes --rename red=tomato --model newer --out newer --force")
    with client_of("newer") as client:
        assert api.load("live").counts == {"blue": 8, "green": 8, "tomato": 9, "cyan": 2}
        assert ok(client.post("/undo")) == {"step": 2}


def test_a_model_without_history_is_never_counted_twice(tiny, photos):
    cilkit(
        f"learn --data {photo_tree('spring', ['red'], 2)} --backbone {tiny} --no-history --out v1"
    )
    with client_of("v1") as client:
        ok(teach(client, "cyan", "camera/cyan-0.png"))
    cilkit(f"learn --data {photo_tree('later', ['yellow'], 2)} --model v1 --out v2")
    assert "cannot be joined exactly" in refused("serve --port 0 --model v2 --out live")


def test_without_out_it_only_predicts(stall, photos):
    with client_of(stall, out=None) as client:
        assert ok(client.get("/health"))["out"] is None
        ok(client.post("/predict", files=files("camera/red-0.png")))
        assert "--out" in refusal(teach(client, "red", "camera/red-0.png"), 409)
        assert "--out" in refusal(client.post("/undo"), 409)
        assert "--inbox" in refusal(client.get("/inbox"), 404)


def test_a_model_that_cannot_learn_live_says_so_before_it_starts(base):
    with mock.patch("uvicorn.Server.run"):
        started = cilkit(f"serve --model {base} --out live --port 0")
    assert "cannot learn live, so the service only predicts" in started.err
    assert not Path("live").exists()


def test_a_model_from_slda_stream_learns_and_goes_on_after_a_restart(shop, photos):
    with client_of(shop, inbox=photos) as client:
        answer = {"label": "cyan", "photos": ids(inbox_of(client), "cyan")}
        ok(client.post("/inbox/label", json=answer))
    with client_of(shop, inbox=photos) as client:
        assert ids(inbox_of(client), "cyan") == []
        [answer] = ok(client.post("/predict", files=files("camera/cyan-0.png")))["predictions"]
        assert answer["label"] == "cyan"
        ok(client.post("/undo"))
    assert api.load("live").counts == api.load(shop).counts


def test_a_model_without_history_still_drops_answered_photos(tiny, photos):
    photo_tree("spring", ["red", "green"], 5)
    cilkit(f"learn --data spring --backbone {tiny} --no-history --out private")
    with client_of("private", inbox=photos) as client:
        answer = {"label": "cyan", "photos": ids(inbox_of(client), "cyan")}
        ok(client.post("/inbox/label", json=answer))
        assert ids(inbox_of(client), "cyan") == []


def test_wrong_flags_are_refused_before_it_listens(stall, photos):
    serve = f"serve --model {stall} --port 0"
    with mock.patch("socket.create_server") as opened:
        assert "needs a token" in refused(f"{serve} --host 0.0.0.0")
        assert "16 ASCII characters" in refused(f"{serve} --token short")
        assert "--inbox" in refused(f"{serve} --inbox nowhere")
    opened.assert_not_called()
    assert "never changes" in refused(f"{serve} --out {stall}")
    assert "never changes" in refused(f"{serve} --out {stall}/inside")
    assert "not a cilkit artifact" in refused(f"{serve} --out camera")
    cilkit(f"learn --data {save_vectors('v.npz', *blobs(0))} --out vectors")
    assert "ready vectors" in refused("serve --model vectors --port 0")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port 0 picks" in refused(f"{serve} --port {taken.getsockname()[1]}")
    with mock.patch("cilkit.cli.commands.serve.find_spec", return_value=None):
        assert "[serve]" in refused(serve)


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "rebound.test", "Origin": "http://rebound.test", "Sec-Fetch-Site": "same-origin"},
        {"Host": "localhost.rebound.test"},
    ],
)
def test_another_page_can_neither_teach_nor_read(stall, photos, headers):
    with client_of(stall) as client:
        client.headers.update(headers)
        refusal(teach(client, "cyan", "camera/cyan-0.png"), 403)
        refusal(client.get("/classes"), 403)
    assert api.load("live").counts == KNOWN


def test_with_a_token_every_route_needs_it(stall):
    with client_of(stall, token=TOKEN) as client:
        for path, methods in ok(client.get("/openapi.json"))["paths"].items():
            for method in methods:
                for wrong in ({}, {"Authorization": f"Bearer {TOKEN}x"}):
                    refusal(client.request(method, path, headers=wrong), 401)
        assert client.get("/").status_code == 200
        ok(client.get("/health", headers={"Authorization": f"Bearer {TOKEN}", "Host": "shop.test"}))


def test_uploads_past_the_limits_are_refused(client):
    many = files("camera/red-0.png") * (uploads.MOST_FILES + 1)
    assert "at most 100 photos" in refusal(client.post("/predict", files=many), 413)

    form = {"Content-Type": "multipart/form-data; boundary=b"}
    declared = {**form, "Content-Length": str(uploads.MOST_BYTES + 1)}
    assert "64 MiB" in refusal(client.post("/predict", headers=declared, content=b""), 413)
    head = b'--b\r\nContent-Disposition: form-data; name="files"; filename="x"\r\n\r\n'
    undeclared = iter([head, bytes(uploads.MOST_BYTES)])
    assert "64 MiB" in refusal(client.post("/predict", headers=form, content=undeclared), 413)

    with mock.patch.object(uploads, "MOST_PIXELS", 24 * 24 - 1):
        assert "too large" in refusal(client.post("/predict", files=many[:1]), 413)


def test_a_wrong_request_is_explained_and_teaches_nothing(client):
    Path("notes.png").write_text("no photo")
    Image.new("RGB", (9, 9)).save("drawing.eps")
    red = "camera/red-0.png"
    assert "notes.png is not a photo" in refusal(teach(client, "red", red, "notes.png"), 400)
    assert "drawing.eps is not a photo" in refusal(teach(client, "red", "drawing.eps"), 400)
    for label in (" ", "two\nlines", "x" * 201, "unknown", " No_Label"):
        refusal(teach(client, label, red), 400)
        refusal(client.post("/learn", data={"label": label, "text": "a thing"}), 400)
    answer = {"label": "no_label", "photos": ids(inbox_of(client), "red")}
    assert "has no class" in refusal(client.post("/inbox/label", json=answer), 400)
    assert "nothing to learn" in refusal(client.post("/learn", data={"label": "red"}), 422)
    no_words = client.post("/learn", data={"label": "red", "text": "42"}, files=files(red))
    assert "says nothing" in refusal(no_words, 400)
    assert "several" in refusal(teach(client, ["red", "green"], red, red), 400)
    assert "label" in refusal(client.post("/learn", files=files(red)), 422)
    assert "files" in refusal(client.post("/predict", data={"files": red}), 422)
    in_the_form = client.post("/predict", data={"reject": "true"}, files=files(red))
    assert "in the address" in refusal(in_the_form, 400)
    assert api.load("live").counts == KNOWN


def test_the_inbox_has_unknown_photos_first_and_follows_each_answer(client):
    state = inbox_of(client)
    kinds = [sheet["kind"] for sheet in state["sheets"]]
    assert [colours(sheet) for sheet in state["sheets"][:2]] == [{"cyan"}, {"purple"}]
    assert kinds[:2] == ["strangers"] * 2

    cyan = ids(state, "cyan")
    ok(client.post("/inbox/label", json={"label": "sky", "photos": cyan[:5]}))
    assert set(ids(ok(client.get("/inbox")), "cyan")) == {cyan[5]}  # even before the next sort
    state = inbox_of(client)
    [sheet] = [sheet for sheet in state["sheets"] if "cyan" in colours(sheet)]
    assert "sky" in sheet["suggestions"][:2] and state["labelled"] == 5


def test_an_unticked_photo_is_not_offered_under_that_name_until_an_undo(client):
    def offered():
        [sheet] = [
            s for s in inbox_of(client)["sheets"] if red[0] in [p["id"] for p in s["photos"]]
        ]
        return sheet["label"]

    red = ids(inbox_of(client), "red")
    ok(client.post("/inbox/label", json={"label": "red", "photos": red[1:], "unticked": red[:1]}))
    assert offered() != "red"
    ok(client.post("/undo"))
    assert offered() == "red"
    assert ok(client.post("/redo")) == {"step": 2}
    assert offered() != "red"
    assert ids(inbox_of(client), "red") == red[:1]
    assert api.load("live").counts == {**KNOWN, "red": 10}
    assert "nothing to redo" in refusal(client.post("/redo"), 400)


def test_the_inbox_follows_its_folder_and_reads_nothing_outside_it(client):
    first = inbox_of(client)
    [changed, swapped, kept] = ids(first, "red")
    name_of = {p["id"]: p["name"] for sheet in first["sheets"] for p in sheet["photos"]}
    picture = client.get(f"/inbox/photos/{kept}")
    assert Image.open(io.BytesIO(picture.content)).size == (24, 24)

    private = camera("private", yellow=1).absolute()
    Path("camera", name_of[swapped]).unlink()
    Path("camera", name_of[swapped]).symlink_to(private / "yellow-0.png")
    Path("camera/linked").symlink_to(private)
    paint(Path("camera", name_of[changed]), COLOURS["blue"], 0, side=30)
    for gone in (changed, swapped, "..%2Fprivate%2Fyellow-0.png"):
        assert client.get(f"/inbox/photos/{gone}").status_code == 404

    Path("camera/half.png").write_bytes(Path("camera/green-0.png").read_bytes()[:200])
    camera("camera/later", blue=2)
    state = inbox_of(client, found=17)
    assert len(ids(state, "later/blue")) == 2 and len(ids(state, "red")) == 2
    assert [file["name"] for file in state["unreadable"]] == ["half.png"]
    answer = {"label": "red", "photos": [kept, changed]}
    assert "have changed" in refusal(client.post("/inbox/label", json=answer), 409)
    assert api.load("live").counts == KNOWN


def test_the_pages_fetch_nothing_from_outside_and_docs_has_every_route(client):
    docs = client.get("/docs")
    for path in ok(client.get("/openapi.json"))["paths"]:
        assert f"<code>{path}</code>" in docs.text
    for page in (docs, client.get("/")):
        assert "default-src 'self'" in page.headers["Content-Security-Policy"]
        linked = re.findall(r'(?:src|href)="([^#"]+)"', page.text)
        assert linked and all(client.get(f"/{link}").status_code == 200 for link in linked)
