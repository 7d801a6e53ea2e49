"""The pages of a review and of a study, used with a mouse, fingers and keys."""

import csv
import shutil
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import pytest

import fhdgpu
from fhdgpu.drawings import draw_butterflies
from tests import pictures
from tests.cli.test_commands import call

STRAY = "yellow-edged/a  stray copy.png"
MISFILED = "yellow-edged/misfiled.png"
BROKEN = '=<img src=x onerror="alert(1)">, <!--<script>.png'


@pytest.fixture(scope="module")
def folder(browser, tmp_path_factory):
    """Return the folder of a review of butterflies, with a misfiled one, two kinds of copy and a broken file."""
    folder = tmp_path_factory.mktemp("pages")
    images = folder / "images"
    for number, (species, image) in enumerate(draw_butterflies(96)):
        pictures.save(images / species / f"{number}.png", image)
    min((images / "red-banded").iterdir()).rename(images / MISFILED)
    shutil.copy(min((images / "blue-eyed").iterdir()), images / STRAY)
    shutil.copy(min((images / "blue-banded").iterdir()), images / "blue-banded/again.png")
    (images / BROKEN).write_text("no image")
    fhdgpu.review(fhdgpu.extract(images, folder / "a.fhd"), folder / "review.html")
    return folder


@pytest.fixture
def page(tab, folder):
    tab.goto((folder / "review.html").as_uri())
    return tab


def is_phone(page):
    return page.viewport_size["width"] < 500


def center(element):
    box = element.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def press(element):
    """Tap an element on a phone, and click it elsewhere."""
    element.tap() if is_phone(element.page) else element.click()


def card_of(page, path):
    """Return the first card that is about a file."""
    return page.locator(".card").filter(has=page.locator(".path", has_text=path)).first


def download(page, tmp_path):
    """Download the decisions, and return their file and each one's path, decision and label."""
    with page.expect_download() as started:
        press(page.locator("#download"))
    file = tmp_path / "decisions.csv"
    started.value.save_as(file)
    with file.open(encoding="utf-8-sig", newline="") as text:
        return file, {tuple(row[:3]) for row in list(csv.reader(text))[1:]}


def test_decisions_survive_a_reload_and_give_a_cleaner_collection(page, folder, tmp_path):
    for path in STRAY, MISFILED, BROKEN:
        press(card_of(page, path).get_by_role("button", name="Accept"))
    for box in card_of(page, "again.png").get_by_role("checkbox").all():
        press(box)
    outlier = page.locator("#outliers ~ .cards .card").first
    press(outlier.get_by_role("button", name="Dismiss"))
    page.reload()
    assert page.locator("#count").inner_text() == "5 decided"

    store = shutil.copytree(folder / "a.fhd", tmp_path / "a.fhd")  # `apply` notes the dismissals in it.
    changes = fhdgpu.apply(store, download(page, tmp_path)[0], tmp_path / "clean")["changes"].to_pylist()
    original = min((folder / "images/blue-banded").iterdir())
    left_out = {row["path"] for row in changes if row["change"] == "left out"}
    assert left_out == {STRAY, BROKEN, f"blue-banded/{original.name}"}
    assert (tmp_path / "clean/red-banded/misfiled.png").exists()
    later = fhdgpu.review(fhdgpu.extract(tmp_path / "clean", tmp_path / "clean.fhd"))
    assert not later["duplicates"]
    assert not later["skipped"]
    assert outlier.get_attribute("aria-label") not in later["outliers"]["path"].to_pylist()


def test_an_image_in_two_classes_is_one_card_that_keeps_it_in_its_own_class(page, folder):
    original = f"blue-eyed/{min((folder / 'images/blue-eyed').iterdir()).name}"
    assert page.locator(".card").filter(has=page.locator(".path", has_text=original)).count() == 1
    assert "suggest blue-eyed" in card_of(page, original).inner_text()
    assert {"1\nimage in two classes", "1\ngroup of duplicates"} <= set(
        page.locator("nav a").all_inner_texts()
    )


def test_keys_decide_and_move_on_and_a_typed_label_stays_text(page, tmp_path):
    page.keyboard.press("j")
    page.keyboard.press("l")
    page.keyboard.press("r")
    page.keyboard.type('=<b>"a", d')
    page.keyboard.press("Enter")
    assert card_of(page, MISFILED).locator("output").inner_text() == '✓ relabel as =<b>"a", d'
    page.keyboard.type("kku")
    assert download(page, tmp_path)[1] == {(MISFILED, "relabel", '\'=<b>"a", d')}


def test_the_tile_under_the_pointer_is_the_one_that_is_named(page):
    for tile in page.locator("#tiles i").all()[:8]:
        if is_phone(page):
            assert tile.bounding_box()["width"] >= 32
            tile.tap()
        else:
            tile.scroll_into_view_if_needed()
            page.mouse.move(*center(tile), steps=4)
        assert page.locator("#inspector .path").inner_text() == tile.get_attribute("aria-label")
        if is_phone(page):
            page.get_by_label("Close").tap()


def test_the_map_zooms_around_the_pointer_and_moves(page):
    tile = page.locator("#tiles i").nth(40)
    tile.evaluate("tile => tile.scrollIntoView({ block: 'center', inline: 'center' })")
    x, y = center(tile)
    width = tile.bounding_box()["width"]
    if is_phone(page):
        touchscreen = page.context.new_cdp_session(page)
        for step, gap in enumerate(range(5, 50, 5)):
            points = [{"x": x, "y": y - gap}, {"x": x, "y": y + gap}]
            event = {"type": "touchMove" if step else "touchStart", "touchPoints": points}
            touchscreen.send("Input.dispatchTouchEvent", event)
        touchscreen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    else:
        page.mouse.move(x, y)
        page.keyboard.down("Control")
        page.mouse.wheel(0, -100)
        page.keyboard.up("Control")
    page.wait_for_function(f"() => document.querySelector('#tiles i').offsetWidth > {1.2 * width}")
    assert center(tile) == pytest.approx((x, y), abs=width / 2)
    if not is_phone(page):
        page.mouse.down()
        page.mouse.move(x - 20, y, steps=4)
        page.mouse.up()
        assert center(tile)[0] == pytest.approx(x - 20, abs=2)
    press(page.get_by_role("button", name="Whole map"))
    assert page.locator("#viewport").evaluate(
        "v => v.scrollWidth <= v.clientWidth && v.scrollHeight <= v.clientHeight"
    )


def test_a_path_is_selected_as_it_is_spelled_and_its_ending_is_not_broken(page, folder):
    card_of(page, STRAY).locator(".path", has_text=STRAY).click()
    assert page.evaluate("getSelection().toString()") == STRAY
    assert page.locator(".card .path span").evaluate_all(
        "ends => ends.every(end => end.getClientRects().length == 1)"
    )
    assert f"Paths start from {folder / 'images'}" in page.locator("p").first.inner_text()


@pytest.fixture(scope="module")
def study(folder):
    for species in "red-banded", "orange-edged":
        for file in sorted((folder / "images" / species).iterdir())[:3]:
            (folder / "few" / species).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, folder / "few" / species)
    call("study", folder / "few", "-o", folder / "study")


@pytest.mark.usefixtures("study")
@pytest.mark.parametrize("name", ["review.html", "study/report.html"])
def test_a_page_fits_the_window_follows_the_theme_and_links_its_tables(tab, folder, name):
    tab.goto((folder / name).as_uri())
    assert tab.evaluate("document.documentElement.scrollWidth") == tab.viewport_size["width"]
    assert all(
        table.bounding_box()["width"] < tab.viewport_size["width"] for table in tab.locator("table").all()
    )
    links = tab.locator("a[href$='.csv']").evaluate_all("links => links.map(link => link.href)")
    assert len(set(links)) >= 5
    assert all(Path(url2pathname(urlparse(link).path)).is_file() for link in links)
    for scheme, is_light in ("light", True), ("dark", False):
        tab.emulate_media(color_scheme=scheme)
        red = tab.evaluate("parseInt(getComputedStyle(document.body).backgroundColor.slice(4))")
        assert (red > 128) == is_light
