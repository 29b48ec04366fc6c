import os

import pytest
from hypothesis import settings

os.environ["LEAKCHECK_DEBUG"] = "1"
for name in "FORCE_COLOR", "NO_COLOR", "GITHUB_WORKSPACE", "CI_PROJECT_DIR", "VIRTUAL_ENV", "CONDA_PREFIX":
    os.environ.pop(name, None)

settings.register_profile("ci", derandomize=True, database=None, deadline=None, max_examples=100)
settings.load_profile("ci")


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
