"""Pretrained backbones against their own libraries. These download two small models."""

import os
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import joblib
import numpy as np
import pytest
import timm
import torch
import transformers
from PIL import Image
from transformers import AutoImageProcessor, AutoModel

import cdro
from cdro.core.errors import CdroError
from cdro.core.moments import unit
from cdro.data.images import to_square
from cdro.encoders import body
from cdro.encoders.backbone import Backbone, lenet
from cdro.encoders.body import Body
from cdro.encoders.compute import choose_device, fast_integers, has_fast_bfloat16
from cdro.encoders.encoder import Encoder
from cdro.encoders.fetch import fetch_backbone
from cdro.encoders.graph import graph_of
from cdro.encoders.openvino_library import CORE, openvino
from cdro.encoders.pixels import of_input
from cdro.encoders.quantise import quantise
from cdro.encoders.settings import ComputeSettings, ModelSettings
from cdro.encoders.timm_layers import TimmLayers
from cdro.encoders.transformers_layers import TransformersLayers
from cdro.encoders.tuning import tuned_process
from cdro.runtime.parallel import over_files
from cdro.training.heads import Head
from cdro.training.model import Model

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


@pytest.mark.usefixtures("no_graph")
@torch.no_grad()
def test_dinov2_gives_what_transformers_does():
    name = "facebook/dinov2-small"
    output = AutoModel.from_pretrained(name)(
        **AutoImageProcessor.from_pretrained(name)(IMAGE, return_tensors="pt")
    )
    features = ours(backbone=name)
    assert_alike(features["penultimate"], output.pooler_output)
    assert_alike(features["block12"], output.last_hidden_state[:, 1:].mean(1))


@pytest.mark.usefixtures("no_graph")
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


def turned(encoder, count):
    return np.stack([to_square(IMAGE.rotate(9 * n), encoder.geometry) for n in range(count)])


def by_torch(backbone):
    return Encoder(
        replace(backbone, graph=None), ComputeSettings(device="cpu", precision="float32")
    )


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("timm/resnet18.a1_in1k", 48),
        pytest.param("facebook/dinov2-small", 168, marks=pytest.mark.slow),
    ],
)
def test_the_graph_gives_what_torch_does_even_after_every_weight_has_changed(name, size):
    start = fetch_backbone(ModelSettings(backbone=name, size=size, whole=True, frozen=False))
    rng = np.random.default_rng(0)
    weights = {
        key: np.array(array * rng.uniform(0.9, 1.1, array.shape), array.dtype)
        for key, array in start.weights.items()
    }
    for backbone in (start, replace(start, weights=weights)):
        encoder = Encoder(backbone, ComputeSettings(device="cpu", precision="float32"))
        found, expected = encoder(images := turned(encoder, 3)), by_torch(backbone)(images)
        assert encoder.by_graph
        assert list(found) == list(expected)
        for depth, features in found.items():
            np.testing.assert_allclose(features, expected[depth], rtol=1e-4, atol=1e-4)


def test_an_images_features_are_the_same_alone_and_anywhere_in_any_batch():
    backbone = fetch_backbone(ModelSettings(backbone="facebook/dinov2-small", size=168))
    encoder = Encoder(backbone, ComputeSettings(device="cpu"))
    together = encoder(images := turned(encoder, 7))
    for rows in ([5], [6, 0], [3, 2, 1, 0, 4]):
        for depth, features in encoder(images[rows]).items():
            np.testing.assert_array_equal(features, together[depth][rows])
    last = Encoder(backbone, ComputeSettings(device="cpu"), every_depth=False)(images)
    np.testing.assert_array_equal(last.pop("penultimate"), together["penultimate"])
    assert not last
    exact = by_torch(backbone)(images)["penultimate"]
    assert (unit(exact) * unit(together["penultimate"])).sum(axis=1).min() > 0.97
    assert encoder.precision == (fast_integers() or "float32")


@pytest.mark.skipif(not fast_integers(), reason="needs a processor with 8-bit products")
def test_8_bit_products_of_the_largest_numbers_do_not_overflow():
    rng, ops = np.random.default_rng(0), openvino.opset13
    tokens, matrix = (rng.choice(np.float32([-3, 3]), size) for size in ((2, 9, 64), (64, 32)))
    tokens[0], matrix[:, 0] = 3, 3
    given = ops.parameter(tokens.shape, np.float32)
    model = openvino.Model([ops.result(ops.matmul(given, matrix, False, False))], [given])
    quantise(model, narrow=True)
    compiled = CORE.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    kernels = (op.get_rt_info() for op in compiled.get_runtime_model().get_ops())
    assert {"i8", "u8"} & {kernel["runtimePrecision"].astype(str) for kernel in kernels}
    np.testing.assert_allclose(compiled(tokens)[0], tokens @ matrix, atol=0.01)


@pytest.mark.skipif(not fast_integers(), reason="needs a processor with 8-bit products")
@pytest.mark.slow
def test_int8_is_kept_for_frozen_transformers_whose_features_survive_it(tmp_path):
    torch.manual_seed(0)
    model = transformers.ViTModel(transformers.ViTConfig(**TINY | {"intermediate_size": 512}))

    def precision(asked="auto", **settings):
        name = saved(tmp_path, model, transformers.ViTImageProcessor())
        backbone = fetch_backbone(ModelSettings(backbone=name, **settings))
        return Encoder(backbone, ComputeSettings(device="cpu", precision=asked)).precision

    assert precision() == fast_integers()
    assert precision("bfloat16") == "bfloat16"
    assert precision(frozen=False) == (
        usual := "bfloat16" if has_fast_bfloat16("cpu") else "float32"
    )
    # The same function, but with one feature so large that it leaves no bits for the others.
    named = dict(model.named_parameters())
    (gain,) = (weight for name, weight in named.items() if name.endswith("layernorm_after.weight"))
    (reader,) = (
        w for n, w in named.items() if n.endswith(("intermediate.dense.weight", "fc1.weight"))
    )
    gain.data[0] *= 1000
    reader.data[:, 0] /= 1000
    assert precision() == usual


def test_a_model_is_not_run_in_integers_that_it_failed_in(tmp_path, monkeypatch):
    model = transformers.ViTModel(transformers.ViTConfig(**TINY | {"intermediate_size": 512}))
    settings = ModelSettings(backbone=saved(tmp_path, model, transformers.ViTImageProcessor()))
    monkeypatch.setattr("cdro.encoders.fetch.fast_integers", lambda: "int8")

    def runner(backbone, depths, kind, batch):
        """Exact in 8 bits on any processor, and wrong in 7."""

        def run(images):
            exact = body.for_inference(backbone, depths)(torch.from_numpy(images))
            sign = -1 if kind == "int7" else 1
            return {n: sign * own.detach().numpy() for n, own in enumerate(exact)}

        return SimpleNamespace(compiled=lambda _: run)

    monkeypatch.setattr("cdro.encoders.openvino_runner.OpenVinoRunner", runner)
    backbone = fetch_backbone(settings)
    for kind in ("int8", "int7"):
        monkeypatch.setattr("cdro.encoders.encoder.fast_integers", lambda kind=kind: kind)
        found = Encoder(backbone, ComputeSettings(device="cpu")).precision
        assert (found == kind) == (kind == "int8")


def test_the_quick_gelu_is_close_to_the_exact_one_everywhere():
    numbers, ops = np.float32([*np.linspace(-9, 9, 1001), -500, 500]), openvino.opset13
    given = ops.parameter(numbers.shape, np.float32)
    model = openvino.Model([ops.result(ops.gelu(given, "erf"))], [given])
    quantise(model, narrow=True)
    assert "Gelu" not in {op.get_type_name() for op in model.get_ops()}
    found = CORE.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(numbers)[0]
    np.testing.assert_allclose(found, torch.nn.functional.gelu(torch.tensor(numbers)), atol=0.002)


@pytest.fixture
def stored(tmp_path):
    backbone = fetch_backbone(ModelSettings(backbone="timm/resnet18.a1_in1k", size=48))
    head = Head(np.random.default_rng(0).normal(0, 0.1, (2, 512)), np.zeros(2))
    Model(["a", "b"], backbone, head, "float32").save(tmp_path / "model")
    IMAGE.save(tmp_path / "image.png")
    return tmp_path / "model"


def test_predicting_needs_no_torch_and_no_cache_and_reports_to_nobody(stored):
    script = """
import sys, cdro
print(cdro.load("model", "cpu").predict_proba("image.png")[0, 0])
print(*[name for name in sys.modules if name.startswith(("torch", "timm", "openvino_telemetry"))])
"""
    unusable = {"CDRO_CACHE": str(stored.parent / "image.png")}
    options = {"cwd": stored.parent, "env": os.environ | unusable, "text": True}
    (printed,) = subprocess.check_output([sys.executable, "-c", script], **options).split()
    assert float(printed) == pytest.approx(cdro.load(stored, "cpu").predict_proba(IMAGE)[0, 0])


def test_a_classifier_that_has_predicted_can_be_sent_to_another_process(stored):
    expected = (model := cdro.load(stored, "cpu")).predict_proba(IMAGE)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(IMAGE), expected)


@pytest.mark.slow
def test_several_processes_decode_as_one_does_and_name_a_bad_file(stored, monkeypatch):
    files, model = (
        [stored.parent / f"{number}.png" for number in range(40)],
        cdro.load(stored, "cpu"),
    )
    for number, file in enumerate(files):
        IMAGE.rotate(9 * number).save(file, compress_level=1)
    expected = model.predict_proba(files)
    monkeypatch.setattr("cdro.runtime.parallel.THREADS", 8)
    monkeypatch.setattr("cdro.runtime.parallel.MANY_FOR_MANY_CORES", 1)
    np.testing.assert_array_equal(model.predict_proba(files), expected)
    assert os.getpid() not in next(over_files(lambda _: os.getpid(), files, files))
    assert joblib.Parallel(2)(joblib.delayed(abs)(n) for n in (-1, 2)) == [1, 2]
    monkeypatch.chdir(stored.parent)
    files[7].write_text("no")
    with pytest.raises(CdroError, match=r"^  7\.png: not an image.*\n1 of 40"):
        model.predict([file.name for file in files])


@pytest.mark.parametrize("fate", ["cut short", "another model's", "deleted", "no OpenVINO"])
@pytest.mark.slow
def test_a_model_predicts_alike_with_no_graph_of_its_own(stored, fate, monkeypatch):
    expected, graph = cdro.load(stored, "cpu").predict_proba(IMAGE), stored / "graph.onnx"
    assert str(Path(cdro.__file__).parent).encode() not in graph.read_bytes()
    if fate == "cut short":
        graph.write_bytes(graph.read_bytes()[:999])
    elif fate == "another model's":
        other = ModelSettings(backbone="timm/resnet18.a1_in1k", size=48, mean=0.1)
        graph.write_bytes(fetch_backbone(other).graph.tobytes())
    elif fate == "deleted":
        graph.unlink()
    else:
        monkeypatch.setattr("cdro.encoders.encoder.HAS_OPENVINO", False)
    model = cdro.load(stored, "cpu")
    assert not model.encoder.by_graph
    np.testing.assert_allclose(model.predict_proba(IMAGE), expected, atol=1e-4)


def test_a_model_predicts_after_a_fork_and_with_another_processors_cache(stored):
    script = """
import cdro, multiprocessing
model = cdro.load("model", "cpu")
def predict():
    print(model.predict_proba(["image.png"] * 3)[0, 0], flush=True)
predict()
child = multiprocessing.get_context("fork").Process(target=predict, daemon=True)
child.start()
child.join(60)
"""
    printed = []
    for limit in ("ALL", "AVX2"):
        changed = {"ONEDNN_MAX_CPU_ISA": limit, "OMP_NUM_THREADS": "2"}
        options = {"cwd": stored.parent, "env": os.environ | changed}
        printed += subprocess.check_output([sys.executable, "-c", script], **options).split()
    assert list(map(float, printed)) == pytest.approx([float(printed[0])] * 4, abs=1e-4)


def test_overlapping_jobs_leave_torchs_settings_as_they_were():
    first, second = tuned_process(), tuned_process()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert torch.backends.cudnn.deterministic
    second.__exit__(None, None, None)
    assert not torch.backends.cudnn.deterministic


def test_the_features_of_the_input_are_its_mean_and_its_blocks_fourier_transforms():
    images = np.random.default_rng(0).integers(256, size=(2, 20, 20, 3), dtype=np.uint8)
    found, grey = of_input(images), images.sum(axis=3)
    blocks = [grey[:, y : y + 8, x : x + 8] for y in (0, 8) for x in (0, 8)]
    expected = np.mean([np.sqrt(abs(np.fft.rfft2(block))) for block in blocks], axis=0)
    np.testing.assert_allclose(found["spectrum"], expected.reshape(2, -1), rtol=1e-4)
    np.testing.assert_allclose(found["input"], images.mean(axis=(1, 2)), rtol=1e-6)


def saved(folder, model, processor):
    model.save_pretrained(folder / "model")
    processor.save_pretrained(folder / "model")
    return str(folder / "model")


@pytest.mark.usefixtures("no_graph")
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


@pytest.mark.usefixtures("no_graph")
@pytest.mark.parametrize("kind", ["CLIP", "Siglip"])
@torch.no_grad()
def test_clip_and_siglip_take_another_size_as_transformers_does(tmp_path, kind):
    config = getattr(transformers, f"{kind}VisionConfig")(**TINY, image_size=32, patch_size=8)
    model = AutoModel.from_config(config).eval()
    for part in (model, transformers.SiglipImageProcessor(size={"height": 32, "width": 32})):
        part.save_pretrained(tmp_path)
    encoder = encoder_of(backbone=str(tmp_path), size=24)
    pixels = to_square(IMAGE, encoder.geometry)[None]
    scaled = torch.tensor(pixels).permute(0, 3, 1, 2) / 127.5 - 1
    theirs = model(pixel_values=scaled, interpolate_pos_encoding=True).pooler_output
    assert encoder(pixels)["penultimate"] == pytest.approx(theirs.numpy(), abs=1e-4)


@pytest.mark.usefixtures("no_graph")
@torch.no_grad()
def test_a_vision_transformer_of_timms_takes_another_size(tmp_path):
    name, file = "vit_tiny_patch16_224", tmp_path / "mine.pth"
    torch.save(timm.create_model(name).state_dict(), file)
    overlay = {"file": str(file), "custom_load": False}
    options = {"pretrained_cfg_overlay": overlay, "num_classes": 0, "img_size": 96}
    theirs = timm.create_model(name, pretrained=True, **options).eval()
    encoder = encoder_of(backbone=name, weights=file, size=96)
    pixels = to_square(IMAGE, encoder.geometry)[None]
    assert_alike(
        encoder(pixels)["penultimate"], theirs(torch.tensor(pixels).permute(0, 3, 1, 2) / 127.5 - 1)
    )


def test_a_batch_that_does_not_fit_is_halved_and_gives_the_same_features():
    encoder = by_torch(fetch_backbone(ModelSettings(backbone="timm/resnet18.a1_in1k", size=48)))
    images = turned(encoder, 9)
    expected, network, room = encoder(images)["penultimate"], encoder.torch.network, [5]

    def small_gpu(batch):
        if len(batch) > room[0]:
            raise torch.OutOfMemoryError
        return network(batch)

    encoder.torch.network = small_gpu
    np.testing.assert_allclose(encoder(images)["penultimate"], expected, atol=1e-4)
    room[0] = 0
    with pytest.raises(CdroError, match="too little memory for one image"):
        encoder(images)


def test_a_gpu_that_torch_cannot_run_on_is_passed_over(monkeypatch):
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("meta"))
    monkeypatch.setattr("cdro.encoders.compute.may_have_gpu", lambda: True)
    assert choose_device("auto") == "cpu"


def test_a_stored_description_cannot_name_a_download():
    with pytest.raises(CdroError, match="not one of the architectures"):
        TimmLayers({"name": "local-dir:elsewhere"})
    with pytest.raises(CdroError, match="wraps another network"):
        TransformersLayers({"model_type": "timm_wrapper", "use_pooler": False})
    config = {"model_type": "vit", "use_pooler": False, "attn_implementation": "other", **TINY}
    assert TransformersLayers(config).model.config._attn_implementation == "sdpa"


@pytest.mark.slow
def test_a_graph_that_differs_or_cannot_be_made_is_not_used(monkeypatch):
    backbone = Body(Backbone(lenet(), {})).as_backbone()
    assert graph_of(backbone)
    for layer in (lambda x: x + torch.rand_like(x), torch.linalg.svdvals):
        monkeypatch.setattr(body, "pool", lambda found, layer=layer: layer(found.flatten(1)))
        assert not graph_of(backbone)


@pytest.mark.parametrize("shape", [(128, 12, 12), (70, 7, 9), (3, 1, 2)])
def test_the_layout_is_adaptive_pooling_with_mirrored_cells_and_channels_added(shape):
    maps = torch.randn(2, *shape, generator=torch.Generator().manual_seed(0))
    cells, expected = torch.nn.functional.adaptive_avg_pool2d(maps, 4), torch.zeros(2, 64, 2, 4)
    for channel, column in np.ndindex(shape[0], 4):
        expected[:, channel % 64, min(column, 3 - column)] += cells[:, channel, :, column]
    torch.testing.assert_close(body.layout(maps), expected.flatten(1))
    torch.testing.assert_close(body.layout(maps.flip(3)), body.layout(maps))
