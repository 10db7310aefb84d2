import pytest

from cdro.config.params import flatten, read_yaml
from cdro.config.resolve import resolve
from cdro.config.settings import DECLARED
from cdro.core.errors import CdroError
from cdro.project.params import new_params, settings_of
from project import ROOT


def test_params_yaml_shows_every_setting_at_its_default(tmp_path):
    assert (ROOT / "params.yaml").read_text() == new_params({})
    params = read_yaml(ROOT / "params.yaml")
    assert list(flatten(params)) == list(DECLARED)
    assert settings_of(params, tmp_path) == resolve({})


def test_preset_and_null_both_leave_a_setting_to_the_presets():
    assert resolve({"dro": {"lr": "preset"}, "erm": {"steps": None}}) == resolve({})


@pytest.mark.parametrize(
    ("dataset", "batch_size", "erm", "dro"),
    [
        ("cmnist", 32, (1e-3, 5e-4, 5, "last"), (1e-3, 5e-4, 20, "best")),
        ("waterbirds", 128, (1e-3, 1e-4, 300, "best"), (1e-5, 1.0, 300, "last")),
        ("celeba", 128, (1e-4, 1e-4, 300, "best"), (1e-5, 0.1, 300, "last")),
    ],
)
def test_the_paper_recipe_has_the_published_settings(dataset, batch_size, erm, dro):
    settings = resolve({"dataset": dataset, "recipe": "paper"})
    for t, expected in ((settings.erm, erm), (settings.dro, dro)):
        assert (t.lr, t.weight_decay, t.epochs, t.select) == expected
        assert (t.optimizer, t.schedule, t.augment) == ("sgd", "constant", "none")
        assert (t.batch_size, t.steps) == (batch_size, None)
    assert (settings.dro.step_size, settings.labels.rule) == (0.01, "published")


def test_the_tuned_erm_has_the_robust_models_budget_and_augmentation():
    settings = resolve({})
    for name in ("steps", "epochs", "batch_size", "augment"):
        assert getattr(settings.erm, name) == getattr(settings.dro, name)


def test_epochs_replace_the_presets_steps():
    dro = resolve({"dro": {"epochs": 3}}).dro
    assert (dro.epochs, dro.steps) == (3, None)


def test_a_number_as_dvc_writes_it_is_a_number(tmp_path):
    (tmp_path / "params.yaml").write_text("dro:\n  lr: 1e-05\n")
    assert resolve(read_yaml(tmp_path / "params.yaml")).dro.lr == 1e-5


def test_a_palette_takes_names_and_codes():
    settings = resolve({"data": {"palette": ["Red", "#00FF00", "#00f"]}})
    assert settings.data.painted == {"colour": ["#ff0000", "#00ff00", "#0000ff"]}


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"datset": "cmnist"}, "Did you mean dataset?"),
        ({"dataset": "CMNIST"}, "Did you mean cmnist?"),
        ({"recipe": ["paper"]}, "recipe: ['paper'] is not known"),
        ({"method": "concept-dro"}, "Did you mean concept_dro?"),
        ({"dro": {"epoch": None}}, "Did you mean dro.epochs?"),
        ({"dro": 3}, "dro should hold"),
        ({"dro": {"lr": -1}}, "dro.lr: -1 is not allowed"),
        ({"dro": {"lr": float("nan")}}, "dro.lr: nan is not allowed"),
        ({"erm": {"epochs": 2.5}}, "erm.epochs: 2.5 is not allowed"),
        ({"erm": {"epochs": True}}, "erm.epochs: True is not allowed"),
        ({"erm": {"epochs": 1, "steps": 1}}, "both set"),
        ({"erm": {"optimizer": "AdamW"}}, "Did you mean adamw?"),
        ({"seed": -1}, "seed: -1 is not allowed"),
        ({"data": {"p_corr": 95}}, "data.p_corr: 95 is not allowed"),
        ({"data": {"palette": ["red", None]}}, "colours in quotes"),
        ({"data": {"palette": ["red", "#f00"]}}, "repeats a colour"),
        ({"concepts": {"steps": 4}}, "concepts.steps has no effect"),
        ({"method": "reweight", "dro": {"rho": 1}}, "dro.rho has no effect"),
        ({"data": {"root": "photos"}}, "set dataset to custom"),
        ({"dataset": "waterbirds", "data": {"images": "photos"}}, "data.images has no effect"),
        (
            {"prompt": "p", "prompts": {"p": {"a": {n: f"Room {n}" for n in range(51)}}}},
            "51 values of prompts.p.a, and the limit is 50",
        ),
        ({"model": {"weights": "mine.pth"}}, "model.weights has no effect"),
        ({"model": {"frozen": True}}, "no pretrained weights"),
        ({"prompt": "p", "prompts": {"p": {"a": {"b": "A cat", "c": "a  cat"}}}}, "told apart"),
        ({"prompt": "p", "prompts": {"p": {"a": {"b": "A cat"}}}}, "two or more values"),
        ({"compute": {"device": "gpu"}}, "Choose from: auto, cpu, cuda"),
    ],
)
def test_a_wrong_setting_gets_advice(params, message):
    with pytest.raises(CdroError) as error:
        resolve(params)
    assert message in str(error.value)


def test_the_reference_explains_every_setting():
    reference = (ROOT / "docs/parameters.md").read_text()
    keys = {name: name.rpartition(".")[2] for name in DECLARED}
    assert [name for name, key in keys.items() if f"{key}`" not in reference] == []
