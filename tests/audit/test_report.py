import pytest
from support import FIXTURES, run, write

HOSTILE = "</script><img src=x onerror=alert(1)>"


@pytest.fixture
def report(tmp_path):
    code = (FIXTURES / "audit" / "select_before_split.py").read_text().replace("(X, y)\n", f"(X, y)  # {HOSTILE}\n")
    run("audit", write("a.py", code + "float('Ada Lovelace')\n"), "--repeats", "4", "-o", "report.html")
    return tmp_path / "report.html"


def test_report_holds_no_script_link_data_or_local_path(report):
    text = report.read_text()
    assert [word for word in ("<script", "<img", "://", "Ada Lovelace", str(report.parent)) if word in text] == []
    assert "all of <code>X</code>" in text
    assert text.index("The score is inflated") < text.index("0.450") < text.index("<svg") < text.index("ValueError")


@pytest.mark.slow
def test_folder_report_fits_a_phone(browser, tmp_path):
    for name in "gym_members.csv", "groups_only_in_data.py", "clean_groups.py":
        write(f"work/{name}", (FIXTURES / "audit" / "every_rule" / name).read_bytes())
    write("work/two_leaks.py", (FIXTURES / "audit" / "inflated" / "small-leak-beside-a-large-one.py").read_bytes())
    run("audit", "work", "--repeats", "0")
    page = browser.new_page(viewport={"width": 360, "height": 640})
    page.goto((tmp_path / "work.leakcheck.html").as_uri())
    assert page.locator("#overview .result").all_inner_texts() == ["The score is inflated"] * 2 + ["No leak to measure"]
    assert ("LC401" in page.inner_text(".costs"), "GroupKFold" in page.inner_text(".list.error")) == (True, True)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_report_in_a_browser(report, browser):
    page = browser.new_page(viewport={"width": 360, "height": 640})
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    assert requests == [report.as_uri()]
    assert page.inner_text(".honest dd") == "0.450"
    assert page.locator(".honest").bounding_box()["y"] < 500
    assert page.locator("svg .repeat").count() == 4
    assert HOSTILE in page.inner_text(".path")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    inks = []
    for media, scheme in ("screen", "light"), ("screen", "dark"), ("print", "dark"):
        page.emulate_media(media=media, color_scheme=scheme)
        inks.append(page.evaluate("getComputedStyle(document.body).color"))
    assert inks[0] == inks[2] != inks[1]
