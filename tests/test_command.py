"""`cdro` as users call it, and the tutorial as it is written."""

import io
import json
import re
import shutil
import sys
import zipfile

import pandas as pd
import pytest
from hatchling.builders.wheel import WheelBuilder

from cdro.cli import data as commands
from cdro.config.params import read_yaml
from cdro.core.errors import CdroError
from cdro.project.compare import summarise
from photos import make_concepts, make_photos
from project import ROOT, STAGES, Project


def init(folder, **options):
    commands.init(folder, **{"data": None, "images": None, "changes": []} | options)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    home = Project(tmp_path_factory.mktemp("home"))
    make_photos(home / "photos", 72)  # the fewest that discovery takes
    make_photos(home / "new_photos", 2)
    make_concepts(home / "concepts", 6)
    home.log = home.run("bash", "-e", "-c", "\n".join(blocks("docs/tutorial.md", "sh")))
    project = Project(home / "shop")
    project.log = home.log + project.run(
        sys.executable, "-c", *blocks("docs/tutorial.md", "python")
    )
    return project


@pytest.mark.timeout(600)  # it makes two graphs, and embeds the whole vocabulary
@pytest.mark.slow
def test_the_tutorial_runs_as_written(tutorial):
    assert tutorial.json("artifacts/metrics.json")["groups"] == "inferred"
    assert "graded by inferred groups" in tutorial.log
    assert re.search(r"new_photos/bar/1.jpg,bar,[01]", tutorial.log)
    assert "['disc']" in tutorial.log
    assert (tutorial / "model.onnx").stat().st_size > 5e7
    compared = pd.read_csv(io.StringIO(tutorial.run("cdro", "compare", "--csv", "--plot", "a.svg")))
    assert compared[["method", "seeds"]].values.tolist() == [["concept_dro", 1], ["reweight", 1]]
    assert "reweight" in (tutorial / "a.svg").read_text()


@pytest.mark.slow
def test_dvc_sees_changed_added_and_removed_images(tutorial):
    def stale(stage):
        return stage in json.loads(tutorial.run("dvc", "status", "--json", stage))

    photo, concept = tutorial / "../photos/bar/1.jpg", tutorial / "../concepts/backdrop/lawn/1.jpg"
    kept = photo.read_bytes()
    for change in (photo.unlink, lambda: photo.write_bytes(concept.read_bytes())):
        change()
        assert stale("prepare")
    photo.write_bytes(kept)
    assert not stale("prepare")
    shutil.copy(concept, photo.with_name("new.jpg"))
    shutil.copy(photo, concept)
    assert stale("prepare")
    assert stale("generate_concepts")


@pytest.mark.slow
def test_a_queued_run_finds_images_that_git_ignores(tmp_path):
    make_photos(tmp_path / "my photos", 20)
    make_concepts(tmp_path / "ideas")
    inputs = {"data": tmp_path / "my photos", "concepts": tmp_path / "ideas", "backbone": "lenet"}
    init(tmp_path, **inputs)
    project = Project(tmp_path)
    assert project.run("git", "status", "--porcelain") == ""
    output = project.run("dvc", "exp", "run", "--temp", "prepare", "generate_concepts")
    assert "2 classes" in output
    assert "photographs from concepts.folder" in output
    assert ".jpg" not in project.run("git", "log", "--all", "--name-only")


def test_a_wheel_makes_the_same_project_as_the_checkout_and_runs_its_stages(tmp_path, monkeypatch):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    site, one, two = (Project(tmp_path / name) for name in ("site", "one", "two"))
    zipfile.ZipFile(wheel).extractall(site.folder)
    monkeypatch.setenv("PYTHONPATH", str(site.folder))
    command = sys.executable, "-c", "import cdro.cli.main as m; print(m.__file__); m.main()"
    assert str(site.folder) in Project(tmp_path).run(*command, "init", one.folder)
    init(two.folder)
    assert one.run("git", "ls-files", "--stage") == two.run("git", "ls-files", "--stage")
    assert read_yaml(one / "dvc.yaml")["stages"]["report"]["cmd"] == "cdro stage report"

    assert str(site.folder) in one.run(*command, "stage", "configure")
    monkeypatch.delenv("PYTHONPATH")
    two.run("cdro", "stage", "configure")
    for stage in STAGES:  # each module's hash, and that of the report's template
        assert one.json(f"artifacts/code/{stage}.json") == two.json(f"artifacts/code/{stage}.json")


def test_init_takes_prompts_and_a_table_beside_its_images(tmp_path):
    rows = make_photos(tmp_path / "images", 4)
    (tmp_path / "t.csv").write_text(
        "path,label\n" + "".join(f"images/{p},{c}\n" for p, c, _ in rows)
    )
    prompts = ["place/in=A room: #1", "place/out=A lawn", "place/out=A street, x=y"]
    init(tmp_path / "p", data=tmp_path / "t.csv", prompts=prompts)
    params = read_yaml(tmp_path / "p/params.yaml")
    expected = {"place": {"in": ["A room: #1"], "out": ["A lawn", "A street, x=y"]}}
    assert params["prompts"][params["prompt"]] == expected
    assert params["data"]["images"] == str(tmp_path / "images")


def test_init_overwrites_nothing_and_leaves_nothing_when_it_refuses(tmp_path):
    (tmp_path / "params.yaml").write_text("mine")
    with pytest.raises(CdroError, match=r"already has params\.yaml"):
        init(tmp_path)
    make_photos(tmp_path / "photos", 4)
    with pytest.raises(CdroError, match="Name the shortcut"):
        init(tmp_path / "new", data=tmp_path / "photos")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["params.yaml", "photos"]
    assert (tmp_path / "params.yaml").read_text() == "mine"


def test_compare_groups_seeds_and_counts_a_repeated_run_once():
    found = [("near", 0, 0.9), ("near", 1, 0.7), ("far", 0, 0.5), ("near", 0, 0.1)]
    unset = {0: None, 1: "preset"}  # two spellings of one setting
    runs = [
        ("main", {"prompt": p, "seed": s, "dro": {"lr": unset[s]}}, {"worst_group": w})
        for p, s, w in found
    ]
    settings, counts, means, deviations = summarise(runs)
    assert (settings, counts, means.worst_group.tolist()) == (["prompt"], [1, 2], [0.5, 0.8])
    assert deviations.worst_group["near"] == pytest.approx(0.2 / 2**0.5)


def test_help_loads_no_heavy_library(tmp_path):
    script = "import sys, cdro.cli.main as m; m.parser(); print('numpy' in sys.modules)"
    assert Project(tmp_path).run(sys.executable, "-c", script) == "False\n"


@pytest.mark.parametrize("page", ["docs/python.md", "docs/wasserstein.md"])
def test_the_examples_run(page):
    names = {}
    exec("\n".join(blocks(page, "python")), names)
    assert "torch" in names


@pytest.mark.parametrize(
    ("data", "concepts", "message"),
    [
        ("data", "ideas", "holds the project's outputs"),
        ("photos", "photos/ideas", "count as a class"),
    ],
)
def test_init_refuses_inputs_that_overlap(tmp_path, data, concepts, message):
    make_photos(tmp_path / data, 4)
    make_concepts(tmp_path / concepts)
    with pytest.raises(CdroError, match=message):
        init(tmp_path, data=tmp_path / data, concepts=tmp_path / concepts)


def test_images_that_dvc_would_commit_to_git_are_refused(tmp_path):
    project = Project.copy_of_checkout(tmp_path, {"dataset": "custom", "data.root": "mine"})
    make_photos(tmp_path / "mine", 4)
    with pytest.raises(CdroError, match="git does not ignore mine"):
        project.call(last="configure")


@pytest.mark.slow
def test_a_projects_first_experiment_gives_no_warning(tmp_path):
    Project(tmp_path).run("cdro", "init", ".")
    assert "WARNING" not in Project(tmp_path).run("dvc", "exp", "run", "fetch_backbone")


def test_a_first_run_hashes_each_large_input_in_one_way(tmp_path):
    from dvc.repo import Repo

    make_concepts(tmp_path / "my ideas, é")
    init(tmp_path, concepts=tmp_path / "my ideas, é")
    with Repo(str(tmp_path)) as repo:
        deps = [dep for stage in repo.index.stages for dep in stage.deps]
    large = [dep for dep in deps if not dep.def_path.endswith((".json", ".yaml"))]
    assert "my ideas, é" in [dep.def_path for dep in large]
    assert {dep.hash_name for dep in large} == {"md5"}
