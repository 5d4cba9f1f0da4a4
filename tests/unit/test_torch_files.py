"""Reading what training scripts save, and running none of it."""

import argparse
import collections
import dataclasses
import datetime
import gzip
import pickle
import warnings
from pathlib import Path, PurePosixPath, PureWindowsPath

import numpy as np
import pytest
import torch

from cilkit.errors import InputError
from cilkit.networks.classifiers.weights_files import WeightsFile

FILE = Path("weights.pth")
STATE = {
    "fc.weight": torch.nn.Parameter(torch.arange(6.0).view(3, 2).T),
    "fc.bias": torch.tensor([1.0, 2.0], dtype=torch.bfloat16),
}


@dataclasses.dataclass
class ScriptsSettings:
    classes: tuple = ("cat", "dog")


class RunsCode:
    def __reduce__(self):
        return Path.touch, (Path("code-ran"),)


def save_zip(content, protocol):
    torch.save(content, FILE, pickle_protocol=protocol)


def save_before_zip(content, protocol):
    torch.save(content, FILE, pickle_protocol=protocol, _use_new_zipfile_serialization=False)


def save_as_numpy_1_on_windows(content, protocol):
    save_before_zip(content, 2)  # where a name ends at a line break, so its length may change
    renamed = FILE.read_bytes().replace(b"numpy._core.", b"numpy.core.")
    FILE.write_bytes(renamed.replace(b"PureWindowsPath", b"WindowsPath"))


def save_by_pickle(content, protocol):
    FILE.write_bytes(pickle.dumps(content, protocol))


def refusal():
    with pytest.raises(InputError) as error:
        WeightsFile.read(FILE)
    return str(error.value)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
@pytest.mark.parametrize(
    "save", [save_zip, save_before_zip, save_as_numpy_1_on_windows, save_by_pickle]
)
def test_plain_data_beside_the_weights_is_read(save, protocol):
    arguments = argparse.Namespace(
        mean=np.array([0.25, 0.5], ">f4"), img_size=np.int64(48), model=np.str_("resnet18")
    )
    content = {
        "model": collections.OrderedDict(STATE),
        "args": arguments,
        "names": [np.array(["cat", "ñu"]), np.array(["cat", "ñu"], object)],
        "settings": ScriptsSettings(),
        "unused": [
            *(PureWindowsPath("C:/runs"), PurePosixPath("/runs"), Path("runs")),
            *(np.eye(2), np.zeros(0), np.datetime64("2020"), np.float32, np.random.get_state()),
            *(np.random.default_rng(0), datetime.datetime.now(), torch.__version__, b"", {1}),
            *(collections.defaultdict(list, a=[1]), collections.deque([1]), range(3)),
            *(torch.device("cpu"), torch.float16, torch.nn.CrossEntropyLoss()),
        ],
    }
    save(content, protocol)
    file = WeightsFile.read(FILE)
    torch.testing.assert_close(file.tensors, STATE)
    assert file.arguments == {"mean": [0.25, 0.5], "img_size": 48, "model": "resnet18"}
    assert file.content["names"] == [["cat", "ñu"]] * 2
    assert file.content["settings"] == {"classes": ("cat", "dog")}


@pytest.mark.parametrize("protocol", [2, 4])
@pytest.mark.parametrize("save", [save_zip, save_before_zip, save_by_pickle])
@pytest.mark.parametrize("extra", [RunsCode(), np.array([RunsCode()])], ids=["bare", "in array"])
def test_a_call_is_refused_and_not_made(save, protocol, extra):
    save({"model": STATE, "extra": extra}, protocol)
    assert "needs code to load (it calls" in refusal()
    assert not Path("code-ran").exists()


def test_a_file_that_cannot_be_read_gets_its_own_cause():
    torch.save(torch.nn.Linear(2, 2), FILE)
    assert "whole pickled model" in refusal()
    with warnings.catch_warnings(action="ignore"):
        torch.jit.trace(torch.nn.Linear(2, 2), torch.ones(2)).save(FILE)
    assert "TorchScript" in refusal()

    torch.save(STATE, FILE)
    whole = FILE.read_bytes()
    for content, cause in {
        whole[:-100]: "Copy or download it again",
        gzip.compress(whole): "gzip archive",
        b"version https://git-lfs.github.com/spec/v1\n": "git lfs pull",
    }.items():
        FILE.write_bytes(content)
        assert cause in refusal()
