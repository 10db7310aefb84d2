import numpy as np
import pandas as pd
import pytest

import cdro
from skewed import embedded, skewed


@pytest.fixture(scope="module")
def case():
    X, y, values, concepts, _ = skewed(count=2000, shortcut=4.5, examples=10)

    def infer(known=None):
        return cdro.audit(X, y, concepts=concepts, predictions=y, settings={"labels.known": known})

    return infer, np.array(["v0", "v1"])[values]


def test_reviewed_images_remove_more_errors_than_four_times_as_many_random_ones(case, tmp_path):
    infer, true = case
    (first := infer()).save(tmp_path / "out")
    review = pd.read_csv(tmp_path / "out/groups/review.csv")[:50]
    assert review.place.isna().all()
    assert list(review.place_guess) == list(first.groups.place[review.path])
    left = {}
    for name, rows in {"reviewed": review.path, "random": np.arange(200)}.items():
        pd.DataFrame({"path": rows, "place": true[rows]}).to_csv(tmp_path / "k.csv", index=False)
        groups = infer(tmp_path / "k.csv").groups
        assert list(groups.place[rows]) == list(true[rows])
        left[name] = (groups.place != true).sum()
    assert left["reviewed"] < min(left["random"], 0.7 * (first.groups.place != true).sum())


def test_inference_learns_from_checked_values_about_other_images(case, tmp_path):
    infer, true = case
    pd.DataFrame({"path": range(1000), "place": true[:1000]}).to_csv(tmp_path / "k.csv")
    before, after = (infer(known).groups.confidence[1000:] for known in (None, tmp_path / "k.csv"))
    assert not np.allclose(before, after, atol=1e-3)


def test_the_review_has_images_that_one_depth_is_sure_of_and_another_contradicts(tmp_path):
    depths, y, true, given = two_depths()
    (first := cdro.audit(depths, y, **given)).save(tmp_path)
    review = pd.read_csv(tmp_path / "groups/review.csv").path[:50]
    wrong = first.groups.place != true
    assert first.groups.confidence[review].median() > 0.99
    assert wrong.mean() < 0.4 < 0.9 < wrong[review].mean()


def two_depths():
    """The early one shows something else, which passes for the concept."""
    X, y, values, concepts, _ = skewed(rate=0.2, shortcut=5)
    rng = np.random.default_rng(1)
    other = y ^ (rng.random(1000) < 0.2)  # which goes with the value among the concept images alone
    depths = {"early": embedded(rng, y, other), "penultimate": X}
    shown = {
        name: {"early": embedded(rng, np.full(20, 20), np.full(20, v)), "penultimate": own}
        for v, (name, own) in enumerate(concepts["place"].items())
    }
    return (
        depths,
        y,
        np.array(["v0", "v1"])[values],
        {"concepts": {"place": shown}, "predictions": y},
    )


def test_checked_values_overrule_a_depth_that_only_seems_to_show_the_concept(tmp_path):
    depths, y, true, given = two_depths()
    pd.DataFrame({"path": range(50), "place": true[:50]}).to_csv(tmp_path / "k.csv", index=False)
    before, after = (
        np.mean(cdro.audit(depths, y, **given, settings={"labels.known": k}).groups.place == true)
        for k in (None, tmp_path / "k.csv")
    )
    assert before < 0.8 < 0.95 < after


def test_checked_values_earn_the_trust_that_poor_concept_images_cannot(tmp_path):
    X, y, values, concepts, _ = skewed(rate=0.2, shortcut=5, examples=5)
    table = pd.DataFrame({"path": range(900), "place": np.array(["v0", "v1"])[values[:900]]})
    table.to_csv(tmp_path / "k.csv", index=False)
    given = {"concepts": concepts, "predictions": y ^ (np.arange(1000) % 25 == 0)}
    found = (
        cdro.audit(X, y, **given, settings={"labels.known": k}) for k in (None, tmp_path / "k.csv")
    )
    assert [result.metrics["shortcut"] for result in found] == ["cannot tell", "not used"]


@pytest.mark.parametrize(
    "text",
    ["Checked on Monday\n\nPath;Place\n3; V0 \n\n4;\n5;v0\n", "path\tplace\n3\tv0\n5\tv0\n3\tV0\n"],
)
def test_the_table_is_read_as_people_save_it(case, tmp_path, text):
    (tmp_path / "k.csv").write_text(text)
    groups = case[0](tmp_path / "k.csv").groups
    assert list(groups.place[3:6]) == ["v0"] * 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,place\n3,sea", "place has 'sea' on line 2.*\n.*v0, v1"),
        ("path,place\n3,v0\n99999,v1", "no image for line 3"),
        ("path,place\n3,v0\n3,v1", "disagree about 3"),
        ("path,place,place_guess\n3,,v1", "no value in a column called place"),
        ("row,place\n3,v0", "no column called path"),
    ],
)
def test_faults_in_the_table_are_named(case, tmp_path, text, message):
    (tmp_path / "k.csv").write_text(text)
    with pytest.raises(cdro.CdroError, match=message):
        case[0](tmp_path / "k.csv")


def test_checked_values_are_never_saved_over(case, tmp_path):
    case[0]().save(tmp_path)
    (review := tmp_path / "groups/review.csv").write_text("path,place\n3,v0\n")
    with pytest.raises(cdro.CdroError, match="has your checked values"):
        case[0](review).save(tmp_path)
    assert review.read_text() == "path,place\n3,v0\n"
