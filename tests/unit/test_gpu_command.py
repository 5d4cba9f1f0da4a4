"""How `make gpu` divides its work among calls. The pieces here are small stand-ins."""

import importlib
import json
import sys
from pathlib import Path

import pytest

PAGE = "<!-- rate-cuda measured -->\nUnmeasured.\n<!-- end -->\n"
TABLE = {"header": ["Rate"], "rows": [["12"]], "hardware": "A GPU", "seconds": 3}


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    return importlib.import_module("benchmarks.gpu")


@pytest.fixture
def call(gpu, tmp_path):
    (tmp_path / "page.md").write_text(PAGE)
    (tmp_path / "results").mkdir()
    return lambda pieces, seconds=60: gpu.work(
        pieces, tmp_path, seconds, tmp_path / "results", tmp_path / "page.md"
    )


def python(code):
    return [sys.executable, "-c", code]


def appending(file, text):
    return python(f"open({str(file)!r}, 'a').write({text!r})")


def test_a_finished_piece_fills_its_table_and_is_not_run_again(gpu, call, tmp_path):
    written = tmp_path / "written.json"
    pieces = [gpu.Piece("rate-cuda", appending(written, json.dumps(TABLE)), written)]
    assert call(pieces) == call(pieces) == 0
    assert json.loads(written.read_text()) == TABLE
    assert "| 12 |" in (tmp_path / "page.md").read_text()


def test_a_failure_holds_up_nothing_and_is_tried_again(gpu, call, tmp_path):
    log = tmp_path / "log"
    failing = gpu.Piece("a", python(f"open({str(log)!r}, 'a').write('a'); exit(1)"))
    pieces = [failing, gpu.Piece("b", appending(log, "b"))]
    assert call(pieces) == call(pieces) == 1
    assert log.read_text() == "aba"


@pytest.mark.parametrize(("resumes", "status"), [(True, 75), (False, 1)])
def test_only_a_piece_that_resumes_may_outlast_a_whole_call(gpu, call, tmp_path, resumes, status):
    endless = gpu.Piece("endless", python("import time; time.sleep(600)"), resumes=resumes)
    assert call([endless], seconds=0.1) == status
    assert not (tmp_path / "endless.done").exists()


def test_every_result_has_its_place_on_the_page(gpu, tmp_path):
    page = gpu.tables.PAGE.read_text("utf-8")
    names = [piece.name for piece in gpu.pieces(tmp_path, "python", False) if piece.result]
    assert len(names) == 4 and all(name in page for name in names)
