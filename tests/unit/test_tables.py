"""Label tables. Listing opens no image, so the files here are empty."""

from pathlib import Path

import pytest

from cilkit.data.checking import without_faults
from cilkit.data.reading import Layout, Reading
from cilkit.data.sources import find_splits
from cilkit.errors import InputError


def splits(content, reading=None):
    Path("x").mkdir(exist_ok=True)
    for name in "abc":
        Path("x", f"{name}.png").touch()
    Path("t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return find_splits("t.csv", reading=reading)


def labels(catalog):
    names = [catalog.classes[label] for label in catalog.labels[catalog.rows]]
    return dict(zip((path.stem for path in catalog.paths()), names, strict=True))


def read(content, reading=None, skip_bad=False):
    return labels(without_faults(splits(content, reading)["train"](), skip_bad))


@pytest.mark.parametrize(
    "text",
    [
        "path,label\nx/a.png,007\nx/b.png,NA\n",
        "\ufeffLabel;Path\r\n007;x\\a.png\r\n;\r\nNA;x\\b.png\r\n",
        'My photos\n\npath\tlabel\tnote\n"x/a.png"\t 007 \ta, b\nx/b.png\tNA\n',
        "File, made in May\npath,label\nx/a.png,007\nx/b.png,NA\n",
        'path,label,note\nx/a.png,"007" ,"two\nlines, of a note"\nx/b.png,NA,5" wide\n',
        ",id,label\n0,a,007\n1,b,NA\n",
        "id,File Name,label\n1,a.png,007\n2,b.png,NA\n",
        "filename,NA,007\nx/a.png,0,1\nx/b.png,1,0\n",
        'path label\nx/a.png  007 \n"x/b.png" NA\n',
        "path,label\nx/a.png,['007']\nx/b.png,[\"NA\"]\nx/c.png,[]\n",
        "image;NA;007;\na;0,0;1,0;\nb;TRUE;FALSE;\n",
    ],
)
def test_tables_as_people_save_them(text):
    assert read(text) == {"a": "007", "b": "NA"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("file,class\nx/a.png,x", "no header.*'file', 'class'.*--label-column"),
        ("path,label\n", "no rows"),
        ("path,label,Label\nx/a.png,x,y", "a column twice"),
        ("path,label\nx/a.png,x\nd.png,x", "line 3: d.png does not exist.*--skip-bad"),
        ("path,label\nx/a.png,", "No photo in t.csv has a label"),
        ("path,label\n,x", "line 2 has no path"),
        ("path,label\nx/a.png,x,y", "more cells"),
        ("path label\nx/a.png polar bear", "spaces separate"),
        ("path,label\nx/a.png,x\nx/a.png,y", "line 2 has the labels 'x', 'y' for x/a.png"),
        (b"path,label\nx/a.png,caf\xe9", "UTF-8"),
        ("path,label,instance,frame\nx/a.png,x,i,one", "'one' is not a number"),
        ("path,label,instance,frame\nx/a.png,x,1,NaN", "line 2: the frame 'NaN'"),
        ('path,label\nx/a.png,x\nx/b.png,"y\nx/c.png,y\n', "line 3 opens a quote"),
        ('path,label\nx/a.png,"x\nx/b.png,"y\nx/c.png,y\n', "line 2 opens a quote"),
        ('path,label,note\nx/a.png,x,"old\nx/b.png,y,\n', "line 2 opens a quote"),
        ('path,label,note\nx/a.png,x,"old\nx/b.png,y,5"\n', "line 2 opens a quote"),
        ('path,label,split\nx/a.png,"x,test', "line 2 opens a quote"),
        ('path,label\nx/a.png,"two\nlines"\n', "line 2: the label has several lines"),
        ("path,label,split\nx/a.png,x,train\nx/b.png,y,tset", "line 3: the split cannot be 'tset'"),
        ("path,label,split\nx/a.png,x,train\nx/b.png,y,", "line 3: the split cannot be ''"),
        ("path,label,split\nx/a.png,x,test", "no rows of the train split"),
        ("path,blurred,outdoors\nx/a.png,1,1\nx/b.png,0,1", "--label-column"),
    ],
)
def test_bad_tables_name_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize("column", ["split", "Split", "data set"])
def test_a_split_column_makes_splits(column):
    found = splits(f"path,label,{column}\nx/a.png,x,Train\nx/b.png,y,test\nx/c.png,x,validation")
    catalogs = {split: read() for split, read in found.items()}
    assert {split: labels(catalog) for split, catalog in catalogs.items()} == {
        "train": {"a": "x"},
        "test": {"b": "y"},
        "val": {"c": "x"},
    }
    assert len({catalog.name for catalog in catalogs.values()}) == 3  # or they would share features


def test_a_split_column_of_folds_is_doubted():
    catalog = splits("path,label,split\nx/a.png,x,0\nx/b.png,y,1")["train"]()
    assert len(catalog.rows) == 2 and catalog.doubts[0].assumed == "every row"


def test_test_rows_without_labels_do_not_stop_training():
    assert read("path,label,split\nx/a.png,x,train\nx/b.png,,test") == {"a": "x"}


def test_one_hot_rows_without_exactly_one_class_are_refused_or_skipped():
    splits("path,label\nx/a.png,x")
    Path("x/_classes.csv").write_text(
        "filename, Unlabeled, cat, dog, note\na.png, 0, 1, 1, 2x\nb.png, 0, 0, 1\nc.png, 1, 0, 0\n"
    )
    catalog = find_splits("x")["train"]()
    with pytest.raises(InputError, match="line 2 has the labels 'cat', 'dog'"):
        without_faults(catalog, skip_bad=False)
    kept = without_faults(catalog, skip_bad=True)
    assert labels(kept) == {"b": "dog"}
    assert list(kept.skipped.values()) == ["no label", "a row with several labels"]


@pytest.mark.parametrize(
    "label", ["", "Unknown", "_unknown-02", "no label", "nan", "#N/A", "#REF!"]
)
def test_a_photo_with_no_label_is_left_out_and_counted(label, caplog):
    catalog = splits(f"path,label\nx/a.png,{label}\nx/b.png,none")["train"]()
    assert labels(catalog) == {"b": "none"} and catalog.classes == ["none"]
    assert catalog.skipped == {"x/a.png": "no label"} and "no label: 1 photo" in caplog.text


@pytest.mark.parametrize("name", ["unknown", "cat,dog"])
@pytest.mark.parametrize("word", ["known_classes", "real_classes", "chosen_classes"])
def test_the_model_or_the_user_can_say_that_a_name_is_a_class(word, name):
    table = f'path,label\nx/a.png,"{name}"\nx/b.png,cat'
    assert read(table, Reading(**{word: frozenset([name])})) == {"a": name, "b": "cat"}


def test_a_rejected_photo_is_not_of_a_class_that_is_called_unknown():
    table = "path,label,unknown_group\nx/a.png,unknown,\nx/b.png,unknown,_unknown-01"
    assert read(table, Reading(known_classes=frozenset(["unknown"]))) == {"a": "unknown"}


@pytest.mark.parametrize(
    "cell",
    [
        *("cat,dog", "cat, dog", "cat;ant", "ant | cat", "cat dog", "cat/dog", "cat+dog"),
        *("['ant', 'bee']", "['ant' 'bee']", "[0, 1]", '{""choices"": [""ant"", ""bee""]}'),
    ],
)
def test_several_labels_in_a_cell_are_refused_or_skipped(cell):
    table = f'path,label\nx/a.png,cat\nx/b.png,dog\nx/c.png,"{cell}"'
    with pytest.raises(InputError, match=r"line 4 has the labels '\w+', '\w+'.*Keep one"):
        read(table)
    assert read(table, skip_bad=True) == {"a": "cat", "b": "dog"}


@pytest.mark.parametrize("name", ["Bolt, M6", "cat, wild", "hot dog", "1,5", "a,b", "[draft]"])
def test_a_name_may_hold_a_separator(name):
    assert read(f'path,label\nx/a.png,cat\nx/b.png,dog\nx/c.png,"{name}"')["c"] == name


def test_a_column_that_is_asked_for_must_exist_and_an_inherited_one_need_not():
    breed = Layout(label_column="breed")
    both = "path,label,breed\nx/a.png,dog,pug"
    assert read(both, Reading(asked=breed)) == read(both, Reading(inherited=breed)) == {"a": "pug"}
    assert read("path,label\nx/a.png,dog", Reading(inherited=breed)) == {"a": "dog"}
    with pytest.raises(InputError, match="It has 'path', 'label'"):
        read("path,label\nx/a.png,dog", Reading(asked=breed))


@pytest.mark.parametrize(
    ("written", "known", "expected"),
    [
        ("0.0 1.0 2.0", "0 1", "0 1 2.0"),
        ("0 1 1", "0.0 1.0", "0.0 1.0 1.0"),
        ("1 1.0 1.5", "", "1 1 1.5"),
        ("1.2E+01 \uff11 1E5", "1 12 100000", "12 1 1E5"),
        ("1 1.0 1", "1 1.0", "1 1.0 1"),  # a model that has both keeps both
        ("007 7 1.10", "1.1", "007 7 1.10"),
    ],
)
def test_one_number_is_one_class(written, known, expected, caplog):
    rows = [f"x/{name}.png,{label}" for name, label in zip("abc", written.split(), strict=True)]
    found = read("\n".join(["path,label", *rows]), Reading(known_classes=frozenset(known.split())))
    assert list(found.values()) == expected.split()
    assert ("the same numbers" in caplog.text) == (written != expected)
