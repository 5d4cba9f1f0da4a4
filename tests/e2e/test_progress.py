from support import cilkit, photo_tree

from cilkit.cli import terminal


def test_listing_files_shows_progress_before_their_number_is_known(shop, monkeypatch):
    monkeypatch.setattr(terminal, "_SECONDS_BETWEEN_LINES", 0)
    photos = photo_tree("photos", ["red", "blue"], 3)
    for command in (f"predict --model {shop} {photos}", f"eval --model {shop} --data {photos}"):
        assert "Listing files: 6 so far" in cilkit(command).err
