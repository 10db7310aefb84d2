"""`cdro audit`, with the model given in each way."""

import numpy as np
import pandas as pd
import pytest
import timm
import torch
import transformers
from PIL import Image

import cdro
from photos import make_concepts, make_photos, photo
from project import Project

SMALL = {"model.backbone": "timm/resnet18.a1_in1k", "model.size": 48}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = Project(tmp_path_factory.mktemp("home"))
    table = pd.DataFrame(make_photos(home / "photos", 240), columns=["path", "label", "backdrop"])
    home.table = table.assign(lazy=table.backdrop.map({"lawn": "disc", "studio": "bar"}))
    make_concepts(home / "concepts", 12)
    return home


def audit(home, data="photos", **given):
    return cdro.audit(home / data, concepts=home / "concepts", settings=SMALL, **given)


def by_backdrop(images):
    return ["bar" if image.getpixel((0, 0))[2] > 150 else "disc" for image in images]


@pytest.fixture(scope="module")
def lazy(home):
    return audit(home, model=by_backdrop)


def test_a_model_that_reads_the_backdrop_is_found_out_and_its_failures_shown(home, lazy):
    metrics = lazy.metrics
    assert (metrics["shortcut"], metrics["worst_group"], metrics["average"]) == ("used", 0, 0.8)
    assert metrics["worst_group_high"] < 0.2
    assert "Your model: 24 of 24 wrong" in lazy.report
    lazy.save(home / "lazy")
    assert not (home / "lazy/model").exists()
    assert audit(home, predictions=home / "lazy/evaluation/predictions.csv").metrics == metrics


@pytest.mark.parametrize(
    "change",
    [
        lambda t, root: t[["path", "lazy"]].rename(columns={"lazy": "label"}),
        lambda t, root: t.assign(path=f"{root}/" + t.path, Prediction=t.lazy.str.upper()),
        lambda t, root: t.assign(prediction=t.lazy.replace("disc", "di sc")),
        lambda t, root: t.assign(path="photos/" + t.path, y_pred=t.lazy)[::-1],
        lambda t, root: t.assign(path="C:\\old\\" + t.path.str.replace("/", "\\"), pred=t.lazy),
        lambda t, root: pd.DataFrame({"image": t.index, "prediction": (t.lazy == "disc") * 1}),
    ],
)
def test_any_table_of_the_same_predictions_gives_the_same_result(home, lazy, change):
    assert audit(home, predictions=change(home.table, home / "photos")).metrics == lazy.metrics


def test_scores_serve_as_well_as_names(home, lazy):
    def scores(images):
        return torch.tensor([[name == "bar", 0.5] for name in by_backdrop(images)])

    assert audit(home, model=scores).metrics == lazy.metrics
    assert audit(home, model=lambda images: [*scores(images).argmax(1)]).metrics == lazy.metrics


def test_a_fair_model_is_cleared_and_a_flawless_one_is_doubted(home):
    table = home.table.assign(prediction=home.table.label)
    for wrong in ([], [2, 3]):
        table.loc[wrong, "prediction"] = "cube"
        flawless = audit(home, predictions=table)
        assert "own training set" in flawless.report
        assert "On new images, expect" not in flawless.report
        assert flawless.metrics["shortcut"] == "cannot tell"
    table[["path", "label"]].assign(split="test").to_csv(home / "unseen.csv", index=False)
    unseen = audit(home, "unseen.csv", images=home / "photos", predictions=table)
    assert unseen.metrics["shortcut"] == "not used"
    table.loc[[2, 3, 4, 5], "prediction"] = "cube"
    result = audit(home, predictions=table[:-1])
    assert result.metrics["shortcut"] == "not used"
    assert "own training set" not in result.report
    assert "cube count as wrong" in result.report
    assert "1 image has no prediction" in result.report


def test_a_model_that_keeps_silent_where_it_would_be_wrong_is_not_cleared(home):
    table = home.table.assign(prediction=home.table.label.where(home.table.index % 20 > 0, "cube"))
    table.loc[table.index[table.lazy != table.label][::2], "prediction"] = ""
    result = audit(home, predictions=table)
    assert "no prediction for 24 of 240" in result.report
    assert result.metrics["shortcut"] == "cannot tell"


@pytest.mark.parametrize("names", [{"bar": 1, "disc": 0}, {"bar": "rod", "disc": "disc"}])
def test_classes_under_other_names_are_warned_of(home, lazy, names):
    table = home.table.assign(prediction=home.table.lazy.map(names))
    assert "calls most images of bar" in audit(home, predictions=table).report
    assert "calls most images" not in lazy.report


def test_only_a_given_test_split_is_graded_even_if_it_is_all_there_is(home, lazy):
    table = home.table.assign(prediction=home.table.lazy)
    for name, split in {
        "part": np.where(table.index < 140, "train", "test"),
        "all": "test",
    }.items():
        table[["path", "label"]].assign(split=split).to_csv(home / f"{name}.csv", index=False)
    part, whole = (
        audit(home, f"{n}.csv", images=home / "photos", predictions=table) for n in ("part", "all")
    )
    assert "groups of 100 images" in str(part)
    assert whole.metrics["worst_group"] == lazy.metrics["worst_group"]


@pytest.mark.parametrize("splits", [["val"], ["test"], ["train", "val"], ["val", "test"]])
def test_the_last_split_that_was_given_is_graded_whole(home, splits):
    table = home.table.assign(split=np.array(splits)[home.table.index // 2 % len(splits)])
    given = {"concepts": home / "concepts", "settings": SMALL, "images": home / "photos"}
    result = cdro.audit(table, predictions=table[["path", "label"]], **given)
    assert f"of {(table.split == splits[-1]).sum()} images" in str(result)


@pytest.mark.slow
def test_our_model_knows_its_own_training_images_and_its_output_serves(home, command):
    quick = SMALL | {"erm.steps": 50, "dro.steps": 50}
    cdro.fit(home / "photos", concepts=home / "concepts", settings=quick).save(home / "fitted")
    seen = audit(home, model=home / "fitted/model")
    assert seen.metrics["shortcut"] == "cannot tell"
    assert "are in the model&#39;s own training set" in seen.report
    with pytest.raises(cdro.CdroError, match=r"Name one: .*fitted/model"):
        audit(home, model=home / "fitted")
    rng = np.random.default_rng(9)
    for path, shape, backdrop, _ in home.table.itertuples(index=False):
        photo(home / "new" / path, shape, backdrop, rng)
    fresh = audit(home, "new", model=cdro.load(home / "fitted/model"))
    assert "are in the model" not in fresh.report

    home.run("bash", "-c", "cdro predict new --model fitted/model > said.csv")
    options = [
        f"--concepts={home / 'concepts'}",
        *(f"-S{name}={value}" for name, value in SMALL.items()),
    ]
    options += [f"--predictions={home / 'said.csv'}", f"--out={home / 'audited'}"]
    command("audit", home / "new", *options)
    assert home.json("audited/metrics.json") == fresh.metrics
    with pytest.raises(cdro.CdroError, match="holds a trained model"):
        fresh.save(home / "fitted")


def tiny_vit(labels=True):
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 32}
    config = transformers.ViTConfig(id2label={0: "Disc", 1: "Bar"}, initializer_range=1.0, **sizes)
    torch.manual_seed(0)
    return (transformers.ViTForImageClassification if labels else transformers.ViTModel)(config)


def predicted(home, model):
    audit(home, model=model).save(home / "other")
    table = pd.read_csv(home / "other/evaluation/predictions.csv")
    return list(table.prediction), [Image.open(home / "photos" / path) for path in table.path]


def test_a_transformers_classifier_predicts_as_its_pipeline_does(home):
    for name, model in {"vit": tiny_vit(), "bare": tiny_vit(labels=False)}.items():
        model.save_pretrained(home / name)
        transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(
            home / name
        )
    pipeline = transformers.pipeline("image-classification", str(home / "vit"))
    found, images = predicted(home, home / "vit")
    assert found == [answer[0]["label"].lower() for answer in pipeline(images)]
    assert found == predicted(home, pipeline)[0] == predicted(home, pipeline.model)[0]
    assert len(set(found)) == 2
    with pytest.raises(cdro.CdroError, match="no trained classifier"):
        audit(home, model=home / "bare")


@torch.no_grad()
@pytest.mark.slow
def test_a_timm_classifier_predicts_as_timm_does(home):
    torch.manual_seed(0)
    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=2).eval()
    model.pretrained_cfg |= {"input_size": (3, 48, 48), "test_input_size": (3, 48, 48)}
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    batch = torch.stack(
        [transform(Image.open(home / "photos" / p)) for p in sorted(home.table.path)]
    )
    model.fc.bias -= model(batch).mean(0)
    expected = [("bar", "disc")[best] for best in model(batch).argmax(1)]
    assert predicted(home, model.train())[0] == expected
    assert model.training
    timm.models.save_for_hf(
        model, home / "timm", {"label_names": ["bar", "disc"]}, safe_serialization=True
    )
    assert predicted(home, home / "timm")[0] == expected


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "either predictions or a model"),
        ({"predictions": "gone.csv"}, "no file gone.csv"),
        (
            {"predictions": pd.DataFrame({"path": ["disc/0.jpg"], "p": 1})},
            "no column called prediction",
        ),
        ({"predictions": pd.DataFrame({"path": ["a/x.jpg"], "label": "bar"})}, "No row of"),
        ({"predictions": pd.DataFrame({"path": ["disc/0.jpg"], "label": "cat"})}, "none of cat"),
        ({"model": lambda images: ["bar"]}, "gave the shape"),
        ({"model": lambda images: [("bar", 0.9)] * len(images)}, "not numbers"),
        ({"model": torch.nn.Linear(2, 2)}, "Wrap it in a function"),
    ],
)
def test_what_cannot_be_audited_is_named(home, given, message):
    with pytest.raises(cdro.CdroError, match=message):
        audit(home, **given)
