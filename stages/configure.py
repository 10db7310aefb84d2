"""Check params.yaml, and write one small file a section, so that a stage reruns only for its own."""

import pipeline as at
from cdro.settings.params import read_yaml
from cdro.settings.resolve import resolve


def main() -> None:
    for section, settings in resolve(read_yaml(at.PARAMS)):
        settings.save(at.settings(section))
    print("The settings are valid.")


if __name__ == "__main__":
    at.run(main)
