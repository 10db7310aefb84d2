"""A project and a model that release 0.1.0 made, under this release."""

import io
import re
import shutil
import sys

import pandas as pd
import pytest

import cdro
from cdro.config.params import flatten, read_yaml
from cdro.project.model import find_model
from photos import make_concepts, make_photos
from project import ROOT, Project

RELEASED = "80da96b"
SETTINGS = {"model.size": 48, "erm.steps": 30, "dro.steps": 30, "prompt": "distant"}
SETTINGS |= {"model.squash": False}  # which keeps the centre crop


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """The old project runs its own copy of the old library, with no help from the installed one."""
    home = Project(tmp_path_factory.mktemp("home"))
    Project(ROOT).run("git", "archive", f"--output={home / 'old.tar'}", RELEASED)
    shutil.unpack_archive(home / "old.tar", home / "old", filter="data")
    table = pd.DataFrame(make_photos(home / "photos", 80), columns=["path", "label", "backdrop"])
    table["split"] = [
        ("train", "train", "train", "train", "val", "test", "test")[n % 7] for n in table.index
    ]
    table.to_csv(home / "photos/table.csv", index=False)  # given splits are not cross-fitted
    make_concepts(home / "concepts")
    script = "import sys; sys.path.insert(0, 'old/stages'); from cdro.cli.main import main; main()"
    options = ["--data", "photos", "--concepts", "concepts", "--backbone", "timm/resnet18.a1_in1k"]
    home.run(sys.executable, "-c", script, "init", "shop", *options)
    shop = Project(home / "shop")
    shop.set(SETTINGS)
    with (shop / "params.yaml").open("a") as file:
        file.write("# my own remark\n")
    assert "hash_code" in shop.stages_run_by("dvc", "exp", "run", "--name", "before")
    return home


@pytest.fixture
def shop(home, tmp_path):
    return Project(shutil.copytree(home / "shop", tmp_path / "shop"))


def test_an_old_model_predicts_as_it_did(home, shop):
    before = pd.read_csv(shop / "artifacts/evaluation/predictions.csv")
    files = [home / "photos" / path for path in before.path]
    now = pd.read_csv(io.StringIO(shop.run("cdro", "predict", *files)))
    assert now.label.equals(before.prediction)
    assert now.probability.tolist() == pytest.approx(before.probability.tolist(), abs=1e-5)


def test_an_upgrade_keeps_settings_experiments_and_models_and_does_as_well(shop):
    params, metrics = read_yaml(shop / "params.yaml"), shop.json("artifacts/metrics.json")
    model = (shop / "artifacts/model/head.safetensors").read_bytes()
    (shop / "stages/mine.py").write_text("mine")
    assert "prompt was 'distant', which had no effect" in shop.run("cdro", "upgrade")
    assert [path.name for path in (shop / "stages").iterdir()] == ["mine.py"]
    assert (
        flatten(read_yaml(shop / "params.yaml")).items()
        >= (flatten(params) | {"prompt": "near"}).items()
    )
    assert "# my own remark" in (shop / "params.yaml").read_text()
    assert (shop / "artifacts/model/head.safetensors").read_bytes() == model
    assert shop.json("cdro.json")["release"] == cdro.__version__

    shop.run("dvc", "exp", "run", "--name", "after", "-S", "dro.fallback=false")  # as in 0.1.0
    again = shop.json("artifacts/metrics.json")
    assert again.keys() >= metrics.keys()
    assert again["erm"]["average"] >= metrics["erm"]["average"]
    assert all(again[key] >= metrics[key] for key in ("average", "weighted_average"))
    assert again["concepts"] == metrics["concepts"]
    assert cdro.load(shop / "artifacts/model").classes == ["bar", "disc"]
    compared = pd.read_csv(io.StringIO(shop.run("cdro", "compare", "--csv")))
    assert compared.prompt.tolist() == ["distant", "near"]
    status = shop.run("git", "status", "--porcelain")
    shop.run("cdro", "upgrade")
    assert shop.run("git", "status", "--porcelain") == status
    shop.run("dvc", "exp", "apply", "before")
    assert find_model(shop.folder).classes == ["bar", "disc"]
    assert (shop / "artifacts/model/head.safetensors").read_bytes() == model
    shop.run("cdro", "upgrade")
    assert "cdro stage" in (shop / "dvc.yaml").read_text()


@pytest.mark.parametrize("name", ["dvc.yaml", "stages/cdro/training/loop.py"])
def test_an_edited_file_is_replaced_only_when_asked_and_then_kept(shop, name):
    edited = (shop / name).read_text() + "# mine\n"
    (shop / name).write_text(edited)
    status = shop.run("git", "status", "--porcelain")
    assert f"You have edited {name}," in shop.run("cdro", "upgrade", fails=True)
    assert shop.run("git", "status", "--porcelain") == status
    shop.run("cdro", "upgrade", "--force")
    assert (shop / "before-upgrade-1" / name).read_text() == edited
    assert not (shop / "stages").exists()


def test_a_project_of_a_later_release_is_refused(tmp_path):
    Project(tmp_path).run("cdro", "init", "new")
    project = Project(tmp_path / "new")
    record = (project / "cdro.json").read_text()
    (project / "cdro.json").write_text(record.replace(cdro.__version__, "99.0.0"))
    for command in (["upgrade"], ["stage", "configure"]):
        assert "release 99.0.0" in project.run("cdro", *command, fails=True)


def test_the_released_docs_python_and_settings_still_work(home, shop, monkeypatch):
    monkeypatch.chdir(shop.folder)
    shutil.copytree(home / "photos", shop / "../new_photos")
    for page in ("python", "tutorial"):
        text, names = (home / f"old/docs/{page}.md").read_text(), {}
        exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), names)
        assert "cdro" in names
    then, now = (read_yaml(folder / "params.yaml") for folder in (home / "old", ROOT))
    assert then.keys() == now.keys()
    assert all(
        then[name].keys() <= now[name].keys() for name in then if isinstance(then[name], dict)
    )
