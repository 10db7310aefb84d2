"""Make images that show each value of each attribute. This stage never reads the data."""

import pipeline as at
from cdro.concepts.collect import collect_concepts
from cdro.errors import run
from cdro.settings.schema import ConceptSettings


def main() -> None:
    concepts = collect_concepts(ConceptSettings.load(at.settings("concepts")), at.CONCEPTS)
    print(f"Concepts: {concepts.source}. See {at.CONCEPTS / 'sheet.png'}.")


if __name__ == "__main__":
    run(main)
