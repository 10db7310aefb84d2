"""Write one web page that tells the whole result."""

import pipeline as at
from cdro.concepts.archive import Concepts
from cdro.data.attributes import Truth
from cdro.data.index import Index
from cdro.errors import run
from cdro.evaluation.result import Result
from cdro.groups.inferred import Inferred
from cdro.report.page import Run, render
from cdro.rows import Rows
from cdro.settings.schema import Settings
from cdro.storage import load_json, save_text
from cdro.training.history import History


def main() -> None:
    whole = Run(
        result=Result.load(at.RESULT),
        index=Index.load(at.INDEX),
        images=Rows(at.IMAGES),
        truth=Truth.load(at.TRUTH),
        concepts=Concepts.load(at.CONCEPTS),
        examples=Truth.load(at.EXAMPLES),
        inferred=Inferred.load(at.INFERRED),
        erm=History.load(at.ERM_HISTORY),
        robust=History.load(at.HISTORY),
        settings=Settings.model_validate(
            {n: load_json(at.settings(n)) for n in Settings.model_fields}
        ),
    )
    save_text(at.REPORT, render(whole))
    print(f"Open {at.REPORT} in a browser.")


if __name__ == "__main__":
    run(main)
