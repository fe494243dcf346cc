"""Remakes report.png, the README's picture: the top of the report on the weather model."""

import io
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import sync_playwright

import bridge
from bridge.chapter import weather

WIDTH = 1120

bridge.compare(*weather(), seed=0)  # so that the times shown leave out imports and compiling
with TemporaryDirectory() as folder, sync_playwright() as playwright:
    path = Path(folder, "weather.html")
    bridge.compare(*weather(), seed=0).save_html(path)
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": WIDTH, "height": 1200}, device_scale_factor=1.5)
    page.goto(path.as_uri())
    table = page.locator("#verdicts").bounding_box()
    shot = page.screenshot(clip={"x": 0, "y": 0, "width": WIDTH, "height": table["y"] + table["height"] + 14})
picture = Image.open(io.BytesIO(shot)).convert("RGB").quantize(255, Image.Quantize.MAXCOVERAGE)
picture.save(Path(__file__).with_suffix(".png"), optimize=True)
