"""Each finding as a story: the line to change, and the way from there to the score."""

from unicodedata import combining, east_asian_width

from leakcheck.lint.finding import Finding, Place, Report, in_words
from leakcheck.output import Style
from leakcheck.output.terminal import paint, printable, summary

MAX_LINE = 160
CONTEXT = 30


def render(report: Report, style: Style) -> str:
    return (
        "".join(story(finding, style.colour) + "\n" for finding in report.findings) + summary(report, hints=True) + "\n"
    )


def story(finding: Finding, colour: bool) -> str:
    gutter = max(len(str(place.line)) for place in (finding.place, *finding.trace)) + 1
    margin = " " * gutter
    heading = paint(f"{finding.severity}[{finding.code}]", finding.severity, colour)
    lines = [f"{heading} {paint(printable(f'{finding.name}: {finding.message}'), 'bold', colour)}"]
    for number, place in enumerate((finding.place, *finding.trace)):
        where = in_words(place.cell, place.line) if number and place.path == finding.path else place.where
        lines.append(f"{margin}{paint('-->', 'frame', colour)} {printable(where)}")
        if number == 0:
            lines.append(paint(f"{margin} |", "frame", colour))
        before, inside, after = pieces(place)
        underline = ("-" if number else "^") * max(_width(inside), 1) + " " + printable(place.label)
        lines.append(f"{paint(f'{place.line:>{gutter}} |', 'frame', colour)} {before}{inside}{after}")
        marked = paint(underline, "frame" if number else finding.severity, colour)
        lines.append(f"{paint(f'{margin} |', 'frame', colour)} {' ' * _width(before)}{marked}")
    lines.append(f"{margin} {paint('=', 'frame', colour)} {paint('help', 'bold', colour)}: {printable(finding.help)}")
    return "\n".join(lines) + "\n"


def pieces(place: Place) -> tuple[str, str, str]:
    """The line before, inside and after the marked span. A very long line is cut down to its surroundings."""
    start, end = place.column - 1, place.end_column - 1 if place.end_line == place.line else len(place.text)
    before, inside, after = place.text[:start], place.text[start:end], place.text[end:]
    if len(place.text) > MAX_LINE:
        before = before if len(before) <= 2 * CONTEXT else "..." + before[-CONTEXT:]
        after = after if len(after) <= CONTEXT else after[:CONTEXT] + "..."
        inside, after = (inside, after) if len(inside) <= MAX_LINE else (inside[:MAX_LINE] + "...", "")
    shown = [printable(piece.replace("\t", "    ")) for piece in (before, inside, after)]
    return shown[0], shown[1], shown[2]


def _width(text: str) -> int:
    return sum(0 if combining(character) else 1 + (east_asian_width(character) in "WF") for character in text)
