"""The standard library's syntax tree of a user's code, which may be written for 3.15 while leakcheck runs on 3.14."""

import ast
import sys
import tokenize
import warnings
from contextlib import suppress
from itertools import pairwise

from leakcheck.workspace.source import split_lines


def parse(code: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(code)
        except SyntaxError:
            if (plain := code if sys.version_info >= (3, 15) else _respelled(code)) == code:
                raise
        return ast.parse(plain)


def _respelled(code: str) -> str:
    """Without `lazy`, and the stars of comprehensions. It has the same names, and each statement keeps its place."""
    lines, tokens = split_lines(code), list[tokenize.TokenInfo]()
    with suppress(tokenize.TokenError, SyntaxError):  # the parser tells what is wrong
        for token in tokenize.generate_tokens(iter(lines).__next__):
            if token.type not in (tokenize.COMMENT, tokenize.NL):
                tokens.append(token)

    def put(token: tokenize.TokenInfo, text: str) -> None:
        (row, start), (_, end) = token.start, token.end
        lines[row - 1] = lines[row - 1][:start] + text.ljust(end - start) + lines[row - 1][end:]

    firsts: list[tokenize.TokenInfo] = []  # in each bracket that is open
    for token, following in pairwise(tokens):
        if token.exact_type in (tokenize.LPAR, tokenize.LSQB, tokenize.LBRACE):
            firsts.append(following)
        elif token.exact_type in (tokenize.RPAR, tokenize.RSQB, tokenize.RBRACE):
            del firsts[-1:]
        elif token.type != tokenize.NAME:
            continue
        elif token.string == "for" and firsts and firsts[-1].exact_type in (tokenize.STAR, tokenize.DOUBLESTAR):
            put(firsts[-1], "")
        elif token.string == "lazy" and _begins_an_import(token, following):
            put(token._replace(end=following.end), following.string)
    return "".join(lines)


def _begins_an_import(token: tokenize.TokenInfo, following: tokenize.TokenInfo) -> bool:
    """Unlike in `from lazy import a` or `raise lazy from error`."""
    is_first = token.line[: token.start[1]].rstrip()[-1:] in ("", ";", ":")
    return is_first and following.string in ("import", "from") and following.start[0] == token.start[0]
