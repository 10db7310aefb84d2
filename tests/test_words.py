"""Concepts from words, and discovery. The slow ones download SigLIP."""

import shlex
import zlib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from PIL import Image

import cdro
from cdro.concepts.image_text import ImageTextModel
from cdro.concepts.search import best_matches
from cdro.concepts.settings import ConceptSettings
from cdro.concepts.vocabulary import VOCABULARY, Phrase
from cdro.config.resolve import resolve
from cdro.core.moments import unit
from cdro.data.image_sets import ImageArray
from cdro.data.index import Index
from cdro.discovery.candidates import Candidate, as_options
from cdro.discovery.failures import cross_fit, sample_of
from cdro.discovery.prompts import top_prompts
from cdro.discovery.proposals import Evidence, propose
from cdro.discovery.scores import Scores
from cdro.encoders.encoder import Encoder
from cdro.encoders.settings import SIGLIP
from cdro.groups.ridge import Ridge
from photos import make_photos
from project import Project
from skewed import embedded, skewed

WORDS = {"backdrop": {"lawn": "A green background", "studio": "A white background"}}
SMALL = {"model.backbone": "timm/resnet18.a1_in1k", "model.size": 48, "concepts.sample": 24}
SMALL |= {"erm.steps": 100}
MINE = {"dataset": "custom", "prompt": "mine", "prompts": {"mine": WORDS}}


@pytest.mark.parametrize(
    ("settings", "source"),
    [
        ({}, "search"),
        ({"recipe": "paper"}, "generate"),
        ({"recipe": "paper", "concepts.source": "search"}, "search"),
        ({"concepts.generator": "some/pipeline"}, "generate"),
        ({"concepts.steps": 4}, "generate"),
        ({"concepts.source": "generate"}, "generate"),
        ({"dataset": "cmnist_small"}, "generate"),
    ],
)
def test_prompts_on_photographs_are_searched_for_unless_a_generator_is_meant(settings, source):
    assert resolve(MINE | settings).concepts.source == source


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"concepts.source": "serach"}, "Did you mean search"),
        ({"concepts.source": "search", "concepts.steps": 4}, "concepts.steps has no effect"),
        ({"concepts.source": "generate", "concepts.sample": 99}, "concepts.sample has no effect"),
        ({"concepts.words": ["fog"]}, "needs prompt=discovered"),
        ({"prompt": "discovered", "model.backbone": "lenet"}, "needs a pretrained backbone"),
    ],
)
def test_settings_that_do_not_fit_are_refused(settings, message):
    with pytest.raises(cdro.CdroError, match=message):
        resolve(MINE | settings)


def test_a_rare_values_images_end_where_it_does():
    rng, rare = np.random.default_rng(0), np.arange(500) < 12
    scores = [rng.normal(0.3, 0.01, (500, 1)), rng.normal(0, 0.01, (500, 2))]
    scores[1][rare, 1] += 0.2
    common, found = best_matches(scores)
    assert sorted(found) == [(row, 1) for row in range(12)]
    assert min(common)[0] >= 12


@torch.no_grad()
@pytest.mark.parametrize("kind", [pytest.param("CLIP", marks=pytest.mark.slow), "Siglip"])
def test_embeddings_are_those_of_transformers(tmp_path, kind):
    tiny = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = tiny | {"vocab_size": 32000, "max_position_embeddings": 64, "eos_token_id": 1}
    config = getattr(transformers, f"{kind}Config")(
        text_config=text, vision_config=tiny | {"image_size": 32, "patch_size": 8}
    )
    model = transformers.AutoModel.from_config(config).eval()
    processor = transformers.AutoImageProcessor.from_pretrained(
        SIGLIP, size={"height": 32, "width": 32}
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(SIGLIP)
    for part in (model, processor, tokenizer):
        part.save_pretrained(tmp_path)
    pixels = np.random.default_rng(0).integers(256, size=(3, 32, 32, 3), dtype=np.uint8)
    texts, options = ["A lawn", "A white wall"], {"return_tensors": "pt"}
    theirs = model(
        **tokenizer(texts, padding="max_length", max_length=64, **options),
        **processor([*map(Image.fromarray, pixels)], **options),
    )
    ours = ImageTextModel(
        ConceptSettings(source="search", search_model=str(tmp_path), precision="float32")
    )
    assert ours.texts(texts) == pytest.approx(theirs.text_embeds.numpy(), abs=1e-4)
    images = ours.images(ImageArray(pixels), np.arange(3))
    assert images == pytest.approx(theirs.image_embeds.numpy(), abs=1e-3)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("words") / "photos"
    table = pd.DataFrame(make_photos(folder, 150), columns=["path", "label", "backdrop"])
    table.to_csv(folder / "table.csv", index=False)
    return folder


class Colours:
    """In place of SigLIP: it knows green from white, and a family from nothing in any photograph."""

    def __init__(self, settings):
        self.words = np.array(["green background", "white background", "family", "cake"])

    def images(self, images, rows):
        green = np.array([images.open(row, 8).getpixel((0, 0))[0] < 140 for row in rows])
        noise = np.random.default_rng(0).normal(0, 0.05, (len(rows), 16))
        return unit(np.c_[green, ~green, -np.ones((len(rows), 2)), noise])

    def texts(self, texts):
        noise = [np.random.default_rng(zlib.crc32(t.encode())).normal(size=16) for t in texts]
        return unit(np.c_[np.char.count(np.c_[texts], self.words), np.array(noise) / 4])


@pytest.fixture(params=["colours", pytest.param("SigLIP", marks=pytest.mark.slow)])
def _searcher(request, monkeypatch):
    for module in ("concepts.search", "discovery.examine") * (request.param == "colours"):
        monkeypatch.setattr(f"cdro.{module}.ImageTextModel", Colours)


@pytest.mark.usefixtures("_searcher")
def test_words_find_the_groups_and_the_report_shows_what_they_found(photos):
    fitted = cdro.fit(photos, concepts=WORDS, settings=SMALL)
    assert min(fitted.metrics["labels"].values()) > 0.95
    assert "backdrop: lawn, by “A green background”" in fitted.report
    assert "matches nothing" not in fitted.report


@pytest.mark.slow
def test_a_project_gives_the_same_result(photos, tmp_path):
    fitted = cdro.fit(photos, concepts=WORDS, settings=SMALL)
    options = shlex.split(as_options({a: {v: [t] for v, t in w.items()} for a, w in WORDS.items()}))
    changes = [f"-S{name}={value}" for name, value in SMALL.items()]
    Project(tmp_path).run("cdro", "init", "shop", "--data", photos, *options, *changes)
    project = Project(tmp_path / "shop")
    project.run("dvc", "repro")
    assert project.json("artifacts/metrics.json") == fitted.metrics


@pytest.mark.usefixtures("_searcher")
@pytest.mark.slow
def test_a_new_prompt_embeds_no_image_and_one_that_matches_nothing_makes_no_groups(
    photos, monkeypatch
):
    cdro.fit(photos, concepts=WORDS, settings=SMALL)
    monkeypatch.delattr(Encoder, "openvino")
    monkeypatch.delattr(Encoder, "torch")
    absent = {"meal": {"soup": "A family eating soup in a kitchen", "cake": "A wedding cake"}}
    for rule in ("joint", "published"):
        result = cdro.fit(photos, concepts=absent, settings=SMALL | {"labels.rule": rule})
        assert "“A wedding cake” matches nothing" in result.report
        assert (result.metrics["shortcut"], result.metrics["worst_group"]) == ("cannot tell", None)


def test_a_model_with_no_text_half_is_refused(photos):
    settings = SMALL | {"concepts.search_model": "facebook/dinov2-small"}
    with pytest.raises(cdro.CdroError, match=r"concepts\.search_model.*both images and texts"):
        cdro.fit(photos, concepts=WORDS, settings=settings)


@pytest.mark.usefixtures("_searcher")
@pytest.mark.slow
def test_discovery_names_what_a_model_fails_on_and_its_prompts_guard_against_it(
    photos, tmp_path, command, monkeypatch
):
    colours = [phrase for phrase in VOCABULARY if phrase.text.endswith(" background")]
    monkeypatch.setattr("cdro.discovery.examine.VOCABULARY", VOCABULARY[::25] + colours)  # quicker
    table = pd.read_csv(photos / "table.csv").set_index("path")
    guess = table.backdrop.map({"lawn": "disc", "studio": "bar"}).rename("prediction")
    guess.to_csv(tmp_path / "mine.csv")
    changes = [f"-S{name}={value}" for name, value in SMALL.items()]
    words = ["discover", photos, "--predictions", "mine.csv", "--out", "out", *changes]
    assert "Your model gets 80.0%" in command(*words, "--words", "<b>=1")
    found, examples = (pd.read_csv(tmp_path / f"out/{n}.csv") for n in ("candidates", "examples"))
    first = found[found["rank"] == 1].set_index("label")
    assert "green" in first.phrase["bar"]
    assert (first.kind == "shortcut").all()
    assert (first.accuracy_with_high < 0.3).all()
    assert (guess != table.label)[examples.path[examples["rank"] == 1]].all()
    options = shlex.split(first.command["bar"])[5:]
    command("fit", photos, *options, "--out", "fit", *changes)
    values = pd.read_csv(tmp_path / "fit/groups/groups.csv", index_col="path").iloc[:, 2]
    assert pd.crosstab(table.backdrop, values).max(axis=1).sum() > 0.95 * len(table)
    with pytest.raises(cdro.CdroError, match="no earlier discovery"):
        command(*words, "--out", "fit")


def proposals(X, y, shown, units=None):
    """`shown` has, for some phrases, how much each row shows it."""
    rng, rows, config = np.random.default_rng(0), np.arange(len(y)), resolve({}, embeddings=True)
    index, features = Index([""] * len(y), ["a", "b"], y, 0 * y, []), {"penultimate": X.astype("f")}
    index = replace(index, units=units)
    outcomes = cross_fit(index, rows, features, config.compute, config.erm)
    sample, cosines = sample_of(outcomes, rows, 400), rng.normal(0, 0.01, (len(y), len(VOCABULARY)))
    for text, amounts in shown.items():
        cosines[:, [phrase.text for phrase in VOCABULARY].index(text)] += 0.06 * amounts
    scores = Scores(cosines[sample.outcomes.rows], VOCABULARY)
    return propose(Evidence(index, features, outcomes, sample, scores)), outcomes


def test_a_shortcut_is_named_once_with_its_synonyms_and_true_accuracies():
    X, y, values, *_ = skewed(count=3000)
    shown = {"a lake": values, "a pond": 0.8 * values, "a lawn": 1 - values, "a dog": y}
    found, outcomes = proposals(X, y, shown)
    shortcuts = {c.label: c for c in found if c.kind == "shortcut"}
    assert [(c.phrase, c.synonyms) for c in (shortcuts[0], shortcuts[1])] == [
        ("a lake", ["a pond"]),
        ("a lawn", []),
    ]
    assert [*top_prompts(found)] == ["lake_or_lawn"]
    for label, candidate in shortcuts.items():
        assert (values[candidate.rows[0][:10]] != label).all()
        for (_, low, high), value in zip(candidate.ranges, (1 - label, label), strict=True):
            assert low <= outcomes.right[(y == label) & (values == value)].mean() <= high


def test_discovery_leaves_an_images_copies_out_with_it(monkeypatch):
    given = []
    monkeypatch.setattr(
        "cdro.groups.refit.Ridge", lambda X, own, *rest: given.append(own) or Ridge(X, own, *rest)
    )
    X, y, values = (own.repeat(2, axis=0) for own in skewed(count=300)[:3])
    proposals(X, y, {"a lake": values}, units := np.arange(600) // 2)
    assert given
    assert all(np.array_equal(own, units) for own in given)


@pytest.mark.parametrize("seed", range(3))
def test_wrong_labels_are_listed_apart_and_make_no_shortcut(seed):
    rng, true = np.random.default_rng(seed), np.arange(2000) % 2
    y = true ^ (wrong := rng.random(2000) < 0.03)
    found, outcomes = proposals(
        embedded(rng, true, 0 * true, 6), y, {"a dog": true, "a cat": 1 - true}
    )
    assert {candidate.kind for candidate in found} == {"like another class"}
    listed = outcomes.likely_mislabelled().rows
    assert wrong[listed].mean() > 0.9
    assert len(listed) > wrong.sum() / 2


def test_a_mark_on_all_of_a_class_gets_no_accuracies():
    X, y, *_ = skewed(shortcut=0, signal=8)
    assert [one.kind for one in proposals(X, y, {"a watermark": 2 * y})[0]] == ["never varies"]


def test_failures_with_nothing_in_common_get_no_phrase():
    X, y, *_ = skewed(shortcut=0, signal=2)
    assert proposals(X, y, {})[0] == []


def test_a_users_phrase_stays_one_word_of_the_command():
    text = "it's $(rm x); a/b=c"
    candidate = Candidate(0, "hard", [Phrase("yours", text, text)], [], (), ())
    assert shlex.split(as_options(candidate.prompts))[1] == f"it_s_rm_x_b_c/it_s_rm_x_b_c={text}"
