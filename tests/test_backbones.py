"""Pretrained backbones against their own libraries. These download two small models."""

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel

from cdro.data.images import fit
from cdro.errors import CdroError
from cdro.models.embedding import Embedder
from cdro.models.fetch import fetch_backbone
from cdro.settings.schema import ComputeSettings, ModelSettings
from cdro.storage import save_arrays

NOISE = np.random.default_rng(0).integers(256, size=(12, 17, 3), dtype=np.uint8)
IMAGE = Image.fromarray(NOISE).resize((432, 300), Image.Resampling.BICUBIC)


def ours(tmp_path, **settings):
    backbone, weights = fetch_backbone(ModelSettings(frozen=True, **settings))
    save_arrays(tmp_path / "weights", weights)
    embedder = Embedder(backbone, tmp_path / "weights", ComputeSettings(precision="float32"))
    return embedder(fit(IMAGE, backbone.geometry)[None])


def assert_alike(found, expected):
    assert np.linalg.norm(found - expected.numpy()) < 0.01 * np.linalg.norm(found)


@torch.no_grad()
def test_dinov2_gives_what_transformers_does(tmp_path):
    name = "facebook/dinov2-small"
    output = AutoModel.from_pretrained(name)(
        **AutoImageProcessor.from_pretrained(name)(IMAGE, return_tensors="pt")
    )
    features = ours(tmp_path, backbone=name)
    assert_alike(features["penultimate"], output.pooler_output)
    assert_alike(features["block12"], output.last_hidden_state[:, 1:].mean(1))


@torch.no_grad()
def test_a_resnet_gives_what_timm_does_from_the_hub_or_a_file(tmp_path):
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    pixels = timm.data.create_transform(**timm.data.resolve_model_data_config(model))(IMAGE)[None]

    def theirs():
        return model.forward_head(model.forward_features(pixels), pre_logits=True)

    assert_alike(ours(tmp_path, backbone="timm/resnet18.a1_in1k")["penultimate"], theirs())
    model.conv1.weight *= 0.5
    torch.save(model.state_dict(), tmp_path / "mine.pth")
    local = ours(tmp_path, backbone="timm/resnet18.a1_in1k", weights=tmp_path / "mine.pth")
    assert_alike(local["penultimate"], theirs())


def test_a_weights_file_that_holds_code_is_not_run(tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"weight": Payload()}, tmp_path / "mine.pth")
    with pytest.raises(CdroError, match=r"could not load resnet18 with .*mine\.pth"):
        ours(tmp_path, backbone="resnet18", weights=tmp_path / "mine.pth")
    assert not (tmp_path / "ran").exists()
