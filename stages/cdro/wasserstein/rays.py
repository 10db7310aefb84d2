"""The search for each point's worst direction, and for how its loss rises that way."""

from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.linalg import vecdot

from cdro.core.arrays import Floats, Ints
from cdro.core.errors import CdroError
from cdro.wasserstein.ball import Ball
from cdro.wasserstein.batch import Batch

# Distances in radii, by power. The worst case may move a small share of the data very far.
RUNGS = {1: (0.75, 2, 5, 20, 200, 4000, 40_000), 2: (0.75, 2, 5, 14, 50, 250, 1500)}
NEAR = 3  # the rungs that are kept where far moves make no sense
SECOND_LOOK = {1: 200, 2: 1.5}
THIRDS = np.array([[1 / 3], [2 / 3]])
TRIED = 11  # moves a point in a typical search: three to aim, and eight along the ray


class Rays(NamedTuple):
    directions: Tensor  # (points, coordinates), each of length 1 in the cost's norm
    plain: Floats  # the loss of each point, unmoved
    distances: tuple[float, ...]  # one behind the point, 0, and the rungs
    slopes: Floats  # (distances, points): the loss's rise over the distance, or NaN
    gain: float  # a rough guess at the added risk, never quite 0


@torch.no_grad()
def search(batch: Batch, ball: Ball, rng: np.random.Generator) -> Rays:
    """Aim each point's ray, and try the loss at rungs along it, as far out as makes sense."""
    along = partial(_search, batch, ball, *batch.gradients(batch.points), rng)
    if not batch.steady.coupled:  # or far moves would swamp the batch's statistics
        with suppress(RuntimeError, ValueError):  # a loss may refuse points that far out
            return along(RUNGS[ball.power])
    return along(RUNGS[ball.power][:NEAR])


def _search(
    batch: Batch,
    ball: Ball,
    plain: Tensor,
    gradients: Tensor,
    rng: np.random.Generator,
    rungs: tuple[float, ...],
) -> Rays:
    points = batch.points
    directions = batch.cost.steepest(gradients, batch.widths)
    # Where all the directions lie on one line, as in a linear model with one output, none can turn.
    overlaps = (directions @ directions[0]).abs()
    lowest, highest = (end.item() for end in overlaps.aminmax())
    if not lowest > 0.9999 * highest:
        directions = _fill(batch, directions, ball.rho, rungs, rng)
        distance = ball.rho * min(SECOND_LOOK[ball.power], rungs[-1])
        directions = _turn(batch, directions, distance, plain, gradients)

    losses, local = torch.stack([plain, vecdot(gradients, directions)]).cpu().double().numpy()
    if not np.isfinite(losses).all():
        raise CdroError("The loss is not finite at some points.", "Check x, y and the model.")

    def slopes_at(distances: Floats) -> Floats:
        moved = torch.addcmul(points, points.new_tensor(distances[:, None, None]), directions)
        return (batch.losses(moved).cpu().double().numpy() - losses) / distances[:, None]

    behind, ahead = -2 * min(ball.sigma, ball.rho), ball.rho * np.array(rungs)
    first = slopes_at(np.append(behind, ahead))
    slopes = first[1:]
    if len(rungs) > NEAR and _outgrows(slopes, ahead, ball.power):
        slopes, ahead = slopes[:NEAR], ahead[:NEAR]
    gains = _gains(slopes, ahead, ball)
    gain = max(float(gains.max()), 1e-30)
    sparse = ball.power == 2 and len(ahead) > NEAR  # at power 1 the furthest rung pays best anyway
    if sparse and (gaps := _doubtful(gains, ball.rho * local.max())).size:
        between = (ahead[gaps] * (ahead[gaps + 1] / ahead[gaps]) ** THIRDS).ravel()
        order = np.append(ahead, between).argsort()
        ahead, slopes = np.append(ahead, between)[order], np.r_[slopes, slopes_at(between)][order]
    slopes = np.concatenate([first[:1], local[None], slopes])
    return Rays(directions, losses, (behind, 0, *ahead.tolist()), slopes, gain)


def _outgrows(slopes: Floats, distances: Floats, power: int) -> bool:
    """Whether the loss grows faster than the cost, so that the further a move, the more it pays."""
    before, last = slopes[-2:].max(axis=1) / distances[-2:] ** (power - 1)
    return bool(not np.isfinite(slopes).all() or last > 2 * abs(before))


def _gains(slopes: Floats, distances: Floats, ball: Ball) -> Floats:
    """Roughly, the risk added by moving to each rung the share of the points that can be afforded."""
    rising = np.where((slopes > 0) & (slopes < np.inf), slopes, 0)
    affordable = rising.max(axis=1) * ball.budget / distances**ball.power
    return distances * np.minimum(affordable, rising.sum(axis=1) / rising.shape[1])


def _doubtful(gains: Floats, foreseen: float) -> Ints:
    """The gaps between rungs to look into, where points may have to cross a margin before moving pays.

    That shows as a gain that lies far off, or that is well above what the gradients had `foreseen`.
    """
    best, distant = int(gains.argmax()), NEAR + int(gains[NEAR:].argmax())
    rungs = [best] if best >= NEAR - 1 or gains[best] > 2 * foreseen else []
    rungs += [distant] if gains[distant] > gains[best] / 3 else []
    return np.array([gap for gap in range(len(gains) - 1) if gap in rungs or gap + 1 in rungs], int)


def _fill(
    batch: Batch, directions: Tensor, rho: float, rungs: tuple[float, ...], rng: np.random.Generator
) -> Tensor:
    """Where the loss is flat, as past a hinge, its gradient far off to either side shows the way."""
    flat, far = ~directions.any(dim=1, keepdim=True), rho * rungs[-1]
    if not flat.any():
        return directions
    leads = directions
    if flat.all():  # with no neighbour to follow, look about at random
        noise = directions.new_tensor(rng.standard_normal(directions.shape))
        leads = batch.cost.steepest(noise, batch.widths) * noise.shape[1] ** 0.5
        if len(rungs) > NEAR and (seen := batch.gradients(batch.points + far * leads)[1]).any():
            leads = seen
    guess = batch.cost.steepest(leads[leads.any(dim=1).byte().argmax()][None], batch.widths)
    (ahead, first), (behind, second) = (
        batch.gradients(batch.points + t * guess) for t in (far, -far)
    )
    back = (behind > ahead)[:, None]
    found = batch.cost.steepest(second.where(back, first), batch.widths)
    found = found.where(found.any(dim=1, keepdim=True), (-guess).where(back, guess))
    return found.where(flat, directions)


def _turn(
    batch: Batch, directions: Tensor, distance: float, plain: Tensor, gradients: Tensor
) -> Tensor:
    """Follow the gradient from `distance` along each ray instead, where that gains more."""
    there, onward = batch.gradients(batch.points + distance * directions)
    turned = batch.cost.steepest(onward, batch.widths)
    if batch.cost.power == 1:  # a short move then pays as well as a long one of the same slope
        there = there.maximum(plain + distance * vecdot(gradients, directions))
    better = batch.losses((batch.points + distance * turned)[None])[0] > there
    return turned.where(better[:, None] & turned.any(dim=1, keepdim=True), directions)
