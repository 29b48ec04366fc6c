import pytest
from jupyter_client.manager import start_new_kernel
from support import IMPORTS, LEAK, LOAD, SCORE, write

from leakcheck.jupyter import Session


@pytest.fixture
def execute():
    manager, client = start_new_kernel(kernel_name="python3")

    def run_cell(code):
        """What the cell shows."""
        shown = []

        def collect(message):
            content = message["content"]
            shown.append(content.get("text") or content.get("ename") or content.get("data", {}).get("text/plain", ""))

        client.execute_interactive(code, output_hook=collect, stop_on_error=False, timeout=120)
        return "".join(shown)

    yield run_cell
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_warns_once_under_the_cell_that_completes_the_leak(execute):
    assert execute(IMPORTS + LOAD) + execute("%load_ext leakcheck") == ""
    assert "LC101" not in execute(SCORE)
    assert execute("1 / 0\n" + LEAK) == "ZeroDivisionError"
    assert execute("oops)") == "SyntaxError"
    assert "LC101" not in execute(SCORE)
    assert "No leaks found so far; 2 evaluations followed." in execute("%leakcheck")
    assert execute(LEAK) == ""
    warning = execute(SCORE + "6 * 7")
    assert (warning.count("[LC101]"), "cell 8:1" in warning, "42" in warning) == (1, True, True)
    assert execute("_") == "42"
    assert "LC101" not in execute(LOAD + LEAK + SCORE)
    assert execute("%leakcheck").count("[LC101]") == 1
    execute("%unload_ext leakcheck")
    assert "LC101" not in execute(LOAD + LEAK.replace("()", "(with_std=False)") + SCORE)


def test_a_split_that_is_not_scored_yet_leaves_no_doubt_behind():
    session, (split, score) = Session(), SCORE.splitlines()
    session.add(1, IMPORTS + LOAD + split)
    assert len(session.report().unfollowed) == 1
    session.add(2, score)
    assert (session.report().evaluations, session.report().unfollowed) == (1, ())


def test_a_module_that_is_written_later_is_followed():
    session = Session()
    session.add(1, IMPORTS + LOAD + "import os")
    write("steps.py", IMPORTS + "def scaled(X):\n    return StandardScaler().fit_transform(X)\n")
    [finding] = session.add(2, "from steps import scaled\nX = scaled(X)\n" + SCORE)
    assert (finding.code, finding.line, finding.trace[-1].cell) == ("LC101", 6, 2)
