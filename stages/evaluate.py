"""Grade both models on the test images, and the inferred groups against any true values."""

import json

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
from cdro.settings.schema import RobustTraining
from cdro.storage import load_arrays, load_json, save_text
from cdro.training.history import History


def main() -> None:
    index = Index.load(at.INDEX)
    features = load_features(at.FEATURES)[PENULTIMATE][index.rows("test")]
    erm, robust = (
        Model.load(at.ERM).head.probabilities(features),
        load_arrays(at.ANSWERS)[0]["test"],
    )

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
