"""The rules' pages, for the terminal and for docs/rules.md."""

import re
from collections.abc import Iterable

from leakcheck.lint.registry import Rule
from leakcheck.output.terminal import paint


def index(rules: Iterable[Rule], colour: bool) -> str:
    return "".join(f"{paint(rule.code, 'bold', colour)}  {rule.name:<24}{rule.summary}\n" for rule in rules)


def page(rule: Rule, colour: bool) -> str:
    lines, in_code = [], False
    for line in rule.page.splitlines():
        if line.startswith("```"):
            in_code = not in_code
        elif in_code:
            lines.append(f"    {line}".rstrip())
        else:
            lines.append(paint(line.lstrip("# "), "bold", colour) if line.startswith("#") else line)
    return "\n".join(lines) + "\n"


def markdown(rules: Iterable[Rule]) -> str:
    listed = list(rules)
    table = "".join(f"| [{r.code}](#{r.code.lower()}-{r.name}) | {r.name} | {r.summary} |\n" for r in listed)
    pages = "\n".join(re.sub(r"^(#+) ", r"#\1 ", rule.page, flags=re.MULTILINE) for rule in listed)
    source = "<!-- Made by `leakcheck explain --markdown` from the docstrings in rules/. -->"
    return f"# Rules\n\n{source}\n\n| Code | Name | Finding |\n|---|---|---|\n{table}\n{pages}"
