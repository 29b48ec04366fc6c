"""JUnit XML: a failed case for each finding, an error for what could not be checked, a pass for each clean file.

A place that was not followed is a skipped case.
"""

from xml.etree import ElementTree

from leakcheck.lint.finding import Report, in_file
from leakcheck.output import Style, ci, overview
from leakcheck.output.full import story
from leakcheck.output.terminal import printable


def _legal(text: str) -> str:
    return printable(text).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")


def render(report: Report, style: Style) -> str:
    root = ElementTree.Element("testsuites", name="leakcheck")
    suite = ElementTree.SubElement(root, "testsuite", name="leakcheck")
    locator = ci.Locator(style)

    def case(path: str, name: str, line: int = 1) -> ElementTree.Element:
        file = _legal(ci.repository_path(path))
        return ElementTree.SubElement(suite, "testcase", classname=file, name=_legal(name), file=file, line=str(line))

    for finding in report.findings:
        element = case(
            finding.path, f"{finding.code} {finding.name} at {finding.place.where}", locator.region(finding.place).line
        )
        failure = ElementTree.SubElement(element, "failure", message=_legal(ci.message(finding)), type=finding.severity)
        failure.text = "\n".join(map(_legal, story(finding, colour=False).split("\n")))
    for item in report.skipped:
        element = case(
            item.path, "file" if item.cell is None else f"cell {item.cell}", locator.line(item.path, item.cell)
        )
        ElementTree.SubElement(element, "error" if item.matters else "skipped", message=_legal(item.reason))
    for lost in report.unfollowed:
        element = case(lost.path, f"not followed at {in_file(lost.cell, lost.line)}", locator.line(*lost[:3]))
        ElementTree.SubElement(element, "skipped", message=_legal(lost.reason))
    for row in overview.rows(report):
        if not row.findings and not row.doubts:
            case(row.path, "no leaks" if row.status == overview.CLEAN else row.status)
    for attribute, tag in ("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped"):
        for element in root, suite:
            element.set(attribute, str(len(list(suite.iter(tag)))))
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="us-ascii", xml_declaration=True)
    return document.decode() + "\n"
