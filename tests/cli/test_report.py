"""The HTML pages in a real browser, and the exports for mapping tools."""

import csv
import json
import re
from collections import Counter
from itertools import pairwise

import h3
import pytest
from selenium.webdriver import ActionChains
from support.browser import start_browser

CITY = ["-n", 30_000, "--duration", "30m", "--centre", "-17,179.99", "--radius", 10]
LIMITS = ["--scale", 200, "--partitions", 24]

DRAWN_CELLS = """cellsOf(map.scene.layer).map((cell) =>
    [nameOf(map.scene.layer, cell), cell.events, cell.value, cell.corners.map(placeOf)])"""
PIXEL_AT = "Array.from(map.pen.getImageData(arguments[0], arguments[1], 1, 1).data)"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with start_browser(tmp_path_factory.mktemp("chromium")) as started:
        yield started


def recount(rows, resolution):
    """Events by cell, and each cell's most in one minute."""
    minutes = Counter(
        (h3.latlng_to_cell(float(lat), float(lon), resolution), time[:16])
        for _, _, time, lat, lon in csv.reader(rows.splitlines()[1:])
    )
    events, peaks = Counter(), Counter()
    for (cell, _), count in minutes.items():
        events[cell] += count
        peaks[cell] = max(peaks[cell], count)
    return events, peaks


@pytest.fixture(scope="module")
def city(hexshift, tmp_path_factory):
    """A city astride the antimeridian: its rows, its profile and its page."""
    rows = hexshift("generate", *CITY).stdout
    page = tmp_path_factory.mktemp("city") / "report.html"
    return rows, hexshift.json("profile", "-", *LIMITS, "--html", page, input=rows), page


def switch_to(browser, resolution):
    next(b for b in browser.all("#switch button") if b.text == str(resolution)).click()
    browser.settle()


def point_at(browser, cell):
    """Moves the mouse to the cell's centre, wherever the page has drawn it."""
    x, y = browser.value(
        "map.view.project(vectorOf(arguments[0] / DEGREES, arguments[1] / DEGREES))"
        " && [map.view.x, map.view.y]",
        *h3.cell_to_latlng(cell),
    )
    canvas = browser.one("canvas")
    ActionChains(browser, duration=0).move_to_element_with_offset(canvas, x, y).perform()
    return browser.one("#tooltip").text


def assert_real_hexagons(drawn):
    for name, _, _, corners in drawn:
        tolerance_km = h3.average_hexagon_edge_length(h3.get_resolution(name)) / 100
        for corner, true in zip(corners, h3.cell_to_boundary(name), strict=True):
            assert h3.great_circle_distance((corner["lat"], corner["lon"]), true) < tolerance_km


def test_the_page_tells_what_the_profile_found(browser, city):
    _, profile, page = city
    browser.open(page)
    assert browser.one("h1").text == f"Key by resolution {profile['chosen']}"
    assert browser.one("#command").text.startswith("hexshift ")
    fits = [row["fits"] for row in profile["resolutions"]]
    bars = browser.all("#rate-chart .bar")
    assert ["over" not in bar.get_attribute("class") for bar in bars] == fits
    assert True in fits and False in fits
    assert len(browser.all("#partitions-chart .bar")) == 24
    assert "Peak" in browser.one("#traffic-chart .label").text
    assert len(browser.all("#warnings li")) == len(profile["warnings"])
    assert not {"NaN", "undefined", "null"} & set(browser.one("body").text.split())
    assert browser.value("performance.getEntriesByType('resource')") == []


@pytest.mark.parametrize("resolution", [4, 7, 9])
def test_the_map_holds_the_real_cells(browser, city, resolution):
    rows, _, page = city
    browser.open(page)
    switch_to(browser, resolution)
    drawn = browser.value(DRAWN_CELLS)
    events, peaks = recount(rows, resolution)
    assert {name: count for name, count, _, _ in drawn} == events
    assert all(rate == pytest.approx(peaks[name] * 200 / 60) for name, _, rate, _ in drawn)
    assert_real_hexagons(drawn)


def test_tooltips_zoom_and_pan_work_across_the_antimeridian(browser, city):
    browser.open(city[2])
    switch_to(browser, 7)
    sides = [h3.latlng_to_cell(-17, lon, 7) for lon in (179.97, -179.97)]
    assert all(cell in point_at(browser, cell) for cell in sides)

    scale = browser.value("map.view.scale")
    browser.one("[aria-label='Zoom in']").click()
    ActionChains(browser, duration=0).drag_and_drop_by_offset(
        browser.one("canvas"), -40, 0
    ).perform()
    assert browser.value("map.view.scale") == 2 * scale
    assert -180 < browser.value("placeOf(map.view.centre).lon") < -179.9
    assert sides[1] in point_at(browser, sides[1])

    hottest = browser.one("#spots button")
    hottest.click()
    assert hottest.text == next(
        row["hottest_cell"] for row in city[1]["resolutions"] if row["resolution"] == 7
    )
    place = browser.value("placeOf(map.view.centre)")
    assert h3.latlng_to_cell(place["lat"], place["lon"], 7) == hottest.text


def test_the_map_follows_light_and_dark_and_fits_a_phone(browser, city):
    browser.open(city[2], width=360)
    assert browser.value("document.documentElement.scrollWidth") == 360
    browser.one("#spots button").click()
    browser.settle()
    spot = browser.value("[map.canvas.width / 2 + 6, map.canvas.height / 2 + 6]")
    light = browser.value(PIXEL_AT, *spot)
    browser.prefer("dark")
    browser.settle()
    dark = browser.value(PIXEL_AT, *spot)
    assert light[3] == dark[3] == 255 and light != dark


def test_names_stay_text(hexshift, browser, tmp_path):
    names = ["</script><b id=a>lat", "<!--<script>lon", "<img src=x id=b>\"'{{data}}"]
    asset = "=1+1,\"'<u id=d>"
    source = tmp_path / "<i id=c>&amp;\"'.csv"
    with source.open("w", newline="") as file:
        csv.writer(file).writerows([names, *[(52.5, 13.4, asset)] * 2000])
    page = tmp_path / "report.html"
    flags = ["--lat", 1, "--lon", 2, "--asset", 3, "--duration", "1s", "--html", page]
    hexshift("profile", source, *flags, "--csv", tmp_path / "cells.csv", code=3)
    assert re.fullmatch(r"[\w.,\n]+", (tmp_path / "cells.csv").read_text())
    browser.open(page)
    shown = browser.one("body").text
    assert all(name in shown for name in [*names, source.name, asset])
    assert browser.all("#a, #b, #c, #d") == []
    assert not browser.one("#traffic-card").is_displayed()


def test_a_point_source_shows_its_salting(hexshift, browser, tmp_path):
    rows = hexshift("generate", "-n", 100_000, "--duration", "60s", "--hot-share", 0.9).stdout
    page = tmp_path / "report.html"
    profile = hexshift.json("profile", "-", "--html", page, input=rows, code=3)
    browser.open(page)
    assert browser.one("h1").text.startswith("Salt 1 cell")
    assert next(iter(profile["composite"]["buckets"])) in browser.one("#salts").text
    assert "over the limit" in browser.one("#legend").text


def test_a_large_map_says_what_it_left_out(hexshift, browser, tmp_path):
    rows = hexshift("generate", "-n", 200_000, "--shape", "ships").stdout
    page = tmp_path / "report.html"
    profile = hexshift.json("profile", "-", "--resolutions", "2-9", "--html", page, input=rows)
    assert page.stat().st_size < 5_000_000
    browser.open(page)
    switch_to(browser, 9)
    finest = profile["resolutions"][-1]
    assert f"hottest of {finest['active_cells']:,} cells" in browser.one("#map-note").text
    assert_real_hexagons(browser.value(f"{DRAWN_CELLS}.filter((_, i) => i % 50 === 0)"))


def test_the_migration_page_follows_the_regions(hexshift, browser, tmp_path):
    at, page = ["--store", tmp_path / "<b id=a>"], tmp_path / "status.html"

    def status():
        hexshift("migrate", "status", *at, "--html", page)
        browser.open(page)
        assert browser.all("#a") == []
        return browser.one("body").text

    hexshift("init", *at, "--resolution", 6)
    assert "no state yet" in status()
    events, _ = recount(hexshift("generate", *CITY).stdout, 6)
    lines = [json.dumps({"key": cell, "event_count": count}) for cell, count in events.items()]
    hexshift("state", "import", "-", *at, input="\n".join(lines))
    hexshift("migrate", "start", "--to", 7, *at)
    hexshift("migrate", "run", "--regions", 5, "--soak", 0, *at)
    text = status()
    assert "Moving from resolution 6 to 7" in text and "30,000" in text
    assert "5 moved" in text and f"{len(events) - 5} waiting" in text
    assert {name: count for name, count, _, _ in browser.value(DRAWN_CELLS)} == events
    assert "waiting" in point_at(browser, events.most_common(1)[0][0])


def signed_area(ring):
    return sum(a[0] * b[1] - a[1] * b[0] for a, b in pairwise(ring)) / 2


def contains(ring, lon, lat):
    crossings = [
        (a[1] > lat) != (b[1] > lat) and lon < a[0] + (lat - a[1]) * (b[0] - a[0]) / (b[1] - a[1])
        for a, b in pairwise(ring)
    ]
    return sum(crossings) % 2 == 1


def test_exports_hold_every_cell_with_its_rates(hexshift, city, tmp_path):
    table, shapes = tmp_path / "cells.csv", tmp_path / "cells.geojson"
    hexshift("profile", "-", *LIMITS, "--csv", table, "--geojson", shapes, input=city[0])
    rows = list(csv.DictReader(table.read_text().splitlines()))
    events, peaks = recount(city[0], int(rows[0]["resolution"]))
    assert {row["hex_id"]: int(row["events"]) for row in rows} == events
    for row, feature in zip(rows, json.loads(shapes.read_text())["features"], strict=True):
        cell, properties = row["hex_id"], feature["properties"]
        assert (properties["cell"], properties["peak_time"]) == (cell, row["peak_time"])
        assert properties["peak_rate"] == float(row["peak_rate"])
        assert properties["peak_rate"] == pytest.approx(peaks[cell] * 200 / 60)
        assert properties["mean_rate"] == pytest.approx(events[cell] * 200 / 1800, rel=1e-3)


def test_geojson_tiles_the_globe_without_crossing_the_antimeridian(hexshift, tmp_path):
    cells = h3.uncompact_cells(h3.get_res0_cells(), 1)
    rows = "lat,lon\n" + "".join("{},{}\n".format(*h3.cell_to_latlng(cell)) for cell in cells)
    shapes = tmp_path / "cells.geojson"
    flags = ["--resolutions", 1, "--duration", "1h", "--geojson", shapes]
    hexshift("profile", "-", *flags, input=rows)
    area = 0
    for feature in json.loads(shapes.read_text())["features"]:
        kind, coordinates = feature["geometry"].values()
        rings = coordinates if kind == "Polygon" else [polygon[0] for polygon in coordinates]
        assert all(ring[0] == ring[-1] and signed_area(ring) > 0 for ring in rings)
        assert all(abs(lon) <= 180 for ring in rings for lon, _ in ring)
        lat, lon = h3.cell_to_latlng(feature["properties"]["cell"])
        assert any(contains(ring, lon, lat) for ring in rings)
        area += sum(map(signed_area, rings))
    assert area == pytest.approx(360 * 180)
