"""Concepts from a text-to-image model.

Each image is kept in the user's cache, under a hash of all that decides it, as soon as it is made.
So an interrupted run loses nothing, and asking for more images makes only the new ones.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock
from PIL import Image

from cdro.concepts.concepts import ConceptImage
from cdro.concepts.settings import ConceptSettings
from cdro.core.arrays import Floats
from cdro.core.errors import CdroError, first_line
from cdro.data.images import png
from cdro.encoders.compute import choose_device, has_fast_bfloat16
from cdro.encoders.tuning import Halving
from cdro.runtime.fingerprint import digest, version_of
from cdro.runtime.parallel import progress
from cdro.storage.cache import cache_folder
from cdro.storage.files import writing

ATTEMPTS = 4  # seeds tried for one image
BYTES_A_PIXEL = 6_000  # of GPU memory, for Stable Diffusion with guidance in 16 bits, with room


@dataclass(frozen=True)
class Request:
    attribute: str
    value: str
    prompt: str
    number: int  # among the images of this prompt

    def seed(self, base: int, attempt: int) -> int:
        key = f"{base} {self.number} {attempt} {self.prompt}"
        return int.from_bytes(hashlib.sha256(key.encode()).digest()[:6])


class ImageGenerator:
    def __init__(self, settings: ConceptSettings) -> None:
        self.settings, self.device = settings, choose_device(settings.device)
        deciding = {"generator", "revision", "steps", "guidance", "size", "fingerprint"}
        versions = [version_of(name) for name in ("diffusers", "torch", "transformers")]
        key = digest(settings.model_dump(include=deciding), versions)
        self.cache = cache_folder() / "generated" / key

    def images(self, count: int) -> Iterator[ConceptImage]:
        """`count` images of each value, taking its prompts in turn."""
        requests = [
            Request(attribute, value, prompts[number % len(prompts)], number // len(prompts))
            for attribute, values in self.settings.prompts.items()
            for value, prompts in values.items()
            for number in range(count)
        ]
        seeds: dict[Request, int] = {}
        self.cache.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.cache / "lock")  # parallel runs would make the same images twice
        with lock, progress(f"Generating ({self.device})", len(requests)) as self.bar:
            for attempt in range(ATTEMPTS):
                tried = {r: r.seed(self.settings.seed, attempt) for r in requests if r not in seeds}
                self._make({seed: request.prompt for request, seed in tried.items()})
                seeds |= {r: seed for r, seed in tried.items() if self._path(seed).exists()}
                if not seeds:
                    break
        if failed := [request for request in requests if request not in seeds]:
            cause = f"The generator keeps giving black or broken images for {failed[0].prompt!r}."
            advice = "Its safety checker may object: reword the prompt."
            raise CdroError(cause, advice)
        for request in requests:
            content = self._path(seeds[request]).read_bytes()
            origin = {"prompt": request.prompt, "seed": seeds[request]}
            yield ConceptImage(request.attribute, request.value, content, ".png", origin)

    def _path(self, seed: int) -> Path:
        return self.cache / f"{seed}.png"

    def _make(self, prompts: dict[int, str]) -> None:
        """Fill the cache with an image for each seed, but for those that come out unusable."""
        seeds = [seed for seed in prompts if not self._path(seed).exists()]
        self.bar.update(len(prompts) - len(seeds))

        def make(part: slice) -> None:
            batch = {seed: prompts[seed] for seed in seeds[part] if not self._path(seed).exists()}
            for seed, image in zip(batch, self._run(batch) if batch else (), strict=True):
                if np.isfinite(image).all() and image.max() > 0:
                    with writing(self._path(seed)) as file:
                        file.write(png(Image.fromarray((image * 255).round().astype(np.uint8))))
                    self.bar.update()

        Halving(self._batch_size() if seeds else 1)(make, len(seeds))

    def _run(self, prompts: dict[int, str]) -> Floats:
        settings = self.settings
        # Noise is drawn on the CPU, so that a seed means the same on every device.
        noise = [torch.Generator().manual_seed(seed) for seed in prompts]
        options = {"num_inference_steps": settings.steps, "guidance_scale": settings.guidance}
        options |= {"height": settings.size, "width": settings.size}
        return self.pipeline(
            [*prompts.values()], generator=noise, output_type="np", **options
        ).images

    def _batch_size(self) -> int:
        if self.pipeline.device.type != "cuda":
            return 1
        free, _ = torch.cuda.mem_get_info(self.device)
        return int(np.clip(free // (BYTES_A_PIXEL * self.settings.size**2), 1, 32))

    @cached_property
    def pipeline(self) -> Any:
        from diffusers import AutoPipelineForText2Image

        # Never float16, which models that were trained in bfloat16 overflow.
        dtype = torch.bfloat16 if has_fast_bfloat16(self.device) else torch.float32
        options = {"revision": self.settings.revision, "dtype": dtype, "use_safetensors": True}
        load = partial(
            AutoPipelineForText2Image.from_pretrained, self.settings.generator, **options
        )
        try:
            try:
                pipeline = load(variant="fp16")  # half the download
            except ValueError:  # it has none
                pipeline = load()
        except (OSError, ValueError) as error:
            cause = f"concepts.generator: could not load {self.settings.generator}."
            advice = "Check the id and network, try `hf auth login`, or use concepts.folder."
            raise CdroError(f"{cause} {first_line(error)}", advice) from error
        pipeline.set_progress_bar_config(disable=True)
        return pipeline.to(self.device)
