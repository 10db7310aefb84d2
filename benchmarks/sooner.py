"""Time from raw files to a worst-group accuracy, on full CMNIST.

The rivals have the true groups and the paper's settings, and keep their best epoch on
validation. cdro runs through DVC at growing budgets, each in a new project, until it has passed all.
"""

import inputs
from projects import new_project, seconds_for, show, timed_run
from worker import Worker


def main(folder, given):
    data = ["dataset=cmnist", *([f"data.root={given.mnist.resolve()}"] if given.mnist else [])]
    worst, erm, whole, best_epoch = {}, {}, {}, {}

    def ours(name, *settings):
        metrics, seconds = timed_run(new_project(folder / str(len(worst))), *data, *settings)
        worst[name], erm[name], whole[name] = (
            100 * metrics["worst_group"],
            seconds["train_erm"],
            seconds["in all"],
        )
        return worst[name]

    ours("recipe=paper", "recipe=paper")
    painting = seconds_for(lambda: inputs.digits(folder, given.mnist))
    job = "worker.best_accuracy", str(folder / "digits.npz"), inputs.SGD
    with Worker() as worker:
        erm["plain loop"] = worker(*job, "plain", 5, robust=False)[2]
    rivals = {"plain loop": "plain"} | ({"WILDS": "wilds"} if given.peers else {})
    for name, trainer in rivals.items():
        with Worker(given.peers) as worker:
            best, until, seconds = worker(*job, trainer, 20)
        worst[name], best_epoch[name], whole[name] = (
            100 * best,
            painting + until,
            painting + seconds,
        )
    target = max(worst.values())
    for steps in (75, 150, 300, 600, 1200, 2000):
        if ours(f"tuned, {steps} steps", f"erm.steps={steps}", f"dro.steps={steps}") > target:
            break
    show(
        "Colored MNIST",
        {
            "worst group": worst,
            "ERM, seconds": erm,
            "to the best epoch": best_epoch,
            "in all": whole,
        },
    )
