"""The service's rules for marks, names and each tab's undo. tests/e2e/page has the page's."""

from pathlib import Path

import pytest

pytest.importorskip("fastapi", reason="serve is an optional extra")

from serving import KNOWN, camera, client_of, counts, files, ids, inbox_of, ok, refusal

from cilkit import api


@pytest.fixture
def client(stall):
    with client_of(stall, inbox=camera(cyan=6, red=2)) as client:
        client.headers["Cilkit-Tab"] = "one"
        yield client


def mark(client, mark, photos):
    return client.post("/inbox/mark", json={"mark": mark, "photos": photos})


def act(client, verb):
    return client.post(f"/actions/{ok(client.get('/actions'))[verb]['id']}/{verb}")


def test_a_photo_is_set_aside_as_unknown_just_while_the_model_rejects_it(client):
    def held():
        rejected = sum(step["unknown"] for step in api.load("live").history())
        state = inbox_of(client)
        assert state["none_of_these"] == rejected == 6 - len(ids(state, "cyan"))
        return rejected

    cyan = ids(inbox_of(client), "cyan")
    mark(client, "none_of_these", cyan)
    assert held() == 6
    mark(client, None, cyan[:2])
    assert held() == 4
    for verb, left in (("undo", 6), ("undo", 0), ("redo", 6), ("redo", 4)):
        ok(act(client, verb))
        assert held() == left
    ok(client.post("/undo"))
    assert held() == 0


def test_an_answer_is_replaced_only_by_one_that_names_it(client):
    def label(name, photos, **more):
        return client.post("/inbox/label", json={"label": name, "photos": photos, **more})

    first, second = ([each] for each in ids(inbox_of(client), "red"))
    ok(label("red", first))
    mark(client, "discarded", second)
    assert label("green", first + second).json()["answered"] == second + first
    refusal(mark(client, "discarded", first), 409)
    refusal(mark(client, "none_of_these", second), 409)
    assert ok(label("red", first))["skipped"] == 1
    assert ok(label("green", first, instead_of="red"))["moved"] == 1
    refusal(label("blue", first, instead_of="red"), 409)
    ok(label("blue", second, instead_of="discarded"))
    assert counts() == {"blue": 9, "green": 9, "red": 8}


def test_no_lesson_and_no_rename_makes_a_second_spelling(client):
    def rename(**names):
        return client.post("/classes/edit", json={"rename": names})

    for number, typed in enumerate(("kiwi", "Kiwi", "ki\u200bwi")):
        sent = files(f"camera/cyan-{number}.png")
        assert ok(client.post("/learn", data={"label": typed}, files=sent))["label"] == "kiwi"
    assert "join the two" in refusal(rename(red="KIWI"), 400)
    refusal(rename(red="Pear", blue="pear"), 400)
    assert rename(kiwi="Kiwi", red="toma\u200bto").status_code == 204
    assert counts() == {"blue": 8, "green": 8, "tomato": 8, "Kiwi": 3}


def test_undoing_an_edit_never_loses_another_clients_lesson(client):
    client.post("/classes/edit", json={"join": {"red": "blue"}})
    sent = {"data": {"label": "sky"}, "files": files("camera/cyan-0.png")}
    ok(client.post("/learn", headers={"Cilkit-Tab": "another"}, **sent))
    assert "would lose" in refusal(act(client, "undo"), 400)
    assert counts() == {"blue": 16, "green": 8, "sky": 1}


def test_a_repeated_undo_takes_back_no_second_action(client):
    for name in ("sky", "sea"):
        photo = files(f"camera/cyan-{len(counts())}.png")
        ok(client.post("/learn", data={"label": name}, files=photo))
    undo = f"/actions/{ok(client.get('/actions'))['undo']['id']}/undo"
    ok(client.post(undo))
    refusal(client.post(undo), 409)
    assert counts() == {**KNOWN, "sky": 1}


def test_with_no_model_it_makes_one_and_goes_on_from_that(tiny):
    photos = camera(red=2)
    with client_of(None, inbox=photos, backbone=tiny) as client:
        assert "no class yet" in refusal(
            client.post("/predict", files=files(*photos.iterdir())), 400
        )
        red = ids(inbox_of(client), "red")
        assert "no class yet" in refusal(mark(client, "none_of_these", red), 400)
        assert not Path("live").exists()
        ok(client.post("/inbox/label", json={"label": "red", "photos": red[:1]}))
    with client_of(None, inbox=photos) as client:
        assert ids(inbox_of(client), "red") == red[1:]
