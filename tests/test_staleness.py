"""What makes a stage run again, and what must not."""

import shutil

import huggingface_hub
import pytest
import timm  # noqa: F401  (before a test replaces the hub's function that it binds)

from cdro.core.errors import CdroError
from cdro.project.model import find_model
from cdro.runtime import fingerprint
from project import ROOT, STAGES, Project
from tiny import save_backbone


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    save_backbone(folder / "data/weights/mine", 0)
    # Random weights hardly see the class, and doubt in the labels would bring in SigLIP.
    settings = {"model.backbone": "data/weights/mine", "labels.vouched": True}
    project = Project.with_photos(folder, settings)
    project.run("dvc", "repro")
    return project


@pytest.fixture
def project(first_run, tmp_path):
    return Project(shutil.copytree(first_run.folder, tmp_path / "copy"))


def configured(project):
    project.call(last="configure")
    files = [*project.folder.glob("artifacts/settings/*"), *project.folder.glob("artifacts/code/*")]
    return {f"{file.parent.name}/{file.stem}": file.read_text() for file in files}


def changed(before, after):
    return {name for name in before if before[name] != after[name]}


@pytest.mark.slow
def test_a_backbones_folder_changed_in_place_is_noticed(project):
    before = (project / "artifacts/encoded/penultimate.npy").read_bytes()
    save_backbone(project / "data/weights/mine", 1)
    project.call(last="encode_images")
    assert (project / "artifacts/encoded/penultimate.npy").read_bytes() != before


def test_a_generators_folder_changed_in_place_is_noticed(project, tmp_path):
    shutil.rmtree(project / "data/concepts/backdrop")
    (tmp_path / "generator").mkdir()
    project.set({"dataset": "waterbirds", "concepts.generator": str(tmp_path / "generator")})
    before = configured(project)
    (tmp_path / "generator/unet.safetensors").write_text("new")
    assert changed(before, configured(project)) == {"settings/concepts"}


@pytest.mark.parametrize("backbone", ["facebook/dinov2-small", "resnet50", "resnet18"])
def test_a_moved_hub_revision_is_noticed(project, monkeypatch, backbone):
    shutil.rmtree(project / "data/concepts/backdrop")
    project.set({"dataset": "waterbirds", "model.backbone": backbone})
    asked, found = set(), []
    for commit in ("aaa", "bbb"):
        path = f"snapshots/{commit}/config.json"
        monkeypatch.setattr(
            huggingface_hub, "hf_hub_download", lambda n, *_, p=path, **__: asked.add(n) or p
        )
        found.append(configured(project))
    assert changed(*found) == {"settings/model", "settings/concepts"}
    assert asked - {"google/siglip-base-patch16-224"} <= {
        backbone,
        "timm/resnet50.tv_in1k",
        "timm/resnet18.a1_in1k",
    }


def test_a_new_release_of_a_library_reruns_the_stages_that_use_it(project, monkeypatch):
    before, real = configured(project), fingerprint.version_of
    monkeypatch.setattr(
        fingerprint, "version_of", lambda name: real(name) + ".1" * (name == "torch")
    )
    moved = changed(before, configured(project))
    assert {"code/encode_images", "code/train_erm", "code/train_dro"} <= moved
    assert not moved & {"code/prepare", "code/fit_labels", "code/evaluate"}
    assert all(f"artifacts/code/{name}.json" in STAGES[name]["deps"] for name in list(STAGES)[1:])


@pytest.mark.slow
def test_a_new_training_setting_or_method_encodes_nothing_again(first_run):
    added = {
        "training/settings.py": '    smoothing: NonNegative = setting("of the labels", 0)\n',
        "training/methods.py": 'METHODS["again"] = Method("Again", even_groups)\n',
    }
    for name, line in added.items():
        with (first_run / "stages/cdro" / name).open("a") as file:
            file.write(line)
    ran = first_run.stages_run_by("dvc", "repro")
    assert "train_dro" in ran
    early = {"fetch_backbone", "prepare", "generate_concepts", "encode_images", "extract_features"}
    assert not ran & {*early, "embed_concepts", "fit_cavs", "fit_labels"}
    assert (ROOT / "stages/cdro/training/settings.py").read_text().count("smoothing") == 0


@pytest.mark.parametrize(
    "fault",
    [
        lambda project: project.set({"method": "misspelt"}),
        lambda project: project.set({"data.root": "."}),
        lambda project: project.set({"labels.depth": "misspelt"}),
        lambda project: (project / "data/raw/bar/1.jpg").write_text("damaged"),
    ],
)
@pytest.mark.slow
def test_the_model_of_an_earlier_run_is_not_served_after_a_failed_one(project, fault):
    assert find_model(project.folder).classes == ["bar", "disc"]
    fault(project)
    project.run("dvc", "repro", fails=True)
    with pytest.raises(CdroError, match="from an earlier run"):
        find_model(project.folder)
    assert find_model(project / "artifacts/model").classes == ["bar", "disc"]


@pytest.mark.slow
def test_the_model_of_an_experiment_that_was_applied_is_served(project):
    project.commit()
    for name, lr in (("first", 0.01), ("second", 0.02)):
        project.run("dvc", "exp", "run", "--name", name, "-S", f"dro.lr={lr}", "train_dro")
    second = find_model(project.folder).head.weight
    project.run("dvc", "exp", "apply", "first")
    assert (find_model(project.folder).head.weight != second).any()


def test_a_model_that_was_pulled_alone_is_served(project):
    for folder in (project / "data/prepared", *project.folder.glob("artifacts/*/")):
        if folder.name != "model":
            shutil.rmtree(folder)
    assert find_model(project.folder).classes == ["bar", "disc"]
