"""A CLIP-like model, whose embeddings of an image and of a text that fits it point the same way."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import safetensors.numpy

from cdro.concepts.settings import ConceptSettings
from cdro.core.arrays import PENULTIMATE, Floats, Ints, chunks
from cdro.core.errors import CdroError, first_line
from cdro.core.moments import unit
from cdro.data.image_sets import Images
from cdro.encoders.compute import Compute
from cdro.encoders.encoder import Encoder
from cdro.encoders.features import gather
from cdro.encoders.fetch import fetch_backbone
from cdro.encoders.settings import ComputeSettings, ModelSettings
from cdro.runtime.fingerprint import code_behind, digest
from cdro.runtime.parallel import progress
from cdro.storage.cache import open_cache

SETTING = "concepts.search_model"
TEXTS, TOKENS = 4, 77  # in a batch, and in a text at most


class ImageTextModel:
    """Both kinds of embedding have unit length, and are cached one by one."""

    def __init__(self, settings: ConceptSettings) -> None:
        self.name, self.fingerprint = settings.search_model, settings.model_fingerprint
        self.settings = ComputeSettings(device=settings.device, precision=settings.precision)
        self.key = digest(self.name, self.fingerprint, code_behind(__file__))
        # That the checkpoint has both halves is checked before its image half is fetched.
        self.projection = self._cached(["projection"], self._projection)[0]
        self.half = ModelSettings(backbone=self.name, fingerprint=self.fingerprint, whole=True)

    def images(self, images: Images, rows: Ints) -> Floats:
        encoder = Encoder(fetch_backbone(self.half, images.levels), self.settings, False)
        pooled = gather(encoder.encode(images, rows))[PENULTIMATE]
        return unit(pooled @ self.projection.T)

    def texts(self, texts: list[str]) -> Floats:
        arithmetic = self._compute.arithmetic
        return unit(np.stack(self._cached([(arithmetic, t) for t in texts], self._embed)))

    def _cached(self, names: list[Any], make: Callable[[Any], Iterable[Floats]]) -> list[Floats]:
        """`make` gives the arrays of the names that the cache lacks."""
        keys = {name: digest(self.key, name) for name in names}
        with open_cache() as cache:
            with cache.transact(retry=True):
                found = {name: cache.get(key) for name, key in keys.items()}
            missing = [name for name in found if found[name] is None or not self.fingerprint]
            for name, array in zip(missing, make(missing) if missing else (), strict=True):
                cache[keys[name]] = found[name] = safetensors.numpy.save({"": array})
        return [safetensors.numpy.load(found[name])[""] for name in names]

    @cached_property
    def _compute(self) -> Compute:
        return Compute.choose(self.settings, fetch_backbone(self.half))

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        from transformers import AutoModel, AutoTokenizer
        from transformers.utils import logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        advice = "Name a model such as google/siglip-base-patch16-224, and check the network."
        try:
            model = AutoModel.from_pretrained(self.name, dtype="float32", trust_remote_code=False)
            if hasattr(model, "get_text_features") and hasattr(model, "vision_model"):
                return model, AutoTokenizer.from_pretrained(self.name, trust_remote_code=False)
        except Exception as error:  # the hub and transformers share no narrower base
            cause = f"{SETTING}: could not load {self.name}. {first_line(error)}"
            raise CdroError(cause, advice) from error
        raise CdroError(f"{SETTING}: {self.name} does not embed both images and texts.", advice)

    def _projection(self, names: list[str]) -> list[Floats]:
        """From the image half's pooled output to the common space. SigLIP has none."""
        model = self._loaded[0]
        if layer := getattr(model, "visual_projection", None):
            return [layer.weight.numpy(force=True)]
        return [np.eye(model.config.vision_config.hidden_size, dtype=np.float32)]

    def _embed(self, names: list[tuple[object, str]]) -> Iterable[Floats]:
        """SigLIP reads its last token, so texts are padded as in its training. Batches are padded
        too, since kernels round differently by shape."""
        import torch

        from cdro.encoders.tuning import autocast, tuned_process

        (model, tokenizer), compute = self._loaded, self._compute
        length = min(model.config.text_config.max_position_embeddings, TOKENS)
        options = {"padding": "max_length", "max_length": length, "truncation": True}
        model.text_model.to(compute.device, getattr(torch, compute.dtype))
        getattr(model, "text_projection", model.text_model).to(compute.device)
        with tuned_process(), progress("Embedding words", len(names)) as bar:
            for part in chunks(len(names), TEXTS):
                texts = [text for _, text in names[part]]
                tokens = tokenizer((texts * TEXTS)[:TEXTS], return_tensors="pt", **options)
                with torch.inference_mode(), autocast(compute):
                    found = model.get_text_features(**tokens.to(compute.device)).pooler_output
                yield from found[: len(texts)].float().numpy(force=True)
                bar.update(len(texts))
