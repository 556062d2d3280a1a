"""The examples in the docs run: `python` and `sh` blocks, in order, in a folder of samples."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import cv2
import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# One process for a page's Python, which calls out for each shell block in its turn.
RUNNER = """
import subprocess, sys
blocks, names = sys.argv[1:], {"__name__": "example"}
for language, code in zip(blocks[::2], blocks[1::2]):
    print(code, file=sys.stderr, flush=True)
    if language == "sh":
        subprocess.run(["bash", "-e", "-c", code], check=True)
    else:
        exec(code, names)
"""


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.fixture(scope="module")
def samples(data, mirror, tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    files = {
        "walk.mp4": data / "clips/two_people_walking.mp4",
        "squats.mp4": data / "home/s3_ADL_07.mp4",
        "couple.jpg": mirror / "test_couple.jpg",
        "sparklers.raw": mirror / "evt2.raw",
        "posenet.tflite": mirror / "posenet_mobilenet_v1_075_481_641_quant_decoder.tflite",
    }
    files |= {path.name: path for path in data.glob("yolo/*") if path.suffix != ".pt"}
    files |= {f"photos/{path.name}": path for path in sorted(data.glob("coco/images/*"))[:3]}
    for split in ("train", "test"):
        with tarfile.open(data / f"nmnist_small/{split}_0.tar.gz") as archive:
            members = [member for member in archive if member.isfile()]
            for digit in range(3):
                chosen = [each for each in members if f"/{digit}/" in each.name][:4]
                archive.extractall(folder / "digits", chosen, filter="data")
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / name)
    (folder / "depth").mkdir()
    for index in range(3):
        np.savez(folder / f"depth/{index}.npz", **disparity_frame(data / "stereo/motorcycle"))
    return folder


def disparity_frame(scene):
    picture = cv2.imread(str(scene / "motorcycle_left.png"))[100:340, 200:520]
    (true_disparity,) = np.load(scene / "motorcycle_disp.npz").values()
    disparity = np.nan_to_num(true_disparity[100:340, 200:520] + 31.086, posinf=0)
    y, u, v = np.split(cv2.cvtColor(picture, cv2.COLOR_BGR2YUV_I420), [240, 300])
    return {
        "y_src": y,
        "u_src": u.reshape(120, 160),
        "v_src": v.reshape(120, 160),
        "disp_src": np.rint(32 * disparity).astype(np.uint16),
        "bf_mm_src": np.float32([994.978 * 193.001]),
        "proj_src": np.float32([994.978, 111.193, 154.877]),
    }


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=name_of)
def test_examples_run(page, samples, tmp_path):
    blocks = BLOCK.findall(page.read_text())
    if any(re.search("torch|kinesight train", code) for _, code in blocks):
        pytest.importorskip("torch")
    shutil.copytree(samples, tmp_path, dirs_exist_ok=True)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [sys.executable, "-c", RUNNER, *(part for block in blocks for part in block)],
        cwd=tmp_path,
        env={**os.environ, "PATH": path, "MPLBACKEND": "agg"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr[-3000:]


def prose_of(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_a_file_and_a_heading(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)", prose_of(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_tables_are_filled(page):
    text = page.read_text()
    assert not re.findall(r"<!-- table: (\w+) -->\s*<!-- end", text)
