"""The report, in a real browser."""

import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import pysiren

MARKUP = "<img src=x onerror=document.title='run'>&amp;$x^$"


@pytest.fixture(scope="module")
def browser():
    if not (path := os.environ.get("CHROMIUM") or shutil.which("chromium")):
        pytest.skip("chromium is not on PATH, and CHROMIUM is not set")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="module")
def page_file(small_fit, tmp_path_factory):
    """Of one good fit, and one that has not converged and has markup wherever a user can put it."""
    catalog, model, tree = small_fit.catalog, small_fit.model, small_fit.tree.copy()
    names = np.array([f"{MARKUP}{i}" for i in range(12)], dtype=object)
    events = catalog.events.assign_coords(event=names)
    tree["catalog"] = replace(catalog, events=events, threshold=MARKUP).to_tree()
    for group in ("events", "log_likelihood"):
        tree[group] = tree[group].to_dataset().assign_coords(event=names)
    sources = {name: f"{text}// </pre>{MARKUP}\n" for name, text in model.program.sources.items()}
    stored = replace(model, name=MARKUP, program=replace(model.program, sources=sources))
    tree.attrs = tree.attrs | {"problems": '["R-hat is high."]', "model": stored.to_json()}
    path = tmp_path_factory.mktemp("report") / "report.html"
    with pytest.MonkeyPatch.context() as patch:  # what the pictures show is tested elsewhere
        patch.setattr("pysiren.figures.canvas.DRAWS", 8)
        patch.setattr("pysiren.reports.page._DPI", 40)
        pysiren.report({"good": small_fit, MARKUP: pysiren.Fit(tree)}, path)
    return path


@pytest.mark.parametrize("width", [1200, 380])
def test_the_page_in_a_browser(browser, page_file, small_fit, width):
    page = browser.new_page(viewport={"width": width, "height": 800})
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(page_file.as_uri())
    assert (requests, complaints) == ([page_file.as_uri()], [])

    good, bad = page.locator(".result").all()
    assert f"H0 = {np.median(small_fit.draws('H0')):.1f}" in good.inner_text()
    assert good.locator(".verdict").inner_text() == "Converged."
    assert "NOT CONVERGED" in bad.inner_text()
    assert bad.locator(".verdict").bounding_box()["y"] < 800

    images = page.evaluate("[...document.images].map(i => i.naturalWidth > 0 && i.alt != '')")
    assert images == [True] * (2 + 2 * 10)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.title() == f"pysiren: good, {MARKUP}"
    bad.locator("a").click()
    assert page.locator("h2:target").inner_text() == MARKUP
    page.get_by_text("Every event").last.click()
    assert page.get_by_role("rowheader", name=f"{MARKUP}11").is_visible()
    assert MARKUP in page.locator("pre").last.text_content()
