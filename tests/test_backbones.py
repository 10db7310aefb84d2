"""Pretrained backbones against their own libraries. These download two small models."""

import numpy as np
import pytest
import timm
import torch
import transformers
from PIL import Image
from transformers import AutoImageProcessor, AutoModel

from cdro.core.errors import CdroError
from cdro.data.images import to_square
from cdro.encoders.compute import choose_device
from cdro.encoders.encoder import Encoder
from cdro.encoders.fetch import fetch_backbone
from cdro.encoders.graph import faithful_runner
from cdro.encoders.settings import ComputeSettings, ModelSettings
from cdro.encoders.timm_layers import TimmLayers
from cdro.encoders.transformers_layers import TransformersLayers

TINY = {
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 16,
}
NOISE = np.random.default_rng(0).integers(256, size=(12, 17, 3), dtype=np.uint8)
IMAGE = Image.fromarray(NOISE).resize((432, 300), Image.Resampling.BICUBIC)


def encoder_of(**settings):
    backbone = fetch_backbone(ModelSettings(frozen=True, **settings))
    return Encoder(backbone, ComputeSettings(device="cpu", precision="float32"))


def ours(**settings):
    encoder = encoder_of(**settings)
    return encoder(to_square(IMAGE, encoder.geometry)[None])


def assert_alike(found, expected):
    assert np.linalg.norm(found - expected.numpy()) < 0.01 * np.linalg.norm(found)


@torch.no_grad()
def test_dinov2_gives_what_transformers_does():
    name = "facebook/dinov2-small"
    output = AutoModel.from_pretrained(name)(
        **AutoImageProcessor.from_pretrained(name)(IMAGE, return_tensors="pt")
    )
    features = ours(backbone=name)
    assert_alike(features["penultimate"], output.pooler_output)
    assert_alike(features["block12"], output.last_hidden_state[:, 1:].mean(1))


@torch.no_grad()
def test_a_resnet_gives_what_timm_does_from_the_hub_or_a_file(tmp_path):
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    pixels = timm.data.create_transform(**timm.data.resolve_model_data_config(model))(IMAGE)[None]

    def theirs():
        return model.forward_head(model.forward_features(pixels), pre_logits=True)

    assert_alike(ours(backbone="timm/resnet18.a1_in1k")["penultimate"], theirs())
    model.conv1.weight *= 0.5
    torch.save(model.state_dict(), tmp_path / "mine.pth")
    local = ours(backbone="timm/resnet18.a1_in1k", weights=tmp_path / "mine.pth")
    assert_alike(local["penultimate"], theirs())


def test_a_weights_file_that_holds_code_is_not_run(tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"weight": Payload()}, tmp_path / "mine.pth")
    with pytest.raises(CdroError, match=r"could not load resnet18 with .*mine\.pth"):
        ours(backbone="resnet18", weights=tmp_path / "mine.pth")
    assert not (tmp_path / "ran").exists()


def test_onnxruntime_takes_a_long_job_and_gives_what_torch_does():
    encoder = encoder_of(backbone="timm/resnet18.a1_in1k", size=64)
    images = np.stack([to_square(IMAGE.rotate(turn), encoder.geometry) for turn in (0, 90, 180)])
    encoder.expect(100)
    assert encoder.graph is None
    expected = encoder(images)
    encoder.expect(100_000)
    encoder.network = None
    for depth, features in encoder(images).items():
        np.testing.assert_allclose(features, expected[depth], rtol=1e-4, atol=1e-4)


def saved(folder, model, processor):
    model.save_pretrained(folder / "model")
    processor.save_pretrained(folder / "model")
    return str(folder / "model")


@torch.no_grad()
@pytest.mark.parametrize("normalise", [True, False])
def test_a_trained_pooler_and_the_processors_own_scale_are_used(tmp_path, normalise):
    config = transformers.ConvNextConfig(num_stages=2, hidden_sizes=[8, 16], depths=[1, 1])
    torch.manual_seed(0)
    model = transformers.ConvNextModel(config).eval()
    processor = transformers.ConvNextImageProcessor(
        size={"shortest_edge": 224}, do_normalize=normalise
    )
    features = ours(backbone=saved(tmp_path, model, processor))
    expected = model(**processor(IMAGE, return_tensors="pt")).pooler_output
    np.testing.assert_allclose(features["penultimate"], expected, atol=0.05)


def test_preprocessing_that_we_cannot_reproduce_is_refused(tmp_path):
    transformers.LevitImageProcessor().save_pretrained(tmp_path)
    with pytest.raises(CdroError, match="prepares its images in a way"):
        ours(backbone=str(tmp_path))


def test_a_masked_autoencoder_sees_the_whole_image(tmp_path):
    model = transformers.ViTMAEModel(transformers.ViTMAEConfig(**TINY))
    encoder = encoder_of(backbone=saved(tmp_path, model, transformers.ViTImageProcessor()))
    first, second = encoder(np.stack([to_square(IMAGE, encoder.geometry)] * 2))["penultimate"]
    np.testing.assert_allclose(first, second, atol=1e-4)


def test_a_checkpoint_that_lacks_weights_is_refused(tmp_path):
    folder = saved(
        tmp_path,
        transformers.ViTModel(transformers.ViTConfig(**TINY)),
        transformers.ViTImageProcessor(),
    )
    transformers.ViTConfig(**TINY | {"num_hidden_layers": 2}).save_pretrained(folder)
    with pytest.raises(CdroError, match=r"lacks .*\.1\..* which would be random"):
        ours(backbone=folder)


@torch.no_grad()
def test_a_vision_transformer_of_timms_takes_another_size(tmp_path):
    name, file = "vit_tiny_patch16_224", tmp_path / "mine.pth"
    torch.save(timm.create_model(name).state_dict(), file)
    options = {"pretrained_cfg_overlay": {"file": str(file)}, "num_classes": 0, "img_size": 96}
    theirs = timm.create_model(name, pretrained=True, **options).eval()
    encoder = encoder_of(backbone=name, weights=file, size=96)
    pixels = to_square(IMAGE, encoder.geometry)[None]
    assert_alike(
        encoder(pixels)["penultimate"], theirs(torch.tensor(pixels).permute(0, 3, 1, 2) / 127.5 - 1)
    )


def test_a_batch_that_does_not_fit_is_halved_and_gives_the_same_features():
    encoder = encoder_of(backbone="timm/resnet18.a1_in1k", size=64)
    images = np.stack([to_square(IMAGE.rotate(turn), encoder.geometry) for turn in range(9)])
    expected, network, room = encoder(images)["penultimate"], encoder.network, [5]

    def small_gpu(batch):
        if len(batch) > room[0]:
            raise torch.OutOfMemoryError
        return network(batch)

    encoder.network = small_gpu
    np.testing.assert_allclose(encoder(images)["penultimate"], expected, atol=1e-4)
    room[0] = 0
    with pytest.raises(CdroError, match="too little memory for one image"):
        encoder(images)


def test_a_gpu_that_torch_cannot_run_on_is_passed_over(monkeypatch):
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("meta"))
    assert choose_device("auto") == torch.device("cpu")


def test_a_stored_description_cannot_name_a_download():
    with pytest.raises(CdroError, match="not one of the architectures"):
        TimmLayers({"name": "local-dir:elsewhere"})
    with pytest.raises(CdroError, match="wraps another network"):
        TransformersLayers({"model_type": "timm_wrapper", "use_pooler": False})
    config = {"model_type": "vit", "use_pooler": False, "attn_implementation": "other", **TINY}
    assert TransformersLayers(config).model.config._attn_implementation == "sdpa"


@pytest.mark.parametrize("layer", [lambda x: x + torch.rand_like(x), torch.linalg.svdvals])
def test_a_graph_that_differs_or_cannot_be_made_is_not_used(layer):
    class Network(torch.nn.Module):
        def forward(self, images):
            return [layer(images)]

    assert faithful_runner(Network().eval(), torch.ones(2, 3), ["out"]) is None
