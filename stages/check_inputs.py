"""Refuse what does not fit together before the long work, and hand `method=oracle` its true values.

Only those values and a file that never changes come out, so nothing else reruns for this stage.
"""

import pipeline as at
from cdro.concepts.archive import Concepts
from cdro.concepts.embedded import usable_examples
from cdro.data.attributes import Truth, save_attributes
from cdro.data.index import Index
from cdro.errors import choose, run
from cdro.groups.feasible import check_group_count, truth_for_oracle
from cdro.models.backbone import Backbone
from cdro.models.depths import OF_INPUT
from cdro.settings.schema import LabelSettings, RobustTraining
from cdro.storage import save_json


def main() -> None:
    index, concepts = Index.load(at.INDEX), Concepts.load(at.CONCEPTS)
    attributes = concepts.attributes() or usable_examples(Truth.load(at.EXAMPLES), concepts.names)
    check_group_count(index, attributes)
    if depth := LabelSettings.load(at.settings("labels")).depth:
        choose("labels.depth", depth, [*OF_INPUT, *Backbone.load(at.BACKBONE).depths])
    oracle = RobustTraining.load(at.settings("dro")).method == "oracle"
    true = truth_for_oracle(index, Truth.load(at.TRUTH), list(attributes)) if oracle else {}
    save_attributes(at.ORACLE_VALUES, true)
    save_json(at.CHECKED, {})
    print("The data, the concepts and the settings fit together.")


if __name__ == "__main__":
    run(main)
