"""The sizes past which input is refused."""

from cdro.core.errors import CdroError

PIXELS = 80_000_000  # in one image
IMAGES = 2_000_000
CLASSES = 1_000
VALUES = 50  # of one attribute
GROUPS = 10_000
FEWEST_CONCEPT_IMAGES = 5  # of one value
LISTED = 200  # faulty files named in one message


def check_limit(count: int, limit: int, what: str, advice: str) -> None:
    if count > limit:
        raise CdroError(f"There are {count:,} {what}, and the limit is {limit:,}.", f"{advice}")


def check_values(count: int, attribute: object) -> None:
    check_limit(count, VALUES, f"values of {attribute}", "Merge similar ones.")
