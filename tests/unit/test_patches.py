"""The tokens of patches, against transformers' own."""

import numpy as np
import pytest
import torch

from cilkit.errors import InputError
from cilkit.features.choosing import for_vectors, new_extractor
from cilkit.features.engine import open_session
from cilkit.features.patches import PatchReader, patch_size
from cilkit.settings.run_options import RunOptions
from cilkit.settings.schemas import Network

pytestmark = pytest.mark.usefixtures("tiny_aliases")


@pytest.mark.parametrize("alias", ["best", "fast"])
def test_patches_are_transformers_own_at_any_size_and_in_any_model(alias):
    quick = new_extractor(Network(backbone=alias), RunOptions(device="cpu"))
    exact = new_extractor(Network(backbone=alias), RunOptions(device="cpu", precision="fp32"))
    size = (3 * patch_size(quick), 5 * patch_size(quick))
    frames = np.random.default_rng(0).integers(0, 256, (2, *size, 3), np.uint8)
    reader = PatchReader(quick, [2, 1], size)

    network = exact.backbone.network
    pixels = exact.backbone.standardise(torch.from_numpy(frames).permute(0, 3, 1, 2))
    norm = next(m for name, m in network.named_modules() if name.endswith("layernorm"))
    with torch.no_grad():
        states = network(pixels, interpolate_pos_encoding=True, output_hidden_states=True)
        normed = [norm(states.hidden_states[block][:, -15:]) for block in (2, 1)]
    expected = torch.cat(normed, 2).reshape(2, 3, 5, reader.width).numpy()

    session = open_session(reader.onnx_graph().SerializeToString())
    np.testing.assert_allclose(session.run(None, {"images": frames})[0], expected, atol=1e-3)
    assert np.abs(reader.read(frames) - expected).mean() < 0.05 * expected.std()
    assert np.array_equal(PatchReader(exact, [2, 1], size).read(frames), reader.read(frames))


def test_another_backbone_is_refused():
    with pytest.raises(InputError, match="best or fast"):
        PatchReader(for_vectors(4), [1])
