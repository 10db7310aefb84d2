"""Augmentation of whole batches on the device."""

from functools import cache

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

from cdro.core.arrays import Ints


def augment(pixels: Tensor, kind: str, count: int, share: Ints) -> Tensor:
    """`affine` shifts, scales, shears and turns. `mirror` shifts, scales and flips.

    `pixels` is `share` of a batch of `count`, which is warped alike however many processes split it.
    """
    if kind == "none":
        return pixels
    noise = torch.rand(count, 2, 3, device=pixels.device) * 2 - 1
    noise = noise if len(share) == count else noise[share]
    identity = torch.eye(2, 3, device=pixels.device)
    if kind == "affine":
        noise[:, :, 2] *= 0.75
        warp = identity + 0.28 * noise
    else:
        warp = identity * (0.9 + 0.1 * noise[:, :1, :1])
        warp[:, 0, 0] *= noise[:, 0, 1].sign()
        warp[:, :, 2] = 0.1 * noise[:, :, 2]
    size = pixels.shape[-1]
    grid = (warp.flatten(0, 1) @ _positions(size, pixels.device)).view(len(warp), 2, size, size)
    grid = grid.permute(0, 2, 3, 1)
    moved = grid_sample(pixels, grid, padding_mode="border", align_corners=False)
    return moved.contiguous(memory_format=torch.channels_last)


def recoloured(images: Tensor, matrices: Tensor) -> Tensor:
    """Stored images, with every pixel of each multiplied by its (3, 3) matrix."""
    mixed = images.flatten(1, 2).float() @ matrices
    return mixed.round_().clamp_(0, 255).byte().view(images.shape)


@cache
def _positions(size: int, device: torch.device) -> Tensor:
    """(x, y, 1) of each pixel. One product with it is several times faster than `affine_grid`."""
    grid = affine_grid(torch.eye(2, 3)[None], [1, 1, size, size], align_corners=False)
    return torch.cat([grid.view(-1, 2).T, torch.ones(1, size * size)]).to(device)
