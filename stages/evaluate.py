"""Grade both models on the test images, and the inferred groups against any true values."""

import filecmp
import json

import numpy as np

import pipeline as at
from cdro.data.attributes import Truth
from cdro.data.index import Index
from cdro.errors import run
from cdro.evaluation import export
from cdro.evaluation.reliance import Diagnoses
from cdro.evaluation.result import evaluate
from cdro.evaluation.summary import summarise
from cdro.groups.inferred import Inferred
from cdro.models.features import PENULTIMATE, load_features
from cdro.models.model import Model
from cdro.rows import Rows
from cdro.settings.schema import ComputeSettings, RobustTraining
from cdro.storage import load_json, save_text
from cdro.training.history import History


def main() -> None:
    index, model = Index.load(at.INDEX), Model.load(at.MODEL)
    test = index.rows("test")
    features = load_features(at.FEATURES)[PENULTIMATE][test]
    erm = Model.load(at.ERM).head.probabilities(features)
    if not filecmp.cmp(model.body, at.ERM_BODY, shallow=False):
        from cdro.models.embedding import Embedder

        compute = ComputeSettings.load(at.settings("compute"))
        embedder = Embedder(model.backbone, model.body, compute, every_depth=False)
        features = np.concatenate([b[PENULTIMATE] for b in embedder.rows(Rows(at.IMAGES), test)])
    robust = model.head.probabilities(features)

    predictions = {"erm": erm.argmax(axis=1), "robust": robust.argmax(axis=1)}
    inferred, diagnoses = Inferred.load(at.INFERRED), Diagnoses.load(at.DIAGNOSES).attributes
    run_with = RobustTraining.load(at.settings("dro")), load_json(at.CONCEPT_MANIFEST)["source"]
    result = evaluate(index, Truth.load(at.TRUTH), inferred, diagnoses, predictions, *run_with)
    result.save(at.RESULT)
    save_text(at.METRICS, json.dumps(result.metrics(), indent=2) + "\n")
    export.save_group_table(at.EVALUATION / "groups.csv", result)
    export.save_predictions(at.EVALUATION / "predictions.csv", index, erm, robust)

    histories = {"erm": History.load(at.ERM_HISTORY), "robust": History.load(at.HISTORY)}
    export.save_curves(at.PLOTS / "loss.csv", histories, "train_loss")
    export.save_curves(at.PLOTS / "accuracy.csv", histories, "val_average", "val_worst_group")
    export.save_group_weights(at.PLOTS / "group_weights.csv", histories["robust"])

    summary = summarise(result)
    save_text(at.EVALUATION / "summary.txt", summary)
    print(f"\n{summary}")


if __name__ == "__main__":
    run(main)
