"""A learner's first minutes, in a real browser."""

import os
import re
import secrets
import shutil
import subprocess
import sys

import pytest

from warpwise.course import catalog

playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright")
BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
PATIENCE_MS = 300_000


@pytest.fixture
def lab_url(tmp_path):
    token = secrets.token_hex()
    command = [sys.executable, "-c", "from warpwise.cli import main; main()", "lab"]
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--LabApp.news_url=None"]
    settings = {"WARPWISE_HOME": str(tmp_path), "JUPYTER_CONFIG_DIR": str(tmp_path / ".jupyter")}
    with subprocess.Popen(
        command + options,
        env=os.environ | settings | {"JUPYTER_TOKEN": token},
        stderr=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            found = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in server.stderr)
            yield f"{next(filter(None, found))[0]}/?token={token}"
        finally:
            server.terminate()
            server.communicate()


@pytest.mark.skipif(BROWSER is None, reason="needs chromium or google-chrome on the PATH")
def test_solving_the_first_exercise_in_jupyterlab(lab_url, answers_folder, tmp_path):
    exercise = catalog.exercises()[0]
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=BROWSER).new_page()
        page.set_viewport_size({"width": 1200, "height": 6000})  # cells out of view are not drawn
        page.set_default_timeout(PATIENCE_MS)
        page.goto(lab_url)
        page.get_by_text("| Idle").wait_for()

        def cell_with(text):
            return page.locator(".jp-CodeCell .cm-content", has_text=text).first

        cell_with("%load_ext warpwise").press("Control+Enter")
        page.get_by_text("Kernels run").first.wait_for()
        answer = cell_with(f"%%exercise {exercise.name}")
        answer.click()
        page.keyboard.press("Control+a")
        page.keyboard.insert_text(f"%%exercise {exercise.name}\n{exercise.solution_text()}")
        page.keyboard.press("Control+Enter")
        verdict = page.locator(".jp-OutputArea b", has_text=f"{exercise.name}:").inner_text()
        page.screenshot(path=tmp_path / "verdict.png")
    assert verdict == f"✓ {exercise.name}: passed"
    assert (answers_folder / exercise.file_name).is_file()
