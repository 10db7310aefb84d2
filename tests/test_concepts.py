"""Concept images from a folder, and from a real diffusers pipeline with tiny random parts."""

import io
import json
import shutil
import string

import numpy as np
import pytest
import torch
from PIL import Image

from cdro.concepts.collect import collect_concepts
from cdro.concepts.diffusion import ImageGenerator
from cdro.config.resolve import resolve
from cdro.core.errors import CdroError
from photos import make_concepts


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    from diffusers import (
        AutoencoderKL,
        DDIMScheduler,
        StableDiffusionPipeline,
        UNet2DConditionModel,
    )
    from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

    torch.manual_seed(0)
    letters = [*string.ascii_lowercase, *(f"{c}</w>" for c in string.ascii_lowercase)]
    vocabulary = {
        token: n for n, token in enumerate(["<|startoftext|>", "<|endoftext|>", *letters])
    }
    small = {"block_out_channels": (8,), "norm_num_groups": 4, "layers_per_block": 1}
    blocks = {
        "down_block_types": ["CrossAttnDownBlock2D"],
        "up_block_types": ["CrossAttnUpBlock2D"],
    }
    text = {
        "hidden_size": 8,
        "intermediate_size": 8,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    StableDiffusionPipeline(
        vae=AutoencoderKL(**small),
        text_encoder=CLIPTextModel(
            CLIPTextConfig(vocab_size=60, bos_token_id=0, eos_token_id=1, **text)
        ),
        tokenizer=CLIPTokenizer(vocab=vocabulary, merges=[], model_max_length=40),
        unet=UNet2DConditionModel(cross_attention_dim=8, attention_head_dim=2, **small, **blocks),
        scheduler=DDIMScheduler(steps_offset=1, clip_sample=False),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    ).save_pretrained(folder := tmp_path_factory.mktemp("tiny"))
    return folder


@pytest.fixture
def settings(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("CDRO_CACHE", str(tmp_path / "cache"))
    concepts = {"generator": str(tiny), "size": 16, "steps": 2, "guidance": 2, "count": 6}
    return resolve({"dataset": "waterbirds", "concepts": concepts}).concepts


def pixels(generator, count):
    return {
        (image.origin["prompt"], image.origin["seed"]): np.asarray(
            Image.open(io.BytesIO(image.file)), int
        )
        for image in generator.images(count)
    }


def test_each_value_takes_its_prompts_in_turn(settings, tmp_path):
    collect_concepts(settings, dataset=None).save(tmp_path / "out")
    images = json.loads((tmp_path / "out/manifest.json").read_text())["images"]
    water = [image["prompt"] for image in images if image["value"] == "water"]
    assert water == ["A photo of ocean", "A photo of lake"] * 3
    assert len({image["sha256"] for image in images}) == 12
    assert Image.open(tmp_path / "out/sheet.png").size == (960, 240)


def test_an_image_depends_on_neither_the_batch_size_nor_the_count(settings, tmp_path):
    few = pixels(ImageGenerator(settings), 3)
    shutil.rmtree(tmp_path / "cache")
    batched = ImageGenerator(settings)
    batched._batch_size = lambda: 4
    many = pixels(batched, 5)
    assert max(abs(image - many[key]).mean() for key, image in few.items()) < 1
    assert min(abs(a - b).mean() for a in few.values() for b in few.values() if a is not b) > 3


def test_an_interrupted_run_keeps_the_images_that_it_finished(settings):
    def generator(calls, limit):
        made = ImageGenerator(settings)
        run = made._run
        made._batch_size = lambda: 1
        made._run = lambda prompts: calls.append(1 / (limit - len(calls))) or run(prompts)
        return made

    with pytest.raises(ZeroDivisionError):
        pixels(generator([], 4), 3)
    assert len(pixels(generator(calls := [], 99), 3)) == 6
    assert len(calls) == 2


@pytest.mark.parametrize("bad", [0, np.nan])
def test_black_and_broken_images_are_replaced_or_refused(settings, bad):
    generator = ImageGenerator(settings)
    generator._run = lambda prompts: np.full((len(prompts), 16, 16, 3), bad)
    with pytest.raises(CdroError, match="black or broken"):
        pixels(generator, 3)
    generator._run = lambda prompts: [
        np.full((16, 16, 3), 0.5 if seed % 7 else bad) for seed in prompts
    ]
    images = pixels(generator, 20)
    assert [image.min() for image in images.values()] == [128] * 40


def test_a_generator_that_cannot_load_names_itself_and_the_way_out(settings, tmp_path):
    gone = settings.model_copy(update={"generator": str(tmp_path / "gone")})
    with pytest.raises(CdroError, match=r"(?s)could not load .*gone.*concepts\.folder"):
        pixels(ImageGenerator(gone), 1)


@pytest.fixture
def from_folder(tmp_path):
    make_concepts(tmp_path / "photos")
    settings = resolve({"dataset": "waterbirds", "concepts": {"folder": str(tmp_path / "photos")}})
    return lambda: collect_concepts(settings.concepts, dataset=None)


def test_two_values_with_the_same_photographs_are_refused(from_folder, tmp_path):
    assert list(from_folder().by_attribute()["backdrop"]) == ["lawn", "studio"]
    shutil.copytree(tmp_path / "photos/backdrop/lawn", tmp_path / "photos/backdrop/grass")
    with pytest.raises(CdroError, match="cannot be told apart"):
        from_folder()


def test_a_named_folder_that_is_empty_never_falls_back_to_prompts(from_folder, tmp_path):
    shutil.rmtree(tmp_path / "photos/backdrop")
    with pytest.raises(CdroError, match="has no images"):
        from_folder()
