import os
import shutil
import subprocess

import pytest
from hypothesis import settings

os.environ["LEAKCHECK_DEBUG"] = "1"
for name in "FORCE_COLOR", "NO_COLOR", "GITHUB_WORKSPACE", "CI_PROJECT_DIR", "VIRTUAL_ENV", "CONDA_PREFIX":
    os.environ.pop(name, None)

settings.register_profile("ci", derandomize=True, database=None, deadline=None, max_examples=100)
settings.load_profile("ci")


def pytest_addoption(parser):
    parser.addoption("--fail-on-skip", action="store_true", help="a test that is skipped fails")


def _fail_if_skipped(report, config):
    if config.getoption("--fail-on-skip") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"{report.longrepr[2]}, and --fail-on-skip is given"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    return _fail_if_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _fail_if_skipped((yield), collector.config)


@pytest.fixture
def git():
    """Makes the current folder a repository, and runs git in it."""

    def run(*arguments, check=True):
        identity = "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"
        return subprocess.run(["git", *identity, *arguments], capture_output=True, text=True, check=check).stdout

    run("init", "-b", "main")
    return run


@pytest.fixture
def browser():
    from playwright.sync_api import sync_playwright

    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if found is None:
        pytest.skip("needs Chromium or Chrome on PATH")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=found) as launched:
        yield launched


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
