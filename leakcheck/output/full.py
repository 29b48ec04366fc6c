"""Each cause as a story: the line to change, and the way from there to the score."""

from collections.abc import Iterator
from typing import NamedTuple
from unicodedata import combining, east_asian_width

from leakcheck.lint.finding import Finding, Place, Report, in_words
from leakcheck.output import Style
from leakcheck.output.causes import causes, other_places, other_rules
from leakcheck.output.summary import details, hints, summary
from leakcheck.output.terminal import paint, printable

MAX_LINE = 160
CONTEXT = 30


class Line(NamedTuple):
    """A line of code before, inside and after the marked span."""

    number: int
    before: str
    inside: str
    after: str


def render(report: Report, style: Style) -> str:
    closing = summary(report) + hints(report, verbose=style.verbose, on_disk=not style.contents)
    return stories(report.findings, style.colour) + details(report) * style.verbose + closing + "\n"


def stories(findings: list[Finding], colour: bool) -> str:
    return "".join(story(*group, colour=colour) + "\n" for group in causes(findings))


def story(finding: Finding, *others: Finding, colour: bool) -> str:
    """`others` have the same cause."""
    places = finding.place, *finding.trace
    margin = " " * (max(len(str(place.end_line)) for place in places) + 1)
    lines = [_heading(finding, colour)]
    for number, place in enumerate(places):
        lines.append(
            f"{margin}{paint('-->', 'frame', colour)} {printable(near(place, finding) if number else place.where)}"
        )
        if number == 0:
            lines.append(paint(f"{margin} |", "frame", colour))
        lines += _excerpt(place, margin, "frame" if number else finding.severity, colour)
    notes = [
        ("also at", f"{near(e.place, finding)}: {printable(first_line(e.place))}")
        for e in other_places(finding, others)
    ]
    notes.append(("help:", finding.help))
    for other in other_rules(finding, others):
        end = f" ({near(other.trace[-1], finding)})" if other.trace else ""
        notes.append(("also", f"{other.severity}[{other.code}] {other.name}: {other.message}{end}"))
        notes += [("help:", other.help)] * (other.help != finding.help)
    lines += [
        f"{margin} {paint('=', 'frame', colour)} {paint(word, 'bold', colour)} {printable(text)}"
        for word, text in notes
    ]
    return "\n".join(lines) + "\n"


def _heading(finding: Finding, colour: bool) -> str:
    code = paint(f"{finding.severity}[{finding.code}]", finding.severity, colour)
    return f"{code} {paint(printable(f'{finding.name}: {finding.message}'), 'bold', colour)}"


def near(place: Place, finding: Finding) -> str:
    return in_words(place.cell, place.line) if place.path == finding.path else place.where


def first_line(place: Place) -> str:
    return "".join(lines_of(place)[0][1:]).strip()


def _excerpt(place: Place, margin: str, role: str, colour: bool) -> Iterator[str]:
    """The lines, and one mark below them that is as wide as the span."""
    lines = lines_of(place)
    for number, before, inside, after in lines:
        yield f"{paint(f'{number:>{len(margin)}} |', 'frame', colour)} {before}{inside}{after}".rstrip()
    marked = [line for line in lines if line.inside] or lines
    start, end = min(_width(each.before) for each in marked), max(_width(each.before + each.inside) for each in marked)
    mark = ("-" if role == "frame" else "^") * max(end - start, 1) + " " + printable(place.label)
    yield f"{paint(f'{margin} |', 'frame', colour)} {' ' * start}{paint(mark, role, colour)}"


def lines_of(place: Place) -> list[Line]:
    """A very long line is cut down to the span's surroundings, and a very long span ends in dots."""
    lines = []
    for number, text in enumerate(place.text.split("\n"), place.line):
        start = place.column - 1 if number == place.line else len(text) - len(text.lstrip())
        end = place.end_column - 1 if number == place.end_line else len(text)
        before, inside, after = text[:start], text[start:end], text[end:]
        if len(text) > MAX_LINE:
            before = before if len(before) <= 2 * CONTEXT else "..." + before[-CONTEXT:]
            after = after if len(after) <= CONTEXT else after[:CONTEXT] + "..."
            inside, after = (inside, after) if len(inside) <= MAX_LINE else (inside[:MAX_LINE] + "...", "")
        lines.append(Line(number, *(printable(piece.replace("\t", "    ")) for piece in (before, inside, after))))
    if lines[-1].number < place.end_line:
        lines[-1] = lines[-1]._replace(after=" ...")
    return lines


def _width(text: str) -> int:
    return sum(0 if combining(character) else 1 + (east_asian_width(character) in "WF") for character in text)
