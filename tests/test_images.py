import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps

from cdro.core.errors import CdroError
from cdro.data import images
from cdro.data.images import Decoder, Geometry, open_image
from cdro.data.levels import common_levels
from cdro.data.listing import find_images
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
        ("deep.png", Image.fromarray(np.full((6, 8), 190 * 257, np.uint16)), (190, 190, 190)),
        ("float.tif", Image.new("F", (8, 6), 190 / 255), (190, 190, 190)),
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


RAMP = np.linspace(0, 0.999, 64 * 3).reshape(8, 8, 3)


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize(
    ("kind", "dtype", "white"),
    [
        *(("png", "u2", 2**bits) for bits in (8, 10, 12, 16)),
        *(("tiff", dtype, 2**12) for dtype in ("u2", "i2", "u4", "f4")),
        ("tiff", "i4", 2**31),
        *(("tiff", dtype, 1) for dtype in ("f2", "f4", "f8")),
    ],
)
def test_a_deep_image_fills_the_range_that_its_values_use(kind, dtype, white, colour):
    ramp = RAMP if colour else RAMP[..., 2]
    options = {"photometric": "rgb"} if colour and kind == "tiff" else {}
    content = getattr(imagecodecs, f"{kind}_encode")((ramp * white).astype(dtype), **options)
    assert abs(np.asarray(open_image(content, 8)) - 256 * np.atleast_3d(ramp)).max() < 2


def test_a_data_sets_images_share_one_scale_that_an_outlier_does_not_set():
    levels = common_levels([(0, 200), (3, 900), (0, 700), (0, 65535)])
    assert (levels, common_levels([(-1000, 3000)])) == ((0, 1024), (-1024, 4096))
    dark = imagecodecs.png_encode(np.full((8, 8), 200, "u2"))
    shown = [open_image(dark, 8, scale).getpixel((0, 0))[0] for scale in (levels, "own", "format")]
    assert shown == [50, 200, 0]


def test_a_model_of_format_1_keeps_its_own_scale():
    assert Geometry.model_validate({"size": 8, "resize": 8}).levels == "format"


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_turned_as_pillow_turns_it(tmp_path, orientation):
    (exif := Image.Exif())[0x0112] = orientation
    Image.effect_noise((6, 4), 60).save(tmp_path / "a.png", exif=exif)
    expected = ImageOps.exif_transpose(Image.open(tmp_path / "a.png")).convert("RGB")
    assert open_image(tmp_path / "a.png", 8).tobytes() == expected.tobytes()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp"])
def test_broken_exif_and_profiles_do_not_hide_the_picture(tmp_path, name):
    RED.save(tmp_path / name, exif=b"Exif\0\0not a directory", icc_profile=b"nor a profile")
    assert open_image(tmp_path / name, 8).getpixel((3, 3)) == pytest.approx((200, 30, 30), abs=4)


def test_a_colour_profile_is_applied(tmp_path):
    """sRGB's own profile under another name, with its red and blue swapped."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    profile = profile.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    RED.save(
        tmp_path / "a.png", icc_profile=profile.replace("sRGB".encode("utf-16-be"), b"\0o" * 4)
    )
    assert open_image(tmp_path / "a.png", 8).getpixel((3, 3)) == pytest.approx((30, 30, 200), abs=3)


@pytest.mark.slow
def test_huge_images_are_decoded_in_bounded_memory(tmp_path):
    Image.new("RGBA", (8880, 8880), "#ff000080").save(tmp_path / "a.png", compress_level=1)
    script = f"""
import os, pathlib
os.cpu_count = lambda: 4
from cdro.data.images import Decoder
assert not Decoder().try_all([pathlib.Path({str(tmp_path / "a.png")!r})] * 4).faults
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])"""
    kilobytes = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, check=True
    ).stdout
    assert int(kilobytes) < 1.2e6
