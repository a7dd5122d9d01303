"""What a person does in the dashboard, and the checks that every page has to pass."""

import os
import re
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path
from urllib.parse import urljoin

from playwright.sync_api import expect

PASSWORD = "correct horse battery"
AXE = Path(__file__).parents[2] / "target/ci-node/node_modules/axe-core/axe.min.js"
SECTIONS = ["/", "/markets", "/setups", "/signals", "/condors", "/proposals", "/journal", "/evidence", "/lab"]
SECTIONS += ["/lab/sweep", "/accounts", "/mode"]


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def go(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def visit(page, path):
    return page.goto(urljoin(page.url, path))


def href(page, selector):
    return page.locator(selector).first.get_attribute("href")


def set_up(page, link):
    page.goto(link)
    page.get_by_label("Name").fill("ann")
    page.get_by_label("New password").fill(PASSWORD)
    page.get_by_label("The same again").fill(PASSWORD)
    press(page, "Save and sign in")
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()


def is_told(page, text):
    """The page says what was done, where it can be seen."""
    expect(page.locator(".receipt")).to_contain_text(text)
    expect(page.locator(".receipt")).to_be_in_viewport()


def api(page, path):
    """What the API answers the same user. A session's token works there too."""
    (session,) = [cookie for cookie in page.context.cookies() if re.fullmatch(r"lastword(_\d+)?", cookie["name"])]
    reply = page.request.get(urljoin(page.url, path), headers={"authorization": f"Bearer {session['value']}"})
    assert reply.ok, reply.text()
    return reply.json()


def number(shown):
    return Decimal(re.search(r"-?[\d.]+", shown.replace("−", "-").replace(",", ""))[0])


def rounded(exact, places=2):
    return Decimal(str(exact)).quantize(Decimal(10) ** -places, ROUND_HALF_UP)


def figure(region, name):
    return number(region.locator(f"dt:text-is('{name}') + dd").first.inner_text())


def inspect(page, name):
    """Checks the page at both widths and in both themes. LASTWORD_SCREENSHOTS names a folder to save each view in."""
    size = page.viewport_size
    page.evaluate(AXE.read_text())
    for width, theme in [(390, "light"), (390, "dark"), (1280, "light"), (1280, "dark")]:
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=theme)
        # Colours do not depend on the width, nor the layout on the theme.
        if (width, theme) in [(390, "dark"), (1280, "light")]:
            found = page.evaluate("axe.run({ resultTypes: ['violations'] })")["violations"]
            serious = [rule for rule in found if rule["impact"] in ["serious", "critical"]]
            assert not serious, (name, width, [(rule["id"], rule["nodes"][0]["html"][:200]) for rule in serious])
            assert page.evaluate("document.documentElement.scrollWidth") == width, name
        if folder := os.environ.get("LASTWORD_SCREENSHOTS"):
            file = re.sub(r"\W+", "-", f"{name} {width} {theme}")
            page.screenshot(path=Path(folder, f"{file}.png"), full_page=True)
    page.set_viewport_size(size)


def inspect_all(page, state, paths):
    for path in paths:
        assert visit(page, path).ok, path
        inspect(page, f"{state} {path[:24]}")
