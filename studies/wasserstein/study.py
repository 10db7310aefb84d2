"""ERM, exact WDRO and the entropic value on two blobs, and how models fitted each way bear a shift."""

import json
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn import linear_model
from sklearn.datasets import make_blobs

from cdro.config.params import read_yaml
from cdro.core.arrays import Floats, Ints
from cdro.runtime.program import start_program
from cdro.storage.csv_output import save_csv
from cdro.storage.files import save_text
from cdro.wasserstein import LogisticRegression, logistic_risk

PARAMS = read_yaml(Path("params.yaml"))
RESULTS = Path("results")
COLOURS = {"ERM": "C2", "WDRO": "C3", "entropic": "C0"}


def blobs(points: int, seed: int, shift: float = 0) -> tuple[Floats, Ints]:
    """Each blob has moved by `shift` toward the other."""
    centres = np.array([[-1, -1], [1, 1]]) * (4 - shift / 2**0.5)
    return make_blobs(points, centers=centres, cluster_std=PARAMS["deviations"], random_state=seed)


def values(axes: Axes, rho: float) -> list[list[float]]:
    """The three values of one fixed model, at each epsilon."""
    X, y = blobs(PARAMS["points"], PARAMS["seed"])
    theta = linear_model.LogisticRegression(fit_intercept=False).fit(X, y).coef_
    epsilons = np.logspace(-6, 4, PARAMS["epsilons"])
    erm, exact = (logistic_risk(theta, X, y, rho=radius, epsilon=0) for radius in (0, rho))
    entropic = [logistic_risk(theta, X, y, rho=rho, epsilon=e, sigma=rho / 2) for e in epsilons]
    axes.axhline(exact, color=COLOURS["WDRO"], linestyle=":", label="WDRO")
    axes.semilogx(epsilons, entropic, color=COLOURS["entropic"], label="entropic")
    axes.axhline(erm, color=COLOURS["ERM"], linestyle="--", label="ERM")
    axes.set(
        title=f"$\\rho$ = {rho:g}, $\\sigma$ = {rho / 2:g}", xlabel="$\\epsilon$", ylabel="loss"
    )
    return [[rho, e, erm, value, exact] for e, value in zip(epsilons, entropic, strict=True)]


def accuracies(axes: Axes) -> dict[str, dict[str, float]]:
    """Each way's test accuracy at each shift, as a mean over training sets."""
    fit, shifts, seed = PARAMS["fit"], PARAMS["shifts"], PARAMS["seed"]
    models = {
        "ERM": LogisticRegression(0),
        "WDRO": LogisticRegression(fit["rho"]),
        "entropic": LogisticRegression(fit["rho"], fit["epsilon"]),
    }
    trains = [blobs(PARAMS["points"], seed + 1 + n) for n in range(fit["repeats"])]
    tests = [blobs(20_000, seed, shift) for shift in shifts]
    found = {}
    for name, model in models.items():
        fits = (model.fit(*train) for train in trains)
        means = np.mean([[fitted.score(*test) for test in tests] for fitted in fits], axis=0)
        axes.plot(shifts, 100 * means, "o-", color=COLOURS[name], label=name)
        found[name] = {f"shift_{s}": round(m, 4) for s, m in zip(shifts, means, strict=True)}
    title = f"Fitted with $\\rho$ = {fit['rho']:g}"
    axes.set(title=title, xlabel="shift of each blob toward the other", ylabel="test accuracy, %")
    return found


def main() -> None:
    panels = len(PARAMS["radii"]) + 1
    figure = Figure((3.8 * panels, 3.4), layout="constrained")
    *curves, last = figure.subplots(1, panels)
    rows = [
        row for axes, rho in zip(curves, PARAMS["radii"], strict=True) for row in values(axes, rho)
    ]
    save_csv(RESULTS / "values.csv", ["rho", "epsilon", "erm", "entropic", "wdro"], rows)
    save_text(RESULTS / "metrics.json", json.dumps(accuracies(last), indent=2) + "\n")
    for axes in figure.axes:
        axes.legend(frameon=False)
    figure.savefig(RESULTS / "study.png", dpi=100)
    print(f"See {(RESULTS / 'study.png').resolve()}.")


if __name__ == "__main__":
    start_program()
    main()
