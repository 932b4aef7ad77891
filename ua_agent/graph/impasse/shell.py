"""Just enough shell syntax to tell which programs a command ran, and whose exit code it reported."""

import re
from dataclasses import dataclass

_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\."""
_TOKEN = re.compile(
    r"#[^\n]*"
    r"|<<-?[ \t]*['\"]?(?P<tag>\w+)['\"]?(?P<beside>[^\n]{0,500})\n(?P<document>.*?)(?:\n\t*(?P=tag)(?=\n)|\Z)"
    r"|(?P<operator>&&|\|\||\|&?|&(?!>)|[;\n])"
    rf"|(?P<word>(?:{_QUOTED}|[<>]&|&>|[^\s;&|()<])+)",
    re.DOTALL,
)
_WRAPPERS = re.compile(
    r"(?:(?:\w+=\S*|env(?: -u \S+)*|time|nice|exec|sudo|npx|xvfb-run|\{|if|then|do"
    r"|timeout(?: -[ks] \w+| -\S+)* \S+"
    r"|(?:uv|poetry|pipenv|pdm|hatch|conda) run(?: -\S+)*|(?:bundle|pnpm) exec) )*"
)
_READER = re.compile(
    r"(?:cat|head|tail|nl|ls|grep|rg|wc|echo|seq|pwd|cd|sed -n [\d,$]+p|git (?:diff|status|log|show|grep))(?: |$)"
)
_WRITES = re.compile(r">(?!&|/dev/null)|`| --output|^sed .* -i")


@dataclass(frozen=True)
class Part:
    line: str
    """A program and its arguments, without quotes, variables and wrappers such as `timeout`."""
    before: str
    after: str
    """The operators on either side."""


def parts(command: str, *, outermost: bool = True) -> list[Part]:
    """A here-document becomes an argument of the program that reads it."""
    found: list[Part] = []
    words: list[str] = []
    before = ";"
    tokens = list(_TOKEN.finditer(command.replace("\\\n", " ") + "\n"))[::-1]
    while tokens:
        token = tokens.pop()
        if token["tag"]:
            words += ["<<", token["document"]]
            tokens += list(_TOKEN.finditer(token["beside"]))[::-1]
        elif word := token["word"]:
            words.append(word[1:-1] if word[0] == word[-1] and word[0] in "'\"" else word)
        elif token["operator"] and words:
            after = token["operator"].replace("\n", ";").replace("|&", "|")
            line = _WRAPPERS.sub("", " ".join(words), count=1)
            inner = outermost and re.match(r"(?:ba)?sh -l?c ", line)
            nested = parts(line[inner.end() :], outermost=False) if inner else [Part(line, before, after)]
            for part in nested:
                first, final = part is nested[0], part is nested[-1]
                found.append(Part(part.line, before if first else part.before, after if final else part.after))
            words, before = [], after
    return found


def only_reads(line: str) -> bool:
    """Whether one program plainly leaves the files as they are."""
    return bool(_READER.match(line)) and not _WRITES.search(line)
