import json
import os
import resource
import sys

import pytest
from support import CLEAN, IMPORTS, LEAK, LEAKY, LOAD, SCORE, codes, found, notebook, run, write

import leakcheck
from leakcheck.workspace.source import MAX_FILE_BYTES

NOTEBOOK = notebook(IMPORTS + LOAD, LEAK, SCORE)
AT_LINE_6 = [(0, 6, "fit-before-split")]


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + LEAKY.encode(),
        LEAKY.replace("\n", "\r\n").encode(),
        LEAKY.replace("\n", "  # note\r").encode(),
        ("# coding: latin-1\n" + LEAKY.partition("\n")[2] + "# é").encode("latin-1"),
        LEAKY.rstrip().encode(),
        (LEAKY + "if X:\n if y:\n\t\tpass\n if y:\n \tpass\n").encode(),
        (LEAKY + "if X:\n\tpass\n\x0c\n").encode(),
        (LEAKY + 'type Pair[T] = tuple[T, T]\nprint(f"{"é"}", t"{X}")\n').encode(),
    ],
    ids=["bom", "crlf", "cr", "cookie", "no final newline", "a space, then tabs", "tabs", "new syntax"],
)
def test_script_as_people_save_it(content):
    report = leakcheck.check(write("données 1.py", content))
    assert (found(report), report.skipped) == (AT_LINE_6, [])


def resaved(change):
    document = json.loads(NOTEBOOK)
    return json.dumps(change(document) or document)


def version_3(document):
    cells = [{"cell_type": "code", "language": "python", "input": cell["source"]} for cell in document["cells"]]
    return {"nbformat": 3, "metadata": {}, "worksheets": [{"cells": cells}]}


def with_strings(document):
    for cell in document["cells"]:
        cell["source"] = "".join(cell["source"])


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + NOTEBOOK,
        NOTEBOOK.replace("\n", "\r\n").replace("\\n", "\\r\\n"),
        NOTEBOOK.encode("utf-16"),
        resaved(version_3),
        resaved(with_strings),
        resaved(lambda document: document["cells"][0]["outputs"].append({"data": {"image/png": "A" * 10**7}})),
    ],
    ids=["bom", "crlf", "utf-16", "nbformat 3", "source as a string", "large outputs"],
)
def test_notebook_as_people_save_it(content):
    report = leakcheck.check(write("a b.ipynb", content))
    assert (found(report), report.skipped) == ([(2, 1, "fit-before-split")], [])


def test_columns_count_characters():
    [finding] = leakcheck.check_source(IMPORTS + LOAD + "é = '日本😀'; " + LEAK + SCORE).findings
    assert (finding.column, finding.end_column) == (16, 49)


BAD = {
    "cut.ipynb": (NOTEBOOK[:200], "cut off"),
    "list.ipynb": ("[1, 2]", "not a notebook"),
    "cells.ipynb": ('{"cells": [3]}', "not a notebook"),
    "empty.ipynb": ("", "empty"),
    "deep.ipynb": ("[" * 100_000, "JSON"),
    "conflict.ipynb": ("{\n<<<<<<< HEAD\n1\n=======\n2\n>>>>>>> b\n}", "merge-conflict"),
    "conflict.py": ("<<<<<<< HEAD\na = 1\n=======\na = 2\n>>>>>>> b\n", "merge-conflict"),
    "pointer.ipynb": ("version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git-LFS"),
    "binary.py": (b"\x7fELF\0\0\x01", "binary"),
    "latin.py": (b"a = '\xe9'\n", "UTF-8"),
    "two.py": ("exec 'fit'\n", "Python 2"),
    "prose.py": ("Call `fit` first\n", "invalid syntax at line 1"),
    "syntax.py": ("a = 1\nb = (\n", "line 2"),
    "worded.py": ("'''\nprint the score\n'''\n%time a = 1\nb = = 2\n", "invalid syntax at line 5"),
    "nested.py": ("a = " + "{1: " * 3000 + "1" + "}" * 3000, "limit"),
    "chain.py": ("a = b" + ".c()" * 20_000, "limit"),
    "long.py": ("a = 1\n" * 400_000, "limit"),
}


def in_3_gigabytes():
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (3_000_000 * 1024,) * 2)


def test_each_bad_file_gets_one_line_and_the_others_are_checked():
    for name, (content, _) in BAD.items():
        write(name, content)
    os.symlink("loop.py", "loop.py")
    os.symlink(".", "again")
    os.mkfifo("pipe.py")
    with open("huge.ipynb", "wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    write("z.py", LEAKY)
    causes = {name: cause for name, (_, cause) in BAD.items()}
    causes |= {"loop.py": "symbolic links", "pipe.py": "regular file", "huge.ipynb": "limit", "gone.py": "no such file"}
    result = run(".", "gone.py", "--output-format", "concise", preexec_fn=in_3_gigabytes)
    lines = dict(line.split(": ", 2)[1:] for line in result.stderr.splitlines())
    assert {name: cause for name, cause in causes.items() if cause not in lines.pop(name)} == lines == {}
    assert (result.returncode, result.stdout.startswith("z.py:6:5")) == (2, True)
    assert f"{len(causes)} files skipped" in result.stdout


@pytest.mark.parametrize(("broken", "status"), [("plt.plot(", 1), ("model.fit(", 2)])
def test_broken_cell_is_named_and_the_rest_is_analysed(broken, status):
    report = leakcheck.check_source(notebook(IMPORTS + LOAD, broken, LEAK, SCORE), "a.ipynb")
    assert (codes(report), [item.cell for item in report.skipped], report.exit_status) == (["LC101"], [2], status)


def test_folders_honour_gitignore_and_pass_over_environments():
    write(".gitignore", "build/\n*.tmp.py\n!keep.tmp.py\n")
    write("env/pyvenv.cfg", "")
    write("sub/.gitignore", "/old.py\n")
    for path in "a.py build/a.py a.tmp.py keep.tmp.py env/a.py .ipynb_checkpoints/a.py sub/old.py sub/new.py".split():
        write(path, CLEAN)
    assert leakcheck.check(".").files == ["a.py", "keep.tmp.py", "sub/new.py"]
    assert leakcheck.check("build/a.py").files == ["build/a.py"]


@pytest.mark.parametrize(
    ("ignored", "forced", "files"),
    [
        ("*\n!*/\n!*.py\n", [], ["a.py", "models/c.py", "src/models/b.py"]),
        ("models/\n", ["src/models/b.py"], ["a.py", "src/models/b.py"]),
        ("*.py\n", ["a.py"], ["a.py"]),
    ],
)
def test_a_repository_is_what_git_lists(git, ignored, forced, files):
    write(".gitignore", ignored)
    for path in "a.py", "src/models/b.py", "models/c.py", "deleted.py":
        write(path, CLEAN)
    git("add", "--force", "deleted.py", *forced)
    os.remove("deleted.py")
    assert leakcheck.check(".").files == files
    assert leakcheck.check("src").files == [path for path in files if path.startswith("src")]


def test_a_repository_inside_another_is_entered_and_so_is_an_ignored_folder_that_is_named(git):
    write(".gitignore", "scratch/\n")
    git("init", "inner")
    write("inner/a.py", CLEAN)
    assert leakcheck.check(".").files == ["inner/a.py"]
    write("scratch/b.py", CLEAN)
    assert leakcheck.check("scratch").files == ["scratch/b.py"]
