"""Pillow and an ONNX graph must bring a photo to the network's size as torchvision does."""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper
from PIL import Image

from cilkit.data.preprocessing import Preprocessing
from cilkit.features.graphs.framing import take_whole_photos
from cilkit.networks import resizing


def framed_by_onnx(photo, preprocessing):
    images, same = (helper.make_tensor_value_info(n, TensorProto.UINT8, None) for n in "ab")
    graph = helper.make_graph([helper.make_node("Identity", ["a"], ["b"])], "g", [images], [same])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    take_whole_photos(model, preprocessing)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return session.run(None, {"photos": np.asarray(photo)[None]})[0][0]


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
@pytest.mark.parametrize("fit", ["crop", "pad", "squash"])
@pytest.mark.parametrize("shape", [(20, 55), (47, 18), (9, 10), (91, 60)])
def test_every_way_gives_the_same_pixels(interpolation, fit, shape):
    noise = np.random.default_rng(0).integers(40, 215, size=(*shape, 3), dtype=np.uint8)
    photo = Image.fromarray(noise)
    preprocessing = Preprocessing((16, 16), (19,), interpolation).with_options(fit)
    expected = resizing.read(preprocessing, photo).permute(1, 2, 0).numpy().astype(int)
    assert np.abs(preprocessing.frame(photo) - expected).max() <= 2
    assert np.abs(framed_by_onnx(photo, preprocessing) - expected).max() <= 2
