import numpy as np
import pytest
from PIL import Image

from cdro.core.errors import CdroError
from cdro.data import images
from cdro.data.images import Decoder, Geometry, find_images, open_image
from cdro.runtime.parallel import in_parallel

RED = Image.new("RGB", (8, 6), (200, 30, 30))


@pytest.mark.parametrize(
    ("name", "image", "shown"),
    [
        ("a.JPG", RED, (200, 30, 30)),
        ("a.webp", RED, (200, 30, 30)),
        ("cmyk.jpg", RED.convert("CMYK"), (200, 30, 30)),
        ("palette.png", RED.quantize(), (200, 30, 30)),
        ("grey.png", Image.new("L", (8, 6), 90), (90, 90, 90)),
        ("deep.png", Image.fromarray(np.full((6, 8), 90 * 257, np.uint16)), (90, 90, 90)),
        ("float.tif", Image.new("F", (8, 6), 90 / 255), (90, 90, 90)),
        ("alpha.png", Image.new("RGBA", (8, 6), (0, 0, 0, 0)), (255, 255, 255)),
    ],
)
def test_a_file_opens_as_a_viewer_shows_it(tmp_path, name, image, shown):
    image.save(tmp_path / name)
    (path,) = find_images(tmp_path)
    assert np.asarray(open_image(path, 8))[3, 3].tolist() == pytest.approx(shown, abs=4)


def test_exif_rotation_is_applied(tmp_path):
    upright = Image.linear_gradient("L").resize((40, 60)).convert("RGB")
    exif = Image.Exif()
    exif[0x0112] = 6
    upright.rotate(90, expand=True).save(tmp_path / "a.jpg", exif=exif)
    assert abs(np.asarray(open_image(tmp_path / "a.jpg", 64), int) - np.asarray(upright)).max() < 6


def test_system_files_are_not_images(tmp_path):
    for name in ("a/1.jpg", "a/._1.jpg", "a/Thumbs.db", ".DS_Store", ".ipynb_checkpoints/1.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert find_images(tmp_path) == [tmp_path / "a/1.jpg"]


def test_every_bad_file_is_listed_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "PIXELS", 256 * 256)
    Image.effect_noise((256, 256), 50).save(tmp_path / "good.jpg")
    Image.new("RGB", (300, 300)).save(tmp_path / "huge.png")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "good.jpg").read_bytes()[:5000])
    (tmp_path / "text.jpg").write_text("<html>")
    decoder = Decoder(Geometry(size=8, resize=8))
    list(in_parallel(decoder, [*find_images(tmp_path), tmp_path / "gone.jpg"]))
    causes = r"(?s)cut.jpg: unreadable.*gone.jpg: missing.*huge.png: over.*text.jpg: not an.*4 of 5"
    with pytest.raises(CdroError, match=causes):
        decoder.check(5)


def test_parallel_results_keep_their_order():
    assert list(in_parallel(str, range(23), 10)) == [
        [str(n) for n in range(start, min(start + 10, 23))] for start in (0, 10, 20)
    ]
